"""Constants as written, which wait for their context to give them a type."""

from __future__ import annotations

import math
from typing import Final

from shadir.formats.text.keywords import QUIET_NANS
from shadir.formats.text.spelling import Speller
from shadir.formats.text.tokens import Tokens, integer_of, shown
from shadir.ir import types
from shadir.ir.arithmetic import float_to_bits
from shadir.ir.constants import ConstantPool, is_known
from shadir.ir.types import Type
from shadir.ir.values import Constant, Value

CONSTANT_WORDS: Final = ("true", "false", "null", "undef", "nan", "inf")


class UntypedConstant:
    """One token, or `(` and its elements, with the type that stood before it if any did."""

    def __init__(self, position: int, token: str, type: Type | None) -> None:
        self.position = position
        self.token = token
        self.type = type
        self.elements: list[UntypedConstant | Value] = []


class ConstantResolver:
    def __init__(self, tokens: Tokens, pool: ConstantPool) -> None:
        self._tokens = tokens
        self._pool = pool

    def value(self, written: UntypedConstant | Value, expected: Type | None = None) -> Value:
        if isinstance(written, Value):
            return written
        type = written.type or self._type_of(written, expected)
        if written.token == "undef" and type is not types.VOID:
            return self._pool.undef(type)
        if written.token == "null" and type is not types.VOID:
            return self._pool.null(type)
        if written.token == "(":
            return self._composite(written, type)
        bits = _bits(written.token, type.scalar) if type.components else None
        if bits is None:
            message = f"{shown(written.token)} is not a value of type {Speller().type_name(type)}"
            raise self._tokens.error(message, written.position)
        return self._pool.splat(type, self._pool.scalar(type.scalar, bits))

    def _type_of(self, written: UntypedConstant, expected: Type | None) -> Type:
        token = written.token
        if token == "(" and written.elements and (expected is None or expected.components == 1):
            scalar = expected or self.value(written.elements[0]).type
            if scalar.components == 1 and len(written.elements) <= types.MAX_COMPONENTS:
                return types.vector(scalar, len(written.elements))
        if expected is not None:
            return expected
        if token in ("(", "null", "undef"):
            message = "this constant needs a type before it, as in 'f32 undef'"
            raise self._tokens.error(message, written.position)
        if token in ("true", "false"):
            return types.BOOL
        return types.F32 if integer_of(token) is None else types.I32

    def _composite(self, written: UntypedConstant, type: Type) -> Constant:
        count = len(written.elements)
        if not type.kind & types.COMPOSITE_KINDS or count != type.length:
            message = f"{Speller().type_name(type)} does not have {count} elements"
            raise self._tokens.error(message, written.position)
        elements = []
        for index, each in enumerate(written.elements):
            expected = type.element_type(index)
            element = self.value(each, expected)
            if element.type is not expected or not is_known(element):
                message = (
                    f"element {index} is not a constant of type {Speller().type_name(expected)}"
                )
                raise self._tokens.error(message, written.position)
            elements.append(element)
        return self._pool.composite(type, elements)


def _bits(token: str, type: Type) -> int | None:
    if type is types.BOOL:
        return {"false": 0, "true": 1}.get(token)
    if type.kind == types.FLOAT_KIND and not token.startswith("0x"):
        return _float_bits(token, type.width)
    number = integer_of(token)
    if number is None or not -(1 << type.width - 1) <= number < 1 << type.width:
        return None
    return number & ((1 << type.width) - 1)


def _float_bits(token: str, width: int) -> int | None:
    if token == "nan":
        return QUIET_NANS[width]
    try:
        real = float(token)
        overflows = math.isinf(real) and not token.endswith("inf")
        return None if overflows else float_to_bits(width, real)
    except (ValueError, OverflowError):
        return None
