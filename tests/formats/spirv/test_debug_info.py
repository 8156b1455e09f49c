"""Debug information stays valid, follows the code, and never changes it."""

import re

import pytest
from support.judges import compile_glsl, disassemble, validate

import shadir

SOURCE = """#version 450
layout(binding = 0) buffer B { float v[]; };
struct Pair { float a; float b; };
float scratch;
float halve(float x) {
    if (x < 0.0) return 0.0;
    float halved = x * 0.5;
    return halved;
}
float quarter(float x) { return halve(halve(x)); }
void main() {
    Pair pair = Pair(v[0], v[1]);
    float total = 0.0;
    for (int i = 0; i < int(v[2]); i++) {
        scratch = quarter(v[i]);
        total += scratch;
    }
    v[3] = total + pair.a * pair.b;
}
"""


def code(data):
    """The instructions inside functions, with ids numbered in order of appearance."""
    text = disassemble(shadir.optimize(data, passes="", strip=True))
    numbers = {}
    body = text[text.index("= OpFunction ") :]
    return re.sub(r"%\d+", lambda id: f"%{numbers.setdefault(id[0], len(numbers))}", body)


@pytest.mark.parametrize("size", [False, True])
@pytest.mark.parametrize("flag", ["-g", "-gV", "-gVS"])
def test_the_code_is_the_same_with_and_without(flag, size):
    described = shadir.optimize(compile_glsl(SOURCE, flags=[flag]), size=size, debug=True)
    validate(described)
    assert code(described) == code(shadir.optimize(compile_glsl(SOURCE), size=size))


def test_inlined_code_keeps_its_line():
    lines = disassemble(shadir.optimize(compile_glsl(SOURCE, flags=["-g"]))).splitlines()
    halving = next(n for n, line in enumerate(lines) if "OpFMul" in line and "%float_0_5" in line)
    assert next(line for line in lines[halving::-1] if "OpLine" in line).split()[2] == "7"


def test_promoted_variables_keep_values_and_inlined_code_its_call():
    text = disassemble(shadir.optimize(compile_glsl(SOURCE, flags=["-gV"])))
    for name in ["total", "halved", "pair", "i"]:
        string = re.search(rf'(%\w+) = OpString "{name}"', text)[1]
        variable = re.search(rf"(%\w+) = .* DebugLocalVariable {string} ", text)[1]
        assert f"DebugValue {variable} " in text
    # The call to `halve` in `quarter` is itself inlined at the call in `main`.
    assert re.search(r"DebugInlinedAt %uint_10 %\w+ %\w+$", text, re.MULTILINE)
    assert re.search(r"DebugInlinedAt %uint_15 %\w+$", text, re.MULTILINE)


def test_a_note_on_a_result_stays_behind_when_code_moves_ahead_of_its_if():
    source = """#version 450
    layout(binding = 0) buffer B { float v[]; };
    void main() {
        float x = v[0], chosen = 1.0;
        if (x > 0.0) chosen = v[1];
        float square = x * x;
        if (x > 0.0) v[2] = square;
        v[3] = chosen;
    }"""
    passes = "lower-vars-to-ssa,simplify,merge-ifs"
    text = disassemble(shadir.optimize(compile_glsl(source, flags=["-gV"]), passes=passes))
    assert text.count("OpSelectionMerge") == 1
    result = re.search(r"(%\w+) = OpPhi", text)[1]
    assert re.search(rf"DebugValue %\w+ {result} ", text)
