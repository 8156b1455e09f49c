"""What can be said of an integer without knowing it: its bounds, and the bits that it may have.

A boolean is an integer of width 1. `result_range` gives an op's range from its operands' ranges.
"""

from __future__ import annotations

from typing import Final

from shadir.ir import ops
from shadir.ir.op import Op


class Range:
    """Bounds on one number, both as unsigned (`low`, `high`) and as signed (`least`, `most`).

    `ones` has every bit that may be set. Each of the three views is tightened by the others.
    """

    def __init__(self, width: int, low: int, high: int, least: int, most: int, ones: int) -> None:
        half = 1 << (width - 1)
        if least >= 0:
            low, high = max(low, least), min(high, most)
        elif most < 0:
            low, high = max(low, least + 2 * half), min(high, most + 2 * half)
        high = min(high, ones)
        if high < half:
            least, most = max(least, low), min(most, high)
        elif low >= half:
            least, most = max(least, low - 2 * half), min(most, high - 2 * half)
        self.width = width
        self.low = low
        self.high = high
        self.least = least
        self.most = most
        self.ones = ones & ((1 << high.bit_length()) - 1)

    @property
    def is_empty(self) -> bool:
        """Only in code that never runs."""
        return self.low > self.high or self.least > self.most

    def meet(self, other: Range) -> Range:
        """What is in both ranges."""
        low, high = max(self.low, other.low), min(self.high, other.high)
        least, most = max(self.least, other.least), min(self.most, other.most)
        return Range(self.width, low, high, least, most, self.ones & other.ones)

    def join(self, other: Range) -> Range:
        """What is in either range."""
        low, high = min(self.low, other.low), max(self.high, other.high)
        least, most = min(self.least, other.least), max(self.most, other.most)
        return Range(self.width, low, high, least, most, self.ones | other.ones)


def unsigned(width: int, low: int, high: int, ones: int = -1) -> Range:
    half = 1 << (width - 1)
    return Range(width, low, high, -half, half - 1, ones & (2 * half - 1))


def signed(width: int, least: int, most: int) -> Range:
    top = (1 << width) - 1
    return Range(width, 0, top, least, most, top)


def exactly(width: int, bits: int) -> Range:
    return unsigned(width, bits, bits, bits)


ANY: Final = {width: unsigned(width, 0, (1 << width) - 1) for width in (1, 8, 16, 32, 64)}

# Each ordering as `a < b` or `a <= b`: whether it is signed, swaps its operands, and is strict.
ORDERINGS: Final = {
    ops.ULT: (False, False, True),
    ops.ULE: (False, False, False),
    ops.UGT: (False, True, True),
    ops.UGE: (False, True, False),
    ops.SLT: (True, False, True),
    ops.SLE: (True, False, False),
    ops.SGT: (True, True, True),
    ops.SGE: (True, True, False),
}


def result_range(op: Op, a: Range, b: Range) -> Range | None:
    """The range of a binary op on integers or booleans, or None if nothing can be said."""
    if op is ops.IADD or op is ops.ISUB or op is ops.IMUL:
        return _arithmetic(op, a, b)
    if op in ORDERINGS or op is ops.IEQ or op is ops.INE:
        truth = _decide(op, a, b)
        return None if truth is None else exactly(1, 1 if truth else 0)
    return _bitwise(op, a, b) or _limiting(op, a, b)


def _arithmetic(op: Op, a: Range, b: Range) -> Range:
    if op is ops.IADD:
        low, high, least, most = a.low + b.low, a.high + b.high, a.least + b.least, a.most + b.most
    elif op is ops.ISUB:
        low, high, least, most = a.low - b.high, a.high - b.low, a.least - b.most, a.most - b.least
    else:
        corners = [a.least * b.least, a.least * b.most, a.most * b.least, a.most * b.most]
        low, high, least, most = a.low * b.low, a.high * b.high, min(corners), max(corners)
    whole = ANY[a.width]
    # A bound holds only if no result wraps.
    if low < 0 or high > whole.high:
        low, high = 0, whole.high
    if least < whole.least or most > whole.most:
        least, most = whole.least, whole.most
    # The zeros at the low end stay, wrap or not.
    either = a.ones | b.ones
    lowest = (a.ones & -a.ones) * (b.ones & -b.ones) if op is ops.IMUL else either & -either
    return Range(a.width, low, high, least, most, -lowest & whole.ones)


def _bitwise(op: Op, a: Range, b: Range) -> Range | None:
    width, top = a.width, ANY[a.width].high
    if op is ops.IAND or op is ops.AND:
        return unsigned(
            width, a.low & b.low if width == 1 else 0, min(a.high, b.high), a.ones & b.ones
        )
    if op is ops.IOR or op is ops.OR:
        return unsigned(width, max(a.low, b.low), top, a.ones | b.ones)
    if op is ops.IXOR:
        return unsigned(width, 0, top, a.ones | b.ones)
    if b.high >= width:
        return None
    if op is ops.USHR or (op is ops.SSHR and a.least >= 0):
        return unsigned(
            width, a.low >> b.high, a.high >> b.low, a.ones >> b.low if b.low == b.high else -1
        )
    if op is ops.SHL and b.low == b.high:
        return _arithmetic(ops.IMUL, a, exactly(width, 1 << b.low)).meet(
            unsigned(width, 0, top, a.ones << b.low)
        )
    return None


def _limiting(op: Op, a: Range, b: Range) -> Range | None:
    width = a.width
    if op is ops.UMIN:
        return unsigned(width, min(a.low, b.low), min(a.high, b.high))
    if op is ops.UMAX:
        return unsigned(width, max(a.low, b.low), max(a.high, b.high))
    if op is ops.SMIN:
        return signed(width, min(a.least, b.least), min(a.most, b.most))
    if op is ops.SMAX:
        return signed(width, max(a.least, b.least), max(a.most, b.most))
    natural = a.least >= 0 and b.least >= 0
    if b.low == 0:
        return None
    if op is ops.UDIV or (op is ops.SDIV and natural):
        return unsigned(width, a.low // b.high, a.high // b.low)
    if op is ops.UMOD or ((op is ops.SMOD or op is ops.SREM) and natural):
        return unsigned(width, 0, min(a.high, b.high - 1))
    return None


def _decide(op: Op, a: Range, b: Range) -> bool | None:
    if op is ops.IEQ or op is ops.INE:
        if a.meet(b).is_empty:
            return op is ops.INE
        return op is ops.IEQ if a.low == a.high == b.low == b.high else None
    is_signed, swaps, strict = ORDERINGS[op]
    if swaps:
        a, b = b, a
    gap = 1 if strict else 0
    if (a.most + gap <= b.least) if is_signed else (a.high + gap <= b.low):
        return True
    if (a.least + gap > b.most) if is_signed else (a.low + gap > b.high):
        return False
    return None


def implied_ranges(op: Op, truth: bool, a: Range, b: Range) -> tuple[Range, Range]:
    """The ranges of a comparison's operands, given how it came out."""
    if op is ops.IEQ or op is ops.INE:
        return (a.meet(b), a.meet(b)) if truth == (op is ops.IEQ) else (_less(a, b), _less(b, a))
    is_signed, swaps, strict = ORDERINGS[op]
    flipped = swaps == truth
    lower, upper = (b, a) if flipped else (a, b)
    gap = 1 if strict == truth else 0
    if is_signed:
        below = signed(a.width, lower.least, upper.most - gap)
        above = signed(a.width, lower.least + gap, upper.most)
    else:
        below = unsigned(a.width, lower.low, upper.high - gap)
        above = unsigned(a.width, lower.low + gap, upper.high)
    return (a.meet(above), b.meet(below)) if flipped else (a.meet(below), b.meet(above))


def _less(whole: Range, hole: Range) -> Range:
    """A range less one number, which tells only if that is at one of its ends."""
    if hole.low != hole.high:
        return whole
    low = whole.low + 1 if whole.low == hole.low else whole.low
    high = whole.high - 1 if whole.high == hole.low else whole.high
    return whole.meet(unsigned(whole.width, low, high))


def returned_operand(op: Op, a: Range, b: Range) -> int:
    """Which operand a binary op is sure to give unchanged, or -1."""
    if op is ops.UMIN or op is ops.UMAX:
        smaller = 0 if a.high <= b.low else 1 if b.high <= a.low else -1
    elif op is ops.SMIN or op is ops.SMAX:
        smaller = 0 if a.most <= b.least else 1 if b.most <= a.least else -1
    elif op is ops.IAND or op is ops.AND:
        return 0 if _masks_nothing(b, a) else 1 if _masks_nothing(a, b) else -1
    elif op is ops.UMOD or ((op is ops.SMOD or op is ops.SREM) and b.least >= 0):
        return 0 if a.high < b.low else -1
    else:
        return -1
    return 1 - smaller if smaller >= 0 and (op is ops.UMAX or op is ops.SMAX) else smaller


def _masks_nothing(mask: Range, value: Range) -> bool:
    return mask.low == mask.high and value.ones & ~mask.low == 0


def clamped(op: Op, value: Range, low: Range, high: Range) -> tuple[Range | None, int]:
    """The range of `uclamp` or `sclamp`, and 0 if it is sure to give its operand, else -1."""
    if op is ops.UCLAMP:
        inside = low.high <= value.low and value.high <= high.low
        bounds = unsigned(value.width, low.low, high.high) if low.high <= high.low else None
    else:
        inside = low.most <= value.least and value.most <= high.least
        bounds = signed(value.width, low.least, high.most) if low.most <= high.least else None
    return (value, 0) if inside else (bounds, -1)
