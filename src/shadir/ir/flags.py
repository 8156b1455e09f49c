"""The bits of `Value.flags`: meaning that travels with an instruction.

Binary IR stores these bits, so none may ever move.
"""

from typing import Final

EXACT: Final = 1 << 0  # NoContraction.
INVARIANT: Final = 1 << 1  # Binds us as `EXACT` does, but is not written out to bind the driver.
RELAXED: Final = 1 << 2  # RelaxedPrecision.
NON_UNIFORM: Final = 1 << 3
NO_SIGNED_WRAP: Final = 1 << 4
NO_UNSIGNED_WRAP: Final = 1 << 5
IN_BOUNDS: Final = 1 << 6  # On a deref from OpInBoundsAccessChain.

# On an instruction: it may not be deleted, moved, merged, split, or forwarded to or from.
# It is set on accesses whose operands are volatile or belong to the memory model, and on those of
# types that the device can only store. On a variable or function: something that passes do not
# follow refers to it, so it stays as it is.
PINNED: Final = 1 << 7

# An FPFastMathMode decoration: its mask stands in the bits from `FAST_MATH_SHIFT` up.
HAS_FAST_MATH: Final = 1 << 8
FAST_MATH_SHIFT: Final = 9
FAST_MATH: Final = HAS_FAST_MATH | 0x7FFFF << FAST_MATH_SHIFT

NO_WRAP: Final = NO_SIGNED_WRAP | NO_UNSIGNED_WRAP
