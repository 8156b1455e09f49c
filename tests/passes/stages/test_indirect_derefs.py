import numpy as np
import pytest
from support.ir import check
from support.lowering import code, compiled, is_left_alone, lower, lower_alike

from shadir.errors import UsageError
from shadir.ir import ops
from shadir.ir.derefs import constant_index
from shadir.passes import PASSES
from shadir.run import prepare

PASS = "lower-indirect-derefs"

GRID = """
layout(location = 0) in ivec2 at;
layout(location = 0) out float o;
void main() {
    vec3 grid[5];
    for (int i = 0; i < 5; i++) grid[i] = vec3(10 * i) + vec3(0, 1, 2);
    o = grid[at.x][at.y];
}"""


def dynamic_indices(module):
    elements = [each for each in code(module) if each.op is ops.DEREF_ELEMENT]
    return sum(constant_index(each) is None for each in elements)


def test_the_search_is_binary():
    check(
        PASSES["lower-indirect-derefs"],
        """
        %a = var Private array<f32, 3>
        func @f(%i: i32) -> f32 {
        -   %p = element %a, %i
        -   %x = load %p
        +   %low = slt %i, 1
        +   %x: f32 = if %low {
        +     %p0 = element %a, 0
        +     %x0 = load %p0
        +     yield %x0
        +   } else {
        +     %middle = slt %i, 2
        +     %rest: f32 = if %middle {
        +       %p1 = element %a, 1
        +       %x1 = load %p1
        +       yield %x1
        +     } else {
        +       %p2 = element %a, 2
        +       %x2 = load %p2
        +       yield %x2
        +     }
        +     yield %rest
        +   }
          return %x
        }""",
    )


def test_every_element_is_found_and_strays_take_the_nearest():
    module = lower(compiled("vert", GRID), PASS)
    assert dynamic_indices(module) == 0
    at = np.array([(row, column) for row in range(-1, 6) for column in range(-1, 4)], np.int32)
    expected = 10 * at[:, 0].clip(0, 4) + at[:, 1].clip(0, 2)
    assert prepare(module).invoke({"at": at})["o"].tolist() == expected.tolist()


@pytest.mark.parametrize(("limit", "left"), [(15, 0), (14, 2), (5, 2)])
def test_the_limit_counts_all_indices_of_an_access(limit, left):
    assert dynamic_indices(lower(compiled("vert", GRID), f"{PASS}(max-length={limit})")) == left


def test_nothing_within_the_limit():
    assert is_left_alone(compiled("vert", GRID), f"{PASS}(max-length=4)")
    with pytest.raises(UsageError, match="1 to 65536"):
        lower(compiled("vert", GRID), f"{PASS}(max-length=0)")


def test_interpolation_does_not_branch():
    source = """
    layout(location = 0) in vec2 v[3];
    layout(location = 3) flat in uint n;
    layout(location = 0) out vec2 o;
    void main() { o = interpolateAtOffset(v[n % 3], vec2(0.25)) + interpolateAtCentroid(v[n & 1]); }
    """
    module = lower_alike(compiled("frag", source), PASS)
    used = [each.op for each in code(module)]
    assert (dynamic_indices(module), used.count(ops.INTERP_OFFSET), ops.IF in used) == (0, 3, False)


def test_atomics_and_a_loop_s_last_step():
    source = """
    layout(binding = 0) buffer B { uint n; uint counts[4]; uint rest[]; };
    void main() {
        for (uint i = 0; i < 3; counts[i++] += 2) rest[n & 1] = atomicAdd(counts[n & 3], 5);
    }"""
    module = lower_alike(compiled("comp", source), f"{PASS}(modes=uniform)")
    assert dynamic_indices(module) == 1


def test_a_control_shader_keeps_its_vertex_index():
    source = """
    layout(vertices = 3) out;
    layout(location = 0) out float o[][2];
    void main() { o[gl_InvocationID][gl_PrimitiveID & 1] = 1; }"""
    # Once in each of the two arms.
    assert dynamic_indices(lower_alike(compiled("tesc", source), PASS)) == 2
