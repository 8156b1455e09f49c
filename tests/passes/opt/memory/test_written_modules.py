"""What the passes over memory make of a compiler's output must be valid SPIR-V."""

import re

import pytest
from support import judges

import shadir

SOURCE = """
#version 450
#extension GL_EXT_nonuniform_qualifier : require
struct Bone { mat2 basis; mediump float weights[2]; };
layout(set = 0, binding = 0) uniform Rig { Bone bones[3]; vec4 tint; } rig;
layout(set = 0, binding = 1) buffer Slots { vec2 uv; } slots[];
layout(location = 0) in vec4 position;
layout(location = 1) in int pick;
layout(location = 0) out vec4 colour;
invariant gl_Position;
float gain = 2.0;
void main() {
    Bone first = rig.bones[0];
    Bone all[3] = rig.bones;
    float table[3];
    table[0] = 0.25; table[1] = 0.5; table[2] = 1.0;
    vec2 uv = vec2(slots[nonuniformEXT(pick)].uv.x, position.y);
    gl_Position = vec4(first.basis * uv, all[pick].weights[1] * table[pick], gain);
    colour = rig.tint;
    if (position.x > 0.0) colour.a = first.weights[0];
}"""
SPLITTING = "lower-global-vars-to-local,split-struct-vars,split-array-vars"
RESIZING = (
    "combine-stores,lower-outputs-to-locals,lower-vars-to-ssa,copy-prop-vars,dead-writes,"
    "constant-variables,widen-loads,simplify,dce,narrow-loads,narrow-stores,"
    "remove-dead-variables"
)


def written(passes, target_env, flags=()):
    data = shadir.optimize(judges.compile_glsl(SOURCE, "vert", target_env, flags), passes=passes)
    judges.validate(data, target_env)
    return judges.disassemble(data)


@pytest.mark.parametrize("target_env", ["vulkan1.0", "vulkan1.3"])
def test_no_local_is_left_and_the_table_needs_no_stores(target_env):
    text = written(f"lower-global-vars-to-local,repeat({RESIZING})", target_env)
    assert not re.search(r"OpVariable \S+ Function", text)
    assert re.search(r"%table = OpVariable \S+ Private %", text)
    assert text.count("OpStore %colour") == 1
    assert "NonUniform" in text


def test_pieces_keep_their_names_and_precision():
    text = written(SPLITTING, "vulkan1.3")
    piece = re.search(r'OpName (\S+) "first\.weights\[1\]"', text)[1]
    assert f"OpDecorate {piece} RelaxedPrecision" in text
    assert '"all[2].basis[0]"' in text
    assert '"all[*].weights[1]"' in text


def test_pieces_are_declared_to_the_debugger_with_their_indexes():
    text = written(SPLITTING, "vulkan1.3", ["-gV"])
    piece = re.search(r'OpName (\S+) "first\.weights\[1\]"', text)[1]
    assert re.search(rf"DebugDeclare \S+ {piece} \S+ %uint_1 %uint_1\n", text)


def test_what_feeds_an_invariant_output_is_not_contracted():
    assert "NoContraction" in written("propagate-invariant", "vulkan1.3")
    assert "NoContraction" not in written("propagate-invariant(decorate=false)", "vulkan1.3")
