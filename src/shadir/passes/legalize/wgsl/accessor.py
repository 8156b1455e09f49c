"""Builds the accesses that take the place of one load, store or atomic."""

from __future__ import annotations

from typing import Final, TypeAlias

from shadir.formats.wgsl.refusal import NotExpressible
from shadir.formats.wgsl.shared_memory import has_built_in, values_of
from shadir.grammar import spv
from shadir.ir import flags, ops, types
from shadir.ir.derefs import pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.splitting import without_alignment
from shadir.ir.instructions import Instr
from shadir.ir.op import Op
from shadir.ir.types import U32, VOID
from shadir.ir.values import Value

# Of a member, an element, a column or a component.
Index: TypeAlias = int | Value

_ARITHMETIC: Final = {
    ops.ATOMIC_SMIN: ops.SMIN,
    ops.ATOMIC_SMAX: ops.SMAX,
    ops.ATOMIC_UMIN: ops.UMIN,
    ops.ATOMIC_UMAX: ops.UMAX,
    ops.ATOMIC_FADD: ops.FADD,
    ops.ATOMIC_FMIN: ops.NMIN,
    ops.ATOMIC_FMAX: ops.NMAX,
}

# Structs that each hold the one before twice would otherwise take exponential time.
_MOST_PARTS: Final = 16_384


class Accessor:
    """It stands ahead of `access`. The parts are as volatile and as coherent as the whole."""

    def __init__(self, access: Instr) -> None:
        self.access = access
        self.builder = Builder.before(access)
        self._parts = 0

    def count_part(self) -> None:
        self._parts += 1
        if self._parts > _MOST_PARTS:
            raise NotExpressible(
                f"access to over {_MOST_PARTS:,} members of this layout", self.access
            )

    def number(self, number: int) -> Value:
        return self.builder.constants.integer(U32, number)

    def child(self, deref: Value, index: Index) -> Value:
        if isinstance(index, int):
            return self.builder.child(deref, index)
        return self.builder.element(deref, index)

    def load(self, deref: Value) -> Value:
        return self._like_access(ops.LOAD, pointer_type(deref).pointee, [deref])

    def store(self, deref: Value, value: Value) -> None:
        self._like_access(ops.STORE, VOID, [deref, value])

    def _like_access(self, op: Op, type: types.Type, operands: list[Value]) -> Value:
        access = self.access
        scopes = access.operands[len(operands) :]
        part = self.builder.emit(op, type, operands + scopes, without_alignment(access.literals))
        part.flags |= access.flags & flags.PINNED
        return part

    def relaxed(self, op: Op, word: Value, *values: Value) -> Value:
        """An atomic that orders nothing else."""
        pointer, scope = pointer_type(word), spv.Scope.Device
        if pointer.mode == spv.StorageClass.Workgroup:
            scope = spv.Scope.Workgroup
        elif self.builder.shader.memory_model == spv.MemoryModel.Vulkan:
            scope = spv.Scope.QueueFamily
        semantics = [self.number(0)] * (2 if op is ops.ATOMIC_COMPARE_EXCHANGE else 1)
        type = VOID if op is ops.ATOMIC_STORE else pointer.pointee
        return self.builder.emit(op, type, [word, self.number(scope), *semantics, *values])

    def atomic_on_bits(self, word: Value) -> Value:
        """The access, which is an atomic, on an integer that holds the bits of its operand."""
        access, builder, held = self.access, self.builder, pointer_type(word).pointee
        own = access.operands[-1].type if access.type is VOID else access.type
        if own.components != 1 or own.width != held.width:
            raise NotExpressible(f"atomic operation on {own!r}", access)
        if not has_built_in(access.op, held):
            return builder.convert(ops.BITCAST, self._compare_exchange_loop(word), own)
        values = [builder.convert(ops.BITCAST, each, held) for each in values_of(access)]
        ordering = access.operands[1 : len(access.operands) - len(values)]
        old = builder.emit(
            access.op, VOID if access.type is VOID else held, [word, *ordering, *values]
        )
        return old if access.type is VOID else builder.convert(ops.BITCAST, old, own)

    def _compare_exchange_loop(self, word: Value) -> Value:
        access, builder, held = self.access, self.builder, pointer_type(word).pointee
        if any(each.model == spv.ExecutionModel.Fragment for each in builder.shader.entry_points):
            # A helper invocation writes nothing, and so might never leave the loop.
            raise NotExpressible(
                f"{access.op.name} on {access.type!r} in a fragment shader", access
            )
        first = self.relaxed(ops.ATOMIC_LOAD, word)
        loop = builder.emit_loop()
        expected, result = loop.header.add_param(held, first), loop.merge.add_param(held)
        block, cursor = builder.block, builder.cursor
        builder.at_end(loop.body)
        old = builder.convert(ops.BITCAST, expected, access.type)
        new = builder.emit(_ARITHMETIC[access.op], access.type, [old, access.operands[-1]])
        desired = builder.convert(ops.BITCAST, new, held)
        found = self.relaxed(ops.ATOMIC_COMPARE_EXCHANGE, word, desired, expected)
        builder.exit(loop.merge, [found], builder.alu(ops.IEQ, found, expected))
        builder.exit(loop.continue_target, [])
        builder.at_end(loop.continuing).exit(loop.header, [found])
        builder.block, builder.cursor = block, cursor
        return result
