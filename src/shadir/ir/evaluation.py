"""Evaluates the definition of a compound op on Python numbers: its `Op.compute`.

Floats stay doubles from step to step, so the caller rounds just once. None stands for a value that
is undefined or the device's to choose. Like poison it spreads through every op but a select.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from shadir.ir import types
from shadir.ir.arithmetic import bits_to_float, float_to_bits, to_signed
from shadir.ir.numeric import Numeric, unsigned
from shadir.ir.op import BY_COMPONENT, SIGNED, Op
from shadir.ir.types import BOOL, FLOAT_KIND, INT_KIND, Type


class Evaluated(Numeric):
    """A Python number. It carries the op table, which imports this module."""

    __slots__ = ("rows", "value")

    def __init__(self, rows: dict[str, Op], type: Type, value: Any, is_signed: bool) -> None:
        if value is not None and type.kind == INT_KIND:
            value = int(value) & (1 << type.width) - 1
        self.rows, self.type, self.value, self.is_signed = rows, type, value, is_signed

    def primitive(self, name: str, type: Type, operands: list[Evaluated]) -> Evaluated:
        values = [each.value for each in operands]
        if name == "select" and values[0] is not None:
            return self.constant(type, values[1 if values[0] else 2], self.is_signed)
        try:
            result = None if None in values else self._compute(name, type, operands)
        except (ArithmeticError, ValueError):
            result = None
        return self.constant(type, result, self.is_signed)

    def _compute(self, name: str, type: Type, operands: list[Evaluated]) -> Any:
        value, width = self.value, self.type.width
        if name == "bitcast" and self.is_float:
            return float_to_bits(width, value)
        if name == "bitcast":
            return self.constant(type, bits_to_float(width, value))._unless_special()
        if name == "f2f":
            # A device may round either way.
            is_exact = bits_to_float(type.width, float_to_bits(type.width, value)) == value
            return self.constant(type, value)._unless_special() if is_exact else None
        op = self.rows[name]
        assert op.compute is not None
        return op.compute(width, *[each.read(bool(op.traits & SIGNED)) for each in operands])

    def _unless_special(self) -> Any:
        """A device may change the bits of a NaN, and flush a denormal."""
        return self.value if self.value == 0 or abs(self.value) >= self.smallest_normal else None

    def constant(self, type: Type, number: Any, is_signed: bool = False) -> Evaluated:
        is_real = type.kind == FLOAT_KIND and number is not None
        return Evaluated(self.rows, type, float(number) if is_real else number, is_signed)

    def read_as(self, is_signed: bool) -> Evaluated:
        return Evaluated(self.rows, self.type, self.value, is_signed)

    def read(self, is_signed: bool) -> Any:
        has_sign = is_signed and self.type.kind == INT_KIND and self.value is not None
        return to_signed(self.type.width, self.value) if has_sign else self.value

    def plus(self, others: Sequence[Evaluated]) -> Evaluated:
        terms = [each.value for each in (self, *others)]
        if None in terms:
            return self.constant(self.type, None)
        # `fsum` starts from +0, and so would lose the sign of a sum of negative zeros.
        return self.constant(self.type, math.fsum(terms) if any(terms) else sum(terms, -0.0))

    def rounded(self) -> Evaluated:
        """What is near a half as a double may be one in its own type."""
        narrowed = bits_to_float(self.width, float_to_bits(self.width, self.value))
        return self.like(narrowed).apply("round")


def evaluate(rows: dict[str, Op], op: Op, width: int, operands: Sequence[Any]) -> Any:
    if op.traits & BY_COMPONENT and isinstance(operands[0], list):
        results = [
            evaluate(rows, op, width, [x[n] if isinstance(x, list) else x for x in operands])
            for n in range(len(operands[0]))
        ]
        if None in results:
            return None
        is_pair = isinstance(results[0], list)
        return [list(half) for half in zip(*results, strict=True)] if is_pair else results
    if op.undefined is not None and op.undefined(width, *operands):
        return None
    if not op.traits & BY_COMPONENT:
        operands = [each if isinstance(each, list) else [each] for each in operands]
    assert op.definition is not None
    return _unwrapped(op.definition(*[_wrapped(rows, width, each) for each in operands]))


def _wrapped(rows: dict[str, Op], width: int, value: Any) -> Any:
    if isinstance(value, list):
        return [_wrapped(rows, width, each) for each in value]
    if isinstance(value, float):
        return Evaluated(rows, types.floating(width), value, False)
    return Evaluated(rows, BOOL if isinstance(value, bool) else unsigned(width), value, False)


def _unwrapped(result: Any) -> Any:
    if isinstance(result, Evaluated):
        return result.read(result.is_signed)
    parts = [_unwrapped(each) for each in result]
    return None if None in parts else parts[0] if len(parts) == 1 else parts
