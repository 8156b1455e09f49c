"""Constructs, exits and block arguments are on the lines that a user expects."""

import pytest
from support.judges import assemble, compile_glsl, validate

import shadir
from shadir.ir import ops
from shadir.ir.control import Construct, Exit, Loop, joins_of
from shadir.ir.debug import source_line

LOOPS = """#version 450
layout(location = 0) in vec4 v;
layout(location = 0) out vec4 colour;
float first_above(float x) {
    for (int i = 0; i < int(v.y); i++) {
        if (x > v.z) return x;
        x *= v.w;
    }
    return 0.0;
}
void main() {
    vec4 sum = v * 2.0;

    while (sum.x < 10.0) {
        sum *= 1.5;
    }
    sum += v;
    do {
        sum.y += 1.0;
    } while (sum.y < v.w);
    int i = 0;

    for (; i < int(v.x); i++) {
        sum *= sum;
    }
    colour = sum * first_above(v.x);
}
"""


def line_of(value):
    return int(source_line(value).rstrip(": ").replace(" ", ":").rpartition(":")[2] or 0)


def instructions(data):
    return [each for f in shadir.load(data).ir.functions for each in f.instructions()]


@pytest.mark.parametrize("flag", ["-g", "-gVS"])
def test_glslang(flag):
    source = compile_glsl(LOOPS, "frag", flags=[flag])
    optimized = shadir.optimize(source)
    validate(optimized)
    for data in source, optimized:
        code = instructions(data)
        loops = [each for each in code if isinstance(each, Loop)]
        assert sorted(map(line_of, loops)) == [5, 14, 20, 23]
        for loop in loops:
            params = [param for join in joins_of(loop) for param in join.params]
            tests = [exit for exit in loop.merge.exits if exit.op is ops.EXIT_IF][:1]
            assert {line_of(each) for each in params + tests + loop.header.exits} == {line_of(loop)}
        assert all(line_of(each) for each in code if isinstance(each, Construct | Exit))


def module(body):
    return assemble(f"""
        OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint Fragment %main "main" %in %out
        OpExecutionMode %main OriginUpperLeft
        %file = OpString "a.hlsl"
        OpDecorate %in Location 0
        OpDecorate %out Location 0
        %void = OpTypeVoid
        %bool = OpTypeBool
        %float = OpTypeFloat 32
        %signature = OpTypeFunction %void
        %input = OpTypePointer Input %float
        %output = OpTypePointer Output %float
        %in = OpVariable %input Input
        %out = OpVariable %output Output
        %one = OpConstant %float 1
        %main = OpFunction %void None %signature
        %entry = OpLabel
        OpLine %file 1 0
        %x = OpLoad %float %in
        {body}
        OpLine %file 9 0
        OpReturn
        OpFunctionEnd""")


# DXC tests in the header, and the test may be on a later line than the `for`.
DXC = """
    OpBranch %header
    %header = OpLabel
    %i = OpPhi %float %one %entry %next %latch
    OpLine %file 3 0
    %more = OpFOrdLessThan %bool %i %x
    OpLine %file 2 0
    OpLoopMerge %end %latch None
    OpBranchConditional %more %latch %end
    %latch = OpLabel
    OpLine %file 4 0
    %next = OpFAdd %float %i %i
    OpStore %out %next
    OpBranch %header
    %end = OpLabel"""
# Slang gives a line once for a statement: on the way into a loop, and ahead of a `?:`.
SLANG = """
    OpLine %file 2 0
    OpBranch %header
    %header = OpLabel
    OpLoopMerge %end %latch None
    OpBranch %body
    %body = OpLabel
    OpLine %file 3 0
    %small = OpFOrdLessThan %bool %x %one
    OpSelectionMerge %joined None
    OpBranchConditional %small %yes %joined
    %yes = OpLabel
    %negated = OpFNegate %float %x
    OpBranch %joined
    %joined = OpLabel
    %chosen = OpPhi %float %negated %yes %x %body
    OpStore %out %chosen
    OpLine %file 4 0
    OpBranchConditional %small %end %latch
    %latch = OpLabel
    OpBranch %header
    %end = OpLabel"""


@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        (DXC, {"loop": 2, "exit_if": 3, "fadd": 4}),
        (SLANG, {"loop": 2, "if": 3, "fneg": 3, "store": 3, "exit_if": 4}),
    ],
    ids=["DXC", "Slang"],
)
def test_other_compilers(body, wanted):
    written = shadir.optimize(module(body), passes="")
    validate(written)
    for data in module(body), written:
        code = instructions(data)
        assert {x.op.name: line_of(x) for x in code if x.op.name in wanted} == wanted
        for construct in [each for each in code if isinstance(each, Construct)]:
            for join in joins_of(construct):
                assert all(line_of(param) == line_of(construct) for param in join.params)
