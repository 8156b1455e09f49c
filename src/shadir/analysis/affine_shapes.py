"""Affine shapes: the stride of a value from lane to lane, as whole-function vectorisers track it.

An integer often is the first lane's value plus a constant step for each lane: an index that counts
invocations, and what sums and products make of it. Arithmetic on it can then be done once, on the
first lane, and as an address it names neighbouring places.

A clamp, a remainder or a choice spoils that only near an edge. Such a shape is kept as a guess,
for a back end to test as the code runs.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from shadir.ir import ops, types
from shadir.ir.arithmetic import to_signed
from shadir.ir.op import Op
from shadir.ir.values import Constant, Value

MAX_ALIGNMENT: Final = 1 << 16

Steps = tuple[int, ...]


class AffineShape:
    """`steps` has each lane's distance from the first; it is empty if all are 0, or None if
    nothing is known. They hold for sure if `exact`, and `alignment` then divides the first lane."""

    __slots__ = ("alignment", "exact", "steps", "uniform")

    def __init__(self, steps: Steps | None, exact: bool, alignment: int = 1) -> None:
        self.steps = () if steps and not any(steps) else steps
        self.exact = exact
        self.alignment = min(alignment, MAX_ALIGNMENT) if exact else 1
        self.uniform = exact and not self.steps

    def meet(self, other: AffineShape) -> AffineShape:
        """What holds of a value that has either shape. It is `self` if that says no more."""
        if self.steps != other.steps:
            return VARYING
        if not self.exact or (other.exact and self.alignment <= other.alignment):
            return self
        return other

    @property
    def as_guess(self) -> AffineShape:
        return AffineShape(self.steps, False) if self.exact else self

    @property
    def block(self) -> int:
        """The least power of two for which all lanes are sure to lie in one aligned block, or 0."""
        if not self.exact or min(self.steps or (0,)) < 0:
            return 0
        size = 1 << max(self.steps or (0,)).bit_length()
        return size if size <= self.alignment else 0


UNIFORM: Final = AffineShape((), True)
VARYING: Final = AffineShape(None, False)


def width_of(type: types.Type) -> int:
    """Of an integer or a pointer. Other types have no steps, and get 0."""
    if type.kind == types.INT_KIND:
        return type.width
    return 64 if type.kind == types.POINTER_KIND else 0


def shape_of_constant(value: Value) -> AffineShape:
    if isinstance(value, Constant) and value.type.kind == types.INT_KIND:
        return AffineShape((), True, _alignment(value.bits))
    return UNIFORM


def _alignment(number: int) -> int:
    return number & -number or MAX_ALIGNMENT


def result_shape(instr: Value, operands: list[AffineShape]) -> AffineShape:
    """Of an instruction that acts on each lane alone.

    If the result is exact, its first lane is the instruction applied to the operands' first lanes.
    """
    rule = _RULES.get(instr.op)
    if rule is None and VARYING in operands:
        return VARYING
    if rule is not None and all(each.steps is not None for each in operands):
        shape = rule(instr, *operands) if width_of(instr.operands[-1].type) else None
        if shape is not None:
            return shape
    if instr.op is ops.SELECT and width_of(instr.type) and not operands[0].uniform:
        return _limited(instr, operands[1], operands[2]) or VARYING
    if all(each.uniform for each in operands):
        return UNIFORM
    alike = width_of(instr.type) and all(each.steps == () for each in operands)
    return AffineShape((), False) if alike else VARYING


def _wrapped(instr: Value, steps: list[int]) -> Steps:
    width = width_of(instr.type)
    return tuple([to_signed(width, step & (1 << width) - 1) for step in steps])


def _sum(instr: Value, a: AffineShape, b: AffineShape) -> AffineShape:
    sign, steps = -1 if instr.op is ops.ISUB else 1, a.steps
    if b.steps:
        pairs = zip(a.steps or [0] * len(b.steps), b.steps, strict=True)
        steps = _wrapped(instr, [x + sign * y for x, y in pairs])
    return AffineShape(steps, a.exact and b.exact, min(a.alignment, b.alignment))


def _scaled(instr: Value, a: AffineShape, factor: int) -> AffineShape:
    steps = _wrapped(instr, [step * factor for step in a.steps or ()])
    return AffineShape(steps, a.exact, a.alignment * _alignment(factor))


def _product(instr: Value, a: AffineShape, b: AffineShape) -> AffineShape | None:
    for factor, other in zip(instr.operands, (b, a), strict=True):
        if isinstance(factor, Constant):
            return _scaled(instr, other, factor.bits)
    return AffineShape((), True, a.alignment * b.alignment) if a.uniform and b.uniform else None


def _shift_count(instr: Value) -> int | None:
    count = instr.operands[1]
    return count.bits if isinstance(count, Constant) and count.bits < instr.type.width else None


def _shifted_left(instr: Value, a: AffineShape, b: AffineShape) -> AffineShape | None:
    count = _shift_count(instr)
    if count is not None:
        return _scaled(instr, a, 1 << count)
    return AffineShape((), True, a.alignment) if a.uniform and b.uniform else None


def _divisor(instr: Value) -> int:
    """A positive constant, or 0."""
    divisor = instr.operands[1]
    if instr.op is ops.USHR or instr.op is ops.SSHR:
        count = _shift_count(instr)
        return 0 if count is None else 1 << count
    return max(divisor.signed, 0) if isinstance(divisor, Constant) else 0


def _divides_cleanly(instr: Value, a: AffineShape, divisor: int) -> bool:
    """Whether the first lane and the steps may be divided apart."""
    if not divisor or not a.block or instr.op is ops.SDIV or instr.op is ops.SREM:
        return False
    return a.alignment % divisor == 0 or divisor % a.block == 0


def _quotient(instr: Value, a: AffineShape, b: AffineShape) -> AffineShape | None:
    divisor = _divisor(instr)
    if _divides_cleanly(instr, a, divisor):
        alignment = a.alignment // divisor if a.alignment % divisor == 0 else 1
        return AffineShape(tuple([step // divisor for step in a.steps or ()]), True, alignment)
    if a.steps and b.uniform and (not divisor or divisor > 2 * max(map(abs, a.steps))):
        return AffineShape((), False)
    if a.steps and divisor and not any(step % divisor for step in a.steps):
        return AffineShape(tuple([step // divisor for step in a.steps]), False)
    return None


def _remainder(instr: Value, a: AffineShape, b: AffineShape) -> AffineShape | None:
    divisor = _divisor(instr)
    if _divides_cleanly(instr, a, divisor):
        alignment = a.alignment
        if alignment % divisor:
            alignment = min(alignment, _alignment(divisor))
        return AffineShape(tuple([step % divisor for step in a.steps or ()]), True, alignment)
    if a.steps and b.uniform and (not divisor or divisor > 2 * max(map(abs, a.steps))):
        return a.as_guess
    return None


def _bitwise(instr: Value, a: AffineShape, b: AffineShape) -> AffineShape | None:
    compute, (first, mask) = instr.op.compute, instr.operands
    assert compute is not None
    if isinstance(first, Constant) or (a.uniform and not b.uniform):
        a, b, mask = b, a, first
    if not b.uniform:
        return None
    alignment = (max if instr.op is ops.IAND else min)(a.alignment, b.alignment)
    if a.block and isinstance(mask, Constant):
        lanes = [compute(0, step, mask.bits) for step in a.steps or ()]
        return AffineShape(_wrapped(instr, [lane - lanes[0] for lane in lanes]), True, alignment)
    if a.block and b.alignment >= a.block:
        return AffineShape(() if instr.op is ops.IAND else a.steps, True, alignment)
    return a.as_guess


def _limited(instr: Value, a: AffineShape, b: AffineShape) -> AffineShape | None:
    """Most lanes are taken to lie within their limits."""
    if (a.steps or b.steps) and (a.steps == b.steps or a.uniform or b.uniform):
        return (a if a.steps else b).as_guess
    return None


def _selected(
    instr: Value, condition: AffineShape, a: AffineShape, b: AffineShape
) -> AffineShape | None:
    if not condition.uniform:
        return None
    return a.meet(b) if a.steps == b.steps else _limited(instr, a, b)


def _converted(instr: Value, a: AffineShape) -> AffineShape | None:
    before, after = width_of(instr.operands[0].type), width_of(instr.type)
    if not after or (instr.op is ops.BITCAST and after != before):
        return None
    if after <= before:
        return AffineShape(_wrapped(instr, list(a.steps or ())), a.exact, a.alignment)
    # The narrow number may wrap between two lanes, and the wide one would not.
    return a if 0 < a.block < 1 << before - 1 else a.as_guess


def _below(instr: Value, a: AffineShape, b: AffineShape) -> AffineShape | None:
    """A bound at the edge of a block has all its lanes on one side."""
    if instr.op in (ops.UGT, ops.SGT, ops.ULE, ops.SLE):
        a, b = b, a
    whole = 0 < a.block <= min(b.alignment, 1 << width_of(instr.operands[0].type) - 1)
    return UNIFORM if whole and b.uniform else None


_RULES: Final[dict[Op, Callable[..., AffineShape | None]]] = {
    **dict.fromkeys([ops.IADD, ops.ISUB], _sum),
    ops.INEG: lambda instr, a: _scaled(instr, a, -1),
    ops.IMUL: _product,
    ops.SHL: _shifted_left,
    **dict.fromkeys([ops.UDIV, ops.SDIV, ops.USHR, ops.SSHR], _quotient),
    **dict.fromkeys([ops.UMOD, ops.SREM], _remainder),
    **dict.fromkeys([ops.IAND, ops.IOR, ops.IXOR], _bitwise),
    **dict.fromkeys([ops.UMIN, ops.UMAX, ops.SMIN, ops.SMAX], _limited),
    ops.SELECT: _selected,
    **dict.fromkeys([ops.U2U, ops.S2S, ops.BITCAST, ops.MOV, ops.DEREF_CAST], _converted),
    **dict.fromkeys([ops.PTR_TO_INT, ops.INT_TO_PTR], _converted),
    **dict.fromkeys([ops.ULT, ops.ULE, ops.UGT, ops.UGE], _below),
    **dict.fromkeys([ops.SLT, ops.SLE, ops.SGT, ops.SGE], _below),
}
