"""After legalising, every path begins and ends its critical section once, round its accesses."""

from pathlib import Path

import pytest
from support import judges
from support.command import shadir_opt

import shadir

PREAMBLE = """#version 460
#extension GL_EXT_spirv_intrinsics : require
spirv_execution_mode(extensions = ["SPV_EXT_fragment_shader_interlock"], capabilities = [5378], 5366);
spirv_instruction(id = 5364) void begin();
spirv_instruction(id = 5365) void end();
layout(binding = 0) buffer B { uint total; };
layout(location = 0) flat in uint n;
layout(location = 0) out uint result;
#define ACCESS { begin(); atomicAdd(total, n); end(); }
void access() ACCESS
void maybe() { if (n == 7) return; access(); }
"""  # noqa: E501
BODIES = {
    "twice": "ACCESS ACCESS",
    "one-arm": "if (n > 1) ACCESS",
    "both-arms-and-after": "if (n > 1) ACCESS else { ACCESS ACCESS } ACCESS",
    "loop": "for (uint i = 0; i < n; i++) ACCESS",
    "loop-with-exits": "for (uint i = 0;; i++) { if (i == n) break; if (i > 3) continue; ACCESS }",
    "continuing-block": "for (uint i = 0; i < n; access()) i++;",
    "fallthrough": "switch (n) { case 0: ACCESS case 1: ACCESS break; default: result = 1; }",
    "calls": "maybe(); result = 1; access();",
    "early-return": "if (n == 3) return; ACCESS",
    "return-in-a-loop": "for (uint i = 0; i < n; i++) { ACCESS if (i == 5) return; } ACCESS",
    "discards": "if (n == 1) discard; ACCESS if (n == 2) discard; ACCESS if (n == 3) discard;",
    "twice-only-before-a-discard": "ACCESS if (n == 2) { ACCESS discard; }",
    "never-ended": "begin(); if (n > 1) end(); atomicAdd(total, n);",
}
BEGIN, END, ATOMIC = "OpBeginInvocationInterlockEXT", "OpEndInvocationInterlockEXT", "OpAtomicIAdd"
# From what a path has met, to what it may meet next.
ORDER = {("", BEGIN): BEGIN, (BEGIN, ATOMIC): BEGIN, (BEGIN, END): END}


def compiled(body):
    return judges.compile_glsl(f"{PREAMBLE} void main() {{ {body} }}", "frag", "vulkan1.1")


def endings(data):
    """The last interlock on each path, or "wrong" for a path that meets one out of order."""
    lines = [line.split() for line in judges.disassemble(data).splitlines()]
    where = {words[0]: index for index, words in enumerate(lines) if words[1:2] == ["="]}
    entry = next(words[2] for words in lines if words[0] == "OpEntryPoint")
    found, waiting, seen = set(), [(where[entry], (), "")], set()
    while waiting:
        at, stack, state = place = waiting.pop()
        if place in seen:
            continue
        seen.add(place)
        opcode, *operands = lines[at][2:] if lines[at][1:2] == ["="] else lines[at]
        if opcode in (BEGIN, END, ATOMIC):
            state = ORDER.get((state, opcode), "wrong")
        if opcode == "OpFunctionCall":
            waiting.append((where[operands[1]], (*stack, at + 1), state))
        elif opcode == "OpReturn" and stack:
            waiting.append((stack[-1], stack[:-1], state))
        elif opcode in ("OpReturn", "OpKill"):
            found.add(state)
        elif opcode in ("OpBranch", "OpBranchConditional", "OpSwitch"):
            labels = [each for each in operands if "OpLabel" in lines[where.get(each, 0)]]
            waiting += [(where[label], stack, state) for label in labels]
        elif opcode != "OpUnreachable":
            waiting.append((at + 1, stack, state))
    return found


def legalized(tmp_path, data, flag="--legalize-hlsl"):
    source, target = tmp_path / "in.spv", tmp_path / "out.spv"
    source.write_bytes(data)
    assert shadir_opt(flag, "--validate-after-all", source, "-o", target).stderr == ""
    judges.validate(target.read_bytes(), "vulkan1.1")
    return target.read_bytes()


@pytest.mark.parametrize("name", BODIES)
def test_each_path_has_one_section(tmp_path, name):
    data = compiled(BODIES[name])
    assert endings(data) != {END}
    assert endings(legalized(tmp_path, data)) == {END}
    assert endings(shadir.optimize(data, size=True)) == {END}


def test_a_pair_round_each_access(tmp_path):
    text = (Path(__file__).with_name("dxc") / "interlock-round-each-access.spvasm").read_text()
    result = judges.disassemble(legalized(tmp_path, judges.assemble(text, "vulkan1.1")))
    order = [word for word in result.split() if word in (BEGIN, END, "OpLoad", "OpStore")]
    assert order == [BEGIN, "OpLoad", "OpStore", END]


def test_a_call_that_stays_lies_inside_the_section(tmp_path):
    text = judges.disassemble(compiled(BODIES["calls"]))
    text = text.replace(
        "%access_ = OpFunction %void None", "%access_ = OpFunction %void DontInline"
    )
    result = legalized(tmp_path, judges.assemble(text, "vulkan1.1"))
    assert "OpFunctionCall" in judges.disassemble(result)
    assert endings(result) == {END}


def test_what_precedes_and_follows_stays_outside(tmp_path):
    data = compiled("atomicOr(total, 1); if (n > 1) ACCESS ACCESS atomicOr(total, 2);")
    words = judges.disassemble(legalized(tmp_path, data)).split()
    order = [word for word in words if word in (BEGIN, END, "OpAtomicOr")]
    assert order == ["OpAtomicOr", BEGIN, END, "OpAtomicOr"]


@pytest.mark.parametrize(
    "body",
    [
        "if (n > 1) access(); else { result = 1; ACCESS }",
        "if (n == 1) discard; begin(); if (n == 2) discard; end();",
    ],
)
def test_sections_that_are_right_stay_as_they_are(body):
    data = compiled(body)
    assert shadir.optimize(data, passes="legalize") == shadir.optimize(data, passes="")
