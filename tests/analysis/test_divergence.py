"""Which values differ among lanes, and where lanes wait for one another."""

import random

import pytest
from support.ir import parse

from shadir.analysis.affine_shapes import (
    UNIFORM,
    VARYING,
    AffineShape,
    result_shape,
    shape_of_constant,
)
from shadir.analysis.divergence import Divergence
from shadir.ir import ops, types
from shadir.ir.arithmetic import to_signed
from shadir.ir.constants import ConstantPool
from shadir.ir.op import SIGNED
from shadir.ir.values import Value

LANES = 4


def analysed(body):
    """What each named value is, when `%i` counts lanes, `%n` is uniform and `%x` varies."""
    function = parse(f"func @f(%i: u32, %n: u32, %x: u32) {{ {body} }}").functions[0]
    given = [AffineShape(tuple(range(LANES)), True, LANES), UNIFORM, VARYING]
    divergence = Divergence(function, dict(zip(function.params, given, strict=True)))
    values = function.instructions()
    values += [param for each in function.constructs() for param in each.merge.params]
    values += [param for each in function.instructions_of(ops.LOOP) for param in each.header.params]
    return {each.name: said(divergence.shape(each)) for each in values if each.name}


def said(shape):
    if shape.steps is None:
        return "varying"
    return (list(shape.steps) or "uniform") if shape.exact else ("likely", list(shape.steps))


def test_arithmetic_on_an_index():
    assert analysed("""
        %a = iadd %i, %n; %b = imul %a, 8; %c = isub %n, %i; %d = isub %a, %i; %e = imul %i, %n
        %row = udiv %i, 12; %pair = ushr %i, 1; %low = ult %i, 8; %edge = ult %i, 6
        %clamped = umin %a, %n; %share = udiv %a, %n; %any = iadd %i, %x""") == {
        "a": [0, 1, 2, 3],
        "b": [0, 8, 16, 24],
        "c": [0, -1, -2, -3],
        "d": "uniform",
        "e": "varying",
        "row": "uniform",
        "pair": [0, 0, 1, 1],
        "low": "uniform",
        "edge": "varying",
        "clamped": ("likely", [0, 1, 2, 3]),
        "share": ("likely", []),
        "any": "varying",
    }


@pytest.mark.parametrize(("tested", "expected"), [("%n", "uniform"), ("%x", "varying")])
def test_constants_that_lanes_bring_by_different_ways(tested, expected):
    body = f"%c = ieq {tested}, 0; %r: u32 = if %c {{ yield 1 }} else {{ yield 2 }}"
    assert analysed(body)["r"] == expected


@pytest.mark.parametrize(("bound", "expected"), [("%n", "uniform"), ("%x", "varying")])
def test_a_counter_is_uniform_inside_a_loop_but_not_after_lanes_leave_apart(bound, expected):
    found = analysed(f"""
        %last: u32 = loop (%k: u32 = 0, %at: u32 = %i) {{
          %done = uge %k, {bound}
          break %k if %done
        }} continuing {{ %j = iadd %k, 1; %on = iadd %at, 64; repeat %j, %on }}""")
    assert (found["k"], found["at"], found["last"]) == ("uniform", [0, 1, 2, 3], expected)


def test_a_uniform_break_parts_lanes_once_some_have_continued():
    found = analysed("""
        %last: u32 = loop (%k: u32 = 0) {
          %skips = ugt %x, %k
          continue if %skips
          %done = uge %k, %n
          break %k if %done
        } continuing { %j = iadd %k, 1; repeat %j }""")
    assert (found["done"], found["last"]) == ("uniform", "varying")


def test_variation_comes_round_the_back_edge():
    found = analysed("""
        loop (%a: u32 = 0, %b: u32 = 0, %c: u32 = 0) {
          %done = uge %a, %n
          break if %done
        } continuing { repeat %b, %c, %x }""")
    assert found["done"] == "varying"


BINARY = "iadd isub imul shl ushr sshr udiv sdiv umod srem iand ior ixor umin smax ult sle ugt sge"


@pytest.mark.parametrize(
    "op", [op for op in ops.ALL if op.name in BINARY.split()], ids=lambda op: op.name
)
def test_an_exact_shape_holds_for_every_first_lane(op):
    """In eight bits, so that numbers often wrap."""
    rng, byte, claims = random.Random(op.name), types.integer(8, False), 0

    def operand():
        if rng.random() < 0.4:
            bits = rng.choice([1, 2, 3, 4, 6, 7, 8, 12, 16, 64, 128, 248, 255])
            constant = ConstantPool().scalar(byte, bits)
            return constant, shape_of_constant(constant), [bits] * LANES
        alignment, stride = 1 << rng.randrange(9), rng.choice([0, 0, 1, 1, 2, 3, 16, 42, -1])
        first, steps = rng.randrange(0, 256, alignment), [n * stride for n in range(LANES)]
        value = Value(ops.PARAM, byte, [], (), False)
        return value, AffineShape(tuple(steps), True, alignment), [(first + n) % 256 for n in steps]

    for _ in range(600):
        values, shapes, lanes = zip(operand(), operand(), strict=True)
        type = types.BOOL if op.result_kind == types.BOOL_KIND else byte
        shape = result_shape(Value(op, type, list(values), (), False), list(shapes))
        lanes = [[to_signed(8, n) if op.traits & SIGNED else n for n in each] for each in lanes]
        try:
            results = [op.compute(8, a, b) % 256 for a, b in zip(*lanes, strict=True)]
        except (ArithmeticError, TypeError, ValueError):
            continue
        if shape.exact:
            claims += 1
            assert results == [(results[0] + step) % 256 for step in shape.steps or [0] * LANES]
            assert results[0] % shape.alignment == 0
    assert claims > 20
