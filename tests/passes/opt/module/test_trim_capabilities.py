"""`trim-capabilities` drops all that nothing needs, and nothing that SPIR-V or Vulkan asks for."""

# ruff: noqa: E501

import re

import pytest
from support.ir import check
from support.judges import assemble, compile_glsl, disassemble, validate

import shadir
from shadir.grammar import name_of, requirements, spv
from shadir.passes import PASSES
from shadir.passes.opt.module.capability_needs import UNDERSTOOD

EVERY_CAPABILITY = [name_of(spv.Capability, each) for each in sorted(UNDERSTOOD)]
EVERY_EXTENSION = sorted(
    {name for each in UNDERSTOOD for name in requirements.EXTENSIONS["Capability"].get(each, ())}
)
OUT = "layout(binding = 9) buffer Out { vec4 v; uint u; };"
RAYS = "layout(binding = 0) uniform accelerationStructureEXT scene; void main() { rayQueryEXT q;"


def declared(data):
    return set(re.findall(r'^Op(?:Capability|Extension) "?(\w+)', disassemble(data), re.M))


def trimmed(data, env="vulkan1.2"):
    result = shadir.optimize(data, passes=PASSES["trim-capabilities"].name)
    validate(result, env)
    return declared(result) - {"Shader"}


def overdeclared(data):
    """A module that asks for all that may be trimmed."""
    lines = [f"OpCapability {name}" for name in EVERY_CAPABILITY]
    text = disassemble(data).replace("OpMemoryModel", "\n".join([*lines, "OpMemoryModel"]), 1)
    lines = [f'OpExtension "{name}"' for name in EVERY_EXTENSION] + text.splitlines()
    first = ("OpCapability", "OpExtension")
    lines.sort(key=lambda line: [*first, word := line.split()[0]].index(word))
    return assemble("\n".join(lines), "vulkan1.2")


@pytest.mark.parametrize(
    ("stage", "extensions", "code", "needed"),
    [
        ("frag", "", "void main() {}", ""),
        ("geom", "", "layout(points) in; layout(points, max_vertices = 1) out; void main() {}", "Geometry"),
        ("frag", "", "void main() { u = gl_SampleID; }", "SampleRateShading"),
        ("vert", "", "void main() { u = gl_DrawID; }", "DrawParameters SPV_KHR_shader_draw_parameters"),
        ("frag", "", "layout(location = 0) in vec4 a; void main() { v = interpolateAtCentroid(a); }", "InterpolationFunction"),
        ("frag", "ARB_sparse_texture_clamp", "layout(binding = 0) uniform sampler2D s; void main() { v = textureClampARB(s, v.xy, 1); }", "MinLod"),
        ("comp", "", "layout(binding = 0) uniform samplerCubeArray s; void main() { v = textureLod(s, v, 0); }", "SampledCubeArray"),
        ("comp", "", "layout(binding = 0) writeonly uniform image1D i; void main() { imageStore(i, 0, v); }", "Sampled1D Image1D StorageImageWriteWithoutFormat"),
        ("comp", "EXT_shader_image_load_formatted", "layout(binding = 0) uniform image2D i; void main() { v = imageLoad(i, ivec2(0)); }", "StorageImageReadWithoutFormat"),
        ("comp", "", "layout(binding = 0, rg32f) uniform image2DMSArray i; void main() { v = imageLoad(i, ivec3(0), 0); }", "StorageImageMultisample ImageMSArray StorageImageExtendedFormats"),
        ("frag", "", "layout(binding = 0, input_attachment_index = 0) uniform subpassInput i; void main() { v = subpassLoad(i); }", "InputAttachment"),
        ("comp", "KHR_shader_subgroup_arithmetic", "void main() { u = subgroupAdd(u); }", "GroupNonUniformArithmetic"),
        ("comp", "KHR_shader_subgroup_clustered", "void main() { u = subgroupClusteredAdd(u, 2); }", "GroupNonUniformClustered"),
        ("comp", "KHR_shader_subgroup_ballot", "void main() { u = subgroupBallotBitCount(uvec4(u)); }", "GroupNonUniformBallot"),
        ("comp", "KHR_shader_subgroup_basic", "void main() { subgroupMemoryBarrier(); }", "GroupNonUniform"),
        ("comp", "EXT_shader_16bit_storage", "layout(binding = 0) buffer B { float16_t h; }; void main() { v.x = float(h); }", "Float16 StorageBuffer16BitAccess"),
        ("comp", "EXT_shader_8bit_storage", "layout(push_constant) uniform B { uint8_t b; }; void main() { u = uint(b); }", "Int8 StoragePushConstant8"),
        ("comp", "ARB_gpu_shader_int64 EXT_shader_atomic_int64", "shared uint64_t n; void main() { atomicAdd(n, 1); }", "Int64 Int64Atomics"),
        ("frag", "ARB_fragment_shader_interlock", "void main() { beginInvocationInterlockARB(); endInvocationInterlockARB(); }", "FragmentShaderPixelInterlockEXT SPV_EXT_fragment_shader_interlock"),
        ("comp", "EXT_ray_query", RAYS + "rayQueryInitializeEXT(q, scene, 1, 1, v.xyz, 0, v.xyz, 1); }", "RayQueryKHR SPV_KHR_ray_query"),
    ],
)  # fmt: skip
def test_exactly_what_is_needed_stays(stage, extensions, code, needed):
    assert trimmed(overdeclared(glsl(stage, extensions, code))) == set(needed.split())


def glsl(stage, extensions, code, head=""):
    lines = [f"#extension GL_{name} : require" for name in extensions.split()]
    source = "\n".join(["#version 460", head, *lines, OUT, code])
    return compile_glsl(source, stage, "vulkan1.2")


@pytest.mark.parametrize(
    ("stage", "extensions", "code", "needed"),
    [
        ("comp", "KHR_shader_subgroup_arithmetic KHR_shader_subgroup_clustered KHR_shader_subgroup_ballot", "void main() { u = subgroupAdd(subgroupClusteredAdd(subgroupBallot(true).x, 2)); }", "GroupNonUniformArithmetic"),
        ("comp", "", "layout(binding = 0) uniform sampler2D s[4]; void main() { v = textureLod(s[u], v.xy, 0); }", "SampledImageArrayDynamicIndexing"),
        ("geom", "", "layout(points) in; layout(points, max_vertices = 1) out; void main() { gl_PointSize = 2; }", "GeometryPointSize"),
        ("vert", "", "void main() { gl_ClipDistance[0] = 2; }", "ClipDistance"),
        ("comp", "EXT_ray_query", RAYS + "rayQueryInitializeEXT(q, scene, u, 1, v.xyz, 0, v.xyz, 1); }", "RayTraversalPrimitiveCullingKHR"),
    ],
)  # fmt: skip
def test_what_vulkan_needs_stays_though_spirv_val_does_not_ask(stage, extensions, code, needed):
    assert needed in trimmed(overdeclared(glsl(stage, extensions, code)))


@pytest.mark.parametrize(
    ("code", "stays"),
    [
        ("atomicAdd(u, 1, gl_ScopeDevice, 0, 0);", True),
        ("atomicAdd(u, 1, gl_ScopeWorkgroup, 0, 0);", False),
        ("u = far;", True),
    ],
)
def test_device_scope_stays_where_it_is_used(code, stays):
    code = f"layout(binding = 0) devicecoherent buffer B {{ uint far; }}; void main() {{ {code} }}"
    data = glsl("comp", "KHR_memory_scope_semantics", code, "#pragma use_vulkan_memory_model")
    assert ("VulkanMemoryModelDeviceScope" in trimmed(overdeclared(data))) == stays


def test_the_grammar_names_a_candidate_only_where_we_look():
    # The others are values of operands, which come with an instruction or a rule of their own.
    seen = "Op Glsl Capability AddressingModel MemoryModel ExecutionModel ExecutionMode Decoration"
    seen += " BuiltIn StorageClass Dim ImageFormat ImageOperands GroupOperation Scope"
    seen += " RayFlags FragmentShadingRate RayQueryIntersection"
    seen += " RayQueryCommittedIntersectionType RayQueryCandidateIntersectionType"
    for kind, rows in requirements.CAPABILITIES.items():
        if kind not in seen.split():
            assert UNDERSTOOD.isdisjoint(each for row in rows.values() for each in row), kind


def test_the_pipelines_take_only_what_optimising_frees():
    check(
        PASSES["trim-capabilities"],
        """
      - capability Shader, Float64, Int64, ImageQuery, DerivativeControl, Geometry
      + capability Shader, Int64, DerivativeControl, Geometry
        struct $Wide { n: array<u64x2, 2> }
        %wide = var Private $Wide
        func @f(%x: f32) { %d = dpdx_fine %x }""",
        everything=False,
    )


def test_an_instruction_that_we_do_not_model_keeps_what_the_grammar_lists():
    check(
        PASSES["trim-capabilities"],
        """
      - capability Shader, ImageQuery, ShaderClockKHR
      + capability Shader, ShaderClockKHR
        func @f() { %now: u32 = OpReadClockKHR u32 2 }""",
    )


def test_an_unknown_instruction_set_keeps_them_all():
    code = "void main() { v.x = min3(v.x, v.y, v.z); }"
    data = overdeclared(glsl("comp", "AMD_shader_trinary_minmax", code))
    assert declared(shadir.optimize(data, passes=PASSES["trim-capabilities"].name)) > {
        *EVERY_CAPABILITY
    }


def test_a_capability_stays_for_one_that_it_implies():
    check(PASSES["trim-capabilities"], "capability ImageQuery\n func @f() {}")
    check(
        PASSES["trim-capabilities"],
        """
      - capability Shader, GroupNonUniformVote, GroupNonUniformQuad
      + capability Shader, GroupNonUniformVote
        func @f() { %first: bool = group_elect u32 3 }""",
    )


def test_a_type_that_may_only_be_stored_keeps_a_capability_to_declare_it():
    check(
        PASSES["trim-capabilities"],
        """
      - capability Shader, StoragePushConstant16, StorageInputOutput16
      + capability Shader, StoragePushConstant16
        func @f(%x: f32) { %h: f16 = OpFConvert %x }""",
    )


def test_a_type_that_only_a_debug_note_has_keeps_its_capability():
    source = """#version 450
    layout(location = 0) out float result;
    void main() { double wide = 1.5lf; result = float(wide); }"""
    validate(shadir.optimize(compile_glsl(source, "frag", flags=["-gV"])))
