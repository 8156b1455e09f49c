"""The statements that give names, and the bindings that they and instructions may hold."""

from __future__ import annotations

from collections.abc import Collection
from typing import Final

from shadir.sources.arb.bindings import LOCATIONS, names_for, read_range
from shadir.sources.arb.program import (
    DRAW_BUFFERS,
    POSITION_INVARIANT,
    AddressRegister,
    ArbProgram,
    Attribute,
    ConstantVector,
    Parameter,
    ParameterArray,
    ProgramParameter,
    ResultRegister,
    State,
    Temporary,
)
from shadir.sources.arb.tokens import FLOAT, INTEGER, WORD, ArbTokens, Token

# As many vectors as every Vulkan device can bind in one uniform buffer.
BANK_SIZE: Final = 1024
MAX_ARRAY_ENTRIES: Final = 4096
_LARGEST_FLOAT: Final = float.fromhex("0x1.fffffep127")

Symbol = Temporary | AddressRegister | Attribute | ResultRegister | Parameter | ParameterArray


class Declarations:
    def __init__(self, tokens: ArbTokens, program: ArbProgram, opcodes: Collection[str]) -> None:
        self._tokens, self._program = tokens, program
        self._names = names_for(program.is_vertex)
        self._attribute_prefix = "vertex" if program.is_vertex else "fragment"
        self.keywords = ["ALIAS", "ATTRIB", "OUTPUT", "PARAM", "TEMP"]
        self._reserved = {*opcodes, "END", "OPTION", "program", "result", "state"}
        if program.is_vertex:
            self.keywords.append("ADDRESS")
        else:
            self._reserved.add("texture")
        self._reserved.update(self.keywords, [self._attribute_prefix])
        self._symbols: dict[str, Symbol] = {}
        self._attributes: dict[int, str] = {}
        self._array_entries = 0

    def statement(self) -> None:
        """Read a statement that starts with one of `keywords`, up to its semicolon."""
        tokens = self._tokens
        keyword, name = tokens.take().text, self._new_name()
        if keyword in ("TEMP", "ADDRESS"):
            register = Temporary if keyword == "TEMP" else AddressRegister
            self._symbols[name] = register(name)
            while tokens.accept(","):
                name = self._new_name()
                self._symbols[name] = register(name)
        elif keyword == "PARAM" and tokens.accept("["):
            self._symbols[name] = self._array(name)
        else:
            tokens.expect("=")
            self._symbols[name] = self._meaning(keyword)

    def register(self) -> Symbol:
        """Read what an instruction names: a variable, or a binding in its place."""
        token = self._tokens.next
        if token.text == self._attribute_prefix:
            return self._attribute()
        if token.text == "result":
            return self._result()
        if token.text in ("state", "program", "{") or token.kind in (INTEGER, FLOAT):
            return self._parameters(several=False)[0]
        return self.variable()

    def variable(self) -> Symbol:
        token = self._identifier()
        if token.text not in self._symbols:
            raise self._tokens.error(token, f"{token} is not declared")
        return self._symbols[token.text]

    def _identifier(self) -> Token:
        tokens = self._tokens
        if tokens.next.kind != WORD:
            raise tokens.unexpected("a name")
        if tokens.next.text in self._reserved:
            raise tokens.error(tokens.next, f"{tokens.next} is a reserved word")
        return tokens.take()

    def _new_name(self) -> str:
        token = self._identifier()
        if token.text in self._symbols:
            raise self._tokens.error(token, f"{token} is already declared")
        return token.text

    def _meaning(self, keyword: str) -> Symbol:
        if keyword == "ALIAS":
            return self.variable()
        if keyword == "PARAM":
            return self._parameters(several=False)[0]
        prefix = self._attribute_prefix if keyword == "ATTRIB" else "result"
        if self._tokens.next.text != prefix:
            raise self._tokens.unexpected(f"'{prefix}'")
        return self.register()

    def _attribute(self) -> Attribute:
        start = self._tokens.next
        [name] = self._names.read(self._tokens)
        if self._program.is_vertex:
            other = self._attributes.setdefault(LOCATIONS[name], name)
            if other != name:
                raise self._tokens.error(start, f"a program cannot use both {other} and {name}")
        return Attribute(name)

    def _result(self) -> ResultRegister:
        tokens, options = self._tokens, self._program.options
        start = tokens.next
        [name] = self._names.read(tokens)
        if name == "result.position" and POSITION_INVARIANT in options:
            raise tokens.error(start, f"with {POSITION_INVARIANT} there is no result.position")
        is_numbered = name.startswith("result.color[") and tokens.last.text == "]"
        if is_numbered and DRAW_BUFFERS not in options:
            raise tokens.error(start, f"{name} needs OPTION {DRAW_BUFFERS}")
        return ResultRegister(name)

    def _array(self, name: str) -> ParameterArray:
        tokens = self._tokens
        size_token = tokens.next
        size = None if size_token.text == "]" else tokens.integer(1, MAX_ARRAY_ENTRIES)
        for punctuation in "]={":
            tokens.expect(punctuation)
        entries = self._array_item()
        while tokens.accept(","):
            entries += self._array_item()
        tokens.expect("}")
        if size not in (None, len(entries)):
            raise tokens.error(size_token, f"the size is {size}, but the list has {len(entries)}")
        return ParameterArray(name, entries)

    def _array_item(self) -> list[Parameter]:
        start = self._tokens.next
        entries = self._parameters(several=True)
        self._array_entries += len(entries)
        if self._array_entries > MAX_ARRAY_ENTRIES:
            message = f"a program's arrays hold at most {MAX_ARRAY_ENTRIES} parameters in all"
            raise self._tokens.error(start, message)
        return entries

    def _parameters(self, several: bool) -> list[Parameter]:
        tokens = self._tokens
        if tokens.next.text == "state":
            return [State(name) for name in self._names.read(tokens, several)]
        if tokens.accept("program"):
            tokens.expect(".")
            bank, sizes = tokens.one_of(("env", "local")), self._program.bank_sizes
            indices = read_range(tokens, BANK_SIZE, several)
            sizes[bank] = max(sizes.get(bank, 0), indices.stop)
            return [ProgramParameter(bank, index) for index in indices]
        if not tokens.accept("{"):
            return [ConstantVector((self._number("a parameter"),) * 4)]
        values = [self._number("a number")]
        while len(values) < 4 and tokens.accept(","):
            values.append(self._number("a number"))
        tokens.expect("}")
        return [ConstantVector((*values, *(0.0, 0.0, 0.0, 1.0)[len(values) :]))]

    def _number(self, wanted: str) -> float:
        sign = -1 if self._tokens.minus() else 1
        if self._tokens.next.kind not in (INTEGER, FLOAT):
            raise self._tokens.unexpected(wanted)
        return sign * min(float(self._tokens.take().text), _LARGEST_FLOAT)
