"""The ops of SPV_AMD_shader_trinary_minmax, which nothing but their rows makes known."""

import numpy as np
import pytest
from support.ir import parse
from support.judges import disassemble, validate
from support.running import glsl, prepared

import shadir
from shadir.ir.op import PASS_THROUGH

TYPES = {"vec2": "f4", "uvec2": "u4", "ivec2": "i4"}


def module(type, operands):
    source = f"""
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer Given {{ {type} given[][3]; }};
        layout(binding = 1) buffer Sorted {{ {type} sorted[][3]; }};
        void main() {{
            uint n = gl_LocalInvocationIndex;
            sorted[n] = {type}[](min3({operands}), mid3({operands}), max3({operands}));
        }}"""
    return glsl(source, extensions="AMD_shader_trinary_minmax")


def results(data, given, engine="interpreter"):
    found = np.zeros_like(given)
    prepared(data, engine).dispatch(1, {0: given, 1: found})
    return found


@pytest.mark.parametrize("engine", ["interpreter", "native"])
@pytest.mark.parametrize("type", TYPES)
def test_they_sort_three_values(type, engine):
    data = shadir.optimize(module(type, "given[n][0], given[n][1], given[n][2]"))
    validate(data)
    given = np.random.default_rng(0).integers(-5, 6, (64, 3, 2)).astype(TYPES[type])
    np.testing.assert_array_equal(results(data, given, engine), np.sort(given, axis=1))


@pytest.mark.parametrize("type", TYPES)
def test_they_fold(type):
    data = module(type, f"{type}(3, -1), {type}(-2, 7), {type}(1, 4)")
    folded = shadir.optimize(data)
    assert "Mid3AMD" in disassemble(data) and "3AMD" not in disassemble(folded)
    given = np.array([[[3, -1], [-2, 7], [1, 4]]] * 64).astype(TYPES[type])
    np.testing.assert_array_equal(results(folded, given), np.sort(given, axis=1))


def test_stored_ir_that_passes_one_through_still_opens():
    shader = parse("""func @f(%x: f32) -> f32 {
        %m: f32 = ext "SPV_AMD_shader_trinary_minmax" 1 %x, %x, %x; return %m }""")
    assert shader.functions[0].body.first.op.traits & PASS_THROUGH
