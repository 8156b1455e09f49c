"""Double-double arithmetic: a number of about 106 bits, as the unevaluated sum of two doubles."""

from __future__ import annotations

from shadir.ir.edit.numbers import Number, Operand


class DoubleDouble:
    """`high` is the sum, rounded. An infinite operand makes NaN of both parts."""

    def __init__(self, high: Number, low: Operand = 0) -> None:
        self.high, self.low = high, high.like(low)

    def like(self, parts: tuple[float, float]) -> DoubleDouble:
        return DoubleDouble(self.high.like(parts[0]), parts[1])

    def __add__(self, other: DoubleDouble) -> DoubleDouble:
        total = exact_sum(self.high, other.high)
        return exact_sum(total.high, total.low + self.low + other.low)

    def __mul__(self, other: DoubleDouble) -> DoubleDouble:
        product = exact_product(self.high, other.high)
        low = self.high.fused(other.low, self.low.fused(other.high, product.low))
        return exact_sum(product.high, low)


def exact_sum(a: Number, b: Operand) -> DoubleDouble:
    """Knuth's TwoSum."""
    total = a + b
    from_b = total - a
    return DoubleDouble(total, (a - (total - from_b)) + (a.like(b) - from_b))


def exact_product(a: Number, b: Operand) -> DoubleDouble:
    product = a * b
    return DoubleDouble(product, a.fused(b, -product))
