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
from shadir.ir.notes import is_declaration, live_notes, subject_of
from shadir.ir.shader import Function
from shadir.ir.values import Value, Variable


class DebugWriter:
    def __init__(self, globals: Globals, function: Function, local_ids: dict[Value, int]) -> None:
        self.globals = globals
        self.function = function
        self.code = globals.sections.code
        self.loc: Location | None = None  # In force until the end of the basic block.
        self._local_ids = local_ids
        self._globals: set[Value] | None = None
        self._constants = function.shader.constants
        self._dominance: Dominance | None = None
        # The debug variables that have a value somewhere. To say that another has none is no news.
        self._with_values: set[Value] = set()
        # For each debug variable, the last note in this basic block.
        self._written: dict[Value, Note] = {}
        if function.shader.debug_set:
            self._dominance = Dominance(function)
            # A note may name a value that is not written yet, so stale marks must not pass as ids.
            for value in defined_in(function):
                value.mark = NO_ID
                if isinstance(value, Instr) and value.notes is not None:
                    for note in live_notes(self._constants, value.notes):
                        if subject_of(note).op is not ops.UNDEF:
                            self._with_values.add(note.operands[0])

    def start_block(self) -> None:
        self.loc = None
        if self._written:
            self._written.clear()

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
        for note in live_notes(self._constants, notes):
            subject = self._subject(note, instr)
            if subject is None or note.operands[0] not in self._with_values:
                continue
            operands = [note.operands[0], subject, *[each.latest() for each in note.operands[2:]]]
            if all(self._is_available(operand, instr) for operand in operands):
                self._write_note(Note(note.op, operands, note.loc))

    def _subject(self, note: Note, where: Instr) -> Value | None:
        subject = subject_of(note)
        if is_declaration(note):
            is_storage = isinstance(subject, Variable) or subject in self.function.params
            return subject if is_storage else None
        if subject.type.plain and not self._is_available(subject, where):
            return self._constants.undef(subject.type)
        return subject

    def _write_note(self, note: Note) -> None:
        last = self._written.get(note.operands[0])
        if last is None or not _says_the_same(last, note):
            self._written[note.operands[0]] = note
            self.locate(note.loc)
            self._put(note.op.opcode, [self._id(operand) for operand in note.operands])

    def _is_available(self, value: Value, where: Instr) -> bool:
        if isinstance(value, Variable):
            return value in self._local_ids or self._uses_global(value)
        if not isinstance(value, Instr):
            return True
        if value.op is ops.REMOVED or value.mark <= NO_ID or where.position == UNREACHABLE:
            return False
        return self._dominance is not None and self._dominance.dominates(value, where)

    def _uses_global(self, variable: Variable) -> bool:
        """To name any other would add it to the interface of an entry point."""
        if self._globals is None:
            derefs = self.function.instructions_of(ops.DEREF_VAR)
            self._globals = {deref.operands[0] for deref in derefs if deref.use_count}
        return variable in self._globals

    def _id(self, value: Value) -> int:
        if isinstance(value, Instr):
            return value.mark
        return self._local_ids.get(value) or self.globals.value_id(value)

    def _put(self, number: int, ids: list[int]) -> None:
        sections = self.globals.sections
        void = self.globals.type_id(types.VOID)
        set_id = sections.import_id(self.function.shader.debug_set)
        put(self.code, spv.Op.ExtInst, [void, sections.new_id(), set_id, number, *ids])


def _says_the_same(a: Note, b: Note) -> bool:
    in_same_call = (a.loc or NOWHERE).scope[1:] == (b.loc or NOWHERE).scope[1:]
    return a.op is b.op and a.operands == b.operands and in_same_call
