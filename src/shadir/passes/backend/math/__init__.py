"""Mathematical functions as basic arithmetic: the pass, and a file of formulas to a family."""

from shadir.passes.backend.math.functions import LOWER_MATH, PRIMITIVES
from shadir.passes.backend.math.library import c_function

__all__ = ["LOWER_MATH", "PRIMITIVES", "c_function"]
