import pytest
from support.ir import check, parse, run

from shadir.passes import PASSES

HEADER = "capability Shader, Int64, Int16, Float16, Float64\n"


def returning(type, expression, result=None):
    gone = "" if result is None else "-"
    return f"""
        func @f() -> {type} {{
      {gone}   %v: {type} = {expression}
      {gone}   return %v
      {"" if result is None else f"+ return {result}"}
        }}"""


@pytest.mark.parametrize(
    ("type", "expression"),
    [
        ("u32", "udiv u32 1, u32 0"),
        ("i32", "sdiv i32 -2147483648, i32 -1"),
        ("u32", "shl u32 1, u32 32"),
        ("u32x2", "udiv u32x2 (1, 1), u32x2 (1, 0)"),
        ("u32", "f2u f32 -1.0"),
        ("u32", "f2u f32 4294967296.0"),
        ("i32", "f2s f32 2147483648.0"),
        ("u32", "bitfield_uextract u32 1, u32 30, u32 3"),
        ("f32", "fdiv f32 1.0, f32 0.0"),
        ("f32", "sqrt f32 -1.0"),
        ("f32", "pow f32 -2.0, f32 2.0"),
        ("f32", "round f32 2.5"),
        ("f32", "fclamp f32 0.0, f32 2.0, f32 1.0"),
        ("f32", "fmul f32 1e30, f32 1e30"),
        ("f32", "fmul f32 1e-20, f32 1e-20"),  # A denormal, which a device may flush.
        ("f32", "fmul f32 1e-40, f32 1e20"),
        ("bool", "flt f32 0.0, f32 1e-40"),
        ("f32", "fmod f32 1.0, f32 0.2"),  # Exactly it is nearly 0.2, but devices give 0.
        ("f32", "u2f u64 9007199791611905"),  # Through a double it would be rounded twice.
        ("f32", "fdiv f32 1.0, f32 3.0 [exact]"),
        ("f32", "fadd f32 undef, f32 1.0"),
        ("f32x2x2", "inverse f32x2x2 ((1.0, 2.0), (2.0, 4.0))"),
        ("u32", "pack_unorm_2x16 f32x2 (0.5, 0.0)"),  # The device rounds a half either way.
        ("u32", "pack_unorm_4x8 f32x4 (0.1, 0.0, 0.0, 0.0)"),  # As an f32, 0.1 * 255 is 25.5.
        ("u32", "pack_half_2x16 f32x2 (0.1, 0.0)"),
        ("u32", "pack_half_2x16 f32x2 (0.000030517578125, 0.0)"),
        ("f32x2", "unpack_half_2x16 u32 1"),
        ("f32x2", "unpack_half_2x16 u32 0x7e00"),
        ("f32x4", "unpack_unorm_4x8 u32 1 [exact]"),
        ("f64", "pack_double_2x32 u32x2 (1, 0)"),
    ],
)
def test_what_devices_differ_on_stays(type, expression):
    check(PASSES["constant-fold"], HEADER + returning(type, expression))


@pytest.mark.parametrize(
    ("type", "expression", "result"),
    [
        ("i32", "iadd i32 2147483647, u32 1", "-2147483648"),
        ("u32", "sdiv u32 4294967289, u32 2", "4294967293"),
        ("i32", "smod i32 -7, i32 3", "2"),
        ("i32", "srem i32 -7, i32 3", "-1"),
        ("i32", "ushr i32 -1, u32 28", "15"),
        ("i64", "s2s u32 4294967295", "-1"),
        ("i32", "bitfield_sextract i32 240, u32 4, u32 4", "-1"),
        ("u32x2", "bitfield_insert u32x2 (255, 0), u32x2 (0, 7), u32 1, u32 2", "(249, 6)"),
        ("i32", "f2s f32 -1.9", "-1"),
        ("f32", "fadd f32 16777216.0, f32 1.0 [exact]", "16777216.0"),
        ("f32", "fmul f32 -1.0, f32 0.0", "-0.0"),
        ("f32", "fmod f32 -1.0, f32 4.0", "3.0"),
        ("f16", "f2f f32 2049.0", "2048.0"),
        ("f32", "dot f32x2 (1.0, 2.0), f32x2 (3.0, 4.0)", "11.0"),
        ("f32", "determinant f32x2x2 ((1.0, 2.0), (3.0, 4.0))", "-2.0"),
        ("f32x2", "reflect f32x2 (1.0, -1.0), f32x2 (0.0, 1.0)", "(1.0, 1.0)"),
        ("f32x2", "refract f32x2 (0.0, -1.0), f32x2 (0.0, 1.0), f32 0.5", "(0.0, -1.0)"),
        ("f32x2", "refract f32x2 (1.0, 0.0), f32x2 (0.0, 1.0), f32 2.0", "0.0"),
        ("u32", "pack_snorm_4x8 f32x4 (1.0, -2.0, 0.25, 0.0)", "2130303"),
        ("f32x2", "unpack_half_2x16 u32 0xc0003c00", "(1.0, -2.0)"),
        ("boolx2", "slt i32x2 (-1, 1), i32x2 (0, 0)", "(true, false)"),
        ("u32", "bitcast f32 1.0", "1065353216"),
        ("u16x2", "bitcast u32 65538", "(2, 1)"),
        ("f32x3", "construct f32x2 (1.0, 2.0), f32 3.0", "(1.0, 2.0, 3.0)"),
        ("i32x2", "select boolx2 (true, false), i32x2 (1, 2), i32x2 (3, 4)", "(1, 4)"),
        ("i32x2", "shuffle i32x2 (1, 2), i32x2 (3, 4), 3, 0", "(4, 1)"),
        ("array<i32, 2>", "insert i32 5, array<i32, 2> null, 1", "(0, 5)"),
    ],
)
def test_folds(type, expression, result):
    check(PASSES["constant-fold"], HEADER + returning(type, expression, result))


def test_a_nan_keeps_its_bits_and_is_still_a_nan():
    check(
        PASSES["constant-fold"],
        """
        func @f(%p: ptr<Function, u32>) -> bool {
      -   %nan: f32 = bitcast u32 2139095041
      -   %bits: u32 = bitcast %nan
      -   store %p, %bits
      -   %unequal = fune %nan, %nan
      -   return %unequal
      +   store %p, 2139095041
      +   return true
        }""",
    )


def test_a_specialisation_constant_is_unknown():
    check(
        PASSES["constant-fold"],
        "%n: i32 = OpSpecConstant #4 [SpecId(0)]" + returning("i32", "iadd %n, 1"),
    )


def test_sums_stay_when_the_device_rounds_toward_zero():
    entry = "entry GLCompute @main () [LocalSize(1, 1, 1), RoundingModeRTZ(32)]\nfunc @main() {}\n"
    check(PASSES["constant-fold"], entry + returning("f32", "fsub f32 1.0, f32 1e-30"))


def test_exact_floats_keep_what_a_device_approximates():
    shader = parse(returning("f32", "sin f32 1.0"))
    shader.exact_floats = True
    assert not run(PASSES["constant-fold"], shader)
    shader.exact_floats = False
    assert run(PASSES["constant-fold"], shader)
