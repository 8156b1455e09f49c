"""Keeps promoted variables visible to a debugger, by a `DebugValue` for each new value."""

from __future__ import annotations

from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.debug import Note
from shadir.ir.instructions import Instr
from shadir.ir.op import pass_through
from shadir.ir.shader import Function
from shadir.ir.values import Value
from shadir.passes.opt.memory.mem2reg.slots import VariablePart


class DebugValueEmitter:
    def __init__(self, function: Function) -> None:
        self._constants = function.shader.constants
        self._op = pass_through(spv.DebugInfo.DebugValue, function.shader.debug_set)
        self._declarations: dict[Value, list[Note]] = {}
        for instr in function.instructions():
            for note in instr.notes or []:
                if note.op.opcode == spv.DebugInfo.DebugDeclare:
                    subject = note.operands[1].latest()
                    variable = subject.operands[0] if subject.op is ops.DEREF_VAR else subject
                    self._declarations.setdefault(variable, []).append(note)

    def emit(self, slot: VariablePart, value: Value, where: Instr) -> None:
        for declaration in self._declarations.get(slot.variable, []):
            described, _, *rest = declaration.operands
            path = [self._constants.scalar(types.U32, index) for index in slot.path]
            # A parameter's declaration belongs to the callee, wherever the caller stores to it.
            loc = where.loc if _same_scope(declaration, where) else declaration.loc
            where.add_note(Note(self._op, [described, value, *rest, *path], loc))


def _same_scope(note: Note, instr: Instr) -> bool:
    return note.loc is not None and instr.loc is not None and note.loc.scope == instr.loc.scope
