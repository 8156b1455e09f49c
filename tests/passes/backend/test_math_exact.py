"""The expansions of `lower-math` that have one right answer, against the interpreter's own."""

import numpy as np
import pytest
from support import backend
from support.functions import crossed, floats, integers, kernel, lowered, run, type_of, unfused

from shadir.grammar import names, spv
from shadir.ir import opencl_std, ops
from shadir.ir.op import COMPONENTWISE
from shadir.passes.backend.math import functions

COUNT = 200
FLOATS = ["f2", "f4", "f8"]
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def samples(*dtypes):
    make = {"f": floats, "u": integers, "i": integers}
    columns = [make[dtype[0]](dtype, COUNT, seed) for seed, dtype in enumerate(dtypes)]
    return crossed(*columns, edges=34 if len(dtypes) < 3 else 14)


def only(kept, operands):
    return [each[kept] for each in operands]


def vectors(operands, size):
    rng = np.random.default_rng(0)
    return [rng.choice(each, (len(each), size)) for each in operands]


def both(code, operands, *types, modes=""):
    """Results before and after. A type is a dtype, or a pair of that and a number of components."""
    results = [np.zeros(len(operands[0]), type) for type in types]
    listed = ", ".join(["%a", "%b", "%c", "%d"][: len(operands)])
    code = code.format(listed, type=type_of(results[0]))
    before = run(kernel(code, operands, results, modes), operands, results)
    return before, run(lowered(kernel(code, operands, results, modes)), operands, results)


def assert_same(code, operands, *types, modes="", signed_zeros=True):
    for expected, found in zip(*both(code, operands, *types, modes=modes), strict=True):
        is_same = found == expected
        if found.dtype.kind == "f":
            is_same &= (np.signbit(found) == np.signbit(expected)) | (not signed_zeros)
            is_same |= np.isnan(found) & np.isnan(expected)
        at = np.argmin(is_same.reshape(len(found), -1).all(1))
        assert is_same.all(), ([each[at] for each in operands], expected[at], found[at])


def one(op, tail=""):
    return f"%r0: {{type}} = {op} {{}}{tail}"


def pair(op):
    return f"%p: $Pair = {op} {{}}; %r0 = extract %p, 0; %r1 = extract %p, 1"


def test_every_function_is_expanded_or_a_primitive():
    arithmetic = [op for op in ops.ALL if op.traits & COMPONENTWISE or op.extended_set]
    left = {
        op.name
        for op in arithmetic
        if not (op in functions.MACHINE_OPS or op.definition or functions._by_row(op))
    }
    assert left == {"interp_centroid", "interp_sample", "interp_offset"}
    built_ins = names(spv.OpenCl).items()
    assert [name for n, name in built_ins if not functions._by_row(opencl_std._ROWS[n])] == [
        "printf"
    ]


INTEGER_FUNCTIONS = {
    1: "s_abs u_abs clz ctz popcount",
    2: "abs_diff add_sat hadd max min mul_hi rhadd sub_sat",
    3: "clamp mad_hi mad_sat",
}


@pytest.mark.parametrize("dtype", ["u1", "u4", "u8"])
@pytest.mark.parametrize("arity", INTEGER_FUNCTIONS)
def test_integer_functions_of_kernels(arity, dtype):
    operands = samples(*[dtype] * arity)
    for name in INTEGER_FUNCTIONS[arity].split():
        for prefix in [""] if arity == 1 else ["s_", "u_"]:
            assert_same(one(f"opencl.{prefix}{name}"), operands, dtype)


@pytest.mark.parametrize(
    ("name", "dtypes", "result"),
    [
        ("rotate", ["u2"] * 2, "u2"),
        ("s_upsample", ["u4"] * 2, "u8"),
        ("u_upsample", ["u1"] * 2, "u2"),
        ("s_mad24", ["u4"] * 3, "u4"),
        ("u_mul24", ["u4"] * 2, "u4"),
        ("bitselect", ["f4"] * 3, "f4"),
        ("select", ["f4", "f4", "u4"], "f4"),
        ("nan", ["u4"], "f4"),
    ],
)
def test_functions_of_mixed_types(name, dtypes, result):
    assert_same(one("opencl." + name), samples(*dtypes), result)
    assert_same(one("opencl." + name), vectors(samples(*dtypes), 2), (result, 2))


@pytest.mark.parametrize("dtype", FLOATS)
def test_float_functions_of_kernels(dtype):
    for name in ["ceil", "fabs", "floor", "logb", "rint", "round", "sign", "sqrt", "trunc"]:
        assert_same(one("opencl." + name), samples(dtype), dtype)
    two = samples(dtype, dtype)
    for name in ["copysign", "fdim", "fmax_common", "fmin_common", "nextafter", "step"]:
        assert_same(one("opencl." + name), two, dtype)
    for name in ["fmax", "fmin", "maxmag", "minmag"]:
        assert_same(one("opencl." + name), two, dtype, signed_zeros=False)
    assert_same(one("opencl.ilogb"), samples(dtype), "u4")
    x, n = samples(dtype, "i4")
    assert_same(one("opencl.ldexp"), [np.r_[x, x], np.r_[n, n % 300 - 150]], dtype)
    for name, second in [("fract", dtype), ("modf", dtype), ("frexp", "u4"), ("lgamma_r", "u4")]:
        assert_same(one("opencl." + name, ", %to1"), samples(dtype), dtype, second)
    assert_same(one("opencl.remquo", ", %to1"), two, dtype, "u4")


@pytest.mark.parametrize(
    "op",
    [
        "OpIsFinite %a",
        "OpIsNormal %a",
        "OpSignBitSet %a",
        "OpLessOrGreater %a, %b",
        "OpOrdered %a, %b",
        "OpUnordered %a, %b",
    ],
)
def test_relations(op):
    assert_same(f"%t: bool = {op}; %r0: u32 = select %t, 1, 0", samples("f4", "f4"), "u4")


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("name", ["length", "normalize"])
def test_lengths_of_kernels_neither_overflow_nor_vanish(name, dtype):
    operands = vectors(samples(dtype), 2)
    (expected,), (found,) = both(
        one("opencl." + name), operands, dtype if name == "length" else (dtype, 2)
    )
    limits = np.finfo(dtype)
    np.testing.assert_allclose(found, expected, 3 * limits.eps, limits.tiny)


@pytest.mark.parametrize(
    ("op", "arity"),
    [
        *[
            (name, 1)
            for name in ("radians", "degrees", "fract", "opencl.native_exp10", "opencl.half_recip")
        ],
        *[("opencl." + name, 2) for name in ("cross", "native_powr", "native_divide")],
        *[(name, 3) for name in ("mix", "smoothstep", "opencl.mix", "opencl.mad", "opencl.fclamp")],
        ("opencl.fast_normalize", 1),
    ],
)
def test_short_formulas(op, arity):
    rng = np.random.default_rng(0)
    spans = [(0.1, 1), (1.5, 3), (0, 4)][:arity]
    operands = [rng.uniform(*span, (COUNT, 4)).astype("f4") for span in spans]
    np.testing.assert_allclose(*both(one(op), operands, ("f4", 4)), 2e-6, 1e-6)


def test_shuffles():
    a, b, mask = vectors(samples("f4", "f4", "u4"), 4)
    assert_same(one("opencl.shuffle"), [a, mask[:, :2].copy()], ("f4", 2))
    assert_same(one("opencl.shuffle2"), [a, b, mask], ("f4", 4))


@pytest.mark.parametrize("mode", range(4))
def test_conversions_that_round_and_saturate(mode):
    marks = f" [FPRoundingMode({mode})"
    for real, whole in [("f2", "u4"), ("f4", "u1"), ("f4", "u4"), ("f4", "u8"), ("f8", "u8")]:
        for sign in "SU":
            code = one(f"OpConvertFTo{sign}", marks + ", SaturatedConversion]")
            assert_same(code, samples(real), whole)
            assert_same(one(f"OpConvert{sign}ToF", marks + "]"), samples(whole), real)
    for wide, narrow in [("f8", "f4"), ("f8", "f2"), ("f4", "f2")]:
        assert_same(one("OpFConvert", marks + "]"), samples(wide), narrow)


@pytest.mark.parametrize("op", ["OpSConvert", "OpUConvert", "OpSatConvertSToU", "OpSatConvertUToS"])
def test_integers_that_saturate(op):
    for source, target in [("u1", "u4"), ("u8", "u2"), ("u4", "u4")]:
        assert_same(one(op, " [SaturatedConversion]"), samples(source), target)


def test_loads_and_stores_of_vectors_and_halves():
    x = samples("f4")[0]
    halves = np.zeros(4 * len(x), "f2")
    code = """
        %v: f32x3 = opencl.vloadn u64 1, %as, #3; %w: f32x3 = construct %a, %a, %a; %s = fadd %v, %w
        opencl.vstorea_halfn_r %s, %id, %out0, #3
        %h: f32x3 = opencl.vloada_halfn %id, %out0, #3; opencl.vstoren %h, %id, %out1"""
    results = [halves, np.zeros(3 * len(x), "f4")]
    expected = run(kernel(code, [x], results), [x], results)
    np.testing.assert_equal(run(lowered(kernel(code, [x], results)), [x], results), expected)
    assert expected[1].any()


@pytest.mark.parametrize("dtype", ["i2", "i4", "i8"])
def test_integer_functions_of_shaders(dtype):
    width, plain = 8 * int(dtype[1]), "u" + dtype[1]
    for op in ("isign", "find_lsb", "find_smsb"):
        assert_same(one(op), samples(dtype), dtype)
    a, b = samples(dtype, dtype)
    assert_same(one("smod"), only((b != 0) & (b != -1), [a, b]), dtype)
    for op, type in [("sclamp", dtype), ("uclamp", plain)]:
        x, low, high = samples(type, type, type)
        assert_same(one(op), only(low <= high, [x, low, high]), type)
    for op in ("iadd_carry", "isub_borrow", "umul_extended"):
        assert_same(pair(op), vectors(samples(plain, plain), 2), (plain, 2), (plain, 2))
    assert_same(pair("smul_extended"), [a, b], dtype, dtype)
    offset, count = (each.ravel().astype("u4") for each in np.indices((width + 1, width + 1)))
    field = only(offset + count <= width, [offset, count])
    a, b = (np.resize(each[::-1], len(field[0])) for each in (a, b))
    assert_same(one("bitfield_insert"), [a, b, *field], dtype)
    for op in ("bitfield_uextract", "bitfield_sextract"):
        assert_same(one(op), [a, *field], dtype)


@pytest.mark.parametrize("dtype", FLOATS)
def test_float_functions_of_shaders(dtype):
    (x,) = samples(dtype)
    finite = [x[np.isfinite(x)]]
    assert_same(one("fsign"), finite, dtype, signed_zeros=False)
    assert_same(pair("frexp"), finite, dtype, "i4")
    assert_same(pair("modf"), [x], dtype, dtype)
    assert_same(one("modf_store", ", %to1"), [x], dtype, dtype)
    for op in ("nmin", "nmax"):
        assert_same(one(op), samples(dtype, dtype), dtype)


@pytest.mark.parametrize("op", ["fmod", "frem"])
def test_a_remainder_is_right_where_the_quotient_rounds_to_a_whole_number(op):
    x, y = crossed(np.arange(-17, 17, dtype="f4"), np.linspace(-3.3, 3.3, 34, dtype="f4"))
    assert_same(one(op), [x, y], "f4", signed_zeros=False)


def test_packing():
    x = samples("f4")[0]
    assert_same(one("quantize"), [x], "f4")
    for name, size in [
        ("snorm_4x8", 4),
        ("unorm_4x8", 4),
        ("snorm_2x16", 2),
        ("unorm_2x16", 2),
        ("half_2x16", 2),
    ]:
        assert_same(one("pack_" + name), vectors([x[~np.isnan(x)]], size), "u4")
        assert_same(one("unpack_" + name), samples("u4"), ("f4", size))
    assert_same(one("unpack_double_2x32"), samples("f8"), ("u4", 2))
    assert_same(one("bitcast"), vectors(samples("i2"), 4), ("f4", 2))
    assert_same(one("bitcast"), vectors(samples("f4"), 2), ("i1", 8))


@pytest.mark.parametrize("machine", [lambda shader: shader, unfused])
@pytest.mark.parametrize(("name", "size"), [("4x8", 4), ("2x16", 2)])
def test_every_normalised_code_unpacks_as_by_a_division(name, size, machine):
    words = [np.arange(1 << 32 // size).astype(f"u{4 // size}").view("u4")]
    results = [np.zeros((len(words[0]), size), "f4")]
    for kind in ("unorm", "snorm"):
        code = f"%r0: f32x{size} = unpack_{kind}_{name} %a"
        found = run(machine(lowered(kernel(code, words, results))), words, results)
        np.testing.assert_equal(found, run(kernel(code, words, results), words, results))


@pytest.mark.parametrize("sign", ["S", "U", "SU"])
def test_integer_dot_products(sign):
    assert_same(one(f"Op{sign}Dot"), vectors(samples("u2", "u2"), 4), "u4")
    assert_same(one(f"Op{sign}DotAccSat", ", #0"), samples("u4", "u4", "u4"), "u4")


@pytest.mark.parametrize("dtype", ["f2", "f4"])
@pytest.mark.parametrize("mode", ["RoundingModeRTZ", "DenormFlushToZero"])
def test_float_controls(mode, dtype):
    modes = f"{mode}({8 * int(dtype[1])})"
    for op in ("fadd", "fsub", "fmul"):
        assert_same(one(op), samples(dtype, dtype), dtype, modes=modes)
    assert_same(one("f2f"), samples("f8"), dtype, modes=modes)


def test_float_controls_hold_around_a_function_and_not_within_it():
    angles = [np.linspace(-9, 9, COUNT, dtype="f4")]
    found = both(one("sin"), angles, "f4", modes="RoundingModeRTZ(32)")
    np.testing.assert_allclose(*found, 0, 2**-22)
    x, n = samples("f4", "i4")
    assert_same(one("ldexp"), [x, n % 64], "f4", modes="DenormFlushToZero(32)")
    assert_same(one("f2f", " [FPRoundingMode(2)]"), angles, "f2", modes="DenormFlushToZero(16)")


def test_a_lowered_shader_survives_clean_up_and_is_valid_spirv():
    shader = backend.glsl(
        "comp",
        """
        layout(binding = 0) buffer B { vec3 v; uint word; ivec2 e; };
        void main() {
            vec2 h = unpackHalf2x16(word);
            v = vec3(frexp(h, e), ldexp(v.x, 3)) + step(v.y, v) + sign(v.z);
            word = bitfieldInsert(packUnorm4x8(vec4(0.25)), word, 3, 9) + findLSB(word);
        }""",
    )
    result = backend.lower(shader, "lower-vars-to-ssa,lower-math,lower-to-scalar,clean-up")
    backend.written(result)
    assert not backend.names(result) & {"frexp", "ldexp", "step", "unpack_half_2x16", "find_lsb"}
