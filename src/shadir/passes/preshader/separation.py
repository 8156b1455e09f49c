"""Rewrites arithmetic so that a preshader can take just its uniform part.

With `x` varying, and `U` and `V` movable:

    x / U                  ->  x * (1 / U)
    smoothstep(U, V, x)    ->  its formula, with a product for the division
    U * (2, 0)             ->  (U.x * 2, 0)

The last keeps in sight what a driver knows of single components: that one is zero, or the same as
one of another vector. Sums and products are regrouped by `factor-arithmetic` and `matrix-chains`.
"""

from __future__ import annotations

from collections.abc import Container
from typing import Final

from shadir.ir import flags, ops
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import part_of
from shadir.ir.floats import APPROXIMATE, FINITE, REARRANGE
from shadir.ir.instructions import Instr
from shadir.ir.op import Op
from shadir.ir.shader import Function
from shadir.ir.values import Constant, Value
from shadir.passes.preshader.movability import Movability

_FREEDOMS: Final = FINITE | REARRANGE | APPROXIMATE
_SPLIT: Final = ops.named("fadd fsub fmul fdiv scale")


class UniformSeparator:
    """The values among `held` keep their rounding."""

    def __init__(self, function: Function, movable: Movability, held: Container[Value]) -> None:
        self._function, self._builder = function, Builder(function)
        self._movable, self._held = movable, held

    def run(self) -> None:
        for instr in self._function.instructions():
            if (instr.op in _SPLIT or instr.op is ops.SMOOTHSTEP) and self._is_free(instr):
                self._builder.move_to_replace(instr)
                if (new := self._rewrite(instr)) is not None:
                    instr.replace_with(new)

    def _is_free(self, instr: Instr) -> bool:
        if instr.type.width != 32 or instr.flags & flags.PINNED or instr.decorations:
            return False
        return self._movable.floats.freedoms(instr) & _FREEDOMS == _FREEDOMS

    def _rewrite(self, instr: Instr) -> Value | None:
        op, operands, uniform = instr.op, instr.operands, self._movable.uniform
        if instr in self._movable:
            is_mixed = (
                op in _SPLIT and instr.type.components > 1 and any(map(_has_constant, operands))
            )
            return self._by_component(instr) if is_mixed and instr in uniform else None
        # A reciprocal can easily leave the range of a half float.
        if instr in self._held or instr.flags & flags.RELAXED:
            return None
        if op is ops.FDIV and operands[1] in uniform:
            return self._times(operands[0], self._reciprocal(operands[1]))
        edges = operands[:2]
        if op is ops.SMOOTHSTEP and all(each in self._movable for each in edges):
            return None if uniform.isdisjoint(edges) else self._smoothstep(*operands)
        return None

    def _by_component(self, instr: Instr) -> Value:
        op, parts = ops.FMUL if instr.op is ops.SCALE else instr.op, []
        for index in range(instr.type.components):
            a, b = (self._component(each, index) for each in instr.operands)
            is_zero = op is ops.FDIV and isinstance(a, Constant) and a.is_null
            parts.append(a if is_zero else self._emit(op, a, b))
        return self._noted(self._builder.construct(*parts, type=instr.type))

    def _component(self, value: Value, index: int) -> Value:
        is_vector = value.type.components > 1
        return self._noted(part_of(self._builder, value, (index,))) if is_vector else value

    def _smoothstep(self, low: Value, high: Value, x: Value) -> Value:
        zero, one, minus_two, three = (self._builder.constant(x.type, n) for n in (0, 1, -2, 3))
        edges = _unsplat(high), _unsplat(low)
        width = self._emit(ops.FSUB, *(edges if edges[0].type is edges[1].type else (high, low)))
        ratio = self._times(self._emit(ops.FSUB, x, low), self._reciprocal(width))
        t = self._emit(ops.FCLAMP, ratio, zero, one)
        slope = self._emit(ops.FADD, self._times(t, minus_two), three)
        return self._times(self._times(t, t), slope)

    def _reciprocal(self, value: Value) -> Value:
        value = _unsplat(value)
        return self._emit(ops.FDIV, self._builder.constant(value.type, 1.0), value)

    def _times(self, value: Value, factor: Value) -> Value:
        return self._emit(ops.FMUL if factor.type is value.type else ops.SCALE, value, factor)

    def _emit(self, op: Op, *operands: Value) -> Value:
        return self._noted(self._builder.build(op, *operands))

    def _noted(self, value: Value) -> Value:
        if isinstance(value, Instr) and value not in self._movable:
            self._movable.add(value)
        return value


def _components(value: Value) -> list[Value]:
    """Those of a vector that was put together from them; otherwise none."""
    is_built = value.op is ops.CONSTRUCT or value.op is ops.CONSTANT
    return value.operands if is_built and len(value.operands) == value.type.components else []


def _has_constant(value: Value) -> bool:
    return any(isinstance(each, Constant) for each in (value, *_components(value)))


def _unsplat(value: Value) -> Value:
    """The scalar that fills a vector, or else the value itself."""
    parts = _components(value)
    return parts[0] if len(set(parts)) == 1 else value
