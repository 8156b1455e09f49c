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
from shadir.passes.opt.rules.operators import (
    distance,
    dot,
    fabs,
    fadd,
    fdiv,
    fge,
    fgt,
    fma,
    fmul,
    fneg,
    fsub,
    length,
    mix,
    normalize,
    rsqrt,
    scale,
    sqrt,
)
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
_SUM_HOLDS: Final = fge(fabs(fadd(k, m)), fabs(k))
_DIFFERENCE_HOLDS: Final = fge(fabs(fsub(k, m)), fabs(k))

REGROUPING: Final[list[Rule]] = [
    Rule("fadd-fadd-constants", fadd(fadd(x, k), m), fadd(x, fadd(k, m)), _REGROUPS, _SUM_HOLDS),
    Rule("fadd-fsub-constants", fadd(fsub(x, k), m), fadd(x, fsub(m, k)), _REGROUPS, _DIFFERENCE_HOLDS),
    Rule("fsub-fadd-constants", fsub(fadd(x, k), m), fadd(x, fsub(k, m)), _REGROUPS, _DIFFERENCE_HOLDS),
    Rule("fsub-fsub-constants", fsub(fsub(x, k), m), fsub(x, fadd(k, m)), _REGROUPS, _SUM_HOLDS),
    Rule("constant-less-fadd", fsub(m, fadd(x, k)), fsub(fsub(m, k), x), _REGROUPS, _DIFFERENCE_HOLDS),
    Rule("constant-less-fsub", fsub(m, fsub(x, k)), fsub(fadd(k, m), x), _REGROUPS, _SUM_HOLDS),
    Rule("constant-less-complement", fsub(m, fsub(k, x)), fadd(x, fsub(m, k)), _REGROUPS, _DIFFERENCE_HOLDS),
    Rule("complement-plus-constant", fadd(fsub(k, x), m), fsub(fadd(k, m), x), _REGROUPS, _SUM_HOLDS),
    Rule("complement-less-constant", fsub(fsub(k, x), m), fsub(fsub(k, m), x), _REGROUPS, _DIFFERENCE_HOLDS),
    Rule("fmul-fmul-constants", fmul(fmul(x, k), m), fmul(x, fmul(k, m)), _REGROUPS),
    Rule("fmul-scale-constants", fmul(scale(x, k), m), fmul(x, scale(m, k)), _REGROUPS),
    Rule("scale-fmul-constants", scale(fmul(x, k), m), fmul(x, scale(k, m)), _REGROUPS),
    Rule("scale-scale-constants", scale(scale(x, k), m), scale(x, fmul(k, m)), _REGROUPS),
    Rule("scale-scaled-constant", scale(scale(k, x), m), scale(scale(k, m), x), _REGROUPS),
    Rule("fmul-scaled-constant", fmul(scale(k, x), m), scale(fmul(k, m), x), _REGROUPS),
    Rule("fmul-fdiv-constants", fmul(fdiv(x, k), m), fmul(x, fdiv(m, k)), _DIVIDES),
    Rule("fdiv-fmul-constants", fdiv(fmul(x, k), m), fmul(x, fdiv(k, m)), _DIVIDES),
    Rule("fdiv-fdiv-constants", fdiv(fdiv(x, k), m), fdiv(x, fmul(k, m)), _DIVIDES),
    Rule("fmul-reciprocal", fmul(x, fdiv(1.0, y)), fdiv(x, y), _DIVIDES),
    Rule("fmul-constant-quotient", fmul(fdiv(k, x), m), fdiv(fmul(k, m), x), _DIVIDES),
    Rule("add-scaled-constants", fadd(fmul(x, k), fmul(x, m)), fmul(x, fadd(k, m)), _DISTRIBUTES, fgt(fmul(k, m), 0.0)),
]

IDIOMS: Final[list[Rule]] = [
    Rule("mix-by-weights", fadd(fmul(x, fsub(1.0, z)), fmul(y, z)), mix(x, y, z), _ABBREVIATES),
    Rule("mix-by-difference", fadd(x, fmul(fsub(y, x), z)), mix(x, y, z), _ABBREVIATES | FINITE),
    Rule("distance", length(fsub(x, y)), distance(x, y), _ABBREVIATES),
    Rule("length", sqrt(dot(x, x)), length(x), _ABBREVIATES),
    Rule("rsqrt", fdiv(1.0, sqrt(x)), rsqrt(x), _ABBREVIATES),
    Rule("normalize-by-rsqrt", scale(x, rsqrt(dot(x, x))), normalize(x), _DIVIDES),
    Rule("normalize-by-length", scale(x, fdiv(1.0, length(x))), normalize(x), _DIVIDES),
]

# These come last, since they would break up the patterns above.
FUSING: Final[list[Rule]] = [
    Rule("fma", fadd(fmul(x, y), z), fma(x, y, z), _FUSES),
    Rule("fma-less-constant", fsub(fmul(x, y), k), fma(x, y, fneg(k)), _FUSES),
    Rule("fma-negated-constant", fsub(z, fmul(x, k)), fma(x, fneg(k), z), _FUSES),
    Rule("fma-of-scale", fadd(scale(x, k), z), fma(x, scale(1.0, k), z), _FUSES),
    Rule("fma-of-scale-less-constant", fsub(scale(x, k), m), fma(x, scale(1.0, k), fneg(m)), _FUSES),
    Rule("fma-of-negated-scale", fsub(z, scale(x, k)), fma(x, scale(-1.0, k), z), _FUSES),
]
# fmt: on
