"""The interpreter and a real driver, on the same calls."""

import struct
from pathlib import Path

import numpy as np
import pytest
from support.judges import compile_glsl
from support.running import ENGINES, glsl, prepared

from shadir.run import Sampler, Texture

KERNELS = Path(__file__).parent / "kernels"


def noise(*shape, low=0.0, high=1.0, dtype=np.float32):
    return np.random.default_rng(shape).uniform(low, high, shape).astype(dtype)


def on_each_engine(data, groups, resources, result, push=None, **options):
    """What each engine leaves in a copy of the resource `result`."""
    outputs = [resources[result].copy() for _ in ENGINES]
    for engine, output in zip(ENGINES, outputs, strict=True):
        prepared(data, engine, **options).dispatch(groups, resources | {result: output}, push=push)
        assert not np.array_equal(output, resources[result])
    return outputs


# Groups, push constants, buffers (the last is the result), and the tolerance.
WORKLOADS = {
    "saxpy": (80, struct.pack("If", 20000, 2.5), [noise(20000), noise(20001)], 1e-6),
    "matmul": (
        (3, 3),
        struct.pack("I", 48),
        [noise(48, 48), noise(2304), np.zeros(2304, "f4")],
        1e-5,
    ),
    "reduce": (70, None, [noise(70 * 512), np.zeros(70, "f4")], 1e-5),
    "scan": (5, None, [noise(1280, high=1000, dtype="u4"), np.zeros(1280, "u4")], 0),
    "nbody": (2, struct.pack("If", 100, 0.01), [noise(400), np.zeros(400, "f4")], 1e-4),
    "blur": ((3, 2), struct.pack("ii", 40, 30), [noise(1200), np.zeros(1200, "f4")], 1e-5),
    "histogram": (4, struct.pack("II", 4000, 1024), [noise(4000), np.zeros(256, "u4")], 0),
}


@pytest.mark.parametrize("name", WORKLOADS)
def test_workload(name):
    groups, push, buffers, tolerance = WORKLOADS[name]
    data = compile_glsl((KERNELS / f"{name}.comp").read_text())
    ours, theirs = on_each_engine(data, groups, dict(enumerate(buffers)), len(buffers) - 1, push)
    np.testing.assert_allclose(ours, theirs, tolerance, tolerance / 10)


def test_mandelbrot():
    data = compile_glsl((KERNELS / "mandelbrot.comp").read_text())
    push = struct.pack("IIfff", 48, 256, -2.25, -1.5, 1 / 16)
    ours, theirs = on_each_engine(data, (6, 6), {0: np.zeros(48 * 48, "u4")}, 0, push)
    assert np.mean(ours != theirs) <= 0.005


def compare(
    expressions,
    type,
    tolerance,
    declarations="",
    resources=None,
    extensions="",
    guard="true",
    **options,
):
    """Each expression over 64 lanes, with random floats `a`, `b`, `c` and integers `m`, `n`."""
    stores = "\n".join(f"o[{k}][i] = {type}({text});" for k, text in enumerate(expressions))
    source = f"""
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer O {{ {type} o[][64]; }};
        layout(binding = 1) buffer I {{ vec4 f[3][64]; uvec4 u[2][64]; }};
        {declarations}
        void main() {{
            uint i = gl_LocalInvocationIndex;
            vec4 a = f[0][i], b = f[1][i], c = f[2][i];
            uvec4 m = u[0][i], n = u[1][i];
            if ({guard}) {{ {stores} }}
        }}"""
    given = {"f": noise(3, 64, 4, low=-1.5, high=1.5), "u": noise(2, 64, 4, high=2**32, dtype="u4")}
    output = np.zeros((len(expressions), 64, 4), "f4" if type == "vec4" else "u4")
    bound = {0: output, 1: given, **(resources or {})}
    ours, theirs = on_each_engine(glsl(source, "comp", extensions), 1, bound, 0, **options)
    for text, got, wanted in zip(expressions, ours, theirs, strict=True):
        np.testing.assert_allclose(got, wanted, tolerance, tolerance, err_msg=text)


def test_geometry_and_unpacking():
    matrix = "(mat4(a, b, c, a.wzyx * b) + mat4(6))"
    expressions = [
        f"determinant({matrix})",
        f"determinant(mat3({matrix})), determinant(mat2({matrix})), 0, 0",
        f"inverse({matrix}) * a",
        f"b.xyz * inverse(mat3({matrix})), inverse(mat2({matrix}))[1][0]",
        "faceforward(a, b, c)",
        "reflect(a, b)",
        "refract(normalize(a), normalize(b), c.x)",
        "modf(a * 9, c) + 100 * c",
        "mantissa(a * 100)",
        "unpackUnorm4x8(m.x)",
        "unpackSnorm4x8(m.x)",
        "unpackUnorm2x16(m.x), unpackSnorm2x16(m.y)",
        "unpackHalf2x16(m.x & 0xbfffbfffu), packDouble2x32(uvec2(m.x, 0x40000000 | m.y >> 12)), 0",
        "mix(a, b, lessThan(c, vec4(0)))",
        "a[m.x % 4], any(lessThan(a, b)), all(lessThan(a, b + 2)), 0",
    ]
    helper = "vec4 mantissa(vec4 x) { ivec4 e; vec4 s = frexp(x, e); return s + 10 * e; }"
    compare(expressions, "vec4", 1e-4, helper)


def test_bits_and_packing():
    helpers = """
        uvec4 carry(uvec4 x, uvec4 y) { uvec4 c, s = uaddCarry(x, y, c); return s ^ c; }
        uvec4 borrow(uvec4 x, uvec4 y) { uvec4 b, d = usubBorrow(x, y, b); return d ^ b; }
        uvec4 wide(uvec4 x, uvec4 y) { uvec4 h, l; umulExtended(x, y, h, l); return h * 3 + l; }
        ivec4 wide(ivec4 x, ivec4 y) { ivec4 h, l; imulExtended(x, y, h, l); return h * 3 + l; }"""
    expressions = [
        "carry(m, n)",
        "borrow(m, n)",
        "wide(m, n)",
        "wide(ivec4(m), ivec4(n))",
        "bitfieldInsert(m, n, int(i % 16), int(i / 4))",
        "bitfieldExtract(m, int(i % 16), int(i / 4))",
        "bitfieldExtract(ivec4(m), int(i % 16), int(i / 4))",
        "bitfieldInsert(m.x, n.x, 0, 32), bitfieldExtract(ivec3(m), 0, 32)",
        "packUnorm4x8(a), packSnorm4x8(a), packUnorm2x16(b.xy), packSnorm2x16(b.zw)",
        "packHalf2x16(round(a.xy * 64)), unpackDouble2x32(double(a.x)), pack32(u8vec4(m))",
        "unpack8(m.x)",
        "unpack16(pack64(m.xy) * pack64(n.xy) >> 7)",
    ]
    compare(expressions, "uvec4", 0, helpers, extensions="EXT_shader_explicit_arithmetic_types")


SUBGROUP_KINDS = [
    "vote",
    "arithmetic",
    "ballot",
    "shuffle",
    "shuffle_relative",
    "clustered",
    "quad",
]
SUBGROUP_EXTENSIONS = " ".join(f"KHR_shader_subgroup_{kind}" for kind in SUBGROUP_KINDS)


def test_subgroups_with_lanes_missing():
    operations = ["Add", "Mul", "Min", "Max", "And", "Or", "Xor"]
    kinds = ["", "Inclusive", "Exclusive"]
    ballot = "subgroupBallot(a.x > -1.0 || subgroupElect())"
    expressions = [
        *(f"subgroup{kind}{name}(m)" for kind in kinds for name in operations),
        "subgroupExclusiveMin(ivec2(m)), subgroupExclusiveMax(ivec2(m))",
        "floatBitsToUint(subgroupMin(a))",
        "subgroupAnd(a.x > -1), subgroupOr(a.x > 1), subgroupXor(a.x > 0), subgroupElect()",
        "subgroupAll(a.x > -1), subgroupAny(a.x > 1), subgroupAllEqual(i / 14), 0",
        "subgroupClusteredAdd(m, 2)",
        "subgroupBroadcastFirst(m)",
        ballot,
        f"subgroupBallotFindLSB({ballot}), subgroupBallotFindMSB({ballot}), 0, 0",
        f"subgroupBallotBitCount({ballot}), subgroupBallotInclusiveBitCount({ballot}), 0, 0",
        f"subgroupBallotExclusiveBitCount({ballot}), subgroupBallotBitExtract({ballot}, 1), 0, 0",
        "subgroupInverseBallot(uvec4(5)), gl_SubgroupID, gl_NumSubgroups, gl_SubgroupInvocationID",
        "gl_SubgroupEqMask.x, gl_SubgroupGeMask.x, gl_SubgroupLtMask.x, gl_SubgroupLeMask.x",
    ]
    compare(
        expressions,
        "uvec4",
        0,
        extensions=SUBGROUP_EXTENSIONS,
        guard="n.x % 3 != 0",
        subgroup_size=8,
    )


def test_subgroup_shuffles():
    expressions = [
        "subgroupBroadcast(m, 3)",
        "subgroupShuffle(m, n.x % 8)",
        "subgroupShuffleXor(m, 5)",
        "subgroupShuffleUp(m, 2) * uint(i % 8 >= 2)",
        "subgroupShuffleDown(m, 2) * uint(i % 8 < 6)",
        "subgroupQuadBroadcast(m, 2)",
        "subgroupQuadSwapHorizontal(m)",
        "subgroupQuadSwapVertical(m)",
        "subgroupQuadSwapDiagonal(m)",
    ]
    compare(expressions, "uvec4", 0, extensions=SUBGROUP_EXTENSIONS, subgroup_size=8)


@pytest.mark.parametrize(
    "sampler",
    [
        Sampler(),
        Sampler("nearest", "nearest", "mirror"),
        Sampler("linear", "nearest", "clamp", "greater"),
        Sampler(address="border", border=(1, 1, 1, 1)),
        Sampler(address="mirror_clamp"),
    ],
    ids=lambda sampler: sampler.address,
)
def test_textures(sampler):
    shapes = {
        "1D": (16, 4),
        "1DArray": (3, 16, 2),
        "2D": (8, 16, 4),
        "2DArray": (3, 8, 8, 3),
        "3D": (4, 8, 8, 4),
        "Cube": (6, 8, 8, 4),
        "CubeArray": (2, 6, 4, 4, 4),
        "2DShadow": (8, 8),
    }
    declarations = "".join(
        f"layout(binding = {n}) uniform sampler{kind} t{kind};" for n, kind in enumerate(shapes, 2)
    )
    resources = {
        f"t{kind}": Texture(noise(*shape), sampler, True) for kind, shape in shapes.items()
    }
    lod = "float(m.x % 9) * 0.4 - 0.2"
    expressions = [
        f"textureLod(t1D, a.x, {lod})",
        f"textureLod(t1DArray, a.xy * 2, {lod})",
        f"textureLod(t2D, a.xy, {lod})",
        f"textureLod(t2DArray, a.xyz * 2, {lod})",
        f"textureLod(t3D, a.xyz, {lod})",
        f"textureLod(tCube, a.xyz, {lod})",
        f"textureLod(tCubeArray, a, {lod})",
        "textureLod(t2DShadow, vec3(a.xy, abs(a.z) / 2), 0)",
        "textureLodOffset(t2D, a.xy, 1, ivec2(-2, 3))",
        "textureProjLod(t2D, vec3(a.xy, 2), 0)",
        "textureGrad(t2D, a.xy, vec2(0.125, 0), vec2(0, 0.125))",
        "textureGather(t2D, a.xy, 2)",
        "textureGather(tCube, a.xyz, 1)",
        "textureGather(t2DShadow, a.xy, 0.5)",
        "textureGatherOffsets(t2D, a.xy, ivec2[](ivec2(0), ivec2(1, 2), ivec2(-3), ivec2(2, 0)))",
        "texelFetch(t3D, ivec3(m.xyz % 2), int(m.w % 2))",
        "texelFetchOffset(t2DArray, ivec3(m.xyz % 3), 0, ivec2(1, 2))",
        "textureSize(tCubeArray, 1), textureQueryLevels(t2D)",
        "textureSize(t1DArray, 2), textureSize(t2D, 4)",
    ]
    compare(expressions, "vec4", 5e-3, declarations, resources)


def test_storage_images_and_their_atomics():
    source = """
        layout(local_size_x = 4, local_size_y = 4) in;
        layout(binding = 0, rgba8) uniform image2DArray colour;
        layout(binding = 1, r32i) uniform iimage2D counts;
        layout(binding = 2) uniform utextureBuffer table;
        void main() {
            ivec2 p = ivec2(gl_GlobalInvocationID);
            vec4 old = imageLoad(colour, ivec3(p, 0));
            imageStore(colour, ivec3(p, 1), old.wzyx * 2 - imageSize(colour).z * 0.2);
            imageAtomicAdd(counts, p / 2, -int(texelFetch(table, p.x).y));
        }"""
    resources = {
        0: noise(2, 4, 4, 4, high=256, dtype="u1"),
        1: np.zeros((2, 2), "i4"),
        2: noise(4, 2, high=999, dtype="u2"),
    }
    for result in (0, 1):
        np.testing.assert_array_equal(*on_each_engine(glsl(source), 1, resources, result))
