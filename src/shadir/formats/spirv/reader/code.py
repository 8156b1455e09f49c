"""The instructions inside a basic block."""

from __future__ import annotations

from typing import Final

from shadir.formats.spirv.encodings import Encoding
from shadir.formats.spirv.reader.declarations import read_variable
from shadir.formats.spirv.reader.scope import ModuleScope
from shadir.grammar import spv
from shadir.ir import decorations, flags, ops, types
from shadir.ir.debug import NOWHERE, Location, Note
from shadir.ir.derefs import is_step, pointer_type
from shadir.ir.instructions import Block, Instr
from shadir.ir.native_int import i64
from shadir.ir.op import ANYTHING, NO_SPECULATE, PASS_THROUGH, Op, pass_through
from shadir.ir.placement import ALIAS_SCOPES
from shadir.ir.shader import Function
from shadir.ir.typecheck import is_void_call, takes_anything, type_error
from shadir.ir.types import PointerType, StructType, Type
from shadir.ir.values import NO_LITERALS, Constant, Value, Variable, holds_data, pin_functions

_SPAN_OPERANDS: Final = 5
_SCOPE_OPERANDS: Final = 2


class CodeReader:
    """Appends instructions to `block`, and knows the ids that are local to one function."""

    def __init__(self, scope: ModuleScope, function: Function) -> None:
        self.scope = scope
        self.words = scope.words
        self.word = scope.words.all
        self.function = function
        self.block: Block = function.body
        self.loc: Location | None = None
        self._inherited: Location | None = None
        self.values = scope.local_values
        self.values.clear()
        self._notes: list[Note] | None = None
        self._has_alias_scopes = (
            spv.Capability.MemoryAccessAliasingINTEL in scope.shader.capabilities
        )
        # Whether an operand of the current instruction is a function or a type. Few ops allow it.
        self._saw_function_or_type = False
        # Instructions with an operand from elsewhere in the tree, which may not dominate them.
        self.cross_block_users: list[Instr] = []

    def operand(self, at: i64, id: i64) -> Value:
        value = self.values.get(id)
        if value is None:
            value = self.scope.value(at, id)
            if isinstance(value, Variable):
                value = self._deref(value)
                self.values.put(id, value)
            elif not holds_data(value):
                self._saw_function_or_type = True
        return value

    def data(self, at: i64, id: i64) -> Value:
        """An operand that must hold data."""
        value = self.operand(at, id)
        if self._saw_function_or_type or value.type is types.VOID:
            raise self.words.error(at, f"%{id} is a function, a type or void")
        return value

    def define(self, at: i64, id: i64, value: Value) -> None:
        if not self.values.put(id, value):
            raise self.scope.redefined(at, id)

    def append(self, instr: Instr) -> Instr:
        instr.loc = self.loc
        if self._notes is not None:
            instr.notes, self._notes = self._notes, None
        self.block.append(instr)
        for operand in instr.operands:
            tree_block = operand.block if isinstance(operand, Instr) else self.block
            if tree_block is not self.block and tree_block is not self.function.body:
                self.cross_block_users.append(instr)
                break
        return instr

    def read_range(self, at: i64, end: i64) -> None:
        """Read a basic block. It goes on from `loc` until it gives a location of its own."""
        word = self.word
        self._inherited = self.loc
        while at < end:
            first: i64 = word[at]
            opcode = first & 0xFFFF
            if opcode == spv.Op.AccessChain or opcode == spv.Op.InBoundsAccessChain:
                self._access_chain(opcode, at, at + 4)
            elif opcode == spv.Op.ExtInst or opcode == spv.Op.ExtInstWithForwardRefsKHR:
                self._extended(at)
            elif opcode == spv.Op.Variable:
                self._variable(at)
            elif opcode == spv.Op.Line or opcode == spv.Op.NoLine:
                self._line(opcode, at)
            elif opcode == spv.Op.PtrAccessChain or opcode == spv.Op.InBoundsPtrAccessChain:
                self._access_chain(opcode, at, at + 5)
            elif opcode == spv.Op.Undef:
                type = self.scope.type(at, word[at + 1])
                self.define(at, word[at + 2], self.scope.shader.constants.undef(type))
            elif opcode != spv.Op.Phi and opcode != spv.Op.Nop:
                self.instruction(at)
            at += first >> 16

    def instruction(self, at: i64) -> None:
        encoding = self.words.encoding(at)
        if not encoding.may_be_code:
            raise self.words.error(at, "it cannot stand inside a function")
        self._decode(encoding.op, encoding, at, at + encoding.head, encoding.has_result)

    def _decode(self, op: Op, encoding: Encoding, at: i64, start: i64, has_result: bool) -> None:
        word = self.word
        end = at + (word[at] >> 16)
        literals = NO_LITERALS
        ids_end = min(end, start + encoding.leading_ids)
        if encoding.simple or ids_end == end:
            operands = [self.operand(at, word[index]) for index in range(start, ids_end)]
            if ids_end < end:
                literals = (word[ids_end],) if ids_end + 1 == end else tuple(word[ids_end:end])
        else:
            split = self.words.split(at, start, encoding.letters, encoding.repeated)
            operands, literals = [self.operand(at, id) for id in split.ids], tuple(split.literals)
        type = self.scope.type(at, word[at + 1]) if has_result else types.VOID
        if self._has_alias_scopes and any(
            operand.op.opcode in ALIAS_SCOPES for operand in operands
        ):
            op = pass_through(op.opcode)  # No row takes such an operand.
        instr = Instr(op, type, operands, literals)
        if self._saw_function_or_type:
            self._check_data(at, instr)
        if op.traits & PASS_THROUGH:
            pin_functions(operands)
            if any(is_void_call(operand) for operand in operands):
                raise self.words.unsupported(at, "it names a call that gives no value")
        elif self.scope.unmodelled:
            self._hide_unmodelled(instr)
        if type.kind == types.POINTER_KIND and _is_cast(instr):
            instr.op = ops.DEREF_CAST
        self._check(at, instr)
        if (
            instr.op is ops.LOAD
            and self.scope.annotations.has_unreadable
            and _is_unreadable(operands[0])
        ):
            # It is undefined, and GLSL lets it pass only in some places. Moved or shared, it might
            # not compile again from SPIRV-Cross's translation.
            instr.flags |= flags.PINNED
        self.append(instr)
        if has_result:
            self.define(at, word[at + 2], instr)
            self.scope.annotate(word[at + 2], instr)

    def _check_data(self, at: i64, instr: Instr) -> None:
        self._saw_function_or_type = False
        for index, operand in enumerate(instr.operands):
            if not holds_data(operand) and not takes_anything(instr.op, index):
                raise self.words.error(at, f"operand {index + 1} is a function or a type")

    def _check(self, at: i64, instr: Instr) -> None:
        problem = type_error(instr)
        if problem is not None and _interpolates_value(instr):
            # As glslang writes it for HLSL. The pass `legalize` finds the input that is meant.
            copy = self._deref(self.function.add_local(instr.type))
            self.append(Instr(ops.STORE, types.VOID, [copy, instr.operands[0]]))
            instr.set_operand(0, copy)
            problem = type_error(instr)
        elif problem is not None and instr.op is ops.CALL:
            from shadir.formats.spirv.reader.pointer_arguments import can_specialize

            if can_specialize(instr):
                self.scope.has_mismatched_pointers, problem = True, None
        elif problem is not None and _is_relaxed_struct_store(instr):
            wanted = pointer_type(instr.operands[0]).pointee
            instr.set_operand(1, self.append(Instr(ops.RELAYOUT, wanted, [instr.operands[1]])))
            problem = type_error(instr)
        if problem is not None:
            raise self.words.error(at, problem)

    def _hide_unmodelled(self, instr: Instr) -> None:
        """Keep passes from computing with types that we do not model or the device only stores."""
        op = instr.op
        if op is ops.CALL or op.terminates:
            return
        if op is ops.LOAD or op is ops.STORE or op is ops.COPY:
            storage_only = self.scope.storage_only
            pointers = instr.operands[: 2 if op is ops.COPY else 1]
            for pointer in [operand.type for operand in pointers]:
                if pointer.kind == types.OPAQUE_KIND:
                    instr.op = pass_through(op.opcode)
                elif isinstance(pointer, PointerType) and pointer.pointee in storage_only:
                    instr.flags |= flags.PINNED
            return
        unmodelled = self.scope.unmodelled
        if instr.type in unmodelled or any(each.type in unmodelled for each in instr.operands):
            instr.op = pass_through(
                op.opcode, op.extended_set, NO_SPECULATE if op.pure else ANYTHING
            )

    def _access_chain(self, opcode: i64, at: i64, start: i64) -> None:
        word = self.word
        result = self.scope.type(at, word[at + 1])
        deref = base = self.data(at, word[at + 3])
        indices = [self.data(at, word[index]) for index in range(start, self.words.end(at))]
        if self.scope.unmodelled and _enters_opaque(base.type, indices):
            self.instruction(at)
            return
        in_bounds = opcode == spv.Op.InBoundsAccessChain or opcode == spv.Op.InBoundsPtrAccessChain
        if start > at + 4:
            operands = [base, self.data(at, word[at + 4])]
            deref = self._step(at, Instr(ops.DEREF_PTR_AS_ARRAY, base.type, operands), in_bounds)
        for index in indices:
            deref = self._step(at, self._child(at, deref, index), in_bounds)
        if deref.type is not result:
            if not _differ_in_stride(deref.type, result):
                raise self.words.error(at, "its result type is not that of the part it names")
            if deref is base:
                deref = self.append(Instr(ops.DEREF_CAST, result, [base]))
            deref.type = result
        self.define(at, word[at + 2], deref)
        if deref is not base:
            self.scope.annotate(word[at + 2], deref)

    def _child(self, at: i64, parent: Value, index: Value) -> Instr:
        pointer = parent.type
        if not isinstance(pointer, PointerType) or not pointer.pointee.kind & types.COMPOSITE_KINDS:
            raise self.words.error(at, "it indexes something that has no parts")
        if pointer.pointee.kind != types.STRUCT_KIND:
            type = types.pointer(pointer.pointee.element_type(0), pointer.mode)
            return Instr(ops.DEREF_ELEMENT, type, [parent, index])
        if not isinstance(index, Constant) or index.bits >= pointer.pointee.length:
            raise self.words.error(at, "an index is not the number of a member")
        type = types.pointer(pointer.pointee.element_type(index.bits), pointer.mode)
        return Instr(ops.DEREF_MEMBER, type, [parent], (index.bits,))

    def _step(self, at: i64, deref: Instr, in_bounds: bool) -> Instr:
        if in_bounds:
            deref.flags = flags.IN_BOUNDS
        if deref.op is not ops.DEREF_MEMBER:
            self._check(at, deref)
        return self.append(deref)

    def _variable(self, at: i64) -> None:
        variable = read_variable(self.scope, at)
        if variable.mode != spv.StorageClass.Function:
            raise self.words.error(at, "a global variable stands inside a function")
        self.function.locals.append(variable)
        self.define(at, self.word[at + 2], self._deref(variable))

    def _deref(self, variable: Variable) -> Instr:
        """The function's one deref of a variable, which stands at the top to dominate every use."""
        deref = Instr(ops.DEREF_VAR, variable.type, [variable])
        self.function.body.insert(deref, self.function.body.first)
        return deref

    def _line(self, opcode: i64, at: i64) -> None:
        old, word = self.loc or NOWHERE, self.word
        if opcode == spv.Op.NoLine:
            self.loc = Location(None, 0, 0, old.span, old.scope)
        else:
            file = self.scope.debug_operand(at, word[at + 1])
            self.loc = Location(file, word[at + 2], word[at + 3], old.span, old.scope)

    def _extended(self, at: i64) -> None:
        encoding = self.scope.extended_encoding(at)
        if encoding.op.extended_set == self.scope.shader.debug_set:
            self._debug(encoding.op, at)
        else:
            self._decode(encoding.op, encoding, at, at + 5, True)

    def _debug(self, op: Op, at: i64) -> None:
        old, number = self.loc or NOWHERE, op.opcode
        ids = self.word[at + 5 : self.words.end(at)]
        if number == spv.DebugInfo.DebugDeclare or number == spv.DebugInfo.DebugValue:
            self._note(op, ids)
            return
        if number == spv.DebugInfo.DebugFunctionDefinition and ids:
            self.function.debug = self.scope.debug_operand(at, ids[0])
            return
        # A later revision may add operands, and those may be local values.
        known = ids[: _SPAN_OPERANDS if number == spv.DebugInfo.DebugLine else _SCOPE_OPERANDS]
        operands = tuple([self.scope.debug_operand(at, id) for id in known])
        if number == spv.DebugInfo.DebugScope or number == spv.DebugInfo.DebugNoScope:
            if old is self._inherited and old.scope and old.scope[1:] != operands[1:]:
                old = NOWHERE  # The line was one of another inlined call.
            self.loc = Location(old.file, old.line, old.column, old.span, operands)
        elif number == spv.DebugInfo.DebugLine or number == spv.DebugInfo.DebugNoLine:
            self.loc = Location(old.file, old.line, old.column, operands, old.scope)
        else:
            raise self.words.unsupported(at, f"{op.name} stands inside a function")

    def _note(self, op: Op, ids: list[int]) -> None:
        operands = []
        for id in ids:
            value = self.values.get(id) or self.scope.values.get(id)
            if value is None:
                return  # It describes something in code that never runs.
            operands.append(value.operands[0] if value.op is ops.DEREF_VAR else value)
        if len(operands) >= 3:
            self._notes = self._notes or []
            self._notes.append(Note(op, operands, self.loc))


def _is_cast(instr: Instr) -> bool:
    return instr.op is ops.BITCAST and instr.operands[0].type.kind == types.POINTER_KIND


def _is_unreadable(deref: Value) -> bool:
    """Whether it lies in a buffer, or a member of one, that is declared `NonReadable`."""
    mode = pointer_type(deref).mode
    if mode != spv.StorageClass.StorageBuffer and mode != spv.StorageClass.Uniform:
        return False
    while is_step(deref) or deref.op is ops.DEREF_VAR:
        parent = deref.operands[0]
        present, whole = parent.decorations, pointer_type(parent).pointee
        if deref.op is ops.DEREF_MEMBER and isinstance(whole, StructType):
            present = whole.members[deref.literals[0]].decorations
        if decorations.has(present, spv.Decoration.NonReadable):
            return True
        deref = parent
    return False


def _interpolates_value(instr: Instr) -> bool:
    op = instr.op
    if op is ops.INTERP_CENTROID or op is ops.INTERP_SAMPLE or op is ops.INTERP_OFFSET:
        return instr.operands[0].type is instr.type
    return False


def _is_relaxed_struct_store(instr: Instr) -> bool:
    """Whether it stores one struct type as another, as `--relax-struct-store` allows."""
    if instr.op is not ops.STORE or instr.operands[1].type.kind != types.STRUCT_KIND:
        return False
    pointer, stored = instr.operands[0].type, instr.operands[1].type
    return isinstance(pointer, PointerType) and types.same_shape(pointer.pointee, stored)


def _differ_in_stride(a: Type, b: Type) -> bool:
    if not isinstance(a, PointerType) or not isinstance(b, PointerType):
        return False
    return a.pointee is b.pointee and a.mode == b.mode


def _enters_opaque(base: Type, indices: list[Value]) -> bool:
    type = base.pointee if isinstance(base, PointerType) else base
    for index in indices:
        if not type.kind & types.COMPOSITE_KINDS:
            return type.kind == types.OPAQUE_KIND
        member = index.bits if isinstance(index, Constant) else 0
        if type.kind == types.STRUCT_KIND and member >= type.length:
            return False
        type = type.element_type(member)
    return False
