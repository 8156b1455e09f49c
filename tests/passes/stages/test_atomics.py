import numpy as np
import pytest
from support import judges
from support.ir import parse
from support.lowering import compiled, is_left_alone, lower, numbered

import shadir
from shadir.errors import UsageError
from shadir.grammar import spv
from shadir.run import prepare

PASS = "lower-atomics"
OPENGL = "opengl4.5"

COUNTING = """#version 460
layout(local_size_x = 4) in;
layout(binding = 0, offset = 4) uniform atomic_uint up;
layout(binding = 0) uniform atomic_uint grid[2][2];
layout(binding = 0) uniform atomic_uint tens;
layout(binding = 0, offset = 0) uniform atomic_uint down;
layout(binding = 2) buffer Seen { uint seen[]; };
void bump(atomic_uint counter) { atomicCounterAdd(counter, 10); }
void main() {
    uint i = gl_LocalInvocationIndex;
    seen[i] = atomicCounterIncrement(up);
    seen[4 + i] = atomicCounterDecrement(down);
    atomicCounterMax(grid[i / 2][i % 2], i + 1);
    bump(tens);
    memoryBarrierAtomicCounter();
    barrier();
    seen[8 + i] = atomicCounter(up);
}"""


@pytest.fixture
def for_opengl(tmp_path):
    def load(source, stage="comp"):
        judges.require("glslang")
        path = tmp_path / f"shader.{stage}"
        path.write_text(source)
        return shadir.load(path, target_env=OPENGL)

    return load


@pytest.mark.parametrize("optimised", [False, True])
def test_counters_keep_their_bytes(for_opengl, optimised):
    module = for_opengl(COUNTING)
    if optimised:
        assert module.optimize(debug=True)
    judges.validate(module.to_spirv(), OPENGL)
    module = lower(module, PASS)
    assert "Atomic" not in str(module)
    counters, seen = np.uint32([50, 0, 0, 0, 0, 0, 0]), np.zeros(12, np.uint32)
    prepare(module).dispatch(1, {2: seen, 3: counters})
    assert counters.tolist() == [46, 4, 1, 2, 3, 4, 40]
    assert np.sort(seen.reshape(3, 4)).tolist() == [[0, 1, 2, 3], [46, 47, 48, 49], [4] * 4]


def test_the_buffers_go_where_they_are_told(for_opengl):
    module = lower(for_opengl(COUNTING), f"{PASS}(set=2,first-binding=7)")
    assert numbered(module, spv.Decoration.Binding) == {"": 2, "counters7": 7}
    assert numbered(module, spv.Decoration.DescriptorSet)["counters7"] == 2
    with pytest.raises(UsageError, match="binding 2: 'Seen' is there"):
        lower(for_opengl(COUNTING), f"{PASS}(first-binding=2)")


def test_each_binding_gets_a_buffer():
    text = """
    spirv 1.3
    capability Shader, AtomicStorage
    %a = var AtomicCounter u32 [Binding(0), Offset(0)]
    %b = var AtomicCounter u32 [Binding(3), Offset(4)]
    entry GLCompute @main () [LocalSize(1, 1, 1)]
    func @main() {
      %old = atomic_increment %a, u32 1, u32 1032
      %older = atomic_iadd %b, u32 1, u32 1024, %old
    }"""
    module = lower(shadir.Module(parse(text)), PASS, "vulkan1.1")
    a, b = np.uint32([7]), np.uint32([1, 1])
    prepare(module).dispatch(1, {0: a, 3: b})
    assert (a.tolist(), b.tolist()) == ([8], [1, 8])


def test_a_shader_without_counters_stays():
    assert is_left_alone(compiled("comp", "void main() { memoryBarrier(); }"), PASS)


def test_opengl_s_loose_uniforms_survive_optimisation(for_opengl):
    source = """#version 450
    layout(location = 3) uniform float gain = 2.0;
    layout(location = 0) out float o;
    void main() { o = gain * float(gl_VertexID + gl_InstanceID); }"""
    module = for_opengl(source, "vert")
    module.optimize(debug=True)
    judges.validate(module.to_spirv(), OPENGL)
    # Its initialiser is only what it holds until the host sets it.
    assert "load %gain" in str(module)
    assert "= 2.0" in str(module)
