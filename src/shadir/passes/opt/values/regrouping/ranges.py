"""Finds the expressions that stay within the range of a float only in the order that they have.

In `d * r * r * r`, where `r` is `inversesqrt(dot(d, d) + 1e-30)`, the cube of `r` overflows just
where `d` is zero. The constants that guard a value tell how large or small its author lets it get.
"""

from __future__ import annotations

import math
from typing import Final

from shadir.ir import ops
from shadir.ir.control import Param
from shadir.ir.instructions import Instr
from shadir.ir.types import FLOAT_KIND
from shadir.ir.values import Constant, Value
from shadir.passes.opt.values.regrouping.expressions import (
    DOT,
    LARGEST,
    RECIPROCAL,
    VALUE,
    Factor,
    Product,
)

# In powers of ten, either way from one.
_MOST_FOR_FACTOR: Final = math.log10(LARGEST)
_MOST_FOR_PRODUCT: Final = 3 * _MOST_FOR_FACTOR

_BOUNDS: Final = ops.named(
    "fmin fmax fclamp nmin nmax nclamp fadd select fabs fneg extract shuffle construct"
)
_COMPARISONS: Final = ops.named("feq fne flt fle fgt fge fueq fune fult fule fugt fuge")
_MAX_DEPTH: Final = 4
_MAX_USERS: Final = 16


def may_leave_range(tree: Product) -> bool:
    """Whether another order of its factors could overflow or underflow."""
    return _of_product(tree, set()) > _MOST_FOR_PRODUCT


def _of_product(product: Product, divisors: set[Value]) -> float:
    """How many powers of ten its factors span together. It adds to `divisors` what it divides by.

    `dot(v / s, v / s)` is how code avoids the square of `v`, so no divisor may come twice.
    """
    total = max([_of_number(number) for number in product.coefficient])
    for factor in product.factors:
        total += _of_compound(factor, divisors) if factor.terms else _of_leaf(factor, divisors)
    return total


def _of_compound(factor: Factor, divisors: set[Value]) -> float:
    if factor.kind == DOT:
        return _of_product(factor.terms[0], divisors) + _of_product(factor.terms[1], divisors)
    outer, most = divisors.copy(), 0.0
    for term in factor.terms:
        own = outer.copy()
        most = max(most, _of_product(term, own))
        divisors.update(own)
    return most


def _of_leaf(leaf: Factor, divisors: set[Value]) -> float:
    source = leaf.source
    if source is None or (leaf.kind != VALUE and leaf.kind != RECIPROCAL):
        return 0.0
    if leaf.kind == RECIPROCAL or (source.op is ops.FDIV and not source.operands[0].tracked):
        if source in divisors:
            return math.inf
        divisors.add(source)
    span = _of_value(source, _MAX_DEPTH)
    if leaf.kind == RECIPROCAL:
        span = max(span, _of_divisor(source, 2))
    return span if span <= _MOST_FOR_FACTOR else math.inf


def _of_value(value: Value, depth: int) -> float:
    """`max(y, 1e-38)` and `min(1 / y, 3e38)` stay just short of zero and infinity on purpose."""
    op, operands = value.op, value.operands
    if value.type.scalar_kind != FLOAT_KIND:
        return 0.0
    if isinstance(value, Constant):
        return _of_any(operands, depth) if operands else _of_number(value.real)
    if not depth:
        return 0.0
    if op is ops.SQRT or op is ops.RSQRT:
        return _of_value(operands[0], depth - 1) / 2
    if op is ops.FMUL or op is ops.SCALE:
        return _of_value(operands[0], depth - 1) + _of_value(operands[1], depth - 1)
    if isinstance(value, Param) and value.join is not None:
        incoming = value.incoming()
        return _of_any(incoming, depth - 1 if len(incoming) == 2 else 0)
    if op is ops.FDIV:
        return max(_of_any(operands, depth - 1), _of_divisor(operands[1], 2))
    return _of_any(operands, depth - 1) if op in _BOUNDS else 0.0


def _of_divisor(divisor: Value, depth: int) -> float:
    """By its tests: in `w > 0 ? sum / w * k : 0`, it may be so small that `k / w` overflows."""
    most = 0.0
    if isinstance(divisor, Instr) and divisor.use_count <= _MAX_USERS:
        for user in divisor.users():
            if depth and (user.op is ops.EXTRACT or user.op is ops.FABS):
                most = max(most, _of_divisor(user, depth - 1))
            elif user.op in _COMPARISONS:
                for bound in user.operands:
                    if isinstance(bound, Constant):
                        most = max(most, math.inf if bound.is_null else _of_value(bound, 0))
    return most


def _of_any(values: list[Value], depth: int) -> float:
    most = 0.0
    for value in values:
        most = max(most, _of_value(value, depth))
    return most


def _of_number(number: float) -> float:
    if not math.isfinite(number):
        return math.inf
    return abs(math.log10(abs(number))) if number else 0.0
