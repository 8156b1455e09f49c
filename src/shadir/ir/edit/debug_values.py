"""Keeps variables visible to a debugger as passes remove their values: LLVM's `salvageDebugInfo`.

Nothing here adds an instruction or a use. Callers ask only if the shader has a `debug_set`.
"""

from __future__ import annotations

from typing import Final

from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.constants import ConstantPool, is_known
from shadir.ir.control import Construct
from shadir.ir.debug import Location, Note, is_debug_set
from shadir.ir.instructions import Instr
from shadir.ir.notes import is_declaration, live_notes, subject_of, with_subject
from shadir.ir.op import pass_through
from shadir.ir.shader import Function, Shader
from shadir.ir.values import NO_LITERALS, Declaration, Value, Variable

# A larger value is not described part by part.
_MAX_LEAVES: Final = 64
# Passes may have put this many instructions between a merge and its notes.
_MAX_DISTANCE: Final = 64
# The operands of a `DebugGlobalVariable`: those that a local has too, its variable and its flags.
_NAME_TO_COLUMN: Final = 5
_VARIABLE: Final = 7
_FLAGS: Final = 8


def add_fallbacks(function: Function) -> None:
    """Record what each described value is made from, ahead of a pass that may remove it."""
    constants = function.shader.constants
    for instr in function.instructions():
        if instr.notes is not None:
            notes = live_notes(constants, instr.notes)
            instr.notes = [_with_fallback(constants, note) for note in notes] or None


def _with_fallback(constants: ConstantPool, note: Note) -> Note:
    subject = subject_of(note)
    # A deref of the variable may go while the variable stays.
    updated = Note(note.op, [note.operands[0], subject, *note.operands[2:]], note.loc)
    has_expression = len(note.operands[2].operands) > 0
    if not is_declaration(note) and not has_expression:
        sources = [_with_fallback(constants, each) for each in _sources(constants, note, subject)]
        updated.fallback = sources or note.fallback
    return updated


def _sources(constants: ConstantPool, note: Note, whole: Value) -> list[Note]:
    """Notes on the operands of a value, if it only moves their bits."""
    op, type = whole.op, whole.type
    if op is ops.BITCAST:
        source = whole.operands[0]
        is_sign_cast = type.scalar_kind == source.type.scalar_kind == types.INT_KIND
        if is_sign_cast and type.width == source.type.width and source.op is not ops.BITCAST:
            return [with_subject(note, source, [])]
    elif op is ops.CONSTRUCT or op is ops.INSERT or op is ops.SHUFFLE:
        length = type.length if type.leaves <= _MAX_LEAVES else 0
        parts = [_part(constants, whole, index) for index in range(length)]
        if any(part.op is not ops.UNDEF for part in parts):
            return [
                with_subject(note, part, [constants.scalar(types.U32, index)])
                for index, part in enumerate(parts)
            ]
    return []


def _part(constants: ConstantPool, whole: Value, index: int) -> Value:
    """The value that holds just one part of a composite, or `undef` if there is none."""
    unknown = constants.undef(whole.type.element_type(index))
    for _ in range(_MAX_LEAVES):
        op, operands = whole.op, whole.operands
        if is_known(whole):
            return constants.element(whole, index)
        if op is ops.INSERT:
            if whole.literals[0] == index:
                return operands[0] if len(whole.literals) == 1 else unknown
            whole = operands[1]
        elif op is ops.CONSTRUCT and len(operands) == whole.type.length:
            return operands[index]
        elif op is ops.CONSTRUCT or op is ops.SHUFFLE:
            index = whole.literals[index] if op is ops.SHUFFLE else index
            at = 0
            while at < len(operands) and index >= operands[at].type.components:
                index -= operands[at].type.components
                at += 1
            if at == len(operands):
                break
            whole = operands[at]
            if not whole.type.length:
                return whole
        else:
            break
    return unknown


def forget_speculated(branch: Construct, code: list[Instr]) -> None:
    """Drop what code from an arm says of variables that outlive it, as the code will always run.

    They are those that the notes after the construct describe.
    """
    after, distance = branch.next, 0
    while after is not None and after.notes is None and distance < _MAX_DISTANCE:
        after, distance = after.next, distance + 1
    if after is None or after.notes is None:
        return
    outliving = {note.operands[0] for note in after.notes}
    for instr in code:
        if instr.notes is not None:
            instr.notes = [x for x in instr.notes if x.operands[0] not in outliving] or None


def describe_constants(function: Function, constants: dict[Value, Value]) -> None:
    """Put a `DebugValue` in place of the `DebugDeclare` of each variable that holds a constant."""
    for instr in function.instructions():
        notes = instr.notes or []
        for index, note in enumerate(notes):
            constant = constants.get(subject_of(note))
            if constant is not None and is_declaration(note):
                notes[index] = with_subject(note, constant, [])


def declare_as_local(function: Function, old: Variable, local: Variable) -> None:
    """Describe the local that takes a global's place, as a `DebugGlobalVariable` cannot name it."""
    shader, first = function.shader, function.body.first
    if function.debug is None or first is None:
        return
    if not shader.debug_set.startswith("NonSemantic."):
        return
    for each in shader.debug.copy():
        operands = each.operands
        is_global = _is_a(each, spv.DebugInfo.DebugGlobalVariable) and len(operands) > _FLAGS
        if is_global and operands[_VARIABLE] is old:
            fields = [*operands[:_NAME_TO_COLUMN], function.debug, operands[_FLAGS]]
            described = _declare(shader, spv.DebugInfo.DebugLocalVariable, fields)
            op = pass_through(spv.DebugInfo.DebugDeclare, shader.debug_set)
            loc = Location(None, 0, 0, (), (function.debug,))
            first.add_note(Note(op, [described, local, _empty_expression(shader)], loc))


def _is_a(declaration: Value, number: int) -> bool:
    return declaration.op.opcode == number and is_debug_set(declaration.op.extended_set)


def _empty_expression(shader: Shader) -> Value:
    for each in shader.debug:
        if _is_a(each, spv.DebugInfo.DebugExpression) and not each.operands:
            return each
    return _declare(shader, spv.DebugInfo.DebugExpression, [])


def _declare(shader: Shader, number: int, operands: list[Value]) -> Value:
    op = pass_through(number, shader.debug_set)
    declaration = Declaration(op, types.VOID, operands, NO_LITERALS)
    shader.debug.append(declaration)
    return declaration
