"""What running cannot show: the interface, and decorations that bind the driver."""

import pytest
from support.ir import parse, sides
from support.shaders import shader

from shadir.ir import flags, ops
from shadir.verify.check.modules import check
from shadir.verify.check.verdict import SAME

PORTS = """
layout(location = 0) in vec4 v;
layout(location = 1) flat in ivec2 n;
layout(location = 2) flat in int m;
layout(location = 0) out vec4 colour;
"""
DECLARATIONS = f"""{PORTS}
layout(location = 3) in float spare;
layout(location = 1) out vec4 second;
layout(set = 0, binding = 2) uniform U {{ float gain; float bias; }} u;
layout(set = 1, binding = 0) uniform sampler2D unread;
layout(constant_id = 3) const float scale = 2.0;
"""
BODY = "colour = v * u.gain * scale; second = v;"


def edited(old, new):
    assert old in DECLARATIONS + BODY
    changed = shader("frag", DECLARATIONS.replace(old, new), BODY.replace(old, new))
    return check(shader("frag", DECLARATIONS, BODY), changed)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("binding = 2", "binding = 4", "only B has the uniform buffer 'u' (set 0, binding 4)"),
        (
            "second = v;",
            "second = texture(unread, v.xy);",
            "only B uses the combined image sampler",
        ),
        ("uniform U", "buffer U", "becomes a storage buffer"),
        ("float bias", "vec2 bias", "another layout in B, with a member at byte 8"),
        ("in vec4 v", "noperspective in vec4 v", "NoPerspective float32[4] in B"),
        ("location = 1) out", "location = 2) out", "only B has the output 'second' (location 2)"),
        ("scale = 2.0", "scale = 3.0", "specialisation constant 3 is float32 0x40000000 in A"),
        ("in float spare;", "in float spare; layout(early_fragment_tests) in;", "EarlyFragment"),
    ],
)
def test_a_changed_interface_is_a_difference(old, new, words):
    assert any(words in line for line in edited(old, new).differences)


@pytest.mark.parametrize(
    ("line", "note"),
    [
        ("layout(location = 3) in float spare;", "B drops the input 'spare' (location 3)"),
        (
            "layout(set = 1, binding = 0) uniform sampler2D unread;",
            "B drops the combined image sampler 'unread' (set 1, binding 0)",
        ),
    ],
)
def test_dropping_what_is_unused_is_a_note(line, note):
    verdict = edited(line, "")
    assert (verdict.status, verdict.notes) == (SAME, [note])


def test_one_of_two_constants_with_one_id_may_go():
    texts = sides("""
        %used: i32 = OpSpecConstant #1 [SpecId(0)]
      - %unused: i32 = OpSpecConstant #64 [SpecId(0)]
        %out = var Output i32 [Location(0)]
        entry Fragment @main (%out) [OriginUpperLeft]
        func @main() { store %out, %used }""")
    both, one = map(parse, texts)
    assert check(both, one).differences == []
    assert "int32 0x1 in A and int32 0x40 in B" in check(one, both).differences[0]


def test_entry_points_must_match():
    a, b = (shader("frag", DECLARATIONS, BODY) for _ in range(2))
    b.entry_points[0].name = "other"
    assert check(a, b).differences == [
        "B drops the Fragment entry point 'main'",
        "only B has the Fragment entry point 'other'",
    ]


IMAGES = f"{PORTS} layout(binding = 0) uniform sampler2D images[];"
MARKED = "texture(images[nonuniformEXT(n.x)], v.xy)"
UNIFORM = "texture(images[m], v.xy)"


def test_lost_non_uniform_is_found_beside_a_uniform_access():
    a = shader("frag", IMAGES, f"colour = {MARKED} + {UNIFORM};")
    b = shader("frag", IMAGES, f"colour = texture(images[n.x], v.xy) + {UNIFORM};")
    assert check(a, b).differences == [
        "B loses NonUniform on an access to the combined image sampler 'images' (set 0, binding 0)"
    ]


def test_non_uniform_must_stay_on_the_operand_itself():
    a, b = (shader("frag", IMAGES, f"colour = {MARKED};") for _ in range(2))
    (sample,) = [each for each in b.functions[0].instructions() if each.op is ops.SAMPLE]
    sample.operands[0].flags &= ~flags.NON_UNIFORM
    assert "NonUniform" in check(a, b).differences[0]


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (f"vec4 dead = {MARKED}; colour = {UNIFORM};", f"colour = {UNIFORM};"),
        (f"colour = {MARKED} + {MARKED};", f"colour = {MARKED} * 2.0;"),
        ("precise vec4 dead = v * v + v; colour = v + v.x;", "colour = v + v.x;"),
        ("precise vec4 p = v * v; colour = p + v * v;", "precise vec4 p = v * v; colour = p + p;"),
    ],
)
def test_marks_may_go_with_dead_or_duplicate_code(a, b):
    assert check(shader("frag", IMAGES, a), shader("frag", IMAGES, b)).status == SAME


@pytest.mark.parametrize("use", ["colour = p;", "colour = p * 3.0 + v;"])
def test_lost_no_contraction_is_found(use):
    a = shader("frag", PORTS, f"precise vec4 p = v * v.x + v; {use}")
    b = shader("frag", PORTS, f"vec4 p = v * v.x + v; {use}")
    assert "B loses NoContraction on an fadd" in check(a, b).differences


@pytest.mark.parametrize("qualifier", ["volatile", "coherent"])
def test_a_lost_memory_qualifier_is_found(qualifier):
    declarations = "layout(binding = 0) {} buffer Data {{ uint x, y; }} data;"
    a, b = (shader("comp", declarations.format(q), "data.y = data.x;") for q in (qualifier, ""))
    assert f"B loses {qualifier.title()} on an access to 'data'" in check(a, b).differences
    assert not any("loses" in line for line in check(b, a).differences)


def test_dropping_the_unread_end_of_an_input_is_a_note():
    declarations = "layout(location = 0) in float w[{}]; layout(location = 0) out float sum;"
    a, b = (shader("frag", declarations.format(n), "sum = w[0] - w[1];") for n in (4, 2))
    verdict = check(a, b)
    assert (verdict.status, verdict.notes) == (
        SAME,
        ["B drops the end of the input 'w' (location 0)"],
    )


def test_a_member_is_known_by_its_offset_when_others_go():
    block = "layout(binding = 0) buffer Data {{ {} layout(offset = 4) uint y; }} data;"
    a = shader("comp", block.format("volatile uint x;"), "data.y = 1; if (false) data.x = 2;")
    assert check(a, shader("comp", block.format(""), "data.y = 1;")).differences == []
