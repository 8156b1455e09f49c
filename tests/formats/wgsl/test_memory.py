"""Buffers, atomics, narrow numbers and overrides, run as WGSL against their source."""

import pytest
from support import judges
from support.ir import parse
from support.random_layouts import copying_shader
from support.webgpu.differential import assert_runs_alike

import shadir
from shadir.formats.wgsl.refusal import NotExpressible
from shadir.formats.wgsl.writer import write_wgsl

EXTENSIONS = """
    EXT_scalar_block_layout EXT_shader_explicit_arithmetic_types EXT_shader_atomic_float
    EXT_shader_8bit_storage EXT_shader_16bit_storage EXT_buffer_reference"""


def kernel(source, env="vulkan1.2"):
    enabled = "".join(f"#extension GL_{name} : enable\n" for name in EXTENSIONS.split())
    return judges.compile_glsl(f"#version 460\n{enabled}{source}", "comp", env)


@pytest.mark.parametrize("seed", range(8, 16))
def test_random_layouts(seed):
    assert_runs_alike(copying_shader(seed), optimize=False, runs=1)


def test_std140_keeps_its_structs_and_names():
    wgsl = assert_runs_alike(
        kernel(
            """
            struct Light { vec3 color; vec2 cone; };
            layout(binding = 0) uniform Scene { float gain; Light lights[2]; float weights[40]; };
            layout(push_constant) uniform Draw { layout(offset = 16) int which; mat2 turn; } draw;
            layout(binding = 1) buffer Out { vec2 turned; float copy[40]; Light light; } result;
            void main() {
                result.turned = draw.turn[draw.which & 1] * gain;
                result.copy = weights;
                result.light = lights[draw.which & 1];
            }"""
        )
    )
    assert "lights: array<Light, 2>," in wgsl
    assert "struct Padded_f32 {\n  @size(16) value: f32,\n}" in wgsl
    assert "@group(0) @binding(0) var<uniform> scene: Scene;" in wgsl
    assert "@group(0) @binding(999) var<uniform> draw: Draw;" in wgsl
    assert "weights[39]" not in wgsl


def test_blocks_at_one_binding_share_their_words():
    wgsl = assert_runs_alike(
        kernel(
            """
            struct Quantised { float16_t scale; int8_t values[4]; };
            layout(binding = 0) buffer A { uint head; Quantised blocks[]; };
            layout(binding = 0) buffer B { uint words[]; };
            layout(binding = 1) buffer Out { int count; float scaled; uint word; };
            void main() {
                count = blocks.length();
                scaled = float(blocks[1].scale) * float(int(blocks[head & 3].values[head & 1]));
                word = words[2];
            }""",
            "vulkan1.0",
        )
    )
    assert wgsl.count("@binding(0)") == 1
    assert "var<storage, read> a: A;" in wgsl


def test_neighbours_in_a_word_or_a_vector_are_written_apart():
    wgsl = assert_runs_alike(
        kernel(
            """
            layout(local_size_x = 4) in;
            layout(binding = 0) buffer Out { vec4 lanes; vec4 whole; uint8_t bytes[]; };
            void main() {
                bytes[gl_GlobalInvocationID.x] = uint8_t(gl_GlobalInvocationID.x + 250);
                if (gl_WorkGroupID == uvec3(0)) lanes[gl_LocalInvocationIndex] = whole.x;
            }"""
        )
    )
    assert "lanes: array<f32, 4>,\n  whole: vec4f,\n  bytes: array<atomic<u32>>," in wgsl


FORMULAS = """
    a+b a-b a*b -a ~a a^b a>>(b&T(7)) a<<(b&T(7)) a/((b&T(7))|T(1)) min(a,b) max(a,b) abs(int(a))
    T(a<b) T(a==b) T(U(a)>U(b)) T(U(a)>>1) T(uint(a)>>9) T(float(a)*0.5) table[b&T(1)]"""


def test_narrow_integers_wrap_and_extend():
    code = ""
    for n, (own, other) in enumerate([("int8_t", "uint8_t"), ("uint16_t", "int16_t")]):
        results = "".join(f"r[{n}][{k}] = int({each});" for k, each in enumerate(FORMULAS.split()))
        code += f"""
            #define T {own}
            #define U {other}
            {{
                T a = T(x * 0x9E3779B1u >> 13), b = T(y * 0x85EBCA6Bu >> 11);
                T table[2] = T[](T(-3), a);
                {results}
            }}
            #undef T
            #undef U"""
    source = f"""
        layout(binding = 0) buffer Data {{ uint x, y; int r[2][19]; ivec4 bytes; uint both; }};
        void main() {{ {code}
            bytes = ivec4(unpack8(int(x * 0x9E3779B1u)));
            both = pack32(u16vec2(x * 77777u, float16BitsToUint16(float16_t(y & 63u))));
        }}"""
    assert_runs_alike(kernel(source), optimize=False, runs=4)


def test_atomics():
    wgsl = assert_runs_alike(
        kernel(
            """
            layout(local_size_x = 4) in;
            struct Cell { int low; float sum; uvec2 bits; };
            layout(binding = 0) buffer Data { Cell counted[1024]; Cell plain[1024]; };
            shared uint turns[2];
            void main() {
                uint at = gl_WorkGroupID.x + 16 * gl_WorkGroupID.y + 256 * gl_WorkGroupID.z;
                uint lane = gl_LocalInvocationIndex;
                if (lane == 0) { turns = uint[](5, 7); counted[at] = Cell(9, 1.0, uvec2(0)); }
                memoryBarrierBuffer();
                barrier();
                atomicMin(counted[at].low, int(lane) - 2);
                atomicAdd(counted[at].sum, 0.25);
                atomicOr(counted[at].bits.y, 1u << atomicCompSwap(turns[lane & 1], 5, 6));
                memoryBarrierBuffer();
                barrier();
                if (lane == 0) plain[at] = counted[at];
            }"""
        ),
        runs=1,
    )
    assert "low: atomic<i32>,\n  sum: atomic<u32>,\n  bits: array<atomic<u32>, 2>," in wgsl
    assert "low: i32,\n  sum: f32,\n  bits: vec2u," in wgsl
    assert "workgroupBarrier();\n  storageBarrier();" in wgsl


def test_overrides_stay_wherever_wgsl_can_have_them():
    data = kernel(
        """
        layout(local_size_x_id = 0) in;
        layout(constant_id = 0) const int WIDTH = 1;
        layout(constant_id = 1) const float GAIN = 2.0;
        layout(constant_id = 2) const int TAPS = 3;
        layout(constant_id = 70000) const bool FAR = true;
        layout(binding = 0) buffer Data { float data[]; };
        shared float tile[gl_WorkGroupSize.x * 2 + 1];
        vec2 gains = vec2(GAIN, 1.0);
        void main() {
            float taps[TAPS + 1];
            for (int i = 0; i <= TAPS; i++) taps[i] = gains[i & 1];
            tile[gl_LocalInvocationIndex * 2] = taps[gl_LocalInvocationIndex % TAPS];
            if (WIDTH > 40) tile[81] = 1.0;
            barrier();
            uint at = gl_GlobalInvocationID.x;
            data[at] = FAR ? tile[(WIDTH - 1) * 2] : 0.0;
        }""",
        "vulkan1.0",
    )
    wgsl = assert_runs_alike(data, optimize=False, runs=4)
    assert "@id(0) override WIDTH: i32 = 1;" in wgsl
    assert "var<workgroup> tile: array<f32, size" in wgsl
    assert "tile[81]" not in wgsl  # It would be out of bounds when the pipeline is made.
    description = shadir.load(data).describe_wgsl()
    assert [each["id"] for each in description["overrides"]] == [0, 1]
    assert [(c["id"], c["value"]) for c in description["fixedConstants"]] == [(2, 3), (70000, True)]


def test_a_function_whose_pointers_alias_is_inlined():
    shader = parse("""
        struct $Data [BufferBlock] { x: u32 [Offset(0)] }
        %data = var Uniform $Data [DescriptorSet(0), Binding(0)]
        entry GLCompute @main () [LocalSize(1, 1, 1)]
        func @twice(%p: ptr<Function, u32>, %q: ptr<Function, u32>) {
          store %p, 3
          %seen = load %q
          %sum = iadd %seen, %seen
          store %p, %sum
        }
        func @apart(%p: ptr<Function, u32>, %q: ptr<Function, u32>) { copy %p, %q }
        func @main() {
          %a = var u32 = 1
          %b = var u32
          call @twice(%a, %a)
          call @apart(%b, %a)
          %x = member %data, x
          copy %x, %b
        }""")
    wgsl = assert_runs_alike(shader, optimize=False, runs=1)
    assert "apart(&b, &a);" in wgsl
    assert "twice" not in wgsl


@pytest.mark.parametrize(
    ("members", "code", "words"),
    [
        ("double d;", "x = float(d);", "type f64"),
        ("Far far;", "x = far.y;", "buffer device address"),
    ],
)
def test_a_member_that_webgpu_lacks_is_refused_only_if_it_is_used(members, code, words):
    blocks = "layout(buffer_reference) buffer Far { float y; };"
    blocks += f"layout(binding = 0) buffer Data {{ {members} float x; }};"
    assert "x: f32" in shadir.load(kernel(f"{blocks} void main() {{ x = 1.0; }}")).to_wgsl()
    with pytest.raises(NotExpressible, match=words):
        shadir.load(kernel(f"{blocks} void main() {{ {code} }}")).to_wgsl()


def test_the_writer_refuses_a_layout_that_no_pass_has_prepared():
    shader = parse("""
        struct $Data [Block] { weights: array<f32, 4, stride 16> [Offset(0)] }
        %data = var Uniform $Data [DescriptorSet(0), Binding(0)]
        entry GLCompute @main () [LocalSize(1, 1, 1)]
        func @main() { %all = load %data }""")
    with pytest.raises(NotExpressible, match="buffer with this layout"):
        write_wgsl(shader)


@pytest.mark.parametrize("offset", [0, 4])
def test_a_store_to_a_uniform_buffer_is_refused(offset):
    shader = parse(f"""
        struct $Data [Block] {{ v: f32x2 [Offset({offset})] }}
        %data = var Uniform $Data [DescriptorSet(0), Binding(0)]
        entry GLCompute @main () [LocalSize(1, 1, 1)]
        func @main() {{ %v = member %data, v; store %v, 1.0 }}""")
    with pytest.raises(NotExpressible, match="writable uniform buffer"):
        shadir.Module(shader).to_wgsl()
