"""The passes one after another, on shaders with debug information and on optimised ones."""

import re
import shlex

import pytest
from support import judges
from support.command import shadir as command
from support.example import ROOT
from support.lowering import lower

import shadir
from shadir.passes import PASSES
from shadir.run import prepare

EVERY_PASS = ",".join(
    [
        "lower-clip-space",
        "lower-wpos-ytransform(offset=8)",
        "lower-alpha-test(reference=0.5)",
        "lower-clip-cull-distance-arrays",
        "split-per-member-structs",
        "lower-io-to-temporaries",
        "lower-indirect-derefs",
    ]
)
VERTEX = """#version 460
out float gl_ClipDistance[1], gl_CullDistance[2];
layout(location = 0) out Block { float values[2]; } o;
void main() {
    gl_Position = vec4(1, 2, 3, 5);
    gl_ClipDistance[0] = 6;
    for (int i = 0; i < 2; i++) o.values[i] = gl_CullDistance[i] = 7 + i;
}"""
FRAGMENT = """#version 460
layout(location = 0) out vec4 o;
void main() { o = vec4(gl_FragCoord.y) / 8; }"""


def lowered(source, stage, optimised):
    data = judges.compile_glsl(source, stage, "vulkan1.3", ["-gV"])
    module = lower(shadir.optimize(data) if optimised else data, EVERY_PASS, "vulkan1.3")
    module.optimize(debug=True)
    judges.validate(module.to_spirv())
    return prepare(module)


@pytest.mark.parametrize("optimised", [False, True])
def test_a_vertex_shader(optimised):
    outputs = lowered(VERTEX, "vert", optimised).invoke()
    found = [outputs[key][0].tolist() for key in ("Position", "ClipDistance", 0)]
    assert found == [[1, -2, 4, 5], [6, 7, 8], [7, 8]]


@pytest.mark.parametrize("optimised", [False, True])
def test_a_fragment_shader(optimised):
    outputs = lowered(FRAGMENT, "frag", optimised).draw((2, 8))
    assert outputs.discarded[:, 0].tolist() == [False] * 4 + [True] * 4


@pytest.mark.parametrize(
    "fix_up",
    [
        "lower-clip-space",
        "lower-wpos-ytransform",
        "lower-alpha-test",
        "lower-io-to-temporaries",
        "apply-pipeline-layout(map=0:0+1)",
    ],
)
def test_a_fix_up_that_would_pile_up_is_refused_in_a_loop(fix_up):
    module = shadir.load(ROOT / "examples/lamps.frag.spv")
    with pytest.raises(shadir.UsageError, match="take it out of repeat"):
        module.optimize(passes=f"repeat(dce,{fix_up})")
    module.optimize(passes=f"repeat(dce),{fix_up}")


def test_the_manual_lists_each_pass_and_its_example_works(tmp_path):
    page = (ROOT / "docs/lowering.md").read_text(encoding="utf-8")
    others = "lower-atomics lower-input-attachments lower-patch-vertices apply-pipeline-layout"
    for name in re.sub(r"\(.*?\)", "", EVERY_PASS).split(",") + others.split():
        each = PASSES[name]
        row = re.search(rf"^\| `{each.name}` .*", page, re.M)[0]
        assert all(f"`{option.replace('_', '-')}" in row for option in each.options)
    example = re.search(r"--passes \\\n(.*)", page)[1]
    source, target = ROOT / "examples/lamps.frag.spv", tmp_path / "lamps.spv"
    assert command("opt", source, "-o", target, "--passes", *shlex.split(example)).returncode == 0
    judges.validate(target.read_bytes(), "vulkan1.0")
