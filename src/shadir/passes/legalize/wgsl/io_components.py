"""Merging of the inputs and outputs that share a location: NIR's `nir_lower_io_to_vector`.

WGSL has no `Component`, so a location in which any variable starts after component 0 becomes one
vector of four. A fragment shader's outputs all do, since WebGPU wants a value for each channel of
an attachment, and the shader cannot know how many there are. What Vulkan left undefined is 0, or 1
for the last component. Narrow colours are widened to 32 bits, since wgpu takes no others.

The old variables become private ones, which are copied as the entry point starts or returns.
Run `split-io-aggregates` first: a location that holds part of an aggregate stays as it is.
"""

from __future__ import annotations

from shadir.analysis.accesses import Accesses
from shadir.analysis.stages import Stage, stages_of
from shadir.grammar import spv
from shadir.ir import decorations, ops, types
from shadir.ir.edit.builder import Builder
from shadir.ir.locations import COMPONENTS
from shadir.ir.shader import Shader
from shadir.ir.types import Type
from shadir.ir.values import Value, Variable
from shadir.passes.legalize.wgsl.stage_variables import make_private, stage_variables
from shadir.passes.manager.registry import PASSES

Deco = spv.Decoration
Mode = spv.StorageClass


@PASSES.module_pass(
    "merge-io-components",
    "Give each location that is shared, and each colour output, one vector of four",
    follow_up=["lower-global-vars-to-local", "lower-vars-to-ssa", "clean-up"],
)
def merge_io_components(shader: Shader) -> bool:
    variables = stage_variables(shader)
    draws = any(entry.model == spv.ExecutionModel.Fragment for entry in shader.entry_points)
    if not any(_first_component(each) or (draws and _is_narrow_output(each)) for each in variables):
        return False
    stages = {stage.main: stage for stage in stages_of(shader)}.values()
    groups = [(stage, group) for stage in stages for group in _by_location(stage)]
    chosen = {each for stage, group in groups if _needs_merging(stage, group) for each in group}
    merged = [(stage, group) for stage, group in groups if chosen.intersection(group)]
    if not merged or not all(_can_merge(stage, each) for stage, group in merged for each in group):
        return False
    wholes = [_declare(stage, group) for stage, group in merged]
    starts = {each: _first_component(each) for each in variables if each in chosen}
    for variable in starts:
        make_private(shader, variable)
    for whole, (stage, group) in zip(wholes, merged, strict=True):
        copy = _copy_in if whole.mode == Mode.Input else _copy_out
        copy(stage, whole, {each: starts[each] for each in group})
    return True


def _first_component(variable: Variable) -> int:
    return decorations.number(variable.decorations, Deco.Component) or 0


def _is_narrow_output(variable: Variable) -> bool:
    type = variable.data_type
    is_narrow = type.components > 0 and (type.components < COMPONENTS or type.width < 32)
    return (
        is_narrow
        and variable.mode == Mode.Output
        and decorations.has(variable.decorations, Deco.Location)
    )


def _by_location(stage: Stage) -> list[list[Variable]]:
    groups: dict[tuple[int, int, int], list[Variable]] = {}
    for each in stage.variables(Mode.Input) + stage.variables(Mode.Output):
        location = decorations.number(each.decorations, Deco.Location)
        if location is not None:
            index = decorations.number(each.decorations, Deco.Index) or 0
            groups.setdefault((each.mode, location, index), []).append(each)
    return list(groups.values())


def _needs_merging(stage: Stage, group: list[Variable]) -> bool:
    is_colour = stage.model == spv.ExecutionModel.Fragment and _is_narrow_output(group[0])
    is_alike = len({each.data_type.scalar for each in group}) == 1
    return is_alike and (is_colour or any(map(_first_component, group)))


def _can_merge(stage: Stage, variable: Variable) -> bool:
    type = variable.data_type
    return (
        type.components > 0
        and _scalar(stage, variable).width == 32
        and Accesses(variable).are_ordinary()
    )


def _scalar(stage: Stage, variable: Variable) -> Type:
    """That of the merged vector."""
    scalar = variable.data_type.scalar
    is_colour = stage.model == spv.ExecutionModel.Fragment and variable.mode == Mode.Output
    if not is_colour or scalar.width >= 32:
        return scalar
    return types.F32 if scalar.kind == types.FLOAT_KIND else types.integer(32, scalar.signed)


def _declare(stage: Stage, group: list[Variable]) -> Variable:
    first = group[0]
    name = "_".join(each.name for each in group if each.name)
    type = types.vector(_scalar(stage, first), COMPONENTS)
    whole = stage.main.shader.add_variable(type, first.mode, name)
    whole.decorations, whole.loc = decorations.without(first.decorations, Deco.Component), first.loc
    for entry in stage.main.shader.entry_points:
        if entry.function is stage.main:
            entry.interface.append(whole)
    return whole


def _copy_in(stage: Stage, whole: Variable, starts: dict[Variable, int]) -> None:
    builder = Builder(stage.main)
    value = builder.load(whole)
    for variable, start in starts.items():
        picks = range(start, start + variable.data_type.components)
        is_vector = len(picks) > 1
        part = builder.shuffle(value, value, *picks) if is_vector else builder.extract(value, start)
        builder.store(variable, part)


def _copy_out(stage: Stage, whole: Variable, starts: dict[Variable, int]) -> None:
    scalar, at = whole.data_type.scalar, {start: each for each, start in starts.items()}
    widen = ops.F2F if scalar is types.F32 else ops.S2S if scalar.signed else ops.U2U
    for point in stage.output_points():
        builder, component = Builder.before(point), 0
        parts: list[Value] = []
        while component < COMPONENTS:
            padding = builder.constant(scalar, int(component == COMPONENTS - 1))
            part = builder.load(at[component]) if component in at else padding
            count = part.type.components
            parts.append(builder.convert(widen, part, types.vector(scalar, count)))
            component += count
        is_whole = len(parts) == 1
        builder.store(
            whole, parts[0] if is_whole else builder.construct(*parts, type=whole.data_type)
        )
