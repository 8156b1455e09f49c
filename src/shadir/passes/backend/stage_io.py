"""Turns the accesses to one input or output of a stage into intrinsics."""

from __future__ import annotations

from typing import Final

from shadir.analysis import alias
from shadir.grammar import spv
from shadir.ir import decorations, flags, intrinsics, locations, ops, types
from shadir.ir.derefs import Path, constant_index, uses_of
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import remove_access
from shadir.ir.instructions import Instr
from shadir.ir.layouts import Slots
from shadir.ir.locations import Site
from shadir.ir.op import Op
from shadir.ir.shader import Shader
from shadir.ir.types import VOID
from shadir.ir.values import Value, Variable
from shadir.passes.backend import scalar_accesses
from shadir.passes.backend.offsets import Offset, as_word

_INTERPOLATIONS: Final = {
    ops.INTERP_CENTROID: intrinsics.INTERPOLATE_CENTROID,
    ops.INTERP_SAMPLE: intrinsics.INTERPOLATE_AT_SAMPLE,
    ops.INTERP_OFFSET: intrinsics.INTERPOLATE_AT_OFFSET,
}
_PER_VERTEX: Final = {
    intrinsics.LOAD_INPUT: intrinsics.LOAD_VERTEX_INPUT,
    intrinsics.LOAD_OUTPUT: intrinsics.LOAD_VERTEX_OUTPUT,
    intrinsics.STORE_OUTPUT: intrinsics.STORE_VERTEX_OUTPUT,
}


def lower_stage_variable(shader: Shader, variable: Variable, per_sample: bool) -> bool:
    models = locations.models_of(variable, shader.entry_points)
    manners = {
        (locations.is_arrayed(variable, model), model == spv.ExecutionModel.Fragment)
        for model in models
    }
    if len(manners) != 1 or not _can_lower(variable):
        return False
    [(arrayed, in_fragment)] = manners
    for access in scalar_accesses.split(variable):
        lowered = _StageLowering(variable, access, arrayed)
        if access.op is ops.STORE:
            lowered.store()
            remove_access(access)
        else:
            scalar_accesses.replace(access, lowered.load(in_fragment, per_sample))
    return True


def _can_lower(variable: Variable) -> bool:
    if locations.system_value(variable) is not None or not uses_of(variable):
        return False
    if not locations.has_fixed_locations(variable):
        return False
    return scalar_accesses.can_split(variable, _INTERPOLATIONS)


class _StageLowering:
    def __init__(self, variable: Variable, access: Instr, arrayed: bool) -> None:
        self._access, self._slots = access, Slots()
        self._builder = builder = Builder.before(access)
        self._is_input = variable.mode == spv.StorageClass.Input
        self._root = builder.deref(variable)
        steps = Path(access.operands[0]).steps
        self._vertex = [as_word(builder, steps.pop(0).operands[1])] if arrayed else []
        self._site, self._offset = Site.of(variable, arrayed), Offset()
        # A component that only running tells. Then `_site` is the whole vector.
        self._component: Value | None = None
        for step in steps:
            self._follow(step)
        self._location = self._offset.emit(builder)

    def _follow(self, step: Value) -> None:
        site, slots, index = self._site, self._slots, constant_index(step)
        if step.op is ops.DEREF_MEMBER:
            self._site = site.members(slots)[step.literals[0]]
        elif index is not None and 0 <= index < site.type.length:
            self._site = site.element(index, slots)
        elif site.type.components:
            self._component = step.operands[1]
        else:
            self._site = site.element(0, slots)
            self._offset.add(step.operands[1], slots.size(self._site.type), site.type.length)

    def load(self, in_fragment: bool, per_sample: bool) -> Value:
        site, op = self._site, self._interpolation(per_sample) if in_fragment else None
        if op is not None:
            perspective = not decorations.has(site.decorations, spv.Decoration.NoPerspective)
            value = self._emit(op, site, self._access.operands[1:], (int(perspective),))
        else:
            op = intrinsics.LOAD_INPUT if self._is_input else intrinsics.LOAD_OUTPUT
            value = self._move(op, site, [])
        if self._component is None:
            return value
        return self._builder.emit(ops.EXTRACT_DYNAMIC, site.type.scalar, [value, self._component])

    def _interpolation(self, per_sample: bool) -> Op | None:
        site = self._site
        if not self._is_input or site.type.scalar_kind != types.FLOAT_KIND:
            return None
        if site.is_flat or site.built_in is not None:
            return None
        if self._access.op is not ops.LOAD:
            return _INTERPOLATIONS[self._access.op]
        if per_sample or decorations.has(site.decorations, spv.Decoration.Sample):
            return intrinsics.INTERPOLATE_SAMPLE
        if decorations.has(site.decorations, spv.Decoration.Centroid):
            return intrinsics.INTERPOLATE_CENTROID
        return intrinsics.INTERPOLATE_PIXEL

    def store(self) -> None:
        builder, site, value = self._builder, self._site, self._access.operands[1]
        if self._component is None:
            self._move(intrinsics.STORE_OUTPUT, site, [value])
            return
        # Other invocations may write the other components, so the vector is not stored whole.
        switch = builder.emit_switch(self._component)
        for index in range(site.type.components):
            builder.at_end(switch.add_case([index]))
            self._move(intrinsics.STORE_OUTPUT, site.element(index, self._slots), [value])
            builder.exit(switch.merge, [])
        builder.at_end(switch.add_case([], is_default=True)).exit(switch.merge, [])

    def _move(self, op: Op, site: Site, value: list[Value]) -> Value:
        tail = () if site.built_in is None else (site.built_in,)
        return self._emit(_PER_VERTEX[op] if self._vertex else op, site, self._vertex + value, tail)

    def _emit(self, op: Op, site: Site, rest: list[Value], tail: tuple[int, ...]) -> Value:
        place = site.location, self._offset.range(self._slots.size(site.type)), site.component
        type = VOID if intrinsics.is_store(op) else site.type
        instr = self._builder.emit(op, type, [self._root, self._location, *rest], place + tail)
        pinned = flags.PINNED if alias.qualifiers_in(site.decorations) else 0
        instr.flags, instr.decorations = self._access.flags | pinned, self._access.decorations
        return instr
