"""Reads the parts that all sections are made of, and checks each against the tables so far."""

from __future__ import annotations

from typing import Final

from shadir.errors import Error, InputError
from shadir.formats.binary import container as tags
from shadir.grammar import tables
from shadir.ir import flags
from shadir.ir.debug import Location
from shadir.ir.decorations import NO_DECORATIONS, NO_IDS, NO_WORDS, Decoration
from shadir.ir.instructions import Instr
from shadir.ir.op import PASS_THROUGH, Op
from shadir.ir.types import VOID, PointerType, Type
from shadir.ir.validate.grammar_shapes import shape_error, shape_of
from shadir.ir.values import HOLE, NO_LITERALS, Value, Variable, pin

LARGEST_WORD: Final = 0xFFFFFFFF
DECORATIONS: Final = tables.PARAMETERS["D"]
EXECUTION_MODES: Final = tables.PARAMETERS["E"]

_EVERY_FLAG: Final = flags.FAST_MATH | flags.HAS_FAST_MATH - 1
_EVERY_ATTRIBUTE: Final = 2 * tags.HAS_LOCATION - 1


class Cursor:
    """A number that is past the end of its table, or of the data, raises `IndexError`."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.at = 0
        self.strings: list[str] = []
        self.ops: list[Op] = []
        self.types = tags.BASIC_TYPES.copy()
        self.values: list[Value] = []
        self.locations: list[Location] = []
        # Whether some definition could be cyclic or very deep, and so must be checked.
        self.may_be_cyclic = False

    def error(self, problem: str) -> Error:
        return InputError(f"the binary IR is malformed near byte {self.at} of its body: {problem}")

    def number(self) -> int:
        first = self.data[self.at]
        self.at += 1
        return first if first < 0x80 else self._longer_number(first & 0x7F)

    def _longer_number(self, number: int) -> int:
        for shift in range(7, 70, 7):
            byte = self.data[self.at]
            self.at += 1
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                return number
        raise self.error("a number is too long")

    def word(self) -> int:
        number = self.number()
        if number > LARGEST_WORD:
            raise self.error("a number needs more than 32 bits")
        return number

    def count(self) -> int:
        """Each of the things counted takes a byte at least, so memory stays in proportion."""
        count = self.number()
        if count > len(self.data) - self.at:
            raise self.error("a count is larger than what is left")
        return count

    def words(self) -> tuple[int, ...]:
        count = self.count()
        if count == 1:
            return (self.word(),)
        return tuple([self.word() for _ in range(count)]) if count else NO_WORDS

    def literals(self) -> tuple[int, ...]:
        count = self.count()
        if count == 1:
            return (self._literal(),)
        return tuple([self._literal() for _ in range(count)]) if count else NO_LITERALS

    def _literal(self) -> int:
        literal = self.number() - 1
        if literal > LARGEST_WORD:
            raise self.error("a literal needs more than 32 bits")
        return literal

    def string(self) -> str:
        return self.strings[self.number()]

    def op(self) -> Op:
        return self.ops[self.number()]

    def type(self) -> Type:
        return self.types[self.number()]

    def data_type(self) -> Type:
        type = self.type()
        if type is VOID:
            raise self.error("void cannot be part of a type or have a value")
        return type

    def value(self) -> Value:
        return self.values[self.number()]

    def value_list(self) -> list[Value]:
        return [self.value() for _ in range(self.count())]

    def optional(self) -> Value | None:
        number = self.number()
        return self.values[number - 1] if number else None

    def untracked(self, value: Value) -> Value:
        if value.tracked:
            raise self.error("expected a constant or a declaration")
        return value

    def pinned(self, value: Value) -> Value:
        """An operand of something at module level, which passes will not follow."""
        if value.tracked:
            if isinstance(value, Instr):
                raise self.error("expected a global value")
            self.may_be_cyclic = True
        return pin(value)

    def check_arguments(self, op: Op, operands: int, literals: tuple[int, ...]) -> None:
        holes = 0
        for word in literals:
            holes += word == HOLE
        if holes > operands:
            raise self.error(f"{op.name} has more holes than operands")
        if op.traits & PASS_THROUGH:
            problem = shape_error(shape_of(op), operands, literals)
            if problem is not None:
                raise self.error(f"{op.name}: {problem}")

    def decorations(self, shapes: dict[int, str]) -> tuple[Decoration, ...]:
        count = self.count()
        if count == 1:
            return (self._decoration(shapes),)
        return tuple([self._decoration(shapes) for _ in range(count)]) if count else NO_DECORATIONS

    def _decoration(self, shapes: dict[int, str]) -> Decoration:
        kind, words, ids = self.word(), self.words(), NO_IDS
        count = self.count()
        if count:
            self.may_be_cyclic = True
            ids = tuple([self.pinned(self.value()) for _ in range(count)])
        problem = shape_error(shapes.get(kind), count, words + (HOLE,) * count if count else words)
        if problem is not None:
            raise self.error(f"decoration or mode {kind}: {problem}")
        return Decoration(kind, words, ids)

    def attributes(self, value: Value) -> None:
        present = self.number()
        if not present:
            return
        if present & tags.HAS_FLAGS:
            value.flags |= self.number()
        if present > _EVERY_ATTRIBUTE or value.flags > _EVERY_FLAG:
            raise self.error("a value has an unknown attribute or flag")
        if present & tags.HAS_NAME:
            value.name = self.string()
        if present & tags.HAS_DECORATIONS:
            value.decorations = self.decorations(DECORATIONS)
        if present & tags.HAS_LOCATION:
            value.loc = self.locations[self.number()]

    def variable(self, variable: Variable) -> None:
        pointer = self.type()
        if not isinstance(pointer, PointerType):
            raise self.error("the type of a variable is not a pointer")
        variable.type, variable.data_type, variable.mode = pointer, pointer.pointee, pointer.mode
        initializer = self.optional()
        variable.initializer = None if initializer is None else self.pinned(initializer)
        self.attributes(variable)
