"""Mathematical functions as basic arithmetic: the passes, and a file of formulas to a family."""

from shadir.passes.backend.math.controls import LOWER_FLOAT_CONTROLS
from shadir.passes.backend.math.expansion import LOWER_MATH, PRIMITIVES
from shadir.passes.backend.math.library import c_function

__all__ = ["LOWER_FLOAT_CONTROLS", "LOWER_MATH", "PRIMITIVES", "c_function"]
