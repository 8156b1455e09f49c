"""Store combining: NIR's `nir_opt_combine_stores`. Stores to parts become one, if shorter.

    store v[0], x; store v[1], y   ->   store v, construct(x, y)
    store v, a; store v[3], w      ->   store v, insert(w, a, 3)

Between them the stores must write all of it, so no memory is written that was not before. They move
down to the last of them, and so must be in one basic block, with nothing between that may read or
write that memory or make it visible to others. Stores to buffers stay as they are, since the range
that the host binds may end between two parts.

Values wait in registers for the merged store, so an aggregate of more than four leaves is merged
only from constants, or from parts that were just loaded or extracted. Together with
`widen-loads`, this makes one load and one store of a copy of up to 64 elements.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis import alias
from shadir.analysis.accesses import is_ordinary, is_sole_access
from shadir.analysis.deref_tree import DerefNode, DerefTree
from shadir.analysis.dominance import DOMINANCE
from shadir.analysis.sizes import access_cost, chain_cost
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.constants import is_known
from shadir.ir.derefs import Path, is_step, pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import ALL_MODES, parent_deref, remove_access
from shadir.ir.instructions import Instr
from shadir.ir.op import ORDERS, READS, STRUCTURE, TERMINATES, UNKNOWN, WRITES
from shadir.ir.shader import Function
from shadir.ir.types import AGGREGATE_KINDS, POINTER_KIND, ArrayType
from shadir.ir.values import Value
from shadir.passes.manager.definition import Modes
from shadir.passes.manager.registry import PASSES

_SMALL: Final = 4
_MAX_COPIED: Final = 64
_MAX_PARTS: Final = 16_384
# How many composites may have an open group at once.
_MAX_OPEN_GROUPS: Final = 16
_INTERFERES: Final = READS | WRITES | ORDERS | UNKNOWN | STRUCTURE | TERMINATES


class _StoreGroup:
    """The stores so far to one composite: one to all of it, or else some to its parts."""

    def __init__(self, node: DerefNode, whole: Value) -> None:
        self.node = node
        self.path = Path(whole)
        self.whole: Instr | None = None
        self.parts: dict[int, Instr] = {}


class _StoreCombiner:
    def __init__(self, function: Function, modes: Modes) -> None:
        self.function = function
        self.modes = modes
        self.tree = DerefTree()
        self.groups: list[_StoreGroup] = []
        self.changed = False

    def visit(self, instr: Instr) -> None:
        op = instr.op
        if not self.groups and (op is not ops.STORE or is_sole_access(instr.operands[0])):
            return
        if op is ops.STORE and self._may_move(instr):
            self._visit_store(instr)
        elif op is ops.LOAD:
            if not alias.is_read_only(instr.operands[0]):
                self._visit_load(Path(instr.operands[0]))
        elif op.traits & _INTERFERES:
            self.groups.clear()

    def _may_move(self, store: Instr) -> bool:
        # A conversion with a rounding mode may feed nothing but stores.
        if store.literals or store.operands[1].decorations or not store.operands[1].type.plain:
            return False
        return pointer_type(store.operands[0]).mode in self.modes and is_ordinary(store)

    def _visit_load(self, path: Path) -> None:
        self.groups = [group for group in self.groups if not _is_touched(group, path)]

    def _visit_store(self, store: Instr) -> None:
        deref = store.operands[0]
        node, path = self.tree.of(deref), Path(deref)
        parent = node.parent if node.index >= 0 else None
        own = None
        for group in self.groups:
            if group.node is parent:
                own = group
        if self.groups:
            self.groups = [g for g in self.groups if g is own or not _is_touched(g, path)]
        if own is None and parent is not None and _may_merge(parent):
            own = self._open(parent, deref.operands[0])
        if own is not None and self._extend(own, node.index, store):
            return
        if node.type.length and _may_merge(node):
            self._open(node, deref).whole = store

    def _open(self, node: DerefNode, deref: Value) -> _StoreGroup:
        group = _StoreGroup(node, deref)
        self.groups.append(group)
        if len(self.groups) > _MAX_OPEN_GROUPS:
            del self.groups[0]
        return group

    def _extend(self, group: _StoreGroup, index: int, store: Instr) -> bool:
        """Add a store of one part to a group, and say whether it was merged."""
        if group.whole is not None:
            self.groups.remove(group)
            if group.node.type.leaves > _SMALL or access_cost(store) == 1:
                return False
            builder = Builder.before(store)
            value = builder.insert(store.operands[1], group.whole.operands[1], index)
            self._merge(builder, group.whole.operands[0], value, [group.whole, store])
            return True
        group.parts[index] = store
        if len(group.parts) < group.node.type.length:
            return False
        self.groups.remove(group)
        stores = [group.parts[each] for each in range(group.node.type.length)]
        if not _is_profitable(store.operands[0].operands[0], stores):
            return False
        builder = Builder.before(store)
        whole = _assemble(builder, group.node, stores)
        self._merge(builder, parent_deref(store.operands[0]), whole, stores)
        return True

    def _merge(self, builder: Builder, deref: Value, value: Value, stores: list[Instr]) -> None:
        merged = builder.store(deref, value)
        self.groups = [group for group in self.groups if group.whole not in stores]
        for store in stores:
            remove_access(store)
        self.changed = True
        self._visit_store(merged)


def _may_merge(node: DerefNode) -> bool:
    type = node.type
    if not type.plain or type.length > _MAX_PARTS or alias.holds_blocks(type):
        return False
    if alias.is_bounds_checked(node.mode):
        return False
    # Translators to other languages need an array of pointers, and a stage's arrays and structs,
    # written part by part.
    if isinstance(type, ArrayType) and type.element.kind == POINTER_KIND:
        return False
    return node.mode != spv.StorageClass.Output or type.scalar_kind != 0


def _is_touched(group: _StoreGroup, path: Path) -> bool:
    """Whether an access may overlap what a group has stored."""
    if alias.compare(group.path, path) == alias.DISJOINT:
        return False
    if group.whole is not None or len(group.parts) > _MAX_COPIED:
        return True
    return any(
        alias.compare(Path(store.operands[0]), path) != alias.DISJOINT
        for store in group.parts.values()
    )


def _is_profitable(whole: Value, stores: list[Instr]) -> bool:
    values = [store.operands[1] for store in stores]
    constant = all(is_known(value) for value in values)
    leaves = pointer_type(whole).pointee.leaves
    if leaves > _SMALL and not constant and (leaves > _MAX_COPIED or not _are_copied(values)):
        return False
    after = chain_cost(whole) + (1 if constant else 2)
    return after < sum(access_cost(store) for store in stores)


def _are_copied(values: list[Value]) -> bool:
    for value in values:
        if value.op is ops.CONSTRUCT and value.type.kind & AGGREGATE_KINDS:
            if not _are_copied(value.operands):
                return False
        elif value.op is not ops.LOAD and value.op is not ops.EXTRACT:
            return False
    return True


def _assemble(builder: Builder, node: DerefNode, stores: list[Instr]) -> Value:
    values = [store.operands[1] for store in stores]
    if all(is_known(value) for value in values):
        return builder.constants.composite(node.type, values)
    return builder.construct(*values, type=node.type)


@PASSES.function_pass(
    "combine-stores",
    "Store combining: merge the stores to the parts of a composite into one",
    options={"modes": ALL_MODES},
    keeps=[DOMINANCE],
)
def combine_stores(function: Function, modes: Modes) -> bool:
    if not any(is_step(store.operands[0]) for store in function.instructions_of(ops.STORE)):
        return False
    combiner = _StoreCombiner(function, modes)
    for instr in function.instructions():
        combiner.visit(instr)
    return combiner.changed
