"""Integer ranges and known bits, like LLVM's `ConstantRange` and `KnownBits` in one lattice.

A boolean is an integer of width 1. `result_range` gives an op's range from its operands' ranges.
"""

from __future__ import annotations

from typing import Final

from shadir.ir import ops
from shadir.ir.op import Op


class Range:
    """Bounds on one number, both as unsigned (`umin`, `umax`) and as signed (`smin`, `smax`).

    `mask` has every bit that may be set. Each of the three views is tightened by the others.
    """

    def __init__(self, width: int, umin: int, umax: int, smin: int, smax: int, mask: int) -> None:
        half = 1 << (width - 1)
        if smin >= 0:
            umin, umax = max(umin, smin), min(umax, smax)
        elif smax < 0:
            umin, umax = max(umin, smin + 2 * half), min(umax, smax + 2 * half)
        umax = min(umax, mask)
        if umax < half:
            smin, smax = max(smin, umin), min(smax, umax)
        elif umin >= half:
            smin, smax = max(smin, umin - 2 * half), min(smax, umax - 2 * half)
        self.width = width
        self.umin = umin
        self.umax = umax
        self.smin = smin
        self.smax = smax
        self.mask = mask & ((1 << umax.bit_length()) - 1)

    @property
    def is_empty(self) -> bool:
        """Only in code that never runs."""
        return self.umin > self.umax or self.smin > self.smax

    def meet(self, other: Range) -> Range:
        """What is in both ranges."""
        umin, umax = max(self.umin, other.umin), min(self.umax, other.umax)
        smin, smax = max(self.smin, other.smin), min(self.smax, other.smax)
        return Range(self.width, umin, umax, smin, smax, self.mask & other.mask)

    def join(self, other: Range) -> Range:
        """What is in either range."""
        umin, umax = min(self.umin, other.umin), max(self.umax, other.umax)
        smin, smax = min(self.smin, other.smin), max(self.smax, other.smax)
        return Range(self.width, umin, umax, smin, smax, self.mask | other.mask)


def unsigned(width: int, umin: int, umax: int, mask: int = -1) -> Range:
    half = 1 << (width - 1)
    return Range(width, umin, umax, -half, half - 1, mask & (2 * half - 1))


def signed(width: int, smin: int, smax: int) -> Range:
    top = (1 << width) - 1
    return Range(width, 0, top, smin, smax, top)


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
    return _bitwise(op, a, b) or _min_max_or_division(op, a, b)


def _arithmetic(op: Op, a: Range, b: Range) -> Range:
    if op is ops.IADD:
        umin, umax, smin, smax = a.umin + b.umin, a.umax + b.umax, a.smin + b.smin, a.smax + b.smax
    elif op is ops.ISUB:
        umin, umax, smin, smax = a.umin - b.umax, a.umax - b.umin, a.smin - b.smax, a.smax - b.smin
    else:
        corners = [a.smin * b.smin, a.smin * b.smax, a.smax * b.smin, a.smax * b.smax]
        umin, umax, smin, smax = a.umin * b.umin, a.umax * b.umax, min(corners), max(corners)
    full = ANY[a.width]
    # A bound holds only if no result wraps.
    if umin < 0 or umax > full.umax:
        umin, umax = 0, full.umax
    if smin < full.smin or smax > full.smax:
        smin, smax = full.smin, full.smax
    # The zeros at the low end stay, wrap or not.
    either = a.mask | b.mask
    lowest = (a.mask & -a.mask) * (b.mask & -b.mask) if op is ops.IMUL else either & -either
    return Range(a.width, umin, umax, smin, smax, -lowest & full.mask)


def _bitwise(op: Op, a: Range, b: Range) -> Range | None:
    width, top = a.width, ANY[a.width].umax
    if op is ops.IAND or op is ops.AND:
        return unsigned(
            width, a.umin & b.umin if width == 1 else 0, min(a.umax, b.umax), a.mask & b.mask
        )
    if op is ops.IOR or op is ops.OR:
        return unsigned(width, max(a.umin, b.umin), top, a.mask | b.mask)
    if op is ops.IXOR:
        return unsigned(width, 0, top, a.mask | b.mask)
    if b.umax >= width:
        return None
    if op is ops.USHR or (op is ops.SSHR and a.smin >= 0):
        return unsigned(
            width, a.umin >> b.umax, a.umax >> b.umin, a.mask >> b.umin if b.umin == b.umax else -1
        )
    if op is ops.SHL and b.umin == b.umax:
        return _arithmetic(ops.IMUL, a, exactly(width, 1 << b.umin)).meet(
            unsigned(width, 0, top, a.mask << b.umin)
        )
    return None


def _min_max_or_division(op: Op, a: Range, b: Range) -> Range | None:
    width = a.width
    if op is ops.UMIN:
        return unsigned(width, min(a.umin, b.umin), min(a.umax, b.umax))
    if op is ops.UMAX:
        return unsigned(width, max(a.umin, b.umin), max(a.umax, b.umax))
    if op is ops.SMIN:
        return signed(width, min(a.smin, b.smin), min(a.smax, b.smax))
    if op is ops.SMAX:
        return signed(width, max(a.smin, b.smin), max(a.smax, b.smax))
    natural = a.smin >= 0 and b.smin >= 0
    if b.umin == 0:
        return None
    if op is ops.UDIV or (op is ops.SDIV and natural):
        return unsigned(width, a.umin // b.umax, a.umax // b.umin)
    if op is ops.UMOD or ((op is ops.SMOD or op is ops.SREM) and natural):
        return unsigned(width, 0, min(a.umax, b.umax - 1))
    return None


def _decide(op: Op, a: Range, b: Range) -> bool | None:
    if op is ops.IEQ or op is ops.INE:
        if a.meet(b).is_empty:
            return op is ops.INE
        return op is ops.IEQ if a.umin == a.umax == b.umin == b.umax else None
    is_signed, swaps, strict = ORDERINGS[op]
    if swaps:
        a, b = b, a
    gap = 1 if strict else 0
    if (a.smax + gap <= b.smin) if is_signed else (a.umax + gap <= b.umin):
        return True
    if (a.smin + gap > b.smax) if is_signed else (a.umin + gap > b.umax):
        return False
    return None


def implied_ranges(op: Op, truth: bool, a: Range, b: Range) -> tuple[Range, Range]:
    """The ranges of a comparison's operands, given how it came out."""
    if op is ops.IEQ or op is ops.INE:
        if truth == (op is ops.IEQ):
            return a.meet(b), a.meet(b)
        return _excluding(a, b), _excluding(b, a)
    is_signed, swaps, strict = ORDERINGS[op]
    flipped = swaps == truth
    lower, upper = (b, a) if flipped else (a, b)
    gap = 1 if strict == truth else 0
    if is_signed:
        below = signed(a.width, lower.smin, upper.smax - gap)
        above = signed(a.width, lower.smin + gap, upper.smax)
    else:
        below = unsigned(a.width, lower.umin, upper.umax - gap)
        above = unsigned(a.width, lower.umin + gap, upper.umax)
    return (a.meet(above), b.meet(below)) if flipped else (a.meet(below), b.meet(above))


def _excluding(full: Range, hole: Range) -> Range:
    """A range without one number, which narrows it only if that is at one of its ends."""
    if hole.umin != hole.umax:
        return full
    umin = full.umin + 1 if full.umin == hole.umin else full.umin
    umax = full.umax - 1 if full.umax == hole.umin else full.umax
    return full.meet(unsigned(full.width, umin, umax))


def returned_operand(op: Op, a: Range, b: Range) -> int:
    """Which operand a binary op is sure to give unchanged, or -1."""
    if op is ops.UMIN or op is ops.UMAX:
        smaller = 0 if a.umax <= b.umin else 1 if b.umax <= a.umin else -1
    elif op is ops.SMIN or op is ops.SMAX:
        smaller = 0 if a.smax <= b.smin else 1 if b.smax <= a.smin else -1
    elif op is ops.IAND or op is ops.AND:
        return 0 if _masks_nothing(b, a) else 1 if _masks_nothing(a, b) else -1
    elif op is ops.UMOD or ((op is ops.SMOD or op is ops.SREM) and b.smin >= 0):
        return 0 if a.umax < b.umin else -1
    else:
        return -1
    return 1 - smaller if smaller >= 0 and (op is ops.UMAX or op is ops.SMAX) else smaller


def _masks_nothing(other: Range, value: Range) -> bool:
    return other.umin == other.umax and value.mask & ~other.umin == 0


def clamped(op: Op, value: Range, low: Range, high: Range) -> tuple[Range | None, int]:
    """The range of `uclamp` or `sclamp`, and 0 if it is sure to give its operand, else -1."""
    if op is ops.UCLAMP:
        inside = low.umax <= value.umin and value.umax <= high.umin
        bounds = unsigned(value.width, low.umin, high.umax) if low.umax <= high.umin else None
    else:
        inside = low.smax <= value.smin and value.smax <= high.smin
        bounds = signed(value.width, low.smin, high.smax) if low.smax <= high.smin else None
    return (value, 0) if inside else (bounds, -1)
