"""The compound ops, each defined once over primitives, as the specifications define them.

A row of the op table names its definition here. Constant folding, lowering and the prover each run
it on their own kind of `Numeric`.

The definition of an op that is `BY_COMPONENT` takes and gives single components, or gives a pair.
Any other takes and gives lists: of components, even for a scalar, or of a matrix's columns.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import cache, reduce

from shadir.ir.numeric import F16, T, where

# Integers.


def limits(width: int, is_signed: bool) -> tuple[int, int]:
    return (-(1 << width - 1), (1 << width - 1) - 1) if is_signed else (0, (1 << width) - 1)


def isign(a: T) -> T:
    return a.signed.clamp(-1, 1)


def uclamp(x: T, low: T, high: T) -> T:
    return x.clamp(low, high)


def sclamp(x: T, low: T, high: T) -> T:
    return x.signed.clamp(low, high)


def find_lsb(a: T) -> T:
    return (a & -a).apply("find_umsb")


def find_smsb(a: T) -> T:
    return (a ^ a.signed >> a.width - 1).apply("find_umsb")


def _low_ones(count: T, like: T) -> T:
    """A mask of from none to all of a type's bits."""
    ones = ~(like.like(-1) << (count & like.width - 1))
    return where(count >= like.width, -1, ones)


def bitfield_uextract(base: T, offset: T, count: T) -> T:
    return base >> (offset & base.width - 1) & _low_ones(count, base)


def bitfield_sextract(base: T, offset: T, count: T) -> T:
    ones = _low_ones(count, base)
    sign = ones ^ ones >> 1
    return ((base >> (offset & base.width - 1) & ones) ^ sign) - sign


def bitfield_insert(base: T, field: T, offset: T, count: T) -> T:
    start = offset & base.width - 1
    mask = _low_ones(count, base) << start
    return base & ~mask | field << start & mask


def high_product(a: T, b: T) -> T:
    if a.width < 64:
        product = a.to_integer(2 * a.width) * b.to_integer(2 * a.width)
        return (product >> a.width).to_integer(a.width)
    # Long multiplication in two digits, of which only the high ones have signs.
    low_a, low_b, high_a, high_b = a & 0xFFFFFFFF, b & 0xFFFFFFFF, a >> 32, b >> 32
    first = high_a * low_b + ((low_a * low_b).bits >> 32)
    second = high_b * low_a + (first & 0xFFFFFFFF)
    return high_a * high_b + (first >> 32) + (second >> 32)


def iadd_carry(a: T, b: T) -> tuple[T, T]:
    return a + b, a + b < a


def isub_borrow(a: T, b: T) -> tuple[T, T]:
    return a - b, a < b


def umul_extended(a: T, b: T) -> tuple[T, T]:
    return a * b, high_product(a, b)


def smul_extended(a: T, b: T) -> tuple[T, T]:
    return a * b, high_product(a.signed, b.signed)


# Floats.


def fsign(x: T, at_zero: T | float = 0) -> T:
    return where(x > 0, 1, where(x < 0, -1, x.like(at_zero)))


def fract(x: T) -> T:
    return x - x.floor()


def radians(x: T) -> T:
    return x * (math.pi / 180)


def degrees(x: T) -> T:
    return x * (180 / math.pi)


def fclamp(x: T, low: T, high: T) -> T:
    return x.apply("fmax", low).apply("fmin", high)


def nmin(a: T, b: T) -> T:
    return where(a.is_nan(), b, where(b.is_nan(), a, a.apply("fmin", b)))


def nmax(a: T, b: T) -> T:
    return where(a.is_nan(), b, where(b.is_nan(), a, a.apply("fmax", b)))


def nclamp(x: T, low: T, high: T) -> T:
    return nmin(nmax(x, low), high)


def mix(x: T, y: T, a: T) -> T:
    return y.times_plus(a, x * (1 - a))


def step(edge: T, x: T) -> T:
    return where(x < edge, 0, x.like(1))


def smoothstep(low: T, high: T, x: T) -> T:
    t = ((x - low) / (high - low)).clamp(0, 1)
    return t * t * t.times_plus(-2, 3)


def modf(x: T) -> tuple[T, T]:
    whole = x.trunc()
    return where(x.is_inf(), 0, x - whole).with_sign_of(x), whole


def frexp(x: T) -> tuple[T, T]:
    size, shift = x.fraction_bits, x.fraction_bits + 1
    is_denormal = x.apply("fabs") < x.smallest_normal
    bits = where(is_denormal, x * 2.0**shift, x).bits
    field_mask = (2 * x.bias + 1) << size
    exponent = ((bits & field_mask) >> size).to_integer().signed - (x.bias - 1)
    exponent = where(is_denormal, exponent - shift, exponent)
    fraction = (bits & ~field_mask | (x.bias - 1) << size).real
    is_usual = x.is_finite() & x.differs(0)
    return where(is_usual, fraction, x), where(is_usual, exponent, 0)


# Integers or floats, by the primitives that order them.


def of_three(pick: str) -> Callable[[T, T, T], T]:
    return lambda a, b, c: a.apply(pick, b).apply(pick, c)


def median(lesser: str, greater: str) -> Callable[[T, T, T], T]:
    return lambda a, b, c: a.apply(greater, b).apply(lesser, c).apply(greater, a.apply(lesser, b))


# Linear algebra and geometry.


def any_of(a: list[T]) -> list[T]:
    return [reduce(operator.or_, a)]


def all_of(a: list[T]) -> list[T]:
    return [reduce(operator.and_, a)]


def difference(a: list[T], b: list[T]) -> list[T]:
    return [x - y for x, y in zip(a, b, strict=True)]


def _products(a: list[T], b: list[T]) -> list[T]:
    return [x * y for x, y in zip(a, b, strict=True)]


def _dot(a: list[T], b: list[T]) -> T:
    first, *others = _products(a, b)
    return first.plus(others)


def dot(a: list[T], b: list[T]) -> list[T]:
    return [_dot(a, b)]


def scale(a: list[T], factor: list[T]) -> list[T]:
    return [x * factor[0] for x in a]


def matrix_scale(matrix: list[list[T]], factor: list[T]) -> list[list[T]]:
    return [scale(column, factor) for column in matrix]


def transpose(matrix: list[list[T]]) -> list[list[T]]:
    return [list(row) for row in zip(*matrix, strict=True)]


def vector_times_matrix(vector: list[T], matrix: list[list[T]]) -> list[T]:
    return [_dot(vector, column) for column in matrix]


def matrix_times_vector(matrix: list[list[T]], vector: list[T]) -> list[T]:
    return [_dot(row, vector) for row in transpose(matrix)]


def matrix_times_matrix(left: list[list[T]], right: list[list[T]]) -> list[list[T]]:
    return [matrix_times_vector(left, column) for column in right]


def outer_product(a: list[T], b: list[T]) -> list[list[T]]:
    return [scale(a, [y]) for y in b]


def _minors(matrix: list[list[T]]) -> Callable[[frozenset[int], frozenset[int]], T]:
    """The determinant of a matrix less some columns and rows, by Laplace expansion; each once."""

    @cache
    def minor(columns: frozenset[int], rows: frozenset[int]) -> T:
        first = min(set(range(len(matrix))) - columns)
        left = [row for row in range(len(matrix)) if row not in rows]
        if len(left) == 1:
            return matrix[first][left[0]]
        total, *terms = [matrix[first][n] * minor(columns | {first}, rows | {n}) for n in left]
        for place, term in enumerate(terms):
            total = total + term if place % 2 else total - term
        return total

    return minor


def determinant(matrix: list[list[T]]) -> list[T]:
    return [_minors(matrix)(frozenset(), frozenset())]


def inverse(matrix: list[list[T]]) -> list[list[T]]:
    minor, indices = _minors(matrix), range(len(matrix))
    whole = minor(frozenset(), frozenset())

    def entry(column: int, row: int) -> T:
        part = minor(frozenset([row]), frozenset([column]))
        return (-part if (row + column) % 2 else part) / whole

    return [[entry(column, row) for row in indices] for column in indices]


def length(a: list[T]) -> list[T]:
    return [a[0].apply("fabs") if len(a) == 1 else _dot(a, a).sqrt()]


def distance(a: list[T], b: list[T]) -> list[T]:
    return length(difference(a, b))


def normalize(a: list[T]) -> list[T]:
    (size,) = length(a)
    return [x / size for x in a]


def cross(a: list[T], b: list[T]) -> list[T]:
    ahead = _products(a[1:] + a[:1], b[2:] + b[:2])
    return difference(ahead, _products(b[1:] + b[:1], a[2:] + a[:2]))


def face_forward(normal: list[T], incident: list[T], reference: list[T]) -> list[T]:
    faces = _dot(reference, incident) < 0
    return [where(faces, x, -x) for x in normal]


def reflect(incident: list[T], normal: list[T]) -> list[T]:
    twice = normal[0].like(2) * _dot(normal, incident)
    return difference(incident, scale(normal, [twice]))


def refract(incident: list[T], normal: list[T], ratio: list[T]) -> list[T]:
    eta, cosine = ratio[0].to_float(normal[0].type), _dot(normal, incident)
    sine_squared = 1 - cosine * cosine
    k = 1 - eta * eta * sine_squared
    reflects, bend = k < 0, eta * cosine + k.sqrt()
    bent = difference(scale(incident, [eta]), scale(normal, [bend]))
    return [where(reflects, 0, x) for x in bent]


# Packing.


def pieces_of(word: T, width: int) -> list[T]:
    """The lowest first."""
    bits = word.bits
    return [(bits >> n if n else bits).to_integer(width) for n in range(0, word.width, width)]


def joined(pieces: list[T]) -> T:
    size = pieces[0].width
    wide = [piece.bits.to_integer(size * len(pieces)) for piece in pieces]
    return reduce(operator.or_, [each << size * n if n else each for n, each in enumerate(wide)])


def to_normalised(x: T, width: int, is_signed: bool) -> T:
    """A float as an integer whose range stands for [-1, 1] or [0, 1]. NaN becomes zero."""
    within = (where(x.is_nan(), 0, x).at_least(-1) if is_signed else where(x > 0, x, 0)).at_most(1)
    return (within * limits(width, is_signed)[1]).rounded().to_signed().to_integer(width)


def from_normalised(code: T) -> T:
    """A reciprocal in two parts, of which the first multiplies exactly, stands for the division."""
    whole, largest = code.to_integer().signed.to_float(), limits(code.width, code.is_signed)[1]
    head = 1 / (largest + 1) if code.width > 8 else (largest + 2) / (largest + 1) ** 2
    x = whole.times_plus(head, whole * (1 / largest - head))
    return x.at_least(-1) if code.is_signed else x


def pack_normalised(width: int, is_signed: bool) -> Callable[[list[T]], list[T]]:
    return lambda vector: [joined([to_normalised(x, width, is_signed) for x in vector])]


def unpack_normalised(width: int, is_signed: bool) -> Callable[[list[T]], list[T]]:
    return lambda word: [from_normalised(x.read_as(is_signed)) for x in pieces_of(word[0], width)]


def pack_halves(vector: list[T]) -> list[T]:
    return [joined([x.to_float(F16) for x in vector])]


def unpack_halves(word: list[T]) -> list[T]:
    return [piece.real for piece in pieces_of(word[0], 16)]


def pack_double(words: list[T]) -> list[T]:
    return [joined(words).real]


def unpack_double(double: list[T]) -> list[T]:
    return pieces_of(double[0], 32)
