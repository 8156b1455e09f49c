"""A piece of memory, addressed by byte, that knows which of its bytes are undefined."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

import numpy as np

from shadir.run.inputs import Array, Slot
from shadir.run.interpreter.lanes import UNSIGNED, DType, Lanes, either, recast, some, with_undef
from shadir.run.layout import FLOAT_CODES, FlatLayout, ScalarRun
from shadir.run.observations import MemoryName

# A byte offset: one for all lanes, or one for each.
Offset = int | Array

_NOBODY: Final = -1
_SEVERAL: Final = -2


def _is_another(recorded: Array, lanes: Array) -> Array:
    is_another: Array = (recorded != _NOBODY) & (recorded != lanes)
    return is_another


class Region:
    """`cells` has a row for each word and a column for each copy of the memory.

    There is one copy, or one for each workgroup or lane: `owner` then gives each lane's column. The
    words split into narrower cells once a narrower scalar is read or written.
    """

    def __init__(self, label: str, cells: Array, owner: Array | None) -> None:
        self.label = label
        self.cells = cells
        self.owner = owner
        self.size = len(cells) * cells.itemsize
        self.private = owner is not None and cells.shape[1] == len(owner)
        self.undef: Array | None = None
        self.written = False
        # Where it is bound, if it is a buffer whose range the host chooses.
        self.slot: Slot | None = None
        self.name: MemoryName = "private"
        # Whether all of it is known to be undefined.
        self.is_blank = False
        # In a watched region: who wrote each cell since the last barrier, and as what float.
        self._writer: Array | None = None
        self._float_size: Array | None = None
        # If races are overlooked: whom to tell of one, and who has read each cell.
        self._on_race: Callable[[], None] | None = None
        self._reader: Array | None = None

    @staticmethod
    def of_bytes(label: str, contents: Array) -> Region:
        cells = contents.copy().view(np.uint8 if len(contents) % 4 else np.uint32)
        return Region(label, cells[:, None], None)

    @staticmethod
    def blank(label: str, size: int, owner: Array) -> Region:
        return Region(label, np.zeros((-(-size // 4), int(owner[-1]) + 1), np.uint32), owner)

    def watch(self, on_race: Callable[[], None] | None) -> None:
        """From now on, make the outcome of a data race undefined.

        With `on_race`, call that instead, and only for the races that the schedule could hide.
        """
        self._float_size, self._on_race = np.zeros(self.cells.shape, np.uint8), on_race

    def synchronise(self) -> None:
        self._writer = self._reader = None

    def undefine(self, lanes: Array | None = None) -> None:
        """Make all of it undefined, or the copies of these lanes."""
        self.written = True
        if lanes is None or self.owner is None:
            self.undef, self.is_blank = np.ones(self.cells.shape, bool), True
        elif self.private:
            self.undef = self._undef() | lanes
        else:
            self._undef()[:, self.owner[lanes]] = True

    def by_byte(self) -> tuple[Array, Array, Array]:
        """The bytes of a region with one copy, which are undefined, and which are of floats."""
        floats = self._float_size
        floats = np.zeros(self.cells.shape, np.uint8) if floats is None else floats
        size = self.cells.itemsize
        return self.cells.ravel().view(np.uint8), self._undef().repeat(size), floats.repeat(size)

    def read(
        self, offset: Offset, layout: FlatLayout, dtype: DType, readers: Array | None
    ) -> Lanes:
        """`readers` numbers the lanes, for finding races; None if the access cannot race."""
        rows = self._rows(offset, layout)
        if rows is not None:
            data = recast(self.cells[rows].copy(), dtype)
            if self.undef is None or not some(self.undef[rows]):
                return Lanes(data)
            return Lanes(data, self.undef[rows].copy())
        parts = [self._read_run(offset, run, readers) for run in layout.runs]
        if len(parts) == 1:
            return parts[0].recast(dtype)
        shape = len(layout.offsets), max((part.data.shape[1] for part in parts), default=1)
        data, undef = np.zeros(shape, dtype), np.zeros(shape, bool)
        for run, part in zip(layout.runs, parts, strict=True):
            data[run.positions], undef[run.positions] = part.data, part.undefined
        return with_undef(data, undef)

    def write(
        self, offset: Offset, layout: FlatLayout, value: Lanes, mask: Array, writers: Array | None
    ) -> None:
        self.written, self.is_blank = True, False
        rows = self._rows(offset, layout)
        if rows is not None:
            np.copyto(self.cells[rows], recast(value.data, self.cells.dtype), where=mask)
            if value.undef is not None:
                np.copyto(self._undef()[rows], value.undef, where=mask)
            elif self.undef is not None:
                np.copyto(self.undef[rows], False, where=mask)
            return
        value = value.spread(len(mask))
        active = slice(None) if np.count_nonzero(mask) == len(mask) else np.flatnonzero(mask)
        for run in layout.runs:
            part = value if len(layout.runs) == 1 else value.rows(run.positions)
            bits = recast(part.data[:, active], UNSIGNED[run.size])
            undef = None if part.undef is None else part.undef[:, active]
            for piece, index in enumerate(self._pieces(offset, run)):
                index = (index if index.shape[1] > 1 else index.repeat(len(mask), 1))[:, active]
                cut = (bits >> 8 * self.cells.itemsize * piece) if piece else bits
                cut = cut.astype(self.cells.dtype, copy=False)
                self._scatter(index, cut, undef, None if writers is None else writers[active])
                if self._float_size is not None:
                    self._float_size.ravel()[index] = run.size if run.code in FLOAT_CODES else 0

    def _undef(self) -> Array:
        if self.undef is None:
            self.undef = np.zeros(self.cells.shape, bool)
        return self.undef

    def _rows(self, offset: Offset, layout: FlatLayout) -> slice | None:
        """Make the cells narrow enough. Gives the rows of an access that is a mere slice."""
        grain = layout.narrowest
        if layout.may_be_unaligned and self.cells.itemsize > 1:
            bits = grain | int(np.bitwise_or.reduce(np.append(layout.offsets, offset)))
            grain = bits & -bits
        while grain < self.cells.itemsize:
            self._halve()
        size = self.cells.itemsize
        if self.private and isinstance(offset, int) and layout.dense and layout.widest == size:
            return slice(offset // size, (offset + layout.size) // size)
        return None

    def _halve(self) -> None:
        halves = np.ascontiguousarray(self.cells.T).view(UNSIGNED[self.cells.itemsize // 2])
        self.cells = np.ascontiguousarray(halves.T)
        self.undef, self._writer, self._reader, self._float_size = (
            None if shadow is None else shadow.repeat(2, 0)
            for shadow in (self.undef, self._writer, self._reader, self._float_size)
        )

    def _pieces(self, offset: Offset, run: ScalarRun) -> list[Array]:
        """The flat index of each scalar's first cell in each lane, then of its second..."""
        size, copies = self.cells.itemsize, self.cells.shape[1]
        first = np.right_shift(run.offsets + offset, size.bit_length() - 1)
        if self.owner is not None:
            first = first * copies + self.owner
        return [first, *(first + piece * copies for piece in range(1, run.size // size))]

    def _read_run(self, offset: Offset, run: ScalarRun, readers: Array | None) -> Lanes:
        pieces, undef = self._pieces(offset, run), None
        data = self.cells.take(pieces[0]).astype(UNSIGNED[run.size], copy=False)
        for piece, index in enumerate(pieces):
            if piece:
                data |= self.cells.take(index).astype(data.dtype) << 8 * self.cells.itemsize * piece
            if self.undef is not None:
                undef = either(undef, self.undef.take(index))
            if self._writer is not None and readers is not None:
                undef = either(undef, _is_another(self._writer.take(index), readers))
        return with_undef(data, undef)

    def note_readers(self, offset: Offset, layout: FlatLayout, lanes: Array) -> None:
        """After a `read` by the lanes of a mask. Only a region with `on_race` needs to know."""
        if self._on_race is None:
            return
        if self._reader is None:
            self._reader = np.full(self.cells.shape, _NOBODY, np.int32)
        reader, readers = self._reader.ravel(), np.flatnonzero(lanes)
        for run in layout.runs:
            for piece in self._pieces(offset, run):
                index = np.broadcast_to(piece, (len(piece), len(lanes)))[:, readers]
                shared = _is_another(reader[index], readers)
                reader[index] = readers
                reader[index[shared | (reader[index] != readers)]] = _SEVERAL

    def _scatter(
        self, index: Array, bits: Array, undef: Array | None, writers: Array | None
    ) -> None:
        cells = self.cells.ravel()
        if self._float_size is None or writers is None:
            cells[index] = bits
        else:
            undef = either(undef, self._scatter_racing(index, bits, writers))
        if self.undef is not None:
            self.undef.ravel()[index] = False
        if undef is not None and some(undef):
            self._undef().ravel()[index[undef]] = True

    def _scatter_racing(self, index: Array, bits: Array, writers: Array) -> Array:
        """Write, and tell which cells another lane has given another value with no barrier."""
        if self._on_race is not None:
            if self._reader is not None and some(_is_another(self._reader.take(index), writers)):
                self._on_race()
            self.cells.ravel()[index] = bits
            return np.zeros(index.shape, bool)
        if self._writer is None:
            self._writer = np.full(self.cells.shape, _NOBODY, np.int32)
        cells, writer = self.cells.ravel(), self._writer.ravel()
        contested = _is_another(writer[index], writers)
        clash: Array = contested & ((cells[index] != bits) | self._undef().take(index))
        cells[index], writer[index] = bits, writers
        writer[index[contested | (writer[index] != writers)]] = _SEVERAL
        clash |= cells[index] != bits
        return clash

    def claim(self, offset: Array, layout: FlatLayout, writers: Array) -> None:
        """Note that lanes changed these places atomically, which races only with plain access."""
        if self._float_size is not None:
            for index in self._pieces(offset, layout.runs[0]):
                chosen = index[:, writers]
                self._scatter_racing(chosen, self.cells.take(chosen), writers)
