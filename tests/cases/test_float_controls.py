"""What execution modes and fast-math flags allow a rewrite to do, and what they do not."""

import re

import numpy as np
import pytest
from support.cases import (
    CASES,
    assembly,
    at_both_levels,
    compiled,
    decorated,
    optimised,
    optimised_text,
    results_of,
    source,
    written,
)
from support.ir import parse
from support.judges import assemble

import shadir
from shadir.ir import floats, ops
from shadir.passes.manager.pass_list import parse_pass_list
from shadir.passes.manager.runner import Pipeline

# The capability and the execution mode.
PRESERVE_DENORMALS, FLUSH_DENORMALS, PRESERVE_SPECIALS = (4464, 4459), (4465, 4460), (4466, 4461)


def under(mode, statement):
    """The arithmetic that -Os leaves of a statement."""
    declaration = mode and (
        'spirv_execution_mode(extensions = ["SPV_KHR_float_controls"],'
        f" capabilities = [{mode[0]}], {mode[1]}, 32);"
    )
    data = compiled(f"""
        #extension GL_EXT_spirv_intrinsics : require
        {declaration or ""}
        layout(binding = 0) buffer B {{ vec2 u, v; float x, y, z, r; }};
        void main() {{ {statement} }}""")
    text = optimised_text(data, size=True)
    return re.findall(r"(?:= Op(?=F|Dot)|OpExtInst \S+ \S+ )(?!Function)(\w+)", text)


@pytest.mark.parametrize(
    ("mode", "statement", "free", "bound"),
    [
        (PRESERVE_SPECIALS, "r = x * y + z;", ["Fma"], ["FMul", "FAdd"]),
        (PRESERVE_SPECIALS, "r = 1.0 / sqrt(x);", ["InverseSqrt"], ["Sqrt", "FDiv"]),
        (PRESERVE_SPECIALS, "r = length(u - v);", ["Distance"], ["FSub", "Length"]),
        (PRESERVE_SPECIALS, "r = sqrt(dot(u, u));", ["Length"], ["Dot", "Sqrt"]),
        (PRESERVE_DENORMALS, "r = x * (1.0 / y);", ["FDiv"], ["FDiv", "FMul"]),
        (PRESERVE_DENORMALS, "r = length(u - v);", ["Distance"], ["FSub", "Length"]),
        (PRESERVE_DENORMALS, "r = x * y + z;", ["Fma"], ["Fma"]),
        (FLUSH_DENORMALS, "r = x + -y;", ["FSub"], ["FNegate", "FAdd"]),
        (FLUSH_DENORMALS, "r = x - -y;", ["FAdd"], ["FNegate", "FSub"]),
        (FLUSH_DENORMALS, "r = -x * 1e30;", ["FMul"], ["FNegate", "FMul"]),
        (FLUSH_DENORMALS, "r = x * y + z;", ["Fma"], ["FMul", "FAdd"]),
    ],
)
def test_an_op_that_a_mode_binds_becomes_only_one_that_it_binds_too(mode, statement, free, bound):
    assert under(None, statement) == free
    assert under(mode, statement) == bound


@at_both_levels
def test_preserve_mode_and_idioms(size):
    assert not re.search("Fma|FMix|InverseSqrt", assembly("preserve-mode-and-idioms", size))


@at_both_levels
@pytest.mark.parametrize(("mask", "products"), [("0x20007", 2), ("0x3000F", 2), ("0x7000F", 1)])
def test_distributing_needs_allow_transform(mask, products, size):
    text = CASES["distributing-needs-allow-transform"].read_text().replace("0x20007", mask)
    assert len(re.findall("FMul|Fma", optimised_text(assemble(text), size=size))) == products


@at_both_levels
def test_fast_math_default_of_another_width(size):
    # Lavapipe gets this one wrong even unoptimised.
    data = optimised("fast-math-default-of-another-width", size)
    assert written(data, 3, np.uint32) == [0, 0x7F800000, 0x7F800000]


def test_signed_zeros_are_ordered_when_folding_exactly():
    data = shadir.optimize(source("min-max-of-signed-zeros"), exact_floats=True)
    assert written(data, 3, np.uint32) == [0x80000000, 0, 0]


def test_a_folded_sum_of_negative_zeros_is_negative():
    assert str(ops.DOT.compute(32, [-0.0, 0.0], [1.0, -1.0])) == "-0.0"
    assert str(ops.DOT.compute(32, [-0.0, 0.0], [1.0, 1.0])) == "0.0"


@at_both_levels
def test_fast_math_mode_on_narrowed_load(size):
    text = assembly("fast-math-mode-on-narrowed-load", size)
    moves = results_of("Load|CompositeExtract|IsNan", text)
    assert set(decorated("FPFastMathMode None", text)) == set(moves) != set()


def test_a_phi_that_a_pass_makes_is_as_strict_as_the_op_that_it_feeds():
    shader = parse("""
        capability Shader
        capability FloatControls2
        %out = var Output f32
        func @f(%c: bool, %a: f32, %b: f32, %d: f32) {
          %p: f32 = if %c {
            %x = fadd %a, %d [fast_math(NSZ)]
            yield %x
          } else {
            %y = fadd %b, %d [fast_math(NSZ)]
            yield %y
          }
          store %out, %p
        }""")
    Pipeline(parse_pass_list("sink-common")).run(shader)
    (total,) = shader.functions[0].instructions_of(ops.FADD)
    assert total.operands[0].op is ops.PARAM
    assert floats.FloatRules(shader).freedoms(total.operands[0]) & floats.FINITE == (
        floats.NO_SIGNED_ZERO
    )


@at_both_levels
def test_a_strict_load_does_not_reuse_a_fast_one(size):
    text = CASES["fast-math-mode-on-narrowed-load"].read_text()
    text = text.replace(
        "%v = OpLoad",
        "%fast = OpLoad %v4 %p0\n%y = OpCompositeExtract %float %fast 1\n%v = OpLoad",
    ).replace("OpStore %p1 %r", "%n = OpBitcast %uint %y\n%s = OpIAdd %uint %r %n\nOpStore %p1 %s")
    result = optimised_text(assemble(text), size)
    value = re.search(r"OpIsNan %bool (%\w+)", result)[1]
    assert value in decorated("FPFastMathMode None", result)
    assert len(results_of("Load", result)) == 2


@pytest.mark.parametrize(
    "definition",
    ["func @f(%a: f32) {\n%x = fadd %a, %a [fast_math(NSZ)]", "func @f(%x: f32) {"],
    ids=["result", "argument"],
)
def test_a_select_is_not_poisoned_by_the_nan_that_it_replaces(definition):
    shader = parse(f"""
        capability Shader
        capability FloatControls2
        %out = var Output f32
        {definition}
          %bad = is_nan %x [fast_math(NSZ)]
          %p: f32 = if %bad {{
            yield 0.0
          }} else {{
            yield %x
          }}
          store %out, %p
        }}""")
    Pipeline(parse_pass_list("if-to-select")).run(shader)
    (select,) = shader.functions[0].instructions_of(ops.SELECT)
    assert floats.FloatRules(shader).freedoms(select) & floats.FINITE == floats.NO_SIGNED_ZERO


def test_two_bitcasts_become_one_that_is_as_strict_as_the_first():
    shader = parse("""
        capability Shader
        capability FloatControls2
        %out = var Output u32
        func @f(%x: f32) {
          %signed: i32 = bitcast %x [fast_math(NSZ)]
          %bits: u32 = bitcast %signed
          store %out, %bits
        }""")
    Pipeline(parse_pass_list("simplify")).run(shader)
    (cast,) = shader.functions[0].instructions_of(ops.BITCAST)
    assert floats.FloatRules(shader).freedoms(cast) & floats.FINITE == floats.NO_SIGNED_ZERO


def test_a_call_that_stays_keeps_its_flags():
    shader = parse("""
        capability Shader
        capability FloatControls2
        %out = var Output f32
        entry Fragment @main (%out)
        func @g(%x: f32, %p: ptr<Function, f32>) {
          %y = load %p
          %sum = fadd %x, %y [fast_math(NSZ)]
          store %out, %sum
        }
        func @main() {
          %t = var f32
          store %t, 1.0
          call @g(2.0, %t) [fast_math(NSZ)]
        }""")
    Pipeline(parse_pass_list("pointer-params-to-values")).run(shader)
    (call,) = shader.functions[1].instructions_of(ops.CALL)
    assert floats.fast_math_mode(call) == floats.NO_SIGNED_ZERO
