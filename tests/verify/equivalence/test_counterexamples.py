"""A difference that only rare integers show is found from z3's model, with no other testing."""

import pytest
from support.shaders import shader

from shadir.verify.check import proving
from shadir.verify.check.options import CheckOptions, FixedInputs
from shadir.verify.check.verdict import DIFFERS, UNKNOWN, Verdict

SHARED = """
struct Light { vec4 colour; uvec2 key; };
layout(binding = 0) uniform Scene { float gain; Light lights[3]; } scene;
layout(binding = 1) buffer Data { uint count; uint words[]; } data[2];
layout(push_constant) uniform Push { uint a, b; float f; } push;
layout(constant_id = 5) const uint seed = 1;
#define RARE(x) (uint(x) * 0x9E3779B1u == 12345u)
"""
STAGES = {
    "frag": "layout(location = 1) flat in ivec3 n; layout(location = 0) out uint result;",
    "comp": "layout(local_size_x = 4) in;\n#define result data[0].words[gl_GlobalInvocationID.x]\n",
}
# What B adds to A.
CASES = {
    "an input": ("frag", "if (RARE(n.z)) result = 2;"),
    "a relaxed copy": ("frag", "mediump int m = n.y; if (RARE(m)) result = 2;"),
    "two push constants": ("frag", "if (RARE(push.a ^ push.b) && push.b > 1 << 30) result = 2;"),
    "the bits of a float": ("frag", "if (floatBitsToUint(push.f) == 0x12345678) result = 2;"),
    "a uniform by index": ("frag", "if (n.x == 2 && RARE(scene.lights[n.x].key.y)) result = 2;"),
    "a specialisation constant": ("frag", "if (RARE(seed)) result = 2;"),
    "a buffer": ("comp", "if (RARE(data[1].words[gl_GlobalInvocationID.x + 900])) result = 2;"),
    "a late workgroup": ("comp", "if (gl_WorkGroupID.x * 3 == 1701) result = 2;"),
    "a hazard": ("frag", "uint unused = 1 / (push.a * 0x9E3779B1u - 12345u);"),
    "a loop": ("frag", "for (uint k = 0; k < push.b % 8; k++) result += RARE(push.a) ? 2 : 1;"),
}
IN_A = {
    "a uniform by index": "uint unused = scene.lights[n.x].key.y;",
    "a buffer": "uint unused = data[1].words[gl_GlobalInvocationID.x + 900];",
    "a loop": "for (uint k = 0; k < push.b % 8; k++) result += 1;",
}


@pytest.fixture(autouse=True)
def _no_testing(monkeypatch):
    monkeypatch.setattr(proving, "check", lambda *arguments: Verdict())


def prove(name, **options):
    stage, added = CASES[name]
    own = "n.x" if stage == "frag" else "gl_WorkGroupID.x"
    start = f"uint read = push.a + seed + {own}; result = 1;"
    a, b = (
        shader(stage, SHARED + STAGES[stage], start + each) for each in (IN_A.get(name, ""), added)
    )
    return proving.prove(a, b, CheckOptions(prove=True, **options))


@pytest.mark.parametrize("name", CASES)
def test_the_interpreter_confirms_the_model(name):
    verdict = prove(name)
    assert verdict.status == DIFFERS, verdict.doubts
    assert verdict.counterexample is not None


def test_a_fixed_input_stays_fixed():
    assert prove("a specialisation constant", fixed=FixedInputs(spec=((5, 3),))).status == UNKNOWN
