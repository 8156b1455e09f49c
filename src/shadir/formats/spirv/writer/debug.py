"""Source locations and notes inside a function."""

from __future__ import annotations

from shadir.analysis.dominance import UNREACHABLE, Dominance
from shadir.formats.spirv.writer.globals import Globals
from shadir.formats.spirv.writer.sections import NO_ID, put
from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.debug import NOWHERE, Location, Note
from shadir.ir.instructions import Instr
from shadir.ir.inventory import defined_in
from shadir.ir.shader import Function
from shadir.ir.values import Value, Variable


class DebugWriter:
    def __init__(self, globals: Globals, function: Function, local_ids: dict[Value, int]) -> None:
        self.globals = globals
        self.function = function
        self.code = globals.sections.code
        self.loc: Location | None = None  # In force until the end of the basic block.
        self._local_ids = local_ids
        self._dominance: Dominance | None = None
        if function.shader.debug_set:
            self._dominance = Dominance(function)
            # A note may name a value that is not written yet, so stale marks must not pass as ids.
            for value in defined_in(function):
                value.mark = NO_ID

    def locate(self, loc: Location | None) -> None:
        old, new = self.loc or NOWHERE, loc or NOWHERE
        self.loc = loc
        if new.scope != old.scope:
            number = spv.DebugInfo.DebugScope if new.scope else spv.DebugInfo.DebugNoScope
            self._put(number, [self.globals.value_id(value) for value in new.scope])
        if new.span != old.span:
            number = spv.DebugInfo.DebugLine if new.span else spv.DebugInfo.DebugNoLine
            self._put(number, [self.globals.value_id(value) for value in new.span])
        if new.file is None:
            if old.file is not None:
                put(self.code, spv.Op.NoLine, [])
        elif new.file is not old.file or new.line != old.line or new.column != old.column:
            put(self.code, spv.Op.Line, [self.globals.value_id(new.file), new.line, new.column])

    def define_function(self, id: int) -> None:
        if self.function.debug is not None:
            described = self.globals.value_id(self.function.debug)
            self._put(spv.DebugInfo.DebugFunctionDefinition, [described, id])

    def write_notes(self, instr: Instr, notes: list[Note]) -> None:
        for note in notes:
            operands = [operand.latest() for operand in note.operands]
            if self._can_describe(note, operands[1]) and all(
                self._is_available(operand, instr) for operand in operands
            ):
                self.locate(note.loc)
                self._put(note.op.opcode, [self._id(operand) for operand in operands])

    def _can_describe(self, note: Note, subject: Value) -> bool:
        if note.op.opcode != spv.DebugInfo.DebugDeclare:
            return True
        return isinstance(subject, Variable) or subject in self.function.params

    def _is_available(self, value: Value, where: Instr) -> bool:
        if isinstance(value, Variable):
            return value in self._local_ids or value in self.globals.value_ids
        if not isinstance(value, Instr):
            return True
        if value.op is ops.REMOVED or value.mark <= NO_ID or where.position == UNREACHABLE:
            return False
        return self._dominance is not None and self._dominance.dominates(value, where)

    def _id(self, value: Value) -> int:
        if isinstance(value, Instr):
            return value.mark
        return self._local_ids.get(value) or self.globals.value_id(value)

    def _put(self, number: int, ids: list[int]) -> None:
        sections = self.globals.sections
        void = self.globals.type_id(types.VOID)
        set_id = sections.import_id(self.function.shader.debug_set)
        put(self.code, spv.Op.ExtInst, [void, sections.new_id(), set_id, number, *ids])
