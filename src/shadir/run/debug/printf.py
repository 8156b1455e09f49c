"""`debugPrintfEXT`, with the formats that Vulkan's validation layer takes."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Final

import numpy as np

from shadir.analysis.interface import Interface
from shadir.errors import InputError
from shadir.ir import types
from shadir.ir.debug import source_line
from shadir.ir.limits import compiling
from shadir.ir.strings import string_text
from shadir.ir.types import PointerType, Type
from shadir.ir.values import Value
from shadir.run.debug.invocations import Invocations
from shadir.run.debug.spelling import UNDEFINED_MARK, column
from shadir.run.interpreter.lanes import Lanes, signed
from shadir.run.interpreter.linearize import is_printf
from shadir.run.interpreter.machine import Machine

MAX_MESSAGES: Final = 10_000

_SPECIFIER: Final = re.compile(
    r"%(?:%|(0?)([0-9]{0,3})(?:\.([0-9]{0,3}))?(?:v([234]))?(ul|l[dux]|[diuoxXaAeEfFgGp]))?"
)
_LONG_FORMS: Final = {"ul": "x", "lx": "x", "lu": "u", "ld": "d"}
_FLOAT_LETTERS: Final = "aAeEfFgG"


@dataclass(frozen=True)
class _Conversion:
    pads_with_zeros: bool
    width: int
    precision: int | None
    components: int
    letter: str

    def takes(self, type: Type) -> bool:
        if self.letter == "p":
            return isinstance(type, PointerType) and self.components == 1
        is_float = type.scalar_kind == types.FLOAT_KIND
        return type.components == self.components and is_float == (self.letter in _FLOAT_LETTERS)

    def apply(self, value: Lanes) -> str:
        data = value.data[:, 0]
        if self.letter in "di" and data.dtype.kind == "u":
            data = signed(data)
        scalars = zip(data.tolist(), value.undefined[:, 0].tolist(), strict=True)
        return ", ".join(
            UNDEFINED_MARK.rjust(self.width) if is_undefined else self._scalar(number)
            for number, is_undefined in scalars
        )

    def _scalar(self, number: float) -> str:
        if self.letter == "p":
            return f"{int(number):#x}".rjust(self.width)
        is_float = self.letter in _FLOAT_LETTERS
        # As in C, zeros pad neither a word nor an integer that has a precision.
        zeros = self.pads_with_zeros and (np.isfinite(number) if is_float else not self.precision)
        if self.letter in "aA" and np.isfinite(number):
            sign, _, digits = _hexadecimal(number, self.precision).partition("0x")
            digits = digits.zfill(self.width - len(sign) - 2 if zeros else 0)
            text = f"{sign}0x{digits}".rjust(self.width)
            return text.upper() if self.letter == "A" else text
        precision = "" if self.precision is None else f".{self.precision}"
        letter = {"a": "e", "A": "E"}.get(self.letter, self.letter)
        return f"%{'0' if zeros else ''}{self.width or ''}{precision}{letter}" % number


def _hexadecimal(number: float, precision: int | None) -> str:
    """`float.hex`, cut as C's `%a` is."""
    sign, digits, exponent = re.split("0x|p", number.hex())
    whole, _, fraction = digits.partition(".")
    if precision is None:
        fraction = fraction.rstrip("0")
    else:
        excess = max(len(fraction) - precision, 0)
        rounded = f"{round(int(whole + fraction, 16) / 16**excess):0{len(fraction) - excess + 1}x}"
        whole, fraction = rounded[0], rounded[1:].ljust(precision, "0")
    return f"{sign}0x{whole}{'.' if fraction else ''}{fraction}p{exponent}"


class PrintFormat:
    """The format of one instruction, checked against its arguments. Spare ones are ignored."""

    def __init__(self, instr: Value) -> None:
        text, arguments = string_text(instr.operands[0].literals), iter(instr.operands[1:])
        self._pieces: list[str | _Conversion] = []
        end = 0
        for match in _SPECIFIER.finditer(text):
            self._pieces.append(text[end : match.start()])
            end, where = match.end(), f"{source_line(instr)}in the format {text!r}"
            if match[0] == "%%":
                self._pieces.append("%")
                continue
            if match[0] == "%":
                rest = text[match.start() :].split()[0]
                raise InputError(f"{where}, {rest!r} starts with no valid specifier")
            zero, width, precision, components, letter = match.groups()
            digits = None if precision is None else int(precision or 0)
            letter = _LONG_FORMS.get(letter, letter)
            piece = _Conversion(bool(zero), int(width or 0), digits, int(components or 1), letter)
            if (argument := next(arguments, None)) is None:
                raise InputError(f"{where}, {match[0]} has no argument")
            if not piece.takes(argument.type):
                raise InputError(f"{where}, {match[0]} is given a value of type {argument.type!r}")
            self._pieces.append(piece)
        self._pieces.append(text[end:])

    def apply(self, operands: list[Lanes], lane: int) -> str:
        """`operands` are those of the instruction. A line break at the end is left off."""
        arguments = (column(each, lane) for each in operands[1:])
        texts = [p if isinstance(p, str) else p.apply(next(arguments)) for p in self._pieces]
        return "".join(texts).removesuffix("\n")


def formats_of(interface: Interface) -> dict[Value, PrintFormat]:
    with compiling():
        return {each: PrintFormat(each) for each in interface.instructions() if is_printf(each)}


class PrintLog:
    """The first messages of a run: by invocation in reading order, and then in program order."""

    def __init__(self, formats: dict[Value, PrintFormat], invocations: Invocations) -> None:
        self._formats, self._invocations = formats, invocations
        self.total = 0
        # The invocation's rank, and what is needed to write the message if it is kept.
        self._messages: list[tuple[int, PrintFormat, list[Lanes], int]] = []
        # Once enough are held, nothing of this rank or later can be among the first.
        self._cut_off = np.inf

    def add(self, instr: Value, machine: Machine, *operands: Lanes) -> None:
        lanes = np.flatnonzero(machine.acting)
        self.total += len(lanes)
        ranks = self._invocations.ranks(machine.first_invocation + lanes)
        kept = ranks < self._cut_off
        format, values = self._formats[instr], [each.across(lanes[kept]) for each in operands]
        self._messages += [(rank, format, values, n) for n, rank in enumerate(ranks[kept].tolist())]
        if len(self._messages) > 2 * MAX_MESSAGES:
            self._cut_off = self._trim()

    def messages(self) -> list[str]:
        self._trim()
        return [format.apply(values, lane) for _, format, values, lane in self._messages]

    def _trim(self) -> float:
        self._messages.sort(key=lambda message: message[0])
        del self._messages[MAX_MESSAGES:]
        return self._messages[-1][0] if self._messages else np.inf
