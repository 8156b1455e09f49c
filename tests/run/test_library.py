"""Binding resources, and being told what is wrong with them."""

import numpy as np
import pytest
from support.running import glsl, on_both_engines, program

import shadir
from shadir.run import Pointer, Sampler, Texture, prepare

SCALE = """
    layout(binding = 0) readonly buffer Source { float x[]; } source;
    layout(set = 1, binding = 2) buffer Target { float y[]; };
    layout(push_constant) uniform Push { float gain; int bias; };
    void main() { uint i = gl_GlobalInvocationID.x; y[i] = source.x[i] * gain + bias; }"""
PUSH = {"gain": 2, "bias": -1}


def floats(*values):
    return np.array(values, np.float32)


@on_both_engines
@pytest.mark.parametrize("keys", [(0, (1, 2)), ("source", "Target"), ("Source", "Target")])
def test_keys_are_bindings_pairs_or_names(engine, keys):
    y = floats(0, 0)
    program(SCALE, engine=engine).dispatch(
        (2, 1, 1), dict(zip(keys, [floats(1, 2), y], strict=True)), push=PUSH
    )
    assert y.tolist() == [1, 3]


def test_an_array_of_integers_does_not_silently_drop_fractions():
    y = np.zeros(1, int)
    with pytest.raises(shadir.UsageError, match=r"cannot hold 1\.5"):
        program(SCALE).dispatch(1, {0: floats(1.25), "Target": {"y": y}}, push=PUSH)


@on_both_engines
def test_one_array_may_be_bound_twice_and_need_not_be_contiguous(engine):
    whole = floats(1, 9, 2, 9)
    view = whole[::2]
    program(SCALE, engine=engine).dispatch(2, {0: view, "Target": view}, push=PUSH)
    assert whole.tolist() == [1, 9, 3, 9]


@on_both_engines
def test_a_dict_is_packed_by_the_layout_and_its_arrays_change_in_place(engine):
    source = """
        struct Light { vec3 colour; bool on; };
        layout(binding = 0, std140) uniform U {
            float w[2]; layout(row_major) mat2x3 m; Light l[2];
        };
        layout(binding = 1) buffer B { uint count; vec3 o[]; };
        void main() { count = o.length(); o[0] = m[1] * w[1]; if (l[1].on) o[1] = l[1].colour; }"""
    lights = [{"colour": (0, 0, 0), "on": False}, {"colour": (7, 8, 9), "on": True}]
    uniforms = {"w": [0, 10], "m": [[1, 2, 3], [4, 5, 6]], "l": lights}
    block = {"count": np.zeros((), int), "o": np.zeros((2, 3))}
    program(source, engine=engine).dispatch(1, {"U": uniforms, "B": block})
    assert (block["count"], block["o"].tolist()) == (2, [[40, 50, 60], [7, 8, 9]])


@on_both_engines
def test_specialisation_reaches_sizes_lengths_and_expressions(engine):
    source = """
        layout(local_size_x_id = 0) in;
        layout(constant_id = 1) const int N = 2;
        layout(constant_id = 2) const bool NEGATE = false;
        layout(constant_id = 3) const float STEP = 1.0;
        layout(binding = 0) buffer B { float v[]; };
        void main() {
            float a[N * 2 + gl_WorkGroupSize.y];
            for (int n = 0; n < a.length(); n++) a[n] = n * STEP;
            v[gl_LocalInvocationIndex] = NEGATE ? -a[N * 2] : a[N * 2];
        }"""
    v = floats(0, 0, 0)
    program(source, engine=engine, spec={0: 2, "N": 5, 2: True, 3: 0.5}).dispatch(1, {0: v})
    assert v.tolist() == [-5, -5, 0]


@on_both_engines
def test_pointers_arrays_of_descriptors_and_narrow_types(engine):
    source = """
        layout(local_size_x = 2) in;
        layout(buffer_reference, buffer_reference_align = 1) buffer Bytes { uint8_t b[]; };
        layout(push_constant) uniform P { Bytes bytes; };
        layout(binding = 0) buffer B { uint16_t h; double d; } parts[2];
        layout(binding = 1) uniform texture2D picture;
        layout(binding = 2) uniform sampler nearest;
        void main() {
            uint i = gl_LocalInvocationIndex;
            float texel = textureLod(sampler2D(picture, nearest), vec2(0.6), 0).x;
            for (int n = 0; n < 2; n++)
                if (n == i) bytes.b[n + 1] += uint8_t(parts[n].h + parts[n].d + texel);
        }"""
    memory = np.array([1, 2, 3, 4], np.uint8)
    resources = {
        0: [{"h": 10, "d": 20}, {"h": 30, "d": 40}],
        1: floats([0, 100]),
        2: Sampler("nearest"),
    }
    extensions = "EXT_buffer_reference EXT_shader_explicit_arithmetic_types"
    program(source, "comp", extensions, engine=engine).dispatch(
        1, resources, push={"bytes": Pointer(memory)}
    )
    assert memory.tolist() == [1, 132, 173, 4]


def test_a_program_is_apart_from_later_changes_to_its_module():
    module, y = shadir.load(glsl(SCALE)), floats(0)
    ready = prepare(module)
    module.ir.remove_functions(module.ir.functions)
    ready.dispatch(1, {0: floats(4), "Target": y}, push=PUSH)
    assert y == 7


def test_writing_an_undefined_value_is_warned_of():
    ready = program(
        "layout(binding = 0) buffer B { float a, b; }; void main() { b = sqrt(a - 1); }"
    )
    with pytest.warns(RuntimeWarning, match="undefined values to storage buffer 'B'.* byte 4"):
        ready.dispatch(1, {0: floats(0, 0)})


SHARED = floats(1, 2, 3)


@pytest.mark.parametrize(
    ("change", "push", "message"),
    [
        ({0: None}, PUSH, r"nothing is given for storage buffer 'source' \(set 0, binding 0\)"),
        ({}, None, "nothing is given for push constants 'Push'"),
        ({}, b"1234", "push constants 'Push' needs 8 bytes, but has 4"),
        ({}, {"gain": 1}, "nothing is given for member 'bias'"),
        ({}, PUSH | {"gian": 1}, "no member 'gian', only gain, bias"),
        ({}, PUSH | {"bias": 0.5}, "member 'bias' .* cannot hold 0.5"),
        ({}, PUSH | {"gain": [1, 2]}, "member 'gain' .* takes 1 numbers, not 2"),
        ({"sorce": floats(1)}, PUSH, "no single resource is named 'sorce'.*'source'"),
        ({"source": floats(1)}, PUSH, "'source' .* is given twice"),
        ({0: np.ones(1)}, PUSH, "'source' .* is given float64"),
        ({0: [1.0]}, PUSH, "'source' .* takes a NumPy array, bytes or a dict, not list"),
        ({"Target": bytes(4)}, PUSH, "writes storage buffer 'Target' .* read-only"),
        ({0: SHARED[:2], "Target": SHARED[1:]}, PUSH, "partly overlap"),
    ],
)
def test_a_wrong_resource_is_named(change, push, message):
    resources = {0: floats(1), "Target": floats(0)} | change
    with pytest.raises(shadir.UsageError, match=message):
        program(SCALE).dispatch(1, {k: v for k, v in resources.items() if v is not None}, push=push)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (
            np.zeros((5, 2, 2), "f4"),
            r"shape \(6, height, width, up to 4 channels\), not \(5, 2, 2\)",
        ),
        (np.zeros((6, 2, 2), int), "takes floats, or 8- or 16-bit integers, not int64"),
        (Texture(np.zeros((6, 4, 4)), mipmaps=[np.zeros((6, 1, 1))]), "level 1 .* is not half"),
        (Sampler(), "takes a NumPy array or a Texture"),
    ],
)
def test_a_wrong_texture_is_named(given, message):
    source = "layout(binding = 0) uniform samplerCube sky; void main() { texture(sky, vec3(1)); }"
    with pytest.raises(shadir.UsageError, match=message):
        program(source).dispatch(1, {"sky": given})


@pytest.mark.parametrize(
    ("options", "groups", "message"),
    [
        ({"engine": "gpu"}, 1, "no engine 'gpu'"),
        ({"entry": "other"}, 1, "no single entry point named 'other'; it has 'main'"),
        ({"spec": {"N": 1}}, 1, "no specialisation constant is named 'N'"),
        ({"spec": {1.5: 1}}, 1, "no specialisation constant is named 1.5"),
        ({"subgroup_size": 3}, 1, "power of two"),
        ({"subgroup_size": 0, "engine": "vulkan"}, 1, "power of two"),
        ({"threads": 2}, 1, "the interpreter engine takes no threads"),
        ({"vector_bits": 128, "engine": "vulkan"}, 1, "the vulkan engine takes no vector_bits"),
        ({"max_steps": 9, "engine": "native"}, 1, "the native engine takes no max_steps"),
        ({"max_steps": 9, "engine": "vulkan"}, 1, "the vulkan engine takes no max_steps"),
        ({}, (1, 1, 1, 1), "one to 3 whole numbers"),
        ({}, -1, "cannot hold -1"),
    ],
)
def test_wrong_options_are_refused(options, groups, message):
    with pytest.raises(shadir.UsageError, match=message):
        program("void main() {}", **options).dispatch(groups)


@on_both_engines
def test_types_that_the_device_can_only_store(engine):
    source = """
        layout(binding = 0) buffer B { f16vec2 halves; int8_t small; };
        void main() { halves = f16vec2(vec2(halves).yx * int(small)); small = int8_t(300); }"""
    block = {"halves": floats(1, 2), "small": np.array(-3)}
    extensions = "EXT_shader_16bit_storage EXT_shader_8bit_storage"
    program(source, "comp", extensions, engine=engine).dispatch(1, {0: block})
    assert (block["halves"].tolist(), block["small"]) == ([-6, -3], 44)


def test_a_fault_names_the_line_of_a_loaded_source_and_the_spirv_stays_bare(tmp_path):
    source = "#version 450\nlayout(binding = 0) buffer B { uint v[]; };\nvoid main() {\nv[9] = 1; }"
    (tmp_path / "far.comp").write_text(source)
    module = shadir.load(tmp_path / "far.comp")
    for _ in range(2):
        with pytest.raises(shadir.run.Fault, match=r"far\.comp:4: out-of-bounds"):
            prepare(module).dispatch(1, {0: bytearray(4)})
        assert b"far.comp" not in module.to_spirv()
        module.optimize()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: program(SCALE, spec=[1]), "spec must be a dict, not list"),
        (lambda: program(SCALE).dispatch(1, floats(1, 2)), "resources must be a dict, not ndarray"),
        (lambda: program(SCALE).invoke([1]), "inputs must be a dict, not list"),
        (lambda: program(SCALE).dispatch([1 << 31] * 3), "may come to 4,294,967,296 in all"),
    ],
)
def test_an_argument_of_the_wrong_form_is_named(call, message):
    with pytest.raises(shadir.Error, match=message):
        call()


def test_a_given_built_in_is_obeyed_or_refused():
    source = "layout(binding = 0) buffer B { uint v; }; void main() { v = gl_WorkGroupID.x; }"
    given, v = {"WorkgroupId": (7, 0, 0)}, np.zeros(1, "u4")
    for engine in "native", "vulkan":
        with pytest.raises(shadir.UnsupportedError, match="takes no input for WorkgroupId"):
            program(source, engine=engine).invoke(given, {0: v})
    program(source, engine="auto").invoke(given, {0: v})
    assert v == 7
