"""The attributes, parameters and results of entry points.

The body reads its inputs straight from the parameters. It writes its outputs to the members of a
local struct, which each `return` gives back.
"""

from __future__ import annotations

from typing import Final

from shadir.formats.wgsl.context import Context
from shadir.formats.wgsl.names import Namespace
from shadir.formats.wgsl.overrides import workgroup_size
from shadir.formats.wgsl.refusal import NotExpressible
from shadir.formats.wgsl.stage_io import Slot, slots_of
from shadir.formats.wgsl.stages import STAGES, check_entry_point
from shadir.formats.wgsl.syntax import Snippet, call
from shadir.grammar import spv
from shadir.ir import decorations, types
from shadir.ir.shader import EntryPoint
from shadir.ir.values import Constant

Mode = spv.StorageClass

# The extension that each built-in needs.
_EXTENSIONS: Final = {
    "clip_distances": "clip_distances",
    "primitive_index": "primitive_index",
    **dict.fromkeys(
        ["subgroup_invocation_id", "subgroup_size", "subgroup_id", "num_subgroups"], "subgroups"
    ),
}
# What DXC puts ahead of each semantic.
_PREFIXES: Final = {Mode.Input: "in.var.", Mode.Output: "out.var."}


class Frame:
    """What stands around the body of a function."""

    def __init__(self, header: str, prologue: list[str], result: str) -> None:
        # Up to the opening brace, with any declarations and attributes on lines of their own.
        self.header = header
        self.prologue = prologue
        # What a `return` with no value of its own returns, if anything.
        self.result = result


def entry_frame(context: Context, entry: EntryPoint, names: Namespace) -> Frame:
    """Also says, in `context.named`, how the body reaches its inputs and outputs."""
    frame, stage = Frame("", [], ""), STAGES[entry.model]
    inputs, outputs = slots_of(entry, Mode.Input), slots_of(entry, Mode.Output)
    context.slots[entry] = inputs, outputs
    check_entry_point(entry, outputs)
    params = [_parameter(context, each, names, frame) for each in inputs]
    listed = "".join(params) if len(params) < 2 else "\n" + _lines(params)
    attributes = f"@{stage}"
    if entry.model == spv.ExecutionModel.GLCompute:
        attributes += f" {workgroup_size(context, entry)}"
    frame.header = f"{attributes}\nfn {context.named[entry.function]}({listed})"
    if outputs:
        struct = context.names.claim(f"{stage.capitalize()}Output")
        members = _result(context, outputs, struct, names, frame)
        frame.header = f"struct {struct} {{\n{_lines(members)}}}\n\n{frame.header} -> {struct}"
    return frame


def _lines(declarations: list[str]) -> str:
    return "".join([f"  {each},\n" for each in declarations])


def _parameter(context: Context, slot: Slot, names: Namespace, frame: Frame) -> str:
    variable, own = slot.variable, slot.variable.data_type
    if own is slot.type:
        given = context.named[variable] = names.claim(_name_of(slot))
    else:
        # A signed index, or the sample mask, which SPIR-V has as an array.
        given = names.claim(slot.built_in)
        name = context.named[variable] = names.claim(variable.name or f"{given}_signed")
        value = context.converted(Snippet(given), slot.type, types.innermost(own))
        if own.kind == types.ARRAY_KIND:
            value = call(context.types.name(own), [value] + [Snippet("0")] * (own.length - 1))
        frame.prologue.append(f"let {name} = {value.text};")
    return _declaration(context, slot, given)


def _result(
    context: Context, outputs: list[Slot], struct: str, names: Namespace, frame: Frame
) -> list[str]:
    """The members of the struct."""
    local, scope = names.claim("out"), Namespace(of_members=True)
    frame.prologue.append(f"var {local}: {struct};")
    members, values = [], []
    frame.result = local
    for slot in outputs:
        variable, own = slot.variable, slot.variable.data_type
        member = scope.claim(_name_of(slot))
        members.append(_declaration(context, slot, member))
        place = context.named[variable] = f"{local}.{member}"
        if own is not slot.type:
            # The sample mask again. The body has its array, and the result is put together.
            place = context.named[variable] = names.claim(member)
            frame.prologue.append(f"var {place}: {context.types.name(own)};")
            values.append(
                context.converted(Snippet(f"{place}[0]"), types.innermost(own), slot.type)
            )
            frame.result = ""
        else:
            values.append(Snippet(place))
        initial = variable.initializer
        if initial is not None and not (isinstance(initial, Constant) and initial.is_null):
            frame.prologue.append(f"{place} = {context.expression(initial).text};")
    frame.result = frame.result or call(struct, values).text
    return members


def _name_of(slot: Slot) -> str:
    name = slot.variable.name.removeprefix(_PREFIXES[slot.variable.mode])
    return name or slot.built_in or f"location{slot.location}"


def _declaration(context: Context, slot: Slot, name: str) -> str:
    attributes = [f"@builtin({slot.built_in})" if slot.built_in else f"@location({slot.location})"]
    if slot.built_in in _EXTENSIONS:
        context.enabled.add(_EXTENSIONS[slot.built_in])
    is_invariant = decorations.has(slot.variable.decorations, spv.Decoration.Invariant)
    if is_invariant and slot.built_in == "position":
        attributes.append("@invariant")
    if slot.blend_source is not None:
        context.enabled.add("dual_source_blending")
        attributes.append(f"@blend_src({slot.blend_source})")
    if qualifiers := slot.qualifiers:
        attributes.append(f"@interpolate({', '.join(qualifiers)})")
    try:
        return f"{' '.join(attributes)} {name}: {context.types.name(slot.type)}"
    except NotExpressible as refusal:
        raise NotExpressible(refusal.construct, slot.variable) from None
