"""`i64`: an `int` that compiled code keeps in a machine word, and so need not test for size.

There it wraps, and meeting a larger integer is an error. So it is only for what we bound ourselves,
such as flags, counts and positions, and never for a constant's bits or a width that shifts them.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mypy_extensions import i64
else:
    i64 = int

__all__ = ["i64"]
