"""Tensor layouts and views (`SPV_NV_tensor_addressing`), which map a matrix to memory.

Either is held as rows of words: a row for each dimension of each field, then the other words.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Final

import numpy as np

from shadir.grammar import spv
from shadir.ir.values import Value
from shadir.run.inputs import Array
from shadir.run.interpreter.lanes import (
    Factories,
    Factory,
    Handler,
    Lanes,
    signed,
    stack,
    undef_lanes,
    with_undef,
    zeros,
)
from shadir.run.layout import Layouts

# The fields of a layout. Its last word is the clamp value.
_BLOCK, _EXTENT, _STRIDE, _OFFSET, _SPAN = range(5)
# The fields of a view. Its last words clip it: an offset and a span for rows, then for columns.
_VIEW_EXTENT, _VIEW_STRIDE = range(2)
_CLIP_WORDS: Final = 4

# `TensorClampMode`.
UNDEFINED, CONSTANT, _TO_EDGE, _REPEAT, _MIRROR = range(5)


def _fields(words: Array, dimensions: int, count: int) -> Array:
    """A view of the words as (fields, dimensions, lanes)."""
    return words[: count * dimensions].reshape(count, dimensions, -1)


def _packed_strides(extents: Array) -> Array:
    """With the last dimension innermost."""
    strides = np.ones_like(extents)
    strides[:-1] = extents[:0:-1].cumprod(0)[::-1]
    return strides


def _create_layout(instr: Value, layouts: Layouts) -> Handler:
    words = zeros(instr.type, layouts).data
    words[: len(words) // 5] = 1
    return lambda: Lanes(words)


def _create_view(instr: Value, layouts: Layouts) -> Handler:
    words = zeros(instr.type, layouts).data
    words[[-3, -1]] = np.iinfo(np.uint32).max
    return lambda: Lanes(words)


def _setter(change: Callable[[Array, Array], None]) -> Factory:
    """`change` writes what the instruction gives into a copy of the words."""

    def handler(state: Lanes, *given: Lanes) -> Lanes:
        words = stack([state, *given]).data
        change(words[: len(state.data)], words[len(state.data) :])
        return with_undef(words[: len(state.data)], undef_lanes([state, *given]))

    return lambda instr, layouts: handler


def _set_field(field: int) -> Factory:
    def change(words: Array, given: Array) -> None:
        words[field * len(given) : (field + 1) * len(given)] = given

    return _setter(change)


def _set_last(words: Array, given: Array) -> None:
    words[-len(given) :] = given


def _set_extents(words: Array, extents: Array) -> None:
    layout = _fields(words, len(extents), 5)
    layout[_EXTENT] = layout[_SPAN] = extents
    layout[_OFFSET] = 0
    layout[_STRIDE] = _packed_strides(-(-extents.astype(np.int64) // layout[_BLOCK]))


def _slice(words: Array, given: Array) -> None:
    layout = _fields(words, len(given) // 2, 5)
    layout[_OFFSET] += given[0::2]
    layout[_SPAN] = given[1::2]


def _set_view_extents(words: Array, extents: Array) -> None:
    view = _fields(words, len(extents), 2)
    view[_VIEW_EXTENT], view[_VIEW_STRIDE] = extents, _packed_strides(extents)


@dataclass
class TensorPlaces:
    """Where elements lie. Each array is (components, lanes), after an axis of dimensions if any."""

    index: Array
    block: Array
    in_block: Array
    outside: Array
    # Where a size of zero, or a coordinate that nothing clamps, leaves the behaviour undefined.
    invalid: Array


def _unravel(index: Array, extents: Array, order: list[int]) -> Array:
    coordinates = np.zeros((len(extents), *index.shape), np.int64)
    for dimension in reversed(order):
        index, coordinates[dimension] = np.divmod(index, extents[dimension])
    return coordinates


def through_view(
    view: Array, parameters: list[int], layout: Array, row: Array, column: Array, columns: int
) -> tuple[Array, Array, Array]:
    """Each element's index in the layout's span, whether it is clipped, and whether invalid."""
    dimensions, has_extents, *order = parameters
    view = view.astype(np.int64)
    top, height, left, width = view[-_CLIP_WORDS:]
    clipped = (row < top) | (row >= top + height) | (column < left) | (column >= left + width)
    index = (row - top) * np.minimum(columns, width) + column - left
    extents, strides = _fields(view, dimensions, 2)
    if not has_extents:
        extents = _fields(layout.astype(np.int64), dimensions, 5)[_SPAN]
        strides = _packed_strides(extents)
    index = (_unravel(index, extents, order) * strides[:, None]).sum(0)
    return index.astype(np.uint32).astype(np.int64), clipped, (extents == 0).any(0)


def locate(layout: Array, dimensions: int, clamp: int, index: Array) -> TensorPlaces:
    """From indices in the layout's span, to blocks of the tensor."""
    block, extent, stride, _, span = _fields(layout.astype(np.int64), dimensions, 5)[:, :, None]
    offset = signed(_fields(layout, dimensions, 5)[_OFFSET])[:, None]
    place = _unravel(index, span[:, 0], list(range(dimensions))) + offset
    outside = ((place < 0) | (place >= extent)).any(0)
    invalid = ((span == 0) | (block == 0)).any(0) | (outside & (clamp == UNDEFINED))
    if clamp == _TO_EDGE:
        place = np.clip(place, 0, extent - 1)
    elif clamp == _REPEAT:
        place = place % extent
    elif clamp == _MIRROR:
        place = place % np.maximum(2 * extent - 2, 1)
        place = np.where(place >= extent, 2 * extent - 2 - place, place)
    if clamp > CONSTANT:
        invalid |= (extent == 0).any(0)
    blocks, within = np.divmod(place, block)
    linear = (blocks * stride).sum(0).astype(np.uint32).astype(np.int64)
    return TensorPlaces(
        linear, blocks.astype(np.uint32), within.astype(np.uint32), outside, invalid
    )


def innermost_block_size(layout: Array, dimensions: int) -> Array:
    size: Array = _fields(layout, dimensions, 5)[_BLOCK, -1]
    return size


FACTORIES: Final[Factories] = {
    spv.Op.CreateTensorLayoutNV: _create_layout,
    spv.Op.TensorLayoutSetBlockSizeNV: _set_field(_BLOCK),
    spv.Op.TensorLayoutSetDimensionNV: _setter(_set_extents),
    spv.Op.TensorLayoutSetStrideNV: _set_field(_STRIDE),
    spv.Op.TensorLayoutSliceNV: _setter(_slice),
    spv.Op.TensorLayoutSetClampValueNV: _setter(_set_last),
    spv.Op.CreateTensorViewNV: _create_view,
    spv.Op.TensorViewSetDimensionNV: _setter(_set_view_extents),
    spv.Op.TensorViewSetStrideNV: _set_field(_VIEW_STRIDE),
    spv.Op.TensorViewSetClipNV: _setter(_set_last),
}
