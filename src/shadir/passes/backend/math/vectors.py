"""Functions in which a component of the result depends on several of an operand.

Each formula takes the type of the result's components, and then a list for each operand.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce
from typing import Final

from shadir.ir.compound import cross, difference, joined, pieces_of
from shadir.ir.edit.numbers import Number
from shadir.ir.numeric import F16, where
from shadir.ir.types import FLOAT_KIND, Type
from shadir.passes.backend.math.integers import add_saturating

Vector = list[Number]
VectorFormula = Callable[..., Vector]


def bitcast(type: Type, vector: Vector) -> Vector:
    count = type.width // vector[0].width
    if count:
        words = [joined(vector[start : start + count]) for start in range(0, len(vector), count)]
    else:
        words = [piece for word in vector for piece in pieces_of(word, type.width)]
    return [word.real for word in words] if type.kind == FLOAT_KIND else words


def _integer_dot(a_is_signed: bool, b_is_signed: bool) -> VectorFormula:
    def widened(vector: Vector, is_signed: bool, width: int) -> Vector:
        parts = pieces_of(vector[0], 8) if len(vector) == 1 else vector
        return [(each.signed if is_signed else each).to_integer(width) for each in parts]

    def dot(type: Type, a: Vector, b: Vector, addend: Vector | None = None) -> Vector:
        a, b = widened(a, a_is_signed, type.width), widened(b, b_is_signed, type.width)
        total = reduce(Number.__add__, map(Number.__mul__, a, b))
        return [total if addend is None else add_saturating(total, addend[0])]

    return dot


def squared_length(vector: Vector) -> Number:
    return reduce(lambda total, x: x.times_plus(x, total), vector[1:], vector[0] * vector[0])


def _rescaled(vector: Vector) -> tuple[Vector, Number]:
    """Times a power of two with which the squares neither overflow nor vanish; and its inverse."""
    vector = [x.to_float() if x.type is F16 else x for x in vector]
    largest = reduce(Number.at_least, map(abs, vector))
    far, scale = 2.0 ** (largest.bias * 2 // 5), 2.0 ** (largest.bias * 3 // 4)
    is_huge, is_tiny, one = largest > far, largest < 1 / far, largest.like(1)
    factor = where(is_huge, 1 / scale, where(is_tiny, scale, one))
    return [x * factor for x in vector], where(is_huge, scale, where(is_tiny, 1 / scale, one))


def _has_infinity(vector: Vector) -> Number:
    return reduce(Number.__or__, map(Number.is_inf, vector))


def length(*vector: Number) -> Number:
    scaled, inverse = _rescaled([*vector])
    return where(_has_infinity(scaled), math.inf, squared_length(scaled).sqrt() * inverse)


def _unit(vector: Vector) -> Vector:
    size = squared_length(vector).sqrt()
    return [where(size.equals(0), x, x / size) for x in vector]


def _normalize(type: Type, vector: Vector) -> Vector:
    """Beside an infinity, finite components count as zeros."""
    has_infinity = _has_infinity(vector)
    directions = [where(x.is_inf(), x.like(1).with_sign_of(x), x * 0) for x in vector]
    chosen = [where(has_infinity, *both) for both in zip(directions, vector, strict=True)]
    return _unit(_rescaled(chosen)[0])


def _select(type: Type, if_clear: Vector, if_set: Vector, tests: Vector) -> Vector:
    """A vector's components choose by their top bits."""
    chosen = [test.sign_bit() if len(tests) > 1 else test.differs(0) for test in tests]
    return [*map(where, chosen, if_set, if_clear)]


def pick(choices: Vector, index: Number) -> Number:
    """By a tree of selects, one level for each bit of the index that counts."""
    bit = 1
    while len(choices) > 1:
        is_set = (index & bit).differs(0)
        choices = [where(is_set, *two) for two in zip(choices[1::2], choices[::2], strict=True)]
        bit *= 2
    return choices[0]


SHADERS: Final[dict[str, VectorFormula]] = {
    **dict.fromkeys(["OpSDot", "OpSDotAccSat"], _integer_dot(True, True)),
    **dict.fromkeys(["OpUDot", "OpUDotAccSat"], _integer_dot(False, False)),
    **dict.fromkeys(["OpSUDot", "OpSUDotAccSat"], _integer_dot(True, False)),
}

KERNELS: Final[dict[str, VectorFormula]] = {
    "cross": lambda type, a, b: cross(a[:3], b[:3]) + [a[0].like(0)] * (len(a) - 3),
    "length": lambda type, vector: [length(*vector)],
    "distance": lambda type, a, b: [length(*difference(a, b))],
    "normalize": _normalize,
    "fast_length": lambda type, vector: [squared_length(vector).sqrt()],
    "fast_distance": lambda type, a, b: [squared_length(difference(a, b)).sqrt()],
    "fast_normalize": lambda type, vector: _unit(vector),
    "select": _select,
    "shuffle": lambda type, a, mask: [pick(a, index) for index in mask],
    "shuffle2": lambda type, a, b, mask: [pick(a + b, index) for index in mask],
}
