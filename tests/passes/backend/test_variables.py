"""The lowerings of system values, samplers, constant arrays and results."""

import numpy as np
import pytest
from support.backend import apply, assert_same, code, glsl, lower, modes_left, names, written
from support.ir import check, parse

from shadir.grammar import spv
from shadir.ir import flags, types
from shadir.ir.intrinsics import LOAD_HANDLE, LOAD_SYSTEM_VALUE, literal
from shadir.passes import PASSES
from shadir.run import prepare

BuiltIn = spv.BuiltIn
IDS = """
    layout(binding = 0) buffer B { uvec4 x[]; };
    void main() {
        uvec3 id = gl_GlobalInvocationID;
        x[id.x + 16 * id.y + 128 * gl_GlobalInvocationID.z] = uvec4(id, gl_LocalInvocationIndex);
        x[id.x + 16 * id.y + 128 * id.z].xyz += gl_LocalInvocationID * gl_WorkGroupID;
    }"""


def built_ins(shader):
    return {literal(each, "built_in") for each in code(shader) if each.op is LOAD_SYSTEM_VALUE}


@pytest.mark.parametrize("target_env", ["vulkan1.0", "vulkan1.3"])
@pytest.mark.parametrize("size", ["local_size_x = 4", "local_size_x_id = 0, local_size_x = 4"])
def test_ids_are_derived_from_the_size(size, target_env):
    head = f"layout({size}, local_size_y = 3, local_size_z = 2) in;"
    shader = glsl("comp", head + IDS, target_env=target_env)
    lowered = lower(shader, "lower-system-values")
    assert built_ins(lowered) == {BuiltIn.WorkgroupId, BuiltIn.LocalInvocationId}
    assert spv.StorageClass.Input not in modes_left(lowered)
    assert_same(shader, written(lowered, target_env))


def test_nothing_is_derived_where_entry_points_disagree_on_the_size():
    shader = parse("""
        %index = var Input u32 [BuiltIn(LocalInvocationIndex)]
        entry GLCompute @narrow (%index) [LocalSize(2, 2, 1)]
        entry GLCompute @wide (%index) [LocalSize(8, 2, 1)]
        func @narrow() { %i = load %index }
        func @wide() { call @narrow() }""")
    assert built_ins(apply(shader, "lower-system-values")) == {BuiltIn.LocalInvocationIndex}


def test_deriving_can_be_turned_off():
    lowered = apply(glsl("comp", IDS), "lower-system-values(derive=false)")
    assert built_ins(lowered) == {
        BuiltIn.GlobalInvocationId,
        BuiltIn.LocalInvocationIndex,
        BuiltIn.LocalInvocationId,
        BuiltIn.WorkgroupId,
    }


def test_a_value_that_may_change_is_pinned_and_a_varying_is_left():
    body = """layout(location = 0) out vec4 color; in float gl_ClipDistance[1];
        void main() { color = vec4(gl_HelperInvocation, gl_SampleMaskIn[0], gl_FragCoord.y,
                                   gl_ClipDistance[0]); }"""
    lowered = lower(glsl("frag", body), "lower-system-values")
    loads = [each for each in code(lowered) if each.op is LOAD_SYSTEM_VALUE]
    assert {literal(each, "built_in"): bool(each.flags & flags.PINNED) for each in loads} == {
        BuiltIn.HelperInvocation: True,
        BuiltIn.SampleMask: False,
        BuiltIn.FragCoord: False,
    }
    written(lowered)


def test_handles_fill_their_tables_in_the_order_of_their_bindings():
    body = """
        layout(set = 0, binding = 0) uniform texture2D rest[];
        layout(set = 1, binding = 0) uniform sampler2D late;
        layout(set = 0, binding = 1) uniform sampler2D early[3];
        layout(set = 0, binding = 2) uniform sampler how;
        layout(set = 0, binding = 3, rgba32f) uniform readonly image2D stored;
        layout(location = 0) flat in int i; layout(location = 0) out vec4 color;
        void main() {
            color = texture(late, vec2(0.3)) + texture(early[nonuniformEXT(i & 1)], vec2(0.4));
            color += texture(sampler2D(rest[i & 3], how), vec2(0.5)) + imageLoad(stored, ivec2(1));
        }"""
    shader = glsl("frag", body)
    lowered = lower(shader, "lower-samplers")
    assert spv.StorageClass.UniformConstant not in modes_left(lowered)
    loads = [each for each in code(lowered) if each.op is LOAD_HANDLE]
    assert {each.operands[0].operands[0].name: each.literals for each in loads} == {
        "early": (0, 3),
        "late": (3, 1),
        "rest": (4, 0),
        "how": (0, 1),
        "stored": (0, 1),
    }
    assert_same(shader, written(lowered))


def test_arrays_and_structs_of_handles_flatten():
    shader = parse("""
        struct $Material { maps: array<image<f32, Dim2D>, 2>; mask: image<f32, Dim2D> }
        %materials = var UniformConstant array<$Material, 3> [DescriptorSet(0), Binding(0)]
        %how = var UniformConstant sampler [DescriptorSet(0), Binding(1)]
        %i = var Input i32 [Location(0), Flat]
        %out = var Output f32x4 [Location(0)]
        entry Fragment @main (%i, %out) [OriginUpperLeft]
        func @main() {
          %index = load %i
          %material = element %materials, %index
          %maps = member %material, maps
          %second = element %maps, 1
          %map = load %second
          %at = member %material, mask
          %mask = load %at
          %a = fetch %map, i32x2 0
          %b = fetch %mask, i32x2 0
          %sum = fadd %a, %b
          store %out, %sum
        }""")
    lowered = apply(shader, "lower-samplers")
    assert [each.name for each in lowered.variables[3:]] == ["materials.maps", "materials.mask"]

    def images(first, count):
        return [np.full((1, 1, 4), first + n, np.float32) for n in range(count)]

    for program in (lowered, written(lowered)):
        given = {0: images(0, 6), 2: images(100, 3)}
        seen = prepare(program).invoke({"i": np.arange(3)}, given)["out"]
        assert seen[:, 0].tolist() == [101, 104, 107]


TABLES = """
    layout(local_size_x = 4) in;
    layout(binding = 0) buffer B { vec4 x[]; };
    struct S { bool on; mat2 m; uint16_t k; };
    const S table[2] = S[](S(true, mat2(1, 2, 3, 4), uint16_t(7)), S(false, mat2(5), uint16_t(9)));
    void main() {
        uint i = gl_LocalInvocationIndex;
        float parts[8]; parts[0] = 1; parts[3] = 2; parts[0] = 1;
        float changes[8]; changes[0] = 1; changes[3] = 2;
        x[i].w = changes[3 * (i & 1)]; changes[0] = 5;
        float small[2] = float[](1, 2);
        x[i].xy = table[i & 1].on ? table[i >> 1].m[i & 1] : vec2(table[i & 1].k);
        x[i].z = parts[3 * (i & 1)] + changes[3 * (i & 1)] + small[i & 1];
    }"""


@pytest.mark.parametrize(("layout", "words"), [("natural", 20), ("std140", 64), ("opencl", 24)])
def test_constant_arrays_share_one_block(layout, words):
    shader = glsl("comp", TABLES, "EXT_shader_explicit_arithmetic_types")
    lowered = lower(shader, f"lower-large-constants(layout={layout})")
    left = {each.name for each in lowered.functions[0].locals}
    assert left - {""} == {"i", "changes"} | ({"small"} if layout != "std140" else set())
    assert lowered.variables[-1].data_type.length == words + (8 if layout == "std140" else 0)
    assert_same(shader, written(lowered))


def test_a_result_goes_through_a_pointer():
    check(PASSES["lower-returns-to-derefs"], """
        - func @twice(%x: f32) -> f32 {
        + func @twice(%result: ptr<Function, f32>, %x: f32) {
            %y = fadd %x, %x
        -   return %y
        +   store %result, %y
          }
          func @kept() -> f32 [pinned] {
        +   %0 = var f32
        -   %z = call @twice(1.0)
        +   call @twice(%0, 1.0)
        +   %z = load %0
            return %z
          }""")  # fmt: skip


def test_a_function_that_an_unknown_op_takes_keeps_its_result():
    check(PASSES["lower-returns-to-derefs"], """
        func @combine(%a: f32, %b: f32) -> f32 { return %a }
        func @f(%matrix: f32) {
          %reduced: f32 = OpCooperativeMatrixReduceEXT %matrix, #1, @combine
        }""")  # fmt: skip


def test_no_function_returns_a_value():
    body = """
        struct S { vec2 v; int k[2]; };
        layout(binding = 0) buffer B { S s[2]; int n; };
        S pick(int i) { if (i > 1) return s[0]; return s[1]; }
        int deeper(int i) { return pick(i).k[1] + pick(i + 1).k[0]; }
        void main() { n = deeper(n); }"""
    shader = glsl("comp", body)
    lowered = lower(shader, "lower-returns-to-derefs")
    assert "call" in names(lowered)
    assert all(function.type is types.VOID for function in lowered.functions)
    written(lowered)
