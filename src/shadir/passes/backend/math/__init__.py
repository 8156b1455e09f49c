"""Mathematical functions as basic arithmetic: the pass, and a file of formulas to a family."""

from shadir.passes.backend.math.library import c_function

__all__ = ["c_function"]
