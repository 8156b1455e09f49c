"""Constants as WGSL's literals and value constructors."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Final

from shadir.formats.wgsl.names import Namespace
from shadir.formats.wgsl.refusal import NotExpressible
from shadir.formats.wgsl.syntax import PRIMARY, UNARY, Snippet, call
from shadir.formats.wgsl.types import TypeNames
from shadir.ir import types
from shadir.ir.arithmetic import bits_to_float, float_to_bits
from shadir.ir.constants import ConstantPool
from shadir.ir.values import Constant, Value

# An aggregate with more vectors and scalars than this is declared once, under a name.
_MOST_INLINE_LEAVES: Final = 4
_MOST_ARRAY_ELEMENTS: Final = 2047
_LARGEST: Final = {16: bits_to_float(16, 0x7BFF), 32: bits_to_float(32, 0x7F7FFFFF)}
_LOWEST_I32: Final = -(1 << 31)
# Larger numbers are nearly always masks or hashes.
_LARGEST_DECIMAL: Final = 0xFFFF


class Literals:
    """`i32` and `f32` have no suffix, since they are what WGSL's abstract numbers default to."""

    def __init__(self, pool: ConstantPool, names: Namespace, type_names: TypeNames) -> None:
        self._pool = pool
        self._names = names
        self._types = type_names
        self._known: dict[Value, Snippet] = {}
        self.declarations: list[str] = []

    def of(self, value: Value) -> Snippet:
        """An undefined value becomes zero."""
        known = self._known.get(value)
        if known is None:
            constant = value if isinstance(value, Constant) else self._pool.null(value.type)
            known = self._known[value] = self._spell(constant)
        return known

    def _spell(self, constant: Constant) -> Snippet:
        type, elements = constant.type, constant.operands
        name = self._types.name(type)
        if type.components == 1:
            text = _scalar(constant)
            return Snippet(text, UNARY if text.startswith("-") else PRIMARY)
        if type.components and all(each is elements[0] for each in elements):
            elements = elements[:1]
        if len(elements) > _MOST_ARRAY_ELEMENTS:
            raise NotExpressible(f"constant array of more than {_MOST_ARRAY_ELEMENTS:,} elements")
        whole = call(name, [self.of(each) for each in elements])
        if not elements or type.leaves <= _MOST_INLINE_LEAVES:
            return whole
        name = self._names.claim("", "table")
        self.declarations.append(f"const {name} = {whole.text};")
        return Snippet(name)


def _scalar(constant: Constant) -> str:
    type = constant.type
    if type is types.BOOL:
        return "true" if constant.bits else "false"
    if type.kind == types.FLOAT_KIND:
        return _shortest(type.width, constant.bits) + ("h" if type.width == 16 else "")
    if not type.signed:
        bits = constant.bits
        return f"{bits}u" if bits <= _LARGEST_DECIMAL else f"0x{bits:X}u"
    return f"i32({_LOWEST_I32})" if constant.signed == _LOWEST_I32 else str(constant.signed)


@lru_cache(maxsize=4096)
def _shortest(width: int, bits: int) -> str:
    """The fewest digits that round to it. WGSL rejects a literal above the largest float."""
    real = bits_to_float(width, bits)
    if not math.isfinite(real):
        raise NotExpressible("infinite or NaN constant")
    for digits in range(6 if width == 32 else 3, 10):
        near = float(f"{real:.{digits}g}")
        if abs(near) <= _LARGEST[width] and float_to_bits(width, near) == bits:
            return repr(near)
    return repr(real)
