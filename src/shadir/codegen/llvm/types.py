"""LLVM's types, as far as shaders need them. Equal types are one object."""

from __future__ import annotations

from functools import cache
from typing import Final

from shadir.errors import UnsupportedError
from shadir.grammar import name_of, spv
from shadir.ir import types
from shadir.ir.types import OpaqueType, Type

# An aggregate is held as a list of its scalars.
MAX_SCALARS: Final = 1 << 14


class LLVMType:
    """A scalar, for which `length` is 0, or a vector. `suffix` names it in an intrinsic."""

    def __init__(self, text: str, suffix: str, bits: int, of: LLVMType | None, length: int) -> None:
        self.text, self.suffix, self.bits, self.length = text, suffix, bits, length
        self.scalar = of or self
        self.is_float = self.scalar.suffix.startswith("f")
        self.size = -(-bits * max(length, 1) // 8)

    def __str__(self) -> str:
        return self.text

    def times(self, length: int) -> LLVMType:
        return _vector(self.scalar, length) if length else self.scalar


@cache
def _vector(of: LLVMType, length: int) -> LLVMType:
    return LLVMType(f"<{length} x {of}>", f"v{length}{of.suffix}", of.bits, of, length)


@cache
def integer(bits: int) -> LLVMType:
    return LLVMType(f"i{bits}", f"i{bits}", bits, None, 0)


VOID: Final = LLVMType("void", "", 0, None, 0)
POINTER: Final = LLVMType("ptr", "p0", 64, None, 0)
I1, I8, I32, I64 = integer(1), integer(8), integer(32), integer(64)
F16: Final = LLVMType("half", "f16", 16, None, 0)
F32: Final = LLVMType("float", "f32", 32, None, 0)
F64: Final = LLVMType("double", "f64", 64, None, 0)
_FLOATS: Final = {16: F16, 32: F32, 64: F64}


def scalar_type(type: Type) -> LLVMType:
    """That of a scalar, or of the components of a vector. A shader's pointer is a number."""
    # Copies are over when they return, so an event need say nothing.
    if isinstance(type.scalar, OpaqueType) and type.scalar.opcode != spv.Op.TypeEvent:
        raise UnsupportedError(f"values of an Op{name_of(spv.Op, type.scalar.opcode)}")
    if type.scalar_kind == types.FLOAT_KIND:
        return _FLOATS[type.width]
    return integer(type.width or 64)


def scalar_types(type: Type) -> list[LLVMType]:
    """That of each scalar of a value."""
    if not type.kind & types.AGGREGATE_KINDS:
        return [scalar_type(type)] * max(type.components, 1)
    if type.leaves > MAX_SCALARS:
        raise UnsupportedError(f"values of more than {MAX_SCALARS:,} parts")
    return [each for index in range(type.length) for each in scalar_types(type.element_type(index))]
