"""LLVM's operations, on operands that are scalars or vectors alike. A scalar serves every lane."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Final

from shadir.codegen.llvm.function import Code, Ref, constant, each_lane
from shadir.codegen.llvm.types import I1, I32, I64, POINTER, VOID, Kind, integer
from shadir.ir.arithmetic import float_to_bits, to_signed

TRUE: Final = constant(I1, 1)
_READ_INTO_SECOND_LEVEL: Final = 0, 2, 1
_FOLDS: Final = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
}


def real(kind: Kind, number: float) -> Ref:
    return constant(kind, float_to_bits(kind.bits, number))


class Vectors(Code):
    def __init__(self, lanes: int) -> None:
        super().__init__()
        self.lanes = lanes

    def spread(self, ref: Ref, lanes: int = 0) -> Ref:
        """As a vector."""
        if ref.kind.lanes:
            return ref
        kind = ref.kind.times(lanes or self.lanes)
        if ref.number is not None:
            return constant(kind, ref.number)
        first = self.pure(kind, f"insertelement {kind} poison, {{0}}, i32 0", ref)
        return self.pure(
            kind, "shufflevector {0}, {0}, {1}", first, constant(I32.times(kind.lanes), 0)
        )

    def _alike(self, *refs: Ref) -> Sequence[Ref]:
        lanes = max([each.kind.lanes for each in refs])
        return [self.spread(each, lanes) for each in refs] if lanes else refs

    def binary(self, name: str, a: Ref, b: Ref | int) -> Ref:
        a, b = self._alike(a, constant(a.kind, b) if isinstance(b, int) else b)
        if name in _FOLDS and a.number is not None:
            if b.number is not None:
                return constant(a.kind, _FOLDS[name](a.number, b.number))
            if name != "sub":
                a, b = b, a
        if name in _FOLDS and a.each is not None and b.number is not None:
            return each_lane(a.kind.scalar, [_FOLDS[name](each, b.number) for each in a.each])
        neutral = 1 if name == "mul" else (1 << a.kind.bits) - 1 if name == "and" else 0
        if name in _FOLDS and b.number == neutral:
            return a
        return self.pure(a.kind, name + " {0}, {1.name}", a, b)

    def compare(self, predicate: str, a: Ref, b: Ref | int) -> Ref:
        a, b = self._alike(a, constant(a.kind, b) if isinstance(b, int) else b)
        name = "fcmp" if a.kind.is_float else "icmp"
        return self.pure(I1.times(a.kind.lanes), f"{name} {predicate} {{0}}, {{1.name}}", a, b)

    def select(self, condition: Ref, a: Ref, b: Ref) -> Ref:
        if condition.number is not None:
            return a if condition.number else b
        _, a, b = self._alike(condition, a, b) if condition.kind.lanes else (a, *self._alike(a, b))
        return self.pure(a.kind, "select {0}, {1}, {2}", condition, a, b)

    def cast(self, name: str, a: Ref, scalar: Kind) -> Ref:
        """Convert each lane."""
        kind = scalar.times(a.kind.lanes)
        return a if kind is a.kind else self.pure(kind, f"{name} {{0}} to {kind}", a)

    def resize(self, a: Ref, scalar: Kind, signed: bool = False) -> Ref:
        if a.number is not None:
            number = to_signed(a.kind.bits, a.number) if signed else a.number
            return constant(scalar.times(a.kind.lanes), number)
        wider = "sext" if signed else "zext"
        return self.cast("trunc" if scalar.bits < a.kind.bits else wider, a, scalar)

    def reinterpret(self, a: Ref, kind: Kind) -> Ref:
        return a if kind is a.kind else self.pure(kind, f"bitcast {{0}} to {kind}", a)

    def intrinsic(self, name: str, *operands: Ref, flag: bool = False) -> Ref:
        """With `flag` it takes a last operand that, being false, leaves no result undefined."""
        given = [*self._alike(*operands), *[constant(I1, 0)] * flag]
        kind = given[0].kind
        return self.pure(kind, self.callee(kind, f"llvm.{name}.{kind.suffix}", given), *given)

    def reduce(self, name: str, a: Ref) -> Ref:
        template = self.callee(a.kind.scalar, f"llvm.vector.reduce.{name}.{a.kind.suffix}", [a])
        return self.pure(a.kind.scalar, template, a)

    def lane(self, a: Ref, index: Ref | int) -> Ref:
        """The index must be in range."""
        if not a.kind.lanes:
            return a
        at = constant(I32, index) if isinstance(index, int) else index
        return self.pure(a.kind.scalar, "extractelement {0}, {1}", a, at)

    def shuffle(self, a: Ref, b: Ref, picks: Sequence[int]) -> Ref:
        if list(picks) == list(range(a.kind.lanes)):
            return a
        kind = a.kind.times(len(picks))
        return self.pure(kind, "shufflevector {0}, {1}, {2}", a, b, each_lane(I32, picks))

    def joined(self, parts: Sequence[Ref]) -> Ref:
        """Vectors of one kind end to end, repeating the last up to a power of two of them."""
        if len(parts) == 1:
            return parts[0]
        half = 1 << (len(parts) - 1).bit_length() - 1
        low, high = parts[:half], [*parts[half:], *[parts[-1]] * (2 * half - len(parts))]
        return self.shuffle(
            self.joined(low), self.joined(high), range(2 * half * low[0].kind.lanes)
        )

    def numbered(self, kind: Kind = I32) -> Ref:
        """Each lane's own number."""
        return each_lane(kind, range(self.lanes))

    def advance(self, pointer: Ref, distance: Ref | int) -> Ref:
        """By a signed number of bytes."""
        distance = constant(I64, distance) if isinstance(distance, int) else distance
        kind = POINTER.times(max(pointer.kind.lanes, distance.kind.lanes))
        if distance.number == 0 and kind is pointer.kind:
            return pointer
        return self.pure(kind, "getelementptr i8, {0}, {1}", pointer, distance)

    def fixed(self, kind: Kind, pointer: Ref) -> Ref:
        """A load of what never changes, from a place that is always there."""
        return self.pure(kind, f"load {kind}, {{0}}, align 1", pointer)

    def load(self, kind: Kind, pointer: Ref, volatile: bool = False) -> Ref:
        return self.read(kind, f"load{' volatile' * volatile} {kind}, {{0}}, align 1", pointer)

    def store(self, pointer: Ref, value: Ref, volatile: bool = False) -> None:
        self.do(f"store{' volatile' * volatile} {{0}}, {{1}}, align 1", value, pointer)

    def gather(self, scalar: Kind, pointers: Ref, mask: Ref) -> Ref:
        """Lanes outside the mask get zero."""
        kind = scalar.times(self.lanes)
        operands = [pointers, constant(I32, 1), self.spread(mask), constant(kind, 0)]
        name = f"llvm.masked.gather.{kind.suffix}.{pointers.kind.suffix}"
        return self.read(kind, self.callee(kind, name, operands), *operands)

    # Masks. One that is a scalar is true of all lanes or of none.

    def bits(self, mask: Ref) -> Ref:
        return self.reinterpret(self.spread(mask), integer(self.lanes))

    def any(self, mask: Ref) -> Ref:
        return self.compare("ne", self.bits(mask), 0) if mask.kind.lanes else mask

    def all(self, mask: Ref) -> Ref:
        if mask.number == 1:
            return TRUE
        return self.compare("eq", self.bits(mask), -1) if mask.kind.lanes else mask

    def both(self, a: Ref, b: Ref) -> Ref:
        return self.binary("and", a, b)

    def invert(self, a: Ref) -> Ref:
        return self.binary("xor", a, -1)

    def first_lane(self, mask: Ref) -> Ref:
        """The number of the first lane in a mask; 0 if it is empty."""
        if mask.number == 1:
            return constant(I32, 0)
        found = self.resize(self.intrinsic("cttz", self.bits(mask), flag=True), I32)
        return self.binary("and", found, self.lanes - 1)

    @contextmanager
    def for_each_lane(self, mask: Ref) -> Iterator[Ref]:
        """A loop over the numbers of the lanes in a mask."""
        bits = self.resize(self.bits(mask), integer(max(self.lanes, 32)))
        left, header, done = self.slot(bits.kind), self.new_label("lane"), self.new_label("done")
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
        copy = self.allocate(vector.kind)
        self.store(copy, vector)
        return copy

    def each_of(self, offsets: Ref) -> Iterator[Ref]:
        """Unsigned offsets as scalars. Reading them back from memory beats extracting them."""
        copy, kind = self.laid_out(self.spread(offsets)), offsets.kind.scalar
        for lane in range(self.lanes):
            yield self.resize(self.load(kind, self.advance(copy, lane * kind.size), True), I64)

    def from_lanes(self, kind: Kind, scalars: Iterable[Ref]) -> Ref:
        vector = Ref(kind.times(self.lanes), "poison")
        for lane, scalar in enumerate(scalars):
            vector = self.pure(
                vector.kind, f"insertelement {{0}}, {{1}}, i32 {lane}", vector, scalar
            )
        return vector

    def prefetch(self, pointer: Ref) -> None:
        given = [pointer, *[constant(I32, each) for each in _READ_INTO_SECOND_LEVEL]]
        self.do(self.callee(VOID, "llvm.prefetch.p0", given), *given)

    def lane_at(self, copy: Ref, scalar: Kind, lane: Ref) -> Ref:
        return self.advance(copy, self.binary("mul", lane, scalar.size))
