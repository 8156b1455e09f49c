"""Matrix products. A device may add up the terms of one in any order, hence `APPROXIMATE`."""

from typing import Final

from shadir.ir.floats import APPROXIMATE
from shadir.passes.opt.rules import operators as op
from shadir.passes.opt.rules.terms import Rule, x, y

# fmt: off
# ruff: noqa: E501
RULES: Final[list[Rule]] = [
    Rule("transpose-twice", op.transpose(op.transpose(x)), x),
    Rule("vector-times-transposed", op.vector_times_matrix(x, op.transpose(y)), op.matrix_times_vector(y, x), APPROXIMATE),
    Rule("transposed-times-vector", op.matrix_times_vector(op.transpose(x), y), op.vector_times_matrix(y, x), APPROXIMATE),
    Rule("product-of-transposed", op.matrix_times_matrix(op.transpose(x), op.transpose(y)), op.transpose(op.matrix_times_matrix(y, x)), APPROXIMATE),
]
# fmt: on
