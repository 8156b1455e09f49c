"""OpenCL's `vload` and `vstore` functions, as a plain load or store of each component."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.conversions import TO_NEAREST
from shadir.ir.derefs import pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.numbers import Number, declare, numbers_of, value_of
from shadir.ir.instructions import Instr
from shadir.ir.numeric import F16
from shadir.ir.values import Value
from shadir.passes.backend.math import conversions

# Takes the function's name too, and gives the result if there is one.
Access = Callable[[Builder, Instr, str], Value | None]


def _places(builder: Builder, name: str, count: int, offset: Value, pointer: Value) -> list[Value]:
    declare(builder.function.shader, pointer_type(pointer).pointee)
    is_padded = count == 3 and "a_half" in name
    first = Number(builder, offset) * (count + is_padded)
    return [
        builder.emit(ops.DEREF_PTR_AS_ARRAY, pointer.type, [pointer, (first + index).value])
        for index in range(count)
    ]


def _aligned(access: Instr) -> Instr:
    """These functions require the alignment of a component."""
    access.literals = (
        spv.MemoryAccess.Aligned,
        pointer_type(access.operands[0]).pointee.width // 8,
    )
    return access


def _load(builder: Builder, instr: Instr, name: str) -> Value:
    places = _places(builder, name, instr.type.components, *instr.operands)
    loads = [_aligned(builder.load(place)) for place in places]
    return value_of(instr.type, [Number(builder, load) for load in loads])


def _store(builder: Builder, instr: Instr, name: str) -> None:
    numbers = numbers_of(builder, instr.operands[0])
    if "half" in name:
        mode = instr.literals[0] if name.endswith("_r") else TO_NEAREST
        numbers = [conversions.to_float(number, F16, mode) for number in numbers]
    places = _places(builder, name, len(numbers), *instr.operands[1:])
    for place, number in zip(places, numbers, strict=True):
        _aligned(builder.store(place, number.value))


_HALF_STORES: Final = ("vstore_half", "vstore_halfn", "vstorea_halfn")

KERNELS: Final[dict[str, Access]] = {
    **dict.fromkeys(["vloadn", "vload_half", "vload_halfn", "vloada_halfn"], _load),
    **dict.fromkeys(["vstoren", *_HALF_STORES, *[name + "_r" for name in _HALF_STORES]], _store),
    "prefetch": lambda builder, instr, name: None,
}
