"""Logic, and selects that are logic or arithmetic in disguise.

`select(x, y, False)` is how `x && y` is written, and never becomes `and_(x, y)`: where `x` is
false `y` may be poison, which a select stops and a logical op passes on.
"""

from typing import Final

from shadir.passes.opt.rules.operators import (
    and_,
    beq,
    bne,
    iabs,
    ieq,
    ine,
    ineg,
    not_,
    or_,
    select,
    sgt,
    slt,
    smax,
    smin,
    ugt,
    ult,
    umax,
    umin,
)
from shadir.passes.opt.rules.terms import Rule, w, x, y, z

# fmt: off
RULES: Final[list[Rule]] = [
    Rule("not-twice", not_(not_(x)), x),
    Rule("and-true", and_(x, True), x),
    Rule("and-false", and_(x, False), False),
    Rule("and-self", and_(x, x), x),
    Rule("and-opposite", and_(x, not_(x)), False),
    Rule("and-again", and_(and_(x, y), y), and_(x, y)),
    Rule("and-absorbs", and_(or_(x, y), y), y),
    Rule("and-knows-its-operand", and_(or_(not_(x), y), x), and_(x, y)),
    Rule("and-of-nots", and_(not_(x), not_(y)), not_(or_(x, y))),
    Rule("or-true", or_(x, True), True),
    Rule("or-false", or_(x, False), x),
    Rule("or-self", or_(x, x), x),
    Rule("or-opposite", or_(x, not_(x)), True),
    Rule("or-again", or_(or_(x, y), y), or_(x, y)),
    Rule("or-absorbs", or_(and_(x, y), y), y),
    Rule("or-knows-its-operand", or_(and_(not_(x), y), x), or_(x, y)),
    Rule("or-of-nots", or_(not_(x), not_(y)), not_(and_(x, y))),
    Rule("beq-true", beq(x, True), x),
    Rule("beq-false", beq(x, False), not_(x)),
    Rule("beq-self", beq(x, x), True),
    Rule("bne-true", bne(x, True), not_(x)),
    Rule("bne-false", bne(x, False), x),
    Rule("bne-self", bne(x, x), False),
    Rule("not-beq", not_(beq(x, y)), bne(x, y)),
    Rule("not-bne", not_(bne(x, y)), beq(x, y)),

    Rule("select-itself", select(x, True, False), x),
    Rule("select-opposite", select(x, False, True), not_(x)),
    Rule("select-own-or", select(x, x, y), select(x, True, y)),
    Rule("select-own-and", select(x, y, x), select(x, y, False)),
    Rule("select-opposite-or", select(x, y, not_(x)), select(x, y, True)),
    Rule("select-opposite-and", select(x, not_(x), y), select(x, False, y)),
    Rule("select-not-and", select(x, not_(y), True), not_(select(x, y, False))),
    Rule("select-not-or", select(x, False, not_(y)), not_(select(x, True, y))),
    Rule("select-again-if-true", select(x, select(x, y, z), w), select(x, y, w)),
    Rule("select-again-if-false", select(x, y, select(x, z, w)), select(x, y, w)),
    Rule("select-if-both", select(x, select(y, z, w), w), select(select(x, y, False), z, w)),
    Rule("select-if-either", select(x, z, select(y, z, w)), select(select(x, True, y), z, w)),
    Rule("select-equal", select(ieq(x, y), x, y), y),
    Rule("select-unequal", select(ine(x, y), x, y), x),

    Rule("smin-by-slt", select(slt(x, y), x, y), smin(x, y)),
    Rule("smax-by-slt", select(slt(x, y), y, x), smax(x, y)),
    Rule("smax-by-sgt", select(sgt(x, y), x, y), smax(x, y)),
    Rule("smin-by-sgt", select(sgt(x, y), y, x), smin(x, y)),
    Rule("umin-by-ult", select(ult(x, y), x, y), umin(x, y)),
    Rule("umax-by-ult", select(ult(x, y), y, x), umax(x, y)),
    Rule("umax-by-ugt", select(ugt(x, y), x, y), umax(x, y)),
    Rule("umin-by-ugt", select(ugt(x, y), y, x), umin(x, y)),
    Rule("abs-by-select", select(slt(x, 0), ineg(x), x), iabs(x)),
]
# fmt: on
