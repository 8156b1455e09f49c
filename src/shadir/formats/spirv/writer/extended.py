"""The extended instructions outside functions, and data graphs. They keep their order."""

from __future__ import annotations

from shadir.formats.spirv.writer.globals import Globals
from shadir.formats.spirv.writer.sections import NO_ID, interleave, put
from shadir.grammar import spv, tables
from shadir.ir import ops, types
from shadir.ir.placement import GRAPH_SET, is_commentary
from shadir.ir.shader import Shader
from shadir.ir.values import Value


class ExtendedWriter:
    def __init__(self, shader: Shader, globals: Globals) -> None:
        self._shader = shader
        self._globals = globals
        self._sections = globals.sections
        self._nothing_id = NO_ID
        self._listed = list(globals.extended)
        self._after_code = _after_code(self._listed)
        globals.unplaced.update(shader.functions, self._after_code)

    def write(self) -> None:
        """Call it once the functions are written."""
        self._globals.unplaced.update(self._listed)
        for declaration in self._listed:
            if declaration not in self._after_code:
                self._write(declaration, self._sections.non_semantic)
        for declaration in self._listed:
            if declaration in self._after_code:
                self._write(declaration, self._sections.code)

    def _write(self, declaration: Value, section: list[int]) -> None:
        op, globals = declaration.op, self._globals
        ids = [self._id_unless_gone(operand) for operand in declaration.operands]
        words = interleave(ids, declaration.literals)
        opcode = op.opcode
        if op.extended_set != GRAPH_SET:
            words = [self._sections.import_id(op.extended_set), opcode, *words]
            opcode = globals.extended_opcode(declaration)
        if "R" in tables.INSTRUCTIONS[opcode]:
            words = [globals.type_id(declaration.type), globals.value_id(declaration), *words]
            if not is_commentary(op):
                globals.annotate(words[1], declaration)
        put(section, opcode, words)
        globals.unplaced.discard(declaration)

    def _id_unless_gone(self, value: Value) -> int:
        """Debug information may describe a variable or function that passes have removed."""
        globals, sections = self._globals, self._sections
        if not value.tracked or value in globals.value_ids:
            return globals.value_id(value)
        if self._nothing_id == NO_ID:
            void, self._nothing_id = globals.type_id(types.VOID), sections.new_id()
            set_id = sections.import_id(self._shader.debug_set)
            words = [void, self._nothing_id, set_id, spv.DebugInfo.DebugInfoNone]
            put(sections.non_semantic, spv.Op.ExtInst, words)
        return self._nothing_id


def _after_code(listed: list[Value]) -> set[Value]:
    """Those that follow the functions: all from the first graph on, and what names a function."""
    late: set[Value] = set()
    among_graphs = False
    for each in listed:
        among_graphs = among_graphs or each.op.extended_set == GRAPH_SET
        if among_graphs or (
            each.op.is_non_semantic
            and any(operand.op is ops.FUNCTION or operand in late for operand in each.operands)
        ):
            late.add(each)
    return late
