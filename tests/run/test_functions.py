"""Calling the functions of GLSL and HLSL from Python."""

import pickle
from functools import cache

import numpy as np
import pytest

import shadir
from shadir.run import Fault, Sampler
from shadir.run.functions import library

GLSL = """// There is no #version here.
const float PI = 3.14159265;
uniform float gain, unused;
layout(location = 0) in vec2 uv;
float twice_pi = 2.0 * PI, from_stage = uv.x, doubled_gain = 2.0 * gain;
struct Light { vec3 colour; bool on; };
struct Scene { Light lights[2]; int count; };

float D_GGX(float n_dot_h, const float roughness) {
    float a2 = roughness * roughness, d = n_dot_h * n_dot_h * (a2 - 1.0) + 1.0;
    return a2 / (PI * d * d);
}
int kind(float x) { return 0; }
int kind(int x) { return 1; }
int kind(uint x) { return 2; }
int kind(double x) { return 3; }
int kind(vec3 x) { return 4; }
int kind(bool x) { return 5; }
int kind(Light x) { return 6; }
int tie(float a, int b) { return 0; }
int tie(int a, float b) { return 1; }
bool split(float x, out int whole, inout float sum) { whole = int(x); sum += x; return sum > 3; }
Scene dim(Scene scene, float by) { scene.lights[1].colour *= by; scene.count++; return scene; }
vec3 apply(mat2x3 m, vec2 v) { return m * v; }
float root(float x) { return sqrt(x); }
void forgets(float x, out float y) { if (x > 0) y = x; }
float pick(float table[3], int at) { return table[at]; }
float turns(float x) { return x * twice_pi; }
float amplify(float x) { return x * doubled_gain; }
vec4 look(sampler2D image, vec2 at) { return texture(image, at); }
float slope(float x) { return dFdx(x); }
float across() { return from_stage; }
float vast(Light lights[1000000]) { return 0; }
void main() { slope(uv.y); }
"""
HLSL = """
cbuffer Settings { float gain; };
struct Span { float low, high; };
float2 apply(float2x3 m, float3 v, out Span span) {
    span.low = v.x; span.high = v.z;
    return gain * mul(m, v);
}
float4 look(Texture2D image, SamplerState how, float2 at) { return image.Sample(how, at); }
"""
ENGINES = ["interpreter", "native"]


@cache
def compiled(engine):
    return shadir.load_functions(GLSL, name="lib.glsl", engine=engine)


def load(engine="interpreter"):
    return compiled(engine)


@pytest.mark.parametrize("engine", ENGINES)
def test_arguments_broadcast(engine):
    cosines, roughness = np.linspace(0, 1, 70)[:, None], np.array([0.3, 0.5, 1])
    expected = roughness**2 / (np.pi * (cosines**2 * (roughness**2 - 1) + 1) ** 2)
    functions = load(engine)
    result = functions.D_GGX(cosines, roughness=roughness)
    assert type(result) is np.ndarray and result.dtype == np.float32
    np.testing.assert_allclose(result, expected, rtol=1e-5)
    assert functions.D_GGX(np.zeros((0, 1)), roughness).shape == (0, 3)
    same = np.float32([0.25, 0.5, 1])
    assert functions.D_GGX(same[1:], same[:-1])[1] == pytest.approx(4 / np.pi)


def test_numbers_give_a_number():
    result = load().D_GGX(1, 0.5)
    assert type(result) is np.float32 and result == pytest.approx(4 / np.pi)


def test_a_function_is_compiled_once(monkeypatch):
    load().turns([1, 2])
    monkeypatch.setattr(library, "PreparedFunction", None)
    assert load().bind({}).turns([1, 2, 3])[2] == pytest.approx(6 * np.pi)


def test_overloads_go_by_shape_and_type():
    light = {"colour": [1, 1, 1], "on": True}
    given = [1.0, 1, np.uint8(1), np.float64(1), [1, 2, 3], True, light, np.float16(1)]
    assert [load().kind(each) for each in given] == [0, 1, 2, 3, 4, 5, 6, 0]
    assert load().kind(np.zeros((2, 3), np.float32)).tolist() == [4, 4]
    assert load()["kind(float)"]([1, 2, 3]).tolist() == [0, 0, 0]
    assert (load().tie(1.0, 1), load().tie(b=1.0, a=1)) == (0, 1)


@pytest.mark.parametrize("engine", ENGINES)
def test_out_parameters_are_returned(engine):
    sums = np.float32([1, 1])
    results = load(engine).split([1.5, 2.5], sums)
    assert [each.tolist() for each in results] == [[False, True], [1, 2], [2.5, 3.5]]
    assert results[0].dtype == bool and sums.tolist() == [1, 1]


@pytest.mark.parametrize("engine", ENGINES)
def test_structs_are_dicts_or_structured_arrays(engine):
    lights = [{"colour": [1, 2, 3], "on": False}, {"colour": [4, 5, 6], "on": True}]
    scene = load(engine).dim({"lights": lights, "count": 7}, [1, 0.5])
    assert scene["count"].tolist() == [8, 8] and scene["lights"][1]["on"].all()
    assert scene["lights"][1]["colour"].tolist() == [[4, 5, 6], [2, 2.5, 3]]
    records = np.ones(5, [("count", int), ("lights", [("on", bool), ("colour", float, 3)], 2)])
    assert load().dim(records, 3)["lights"][1]["colour"].tolist() == [[3, 3, 3]] * 5


def test_a_matrix_is_a_sequence_of_columns():
    assert load().apply([[1, 2, 3], [4, 5, 6]], [1, 10]).tolist() == [41, 52, 63]


@pytest.mark.parametrize("engine", ENGINES)
def test_hlsl_and_its_resources(engine):
    functions = shadir.load_functions(HLSL, name="lib.hlsl", engine=engine)
    assert repr(functions.apply) == "float2 apply(float2x3 m, float3 v, out Span span)"
    bound = functions.bind({"Settings": {"gain": 2}})
    product, span = bound.apply([[1, 2, 3], [4, 5, 6]], [1, 0, 10])
    assert product.tolist() == [62, 128] and span == {"low": 1, "high": 10}
    assert functions.look(np.float32([[1, 3]]), Sampler(), [0.5, 0.5]).tolist() == [2, 0, 0, 1]


def test_uniforms_and_textures():
    with pytest.raises(shadir.UsageError, match="nothing is given for the uniform 'gain'"):
        load().amplify(1)
    with pytest.raises(shadir.UsageError, match="both whole and by its members"):
        load().bind({"gain": 3, "gl_DefaultUniformBlock": {}}).amplify(1)
    assert load().bind({"gain": 3}).amplify(1) == 6
    assert load().look(np.float32([[1, 3]]), [[0.25, 0], [0.75, 0]])[:, 0].tolist() == [1, 3]


def test_undefined_results_are_masked_and_reported():
    with pytest.warns(
        RuntimeWarning, match=r"'result' of root is undefined in 1 of 3 .*\[1\]"
    ) as w:
        assert load().root([4, -1, 9]).tolist() == [2, None, 3]
    assert w[0].filename == __file__ and "lib.glsl:25: sqrt(-1" in str(w[0].message)
    with pytest.warns(RuntimeWarning, match=r"of turns is infinite in 1 of 2 elements"):
        load().turns([1, 3e38])
    with pytest.warns(RuntimeWarning, match="'y' of forgets is undefined"):
        assert np.ma.is_masked(load().forgets(-1))
    with pytest.raises(Fault, match=r"lib.glsl:27: "):
        load().pick([1, 2, 3], 3)


@pytest.mark.parametrize(
    ("name", "args", "named", "message"),
    [
        ("D_GGX", [1], {}, "nothing is given for the argument 'roughness'"),
        ("D_GGX", [1, "a"], {}, "'roughness' takes numbers, not str"),
        ("D_GGX", [1], {"rough": 1}, "takes no argument 'rough'"),
        ("D_GGX", [1, 1], {"n_dot_h": 1}, "'n_dot_h' is given twice"),
        ("D_GGX", [[1, 2], [1, 2, 3]], {}, r"'roughness' has values in the shape \(3,\)"),
        ("root", [np.ma.masked_less([1, 2], 2)], {}, "'x' has masked elements"),
        ("split", [1, 2, 3], {}, "takes 2 arguments, not 3; 'whole' is an out parameter"),
        ("apply", [np.eye(3), [1, 2]], {}, r"'m' is of type mat2x3.*\(..., 2, 3\), not \(3, 3\)"),
        ("pick", [[1, 2, 3], 0.5], {}, "'at' is of type int32, which cannot hold 0.5"),
        ("dim", [{"count": 1}, 1], {}, "the member 'lights' of the argument 'scene'"),
        ("dim", [{"count": 1, "lights": [{"x": 1}] * 2}, 1], {}, r"'scene.lights\[0\]' has no"),
        ("look", [1, [0, 0]], {}, "'image' .* takes a NumPy array"),
        ("kind", ["a"], {}, r"(?s)no overload of kind .*int kind\(Light x\): .* takes a dict"),
        ("tie", [1, 1], {}, r"ambiguous; index the library by \['tie\(float, int\)'\]"),
        ("vast", [[]], {}, "over 4,096 scalars"),
        ("slope", [1], {}, "lib.glsl:31: slope takes a derivative"),
        ("across", [], {}, "lib.glsl:5: across uses the stage's input 'uv'"),
    ],
)
def test_a_wrong_call_names_the_cause(name, args, named, message):
    with pytest.raises(shadir.Error, match=message):
        load()[name](*args, **named)


def test_an_unknown_name_lists_the_functions():
    with pytest.raises(AttributeError, match="no function 'D_ggx'; there are: D_GGX, kind"):
        load().D_ggx(1, 1)


def test_a_file_as_users_save_it(tmp_path):
    (tmp_path / "half.h").write_bytes(b"\xef\xbb\xbffloat half_of(float x) { return x / N; }\r\n")
    path = tmp_path / "my lib.inc"
    path.write_bytes(b'\xef\xbb\xbf#version 450\r\n#include "half.h"\r\n')
    functions = pickle.loads(pickle.dumps(shadir.load_functions(path, defines={"N": 2}).half_of))
    assert functions(3) == 1.5


def test_a_syntax_error_has_its_own_line():
    with pytest.raises(shadir.InputError, match=r"a.glsl:2: 'y' : undeclared"):
        shadir.load_functions("float f(float x) {\n return y;\n}", name="a.glsl")
