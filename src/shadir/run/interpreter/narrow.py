"""Handlers for narrow floats: conversions, and whatever else computes with them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

import numpy as np

from shadir.grammar import spv
from shadir.ir import decorations, ops, types
from shadir.ir.conversions import TO_NEAREST
from shadir.ir.opaque import as_bits, component_of
from shadir.ir.types import Type
from shadir.ir.values import Value
from shadir.run.interpreter.lanes import (
    UNSIGNED,
    Factories,
    Handler,
    Lanes,
    any_along,
    dtype_of,
    recast,
    with_undef,
)
from shadir.run.layout import Layouts
from shadir.run.narrow_floats import narrow_float_of

_DOUBLE: Final = np.dtype(np.float64)
_SATURATES: Final = spv.Decoration.SaturatedToLargestFloat8NormalConversionEXT


def to_double(type: Type) -> Callable[[Lanes], Lanes]:
    """Reads floats of any format."""
    narrow = narrow_float_of(type)
    if narrow is None:
        return lambda value: value.astype(_DOUBLE)
    return lambda value: Lanes(narrow.decode(value.data), value.undef)


def from_double(instr: Value, layouts: Layouts) -> Callable[[Lanes], Lanes]:
    """Rounds to an instruction's floats, of any format."""
    narrow, dtype = narrow_float_of(instr.type), dtype_of(instr.type, layouts)
    if narrow is None:
        return lambda value: value.astype(dtype)
    mode = decorations.number(instr.decorations, spv.Decoration.FPRoundingMode) or TO_NEAREST
    saturate = decorations.has(instr.decorations, _SATURATES)
    return lambda value: Lanes(narrow.encode(value.data, mode, saturate), value.undef)


def _computed_as(type: Type) -> Type:
    """The modelled type that arithmetic sees. A cooperative matrix acts by component."""
    if narrow_float_of(type) is not None:
        return types.vector(types.floating(64), max(as_bits(type).components, 1))
    return component_of(type) if type.kind == types.OPAQUE_KIND else type


def on_modelled_types(instr: Value, layouts: Layouts, build: Callable[[Value], Handler]) -> Handler:
    """Arithmetic on opaque types, from the handler that `build` makes for modelled ones."""
    operands = [Value(ops.UNDEF, _computed_as(each.type), [], (), False) for each in instr.operands]
    twin = Value(instr.op, _computed_as(instr.type), operands, instr.literals, False)
    twin.flags, twin.decorations = instr.flags, instr.decorations
    compute = build(twin)
    reads = [to_double(v.type) if narrow_float_of(v.type) else None for v in instr.operands]
    write = from_double(instr, layouts) if narrow_float_of(instr.type) else None

    def handler(*values: Lanes) -> Lanes:
        given = [read(each) if read else each for read, each in zip(reads, values, strict=True)]
        result: Lanes = compute(*given)
        return write(result) if write else result

    return handler


def width_of(type: Type) -> int:
    """The bits of one component."""
    narrow = narrow_float_of(type)
    return component_of(type).width if narrow is None else narrow.width


def bitcast_by_bits(instr: Value, layouts: Layouts) -> Handler:
    """For components that are no whole number of bytes. The first has the lowest bits."""
    old, new = (np.arange(width_of(v.type), dtype=np.uint64) for v in (instr.operands[0], instr))
    dtype = dtype_of(instr.type, layouts)

    def handler(value: Lanes) -> Lanes:
        shape = -1, len(new), value.data.shape[1]
        bits = (recast(value.data, UNSIGNED[8])[:, None] >> old[:, None] & 1).reshape(shape)
        undef = any_along(value.undefined.repeat(len(old), 0).reshape(shape), 1)
        return with_undef(recast((bits << new[:, None]).sum(1), dtype), undef)

    return handler


def _bitcast_extract(instr: Value, layouts: Layouts) -> Handler:
    width, dtype = width_of(instr.type), dtype_of(instr.type, layouts)
    last = width_of(instr.operands[0].type) - width

    def handler(base: Lanes, offset: Lanes) -> Lanes:
        bits = recast(base.data, UNSIGNED[8]) >> offset.data & (1 << width) - 1
        return with_undef(recast(bits, dtype), base.undef, offset.undef, offset.data > last)

    return handler


FACTORIES: Final[Factories] = {spv.Op.BitcastExtractEXT: _bitcast_extract}
