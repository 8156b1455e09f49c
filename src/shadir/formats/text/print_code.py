"""Prints one function."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Final

from shadir.formats.text import keywords, spelling
from shadir.formats.text.naming import NameTable, plain_or_quoted
from shadir.formats.text.spelling import Speller, brackets, commas, is_elided, is_inline, spaces
from shadir.grammar import name_of, spv
from shadir.ir import inference, ops, types
from shadir.ir.control import Construct, Exit, If, Join, Loop, Param, Switch
from shadir.ir.debug import Note
from shadir.ir.instructions import Block, Instr
from shadir.ir.inventory import defined_in
from shadir.ir.notes import live_notes
from shadir.ir.shader import Function
from shadir.ir.types import VOID, Type
from shadir.ir.values import Value, Variable

COMMENT: Final = "  // <-- "
_INDENT: Final = "  "
# Deeper code is not indented further, so that the text grows in proportion to the code.
_DEEPEST_INDENT: Final = 40


def variable_line(speller: Speller, variable: Variable, is_local: bool) -> str:
    name = speller.name(variable)
    if variable.type is not types.pointer(variable.data_type, variable.mode):
        name += f": {speller.type_name(variable.type)}"
    usual = is_local and variable.mode == spv.StorageClass.Function
    mode = "" if usual else name_of(spv.StorageClass, variable.mode)
    line = spaces(name, "= var", mode, speller.type_name(variable.data_type))
    if variable.initializer is not None:
        line += f" = {speller.operand(variable.initializer, variable.data_type)}"
    return spaces(line, speller.attributes(variable))


def commented(line: str, message: str | None) -> str:
    return line if message is None else line + COMMENT + " ".join(message.splitlines())


class FunctionPrinter:
    def __init__(self, speller: Speller, function: Function, comments: Mapping[Value, str]) -> None:
        self._speller = speller
        self._function = function
        self._comments = comments
        self._lines: list[str] = []
        self._depth = 0
        # The blocks around the current line, outermost first, each with its place in its construct.
        self._open: list[tuple[Block, int]] = []
        self._labels = NameTable("^")
        self._present: set[Value] = set()

    def lines(self) -> list[str]:
        function, speller = self._function, self._speller
        speller.locals = NameTable("%", speller.globals)
        extra = spelling.control(spv.FunctionControl, (function.control,))
        if function.debug is not None and speller.shows_debug:
            extra.append(f"debug({speller.operand(function.debug)})")
        head = spaces(
            f"func {speller.name(function)}({self._params(function.params)})",
            "" if function.type is VOID else f"-> {speller.type_name(function.type)}",
            speller.attributes(function, extra),
        )
        if function.is_imported:
            self._add(head, function, *function.params)
            return self._lines
        self._add(head + " {", function, *function.params)
        self._depth += 1
        for variable in function.locals:
            self._add(variable_line(speller, variable, True), variable)
        self._depth -= 1
        self._block(function.body, 0)
        self._add("}")
        return self._lines

    def _add(self, line: str, *subjects: Value) -> None:
        self._lines.append(self._laid_out(line, subjects))

    def _laid_out(self, line: str, subjects: Sequence[Value]) -> str:
        for subject in subjects:
            line = commented(line, self._comments.get(subject))
        return _INDENT * min(self._depth, _DEEPEST_INDENT) + line

    def _params(self, params: list[Param]) -> str:
        speller, items = self._speller, []
        for param in params:
            name = f"{speller.name(param)}: {speller.type_name(param.type)}"
            initial = commas(speller.operand(value, param.type) for value in param.operands)
            items.append(spaces(name, speller.attributes(param), initial and f"= {initial}"))
        return commas(items)

    def _entry_params(self, join: Join) -> str:
        return f"({self._params(join.params)})" if join.params else ""

    def _block(self, block: Block, place: int) -> None:
        self._open.append((block, place))
        self._depth += 1
        for instr in block.instructions():
            if instr.notes is not None and self._speller.shows_debug:
                for note in live_notes(self._function.shader.constants, instr.notes):
                    self._note(note)
            if isinstance(instr, Construct):
                self._construct(instr)
            elif instr in self._comments or not (
                is_elided(instr) or self._is_implied(instr, block)
            ):
                line = self._exit(instr) if isinstance(instr, Exit) else self._instruction(instr)
                self._add(spaces(line, self._speller.attributes(instr)), instr)
        if block.last is None or not block.last.op.terminates:
            self._add("// This block has no terminator.")
        self._depth -= 1
        self._open.pop()

    def _is_implied(self, instr: Instr, block: Block) -> bool:
        """Whether an instruction is the terminator that the parser adds where there is none."""
        if instr.next is not None or instr.operands or instr.flags:
            return False
        if instr.loc is not None and self._speller.shows_debug:
            return False
        if instr.prev is not None and instr.prev.op.terminates:
            return False
        if isinstance(instr, Exit):
            return instr.target is keywords.implied_target(block)
        return instr.op is ops.RETURN and block.parent is None

    def _note(self, note: Note) -> None:
        speller = self._speller
        operands = [operand.latest() for operand in note.operands]
        operands = [each.operands[0] if is_elided(each) else each for each in operands]
        if all(map(self._is_present, operands)):
            arguments = commas(map(speller.operand, operands))
            attributes = brackets([*spelling.traits(note.op), *speller.location(note.loc)])
            self._add(spaces("note", speller.op_name(note.op), arguments, attributes))

    def _is_present(self, value: Value) -> bool:
        function = self._function
        if not self._present:
            self._present.update(defined_in(function))
        if isinstance(value, Function):
            return value.op is ops.FUNCTION
        return not value.tracked or value in self._present or value in self._speller.globals.given

    def _instruction(self, instr: Instr) -> str:
        speller, op = self._speller, instr.op
        implied = inference.result_type(op, instr.operands, instr.literals)
        stated = None if instr.type is implied else instr.type
        result = ""
        if stated is not None:
            result = f"{speller.name(instr)}: {speller.type_name(stated)} ="
        elif instr.type is not VOID or instr.use_count or instr.name:
            result = f"{speller.name(instr)} ="
        return spaces(result, speller.op_name(op), self._arguments(instr, stated))

    def _arguments(self, instr: Instr, stated: Type | None) -> str:
        speller, op, operands = self._speller, instr.op, instr.operands
        if op is ops.RETURN:
            return self._typed_as(operands, [self._function.type])
        if op is ops.CALL and operands and isinstance(callee := operands[0], Function):
            expected = [param.type for param in callee.params]
            return f"{speller.name(callee)}({self._typed_as(operands[1:], expected)})"
        if op is ops.DEREF_MEMBER and (name := self._member_name(instr)):
            return f"{speller.operand(operands[0])}, {name}"
        known = [None if is_inline(operand) else operand.type for operand in operands]
        spelled = []
        for index, operand in enumerate(operands):
            hint = None
            if known[index] is None:
                hint = inference.operand_type(op, index, known, instr.literals, stated)
                known[index] = operand.type
            spelled.append(speller.operand(operand, hint))
        return speller.arguments(op, spelled, instr.literals)

    def _member_name(self, deref: Instr) -> str:
        """The name of the member that a deref picks, if that tells it from the others."""
        if len(deref.operands) != 1 or len(deref.literals) != 1:
            return ""
        pointer, index = deref.operands[0].type, deref.literals[0]
        struct = pointer.pointee if isinstance(pointer, types.PointerType) else None
        if not isinstance(struct, types.StructType) or not 0 <= index < struct.length:
            return ""
        name = struct.members[index].name
        found = self._speller.members.index(struct, name)
        return plain_or_quoted(name) if found == index else ""

    def _typed_as(self, values: list[Value], expected: list[Type]) -> str:
        return commas(
            self._speller.operand(value, expected[index] if index < len(expected) else None)
            for index, value in enumerate(values)
        )

    def _exit(self, exit: Exit) -> str:
        word = keywords.exit_word(exit.target)
        label = "" if self._nearest(word) is exit.target else self._labels.of(exit.target.owner, "")
        args = self._typed_as(exit.args, [param.type for param in exit.target.params])
        condition = ""
        if exit.op is ops.EXIT_IF and exit.operands:
            condition = f"{'if' if exit.when else 'unless'} {self._speller.operand(exit.condition)}"
        return spaces(word, label, args, condition)

    def _nearest(self, word: str) -> Join | None:
        for block, place in reversed(self._open):
            if target := keywords.exit_target(word, block, place):
                return target
        return None

    def _construct(self, construct: Construct) -> None:
        speller = self._speller
        results = self._params(construct.merge.params)
        params = construct.merge.params.copy()
        subject = commas(map(speller.operand, construct.operands))
        if isinstance(construct, Loop):
            subject = self._entry_params(construct.header)
            params += construct.header.params
        control = spelling.control(keywords.control_namespace(construct), construct.literals)
        attributes = speller.attributes(construct, control)
        # Whether it needs a label shows only once its exits are printed.
        head = len(self._lines)
        self._add("")
        if isinstance(construct, Switch):
            self._cases(construct)
        else:
            self._block(construct.blocks[0], 0)
            self._second_block(construct)
        self._add("}")
        label = self._labels.given.get(construct, "")
        line = spaces(
            results and f"{results} =", construct.op.name, label, subject, attributes, "{"
        )
        self._lines[head] = self._laid_out(line, [construct, *params])

    def _second_block(self, construct: Construct) -> None:
        block = construct.blocks[1]
        params = [] if block.entry is None else block.entry.params
        word = "else" if isinstance(construct, If) else "continuing"
        self._add(
            spaces("}", word, self._entry_params(block.entry) if block.entry else "", "{"), *params
        )
        start = len(self._lines)
        self._block(block, 1)
        if len(self._lines) == start and not params:
            self._lines.pop()

    def _cases(self, switch: Switch) -> None:
        type = switch.selector.type if switch.operands else types.U32
        sign = 1 << (type.width - 1) if type.signed else 0
        self._depth += 1
        for place, case in enumerate(switch.cases):
            labels = [str((value ^ sign) - sign) for value in case.values]
            head = commas([*labels, "default" if case.is_default else ""])
            head = head if head == "default" else spaces("case", head)
            self._add(spaces(head, self._entry_params(case.join), "{"), *case.join.params)
            self._block(case, place)
            self._add("}")
        self._depth -= 1
