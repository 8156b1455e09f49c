"""Integer arithmetic, which wraps."""

from typing import Final

from shadir.passes.opt.rules import operators as op
from shadir.passes.opt.rules.terms import Rule, k, m, x, y, z

# fmt: off
RULES: Final[list[Rule]] = [
    Rule("add-zero", op.iadd(x, 0), x),
    Rule("sub-zero", op.isub(x, 0), x),
    Rule("sub-from-zero", op.isub(0, x), op.ineg(x)),
    Rule("sub-self", op.isub(x, x), 0),
    Rule("neg-twice", op.ineg(op.ineg(x)), x),
    Rule("neg-of-sub", op.ineg(op.isub(x, y)), op.isub(y, x)),
    Rule("add-neg", op.iadd(x, op.ineg(y)), op.isub(x, y)),
    Rule("sub-neg", op.isub(x, op.ineg(y)), op.iadd(x, y)),
    Rule("sub-undoes-add", op.isub(op.iadd(x, y), y), x),
    Rule("add-undoes-sub", op.iadd(op.isub(x, y), y), x),
    Rule("sub-own-sum", op.isub(x, op.iadd(x, y)), op.ineg(y)),
    Rule("sub-own-difference", op.isub(x, op.isub(x, y)), y),
    Rule("sub-shared-addend", op.isub(op.iadd(x, y), op.iadd(x, z)), op.isub(y, z)),

    Rule("add-add-constants", op.iadd(op.iadd(x, k), m), op.iadd(x, op.iadd(k, m))),
    Rule("add-sub-constants", op.iadd(op.isub(x, k), m), op.iadd(x, op.isub(m, k))),
    Rule("add-rsub-constants", op.iadd(op.isub(k, x), m), op.isub(op.iadd(k, m), x)),
    Rule("sub-add-constants", op.isub(op.iadd(x, k), m), op.iadd(x, op.isub(k, m))),
    Rule("sub-sub-constants", op.isub(op.isub(x, k), m), op.isub(x, op.iadd(k, m))),
    Rule("sub-rsub-constants", op.isub(op.isub(k, x), m), op.isub(op.isub(k, m), x)),
    Rule("rsub-add-constants", op.isub(m, op.iadd(x, k)), op.isub(op.isub(m, k), x)),
    Rule("rsub-sub-constants", op.isub(m, op.isub(x, k)), op.isub(op.iadd(m, k), x)),
    Rule("rsub-rsub-constants", op.isub(m, op.isub(k, x)), op.iadd(x, op.isub(m, k))),

    Rule("mul-zero", op.imul(x, 0), 0),
    Rule("mul-one", op.imul(x, 1), x),
    Rule("mul-minus-one", op.imul(x, -1), op.ineg(x)),
    Rule("mul-mul-constants", op.imul(op.imul(x, k), m), op.imul(x, op.imul(k, m))),
    Rule("mul-neg-constant", op.imul(op.ineg(x), k), op.imul(x, op.ineg(k))),
    Rule("neg-mul-constant", op.ineg(op.imul(x, k)), op.imul(x, op.ineg(k))),
    Rule("add-multiples", op.iadd(op.imul(x, k), op.imul(x, m)), op.imul(x, op.iadd(k, m))),
    Rule("add-one-more", op.iadd(op.imul(x, k), x), op.imul(x, op.iadd(k, 1))),

    Rule("udiv-one", op.udiv(x, 1), x),
    Rule("sdiv-one", op.sdiv(x, 1), x),
    Rule("umod-one", op.umod(x, 1), 0),
    Rule("smod-one", op.smod(x, 1), 0),
    Rule("srem-one", op.srem(x, 1), 0),
    Rule("umod-twice", op.umod(op.umod(x, y), y), op.umod(x, y)),
    Rule("umod-by-hand", op.isub(x, op.imul(op.udiv(x, k), k)), op.umod(x, k), when=op.ine(k, 0)),

    Rule("abs-twice", op.iabs(op.iabs(x)), op.iabs(x)),
    Rule("abs-of-neg", op.iabs(op.ineg(x)), op.iabs(x)),
    Rule("umin-self", op.umin(x, x), x),
    Rule("umax-self", op.umax(x, x), x),
    Rule("smin-self", op.smin(x, x), x),
    Rule("smax-self", op.smax(x, x), x),
    Rule("umin-zero", op.umin(x, 0), 0),
    Rule("umax-zero", op.umax(x, 0), x),
    Rule("umin-all-ones", op.umin(x, -1), x),
    Rule("umin-constants", op.umin(op.umin(x, k), m), op.umin(x, op.umin(k, m))),
    Rule("umax-constants", op.umax(op.umax(x, k), m), op.umax(x, op.umax(k, m))),
    Rule("smin-constants", op.smin(op.smin(x, k), m), op.smin(x, op.smin(k, m))),
    Rule("smax-constants", op.smax(op.smax(x, k), m), op.smax(x, op.smax(k, m))),
    Rule("sclamp-from-below", op.smin(op.smax(x, k), m), op.sclamp(x, k, m), when=op.sle(k, m)),
    Rule("sclamp-from-above", op.smax(op.smin(x, m), k), op.sclamp(x, k, m), when=op.sle(k, m)),
    Rule("uclamp-from-below", op.umin(op.umax(x, k), m), op.uclamp(x, k, m), when=op.ule(k, m)),
    Rule("uclamp-from-above", op.umax(op.umin(x, m), k), op.uclamp(x, k, m), when=op.ule(k, m)),
]
# fmt: on
