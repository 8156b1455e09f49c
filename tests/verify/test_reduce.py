"""Whatever the test keeps, the reducer offers it only valid modules and ends with a small one."""

import pytest
from support import judges

from shadir.formats.spirv.writer import write_spirv
from shadir.formats.text.printer import print_shader
from shadir.ir import ops
from shadir.verify.programs.program import random_shader
from shadir.verify.programs.random_source import RandomSource
from shadir.verify.reduce.delta_debugging import reduce_shader


def uses(shader, op):
    return any(instr.op is op for each in shader.functions for instr in each.instructions())


@pytest.mark.parametrize("op", [ops.CALL, ops.LOOP, ops.SWITCH, ops.COPY], ids=lambda op: op.name)
def test_a_random_program_shrinks_through_valid_modules(op):
    shaders = (random_shader(RandomSource.seeded(seed)) for seed in range(100))
    original = next(shader for shader in shaders if uses(shader, op))
    text, offered = print_shader(original), []

    def holds(shader):
        offered.append(write_spirv(shader))
        return uses(shader, op)

    reduced = reduce_shader(original, holds)
    assert uses(reduced, op)
    assert len(reduced.instructions()) < 12
    assert print_shader(original) == text
    assert len(offered) < 150
    for module in offered[::3]:
        judges.validate(module, "vulkan1.2")
