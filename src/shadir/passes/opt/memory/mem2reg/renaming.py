"""SSA renaming: one walk that replaces the loads and stores of slots by their values.

Each slot holds its reaching definition, and an undo log has what each open block has changed. An
exit records only the slots changed since its construct began, and leaving a block undoes its part
of the log. So no state is copied at a branch, and the work follows the size of the result.
"""

from __future__ import annotations

from shadir.ir import flags, ops
from shadir.ir.control import HEADER, Construct, Exit, Join, Loop, Param
from shadir.ir.derefs import constant_index, pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import part_of
from shadir.ir.instructions import Block, Instr
from shadir.ir.shader import Function
from shadir.ir.values import Value
from shadir.passes.opt.memory.mem2reg.debug_values import DebugValueEmitter
from shadir.passes.opt.memory.mem2reg.slots import (
    MEMORY,
    OUT_OF_BOUNDS,
    PARTIAL,
    SLOT,
    PromotionPlan,
    VariablePart,
    slots_under,
)


class _Definition:
    """A slot with a value: in the undo log its old one, at an exit its current one."""

    def __init__(self, slot: VariablePart, value: Value, logged_in: Block | None) -> None:
        self.slot = slot
        self.value = value
        self.logged_in = logged_in


class _IncomingEdges:
    """The exits to a join that the walk has passed, and the live slots that each had changed."""

    def __init__(self, log_length: int, opened: int, step: int) -> None:
        self.log_length = log_length
        # The steps of the walk at which the construct begins, and at which the join stands.
        self.opened = opened
        self.step = step
        self.exits: list[Exit] = []
        self.changes: list[list[_Definition]] = []
        # For a loop's header: the slots that have a phi there.
        self.carried: list[VariablePart] = []
        # With debug information: the slots that some exit had changed, but that are dead here.
        self.dead: dict[VariablePart, None] | None = None


class Renamer:
    def __init__(self, function: Function, plan: PromotionPlan) -> None:
        self._plan = plan
        self._builder = Builder(function)
        self._block = function.body
        self._undo_log: list[_Definition] = []
        self._incoming: dict[Join, _IncomingEdges] = {}
        self._debug_values = DebugValueEmitter(plan) if function.shader.debug_set else None

    def walk(self, block: Block) -> None:
        instr = block.first
        while instr is not None:
            following, op = instr.next, instr.op
            if op is ops.LOAD or op is ops.STORE:
                part = self._plan.part_of(instr.operands[0])
                if part is not None and part.status != MEMORY:
                    if op is ops.LOAD:
                        self._load(instr, part)
                    else:
                        self._store(instr, part)
            elif isinstance(instr, Exit):
                self._exit(instr)
            elif isinstance(instr, Construct):
                self._construct(instr)
            instr = following

    def _load(self, load: Instr, part: VariablePart) -> None:
        if part.status == OUT_OF_BOUNDS:
            load.replace_with(self._builder.constants.undef(load.type))
        elif part.status == PARTIAL:
            users = load.users()
            self._builder.move_after(load)
            value = self._patched(load, part, ())
            for user in users:
                user.replace_operand(load, value)
        elif load.type is part.type and part.status == SLOT:
            load.replace_with(self._value(part))
        else:
            self._builder.move_to_replace(load)
            whole = self._reassembled(part)
            load.replace_with(whole if load.type is part.type else self._component(load, whole))

    def _reassembled(self, part: VariablePart) -> Value:
        if part.status == SLOT or part.children is None:
            return self._value(part)
        children = part.children
        parts = [self._reassembled(children[index]) for index in range(part.type.length)]
        return self._builder.construct(*parts, type=part.type)

    def _patched(self, whole: Value, part: VariablePart, path: tuple[int, ...]) -> Value:
        """What memory holds, with the promoted parts put in."""
        for child in part.promoted_children():
            inner = (*path, child.path[-1])
            if child.status == PARTIAL:
                whole = self._patched(whole, child, inner)
            else:
                whole = self._builder.insert(self._reassembled(child), whole, *inner)
        return whole

    def _component(self, load: Instr, vector: Value) -> Value:
        deref = load.operands[0]
        index = constant_index(deref)
        if index is None:
            return self._builder.emit(ops.EXTRACT_DYNAMIC, load.type, [vector, deref.operands[1]])
        if 0 <= index < vector.type.length:
            return part_of(self._builder, vector, (index,))
        return self._builder.constants.undef(load.type)

    def _store(self, store: Instr, part: VariablePart) -> None:
        deref, value = store.operands[0], store.operands[1]
        if part.status != OUT_OF_BOUNDS:
            self._builder.move_before(store).flags = part.variable.flags & flags.RELAXED
            if pointer_type(deref).pointee is not part.type:
                value = self._with_component(self._value(part), deref, value)
            self._scatter(part, value, store)
        if part.status != PARTIAL:
            store.remove()

    def _with_component(self, vector: Value, deref: Value, component: Value) -> Value:
        index = constant_index(deref)
        if index is None:
            operands = [vector, component, deref.operands[1]]
            return self._builder.emit(ops.INSERT_DYNAMIC, vector.type, operands)
        if 0 <= index < vector.type.length:
            return self._builder.emit(ops.INSERT, vector.type, [component, vector], (index,))
        return vector

    def _scatter(self, part: VariablePart, value: Value, store: Instr) -> None:
        if part.status == SLOT:
            self._assign(part, value)
            if self._debug_values is not None:
                self._debug_values.stored(part, value, store)
            return
        for child in part.promoted_children():
            self._scatter(child, part_of(self._builder, value, child.path[-1:]), store)

    def _value(self, slot: VariablePart) -> Value:
        value = slot.value
        if value is None:
            constants = self._builder.constants
            value = slot.variable.initializer
            if value is None:
                value = constants.undef(slot.type)
            else:
                for index in slot.path:
                    value = constants.element(value, index)
            slot.value = value
        return value

    def _assign(self, slot: VariablePart, value: Value) -> None:
        if slot.logged_in is not self._block and self._block.parent is not None:
            self._undo_log.append(_Definition(slot, self._value(slot), slot.logged_in))
            slot.logged_in = self._block
        slot.value = value

    def _describe(self, slot: VariablePart, value: Value, start: Instr | None) -> None:
        if self._debug_values is not None and start is not None:
            self._debug_values.joined(slot, value, start)

    def _undo(self, length: int) -> None:
        while len(self._undo_log) > length:
            change = self._undo_log.pop()
            change.slot.value, change.slot.logged_in = change.value, change.logged_in

    def _exit(self, exit: Exit) -> None:
        edges = self._incoming[exit.target]
        if exit.target.kind == HEADER:
            for slot in edges.carried:
                exit.add_arg(self._value(slot))
            return
        changes = []
        for index in range(edges.log_length, len(self._undo_log)):
            slot = self._undo_log[index].slot
            if slot.live_until >= edges.step:
                changes.append(_Definition(slot, self._value(slot), None))
            elif self._debug_values is not None and slot.live_from < edges.opened:
                edges.dead = edges.dead or {}
                edges.dead[slot] = None
        edges.exits.append(exit)
        edges.changes.append(changes)

    def _construct(self, construct: Construct) -> None:
        interval, outer = self._plan.intervals[construct], self._block
        if isinstance(construct, Loop):
            self._add_header_phis(construct)
        length = len(self._undo_log)
        self._incoming[construct.merge] = _IncomingEdges(length, interval.start, interval.end + 1)
        for block in construct.blocks:
            if block.entry is not None and block.entry.kind != HEADER:
                self._incoming[block.entry] = _IncomingEdges(length, interval.start, interval.start)
        for block in construct.blocks:
            self._block = block
            if block.entry is not None and block.entry.kind != HEADER:
                self._join(block.entry, block.first, not isinstance(construct, Loop))
            self.walk(block)
            self._undo(length)
        self._block = outer
        if self._debug_values is not None and isinstance(construct, Loop):
            self._describe_carried(construct)
        self._join(construct.merge, construct.next, False)

    def _describe_carried(self, loop: Loop) -> None:
        """A slot that no break has changed leaves the loop with the value of its header's phi."""
        edges = self._incoming[loop.merge]
        changed = {change.slot for changes in edges.changes for change in changes}
        for slot in self._incoming[loop.header].carried:
            if slot not in changed and (edges.dead is None or slot not in edges.dead):
                self._describe(slot, self._value(slot), loop.next)

    def _add_header_phis(self, loop: Loop) -> None:
        """Give a phi to each loop-carried slot: one that is stored in the loop and live into it."""
        interval = self._plan.intervals[loop]
        edges = self._incoming[loop.header] = _IncomingEdges(0, 0, 0)
        for index in range(interval.first_access, interval.end_access):
            access = self._plan.accesses[index]
            if not access.is_store or (access.part.status == SLOT and access.part.seen_by is loop):
                continue
            for slot in slots_under(access.part, []):
                if slot.seen_by is not loop and slot.live_from < interval.start:
                    edges.carried.append(slot)
                    param = self._add_phi(loop.header, slot, self._value(slot), loop.body.first)
                    self._assign(slot, param)
                    self._describe(slot, param, loop.body.first)
                slot.seen_by = loop

    def _join(self, join: Join, start: Instr | None, entered_directly: bool) -> None:
        """Set each changed slot to the value that all incoming edges agree on, or to a new phi."""
        edges = self._incoming.pop(join)
        count = len(edges.exits)
        changed: list[VariablePart] = []
        for number, changes in enumerate(edges.changes):
            for change in changes:
                slot = change.slot
                if slot.phi_args is None:
                    slot.phi_args = [self._value(slot)] * count
                    changed.append(slot)
                slot.phi_args[number] = change.value
        for slot in changed:
            phi_args, slot.phi_args = slot.phi_args or [], None
            initial = self._value(slot) if entered_directly else None
            value = initial or phi_args[0]
            if phi_args.count(value) < count:
                value = self._add_phi(join, slot, initial, start)
                for number, exit in enumerate(edges.exits):
                    exit.add_arg(phi_args[number])
            self._assign(slot, value)
            self._describe(slot, value, start)
        if edges.dead is not None:
            for slot in edges.dead:
                self._assign(slot, self._value(slot))  # So that the joins further out see it too.
                self._describe(slot, self._builder.constants.undef(slot.type), start)

    def _add_phi(
        self, join: Join, slot: VariablePart, initial: Value | None, start: Instr | None
    ) -> Param:
        param = join.add_param(slot.type, initial)
        if slot.type.width == 32:
            param.flags = slot.variable.flags & flags.RELAXED
        if start is not None:
            param.position = start.position
        return param
