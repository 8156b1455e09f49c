"""The cost model. These hold for any sensible weights, so that a new fit does not disturb them."""

import pytest
from support.ir import parse

from shadir.analysis.costs import instr_cost, op_cost
from shadir.analysis.estimate import CostEstimate
from shadir.ir import ops, types

F32 = types.F32
VEC4 = types.vector(F32, 4)
MAT4 = types.matrix(VEC4, 4)


def costs(parameters, code):
    [function] = parse(f"func @f({parameters}) {{ {code} }}").functions
    return {instr.name: instr_cost(instr) for instr in function.instructions()}


def frequencies(text):
    estimate = CostEstimate(parse(text))
    return {instr.name: runs for instr, runs in estimate.frequency.items()}


@pytest.mark.parametrize(
    ("op", "result", "first", "additions"),
    [
        (ops.FADD, F32, F32, 1),
        (ops.FMUL, VEC4, VEC4, 4),
        (ops.DOT, F32, VEC4, 4),
        (ops.MATRIX_TIMES_VECTOR, VEC4, MAT4, 16),
        (ops.VECTOR_TIMES_MATRIX, types.vector(F32, 3), VEC4, 12),
        (ops.MATRIX_TIMES_MATRIX, MAT4, MAT4, 64),
        (ops.SHUFFLE, VEC4, VEC4, 0),
        (ops.FNEG, VEC4, VEC4, 0),
    ],
)
def test_components_are_counted(op, result, first, additions):
    assert op_cost(op, result, first) == additions


def test_slow_operations_weigh_more():
    order = [ops.FADD, ops.SQRT, ops.FDIV, ops.POW, ops.ATAN2]
    weights = [op_cost(op, F32, F32) for op in order]
    assert weights == sorted(set(weights))
    assert op_cost(ops.FADD, types.floating(64), types.floating(64)) > 4


def test_operands_can_make_an_instruction_cheaper():
    found = costs(
        "%x: f32, %y: f32, %n: u32, %m: u32",
        """%product = fmul %x, %y; %fused = fadd %product, %y; %sum = fadd %x, %y
           %third = fdiv %x, 3.0; %ratio = fdiv %x, %y
           %shift = udiv %n, 8; %tenth = udiv %n, 10; %any = udiv %n, %m""",
    )
    assert (found["product"], found["fused"], found["sum"]) == (1, 0, 1)
    assert found["third"] < found["ratio"]
    assert found["shift"] < found["tenth"] < found["any"]


def test_frequencies_follow_loops_branches_and_calls():
    found = frequencies("""
        func @inner(%x: f32) -> f32 { %called = sin %x; return %called }
        func @f(%x: f32, %c: bool) {
          %once = call @inner(%x)
          loop (%i: i32 = 0) {
            %end = sge %i, 5; break if %end
            %looped = call @inner(%x)
            if %c { %guarded = cos %x }
          } continuing { %next = iadd %i, 1; repeat %next }
        }""")
    assert (found["once"], found["looped"], found["called"]) == (1, 5, 6)
    assert 2.5 <= found["guarded"] < 5


def test_what_a_driver_folds_is_free():
    text = "%k: f32 = OpSpecConstant #0 [SpecId(0)]\nfunc @f() -> f32 { %s = sin %k; return %s }"
    assert CostEstimate(parse(text)).total() == 0


def test_registers_count_components():
    text = "func @f(%a: f32x4, %b: f32x4, %c: bool) -> f32x4 { %s = fadd %a, %b; return %s }"
    assert CostEstimate(parse(text)).registers() == 8


@pytest.mark.parametrize(("size", "factor"), [("8, 8, 1", 1), ("4, 4, 1", 2), ("1, 1, 1", 32)])
def test_a_small_workgroup_pays_for_its_idle_lanes(size, factor):
    estimate = CostEstimate(
        parse(f"""
            %tile = var Workgroup f32
            entry GLCompute @main () [LocalSize({size})]
            func @main() {{ store %tile, 1.0 }}""")
    )
    assert estimate.overall() == factor * estimate.total() > 0
