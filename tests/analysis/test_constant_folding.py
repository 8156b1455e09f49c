"""Every row that computes, folded on random constants, against the interpreter."""

import itertools
import math
import random

import numpy as np
import pytest

from shadir.analysis.constant_folding import evaluate
from shadir.ir import floats, ops, types
from shadir.ir.constants import ConstantPool
from shadir.ir.layouts import Declared
from shadir.ir.op import APPROXIMATES, COMPONENTWISE, TEXTURE
from shadir.ir.typecheck import type_error
from shadir.ir.types import BOOL, F32, I32, U32, Member, StructType, matrix, vector
from shadir.ir.values import Value
from shadir.run.interpreter import dispatch
from shadir.run.interpreter.lanes import Lanes, dtype_of
from shadir.run.layout import Layouts

LAYOUTS = Layouts(Declared())
F16, F64, U8, U64 = *map(types.floating, (16, 64)), *(types.integer(w, False) for w in (8, 64))
V2, V3, V4, UV2 = vector(F32, 2), vector(F32, 3), vector(F32, 4), vector(U32, 2)
PAIRS = [(U8, U8), (U64, U64), (UV2, UV2), (F16, I32), (F64, I32), (F64, F64), (V2, V2), (V2, UV2)]
TYPES = [BOOL, U8, I32, U32, U64, F16, F32, F64, vector(BOOL, 2), UV2, V2, V3, V4]
TYPES += [matrix(V2, 2), matrix(V2, 3), matrix(V3, 2), matrix(V3, 3), matrix(V4, 4)]
TYPES += [StructType().define([Member(each) for each in pair]) for pair in PAIRS]
EVERY_FREEDOM = floats.APPROXIMATE | floats.ROUND_TO_NEAREST
COMPUTING = [op for op in ops.ALL if op.compute]


def instances(op):
    """An instruction for each way to type an op."""
    patterns = op.signature.operands
    for result in [type for type in TYPES if op.signature.result.admits(type, type, type)]:
        choices = [[t for t in TYPES if each.admits(t, result, t)] for each in patterns]
        for chosen in itertools.product(*choices):
            instr = Value(
                op, result, [Value(ops.UNDEF, t, [], (), False) for t in chosen], (), False
            )
            if type_error(instr) is None:
                yield instr


def draw(pool, dice, type):
    if type.length:
        parts = [draw(pool, dice, type.element_type(n)) for n in range(type.length)]
        return pool.composite(type, parts)
    if type.kind == types.FLOAT_KIND:
        special = dice.choice([0.0, -0.0, 1.0, -1.0, 0.5, 2.5, 3.0, math.inf, math.nan])
        return pool.real(type, dice.choice([special, dice.randint(-64, 64) / 16, dice.random()]))
    edge = dice.choice([0, -1, type.width, 1 << max(type.width, 1) - 1])
    number = dice.choice([edge, dice.randrange(8), dice.getrandbits(64)])
    return pool.boolean(number % 2 == 1) if type is BOOL else pool.integer(type, number)


def as_array(pool, constant):
    """As the interpreter holds a value: a row for each scalar."""
    type, dtype = constant.type, dtype_of(constant.type, LAYOUTS)
    if not type.length:
        return np.array([[constant.bits]], f"u{dtype.itemsize}").view(dtype)
    return np.concatenate([as_array(pool, pool.element(constant, n)) for n in range(type.length)])


def interpreted(instr, *operands):
    return dispatch.pure_handler_of(instr, LAYOUTS)(*operands)


def assert_agree(pool, instr, folded, got, given):
    if folded.type.kind == types.STRUCT_KIND:
        for n in (0, 1):
            half = Value(ops.EXTRACT, folded.type.element_type(n), [instr], (n,), False)
            assert_agree(pool, half, pool.element(folded, n), interpreted(half, got), given)
        return
    wanted = as_array(pool, folded)
    assert not got.undefined.any(), given
    if instr.op.traits & APPROXIMATES:
        slack = 16 * np.finfo(wanted.dtype).eps
        np.testing.assert_allclose(wanted, got.data, slack, slack, err_msg=str(given))
    else:
        assert wanted.tobytes() == got.data.tobytes(), given


@pytest.mark.parametrize("op", COMPUTING, ids=lambda op: op.name)
@np.errstate(all="ignore")
def test_a_row_folds_to_what_the_interpreter_gives(op):
    pool, dice, typed, compared = ConstantPool(), random.Random(op.name), list(instances(op)), 0
    for instr in dice.choices(typed, k=150):
        operands = [draw(pool, dice, each.type) for each in instr.operands]
        given = [as_array(pool, each) for each in operands]
        folded = evaluate(pool, op, instr.type, operands, (), EVERY_FREEDOM)
        got = interpreted(instr, *map(Lanes, given))
        if folded is not None:
            assert_agree(pool, instr, folded, got, given)
            compared += 1
        elif op.undefined and op.traits & COMPONENTWISE and instr.type in (U8, U32, I32, U64):
            assert got.undefined.any(), given
    assert compared >= 10


def test_every_pure_row_on_data_folds():
    """Those that only move bits do so without `compute`."""
    moving = "mov relayout construct extract insert shuffle extract_dynamic insert_dynamic select"
    on_handles = "array_length ptr_to_int int_to_ptr sampled_image image_of texel_pointer"
    left = {
        op for op in ops.ALL if op.pure and not (op.compute or op.is_deref or op.traits & TEXTURE)
    }
    assert left == ops.named(f"{moving} bitcast {on_handles}")
