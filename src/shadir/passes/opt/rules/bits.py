"""Bitwise operations and shifts."""

from typing import Final

from shadir.passes.opt.rules import operators as op
from shadir.passes.opt.rules.terms import Rule, k, m, x, y

# fmt: off
# ruff: noqa: E501
# A shift by the width or more is undefined, so two shifts merge only if their sum stays below it.
_SUM_IS_A_COUNT: Final = op.and_(op.ult(op.iadd(k, m), op.bit_count(op.ior(k, -1))), op.ule(k, op.iadd(k, m)))

RULES: Final[list[Rule]] = [
    Rule("complement-twice", op.inot(op.inot(x)), x),
    Rule("iand-zero", op.iand(x, 0), 0),
    Rule("iand-all-ones", op.iand(x, -1), x),
    Rule("iand-self", op.iand(x, x), x),
    Rule("iand-complement", op.iand(x, op.inot(x)), 0),
    Rule("iand-again", op.iand(op.iand(x, y), y), op.iand(x, y)),
    Rule("iand-absorbs", op.iand(op.ior(x, y), y), y),
    Rule("iand-constants", op.iand(op.iand(x, k), m), op.iand(x, op.iand(k, m))),
    Rule("iand-drops-ior", op.iand(op.ior(x, k), m), op.iand(x, m), when=op.ieq(op.iand(k, m), 0)),
    Rule("ior-zero", op.ior(x, 0), x),
    Rule("ior-all-ones", op.ior(x, -1), -1),
    Rule("ior-self", op.ior(x, x), x),
    Rule("ior-again", op.ior(op.ior(x, y), y), op.ior(x, y)),
    Rule("ior-absorbs", op.ior(op.iand(x, y), y), y),
    Rule("ior-constants", op.ior(op.ior(x, k), m), op.ior(x, op.ior(k, m))),
    Rule("ior-masks", op.ior(op.iand(x, k), op.iand(x, m)), op.iand(x, op.ior(k, m))),
    Rule("ixor-zero", op.ixor(x, 0), x),
    Rule("ixor-all-ones", op.ixor(x, -1), op.inot(x)),
    Rule("ixor-self", op.ixor(x, x), 0),
    Rule("ixor-again", op.ixor(op.ixor(x, y), y), x),
    Rule("ixor-constants", op.ixor(op.ixor(x, k), m), op.ixor(x, op.ixor(k, m))),

    Rule("shl-by-zero", op.shl(x, 0), x),
    Rule("ushr-by-zero", op.ushr(x, 0), x),
    Rule("sshr-by-zero", op.sshr(x, 0), x),
    Rule("shl-zero", op.shl(0, x), 0),
    Rule("ushr-zero", op.ushr(0, x), 0),
    Rule("shl-twice", op.shl(op.shl(x, k), m), op.shl(x, op.iadd(k, m)), when=_SUM_IS_A_COUNT),
    Rule("ushr-twice", op.ushr(op.ushr(x, k), m), op.ushr(x, op.iadd(k, m)), when=_SUM_IS_A_COUNT),
    Rule("sshr-twice", op.sshr(op.sshr(x, k), m), op.sshr(x, op.iadd(k, m)), when=_SUM_IS_A_COUNT),
    Rule("shift-off-high-bits", op.ushr(op.shl(x, k), k), op.iand(x, op.ushr(-1, k))),
    Rule("shift-off-low-bits", op.shl(op.ushr(x, k), k), op.iand(x, op.shl(-1, k))),
    Rule("shl-of-mul", op.shl(op.imul(x, k), m), op.imul(x, op.shl(k, m))),
    Rule("mul-of-shl", op.imul(op.shl(x, k), m), op.imul(x, op.shl(m, k))),
]
# fmt: on
