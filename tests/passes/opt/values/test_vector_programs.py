"""Random straight-line vector code keeps its value, and does not grow."""

import random

from shadir.analysis.constant_folding import evaluate
from shadir.ir import ops, types
from shadir.ir.edit.builder import Builder
from shadir.ir.floats import APPROXIMATE, ROUND_TO_NEAREST
from shadir.ir.shader import VERSION_1_0, VERSION_1_4, Shader
from shadir.ir.validate.shader import validate
from shadir.passes import PASSES


class Program:
    """Made from the result downward, so that nearly every instruction is used."""

    def __init__(self, seed):
        self.dice = random.Random(seed)
        self.shader = Shader()
        self.shader.version = self.dice.choice([VERSION_1_0, VERSION_1_4])
        length = self.dice.randint(1, 4)
        self.function = self.shader.add_function("f", types.vector(types.F32, length))
        self.builder = Builder(self.function)
        self.made = [self.function.add_param(types.vector(types.F32, n)) for n in (1, 2, 3, 4, 4)]
        self.favourite = self.dice.choice([ops.FMUL, ops.FSUB, ops.FMAX])
        self.builder.return_(self.value(length, 4))
        self.inputs = {each: self.constant(each.type.components) for each in self.function.params}

    def constant(self, length):
        pool = self.shader.constants
        components = [pool.real(types.F32, self.dice.uniform(0.5, 2)) for _ in range(length)]
        return (
            pool.composite(types.vector(types.F32, length), components)
            if length > 1
            else components[0]
        )

    def value(self, length, depth):
        if depth <= 0 or self.dice.random() < 0.1:
            ready = [each for each in self.made if each.type.components == length]
            return self.dice.choice([*ready, self.constant(length)])
        makers = [self.moved, self.moved, self.computed, self.computed, self.selected]
        self.made.append(self.dice.choice(makers)(length, depth - 1))
        return self.made[-1]

    def moved(self, length, depth):
        dice, builder = self.dice, self.builder
        wide = dice.randint(2, 4)
        if length == 1:
            return builder.extract(self.value(wide, depth), dice.randrange(wide))
        way = dice.randrange(4)
        if way == 0:
            whole = self.value(length, depth)
            return builder.insert(self.value(1, depth), whole, dice.randrange(length))
        if way == 1:
            first = dice.randint(1, length - 1)
            parts = [
                self.value(first, depth),
                *(self.value(1, depth) for _ in range(length - first)),
            ]
            return builder.construct(
                *parts[:: dice.choice([1, -1])], type=types.vector(types.F32, length)
            )
        if way == 2:
            whole = self.value(4, depth)
            return builder.shuffle(whole, whole, *range(length))
        picks = tuple(dice.randrange(wide + 2) for _ in range(length))
        return builder.shuffle(self.value(wide, depth), self.value(2, depth), *picks)

    def computed(self, length, depth):
        first = self.value(length, depth)
        if length > 1 and self.dice.random() < 0.3:
            return self.builder.emit(ops.SCALE, first.type, [first, self.value(1, depth)])
        return self.builder.alu(self.favourite, first, self.value(length, depth))

    def selected(self, length, depth):
        count = length if self.shader.version < VERSION_1_4 else self.dice.choice([1, length])
        test = self.builder.alu(ops.FLT, self.value(count, depth), self.value(count, depth - 1))
        return self.builder.select(test, self.value(length, depth), self.value(length, depth - 1))

    def result(self):
        values, pool = dict(self.inputs), self.shader.constants
        for instr in self.function.instructions():
            operands = [values.get(each, each) for each in instr.operands]
            if instr.op is ops.RETURN:
                return [component.real for component in operands[0].operands or operands]
            # An undefined operand would stop the folding; anything may stand for it.
            operands = [self.defined(each) for each in operands]
            freedoms = APPROXIMATE | ROUND_TO_NEAREST
            values[instr] = evaluate(pool, instr.op, instr.type, operands, instr.literals, freedoms)
        raise AssertionError("no return")

    def defined(self, value):
        pool = self.shader.constants
        if value.op is ops.UNDEF:
            return pool.null(value.type)
        if value.operands:
            return pool.composite(value.type, [self.defined(each) for each in value.operands])
        return value


def test_values_are_kept():
    passes = [
        PASSES["simplify"],
        PASSES["drop-unused-lanes"],
        PASSES["simplify"],
        PASSES["regroup-vectors"],
        PASSES["widen-vectors"],
        PASSES["simplify"],
    ]
    progress = set()
    for seed in range(400):
        program = Program(seed)
        expected = program.result()
        for each in passes:
            size = len(program.function.instructions())
            if each.run(program.function):
                progress.add(each)
            validate(program.shader)
            assert program.result() == expected, f"{each.name}, seed {seed}"
            assert len(program.function.instructions()) <= size, f"{each.name}, seed {seed}"
    assert progress == set(passes)
