"""Emits IR from formulas: `Number` is the `Numeric` that lowerings are written in."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Final, TypeAlias

from shadir.grammar import spv
from shadir.ir import flags, ops
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import part_of
from shadir.ir.numeric import Numeric, unsigned
from shadir.ir.op import Op
from shadir.ir.shader import Shader
from shadir.ir.types import BOOL, BOOL_KIND, FLOAT_KIND, INT_KIND, Type
from shadir.ir.values import Value

Operand: TypeAlias = "Number | float"

_FEWEST_FOR_ESTRIN: Final = 4
_CAPABILITIES: Final = {
    (INT_KIND, 8): spv.Capability.Int8,
    (INT_KIND, 16): spv.Capability.Int16,
    (INT_KIND, 64): spv.Capability.Int64,
    (FLOAT_KIND, 16): spv.Capability.Float16,
    (FLOAT_KIND, 64): spv.Capability.Float64,
}


def declare(shader: Shader, type: Type) -> None:
    """Add the capability that arithmetic on a type needs."""
    needed = _CAPABILITIES.get((type.scalar_kind, type.width))
    if needed is not None:
        shader.require(needed)


class Number(Numeric):
    """A scalar value, and the builder that emits what is computed from it."""

    __slots__ = ("builder", "value")

    def __init__(self, builder: Builder, value: Value, is_signed: bool = False) -> None:
        if value.type.signed:
            value = builder.emit(ops.BITCAST, unsigned(value.type.width), [value])
        self.builder, self.value, self.type, self.is_signed = builder, value, value.type, is_signed

    def primitive(self, name: str, type: Type, operands: list[Number]) -> Number:
        return self._emit(ops.BY_NAME[name], type, operands)

    def constant(self, type: Type, number: float, is_signed: bool = False) -> Number:
        self._declare(type)
        made = constant(self.builder, type, number)
        return made.signed if is_signed else made

    def read_as(self, is_signed: bool) -> Number:
        return Number(self.builder, self.value, is_signed)

    def do(self, op: Op, *others: Operand, giving: Type | None = None) -> Number:
        """As `apply`, for any op."""
        type = giving or (BOOL if op.result_kind == BOOL_KIND else self.type)
        return self._emit(op, type, [self, *map(self.like, others)])

    def _emit(self, op: Op, type: Type, operands: list[Number]) -> Number:
        self._declare(type)
        made = self.builder.emit(op, type, [each.value for each in operands])
        if type.kind != FLOAT_KIND and operands[0].type.kind != FLOAT_KIND:
            made.flags &= ~flags.INVARIANT  # No rewrite of integers changes a result.
        return Number(self.builder, made, self.is_signed)

    def _declare(self, type: Type) -> None:
        if type is not self.type:
            declare(self.builder.function.shader, type)

    def rounded(self) -> Number:
        return self.nearest()

    def fused(self, factor: Operand, addend: Operand) -> Number:
        """`times_plus` with one rounding."""
        result = self.times_plus(factor, addend)
        result.value.flags |= flags.EXACT
        return result

    def cast(self, type: Type) -> Value:
        """The same bits as a value of any scalar type of this width."""
        self._declare(type)
        return self.builder.convert(ops.BITCAST, self.value, type)

    def as_value(self, type: Type) -> Value:
        """Converted to a scalar type."""
        if type.kind == FLOAT_KIND:
            return self.to_float(type).value
        return self.value if type is BOOL else self.to_integer(type.width).cast(type)


def constant(builder: Builder, type: Type, number: float) -> Number:
    if type.kind == FLOAT_KIND:
        return Number(builder, builder.constants.real(type, number))
    plain = unsigned(type.width) if type.signed else type
    return Number(builder, builder.constants.integer(plain, int(number)), type.signed)


def when(
    condition: Number, compute: Callable[[], Sequence[Number]], otherwise: Sequence[Number]
) -> list[Number]:
    """A real branch, for what has effects or is too expensive to compute in vain."""
    builder = condition.builder
    branch, outside = builder.emit_if(condition.value), (builder.block, builder.cursor)
    builder.block, builder.cursor = branch.then, None
    builder.exit(branch.merge, [each.value for each in compute()])
    builder.block = branch.otherwise
    builder.exit(branch.merge, [each.value for each in otherwise])
    builder.block, builder.cursor = outside
    return [Number(builder, branch.merge.add_param(old.type), old.is_signed) for old in otherwise]


def polynomial(x: Number, coefficients: Sequence[float]) -> Number:
    """The constant term comes first.

    Horner's rule is one chain, whose steps a processor cannot overlap. So a long polynomial goes by
    Estrin's scheme, but for the last step, whose rounding matters most.
    """
    first, *terms = map(x.like, coefficients)
    if len(terms) < _FEWEST_FOR_ESTRIN:
        return reduce(lambda total, term: total.times_plus(x, term), reversed([first, *terms]))
    power = x
    while len(terms) > 1:
        pairs = [terms[n + 1].times_plus(power, terms[n]) for n in range(0, len(terms) - 1, 2)]
        terms = pairs + terms[2 * len(pairs) :]
        power = power * power if len(terms) > 1 else power
    return terms[0].times_plus(x, first)


def numbers_of(builder: Builder, value: Value, is_signed: bool = False) -> list[Number]:
    """The components of a scalar or a vector."""
    count = value.type.components
    parts = [value] if count == 1 else [part_of(builder, value, (n,)) for n in range(count)]
    return [Number(builder, part, is_signed) for part in parts]


def value_of(type: Type, numbers: Sequence[Number]) -> Value:
    """The scalar or vector of these components, each converted to its type."""
    parts = [number.as_value(type.scalar) for number in numbers]
    return parts[0] if type.components == 1 else numbers[0].builder.construct(*parts, type=type)
