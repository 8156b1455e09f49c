"""Logic, and selects that are logic or arithmetic in disguise.

`select(x, y, False)` is how `x && y` is written, and never becomes `and_(x, y)`: where `x` is
false `y` may be poison, which a select stops and a logical op passes on.
"""

from typing import Final

from shadir.passes.opt.rules import operators as op
from shadir.passes.opt.rules.terms import Rule, w, x, y, z

# fmt: off
# ruff: noqa: E501
RULES: Final[list[Rule]] = [
    Rule("not-twice", op.not_(op.not_(x)), x),
    Rule("and-true", op.and_(x, True), x),
    Rule("and-false", op.and_(x, False), False),
    Rule("and-self", op.and_(x, x), x),
    Rule("and-opposite", op.and_(x, op.not_(x)), False),
    Rule("and-again", op.and_(op.and_(x, y), y), op.and_(x, y)),
    Rule("and-absorbs", op.and_(op.or_(x, y), y), y),
    Rule("and-knows-its-operand", op.and_(op.or_(op.not_(x), y), x), op.and_(x, y)),
    Rule("and-of-nots", op.and_(op.not_(x), op.not_(y)), op.not_(op.or_(x, y))),
    Rule("or-true", op.or_(x, True), True),
    Rule("or-false", op.or_(x, False), x),
    Rule("or-self", op.or_(x, x), x),
    Rule("or-opposite", op.or_(x, op.not_(x)), True),
    Rule("or-again", op.or_(op.or_(x, y), y), op.or_(x, y)),
    Rule("or-absorbs", op.or_(op.and_(x, y), y), y),
    Rule("or-knows-its-operand", op.or_(op.and_(op.not_(x), y), x), op.or_(x, y)),
    Rule("or-of-nots", op.or_(op.not_(x), op.not_(y)), op.not_(op.and_(x, y))),
    Rule("beq-true", op.beq(x, True), x),
    Rule("beq-false", op.beq(x, False), op.not_(x)),
    Rule("beq-self", op.beq(x, x), True),
    Rule("bne-true", op.bne(x, True), op.not_(x)),
    Rule("bne-false", op.bne(x, False), x),
    Rule("bne-self", op.bne(x, x), False),
    Rule("not-beq", op.not_(op.beq(x, y)), op.bne(x, y)),
    Rule("not-bne", op.not_(op.bne(x, y)), op.beq(x, y)),

    Rule("select-itself", op.select(x, True, False), x),
    Rule("select-opposite", op.select(x, False, True), op.not_(x)),
    Rule("select-own-or", op.select(x, x, y), op.select(x, True, y)),
    Rule("select-own-and", op.select(x, y, x), op.select(x, y, False)),
    Rule("select-opposite-or", op.select(x, y, op.not_(x)), op.select(x, y, True)),
    Rule("select-opposite-and", op.select(x, op.not_(x), y), op.select(x, False, y)),
    Rule("select-not-and", op.select(x, op.not_(y), True), op.not_(op.select(x, y, False))),
    Rule("select-not-or", op.select(x, False, op.not_(y)), op.not_(op.select(x, True, y))),
    Rule("select-again-if-true", op.select(x, op.select(x, y, z), w), op.select(x, y, w)),
    Rule("select-again-if-false", op.select(x, y, op.select(x, z, w)), op.select(x, y, w)),
    Rule("select-if-both", op.select(x, op.select(y, z, w), w), op.select(op.select(x, y, False), z, w)),
    Rule("select-if-either", op.select(x, z, op.select(y, z, w)), op.select(op.select(x, True, y), z, w)),
    Rule("select-equal", op.select(op.ieq(x, y), x, y), y),
    Rule("select-unequal", op.select(op.ine(x, y), x, y), x),

    Rule("smin-by-slt", op.select(op.slt(x, y), x, y), op.smin(x, y)),
    Rule("smax-by-slt", op.select(op.slt(x, y), y, x), op.smax(x, y)),
    Rule("smax-by-sgt", op.select(op.sgt(x, y), x, y), op.smax(x, y)),
    Rule("smin-by-sgt", op.select(op.sgt(x, y), y, x), op.smin(x, y)),
    Rule("umin-by-ult", op.select(op.ult(x, y), x, y), op.umin(x, y)),
    Rule("umax-by-ult", op.select(op.ult(x, y), y, x), op.umax(x, y)),
    Rule("umax-by-ugt", op.select(op.ugt(x, y), x, y), op.umax(x, y)),
    Rule("umin-by-ugt", op.select(op.ugt(x, y), y, x), op.umin(x, y)),
    Rule("abs-by-select", op.select(op.slt(x, 0), op.ineg(x), x), op.iabs(x)),
]
# fmt: on
