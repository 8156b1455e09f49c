"""Dead varying elimination: removes the components that the next stage never reads.

Variables on the two sides that share a location form a group. A group whose components are all live
stays as it is. Otherwise each of its leaves becomes one variable on each side, with only the live
components, starting where the leaf did:

    out vec4 a;  in vec4 a; ... a.x + a.z      ->      out vec2 a;  in vec2 a; ... a.x + a.y

Both sides get the same type, so they need no device feature to match. A group with an opaque access
or a fixed variable cannot be split. It loses only whole variables, and the stores to dead leaves.
An output that only its own stage reads becomes private, except where invocations share outputs.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from shadir.analysis.stages import SHARING_MODELS, Stage
from shadir.grammar import spv
from shadir.ir import flags, types
from shadir.ir.edit.declarations import decorations_from
from shadir.ir.edit.memory import array_like, remove_access, remove_dead_derefs, replace_variable
from shadir.ir.instructions import Instr
from shadir.ir.types import ArrayType
from shadir.ir.values import Variable
from shadir.passes.link.boundary import StageBoundary
from shadir.passes.link.packing import VaryingSlice, pack_slices
from shadir.passes.link.rewrite_accesses import ComponentRef, rewrite_read, rewrite_write
from shadir.passes.link.varying_accesses import VaryingUses
from shadir.passes.link.varyings import Leaf, LeafComponent


@dataclass(eq=False)
class _Group:
    outputs: list[VaryingUses] = field(default_factory=list)
    inputs: list[VaryingUses] = field(default_factory=list)

    @property
    def can_split(self) -> bool:
        return all(each.can_split for each in self.outputs + self.inputs)

    @property
    def leaves(self) -> list[Leaf]:
        return [leaf for each in self.outputs for leaf in each.varying.leaves]


def remove_dead_varyings(boundary: StageBoundary, pack: bool = False) -> bool:
    """Change both stages, and say whether either did."""
    return _DeadVaryingRemover(boundary).run(pack)


class _DeadVaryingRemover:
    def __init__(self, boundary: StageBoundary) -> None:
        self._boundary = boundary
        self._changed = False
        self._read = {
            boundary.source_of(component): component
            for uses in boundary.inputs.values()
            for component in uses.demanded
        }
        # The output components that must stay outputs.
        self._live = set(self._read)
        if boundary.producer.model in SHARING_MODELS:
            self._live.update(*(each.demanded for each in boundary.outputs.values()))
        self._remapping: dict[LeafComponent, ComponentRef] = {}

    def run(self, pack: bool) -> bool:
        inputs = [each for each in self._boundary.inputs.values() if not self._drop_input(each)]
        splittable, taken = [], set[int]()
        for group in self._groups(inputs):
            if group.can_split:
                splittable.append(group)
            elif not self._drop_whole(group):
                sides = group.outputs + group.inputs
                taken.update(*(leaf.locations for each in sides for leaf in each.varying.leaves))
        slices = {group: self._slices(group) for group in splittable}
        listed = [piece for each in slices.values() for piece in each]
        packed = pack_slices(listed, taken) if pack else None
        if packed is not None:
            self._rebuild(splittable, packed)
            return True
        for group in splittable:
            if self._has_dead_components(group):
                self._rebuild([group], slices[group])
        return self._changed

    def _drop_input(self, uses: VaryingUses) -> bool:
        if uses.demanded or not uses.can_split:
            return False
        self._replace(self._boundary.consumer, uses, [])
        return True

    def _groups(self, inputs: list[VaryingUses]) -> list[_Group]:
        sources = self._boundary.sources
        groups = {varying: _Group([each]) for varying, each in self._boundary.outputs.items()}
        for uses in inputs:
            feeding = [sources[leaf].varying for leaf in uses.varying.leaves if leaf in sources]
            merged = _Group([], [uses])
            for group in dict.fromkeys(groups[each] for each in feeding):
                merged.outputs += group.outputs
                merged.inputs += group.inputs
            for each in merged.outputs + merged.inputs:
                groups[each.varying] = merged
        return list(dict.fromkeys(groups.values()))

    def _drop_whole(self, group: _Group) -> bool:
        """Remove what can go without splitting a variable, and say whether the group is gone."""
        gone = False
        for uses in group.outputs:
            if uses.varying.fixed or uses.escapes:
                continue
            if not group.inputs and not uses.demanded and all(map(_is_plain_store, uses.opaque)):
                for instr in uses.opaque:
                    remove_access(instr)
                self._replace(self._boundary.producer, uses, [])
                gone = True
                continue
            needed = self._live | uses.demanded
            for write in uses.writes:
                if needed.isdisjoint(uses.varying.components_at(write.path)):
                    remove_access(write.instr)
                    self._changed = True
        return gone

    def _has_dead_components(self, group: _Group) -> bool:
        sources = self._boundary.sources
        inputs = [leaf for each in group.inputs for leaf in each.varying.leaves]
        if any(leaf not in sources for leaf in inputs):
            return True
        return not all(self._live.issuperset(leaf.components) for leaf in group.leaves)

    def _slices(self, group: _Group) -> list[VaryingSlice]:
        slices = []
        for leaf in group.leaves:
            live = [each for each in leaf.components if each in self._live]
            readers = [self._read[each].leaf for each in live if each in self._read]
            if live:
                reader = readers[0] if readers else None
                slices.append(VaryingSlice(live, reader, leaf.slot.location, leaf.slot.component))
        return slices

    def _rebuild(self, groups: list[_Group], slices: list[VaryingSlice]) -> None:
        producer, consumer = self._boundary.producer, self._boundary.consumer
        made: dict[Variable, list[Variable]] = {}
        for piece in slices:
            for stage, leaf in ((producer, piece.output), (consumer, piece.input)):
                if leaf is not None:
                    variable = _declare(stage, leaf, piece)
                    made.setdefault(leaf.varying.variable, []).append(variable)
                    for number, component in enumerate(piece.components):
                        moved = LeafComponent(leaf, component.number)
                        self._remapping[moved] = ComponentRef(variable, (), number)
        for group in groups:
            for uses in group.outputs:
                self._keep_private(uses)
                self._replace(producer, uses, made.get(uses.varying.variable, []))
            for uses in group.inputs:
                self._replace(consumer, uses, made.get(uses.varying.variable, []))

    def _keep_private(self, uses: VaryingUses) -> None:
        shader = self._boundary.producer.main.shader
        for leaf in uses.varying.leaves:
            components = [x for x in leaf.components if x in uses.demanded and x not in self._live]
            if components:
                type = types.vector(leaf.type.scalar, len(components))
                variable = shader.add_variable(type, spv.StorageClass.Private, leaf.name)
                variable.flags = flags.RELAXED if leaf.is_relaxed else 0
                for number, component in enumerate(components):
                    self._remapping[component] = ComponentRef(variable, (), number)

    def _replace(self, stage: Stage, uses: VaryingUses, successors: list[Variable]) -> None:
        varying = uses.varying
        for read in uses.reads:
            rewrite_read(varying, read, self._remapping.get)
        for write in uses.writes:
            rewrite_write(varying, write, self._remapping.get)
        remove_dead_derefs(varying.variable)
        replace_variable(stage.main.shader, varying.variable, successors)
        self._changed = True


def _is_plain_store(write: Instr) -> bool:
    """Whether a write may go with its variable: it has no operand that orders memory."""
    return not write.literals and not write.decorations


def _declare(stage: Stage, leaf: Leaf, piece: VaryingSlice) -> Variable:
    shader, old = stage.main.shader, leaf.varying.variable
    type = types.vector(leaf.type.scalar, len(piece.components))
    if leaf.varying.arrayed and isinstance(old.data_type, ArrayType):
        type = array_like(shader, old.data_type, type)
    variable = shader.add_variable(type, old.mode, leaf.name)
    place = decorations_from(Location=piece.location, Component=piece.component or False)
    variable.decorations = (*leaf.inherited_decorations, *place)
    variable.flags, variable.loc = flags.RELAXED if leaf.is_relaxed else 0, old.loc
    return variable
