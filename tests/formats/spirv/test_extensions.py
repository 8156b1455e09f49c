"""What the grammar describes and no pass models goes through, in every form of the IR."""

import re

import pytest
from support.assembly import fragment
from support.forms import survives
from support.judges import assemble, disassemble, validate

import shadir

ENV = "spv1.6"


def module(text):
    return assemble(text.replace(";;", "\n"), ENV)


GRAPH = """
    OpCapability Shader ;; OpCapability TensorsARM ;; OpCapability GraphARM
    OpExtension "SPV_ARM_tensors" ;; OpExtension "SPV_ARM_graph"
    %tosa = OpExtInstImport "TOSA.001000.1"
    %info = OpExtInstImport "NonSemantic.Graph.DebugInfo.1"
    OpMemoryModel Logical GLSL450
    %title = OpString "secret"
    OpName %graph "graph" ;; OpName %sum "sum"
    OpDecorate %from DescriptorSet 0 ;; OpDecorate %from Binding 0
    OpDecorate %to DescriptorSet 0 ;; OpDecorate %to Binding 1
    OpDecorate %width SpecId 0
    %void = OpTypeVoid ;; %uint = OpTypeInt 32 0 ;; %float = OpTypeFloat 32
    %zero = OpConstant %uint 0 ;; %one = OpConstant %uint 1
    %width = OpSpecConstant %uint 8
    %sizes = OpTypeArray %uint %one
    %shape = OpSpecConstantComposite %sizes %width
    %tensor = OpTypeTensorARM %float %one %shape
    %pair = OpTypeStruct %tensor %tensor
    %pointer = OpTypePointer UniformConstant %tensor
    %weights = OpGraphConstantARM %tensor 7
    %signature = OpTypeGraphARM 1 %tensor %tensor
    %from = OpVariable %pointer UniformConstant
    %to = OpVariable %pointer UniformConstant
    OpGraphEntryPointARM %graph "main" %from %to
    %graph = OpGraphARM %signature
    %input = OpGraphInputARM %tensor %zero
    %both = OpExtInst %pair %tosa RFFT2D %zero %input
    %part = OpCompositeExtract %tensor %both 1
    %sum = OpExtInst %tensor %tosa ADD %part %weights
    OpGraphSetOutputARM %sum %zero
    OpGraphEndARM
    %described = OpExtInst %void %info DebugGraph %graph %title
"""


def test_a_data_graph_keeps_its_instructions_in_order():
    def graph_section(text):
        return re.findall(r"Op\w+|RFFT2D|ADD", text[text.index("OpGraphEntryPointARM") :])

    result = survives(module(GRAPH), ENV)
    assert graph_section(result) == graph_section(disassemble(module(GRAPH)))
    assert '%graph "main"' in result
    assert re.search(r"OpGraphSetOutputARM %sum %uint_0", result)


def test_a_data_graph_is_specialised_and_stripped():
    result = shadir.optimize(module(GRAPH), spec={0: 5}, strip=True)
    validate(result, ENV)
    assert "%uint_5" in disassemble(result)
    assert b"secret" not in result


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("OpGraphEndARM", "", "the graph has no end"),
        ("%sum = ", "%inner = OpGraphARM %signature ;; %sum = ", "inside a graph"),
        ("%described = ", "OpGraphEndARM ;; %described = ", "outside a function or graph"),
    ],
)
def test_a_damaged_graph_is_refused(old, new, message):
    with pytest.raises(shadir.InputError, match=message):
        shadir.load(module(GRAPH.replace(old, new)))


def bindless(body):
    return module(f"""
        OpCapability Shader ;; OpCapability Sampled1D ;; OpCapability BindlessTextureNV
        OpExtension "SPV_NV_bindless_texture"
        OpMemoryModel Logical GLSL450 ;; OpSamplerImageAddressingModeNV 32
        OpEntryPoint Fragment %main "main" %in %out %block %image %sampler
        OpExecutionMode %main OriginUpperLeft
        OpDecorate %in Flat ;; OpDecorate %in Location 0 ;; OpDecorate %out Location 0
        OpDecorate %Block Block ;; OpMemberDecorate %Block 0 Offset 0
        OpDecorate %block DescriptorSet 0 ;; OpDecorate %block Binding 0
        OpDecorate %image DescriptorSet 0 ;; OpDecorate %image Binding 1
        OpDecorate %sampler DescriptorSet 0 ;; OpDecorate %sampler Binding 2
        %void = OpTypeVoid ;; %signature = OpTypeFunction %void ;; %bool = OpTypeBool
        %uint = OpTypeInt 32 0 ;; %float = OpTypeFloat 32 ;; %vec4 = OpTypeVector %float 4
        %zero = OpConstant %uint 0 ;; %origin = OpConstant %float 0
        %Image = OpTypeImage %float 1D 0 0 0 1 Unknown ;; %Sampler = OpTypeSampler
        %Texture = OpTypeSampledImage %Image ;; %Block = OpTypeStruct %Texture
        %p_in = OpTypePointer Input %uint ;; %p_out = OpTypePointer Output %vec4
        %p_image = OpTypePointer UniformConstant %Image
        %p_sampler = OpTypePointer UniformConstant %Sampler
        %p_block = OpTypePointer StorageBuffer %Block
        %p_stored = OpTypePointer StorageBuffer %Texture
        %p_local = OpTypePointer Function %Texture
        %in = OpVariable %p_in Input ;; %out = OpVariable %p_out Output
        %block = OpVariable %p_block StorageBuffer
        %image = OpVariable %p_image UniformConstant
        %sampler = OpVariable %p_sampler UniformConstant
        %main = OpFunction %void None %signature ;; %entry = OpLabel
        %local = OpVariable %p_local Function
        %n = OpLoad %uint %in ;; %c = OpIEqual %bool %n %zero
        %slot = OpAccessChain %p_stored %block %zero
        %made = OpConvertUToSampledImageNV %Texture %n
        {body}
        %texel = OpImageSampleImplicitLod %vec4 %texture %origin
        OpStore %out %texel ;; OpReturn ;; OpFunctionEnd
    """)


BINDLESS = {
    "selected": "%held = OpLoad %Texture %slot ;; %texture = OpSelect %Texture %c %held %made",
    "stored": "OpStore %slot %made ;; %texture = OpLoad %Texture %slot",
    "merged": """
        OpStore %local %made
        OpSelectionMerge %end None ;; OpBranchConditional %c %arm %end
        %arm = OpLabel ;; %i = OpLoad %Image %image ;; %s = OpLoad %Sampler %sampler
        %combined = OpSampledImage %Texture %i %s ;; OpStore %local %combined ;; OpBranch %end
        %end = OpLabel ;; %texture = OpLoad %Texture %local""",
}


@pytest.mark.parametrize("body", BINDLESS.values(), ids=BINDLESS)
def test_bindless_handles_are_data(body):
    result = survives(bindless(body), ENV)
    assert "OpSamplerImageAddressingModeNV 32" in result
    assert "OpConvertUToSampledImageNV" in result


def test_a_bindless_handle_is_not_loaded_again_after_it_is_overwritten():
    result = survives(
        bindless("""
        OpBranch %loop
        %loop = OpLabel ;; %i = OpPhi %uint %zero %entry %next %latch
        %texture = OpLoad %Texture %slot ;; OpStore %slot %made
        %again = OpIEqual %bool %i %zero
        OpLoopMerge %end %latch None ;; OpBranchConditional %again %latch %end
        %latch = OpLabel ;; %next = OpNot %uint %i ;; OpBranch %loop
        %end = OpLabel"""),
        ENV,
    )
    after_last_store = re.split(r"OpStore \S+ \S+\n", result)[-2]
    assert "OpImageSampleImplicitLod" in after_last_store
    assert "OpLoad" not in after_last_store


def library(capabilities, extension, rest):
    asked = " ;; ".join(f"OpCapability {name}" for name in ["Linkage", *capabilities.split()])
    return module(f'{asked} ;; OpExtension "{extension}" ;; {rest}')


FUNCTION = (
    "%f = OpFunction %void None %signature ;; %top = OpLabel ;; {} ;; OpReturn ;; OpFunctionEnd"
)
EXPORT = 'OpMemoryModel Logical GLSL450 ;; OpDecorate %f LinkageAttributes "f" Export'
BASICS = "%void = OpTypeVoid ;; %signature = OpTypeFunction %void ;; %uint = OpTypeInt 32 0"
VENDORS = {
    "OpAliasScopeListDeclINTEL": (
        "Shader MemoryAccessAliasingINTEL",
        "SPV_INTEL_memory_access_aliasing",
        f"""{EXPORT} ;; %domain = OpAliasDomainDeclINTEL ;; %scope = OpAliasScopeDeclINTEL %domain
        %list = OpAliasScopeListDeclINTEL %scope ;; {BASICS}
        %p = OpTypePointer Private %uint ;; %v = OpVariable %p Private
        {FUNCTION.format("%x = OpLoad %uint %v AliasScopeINTELMask %list")}""",
    ),
    "OpAsmCallINTEL": (
        "Shader AsmINTEL",
        "SPV_INTEL_inline_assembly",
        f"""{EXPORT} ;; {BASICS} ;; %target = OpAsmTargetINTEL "gen"
        %asm = OpAsmINTEL %void %signature %target "nop" ""
        {FUNCTION.format("%x = OpAsmCallINTEL %void %asm")}""",
    ),
    "OpConstantFunctionPointerINTEL": (
        "Shader FunctionPointersINTEL",
        "SPV_INTEL_function_pointers",
        f"""OpMemoryModel Logical GLSL450 ;; {BASICS}
        %p = OpTypePointer CodeSectionINTEL %signature
        %address = OpConstantFunctionPointerINTEL %p %f ;; {FUNCTION.format("")}""",
    ),
    "OpConstantStringAMDX": (
        "Shader ShaderEnqueueAMDX",
        "SPV_AMDX_shader_enqueue",
        f'{EXPORT} ;; {BASICS} ;; %node = OpConstantStringAMDX "node" ;; {FUNCTION.format("")}',
    ),
    "OpConditionalExtensionINTEL": (
        "Shader SpecConditionalINTEL",
        "SPV_INTEL_function_variants",
        """OpConditionalExtensionINTEL %wanted "SPV_KHR_16bit_storage"
        OpMemoryModel Logical GLSL450 ;; %bool = OpTypeBool
        %wanted = OpSpecConstantTrue %bool""",
    ),
}


@pytest.mark.parametrize("kept", VENDORS)
def test_a_vendors_declarations_stay(kept):
    assert kept in survives(library(*VENDORS[kept]), ENV)


def test_a_module_with_variants_is_not_taken_apart():
    data = library(
        "Shader SpecConditionalINTEL",
        "SPV_INTEL_function_variants",
        f"""{EXPORT} ;; OpDecorate %f ConditionalINTEL %wanted ;; {BASICS} ;; %bool = OpTypeBool
        %wanted = OpSpecConstantTrue %bool ;; {FUNCTION.format("")}""",
    )
    with pytest.raises(shadir.UnsupportedError, match="several variants"):
        shadir.load(data)


def test_an_array_longer_than_32_bits_keeps_its_length():
    data = fragment(
        "%at = OpAccessChain %p_int %big %n ;; %x = OpLoad %int %at ;; OpStore %out %x ;; OpReturn",
        head="OpCapability Int64",
        declarations="""%long = OpTypeInt 64 0 ;; %length = OpConstant %long 0x200000001
        %Big = OpTypeArray %int %length ;; %p_big = OpTypePointer UniformConstant %Big
        %p_int = OpTypePointer UniformConstant %int ;; %big = OpVariable %p_big UniformConstant""",
    )
    assert "OpTypeArray %int %ulong_8589934593" in survives(data, "spv1.0")


def test_an_imported_debug_set_that_nothing_uses_does_not_count():
    data = fragment(
        "OpStore %out %n ;; OpReturn",
        head="""OpExtension "SPV_KHR_non_semantic_info"
        %used = OpExtInstImport "NonSemantic.Shader.DebugInfo.100"
        %unused = OpExtInstImport "OpenCL.DebugInfo.100" """,
        modes='%file = OpString "a.frag"',
        declarations="%source = OpExtInst %void %used DebugSource %file",
    )
    assert "DebugSource" in survives(data, "vulkan1.0")


def test_a_stored_handle_is_written_as_it_came_if_nothing_legalises_it():
    data = fragment(
        """%s = OpLoad %Sampler %sampler ;; %at = OpAccessChain %p_one %copies %n
        OpStore %at %s ;; OpReturn""",
        declarations="""%Sampler = OpTypeSampler ;; %Copies = OpTypeArray %Sampler %i2
        %p = OpTypePointer UniformConstant %Sampler ;; %sampler = OpVariable %p UniformConstant
        %p_all = OpTypePointer Private %Copies ;; %copies = OpVariable %p_all Private
        %p_one = OpTypePointer Private %Sampler""",
    )
    result = shadir.optimize(data, passes="", strip=True)
    validate(result, "spv1.0")
    assert "OpStore" in disassemble(result)
