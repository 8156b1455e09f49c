"""Which parts of a function's variables can become values, and where each is live."""

from __future__ import annotations

from typing import Final

from shadir.analysis import alias
from shadir.grammar import spv
from shadir.ir import flags, ops, types
from shadir.ir.constants import is_known
from shadir.ir.control import Construct, Loop
from shadir.ir.derefs import constant_index, pointer_type, root_of
from shadir.ir.edit.memory import living, retire
from shadir.ir.instructions import Block, Instr
from shadir.ir.shader import Function
from shadir.ir.types import Type
from shadir.ir.values import NO_LITERALS, Value, Variable
from shadir.passes.opt.memory.var_copies import may_lower_copy

# What becomes of a part.
MEMORY: Final = 0  # It stays.
SLOT: Final = 1  # It becomes one value.
SPLIT: Final = 2  # All of it is promoted, as smaller parts.
MIXED: Final = 3  # It stays, but some smaller parts are promoted.
NOWHERE: Final = 4  # It is out of range.

# The keys of the children that stand for a dynamic index, and for one out of range.
INDIRECT: Final = -1
_BEYOND: Final = -2
# A longer array that is loaded whole is not put together from its elements.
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
        # On a slot, counting in steps of the walk: where it is last needed, and the extent within
        # which a store hides all older values from every other access, if there is one.
        self.death = -1
        self.birth = -1
        self.birth_extent: Extent | None = None
        # The renamer's state: the value now, the block that logged it, and values at a join.
        self.value: Value | None = None
        self.logged_in: Block | None = None
        self.column: list[Value] | None = None
        self.seen_by: Loop | None = None

    def child(self, key: int, type: Type) -> VariablePart:
        if self.children is None:
            self.children = {}
        part = self.children.get(key)
        if part is None:
            part = self.children[key] = VariablePart(type, self.variable, (*self.path, key))
        return part

    def promoted_children(self) -> list[VariablePart]:
        if self.children is None:
            return []
        return [part for part in self.children.values() if MEMORY < part.status < NOWHERE]


class Extent:
    """The steps of the walk that a block or a construct covers, and the loops around it."""

    def __init__(self, start: int, loops: list[Extent]) -> None:
        self.start = start
        self.end = start
        self.loops = loops
        # For a loop, its range in `PromotionPlan.accesses`.
        self.first_access = 0
        self.end_access = 0


class Access:
    def __init__(self, part: VariablePart, instr: Instr, step: int, extent: Extent) -> None:
        self.part = part
        self.instr = instr
        self.step = step
        self.extent = extent
        self.is_store = instr.op is ops.STORE


class PromotionPlan:
    """One walk that finds the parts. Each deref's `mark` is then its index in `parts`."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.parts: list[VariablePart] = []
        self.accesses: list[Access] = []
        self.copies: list[Instr] = []
        self.extents: dict[Construct, Extent] = {}
        # The roots that `crowding` keeps in memory.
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
                _decide(root, [], False)
                self.found_any = self.found_any or root.status != MEMORY

    def part_of(self, deref: Value) -> VariablePart | None:
        return self.parts[deref.mark] if deref.op.is_deref and deref.mark != NO_PART else None

    def root_above(self, part: VariablePart) -> VariablePart:
        return self.parts[part.variable.mark]

    def _walk(self, block: Block, loops: list[Extent]) -> None:
        extent = Extent(self._step, loops)
        instr = block.first
        while instr is not None:
            op = instr.op
            if op.is_deref:
                self._deref(instr)
            elif op is ops.LOAD or op is ops.STORE:
                self._access(instr, extent)
            elif op is ops.COPY:
                self._copy(instr)
            elif isinstance(instr, Construct):
                self._construct(instr, loops)
            instr = instr.next
        extent.end = self._step

    def _construct(self, construct: Construct, loops: list[Extent]) -> None:
        self._step += 1
        extent = self.extents[construct] = Extent(self._step, loops)
        extent.first_access = len(self.accesses)
        inner = [*loops, extent] if isinstance(construct, Loop) else loops
        for block in construct.blocks:
            self._walk(block, inner)
        self._step += 1
        extent.end, extent.end_access = self._step, len(self.accesses)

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
            self.root_above(whole).escaping_uses -= 1
            if whole.type.kind == types.VECTOR_KIND or not deref.use_count:
                deref.mark = parent.mark
            else:
                deref.mark = len(self.parts)
                self.parts.append(whole.child(_key(whole.type, deref), pointer_type(deref).pointee))
        self.root_above(self.parts[deref.mark]).escaping_uses += deref.use_count
        self._derefs.append(deref)

    def _access(self, instr: Instr, extent: Extent) -> None:
        part = self.part_of(instr.operands[0])
        if part is None or instr.flags & flags.PINNED:
            return
        self.root_above(part).escaping_uses -= 1
        part.is_accessed = True
        part.is_loaded = part.is_loaded or instr.op is ops.LOAD
        self._step += 1
        self.accesses.append(Access(part, instr, self._step, extent))

    def _copy(self, copy: Instr) -> None:
        if not may_lower_copy(copy):
            return
        self.copies.append(copy)
        for deref in copy.operands:
            part = self.part_of(deref)
            if part is not None:
                self.root_above(part).escaping_uses -= 1
                part.is_accessed = True

    def copies_in_the_way(self) -> list[Instr]:
        """The copies of variables that have something to promote.

        Taking one apart gives parts to the variable on its other side, so this spreads.
        """
        linked: dict[VariablePart, list[Instr]] = {}
        for copy in self.copies:
            for root in self._roots_of(copy):
                linked.setdefault(root, []).append(copy)
        found: dict[Instr, None] = {}
        pending = [root for root in linked if root.status != MEMORY]
        while pending:
            for copy in linked.pop(pending.pop(), []):
                found[copy] = None
                pending.extend([root for root in self._roots_of(copy) if not root.escaping_uses])
        return list(found)

    def _roots_of(self, copy: Instr) -> list[VariablePart]:
        parts = [self.part_of(root_of(deref)) for deref in copy.operands]
        return [part for part in parts if part is not None]

    def find_lifetimes(self) -> None:
        for access in self.accesses:
            part = access.part
            if part.status == SLOT:
                whole = pointer_type(access.instr.operands[0]).pointee is part.type
                _touch(part, access, access.is_store and whole)
            else:
                for slot in slots_under(part, []):
                    _touch(slot, access, access.is_store)

    def remove_what_is_unused(self) -> None:
        for deref in reversed(self._derefs):
            if not deref.use_count:
                deref.remove()
        for root in self.roots:
            if root.status != MEMORY and not root.variable.use_count:
                retire(root.variable)
        self.function.locals = living(self.function.locals)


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
    return index if 0 <= index < whole.length else _BEYOND


def obstacle_to_promotion(variable: Variable) -> str:
    if variable.flags & flags.PINNED:
        return PINNED
    if variable.initializer is not None and not is_known(variable.initializer):
        is_simple = not variable.initializer.tracked and variable.data_type.components > 0
        return "" if is_simple else NON_CONSTANT_INITIALIZER
    return VOLATILE if variable.use_count and alias.is_volatile(variable.users()[0]) else ""


def _decide(part: VariablePart, shadows: list[VariablePart], loaded: bool) -> None:
    """Settle a part's fate. `shadows` are the parts behind dynamic indices that may be it."""
    for shadow in shadows:
        if shadow.is_accessed:
            return
    children = part.children
    if children is None:
        part.status = MEMORY if shadows else SLOT
        return
    loaded = loaded or part.is_loaded
    dynamic = children.get(INDIRECT)
    whole = not shadows and dynamic is None
    some = False
    for key, child in children.items():
        if key == _BEYOND:
            _put_nowhere(child)
        elif key != INDIRECT:
            _decide(child, _shadows_of(key, shadows, dynamic), loaded)
            whole = whole and child.status != MEMORY and child.status != MIXED
            some = some or child.status != MEMORY
    if whole and loaded:
        whole = part.type.length <= MAX_REASSEMBLED
        for index in range(part.type.length if whole else 0):
            child = part.child(index, part.type.element_type(index))
            if child.status == MEMORY:
                child.status = SLOT
    part.status = SPLIT if whole else MIXED if some else MEMORY


def _shadows_of(
    key: int, shadows: list[VariablePart], dynamic: VariablePart | None
) -> list[VariablePart]:
    found = [] if dynamic is None else [dynamic]
    for shadow in shadows:
        if shadow.children is not None:
            found.extend([shadow.children[k] for k in (key, INDIRECT) if k in shadow.children])
    return found


def _put_nowhere(part: VariablePart) -> None:
    part.status = NOWHERE
    if part.children is not None:
        for child in part.children.values():
            _put_nowhere(child)


def _touch(slot: VariablePart, access: Access, overwrites: bool) -> None:
    """Stretch a slot's lifetime over an access, and over the loops that may come back to it."""
    if slot.death < 0 and overwrites:
        slot.birth, slot.birth_extent = access.step, access.extent
    elif slot.birth_extent is not None and access.step > slot.birth_extent.end:
        # The first store does not cover this access after all, so any loop may carry a value.
        born_in = slot.birth_extent.loops
        slot.death = max(slot.death, born_in[0].end if born_in else 0)
        slot.birth, slot.birth_extent = -1, None
    loops = access.extent.loops
    outer = 0 if slot.birth_extent is None else len(slot.birth_extent.loops)
    slot.death = max(slot.death, loops[outer].end if len(loops) > outer else access.step)
