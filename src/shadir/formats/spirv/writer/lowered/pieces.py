"""Takes values apart into 32-bit integers and back, needing no capability that the module lacks.

A *piece* holds up to four bytes in its low bits, and zeros above them.
"""

from __future__ import annotations

from functools import reduce

from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.edit.builder import Builder
from shadir.ir.op import Op
from shadir.ir.types import F32, U32, Type
from shadir.ir.values import Constant, Value


def piece_size(type: Type) -> int:
    """The bytes in each piece of a value."""
    return min(type.width // 8, 4) or 4


def mask_of(size: int) -> int:
    return (1 << 8 * size) - 1


class Pieces:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._has_halves = spv.Capability.Float16 in builder.function.shader.capabilities

    def word(self, number: int) -> Value:
        return self._builder.constants.integer(U32, number)

    def do(self, op: Op, a: Value, b: Value | int) -> Value:
        """An op on words, with no instruction where it folds."""
        b = self.word(b) if isinstance(b, int) else b
        if isinstance(b, Constant):
            if isinstance(a, Constant) and op.compute is not None:
                return self.word(op.compute(32, a.bits, b.bits))
            if b.bits == (mask_of(4) if op is ops.IAND else 0) and a.type is U32:
                return a
        return self._builder.emit(op, U32, [a, b])

    def cast(self, value: Value, type: Type) -> Value:
        return value if value.type is type else self._builder.emit(ops.BITCAST, type, [value])

    def _parts(self, value: Value) -> list[Value]:
        if value.type.components <= 1:
            return [value]
        return [self._builder.extract(value, n) for n in range(value.type.components)]

    def _whole(self, parts: list[Value]) -> Value:
        type = types.vector(parts[0].type, len(parts))
        return parts[0] if len(parts) == 1 else self._builder.construct(*parts, type=type)

    def _convert(self, op: Op, scalar: Type, value: Value) -> Value:
        return self._builder.emit(op, types.vector(scalar, value.type.components), [value])

    def split(self, value: Value) -> list[Value]:
        type = value.type
        if type.width == 32:
            return self._parts(self.cast(value, types.vector(U32, type.components)))
        if piece_size(type) == 4:
            pairs = [self.cast(part, types.vector(U32, 2)) for part in self._parts(value)]
            return [word for pair in pairs for word in self._parts(pair)]
        if type.scalar_kind == types.INT_KIND:
            return self._parts(self._convert(ops.U2U, U32, value))
        op = ops.BITCAST if self._has_halves else ops.PACK_HALF_2X16
        floats = self._parts(value if self._has_halves else self._convert(ops.F2F, F32, value))
        zero = self._builder.constants.null(floats[0].type)
        return [self._builder.emit(op, U32, [self._whole([each, zero])]) for each in floats]

    def join(self, pieces: list[Value], type: Type) -> Value:
        if type.width == 32:
            return self.cast(self._whole(pieces), type)
        if piece_size(type) == 4:
            pairs = [self._whole(pieces[n : n + 2]) for n in range(0, len(pieces), 2)]
            return self._whole([self.cast(pair, type.scalar) for pair in pairs])
        if type.scalar_kind == types.INT_KIND:
            op = ops.S2S if type.signed else ops.U2U
            return self._convert(op, type.scalar, self._whole(pieces))
        op, scalar = (ops.BITCAST, type.scalar) if self._has_halves else (ops.UNPACK_HALF_2X16, F32)
        pairs = [self._builder.emit(op, types.vector(scalar, 2), [each]) for each in pieces]
        floats = self._whole([self._builder.extract(pair, 0) for pair in pairs])
        return floats if self._has_halves else self._convert(ops.F2F, type.scalar, floats)

    def regroup(self, pieces: list[Value], size: int, wanted: int, total: int) -> list[Value]:
        """The same `total` bytes in pieces of another size."""
        if wanted < size:
            shifted = [
                self.do(ops.USHR, pieces[at // size], at % size * 8)
                for at in range(0, total, wanted)
            ]
            return [self.do(ops.IAND, each, mask_of(wanted)) for each in shifted]
        shifted = [self.do(ops.SHL, each, n * size % wanted * 8) for n, each in enumerate(pieces)]
        groups = [shifted[n : n + wanted // size] for n in range(0, len(shifted), wanted // size)]
        return [reduce(lambda a, b: self.do(ops.IOR, a, b), group) for group in groups]
