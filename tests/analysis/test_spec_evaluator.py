"""The evaluator of specialisation constants, against the interpreter's own definitions of ops."""

import math
from itertools import product

import numpy as np
import pytest

from shadir.analysis.spec_constants import SpecEvaluator, fold
from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.decorations import Decoration
from shadir.ir.op import pass_through
from shadir.ir.shader import Shader
from shadir.ir.types import BOOL, F32, U32
from shadir.ir.values import HOLE, Constant, Declaration
from shadir.run.interpreter.componentwise import handler_for
from shadir.run.interpreter.lanes import Lanes

F16 = types.floating(16)
EDGES = {
    U32: np.array([0, 1, 7, 32, 2**24 + 1, 2**31, 2**32 - 1], np.uint32),
    F32: np.array([0, -0.0, 0.1, -3, 65519, 3e38, 1e-40, 6.1e-5, math.inf, math.nan], np.float32),
    BOOL: np.array([False, True]),
    F16: np.zeros(1, np.float16),
}
OPERATIONS = [
    *[(op, [U32, U32], U32) for op in (ops.IADD, ops.UDIV, ops.SDIV, ops.SMOD, ops.SHL, ops.SSHR)],
    *[(op, [F32, F32], F32) for op in (ops.FADD, ops.FSUB, ops.FMUL, ops.FDIV, ops.FREM, ops.FMOD)],
    *[(op, [F32], F32) for op in (ops.FNEG, ops.QUANTIZE)],
    *[(op, [F32], U32) for op in (ops.F2U, ops.F2S)],
    *[(op, [U32], F32) for op in (ops.U2F, ops.S2F)],
    (ops.F2F, [F32], F16),
    (ops.SLT, [U32, U32], BOOL),
    (ops.AND, [BOOL, BOOL], BOOL),
]


def operation(op, type, *operands, literals=()):
    words = (op.opcode, *[HOLE] * len(operands), *literals)
    return Declaration(pass_through(spv.Op.SpecConstantOp), type, list(operands), words)


def composite(type, *parts):
    return Declaration(pass_through(spv.Op.SpecConstantComposite), type, list(parts), ())


def spec_constant(number, default):
    made = Declaration(pass_through(spv.Op.SpecConstant), U32, [], (default,))
    made.decorations = (Decoration(spv.Decoration.SpecId, (number,)),)
    return made


def bits(number):
    return int(number.view(f"u{number.itemsize}"))


@pytest.mark.parametrize(("op", "sources", "type"), OPERATIONS, ids=repr)
def test_it_has_a_value_wherever_the_interpreter_has(op, sources, type):
    shader = Shader()
    for row in product(*[EDGES[each] for each in sources]):
        operands = [shader.constants.scalar(t, bits(x)) for t, x in zip(sources, row, strict=True)]
        found = SpecEvaluator(shader).value(operation(op, type, *operands))
        with np.errstate(all="ignore"):
            wanted = handler_for(op, EDGES[type].dtype)(*[Lanes(x.reshape(1, 1)) for x in row])
        assert (found.op is ops.UNDEF) == wanted.undefined.item(), row
        if np.isnan(number := wanted.data[0, 0]):
            assert found.op is ops.UNDEF or math.isnan(found.real), row
        elif isinstance(found, Constant):
            assert found.bits == bits(number), row


def test_an_undefined_component_leaves_the_others():
    shader, pair = Shader(), types.vector(U32, 2)
    a, b = spec_constant(0, 6), spec_constant(1, 2)
    quotient = operation(ops.UDIV, pair, composite(pair, a, a), composite(pair, a, b))
    evaluator = SpecEvaluator(shader, {1: 0})
    one, undefined = evaluator.value(quotient).operands
    assert (one.bits, undefined.op) == (1, ops.UNDEF)
    masked = operation(ops.IAND, pair, quotient, composite(pair, a, b))
    assert evaluator.value(masked).is_null


def test_it_evaluates_long_and_specialised_arrays_that_folding_leaves():
    shader, length = Shader(), spec_constant(0, 2)
    pool = shader.constants
    for array in (types.array(U32, 40), pool.spec_array(U32, length)):
        inserted = operation(
            ops.INSERT, array, pool.integer(U32, 9), pool.null(array), literals=[30]
        )
        assert fold(pool, inserted, 0) is None
        extracted = operation(ops.EXTRACT, U32, inserted, literals=[30])
        assert SpecEvaluator(shader, {0: 40}).integer(extracted) == 9
    assert SpecEvaluator(shader).value(extracted).op is ops.UNDEF


def test_a_long_chain_needs_no_recursion():
    shader, total = Shader(), spec_constant(0, 0)
    for _ in range(3000):
        total = operation(ops.IADD, U32, total, shader.constants.integer(U32, 1))
    assert SpecEvaluator(shader, {0: 5}).integer(total) == 3005
