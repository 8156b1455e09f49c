"""Cooperative matrices and tensor addressing, against NumPy."""

import ml_dtypes
import numpy as np
import pytest
from support.running import before_and_after_optimisation, glsl, prepared

import shadir
from shadir.run import Fault

EXTENSIONS = """KHR_cooperative_matrix KHR_memory_scope_semantics KHR_shader_subgroup_basic
    EXT_shader_explicit_arithmetic_types EXT_bfloat16 EXT_float_e4m3 NV_cooperative_matrix2
    EXT_buffer_reference"""
DTYPES = {
    "float": "f4",
    "float16_t": "f2",
    "int": "i4",
    "uint": "u4",
    "int8_t": "i1",
    "uint8_t": "u1",
    "bfloat16_t": ml_dtypes.bfloat16,
    "floate4m3_t": ml_dtypes.float8_e4m3fn,
}


def kernel(buffers, body, head="", size=32, scope="Subgroup"):
    """Its buffers are `a`, `b` and so on, with these types of element."""
    declared = "".join(
        f"layout(binding = {n}) buffer B{n} {{ {type} {'abcd'[n]}[]; }};"
        for n, type in enumerate(buffers.split())
    )
    source = f"""layout(local_size_x = {size}) in;
        #define M(type, rows, columns, use) \\
            coopmat<type, gl_Scope{scope}, rows, columns, gl_MatrixUse##use>
        #define ROWS gl_CooperativeMatrixLayoutRowMajor
        #define COLUMNS gl_CooperativeMatrixLayoutColumnMajor
        {declared} {head}
        void main() {{ {body} }}"""
    return glsl(source, extensions=EXTENSIONS)


def run(data, *arrays, groups=1, **options):
    prepared(data, **options).dispatch(groups, dict(enumerate(arrays)))


def numbers(shape, type="float", low=-8, high=8):
    return np.random.default_rng(shape).integers(low, high, shape).astype(DTYPES[type])


def product(factor, total, operands=""):
    """Each of four subgroups of 32 adds `a @ b` to its own 16x8 matrix. `b` lies by column."""
    return kernel(
        f"{factor} {factor} {total}",
        f"""uint n = gl_WorkGroupID.x * gl_NumSubgroups + gl_SubgroupID;
        M({factor}, 16, 32, A) x; M({factor}, 32, 8, B) y; M({total}, 16, 8, Accumulator) sum;
        coopMatLoad(x, a, n * 512, 32, ROWS);
        coopMatLoad(y, b, 0, 32, COLUMNS);
        coopMatLoad(sum, c, n * 128, 8, ROWS);
        coopMatStore(coopMatMulAdd(x, y, sum{operands}), c, n * 128, 8, ROWS);""",
        size=64,
    )


@before_and_after_optimisation
@pytest.mark.parametrize(
    ("factor", "total"),
    [
        *[("float16_t", "float"), ("float16_t", "float16_t"), ("bfloat16_t", "float")],
        *[("floate4m3_t", "float"), ("int8_t", "int"), ("uint8_t", "uint")],
    ],
)
def test_a_product(factor, total, build):
    a, b, c = numbers((4, 16, 32), factor), numbers((8, 32), factor), numbers((4, 16, 8), total)
    wanted = a.astype(np.int64) @ b.astype(np.int64).T + c.astype(np.int64)
    run(build(product(factor, total)), a, b, c, groups=2)
    assert (c == wanted.astype(c.dtype)).all()


@pytest.mark.parametrize(("factor", "total"), [("int8_t", "int"), ("uint8_t", "uint")])
def test_a_sum_saturates_only_if_asked(factor, total):
    a, b, limits = numbers((4, 16, 32), factor), numbers((8, 32), factor), np.iinfo(DTYPES[total])
    start = np.resize(np.array([limits.min + 5, limits.max - 5], DTYPES[total]), (4, 16, 8))
    exact = a.astype(np.int64) @ b.astype(np.int64).T + start
    wrapped, clamped = start.copy(), start.copy()
    run(product(factor, total), a, b, wrapped, groups=2)
    saturating = product(factor, total, ", gl_MatrixOperandsSaturatingAccumulation")
    run(saturating, a, b, clamped, groups=2)
    assert (wrapped == exact.astype(start.dtype)).all()
    assert (clamped == exact.clip(limits.min, limits.max)).all()
    assert (wrapped != clamped).any()


@pytest.mark.parametrize("size", [8, 32, 64])
@pytest.mark.parametrize(("rows", "columns"), [(16, 16), (3, 5)])
def test_elements_are_dealt_out_in_turn(size, rows, columns):
    body = f"""M(uint, {rows}, {columns}, Accumulator) m;
        for (int k = 0; k < m.length(); k++) m[k] = k * gl_SubgroupSize + gl_SubgroupInvocationID;
        coopMatStore(m, a, 0, {columns}, ROWS);"""
    a = np.zeros(rows * columns, "u4")
    run(kernel("uint", body, size=size), a, subgroup_size=size)
    assert a.tolist() == list(range(rows * columns))


@before_and_after_optimisation
def test_arithmetic_and_conversions_act_on_each_element(build):
    body = """M(float, 8, 8, Accumulator) m[2];
        coopMatLoad(m[0], a, 0, 8, ROWS);
        m[1] = M(float, 8, 8, Accumulator)(4.0);
        m[b[0]] = (-m[0] * 3.0 + m[1]) * m[0] / m[1] - M(float, 8, 8, Accumulator)(a[1]);
        M(float16_t, 8, 8, Accumulator) narrow = M(float16_t, 8, 8, Accumulator)(m[0]);
        coopMatStore(M(int, 8, 8, Accumulator)(narrow), b, 0, 8, ROWS);"""
    a, b = numbers((8, 8)), np.zeros((8, 8), "i4")
    run(build(kernel("float int", body)), a, b)
    assert (b == np.trunc((-a * 3 + 4) * a / 4 - a[0, 1])).all()


def test_a_stride_counts_the_elements_of_the_array():
    body = """M(float16_t, 8, 16, A) m;
        coopMatLoad(m, a, 1, 3, ROWS);
        coopMatStore(m, staged, 0, 8, COLUMNS);
        barrier();
        for (uint i = gl_LocalInvocationIndex; i < 128; i += 32) b[i] = staged[i];"""
    a, b = numbers((200,), "float16_t"), np.zeros((16, 8), "f2")
    run(kernel("uvec4 float16_t", body, "shared float16_t staged[128];"), a.view("u4"), b)
    assert (a[8:].reshape(8, 24)[:, :16] == b.T).all()


def test_an_undefined_element_spoils_only_its_row_of_a_product():
    body = """M(float, 8, 8, A) x; M(float, 8, 8, Accumulator) sum = M(float, 8, 8, Accumulator)(0);
        x[0] = 1.0;
        if (gl_LocalInvocationIndex != 9) x[1] = 1.0;
        coopMatStore(coopMatMulAdd(x, M(float, 8, 8, B)(1), sum), a, 0, 8, ROWS);"""
    a = np.zeros((8, 8), "f4")
    with pytest.warns(RuntimeWarning, match=f"first at byte {5 * 8 * 4}"):
        run(kernel("float", body), a)
    assert (np.delete(a, 5, 0) == 8).all()


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("if (gl_LocalInvocationIndex > 0) coopMatLoad(m, a, 0, 8, ROWS);", "only some of its"),
        ("coopMatLoad(m, a, gl_LocalInvocationIndex / 31, 0, ROWS);", "is not uniform"),
        ("coopMatLoad(m, a, 0, 9, ROWS);", "out-of-bounds"),
        ("coopMatLoad(m, a, 0, 0x40000000, ROWS);", "out-of-bounds"),
        ("coopMatStore(m, a, 0, 0, ROWS);", "a stride of 0"),
        ("m[int(a[0]) + 2] = 1.0;", "out-of-bounds"),
    ],
)
def test_misuse_is_a_fault(statement, message):
    with pytest.raises(Fault, match=message):
        run(kernel("float", f"M(float, 8, 8, A) m; {statement}"), np.zeros(64, "f4"))


def test_specialisation_gives_the_size():
    body = "M(float, N, 4, A) m = M(float, N, 4, A)(2.0); coopMatStore(m, a, 0, 4, ROWS);"
    data, a = kernel("float", body, "layout(constant_id = 0) const int N = 1;"), np.zeros(64, "f4")
    run(data, a, spec={0: 12})
    assert a.tolist() == [2] * 48 + [0] * 16
    with pytest.raises(shadir.InputError, match="the size 0x4"):
        run(data, a, spec={0: 0})


def tiles(body, head="", buffers="float float"):
    """`m` is an 8x16 matrix that 64 invocations hold. The body leaves it, or `r`, for `b`."""
    store = "r, b, 0, 8" if " r;" in body else "m, b, 0, 16"
    whole = f"""M(float, 8, 16, Accumulator) m = M(float, 8, 16, Accumulator)(-1.0);
        {body} coopMatStore({store}, ROWS);"""
    return kernel(buffers, whole, head, size=64, scope="Workgroup")


def layout(clamp="Undefined", extents="8, 16"):
    mode = f"gl_CooperativeMatrixClampMode{clamp}NV"
    return f"""tensorLayoutNV<2, {mode}> t = createTensorLayoutNV(2, {mode});
        t = setTensorLayoutDimensionNV(t, {extents});"""


@pytest.mark.parametrize(
    ("clamp", "mode"),
    [
        ("Constant", "constant"),
        ("ClampToEdge", "edge"),
        ("Repeat", "wrap"),
        ("MirrorRepeat", "reflect"),
    ],
)
def test_a_slice_past_the_edge_of_a_tensor_is_clamped(clamp, mode):
    body = f"""{layout(clamp, "5, 7")}
        t = setTensorLayoutClampValueNV(setTensorLayoutStrideNV(t, 9, 1), floatBitsToUint(99.0));
        coopMatLoadTensorNV(m, a, 0, sliceTensorLayoutNV(t, -2, 8, -3, 16));"""
    a, b = numbers((5, 9)), np.zeros((8, 16), "f4")
    run(tiles(body), a, b)
    fill = {"constant_values": 99} if mode == "constant" else {}
    assert (b == np.pad(a[:, :7], [(2, 1), (3, 6)], mode, **fill)).all()


def test_without_clamping_it_is_a_fault():
    body = f"{layout()} coopMatLoadTensorNV(m, a, 0, sliceTensorLayoutNV(t, 1, 8, 0, 16));"
    with pytest.raises(Fault, match="outside its tensor"):
        run(tiles(body), numbers((16, 16)), np.zeros(128, "f4"))


def test_a_view_transposes_and_clips_and_a_store_drops_what_is_outside():
    body = f"""{layout("ClampToEdge", "14, 6")}
        tensorViewNV<2, false, 1, 0> v = createTensorViewNV(2, false, 1, 0);
        t = sliceTensorLayoutNV(t, 0, 16, 0, 8);
        coopMatLoadTensorNV(m, a, 0, t, setTensorViewClipNV(v, 0, 3, 0, 16));
        coopMatStoreTensorNV(m * 2.0, a, 0, t, v);"""
    a, b = numbers((14, 6)), np.zeros((8, 16), "f4")
    wanted = np.pad(a, [(0, 2), (0, 2)], "edge").T
    wanted[3:] = -1
    run(tiles(body), a, b)
    assert (b == wanted).all()
    assert (a == 2 * wanted.T[:14, :6]).all()


def test_a_view_with_its_own_dimensions():
    body = f"""{layout()}
        tensorViewNV<3, true, 1, 0, 2> v = createTensorViewNV(3, true, 1, 0, 2);
        coopMatLoadTensorNV(m, a, 0, t, setTensorViewDimensionsNV(v, 4, 8, 4));"""
    a, b = numbers((4, 8, 4)), np.zeros((8, 16), "f4")
    run(tiles(body), a, b)
    assert (b == a.swapaxes(0, 1).reshape(8, 16)).all()


@before_and_after_optimisation
def test_a_decoder_unpacks_blocks(build):
    head = """layout(buffer_reference, buffer_reference_align = 4) buffer Block {
            int scale, bits;
        };
        float decode(const in Block block, const in uint which[2], const in uint within[2]) {
            int field = bitfieldExtract(block.bits, int(within[1]) * 4, 4);
            return float(block.scale * field + int(which[0]));
        }"""
    body = """tensorLayoutNV<2> t = setTensorLayoutBlockSizeNV(createTensorLayoutNV(2), 1, 8);
        coopMatLoadTensorNV(m, a, 0, setTensorLayoutDimensionNV(t, 8, 16), decode);"""
    a, b = numbers((8, 2, 2), "int", -(2**31), 2**31), np.zeros((8, 16), "f4")
    a[..., 0] %= 9
    run(build(tiles(body, head, "int float")), a, b)
    fields = a[..., 1:] << 28 - 4 * np.arange(8, dtype="i4") >> 28
    assert (b == (a[..., :1] * fields).reshape(8, 16) + np.arange(8)[:, None]).all()


@before_and_after_optimisation
def test_a_function_of_each_element(build):
    head = """float f(const in uint row, const in uint column, const in float x,
                      const in float y, const in float z) {
            if (row > column) return z;
            return x * y + row;
        }"""
    body = "coopMatLoad(m, a, 0, 16, ROWS); coopMatPerElementNV(m, m, f, m * 2.0, a[0]);"
    a, b = numbers((8, 16)), np.zeros((8, 16), "f4")
    run(build(tiles(body, head)), a, b)
    row, column = np.indices(a.shape)
    assert (b == np.where(row > column, a[0, 0], 2 * a * a + row)).all()


@pytest.mark.parametrize(
    ("mode", "rows", "reference"),
    [
        ("Row", 8, lambda a: a.sum(1, keepdims=True)),
        ("RowAndColumn", 4, np.sum),
        ("2x2", 4, lambda a: a.reshape(4, 2, 8, 2).sum((1, 3))),
    ],
)
def test_a_reduction(mode, rows, reference):
    body = f"""M(float, {rows}, 8, Accumulator) r; coopMatLoad(m, a, 0, 16, ROWS);
        coopMatReduceNV(r, m, gl_CooperativeMatrixReduce{mode}NV, add);"""
    head = "float add(const in float x, const in float y) { return x + y; }"
    a, b = numbers((8, 16)), np.zeros((rows, 8), "f4")
    run(tiles(body, head), a, b)
    assert (b == reference(a)).all()


def test_a_transpose():
    body = "M(float, 16, 8, B) r; coopMatLoad(m, a, 0, 16, ROWS); coopMatTransposeNV(r, m);"
    a, b = numbers((8, 16)), np.zeros((16, 8), "f4")
    run(tiles(body), a, b)
    assert (b == a.T).all()
