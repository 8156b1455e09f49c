"""The passes that reshape control flow for WGSL keep what random programs do."""

import random

import pytest

from shadir.formats.wgsl.uniformity import WORKGROUP_MEMORY, UniformityGraph, is_barrier
from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.control import CASE, Exit, Loop
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.clone import clone_shader
from shadir.ir.edit.control import is_in_switch
from shadir.ir.limits import compiling
from shadir.verify.programs.fuzzing import FuzzCase, Transformation
from shadir.verify.programs.program import random_shader
from shadir.verify.programs.random_source import RandomSource

PASSES = (
    "dead-cf,lower-missing-ops,lower-fallthrough,lower-switch-breaks,defer-constant-expressions"
)


def is_beyond_wgsl(instr):
    if not isinstance(instr, Exit):
        return False
    owner = instr.target.owner
    leaves_loop = isinstance(owner, Loop) and instr.target is owner.merge
    return instr.target.kind == CASE or (leaves_loop and is_in_switch(instr, owner))


def lower_exits(seed):
    """Whether the program had exits to lower."""
    with compiling():
        case = FuzzCase(random_shader(RandomSource(random.Random(seed).randrange), 14), seed)
        lowered = Transformation("lower-vars-to-ssa," * (seed % 2) + PASSES).apply(case.shader)
        assert case.difference(lowered) is None
    assert not any(map(is_beyond_wgsl, lowered.instructions()))
    return any(map(is_beyond_wgsl, case.shader.instructions()))


def test_exits_that_wgsl_lacks_are_lowered():
    assert sum(map(lower_exits, range(12))) >= 3


def linearize(seed):
    """Barriers go anywhere, since once all invocations reach them they change no result."""
    with compiling():
        case = FuzzCase(random_shader(RandomSource(random.Random(seed).randrange), 10), seed)
        if case.shader.entry_points[0].model != spv.ExecutionModel.GLCompute:
            return False
        shader = Transformation("lower-vars-to-ssa").apply(clone_shader(case.shader))
        words = [spv.Scope.Workgroup, spv.Scope.Workgroup, WORKGROUP_MEMORY]
        code = [each for each in shader.instructions() if each.block.parent is not None]
        for instr in random.Random(seed).sample(code, min(3, len(code))):
            operands = [shader.constants.scalar(types.U32, each) for each in words]
            Builder.before(instr).emit(ops.CONTROL_BARRIER, types.VOID, operands)
        lowered = Transformation("dead-cf,make-barriers-uniform," + PASSES).apply(shader)
        main = lowered.entry_points[0].function
        assert (
            UniformityGraph(main).first_divergent(list(filter(is_barrier, main.instructions())))
            is None
        )
        assert case.difference(lowered) is None
    return True


@pytest.mark.parametrize("first", [0, 5])
def test_barriers_anywhere_become_uniform(first):
    assert sum(map(linearize, range(first, first + 5)))
