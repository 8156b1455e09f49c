"""Removes the lanes of an interface that nothing reads, and can pack the rest.

Variables on the two sides that share a location form a bundle. A bundle whose lanes are all needed
stays as it is. Otherwise each of its leaves becomes one variable on each side, with just the lanes
that are needed, at the place where the leaf began:

    out vec4 a;  in vec4 a; ... a.x + a.z      ->      out vec2 a;  in vec2 a; ... a.x + a.y

Both sides so get the very same type, and need no device feature to match. A bundle with a loose
access or a fixed variable cannot be taken apart. It loses only whole variables, and the stores to
leaves that nothing reads.

An output that only its own stage reads becomes private, except where invocations share outputs.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from shadir.grammar import spv
from shadir.ir import flags, types
from shadir.ir.decorations import Decoration
from shadir.ir.edit.memory import remove_access
from shadir.ir.instructions import Instr
from shadir.ir.types import ArrayType
from shadir.ir.values import Variable
from shadir.passes.link.boundary import Boundary
from shadir.passes.link.packing import Piece, pack_pieces
from shadir.passes.link.rewrite_accesses import Home, rewire_read, rewire_write
from shadir.passes.link.varying_accesses import Traffic
from shadir.passes.link.varyings import Lane, Leaf, Mark
from shadir.passes.stages.interface import SHARING_MODELS, Stage, array_like, replace_variable


@dataclass(eq=False)
class _Bundle:
    outputs: list[Traffic] = field(default_factory=list)
    inputs: list[Traffic] = field(default_factory=list)

    @property
    def is_plain(self) -> bool:
        return all(each.is_plain for each in self.outputs + self.inputs)

    @property
    def leaves(self) -> list[Leaf]:
        return [leaf for each in self.outputs for leaf in each.varying.leaves]


def trim(boundary: Boundary, pack: bool = False) -> bool:
    """Change both stages, and say whether either did."""
    return _Trimmer(boundary).run(pack)


class _Trimmer:
    def __init__(self, boundary: Boundary) -> None:
        self._boundary = boundary
        self._changed = False
        self._read = {
            boundary.source_of(lane): lane
            for traffic in boundary.inputs.values()
            for lane in traffic.read_lanes
        }
        # The output lanes that must stay outputs.
        self._live = set(self._read)
        if boundary.producer.model in SHARING_MODELS:
            self._live.update(*(each.read_lanes for each in boundary.outputs.values()))
        self._homes: dict[Lane, Home] = {}

    def run(self, pack: bool) -> bool:
        inputs = [each for each in self._boundary.inputs.values() if not self._drop_input(each)]
        plain, taken = [], set[int]()
        for bundle in self._bundles(inputs):
            if bundle.is_plain:
                plain.append(bundle)
            elif not self._drop_whole(bundle):
                sides = bundle.outputs + bundle.inputs
                taken.update(*(leaf.locations for each in sides for leaf in each.varying.leaves))
        pieces = {bundle: self._pieces(bundle) for bundle in plain}
        listed = [piece for each in pieces.values() for piece in each]
        packed = pack_pieces(listed, taken) if pack else None
        if packed is not None:
            self._rebuild(plain, packed)
            return True
        for bundle in plain:
            if self._has_slack(bundle):
                self._rebuild([bundle], pieces[bundle])
        return self._changed

    def _drop_input(self, traffic: Traffic) -> bool:
        if traffic.read_lanes or not traffic.is_plain:
            return False
        self._retire(self._boundary.consumer, traffic, [])
        return True

    def _bundles(self, inputs: list[Traffic]) -> list[_Bundle]:
        sources = self._boundary.sources
        bundles = {varying: _Bundle([each]) for varying, each in self._boundary.outputs.items()}
        for traffic in inputs:
            feeding = [sources[leaf].varying for leaf in traffic.varying.leaves if leaf in sources]
            merged = _Bundle([], [traffic])
            for bundle in dict.fromkeys(bundles[each] for each in feeding):
                merged.outputs += bundle.outputs
                merged.inputs += bundle.inputs
            for each in merged.outputs + merged.inputs:
                bundles[each.varying] = merged
        return list(dict.fromkeys(bundles.values()))

    def _drop_whole(self, bundle: _Bundle) -> bool:
        """Do what can be done without taking anything apart, and say whether the bundle is gone."""
        gone = False
        for traffic in bundle.outputs:
            if traffic.varying.fixed or traffic.escapes:
                continue
            if not bundle.inputs and not traffic.read_lanes and all(map(_is_mute, traffic.loose)):
                for instr in traffic.loose:
                    remove_access(instr)
                self._retire(self._boundary.producer, traffic, [])
                gone = True
                continue
            needed = self._live | traffic.read_lanes
            for write in traffic.writes:
                if needed.isdisjoint(traffic.varying.lanes_at(write.path)):
                    remove_access(write.instr)
                    self._changed = True
        return gone

    def _has_slack(self, bundle: _Bundle) -> bool:
        sources = self._boundary.sources
        inputs = [leaf for each in bundle.inputs for leaf in each.varying.leaves]
        if any(leaf not in sources for leaf in inputs):
            return True
        return not all(self._live.issuperset(leaf.lanes) for leaf in bundle.leaves)

    def _pieces(self, bundle: _Bundle) -> list[Piece]:
        pieces = []
        for leaf in bundle.leaves:
            lanes = [lane for lane in leaf.lanes if lane in self._live]
            readers = [self._read[lane].leaf for lane in lanes if lane in self._read]
            if lanes:
                reader = readers[0] if readers else None
                pieces.append(Piece(lanes, reader, leaf.slot.location, leaf.slot.component))
        return pieces

    def _rebuild(self, bundles: list[_Bundle], pieces: list[Piece]) -> None:
        producer, consumer = self._boundary.producer, self._boundary.consumer
        made: dict[Variable, list[Variable]] = {}
        for piece in pieces:
            for stage, leaf in ((producer, piece.output), (consumer, piece.input)):
                if leaf is not None:
                    variable = _declare(stage, leaf, piece)
                    made.setdefault(leaf.varying.variable, []).append(variable)
                    for place, lane in enumerate(piece.lanes):
                        self._homes[Lane(leaf, lane.place)] = Home(variable, (), place)
        for bundle in bundles:
            for traffic in bundle.outputs:
                self._keep_private(traffic)
                self._retire(producer, traffic, made.get(traffic.varying.variable, []))
            for traffic in bundle.inputs:
                self._retire(consumer, traffic, made.get(traffic.varying.variable, []))

    def _keep_private(self, traffic: Traffic) -> None:
        shader = self._boundary.producer.main.shader
        for leaf in traffic.varying.leaves:
            lanes = [x for x in leaf.lanes if x in traffic.read_lanes and x not in self._live]
            if lanes:
                type = types.vector(leaf.type.scalar, len(lanes))
                variable = shader.add_variable(type, spv.StorageClass.Private, leaf.name)
                variable.flags = flags.RELAXED if leaf.is_relaxed else 0
                self._homes |= {lane: Home(variable, (), at) for at, lane in enumerate(lanes)}

    def _retire(self, stage: Stage, traffic: Traffic, successors: list[Variable]) -> None:
        varying = traffic.varying
        for read in traffic.reads:
            rewire_read(varying, read, self._homes.get)
        for write in traffic.writes:
            rewire_write(varying, write, self._homes.get)
        traffic.remove_derefs()
        replace_variable(stage.main.shader, varying.variable, successors)
        self._changed = True


def _is_mute(write: Instr) -> bool:
    """Whether a write may go with its variable: it has no operand that orders memory."""
    return not write.literals and not write.decorations


def _declare(stage: Stage, leaf: Leaf, piece: Piece) -> Variable:
    shader, old = stage.main.shader, leaf.varying.variable
    type = types.vector(leaf.type.scalar, len(piece.lanes))
    if leaf.varying.arrayed and isinstance(old.data_type, ArrayType):
        type = array_like(shader, old.data_type, type)
    variable = shader.add_variable(type, old.mode, leaf.name)
    place = [Decoration(Mark.Location, (piece.location,))]
    if piece.component:
        place.append(Decoration(Mark.Component, (piece.component,)))
    variable.decorations = (*leaf.inherited_marks, *place)
    variable.flags, variable.loc = flags.RELAXED if leaf.is_relaxed else 0, old.loc
    return variable
