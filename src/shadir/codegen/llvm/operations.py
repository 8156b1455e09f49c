"""LLVM's operations, on operands that are scalars or vectors alike. A scalar is splatted to fit."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Final

from shadir.codegen.llvm.function import FunctionWriter, Ref, constant, constant_vector
from shadir.codegen.llvm.types import I1, I32, I64, POINTER, LLVMType
from shadir.ir.arithmetic import float_to_bits, to_signed

TRUE: Final = constant(I1, 1)
_FOLDS: Final = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
}


def real(type: LLVMType, number: float) -> Ref:
    return constant(type, float_to_bits(type.bits, number))


class OperationWriter(FunctionWriter):
    def splat(self, ref: Ref, length: int) -> Ref:
        """A scalar as a vector. A vector stays as it is."""
        if ref.type.length:
            return ref
        type = ref.type.times(length)
        if ref.number is not None:
            return constant(type, ref.number)
        first = self.pure(type, f"insertelement {type} poison, {{0}}, i32 0", ref)
        return self.pure(
            type, "shufflevector {0}, {0}, {1}", first, constant(I32.times(type.length), 0)
        )

    def _alike(self, *refs: Ref) -> Sequence[Ref]:
        length, is_mixed = refs[0].type.length, False
        for each in refs:
            if each.type.length != length:
                length, is_mixed = max(length, each.type.length), True
        return [self.splat(each, length) for each in refs] if is_mixed else refs

    def binary(self, name: str, a: Ref, b: Ref | int) -> Ref:
        a, b = self._alike(a, constant(a.type, b) if isinstance(b, int) else b)
        if name not in _FOLDS:
            return self.pure(a.type, name + " {0}, {1.name}", a, b)
        if a.number is not None:
            if b.number is not None:
                return constant(a.type, _FOLDS[name](a.number, b.number))
            if name != "sub":
                a, b = b, a
        if a.each is not None and b.number is not None:
            return constant_vector(a.type.scalar, [_FOLDS[name](each, b.number) for each in a.each])
        neutral = 1 if name == "mul" else (1 << a.type.bits) - 1 if name == "and" else 0
        if b.number == neutral:
            return a
        return self.pure(a.type, name + " {0}, {1.name}", a, b)

    def compare(self, predicate: str, a: Ref, b: Ref | int) -> Ref:
        a, b = self._alike(a, constant(a.type, b) if isinstance(b, int) else b)
        name = "fcmp" if a.type.is_float else "icmp"
        return self.pure(I1.times(a.type.length), f"{name} {predicate} {{0}}, {{1.name}}", a, b)

    def select(self, condition: Ref, a: Ref, b: Ref) -> Ref:
        if condition.number is not None:
            return a if condition.number else b
        _, a, b = self._alike(condition, a, b) if condition.type.length else (a, *self._alike(a, b))
        return self.pure(a.type, "select {0}, {1}, {2}", condition, a, b)

    def cast(self, name: str, a: Ref, scalar: LLVMType) -> Ref:
        """Convert each element."""
        type = scalar.times(a.type.length)
        return a if type is a.type else self.pure(type, f"{name} {{0}} to {type}", a)

    def resize(self, a: Ref, scalar: LLVMType, signed: bool = False) -> Ref:
        if a.number is not None:
            number = to_signed(a.type.bits, a.number) if signed else a.number
            return constant(scalar.times(a.type.length), number)
        whole = a.operands[0] if a.template.startswith("trunc") else a
        if not signed and whole is not a and whole.type.scalar is scalar and a.type.length:
            # LLVM finds this too, but only after it has tried to narrow the vector by shuffles.
            return self.binary("and", whole, (1 << a.type.bits) - 1)
        wider = "sext" if signed else "zext"
        return self.cast("trunc" if scalar.bits < a.type.bits else wider, a, scalar)

    def reinterpret(self, a: Ref, type: LLVMType) -> Ref:
        return a if type is a.type else self.pure(type, f"bitcast {{0}} to {type}", a)

    def intrinsic(self, name: str, *operands: Ref, flag: bool = False) -> Ref:
        """With `flag` it takes a last operand that, being false, leaves no result undefined."""
        given = [*self._alike(*operands), *[constant(I1, 0)] * flag]
        type = given[0].type
        return self.pure(type, self.callee(type, f"llvm.{name}.{type.suffix}", given), *given)

    def reduce(self, name: str, a: Ref) -> Ref:
        template = self.callee(a.type.scalar, f"llvm.vector.reduce.{name}.{a.type.suffix}", [a])
        return self.pure(a.type.scalar, template, a)

    def element(self, a: Ref, index: Ref | int) -> Ref:
        """The index must be in range."""
        if not a.type.length:
            return a
        at = constant(I32, index) if isinstance(index, int) else index
        return self.pure(a.type.scalar, "extractelement {0}, {1}", a, at)

    def shuffle(self, a: Ref, b: Ref, picks: Sequence[int]) -> Ref:
        if list(picks) == list(range(a.type.length)):
            return a
        type = a.type.times(len(picks))
        return self.pure(type, "shufflevector {0}, {1}, {2}", a, b, constant_vector(I32, picks))

    def joined(self, parts: Sequence[Ref]) -> Ref:
        """Vectors of one type end to end, repeating the last up to a power of two of them."""
        if len(parts) == 1:
            return parts[0]
        half = 1 << (len(parts) - 1).bit_length() - 1
        low, high = parts[:half], [*parts[half:], *[parts[-1]] * (2 * half - len(parts))]
        return self.shuffle(
            self.joined(low), self.joined(high), range(2 * half * low[0].type.length)
        )

    def advance(self, pointer: Ref, distance: Ref | int) -> Ref:
        """By a signed number of bytes."""
        distance = constant(I64, distance) if isinstance(distance, int) else distance
        type = POINTER.times(max(pointer.type.length, distance.type.length))
        if distance.number == 0 and type is pointer.type:
            return pointer
        return self.pure(type, "getelementptr i8, {0}, {1}", pointer, distance)

    def fixed(self, type: LLVMType, pointer: Ref) -> Ref:
        """A load of what never changes, from a place that is always there."""
        return self.pure(type, f"load {type}, {{0}}, align 1", pointer)

    def load(self, type: LLVMType, pointer: Ref, volatile: bool = False) -> Ref:
        return self.read(type, f"load{' volatile' * volatile} {type}, {{0}}, align 1", pointer)

    def store(self, pointer: Ref, value: Ref, volatile: bool = False) -> None:
        self.do(f"store{' volatile' * volatile} {{0}}, {{1}}, align 1", value, pointer)

    def both(self, a: Ref, b: Ref) -> Ref:
        return self.binary("and", a, b)

    def invert(self, a: Ref) -> Ref:
        return self.binary("xor", a, -1)
