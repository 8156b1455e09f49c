import pytest
from support.judges import compile_glsl, disassemble

import shadir
from shadir.passes.manager.steps import Repeat
from shadir.passes.pipelines import ORDER, steps


def names(items):
    nested = [
        names(item.items) if isinstance(item, Repeat) else [item.definition.name] for item in items
    ]
    return [name for group in nested for name in group]


@pytest.mark.parametrize(("first", "second", "reason"), ORDER)
def test_each_ordering_constraint_holds(first, second, reason):
    for size in [True, False]:
        order = names(steps(size))
        if first in order and second in order:
            assert order.index(first) < order.index(second), reason


@pytest.mark.parametrize("size", [True, False])
def test_a_volatile_read_stays_though_nothing_uses_it(size):
    source = compile_glsl(
        """#version 450
        layout(binding = 0) volatile buffer B { uint ticks; };
        layout(binding = 1, r32ui) uniform volatile uimage2D counts;
        void main() {
            uint unused = ticks + 1u;
            uvec4 texel = imageLoad(counts, ivec2(0)) + 1u;
        }""",
        target_env="vulkan1.1",
    )
    text = disassemble(shadir.optimize(source, size=size))
    assert "OpLoad %uint" in text
    assert "OpImageRead" in text
    assert "OpIAdd" not in text
