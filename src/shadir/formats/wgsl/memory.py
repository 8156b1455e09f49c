"""Variables, and the instructions that reach memory."""

from __future__ import annotations

from typing import Final

from shadir.analysis.interface import execution_modes, local_size_of
from shadir.analysis.spec_constants import SpecEvaluator
from shadir.formats.wgsl.context import Context, Printer
from shadir.formats.wgsl.refusal import NotExpressible
from shadir.formats.wgsl.syntax import Snippet, assignment, call, element, member, swizzle, unary
from shadir.grammar import name_of, spv
from shadir.ir import decorations, ops, types
from shadir.ir.derefs import constant_index, pointer_type
from shadir.ir.layouts import Declared, Std430, round_up
from shadir.ir.op import Op
from shadir.ir.shader import EntryPoint
from shadir.ir.values import Value, Variable

Mode = spv.StorageClass

_SPACES: Final = {
    Mode.Function: "",
    Mode.Private: "<private>",
    Mode.Workgroup: "<workgroup>",
    Mode.Uniform: "<uniform>",
    Mode.StorageBuffer: "<storage, read_write>",
}


def declare_overrides(context: Context) -> list[str]:
    """Name the specialisation constants."""
    return []


def declare(context: Context, variable: Variable) -> str:
    """The declaration of a named variable that is no handle, input or output."""
    space = _SPACES.get(variable.mode)
    if space is None:
        raise NotExpressible(f"{name_of(Mode, variable.mode)} memory", variable)
    initial = variable.initializer
    value = "" if initial is None else f" = {context.expression(initial).text}"
    type = context.types.name(variable.data_type)
    return f"{binding_of(variable)}var{space} {context.named[variable]}: {type}{value};"


def binding_of(variable: Variable) -> str:
    binding = decorations.number(variable.decorations, spv.Decoration.Binding)
    group = decorations.number(variable.decorations, spv.Decoration.DescriptorSet)
    return "" if binding is None else f"@group({group or 0}) @binding({binding}) "


def address_space(variable: Variable) -> str:
    """Of a buffer, with its access mode."""
    return _SPACES[variable.mode].strip("<>")


def least_size(context: Context, variable: Variable) -> int:
    """The bytes that a buffer or a workgroup variable takes, with one element in an open array."""
    layout = Std430() if variable.mode == Mode.Workgroup else Declared()
    return round_up(
        layout.with_lengths(lambda array: array.length or 1).size(variable.data_type), 4
    )


def workgroup_size(context: Context, entry: EntryPoint) -> str:
    constants = SpecEvaluator(context.shader)
    size = local_size_of(context.shader, entry.model, execution_modes(entry, constants), constants)
    return f"@workgroup_size({', '.join(map(str, size))})"


def never_changes(deref: Value) -> bool:
    """Whether a load through it gives the same value wherever it stands."""
    return pointer_type(deref).mode in (Mode.Input, Mode.Uniform, Mode.UniformConstant)


def reference(context: Context, deref: Value) -> Snippet:
    """The memory that a deref or a pointer parameter names."""
    pointer = context.expression(deref)
    return unary("*", pointer) if deref.op is ops.PARAM else pointer


def pointer(context: Context, deref: Value) -> Snippet:
    named = context.expression(deref)
    return named if deref.op is ops.PARAM else unary("&", named)


def _variable(context: Context, deref: Value) -> Snippet:
    return context.expression(deref.operands[0])


def _member(context: Context, deref: Value) -> Snippet:
    parent = deref.operands[0]
    name = context.types.member(pointer_type(parent).pointee, deref.literals[0])
    return member(reference(context, parent), name)


def _element(context: Context, deref: Value) -> Snippet:
    parent, index = deref.operands[0], constant_index(deref)
    whole = pointer_type(parent).pointee
    if whole.kind == types.VECTOR_KIND and index is not None and 0 <= index < whole.length:
        return swizzle(reference(context, parent), [index])
    place = context.expression(deref.operands[1]) if index is None else Snippet(str(index))
    return element(reference(context, parent), place)


def _load(context: Context, load: Value) -> Snippet:
    return reference(context, load.operands[0])


def _store(context: Context, store: Value) -> Snippet:
    target, value = store.operands
    return Snippet(assignment(reference(context, target).text, context.expression(value)))


def _call(context: Context, instr: Value) -> Snippet:
    arguments = [
        pointer(context, each) if each.type.kind == types.POINTER_KIND else context.expression(each)
        for each in instr.operands[1:]
    ]
    return call(context.named[instr.operands[0]], arguments)


PRINTERS: Final[dict[Op, Printer]] = {
    ops.DEREF_VAR: _variable,
    ops.DEREF_MEMBER: _member,
    ops.DEREF_ELEMENT: _element,
    ops.LOAD: _load,
    ops.STORE: _store,
    ops.CALL: _call,
}
