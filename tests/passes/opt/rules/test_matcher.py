"""Every rule fires on its own pattern, in every operand order, and builds what was proved."""

import itertools

import pytest

from shadir.analysis.constant_folding import evaluate
from shadir.ir import ops, types
from shadir.ir.edit.builder import Builder
from shadir.ir.floats import FloatRules
from shadir.ir.shader import Shader
from shadir.ir.validate.shader import validate
from shadir.passes.opt.rules.index import ALL_RULES, RuleIndex
from shadir.passes.opt.rules.matcher import Matcher
from shadir.passes.opt.rules.terms import NumberTerm, Var, k, m
from shadir.verify.prover.shapes import operand_shapes, typings

SCALARS = {types.BOOL_KIND: types.BOOL, types.INT_KIND: types.U32, types.FLOAT_KIND: types.F32}
EVERY_FREEDOM = -1


class Instance:
    """A function that returns a pattern, with given numbers for its constants."""

    def __init__(self, pattern, shape, numbers, length):
        self.shader = Shader()
        self.length = length
        self.numbers = numbers
        self.function = self.shader.add_function("f", self.type_of(shape))
        self.builder = Builder(self.function)
        self.values = {}
        self.inputs = {}
        self.root = self.build(pattern, shape)
        self.builder.return_(self.root)

    def type_of(self, shape):
        if shape.rank == 2:
            return types.matrix(types.vector(types.F32, 2), 2)
        return types.vector(SCALARS[shape.kind], 2 if shape.rank else self.length)

    def constant(self, type, number, step=0):
        pool = self.shader.constants
        if type.length:
            parts = [
                self.constant(type.element, number - step * i, 2 * step) for i in range(type.length)
            ]
            return pool.composite(type, parts)
        return pool.real(type, number) if type is types.F32 else pool.integer(type, int(number))

    def build(self, term, shape):
        type = self.type_of(shape)
        if isinstance(term, NumberTerm):
            return self.constant(type, term.value)
        if term.is_constant:
            return self.constant(type, self.numbers[term])
        if isinstance(term, Var):
            if term not in self.values:
                self.values[term] = self.function.add_param(type)
                self.inputs[self.values[term]] = self.constant(type, 11 + 3 * term.slot, step=1)
            return self.values[term]
        shapes = operand_shapes(term.op, shape)
        operands = [self.build(*pair) for pair in zip(term.operands, shapes, strict=True)]
        return self.builder.emit(term.op, type, operands)

    def result(self):
        values, pool = dict(self.inputs), self.shader.constants
        *code, last = self.function.instructions()
        for instr in code:
            operands = [values.get(each, each) for each in instr.operands]
            values[instr] = evaluate(pool, instr.op, instr.type, operands, (), EVERY_FREEDOM)
        return numbers_of(values.get(last.operands[0], last.operands[0]))


def numbers_of(constant):
    if constant.operands:
        return [number for part in constant.operands for number in numbers_of(part)]
    return [constant.real if constant.type is types.F32 else constant.bits]


def fires(rule, instance):
    expected = instance.result()
    matcher = Matcher(instance.builder, FloatRules(instance.shader))
    op_rules = RuleIndex([rule]).for_op(instance.root.op)
    assert op_rules.may_match(instance.root)
    result = matcher.rewrite(op_rules, instance.root)
    if result is not None:
        instance.root.replace_with(result)
        validate(instance.shader)
        assert instance.result() == pytest.approx(expected, rel=1e-6)
    return result is not None


@pytest.mark.parametrize("rule", ALL_RULES, ids=lambda rule: rule.name)
def test_rule_fires(rule):
    geometric = any(
        not (term.op.operand_kinds or term.op is ops.SELECT)
        for term in rule.pattern.subterms()
        if term.operands
    )
    lengths = [1] if geometric else [1, 3]
    for (shape, typing), pattern, length in itertools.product(
        typings(rule), rule.pattern.commutations(), lengths
    ):
        choices = [{k: 2, m: 5}]
        if k in typing and typing[k].kind == types.FLOAT_KIND:
            choices.append({k: -2, m: 5})
        assert any(fires(rule, Instance(pattern, shape, numbers, length)) for numbers in choices)
