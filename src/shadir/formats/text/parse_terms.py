"""Parses types and operands, and looks up the names in them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Final

from shadir.formats.text import keywords
from shadir.formats.text.parse_constants import CONSTANT_WORDS, ConstantResolver, UntypedConstant
from shadir.formats.text.tokens import Tokens, shown
from shadir.grammar import numbers, spv
from shadir.ir import types
from shadir.ir.constants import ConstantPool
from shadir.ir.limits import MAX_TYPE_DEPTH
from shadir.ir.types import Type
from shadir.ir.values import Declaration, TypeOperand, Value

_NUMERIC_TYPE: Final = re.compile(r"(bool|[iuf][0-9]+)(?:x([0-9]{1,4}))?(?:x([0-9]{1,4}))?")
_TYPE_WORDS: Final = ("array", "ptr", "image", "sampled_image")
_LONGEST_ARRAY: Final = (1 << 64) - 1


class TermParser:
    """Named types and constants are defined on first use, so a file may list them in any order."""

    def __init__(self, tokens: Tokens, pool: ConstantPool) -> None:
        self.tokens = tokens
        self.types: dict[str, Type] = {}
        self.globals: dict[str, Value] = {}
        self.locals: dict[str, Value] = {}
        self.members = keywords.MemberNames()
        # Where each value was defined, for the validator's complaints.
        self.positions: dict[Value, int] = {}
        # What each name that awaits its definition will read, and from where.
        self.postponed: dict[str, tuple[Callable[[], None], int]] = {}
        self.spec_lengths: list[tuple[Value, int]] = []
        self.resolve = ConstantResolver(tokens, pool).value
        self._pool = pool
        self._unfinished: set[str] = set()
        self._depth = 0

    def define(self, name: str) -> None:
        """Read the definition of a name now, unless that is done."""
        if name in self._unfinished:
            raise self.tokens.error(f"{shown(name)} contains itself", self.tokens.position - 1)
        if name in self.postponed:
            read, position = self.postponed.pop(name)
            self._unfinished.add(name)
            with self.tokens.at(position):
                read()
            self._unfinished.remove(name)

    @contextmanager
    def _nested(self) -> Iterator[None]:
        self._depth += 1
        # A constant and its type may each be as deep as the limit.
        self.check_depth((self._depth - 1) // 2)
        yield
        self._depth -= 1

    def check_depth(self, depth: int) -> None:
        if depth > MAX_TYPE_DEPTH:
            raise self.tokens.error(f"types and constants may nest at most {MAX_TYPE_DEPTH} deep")

    def at_type(self) -> bool:
        token = self.tokens.peek()
        if token in keywords.SIMPLE_TYPES or token in _TYPE_WORDS or token.startswith("$"):
            return True
        return _NUMERIC_TYPE.fullmatch(token) is not None

    def type(self) -> Type:
        tokens = self.tokens
        token = tokens.peek()
        if token in keywords.SIMPLE_TYPES:
            return keywords.SIMPLE_TYPES[tokens.take()]
        if token not in _TYPE_WORDS and not token.startswith("$"):
            return self._numeric()
        with self._nested():
            if token.startswith("$"):
                self.define(tokens.take())
                if token not in self.types:
                    raise tokens.error(f"{shown(token)} is not defined", tokens.position - 1)
                return self.types[token]
            tokens.take()
            tokens.expect("<")
            type = {"array": self._array, "ptr": self._pointer}.get(token, self._image)()
            self.check_depth(type.depth)
            tokens.expect(">")
        if token == "sampled_image" and isinstance(type, types.ImageType):
            return types.sampled_image(type)
        return type

    def data_type(self) -> Type:
        if self.tokens.peek() == "void":
            raise self.tokens.expected("a type that holds data")
        return self.type()

    def _numeric(self) -> Type:
        match = _NUMERIC_TYPE.fullmatch(self.tokens.peek())
        if match is None or match[1] not in keywords.SIMPLE_TYPES:
            raise self.tokens.expected("a type")
        if match[2] and not 2 <= int(match[2]) <= types.MAX_COMPONENTS:
            raise self.tokens.error(f"a vector has 2 to {types.MAX_COMPONENTS} components")
        if match[3] and not 2 <= int(match[3]) <= types.MAX_COLUMNS:
            raise self.tokens.error(f"a matrix has 2 to {types.MAX_COLUMNS} columns")
        type = types.vector(keywords.SIMPLE_TYPES[match[1]], int(match[2]))
        if match[3] and type.scalar_kind != types.FLOAT_KIND:
            raise self.tokens.error("a matrix holds floats")
        self.tokens.take()
        return types.matrix(type, int(match[3])) if match[3] else type

    def _array(self) -> Type:
        tokens = self.tokens
        element = self.data_type()
        if tokens.peek(1) == "stride" or not tokens.accept(","):
            return types.array(element, 0, self._stride())
        if not tokens.peek().startswith("%"):
            return types.array(element, tokens.integer(1, _LONGEST_ARRAY), self._stride())
        position, length = tokens.position, self.named()
        if not isinstance(length, Declaration):
            raise tokens.error("a length is a number or a specialisation constant", position)
        self.spec_lengths.append((length, position))
        return self._pool.spec_array(element, length, self._stride())

    def _pointer(self) -> Type:
        tokens = self.tokens
        mode = tokens.enumerant(spv.StorageClass)
        tokens.expect(",")
        name = tokens.peek()
        ahead = mode == spv.StorageClass.PhysicalStorageBuffer or name in self._unfinished
        if ahead and isinstance(self.types.get(name), types.StructType):
            return types.pointer(self.types[tokens.take()], mode, self._stride())
        return types.pointer(self.type(), mode, self._stride())

    def _stride(self) -> int:
        if not self.tokens.accept(","):
            return 0
        self.tokens.expect("stride")
        return self.tokens.integer()

    def _image(self) -> Type:
        tokens = self.tokens
        position, texel = tokens.position, self.type()
        if not texel.kind & (types.INT_KIND | types.FLOAT_KIND | types.VOID_KIND):
            raise tokens.error("an image holds integers, floats or void", position)
        tokens.expect(",")
        words = dict(enumerate((tokens.enumerant(spv.Dim), *keywords.IMAGE_DEFAULTS)))
        while tokens.accept(","):
            if tokens.peek() in keywords.IMAGE_TRAITS:
                place, word = keywords.IMAGE_TRAITS[tokens.take()]
                words[place] = word
            else:
                what = f"an image format or one of {', '.join(keywords.IMAGE_TRAITS)}"
                words[5] = tokens.named_number(numbers(spv.ImageFormat), what)
        return types.image(texel, tuple(words.values()))

    def at_operand(self) -> bool:
        token = self.tokens.peek()
        if token.startswith(("%", "@")) or token == "type":
            return True
        return self._at_constant() or self.at_type()

    def _at_constant(self) -> bool:
        token = self.tokens.peek()
        is_number = token.removeprefix("-")[:1].isdigit() or token == "-inf"
        return is_number or token == "(" or token in CONSTANT_WORDS

    def operand(self, expected: Type | None = None) -> Value:
        return self.resolve(self.written(), expected)

    def written(self) -> UntypedConstant | Value:
        """An operand. A constant gets its type later, from its context."""
        tokens = self.tokens
        if tokens.peek().startswith(("%", "@")):
            return self.named()
        if tokens.accept("type"):
            return TypeOperand(self.type())
        type = self.type() if self.at_type() else None
        if not self._at_constant():
            raise tokens.expected("an operand" if type is None else "a constant")
        written = UntypedConstant(tokens.position, tokens.peek(), type)
        if written.token == "(":
            with self._nested():
                written.elements = tokens.parenthesised(self.written)
        else:
            tokens.take()
        return written

    def named(self) -> Value:
        name = self.tokens.take()
        if name in self.locals:
            return self.locals[name]
        with self._nested():
            self.define(name)
        if name not in self.globals:
            raise self.tokens.error(f"{shown(name)} is not defined", self.tokens.position - 1)
        return self.globals[name]
