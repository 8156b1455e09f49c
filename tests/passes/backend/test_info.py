from operator import attrgetter

import pytest
from support.backend import apply, glsl

from shadir.ir.info import Usage
from shadir.passes import PASSES, Pipeline

LOWERED = (
    "lower-system-values(derive=false),lower-samplers,lower-io,lower-io(modes=function|private)"
)


@pytest.fixture(params=["derefs", "intrinsics"])
def gather(request):
    def info_of(stage, source):
        shader = glsl(stage, source)
        if request.param == "intrinsics":
            shader = apply(shader, LOWERED)
        assert not Pipeline([PASSES["gather-info"]]).run(shader, debug=True)
        (info,) = shader.info
        return info

    return info_of


def test_a_fragment_shader(gather):
    info = gather("frag", """
        layout(location = 0) in vec2 uv[3]; layout(location = 3) in vec4 unread;
        layout(location = 4) flat in int pick[2];
        layout(location = 1) out vec4 color;
        layout(set = 1, binding = 0) uniform sampler2D maps[4];
        layout(binding = 2, r32f) uniform image2D seen;
        layout(binding = 1, r32f) uniform image2D mask;
        layout(binding = 3) uniform Unused { float f; };
        layout(push_constant) uniform P { layout(offset = 8) vec2 shift; };
        void main() {
            color = texture(maps[1], uv[1] + shift) * pick[int(gl_FragCoord.x)];
            if (imageLoad(mask, ivec2(0)).x > 0) discard;
            imageStore(seen, ivec2(0), vec4(1));
            gl_FragDepth = color.a;
        }""")  # fmt: skip
    assert (info.entry_point, info.stage) == ("main", "Fragment")
    assert info.inputs_read == Usage({1, 4, 5})
    assert info.outputs_written == Usage({1}, built_ins={"FragDepth"})
    assert info.outputs_read == Usage({1})
    assert info.system_values == {"FragCoord"}
    fields = attrgetter("set", "binding", "name", "kind", "count", "written")
    assert [fields(each) for each in info.resources] == [
        (0, 1, "mask", "storage image", 1, False),
        (0, 2, "seen", "storage image", 1, True),
        (1, 0, "maps", "sampled image", 4, False),
    ]
    assert info.uses_discard and info.uses_derivatives and not info.uses_barriers
    assert info.push_constant_size == 16


def test_patches_and_vertices(gather):
    info = gather("tesc", """
        layout(vertices = 3) out;
        layout(location = 2) in mat2 m[]; layout(location = 0) patch out vec2 p;
        void main() { p = m[gl_InvocationID][1] + gl_in[1].gl_Position.xy; }""")  # fmt: skip
    assert info.inputs_read == Usage({3}, built_ins={"Position"})
    assert info.outputs_written == Usage(patch_locations={0})


def test_memory_sizes(gather):
    info = gather("comp", """
        layout(binding = 0) buffer In { int i; } a; layout(binding = 1) buffer Out { float x; } b;
        shared vec3 tile[10]; shared float unused[100];
        float own;
        void small() { float t[2]; t[a.i] = 1; own = t[0]; }
        void large() { float t[8]; t[a.i] = 1; own += t[0]; }
        void main() { small(); large(); tile[a.i].x = own; barrier(); b.x = tile[0].x; }
        """)  # fmt: skip
    assert (info.shared_size, info.scratch_size, info.constant_size) == (120, 36, 0)
    assert [each.written for each in info.resources] == [False, True]
    assert info.uses_barriers and not info.uses_discard and not info.uses_derivatives


def test_a_specialised_size_is_unknown(gather):
    source = "layout(constant_id = 0) const int N = 2; shared int s[N]; void main() { s[0] = 1; }"
    assert gather("comp", source).shared_size is None
