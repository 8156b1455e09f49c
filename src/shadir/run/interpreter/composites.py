"""Handlers that move scalars about. Each scalar takes its definedness with it."""

from __future__ import annotations

from functools import partial
from typing import Final

import numpy as np

from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.opaque import is_declared_by
from shadir.ir.values import Value
from shadir.run.interpreter.lanes import (
    Factories,
    Handler,
    Lanes,
    always,
    choose,
    dtype_of,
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
    if is_declared_by(instr.type, spv.Op.TypeCooperativeMatrixKHR):
        return _replicate(instr, layouts)
    return lambda *parts: stack([part.recast(dtype) for part in parts])


def _replicate(instr: Value, layouts: Layouts) -> Handler:
    dtype = dtype_of(instr.type, layouts)
    rows = np.tile(np.arange(layouts.count(instr.operands[0].type)), layouts.length(instr.type))
    return lambda part: part.recast(dtype).rows(rows)


def _extract(instr: Value, layouts: Layouts) -> Handler:
    start = layouts.position(instr.operands[0].type, instr.literals)
    rows = slice(start, start + layouts.count(instr.type))
    dtype = dtype_of(instr.type, layouts)

    def handler(whole: Lanes) -> Lanes:
        if whole.data[rows].shape[0] < rows.stop - start:
            return undefined(instr.type, layouts)  # Specialisation made the array too short.
        part = whole.rows(rows).recast(dtype)
        return with_undef(part.data, part.undef)

    return handler


def _insert(instr: Value, layouts: Layouts) -> Handler:
    start = layouts.position(instr.type, instr.literals)
    before, after = slice(start), slice(start + layouts.count(instr.operands[0].type), None)

    def handler(part: Lanes, whole: Lanes) -> Lanes:
        if start >= len(whole.data):
            return undefined(instr.type, layouts)
        result = stack([whole.rows(before), part.recast(whole.data.dtype), whole.rows(after)])
        return with_undef(result.data, result.undef)

    return handler


def _shuffle(instr: Value, layouts: Layouts) -> Handler:
    missing = np.array(instr.literals) == _NO_COMPONENT
    picks = np.where(missing, 0, instr.literals)
    holes = missing[:, None] if missing.any() else None
    if picks.max() < instr.operands[0].type.components:
        return lambda a, b: a.rows(picks).add_undef(holes)
    return lambda a, b: stack([a, b]).rows(picks).add_undef(holes)


def _extract_dynamic(vector: Lanes, index: Lanes) -> Lanes:
    lanes = max(vector.data.shape[1], index.data.shape[1])
    vector, row = vector.spread(lanes), index.spread(lanes).indices()
    outside = (row < 0) | (row >= len(vector.data))
    place = np.where(outside, 0, row), np.arange(lanes)
    return with_undef(vector.data[place], vector.undefined[place], outside, index.undef)


def _insert_dynamic(vector: Lanes, part: Lanes, index: Lanes) -> Lanes:
    chosen = np.arange(len(vector.data))[:, None] == index.indices()
    outside = ~chosen.any(0, keepdims=True)
    return choose(chosen, part, vector).add_undef(outside, index.undef)


def _select(condition: Lanes, a: Lanes, b: Lanes) -> Lanes:
    result = choose(condition.data, a, b)
    if condition.undef is None:
        return result
    # Whichever way an undefined condition goes, equal arms give the same.
    differ = (a.data != b.data) | a.undefined | b.undefined
    return result.add_undef(condition.undef & differ)


def _bitcast(instr: Value, layouts: Layouts) -> Handler:
    return partial(Lanes.bitcast, dtype=dtype_of(instr.type, layouts))


def _resize(instr: Value, layouts: Layouts) -> Handler:
    return partial(Lanes.astype, dtype=dtype_of(instr.type, layouts))


def _any_equals(truth: bool) -> Handler:
    def handler(vector: Lanes) -> Lanes:
        settled = ((vector.data == truth) & ~vector.undefined).any(0, keepdims=True)
        return with_undef(settled == truth, vector.undefined.any(0, keepdims=True) & ~settled)

    return handler


FACTORIES: Final[Factories] = {
    **dict.fromkeys([ops.MOV, ops.RELAYOUT, ops.DEREF_CAST], always(lambda value: value)),
    ops.CONSTRUCT: _construct,
    ops.EXTRACT: _extract,
    ops.INSERT: _insert,
    ops.SHUFFLE: _shuffle,
    ops.EXTRACT_DYNAMIC: always(_extract_dynamic),
    ops.INSERT_DYNAMIC: always(_insert_dynamic),
    ops.SELECT: always(_select),
    **dict.fromkeys([ops.BITCAST, ops.PACK_DOUBLE_2X32, ops.UNPACK_DOUBLE_2X32], _bitcast),
    **dict.fromkeys([ops.PTR_TO_INT, ops.INT_TO_PTR], _resize),
    ops.ANY: always(_any_equals(True)),
    ops.EVERY: always(_any_equals(False)),
    ops.SAMPLED_IMAGE: always(lambda image, sampler: stack([image, sampler])),
    ops.IMAGE_OF: always(lambda pair: pair.rows(slice(1))),
    spv.Op.ExpectKHR: always(lambda value, expected: value),
    spv.Op.CompositeConstructReplicateEXT: _replicate,
}
