"""Regroups arithmetic so that more of it depends on uniforms alone, and so can move out.

With `x` varying, and `U`, `V` and `W` movable:

    (x * U) * V            ->  x * (U * V)          also through a `dot` or a matrix product
    (x * U + V) * W        ->  x * (U * W) + V * W
    x / U                  ->  x * (1 / U)
    smoothstep(U, V, x)    ->  its formula, with a product for the division

No rewrite adds varying work. None regroups a sum or distributes over `x - U`, since such a
difference is often there to be exact, as when a camera's position is taken from a vertex's.
Chains of matrices are left to the pass `matrix-chains`.
"""

from __future__ import annotations

from collections.abc import Container
from typing import Final

from shadir.ir import flags, ops
from shadir.ir.edit.builder import Builder
from shadir.ir.floats import APPROXIMATE, FINITE, REARRANGE
from shadir.ir.instructions import Instr
from shadir.ir.op import ROUNDS, Op
from shadir.ir.shader import Function
from shadir.ir.values import Value, unique
from shadir.passes.preshader.movability import Movability

_FREEDOMS: Final = FINITE | REARRANGE | APPROXIMATE
_PRODUCTS: Final = ops.named("fmul scale")
_INNER_PRODUCTS: Final = ops.named("dot matrix_times_vector vector_times_matrix")
_SUMS: Final = ops.named("fadd fsub")
# Through how many operations a factor looks for a uniform to join.
_MAX_DEPTH: Final = 3


class UniformRegrouper:
    """The values among `held` stay as they are written."""

    def __init__(self, function: Function, movable: Movability, held: Container[Value]) -> None:
        self._function, self._builder = function, Builder(function)
        self._movable, self._held = movable, held

    def run(self) -> None:
        for instr in self._function.instructions():
            if self._may_rewrite(instr):
                self._builder.move_to_replace(instr)
                if (new := self._rewrite(instr)) is not None:
                    instr.replace_uses(new)
                    self._remove(instr)

    def _may_rewrite(self, value: Value) -> bool:
        """In the range of a half float, another order can easily overflow."""
        if not value.op.traits & ROUNDS or value in self._movable or value in self._held:
            return False
        if value.type.width != 32 or value.flags & (flags.RELAXED | flags.PINNED):
            return False
        is_free = self._movable.floats.freedoms(value) & _FREEDOMS == _FREEDOMS
        return is_free and not value.decorations

    def _may_absorb(self, value: Value) -> bool:
        return value.use_count == 1 and self._may_rewrite(value)

    def _remove(self, instr: Instr) -> None:
        """With the arithmetic that only it used, whose operands would seem to be shared."""
        dead = [instr]
        for each in dead:
            operands = unique(each.operands)
            each.remove()
            unused = [x for x in operands if isinstance(x, Instr) and not x.use_count]
            dead += filter(self._may_rewrite, unused)

    def _rewrite(self, instr: Instr) -> Value | None:
        op, operands = instr.op, instr.operands
        if op in _PRODUCTS:
            return self._product(*operands) or self._product(*operands[::-1])
        if op in _INNER_PRODUCTS:
            return self._inner_product(instr, 0) or self._inner_product(instr, 1)
        if op is ops.FDIV and self._is_uniform(operands[1]):
            factor = self._reciprocal(operands[1])
            return self._scaled(operands[0], factor) or self._times(operands[0], factor)
        if op is ops.SMOOTHSTEP and self._pays_to_join(*operands[:2]):
            return self._smoothstep(*operands)
        return None

    def _product(self, a: Value, b: Value) -> Value | None:
        """Hand `b`, or the movable factor of it, on to a movable factor in `a`."""
        if b in self._movable:
            return self._scaled(a, _unsplat(b))
        if (factors := self._factors(b)) is None:
            return None
        scaled = self._scaled(a, factors[1])
        return scaled and self._times(scaled, factors[0])

    def _inner_product(self, instr: Instr, side: int) -> Value | None:
        """Hand the movable factor of the vector on one side to the other side."""
        vector, other = instr.operands[side], instr.operands[1 - side]
        factors = self._factors(vector)
        if factors is None or factors[0].type is not vector.type:
            return None
        varying, factor = factors
        fits = instr.op is ops.DOT or factor.type.components == 1
        if not fits or not self._pays_to_join(other, factor):
            return None
        joined = self._times(other, factor)
        return self._emit(instr.op, *((joined, varying) if side else (varying, joined)))

    def _factors(self, value: Value) -> tuple[Value, Value] | None:
        """The varying and the movable factor of a product that has one of each."""
        if value.op in _PRODUCTS and self._may_absorb(value):
            for varying, fixed in (value.operands, value.operands[::-1]):
                if fixed in self._movable:
                    return varying, _unsplat(fixed)
        return None

    def _scaled(self, value: Value, factor: Value, depth: int = _MAX_DEPTH) -> Value | None:
        """A value times a movable factor, if the preshader can do all the multiplying."""
        if not self._takes(value, factor, depth):
            return None
        if value in self._movable:
            return self._times(value, factor)
        op, (a, b) = value.op, value.operands
        if op in _SUMS:
            return self._emit(op, *[self._scaled(each, factor, 1) or each for each in (a, b)])
        reach = next(n for n in range(depth) if any(self._takes(x, factor, n) for x in (a, b)))
        scaled = self._scaled(a, factor, reach)
        a, b = (scaled, b) if scaled else (a, self._scaled(b, factor, reach) or b)
        return self._times(a, b) if op in _PRODUCTS else self._emit(op, a, b)

    def _takes(self, value: Value, factor: Value, depth: int) -> bool:
        if value in self._movable:
            return self._pays_to_join(value, factor)
        if not depth or not self._may_absorb(value):
            return False
        op, operands = value.op, value.operands
        is_wider = factor.type.components > value.type.components
        if op in _PRODUCTS:
            return any(self._takes(x, factor, 0 if is_wider else depth - 1) for x in operands)
        if op in _SUMS:
            is_outermost = depth == _MAX_DEPTH and not is_wider
            return is_outermost and all(self._takes(each, factor, 1) for each in operands)
        is_scalar = factor.type.components == 1
        return (
            op in _INNER_PRODUCTS and is_scalar and any(self._takes(x, factor, 0) for x in operands)
        )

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

    def _times(self, a: Value, b: Value) -> Value:
        """The product by components, of which a scalar serves them all."""
        if a.type is b.type:
            return self._emit(ops.FMUL, a, b)
        whole, scalar = (b, a) if a.type.components == 1 else (a, b)
        return self._emit(ops.SCALE if whole.type.components else ops.MATRIX_SCALE, whole, scalar)

    def _emit(self, op: Op, *operands: Value) -> Value:
        instr = self._builder.build(op, *operands)
        self._movable.add(instr)
        return instr

    def _pays_to_join(self, a: Value, b: Value) -> bool:
        """Two constants are for `-O` to join, or not."""
        is_movable = a in self._movable and b in self._movable
        return is_movable and (self._is_uniform(a) or self._is_uniform(b))

    def _is_uniform(self, value: Value) -> bool:
        return value in self._movable.uniform


def _unsplat(value: Value) -> Value:
    """The scalar that fills a vector, or else the value itself."""
    is_built = value.op is ops.CONSTRUCT or value.op is ops.CONSTANT
    parts = value.operands
    is_splat = is_built and 1 < value.type.components == len(parts) and len(set(parts)) == 1
    return parts[0] if is_splat else value
