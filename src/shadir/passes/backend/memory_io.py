"""Turns the accesses to one variable in memory into intrinsics."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Final

from shadir.analysis import alias
from shadir.analysis.accesses import Accesses
from shadir.grammar import spv
from shadir.ir import flags, intrinsics, ops, types
from shadir.ir.derefs import Path, pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import part_of
from shadir.ir.edit.numbers import declare
from shadir.ir.edit.splitting import without_alignment
from shadir.ir.instructions import Instr
from shadir.ir.intrinsics import byte_size
from shadir.ir.layouts import Layout
from shadir.ir.op import ATOMIC, Op
from shadir.ir.types import U32, VOID, ArrayType, StructType, Type
from shadir.ir.values import Value, Variable
from shadir.passes.backend import scalar_accesses
from shadir.passes.backend.offsets import Address, from_memory, scalar_in_memory, to_memory


@dataclass(frozen=True)
class Memory:
    """The intrinsics that reach one kind of memory."""

    load: Op
    store: Op | None = None
    atomic: Op | None = None

    def serves(self, variable: Variable) -> bool:
        """Whether every access to a variable can become one of these."""
        others = [*intrinsics.ATOMICS.values(), ops.ARRAY_LENGTH] if self.atomic else []
        accesses = Accesses(variable)
        if self.store is None and (accesses.writes or accesses.escapes):
            return False
        return scalar_accesses.can_split(variable, others)


UNIFORM: Final = Memory(intrinsics.LOAD_UNIFORM)
PUSH_CONSTANT: Final = Memory(intrinsics.LOAD_PUSH_CONSTANT)
CONSTANT: Final = Memory(intrinsics.LOAD_CONSTANT)
STORAGE: Final = Memory(
    intrinsics.LOAD_STORAGE, intrinsics.STORE_STORAGE, intrinsics.ATOMIC_STORAGE
)
SHARED: Final = Memory(intrinsics.LOAD_SHARED, intrinsics.STORE_SHARED, intrinsics.ATOMIC_SHARED)
SCRATCH: Final = Memory(intrinsics.LOAD_SCRATCH, intrinsics.STORE_SCRATCH)


@dataclass(frozen=True)
class Placement:
    """Where a variable lies: at byte `start` of `block`, which for a buffer is itself."""

    memory: Memory
    layout: Layout
    block: Variable
    start: int = 0
    wide: bool = False

    def lower(self, variable: Variable) -> None:
        for access in scalar_accesses.split(variable):
            lowering = _MemoryLowering(self, access, is_buffer=variable is self.block)
            scalar_accesses.replace(access, lowering.lower())


class _MemoryLowering:
    def __init__(self, placement: Placement, access: Instr, is_buffer: bool) -> None:
        self._memory, self._layout, self._access = placement.memory, placement.layout, access
        self._builder = builder = Builder.before(access)
        path = Path(access.operands[0])
        self._type = pointer_type(path.deref).pointee
        qualifiers = alias.qualifiers(path.deref)
        non_uniform = scalar_accesses.non_uniform(path)
        self._flags = access.flags | (flags.PINNED if qualifiers else 0)
        self._volatile = bool(qualifiers & alias.VOLATILE)
        self._block: Value = builder.deref(placement.block)
        steps = path.steps
        while is_buffer and isinstance(pointer_type(self._block).pointee, ArrayType):
            self._block = builder.element(self._block, steps.pop(0).operands[1])
            self._block.flags = non_uniform
        self._address = Address(self._layout, placement.start, steps)
        self._offset = (self._address.emit_wide if placement.wide else self._address.emit)(builder)

    def lower(self) -> Value | None:
        access = self._access
        if access.op is ops.ARRAY_LENGTH:
            return self._array_length()
        if access.op.traits & ATOMIC:
            assert self._memory.atomic is not None
            tail = (access.op.opcode,)
            return self._emit(self._memory.atomic, self._type, 0, access.operands[1:], tail)
        held = self._in_memory(self._type)
        if access.op is ops.LOAD:
            return from_memory(self._builder, self._load(held), self._type)
        self._store(to_memory(self._builder, access.operands[1], held))
        return None

    def _in_memory(self, type: Type) -> Type:
        if type.scalar is not types.BOOL:
            return type
        scalar = scalar_in_memory(self._layout, types.BOOL)
        declare(self._builder.shader, scalar)
        return types.vector(scalar, type.components)

    def _shifts(self, type: Type) -> list[int]:
        """Where each component lies, or just 0 if they lie together."""
        stride = self._address.stride(type) if type.components > 1 else 0
        if stride in (0, byte_size(type.scalar)):
            return [0]
        return [index * stride for index in range(type.components)]

    def _load(self, type: Type) -> Value:
        shifts, scopes = self._shifts(type), self._access.operands[1:]
        part = type if len(shifts) == 1 else type.scalar
        parts = [self._emit(self._memory.load, part, at, scopes, self._mask()) for at in shifts]
        return parts[0] if part is type else self._builder.construct(*parts, type=type)

    def _store(self, value: Value) -> None:
        assert self._memory.store is not None
        shifts, scopes = self._shifts(value.type), self._access.operands[2:]
        for index, shift in enumerate(shifts):
            part = value if len(shifts) == 1 else part_of(self._builder, value, (index,))
            self._emit(self._memory.store, part.type, shift, [part, *scopes], self._mask())

    def _mask(self) -> tuple[int, ...]:
        literals = without_alignment(self._access.literals)
        if not self._volatile:
            return literals
        return (spv.MemoryAccess.Volatile | (literals[0] if literals else 0), *literals[1:])

    def _emit(
        self, op: Op, type: Type, shift: int, rest: list[Value], tail: tuple[int, ...]
    ) -> Value:
        address = self._address
        place = address.base + shift, address.range(byte_size(type)), address.alignment(shift)
        result = VOID if self._access.type is VOID else type
        instr = self._builder.emit(op, result, [self._block, self._offset, *rest], place + tail)
        instr.flags, instr.decorations = self._flags, self._access.decorations
        return instr

    def _array_length(self) -> Value:
        builder, address, block = self._builder, self._address, self._type
        assert isinstance(block, StructType)
        index = self._access.literals[0]
        address.enter(block, index)
        size = builder.emit(intrinsics.STORAGE_SIZE, U32, [self._block])
        if address.base:
            size = builder.isub(builder.umax(size, address.base), address.base)
        length = builder.udiv(size, address.stride(block.element_type(index)))
        return builder.convert(ops.U2U, length, self._access.type)
