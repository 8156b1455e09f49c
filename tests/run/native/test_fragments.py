"""Fragment shaders on the native engine, against the interpreter."""

import numpy as np
import pytest
from support.running import glsl, program

from shadir.cli.main import main
from shadir.errors import UnsupportedError, UsageError
from shadir.run import Texture

HEAD = "layout(location = 0) in vec2 uv; layout(location = 0) out vec4 colour;"
EXTENSIONS = "EXT_demote_to_helper_invocation"
SIZE = 37, 11


def both(source):
    return [program(HEAD + source, "frag", EXTENSIONS, engine=e) for e in ("interpreter", "native")]


def assert_same(expected, found, tolerance=1e-5):
    assert list(found) == list(expected)
    np.testing.assert_array_equal(found.discarded, expected.discarded)
    for name, values in expected.items():
        assert found[name].dtype == values.dtype
        np.testing.assert_array_equal(found[name].mask, values.mask)
        np.testing.assert_allclose(found[name].filled(0), values.filled(0), 0, tolerance)


def assert_draws_alike(source, *arguments, **options):
    expected, found = (each.draw(SIZE, *arguments, **options) for each in both(source))
    assert_same(expected, found)
    return found


def test_inputs_outputs_and_depth():
    assert_draws_alike(
        """
        layout(location = 1) in Block { vec3 normal; flat ivec2 ids[2]; mat2 turn; };
        layout(location = 1) out uvec2 numbers[2];
        layout(location = 3) out float never;
        void main() {
            colour = vec4(turn * uv, normal.z + gl_FragCoord.w, gl_FrontFacing);
            numbers = uvec2[](uvec2(gl_FragCoord.xy), uvec2(ids[1]) + gl_SampleMaskIn[0]);
            gl_FragDepth = uv.y;
        }""",
        inputs={2: [[1, 2], [3, 4]], 4: [[0, 1], [2, 3]]},
    )


def test_derivatives_reach_past_an_odd_edge():
    assert_draws_alike("""
        layout(location = 1) out vec4 more;
        void main() {
            float v = uv.x * uv.x * uv.y + uv.y * uv.y;
            colour = vec4(dFdx(v), dFdyFine(v), dFdxCoarse(v), dFdyCoarse(v));
            more = vec4(fwidth(v), fwidthCoarse(v), interpolateAtOffset(uv, vec2(0.25, -0.5)));
        }""")


def test_implicit_levels_of_detail():
    image = np.random.default_rng(0).random((64, 64, 4), "f4")
    source = """
        layout(binding = 0) uniform sampler2D t;
        layout(location = 1) out vec2 detail;
        void main() { colour = texture(t, uv * uv, 0.5); detail = textureQueryLod(t, uv * uv); }"""
    assert_draws_alike(source, {0: Texture(image, mipmaps=True)})


@pytest.mark.parametrize("ending", ["discard", "demote"])
def test_discarded_fragments_and_helpers_write_nothing(ending):
    source = f"""
        layout(binding = 0) buffer Counts {{ uint before, after, last; }};
        layout(binding = 1, r32ui) uniform uimage2D marks;
        void test() {{ if (uv.x + uv.y > 1.01) {ending}; }}
        void main() {{
            atomicAdd(before, 1);
            test();
            atomicAdd(after, 1);
            if (uv.x + uv.y > 1.01) last = 1;
            imageStore(marks, ivec2(gl_FragCoord.xy), uvec4(7));
            colour = vec4(uv, 0, 1);
        }}"""
    counts, marks = np.zeros(3, "u4"), np.zeros((12, 38), "u4")
    found = assert_draws_alike(source, {0: counts, 1: marks})
    kept = ~found.discarded
    assert counts.tolist() == [2 * 37 * 11, 2 * kept.sum(), 0]
    marks[:] = 0
    both(source)[1].draw(SIZE, {0: counts, 1: marks})
    np.testing.assert_array_equal(marks, np.pad(kept * 7, ((0, 1), (0, 1))))


def test_a_demoted_fragment_still_serves_derivatives():
    assert_draws_alike("""
        void main() {
            if (int(gl_FragCoord.x) % 3 == 0) demote;
            colour = vec4(dFdx(uv * uv), dFdx(float(helperInvocationEXT())), 1);
        }""")


def test_input_attachments():
    source = """
        layout(binding = 0, input_attachment_index = 0) uniform subpassInput last;
        void main() { colour = subpassLoad(last); }"""
    assert_draws_alike(source, {0: np.random.default_rng(0).random((5, 40, 4), "f4")})


def test_fragments_as_a_function_of_their_inputs():
    points = np.random.default_rng(0).random((72, 2), "f4")
    source = "void main() { colour = vec4(dFdy(uv), uv); if (uv.x > 0.8) discard; }"
    assert_same(*(each.invoke({"uv": points}) for each in both(source)))


def test_auto_draws_in_the_interpreter_what_native_refuses():
    source = "void main() { colour = vec4(uv, dFdx(uv.x), gl_SubgroupSize); }"
    options = {"stage": "frag", "extensions": "KHR_shader_subgroup_basic", "subgroup_size": 2}
    with pytest.raises(UnsupportedError, match="quads in smaller subgroups"):
        program(HEAD + source, engine="native", **options)
    found = program(HEAD + source, engine="auto", **options).draw((2, 2))
    assert found["colour"][0, 0].tolist() == [0.25, 0.25, 0.5, 2]


def test_the_command_draws_the_same_picture(tmp_path):
    source = "layout(binding = 0) uniform sampler2D t; void main() { colour = texture(t, uv); }"
    (tmp_path / "a.spv").write_bytes(glsl(HEAD + source, "frag"))
    np.save(tmp_path / "t.npy", np.random.default_rng(0).integers(0, 256, (4, 4, 3), "u1"))
    for engine in ("interpreter", "native"):
        files = [
            tmp_path / "a.spv",
            "--texture",
            f"t={tmp_path}/t.npy",
            "-o",
            tmp_path / f"{engine}.npy",
        ]
        assert main(["run", *map(str, files), "--size", "9x5", "--engine", engine]) == 0
    expected, found = (np.load(tmp_path / f"{each}.npy") for each in ("interpreter", "native"))
    np.testing.assert_allclose(found, expected, 0, 1e-6)


def test_a_missing_input_is_named():
    native = both("layout(location = 1) flat in int id; void main() { colour = vec4(id); }")[1]
    with pytest.raises(UsageError, match="nothing is given for the input 'id'"):
        native.draw(SIZE)


def test_an_input_of_more_than_four_floats_starts_from_the_screen():
    source = "layout(location = 1) in float a[6]; void main() { colour = vec4(a[0], a[3], uv); }"
    drawn = both(source)[1].draw((2, 1))["colour"]
    assert drawn.tolist() == [[[0.25, 1, 0.25, 0.5], [0.75, 1, 0.75, 0.5]]]
