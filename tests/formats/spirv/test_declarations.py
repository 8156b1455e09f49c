"""What a module declares survives reading, optimising and writing."""

import re
import struct
from array import array

import pytest
from support.assembly import fragment
from support.judges import assemble, compile_glsl, disassemble, validate

import shadir

STORE = "OpStore %out %n ;; OpReturn"


def optimised(data, env="vulkan1.0", flags=()):
    validate(data, env, flags)
    for passes in ["", None]:
        result = shadir.optimize(data, passes=passes, debug=True)
        validate(result, env, flags)
    return disassemble(result)


def from_glsl(source, stage="comp", env="vulkan1.2"):
    return optimised(compile_glsl("#version 460\n" + source, stage, env), env)


def test_either_byte_order_gives_the_same_module():
    data = fragment(STORE)
    swapped = array("I", data)
    swapped.byteswap()
    assert shadir.optimize(swapped.tobytes()) == shadir.optimize(data)


@pytest.mark.parametrize("minor", range(7))
def test_the_version_stays_and_ids_are_dense(minor):
    result = shadir.optimize(fragment(STORE, env=f"spv1.{minor}"))
    validate(result, f"spv1.{minor}")
    _, version, _, bound = struct.unpack_from("<4I", result)
    assert version == 0x10000 + (minor << 8)
    assert bound - 1 == len(re.findall(r"^%\S+ = ", disassemble(result), re.MULTILINE))


def test_sparse_ids_give_the_same_module():
    source = """#version 460
        layout(location = 0) out float o; layout(location = 0) in float x;
        float twice(float a) { float b = a; return a + b; }
        void main() { o = twice(x) * x; }"""
    data = compile_glsl(source, "frag")
    text, numbers = disassemble(data), {}
    sparse = re.sub(
        r"%\w+", lambda m: f"%{numbers.setdefault(m[0], 1 + 9001 * len(numbers))}", text
    )
    for passes in ["", None]:
        expected = shadir.optimize(assemble(text), passes=passes)
        assert shadir.optimize(assemble(sparse), passes=passes) == expected


def test_a_decoration_group_reaches_each_target():
    text = optimised(
        fragment(
            "%x = OpIMul %int %n %n ;; %y = OpIAdd %int %x %n ;; OpStore %out %y ;; OpReturn",
            notes="OpDecorate %g RelaxedPrecision ;; %g = OpDecorationGroup"
            " ;; OpGroupDecorate %g %x %y",
        )
    )
    assert text.count("RelaxedPrecision") == 2


def test_a_decoration_that_groups_repeat_is_written_once():
    notes = """OpDecorate %g Location 0 ;; OpDecorate %g Flat ;; %g = OpDecorationGroup
        OpGroupDecorate %g %in ;; OpGroupDecorate %g %in"""
    text = optimised(fragment("OpStore %out %n ;; OpReturn", notes=notes))
    assert text.count("%in Location 0") == text.count("%in Flat") == 1


def test_a_decoration_with_an_id_keeps_what_it_names():
    text = optimised(
        fragment(
            "%p = OpAccessChain %word %data %i0 ;; OpStore %p %n ;; OpReturn",
            notes="""OpName %counter "counter" ;; OpDecorateId %data CounterBuffer %counter
            OpDecorateString %in UserSemantic "TEXCOORD"
            OpDecorate %Block Block ;; OpMemberDecorate %Block 0 Offset 0
            OpDecorate %data DescriptorSet 0 ;; OpDecorate %data Binding 0
            OpDecorate %counter DescriptorSet 0 ;; OpDecorate %counter Binding 1""",
            declarations="""%Block = OpTypeStruct %int
            %block = OpTypePointer StorageBuffer %Block
            %word = OpTypePointer StorageBuffer %int
            %counter = OpVariable %block StorageBuffer
            %data = OpVariable %block StorageBuffer""",
            uses="%data",
            env="vulkan1.2",
        ),
        "vulkan1.2",
    )
    assert "CounterBuffer %counter" in text
    assert 'OpDecorateString %in UserSemantic "TEXCOORD"' in text


def test_specialisation_constants_stay_also_unused_and_as_lengths():
    text = from_glsl("""
        layout(local_size_x_id = 7) in;
        layout(constant_id = 1) const int N = 4;
        layout(constant_id = 2) const float UNUSED = 0.5;
        layout(binding = 0) buffer B { int v[]; };
        void main() {
            int a[N * 2];
            a[0] = 1; a[v[0]] = 2;
            v[1] = a[0] + a.length();
        }""")
    assert {1, 2, 7} == set(map(int, re.findall(r"SpecId (\d+)", text)))
    assert 'OpName %UNUSED "UNUSED"' in text
    assert "OpSpecConstantOp %int IMul %N" in text


def test_a_struct_may_point_to_itself_and_to_one_that_points_back():
    text = from_glsl("""
        #extension GL_EXT_buffer_reference : require
        layout(buffer_reference) buffer Leaf;
        layout(buffer_reference) buffer Node;
        layout(buffer_reference) buffer Node { Node next; Leaf leaves[2]; int value; };
        layout(buffer_reference) buffer Leaf { Node owner; };
        layout(push_constant) uniform P { Node root; };
        void main() { root.next.leaves[1].owner.value = 1; }""")
    assert "OpTypeForwardPointer" in text
    assert text.count("Aligned") == 4


def test_a_type_that_can_only_be_stored_gets_no_constant_and_no_arithmetic():
    text = from_glsl("""
        #extension GL_EXT_shader_16bit_storage : require
        layout(binding = 0) buffer B { f16vec2 pair; float16_t half1; float wide; };
        void main() {
            float one = 1.0;
            half1 = float16_t(one);
            pair = f16vec2(vec2(one, wide));
            if (wide > 0.0) half1 = pair.x; else half1 = pair.y;
        }""")
    assert "OpCapability Float16" not in text
    assert "OpConstant %half" not in text


def test_code_around_what_we_do_not_model_is_still_optimised():
    text = from_glsl("""
        #extension GL_EXT_ray_query : require
        #extension GL_EXT_debug_printf : require
        layout(binding = 0) uniform accelerationStructureEXT scene;
        void main() {
            rayQueryEXT query;
            float far = 2.0;
            far *= 8.0;
            rayQueryInitializeEXT(query, scene, 0, 255, vec3(0), 0.0, vec3(1), far);
            while (rayQueryProceedEXT(query)) debugPrintfEXT("at %f", far);
        }""")
    assert re.search(r"OpRayQueryInitializeKHR .* %float_16$", text, re.MULTILINE)
    assert 'OpString "at %f"' in text
    assert "OpFMul" not in text


def test_arithmetic_on_a_cooperative_matrix_passes_through():
    text = from_glsl(
        """
        #extension GL_KHR_cooperative_matrix : require
        #extension GL_KHR_memory_scope_semantics : require
        #pragma use_vulkan_memory_model
        layout(local_size_x = 32) in;
        layout(binding = 0) buffer B { float v[]; };
        void main() {
            coopmat<float, gl_ScopeSubgroup, 8, 8, gl_MatrixUseAccumulator> m;
            coopMatLoad(m, v, 0, 8, gl_CooperativeMatrixLayoutRowMajor);
            m = m + m * 1.0;
            m[m.length() - 1] = 0.0;
            coopMatStore(m, v, 0, 8, gl_CooperativeMatrixLayoutRowMajor);
        }""",
        env="vulkan1.3",
    )
    assert "OpMatrixTimesScalar" in text
    assert "OpCooperativeMatrixLengthKHR" in text


def test_a_function_that_an_unmodelled_op_names_keeps_its_signature():
    text = from_glsl(
        """
        #extension GL_KHR_memory_scope_semantics : require
        #extension GL_KHR_cooperative_matrix : require
        #extension GL_NV_cooperative_matrix2 : require
        layout(local_size_x = 32) in;
        layout(binding = 0) buffer B { float v[]; };
        float doubled(const in uint row, const in uint column, const in float x) { return x + x; }
        void main() {
            coopmat<float, gl_ScopeSubgroup, 8, 8, gl_MatrixUseAccumulator> m;
            coopMatLoad(m, v, 0, 8, gl_CooperativeMatrixLayoutRowMajor);
            coopMatPerElementNV(m, m, doubled);
            coopMatStore(m, v, 0, 8, gl_CooperativeMatrixLayoutRowMajor);
        }""",
        env="vulkan1.3",
    )
    assert text.count("OpFunctionParameter") == 3


def test_a_workgroup_scalar_still_starts_at_null():
    text = from_glsl(
        """
        #extension GL_EXT_null_initializer : require
        layout(binding = 0) buffer B { uint seen; };
        shared uint count = {};
        void main() { seen = atomicAdd(count, 1u); }""",
        env="vulkan1.3",
    )
    assert "OpConstantNull %uint" in text


def test_non_uniform_stays_on_the_access_and_the_handle():
    text = from_glsl(
        """
        #extension GL_EXT_nonuniform_qualifier : require
        layout(binding = 0) uniform sampler2D maps[];
        layout(location = 0) flat in int which;
        layout(location = 0) out vec4 colour;
        vec4 at(int i) { return texture(maps[nonuniformEXT(i)], vec2(0.5)); }
        void main() { colour = at(which); }""",
        "frag",
    )
    marked = set(re.findall(r"OpDecorate (%\w+) NonUniform", text))
    chain = re.search(r"(%\w+) = OpAccessChain \S+ %maps", text)[1]
    handle = re.search(rf"(%\w+) = OpLoad \S+ {chain}", text)[1]
    assert {chain, handle} <= marked


def test_linked_functions_keep_their_signatures():
    text = optimised(
        assemble(
            """
        OpCapability Shader
        OpCapability Linkage
        OpMemoryModel Logical GLSL450
        OpDecorate %imported LinkageAttributes "imported" Import
        OpDecorate %exported LinkageAttributes "exported" Export
        %int = OpTypeInt 32 1
        %one = OpConstant %int 1
        %type = OpTypeFunction %int %int
        %imported = OpFunction %int None %type
        %a = OpFunctionParameter %int
        OpFunctionEnd
        %exported = OpFunction %int None %type
        %unused = OpFunctionParameter %int
        %start = OpLabel
        %r = OpFunctionCall %int %imported %one
        OpReturnValue %r
        OpFunctionEnd""",
            "spv1.0",
        ),
        "spv1.0",
    )
    assert text.count("LinkageAttributes") == text.count("OpFunctionParameter") == 2


STAGES = {
    "tesc": "layout(vertices = 3) out; void main() { gl_TessLevelOuter[0] = 1.0; barrier();"
    " gl_out[gl_InvocationID].gl_Position = gl_in[gl_InvocationID].gl_Position; }",
    "tese": "layout(triangles) in; void main() { gl_Position = gl_TessCoord.xyzx; }",
    "geom": "layout(points) in; layout(points, max_vertices = 2) out; void main() {"
    " gl_Position = vec4(1); EmitVertex(); gl_Position = vec4(1); EmitVertex(); }",
    "task": "#extension GL_EXT_mesh_shader : require\n taskPayloadSharedEXT uint n;"
    " void go() { EmitMeshTasksEXT(1, 1, 1); } void main() { n = 1; go(); }",
    "mesh": "#extension GL_EXT_mesh_shader : require\n"
    "layout(points, max_vertices = 1, max_primitives = 1) out;"
    " void main() { SetMeshOutputsEXT(1, 1); gl_PrimitivePointIndicesEXT[0] = 0; }",
    "rgen": "#extension GL_EXT_ray_tracing : require\n layout(location = 0) callableDataEXT int d;"
    " void main() { d = 1; executeCallableEXT(0, 0); d = 1; executeCallableEXT(0, 0); }",
    "rahit": "#extension GL_EXT_ray_tracing : require\n layout(location = 0) rayPayloadInEXT int p;"
    " void main() { p = 1; if (gl_HitTEXT > 1.0) ignoreIntersectionEXT; p = 2; }",
}


@pytest.mark.parametrize("stage", STAGES)
def test_each_stage_keeps_the_stores_that_others_see(stage):
    source = compile_glsl("#version 460\n" + STAGES[stage], stage, "vulkan1.2")
    assert optimised(source, "vulkan1.2").count("OpStore") == disassemble(source).count("OpStore")
