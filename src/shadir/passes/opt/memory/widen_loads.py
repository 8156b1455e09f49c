"""Load vectorisation: NIR's `nir_opt_load_store_vectorize`, where the code gets no longer.

    x = load v[0]; y = load v[1]   ->   w = load v; x = extract w, 0; y = extract w, 1

The wide load stands where the first part was loaded, so that one must dominate the others, and
their memory must not change in between. An array is loaded whole if all of it is read, and it
either is as small as a matrix or is only being copied.

A part that the shader did not read is loaded only from the vectors among its inputs, its push
constants and its own storage, where it is in bounds and nobody races for it. Drivers drop the
components that go unused. Elsewhere every part must be read in one basic block. Loads from uniform
and storage buffers stay as they are, since the range that the host binds may end between two parts.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis import alias
from shadir.analysis.accesses import is_ordinary
from shadir.analysis.clobbers import Clobbers
from shadir.analysis.deref_tree import DerefNode, DerefTree
from shadir.analysis.dominance import DOMINANCE
from shadir.analysis.sizes import access_cost, chain_cost
from shadir.grammar import spv
from shadir.ir import flags, ops
from shadir.ir.derefs import Path, is_step, pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import ALL_MODES, parent_deref, replace_load
from shadir.ir.instructions import Instr
from shadir.ir.op import STRUCTURE, UNKNOWN
from shadir.ir.shader import Function
from shadir.ir.types import ARRAY_KIND, VECTOR_KIND
from shadir.ir.values import Value
from shadir.passes.manager.definition import Modes
from shadir.passes.manager.registry import PASSES

_MATRIX_LEAVES: Final = 4
# The longest array that is recognised as being copied.
MAX_COPIED: Final = 64
# How many instructions apart the loads of a group may stand, for each part.
_MAX_DISTANCE_PER_PART: Final = 16


class _LoadGroup:
    """Loads of one deref and of its parts, which the first of them dominates."""

    def __init__(self, node: DerefNode, whole: Value) -> None:
        self.type = node.type
        self.whole = whole
        self.loads: list[Instr] = []
        self.indices: list[int] = []  # Of the part that each load reads; -1 for all.


class _LoadWidener:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.clobbers = Clobbers(function)
        self.tree = DerefTree()
        self.groups: list[_LoadGroup] = []
        self._open: dict[DerefNode, _LoadGroup] = {}

    def gather(self, modes: Modes) -> None:
        for load in self.clobbers.accesses:
            if load.op is not ops.LOAD or load.literals or not load.type.plain:
                continue
            deref = load.operands[0]
            is_part = deref.op is ops.DEREF_ELEMENT
            if not (is_part or self._open) or load.flags & (flags.INVARIANT | flags.HAS_FAST_MATH):
                continue
            mode = pointer_type(deref).mode
            if mode not in modes or alias.is_bounds_checked(mode):
                continue
            node = self.tree.of(deref)
            if not is_ordinary(load) or self._join(node, load, -1):
                continue
            parent = node.parent
            if not is_part or parent is None or node.index < 0:
                continue
            if not self._join(parent, load, node.index) and _may_widen(parent):
                group = self._open[parent] = _LoadGroup(parent, deref.operands[0])
                group.loads.append(load)
                group.indices.append(node.index)
                self.groups.append(group)

    def _join(self, node: DerefNode, load: Instr, index: int) -> bool:
        group = self._open.get(node)
        if group is None or not self.clobbers.dominates(group.loads[0], load):
            return False
        deref = load.operands[0]
        if not alias.is_read_only(deref) and self.clobbers.may_change(
            Path(deref), group.loads[0], load
        ):
            return False
        group.loads.append(load)
        group.indices.append(index)
        return True

    def is_allowed(self, group: _LoadGroup) -> bool:
        if group.type.kind == VECTOR_KIND and self._may_read_more(group.whole):
            return True
        if not _reads_all_at_once(group):
            return False
        return group.type.leaves <= _MATRIX_LEAVES or -1 in group.indices or _is_copied(group)

    def _may_read_more(self, whole: Value) -> bool:
        mode = pointer_type(whole).mode
        if not alias.is_shared(self.function.shader, mode):
            return True
        is_backed = mode == spv.StorageClass.Input or mode == spv.StorageClass.PushConstant
        return is_backed and alias.is_read_only(whole)


def _may_widen(node: DerefNode) -> bool:
    type = node.type
    # Translators to other languages need a stage's arrays read part by part.
    if type.kind == ARRAY_KIND and node.mode in (spv.StorageClass.Input, spv.StorageClass.Output):
        return False
    return type.leaves <= MAX_COPIED and not alias.holds_blocks(type)


def _reads_all_at_once(group: _LoadGroup) -> bool:
    """Whether every part is sure to be loaded, soon after the first."""
    missing = set(range(group.type.length))
    parts = dict(zip(group.loads, group.indices, strict=True))
    instr: Instr | None = group.loads[0]
    for _ in range(_MAX_DISTANCE_PER_PART * group.type.length):
        if instr is None or instr.op.traits & (STRUCTURE | UNKNOWN):
            return False
        if instr in parts:
            missing.discard(parts[instr])
            if not missing or parts[instr] < 0:
                return True
        instr = instr.next
    return False


def _is_copied(group: _LoadGroup) -> bool:
    """Whether the parts are loaded only to be put together again."""
    users = group.loads[0].users()
    if len(users) != 1 or users[0].op is not ops.CONSTRUCT:
        return False
    return users[0].operands == group.loads and group.indices == list(range(group.type.length))


def _is_profitable(group: _LoadGroup) -> bool:
    before = sum(access_cost(load) for load in group.loads)
    extracts = len(group.indices) - group.indices.count(-1)
    chain = int(is_step(group.whole)) if -1 in group.indices else chain_cost(group.whole)
    after = chain + 1 + extracts
    # Extracts from one vector often fold into a shuffle, so a vector wins a tie.
    return after < before or (after == before and group.type.kind == VECTOR_KIND)


def _widen(builder: Builder, group: _LoadGroup) -> None:
    first = group.loads[0]
    wide = builder.move_to_replace(first).load(parent_deref(first.operands[0]))
    for load, index in zip(group.loads, group.indices, strict=True):
        if not load.flags & flags.RELAXED:
            wide.flags &= ~flags.RELAXED
        replace_load(
            load, wide if index < 0 else builder.move_to_replace(load).extract(wide, index)
        )


@PASSES.function_pass(
    "widen-loads",
    "Load vectorisation: load a vector or matrix once rather than part by part",
    options={"modes": ALL_MODES},
    keeps=[DOMINANCE],
)
def widen_loads(function: Function, modes: Modes) -> bool:
    widener = _LoadWidener(function)
    widener.gather(modes)
    chosen = [each for each in widener.groups if _is_profitable(each) and widener.is_allowed(each)]
    for group in chosen:
        _widen(Builder(function), group)
    return bool(chosen)
