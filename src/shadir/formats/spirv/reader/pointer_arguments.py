"""Calls that pass a pointer of another storage class or layout than the parameter has.

DXC declares every pointer parameter as `Function`, and passes shared memory, statics and parts of
buffers for it. In the IR a pointer's type always names its true storage class, so such a call goes
to a copy of its callee that is specialised to the types of the arguments.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.call_graph import CallGraph, root_functions
from shadir.errors import InputError, UnsupportedError
from shadir.grammar import spv
from shadir.ir import flags, ops, types
from shadir.ir.decorations import without
from shadir.ir.derefs import is_step, pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.clone import Cloner
from shadir.ir.instructions import Instr
from shadir.ir.op import STRUCTURE
from shadir.ir.shader import Function, Shader
from shadir.ir.typecheck import type_error
from shadir.ir.types import PointerType, Type
from shadir.ir.values import Value

# Each level of calls can double the number of copies.
_MAX_COPIED_INSTRUCTIONS: Final = 1_000_000


def can_specialize(call: Instr) -> bool:
    """Whether all that is wrong with a call is the storage class or the layout behind a pointer."""
    callee, arguments = call.operands[0], call.operands[1:]
    if not isinstance(callee, Function) or callee.shader.is_kernel:
        return False
    if call.type is not callee.type or len(arguments) != len(callee.params):
        return False
    return all(_may_stand_for(arguments[each.index].type, each.type) for each in callee.params)


def _may_stand_for(given: Type, wanted: Type) -> bool:
    if not isinstance(given, PointerType) or not isinstance(wanted, PointerType):
        return given is wanted
    return given.plain == wanted.plain and types.same_shape(given.pointee, wanted.pointee)


def specialize_callees(shader: Shader) -> None:
    specializer = _Specializer(shader)
    called = [function for function in shader.functions if function.use_count]
    for function in shader.functions:  # The copies join this list.
        for call in function.instructions_of(ops.CALL):
            specializer.retarget(call)
    # One that has lost its calls may be invalid as declared, say by an atomic on its parameter.
    removable = set(called + list(specializer.originals)).difference(root_functions(shader))
    for function in reversed(CallGraph(shader).bottom_up):
        if function in removable and not function.use_count:
            function.retire()
    shader.drop_retired_functions()


class _Specializer:
    def __init__(self, shader: Shader) -> None:
        self.originals: dict[Function, Function] = {}
        self._shader = shader
        self._copies: dict[tuple[Function, tuple[Type, ...]], Function] = {}
        self._copied = 0

    def retarget(self, call: Instr) -> None:
        callee = call.operands[0]
        assert isinstance(callee, Function)
        given = tuple([argument.type for argument in call.operands[1:]])
        if given == _signature(callee):
            return
        original = self.originals.get(callee, callee)
        if given == _signature(original):
            call.set_operand(0, original)
            return
        if (original, given) not in self._copies:
            self._copies[original, given] = self._copy(original, given)
        call.set_operand(0, self._copies[original, given])

    def _copy(self, original: Function, given: tuple[Type, ...]) -> Function:
        if original.is_imported:
            raise InputError("an imported function is passed a pointer of the wrong type")
        self._copied += len(original.instructions())
        if self._copied > _MAX_COPIED_INSTRUCTIONS:
            raise InputError(
                "copying functions for the storage classes of their arguments would pass "
                f"the limit of {_MAX_COPIED_INSTRUCTIONS:,} instructions"
            )
        cloner = Cloner()
        copy = cloner.signature(original, self._shader)
        cloner.body(original, copy)
        copy.debug = original.debug
        copy.flags &= ~flags.PINNED
        copy.decorations = without(copy.decorations, spv.Decoration.LinkageAttributes)
        self.originals[copy] = original
        _retype_params(copy, given)
        return copy


def _signature(function: Function) -> tuple[Type, ...]:
    return tuple([param.type for param in function.params])


def _retype_params(function: Function, given: tuple[Type, ...]) -> None:
    builder = Builder(function)
    retyped: list[Value] = [each for each in function.params if each.type is not given[each.index]]
    for param in function.params:
        param.type = given[param.index]
    for pointer in retyped:
        for user in pointer.users():
            if user.op is ops.MOV or user.op is ops.DEREF_PTR_AS_ARRAY:
                user.type = pointer.type
                retyped.append(user)
            elif is_step(user):
                whole = pointer_type(pointer)
                part = whole.pointee.element_type(user.literals[0] if user.literals else 0)
                user.type = types.pointer(part, whole.mode)
                retyped.append(user)
            elif user.op is not ops.CALL:
                _adapt(builder, user, pointer)


def _adapt(builder: Builder, user: Instr, pointer: Value) -> None:
    """Fix an access whose pointer has a new type. Values keep their old layout."""
    pointee = pointer_type(pointer).pointee
    if user.op is ops.LOAD and user.type is not pointee:
        converted = builder.move_after(user).emit(ops.RELAYOUT, user.type, [])
        user.replace_uses(converted)
        user.type, user.replaced_by = pointee, None
        converted.set_operands([user])
    elif user.op is ops.STORE and user.operands[0] is pointer:
        value = user.operands[1]
        if value.type is not pointee:
            user.set_operand(1, builder.move_before(user).emit(ops.RELAYOUT, pointee, [value]))
    escapes = user.type.kind == types.POINTER_KIND and user.op not in (ops.LOAD, ops.TEXEL_POINTER)
    if escapes or user.op is ops.RETURN or user.op.traits & STRUCTURE or type_error(user):
        raise UnsupportedError(
            "a pointer that is not of its parameter's type is stored, returned or chosen"
        )
