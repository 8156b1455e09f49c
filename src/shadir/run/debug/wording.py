"""Puts an origin into words: the operation, its operands, its line and the call stack."""

from __future__ import annotations

from typing import Final

from shadir.analysis.naming import ARGUMENT
from shadir.grammar import name_of, spv
from shadir.ir import ops
from shadir.ir.derefs import Path, pointer_type
from shadir.ir.instructions import Instr
from shadir.ir.op import ATOMIC, BY_COMPONENT, READS_OTHER_LANES, Op
from shadir.ir.types import HANDLE_KINDS
from shadir.ir.values import Value, holds_data
from shadir.run.debug import spelling
from shadir.run.debug.origins import FlawOrigin
from shadir.run.debug.spelling import column, function_name, line_of
from shadir.run.interpreter.lanes import Lanes
from shadir.run.layout import Layouts


def _by_op(table: dict[str, str]) -> dict[Op, str]:
    return {op: text for names, text in table.items() for op in ops.named(names)}


_OPERATORS: Final = _by_op(
    {
        "fadd iadd": "+",
        "fsub isub": "-",
        "fmul imul scale matrix_scale": "*",
        "matrix_times_vector vector_times_matrix matrix_times_matrix": "*",
        "fdiv udiv sdiv": "/",
        "umod smod srem": "%",
        "shl": "<<",
        "ushr sshr": ">>",
    }
)
# Where GLSL's name is not that of the op.
_FUNCTIONS: Final = _by_op(
    {
        "rsqrt": "inversesqrt",
        "atan2": "atan",
        "fmod": "mod",
        "frem": "fmod",
        "fmin": "min",
        "fmax": "max",
        "fclamp nclamp uclamp sclamp": "clamp",
        "f2s": "int",
        "f2u": "uint",
        "f2f": "convert",
        "dpdx dpdx_fine dpdx_coarse": "dFdx",
        "dpdy dpdy_fine dpdy_coarse": "dFdy",
        "sample sample_dref": "texture",
        "sample_lod sample_dref_lod": "textureLod",
        "fetch": "texelFetch",
        "image_read": "imageLoad",
    }
)
_WHY_UNDEFINED: Final = _by_op(
    {
        "pow": "the base must be positive, or zero with a positive exponent",
        "sqrt": "its operand must not be negative",
        "log log2 rsqrt": "its operand must be positive",
        "asin acos": "its operand must be from -1 to 1",
        "acosh": "its operand must be at least 1",
        "atanh": "its operand must be between -1 and 1",
        "atan2": "its operands must not both be zero",
        "smoothstep": "the first edge must be below the second",
        "fclamp nclamp uclamp sclamp": "the lower bound must not be above the upper",
        "f2s f2u": "the number does not fit",
        "shl ushr sshr": "the count must be below the width",
        "inverse": "the matrix is singular",
        "extract_dynamic insert_dynamic": "the index is out of range",
    }
)
_WRITTEN_BY_SHADERS: Final = (
    *(spv.StorageClass.Function, spv.StorageClass.Private),
    *(spv.StorageClass.Workgroup, spv.StorageClass.Output),
)


def describe_origin(origin: FlawOrigin, layouts: Layouts) -> list[str]:
    event = origin.event
    line = line_of(event.instr)
    what = _what_happened(origin, layouts)
    return [f"{line}: {what}" if line else what, *call_stack(event.instr, event.calls)]


def call_stack(instr: Instr, calls: list[Instr]) -> list[str]:
    """A line for each function, the innermost first, but for wrappers that have no source."""
    if line_of(instr):
        calls = [call for call in calls if line_of(call)]
    lines = [f"  in {function_name(instr.block.function)}"]
    for call in reversed(calls):
        line = line_of(call)
        lines.append(f"  called from {function_name(call.block.function)}{line and f' at {line}'}")
    return lines


def _what_happened(origin: FlawOrigin, layouts: Layouts) -> str:
    instr, values, lane = origin.event.instr, origin.event.values, origin.lane
    op, result = instr.op, column(origin.event.result, lane).rows(slice(origin.row, None))
    is_undefined = bool(result.undefined[0, 0])

    def spell(operand: Value) -> str:
        if operand.type.kind & HANDLE_KINDS:
            return _handle_name(operand)
        return spelling.value_text(values[operand], lane, operand.type, layouts)

    if op is ops.DEREF_ELEMENT:
        whole = instr.operands[0]
        length = layouts.length(pointer_type(whole).pointee)
        is_named = not spelling.is_temporary(Path(whole))
        name = (is_named and spelling.pointer_name(whole, values, lane)) or "an array"
        extent = f", which has {length:,} elements" if length else ""
        return f"the index {spell(instr.operands[1])} is outside {name}{extent}"
    if op is ops.LOAD or op is ops.STORE or op.traits & ATOMIC:
        return _of_memory(origin, is_undefined, layouts)
    # The first operand of a subgroup operation is its scope.
    in_subgroup = op.name.startswith(("group_", "quad_"))
    operands = [spell(each) for each in instr.operands[in_subgroup:] if holds_data(each)]
    if op in _OPERATORS:
        text = f" {_OPERATORS[op]} ".join(operands)
    else:
        text = f"{_name_of(op)}({', '.join(operands)})"
    if not is_undefined:
        stored = instr.operands[2] if op is ops.IMAGE_WRITE else instr
        given = spelling.value_text(origin.event.result, lane, stored.type, layouts)
        return f"{text} gives {given}"
    why = _WHY_UNDEFINED.get(op)
    if any(_is_undefined_for(origin, values[each]) for each in instr.operands):
        why = "an operand was never given a value"
    elif op.traits & READS_OTHER_LANES:
        needed = "its subgroup" if in_subgroup else "its quad"
        why = f"it needs an invocation of {needed} that is not active here"
    return f"{text} is undefined{f': {why}' if why else ''}"


def _name_of(op: Op) -> str:
    if op.extended_set == "OpenCL.std":
        return name_of(spv.OpenCl, op.opcode).lower()
    return _FUNCTIONS.get(op, op.name)


def _is_undefined_for(origin: FlawOrigin, operand: Lanes) -> bool:
    """Whether an operand is undefined in a scalar that the origin's may depend on."""
    undefined = column(operand, origin.lane).undefined
    by_component = origin.event.instr.op.traits & BY_COMPONENT and len(undefined) > 1
    return bool((undefined[origin.row] if by_component else undefined).any())


def _of_memory(origin: FlawOrigin, is_undefined: bool, layouts: Layouts) -> str:
    instr, result = origin.event.instr, origin.event.result
    pointer = instr.operands[0]
    type = pointer_type(pointer).pointee
    name = spelling.pointer_name(pointer, origin.event.values, origin.lane)
    name = "an out parameter" if name == ARGUMENT else name
    name = name or "a variable"
    if not is_undefined:
        value = spelling.value_text(result, origin.lane, type, layouts)
        return f"{name} is set to {value}" if instr.op is ops.STORE else f"{name} holds {value}"
    if not column(result, origin.lane).undefined.all():
        name += spelling.scalar_path(type, origin.row, layouts)
    if instr.op is ops.STORE:
        return f"{name} is set to a value that was never given"
    if Path(pointer).mode in _WRITTEN_BY_SHADERS:
        return f"{name} is read before it is written"
    return f"{name} is undefined"


def _handle_name(handle: Value) -> str:
    while handle.op in (ops.SAMPLED_IMAGE, ops.IMAGE_OF):
        handle = handle.operands[0]
    root = Path(handle.operands[0]).root if handle.op is ops.LOAD else handle
    return spelling.root_name(root) or "an image"
