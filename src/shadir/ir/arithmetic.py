"""What ops compute on Python numbers, where that takes more than a line of the op table.

Each function follows the contract of `Op.compute`: None stands for an undefined result.
"""

import math
import struct
from typing import Any, Final

_FORMATS: Final = {16: ("<e", "<H"), 32: ("<f", "<I"), 64: ("<d", "<Q")}
_SMALLEST_NORMAL_HALF: Final = 2.0**-14
_LARGEST_SUBNORMAL_HALF: Final = 2.0**-14 - 2.0**-24
_LARGEST_HALF: Final = 65504.0
_BEYOND_HALF: Final = 65536.0

Vector = list[float]
Matrix = list[Vector]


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


def signed_quotient(width: int, a: int, b: int) -> int | None:
    if b == -1 and a == -(1 << (width - 1)):
        return None
    quotient = abs(a) // abs(b)
    return quotient if (a < 0) == (b < 0) else -quotient


def signed_remainder(width: int, a: int, b: int) -> int | None:
    quotient = signed_quotient(width, a, b)
    return None if quotient is None else a - b * quotient


def signed_modulo(width: int, a: int, b: int) -> int | None:
    return None if signed_quotient(width, a, b) is None else a % b


def shift_left(width: int, a: int, count: int) -> int | None:
    return a << count if 0 <= count < width else None


def shift_right(width: int, a: int, count: int) -> int | None:
    return a >> count if 0 <= count < width else None


def reverse_bits(width: int, a: int) -> int:
    return int(format(a, f"0{width}b")[::-1], 2)


def highest_bit(width: int, a: int) -> int:
    """The highest bit that differs from the sign, or -1."""
    return (~a if a < 0 else a).bit_length() - 1


def extract_field(width: int, base: Any, offset: int, count: int) -> Any:
    if isinstance(base, list):
        return [extract_field(width, each, offset, count) for each in base]
    fits = offset >= 0 and count >= 0 and offset + count <= width
    return base >> offset & ((1 << count) - 1) if fits else None


def extract_signed_field(width: int, base: Any, offset: int, count: int) -> Any:
    if isinstance(base, list):
        return [extract_signed_field(width, each, offset, count) for each in base]
    field = extract_field(width, base, offset, count)
    return to_signed(count, field) if field else field


def insert_field(width: int, base: Any, field: Any, offset: int, count: int) -> Any:
    if isinstance(base, list):
        return [insert_field(width, each, field[i], offset, count) for i, each in enumerate(base)]
    if offset + count > width:
        return None
    mask = ((1 << count) - 1) << offset
    return base & ~mask | field << offset & mask


def float_remainder(width: int, a: float, b: float) -> float | None:
    return math.fmod(a, b) if _quotient_is_clear(width, a, b) else None


def float_modulo(width: int, a: float, b: float) -> float | None:
    return a % b if _quotient_is_clear(width, a, b) else None


def _quotient_is_clear(width: int, a: float, b: float) -> bool:
    """Devices take a remainder from the rounded quotient, which may have reached a whole number."""
    quotient = bits_to_float(width, float_to_bits(width, a / b))
    return quotient != math.floor(quotient) or math.fmod(a, b) == 0


def equal(width: int, a: Any, b: Any) -> Any:
    return a == b


def unequal(width: int, a: Any, b: Any) -> Any:
    return a != b


def less(width: int, a: Any, b: Any) -> Any:
    return a < b


def at_most(width: int, a: Any, b: Any) -> Any:
    return a <= b


def greater(width: int, a: Any, b: Any) -> Any:
    return a > b


def at_least(width: int, a: Any, b: Any) -> Any:
    return a >= b


def _precedes(a: Any, b: Any) -> Any:
    """The order of min, max and clamp, in which -0 is less than +0."""
    return a < b or (a == b and math.copysign(1.0, a) < math.copysign(1.0, b))


def minimum(width: int, a: Any, b: Any) -> Any:
    return None if math.isnan(a) or math.isnan(b) else b if _precedes(b, a) else a


def maximum(width: int, a: Any, b: Any) -> Any:
    return None if math.isnan(a) or math.isnan(b) else b if _precedes(a, b) else a


def clamp(width: int, x: Any, low: Any, high: Any) -> Any:
    raised = maximum(width, x, low)
    return None if raised is None or _precedes(high, low) else minimum(width, raised, high)


def sign(width: int, a: float) -> float | None:
    return None if math.isnan(a) else math.copysign(1.0, a) if a else 0.0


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


def power(width: int, base: float, exponent: float) -> float | None:
    return math.pow(base, exponent) if base > 0 or (base == 0 and exponent > 0) else None


def smoothstep(width: int, low: float, high: float, x: float) -> float | None:
    if not low < high or math.isnan(x):
        return None
    t = min(max((x - low) / (high - low), 0.0), 1.0)
    return t * t * (3 - 2 * t)


def _as_vector(a: Any) -> Vector:
    return a if isinstance(a, list) else [a]


def dot(width: int, a: Vector, b: Vector) -> float:
    products = [x * y for x, y in zip(a, b, strict=True)]
    # `fsum` starts from +0, and so would lose the sign of a sum of negative zeros.
    return math.fsum(products) if any(products) else sum(products, -0.0)


def length(width: int, a: Any) -> float:
    return math.sqrt(dot(width, _as_vector(a), _as_vector(a)))


def distance(width: int, a: Any, b: Any) -> float:
    return math.dist(_as_vector(a), _as_vector(b))


def normalize(width: int, a: Any) -> Any:
    size = length(width, a)
    return [x / size for x in a] if isinstance(a, list) else a / size


def cross(width: int, a: Vector, b: Vector) -> Vector:
    return [a[i - 2] * b[i - 1] - b[i - 2] * a[i - 1] for i in range(3)]


def reflect(width: int, incident: Any, normal: Any) -> Any:
    along = 2 * dot(width, _as_vector(normal), _as_vector(incident))
    if isinstance(incident, list):
        return [x - along * normal[i] for i, x in enumerate(incident)]
    return incident - along * normal


def determinant(width: int, columns: Matrix) -> float:
    if len(columns) == 1:
        return columns[0][0]
    total = -0.0
    for row, entry in enumerate(columns[0]):
        minor = determinant(width, [column[:row] + column[row + 1 :] for column in columns[1:]])
        total += -entry * minor if row % 2 else entry * minor
    return total


def transpose(width: int, columns: Matrix) -> Matrix:
    return [[column[row] for column in columns] for row in range(len(columns[0]))]


def vector_times_matrix(width: int, vector: Vector, columns: Matrix) -> Vector:
    return [dot(width, vector, column) for column in columns]


def matrix_times_vector(width: int, columns: Matrix, vector: Vector) -> Vector:
    return vector_times_matrix(width, vector, transpose(width, columns))


def matrix_times_matrix(width: int, left: Matrix, right: Matrix) -> Matrix:
    return [matrix_times_vector(width, left, column) for column in right]
