"""Writes a kernel's instructions in the forms that LLVM has too.

Most OpenCL drivers read SPIR-V with llvm-spirv. Its version 15 crashes on `OpCompositeConstruct`,
on `OpCopyMemory`, on a shuffle of unlike vectors, and on a path through an aggregate into a vector.
"""

from __future__ import annotations

from shadir.errors import UnsupportedError
from shadir.formats.spirv.writer.code import CodeWriter
from shadir.formats.spirv.writer.sections import interleave, put
from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.constants import is_known
from shadir.ir.derefs import pointer_type
from shadir.ir.instructions import Instr
from shadir.ir.opencl import layout_of
from shadir.ir.typecheck import UNDEFINED_COMPONENT
from shadir.ir.types import Type
from shadir.ir.values import Value


class KernelCodeWriter(CodeWriter):
    def write(self, instr: Instr) -> None:
        op = instr.op
        if op is ops.CONSTRUCT and instr.type.length:
            instr.mark = self._construct(instr.type, instr.operands)
        elif op is ops.SHUFFLE and instr.operands[0].type is not instr.operands[1].type:
            instr.mark = self._shuffle(instr)
        elif (op is ops.EXTRACT or op is ops.INSERT) and _ends_in_inner_vector(instr):
            instr.mark = self._in_two_steps(instr)
        else:
            super().write(instr)

    def _splat(self, type: Type, scalar: int) -> int:
        undef = self.id(self.shader.constants.undef(type))
        one = self.emit(spv.Op.CompositeInsert, type, [scalar, undef, 0])
        return self.emit(spv.Op.VectorShuffle, type, [one, undef] + [0] * type.length)

    def _copy_memory(self, copy: Instr, ids: list[int]) -> None:
        type, layout = pointer_type(copy.operands[0]).pointee, layout_of(self.shader)
        try:
            size = self.shader.constants.scalar(types.U32, layout.size(type))
        except UnsupportedError:  # Its size is not known yet.
            super()._copy_memory(copy, ids)
            return
        literals = copy.literals or (spv.MemoryAccess.Aligned, layout.alignment(type))
        operands = [ids[0], ids[1], self.id(size), *ids[2:]]
        put(self.code, spv.Op.CopyMemorySized, interleave(operands, literals))

    def _construct(self, type: Type, parts: list[Value]) -> int:
        """Start from the parts that are constant, and put in the others."""
        pool = self.shader.constants
        known = [pool.undef(type.element_type(index)) for index in range(type.length)]
        others: dict[int, Value] = {}
        start = 0
        for part in parts:
            is_element = part.type is type.element_type(start)
            if is_element and is_known(part):
                known[start] = part
            else:
                others[start] = part
            start += 1 if is_element else part.type.length
        id = self.id(pool.composite(type, known) if len(others) < len(parts) else pool.undef(type))
        for start, part in others.items():
            if part.type is type.element_type(start):
                id = self.emit(spv.Op.CompositeInsert, type, [self.id(part), id, start])
            else:
                swizzle = list(range(type.length))
                for index in range(part.type.length):
                    swizzle[start + index] = type.length + index
                id = self.emit(spv.Op.VectorShuffle, type, [id, self._widen(part, type), *swizzle])
        return id

    def _widen(self, vector: Value, type: Type) -> int:
        id, length = self.id(vector), vector.type.length
        if vector.type is type:
            return id
        swizzle = list(range(length)) + [UNDEFINED_COMPONENT] * (type.length - length)
        return self.emit(spv.Op.VectorShuffle, type, [id, id, *swizzle])

    def _shuffle(self, shuffle: Instr) -> int:
        first, second = shuffle.operands[0], shuffle.operands[1]
        wide = first.type if first.type.length > second.type.length else second.type
        words = [self._widen(first, wide), self._widen(second, wide)]
        for index in shuffle.literals:
            moves = first.type.length <= index != UNDEFINED_COMPONENT
            words.append(index + wide.length - first.type.length if moves else index)
        return self.emit(spv.Op.VectorShuffle, shuffle.type, words)

    def _in_two_steps(self, instr: Instr) -> int:
        whole, path, index = instr.operands[-1], instr.literals[:-1], instr.literals[-1]
        type = types.type_at(whole.type, path)
        vector = self.emit(spv.Op.CompositeExtract, type, [self.id(whole), *path])
        if instr.op is ops.EXTRACT:
            return self.emit(spv.Op.CompositeExtract, instr.type, [vector, index])
        vector = self.emit(
            spv.Op.CompositeInsert, type, [self.id(instr.operands[0]), vector, index]
        )
        return self.emit(spv.Op.CompositeInsert, instr.type, [vector, self.id(whole), *path])


def _ends_in_inner_vector(instr: Instr) -> bool:
    path = instr.literals[:-1]
    return bool(path) and types.type_at(instr.operands[-1].type, path).kind == types.VECTOR_KIND
