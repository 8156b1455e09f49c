"""Float terms other than the sums and products of real numbers, which `polynomials` has.

Each op is an uninterpreted function, with a value only on constants. An op on constants gives its
true result rounded to nearest. Comparisons keep their meaning for a NaN.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Hashable
from functools import partial
from itertools import product
from typing import Final

from shadir.verify.equivalence.expansion import ADD, MULTIPLY, RECIPROCAL, number, value_of
from shadir.verify.equivalence.integers import signed
from shadir.verify.equivalence.polynomials import combine, same_choice
from shadir.verify.equivalence.terms import BOOL, COMMUTING, CONSTANT, SELECT, Expr, ExprGraph

FUNCTION: Final = "function"  # `detail` is a key of `_VALUES`.
BITCAST: Final = "bitcast"
EXACT: Final = "exact"  # An op as the device rounds it. `detail` is its name and its decorations.

_SMALLEST_NORMAL: Final = {-16: 2.0**-14, -32: 2.0**-126, -64: 2.0**-1022}


def _to_whole(rounding: Callable[[float], float]) -> Callable[[float], float]:
    return lambda x: math.copysign(rounding(x), x)


def _only_if(is_defined: bool, value: float) -> float:
    return value if is_defined else math.nan


_VALUES: Final[dict[str, Callable[..., float]]] = {
    **{name: getattr(math, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{name: getattr(math, name) for name in ("asin", "acos", "atan", "asinh", "acosh", "atanh")},
    **{name: getattr(math, name) for name in ("exp", "exp2", "log", "log2", "sqrt", "fabs")},
    **{name: _to_whole(getattr(math, name)) for name in ("floor", "ceil", "trunc")},
    "round_even": _to_whole(round),
    "round": lambda x: _only_if(abs(x) % 1 != 0.5, math.copysign(round(x), x)),
    "fract": lambda x: x - math.floor(x),
    "fsign": lambda x: (x > 0) - (x < 0),
    "radians": math.radians,
    "degrees": math.degrees,
    "atan2": lambda y, x: _only_if(bool(x or y), math.atan2(y, x)),
    "pow": lambda x, y: _only_if(x > 0 or (x == 0 and y > 0), math.pow(x, y)),
    "fmod": operator.mod,
    "frem": math.fmod,
    **dict.fromkeys(["fmin", "nmin"], lambda x, y: min(x, y, key=_with_sign)),
    **dict.fromkeys(["fmax", "nmax"], lambda x, y: max(x, y, key=_with_sign)),
    "fadd": operator.add,
    "fmul": operator.mul,
    "fdiv": operator.truediv,
    "f2f": float,
    "s2f": float,
    "u2f": float,
    "f2s": math.trunc,
    "f2u": math.trunc,
    "flt": operator.lt,
    "fle": operator.le,
    "feq": operator.eq,
    "is_nan": math.isnan,
    "is_inf": math.isinf,
}
FUNCTIONS: Final = frozenset(_VALUES)
EXTREMES: Final = ("fmin", "fmax", "nmin", "nmax")
_IDEMPOTENT: Final = ("fabs", "floor", "ceil", "trunc")
# Every device gives these the same value, unless an execution mode sets another rounding.
_CORRECTLY_ROUNDED: Final = frozenset(
    [*EXTREMES, *_IDEMPOTENT, "round", "round_even", "fsign", "fadd", "fmul", "f2f", "s2f", "u2f"]
)


def _with_sign(x: float) -> tuple[float, float]:
    return x, math.copysign(1, x)


def is_number(term: Expr, value: float) -> bool:
    return term.op == CONSTANT and value_of(term) == value


def _is_ordinary(sort: int, value: float) -> bool:
    """Devices differ on denormals, and the reals have no infinities."""
    return value == 0 or _SMALLEST_NORMAL[sort] <= abs(value) < math.inf


def fold(graph: ExprGraph, name: str, sort: int, *args: Expr) -> Expr | None:
    """The value of an op on constants, if it has one."""
    values: list[float] = []
    for arg in args:
        if arg.op != CONSTANT:
            return None
        value = value_of(arg) if arg.sort < 0 else signed(arg) if name == "s2f" else arg.detail
        is_special = sort == BOOL and not math.isfinite(value)
        if arg.sort < 0 and not is_special and not _is_ordinary(arg.sort, value):
            return None
        values.append(value)
    try:
        result = _VALUES[name](*values)
        if sort < 0:
            # An integer that a double cannot hold would be rounded twice.
            is_sure = _is_ordinary(sort, result) and (args[0].sort < 0 or result == values[0])
            return number(graph, sort, result) if is_sure else None
    except (ArithmeticError, ValueError):
        return None
    lowest = -(1 << sort - 1) if name == "f2s" else 0
    return graph.constant(sort, int(result)) if lowest <= result < lowest + (1 << sort) else None


def function(graph: ExprGraph, name: str, sort: int, *args: Expr) -> Expr:
    if (folded := fold(graph, name, sort, *args)) is not None:
        return folded
    if (lifted := graph.lift(partial(function, graph, name, sort), *args)) is not None:
        return lifted
    first = args[0]
    if name in EXTREMES:
        for x, y in (args, args[::-1]):
            if x is y or (x.op == COMMUTING and x.detail == name and y in x.args):
                return x
    if name in EXTREMES or name == "feq":
        return graph.commuting(COMMUTING, sort, first, args[1], name)
    if name in _IDEMPOTENT and first.op == FUNCTION and first.detail == name:
        return first
    if name == "fabs" and first.op == MULTIPLY and is_number(first.args[1], -1):
        return function(graph, name, sort, first.args[0])
    return graph.make(FUNCTION, sort, args, name)


def factored_select(graph: ExprGraph, condition: Expr, a: Expr, b: Expr) -> Expr:
    """`c ? x * p : x * q` as `x * (c ? p : q)`, which is where optimisers sink a common op."""
    if a is not b and a.op == b.op == RECIPROCAL:
        divisor = factored_select(graph, condition, a.args[0], b.args[0])
        return graph.make(RECIPROCAL, a.sort, (divisor,))
    if a is not b and a.op == b.op and a.op in (ADD, MULTIPLY):
        for (x, p), (y, q) in product((a.args, a.args[::-1]), (b.args, b.args[::-1])):
            if x is y:
                term, cancelled = combine(graph, a.op, x, factored_select(graph, condition, p, q))
                if not cancelled:
                    return term
                break
    term = graph.select(condition, a, b)
    return same_choice(graph, term) if term.op == SELECT and term.sort < 0 else term


def exact(graph: ExprGraph, name: str, manner: Hashable, sort: int, *args: Expr) -> Expr:
    """An op that rounds to nearest and may keep denormals, with the identities of IEEE 754."""
    first = args[0]
    if name in _CORRECTLY_ROUNDED and (folded := fold(graph, name, sort, *args)) is not None:
        return folded
    if name == "fneg":
        if first.op == CONSTANT:
            return graph.constant(sort, first.detail ^ 1 << -sort - 1)
        if first.op == EXACT and first.detail[0] == name:
            return first.args[0]
    if name not in ("fadd", "fmul"):
        return graph.make(EXACT, sort, args, (name, manner))
    x, y = args[::-1] if first.op == CONSTANT else args
    if y is number(graph, sort, 1 if name == "fmul" else -0.0):
        return x
    if name == "fmul" and is_number(y, -1):
        return exact(graph, "fneg", manner, sort, x)
    return graph.commuting(EXACT, sort, x, y, (name, manner))


def reinterpret(graph: ExprGraph, sort: int, a: Expr) -> Expr:
    """The same bits, as a float or as an integer."""
    if a.sort == sort:
        return a
    if a.op == CONSTANT:
        return graph.constant(sort, a.detail)
    if (lifted := graph.lift(partial(reinterpret, graph, sort), a)) is not None:
        return lifted
    return a.args[0] if a.op == BITCAST else graph.make(BITCAST, sort, (a,))
