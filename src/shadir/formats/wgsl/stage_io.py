"""The inputs and outputs of an entry point, as WGSL's attributes describe them."""

from __future__ import annotations

from itertools import pairwise
from typing import Final

from shadir.formats.wgsl.refusal import NotExpressible
from shadir.grammar import name_of, spv
from shadir.ir import decorations, types
from shadir.ir.shader import EntryPoint
from shadir.ir.types import BOOL, F32, U32, Type
from shadir.ir.values import Constant, Variable

BuiltIn = spv.BuiltIn
Deco = spv.Decoration
Mode = spv.StorageClass
Model = spv.ExecutionModel

_VEC3U: Final = types.vector(U32, 3)
_VEC4F: Final = types.vector(F32, 4)
_MOST_CLIP_DISTANCES: Final = 8
# WGSL's name for each, and its type there if that is fixed.
_Table = dict[int, tuple[str, Type | None]]
_OF_SUBGROUPS: Final[_Table] = {
    BuiltIn.SubgroupLocalInvocationId: ("subgroup_invocation_id", U32),
    BuiltIn.SubgroupSize: ("subgroup_size", U32),
}
_BUILT_INS: Final[dict[tuple[int, int], _Table]] = {
    (Model.Vertex, Mode.Input): {
        BuiltIn.VertexIndex: ("vertex_index", U32),
        BuiltIn.InstanceIndex: ("instance_index", U32),
    },
    (Model.Vertex, Mode.Output): {
        BuiltIn.Position: ("position", _VEC4F),
        BuiltIn.ClipDistance: ("clip_distances", None),
    },
    (Model.Fragment, Mode.Input): {
        BuiltIn.FragCoord: ("position", _VEC4F),
        BuiltIn.FrontFacing: ("front_facing", BOOL),
        BuiltIn.PrimitiveId: ("primitive_index", U32),
        BuiltIn.SampleId: ("sample_index", U32),
        BuiltIn.SampleMask: ("sample_mask", U32),
        **_OF_SUBGROUPS,
    },
    (Model.Fragment, Mode.Output): {
        BuiltIn.FragDepth: ("frag_depth", F32),
        BuiltIn.SampleMask: ("sample_mask", U32),
    },
    (Model.GLCompute, Mode.Input): {
        BuiltIn.GlobalInvocationId: ("global_invocation_id", _VEC3U),
        BuiltIn.LocalInvocationId: ("local_invocation_id", _VEC3U),
        BuiltIn.LocalInvocationIndex: ("local_invocation_index", U32),
        BuiltIn.NumWorkgroups: ("num_workgroups", _VEC3U),
        BuiltIn.WorkgroupId: ("workgroup_id", _VEC3U),
        BuiltIn.SubgroupId: ("subgroup_id", U32),
        BuiltIn.NumSubgroups: ("num_subgroups", U32),
        **_OF_SUBGROUPS,
    },
}
_REFUSED: Final = (Deco.PerVertexKHR, Deco.PerPrimitiveEXT, Deco.ExplicitInterpAMD, Deco.Component)


class Slot:
    """One parameter of an entry point, or one member of its result."""

    def __init__(self, variable: Variable, type: Type) -> None:
        self.variable = variable
        self.type = type
        # It has one of these two.
        self.built_in = ""
        self.location: int | None = None
        # Between stages only.
        self.interpolation = self.sampling = ""
        self.blend_source: int | None = None

    @property
    def qualifiers(self) -> list[str]:
        """The arguments of `@interpolate`, less those that go without saying."""
        if self.sampling in ("centroid", "sample"):
            return [self.interpolation, self.sampling]
        return [self.interpolation] if self.interpolation in ("flat", "linear") else []


def slots_of(entry: EntryPoint, mode: int) -> list[Slot]:
    """By location, with built-ins first."""
    slots = [
        _slot(each, entry.model)
        for each in entry.function.shader.variables
        if each.mode == mode and _is_needed(each, entry)
    ]
    if entry.model == Model.Vertex and mode == Mode.Output:
        if not any(each.built_in == "position" for each in slots):
            slots.append(_missing_position())
    elif mode == Mode.Output:
        _pair_blend_sources(slots)
    holders: dict[str, Slot] = {}
    for slot in slots:
        if slot.built_in and holders.setdefault(slot.built_in, slot) is not slot:
            raise NotExpressible(f"two variables for the built-in {slot.built_in}", slot.variable)
    slots.sort(key=lambda each: (each.location is not None, each.location or 0))
    for first, second in pairwise(slots):
        is_shared = first.location is not None and first.location == second.location
        if is_shared and first.blend_source is None:
            raise NotExpressible(f"two variables at location {first.location}", second.variable)
    return slots


def _is_needed(variable: Variable, entry: EntryPoint) -> bool:
    functions = {deref.block.function for deref in variable.users()}
    if any(function.use_count for function in functions):
        raise NotExpressible("input or output that is used outside its entry point", variable)
    if entry.function in functions:
        return True
    if variable not in entry.interface:
        return False
    decos = variable.decorations
    if variable.mode == Mode.Input:
        # To declare one of these is to ask for an invocation for each sample.
        is_sample_id = decorations.number(decos, Deco.BuiltIn) == BuiltIn.SampleId
        return is_sample_id or decorations.has(decos, Deco.Sample)
    # The next stage or an attachment may need it. A built-in that is declared takes effect.
    built_in, initial = decorations.number(decos, Deco.BuiltIn), variable.initializer
    if isinstance(initial, Constant) and initial.is_null:
        return built_in not in (BuiltIn.ClipDistance, BuiltIn.CullDistance)
    return built_in is None or initial is not None


def _slot(variable: Variable, model: int) -> Slot:
    decos, type = variable.decorations, variable.data_type
    built_in = decorations.number(decos, Deco.BuiltIn)
    if built_in is not None:
        return _built_in(variable, built_in, model)
    slot = Slot(variable, type)
    slot.location = decorations.number(decos, Deco.Location)
    for each in decos:
        if each.kind in _REFUSED and each.words != (0,):
            raise NotExpressible(f"such {name_of(Deco, each.kind)} input or output", variable)
    if slot.location is None or not type.components or type.scalar is BOOL:
        raise NotExpressible(f"input or output of type {type!r}", variable)
    if (model == Model.Vertex) == (variable.mode == Mode.Output):
        _interpolate(slot)
    return slot


def _built_in(variable: Variable, built_in: int, model: int) -> Slot:
    found = _BUILT_INS.get((model, variable.mode), {}).get(built_in)
    if found is None:
        side = "input" if variable.mode == Mode.Input else "output"
        raise NotExpressible(f"built-in {side} {name_of(BuiltIn, built_in)}", variable)
    name, type = found
    if type is None and not 0 < variable.data_type.length <= _MOST_CLIP_DISTANCES:
        raise NotExpressible(f"more than {_MOST_CLIP_DISTANCES} clip distances", variable)
    slot = Slot(variable, type or variable.data_type)
    slot.built_in = name
    return slot


def _missing_position() -> Slot:
    """Vulkan leaves it undefined."""
    return _built_in(Variable(_VEC4F, Mode.Output), BuiltIn.Position, Model.Vertex)


def _interpolate(slot: Slot) -> None:
    kinds = {each.kind for each in slot.variable.decorations}
    if Deco.Flat in kinds or slot.type.scalar_kind == types.INT_KIND:
        slot.interpolation, slot.sampling = "flat", "first"
        return
    slot.interpolation = "linear" if Deco.NoPerspective in kinds else "perspective"
    slot.sampling = "centroid" if Deco.Centroid in kinds else "center"
    if Deco.Sample in kinds:
        slot.sampling = "sample"


def _pair_blend_sources(slots: list[Slot]) -> None:
    colours = [each for each in slots if each.location is not None]
    indices = [decorations.number(each.variable.decorations, Deco.Index) or 0 for each in colours]
    if not any(indices):
        return
    is_pair = sorted(indices) == [0, 1] and colours[0].type is colours[1].type
    if not is_pair or any(each.location for each in colours):
        raise NotExpressible(
            "dual-source blending other than of two outputs of one type at location 0",
            colours[-1].variable,
        )
    for colour, index in zip(colours, indices, strict=True):
        colour.blend_source = index
