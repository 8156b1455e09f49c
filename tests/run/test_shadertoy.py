"""Shaders in Shadertoy's form."""

import numpy as np
import pytest
from support.judges import validate

import shadir
from shadir.cli.main import main
from shadir.run import prepare
from shadir.run.arrays import load_array

GRADIENT = """// void main() is not here.
void mainImage(out vec4 fragColor, in vec2 fragCoord) {
    fragColor = vec4(fragCoord, iTime + iMouse.w, 0.25);
    if (iFrame == 1) fragColor.rgb = vec3(gl_FragCoord.y, dFdy(fragCoord.y), iResolution.x);
    if (iFrame == 2) fragColor = texture2D(iChannel1, fragCoord / iChannelResolution[1].xy);
}
"""
HABITS = """
precision mediump float;
uniform vec2 iResolution;
uniform float speed;
float total;
float fma(float a, float b, float c) { return a * b - c; }
void add(out float sum) { sum += 1.; }
void mainImage(out vec4 O, vec2 u) {
    float buffer;
    for (int i; i++ < 3;) {
        float inner, passed;
        for (int j; j < 2; j++) inner++;
        add(passed);
        O.x += inner + passed;
        O.y += ++buffer;
    }
    O.z = total + smoothstep(2., 0., u.x) + fma(speed, iResolution.x, 1.);
    for (int x = -1; x < 3; x++) O.y += texelFetchOffset(iChannel0, ivec2(x, 0), 0, ivec2(1, 0)).x;
    O.y += texelFetch(iChannel0, ivec2(0), 2).x;
}
"""


@pytest.fixture(scope="module")
def gradient():
    return shadir.load(GRADIENT)


@pytest.mark.parametrize("engine", ["interpreter", "native"])
def test_the_origin_is_at_the_bottom_left(gradient, engine):
    program = prepare(gradient, engine=engine)
    image = np.arange(18, dtype=np.float32).reshape(2, 3, 3)

    def draw(**uniforms):
        return program.draw((3, 2), {"iChannel1": image, **uniforms})[0]

    picture = draw(iTime=2, iMouse=[0, 0, 0, 5])
    assert picture[:, 2].tolist() == [[2.5, 1.5, 7, 1], [2.5, 0.5, 7, 1]]
    assert draw(iFrame=1)[0, 0].tolist() == [1.5, 1, 3, 1]
    np.testing.assert_allclose(draw(iFrame=2).filled(-1)[..., :3], image, atol=1e-4)
    with pytest.raises(shadir.UsageError, match="no single uniform is named 'itime'"):
        draw(itime=1)


@pytest.mark.parametrize("debug_info", [False, True])
def test_what_webgl_guarantees(debug_info):
    module = shadir.load(HABITS, debug_info=debug_info)
    validate(module.to_spirv())
    given = {"speed": 4, "iChannel0": np.float32([[10, 20]])}
    assert prepare(module).draw((1, 1), given)[0].tolist() == [[[9, 36, 3.84375, 1]]]


def test_the_command(tmp_path, capsys):
    path, output = tmp_path / "toy.glsl", str(tmp_path / "out.npy")
    path.write_bytes(b"\xef\xbb\xbf" + GRADIENT.replace("\n", "\r\n").encode())
    flags = ["--size", "2x2", "--uniform", "iTime=3", "-D", "SHADERTOY_BUFFER", "-o", output]
    assert main(["run", str(path), *flags]) == 0
    assert load_array(output)[0, 0].tolist() == [0.5, 1.5, 3, 0.25]
    [warning] = capsys.readouterr().err.splitlines()
    assert "nothing is given for iChannel1, so it is black" in warning


def test_messages_have_the_lines_of_the_file():
    source = "void mainImage(out vec4 c, vec2 p) {\n float a[2];\n c = vec4(a[int(p.x)]);\n}"
    with pytest.raises(shadir.run.Fault, match=r"toy.glsl:3: "):
        prepare(shadir.load(source, name="toy.glsl")).draw((4, 2))
    with pytest.raises(shadir.InputError, match=r"toy.glsl:2: 'flot'"):
        shadir.load(source.replace("float", "flot"), name="toy.glsl")


def test_a_channel_of_another_type():
    source = "void mainImage(out vec4 c, vec2 p) { c = texture(iChannel0, vec3(0, 1, 0)); }"
    with pytest.raises(shadir.InputError, match="-D SHADERTOY_CHANNEL0=samplerCube"):
        shadir.load(source)
    program = prepare(shadir.load(source, defines={"SHADERTOY_CHANNEL0": "samplerCube"}))
    faces = np.arange(6, dtype=np.float32).reshape(6, 1, 1)
    assert program.draw((1, 1), {0: faces})[0][0, 0, 0] == 2


def test_its_functions_can_be_called():
    functions = shadir.load_functions("float wave(float x) { return x + iTime; }" + GRADIENT)
    assert list(functions) == ["wave", "mainImage"] and functions.bind({"iTime": 1}).wave(2) == 3


def test_a_shader_whose_main_is_included_is_left_alone(tmp_path):
    (tmp_path / "host.h").write_text("void main() { mainImage(); }")
    source = '#version 450\nvoid mainImage() {}\n#include "host.h"\n'
    assert "iResolution" not in str(shadir.load(source, name=tmp_path / "a.frag"))
