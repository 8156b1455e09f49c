"""Finds the slots, which are the promotable parts of local variables, and their live ranges."""

from __future__ import annotations

from typing import Final

from shadir.analysis import alias
from shadir.analysis.accesses import may_lower_copy
from shadir.grammar import spv
from shadir.ir import flags, ops, types
from shadir.ir.constants import is_known
from shadir.ir.control import Construct, Loop
from shadir.ir.derefs import constant_index, pointer_type, root_of
from shadir.ir.edit.memory import delete_variable, without_deleted
from shadir.ir.instructions import Block, Instr
from shadir.ir.shader import Function
from shadir.ir.types import Type
from shadir.ir.values import NO_LITERALS, Value, Variable

# The status of a part.
MEMORY: Final = 0  # It stays.
SLOT: Final = 1  # It becomes one value.
SPLIT: Final = 2  # All of it is promoted, as smaller parts.
PARTIAL: Final = 3  # It stays, but some smaller parts are promoted.
OUT_OF_BOUNDS: Final = 4  # It is out of range.

# The keys of the children that stand for a dynamic index, and for one out of range.
INDIRECT: Final = -1
_OUT_OF_BOUNDS_KEY: Final = -2
# An array that is loaded whole is reassembled from at most this many elements.
MAX_REASSEMBLED: Final = 256
NO_PART: Final = -1

# What can keep a variable in memory whatever its accesses. `shadir explain` puts each into words.
PINNED: Final = "pinned"
NON_CONSTANT_INITIALIZER: Final = "non-constant initializer"
VOLATILE: Final = "volatile"


class VariablePart:
    """A variable, or a part of one that some deref names."""

    def __init__(self, type: Type, variable: Variable, path: tuple[int, ...]) -> None:
        self.type = type
        self.variable = variable
        self.path = path
        self.children: dict[int, VariablePart] | None = None
        self.status = MEMORY
        self.is_accessed = False
        self.is_loaded = False
        # On a root: uses of its derefs that are not known to be harmless.
        self.escaping_uses = 0
        # On a slot, its live range in steps of the walk. If the store at `live_from` dominates
        # every other access, `def_interval` is its block; otherwise the slot is live from the top.
        self.live_until = -1
        self.live_from = -1
        self.def_interval: Interval | None = None
        # The renamer's state: the value now, the block that logged it, and values at a join.
        self.value: Value | None = None
        self.logged_in: Block | None = None
        self.phi_args: list[Value] | None = None
        self.seen_by: Loop | None = None

    def child(self, key: int, type: Type) -> VariablePart:
        if self.children is None:
            self.children = {}
        part = self.children.get(key)
        if part is None:
            part = self.children[key] = VariablePart(type, self.variable, (*self.path, key))
        return part

    def set_status(self, status: int) -> None:
        self.status = status
        for child in (self.children or {}).values():
            child.set_status(status)

    def promoted_children(self) -> list[VariablePart]:
        if self.children is None:
            return []
        return [part for part in self.children.values() if MEMORY < part.status < OUT_OF_BOUNDS]


class Interval:
    """The steps of the walk that a block or a construct covers, and the loops around it."""

    def __init__(self, start: int, loops: list[Interval]) -> None:
        self.start = start
        self.end = start
        self.loops = loops
        # For a loop, its range in `PromotionPlan.accesses`.
        self.first_access = 0
        self.end_access = 0


class SlotAccess:
    def __init__(self, part: VariablePart, instr: Instr, step: int, interval: Interval) -> None:
        self.part = part
        self.instr = instr
        self.step = step
        self.interval = interval
        self.is_store = instr.op is ops.STORE


class PromotionPlan:
    """One walk that finds the parts. Each deref's `mark` is then its index in `parts`."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.parts: list[VariablePart] = []
        self.accesses: list[SlotAccess] = []
        self.copies: list[Instr] = []
        self.intervals: dict[Construct, Interval] = {}
        # The roots that `phi_budget` keeps in memory.
        self.over_budget: list[VariablePart] = []
        self._derefs: list[Instr] = []
        self._step = 0
        for variable in function.locals:
            variable.mark = len(self.parts)
            self.parts.append(VariablePart(variable.data_type, variable, NO_LITERALS))
        self.roots = self.parts.copy()
        self._walk(function.body, [])
        self.found_any = False
        for root in self.roots:
            if not root.escaping_uses and not obstacle_to_promotion(root.variable):
                _classify(root, [], False)
                self.found_any = self.found_any or root.status != MEMORY

    def part_of(self, deref: Value) -> VariablePart | None:
        return self.parts[deref.mark] if deref.op.is_deref and deref.mark != NO_PART else None

    def root_for(self, part: VariablePart) -> VariablePart:
        return self.parts[part.variable.mark]

    def _walk(self, block: Block, loops: list[Interval]) -> None:
        interval = Interval(self._step, loops)
        instr = block.first
        while instr is not None:
            op = instr.op
            if op.is_deref:
                self._deref(instr)
            elif op is ops.LOAD or op is ops.STORE:
                self._access(instr, interval)
            elif op is ops.COPY:
                self._copy(instr)
            elif isinstance(instr, Construct):
                self._construct(instr, loops)
            instr = instr.next
        interval.end = self._step

    def _construct(self, construct: Construct, loops: list[Interval]) -> None:
        self._step += 1
        interval = self.intervals[construct] = Interval(self._step, loops)
        interval.first_access = len(self.accesses)
        inner = [*loops, interval] if isinstance(construct, Loop) else loops
        for block in construct.blocks:
            self._walk(block, inner)
        self._step += 1
        interval.end, interval.end_access = self._step, len(self.accesses)

    def _deref(self, deref: Instr) -> None:
        op, parent = deref.op, deref.operands[0]
        deref.mark = NO_PART
        if op is ops.DEREF_VAR:
            if not isinstance(parent, Variable) or parent.mode != spv.StorageClass.Function:
                return
            deref.mark = parent.mark
        elif op is ops.DEREF_CAST or op is ops.DEREF_PTR_AS_ARRAY:
            return
        else:
            whole = self.part_of(parent)
            if whole is None:
                return
            self.root_for(whole).escaping_uses -= 1
            if whole.type.kind == types.VECTOR_KIND or not deref.use_count:
                deref.mark = parent.mark
            else:
                deref.mark = len(self.parts)
                self.parts.append(whole.child(_key(whole.type, deref), pointer_type(deref).pointee))
        self.root_for(self.parts[deref.mark]).escaping_uses += deref.use_count
        self._derefs.append(deref)

    def _access(self, instr: Instr, interval: Interval) -> None:
        part = self.part_of(instr.operands[0])
        if part is None or instr.flags & flags.PINNED:
            return
        self.root_for(part).escaping_uses -= 1
        part.is_accessed = True
        part.is_loaded = part.is_loaded or instr.op is ops.LOAD
        self._step += 1
        self.accesses.append(SlotAccess(part, instr, self._step, interval))

    def _copy(self, copy: Instr) -> None:
        if not may_lower_copy(copy):
            return
        self.copies.append(copy)
        for deref in copy.operands:
            part = self.part_of(deref)
            if part is not None:
                self.root_for(part).escaping_uses -= 1
                part.is_accessed = True

    def copies_to_lower(self) -> list[Instr]:
        """The copies of variables that have something to promote.

        Taking one apart gives parts to the variable on its other side, so this spreads.
        """
        linked: dict[VariablePart, list[Instr]] = {}
        for copy in self.copies:
            for root in self._roots_of(copy):
                linked.setdefault(root, []).append(copy)
        found: dict[Instr, None] = {}
        worklist = [root for root in linked if root.status != MEMORY]
        while worklist:
            for copy in linked.pop(worklist.pop(), []):
                found[copy] = None
                worklist.extend([root for root in self._roots_of(copy) if not root.escaping_uses])
        return list(found)

    def _roots_of(self, copy: Instr) -> list[VariablePart]:
        parts = [self.part_of(root_of(deref)) for deref in copy.operands]
        return [part for part in parts if part is not None]

    def find_live_ranges(self) -> None:
        for access in self.accesses:
            part = access.part
            if part.status == SLOT:
                whole = pointer_type(access.instr.operands[0]).pointee is part.type
                _extend_live_range(part, access, access.is_store and whole)
            else:
                for slot in slots_under(part, []):
                    _extend_live_range(slot, access, access.is_store)

    def remove_dead(self) -> None:
        for deref in reversed(self._derefs):
            if not deref.use_count:
                deref.remove()
        for root in self.roots:
            if root.status != MEMORY and not root.variable.use_count:
                delete_variable(root.variable)
        self.function.locals = without_deleted(self.function.locals)


def slots_under(part: VariablePart, found: list[VariablePart]) -> list[VariablePart]:
    if part.status == SLOT:
        found.append(part)
    for child in part.promoted_children():
        slots_under(child, found)
    return found


def _key(whole: Type, step: Value) -> int:
    if step.op is ops.DEREF_WILDCARD and whole.length:
        return 0  # Its copy will be taken apart; until then any one element stands for all.
    index = constant_index(step)
    if index is None or not whole.length:
        return INDIRECT
    return index if 0 <= index < whole.length else _OUT_OF_BOUNDS_KEY


def obstacle_to_promotion(variable: Variable) -> str:
    if variable.flags & flags.PINNED:
        return PINNED
    if variable.initializer is not None and not is_known(variable.initializer):
        is_simple = not variable.initializer.tracked and variable.data_type.components > 0
        return "" if is_simple else NON_CONSTANT_INITIALIZER
    return VOLATILE if variable.use_count and alias.is_volatile(variable.users()[0]) else ""


def _classify(part: VariablePart, aliases: list[VariablePart], loaded: bool) -> None:
    """Set a part's status. `aliases` are the parts behind dynamic indices that may be it."""
    for other in aliases:
        if other.is_accessed:
            return
    children = part.children
    if children is None:
        part.status = MEMORY if aliases else SLOT
        return
    loaded = loaded or part.is_loaded
    dynamic = children.get(INDIRECT)
    whole = not aliases and dynamic is None
    some = False
    for key, child in children.items():
        if key == _OUT_OF_BOUNDS_KEY:
            child.set_status(OUT_OF_BOUNDS)
        elif key != INDIRECT:
            _classify(child, _aliases_of(key, aliases, dynamic), loaded)
            whole = whole and child.status != MEMORY and child.status != PARTIAL
            some = some or child.status != MEMORY
    if whole and loaded:
        whole = part.type.length <= MAX_REASSEMBLED
        for index in range(part.type.length if whole else 0):
            child = part.child(index, part.type.element_type(index))
            if child.status == MEMORY:
                child.status = SLOT
    part.status = SPLIT if whole else PARTIAL if some else MEMORY


def _aliases_of(
    key: int, aliases: list[VariablePart], dynamic: VariablePart | None
) -> list[VariablePart]:
    found = [] if dynamic is None else [dynamic]
    for other in aliases:
        if other.children is not None:
            found.extend([other.children[k] for k in (key, INDIRECT) if k in other.children])
    return found


def _extend_live_range(slot: VariablePart, access: SlotAccess, overwrites: bool) -> None:
    """Extend a slot's live range over an access, and over the loops that may come back to it."""
    if slot.live_until < 0 and overwrites:
        slot.live_from, slot.def_interval = access.step, access.interval
    elif slot.def_interval is not None and access.step > slot.def_interval.end:
        # The first store does not dominate this access after all, so any loop may carry a value.
        def_loops = slot.def_interval.loops
        slot.live_until = max(slot.live_until, def_loops[0].end if def_loops else 0)
        slot.live_from, slot.def_interval = -1, None
    loops = access.interval.loops
    outer = 0 if slot.def_interval is None else len(slot.def_interval.loops)
    slot.live_until = max(slot.live_until, loops[outer].end if len(loops) > outer else access.step)
