"""Handlers that move scalars about. Each scalar takes its definedness with it."""

from __future__ import annotations

from typing import Final

import numpy as np

from shadir.ir import ops, types
from shadir.ir.op import Op
from shadir.ir.values import Value
from shadir.run.interpreter.lanes import (
    Factory,
    Handler,
    Lanes,
    add_undef,
    any_along,
    as_index,
    choose,
    dtype_of,
    either,
    recast,
    stack,
    undefined,
    with_undef,
    zeros,
)
from shadir.run.layout import Layouts

_NO_COMPONENT: Final = 0xFFFFFFFF


def _construct(instr: Value, layouts: Layouts) -> Handler:
    dtype = dtype_of(instr.type, layouts)
    if not instr.operands:
        return lambda: zeros(instr.type, layouts)
    return lambda *parts: stack([Lanes(recast(part.data, dtype), part.undef) for part in parts])


def replicate(instr: Value, layouts: Layouts) -> Handler:
    join = _construct(instr, layouts)
    return lambda part: join(*[part] * layouts.length(instr.type))


def _extract(instr: Value, layouts: Layouts) -> Handler:
    start = layouts.position(instr.operands[0].type, instr.literals)
    rows = slice(start, start + layouts.count(instr.type))
    dtype = dtype_of(instr.type, layouts)

    def handler(whole: Lanes) -> Lanes:
        if whole.data[rows].shape[0] < rows.stop - start:
            return undefined(instr.type, layouts)  # Specialisation made the array too short.
        undef = None if whole.undef is None else whole.undef[rows]
        return with_undef(recast(whole.data[rows], dtype), undef)

    return handler


def _insert(instr: Value, layouts: Layouts) -> Handler:
    start = layouts.position(instr.type, instr.literals)
    before, after = slice(start), slice(start + layouts.count(instr.operands[0].type), None)

    def handler(part: Lanes, whole: Lanes) -> Lanes:
        if start >= len(whole.data):
            return undefined(instr.type, layouts)
        part = Lanes(recast(part.data, whole.data.dtype), part.undef)
        result = stack([whole.rows(before), part, whole.rows(after)])
        return with_undef(result.data, result.undef)

    return handler


def _shuffle(instr: Value, layouts: Layouts) -> Handler:
    missing = np.array(instr.literals) == _NO_COMPONENT
    picks = np.where(missing, 0, instr.literals)
    holes = missing[:, None] if missing.any() else None
    if picks.max() < instr.operands[0].type.components:
        return lambda a, b: add_undef(a.rows(picks), holes)
    return lambda a, b: add_undef(stack([a, b]).rows(picks), holes)


def _extract_dynamic(vector: Lanes, index: Lanes) -> Lanes:
    lanes = max(vector.data.shape[1], index.data.shape[1])
    vector, row = vector.spread(lanes), as_index(index.spread(lanes))
    outside = (row < 0) | (row >= len(vector.data))
    place = np.where(outside, 0, row), np.arange(lanes)
    return with_undef(vector.data[place], either(vector.undefined[place] | outside, index.undef))


def _insert_dynamic(vector: Lanes, part: Lanes, index: Lanes) -> Lanes:
    chosen = np.arange(len(vector.data))[:, None] == as_index(index)
    outside = ~chosen.any(0, keepdims=True)
    return add_undef(choose(chosen, part, vector), either(outside, index.undef))


def _select(condition: Lanes, a: Lanes, b: Lanes) -> Lanes:
    result = choose(condition.data, a, b)
    if condition.undef is None:
        return result
    # Whichever way an undefined condition goes, equal arms give the same.
    differ = (a.data != b.data) | a.undefined | b.undefined
    return add_undef(result, condition.undef & differ)


def bitcast(instr: Value, layouts: Layouts) -> Handler:
    dtype, count = dtype_of(instr.type, layouts), layouts.count(instr.type)

    def handler(value: Lanes) -> Lanes:
        if value.data.itemsize == dtype.itemsize:
            return Lanes(value.data.view(dtype), value.undef)
        data = np.ascontiguousarray(value.data.T).view(dtype).T
        if value.undef is None:
            return Lanes(data)
        by_byte = value.undef.repeat(value.data.itemsize, 0)
        return Lanes(data, any_along(by_byte.reshape(count, dtype.itemsize, -1), 1))

    return handler


def _resize(instr: Value, layouts: Layouts) -> Handler:
    dtype = dtype_of(instr.type, layouts)
    return lambda value: Lanes(value.data.astype(dtype), value.undef)


def _any_equals(truth: bool) -> Handler:
    def handler(vector: Lanes) -> Lanes:
        settled = ((vector.data == truth) & ~vector.undefined).any(0, keepdims=True)
        return with_undef(settled == truth, vector.undefined.any(0, keepdims=True) & ~settled)

    return handler


def always(handler: Handler) -> Factory:
    """The factory of a handler that is the same for every type."""
    return lambda instr, layouts: handler


def is_opaque(type: types.Type) -> bool:
    """Whether it is a type that we do not model, such as a cooperative matrix."""
    return type.scalar.kind == types.OPAQUE_KIND


FACTORIES: Final[dict[Op, Factory]] = {
    **dict.fromkeys([ops.MOV, ops.RELAYOUT, ops.DEREF_CAST], always(lambda value: value)),
    ops.CONSTRUCT: _construct,
    ops.EXTRACT: _extract,
    ops.INSERT: _insert,
    ops.SHUFFLE: _shuffle,
    ops.EXTRACT_DYNAMIC: always(_extract_dynamic),
    ops.INSERT_DYNAMIC: always(_insert_dynamic),
    ops.SELECT: always(_select),
    ops.BITCAST: bitcast,
    ops.PTR_TO_INT: _resize,
    ops.INT_TO_PTR: _resize,
    ops.ANY: always(_any_equals(True)),
    ops.EVERY: always(_any_equals(False)),
    ops.SAMPLED_IMAGE: always(lambda image, sampler: stack([image, sampler])),
    ops.IMAGE_OF: always(lambda pair: pair.rows(slice(1))),
}
