"""From text to an `ArbProgram`: the header, the options and the instructions."""

from __future__ import annotations

from typing import Final

from shadir.sources.arb.arithmetic import FRAGMENT_OPCODES, SAMPLING, VERTEX_OPCODES
from shadir.sources.arb.bindings import TEXTURE_UNITS, read_range
from shadir.sources.arb.declarations import MAX_ARRAY_ENTRIES, Declarations
from shadir.sources.arb.program import (
    FOG_OPTIONS,
    FRAGMENT_OPTIONS,
    IDENTITY,
    ONE,
    PRECISION_OPTIONS,
    SHADOW,
    VERTEX_OPTIONS,
    ZERO,
    AddressRegister,
    ArbProgram,
    ConstantVector,
    Instruction,
    Parameter,
    ParameterArray,
    Readable,
    Relative,
    ResultRegister,
    Source,
    Temporary,
)
from shadir.sources.arb.textures import ALL_TARGETS, SHADOW_TARGETS, TARGETS
from shadir.sources.arb.tokens import WORD, ArbTokens, Token

_VERTEX_HEADER: Final = "!!ARBvp1.0"
_HEADERS: Final = {_VERTEX_HEADER: "vert", "!!ARBfp1.0": "frag"}
_SATURATE: Final = "_SAT"


def parse_program(text: str, stage: str | None) -> ArbProgram:
    header = Token(WORD, text[: len(_VERTEX_HEADER)], 0)
    tokens = ArbTokens(text, len(header.text))
    if header.text not in _HEADERS:
        raise tokens.error(header, f"expected {' or '.join(_HEADERS)}, found {header}")
    if stage not in (None, _HEADERS[header.text]):
        raise tokens.error(header, f"{header.text} is not a program for the stage {stage}")
    program = ArbProgram(is_vertex=header.text == _VERTEX_HEADER)
    _Parser(tokens, program).parse()
    return program


class _Parser:
    def __init__(self, tokens: ArbTokens, program: ArbProgram) -> None:
        self._tokens, self._program = tokens, program
        self._opcodes = VERTEX_OPCODES if program.is_vertex else FRAGMENT_OPCODES
        self._mnemonics = set(self._opcodes)
        self._alphabets = ["xyzw"]
        if not program.is_vertex:
            self._mnemonics.update(name + _SATURATE for name in self._opcodes if name != "KIL")
            self._alphabets.append("rgba")
        self._declarations = Declarations(tokens, program, self._mnemonics)
        # The arrays that an address register indexes, and all that they bind.
        self._relative_arrays: set[ParameterArray] = set()
        self._relative_entries: set[Parameter] = set()

    def parse(self) -> None:
        tokens = self._tokens
        while tokens.accept("OPTION"):
            self._option()
            tokens.expect(";")
        while tokens.next.text != "END":
            if tokens.next.text in self._mnemonics:
                self._program.instructions.append(self._instruction())
            elif tokens.next.text in self._declarations.keywords:
                self._declarations.statement()
            elif tokens.next.text == "OPTION":
                raise tokens.error(tokens.next, "options come ahead of all other statements")
            else:
                kind = "vertex" if self._program.is_vertex else "fragment"
                raise tokens.unexpected(f"an instruction of {kind} programs, a declaration or END")
            tokens.expect(";")

    def _option(self) -> None:
        tokens, options = self._tokens, self._program.options
        options.add(tokens.one_of(VERTEX_OPTIONS if self._program.is_vertex else FRAGMENT_OPTIONS))
        for group in (FOG_OPTIONS, PRECISION_OPTIONS):
            given = [option for option in group if option in options]
            if len(given) > 1:
                raise tokens.error(tokens.last, f"{' and '.join(given)} exclude each other")

    def _instruction(self) -> Instruction:
        tokens = self._tokens
        mnemonic = tokens.take().text
        instruction = Instruction(mnemonic.removesuffix(_SATURATE), mnemonic.endswith(_SATURATE))
        if instruction.opcode == "KIL":
            instruction.sources.append(self._source(scalar=False))
            return instruction
        if instruction.opcode == "ARL":
            instruction.destination = self._address()
        else:
            instruction.destination = self._destination()
            instruction.mask = self._mask()
        for kind in self._opcodes[instruction.opcode].operands:
            tokens.expect(",")
            source = self._extended_source() if kind == "x" else self._source(kind == "s")
            instruction.sources.append(source)
        if instruction.opcode in SAMPLING:
            instruction.texture_unit = self._texture()
        return instruction

    def _destination(self) -> Temporary | ResultRegister:
        start, register = self._tokens.next, self._declarations.register()
        if not isinstance(register, Temporary | ResultRegister):
            raise self._tokens.error(start, "only a temporary or a result can be written")
        return register

    def _address(self) -> AddressRegister:
        start, register = self._tokens.next, self._declarations.variable()
        if not isinstance(register, AddressRegister):
            raise self._tokens.error(start, f"{start} is not an address register")
        self._tokens.expect(".")
        self._tokens.expect("x")
        return register

    def _mask(self) -> tuple[int, ...]:
        if not self._tokens.accept("."):
            return IDENTITY
        mask = self._components(self._tokens.next.text)
        if not mask or list(mask) != sorted(set(mask)):
            raise self._tokens.unexpected("a write mask, with its components in order")
        self._tokens.take()
        return mask

    def _components(self, letters: str) -> tuple[int, ...]:
        """Their numbers; none if they are not all from one alphabet."""
        for alphabet in self._alphabets:
            if set(letters) <= set(alphabet):
                return tuple(map(alphabet.index, letters))
        return ()

    def _source(self, scalar: bool) -> Source:
        tokens = self._tokens
        negated, register = tokens.minus(), self._readable()
        swizzle: tuple[int, ...] = IDENTITY
        if tokens.accept("."):
            swizzle = self._components(tokens.next.text)
            if len(swizzle) != 1 and (scalar or len(swizzle) != 4):
                raise tokens.unexpected("one component" if scalar else "one or four components")
            tokens.take()
        elif scalar:
            raise tokens.unexpected("a component such as '.x', as this operand is a scalar")
        if not scalar and len(swizzle) == 1:
            swizzle *= 4
        return Source(register, swizzle, (negated,) * len(swizzle))

    def _extended_source(self) -> Source:
        tokens, register = self._tokens, self._readable()
        swizzle, negated, letters = [], [], ""
        for _ in IDENTITY:
            tokens.expect(",")
            negated.append(tokens.minus())
            choice = tokens.one_of(["0", "1", *"".join(self._alphabets)])
            if choice.isdigit():
                swizzle.append(ONE if choice == "1" else ZERO)
                continue
            letters += choice
            if not self._components(letters):
                raise tokens.error(tokens.last, "a swizzle cannot mix xyzw with rgba")
            swizzle.append(self._components(choice)[0])
        return Source(register, tuple(swizzle), tuple(negated))

    def _readable(self) -> Readable:
        start, register = self._tokens.next, self._declarations.register()
        if isinstance(register, ResultRegister):
            raise self._tokens.error(start, "a result cannot be read")
        if isinstance(register, AddressRegister):
            raise self._tokens.error(start, "an address register can only index an array")
        if isinstance(register, ParameterArray):
            return self._element(register, start)
        if self._tokens.next.text == "[" and self._tokens.last is start:
            raise self._tokens.error(start, f"{start} is not an array")
        return register

    def _element(self, array: ParameterArray, start: Token) -> Readable:
        tokens = self._tokens
        if not self._program.is_vertex or tokens.after_next.kind != WORD:
            return array.entries[read_range(tokens, len(array.entries), several=False)[0]]
        tokens.expect("[")
        address, offset = self._address(), 0
        if tokens.next.text in ("+", "-"):
            offset = (-1 if tokens.minus() else 1) * tokens.integer(0, MAX_ARRAY_ENTRIES)
        tokens.expect("]")
        if array not in self._relative_arrays:
            self._relative_arrays.add(array)
            self._claim_entries(array, start)
        return Relative(array, address, offset)

    def _claim_entries(self, array: ParameterArray, start: Token) -> None:
        for index, entry in enumerate(array.entries):
            if entry in self._relative_entries and not isinstance(entry, ConstantVector):
                message = f"entry {index} of {start} is bound twice in arrays indexed by an address"
                raise self._tokens.error(start, message)
            self._relative_entries.add(entry)

    def _texture(self) -> int:
        tokens, program = self._tokens, self._program
        tokens.expect(",")
        tokens.expect("texture")
        unit = read_range(tokens, TEXTURE_UNITS, several=False)[0] if tokens.next.text == "[" else 0
        tokens.expect(",")
        if tokens.next.text in SHADOW_TARGETS and SHADOW not in program.options:
            raise tokens.error(tokens.next, f"{tokens.next.text} needs OPTION {SHADOW}")
        target = tokens.one_of(ALL_TARGETS if SHADOW in program.options else TARGETS)
        earlier = program.targets.setdefault(unit, target)
        if earlier != target:
            raise tokens.error(tokens.last, f"texture[{unit}] is already sampled as {earlier}")
        return unit
