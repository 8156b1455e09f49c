"""Each flag that changes meaning does its whole job, or fails."""

import re
from pathlib import Path

import pytest
from support import judges
from support.assembly import fragment
from support.command import shadir_opt

import shadir


@pytest.fixture
def convert(tmp_path):
    """The valid result as assembly, or else the error."""

    def run(data, *flags, env="vulkan1.3"):
        source, target = tmp_path / "in.spv", tmp_path / "out.spv"
        source.write_bytes(data)
        target.unlink(missing_ok=True)
        done = shadir_opt(*flags, "--validate-after-all", source, "-o", target)
        if done.returncode:
            assert not target.exists()
            return done.stderr
        judges.validate(target.read_bytes(), env)
        return judges.disassemble(target.read_bytes())

    return run


def hlsl(source):
    return judges.compile_glsl(source, "frag", "vulkan1.0", ["-D", "-e", "main", "--amb"])


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (
            "Texture2D t; SamplerState s; float4 main(nointerpolation int2 o : O) : SV_Target"
            "{ return t.Sample(s, 0.5, o); }",
            "a texel offset depends on run-time data",
        ),
        (
            "float4 main(float4 a : A, float4 b : B) : SV_Target"
            "{ float4 c = a; if (b.x > 0) c = b; return EvaluateAttributeAtCentroid(c); }",
            "what is interpolated cannot be traced to one input",
        ),
    ],
)
def test_legalising_fails_if_the_module_stays_illegal(convert, source, cause):
    assert f"it cannot be made legal: {cause}" in convert(hlsl(source), "--legalize-hlsl")


def test_legalising_drops_unused_built_ins_unless_they_shade_samples(convert):
    source = """struct In { float4 at : SV_Position; };
    float4 main(In split[3], uint sample : SV_SampleIndex) : SV_Target { return 1; }"""
    assert re.findall(r"BuiltIn (\w+)", convert(hlsl(source), "--legalize-hlsl")) == ["SampleId"]


def resources(held, code):
    declarations = f"""
        %sampler = OpTypeSampler
        %row = OpTypeArray %sampler %i2
        %held = {held}
        %held_pointer = OpTypePointer UniformConstant %held
        %row_pointer = OpTypePointer UniformConstant %row
        %sampler_pointer = OpTypePointer UniformConstant %sampler
        %things = OpVariable %held_pointer UniformConstant"""
    notes = 'OpName %things "things";; OpDecorate %things DescriptorSet 0'
    notes += ";; OpDecorate %things Binding 0"
    code = f"%first = OpAccessChain %row_pointer %things %i0;; {code};; OpReturn"
    return fragment(code, notes=notes, declarations=declarations)


ONE_SAMPLER = """
    %alias = OpCopyObject %row_pointer %first
    %cell = OpAccessChain %sampler_pointer %alias %n
    %loaded = OpLoad %sampler %cell"""


def test_a_struct_of_resources_is_not_legal(convert):
    data = resources("OpTypeStruct %row", ONE_SAMPLER)
    said = convert(data, "--legalize-hlsl", "--preserve-bindings")
    assert "'things' is a struct of resources" in said


def test_an_array_of_arrays_that_cannot_be_flattened_is_an_error(convert):
    whole_row = resources("OpTypeArray %row %i3", "%loaded = OpLoad %row %first")
    assert "'things' is an array of arrays" in convert(whole_row, "--legalize-multidim-array")


def test_an_array_of_arrays_is_flattened_through_a_copied_pointer(convert):
    text = convert(resources("OpTypeArray %row %i3", ONE_SAMPLER), "--legalize-multidim-array")
    assert re.findall(r"OpTypeArray \S+ %u?int_(\d+)", text) == ["6"]


def untyped():
    return fragment(
        "%word = OpLoad %int %used;; OpStore %out %word;; OpReturn",
        head='OpCapability UntypedPointersKHR;; OpExtension "SPV_KHR_untyped_pointers"',
        uses="%used %idle",
        notes="""OpName %used "used";; OpName %idle "idle"
            OpDecorate %block Block;; OpMemberDecorate %block 0 Offset 0
            OpDecorate %used DescriptorSet 1;; OpDecorate %used Binding 0
            OpDecorate %idle DescriptorSet 2;; OpDecorate %idle Binding 0""",
        declarations="""%block = OpTypeStruct %int
            %pointer = OpTypeUntypedPointerKHR StorageBuffer
            %used = OpUntypedVariableKHR %pointer StorageBuffer %block
            %idle = OpUntypedVariableKHR %pointer StorageBuffer %block""",
        env="vulkan1.3",
    )


def test_a_pipeline_layout_moves_untyped_variables():
    moved = shadir.optimize(untyped(), passes="apply-pipeline-layout(map=storage@1:0+3)")
    judges.validate(moved)
    assert "%used Binding 3" in judges.disassemble(moved)


def test_untyped_variables_move_and_leave_the_interface(convert):
    text = convert(untyped(), "--switch-descriptorset=1:5", "--remove-unused-interface-variables")
    assert "%used DescriptorSet 5" in text and "%idle DescriptorSet 2" in text
    assert '"main" %in %out %used\n' in text


def test_freezing_takes_numbers_that_we_do_not_model(convert):
    data = fragment(
        "%wide = OpFConvert %float %gain;; OpReturn",
        head='OpCapability BFloat16TypeKHR;; OpExtension "SPV_KHR_bfloat16"',
        notes="OpDecorate %gain SpecId 0",
        declarations="%brain = OpTypeFloat 16 BFloat16KHR;; %gain = OpSpecConstant %brain 1.5",
    )
    text = convert(data, "--freeze-spec-const")
    assert "Spec" not in text and re.search(r"OpConstant %bfloat16 (1\.5|0x1\.8p)", text)


def test_freezing_takes_data_whose_length_is_frozen_too(convert):
    data = fragment(
        "%first = OpCompositeExtract %int %data 0;; OpStore %out %first;; OpReturn",
        head='OpCapability ConstantDataKHR;; OpExtension "SPV_KHR_constant_data"',
        notes="OpDecorate %length SpecId 0;; OpDecorate %data SpecId 1",
        declarations="""%length = OpSpecConstant %int 2
            %array = OpTypeArray %int %length
            %data = OpSpecConstantDataKHR %array 7 8""",
    )
    text = convert(data, "--freeze-spec-const")
    assert "Spec" not in text and re.search(r"OpConstantDataKHR \S+ 7 8", text)
    assert "holds data" in convert(data, "--set-spec-const-default-value=1:5")


def test_freezing_gives_a_tile_shader_no_local_size(convert):
    data = judges.assemble(
        """
        OpCapability Shader
        OpCapability TileShadingQCOM
        OpExtension "SPV_QCOM_tile_shading"
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main"
        OpExecutionMode %main TileShadingRateQCOM 2 2 1
        OpDecorate %size BuiltIn WorkgroupSize
        %void = OpTypeVoid
        %uint = OpTypeInt 32 0
        %triple = OpTypeVector %uint 3
        %one = OpConstant %uint 1
        %size = OpConstantComposite %triple %one %one %one
        %main_type = OpTypeFunction %void
        %main = OpFunction %void None %main_type
        %top = OpLabel
        OpReturn
        OpFunctionEnd""",
        "vulkan1.1",
    )
    text = convert(data, "--freeze-spec-const")
    assert "BuiltIn WorkgroupSize" in text and "LocalSize" not in text


def test_folding_leaves_what_a_host_can_set(convert):
    data = fragment(
        "OpStore %out %open;; OpReturn",
        notes="OpDecorate %set SpecId 0",
        declarations="""%set = OpSpecConstant %int 9
            %six = OpSpecConstantOp %int IMul %i2 %i3
            %open = OpSpecConstantOp %int IAdd %set %six""",
    )
    text = convert(data, "--fold-spec-const-op-composite")
    assert re.findall(r"OpSpecConstantOp %int (\w+) \S+ (\S+)", text) == [("IAdd", "%int_6")]


@pytest.mark.parametrize("env", ["vulkan1.0", "vulkan1.3"])
def test_dead_members_go_from_uniforms_and_stay_in_storage_buffers(convert, env):
    source = """#version 450
    layout(binding = 0) uniform U { vec4 idleUniform; vec4 a; };
    layout(binding = 1) buffer S { vec4 idleStorage; vec4 b; };
    layout(push_constant) uniform P { vec4 idlePush; vec4 c; };
    void main() { b = a + c; }"""
    text = convert(judges.compile_glsl(source, "comp", env), "--eliminate-dead-members")
    assert re.findall(r'"(idle\w+)"', text) == ["idleStorage"]


def test_relaxing_marks_what_spirv_opt_marks(convert):
    source = """#version 450
    layout(location = 0) in vec4 a; layout(location = 1) flat in int n;
    layout(location = 0) out vec4 colour;
    void main() { colour = vec4(a.yx * float(n), sin(a.z), a.x < a.y ? 1 : 2); }"""

    def marked(text):
        ids = re.findall(r"OpDecorate (\S+) RelaxedPrecision", text)
        return sorted(re.search(rf"^{each} = (\w+)", text, re.M)[1] for each in ids)

    data = judges.compile_glsl(source, "frag")
    peer = judges.optimize(data, "--relax-float-ops")
    assert marked(convert(data, "--relax-float-ops")) == marked(judges.disassemble(peer))


def test_nothing_but_shader_is_left_of_unused_capabilities(convert):
    text = (Path(__file__).with_name("dxc") / "unused-capabilities.spvasm").read_text()
    result = convert(judges.assemble(text, "vulkan1.2"), "--trim-capabilities")
    assert re.findall(r"^Op(?:Capability|Extension) (.*)", result, re.M) == ["Shader"]
