"""OpenCL.std in the interpreter, at the edges where implementations go wrong."""

from math import inf, nan

import numpy as np
import pytest

from shadir.grammar import names, spv
from shadir.ir import types
from shadir.ir.layouts import Declared
from shadir.ir.op import pass_through
from shadir.ir.values import Value
from shadir.run.interpreter.lanes import Lanes
from shadir.run.interpreter.opencl import conversions, memory, values
from shadir.run.layout import Layouts


def call(name, dtype, *operands):
    """Python's floats take the type that is named, and its integers too unless that is a float."""
    dtype = np.dtype(dtype)
    held = np.dtype(f"u{dtype.itemsize}") if dtype.kind == "i" else dtype
    lanes = []
    for operand in operands:
        is_count = dtype.kind == "f" and isinstance(operand, int)
        array = np.array(operand, np.int32 if is_count else dtype).reshape(-1, 1)
        lanes.append(Lanes(array.view(np.uint32 if is_count else held)))
    with np.errstate(all="ignore"):
        results = values.function_named(name)(lanes)
        results = results if isinstance(results, tuple) else [results]
        return np.concatenate([each.astype(dtype).ravel() for each in results])


@pytest.mark.parametrize(
    ("name", "dtype", "operands", "expected"),
    [
        ("s_add_sat", "i8", [2**63 - 2, 5], 2**63 - 1),
        ("u_sub_sat", "u1", [3, 5], 0),
        ("s_mad_sat", "i4", [2**16, -(2**16), 7], -(2**31)),
        ("u_mul_hi", "u8", [2**64 - 1, 2**64 - 1], 2**64 - 2),
        ("s_mul_hi", "i8", [-1, 1], -1),
        ("s_hadd", "i1", [-128, -127], -128),
        ("u_rhadd", "u8", [2**64 - 1, 2**64 - 2], 2**64 - 1),
        ("s_abs_diff", "i1", [-128, 127], -1),
        ("s_mul24", "i4", [-3, 5], -15),
        ("rotate", "u1", [0x81, 9], 3),
        ("rotate", "u8", [5, 64], 5),
        ("clz", "u2", [0], 16),
        ("ctz", "u8", [2**40], 40),
        ("round", "f4", [[0.5, -2.5, 0.49999997]], [1, -3, 0]),
        ("sinpi", "f4", [[1e30, -2.0, 1.5]], [0.0, -0.0, -1]),
        ("cospi", "f8", [[0.5, -1.5, 3.0]], [0.0, 0.0, -1]),
        ("tanpi", "f4", [[0.5, 1.5, 1.0]], [inf, -inf, -0.0]),
        ("powr", "f4", [[-1.0, 0.0, 1.0, 2.0], [2.0, 0.0, inf, 3.0]], [nan, nan, nan, 8]),
        ("rootn", "f4", [[-8.0, -0.0], -3], [-0.5, -inf]),
        ("pown", "f4", [[-2.0, 0.5], -3], [-0.125, 8]),
        ("tgamma", "f4", [[-0.0, -1.0, 5.0, 200.0]], [-inf, nan, 24, inf]),
        ("ilogb", "f8", [[0.0, 5e-324, inf, 10.0]], [-(2**31), -1074, 2**31 - 1, 3]),
        ("fract", "f4", [[-1e-30, -inf]], [1 - 2**-24, -0.0, -1, -inf]),
        ("remquo", "f4", [-7.0, 2.0], [1, -4]),
        ("maxmag", "f4", [[-3.0, nan, -1.0], [2.0, 1.0, 1.0]], [-3, 1, 1]),
        ("fma", "f8", [1 + 2**-52, 1 - 2**-52, -1.0], -(2**-104)),
        # Rounded through a double, this would fall on a tie and go to the even side.
        ("fma", "f4", [1 + 2**-12, 1 + 2**-12, 2**-80], 1 + 2**-11 + 2**-23),
        ("length", "f8", [[3e300, 4e300]], 5e300),
        ("normalize", "f4", [[-inf, 2.0]], [-1, 0]),
        ("cross", "f4", [[1.0, 0, 0, 9], [0.0, 1, 0, 9]], [0, 0, 1, 0]),
    ],
)
def test_edges(name, dtype, operands, expected):
    result, expected = call(name, dtype, *operands), np.array(expected, dtype).ravel()
    np.testing.assert_array_equal(result, expected)
    assert (np.signbit(result) == np.signbit(expected))[expected == 0].all()


@pytest.mark.parametrize(("mode", "steps"), list(enumerate([[0, 0], [-1, 1], [0, 1], [-1, 0]])))
def test_a_long_rounds_in_each_direction(mode, steps):
    rounded = conversions.to_float(np.array([2**60 - 1, 1 - 2**60]), np.dtype("f4"), mode)
    assert rounded.tolist() == [2**60 + steps[0] * 2**36, steps[1] * 2**36 - 2**60]


def test_only_printf_is_missing():
    instr = Value(pass_through(0), types.F32, [], (), False)
    missing = [
        name
        for name in names(spv.OpenCl).values()
        if name not in memory.FACTORIES
        and values.handler_of(name, instr, Layouts(Declared())) is None
    ]
    assert missing == ["printf"]
