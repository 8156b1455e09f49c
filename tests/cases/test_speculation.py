"""What a guard protects stays under it, and poison never reaches a branch that it did not."""

import re

import pytest
from support.cases import (
    ahead_of_branches,
    assembly,
    at_both_levels,
    compiled,
    optimised_text,
    results_of,
)

from shadir.ir import ops

BUFFER = "layout(binding = 0) buffer B { uvec4 w; uint a, b, r; float x; };"


def test_no_op_that_can_be_undefined_behaviour_is_speculable():
    """These are the pure ops whose descriptions in SPIR-V 1.6 say "behavior is undefined"."""
    undefined = [ops.F2U, ops.F2S, ops.UDIV, ops.UMOD, ops.SDIV, ops.SREM, ops.SMOD]
    undefined += [ops.EXTRACT_DYNAMIC, ops.INSERT_DYNAMIC, ops.INT_TO_PTR]
    assert [op for op in undefined if op.speculable] == []


@at_both_levels
def test_guarded_float_to_int(size):
    text = assembly("guarded-float-to-int", size)
    assert results_of("ConvertFToU", text)
    assert not results_of("ConvertFToU", ahead_of_branches(text))


@at_both_levels
@pytest.mark.parametrize(
    "code",
    [
        "uint s = 0u; for (uint i = 0u; i < n; i++) s += uint(v) ^ i; r = s;",
        "if (n > 3u) r = uint(v); if (b > 7u) a = uint(v);",
        "if (n > 3u) { if (int(v) > 2) r = 1u; }",
    ],
)
def test_a_conversion_leaves_neither_a_loop_nor_an_arm(code, size):
    text = optimised_text(
        compiled(f"{BUFFER} void main() {{ float v = x; uint n = a; {code} }}"), size
    )
    assert results_of("ConvertFTo.", text)
    assert not results_of("ConvertFTo.", ahead_of_branches(text))


@at_both_levels
def test_guarded_shift_in_condition(size):
    text = assembly("guarded-shift-in-condition", size)
    assert not results_of("LogicalAnd", text)
    # `-O` leaves the guard to the driver, and `-Os` makes it a select.
    assert len(re.findall("OpBranchConditional", text)) == (1 if size else 2)


@at_both_levels
@pytest.mark.parametrize(
    "code",
    [
        "if (k >= 32u || (m << k) != 0u) r = 1u;",
        "if (k < 32u) { if ((m >> k) != 0u) r = 1u; }",
        "r = k < 32u ? ((m >> k) != 0u ? 5u : m) : m;",
        "if (v > 0.0 && log(v) > 1.0) r = 1u;",
        "if (k <= 8u && bitfieldExtract(m, int(k), 24) != 0u) r = 1u;",
        "if (k <= m && clamp(7u, k, m) != 7u) r = 1u;",
    ],
)
def test_a_guarded_operand_that_may_be_poison_meets_no_logical_op(code, size):
    data = compiled(f"{BUFFER} void main() {{ uint m = a, k = b; float v = x; {code} }}")
    assert not results_of("LogicalAnd|LogicalOr|All|Any", optimised_text(data, size))


@at_both_levels
def test_a_select_on_what_may_be_poison_does_not_become_a_branch(size):
    code = """float heavy = sin(cos(exp(x))) * tan(x) + atan(x) + pow(x, x) + asin(x), plain = x;
              r = floatBitsToUint((1u << b) > 4u ? heavy : plain);"""
    text = optimised_text(compiled(f"{BUFFER} void main() {{ {code} }}"), size)
    assert results_of("Select", text) and "OpBranchConditional" not in text


@at_both_levels
@pytest.mark.parametrize(
    ("stage", "layout"), [("tesc", "layout(vertices = 1) out;"), ("tese", "layout(quads) in;")]
)
def test_a_vertex_past_the_patch_is_not_read(stage, layout, size):
    target = "o[gl_InvocationID]" if stage == "tesc" else "o"
    data = compiled(
        f"""{layout}
        layout(location = 0) in float v[];
        layout(location = 0) out float o{"[]" if stage == "tesc" else ""};
        void main() {{ float s = v[0]; if (gl_PatchVerticesIn > 3) s = v[3]; {target} = s; }}""",
        stage,
    )
    text = optimised_text(data, size)
    assert len(results_of("Load %float", text)) == 2
    assert len(results_of("Load %float", ahead_of_branches(text))) == 1
