"""The passes that drop what a module declares."""

from support.ir import check
from support.judges import compile_glsl, disassemble, validate

import shadir
from shadir.passes.module.trim_capabilities import TRIM_CAPABILITIES
from shadir.passes.module.unused_members import REMOVE_UNUSED_MEMBERS


def test_only_capabilities_that_nothing_needs_go():
    check(
        TRIM_CAPABILITIES,
        """
      - capability Shader, Float64, Int64, ImageQuery, DerivativeControl, Geometry
      + capability Shader, Int64, DerivativeControl, Geometry
        struct $Wide { n: array<u64x2, 2> }
        %wide = var Private $Wide
        func @f(%x: f32) { %d = dpdx_fine %x }""",
    )


def test_an_instruction_that_we_do_not_model_keeps_them_all():
    check(
        TRIM_CAPABILITIES,
        """
        capability Shader, ImageQuery
        func @f() { %now: u32 = OpReadClockKHR u32 3 }""",
    )


BLOCK = """#version 450
layout(binding = 0) uniform Settings { float unused; vec4 tint; float spare; } settings;
layout(location = 0) out vec4 colour;
void main() { colour = settings.tint; }
"""


def test_members_stay_unless_asked_and_then_keep_their_offsets():
    source = compile_glsl(BLOCK, "frag")
    assert disassemble(shadir.optimize(source, size=True)).count("OpMemberName") == 3
    narrow = shadir.optimize(source, passes=REMOVE_UNUSED_MEMBERS.name)
    validate(narrow)
    members = [line for line in disassemble(narrow).splitlines() if "OpMember" in line]
    assert members == ['OpMemberName %Settings 0 "tint"', "OpMemberDecorate %Settings 0 Offset 16"]


def test_strip_leaves_no_name_line_or_debug_instruction():
    stripped = shadir.optimize(compile_glsl(BLOCK, "frag", flags=["-gVS"]), strip=True)
    validate(stripped)
    text = disassemble(stripped)
    assert '"main"' in text
    assert not any(word in text for word in ["Name", "OpString", "OpSource", "Line", "Debug"])


def test_a_capability_that_stands_in_for_shader_stays():
    check(TRIM_CAPABILITIES, "capability ImageQuery\n func @f() {}")


def test_a_type_that_only_a_debug_note_has_keeps_its_capability():
    source = """#version 450
    layout(location = 0) out float result;
    void main() { double wide = 1.5lf; result = float(wide); }"""
    validate(shadir.optimize(compile_glsl(source, "frag", flags=["-gV"])))
