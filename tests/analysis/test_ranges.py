"""Whatever `analysis.ranges` says of an op holds for the numbers that the op table computes."""

import random

import pytest

from shadir.analysis import ranges
from shadir.ir import ops
from shadir.ir.arithmetic import to_signed
from shadir.ir.op import SIGNED
from shadir.ir.types import BOOL_KIND, INT_KIND

BINARY = [op for op in ops.ALL if op.operand_kinds in ((INT_KIND,) * 2, (BOOL_KIND,) * 2)]
NEAR_EDGES = [0, 1, 2, 3, 4, 7, 8, 15, 16, 126, 127, 128, 129, 254, 255]


def holds(range, bits):
    in_bounds = range.umin <= bits <= range.umax
    return (
        in_bounds
        and range.smin <= to_signed(range.width, bits) <= range.smax
        and not bits & ~range.mask
    )


def number_in_range(dice, width):
    """A number, and the tightest range around it and up to two others."""
    numbers = [dice.choice([*NEAR_EDGES, dice.randrange(256)]) % (1 << width) for _ in range(3)]
    around = ranges.exactly(width, numbers[0])
    for other in numbers[1 : dice.randint(1, 3)]:
        around = around.join(ranges.exactly(width, other))
    return numbers[0], around


def compute(op, width, *numbers):
    try:
        result = op.compute(
            width, *[to_signed(width, n) if op.traits & SIGNED else n for n in numbers]
        )
    except ZeroDivisionError:
        return None
    return None if result is None else int(result) % (1 << width)


@pytest.mark.parametrize("op", BINARY, ids=lambda op: op.name)
def test_binary(op):
    dice, width = random.Random(op.name), 8 if op.operand_kinds[0] == INT_KIND else 1
    for _ in range(600):
        (x, a), (y, b) = number_in_range(dice, width), number_in_range(dice, width)
        result = compute(op, width, x, y)
        if result is None:
            continue
        claimed, kept = ranges.result_range(op, a, b), ranges.returned_operand(op, a, b)
        assert claimed is None or holds(claimed, result), (x, y)
        assert kept < 0 or result == (x, y)[kept], (x, y)
        if op in ranges.ORDERINGS or op in (ops.IEQ, ops.INE):
            a, b = ranges.implied_ranges(op, bool(result), a, b)
            assert holds(a, x), (x, y)
            assert holds(b, y), (x, y)


@pytest.mark.parametrize("op", [ops.UCLAMP, ops.SCLAMP], ids=lambda op: op.name)
def test_clamp(op):
    dice = random.Random(op.name)
    for _ in range(1000):
        numbers, bounds = zip(*[number_in_range(dice, 8) for _ in range(3)], strict=True)
        result = compute(op, 8, *numbers)
        claimed, kept = ranges.clamped(op, *bounds)
        if result is not None:
            assert claimed is None or holds(claimed, result), numbers
            assert kept < 0 or result == numbers[0], numbers
