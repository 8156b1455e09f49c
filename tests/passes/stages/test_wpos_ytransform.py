import numpy as np
import pytest
from support.ir import parse
from support.lowering import compiled, is_left_alone, lower

import shadir
from shadir.errors import UnsupportedError
from shadir.run import prepare

PASS = "lower-wpos-ytransform"


def fragment(expression):
    declarations = "layout(location = 0) in vec2 uv; layout(location = 0) out vec4 o;"
    return compiled("frag", f"{declarations} void main() {{ o = vec4({expression}); }}")


def at(module, resources=None, **inputs):
    return prepare(module).invoke(inputs, resources)["o"].tolist()[0]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("offset=100", [3.5, 92.5, 0.25, 1]),
        ("offset=100,integer-center", [3, 92, 0.25, 1]),
        ("scale=1,offset=8", [3.5, 15.5, 0.25, 1]),
    ],
)
@pytest.mark.parametrize(
    "expression",
    ["gl_FragCoord", "gl_FragCoord.x, gl_FragCoord[int(gl_FragCoord.w)], gl_FragCoord.zw"],
)
def test_the_position(expression, options, expected):
    module = lower(fragment(expression), f"{PASS}({options})")
    assert at(module, FragCoord=[3.5, 7.5, 0.25, 1]) == expected


def test_by_default_the_height_is_in_a_new_uniform_buffer():
    module = lower(fragment("gl_FragCoord.y"), PASS)
    assert at(module, {0: np.float32([480])}, FragCoord=[0, 0.5, 0, 1]) == [479.5] * 4


def test_the_sample_position():
    module = lower(fragment("gl_SamplePosition, 0, 0"), PASS)
    assert at(module, SamplePosition=[0.25, 0.125]) == [0.25, 0.875, 0, 0]


def test_derivatives_and_offsets_follow():
    data = fragment(
        "dFdy(gl_FragCoord.y), dFdyFine(uv).y, interpolateAtOffset(uv, vec2(0.25, 0.25)) - uv"
    )
    before = prepare(shadir.load(data)).draw((2, 2))["o"]
    after = prepare(lower(data, f"{PASS}(offset=2)")).draw((2, 2))["o"]
    assert before[0, 0].tolist() == [1, 0.5, 0.125, 0.125]
    assert after.tolist() == (before * [1, -1, 1, -1]).tolist()


def test_opengl_s_conventions_become_vulkan_s():
    text = """
    %at = var Input f32x4 [BuiltIn(FragCoord)]
    %o = var Output f32x4 [Location(0)]
    entry Fragment @main (%at, %o) [OriginLowerLeft, PixelCenterInteger]
    func @main() {
      copy %o, %at
    }"""
    module = lower(shadir.Module(parse(text)), f"{PASS}(offset=10)")
    assert at(module, FragCoord=[0.5, 0.5, 0, 1]) == [0, 9, 0, 1]


def test_a_shader_that_cannot_tell_gets_no_uniform():
    assert is_left_alone(fragment("dFdx(uv), fwidth(uv)"), PASS)


def test_it_names_the_pass_that_came_too_early():
    with pytest.raises(UnsupportedError, match="run lower-system-values later"):
        lower(fragment("gl_FragCoord"), f"lower-system-values,{PASS}")
