"""Operations on a vector that has an element for each lane, and on masks of lanes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Final

from shadir.codegen.cpu.masks import MaskWriter
from shadir.codegen.cpu.target import CpuTarget
from shadir.codegen.llvm.function import Ref, constant, constant_vector
from shadir.codegen.llvm.operations import TRUE
from shadir.codegen.llvm.types import I32, I64, VOID, LLVMType, integer

_READ_INTO_SECOND_LEVEL: Final = 0, 2, 1


class LaneWriter(MaskWriter):
    def __init__(self, lanes: int, target: CpuTarget) -> None:
        super().__init__(widens=not target.has_mask_registers)
        self.lanes, self._register_lanes = lanes, target.register_bits // 32

    def spread(self, ref: Ref) -> Ref:
        """As a vector, with a scalar in every lane."""
        return self.splat(ref, self.lanes)

    def numbered(self, type: LLVMType = I32) -> Ref:
        """Each lane's own number."""
        return constant_vector(type, range(self.lanes))

    def gather(self, scalar: LLVMType, pointers: Ref, mask: Ref) -> Ref:
        """Lanes outside the mask get zero."""
        type = scalar.times(self.lanes)
        operands = [pointers, constant(I32, 1), self.spread(mask), constant(type, 0)]
        name = f"llvm.masked.gather.{type.suffix}.{pointers.type.suffix}"
        return self.read(type, self.callee(type, name, operands), *operands)

    # Masks. One that is a scalar is true of all lanes or of none.

    def bits(self, mask: Ref) -> Ref:
        mask = self.spread(mask)
        return self.reinterpret(mask, integer(mask.type.length))

    def any(self, mask: Ref) -> Ref:
        mask = self.halved("or", mask, self._register_lanes)
        return self.compare("ne", self.bits(mask), 0) if mask.type.length else mask

    def all(self, mask: Ref) -> Ref:
        if mask.number == 1:
            return TRUE
        mask = self.halved("and", mask, self._register_lanes)
        return self.compare("eq", self.bits(mask), -1) if mask.type.length else mask

    def first_lane(self, mask: Ref) -> Ref:
        """The number of the first lane in a mask; 0 if it is empty."""
        if mask.number == 1:
            return constant(I32, 0)
        found = self.resize(self.intrinsic("cttz", self.bits(mask), flag=True), I32)
        return self.binary("and", found, self.lanes - 1)

    def word_of(self, mask: Ref) -> Ref:
        """Its bits, in a type that fills a register."""
        return self.resize(self.bits(mask), integer(max(self.lanes, 32)))

    def for_each_lane(self, mask: Ref) -> AbstractContextManager[Ref]:
        """A loop over the numbers of the lanes in a mask."""
        return self.for_each_bit(self.word_of(mask))

    @contextmanager
    def for_each_bit(self, bits: Ref) -> Iterator[Ref]:
        left, header, done = self.slot(bits.type), self.new_label("lane"), self.new_label("done")
        self.put(left, bits)
        self.proceed_if(self.compare("ne", bits, 0), done, likely=True)
        with self.scope(), self.loop(header):
            bits = self.get(left)
            yield self.resize(self.intrinsic("cttz", bits, flag=True), I64)
            rest = self.binary("and", bits, self.binary("add", bits, -1))
            self.put(left, rest)
            self.branch(self.compare("ne", rest, 0), header, done)
        self.start(done)

    def laid_out(self, vector: Ref) -> Ref:
        """The address of a copy on the stack, for `lane_at`."""
        copy = self.allocate(vector.type)
        self.store(copy, vector)
        return copy

    def lanes_of(self, vector: Ref) -> list[Ref]:
        """As scalars. Reading them back from memory beats extracting them."""
        copy, type = self.laid_out(self.spread(vector)), vector.type.scalar
        return [self.load(type, self.advance(copy, n * type.size), True) for n in range(self.lanes)]

    def from_lanes(self, type: LLVMType, scalars: Sequence[Ref]) -> Ref:
        vector = Ref(type.times(len(scalars)), "poison")
        for lane, scalar in enumerate(scalars):
            vector = self.pure(
                vector.type, f"insertelement {{0}}, {{1}}, i32 {lane}", vector, scalar
            )
        return vector

    def prefetch(self, pointer: Ref) -> None:
        given = [pointer, *[constant(I32, each) for each in _READ_INTO_SECOND_LEVEL]]
        self.do(self.callee(VOID, "llvm.prefetch.p0", given), *given)

    def lane_at(self, copy: Ref, scalar: LLVMType, lane: Ref) -> Ref:
        return self.advance(copy, self.binary("mul", lane, scalar.size))
