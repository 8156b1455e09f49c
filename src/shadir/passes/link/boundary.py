"""Interface matching between two adjacent stages: which output feeds which input."""

from __future__ import annotations

from typing import Final

from shadir.analysis.interface import Model
from shadir.analysis.stages import Stage
from shadir.errors import UnsupportedError, UsageError
from shadir.grammar import spv
from shadir.ir import types
from shadir.ir.types import Type
from shadir.passes.link.varying_accesses import VaryingUses
from shadir.passes.link.varyings import Leaf, LeafComponent, Varying, varyings_of

STAGE_NAMES: Final = {
    Model.Vertex: "vertex",
    Model.TessellationControl: "tessellation control",
    Model.TessellationEvaluation: "tessellation evaluation",
    Model.Geometry: "geometry",
    Model.TaskEXT: "task",
    Model.TaskNV: "task",
    Model.MeshEXT: "mesh",
    Model.MeshNV: "mesh",
    Model.Fragment: "fragment",
}
_PLAIN_NAMES: Final = {
    ("float", 32): ("float", ""),
    ("float", 64): ("double", "d"),
    ("int", 32): ("int", "i"),
    ("uint", 32): ("uint", "u"),
}


class StageBoundary:
    """A snapshot of two stages. Making one raises `UsageError` if they do not match.

    It raises `UnsupportedError` if they may well match, but must be left as they are.
    """

    def __init__(self, producer: Stage, consumer: Stage) -> None:
        self.producer, self.consumer = producer, consumer
        self.outputs = _uses_of(producer, spv.StorageClass.Output)
        self.inputs = _uses_of(consumer, spv.StorageClass.Input)
        leaves = [leaf for varying in self.outputs for leaf in varying.leaves]
        by_slot = {leaf.slot: leaf for leaf in leaves}
        if len(by_slot) < len(leaves):
            raise UnsupportedError("two outputs share a location")
        # The output of each input that has one.
        self.sources: dict[Leaf, Leaf] = {}
        for varying, uses in self.inputs.items():
            for leaf in varying.leaves:
                source = by_slot.get(leaf.slot)
                if source is not None and _matches(source, leaf):
                    self.sources[leaf] = source
                elif source is not None or not uses.demanded.isdisjoint(leaf.components):
                    raise self._mismatch(leaf, source or _overlapping(leaf, leaves))
        if len(set(self.sources.values())) < len(self.sources):
            raise UnsupportedError("two inputs share a location")

    def source_of(self, component: LeafComponent) -> LeafComponent:
        return LeafComponent(self.sources[component.leaf], component.number)

    def _mismatch(self, input: Leaf, output: Leaf | None) -> UsageError:
        given = "nothing there" if output is None else _described(output)
        if output is not None and output.slot != input.slot:
            given += f" at {output.slot}"
        return UsageError(
            f"the stages do not match at {input.slot}: "
            f"the {STAGE_NAMES[self.producer.model]} shader writes {given}, "
            f"but the {STAGE_NAMES[self.consumer.model]} shader takes {_described(input)}"
        )


def _uses_of(stage: Stage, mode: int) -> dict[Varying, VaryingUses]:
    try:
        return {varying: VaryingUses(varying) for varying in varyings_of(stage, mode)}
    except UnsupportedError as error:
        raise UnsupportedError(f"in the {STAGE_NAMES[stage.model]} shader, {error}") from None


def _matches(output: Leaf, input: Leaf) -> bool:
    """An output may be wider than its input."""
    if output.has(spv.Decoration.PerPrimitiveEXT) != input.has(spv.Decoration.PerPrimitiveEXT):
        return False
    same_kind = output.type.scalar is input.type.scalar
    return same_kind and output.type.components >= input.type.components


def _overlapping(input: Leaf, outputs: list[Leaf]) -> Leaf | None:
    near = [each for each in outputs if input.slot.location in each.locations]
    before = [each for each in near if each.slot.component <= input.slot.component]
    return max(before or near, key=lambda each: each.slot, default=None)


def _described(leaf: Leaf) -> str:
    text = "per-primitive " * leaf.has(spv.Decoration.PerPrimitiveEXT) + _glsl_name(leaf.type)
    return f"{text} ({leaf.name!r})" if leaf.name else text


def _glsl_name(type: Type) -> str:
    """As GLSL has it."""
    kind = "float" if type.scalar_kind == types.FLOAT_KIND else "int" if type.signed else "uint"
    sized = f"{kind}{type.width}_t", f"{kind[0]}{type.width}"
    scalar, prefix = _PLAIN_NAMES.get((kind, type.width), sized)
    return scalar if type.components == 1 else f"{prefix}vec{type.components}"
