"""Passes keep to what physical pointers allow. These need no clang."""

import numpy as np
import pytest
from support import judges, kernels

import shadir
from shadir.run import Fault, prepare


def result_of(body, start=(5, 6), **parts):
    data = kernels.assemble(body + " ;; OpReturn", **parts)
    return kernels.run_all_ways(data, 1, {0: np.array(start, np.uint32)})[0].tolist()


def optimised(body, **parts):
    return judges.disassemble(shadir.optimize(kernels.assemble(body + " ;; OpReturn", **parts)))


def test_a_store_through_a_cast_reaches_the_variable():
    assert result_of(
        """OpStore %v %u0 ;; %bytes = OpBitcast %private_uchar %v
        %second = OpPtrAccessChain %private_uchar %bytes %u1 ;; OpStore %second %b1
        %x = OpLoad %uint %v ;; OpStore %out %x""",
        declarations="%private_uchar = OpTypePointer Function %uchar ;; %b1 = OpConstant %uchar 1",
    ) == [256, 6]


def test_a_store_through_an_integer_reaches_the_variable():
    assert result_of("""
        OpStore %v %u0 ;; %n = OpConvertPtrToU %ulong %v ;; %m = OpIAdd %ulong %n %id
        %p = OpConvertUToPtr %private_uint %m ;; OpStore %p %u2
        %x = OpLoad %uint %v ;; OpStore %out %x""") == [2, 6]


@pytest.mark.parametrize("pointer", ["%v", "%out"])
def test_a_generic_pointer_sees_and_changes_either_space(pointer):
    assert result_of(
        f"""%g = OpPtrCastToGeneric %generic {pointer}
        OpStore {pointer} %u1 ;; %x = OpLoad %uint %g ;; OpStore {pointer} %u0
        %y = OpIAdd %uint %x %u2 ;; OpStore %g %y ;; %z = OpLoad %uint {pointer}
        OpStore %out %u0 ;; %next = OpPtrAccessChain %global_uint %out %u1 ;; OpStore %next %z""",
        declarations="%generic = OpTypePointer Generic %uint",
    ) == [0, 3]


@pytest.mark.parametrize(("attribute", "expected"), [("ByVal", 1), ("NoCapture", 2)])
def test_a_callee_changes_only_its_copy_of_an_argument_by_value(attribute, expected):
    assert result_of(
        """OpStore %v %u1 ;; %r = OpFunctionCall %void %set %v
        %x = OpLoad %uint %v ;; OpStore %out %x""",
        notes=f"OpDecorate %p FuncParamAttr {attribute}",
        functions="""%set_type = OpTypeFunction %void %private_uint
        %set = OpFunction %void None %set_type ;; %p = OpFunctionParameter %private_uint
        %start = OpLabel ;; OpStore %p %u2 ;; OpReturn ;; OpFunctionEnd""",
    ) == [expected, 6]


def test_lifetime_markers_and_zero_steps_keep_no_variable():
    assert "OpVariable %_ptr_Function" not in optimised("""
        OpLifetimeStart %v 0 ;; %p = OpInBoundsPtrAccessChain %private_uint %v %u0
        OpStore %p %u1 Aligned 4 ;; %x = OpLoad %uint %v ;; OpLifetimeStop %v 0
        OpStore %out %x""")


def test_built_ins_are_shared_and_dropped_unless_they_write():
    text = optimised("""
        %x = OpLoad %uint %out ;; %a = OpExtInst %uint %cl clz %x ;; %b = OpExtInst %uint %cl clz %x
        %unused = OpExtInst %uint %cl popcount %x ;; %f = OpConvertUToF %float %x
        %fraction = OpExtInst %float %cl frexp %f %mine
        %sum = OpIMul %uint %a %b ;; OpStore %out %sum""")
    assert [text.count(name) for name in ("clz", "popcount", "frexp")] == [1, 0, 1]


def test_a_saturating_conversion_is_no_truncation():
    assert result_of(
        """%x = OpLoad %uint %out ;; %narrow = OpUConvert %uchar %x
        %wide = OpUConvert %uint %narrow ;; OpStore %out %wide""",
        start=[300],
        notes="OpDecorate %narrow SaturatedConversion",
    ) == [255]


def test_an_access_past_a_buffer_faults():
    data = kernels.assemble("OpStore %mine %u1 ;; OpReturn")
    with pytest.raises(Fault, match=r"out-of-bounds access .* 'out' .* workgroup \(2, 0, 0\)"):
        prepare(shadir.load(data)).dispatch(3, {0: np.zeros(2, np.uint32)})


def test_composites_are_written_in_llvms_forms():
    body = """
        %x = OpLoad %uint %out ;; %pair = OpCompositeConstruct %uint2 %u1 %x
        %triple = OpCompositeConstruct %uint3 %u2 %pair
        %mixed = OpVectorShuffle %uint2 %pair %triple 4 2
        %box = OpCompositeConstruct %box_type %mixed
        %new = OpCompositeInsert %box_type %u1 %box 0 1
        %a = OpCompositeExtract %uint %new 0 0 ;; %b = OpCompositeExtract %uint %new 0 1
        %c = OpCompositeExtract %uint %box 0 1 ;; %ab = OpIAdd %uint %a %b
        %r = OpIMul %uint %ab %c
        OpStore %v %r ;; OpCopyMemory %out %v ;; OpReturn"""
    types = """%uint2 = OpTypeVector %uint 2 ;; %uint3 = OpTypeVector %uint 3
        %box_type = OpTypeStruct %uint2"""
    written = shadir.load(kernels.assemble(body, declarations=types)).to_spirv()
    assert not {"OpCompositeConstruct", "OpCopyMemory"} & set(judges.disassemble(written).split())
    assert kernels.run_all_ways(written, 1, {0: np.array([5], np.uint32)})[0] == 12


def test_a_copy_whose_size_is_specialised_stays_whole():
    data = kernels.assemble(
        "OpCopyMemory %to %from ;; OpReturn",
        params="%to:%rows %from:%rows",
        notes="OpDecorate %length SpecId 0",
        declarations="""%length = OpSpecConstant %uint 2 ;; %row = OpTypeArray %uint %length
            %rows = OpTypePointer CrossWorkgroup %row""",
    )
    assert "OpCopyMemory %to %from" in judges.disassemble(shadir.optimize(data))


@pytest.mark.parametrize("row", ["OpTypeArray %uint %u2", "OpTypeVector %uint 2"])
@pytest.mark.parametrize("index", ["%given", "%u2"])
def test_an_inner_index_that_llvm_folded_may_lead_into_the_next_row(row, index):
    assert result_of(
        f"""%next = OpInBoundsPtrAccessChain %local_uint %grid %u0 %u1 %u0 ;; OpStore %next %u0
        %given = OpLoad %uint %out
        %flat = OpInBoundsPtrAccessChain %local_uint %grid %u0 %u0 {index} ;; OpStore %flat %u1
        %x = OpLoad %uint %next ;; OpStore %out %x""",
        start=(2, 6),
        declarations=f"""%row = {row} ;; %rows = OpTypeArray %row %u2
        %local_rows = OpTypePointer Workgroup %rows ;; %local_uint = OpTypePointer Workgroup %uint
        %grid = OpVariable %local_rows Workgroup""",
    ) == [1, 6]
