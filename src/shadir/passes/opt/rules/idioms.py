"""Float expressions with a shorter equivalent, which may round differently."""

from typing import Final

from shadir.ir.floats import (
    APPROXIMATE,
    CONTRACT,
    FINITE,
    KEEP_DENORMALS,
    REASSOCIATE,
    RECIPROCAL,
    TRANSFORM,
)
from shadir.passes.opt.rules import operators as op
from shadir.passes.opt.rules.terms import Rule, k, m, x, y, z

# fmt: off
# ruff: noqa: E501
_FUSES: Final = CONTRACT | APPROXIMATE | KEEP_DENORMALS
# A device may evaluate `mix`, `length` and their kin by any formula that is equal over the reals.
_ABBREVIATES: Final = _FUSES | TRANSFORM
_REGROUPS: Final = REASSOCIATE | FINITE | KEEP_DENORMALS
_DISTRIBUTES: Final = _REGROUPS | TRANSFORM
_DIVIDES: Final = _DISTRIBUTES | RECIPROCAL | APPROXIMATE
# `(x + big) - big` is how shaders round, so `m` joins `k` only if it leaves it no smaller.
_SUM_HOLDS: Final = op.fge(op.fabs(op.fadd(k, m)), op.fabs(k))
_DIFFERENCE_HOLDS: Final = op.fge(op.fabs(op.fsub(k, m)), op.fabs(k))

REGROUPING: Final[list[Rule]] = [
    Rule("fadd-fadd-constants", op.fadd(op.fadd(x, k), m), op.fadd(x, op.fadd(k, m)), _REGROUPS, _SUM_HOLDS),
    Rule("fadd-fsub-constants", op.fadd(op.fsub(x, k), m), op.fadd(x, op.fsub(m, k)), _REGROUPS, _DIFFERENCE_HOLDS),
    Rule("fsub-fadd-constants", op.fsub(op.fadd(x, k), m), op.fadd(x, op.fsub(k, m)), _REGROUPS, _DIFFERENCE_HOLDS),
    Rule("fsub-fsub-constants", op.fsub(op.fsub(x, k), m), op.fsub(x, op.fadd(k, m)), _REGROUPS, _SUM_HOLDS),
    Rule("constant-less-fadd", op.fsub(m, op.fadd(x, k)), op.fsub(op.fsub(m, k), x), _REGROUPS, _DIFFERENCE_HOLDS),
    Rule("constant-less-fsub", op.fsub(m, op.fsub(x, k)), op.fsub(op.fadd(k, m), x), _REGROUPS, _SUM_HOLDS),
    Rule("constant-less-complement", op.fsub(m, op.fsub(k, x)), op.fadd(x, op.fsub(m, k)), _REGROUPS, _DIFFERENCE_HOLDS),
    Rule("complement-plus-constant", op.fadd(op.fsub(k, x), m), op.fsub(op.fadd(k, m), x), _REGROUPS, _SUM_HOLDS),
    Rule("complement-less-constant", op.fsub(op.fsub(k, x), m), op.fsub(op.fsub(k, m), x), _REGROUPS, _DIFFERENCE_HOLDS),
    Rule("fmul-fmul-constants", op.fmul(op.fmul(x, k), m), op.fmul(x, op.fmul(k, m)), _REGROUPS),
    Rule("fmul-scale-constants", op.fmul(op.scale(x, k), m), op.fmul(x, op.scale(m, k)), _REGROUPS),
    Rule("scale-fmul-constants", op.scale(op.fmul(x, k), m), op.fmul(x, op.scale(k, m)), _REGROUPS),
    Rule("scale-scale-constants", op.scale(op.scale(x, k), m), op.scale(x, op.fmul(k, m)), _REGROUPS),
    Rule("scale-scaled-constant", op.scale(op.scale(k, x), m), op.scale(op.scale(k, m), x), _REGROUPS),
    Rule("fmul-scaled-constant", op.fmul(op.scale(k, x), m), op.scale(op.fmul(k, m), x), _REGROUPS),
    Rule("fmul-fdiv-constants", op.fmul(op.fdiv(x, k), m), op.fmul(x, op.fdiv(m, k)), _DIVIDES),
    Rule("fdiv-fmul-constants", op.fdiv(op.fmul(x, k), m), op.fmul(x, op.fdiv(k, m)), _DIVIDES),
    Rule("fdiv-fdiv-constants", op.fdiv(op.fdiv(x, k), m), op.fdiv(x, op.fmul(k, m)), _DIVIDES),
    Rule("fmul-reciprocal", op.fmul(x, op.fdiv(1.0, y)), op.fdiv(x, y), _DIVIDES),
    Rule("fmul-constant-quotient", op.fmul(op.fdiv(k, x), m), op.fdiv(op.fmul(k, m), x), _DIVIDES),
    Rule("add-scaled-constants", op.fadd(op.fmul(x, k), op.fmul(x, m)), op.fmul(x, op.fadd(k, m)), _DISTRIBUTES, op.fgt(op.fmul(k, m), 0.0)),
]

IDIOMS: Final[list[Rule]] = [
    Rule("mix-by-weights", op.fadd(op.fmul(x, op.fsub(1.0, z)), op.fmul(y, z)), op.mix(x, y, z), _ABBREVIATES),
    Rule("mix-by-difference", op.fadd(x, op.fmul(op.fsub(y, x), z)), op.mix(x, y, z), _ABBREVIATES | FINITE),
    Rule("distance", op.length(op.fsub(x, y)), op.distance(x, y), _ABBREVIATES),
    Rule("length", op.sqrt(op.dot(x, x)), op.length(x), _ABBREVIATES),
    Rule("rsqrt", op.fdiv(1.0, op.sqrt(x)), op.rsqrt(x), _ABBREVIATES),
    Rule("normalize-by-rsqrt", op.scale(x, op.rsqrt(op.dot(x, x))), op.normalize(x), _DIVIDES),
    Rule("normalize-by-length", op.scale(x, op.fdiv(1.0, op.length(x))), op.normalize(x), _DIVIDES),
]

# These come last, since they would break up the patterns above.
FUSING: Final[list[Rule]] = [
    Rule("fma", op.fadd(op.fmul(x, y), z), op.fma(x, y, z), _FUSES),
    Rule("fma-less-constant", op.fsub(op.fmul(x, y), k), op.fma(x, y, op.fneg(k)), _FUSES),
    Rule("fma-negated-constant", op.fsub(z, op.fmul(x, k)), op.fma(x, op.fneg(k), z), _FUSES),
    Rule("fma-of-scale", op.fadd(op.scale(x, k), z), op.fma(x, op.scale(1.0, k), z), _FUSES),
    Rule("fma-of-scale-less-constant", op.fsub(op.scale(x, k), m), op.fma(x, op.scale(1.0, k), op.fneg(m)), _FUSES),
    Rule("fma-of-negated-scale", op.fsub(z, op.scale(x, k)), op.fma(x, op.scale(-1.0, k), z), _FUSES),
]
# fmt: on
