"""Untyped pointers, whose instructions say what lies behind them."""

from functools import cache

import numpy as np
import pytest
from support.judges import assemble, validate
from support.running import before_and_after_optimisation, prepared

import shadir
from shadir.run import Fault
from shadir.verify.check.modules import check


@cache
def module(body):
    """One invocation, with the buffer `%b` of words. `%View` is another way to see that."""
    data = assemble(f"""
        OpCapability Shader OpCapability UntypedPointersKHR OpCapability VariablePointers
        OpExtension "SPV_KHR_untyped_pointers"
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main" %b %own OpExecutionMode %main LocalSize 1 1 1
        OpDecorate %Words Block OpMemberDecorate %Words 0 Offset 0 OpDecorate %words ArrayStride 4
        OpDecorate %View Block OpMemberDecorate %View 0 Offset 16 OpMemberDecorate %View 1 Offset 48
        OpMemberDecorate %View 0 RowMajor OpMemberDecorate %View 0 MatrixStride 16
        OpDecorate %pairs ArrayStride 8 OpDecorate %p ArrayStride 8
        OpDecorate %b DescriptorSet 0 OpDecorate %b Binding 0
        %void = OpTypeVoid %signature = OpTypeFunction %void %bool = OpTypeBool
        %u = OpTypeInt 32 0 %f = OpTypeFloat 32 %f2 = OpTypeVector %f 2 %m = OpTypeMatrix %f2 2
        %u0 = OpConstant %u 0 %u1 = OpConstant %u 1 %u2 = OpConstant %u 2 %u8 = OpConstant %u 8
        %words = OpTypeRuntimeArray %u %Words = OpTypeStruct %words
        %pairs = OpTypeRuntimeArray %f2 %View = OpTypeStruct %m %pairs
        %p = OpTypeUntypedPointerKHR StorageBuffer
        %own_type = OpTypePointer Private %u
        %b = OpUntypedVariableKHR %p StorageBuffer %Words
        %own = OpVariable %own_type Private %u8
        %main = OpFunction %void None %signature %entry = OpLabel
        %first = OpUntypedAccessChainKHR %p %Words %b %u0 %u0
        %second = OpUntypedAccessChainKHR %p %Words %b %u0 %u1
        {body}
        OpReturn OpFunctionEnd""")
    validate(data)
    return data


CASES = {
    "a store through the variable": ("OpStore %b %u8", {0: 8}),
    "a column of a row-major matrix": (
        """%at = OpUntypedAccessChainKHR %p %View %b %u0 %u1
        %column = OpLoad %f2 %at OpStore %first %column""",
        {0: 105, 1: 109},
    ),
    "the length of an array": ("%n = OpUntypedArrayLengthKHR %u %View %b 1 OpStore %b %n", {0: 2}),
    "steps by the pointer's stride": (
        "%at = OpUntypedPtrAccessChainKHR %p %u %second %u2 OpStore %at %u8",
        {5: 8},
    ),
    "an atomic": (
        "%old = OpAtomicIAdd %u %second %u1 %u0 %u8 OpStore %first %old",
        {0: 101, 1: 109},
    ),
    "a choice of pointers": (
        """%x = OpLoad %u %first %c = OpUGreaterThan %bool %x %u8
        %at = OpSelect %p %c %second %first OpStore %at %u2""",
        {1: 2},
    ),
    "a copy from typed memory": ("OpCopyMemory %second %own", {1: 8}),
    "a copy of bytes": (
        "%at = OpUntypedAccessChainKHR %p %View %b %u1 %u0 OpCopyMemorySized %first %at %u8",
        {0: 112, 1: 113},
    ),
}


@before_and_after_optimisation
@pytest.mark.parametrize("case", CASES)
def test_memory_is_what_each_instruction_says(case, build):
    (body, changes), words = CASES[case], np.arange(100, 116, dtype="u4")
    prepared(build(module(body))).dispatch(1, {0: words})
    assert {n: word for n, word in enumerate(words.tolist()) if word != 100 + n} == changes


def test_an_access_past_the_buffer_is_a_fault():
    data = module("%at = OpUntypedAccessChainKHR %p %View %b %u1 %u2 OpStore %at %u8")
    with pytest.raises(Fault, match="out-of-bounds"):
        prepared(data).dispatch(1, {0: np.zeros(16, "f4")})


def test_the_checker_sees_what_is_stored():
    a, b = (shadir.load(module(f"OpStore %{at} %u8")).ir for at in ("first", "second"))
    assert check(a, b).differences
