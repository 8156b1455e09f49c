"""Float identities that leave rounding alone: on ordinary numbers both sides have the same bits."""

from typing import Final

from shadir.ir.floats import APPROXIMATE, FINITE, KEEP_DENORMALS, NO_INF, NO_NAN, NO_SIGNED_ZERO
from shadir.passes.opt.rules.operators import (
    fabs,
    fadd,
    fclamp,
    fdiv,
    floor,
    flt,
    fma,
    fmax,
    fmin,
    fmul,
    fneg,
    fsub,
    mix,
    nclamp,
    nmax,
    nmin,
    pow_,
    scale,
)
from shadir.passes.opt.rules.terms import Rule, k, m, x, y

# fmt: off
# An op that goes away no longer flushes a denormal that passes through it, and the op that takes
# its place must flush only its result, not its operands.
_SKIPS: Final = KEEP_DENORMALS

RULES: Final[list[Rule]] = [
    Rule("fadd-minus-zero", fadd(x, -0.0), x, _SKIPS),
    Rule("fadd-zero", fadd(x, 0.0), x, _SKIPS | NO_SIGNED_ZERO),
    Rule("fsub-zero", fsub(x, 0.0), x, _SKIPS),
    Rule("fsub-from-zero", fsub(0.0, x), fneg(x), NO_SIGNED_ZERO),
    Rule("fsub-self", fsub(x, x), 0.0, NO_NAN | NO_INF),
    Rule("fneg-twice", fneg(fneg(x)), x, _SKIPS),
    Rule("fneg-of-fsub", fneg(fsub(x, y)), fsub(y, x), NO_SIGNED_ZERO),
    Rule("fadd-fneg", fadd(x, fneg(y)), fsub(x, y), _SKIPS),
    Rule("fsub-fneg", fsub(x, fneg(y)), fadd(x, y), _SKIPS),

    Rule("fmul-one", fmul(x, 1.0), x, _SKIPS),
    Rule("fmul-minus-one", fmul(x, -1.0), fneg(x)),
    # inf * 0 and NaN * 0 are NaN, and -1 * 0 is -0: each must be waived.
    Rule("fmul-zero", fmul(x, 0.0), 0.0, FINITE),
    Rule("fmul-fnegs", fmul(fneg(x), fneg(y)), fmul(x, y), _SKIPS),
    Rule("fmul-fneg-constant", fmul(fneg(x), k), fmul(x, fneg(k)), _SKIPS),
    Rule("fneg-fmul-constant", fneg(fmul(x, k)), fmul(x, fneg(k)), _SKIPS),
    Rule("scale-by-one", scale(x, 1.0), x, _SKIPS),
    Rule("scale-by-minus-one", scale(x, -1.0), fneg(x)),
    Rule("scale-by-zero", scale(x, 0.0), 0.0, FINITE),
    Rule("scale-zero", scale(0.0, x), 0.0, FINITE),
    Rule("scale-fneg-constant", scale(fneg(x), k), scale(x, fneg(k)), _SKIPS),
    Rule("fdiv-one", fdiv(x, 1.0), x, _SKIPS | APPROXIMATE),
    Rule("fdiv-fneg-constant", fdiv(fneg(x), k), fdiv(x, fneg(k)), _SKIPS | APPROXIMATE),
    Rule("fma-times-one", fma(x, 1.0, y), fadd(x, y), _SKIPS | APPROXIMATE),
    Rule("fma-times-zero", fma(x, 0.0, y), y, _SKIPS | FINITE | APPROXIMATE),
    Rule("fma-plus-zero", fma(x, y, 0.0), fmul(x, y), NO_SIGNED_ZERO | APPROXIMATE),
    Rule("pow-one", pow_(x, 1.0), x, _SKIPS | NO_SIGNED_ZERO | APPROXIMATE),
    Rule("mix-at-zero", mix(x, y, 0.0), x, _SKIPS | FINITE | APPROXIMATE),
    Rule("mix-at-one", mix(x, y, 1.0), y, _SKIPS | FINITE | APPROXIMATE),
    Rule("mix-from-zero", mix(0.0, x, y), fmul(x, y), FINITE | APPROXIMATE),

    Rule("fabs-twice", fabs(fabs(x)), fabs(x)),
    Rule("fabs-of-fneg", fabs(fneg(x)), fabs(x), _SKIPS),
    Rule("square-of-fabs", fmul(fabs(x), fabs(x)), fmul(x, x), _SKIPS),
    Rule("floor-twice", floor(floor(x)), floor(x)),
    Rule("fmin-self", fmin(x, x), x, _SKIPS),
    Rule("fmax-self", fmax(x, x), x, _SKIPS),
    Rule("fmin-again", fmin(fmin(x, y), y), fmin(x, y), _SKIPS),
    Rule("fmax-again", fmax(fmax(x, y), y), fmax(x, y), _SKIPS),
    Rule("fclamp-from-below", fmin(fmax(x, k), m), fclamp(x, k, m), when=flt(k, m)),
    Rule("nclamp-from-below", nmin(nmax(x, k), m), nclamp(x, k, m), when=flt(k, m)),
    Rule("fclamp-twice", fclamp(fclamp(x, k, m), k, m), fclamp(x, k, m), when=flt(k, m)),
    Rule("nclamp-twice", nclamp(nclamp(x, k, m), k, m), nclamp(x, k, m), when=flt(k, m)),
]
# fmt: on
