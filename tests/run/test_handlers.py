"""The NumPy handlers against the op table."""

import itertools
import math

import numpy as np
import pytest

from shadir.ir import ops, types
from shadir.ir.layouts import Declared
from shadir.ir.op import APPROXIMATES, COMPONENTWISE, SIGNED, STRUCTURE
from shadir.ir.values import Value
from shadir.run.interpreter import dispatch
from shadir.run.interpreter.addresses import DEREFS
from shadir.run.interpreter.lanes import Lanes, dtype_of
from shadir.run.layout import Layouts

LAYOUTS = Layouts(Declared())
FLOATS = [0.0, -0.0, 0.5, -0.75, 1.0, -1.0, 1.5, 2.5, -3.0, 1e-7, 100.25, 6e4, math.inf, math.nan]
CONVERSIONS = (ops.F2U, ops.F2S, ops.S2F, ops.U2F, ops.U2U, ops.S2S, ops.F2F)


def handler(op, result, operands):
    values = [Value(ops.UNDEF, type, [], (), False) for type in operands]
    return dispatch.pure_handler_of(Value(op, result, values, (), False), LAYOUTS)


def scalar(kind, width):
    if kind == types.BOOL_KIND:
        return types.BOOL
    return (
        types.floating(max(width, 16)) if kind == types.FLOAT_KIND else types.integer(width, False)
    )


def samples(type):
    if type is types.BOOL:
        return [False, True]
    if type.kind == types.FLOAT_KIND:
        return FLOATS
    top = 1 << type.width
    return [
        0,
        1,
        2,
        7,
        type.width - 1,
        type.width,
        top // 3,
        top // 2 - 1,
        top // 2,
        top - 7,
        top - 1,
    ]


def by_the_table(op, width, operands):
    try:
        return op.compute(width, *operands)
    except (ArithmeticError, ValueError):
        return None


def signatures(op):
    for width in (32,) if op is ops.QUANTIZE else types.INT_WIDTHS:
        for result_width in types.INT_WIDTHS if op in CONVERSIONS else (width,):
            yield scalar(op.result_kind, result_width), [scalar(k, width) for k in op.operand_kinds]


def fits(op, result, number):
    if op is ops.F2U:
        return 0 <= number < 1 << result.width
    return op is not ops.F2S or -(1 << result.width - 1) <= number < 1 << result.width - 1


@pytest.mark.parametrize(
    "op", [op for op in ops.ALL if op.traits & COMPONENTWISE], ids=lambda op: op.name
)
@np.errstate(all="ignore")
def test_componentwise_kernel_computes_what_its_row_does(op):
    compared = 0
    for result, operands in dict.fromkeys((r, tuple(o)) for r, o in signatures(op)):
        columns = zip(*itertools.product(*map(samples, operands)), strict=True)
        arrays = [
            np.array([c], dtype_of(t, LAYOUTS)) for c, t in zip(columns, operands, strict=True)
        ]
        got = handler(op, result, operands)(*map(Lanes, arrays))
        assert got.data.dtype == dtype_of(result, LAYOUTS)
        if op.traits & SIGNED:
            arrays = [a.view(f"i{a.itemsize}") if a.dtype.kind == "u" else a for a in arrays]
        for lane, given in enumerate(zip(*(a[0].tolist() for a in arrays), strict=True)):
            wanted = by_the_table(op, operands[0].width, given)
            if wanted is not None and not fits(op, result, wanted):
                assert got.undefined[0, lane], given
            elif wanted is not None and wanted == wanted:
                assert not got.undefined[0, lane], given
                assert_same(op, got.data[0, lane], wanted, given)
                compared += 1
    assert compared


def assert_same(op, got, wanted, given):
    if got.dtype.kind == "u":
        assert int(got) == wanted % (1 << 8 * got.itemsize), given
    elif op.traits & APPROXIMATES and got != got.dtype.type(wanted):
        assert got == pytest.approx(wanted, rel=4 * np.finfo(got.dtype).eps, abs=0), given
    else:
        assert got.tobytes() == got.dtype.type(wanted).tobytes(), given


V2, V3 = types.vector(types.F32, 2), types.vector(types.F32, 3)
M23, M32, M33 = types.matrix(V3, 2), types.matrix(V2, 3), types.matrix(V3, 3)
LINEAR = {
    ops.SCALE: (V3, V3, types.F32),
    ops.DOT: (types.F32, V3, V3),
    ops.MATRIX_SCALE: (M23, M23, types.F32),
    ops.VECTOR_TIMES_MATRIX: (V2, V3, M23),
    ops.MATRIX_TIMES_VECTOR: (V3, M23, V2),
    ops.MATRIX_TIMES_MATRIX: (M33, M23, M32),
    ops.OUTER_PRODUCT: (M23, V3, V2),
    ops.TRANSPOSE: (M32, M23),
    ops.LENGTH: (types.F32, V3),
    ops.DISTANCE: (types.F32, V3, V3),
    ops.CROSS: (V3, V3, V3),
    ops.NORMALIZE: (V3, V3),
}


@pytest.mark.parametrize("op", LINEAR, ids=lambda op: op.name)
def test_linear_algebra_computes_what_its_row_does(op):
    result, *operands = LINEAR[op]
    rng = np.random.default_rng(1)
    shapes = {types.F32: (), V2: (2,), V3: (3,), M23: (2, 3), M32: (3, 2)}
    arrays = [rng.random(shapes[type], np.float32) for type in operands]
    got = handler(op, result, operands)(*(Lanes(a.reshape(-1, 1)) for a in arrays))
    wanted = op.compute(32, *(a.tolist() for a in arrays))
    np.testing.assert_allclose(got.data.ravel(), np.ravel(wanted), 1e-6)


def test_every_row_is_executable():
    flow = {ops.CALL, ops.RETURN, ops.UNREACHABLE, ops.DEREF_VAR}
    covered = {*dispatch.PURE_FACTORIES, *dispatch.FACTORIES, *DEREFS, *flow}
    assert [op.name for op in ops.ALL if op not in covered and not op.traits & STRUCTURE] == []
