"""What the ops on integers and booleans mean, from SPIR-V and GLSL.std.450; and comparisons."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from shadir.verify.equivalence import floats
from shadir.verify.equivalence.integers import (
    ADD,
    EQUAL,
    MULTIPLY,
    SIGN_EXTEND,
    ZERO_EXTEND,
    binary,
    compare,
    is_at_least,
    negate,
    resize,
    signed,
)
from shadir.verify.equivalence.terms import BOOL, CONSTANT, FALSE, Expr, ExprGraph

# Each takes the graph, the sort of the result, and one scalar for each operand.
Meaning = Callable[..., Expr]


def _binary(op: str) -> Meaning:
    return lambda g, sort, a, b: binary(g, op, a, resize(g, ZERO_EXTEND, sort, b))


def _ordering(op: str, is_swapped: bool, is_negated: bool) -> Meaning:
    def meaning(g: ExprGraph, sort: int, a: Expr, b: Expr) -> Expr:
        if is_swapped:
            a, b = b, a
        if op == "fne":
            holds = g.either(*[floats.function(g, "flt", BOOL, *pair) for pair in ((a, b), (b, a))])
        else:
            holds = floats.function(g, op, BOOL, a, b) if a.sort < 0 else compare(g, op, a, b)
        return g.negate(holds) if is_negated else holds

    return meaning


def _extreme(op: str, is_greater: bool) -> Meaning:
    def meaning(g: ExprGraph, sort: int, a: Expr, b: Expr) -> Expr:
        if (a.op == CONSTANT, a.id) > (b.op == CONSTANT, b.id):
            a, b = b, a
        return g.select(compare(g, op, b, a) if is_greater else compare(g, op, a, b), a, b)

    return meaning


def _clamp(sign: str) -> Meaning:
    def meaning(g: ExprGraph, sort: int, x: Expr, low: Expr, high: Expr) -> Expr:
        return MEANINGS[sign + "min"](g, sort, MEANINGS[sign + "max"](g, sort, x, low), high)

    return meaning


def _on_constants(name: str, compute: Callable[[Expr], int]) -> Meaning:
    """An uninterpreted function, but for its values on constants."""
    return lambda g, sort, a: (
        g.constant(sort, compute(a)) if a.op == CONSTANT else g.apply(name, sort, a)
    )


def _mask(g: ExprGraph, sort: int, count: Expr) -> Expr:
    """So many low bits, from none to all."""
    one, ones = g.constant(sort, 1), g.constant(sort, -1)
    power = binary(g, "bvshl", one, resize(g, ZERO_EXTEND, sort, count))
    return g.select(is_at_least(g, count, sort), ones, binary(g, ADD, power, ones))


def _extract(g: ExprGraph, sort: int, base: Expr, offset: Expr, count: Expr) -> Expr:
    return binary(g, "bvand", MEANINGS["ushr"](g, sort, base, offset), _mask(g, sort, count))


def _extract_signed(g: ExprGraph, sort: int, base: Expr, offset: Expr, count: Expr) -> Expr:
    mask = _mask(g, sort, count)
    sign = binary(g, "bvxor", mask, binary(g, "bvlshr", mask, g.constant(sort, 1)))
    flipped = binary(g, "bvxor", _extract(g, sort, base, offset, count), sign)
    return binary(g, ADD, flipped, negate(g, sign))


def _insert(g: ExprGraph, sort: int, base: Expr, field: Expr, offset: Expr, count: Expr) -> Expr:
    mask, moved = (MEANINGS["shl"](g, sort, x, offset) for x in (_mask(g, sort, count), field))
    kept = binary(g, "bvand", base, MEANINGS["inot"](g, sort, mask))
    return binary(g, "bvor", kept, binary(g, "bvand", moved, mask))


def _is_negative(g: ExprGraph, a: Expr) -> Expr:
    return compare(g, "bvslt", a, g.constant(a.sort, 0))


_BINARY: Final = {"iadd": ADD, "imul": MULTIPLY, "iand": "bvand", "ior": "bvor", "ixor": "bvxor"}
_DIVISIONS: Final = {"udiv": "bvudiv", "umod": "bvurem"}
_SIGNED_DIVISIONS: Final = {"sdiv": "bvsdiv", "srem": "bvsrem", "smod": "bvsmod"}
_SHIFTS: Final = {"shl": "bvshl", "ushr": "bvlshr", "sshr": "bvashr"}
# Each comparison as another: whether the operands swap, and whether the result is negated.
COMPARISONS: Final = {
    "ieq": (EQUAL, False, False),
    "ine": (EQUAL, False, True),
    "ult": ("bvult", False, False),
    "ugt": ("bvult", True, False),
    "uge": ("bvult", False, True),
    "ule": ("bvult", True, True),
    "slt": ("bvslt", False, False),
    "sgt": ("bvslt", True, False),
    "sge": ("bvslt", False, True),
    "sle": ("bvslt", True, True),
    "feq": ("feq", False, False),
    "fune": ("feq", False, True),
    "fne": ("fne", False, False),
    "fueq": ("fne", False, True),
    "flt": ("flt", False, False),
    "fgt": ("flt", True, False),
    "fuge": ("flt", False, True),
    "fule": ("flt", True, True),
    "fle": ("fle", False, False),
    "fge": ("fle", True, False),
    "fugt": ("fle", False, True),
    "fult": ("fle", True, True),
}
MEANINGS: Final[dict[str, Meaning]] = {
    **{k: _binary(op) for k, op in (_BINARY | _DIVISIONS | _SIGNED_DIVISIONS | _SHIFTS).items()},
    **{name: _ordering(*form) for name, form in COMPARISONS.items()},
    "ineg": lambda g, sort, a: negate(g, a),
    "isub": lambda g, sort, a, b: binary(g, ADD, a, negate(g, b)),
    "inot": lambda g, sort, a: binary(g, "bvxor", a, g.constant(sort, -1)),
    "iabs": lambda g, sort, a: g.select(_is_negative(g, a), negate(g, a), a),
    "isign": lambda g, s, a: _clamp("s")(g, s, a, g.constant(s, -1), g.constant(s, 1)),
    "u2u": lambda g, sort, a: resize(g, ZERO_EXTEND, sort, a),
    "s2s": lambda g, sort, a: resize(g, SIGN_EXTEND, sort, a),
    "umin": _extreme("bvult", False),
    "umax": _extreme("bvult", True),
    "smin": _extreme("bvslt", False),
    "smax": _extreme("bvslt", True),
    "uclamp": _clamp("u"),
    "sclamp": _clamp("s"),
    "bitfield_uextract": _extract,
    "bitfield_sextract": _extract_signed,
    "bitfield_insert": _insert,
    "bit_count": _on_constants("bit_count", lambda a: a.detail.bit_count()),
    "bit_reverse": _on_constants("bit_reverse", lambda a: int(f"{a.detail:0{a.sort}b}"[::-1], 2)),
    "find_lsb": _on_constants("find_lsb", lambda a: (a.detail & -a.detail).bit_length() - 1),
    "find_umsb": _on_constants("find_umsb", lambda a: a.detail.bit_length() - 1),
    "find_smsb": _on_constants("find_smsb", lambda a: max(signed(a), ~signed(a)).bit_length() - 1),
    "not": lambda g, sort, a: g.negate(a),
    "and": lambda g, sort, a, b: g.both(a, b),
    "or": lambda g, sort, a, b: g.either(a, b),
    "bne": lambda g, sort, a, b: g.differ(a, b),
    "beq": lambda g, sort, a, b: g.negate(g.differ(a, b)),
    "f2s": lambda g, sort, a: floats.function(g, "f2s", sort, a),
    "f2u": lambda g, sort, a: floats.function(g, "f2u", sort, a),
    "is_nan": lambda g, sort, a: floats.function(g, "is_nan", sort, a),
    "is_inf": lambda g, sort, a: floats.function(g, "is_inf", sort, a),
}


def _is(g: ExprGraph, a: Expr, number: int) -> Expr:
    return compare(g, EQUAL, a, g.constant(a.sort, number))


def _has_no_signed_quotient(g: ExprGraph, a: Expr, b: Expr) -> Expr:
    by_minus_one = _is(g, b, -1)
    lowest = FALSE if by_minus_one is FALSE else _is(g, a, 1 << a.sort - 1)
    return g.either(_is(g, b, 0), g.both(by_minus_one, lowest))


def _is_overlong(g: ExprGraph, base: Expr, *rest: Expr) -> Expr:
    offset, count = rest[-2:]
    end = binary(g, ADD, *[resize(g, ZERO_EXTEND, 32, each) for each in (offset, count)])
    return g.any_of([is_at_least(g, each, base.sort + 1) for each in (offset, count, end)])


# The conditions under which an op has undefined behaviour, and those under which it gives poison.
UNDEFINED: Final[dict[str, Meaning]] = dict.fromkeys(_DIVISIONS, lambda g, a, b: _is(g, b, 0))
UNDEFINED.update(dict.fromkeys(_SIGNED_DIVISIONS, _has_no_signed_quotient))
POISONED: Final[dict[str, Meaning]] = {
    "uclamp": lambda g, x, low, high: compare(g, "bvult", high, low),
    "sclamp": lambda g, x, low, high: compare(g, "bvslt", high, low),
}
POISONED.update(dict.fromkeys(_SHIFTS, lambda g, a, amount: is_at_least(g, amount, a.sort)))
POISONED.update({name: _is_overlong for name in MEANINGS if name.startswith("bitfield_")})
