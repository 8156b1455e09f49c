from contextlib import nullcontext

import numpy as np
import pytest
from support import judges
from support.backend import apply, assert_same, code, glsl, lower, modes_left, names, written
from support.checking import results_only
from support.ir import check, parse

from shadir import Module
from shadir.errors import WriteError
from shadir.formats.spirv.writer import write_spirv
from shadir.grammar import spv
from shadir.ir import flags, layouts, types
from shadir.ir.types import innermost
from shadir.passes import PASSES, Pipeline, Step
from shadir.run import Fault, prepare

LOWER_IO = PASSES["lower-io"]
MEMORY = "lower-io(modes=uniform|storage-buffer|push-constant|workgroup|private|function)"
NARROW = "EXT_shader_explicit_arithmetic_types"
ID = "layout(local_size_x = 8) in;\n#define ID gl_LocalInvocationIndex\n"


def test_constant_indices_go_to_the_base_and_others_to_the_offset():
    check(LOWER_IO, """
        struct $Light { color: f32x3 [Offset(0)]; weights: array<f32, 4, stride 16> [Offset(16)] }
        struct $U [Block] { lights: array<$Light, 3, stride 80> [Offset(32)] }
        %u = var Uniform $U [DescriptorSet(0), Binding(0)]
        func @f(%i: i32) -> f32 {
        - %lights = member %u, lights
        - %light = element %lights, %i
        - %weights = member %light, weights
        - %at = element %weights, 2
        - %weight = load %at
        + %offset: u32 = imul %i, u32 80
        + %weight: f32 = load_uniform %u, %offset, base=80, range=164, align=16
          return %weight
        }""")  # fmt: skip


def test_a_column_of_a_row_major_matrix_goes_by_components():
    check(LOWER_IO, """
        struct $P [Block] { m: f32x2x3 [Offset(0), RowMajor, MatrixStride(16)] }
        %p = var PushConstant $P
        func @f() -> f32x2 {
        - %m = member %p, m
        - %at = element %m, 1
        - %column = load %at
        + %x: f32 = load_push_constant %p, 0, base=4, range=4, align=4
        + %y: f32 = load_push_constant %p, 0, base=20, range=4, align=4
        + %column: f32x2 = construct %x, %y
          return %column
        }""")  # fmt: skip


def test_a_variable_whose_pointer_escapes_stays():
    check(LOWER_IO, """
        func @g(%p: ptr<Function, f32>) { }
        func @f() {
          %lent = var f32
          store %lent, 1.0
          call @g(%lent)
        }""", modes=frozenset([spv.StorageClass.Function]))  # fmt: skip


def test_wildcard_copies_and_stores_by_modf_are_lowered():
    shader = parse("""
        struct $B [Block] { x: array<f32, 2, stride 8> [Offset(0)]; y: f32 [Offset(16)] }
        %b = var StorageBuffer $B [DescriptorSet(0), Binding(0)]
        entry GLCompute @main () [LocalSize(1, 1, 1)]
        func @main() {
          %local = var array<f32, 2> = (1.5, 2.25)
          %first = element %local, 0
          %fraction = modf_store 7.75, %first
          %x = member %b, x
          %to = wildcard %x
          %from = wildcard %local
          copy %to, %from
          %y = member %b, y
          store %y, %fraction
        }""")
    assert not modes_left(lower(shader, MEMORY))


SHADERS = {
    "buffers": """
        struct S { vec3 v; mat2x3 m; uint k[2]; };
        layout(binding = 0, std140) uniform U { float f; layout(row_major) S s[2]; vec4 t; } u;
        layout(binding = 1, std430) buffer B { layout(row_major) mat3 r[8]; S s[]; } b;
        layout(push_constant) uniform P { layout(offset = 16) vec2 v; int n[3]; } p;
        void main() {
            S s = u.s[ID & 1];
            s.v += u.t.xyz * p.v.y + u.t[ID & 3] + p.n[1] + b.s.length();
            b.s[ID] = s;
            b.r[ID][ID % 3] = u.s[1].m[ID & 1];
            b.r[ID][1][ID % 3] += u.f;
        }""",
    "shared and local": """
        layout(binding = 0) buffer B { float x[]; } b;
        shared vec3 tile[8]; shared bool odd[8]; shared int total;
        float table[3] = float[](1.0, 2.0, 4.0);
        void main() {
            if (ID == 0) total = 0;
            tile[ID] = vec3(b.x[ID], 1, 2); odd[ID] = (ID & 1) != 0;
            barrier();
            atomicMin(total, -int(ID)); atomicCompSwap(total, 5, 6);
            barrier();
            bvec2 flags[2] = bvec2[](bvec2(odd[7 - ID]), bvec2(true, false));
            b.x[8 + ID] = flags[ID & 1].x ? tile[7 - ID][ID % 3] : table[ID % 3] + total;
        }""",
    "descriptors": """
        layout(binding = 0) coherent buffer B { uint n; volatile uint v[8]; uint x[]; } b[2];
        layout(binding = 1) uniform U { uint k; } u[2];
        void main() {
            atomicOr(b[nonuniformEXT(ID & 1)].n, u[nonuniformEXT(ID & 1)].k);
            b[nonuniformEXT(ID & 1)].x[ID] = b[nonuniformEXT(ID & 1)].x.length() + b[1].v[ID];
        }""",
    "specialised": """
        layout(constant_id = 0) const int N = 9;
        layout(binding = 0) uniform U { float f; vec2 v[N]; } u;
        layout(binding = 1) buffer B { vec2 x[]; } b;
        shared vec2 tile[N];
        void main() {
            if (ID < N) tile[ID] = u.v[ID] + u.f;
            barrier();
            b.x[ID] = tile[0];
        }""",
    "wide": """
        layout(binding = 0, scalar) buffer B { uint64_t n; float f; dvec3 d[8]; i64vec2 l[8]; } b;
        void main() { b.d[ID] = b.d[ID].zxy; b.l[ID].y = b.l[ID].x + 1; }""",
    "narrow": """
        struct S { uint8_t a; i8vec3 b; float16_t h; u16vec3 w; f16vec2 p; };
        layout(binding = 0, scalar) buffer B { S s[8]; int8_t bytes[]; } b;
        void main() {
            int8_t own[5];
            own[ID % 5] = b.s[ID].b.z;
            b.bytes[ID] = own[ID % 5];
            b.s[ID].b = b.s[ID].b.yzx; b.s[ID].w = b.s[ID].w.zxy + b.s[ID].a;
            b.s[ID].p = f16vec2(b.s[ID].h, b.s[ID].p.x);
        }""",
}


@pytest.mark.parametrize("name", SHADERS)
def test_nothing_is_left_and_word_arrays_do_the_same(name):
    shader = glsl("comp", ID + SHADERS[name], NARROW)
    lowered = lower(shader, MEMORY)
    assert modes_left(lowered) == {spv.StorageClass.Input}
    words = written(lowered)
    assert words.capabilities == shader.capabilities
    for variable in words.variables:
        if variable.mode != spv.StorageClass.Input:
            held = innermost(variable.data_type)
            word = innermost(held.element_type(0)) if held.length else held
            is_uniform = variable.mode == spv.StorageClass.Uniform
            assert word is types.vector(types.U32, 4 if is_uniform else 1)
    # A byte is accessed with its whole word.
    with results_only() if name == "narrow" else nullcontext():
        assert_same(shader, words)


@pytest.mark.parametrize("name", ["buffers", "shared and local"])
def test_the_optimiser_keeps_lowered_code_right(name):
    shader = glsl("comp", ID + SHADERS[name], target_env="vulkan1.0")
    lowered = apply(shader, MEMORY)
    Module(lowered).optimize(debug=True)
    assert_same(shader, written(lowered, "vulkan1.0", ()))


NEIGHBOURS = """
    layout(local_size_x = 64) in;
    layout(binding = 0) buffer Bytes { uint8_t bytes[]; };
    layout(binding = 1) buffer Halves { float16_t halves[]; };
    void main() {
        uint i = gl_GlobalInvocationID.x;
        if (i % 3 != 0) {
            bytes[i] = uint8_t(uint(bytes[i]) + i);
            halves[i] = float16_t(float(halves[i]) * 2);
        }
    }"""


@pytest.mark.parametrize("engine", ["interpreter", "vulkan"])
def test_a_narrow_store_leaves_its_neighbours_to_other_invocations(engine):
    if engine == "vulkan":
        judges.require(judges.LAVAPIPE)
    shader = glsl("comp", NEIGHBOURS, "EXT_shader_8bit_storage EXT_shader_16bit_storage")
    assert spv.Capability.Int8 not in shader.capabilities
    index = np.arange(256)
    data, halves = (index * 7).astype(np.uint8), index.astype(np.float16)
    expected = np.where(index % 3, data + index, data).astype(np.uint8)
    words = written(apply(shader, MEMORY))
    prepare(words, engine=engine).dispatch(4, {0: data.view(np.uint32), 1: halves.view(np.uint32)})
    assert data.tolist() == expected.tolist()
    assert halves.tolist() == np.where(index % 3, index * 2, index).tolist()


def test_narrow_stores_to_shared_words_on_a_driver():
    judges.require(judges.LAVAPIPE)
    body = """layout(binding = 0) buffer B { uint seen[8]; };
              shared uint8_t bytes[8];
              void main() { bytes[ID] = uint8_t(250 + ID); barrier(); seen[ID] = bytes[7 - ID]; }"""
    seen = np.zeros(8, np.uint32)
    words = written(apply(glsl("comp", ID + body, NARROW), MEMORY))
    prepare(words, engine="vulkan").dispatch(1, {0: seen})
    assert seen.tolist() == [1, 0, 255, 254, 253, 252, 251, 250]


class Tight(layouts.Layout):
    def size(self, type):
        return type.width // 8 * type.components or super().size(type)


@pytest.mark.parametrize(
    ("layout", "offsets"), [("std140", (0, 16, 32)), ("opencl", (0, 16, 32)), (Tight(), (0, 1, 13))]
)
def test_another_layout_moves_the_data_of_a_buffer(layout, offsets):
    body = """layout(binding = 0, scalar) buffer B { uint8_t a; vec3 v; double d; };
              void main() { d = double(v.z + a); v = v.zyx; }"""
    shader = glsl("comp", body, NARROW)
    assert Pipeline([Step(LOWER_IO, layout=layout)]).run(shader, debug=True)
    assert layouts.Declared().offsets(shader.variables[0].data_type) == offsets
    fields = {"names": list("avd"), "formats": ["u1", "3f4", "f8"], "offsets": offsets}
    for program in (shader, written(shader)):
        data = np.zeros(48, np.uint8)
        record = np.ndarray((), np.dtype(fields), data)
        record["a"], record["v"] = 2, (1, 2, 3)
        prepare(program).dispatch(1, {0: data})
        assert (record["a"], record["v"].tolist(), record["d"]) == (2, [3, 2, 1], 5)


def test_atomics_on_other_types_get_a_second_view_of_a_buffer():
    body = """layout(binding = 0) restrict buffer B { uint n; float f; uint64_t l; };
              void main() { atomicAdd(n, 1); atomicAdd(f, 0.5); atomicMax(l, ID); }"""
    shader = glsl("comp", ID + body, f"{NARROW} EXT_shader_atomic_float EXT_shader_atomic_int64")
    data = np.zeros(4, np.uint32)
    prepare(written(apply(shader, MEMORY))).dispatch(1, {0: data})
    assert (data[0], data.view(np.float32)[1], data[2]) == (8, 4, 7)


def test_the_writer_names_what_it_cannot_say():
    body = "shared float f; void main() { atomicAdd(f, 0.5); }"
    lowered = apply(glsl("comp", body, "EXT_shader_atomic_float"), MEMORY)
    with pytest.raises(WriteError, match="`atomic_shared` of 'shared' that the pass lower-io made"):
        write_spirv(lowered)


def test_memory_model_scopes_and_pointers_survive():
    body = """
        #pragma use_vulkan_memory_model
        layout(buffer_reference) buffer Far { uint x; };
        layout(binding = 0) workgroupcoherent buffer B { Far far; uvec2 v[8]; };
        void main() { v[ID] += far.x; }"""
    shader = glsl("comp", ID + body, "KHR_memory_scope_semantics EXT_buffer_reference")
    words = written(lower(shader, MEMORY))
    stores = [each for each in code(words) if each.op.name == "store"]
    assert stores and all(each.flags & flags.PINNED and each.operands[2:] for each in stores)
    assert_same(shader, words)


def test_workgroup_blocks_still_lie_over_one_another():
    body = """
        shared A { uint words[2]; }; shared B { uvec2 pair; }; shared Unused { int n; };
        layout(binding = 0) buffer Out { uvec2 seen; };
        void main() { words[0] = 3; words[1] = 4; seen = pair; }"""
    shader = glsl("comp", body, "EXT_shared_memory_block")
    assert_same(shader, written(lower(shader, MEMORY)))


def test_an_access_past_its_range_is_a_fault_and_not_a_neighbour():
    body = """layout(binding = 0) buffer B { int i; };
              void main() { int a[2], b[2]; a[0] = b[0] = 1; a[i] = 2; i = b[0]; }"""
    lowered = apply(glsl("comp", body), MEMORY)
    assert "store_scratch" in names(lowered)
    with pytest.raises(Fault, match="out-of-bounds"):
        prepare(lowered).dispatch(1, {0: np.array([2], np.int32)})
