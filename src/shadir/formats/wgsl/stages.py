"""The stages that WebGPU has, and what each may do."""

from __future__ import annotations

from typing import Final

from shadir.analysis.call_graph import CallGraph
from shadir.analysis.handles import operations_on
from shadir.analysis.resources import DESCRIPTOR_MODES, binding_of
from shadir.analysis.stages import Stage, label
from shadir.formats.wgsl import memory, subgroups
from shadir.formats.wgsl.refusal import NotExpressible
from shadir.formats.wgsl.stage_io import Slot
from shadir.formats.wgsl.uniformity import is_barrier, needs_other_lanes
from shadir.grammar import name_of, spv
from shadir.ir import decorations, ops
from shadir.ir.shader import EntryPoint, Shader
from shadir.ir.values import Value, Variable

Model = spv.ExecutionModel
ExecutionMode = spv.ExecutionMode

STAGES: Final = {Model.Vertex: "vertex", Model.Fragment: "fragment", Model.GLCompute: "compute"}
# These say what WebGPU does anyway, or only promise something, or are checked below.
_MODES: Final = (
    *(ExecutionMode.OriginUpperLeft, ExecutionMode.LocalSize, ExecutionMode.LocalSizeId),
    *(ExecutionMode.DepthReplacing, ExecutionMode.DepthUnchanged),
    *(ExecutionMode.DepthGreater, ExecutionMode.DepthLess),
    *(ExecutionMode.FPFastMathDefault, ExecutionMode.EarlyFragmentTests),
)


def check_stages(shader: Shader) -> None:
    """Refuse a module with a stage that WebGPU lacks, or with two at one function."""
    for entry in shader.entry_points:
        if entry.model not in STAGES:
            raise NotExpressible(f"{name_of(Model, entry.model)} stage", entry.function.body.first)
    if len({entry.function for entry in shader.entry_points}) < len(shader.entry_points):
        raise NotExpressible("entry points that share one function")


def check_entry_point(entry: EntryPoint, outputs: list[Slot]) -> None:
    """Refuse an entry point that its stage does not allow."""
    modes, shader = entry.function.execution_modes, entry.function.shader
    for mode in modes:
        if mode.kind not in _MODES:
            raise NotExpressible(f"execution mode {name_of(ExecutionMode, mode.kind)}")
    resources = [v for v in shader.variables if v.mode in DESCRIPTOR_MODES and v.use_count]
    stage = Stage(entry, CallGraph(shader))
    if len(shader.entry_points) > 1:
        resources = list(filter(stage.uses, resources))
    # `discard` would not leave the callers, which may then loop for ever.
    for callee in [each for each in shader.functions if each.use_count]:
        for kill in callee.instructions_of(ops.KILL) + callee.instructions_of(ops.TERMINATE):
            raise NotExpressible("discard in a function that cannot be inlined", kill)
    _check_bindings(resources)
    if entry.model == Model.Vertex:
        for written in filter(_is_written, resources):
            raise NotExpressible("writable buffer or texture in a vertex shader", written)
    for instr in stage.instructions() if entry.model != Model.Fragment else []:
        is_collective = instr.op in subgroups.PRINTERS or is_barrier(instr)
        if needs_other_lanes(instr.op) and not (is_collective and entry.model == Model.GLCompute):
            what = f"operation {instr.op.name} in a {STAGES[entry.model]} shader"
            raise NotExpressible(what, instr)
    if decorations.has(modes, ExecutionMode.EarlyFragmentTests):
        # Without these, it cannot be told whether the tests came first.
        effects: list[Value] = [*filter(_is_written, resources), *_discards(shader)]
        for effect in effects + [each.variable for each in outputs if each.built_in]:
            raise NotExpressible("early fragment tests in a shader with side effects", effect)


def _check_bindings(resources: list[Variable]) -> None:
    holders: dict[tuple[int, int], Variable] = {}
    for variable in resources:
        if not decorations.has(variable.decorations, spv.Decoration.Binding):
            raise NotExpressible(f"resource without a binding, as {label(variable)} is", variable)
        other = holders.setdefault(binding_of(variable), variable)
        if other is not variable:
            names = f"{label(other)} and {label(variable)}"
            raise NotExpressible(f"binding that two resources share, as {names} do", variable)


def _is_written(variable: Variable) -> bool:
    if variable.mode == spv.StorageClass.UniformConstant:
        return any(each.op is ops.IMAGE_WRITE for each in operations_on(variable))
    return memory.address_space(variable).endswith("read_write")


def _discards(shader: Shader) -> list[Value]:
    return [
        each for each in shader.instructions() if each.op in (ops.DEMOTE, ops.KILL, ops.TERMINATE)
    ]
