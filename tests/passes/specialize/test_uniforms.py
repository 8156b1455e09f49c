import numpy as np
import pytest
from support import judges, shaders
from support.checking import results_only
from support.pipelines import briefly

from shadir import UsageError, load, optimize
from shadir.verify.check.modules import check

BLOCKS = """
struct Lamp { vec3 color; float reach; };
layout(binding = 0) uniform Scene { bool fog; mat2 turn; Lamp lamps[3]; float weights[3]; } scene;
layout(binding = 1) buffer Store { float stored; };
layout(push_constant) uniform Push { int pick; };
layout(location = 0) flat in int n;
layout(location = 0) out vec4 color;
"""
LAMP = "(n % 3 == 1 ? Lamp(vec3(1, 2, 3), scene.lamps[1].reach) : scene.lamps[n % 3])"


def module(expression):
    return shaders.module("frag", BLOCKS, f"if (n < 0) return; color = vec4({expression});")


@pytest.mark.parametrize(
    ("uniforms", "before", "after"),
    [
        ({"Scene.fog": True}, "scene.fog ? 1 : 2", "1"),
        ({"Push.pick": 2}, "scene.weights[pick]", "scene.weights[2]"),
        ({"scene.turn": np.array([[1, 2], [3, 4]])}, "scene.turn[1], scene.turn[0]", "3, 4, 1, 2"),
        ({"Scene.turn[1].y": 7}, "scene.turn", "scene.turn[0], scene.turn[1].x, 7"),
        ({"Scene.lamps[1].color.g": 7}, "scene.lamps[1].color.y", "7"),
        ({"Push.pick": np.array(1)}, "scene.weights[pick]", "scene.weights[1]"),
        ({"Scene.weights": "1, 2,4"}, "scene.weights[n % 3]", "1 << n % 3"),
        ({"Scene.lamps[1].color": (1, 2, 3)}, "scene.lamps[n % 3].color.y", f"{LAMP}.color.y"),
        (
            {"Scene.lamps[1].color.z": 3, "Scene.lamps[2].reach": 1},
            "scene.lamps[n % 3].color.zzzz",
            f"{LAMP}.color.zzzz",
        ),
    ],
)
def test_it_acts_as_if_the_value_were_written_in(uniforms, before, after):
    output = optimize(module(before), uniforms=uniforms, keep_bindings=True, debug=True)
    judges.validate(output, "vulkan1.2")
    expected = load(module(after)).ir
    with briefly(), results_only():
        verdict = check(load(output).ir, expected)
        assert (verdict.differences, verdict.doubts) == ([], [])
    assert check(load(module(before)).ir, expected).differences


def test_a_struct_picked_at_run_time_from_the_value():
    body = "Lamp lamp = scene.lamps[n]; color = vec4(lamp.color, lamp.reach);"
    data = shaders.module("frag", BLOCKS, body)
    output = optimize(data, uniforms={"Scene.lamps": range(12)}, debug=True)
    judges.validate(output, "vulkan1.2")
    assert "Binding" not in judges.disassemble(output)


@pytest.mark.parametrize(
    ("uniforms", "message"),
    [
        ({"Scene.fogg": 1}, "unknown uniform 'Scene.fogg'; did you mean '[Ss]cene.fog'"),
        ({"Store.stored": 1}, "unknown uniform"),
        ({"Scene.weights[3]": 1}, "unknown uniform"),
        ({"Scene.turn": (1, 2)}, "takes 4 values, not 2"),
        ({"Scene.weights": (1, 2, 3), "scene.weights[0]": 1}, "overlap"),
    ],
)
def test_wrong_values(uniforms, message):
    with pytest.raises(UsageError, match=message):
        optimize(module("scene.turn[0], stored, 0"), uniforms=uniforms)


def test_a_type_that_can_only_be_stored_is_refused():
    declarations = """#extension GL_EXT_shader_16bit_storage : require
        layout(binding = 0) uniform Scene { float16_t gain; };
        layout(location = 0) out float color;"""
    data = shaders.module("frag", declarations, "color = float(gain);")
    with pytest.raises(UsageError, match="may have no constants"):
        optimize(data, uniforms={"Scene.gain": 1})
