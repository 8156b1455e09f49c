"""Bitwise operations and shifts."""

from typing import Final

from shadir.passes.opt.rules.operators import (
    and_,
    bit_count,
    iadd,
    iand,
    ieq,
    imul,
    inot,
    ior,
    ixor,
    shl,
    sshr,
    ule,
    ult,
    ushr,
)
from shadir.passes.opt.rules.terms import Rule, k, m, x, y

# fmt: off
# A shift by the width or more is undefined, so two shifts merge only if their sum stays below it.
_SUM_IS_A_COUNT: Final = and_(ult(iadd(k, m), bit_count(ior(k, -1))), ule(k, iadd(k, m)))

RULES: Final[list[Rule]] = [
    Rule("complement-twice", inot(inot(x)), x),
    Rule("iand-zero", iand(x, 0), 0),
    Rule("iand-all-ones", iand(x, -1), x),
    Rule("iand-self", iand(x, x), x),
    Rule("iand-complement", iand(x, inot(x)), 0),
    Rule("iand-again", iand(iand(x, y), y), iand(x, y)),
    Rule("iand-absorbs", iand(ior(x, y), y), y),
    Rule("iand-constants", iand(iand(x, k), m), iand(x, iand(k, m))),
    Rule("iand-drops-ior", iand(ior(x, k), m), iand(x, m), when=ieq(iand(k, m), 0)),
    Rule("ior-zero", ior(x, 0), x),
    Rule("ior-all-ones", ior(x, -1), -1),
    Rule("ior-self", ior(x, x), x),
    Rule("ior-again", ior(ior(x, y), y), ior(x, y)),
    Rule("ior-absorbs", ior(iand(x, y), y), y),
    Rule("ior-constants", ior(ior(x, k), m), ior(x, ior(k, m))),
    Rule("ior-masks", ior(iand(x, k), iand(x, m)), iand(x, ior(k, m))),
    Rule("ixor-zero", ixor(x, 0), x),
    Rule("ixor-all-ones", ixor(x, -1), inot(x)),
    Rule("ixor-self", ixor(x, x), 0),
    Rule("ixor-again", ixor(ixor(x, y), y), x),
    Rule("ixor-constants", ixor(ixor(x, k), m), ixor(x, ixor(k, m))),

    Rule("shl-by-zero", shl(x, 0), x),
    Rule("ushr-by-zero", ushr(x, 0), x),
    Rule("sshr-by-zero", sshr(x, 0), x),
    Rule("shl-zero", shl(0, x), 0),
    Rule("ushr-zero", ushr(0, x), 0),
    Rule("shl-twice", shl(shl(x, k), m), shl(x, iadd(k, m)), when=_SUM_IS_A_COUNT),
    Rule("ushr-twice", ushr(ushr(x, k), m), ushr(x, iadd(k, m)), when=_SUM_IS_A_COUNT),
    Rule("sshr-twice", sshr(sshr(x, k), m), sshr(x, iadd(k, m)), when=_SUM_IS_A_COUNT),
    Rule("shift-off-high-bits", ushr(shl(x, k), k), iand(x, ushr(-1, k))),
    Rule("shift-off-low-bits", shl(ushr(x, k), k), iand(x, shl(-1, k))),
    Rule("shl-of-mul", shl(imul(x, k), m), imul(x, shl(k, m))),
    Rule("mul-of-shl", imul(shl(x, k), m), imul(x, shl(m, k))),
]
# fmt: on
