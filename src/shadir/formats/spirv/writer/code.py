"""The instructions inside a basic block. Each one's `mark` holds its id once it is written."""

from __future__ import annotations

from typing import Final

from shadir.errors import WriteError
from shadir.formats.spirv.encodings import core_encoding
from shadir.formats.spirv.writer.globals import Globals, is_index
from shadir.formats.spirv.writer.sections import NO_ID, first_word, interleave, put
from shadir.grammar import spv
from shadir.ir import flags, ops, types
from shadir.ir.derefs import is_step, pointer_type, wildcards
from shadir.ir.instructions import Instr
from shadir.ir.op import PASS_THROUGH, TEXTURE
from shadir.ir.shader import VERSION_1_4, Function
from shadir.ir.types import Type
from shadir.ir.values import Constant, Value

# The mark of a handle, which SPIR-V wants made anew in each block that uses it.
_PER_BLOCK: Final = -1
_NO_ELEMENTS: Final[list[int]] = []
# Each takes up to three ids, so SPIR-V has room for few more.
MAX_PARTS: Final = 1 << 20


class CodeWriter:
    def __init__(self, globals: Globals, function: Function) -> None:
        self.globals = globals
        self.sections = globals.sections
        self.code = globals.sections.code
        self.shader = function.shader
        self.local_ids: dict[Value, int] = {}
        self.used_globals: dict[Value, None] = {}
        self.handles: dict[Value, int] = {}  # Those made in the current basic block.

    def id(self, value: Value) -> int:
        if not isinstance(value, Instr):
            return self.globals.operand_id(value)
        if value.mark != _PER_BLOCK:
            return value.mark
        id = self.handles.get(value)
        if id is None:
            id = self.handles[value] = self._write_handle(value)
        return id

    def _write_handle(self, handle: Instr) -> int:
        id = self._write_plain(handle)
        if handle.op is not ops.SAMPLED_IMAGE or not self.shader.has_bindless_handles:
            return id
        # spirv-val lets only a copy of it go wherever a bindless handle may.
        is_data = not all(user.op.traits & TEXTURE for user in handle.users())
        return self.emit(spv.Op.CopyObject, handle.type, [id]) if is_data else id

    def write(self, instr: Instr) -> None:
        op = instr.op
        if op.is_deref:
            self._write_deref(instr)
        elif instr.type.kind & types.HANDLE_KINDS and _is_made_per_block(instr):
            instr.mark = _PER_BLOCK
        elif op is ops.SELECT:
            self._write_select(instr)
        elif op is ops.COPY:
            self._write_copy(instr)
        elif op is ops.RELAYOUT:
            source = instr.operands[0]
            instr.mark = self._relayout(self.id(source), source.type, instr.type)
        else:
            stores_handle = (
                op is ops.STORE and instr.operands[1].type.kind & types.HANDLE_KINDS != 0
            )
            if stores_handle and self.shader.is_legalized and not self.shader.has_bindless_handles:
                self._refuse_unless_kernel("an image or sampler is stored in a variable")
            instr.mark = self._write_plain(instr)

    def check_mergeable(self, type: Type) -> None:
        """Refuse a phi or select of a type that SPIR-V has none for."""
        if type.kind & types.HANDLE_KINDS:
            if not self.shader.has_bindless_handles:
                self._refuse_unless_kernel("control flow chooses between images or samplers")
        elif type.kind == types.POINTER_KIND and not type.plain:
            capabilities = self.shader.capabilities
            if (
                spv.Capability.VariablePointers not in capabilities
                and spv.Capability.VariablePointersStorageBuffer not in capabilities
            ):
                self._refuse_unless_kernel("control flow chooses between logical pointers")

    def _refuse_unless_kernel(self, what: str) -> None:
        if spv.Capability.Kernel not in self.shader.capabilities:
            raise WriteError(f"{what}, which SPIR-V for shaders cannot say")

    def _write_plain(self, instr: Instr) -> int:
        op, code = instr.op, self.code
        if op.opcode == ops.NO_OPCODE:
            raise WriteError(f"SPIR-V has no `{op.name}`")
        words = [self.id(operand) for operand in instr.operands]
        if instr.literals:
            words = interleave(words, instr.literals)
        if instr.type is types.VOID and not _has_void_result(instr):
            put(code, op.opcode, words)
            return NO_ID
        if op.extended_set:
            type_id, id = self.globals.type_id(instr.type), self.sections.new_id()
            code.append(first_word(self.globals.extended_opcode(instr), len(words) + 5))
            code.extend([type_id, id, self.sections.import_id(op.extended_set), op.opcode])
            code.extend(words)
        else:
            id = self.emit(op.opcode, instr.type, words)
        self.globals.annotate(id, instr)
        return id

    def emit(self, opcode: int, type: Type, words: list[int]) -> int:
        type_id, id = self.globals.type_id(type), self.sections.new_id()
        self.code.append(first_word(opcode, len(words) + 3))
        self.code.append(type_id)
        self.code.append(id)
        self.code.extend(words)
        return id

    def _write_select(self, select: Instr) -> None:
        condition, type = select.operands[0], select.type
        if not type.plain:
            self.check_mergeable(type)
        if self.shader.version >= VERSION_1_4 or not type.kind & types.COMPOSITE_KINDS:
            select.mark = self._write_plain(select)
            return
        ids = [self.id(operand) for operand in select.operands]
        select.mark = self._select_by_parts(type, condition.type, ids[0], ids[1], ids[2])
        self.globals.annotate(select.mark, select)

    def _select_by_parts(self, type: Type, chooser: Type, condition: int, a: int, b: int) -> int:
        """Before 1.4 a select takes only scalars and vectors, with a condition a component."""
        if type.kind & types.AGGREGATE_KINDS:
            parts = []
            for index in range(_fixed_length(type)):
                part = type.element_type(index)
                left = self.emit(spv.Op.CompositeExtract, part, [a, index])
                right = self.emit(spv.Op.CompositeExtract, part, [b, index])
                parts.append(self._select_by_parts(part, chooser, condition, left, right))
            return self.emit(spv.Op.CompositeConstruct, type, parts)
        if type.components > chooser.components:
            condition = self._splat(types.vector(types.BOOL, type.components), condition)
        return self.emit(spv.Op.Select, type, [condition, a, b])

    def _splat(self, type: Type, scalar: int) -> int:
        return self.emit(spv.Op.CompositeConstruct, type, [scalar] * type.components)

    def _relayout(self, id: int, source: Type, target: Type) -> int:
        if source is target:
            return id
        if self.shader.version >= VERSION_1_4:
            return self.emit(spv.Op.CopyLogical, target, [id])
        parts = []
        for index in range(_fixed_length(source)):
            part = self.emit(spv.Op.CompositeExtract, source.element_type(index), [id, index])
            parts.append(
                self._relayout(part, source.element_type(index), target.element_type(index))
            )
        return self.emit(spv.Op.CompositeConstruct, target, parts)

    def _write_deref(self, deref: Instr) -> None:
        deref.mark = NO_ID
        if deref.use_count == 0:
            return
        if deref.op is ops.DEREF_VAR:
            variable = deref.operands[0]
            deref.mark = self.local_ids.get(variable, NO_ID)
            if deref.mark == NO_ID:
                deref.mark = self.globals.value_id(variable)
                self.used_globals[variable] = None
        elif deref.op is ops.DEREF_CAST:
            parent = deref.operands[0]
            same = parent.type.kind == types.POINTER_KIND and (
                pointer_type(parent).pointee is pointer_type(deref).pointee
                and pointer_type(parent).mode == pointer_type(deref).mode
            )
            opcode = spv.Op.AccessChain if same else spv.Op.Bitcast
            deref.mark = self.emit(opcode, deref.type, [self.id(parent)])
            self.globals.annotate(deref.mark, deref)
        elif _is_chain_end(deref) and not wildcards(deref):
            deref.mark = self._write_chain(deref, _NO_ELEMENTS)

    def _write_chain(self, deref: Value, elements: list[int]) -> int:
        """One access chain for all the steps to a deref; `elements` stand for its wildcards."""
        words: list[int] = []
        wildcard, step = len(elements), deref
        any_flags, all_flags = 0, deref.flags
        while is_step(step) and (step is deref or not step.decorations):
            if step.op is ops.DEREF_MEMBER:
                words.append(self.globals.index_id(step.literals[0]))
            elif step.op is ops.DEREF_ELEMENT:
                words.append(self._index(step.operands[1]))
            else:
                wildcard -= 1
                words.append(self.globals.index_id(elements[wildcard]))
            any_flags, all_flags = any_flags | step.flags, all_flags & step.flags
            step = step.operands[0]
        arithmetic = step.op is ops.DEREF_PTR_AS_ARRAY and (step is deref or not step.decorations)
        if arithmetic:
            words.append(self.id(step.operands[1]))
            any_flags, all_flags = any_flags | step.flags, all_flags & step.flags
            step = step.operands[0]
        words.append(self.id(step))
        words.reverse()
        if all_flags & flags.IN_BOUNDS:
            opcode = spv.Op.InBoundsPtrAccessChain if arithmetic else spv.Op.InBoundsAccessChain
        else:
            opcode = spv.Op.PtrAccessChain if arithmetic else spv.Op.AccessChain
        id = self.emit(opcode, deref.type, words)
        self.globals.annotate(id, deref)
        if any_flags & ~deref.flags & flags.NON_UNIFORM:
            self.globals.decorate_flags(id, flags.NON_UNIFORM)
        return id

    def _index(self, index: Value) -> int:
        if isinstance(index, Constant) and is_index(index):
            return self.globals.index_id(index.bits)
        return self.id(index)

    def _write_copy(self, copy: Instr) -> None:
        choices: list[list[int]] = [[]]
        for wildcard in wildcards(copy.operands[0]):
            length = _fixed_length(pointer_type(wildcard.operands[0]).pointee)
            choices = [[*choice, index] for choice in choices for index in range(length)]
        target, source = copy.operands[0], copy.operands[1]
        wanted, given = pointer_type(target).pointee, pointer_type(source).pointee
        for choice in choices:
            ids = [
                self._write_chain(operand, choice) if choice else self.id(operand)
                for operand in (target, source)
            ]
            if wanted is given:
                ids.extend([self.id(scope) for scope in copy.operands[2:]])
                self._copy_memory(copy, ids)
            else:
                value = self._relayout(self.emit(spv.Op.Load, given, [ids[1]]), given, wanted)
                put(self.code, spv.Op.Store, [ids[0], value])

    def _copy_memory(self, copy: Instr, ids: list[int]) -> None:
        put(self.code, spv.Op.CopyMemory, interleave(ids, copy.literals))


def _has_void_result(instr: Instr) -> bool:
    op = instr.op
    if op is ops.CALL or op.extended_set:
        return True
    encoding = core_encoding(op.opcode) if op.traits & PASS_THROUGH else None
    return encoding is not None and encoding.has_result


def _is_made_per_block(handle: Instr) -> bool:
    if handle.op is ops.LOAD:
        return pointer_type(handle.operands[0]).mode == spv.StorageClass.UniformConstant
    return handle.op is ops.SAMPLED_IMAGE


def _is_chain_end(deref: Instr) -> bool:
    return bool(deref.decorations) or not all(is_step(user) for user in deref.users())


def _fixed_length(type: Type) -> int:
    if type.kind == types.ARRAY_KIND and not type.length:
        raise WriteError("an array whose length is not fixed cannot be taken element by element")
    if type.leaves > MAX_PARTS:
        raise WriteError(f"a value to take apart has more parts than the limit of {MAX_PARTS:,}")
    return type.length
