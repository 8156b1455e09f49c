"""Parses what instructions and declarations share: an op, its arguments and its attributes."""

from __future__ import annotations

from typing import Final

from shadir.formats.text import keywords
from shadir.formats.text.parse_constants import UntypedConstant
from shadir.formats.text.parse_terms import TermParser
from shadir.formats.text.tokens import shown
from shadir.grammar import numbers, spv, tables
from shadir.ir import flags, inference, intrinsics, ops, types
from shadir.ir.debug import NOWHERE, Location, is_debug_set
from shadir.ir.decorations import Decoration
from shadir.ir.op import ANYTHING, PASS_THROUGH, STRUCTURE, Op, pass_through
from shadir.ir.shader import Shader
from shadir.ir.strings import string_words
from shadir.ir.validate.grammar_shapes import shape_error, shape_of
from shadir.ir.values import HOLE, Value, Variable, pin

_LARGEST_OPCODE: Final = 0xFFFF

# The attributes that are not flags or decorations, by what may have them.
ON_VALUES: Final = frozenset([*keywords.FLAGS, "fast_math", "at", "span", "scope"])
ON_OPERATIONS: Final = ON_VALUES | {"traits"}
ON_CONSTRUCTS: Final = ON_VALUES | {"control"}
ON_FUNCTIONS: Final = ON_CONSTRUCTS | {"debug"}


def _row(name: str) -> Op | None:
    op = ops.BY_NAME.get(name) or intrinsics.BY_NAME.get(name)
    return None if op is None or op.traits & STRUCTURE else op


class Attributes:
    """What stood between `[` and `]`."""

    def __init__(self) -> None:
        self.flags = 0
        self.decorations: list[Decoration] = []
        self.control: tuple[int, ...] = ()
        self.traits = ANYTHING
        self.debug: Value | None = None
        self.loc: Location | None = None

    def give_to(self, value: Value) -> None:
        value.flags |= self.flags
        value.decorations, value.loc = tuple(self.decorations), self.loc


class Operation:
    """An op with all that follows it on its line."""

    def __init__(self, op: Op) -> None:
        self.op = op
        self.operands: list[UntypedConstant | Value] = []
        self.literals: list[int] = []
        self.attributes = Attributes()


class OperationParser:
    def __init__(self, terms: TermParser, shader: Shader) -> None:
        self._shader = shader
        self._terms = terms
        self._tokens = terms.tokens
        self._locations: dict[tuple[object, ...], Location] = {(None, 0, 0, (), ()): NOWHERE}

    def operation(self, allowed: frozenset[str] = ON_OPERATIONS) -> Operation:
        tokens = self._tokens
        start, operation = tokens.position, Operation(self._op())
        if not tokens.at_line_end() and tokens.peek() != "[":
            tokens.separated(lambda: self._argument(operation))
        op = operation.op
        if op.traits & PASS_THROUGH:
            self._check_shape(shape_of(op), len(operation.operands), operation.literals, start)
            operation.attributes = self.attributes(allowed)
            operation.op = pass_through(op.opcode, op.extended_set, operation.attributes.traits)
        else:
            operation.attributes = self.attributes(ON_VALUES)
        return operation

    def _check_shape(self, shape: str | None, ids: int, literals: list[int], start: int) -> None:
        """Check arguments against their shape in the grammar, if it has one."""
        problem = shape_error(shape, ids, tuple(literals))
        if problem is not None:
            raise self._tokens.error(problem, start)

    def pass_through(self, allowed: frozenset[str] = ON_OPERATIONS) -> Operation:
        if _row(self._tokens.peek()) is not None:
            raise self._tokens.expected("a SPIR-V instruction, such as OpSpecConstant")
        return self.operation(allowed)

    def _op(self) -> Op:
        tokens = self._tokens
        word = tokens.peek()
        if (row := _row(word)) is not None:
            tokens.take()
            return row
        if tokens.accept("ext"):
            extended_set = tokens.string()
            if not extended_set:
                raise tokens.error("an extended set needs a name", tokens.position - 1)
            return pass_through(tokens.integer(), extended_set)
        prefix, _, name = word.partition(".")
        extended_set, opcode = "", None
        named_sets = keywords.extended_sets(self._shader.debug_set)
        if prefix in named_sets:
            extended_set, namespace = named_sets[prefix]
            opcode = numbers(namespace).get(name)
        elif word.startswith("Op"):
            opcode = _core_opcode(word.removeprefix("Op"))
        if opcode is None:
            raise tokens.expected("an op")
        tokens.take()
        return pass_through(opcode, extended_set)

    def _argument(self, operation: Operation) -> None:
        tokens, op, literals = self._tokens, operation.op, operation.literals
        if len(operation.operands) == inference.INDEXED_OPS.get(op):
            literals.append(self._index(operation))
        elif op in intrinsics.FORMS and tokens.peek(1) == "=":
            literals.append(self._labelled(intrinsics.FORMS[op].literals[len(literals) :]))
        elif self._terms.at_operand() or tokens.peek() == "gone":
            operation.operands.append(self._operand(op))
            if literals:
                literals.append(HOLE)
        elif tokens.accept("#"):
            literals.append(tokens.integer())
        elif tokens.peek().startswith('"'):
            literals.extend(string_words(tokens.string()))
        elif tokens.peek()[:1].isupper() and (namespace := keywords.literal_namespace(op)):
            literals.append(tokens.mask(namespace))
        else:
            raise tokens.expected("an operand")

    def _labelled(self, labels: list[str]) -> int:
        """The next literal of an intrinsic, as in `base=16`."""
        tokens = self._tokens
        if not labels:
            raise tokens.expected("no more literals")
        tokens.expect(labels[0])
        tokens.expect("=")
        namespace = intrinsics.NAMESPACES.get(labels[0])
        return tokens.integer() if namespace is None else tokens.mask(namespace)

    def _operand(self, op: Op) -> UntypedConstant | Value:
        if is_debug_set(op.extended_set) and self._tokens.accept("gone"):
            return Variable(types.BOOL, spv.StorageClass.Private)  # Which no shader lists.
        return self._terms.written()

    def _index(self, operation: Operation) -> int:
        tokens, parent = self._tokens, operation.operands[0].type
        struct = parent.pointee if isinstance(parent, types.PointerType) else None
        is_name = not tokens.at_line_end() and not tokens.peek()[0].isdigit()
        if not is_name or not isinstance(struct, types.StructType):
            return tokens.integer()
        position, name = tokens.position, tokens.label()
        index = self._terms.members.index(struct, name)
        if index is None:
            raise tokens.error(f"the struct has no member {shown(name)}", position)
        return index

    def attributes(
        self, allowed: frozenset[str] = ON_VALUES, control: type = spv.FunctionControl
    ) -> Attributes:
        found = Attributes()
        if self._tokens.accept("["):
            self._tokens.separated(lambda: self._attribute(found, allowed, control))
            self._tokens.expect("]")
        if (loc := found.loc) is not None:
            key = (loc.file, loc.line, loc.column, loc.span, loc.scope)
            found.loc = self._locations.setdefault(key, loc)
        return found

    def decorations(self, namespace: type = spv.Decoration) -> tuple[Decoration, ...]:
        if not self._tokens.accept("["):
            return ()
        found = self._tokens.separated(lambda: self._decoration(namespace))
        self._tokens.expect("]")
        return tuple(found)

    def _attribute(self, found: Attributes, allowed: frozenset[str], control: type) -> None:
        tokens = self._tokens
        if tokens.peek() not in allowed:
            found.decorations.append(self._decoration(spv.Decoration))
            return
        word = tokens.take()
        if word in keywords.FLAGS:
            found.flags |= keywords.FLAGS[word]
        elif word == "control":
            found.control = tuple(tokens.parenthesised(lambda: tokens.mask(control)))
        elif word in ("at", "span", "scope"):
            found.loc = self._location(word, found.loc or NOWHERE)
        else:
            tokens.expect("(")
            if word == "debug":
                found.debug = self._untracked()
            elif word == "traits":
                found.traits = self._traits()
            else:
                mask = tokens.mask(spv.FPFastMathMode) << flags.FAST_MATH_SHIFT
                found.flags |= flags.HAS_FAST_MATH | mask & flags.FAST_MATH
            tokens.expect(")")

    def _traits(self) -> int:
        tokens, bits = self._tokens, 0
        while tokens.peek() != ")":
            if tokens.peek() not in keywords.TRAITS:
                raise tokens.expected(f"one of {', '.join(keywords.TRAITS)}")
            bits |= keywords.TRAITS[tokens.take()]
            tokens.accept("|")
        return bits

    def _location(self, word: str, loc: Location) -> Location:
        tokens = self._tokens
        if word != "at":
            values = tuple(tokens.parenthesised(self._untracked))
            span, scope = (values, loc.scope) if word == "span" else (loc.span, values)
            return Location(loc.file, loc.line, loc.column, span, scope)
        tokens.expect("(")
        if tokens.accept(")"):
            return loc
        file = self._untracked()
        tokens.expect(",")
        line = tokens.integer()
        tokens.expect(",")
        column = tokens.integer()
        tokens.expect(")")
        return Location(file, line, column, loc.span, loc.scope)

    def _untracked(self) -> Value:
        position, value = self._tokens.position, self._terms.operand(types.U32)
        if value.tracked:
            raise self._tokens.error("expected a constant or a declaration", position)
        return value

    def _decoration(self, namespace: type) -> Decoration:
        tokens = self._tokens
        start, kind = tokens.position, tokens.enumerant(namespace)
        words: list[int] = []
        ids: list[Value] = []

        def argument() -> None:
            if tokens.peek().startswith('"'):
                words.extend(string_words(tokens.string()))
            elif namespace is spv.Decoration and kind == spv.Decoration.BuiltIn:
                words.append(tokens.enumerant(spv.BuiltIn))
            elif tokens.peek()[:1].isdigit():
                words.append(tokens.integer())
            else:
                ids.append(pin(self._terms.operand()))

        if tokens.peek() == "(":
            tokens.parenthesised(argument)
        shapes = tables.PARAMETERS["D" if namespace is spv.Decoration else "E"]
        self._check_shape(shapes.get(kind), len(ids), words + [HOLE] * len(ids), start)
        return Decoration(kind, tuple(words), tuple(ids))


def _core_opcode(name: str) -> int | None:
    if name.isdigit() and len(name) <= len(str(_LARGEST_OPCODE)):
        return int(name) if int(name) <= _LARGEST_OPCODE else None
    return numbers(spv.Op).get(name)
