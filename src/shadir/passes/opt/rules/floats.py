"""Float identities that leave rounding alone: on ordinary numbers both sides have the same bits."""

from typing import Final

from shadir.ir.floats import APPROXIMATE, FINITE, KEEP_DENORMALS, NO_INF, NO_NAN, NO_SIGNED_ZERO
from shadir.passes.opt.rules import operators as op
from shadir.passes.opt.rules.terms import Rule, k, m, x, y

# fmt: off
# ruff: noqa: E501
# An op that goes away no longer flushes a denormal that passes through it, and the op that takes
# its place must flush only its result, not its operands.
_SKIPS: Final = KEEP_DENORMALS

RULES: Final[list[Rule]] = [
    Rule("fadd-minus-zero", op.fadd(x, -0.0), x, _SKIPS),
    Rule("fadd-zero", op.fadd(x, 0.0), x, _SKIPS | NO_SIGNED_ZERO),
    Rule("fsub-zero", op.fsub(x, 0.0), x, _SKIPS),
    Rule("fsub-from-zero", op.fsub(0.0, x), op.fneg(x), NO_SIGNED_ZERO),
    Rule("fsub-self", op.fsub(x, x), 0.0, NO_NAN | NO_INF),
    Rule("fneg-twice", op.fneg(op.fneg(x)), x, _SKIPS),
    Rule("fneg-of-fsub", op.fneg(op.fsub(x, y)), op.fsub(y, x), NO_SIGNED_ZERO),
    Rule("fadd-fneg", op.fadd(x, op.fneg(y)), op.fsub(x, y), _SKIPS),
    Rule("fsub-fneg", op.fsub(x, op.fneg(y)), op.fadd(x, y), _SKIPS),

    Rule("fmul-one", op.fmul(x, 1.0), x, _SKIPS),
    Rule("fmul-minus-one", op.fmul(x, -1.0), op.fneg(x)),
    # inf * 0 and NaN * 0 are NaN, and -1 * 0 is -0: each must be waived.
    Rule("fmul-zero", op.fmul(x, 0.0), 0.0, FINITE),
    Rule("fmul-fnegs", op.fmul(op.fneg(x), op.fneg(y)), op.fmul(x, y), _SKIPS),
    Rule("fmul-fneg-constant", op.fmul(op.fneg(x), k), op.fmul(x, op.fneg(k)), _SKIPS),
    Rule("fneg-fmul-constant", op.fneg(op.fmul(x, k)), op.fmul(x, op.fneg(k)), _SKIPS),
    Rule("scale-by-one", op.scale(x, 1.0), x, _SKIPS),
    Rule("scale-by-minus-one", op.scale(x, -1.0), op.fneg(x)),
    Rule("scale-by-zero", op.scale(x, 0.0), 0.0, FINITE),
    Rule("scale-zero", op.scale(0.0, x), 0.0, FINITE),
    Rule("scale-fneg-constant", op.scale(op.fneg(x), k), op.scale(x, op.fneg(k)), _SKIPS),
    Rule("fdiv-one", op.fdiv(x, 1.0), x, _SKIPS | APPROXIMATE),
    Rule("fdiv-fneg-constant", op.fdiv(op.fneg(x), k), op.fdiv(x, op.fneg(k)), _SKIPS | APPROXIMATE),
    Rule("fma-times-one", op.fma(x, 1.0, y), op.fadd(x, y), _SKIPS | APPROXIMATE),
    Rule("fma-times-zero", op.fma(x, 0.0, y), y, _SKIPS | FINITE | APPROXIMATE),
    Rule("fma-plus-zero", op.fma(x, y, 0.0), op.fmul(x, y), NO_SIGNED_ZERO | APPROXIMATE),
    Rule("pow-one", op.pow_(x, 1.0), x, _SKIPS | NO_SIGNED_ZERO | APPROXIMATE),
    Rule("mix-at-zero", op.mix(x, y, 0.0), x, _SKIPS | FINITE | APPROXIMATE),
    Rule("mix-at-one", op.mix(x, y, 1.0), y, _SKIPS | FINITE | APPROXIMATE),
    Rule("mix-from-zero", op.mix(0.0, x, y), op.fmul(x, y), FINITE | APPROXIMATE),

    Rule("fabs-twice", op.fabs(op.fabs(x)), op.fabs(x)),
    Rule("fabs-of-fneg", op.fabs(op.fneg(x)), op.fabs(x), _SKIPS),
    Rule("square-of-fabs", op.fmul(op.fabs(x), op.fabs(x)), op.fmul(x, x), _SKIPS),
    Rule("floor-twice", op.floor(op.floor(x)), op.floor(x)),
    Rule("fmin-self", op.fmin(x, x), x, _SKIPS),
    Rule("fmax-self", op.fmax(x, x), x, _SKIPS),
    Rule("fmin-again", op.fmin(op.fmin(x, y), y), op.fmin(x, y), _SKIPS),
    Rule("fmax-again", op.fmax(op.fmax(x, y), y), op.fmax(x, y), _SKIPS),
    Rule("fclamp-from-below", op.fmin(op.fmax(x, k), m), op.fclamp(x, k, m), when=op.flt(k, m)),
    Rule("nclamp-from-below", op.nmin(op.nmax(x, k), m), op.nclamp(x, k, m), when=op.flt(k, m)),
    Rule("fclamp-twice", op.fclamp(op.fclamp(x, k, m), k, m), op.fclamp(x, k, m), when=op.flt(k, m)),
    Rule("nclamp-twice", op.nclamp(op.nclamp(x, k, m), k, m), op.nclamp(x, k, m), when=op.flt(k, m)),
]
# fmt: on
