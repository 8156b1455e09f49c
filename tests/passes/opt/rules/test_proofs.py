import itertools
import math
import re

import pytest
import z3
from support.example import ROOT

from shadir.ir import ops
from shadir.ir.arithmetic import bits_to_float, float_to_bits, to_signed
from shadir.ir.floats import (
    APPROXIMATE,
    CONTRACT,
    FINITE,
    KEEP_DENORMALS,
    NO_INF,
    NO_NAN,
    NO_SIGNED_ZERO,
    REASSOCIATE,
)
from shadir.ir.op import APPROXIMATES, SIGNED
from shadir.ir.types import BOOL_KIND, FLOAT_KIND, INT_KIND
from shadir.passes.opt.rules import operators as o
from shadir.passes.opt.rules.index import ALL_RULES
from shadir.passes.opt.rules.terms import Rule, k, m, x, y, z
from shadir.verify.prover import SMALL, WrongRuleError, check_rule
from shadir.verify.prover.meaning import MEANINGS, DeviceModel, Symbolic, is_defined


def listed_as_small():
    page = (ROOT / "docs" / "rules.md").read_text(encoding="utf-8")
    section = page.partition("### Checked at a small width only")[2].partition("\n#")[0]
    return set(re.findall(r"`([a-z0-9-]+)`", section))


@pytest.mark.parametrize("rule", ALL_RULES, ids=lambda rule: rule.name)
def test_rule_holds(rule):
    assert check_rule(rule) != SMALL or rule.name in listed_as_small()


def test_names_are_unique():
    names = [rule.name for rule in ALL_RULES]
    assert len(set(names)) == len(names)
    assert listed_as_small() <= set(names)


WRONG = [
    Rule("overflows", o.slt(x, o.iadd(x, 1)), True),
    Rule("holds-only-for-bytes", o.iand(x, 255), x),
    Rule("shifts-too-far", o.shl(o.shl(x, k), m), o.shl(x, o.iadd(k, m))),
    Rule("adds-a-division", o.isub(x, o.imul(o.udiv(x, y), y)), o.umod(x, y)),
    Rule("forgets-nan", o.not_(o.flt(x, y)), o.fge(x, y)),
    Rule("forgets-minus-zero", o.fadd(x, 0.0), x, KEEP_DENORMALS),
    Rule("forgets-flushing", o.fmul(x, 1.0), x),
    Rule("forgets-infinity", o.fmul(x, 0.0), 0.0, NO_SIGNED_ZERO),
    Rule("forgets-rounding", o.fadd(o.fadd(x, y), z), o.fadd(x, o.fadd(y, z)), NO_NAN | NO_INF),
    Rule("forgets-precision", o.fdiv(x, 1.0), x, KEEP_DENORMALS),
    Rule("is-not-algebra", o.fsub(o.fmul(x, y), z), o.fma(x, y, z), CONTRACT | APPROXIMATE),
    Rule("hides-a-nan", o.fsub(o.fadd(x, y), y), x, REASSOCIATE | NO_SIGNED_ZERO),
    Rule("wrong-order", o.matrix_times_matrix(x, y), o.matrix_times_matrix(y, x), APPROXIMATE),
    Rule("holds-up-to-16-bits", o.umod(o.umod(o.iand(x, 0xFFFF), y), y), o.umod(x, y)),
    Rule("holds-at-other-widths", o.iand(x, 0xFFFF), x, width=32),
    Rule("wrong-for-seven", o.fdiv(x, k), x, APPROXIMATE, when=o.feq(k, 7.0)),
    Rule("is-never-tried", o.fdiv(x, k), x, APPROXIMATE, when=o.feq(o.fadd(k, k), 14.0)),
    Rule("asks-of-a-variable", o.udiv(x, y), x, when=o.ieq(y, 1)),
    Rule("forgets-a-flushed-negation", o.fadd(x, o.fneg(y)), o.fsub(x, y)),
    Rule(
        "forgets-the-order-of-zeros",
        o.select(o.flt(y, x), y, x),
        o.nmin(x, y),
        NO_NAN | KEEP_DENORMALS,
    ),
    Rule("spreads-poison", o.select(x, y, False), o.and_(x, y)),
    Rule(
        "distributes",
        o.fadd(o.fmul(x, y), o.fmul(x, z)),
        o.fmul(x, o.fadd(y, z)),
        REASSOCIATE | FINITE,
    ),
    Rule("merges-roundings", o.sqrt(o.dot(x, x)), o.length(x), APPROXIMATE | CONTRACT),
    Rule("grows", o.ineg(x), o.iadd(o.inot(x), 1)),
    Rule("mixes-kinds", o.iadd(x, 0), False),
    Rule("invents-a-variable", o.isub(x, x), o.isub(y, y)),
]


@pytest.mark.parametrize("rule", WRONG, ids=lambda rule: rule.name)
def test_a_wrong_rule_fails(rule):
    with pytest.raises(WrongRuleError, match=rule.name):
        check_rule(rule)


DEVICE = DeviceModel(8, 32)
SAMPLES = {
    BOOL_KIND: [False, True],
    INT_KIND: [0, 1, 3, 7, 8, 127, 128, 250, 255],
    FLOAT_KIND: [0.0, -0.0, 1.0, -2.5, 0.375, math.inf, math.nan],
}


def as_python(value):
    if z3.is_bool(value):
        return z3.is_true(value)
    if z3.is_bv(value):
        return value.as_long()
    if value.isNaN():
        return math.nan
    return bits_to_float(32, z3.simplify(z3.fpToIEEEBV(value)).as_long())


def computed(op, operands):
    """What the op table gives, wrapped or rounded as the folder would."""
    if op.operand_kinds[0] == INT_KIND and op.traits & SIGNED:
        operands = [to_signed(8, each) for each in operands]
    try:
        result = op.compute(32 if op.operand_kinds[0] == FLOAT_KIND else 8, *operands)
    except (ArithmeticError, ValueError):
        return None
    if result is None or op.result_kind == BOOL_KIND:
        return result
    return (
        result % 256 if op.result_kind == INT_KIND else bits_to_float(32, float_to_bits(32, result))
    )


@pytest.mark.parametrize("op", [op for op in MEANINGS if op.operand_kinds], ids=lambda op: op.name)
def test_the_prover_agrees_with_the_op_table(op):
    cases = list(itertools.product(*[SAMPLES[kind] for kind in op.operand_kinds]))
    compared = 0
    for operands in cases[:: 1 + len(cases) // 80]:
        expected = computed(op, operands)
        terms = [DEVICE.number(each) for each in operands]
        defined = z3.is_true(z3.simplify(is_defined(DEVICE, op, terms)))
        if op.operand_kinds[0] != FLOAT_KIND or not defined:
            assert defined == (expected is not None), operands
        if expected is not None:
            actual = as_python(z3.simplify(MEANINGS[op](DEVICE, *terms)))
            if op.definition and op.traits & APPROXIMATES:  # z3 rounds at each step.
                assert actual == pytest.approx(expected, rel=1e-6, nan_ok=True), operands
            else:
                assert repr(actual) == repr(expected), operands
            compared += 1
    assert compared


@pytest.mark.parametrize("op", [ops.CROSS, ops.REFLECT, ops.FACE_FORWARD], ids=lambda op: op.name)
def test_a_definition_on_vectors_gives_terms_too(op):
    vectors = [[1.0, -2.5, 3.0], [0.5, 4.0, -1.0], [2.0, 0.25, 1.0]][: len(op.signature.operands)]
    result = op.definition(*[[Symbolic(DEVICE, DEVICE.number(x)) for x in v] for v in vectors])
    assert [as_python(z3.simplify(each.term)) for each in result] == op.compute(32, *vectors)


def test_the_prover_reads_scale_as_the_op_table_does():
    term = z3.simplify(MEANINGS[ops.SCALE](DEVICE, DEVICE.number(-2.5), DEVICE.number(3.0)))
    assert [as_python(term)] * 2 == ops.SCALE.compute(32, [-2.5] * 2, 3.0)
