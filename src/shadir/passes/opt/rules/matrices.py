"""Matrix products. A device may add up the terms of one in any order, hence `APPROXIMATE`."""

from typing import Final

from shadir.ir.floats import APPROXIMATE
from shadir.passes.opt.rules.operators import (
    matrix_times_matrix,
    matrix_times_vector,
    transpose,
    vector_times_matrix,
)
from shadir.passes.opt.rules.terms import Rule, x, y

# fmt: off
# ruff: noqa: E501
RULES: Final[list[Rule]] = [
    Rule("transpose-twice", transpose(transpose(x)), x),
    Rule("vector-times-transposed", vector_times_matrix(x, transpose(y)), matrix_times_vector(y, x), APPROXIMATE),
    Rule("transposed-times-vector", matrix_times_vector(transpose(x), y), vector_times_matrix(y, x), APPROXIMATE),
    Rule("product-of-transposed", matrix_times_matrix(transpose(x), transpose(y)), transpose(matrix_times_matrix(y, x)), APPROXIMATE),
]
# fmt: on
