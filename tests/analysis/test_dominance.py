"""The analysis and the validator, each against a search of the flow graph."""

import random

import pytest

from shadir.analysis.dominance import Dominance
from shadir.ir import ops, types
from shadir.ir.control import HEADER, Construct, Exit, Loop, joins_of, may_exit
from shadir.ir.edit.builder import Builder
from shadir.ir.shader import Shader
from shadir.ir.validate.shader import InvalidIR, validate


class RandomFunction:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.shader = Shader()
        self.function = self.shader.add_function("f")
        self.condition = self.function.add_param(types.BOOL)
        self.number = self.function.add_param(types.I32)
        self.fill(self.function.body, [], 3)

    def fill(self, block, joins, depth):
        rng, b = self.rng, Builder(self.function).at_end(block)
        loop = block.parent
        is_continuing = isinstance(loop, Loop) and block is loop.continuing
        targets = [join for join in joins if join.kind != HEADER and may_exit(block, join)]
        for _ in range(rng.randint(1, 2)):
            b.alu(ops.INEG, self.number)
            if depth and rng.random() < 0.6:
                construct = self.construct(b)
                for inner in construct.blocks:
                    self.fill(inner, joins + joins_of(construct), depth - 1)
            elif targets and not is_continuing:
                b.exit(rng.choice(targets), [], self.condition)
        if is_continuing:
            if rng.random() < 0.5:
                b.exit(loop.merge, [], self.condition)
            b.exit(loop.header, [])
        elif targets and rng.random() < 0.8:
            b.exit(rng.choice(targets), [])
        else:
            b.return_()

    def construct(self, b):
        kind = self.rng.randrange(3)
        if kind < 2:
            return b.emit_loop() if kind else b.emit_if(self.condition)
        switch = b.emit_switch(self.number)
        switch.add_case([1])
        switch.add_case([], True)
        return switch


def successors(instr):
    if isinstance(instr, Construct):
        return [block.first for block in ([instr.body] if instr.op is ops.LOOP else instr.blocks)]
    found = [] if instr.op.terminates else [instr.next]
    if isinstance(instr, Exit):
        owner = instr.target.owner
        entered = [block.first for block in owner.blocks if block.entry is instr.target]
        found += entered or [owner.next]
    return found


def reached(function, avoiding):
    seen, stack = {avoiding}, [function.body.first]
    while stack:
        if (instr := stack.pop()) not in seen:
            seen.add(instr)
            stack += successors(instr)
    return seen - {avoiding}


def is_valid(shader):
    try:
        validate(shader)
    except InvalidIR:
        return False
    return True


@pytest.mark.parametrize("seed", range(40))
def test_dominance_is_that_of_the_flow_graph(seed):
    made = RandomFunction(seed)
    values = [instr for instr in made.function.instructions() if instr.op is ops.INEG]
    dominance = Dominance(made.function)
    for index, earlier in enumerate(values[:-1]):
        around = reached(made.function, earlier)
        for later in values[index + 1 :]:
            assert dominance.dominates(earlier, later) == (later not in around)
        user = made.rng.choice(values[index + 1 : index + 6])
        user.set_operand(0, earlier)
        assert is_valid(made.shader) == (user not in around)
        user.set_operand(0, made.number)
