"""Reads a shader from text.

Top-level items may come in any order and refer to each other. So a first pass forward-declares
each name, and then types, other values and function bodies are filled in, in that order.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import Final

from shadir.analysis.call_graph import CallGraph
from shadir.errors import InputError
from shadir.formats.text.keywords import FORMAT_VERSION
from shadir.formats.text.parse_code import BodyParser, Definition, parse_variable
from shadir.formats.text.parse_operations import ON_FUNCTIONS, OperationParser
from shadir.formats.text.parse_terms import TermParser
from shadir.formats.text.tokens import END, Tokens, shown
from shadir.grammar import spv
from shadir.ir import types
from shadir.ir.constants import is_known
from shadir.ir.debug import is_debug_set
from shadir.ir.limits import compiling
from shadir.ir.op import pass_through
from shadir.ir.placement import may_be_declared
from shadir.ir.shader import EntryPoint, Function, Shader
from shadir.ir.types import VOID, Member, StructType
from shadir.ir.validate.global_cycles import undefinable
from shadir.ir.validate.shader import InvalidIR, validate
from shadir.ir.values import Declaration, Value, Variable, pin

_VERSION_LINE: Final = re.compile(r"(?:\s|//[^\r\n]*+)*+sir[ \t]+([0-9]{1,9})\b")
_SPIRV_VERSION: Final = re.compile(r"1\.([0-6])")


def parse_shader(text: str) -> Shader:
    """The valid shader that a text describes. Raises `InputError`, with line and column."""
    parser = _ShaderParser(text)
    with compiling():
        shader = parser.parse()
        parser.validate()
    return shader


def parse_unvalidated(text: str) -> Shader:
    """The shader that a text describes, even if it breaks the rules of the IR."""
    with compiling():
        return _ShaderParser(text).parse()


class _ShaderParser:
    def __init__(self, text: str) -> None:
        text = text.removeprefix("\ufeff")
        # Ahead of the tokens, since a newer format may have new ones.
        if (match := _VERSION_LINE.match(text)) and int(match[1]) > FORMAT_VERSION:
            raise InputError(
                f"this is version {match[1]} of the text format, and this shadir reads up to"
                f" version {FORMAT_VERSION}; use a newer shadir"
            )
        self._shader = Shader()
        self._tokens = Tokens(text)
        self._terms = TermParser(self._tokens, self._shader.constants)
        self._operations = OperationParser(self._terms, self._shader)
        self._names: set[str] = set()
        self._states_capabilities = False
        # How to read the rest of each line that the first pass skipped, and where that starts.
        self._lines: list[tuple[Callable[[], None], int]] = []
        self._bodies: list[tuple[Function, list[Definition], int]] = []

    def parse(self) -> Shader:
        tokens, terms = self._tokens, self._terms
        tokens.scan()
        self._declare_all()
        for name in list(terms.postponed):
            terms.define(name)
        for read, position in self._lines:
            with tokens.at(position):
                read()
                tokens.end_line()
        for function, params, position in self._bodies:
            BodyParser(terms, self._operations, function).parse(params, position)
        for length, position in terms.spec_lengths:
            if length.type.kind != types.INT_KIND:
                raise tokens.error("the length of an array is an integer", position)
        return self._shader

    def validate(self) -> None:
        positions = self._terms.positions
        fault = undefinable(each for each in positions if isinstance(each, Variable | Declaration))
        if fault is not None:
            raise self._tokens.error(fault[1], positions[fault[0]])
        try:
            validate(self._shader)
        except InvalidIR as error:
            raise self._tokens.error(error.message, positions[error.value]) from None
        if any(function.use_count for function in self._shader.functions):
            CallGraph(self._shader)  # Refuses recursion.

    def _declare_all(self) -> None:
        tokens = self._tokens
        tokens.skip_blank_lines()
        if tokens.accept("sir"):
            tokens.integer(1, FORMAT_VERSION)
            tokens.end_line()
        while tokens.peek() != END:
            if self._setting():
                tokens.end_line()
            else:
                self._forward_declare()
                tokens.skip_line()
        if not self._states_capabilities:
            self._shader.capabilities.append(spv.Capability.Shader)

    def _setting(self) -> bool:
        tokens, shader = self._tokens, self._shader
        if tokens.accept("spirv"):
            match = _SPIRV_VERSION.fullmatch(tokens.peek())
            if match is None:
                raise tokens.expected("a version from 1.0 to 1.6")
            tokens.take()
            shader.version = 1 << 16 | int(match[1]) << 8
        elif tokens.accept("generator"):
            shader.generator = tokens.integer()
        elif tokens.accept("capability"):
            self._states_capabilities = True
            if not tokens.at_line_end():
                shader.capabilities += tokens.separated(lambda: tokens.enumerant(spv.Capability))
        elif tokens.accept("extension"):
            shader.extensions += tokens.separated(tokens.string)
        elif tokens.accept("memory_model"):
            shader.addressing_model = tokens.enumerant(spv.AddressingModel)
            shader.memory_model = tokens.enumerant(spv.MemoryModel)
        elif tokens.accept("debug_set"):
            shader.debug_set = tokens.string()
            if shader.debug_set and not is_debug_set(shader.debug_set):
                raise tokens.error("this is no set of debug information", tokens.position - 1)
        elif tokens.accept("stripped"):
            shader.keeps_names = False
        elif tokens.accept("exact_floats"):
            shader.exact_floats = True
        else:
            return False
        return True

    def _forward_declare(self) -> None:
        """Forward-declare the item on this line, and defer reading the rest."""
        tokens, terms = self._tokens, self._terms
        if tokens.accept("entry"):
            self._lines.append((self._entry_point, tokens.position))
        elif tokens.accept("struct"):
            token, name = self._new_name("$")
            struct = terms.types[token] = StructType(name)
            terms.postponed[token] = (partial(self._struct, struct), tokens.position)
        elif tokens.accept("type"):
            token, name = self._new_name("$")
            terms.postponed[token] = (partial(self._named_type, token, name), tokens.position)
        elif tokens.accept("func"):
            token, name = self._new_name("@")
            function = self._shader.add_function(name)
            self._defer(token, function, partial(self._signature, function))
        elif tokens.peek().startswith("%") or tokens.peek() in ("debug", "weak"):
            self._forward_declare_value()
        else:
            raise tokens.expected("a setting, a type, a global value, 'entry' or 'func'")

    def _forward_declare_value(self) -> None:
        tokens, shader = self._tokens, self._shader
        prefix = "" if tokens.peek().startswith("%") else tokens.take()
        token, name = self._new_name("%")
        ahead = 0
        while tokens.peek(ahead) not in ("=", "\n", END):
            ahead += 1
        word = "" if prefix else tokens.peek(ahead + 1)
        if word == "const":
            self._terms.postponed[token] = (partial(self._constant, token), tokens.position)
        elif word == "var":
            variable = shader.add_variable(VOID, spv.StorageClass.Private, name)
            self._defer(token, variable, partial(self._variable, variable))
        else:
            declaration = Declaration(pass_through(spv.Op.Nop), VOID, [], ())
            declaration.name = name
            if prefix != "weak":
                (shader.debug if prefix else shader.declarations).append(declaration)
            self._defer(token, declaration, partial(self._declaration, declaration, prefix))

    def _new_name(self, sigil: str) -> tuple[str, str]:
        token, name = self._tokens.name(sigil)
        if token in self._names:
            raise self._tokens.error(f"{shown(token)} is defined twice", self._tokens.position - 1)
        self._names.add(token)
        return token, name

    def _defer(self, token: str, value: Value, read: Callable[[], None]) -> None:
        self._terms.globals[token] = value
        self._terms.positions[value] = self._tokens.position - 1
        self._lines.append((read, self._tokens.position))

    def _struct(self, struct: StructType) -> None:
        tokens = self._tokens
        struct.decorations = self._operations.decorations()
        tokens.expect("{")
        tokens.skip_blank_lines()
        members = []
        while not tokens.accept("}"):
            name = ""
            if tokens.peek(1) == ":":
                name = tokens.label()
                tokens.take()
            members.append(Member(self._terms.data_type(), name, self._operations.decorations()))
            if not tokens.accept(","):
                tokens.end_line()
            tokens.skip_blank_lines()
        self._terms.check_depth(struct.define(members).depth)
        tokens.end_line()

    def _named_type(self, token: str, name: str) -> None:
        tokens = self._tokens
        tokens.expect("=")
        if not tokens.peek().startswith("OpType"):
            self._terms.types[token] = self._alias()
            tokens.end_line()
            return
        operation = self._operations.operation(frozenset())
        operands = [self._terms.resolve(operand) for operand in operation.operands]
        type = types.OpaqueType(operation.op.opcode, operands, tuple(operation.literals))
        type.name, type.decorations = name, tuple(operation.attributes.decorations)
        type.depth = max([operand.type.depth + 1 for operand in operands], default=0)
        self._terms.check_depth(type.depth)
        self._terms.types[token] = type
        tokens.end_line()

    def _alias(self) -> types.Type:
        """Another name for a type. Decorations make an array a type of its own."""
        type = self._terms.type()
        if isinstance(type, types.ArrayType) and self._tokens.peek() == "[":
            type = types.ArrayType(type.element, type.length, type.stride, type.spec_length)
            type.decorations = self._operations.decorations()
        return type

    def _constant(self, token: str) -> None:
        tokens = self._tokens
        stated = self._stated_type()
        tokens.expect("const")
        position, constant = tokens.position, self._terms.operand(stated)
        if not is_known(constant) or stated not in (None, constant.type):
            raise tokens.error("expected a constant of the stated type", position)
        self._terms.globals[token] = constant
        tokens.end_line()

    def _stated_type(self) -> types.Type | None:
        type = self._terms.type() if self._tokens.accept(":") else None
        self._tokens.expect("=")
        return type

    def _variable(self, variable: Variable) -> None:
        stated = self._stated_type()
        self._tokens.expect("var")
        parse_variable(self._terms, self._operations, variable, stated)

    def _declaration(self, declaration: Declaration, prefix: str) -> None:
        declaration.type = self._stated_type() or VOID
        start, operation = self._tokens.position, self._operations.pass_through()
        if not may_be_declared(operation.op):
            raise self._tokens.error(f"{operation.op.name} cannot stand outside a function", start)
        declaration.op, declaration.literals = operation.op, tuple(operation.literals)
        declaration.operands = [self._terms.resolve(operand) for operand in operation.operands]
        operation.attributes.give_to(declaration)
        if prefix != "debug":
            for operand in declaration.operands:
                pin(operand)

    def _signature(self, function: Function) -> None:
        tokens = self._tokens
        params = tokens.parenthesised(lambda: Definition(self._terms, self._operations))
        for param in params:
            param.describe(function.add_param(param.param_type()))
        if tokens.accept("->"):
            function.type = self._terms.type()
        attributes = self._operations.attributes(ON_FUNCTIONS)
        attributes.give_to(function)
        function.debug = attributes.debug
        for mask in attributes.control:
            function.control |= mask
        if tokens.peek() == "{":
            self._bodies.append((function, params, tokens.skip_block()))

    def _entry_point(self) -> None:
        tokens, terms = self._tokens, self._terms
        model = tokens.enumerant(spv.ExecutionModel)
        if not tokens.peek().startswith("@"):
            raise tokens.expected("a function")
        function = terms.named()
        assert isinstance(function, Function)
        name = tokens.string() if tokens.peek().startswith('"') else function.name
        interface = tokens.parenthesised(self._interface_value) if tokens.peek() == "(" else []
        function.execution_modes += self._operations.decorations(spv.ExecutionMode)
        self._shader.entry_points.append(EntryPoint(model, function, name, interface))

    def _interface_value(self) -> Value:
        position, value = self._tokens.position, self._terms.operand()
        if not isinstance(value, Variable | Declaration):
            raise self._tokens.error("an interface lists variables", position)
        return value
