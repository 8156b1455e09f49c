"""The passes that drop what a module declares."""

from support.judges import compile_glsl, disassemble, validate

import shadir
from shadir.passes import PASSES

BLOCK = """#version 450
layout(binding = 0) uniform Settings { float unused; vec4 tint; float spare; } settings;
layout(location = 0) out vec4 colour;
void main() { colour = settings.tint; }
"""


def test_members_stay_unless_asked_and_then_keep_their_offsets():
    source = compile_glsl(BLOCK, "frag")
    assert disassemble(shadir.optimize(source, size=True)).count("OpMemberName") == 3
    narrow = shadir.optimize(source, passes=PASSES["remove-unused-members"].name)
    validate(narrow)
    members = [line for line in disassemble(narrow).splitlines() if "OpMember" in line]
    assert members == ['OpMemberName %Settings 0 "tint"', "OpMemberDecorate %Settings 0 Offset 16"]


def test_strip_leaves_no_name_line_or_debug_instruction():
    stripped = shadir.optimize(compile_glsl(BLOCK, "frag", flags=["-gVS"]), strip=True)
    validate(stripped)
    text = disassemble(stripped)
    assert '"main"' in text
    assert not any(word in text for word in ["Name", "OpString", "OpSource", "Line", "Debug"])
