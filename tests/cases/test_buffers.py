"""A buffer's range may end anywhere, and others may write coherent memory at any time."""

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

pytestmark = at_both_levels

BLOCKS = """
    layout(binding = 0) uniform U { uint count; vec4 v; mat2 m; float extra; } u;
    layout(binding = 1) buffer B { vec4 v, w; float r; } b;
"""


def accesses(text):
    """The type of each load and store of a buffer's floats, in order."""
    types = dict(re.findall(r"^(%\w+) = OpAccessChain %_ptr_\w+?_(\w*float)", text, re.MULTILINE))
    found = re.findall(r"Op(?:(Load) %\w+|(Store)) (%\w+)", text)
    return [f"{load or store} {types[at]}" for load, store, at in found if at in types]


def test_guarded_member_past_bound_range(size):
    text = assembly("guarded-member-past-bound-range", size)
    assert results_of("Load %v4float", text)
    assert not results_of("Load %v4float", ahead_of_branches(text))


@pytest.mark.parametrize(
    "code",
    [
        "float s = 0; for (uint i = 0u; i < u.count; i++) s = s * s + u.extra; b.r = s;",
        "if (u.count > 1u) b.r = u.extra; if (u.count > 9u) b.v.x = u.extra;",
        "if (u.count > 1u && u.extra > 0.0) b.r = 1.0;",
    ],
)
def test_a_guarded_load_leaves_neither_a_loop_nor_an_arm(code, size):
    text = optimised_text(compiled(f"{BLOCKS} void main() {{ {code} }}"), size)
    assert results_of("Load %float", text)
    assert not results_of("Load %float", ahead_of_branches(text))


def test_load_widened_past_bound_range(size):
    assert accesses(assembly("load-widened-past-bound-range", size)) == ["Load float"] * 2


def test_stores_merged_across_bound(size):
    text = assembly("stores-merged-across-bound", size)
    assert len(re.findall("OpStore", text)) == 4


@pytest.mark.parametrize(
    ("code", "wanted"),
    [
        ("b.w = vec4(u.v.x, u.v.y, u.v.z, u.v.w);", ["Load float"] * 4 + ["Store v4float"]),
        ("b.w = u.v; b.r = u.v.x;", ["Load v4float", "Store v4float", "Load float", "Store float"]),
        ("b.v.x = 1; b.v = vec4(2);", ["Store float", "Store v4float"]),
        ("b.v = vec4(2); b.v.x = 1;", ["Store v4float", "Store float"]),
        ("b.v = vec4(2); b.r = b.v.x;", ["Store v4float", "Load float", "Store float"]),
        ("b.v = vec4(1); b.v = vec4(2); b.w = b.v;", ["Store v4float"] * 2),
    ],
)
def test_an_access_stands_only_for_one_of_the_same_bytes(code, wanted, size):
    assert accesses(optimised_text(compiled(f"{BLOCKS} void main() {{ {code} }}"), size)) == wanted


def test_coherent_readonly_restrict(size):
    text = assembly("coherent-readonly-restrict", size)
    assert len(results_of("Load", text)) == 3
    assert len(results_of("Load", text[text.index("OpPhi") :])) == 1


def test_a_coherent_member_is_read_again_and_its_neighbour_is_not(size):
    data = compiled("""
        layout(binding = 0) readonly restrict buffer F { uint plain; coherent uint flag; } f;
        layout(binding = 1) buffer O { uint a, b, c; } o;
        void main() { o.a = f.flag + f.plain; barrier(); o.b = f.flag + f.plain; }""")
    assert len(results_of("Load", optimised_text(data, size))) == 3
