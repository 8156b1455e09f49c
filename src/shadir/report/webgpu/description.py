"""The whole description, as plain data that JSON can hold."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, Final

from shadir.analysis.interface import SpecConstant, execution_modes, local_size_of
from shadir.analysis.resources import DESCRIPTOR_MODES, binding_of
from shadir.analysis.spec_constants import SpecEvaluator, spec_id
from shadir.analysis.stages import Stage, stages_of
from shadir.formats.wgsl import memory
from shadir.formats.wgsl.context import Context
from shadir.formats.wgsl.refusal import NotExpressible
from shadir.formats.wgsl.stage_io import Slot
from shadir.formats.wgsl.stages import STAGES
from shadir.grammar import spv
from shadir.ir import types
from shadir.ir.layouts import round_up
from shadir.ir.values import Constant
from shadir.report.webgpu.bindings import Json, WgslBinding
from shadir.report.webgpu.origins import OriginFinder, SourceInterface
from shadir.report.webgpu.requirements import RequiredLimits, required_features

# The bits of `GPUShaderStage`.
_VISIBILITY: Final = {"vertex": 1, "fragment": 2, "compute": 4}
_WORKGROUP_GRANULE: Final = 16
# A set's number may be anything, and the list of layouts is as long as the highest.
_MOST_GROUPS: Final = 1024


def describe_wgsl(source: SourceInterface, context: Context, settings: Mapping[str, Any]) -> Json:
    """`context` is that of the printer, and `settings` are the options of the passes."""
    origins, limits = OriginFinder(source, settings), RequiredLimits()
    declared = [v for v in context.shader.variables if v.mode in DESCRIPTOR_MODES and v.use_count]
    bindings = [WgslBinding(context, each, origins) for each in sorted(declared, key=binding_of)]
    entry_points, groups = [], _BindGroups()
    for stage in stages_of(context.shader):
        used = [each for each in bindings if stage.uses(each.variable)]
        entry_points.append(_entry_point(context, stage, used, limits))
        groups.add(STAGES[stage.model], used)
    overrides, fixed = _constants(source, context)
    return {
        "entryPoints": entry_points,
        "bindings": [each.to_dict() for each in bindings],
        "bindGroupLayouts": groups.layouts(),
        "overrides": overrides,
        "fixedConstants": fixed,
        "requiredFeatures": required_features(context.enabled, bindings),
        "requiredLimits": limits.above_defaults(),
        "wgslLanguageFeatures": sorted(context.required),
    }


def _entry_point(
    context: Context, stage: Stage, bindings: list[WgslBinding], limits: RequiredLimits
) -> Json:
    entry, shader, size = stage.entry, context.shader, None
    name, (inputs, outputs) = STAGES[entry.model], context.slots[entry]
    limits.add_bindings(name, bindings)
    if name == "vertex":
        limits.add_vertex(inputs, outputs)
    elif name == "fragment":
        limits.add_fragment(inputs, outputs)
    else:
        constants = SpecEvaluator(shader)
        size = local_size_of(shader, entry.model, execution_modes(entry, constants), constants)
        shared = filter(stage.uses, stage.variables(spv.StorageClass.Workgroup))
        sizes = [round_up(memory.least_size(context, each), _WORKGROUP_GRANULE) for each in shared]
        limits.add_workgroup(size, sum(sizes))
    return {
        "name": context.named[entry.function],
        "sourceName": entry.name,
        "stage": name,
        "workgroupSize": size and list(size),
        "inputs": [_slot(context, each) for each in inputs],
        "outputs": [_slot(context, each) for each in outputs],
        "varyings": _varyings(context, inputs) if name == "fragment" else None,
        "bindings": [each.name for each in bindings],
    }


def _varyings(context: Context, inputs: list[Slot]) -> str:
    """As the pass `match-varyings` takes them."""
    listed = [
        ":".join([str(each.location), context.types.name(each.type), *each.qualifiers])
        for each in inputs
        if not each.built_in
    ]
    return "|".join(listed)


def _slot(context: Context, slot: Slot) -> Json:
    told = {
        "sourceName": slot.variable.name,
        "type": context.types.name(slot.type),
        "builtin": slot.built_in or None,
        "location": slot.location,
        "blendSrc": slot.blend_source,
        "interpolation": slot.interpolation or None,
        "sampling": slot.sampling or None,
    }
    return {key: value for key, value in told.items() if value is not None}


class _BindGroups:
    def __init__(self) -> None:
        self._entries: dict[tuple[int, int], Json] = {}

    def add(self, stage: str, bindings: list[WgslBinding]) -> None:
        for each in bindings:
            new = {"binding": each.binding, "visibility": 0, each.kind: dict(each.layout)}
            entry = self._entries.setdefault((each.group, each.binding), new)
            entry["visibility"] |= _VISIBILITY[stage]
            if each.kind == "buffer" and "buffer" in entry:
                sizes = entry["buffer"]["minBindingSize"], each.layout["minBindingSize"]
                entry["buffer"]["minBindingSize"] = max(sizes)

    def layouts(self) -> list[Json]:
        """A `GPUBindGroupLayoutDescriptor` for each group up to the last, empty ones too."""
        count = max((group + 1 for group, _ in self._entries), default=0)
        if count > _MOST_GROUPS:
            raise NotExpressible(f"bind group {count - 1}")
        layouts: list[Json] = [{"entries": []} for _ in range(count)]
        for (group, _), entry in sorted(self._entries.items()):
            layouts[group]["entries"].append(entry)
        return layouts


def _constants(source: SourceInterface, context: Context) -> tuple[list[Json], list[Json]]:
    """The specialisation constants that are now overrides, and those that are not."""
    names = {spec_id(each): context.named.get(each) for each in context.shader.declarations}
    overrides, fixed = [], []
    for id, constant in sorted(source.spec_constants.items()):
        told = {"id": id, "sourceName": constant.name, "type": repr(constant.scalar)}
        if names.get(id) is None:
            fixed.append(told | {"value": _default(constant)})
        else:
            overrides.append(told | {"name": names[id], "default": _default(constant)})
    return overrides, fixed


def _default(constant: SpecConstant) -> object:
    type, value = constant.scalar, Constant(constant.scalar, constant.default, [], False)
    if type.kind == types.FLOAT_KIND:
        # JSON has no infinity and no NaN.
        return value.real if math.isfinite(value.real) else str(value.real)
    return bool(value.bits) if type is types.BOOL else value.signed if type.signed else value.bits
