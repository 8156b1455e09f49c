"""Transposition between *rows*, each a few numbers that one lane has side by side in memory, and
vectors of one number from every lane: arrays of structures to structures of arrays, and back.

Shuffles are cheap only within 128 bits. So the rows of every fourth lane are joined first, which
loads and stores do for nothing, and blocks of four by four words are then transposed in place.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from shadir.codegen.cpu.lanes import LaneWriter
from shadir.codegen.llvm.function import Ref
from shadir.codegen.llvm.types import I32, I64, LLVMType

ROW_BYTES: Final = 16
_BLOCK: Final = 4


def read_rows(
    code: LaneWriter, type: LLVMType, count: int, places: Sequence[Ref], volatile: bool = False
) -> list[Ref]:
    """`count` vectors, from a place for each lane. A place that repeats is read once."""
    in_blocks = type is I32 and code.lanes % _BLOCK == 0
    pairs = in_blocks and count == 2
    row_type = I64 if pairs else type if count == 1 else type.times(count)
    loaded = {place: code.load(row_type, place, volatile) for place in dict.fromkeys(places)}
    rows = [loaded[place] for place in places]
    if count == 1:
        return [code.from_lanes(type, rows)]
    if pairs:
        halves = [
            code.from_lanes(I64, [row for lane, row in enumerate(rows) if lane & 2 == half])
            for half in (0, 2)
        ]
        low, high = (code.reinterpret(each, I32.times(code.lanes)) for each in halves)
        return [_in_blocks(code, low, high, (n, n + 2, n + 4, n + 6)) for n in (0, 1)]
    pitch = 1 << (count - 1).bit_length()
    rows = [code.shuffle(row, row, [n % count for n in range(pitch)]) for row in rows]
    if in_blocks:
        return _transposed(code, [code.joined(rows[n::_BLOCK]) for n in range(_BLOCK)])[:count]
    whole = code.joined(rows)
    return [code.shuffle(whole, whole, range(n, pitch * code.lanes, pitch)) for n in range(count)]


def rows_of(code: LaneWriter, vectors: Sequence[Ref]) -> list[Ref]:
    """The row of each lane."""
    count, lanes = len(vectors), code.lanes
    if count == 1:
        return [code.element(vectors[0], lane) for lane in range(lanes)]
    vectors = [code.spread(each) for each in vectors]
    if vectors[0].type.bits == 32 and lanes % _BLOCK == 0 and count > 2:
        blocks = _transposed(code, [*vectors, vectors[-1]][:_BLOCK])
        sources = [(blocks[lane % _BLOCK], lane - lane % _BLOCK) for lane in range(lanes)]
        return [code.shuffle(block, block, range(at, at + count)) for block, at in sources]
    whole = code.joined(vectors)
    return [code.shuffle(whole, whole, range(lane, count * lanes, lanes)) for lane in range(lanes)]


def _transposed(code: LaneWriter, vectors: Sequence[Ref]) -> list[Ref]:
    a, b, c, d = vectors
    return [
        _in_blocks(code, _in_blocks(code, a, b, first), _in_blocks(code, c, d, first), second)
        for first in ((0, 4, 1, 5), (2, 6, 3, 7))
        for second in ((0, 1, 4, 5), (2, 3, 6, 7))
    ]


def _in_blocks(code: LaneWriter, a: Ref, b: Ref, picks: Sequence[int]) -> Ref:
    """The same shuffle of each block of `a` with its like in `b`, whose words count from 4."""
    starts = range(0, code.lanes, _BLOCK)
    return code.shuffle(
        a, b, [at + n % _BLOCK + n // _BLOCK * code.lanes for at in starts for n in picks]
    )
