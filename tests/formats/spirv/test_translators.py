"""Many users run SPIRV-Cross next. What it translates, it must translate once optimised too."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from support.judges import compile_glsl, require, validate
from support.running import prepared

import shadir

ENV = "vulkan1.1"
SHADERS = Path(__file__).with_name("shaders")
GLSL, HLSL, MSL = ["-V"], ["--hlsl", "--shader-model", "50"], ["--msl", "--msl-version", "20100"]
COMPUTE = """#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 1) in;
layout(binding = 0) buffer Data { uint v[8]; };
"""

SOURCES = {
    "array-member-stored-by-element": None,
    "switch-value-from-one-case": None,
    "switch-leaves-a-load-behind": COMPUTE
    + """void main() {
        uint kept = 0u;
        switch (v[0]) {
        case 1u: kept = atomicAdd(v[1], 1u); if (v[2] != 0u) break; v[3] = 1u; break;
        case 2u: v[4] = 1u; return;
        default: return;
        }
        v[5] = kept;
    }""",
    "called-loop-ends-in-a-store": COMPUTE
    + """uint work(uint a) {
        uint i = 0u;
        while (true) { if (++i > v[0]) break; v[a & 7u] = (v[1] * a + i) * (v[2] - i) ^ v[3]; }
        return i;
    }
    void main() { v[4] = work(v[5]) + work(v[6]) + work(v[7]); }""",
    "two-casts-that-glsl-has-no-one-for": COMPUTE
    + "void main() { v[0] = int(packFloat2x16(unpackFloat2x16(v[1]) * 2.0hf)) / 3; }",
    "read-of-a-writeonly-buffer": COMPUTE
    + """layout(binding = 1) writeonly buffer Sums { uint sums[]; };
    void main() { sums[0] += v[0]; sums[0] += v[2]; }""",
}


def translated(data, flags):
    done = subprocess.run([require("spirv-cross"), "-", *flags], input=data, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


@pytest.mark.parametrize("name", SOURCES)
def test_the_output_translates_and_compiles_again(name):
    data = compile_glsl(SOURCES[name] or (SHADERS / f"{name}.comp").read_text(), "comp", ENV)
    for module in {data, shadir.optimize(data), shadir.optimize(data, size=True)}:
        validate(module, ENV)
        translated(module, MSL)
        translated(module, HLSL)
        compile_glsl(translated(module, GLSL), "comp", ENV)


@pytest.mark.parametrize("size", [False, True])
def test_a_value_loaded_ahead_of_a_loop_is_not_loaded_again_in_it(size):
    source = """void main() {
        uint first = v[2];
        for (uint i = 1u; i < v[0]; i++) v[2] = first * i;
    }"""
    result = shadir.optimize(compile_glsl(COMPUTE + source, "comp", ENV), size=size)
    words = np.array([5, 0, 7, 0, 0, 0, 0, 0], np.uint32)
    prepared(compile_glsl(translated(result, GLSL), "comp", ENV)).dispatch(1, {0: words})
    assert words[2] == 7 * 4


def test_an_array_of_pointers_is_filled_element_by_element():
    source = """#version 450
        #extension GL_EXT_buffer_reference : require
        layout(buffer_reference) buffer Cell { uint v; };
        layout(binding = 0) uniform Given { Cell left, right; uint pick; };
        void main() { Cell both[2]; both[0] = left; both[1] = right; both[pick].v = 1u; }"""
    result = shadir.optimize(compile_glsl(source, "comp", ENV))
    assert "both[1u] =" in translated(result, ["--msl", "--msl-version", "30000"])


def test_a_copy_of_tessellation_inputs_is_indexed_only_by_vertex_in_place():
    source = """#version 450
        layout(quads) in;
        layout(location = 0) in mat4 corners[];
        layout(location = 4) patch in int pick;
        void main() { mat4 copy[gl_MaxPatchVertices] = corners; gl_Position = INDEXED; }"""
    for indexed, is_copied in [("copy[1][pick]", True), ("copy[pick][1]", False)]:
        result = shadir.optimize(compile_glsl(source.replace("INDEXED", indexed), "tese", ENV))
        translated(result, MSL)
        assert ("%copy = var" in str(shadir.load(result))) == is_copied
