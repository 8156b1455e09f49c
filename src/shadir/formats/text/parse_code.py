"""Parses the body of one function."""

from __future__ import annotations

from collections.abc import Sequence

from shadir.formats.text import keywords
from shadir.formats.text.parse_operations import ON_CONSTRUCTS, Attributes, OperationParser
from shadir.formats.text.parse_terms import TermParser
from shadir.formats.text.tokens import shown
from shadir.grammar import spv
from shadir.ir import inference, ops
from shadir.ir.control import Construct, Exit, If, Join, Loop, Param, Switch
from shadir.ir.debug import Note
from shadir.ir.instructions import Block, Instr
from shadir.ir.limits import MAX_NESTING
from shadir.ir.op import PASS_THROUGH
from shadir.ir.shader import Function
from shadir.ir.types import INT_KIND, VOID, Type
from shadir.ir.values import Value, Variable, pin, pin_functions


class Definition:
    """The left of a definition, as in `%x: f32 [relaxed]`."""

    def __init__(self, terms: TermParser, operations: OperationParser) -> None:
        tokens = terms.tokens
        self.position = tokens.position
        self.token, self.name = tokens.name("%")
        self.type = terms.type() if tokens.accept(":") else None
        self.has_attributes = tokens.peek() == "["
        self.attributes = operations.attributes()
        self._terms = terms

    def param_type(self) -> Type:
        if self.type is None:
            message = f"{shown(self.token)} needs a type, as in '%x: f32'"
            raise self._terms.tokens.error(message, self.position)
        return self.type

    def describe(self, param: Param) -> None:
        param.name = self.name
        self.attributes.give_to(param)
        self._terms.positions[param] = self.position

    def bind(self, value: Value) -> None:
        if self.token in self._terms.locals:
            raise self._terms.tokens.error(f"{shown(self.token)} is defined twice", self.position)
        self._terms.locals[self.token] = value
        value.name = self.name


def parse_variable(
    terms: TermParser, operations: OperationParser, variable: Variable, stated: Type | None
) -> None:
    """Read what follows `var`. A variable's mode may be left out if it has one already."""
    mode = variable.mode if terms.at_type() else terms.tokens.enumerant(spv.StorageClass)
    variable.retype(terms.data_type(), mode)
    variable.type = stated or variable.type
    if terms.tokens.accept("="):
        variable.initializer = pin(terms.operand(variable.data_type))
    operations.attributes().give_to(variable)


class BodyParser:
    def __init__(self, terms: TermParser, operations: OperationParser, function: Function) -> None:
        self._terms = terms
        self._tokens = terms.tokens
        self._operations = operations
        self._function = function
        # The blocks around the current line, outermost first, each with its place in its construct.
        self._open: list[tuple[Block, int]] = []
        self._labels: dict[Construct | None, str] = {}
        self._derefs: dict[Value, Instr] = {}
        # Notes may name values that come later, so they are read last.
        self._waiting_notes: list[int] = []
        self._notes: list[tuple[Instr, int]] = []

    def parse(self, params: list[Definition], position: int) -> None:
        function = self._function
        self._terms.locals = {}
        for definition, param in zip(params, function.params, strict=True):
            definition.bind(param)
        self._block(function.body, 0, position)
        first = function.body.first
        for deref in self._derefs.values():
            function.body.insert(deref, first)
        for instr, start in self._notes:
            with self._tokens.at(start):
                instr.add_note(self._note())
        self._terms.locals = {}

    def _note(self) -> Note:
        start, operation = self._tokens.position, self._operations.pass_through()
        if operation.literals or len(operation.operands) < 3:
            message = "a note takes a debug variable, its subject, an expression and any indices"
            raise self._tokens.error(message, start)
        self._tokens.end_line()
        operands = [self._terms.resolve(operand) for operand in operation.operands]
        return Note(operation.op, operands, operation.attributes.loc)

    def _block(self, block: Block, place: int, position: int | None) -> None:
        """Fill a block from the `{` at a position, or with only its implied terminator."""
        tokens = self._tokens
        self._open.append((block, place))
        with tokens.at(tokens.position if position is None else position + 1):
            if position is not None:
                tokens.skip_blank_lines()
                while tokens.peek() != "}":
                    self._statement()
                    tokens.end_line()
            if block.last is None or not block.last.op.terminates or self._waiting_notes:
                target = keywords.implied_target(block)
                last = Instr(ops.RETURN, VOID, []) if target is None else Exit(target, [])
                self._append(last, tokens.position)
        self._open.pop()

    def _append(self, instr: Instr, position: int, attributes: Attributes | None = None) -> None:
        block = self._open[-1][0]
        if block.last is not None and block.last.op.terminates:
            raise self._tokens.error("nothing may follow the terminator of a block", position)
        block.append(instr)
        self._terms.positions[instr] = position
        if attributes is not None:
            attributes.give_to(instr)
        self._notes += [(instr, start) for start in self._waiting_notes]
        self._waiting_notes.clear()

    def _statement(self) -> None:
        tokens = self._tokens
        start = tokens.position
        results: list[Definition] = []
        if tokens.peek().startswith("%"):
            results = tokens.separated(lambda: Definition(self._terms, self._operations))
            tokens.expect("=")
        word = tokens.peek()
        if word in ("if", "loop", "switch"):
            self._construct(results, start)
        elif len(results) > 1:
            raise tokens.error("only if, loop and switch give several results", start)
        elif results and results[0].has_attributes:
            raise tokens.error("an instruction's attributes go at the end of its line", start)
        elif results:
            stated = results[0].type
            read = self._variable if word == "var" else self._instruction
            results[0].bind(read(stated, start))
        elif word in keywords.EXIT_WORDS:
            self._exit(start)
        elif tokens.accept("note"):
            self._waiting_notes.append(tokens.position)
            while not tokens.at_line_end():
                tokens.take()
        else:
            self._instruction(None, start)

    def _variable(self, stated: Type | None, start: int) -> Value:
        self._tokens.expect("var")
        variable = self._function.add_local(VOID)
        parse_variable(self._terms, self._operations, variable, stated)
        self._terms.positions[variable] = start
        return variable

    def _used(self, value: Value) -> Value:
        """A value as code takes it: a variable stands for its deref."""
        if not isinstance(value, Variable):
            return value
        if value not in self._derefs:
            deref = self._derefs[value] = Instr(ops.DEREF_VAR, value.type, [value])
            self._terms.positions[deref] = self._tokens.position
        return self._derefs[value]

    def _operand(self, expected: Type | None = None) -> Value:
        return self._used(self._terms.operand(expected))

    def _operands(self, expected: Sequence[Type]) -> list[Value]:
        if not self._terms.at_operand():
            return []
        remaining = iter(expected)
        return self._tokens.separated(lambda: self._operand(next(remaining, None)))

    def _instruction(self, stated: Type | None, start: int) -> Value:
        tokens = self._tokens
        if tokens.accept("call"):
            instr = self._call(stated)
        elif tokens.accept("return"):
            instr = Instr(ops.RETURN, stated or VOID, self._operands([self._function.type]))
        else:
            return self._operation(stated, start)
        self._append(instr, start, self._operations.attributes())
        return instr

    def _call(self, stated: Type | None) -> Instr:
        tokens = self._tokens
        if not tokens.peek().startswith("@"):
            raise tokens.expected("a function")
        callee = self._terms.named()
        assert isinstance(callee, Function)
        tokens.expect("(")
        args = self._operands([param.type for param in callee.params])
        tokens.expect(")")
        return Instr(ops.CALL, stated or callee.type, [callee, *args])

    def _operation(self, stated: Type | None, start: int) -> Instr:
        operation = self._operations.operation()
        op, literals = operation.op, tuple(operation.literals)
        known = [each.type if isinstance(each, Value) else None for each in operation.operands]
        operands = []
        for index, written in enumerate(operation.operands):
            hint = known[index] or inference.operand_type(op, index, known, literals, stated)
            operand = self._terms.resolve(written, hint)
            known[index] = operand.type
            operands.append(operand if op is ops.DEREF_VAR else self._used(operand))
        type = stated or inference.result_type(op, operands, literals)
        if type is None:
            message = f"the type of this {op.name} does not follow from its operands"
            raise self._tokens.error(f"{message}; state it, as in '%x: f32 = ...'", start)
        if op.traits & PASS_THROUGH:
            pin_functions(operands)
        instr = Instr(op, type, operands, literals)
        self._append(instr, start, operation.attributes)
        return instr

    def _exit(self, start: int) -> None:
        tokens = self._tokens
        word = tokens.take()
        target = self._target(word, self._label(), start)
        args = self._operands([param.type for param in target.params])
        when = tokens.accept("if")
        condition = self._operand() if when or tokens.accept("unless") else None
        exit = Exit(target, args, condition, when or condition is None)
        self._append(exit, start, self._operations.attributes())

    def _label(self) -> str:
        return self._tokens.take() if self._tokens.peek().startswith("^") else ""

    def _target(self, word: str, label: str, start: int) -> Join:
        for block, place in reversed(self._open):
            target = keywords.exit_target(word, block, place)
            if target is not None and label in ("", self._labels[block.parent]):
                return target
        raise self._tokens.error(f"{shown(f'{word} {label}'.strip())} has nowhere to go", start)

    def _construct(self, results: list[Definition], start: int) -> None:
        tokens = self._tokens
        if len(self._open) > MAX_NESTING:
            raise tokens.error(f"control flow may nest at most {MAX_NESTING} deep")
        word, label = tokens.take(), self._label()
        construct: Construct
        if word == "loop":
            construct = loop = Loop()
            self._params(loop.header)
        else:
            construct = If(self._operand()) if word == "if" else Switch(self._operand())
        self._labels[construct] = label
        namespace = keywords.control_namespace(construct)
        attributes = self._operations.attributes(ON_CONSTRUCTS, namespace)
        construct.literals = attributes.control
        self._append(construct, start, attributes)
        for result in results:
            result.describe(construct.merge.add_param(result.param_type()))
        # An exit needs its target's block arguments, so every head is read before any block.
        read_heads = self._case_heads if word == "switch" else self._two_heads
        for place, position in enumerate(read_heads(construct)):
            self._block(construct.blocks[place], place, position)
        for result, param in zip(results, construct.merge.params, strict=True):
            result.bind(param)

    def _params(self, join: Join) -> None:
        tokens = self._tokens

        def param() -> None:
            definition = Definition(self._terms, self._operations)
            type = definition.param_type()
            made = join.add_param(type, self._operand(type) if tokens.accept("=") else None)
            definition.describe(made)
            definition.bind(made)

        if tokens.peek() == "(":
            tokens.parenthesised(param)

    def _two_heads(self, construct: Construct) -> list[int | None]:
        tokens = self._tokens
        first = tokens.skip_block()
        end = tokens.position
        tokens.skip_blank_lines()
        if not tokens.accept("continuing" if isinstance(construct, Loop) else "else"):
            tokens.position = end
            return [first, None]
        if isinstance(construct, Loop):
            self._params(construct.continue_target)
        return [first, tokens.skip_block()]

    def _case_heads(self, switch: Construct) -> list[int | None]:
        assert isinstance(switch, Switch)
        tokens = self._tokens
        if switch.selector.type.kind != INT_KIND:
            raise tokens.error("a switch takes an integer", self._terms.positions[switch])
        positions: list[int | None] = []
        tokens.expect("{")
        tokens.skip_blank_lines()
        while not tokens.accept("}"):
            if tokens.peek() != "default" and not tokens.accept("case"):
                raise tokens.expected("'case' or 'default'")
            labels = []
            if tokens.peek() not in ("(", "{"):
                labels = tokens.separated(lambda: self._case_label(switch.selector.type.width))
            case = switch.add_case([each for each in labels if each is not None], None in labels)
            self._params(case.join)
            positions.append(tokens.skip_block())
            tokens.skip_blank_lines()
        if not any(case.is_default for case in switch.cases):
            switch.add_case([], True)
            positions.append(None)
        return positions

    def _case_label(self, width: int) -> int | None:
        if self._tokens.accept("default"):
            return None
        largest = (1 << width) - 1
        return self._tokens.integer(-(1 << width - 1), largest) & largest
