"""LLVM's types, as far as shaders need them. Equal kinds are one object."""

from __future__ import annotations

from functools import cache
from typing import Final

from shadir.errors import UnsupportedError
from shadir.grammar import name_of, spv
from shadir.ir import types
from shadir.ir.types import OpaqueType, Type

# An aggregate is held as a list of its scalars.
MAX_SCALARS: Final = 1 << 14


class Kind:
    """A scalar, for which `lanes` is 0, or a vector. `suffix` names it in an intrinsic."""

    def __init__(self, text: str, suffix: str, bits: int, of: Kind | None, lanes: int) -> None:
        self.text, self.suffix, self.bits, self.lanes = text, suffix, bits, lanes
        self.scalar = of or self
        self.is_float = self.scalar.suffix.startswith("f")
        self.size = -(-bits * max(lanes, 1) // 8)

    def __str__(self) -> str:
        return self.text

    def times(self, lanes: int) -> Kind:
        return _vector(self.scalar, lanes) if lanes else self.scalar


@cache
def _vector(of: Kind, lanes: int) -> Kind:
    return Kind(f"<{lanes} x {of}>", f"v{lanes}{of.suffix}", of.bits, of, lanes)


@cache
def integer(bits: int) -> Kind:
    return Kind(f"i{bits}", f"i{bits}", bits, None, 0)


VOID: Final = Kind("void", "", 0, None, 0)
POINTER: Final = Kind("ptr", "p0", 64, None, 0)
I1, I8, I32, I64 = integer(1), integer(8), integer(32), integer(64)
F16: Final = Kind("half", "f16", 16, None, 0)
F32: Final = Kind("float", "f32", 32, None, 0)
F64: Final = Kind("double", "f64", 64, None, 0)
_FLOATS: Final = {16: F16, 32: F32, 64: F64}


def kind_of(type: Type) -> Kind:
    """Of a scalar, or of the components of a vector. A shader's pointer is a number."""
    # Copies are over when they return, so an event need say nothing.
    if isinstance(type.scalar, OpaqueType) and type.scalar.opcode != spv.Op.TypeEvent:
        raise UnsupportedError(f"values of an Op{name_of(spv.Op, type.scalar.opcode)}")
    if type.scalar_kind == types.FLOAT_KIND:
        return _FLOATS[type.width]
    return integer(type.width or 64)


def kinds_of(type: Type) -> list[Kind]:
    """Of each scalar of a value."""
    if not type.kind & types.AGGREGATE_KINDS:
        return [kind_of(type)] * max(type.components, 1)
    if type.leaves > MAX_SCALARS:
        raise UnsupportedError(f"values of more than {MAX_SCALARS:,} parts")
    return [kind for index in range(type.length) for kind in kinds_of(type.element_type(index))]
