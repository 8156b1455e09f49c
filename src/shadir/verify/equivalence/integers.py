"""Integer terms. They are bit vectors, whose ops have the names and the meaning of SMT-LIB's."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Final

from shadir.verify.equivalence import polynomials
from shadir.verify.equivalence.expansion import INTEGER_ADD, INTEGER_MULTIPLY
from shadir.verify.equivalence.terms import BOOL, CONSTANT, FALSE, TRUE, Expr, ExprGraph

ADD: Final = INTEGER_ADD
MULTIPLY: Final = INTEGER_MULTIPLY
EQUAL: Final = "="
ZERO_EXTEND: Final = "zero_extend"  # Both also truncate.
SIGN_EXTEND: Final = "sign_extend"


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


# For each op, whether it reads its operands as signed, and its value where that is defined.
BINARY: Final[dict[str, tuple[bool, Callable[[int, int], int]]]] = {
    ADD: (False, operator.add),
    MULTIPLY: (False, operator.mul),
    "bvand": (False, operator.and_),
    "bvor": (False, operator.or_),
    "bvxor": (False, operator.xor),
    "bvudiv": (False, operator.floordiv),
    "bvurem": (False, operator.mod),
    "bvsdiv": (True, _quotient),
    "bvsrem": (True, lambda a, b: a - b * _quotient(a, b)),
    "bvsmod": (True, operator.mod),
    "bvshl": (False, operator.lshift),
    "bvlshr": (False, operator.rshift),
    "bvashr": (True, operator.rshift),
}
COMPARISONS: Final = (EQUAL, "bvult", "bvslt")
COMMUTATIVE: Final = (ADD, MULTIPLY, "bvand", "bvor", "bvxor")
DIVISIONS: Final = ("bvudiv", "bvurem", "bvsdiv", "bvsrem", "bvsmod")
SHIFTS: Final = ("bvshl", "bvlshr", "bvashr")
INTERPRETED: Final = frozenset([*BINARY, *COMPARISONS, ZERO_EXTEND, SIGN_EXTEND])

# The second operand that gives the first, and the one that gives itself.
_NEUTRAL: Final = {ADD: 0, MULTIPLY: 1, "bvand": -1, "bvor": 0, "bvxor": 0, "bvudiv": 1}
_NEUTRAL.update({"bvsdiv": 1, "bvlshr": 0, "bvashr": 0})
_ABSORBING: Final = {MULTIPLY: 0, "bvand": 0, "bvor": -1}


def signed(constant: Expr) -> int:
    bits: int = constant.detail
    return bits - (bits >> constant.sort - 1 << constant.sort)


def binary(graph: ExprGraph, op: str, a: Expr, b: Expr) -> Expr:
    sort = a.sort
    if op in COMMUTATIVE and a.op == CONSTANT:
        a, b = b, a
    if b.op == CONSTANT:
        is_defined = b.detail < sort if op in SHIFTS else b.detail or op not in DIVISIONS
        if a.op == CONSTANT and is_defined:
            is_signed, compute = BINARY[op]
            operands = (signed(a), signed(b)) if is_signed else (a.detail, b.detail)
            return graph.constant(sort, compute(*operands))
        if is_defined and (lifted := graph.lift(partial(binary, graph, op), a, b)):
            return lifted
        if op == "bvshl" and is_defined:
            return binary(graph, MULTIPLY, a, graph.constant(sort, 1 << b.detail))
        if op == "bvudiv" and b.detail.bit_count() == 1:
            return binary(graph, "bvlshr", a, graph.constant(sort, b.detail.bit_length() - 1))
        if b.detail.bit_count() == 1 and (op == "bvurem" or (op == "bvsmod" and signed(b) > 0)):
            return binary(graph, "bvand", a, graph.constant(sort, b.detail - 1))
        if signed(b) == _NEUTRAL.get(op):
            return a
        if signed(b) == _ABSORBING.get(op):
            return b
        if op in COMMUTATIVE and a.op == op and a.args[1].op == CONSTANT:
            return binary(graph, op, a.args[0], binary(graph, op, a.args[1], b))
        if op == "bvlshr" and is_defined and (merged := _shifted(graph, a, b)):
            return merged
        if op == "bvand" and _is_within(a, b.detail):
            return a
    if a is b and op in ("bvand", "bvor"):
        return a
    if op == ADD and (low := _low_bits(graph, a, b) or _low_bits(graph, b, a)):
        return low
    if op in (ADD, MULTIPLY):
        return polynomials.combine(graph, op, a, b)[0]
    return graph.commuting(op, sort, a, b) if op in COMMUTATIVE else graph.make(op, sort, (a, b))


def _shifted(graph: ExprGraph, a: Expr, amount: Expr) -> Expr | None:
    """A field is shifted once, and masked afterwards."""
    if a.op not in ("bvlshr", "bvand") or a.args[1].op != CONSTANT:
        return None
    if a.op == "bvand":
        return binary(graph, a.op, *[binary(graph, "bvlshr", each, amount) for each in a.args])
    total = a.args[1].detail + amount.detail
    if total >= a.sort:
        return graph.constant(a.sort, 0)
    return binary(graph, a.op, a.args[0], graph.constant(a.sort, total))


def _low_bits(graph: ExprGraph, a: Expr, b: Expr) -> Expr | None:
    """`x - x / 4 * 4` as `x & 3`."""
    if b.op != MULTIPLY or b.args[1].op != CONSTANT or b.args[0].op not in ("bvlshr", "bvand"):
        return None
    power = -signed(b.args[1])
    if power < 2 or power.bit_count() != 1:
        return None
    quotient = binary(graph, "bvudiv", a, graph.constant(a.sort, power))
    is_it = quotient is b.args[0]
    return binary(graph, "bvand", a, graph.constant(a.sort, power - 1)) if is_it else None


def _possible_bits(a: Expr) -> int:
    """Those that may be set, as far as the last op tells."""
    ones = (1 << a.sort) - 1
    if a.op == CONSTANT:
        return int(a.detail)
    if a.op == ZERO_EXTEND:
        return ones & (1 << a.args[0].sort) - 1
    if a.op in ("bvlshr", "bvand") and a.args[1].op == CONSTANT:
        operand: int = a.args[1].detail
        return operand if a.op == "bvand" else ones >> operand
    return ones


def _is_within(a: Expr, mask: int) -> bool:
    return not _possible_bits(a) & ~mask


def negate(graph: ExprGraph, a: Expr) -> Expr:
    return binary(graph, MULTIPLY, a, graph.constant(a.sort, -1))


def compare(graph: ExprGraph, op: str, a: Expr, b: Expr) -> Expr:
    if a is b:
        return TRUE if op == EQUAL else FALSE
    if a.op == CONSTANT and b.op == CONSTANT:
        is_less = signed(a) < signed(b) if op == "bvslt" else a.detail < b.detail
        return TRUE if is_less and op != EQUAL else FALSE
    if op == EQUAL and a.op == CONSTANT:
        a, b = b, a
    if (lifted := graph.lift(partial(compare, graph, op), a, b)) is not None:
        return lifted
    if op == EQUAL:
        if b.op == CONSTANT and a.op == ADD and a.args[1].op == CONSTANT:
            return compare(
                graph, op, a.args[0], graph.constant(a.sort, b.detail - a.args[1].detail)
            )
        return graph.commuting(op, BOOL, a, b)
    if op == "bvult" and b.op == CONSTANT and not b.detail:
        return FALSE
    return graph.make(op, BOOL, (a, b))


def resize(graph: ExprGraph, op: str, sort: int, a: Expr) -> Expr:
    if a.sort == sort:
        return a
    if a.op == CONSTANT:
        return graph.constant(sort, signed(a) if op == SIGN_EXTEND else a.detail)
    return graph.make(op if sort > a.sort else ZERO_EXTEND, sort, (a,))


def is_surely_below(a: Expr, bound: int) -> bool:
    """As unsigned numbers."""
    return _possible_bits(a) < bound


def is_at_least(graph: ExprGraph, a: Expr, bound: int) -> Expr:
    """As unsigned numbers."""
    if is_surely_below(a, bound):
        return FALSE
    return graph.negate(compare(graph, "bvult", a, graph.constant(a.sort, bound)))


def surely_differ(a: Expr, b: Expr) -> bool:
    """Whether two integers are one value plus different constants."""
    (base_a, offset_a), (base_b, offset_b) = _base_and_offset(a), _base_and_offset(b)
    return a.sort == b.sort and base_a is base_b and offset_a != offset_b


def _base_and_offset(term: Expr) -> tuple[Expr | None, int]:
    if term.op == CONSTANT:
        return None, term.detail
    if term.op == ADD and term.args[1].op == CONSTANT:
        return term.args[0], term.args[1].detail
    return term, 0


def regroup(graph: ExprGraph, words: list[Expr], width: int) -> list[Expr]:
    """The same bits in words of another width, the lowest first."""
    size = words[0].sort
    if width < size:
        shifts = [graph.constant(size, n) for n in range(0, size, width)]
        moved = [binary(graph, "bvlshr", word, shift) for word in words for shift in shifts]
        return [resize(graph, ZERO_EXTEND, width, each) for each in moved]
    joined = [graph.constant(width, 0)] * (len(words) * size // width)
    for n, word in enumerate(words):
        at, shift = divmod(n * size, width)
        wide = resize(graph, ZERO_EXTEND, width, word)
        moved_up = binary(graph, "bvshl", wide, graph.constant(width, shift))
        joined[at] = binary(graph, "bvor", joined[at], moved_up)
    return joined
