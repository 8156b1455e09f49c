"""Pointers as DXC leaves them: any memory for a `Function` parameter, and statics for images."""

import re
from pathlib import Path

import numpy as np
import pytest
from support import judges
from support.command import shadir_opt
from support.running import prepared

FOLDER = Path(__file__).with_name("dxc")
# `%twice` hands a part of its struct to `%bump`, which adds one to it. `%sum` only reads.
MODULE = """
OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main"
OpExecutionMode %main LocalSize 1 1 1
OpSource HLSL 600
OpName %out "out"
OpName %uniforms "uniforms"
OpDecorate %Row ArrayStride 16
OpMemberDecorate %Laid 0 Offset 0
OpMemberDecorate %Laid 1 Offset 16
OpDecorate %Block Block
OpMemberDecorate %Block 0 Offset 0
OpMemberDecorate %Block 1 Offset 48
OpDecorate %out DescriptorSet 0
OpDecorate %out Binding 0
OpDecorate %uniforms DescriptorSet 0
OpDecorate %uniforms Binding 1
%void = OpTypeVoid
%bool = OpTypeBool
%uint = OpTypeInt 32 0
%u0 = OpConstant %uint 0
%u1 = OpConstant %uint 1
%u2 = OpConstant %uint 2
%Pair = OpTypeArray %uint %u2
%Row = OpTypeArray %uint %u2
%Plain = OpTypeStruct %uint %Pair
%Laid = OpTypeStruct %uint %Row
%Block = OpTypeStruct %Laid %uint
%zero = OpConstantNull %Plain
%f_uint = OpTypePointer Function %uint
%f_Plain = OpTypePointer Function %Plain
%w_Plain = OpTypePointer Workgroup %Plain
%p_Plain = OpTypePointer Private %Plain
%s_uint = OpTypePointer StorageBuffer %uint
%s_Laid = OpTypePointer StorageBuffer %Laid
%s_Block = OpTypePointer StorageBuffer %Block
%u_Laid = OpTypePointer Uniform %Laid
%u_Block = OpTypePointer Uniform %Block
%c_Laid = OpTypePointer PushConstant %Laid
%c_Block = OpTypePointer PushConstant %Block
%shared = OpVariable %w_Plain Workgroup
%static = OpVariable %p_Plain Private
%out = OpVariable %s_Block StorageBuffer
%uniforms = OpVariable %u_Block Uniform
%main_type = OpTypeFunction %void
%bump_type = OpTypeFunction %void %f_uint
%twice_type = OpTypeFunction %void %f_Plain
%sum_type = OpTypeFunction %uint %f_Plain

%bump = OpFunction %void CONTROL %bump_type
%b = OpFunctionParameter %f_uint
%b0 = OpLabel
%b1 = OpLoad %uint %b
%b2 = OpIAdd %uint %b1 %u1
OpStore %b %b2
OpReturn
OpFunctionEnd

%twice = OpFunction %void None %twice_type
%t = OpFunctionParameter %f_Plain
%t0 = OpLabel
OpStore %t %zero
%t1 = OpAccessChain %f_uint %t %u1 %u1
%t2 = OpFunctionCall %void %bump %t1
%t3 = OpCopyObject %f_uint %t1
%t4 = OpFunctionCall %void %bump %t3
OpReturn
OpFunctionEnd

%sum = OpFunction %uint None %sum_type
%s = OpFunctionParameter %f_Plain
%s0 = OpLabel
%s1 = OpLoad %Plain %s
%s2 = OpCompositeExtract %uint %s1 0
%s3 = OpCompositeExtract %uint %s1 1 1
%s4 = OpIAdd %uint %s2 %s3
OpReturnValue %s4
OpFunctionEnd

%main = OpFunction %void None %main_type
%top = OpLabel
%local = OpVariable %f_Plain Function
%stored = OpAccessChain %s_Laid %out %u0
%uniform = OpAccessChain %u_Laid %uniforms %u0
%result = OpAccessChain %s_uint %out %u1
BODY
OpReturn
OpFunctionEnd
"""


def module(body, control="None"):
    text = MODULE.replace("BODY", body.replace(";", "\n")).replace("CONTROL", control)
    return judges.assemble(text, "vulkan1.1")


@pytest.fixture
def convert(tmp_path):
    def run(data, *flags):
        source, target = tmp_path / "in.spv", tmp_path / "out.spv"
        source.write_bytes(data)
        done = shadir_opt(*flags, "--validate-after-all", source, "-o", target)
        if done.returncode:
            return done.stderr
        judges.validate(target.read_bytes(), "vulkan1.1")
        return target.read_bytes()

    return run


def outcome(data):
    """The words of the buffer at the offsets 0, 32 and 48."""
    words = np.arange(100, 116, dtype=np.uint32)
    buffers = {"out": words.view(np.uint8), "uniforms": (words * 10).view(np.uint8)}
    used = {name: buffers[name] for name in buffers if f'"{name}"' in judges.disassemble(data)}
    prepared(data).dispatch(1, used)
    return list(words[[0, 8, 12]])


@pytest.mark.parametrize("control", ["None", "DontInline"])
@pytest.mark.parametrize("flag", ["--legalize-hlsl", "-Os"])
@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ("%local", [100, 108, 2]),
        ("%shared", [100, 108, 2]),
        ("%static", [100, 108, 2]),
        ("%stored", [0, 2, 2]),
    ],
)
def test_a_callee_works_on_the_memory_that_it_is_given(convert, argument, expected, flag, control):
    data = module(
        f"%a = OpFunctionCall %void %twice {argument}; %r = OpFunctionCall %uint %sum {argument};"
        "OpStore %result %r",
        control,
    )
    judges.validate(data, "vulkan1.1", ["--before-hlsl-legalization"])
    assert outcome(convert(data, flag)) == expected


def test_one_callee_serves_every_storage_class(convert):
    data = module("""
        %a = OpFunctionCall %void %twice %shared; %c = OpFunctionCall %void %twice %local
        %r1 = OpFunctionCall %uint %sum %shared; %r2 = OpFunctionCall %uint %sum %uniform
        %r3 = OpFunctionCall %uint %sum %stored; %r4 = OpFunctionCall %uint %sum %local
        %r5 = OpIAdd %uint %r1 %r2; %r6 = OpIAdd %uint %r3 %r4; %r7 = OpIAdd %uint %r5 %r6
        OpStore %result %r7; %d = OpFunctionCall %void %bump %result""")
    expected = [100, 108, 2 + 2080 + 208 + 2 + 1]
    assert outcome(convert(data, "--legalize-hlsl")) == expected
    # Passes that run first must not take a store to a buffer for one to a local.
    early = ["--inline-entry-points-exhaustive", "--ssa-rewrite", "--copy-propagate-arrays"]
    assert outcome(convert(data, *early, "--legalize-hlsl")) == expected


def test_an_argument_of_another_shape_is_an_error(convert):
    said = convert(module("%a = OpFunctionCall %void %bump %shared"), "--legalize-hlsl")
    assert "argument 1 is not of its parameter's type" in said


def test_a_struct_may_be_stored_as_its_twin(convert):
    data = module("OpStore %stored %zero")
    assert outcome(convert(data, "--relax-struct-store", "--legalize-hlsl")) == [0, 0, 112]


def test_a_pointer_that_is_chosen_at_run_time_is_refused(convert):
    data = module("""
        %n = OpLoad %uint %result; %c = OpIEqual %bool %n %u0
        %x = OpAccessChain %f_uint %local %u0; %y = OpAccessChain %f_uint %local %u1 %u1
        %p = OpSelect %f_uint %c %x %y; %v = OpLoad %uint %p; OpStore %result %v""")
    assert "depends on run-time data" in convert(data, "--legalize-hlsl")


def case(name):
    text = (FOLDER / f"{name}.spvasm").read_text(encoding="utf-8")
    return text.replace("OpDecorate", 'OpName %main "main"\nOpDecorate', 1)


def test_a_shared_array(convert):
    data = judges.assemble(case("shared-array-as-function-pointer"), "vulkan1.1")
    assert re.search(
        "OpAccessChain %_ptr_Workgroup_uint", judges.disassemble(convert(data, "--legalize-hlsl"))
    )


SETTER = """
%set = OpFunction %void DontInline %fn
%set_top = OpLabel
%loaded = OpLoad %img %counts
OpStore %copy %loaded
OpReturn
OpFunctionEnd
"""


@pytest.mark.parametrize("flag", ["--legalize-hlsl", "-O"])
@pytest.mark.parametrize("in_callee", [False, True])
def test_an_atomic_on_a_static_copy_works_on_the_image(convert, flag, in_callee):
    text = case("atomic-on-private-copy-of-image")
    text = text.replace("OpDecorate", 'OpName %counts "counts"\nOpDecorate', 1)
    if in_callee:
        text = text.replace("OpStore %copy %handle", "%call = OpFunctionCall %void %set") + SETTER
    result = judges.disassemble(convert(judges.assemble(text, "vulkan1.1"), flag))
    assert re.findall(r"OpImageTexelPointer \S+ (\S+)", result) == ["%counts"]
    assert "Private" not in result
