"""Comparisons. None assumes that floats are finite: comparing is how shaders find out."""

from typing import Final

from shadir.passes.opt.rules import operators as op
from shadir.passes.opt.rules.terms import Rule, k, m, x, y

# fmt: off
RULES: Final[list[Rule]] = [
    Rule("ieq-self", op.ieq(x, x), True),
    Rule("ine-self", op.ine(x, x), False),
    Rule("ult-self", op.ult(x, x), False),
    Rule("ule-self", op.ule(x, x), True),
    Rule("ugt-self", op.ugt(x, x), False),
    Rule("uge-self", op.uge(x, x), True),
    Rule("slt-self", op.slt(x, x), False),
    Rule("sle-self", op.sle(x, x), True),
    Rule("sgt-self", op.sgt(x, x), False),
    Rule("sge-self", op.sge(x, x), True),
    Rule("below-zero", op.ult(x, 0), False),
    Rule("at-least-zero", op.uge(x, 0), True),
    Rule("zero-above", op.ugt(0, x), False),
    Rule("zero-at-most", op.ule(0, x), True),

    Rule("ieq-past-add", op.ieq(op.iadd(x, k), m), op.ieq(x, op.isub(m, k))),
    Rule("ine-past-add", op.ine(op.iadd(x, k), m), op.ine(x, op.isub(m, k))),
    Rule("ieq-of-difference", op.ieq(op.isub(x, y), 0), op.ieq(x, y)),
    Rule("ine-of-difference", op.ine(op.isub(x, y), 0), op.ine(x, y)),
    Rule("ieq-of-ixor", op.ieq(op.ixor(x, y), 0), op.ieq(x, y)),
    Rule("ine-of-ixor", op.ine(op.ixor(x, y), 0), op.ine(x, y)),

    Rule("not-ieq", op.not_(op.ieq(x, y)), op.ine(x, y)),
    Rule("not-ine", op.not_(op.ine(x, y)), op.ieq(x, y)),
    Rule("not-ult", op.not_(op.ult(x, y)), op.uge(x, y)),
    Rule("not-ule", op.not_(op.ule(x, y)), op.ugt(x, y)),
    Rule("not-ugt", op.not_(op.ugt(x, y)), op.ule(x, y)),
    Rule("not-uge", op.not_(op.uge(x, y)), op.ult(x, y)),
    Rule("not-slt", op.not_(op.slt(x, y)), op.sge(x, y)),
    Rule("not-sle", op.not_(op.sle(x, y)), op.sgt(x, y)),
    Rule("not-sgt", op.not_(op.sgt(x, y)), op.sle(x, y)),
    Rule("not-sge", op.not_(op.sge(x, y)), op.slt(x, y)),

    Rule("not-feq", op.not_(op.feq(x, y)), op.fune(x, y)),
    Rule("not-fune", op.not_(op.fune(x, y)), op.feq(x, y)),
    Rule("not-fne", op.not_(op.fne(x, y)), op.fueq(x, y)),
    Rule("not-flt", op.not_(op.flt(x, y)), op.fuge(x, y)),
    Rule("not-fle", op.not_(op.fle(x, y)), op.fugt(x, y)),
    Rule("not-fgt", op.not_(op.fgt(x, y)), op.fule(x, y)),
    Rule("not-fge", op.not_(op.fge(x, y)), op.fult(x, y)),
    Rule("not-fult", op.not_(op.fult(x, y)), op.fge(x, y)),
    Rule("not-fule", op.not_(op.fule(x, y)), op.fgt(x, y)),
    Rule("not-fugt", op.not_(op.fugt(x, y)), op.fle(x, y)),
    Rule("not-fuge", op.not_(op.fuge(x, y)), op.flt(x, y)),
]
# fmt: on
