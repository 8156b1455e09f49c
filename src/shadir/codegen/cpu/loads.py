"""Loads, a group at a time, in the ways that `memory` lists."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Final

from shadir.codegen.cpu import lane_loops
from shadir.codegen.cpu.addresses import AccessAddress, CheckedOffset, Tile
from shadir.codegen.cpu.groups import AccessGroup, Field
from shadir.codegen.cpu.memory import ZEROS, Run, dense_tile, either_way, pitch_of, pointer_or
from shadir.codegen.cpu.rows import ROW_BYTES, read_rows
from shadir.codegen.cpu.values import VectorEmitter
from shadir.codegen.llvm.function import Ref, constant
from shadir.codegen.llvm.operations import TRUE
from shadir.codegen.llvm.types import I32, LLVMType, integer
from shadir.ir import flags, intrinsics
from shadir.ir.layouts import round_up

_STREAMED: Final = (intrinsics.LOAD_STORAGE, intrinsics.LOAD_REGION)


class _Row:
    """What one load takes of each lane's record: `count` units, in which the fields lie."""

    def __init__(self, first: Field, longest: int) -> None:
        # Narrow fields are cut out of whole words.
        is_wordy = first.type.size <= I32.size <= longest
        self.unit = I32 if is_wordy else integer(first.type.bits)
        self.position, self.fields, self.count = first.position, [first], 1
        self._most = max(longest // self.unit.size, 1)

    def takes(self, field: Field) -> bool:
        index, shift = divmod(field.position - self.position, self.unit.size)
        is_alike = field.type.size == self.unit.size or self.unit is I32
        if index >= self._most or shift + field.type.size > self.unit.size or not is_alike:
            return False
        self.fields.append(field)
        # Four words take one instruction, and three take two.
        self.count = 4 if index >= 2 and self._most == 4 else index + 1
        return True


def _rows(fields: Sequence[Field], size: int, pitch: int) -> list[_Row]:
    """None reaches past the `size` of a record, or into that of a lane `pitch` further on."""
    rows: list[_Row] = []
    for field in sorted(dict.fromkeys(fields), key=lambda each: each.position):
        if not (rows and rows[-1].takes(field)):
            rows.append(_Row(field, min(size - field.position, pitch, ROW_BYTES)))
    return rows


class _Load:
    def __init__(self, v: VectorEmitter, group: AccessGroup) -> None:
        self._v, self._code, self._group = v, v.code, group
        self._address, self._op = AccessAddress(v, group), group.accesses[0].op
        self._volatile = bool(group.accesses[0].flags & flags.PINNED)

    def emit(self) -> list[Ref]:
        """A value for each field."""
        code, address, group = self._code, self._address, self._group
        if address.uniform:
            return self._scalars(pointer_or(code, address.together(0, group.size), ZEROS), True)
        if address.steps:
            return self._in_step(address.steps)
        if address.steps is not None:
            checked = address.together(0, group.size)
            at = code.advance(checked.start, checked.offset)
            return self._if(checked.valid, lambda: self._scalars(at, False))
        if self._v.target.gathers_fast or not address.has_one_region:
            return self._gather_each()
        if (tile := address.in_strides(group.size)) is not None:
            return self._if(tile.valid, lambda: self._read_tile(tile))
        return self._alone() if len(group.accesses) == 1 else self._scattered_records()

    def _gather_each(self) -> list[Ref]:
        return [ref for each in self._group.split() for ref in _Load(self._v, each)._gather()]

    def _if(self, valid: Ref, usual: Callable[[], list[Ref]]) -> list[Ref]:
        return either_way(self._code, valid, usual, self._gather_each)

    def _scalars(self, pointer: Ref, always_valid: bool) -> list[Ref]:
        code = self._code
        places = [(type, code.advance(pointer, at)) for at, type in self._group.fields]
        if always_valid and self._op.pure:
            return [code.fixed(type, place) for type, place in places]
        return [code.load(type, place, self._volatile) for type, place in places]

    def _unpacked(self, rows: list[_Row], read: Callable[[_Row], list[Ref]]) -> list[Ref]:
        code, found = self._code, {}
        for row in rows:
            units = read(row)
            for field in row.fields:
                index, shift = divmod(field.position - row.position, row.unit.size)
                unit = code.binary("lshr", units[index], 8 * shift) if shift else units[index]
                bits = code.resize(unit, integer(field.type.bits))
                found[field] = code.cast("bitcast", bits, field.type)
        return [found[field] for field in self._group.fields]

    def _in_step(self, steps: tuple[int, ...]) -> list[Ref]:
        v, code, group, lowest = self._v, self._code, self._group, min(steps)
        # To read on into the padding of a vec3 sends at most an open array's end the rare way.
        size = group.size if group.range is not None else round_up(group.size, ROW_BYTES)
        rows = _rows(group.fields, size, pitch_of(steps))
        runs = {row: run for row in rows if (run := Run(steps, row.unit, row.count)).pays(v.target)}
        ends = [row.position + run.length * row.unit.size for row, run in runs.items()]
        ends += [max(steps) - lowest + row.position + row.count * row.unit.size for row in rows]
        checked = self._address.together(lowest, max(ends))
        start = code.advance(checked.start, checked.offset)

        def read(row: _Row) -> list[Ref]:
            if row not in runs:
                places = [code.advance(start, row.position + step - lowest) for step in steps]
                return read_rows(code, row.unit, row.count, places, self._volatile)
            at = code.advance(start, row.position)
            whole = code.load(row.unit.times(runs[row].length), at, self._volatile)
            if self._op in _STREAMED and v.loops and row is rows[0]:
                # An iteration may be far from the last, but the next vector will come right here.
                code.prefetch(code.advance(at, 2 * whole.type.size))
            return [code.shuffle(whole, whole, places) for places in runs[row].places]

        return self._if(checked.valid, lambda: self._unpacked(rows, read))

    def _read_tile(self, tile: Tile) -> list[Ref]:
        code, group = self._code, self._group
        pitch = pitch_of(tile.columns) if any(tile.columns) else ROW_BYTES
        rows = _rows(group.fields, group.size, pitch)
        picks = {row: found for row in rows if (found := dense_tile(tile, row.unit, row.count))}
        if len(picks) < len(rows):
            return self._read_records(tile.places(code))

        def read(row: _Row) -> list[Ref]:
            line = row.unit.times(row.count * code.lanes // len(tile.starts))
            places = [code.advance(start, row.position) for start in tile.starts]
            whole = code.joined([code.load(line, at, self._volatile) for at in places])
            return [code.shuffle(whole, whole, each) for each in picks[row]]

        return self._unpacked(rows, read)

    def _records(self, start: Ref, offsets: Ref) -> list[Ref]:
        return [self._code.advance(start, each) for each in self._code.lanes_of(offsets)]

    def _read_records(self, records: list[Ref]) -> list[Ref]:
        code, group = self._code, self._group

        def read(row: _Row) -> list[Ref]:
            places = [code.advance(record, row.position) for record in records]
            return read_rows(code, row.unit, row.count, places, self._volatile)

        return self._unpacked(_rows(group.fields, group.size, ROW_BYTES), read)

    def _scattered_records(self) -> list[Ref]:
        start, offsets, valid = self._address.all_apart(self._group.size)
        return self._if(valid, lambda: self._read_records(self._records(start, offsets)))

    def _alone(self) -> list[Ref]:
        """One access needs no branch, as it is either in bounds or not."""
        code, size = self._code, self._group.size
        start, offset, valid = self._address.apart(size)
        start = code.select(self._address.has_room(size), start, ZEROS)
        offsets = code.select(code.both(self._v.mask, valid), offset, constant(I32, 0))
        parts = self._read_records(self._records(start, offsets))
        return [code.select(valid, part, constant(part.type, 0)) for part in parts]

    def _gather(self) -> list[Ref]:
        v, code = self._v, self._code
        start, offset, valid = self._address.apart(self._group.size)
        mask = code.both(v.mask, valid)
        return [
            gather(v, CheckedOffset(code.advance(start, at), offset, mask), type)
            for at, type in self._group.fields
        ]


def gather(v: VectorEmitter, checked: CheckedOffset, type: LLVMType) -> Ref:
    """In little code. Lanes that are not valid get zero."""
    code = v.code
    if v.target.gathers(type.bits):
        pointers = code.advance(checked.start, code.spread(checked.offset))
        return code.gather(type, pointers, checked.valid)
    if not checked.start.type.length:
        return lane_loops.gather(v, checked, type)
    # Without a mask LLVM needs no branch for each lane.
    return code.gather(type, pointer_or(code, checked, ZEROS), TRUE)


def load(v: VectorEmitter, group: AccessGroup) -> list[Ref]:
    return _Load(v, group).emit()
