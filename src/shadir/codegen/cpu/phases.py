"""Keeps values across barriers, as a coroutine keeps them across its suspension points.

A barrier cuts the code into phases, between which the other vectors of the workgroup run. A value
that a later phase uses is spilled to the frame of its vector and reloaded, unseen by the caller.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from shadir.codegen.llvm.function import Ref, constant, keep
from shadir.codegen.llvm.operations import OperationWriter
from shadir.codegen.llvm.types import I64, POINTER, LLVMType
from shadir.ir.layouts import round_up


class SpillSlot:
    """Memory for one value: on the stack, or at an offset in the frame."""

    def __init__(self, type: LLVMType, place: Ref | int) -> None:
        self.type, self.place = type, place


class PhaseWriter(OperationWriter):
    """What is written ahead of the first phase serves all. A `loop` must lie within one phase."""

    def __init__(self) -> None:
        super().__init__()
        self.frame_size = 0
        self._frame: Ref | None = None
        self._phase = self._outer_loops = 0
        self._phase_of: dict[Ref, int] = {}
        self._spilled_at: dict[Ref, int] = {}

    def slot(self, type: LLVMType, across_phases: bool = False) -> SpillSlot:
        return SpillSlot(type, self.reserve(type.size) if across_phases else self.allocate(type))

    def get(self, slot: SpillSlot) -> Ref:
        return self.read(slot.type, f"load {slot.type}, {{0}}, align 1", self._address(slot.place))

    def put(self, slot: SpillSlot, value: Ref) -> None:
        self.do("store {0}, {1}, align 1", value, self._address(slot.place))

    def _address(self, place: Ref | int) -> Ref:
        return place if isinstance(place, Ref) else self.in_frame(place)

    def use_frame(self, frame: Ref) -> None:
        """All that is made from here on belongs to one vector of lanes."""
        self._frame = frame

    def reserve(self, size: int) -> int:
        start = round_up(self.frame_size, min(1 << (size - 1).bit_length(), 64))
        self.frame_size = start + size
        return start

    def in_frame(self, offset: int) -> Ref:
        assert self._frame is not None
        return self.pure(POINTER, "getelementptr i8, {0}, {1}", self._frame, constant(I64, offset))

    def next_phase(self) -> None:
        if not self._phase:
            self._outer_loops = len(self._loops)
        self._phase += 1
        self._known = {key: ref for key, ref in self._known.items() if self._is_at_hand(ref)}

    def _is_at_hand(self, ref: Ref) -> bool:
        return ref.depth < self._outer_loops or self._phase_of.get(ref, self._phase) == self._phase

    def _make(self, type: LLVMType, template: str, operands: Sequence[Ref]) -> Ref:
        if not self._phase:
            return super()._make(type, template, operands)
        at_hand = [each if self._is_at_hand(each) else self._reloaded(each) for each in operands]
        ref = super()._make(type, template, at_hand)
        self._phase_of[ref] = self._phase
        return ref

    def _reloaded(self, ref: Ref) -> Ref:
        if ref not in self._spilled_at:
            self._spilled_at[ref] = self.reserve(ref.type.size)
            keep(ref)
        assert self._frame is not None
        keep(self._frame)
        template = f"load {ref.type}, {{0}}, align 1 ; {ref.name} in phase {self._phase}"
        return self.pure(ref.type, template, self.in_frame(self._spilled_at[ref]))

    def _flattened(self) -> Iterator[Ref | str]:
        lines = super()._flattened()
        return self._with_spills(lines) if self._spilled_at else lines

    def _with_spills(self, lines: Iterator[Ref | str]) -> Iterator[Ref | str]:
        """Each spill follows its value, or the last phi of its block."""
        spills: list[str] = []
        for line in lines:
            if spills and (isinstance(line, str) or not line.template.startswith("phi")):
                yield from spills
                spills.clear()
            yield line
            if isinstance(line, Ref) and line in self._spilled_at:
                place, offset = f"{line.name}.at", self._spilled_at[line]
                spills.append(f"  {place} = getelementptr i8, {self._frame}, i64 {offset}")
                spills.append(f"  store {line}, ptr {place}, align 1")
