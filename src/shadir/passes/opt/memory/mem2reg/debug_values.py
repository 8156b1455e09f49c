"""Keeps promoted variables visible to a debugger, by a `DebugValue` for each new value.

Each join also gets one for every variable that changed on the way there, and it says `undef` if the
variable is dead and so has no phi. What holds after a construct then never depends on the notes
inside it, and passes are free to flatten or delete it.
"""

from __future__ import annotations

from shadir.ir import types
from shadir.ir.debug import Note
from shadir.ir.instructions import Instr
from shadir.ir.notes import is_declaration, subject_of, with_subject
from shadir.ir.values import Value
from shadir.passes.opt.memory.mem2reg.slots import SLOT, SPLIT, PromotionPlan, VariablePart


class DebugValueEmitter:
    def __init__(self, plan: PromotionPlan) -> None:
        function = plan.function
        self._constants = function.shader.constants
        self._declarations: dict[Value, list[Note]] = {}
        promoted = [root.variable for root in plan.roots if root.status in (SLOT, SPLIT)]
        initializers: dict[Value, Value | None] = {x: x.initializer for x in promoted}
        for instr in function.instructions():
            notes = instr.notes or []
            for index, note in enumerate(notes):
                if is_declaration(note):
                    self._declarations.setdefault(subject_of(note), []).append(note)
                    initializer = initializers.get(subject_of(note))
                    if initializer is not None:
                        notes[index] = with_subject(note, initializer, [])

    def stored(self, slot: VariablePart, value: Value, store: Instr) -> None:
        for note in self._notes(slot, value, store):
            store.add_note(note)

    def joined(self, slot: VariablePart, value: Value, start: Instr) -> None:
        """Give a slot's value after a join, ahead of the notes there, which speak of later."""
        notes = self._notes(slot, value, start)
        if notes:
            start.notes = notes + (start.notes or [])

    def _notes(self, slot: VariablePart, value: Value, where: Instr) -> list[Note]:
        notes = []
        for declaration in self._declarations.get(slot.variable, []):
            path: list[Value] = [self._constants.scalar(types.U32, index) for index in slot.path]
            note = with_subject(declaration, value, path)
            # A parameter's declaration belongs to the callee, wherever the caller stores to it.
            is_here = _in_same_call(declaration, where)
            notes.append(Note(note.op, note.operands, where.loc) if is_here else note)
        return notes


def _in_same_call(note: Note, instr: Instr) -> bool:
    if note.loc is None or instr.loc is None or not instr.loc.scope:
        return False
    return note.loc.scope[1:] == instr.loc.scope[1:]
