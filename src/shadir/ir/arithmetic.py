"""Primitive ops on Python numbers, and the undefined cases that several rows of the table share.

Each function follows the contract of `Op.compute` or of `Op.undefined`.
"""

import math
import struct
from typing import Any, Final

_FORMATS: Final = {16: ("<e", "<H"), 32: ("<f", "<I"), 64: ("<d", "<Q")}
_SMALLEST_NORMAL_HALF: Final = 2.0**-14
_LARGEST_SUBNORMAL_HALF: Final = 2.0**-14 - 2.0**-24
_LARGEST_HALF: Final = 65504.0
_BEYOND_HALF: Final = 65536.0


def float_to_bits(width: int, value: float) -> int:
    """Round to the nearest float of a width. Raises `OverflowError` beyond its range."""
    real, whole = _FORMATS[width]
    bits: int = struct.unpack(whole, struct.pack(real, value))[0]
    return bits


def bits_to_float(width: int, bits: int) -> float:
    real, whole = _FORMATS[width]
    value: float = struct.unpack(real, struct.pack(whole, bits))[0]
    return value


def to_signed(width: int, bits: int) -> int:
    return bits - (1 << width) if bits >> (width - 1) else bits


# Undefined cases. With `|` and `&` in place of `or` and `and`, they serve the prover's terms too.


def zero_divisor(width: int, a: Any, b: Any) -> Any:
    return b == 0


def no_signed_quotient(width: int, a: Any, b: Any) -> Any:
    return (b == 0) | (b == -1) & (a == -(1 << width - 1))


def overlong_shift(width: int, a: Any, count: Any) -> Any:
    return (count < 0) | (count >= width)


def overlong_field(width: int, *operands: Any) -> Any:
    offset, count = operands[-2], operands[-1]
    return (offset < 0) | (count < 0) | (offset > width) | (count > width - offset)


def crossed_bounds(width: int, x: Any, low: Any, high: Any) -> Any:
    return low > high


def not_positive(width: int, a: Any) -> Any:
    return a <= 0


# Values.


def signed_quotient(width: int, a: int, b: int) -> int:
    quotient = abs(a) // abs(b)
    return quotient if (a < 0) == (b < 0) else -quotient


def signed_remainder(width: int, a: int, b: int) -> int:
    return a - b * signed_quotient(width, a, b)


def reverse_bits(width: int, a: int) -> int:
    return int(format(a, f"0{width}b")[::-1], 2)


def float_remainder(width: int, a: float, b: float) -> float | None:
    return math.fmod(a, b) if _quotient_is_clear(width, a, b) else None


def float_modulo(width: int, a: float, b: float) -> float | None:
    return a % b if _quotient_is_clear(width, a, b) else None


def _quotient_is_clear(width: int, a: float, b: float) -> bool:
    """Devices take a remainder from the rounded quotient, which may have reached a whole number."""
    quotient = bits_to_float(width, float_to_bits(width, a / b))
    return quotient != math.floor(quotient) or math.fmod(a, b) == 0


def _precedes(a: Any, b: Any) -> Any:
    """The order of min, max and clamp, in which -0 is less than +0."""
    return a < b or (a == b and math.copysign(1.0, a) < math.copysign(1.0, b))


def minimum(width: int, a: Any, b: Any) -> Any:
    return None if math.isnan(a) or math.isnan(b) else b if _precedes(b, a) else a


def maximum(width: int, a: Any, b: Any) -> Any:
    return None if math.isnan(a) or math.isnan(b) else b if _precedes(a, b) else a


def round_unless_tied(width: int, a: float) -> float | None:
    """The device chooses which way a half goes."""
    return None if abs(a) % 1 == 0.5 else math.copysign(round(a), a)


def quantize(width: int, a: float) -> float | None:
    """The device chooses how to round, so a number between two halves has no known result."""
    if abs(a) >= _BEYOND_HALF:
        return math.copysign(math.inf, a)
    if abs(a) <= _LARGEST_SUBNORMAL_HALF:
        return math.copysign(0.0, a)
    is_normal = _SMALLEST_NORMAL_HALF <= abs(a) <= _LARGEST_HALF
    return a if is_normal and bits_to_float(16, float_to_bits(16, a)) == a else None
