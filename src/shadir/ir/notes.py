"""What notes say once passes have replaced or removed their subjects.

A `DebugValue` holds until the next one for its variable. To drop one whose value is gone would
leave a debugger showing the value before it, so it becomes a `DebugValue` of `undef`.
"""

from __future__ import annotations

from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.constants import ConstantPool
from shadir.ir.debug import Note
from shadir.ir.op import pass_through
from shadir.ir.values import Value


def is_declaration(note: Note) -> bool:
    return note.op.opcode == spv.DebugInfo.DebugDeclare


def subject_of(note: Note) -> Value:
    """Its value or variable now. A parameter that was a pointer may have become either."""
    subject = note.operands[1].latest()
    return subject.operands[0] if subject.op is ops.DEREF_VAR else subject


def with_subject(note: Note, subject: Value, indices: list[Value]) -> Note:
    """A `DebugValue` for the same variable, or for the part of it that `indices` lead on to."""
    op = pass_through(spv.DebugInfo.DebugValue, note.op.extended_set)
    return Note(op, [note.operands[0], subject, *note.operands[2:], *indices], note.loc)


def live_notes(constants: ConstantPool, notes: list[Note]) -> list[Note]:
    """Notes that say all that is still known, and name no subject that was removed."""
    live: list[Note] = []
    for note in notes:
        subject = subject_of(note)
        if subject.op is not ops.REMOVED:
            is_value = is_declaration(note) and _was_passed_by_value(subject)
            live.append(with_subject(note, subject, []) if is_value else note)
        elif note.fallback is not None:
            live.extend(live_notes(constants, note.fallback))
        elif subject.type.plain and not is_declaration(note):
            live.append(with_subject(note, constants.undef(subject.type), []))
    return live


def _was_passed_by_value(subject: Value) -> bool:
    """Whether inlining has put an argument in the place of a declared parameter."""
    return subject.type.kind != types.POINTER_KIND and subject.type is not types.VOID
