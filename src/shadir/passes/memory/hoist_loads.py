"""Load an input or a uniform once, ahead of the branches that each load it.

Only a load that is safe where it did not run before moves: one by constant indices, through no
array, from an input or a push constant. A host need not bind a uniform buffer that goes unused, so
a load from one moves only to where that buffer has been read already.

Equal chains of constant indices are merged too, in any mode. They compute nothing at run time.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis import alias
from shadir.analysis.accesses import is_ordinary
from shadir.analysis.places import Place, Places
from shadir.grammar import spv
from shadir.ir import flags, ops
from shadir.ir.control import Construct
from shadir.ir.derefs import constant_index, is_step, root_of
from shadir.ir.instructions import Block, Instr
from shadir.ir.shader import Function
from shadir.ir.types import ARRAY_KIND, STRUCT_KIND
from shadir.ir.values import Value
from shadir.passes.definition import FUNCTION_SCOPE, Pass
from shadir.passes.memory.editing import replace_load

_MODES: Final = frozenset(
    [spv.StorageClass.Input, spv.StorageClass.Uniform, spv.StorageClass.PushConstant]
)


class _Hoister:
    def __init__(self, function: Function) -> None:
        self.body = function.body
        self.places = Places()
        self.changed = False
        self._derefs: dict[Place, Instr] = {}
        self._loads: dict[Place, Instr] = {}
        # For each variable, the first load from it in each block.
        self._reads: dict[Value, dict[Block, Instr]] = {}

    def visit_deref(self, deref: Instr) -> None:
        if not _is_fixed(deref):
            return
        place = self.places.of(deref)
        first = self._derefs.get(place)
        if first is None or first.op is ops.REMOVED:
            self._derefs[place] = deref
        elif first.type is deref.type:
            self._raise_chain(first)
            deref.replace_with(first)
            self.changed = True

    def visit_load(self, load: Instr) -> None:
        deref = load.operands[0]
        place = self.places.of(deref)
        if not _may_speculate(load, place):
            return
        reads = self._reads.setdefault(root_of(deref).operands[0], {})
        reads.setdefault(load.block, load)
        first = self._loads.setdefault(place, load)
        if first is load:
            return
        anchor = _anchor(first, load)
        if anchor is not first:
            if place.mode == spv.StorageClass.Uniform and not _is_read_before(anchor, reads):
                self._loads[place] = load
                return
            self._raise_chain(first.operands[0])
            _move(first, anchor)
        if not load.flags & flags.RELAXED:
            first.flags &= ~flags.RELAXED
        replace_load(load, first)
        self.changed = True

    def _raise_chain(self, deref: Value) -> None:
        """Move a chain out of every construct."""
        if isinstance(deref, Instr) and deref.block is not self.body:
            self._raise_chain(deref.operands[0])
            anchor = deref
            while anchor.block.parent is not None:
                anchor = anchor.block.parent
            _move(deref, anchor)


def _is_fixed(deref: Value) -> bool:
    """Whether a chain leads from a variable by constant indices, and has no decorations."""
    while is_step(deref) and constant_index(deref) is not None and not deref.decorations:
        deref = deref.operands[0]
    return deref.op is ops.DEREF_VAR


def _may_speculate(load: Instr, place: Place) -> bool:
    mode, deref = place.mode, load.operands[0]
    if mode not in _MODES or load.type.kind & (ARRAY_KIND | STRUCT_KIND) or not _is_fixed(deref):
        return False
    while place.parent is not None:
        if place.index < 0 or place.parent.type.kind == ARRAY_KIND:
            return False
        place = place.parent
    return is_ordinary(load) and alias.is_read_only(deref)


def _anchor(first: Instr, later: Instr) -> Instr:
    """`first`, or the construct around it that stands in a block that also holds `later`."""
    around = {later.block}
    construct = later.block.parent
    while construct is not None:
        around.add(construct.block)
        construct = construct.block.parent
    anchor = first
    while anchor.block not in around:
        assert anchor.block.parent is not None
        anchor = anchor.block.parent
    return anchor


def _is_read_before(anchor: Instr, reads: dict[Block, Instr]) -> bool:
    at: Instr | None = anchor
    while at is not None:
        read = reads.get(at.block)
        if read is not None and read.mark < at.mark:
            return True
        at = at.block.parent
    return False


def _move(instr: Instr, anchor: Instr) -> None:
    instr.unlink()
    anchor.block.insert(instr, anchor)


def hoist_loads(function: Function) -> bool:
    instr = function.body.first
    while instr is not None and not isinstance(instr, Construct):
        instr = instr.next
    if instr is None:
        return False
    hoister = _Hoister(function)
    for order, instr in enumerate(function.instructions()):
        instr.mark = order
        if instr.op is ops.LOAD:
            hoister.visit_load(instr)
        elif is_step(instr):
            hoister.visit_deref(instr)
    return hoister.changed


HOIST_LOADS: Final = Pass(
    "hoist-loads",
    FUNCTION_SCOPE,
    hoist_loads,
    "Load an input or a uniform once, ahead of the branches that each load it",
)
