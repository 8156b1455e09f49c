"""The value of an instruction in every invocation at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Final

import numpy as np

from shadir.ir import types
from shadir.ir.op import Op
from shadir.ir.opaque import component_of
from shadir.ir.types import Type
from shadir.ir.values import Value
from shadir.run.inputs import Array
from shadir.run.layout import Layouts, code_of

DType = np.dtype[Any]

UNSIGNED: Final[dict[int, DType]] = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}
SIGNED: Final[dict[int, DType]] = {size: np.dtype(f"i{size}") for size in (1, 2, 4, 8)}


class Lanes:
    """`data` has a row for each scalar and a column for each lane, or one column that all share.

    `undef` has the shape of `data` and is true for each undefined scalar; None if there are none.
    Neither array is ever changed. Lanes that are not active hold anything.

    Integers are held unsigned, narrow floats as their bits, and a matrix column by column. An array
    or struct holds the bits of each scalar in an unsigned type that is wide enough for them all.
    """

    __slots__ = ("data", "undef")

    is_interned: ClassVar[bool] = False
    # Of an interned value that is one scalar, the same in all lanes.
    number: int | None = None

    def __init__(self, data: Array, undef: Array | None = None) -> None:
        self.data = data
        self.undef = undef

    @property
    def undefined(self) -> Array:
        return np.zeros(self.data.shape, bool) if self.undef is None else self.undef

    def rows(self, which: slice | Array | list[int]) -> Lanes:
        return Lanes(self.data[which], None if self.undef is None else self.undef[which])

    def spread(self, lanes: int) -> Lanes:
        """The same, with a column for each lane."""
        if self.data.shape[1] == lanes:
            return self
        undef = None if self.undef is None else self.undef.repeat(lanes, 1)
        return Lanes(self.data.repeat(lanes, 1), undef)

    def narrowed(self) -> Lanes:
        """The same, with one column if it is defined, and is the same integers in every lane."""
        data = self.data
        if self.undef is not None or data.dtype.kind == "f" or some(data != data[:, :1]):
            return self
        return Lanes(data[:, :1])

    def across(self, sources: Array) -> Lanes:
        """What each lane sees by reading the lane that `sources` names."""
        if self.data.shape[1] == 1:
            return self
        return Lanes(self.data[:, sources], None if self.undef is None else self.undef[:, sources])

    def add_undef(self, *masks: Array | None) -> Lanes:
        """The same value, undefined also where any of the masks says."""
        return with_undef(self.data, self.undef, *masks)

    def indices(self) -> Array:
        return signed(self.data).astype(np.int64)

    def astype(self, dtype: DType) -> Lanes:
        """The same numbers in another type."""
        return Lanes(self.data.astype(dtype), self.undef)

    def recast(self, dtype: DType) -> Lanes:
        return Lanes(recast(self.data, dtype), self.undef)

    def bitcast(self, dtype: DType) -> Lanes:
        """The same bytes in each lane, divided into other scalars."""
        if self.data.itemsize == dtype.itemsize:
            return Lanes(self.data.view(dtype), self.undef)
        data = np.ascontiguousarray(self.data.T).view(dtype).T
        if self.undef is None:
            return Lanes(data)
        by_byte = self.undef.repeat(self.data.itemsize, 0)
        return Lanes(data, any_along(by_byte.reshape(len(data), dtype.itemsize, -1), 1))


class Interned(Lanes):
    """A value that is likely to come again, and then is the same object; see `memo`."""

    __slots__ = ("number",)

    is_interned = True

    def __init__(self, data: Array) -> None:
        self.data, self.undef = data, None
        self.number = data.item() if data.size == 1 else None


# A handler executes one instruction on its operands. One that needs the machine takes that first.
# A factory makes it, once, from the instruction.
Handler = Callable[..., Any]
Factory = Callable[[Value, Layouts], Handler]
# By op, or by opcode for an instruction of core SPIR-V that has no row.
Factories = dict[Op | int, Factory]


def always(handler: Handler) -> Callable[..., Handler]:
    """The factory of a handler that is the same for every instruction."""
    return lambda instr, context: handler


def some(mask: Array) -> bool:
    """Several times as fast as `mask.any()` on small arrays."""
    return bool(np.count_nonzero(mask))


def any_along(mask: Array, axis: int) -> Array:
    found: Array = np.logical_or.reduce(mask, axis)
    return found


def either(a: Array | None, b: Array | None) -> Array | None:
    return b if a is None else a if b is None else a | b


def with_undef(data: Array, undef: Array | None, *more: Array | None) -> Lanes:
    """A value that is undefined where any mask says. They may be all false, or broadcast."""
    for mask in more:
        undef = either(undef, mask)
    if undef is None or not some(undef):
        return Lanes(data)
    if undef.shape != data.shape:
        data, undef = np.broadcast_arrays(data, undef)
    return Lanes(data, undef)


def undef_scalars(operands: Sequence[Lanes]) -> Array | None:
    """The scalars that are undefined in any operand."""
    undef = None
    for operand in operands:
        if operand.undef is not None:
            undef = either(undef, operand.undef)
    return undef


def undef_lanes(operands: Sequence[Lanes]) -> Array | None:
    """The lanes in which any scalar of any operand is undefined."""
    undef = None
    for operand in operands:
        if operand.undef is not None:
            undef = either(undef, any_along(operand.undef, 0)[None])
    return undef


def choose(condition: Array, a: Lanes, b: Lanes) -> Lanes:
    data = np.where(condition, a.data, b.data)
    if a.undef is None and b.undef is None:
        return Lanes(data)
    return with_undef(data, np.where(condition, a.undefined, b.undefined))


def stack(parts: Sequence[Lanes]) -> Lanes:
    lanes = max([part.data.shape[1] for part in parts])
    parts = [part.spread(lanes) for part in parts]
    data = np.concatenate([part.data for part in parts])
    if all(part.undef is None for part in parts):
        return Lanes(data)
    return Lanes(data, np.concatenate([part.undefined for part in parts]))


def signed(data: Array) -> Array:
    return data.view(SIGNED[data.itemsize])


def recast(data: Array, dtype: DType) -> Array:
    """The same bits in each scalar, cut or padded with zeros to another type."""
    if data.dtype == dtype:
        return data
    if dtype.kind == "b":
        return np.not_equal(data, 0)
    bits = data.view(UNSIGNED[data.itemsize])
    return bits.astype(UNSIGNED[dtype.itemsize], copy=False).view(dtype)


def dtype_of(type: Type, layouts: Layouts) -> DType:
    if type.kind == types.OPAQUE_KIND:
        type = component_of(type)
    if type.scalar_kind == types.INT_KIND:
        return UNSIGNED[type.width // 8]
    if type.scalar_kind:
        return np.dtype(code_of(type))
    return UNSIGNED[layouts.of(type).widest]


def zeros(type: Type, layouts: Layouts) -> Lanes:
    return Lanes(np.zeros((layouts.count(type), 1), dtype_of(type, layouts)))


def undefined(type: Type, layouts: Layouts) -> Lanes:
    data = zeros(type, layouts).data
    return Lanes(data, np.ones(data.shape, bool))
