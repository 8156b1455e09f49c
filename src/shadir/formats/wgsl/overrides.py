"""Specialisation constants as `override`s, and the sizes that are computed from them."""

from __future__ import annotations

import math
from typing import Final

from shadir.analysis.spec_constants import SPEC_SCALARS, default_bits, operation_of, spec_id
from shadir.formats.wgsl.context import Context
from shadir.formats.wgsl.refusal import NotExpressible
from shadir.grammar import spv
from shadir.ir import decorations, ops, types
from shadir.ir.arithmetic import bits_to_float
from shadir.ir.shader import EntryPoint, Shader
from shadir.ir.types import ArrayType
from shadir.ir.values import Constant, Declaration, Value

_LARGEST_ID: Final = 65_535
_WHOLE: Final = (types.BOOL, types.I32, types.U32)
_REAL: Final = (types.F32, types.floating(16))
# What a size may be computed by.
_OPERATIONS: Final = ops.named("""
    ineg iadd isub imul udiv sdiv umod inot iand ior ixor shl ushr sshr select
    not and or beq bne ieq ine ult ule ugt uge slt sle sgt sge""")


def is_settable(value: Value) -> bool:
    """Whether it is a specialisation constant that is made from no other."""
    return value.op.opcode in SPEC_SCALARS and not value.op.extended_set


def can_be_override(value: Value) -> bool:
    """For one that is not settable, given that its operands can be."""
    if not is_settable(value):
        is_whole = all(each.type in _WHOLE for each in [value, *value.operands])
        return is_whole and operation_of(value)[0] in _OPERATIONS
    number = spec_id(value)
    if number is None or number > _LARGEST_ID:
        return False
    if value.type in _REAL:
        return math.isfinite(bits_to_float(value.type.width, default_bits(value)))
    return value.type in _WHOLE


def looked_through(value: Value) -> Value:
    """The operand of a composite that a declaration extracts, or else the value itself."""
    while isinstance(value, Declaration):
        op, path = operation_of(value)
        if op is not ops.EXTRACT or len(path) != 1:
            break
        whole = value.operands[0]
        is_listed = isinstance(whole, Declaration) and operation_of(whole)[0] is ops.CONSTRUCT
        if not is_listed or not path[0] < len(whole.operands) == whole.type.length:
            break
        value = whole.operands[path[0]]
    return value


def size_operands(shader: Shader, entry: EntryPoint) -> list[Value]:
    """The three values of a workgroup's size. The built-in overrules the execution modes."""
    for value in shader.declarations:
        built_in = decorations.number(value.decorations, spv.Decoration.BuiltIn)
        if built_in == spv.BuiltIn.WorkgroupSize:
            is_replicated = len(value.operands) == 1
            return [shader.constants.element(value, 0 if is_replicated else n) for n in range(3)]
    modes = entry.function.execution_modes
    by_id = decorations.find(modes, spv.ExecutionMode.LocalSizeId)
    if by_id is not None:
        return list(by_id.ids)
    literal = decorations.find(modes, spv.ExecutionMode.LocalSize)
    return [shader.constants.scalar(types.U32, n) for n in (literal.words if literal else (1,))]


def sizes_in(shader: Shader) -> list[Value]:
    """The declarations that give the size of a workgroup or of an array in its memory."""
    kernels = [each for each in shader.entry_points if each.model == spv.ExecutionModel.GLCompute]
    sizes = [value for entry in kernels for value in size_operands(shader, entry)]
    for variable in shader.variables:
        type = variable.data_type
        if variable.mode == spv.StorageClass.Workgroup and variable.use_count:
            sizes += [type.spec_length] if isinstance(type, ArrayType) and type.spec_length else []
    return [each for each in sizes if isinstance(each, Declaration)]


def declare_overrides(context: Context) -> list[str]:
    """Name the specialisation constants, and each step from them to a size."""
    shader, lines, numbers = context.shader, [], set()
    value: Value
    for value in filter(is_settable, shader.declarations):
        type = context.type_of(value)
        if not can_be_override(value) or spec_id(value) in numbers:
            raise NotExpressible(f"override like the specialisation constant {spec_id(value)}")
        numbers.add(spec_id(value))
        name = context.named[value] = context.names.claim(
            value.name or f"constant_{spec_id(value)}"
        )
        default = context.expression(shader.constants.scalar(value.type, default_bits(value))).text
        lines.append(f"@id({spec_id(value)}) override {name}: {type} = {default};")
    pending = sizes_in(shader)[::-1]
    while pending:
        value = pending.pop()
        if value in context.named:
            continue
        source = looked_through(value)
        operands = value.operands if source is value else [source]
        missing = [v for v in operands if isinstance(v, Declaration) and v not in context.named]
        if missing:
            pending += [value, *missing]
        elif source is not value:
            context.named[value] = context.expression(source).text
        else:
            lines.append(_derived(context, value))
    return lines


def _derived(context: Context, value: Value) -> str:
    if not can_be_override(value):
        raise NotExpressible(f"size that is computed by {operation_of(value)[0].name}")
    op, literals = operation_of(value)
    text = context.definition(Value(op, value.type, value.operands, literals, False)).text
    name = context.named[value] = context.names.claim(value.name, "size")
    return f"override {name}: {context.type_of(value)} = {text};"


def workgroup_size(context: Context, entry: EntryPoint) -> str:
    texts = [
        str(each.bits) if isinstance(each, Constant) else context.as_scalars(each, types.U32).text
        for each in size_operands(context.shader, entry)
    ]
    while len(texts) > 1 and texts[-1] == "1":
        texts.pop()
    return f"@workgroup_size({', '.join(texts)})"
