"""Stores, a group at a time, in the ways that `memory` lists. The last lane to write wins."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import chain

from shadir.codegen.cpu import lane_loops
from shadir.codegen.cpu.addresses import AccessAddress, CheckedOffset, Tile
from shadir.codegen.cpu.groups import AccessGroup
from shadir.codegen.cpu.memory import Run, dense_tile, either_way, pitch_of, pointer_or
from shadir.codegen.cpu.rows import ROW_BYTES, rows_of
from shadir.codegen.cpu.values import WORKSPACE, VectorEmitter
from shadir.codegen.llvm.function import Ref, constant
from shadir.codegen.llvm.operations import TRUE
from shadir.codegen.llvm.types import I32, VOID, integer
from shadir.ir import flags


class _Store:
    def __init__(self, v: VectorEmitter, group: AccessGroup) -> None:
        self._v, self._code, self._group = v, v.code, group
        self._address = AccessAddress(v, group)
        self._volatile = bool(group.accesses[0].flags & flags.PINNED)
        self._parts = [part for each in group.accesses for part in v.parts(each.operands[2])]

    def emit(self) -> None:
        address, group, code = self._address, self._group, self._code
        steps, is_alone = address.steps, len(group.accesses) == 1
        # Where the records of two lanes partly overlap, the order of the stores would show.
        may_overlap = (pitch_of(steps) if steps else group.pitch) < group.size
        if address.uniform:
            self._once()
        elif may_overlap and not is_alone:
            for each in group.accesses:
                _Store(self._v, AccessGroup.of(each)).emit()
        elif steps and not may_overlap:
            self._in_step(steps)
        elif steps is not None or self._v.target.scatters(self._parts[0].type.bits):
            self._scatter_each()
        elif (tile := address.in_strides(group.size)) is not None:
            self._in_tile(tile)
        elif is_alone:
            self._to_each_lane(address.apart(group.size))
        else:
            checked = address.apart(group.size)
            valid = code.binary("or", checked.valid, code.invert(self._v.mask))
            self._if(code.all(valid), lambda: self._to_each_lane(checked))

    def _scatter_each(self) -> list[Ref]:
        for each in self._group.split():
            _Store(self._v, each)._scatter()
        return []

    def _if(self, valid: Ref, usual: Callable[[], list[Ref]]) -> None:
        either_way(self._code, valid, usual, self._scatter_each)

    def _once(self) -> None:
        code, group = self._code, self._group
        pointer = pointer_or(code, self._address.together(0, group.size), WORKSPACE)
        for field, part in zip(group.fields, self._parts, strict=True):
            value = code.element(part, code.first_lane(self._v.mask))
            code.store(code.advance(pointer, field.position), value, self._volatile)

    def _rows(self, longest: int) -> list[tuple[int, list[Ref]]]:
        """The position and the parts of each stretch of fields of one size, without gaps."""
        rows: list[tuple[int, list[Ref]]] = []
        end = 0
        fields = zip(self._group.fields, self._parts, strict=True)
        for (position, type), part in sorted(fields, key=lambda each: each[0].position):
            goes_on = rows and position == end and rows[-1][1][0].type.bits == type.bits
            end = position + type.size
            if not goes_on or end - rows[-1][0] > longest:
                rows.append((position, []))
            rows[-1][1].append(self._code.cast("bitcast", part, integer(type.bits)))
        return rows

    def _write_rows(self, records: Sequence[Ref]) -> list[Ref]:
        code = self._code
        for position, parts in self._rows(ROW_BYTES):
            for record, row in zip(records, rows_of(code, parts), strict=True):
                code.store(code.advance(record, position), row, self._volatile)
        return []

    def _to_each_lane(self, checked: CheckedOffset) -> list[Ref]:
        """Without a branch: the lanes that have nothing to store write to the workspace."""
        code = self._code
        valid = code.both(self._v.mask, checked.valid)
        pointers = pointer_or(code, checked._replace(valid=valid), WORKSPACE)
        return self._write_rows(code.lanes_of(pointers))

    def _in_step(self, steps: tuple[int, ...]) -> None:
        v, code, size, lowest = self._v, self._code, self._group.size, min(steps)
        checked = self._address.together(lowest, max(steps) - lowest + size)
        start = code.advance(checked.start, checked.offset)
        (_, parts), *others = self._rows(size)
        type = parts[0].type.scalar
        run = Run(steps, type, len(parts))
        # Where each element of the run comes from, among the components end to end.
        sources = {place: n for n, place in enumerate(chain(*run.places))}
        picks = [sources.get(place, -1) for place in range(run.used)]
        is_run = not others and run.pays(v.target) and len(set(steps)) == len(steps)
        can_mask = self._address.is_threads_own or v.target.masks(type.bits)
        if is_run and can_mask:
            self._if(checked.valid, lambda: self._write_run(start, parts, picks, v.mask))
            return
        whole = code.both(checked.valid, code.all(v.mask))
        if is_run and -1 not in picks:
            self._if(whole, lambda: self._write_run(start, parts, picks, TRUE))
        else:
            records = [code.advance(start, step - lowest) for step in steps]
            self._if(whole, lambda: self._write_rows(records))

    def _in_tile(self, tile: Tile) -> None:
        code, ((_, parts), *others) = self._code, self._rows(self._group.size)
        whole = code.both(tile.valid, code.all(self._v.mask))
        places = None if others else dense_tile(tile, parts[0].type.scalar, len(parts))
        if places is None:
            self._if(whole, lambda: self._write_rows(tile.places(code)))
            return
        sources = {place: n for n, place in enumerate(chain(*places))}
        length = len(sources) // len(tile.starts)

        def write_lines() -> list[Ref]:
            joined = code.joined([code.spread(part) for part in parts])
            for line, start in enumerate(tile.starts):
                picks = [sources[line * length + n] for n in range(length)]
                code.store(start, code.shuffle(joined, joined, picks), self._volatile)
            return []

        self._if(code.both(whole, tile.is_disjoint), write_lines)

    def _write_run(self, start: Ref, parts: list[Ref], picks: list[int], mask: Ref) -> list[Ref]:
        code = self._code
        whole = code.joined([code.spread(part) for part in parts])
        value = code.shuffle(whole, whole, [max(pick, 0) for pick in picks])
        if mask.number == 1 and -1 not in picks:
            code.store(start, value, self._volatile)
            return []
        mask, lanes = code.spread(mask), [code.lanes if n < 0 else n % code.lanes for n in picks]
        mask = code.shuffle(mask, constant(mask.type, 0), lanes)
        if self._address.is_threads_own:
            blend_into(self._v, start, value, mask)
        else:
            operands = [value, start, constant(I32, 1), mask]
            name = f"llvm.masked.store.{value.type.suffix}.p0"
            code.do(code.callee(VOID, name, operands), *operands)
        return []

    def _scatter(self) -> None:
        checked = self._address.apart(self._group.size)
        valid = self._code.both(self._v.mask, checked.valid)
        if checked.start.type.length or self._v.target.scatters(self._parts[0].type.bits):
            for field, part in zip(self._group.fields, self._parts, strict=True):
                start = self._code.advance(checked.start, field.position)
                scatter(self._v, CheckedOffset(start, checked.offset, valid), part)
        else:
            lane_loops.scatter(self._v, checked._replace(valid=valid), self._parts)


def blend_into(v: VectorEmitter, place: Ref, value: Ref, mask: Ref) -> None:
    """A masked store to memory that no other thread sees."""
    # A volatile load keeps LLVM from making a real masked store of this, where that is slow.
    old = v.code.load(value.type, place, volatile=not v.target.masks(value.type.bits))
    v.code.store(place, v.code.select(mask, value, old))


def scatter(v: VectorEmitter, checked: CheckedOffset, value: Ref) -> None:
    code = v.code
    if not v.target.scatters(value.type.bits):
        for lane, place in enumerate(code.lanes_of(pointer_or(code, checked, WORKSPACE))):
            code.store(place, code.element(value, lane))
        return
    pointers = code.advance(checked.start, code.spread(checked.offset))
    operands = [code.spread(value), pointers, constant(I32, 1), code.spread(checked.valid)]
    name = f"llvm.masked.scatter.{operands[0].type.suffix}.{pointers.type.suffix}"
    code.do(code.callee(VOID, name, operands), *operands)


def store(v: VectorEmitter, group: AccessGroup) -> None:
    _Store(v, group).emit()
