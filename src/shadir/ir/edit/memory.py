"""Edits of loads, stores, derefs and variables that several families of passes share."""

from __future__ import annotations

from typing import Final

from shadir.grammar import numbers, spv
from shadir.ir import flags, ops, types
from shadir.ir.constants import is_known
from shadir.ir.derefs import constant_index, derefs_of, is_step, pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Instr
from shadir.ir.shader import Shader
from shadir.ir.types import ArrayType, Type
from shadir.ir.values import Constant, Value, Variable

ALL_MODES: Final = frozenset(numbers(spv.StorageClass).values())
TEMPORARY_MODES: Final = frozenset([spv.StorageClass.Function, spv.StorageClass.Private])
# Those that neither the host nor another stage can see.
INTERNAL_MODES: Final = TEMPORARY_MODES | {spv.StorageClass.Workgroup}


def remove_unused_derefs(deref: Value) -> None:
    """Remove a chain from its end, up to the first deref that something else uses."""
    while isinstance(deref, Instr) and deref.op.is_deref and not deref.use_count:
        parent = deref.operands[0]
        deref.remove()
        deref = parent


def remove_dead_derefs(variable: Variable) -> None:
    """Remove the derefs of a variable that lead to no access."""
    for deref in reversed(derefs_of(variable)):
        remove_unused_derefs(deref)


def remove_access(access: Instr) -> None:
    """Remove a load, store or copy, with the derefs that only it used."""
    target = access.operands[0]
    source = access.operands[1] if access.op is ops.COPY else target
    access.remove()
    remove_unused_derefs(target)
    remove_unused_derefs(source)


def replace_load(load: Instr, value: Value) -> None:
    load.replace_uses(value)
    remove_access(load)


def delete_variable(variable: Variable) -> None:
    """Delete a variable. It stays on its list until `without_deleted` drops all such at once."""
    variable.op = ops.REMOVED


def without_deleted(variables: list[Variable]) -> list[Variable]:
    return [variable for variable in variables if variable.op is ops.VARIABLE]


def follow_deref(builder: Builder, parent: Value, step: Value) -> Instr:
    """The deref that goes from `parent` the way that `step` goes from its own."""
    if step.op is ops.DEREF_MEMBER:
        return builder.member(parent, step.literals[0])
    if step.op is ops.DEREF_WILDCARD:
        return builder.wildcard(parent)
    return builder.element(parent, step.operands[1])


def follow_derefs(builder: Builder, deref: Value, steps: list[Value]) -> Value:
    for step in steps:
        deref = follow_deref(builder, deref, step)
    return deref


def constant_path(type: Type, steps: list[Value]) -> tuple[int, ...] | None:
    """The indices of steps into a type, if each is constant and sure to be in range."""
    indices = []
    for step in steps:
        index = constant_index(step)
        if index is None or not 0 <= index < type.length:
            return None
        indices.append(index)
        type = type.element_type(index)
    return tuple(indices)


def part_of(builder: Builder, whole: Value, path: tuple[int, ...]) -> Value:
    """A part of a value, with no instruction where it is at hand."""
    for level in range(len(path)):
        if is_known(whole):
            whole = builder.constants.element(whole, path[level])
        elif whole.op is ops.CONSTRUCT and len(whole.operands) == whole.type.length:
            whole = whole.operands[path[level]]
        else:
            rest = path[level:] if level else path
            return builder.emit(ops.EXTRACT, types.type_at(whole.type, rest), [whole], rest)
    return whole


def component_of(builder: Builder, vector: Value, index: Value) -> Value:
    if isinstance(index, Constant) and 0 <= index.signed < vector.type.length:
        return part_of(builder, vector, (index.signed,))
    return builder.emit(ops.EXTRACT_DYNAMIC, vector.type.scalar, [vector, index])


def deref_at(builder: Builder, deref: Value, path: tuple[int, ...]) -> Value:
    for index in path:
        deref = builder.child(deref, index)
    return deref


def retarget_derefs(derefs: list[Instr], variable: Variable) -> None:
    """Make a variable's derefs name another of the same data type, in any mode."""
    for deref in derefs:
        deref.type = types.pointer(pointer_type(deref).pointee, variable.mode)
        if deref.op is ops.DEREF_VAR:
            deref.set_operand(0, variable)


def parent_deref(deref: Value) -> Value:
    """A deref's parent, made fit to be accessed in its place."""
    parent = deref.operands[0]
    if is_step(parent):
        parent.flags |= deref.flags & flags.NON_UNIFORM
    return parent


def touches_modes(copy: Instr, modes: frozenset[int]) -> bool:
    target, source = copy.operands[0], copy.operands[1]
    return pointer_type(target).mode in modes or pointer_type(source).mode in modes


def replace_variable(shader: Shader, old: Variable, new: list[Variable]) -> None:
    """Remove an unused variable. Entry points that listed it list the new ones."""
    delete_variable(old)
    shader.variables = without_deleted(shader.variables)
    for entry in shader.entry_points:
        if old in entry.interface:
            kept: list[Value] = [each for each in entry.interface if each is not old]
            entry.interface = list(dict.fromkeys([*kept, *new]))


def array_like(shader: Shader, array: ArrayType, element: Type) -> Type:
    """An array as long as another."""
    if array.spec_length is not None:
        return shader.constants.spec_array(element, array.spec_length)
    return types.array(element, array.length)
