"""Holds masks as words, as ISPC does, where the processor has no registers for masks.

LLVM selects instructions one block at a time, and between blocks it would hold a vector of booleans
in the narrowest lanes that fill a register. Each crossing would then pack and unpack it, and so
would the logic on a mask that is longer than one register.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final

from shadir.codegen.cpu.phases import PhaseWriter, SpillSlot
from shadir.codegen.llvm.function import Ref, constant
from shadir.codegen.llvm.types import I1, I32, LLVMType

_NARROWING: Final = "icmp slt {0}, zeroinitializer"


class MaskWriter(PhaseWriter):
    def __init__(self, widens: bool) -> None:
        super().__init__()
        self._widens = widens

    def _is_widened(self, type: LLVMType) -> bool:
        return self._widens and type.scalar is I1 and type.length > 1

    def slot(self, type: LLVMType, across_phases: bool = False) -> SpillSlot:
        held = I32.times(type.length) if self._is_widened(type) else type
        return SpillSlot(type, super().slot(held, across_phases).place)

    def get(self, slot: SpillSlot) -> Ref:
        if not self._is_widened(slot.type):
            return super().get(slot)
        words = super().get(SpillSlot(I32.times(slot.type.length), slot.place))
        return self.pure(slot.type, _NARROWING, words)

    def put(self, slot: SpillSlot, value: Ref) -> None:
        super().put(slot, self.words(value) if self._is_widened(slot.type) else value)

    def words(self, mask: Ref) -> Ref:
        """A word for each lane, which is negative if the lane is in the mask."""
        if mask.template == _NARROWING:
            return mask.operands[0]
        return self.resize(mask, I32, signed=True)

    def binary(self, name: str, a: Ref, b: Ref | int) -> Ref:
        if a.type.scalar is not I1:
            return super().binary(name, a, b)
        b = constant(a.type, b) if isinstance(b, int) else b
        if not (self._is_widened(a.type) or self._is_widened(b.type)):
            return super().binary(name, a, b)
        words = super().binary(name, self.words(a), self.words(b))
        type = I1.times(words.type.length)
        return (
            self.pure(type, _NARROWING, words)
            if words.number is None
            else constant(type, words.number >> 31)
        )

    def below(self, words: Ref, end: Ref) -> Ref:
        """An unsigned comparison, which AVX2 lacks, with an `end` that is under 2**31."""
        if not self._widens or words.type.length < 2:
            return self.compare("ult", words, end)
        signs = self.binary("and", self.binary("sub", words, end), self.invert(words))
        return self.pure(I1.times(signs.type.length), _NARROWING, signs)

    def halved(self, name: str, mask: Ref, length: int) -> Ref:
        """A mask of at most `length` lanes, each of which combines several."""
        if not self._is_widened(mask.type) or mask.type.length <= length or mask.number is not None:
            return mask
        words = self.words(mask)
        while (whole := words.type.length) > length:
            halves = [
                self.shuffle(words, words, range(at, at + whole // 2)) for at in (0, whole // 2)
            ]
            words = self.binary(name, *halves)
        return self.pure(I1.times(length), _NARROWING, words)

    def _flattened(self) -> Iterator[Ref | str]:
        lines = list(super()._flattened())
        crossing = self._crossing_masks(lines) if self._widens else set()
        # The masks that the block has made, or has narrowed again.
        local: dict[Ref, Ref] = {}
        for number, line in enumerate(lines):
            if isinstance(line, str):
                if line.endswith(":"):
                    local = {}
                yield line
                continue
            if not crossing.isdisjoint(line.operands):
                for mask in line.operands:
                    if mask in crossing and mask not in local:
                        local[mask] = Ref(mask.type, f"{mask.name}.{number}")
                        yield f"  {local[mask].name} = {_NARROWING.format(_words_of(mask))}"
                line.operands = [local.get(each, each) for each in line.operands]
            yield line
            if line in crossing:
                local[line] = line
                if line.template != _NARROWING:
                    words = _words_of(line)
                    yield f"  {words.name} = sext {line} to {words.type}"

    def _crossing_masks(self, lines: list[Ref | str]) -> set[Ref]:
        earlier, here, crossing = set[Ref](), list[Ref](), set[Ref]()
        for line in lines:
            if not isinstance(line, str):
                crossing.update(earlier.intersection(line.operands))
                if line.type.scalar is I1 and line.type.length > 1:
                    here.append(line)
            elif line.endswith(":"):
                earlier.update(here)
                here.clear()
        return crossing


def _words_of(mask: Ref) -> Ref:
    if mask.template == _NARROWING:
        return mask.operands[0]
    return Ref(I32.times(mask.type.length), f"{mask.name}.words")
