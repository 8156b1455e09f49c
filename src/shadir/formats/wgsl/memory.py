"""Variables, and the instructions that reach memory."""

from __future__ import annotations

from typing import Final

from shadir.formats.wgsl.context import Context, Printer
from shadir.formats.wgsl.layout import BUFFER_MODES, WORD, is_uniform
from shadir.formats.wgsl.refusal import NotExpressible
from shadir.formats.wgsl.relayout import relaid
from shadir.formats.wgsl.shared_memory import atomic_paths, is_written
from shadir.formats.wgsl.syntax import Snippet, assignment, call, element, member, swizzle, unary
from shadir.grammar import name_of, spv
from shadir.ir import decorations, ops, types
from shadir.ir.derefs import constant_index, is_step, pointer_type, variable_of
from shadir.ir.layouts import round_up
from shadir.ir.op import Op
from shadir.ir.shader import Shader
from shadir.ir.types import ArrayType
from shadir.ir.values import Value, Variable

Mode = spv.StorageClass

_SPACES: Final = {Mode.Function: "", Mode.Private: "private", Mode.Workgroup: "workgroup"}
# In bytes. No element of a runtime array lies past it.
_LARGEST_BUFFER: Final = (1 << 31) - 1


def suggested_name(variable: Variable) -> str:
    """A block with no name is called after its struct."""
    if variable.name or variable.mode not in BUFFER_MODES:
        return variable.name
    name = variable.data_type.name
    return name.lower() if name.isupper() else name[:1].lower() + name[1:]


def declare(context: Context, variable: Variable) -> str:
    """The declaration of a named variable that is no handle, input or output."""
    space, type, atomics = address_space(variable), variable.data_type, atomic_paths(variable)
    if variable.mode == Mode.Workgroup and _is_overlaid(context, variable):
        raise NotExpressible("blocks that share workgroup memory", variable)
    if variable.mode == Mode.Workgroup and isinstance(type, ArrayType) and type.spec_length:
        held = context.types.with_atomics(type.element, atomics)
        spelt = f"array<{held}, {context.named[type.spec_length]}>"
    else:
        spelt = context.types.with_atomics(type, atomics)
    # Workgroup memory can only start as zeros, and in WGSL it always does.
    initial = None if variable.mode == Mode.Workgroup else variable.initializer
    if isinstance(initial, Variable):
        raise NotExpressible("pointer that is chosen, kept or passed", variable)
    value = "" if initial is None else f" = {context.expression(initial).text}"
    keyword = f"var<{space}>" if space else "var"
    return f"{binding_of(variable)}{keyword} {context.named[variable]}: {spelt}{value};"


def _is_overlaid(context: Context, variable: Variable) -> bool:
    if not decorations.has(variable.data_type.decorations, spv.Decoration.Block):
        return False
    shared = [each for each in context.shader.variables if each.mode == Mode.Workgroup]
    return sum([each.use_count > 0 for each in shared]) > 1


def binding_of(variable: Variable) -> str:
    binding = decorations.number(variable.decorations, spv.Decoration.Binding)
    group = decorations.number(variable.decorations, spv.Decoration.DescriptorSet)
    return "" if binding is None else f"@group({group or 0}) @binding({binding}) "


def address_space(variable: Variable) -> str:
    """With its access mode. A buffer that the code only reads is `read`, however it is declared."""
    if variable.mode in _SPACES:
        return _SPACES[variable.mode]
    if variable.mode not in BUFFER_MODES:
        raise NotExpressible(f"{name_of(Mode, variable.mode)} memory", variable)
    if is_uniform(variable):
        return "uniform"
    is_writable = is_written(variable) or atomic_paths(variable)
    return "storage, read_write" if is_writable else "storage, read"


def least_size(context: Context, variable: Variable) -> int:
    """The bytes that a buffer or a workgroup variable takes, with one element in an open array."""
    return round_up(context.layout.size(variable.data_type), WORD)


def read_only_buffers(shader: Shader) -> set[Value]:
    """WebGPU lets no writable binding overlap another, so these stay the same while it runs."""
    buffers = [each for each in shader.variables if each.mode in BUFFER_MODES]
    return {each for each in buffers if not address_space(each).endswith("read_write")}


def never_changes(deref: Value, read_only: set[Value]) -> bool:
    """Whether a load through it gives the same value wherever it stands."""
    mode = pointer_type(deref).mode
    if mode not in BUFFER_MODES:
        return mode == Mode.Input or mode == Mode.UniformConstant
    return variable_of(deref) in read_only


def reference(context: Context, deref: Value) -> Snippet:
    """The memory that a deref or a pointer parameter names."""
    if not deref.op.is_deref:
        context.type_of(deref)  # Refuses all but a function's own memory.
    pointer = context.expression(deref)
    return unary("*", pointer) if deref.op is ops.PARAM else pointer


def pointer(context: Context, deref: Value) -> Snippet:
    named = context.expression(deref)
    return named if deref.op is ops.PARAM else unary("&", named)


def step_into(context: Context, parent: Snippet, step: Value, index: Snippet | None) -> Snippet:
    """The part of `parent` that a step names, with `index` in the place of a computed one."""
    whole, number = pointer_type(step.operands[0]).pointee, constant_index(step)
    if number is None:
        return element(parent, index or context.expression(step.operands[1]))
    if step.op is ops.DEREF_MEMBER:
        return member(parent, context.types.member(whole, number))
    # WGSL rejects a constant that is out of bounds, even where it never runs.
    count = whole.length or _LARGEST_BUFFER // context.layout.stride(whole.element_type(0))
    number = max(0, min(number, count - 1))
    if whole.kind == types.VECTOR_KIND:
        return swizzle(parent, [number])
    return element(parent, Snippet(str(number)))


def _variable(context: Context, deref: Value) -> Snippet:
    return context.expression(deref.operands[0])


def _step(context: Context, deref: Value) -> Snippet:
    return step_into(context, reference(context, deref.operands[0]), deref, None)


def _load(context: Context, load: Value) -> Snippet:
    return reference(context, load.operands[0])


def _written(context: Context, deref: Value) -> str:
    variable = variable_of(deref)
    if variable is not None and is_uniform(variable):
        raise NotExpressible("writable uniform buffer")
    return reference(context, deref).text


def _store(context: Context, store: Value) -> Snippet:
    target, value = store.operands[:2]
    return Snippet(assignment(_written(context, target), context.expression(value)))


def _copy(context: Context, copy: Value) -> Snippet:
    target, source = copy.operands[:2]
    own, wanted = pointer_type(source).pointee, pointer_type(target).pointee
    value = relaid(context, reference(context, source), own, wanted)
    return Snippet(f"{_written(context, target)} = {value.text}")


def _relayout(context: Context, instr: Value) -> Snippet:
    (value,) = instr.operands
    return relaid(context, context.expression(value), value.type, instr.type)


def _array_length(context: Context, instr: Value) -> Snippet:
    (block,) = instr.operands
    name = context.types.member(pointer_type(block).pointee, instr.literals[0])
    length = call("arrayLength", [unary("&", member(reference(context, block), name))])
    return context.converted(length, types.U32, instr.type)


def _call(context: Context, instr: Value) -> Snippet:
    callee, *operands = instr.operands
    if any(map(is_step, operands)):
        raise NotExpressible("pointer to a part of a variable as an argument", instr)
    arguments = [
        pointer(context, each) if each.type.kind == types.POINTER_KIND else context.expression(each)
        for each in operands
    ]
    return call(context.named[callee], arguments)


def _address(context: Context, instr: Value) -> Snippet:
    raise NotExpressible("buffer device address", instr)


PRINTERS: Final[dict[Op, Printer]] = {
    ops.DEREF_VAR: _variable,
    ops.DEREF_MEMBER: _step,
    ops.DEREF_ELEMENT: _step,
    ops.LOAD: _load,
    ops.STORE: _store,
    ops.COPY: _copy,
    ops.RELAYOUT: _relayout,
    ops.ARRAY_LENGTH: _array_length,
    ops.CALL: _call,
    ops.INT_TO_PTR: _address,
    ops.PTR_TO_INT: _address,
}
