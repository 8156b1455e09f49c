import pytest
from support.ir import parse

from shadir.ir import floats, ops, types
from shadir.ir.constants import ConstantPool
from shadir.ir.types import F32, I32, U32


def type_named(text):
    structs = "struct $Laid [Block] { array<f32, 2, stride 16> [Offset(0)] }; struct $Bare { f32 }"
    return parse(f"{structs}; %x = var {text}").variables[0].data_type


def test_equal_types_are_one_object():
    assert types.array(types.vector(F32, 2), 3, 8) is types.array(types.vector(F32, 2), 3, 8)
    assert types.vector(F32, 1) is F32
    made = [types.array(F32, 2), types.array(F32, 2, 4), types.vector(F32, 2)]
    assert len({*made, types.pointer(F32, 2), types.pointer(F32, 2, 4)}) == 5


@pytest.mark.parametrize(
    ("text", "leaves", "plain"),
    [
        ("f32x4", 1, True),
        ("array<f32x4x3, 2>", 6, True),
        ("array<$Laid, 3>", 6, True),
        ("array<f32>", 1, False),
        ("array<sampler, 2>", 2, False),
        ("ptr<Function, f32>", 1, False),
        ("ptr<PhysicalStorageBuffer, $Bare>", 1, True),
    ],
)
def test_what_a_type_knows_of_itself(text, leaves, plain):
    type = type_named(text)
    assert (type.leaves, type.plain) == (leaves, plain)


def test_a_laid_out_type_has_one_twin_of_its_shape():
    laid, bare = type_named("$Laid"), type_named("$Bare")
    twin = types.without_layout(laid)
    assert twin is types.without_layout(laid) is types.without_layout(twin)
    assert (twin.decorations, twin.members[0].type) == ((), types.array(F32, 2))
    assert types.same_shape(laid, twin)
    assert not types.same_shape(laid, bare)
    assert types.without_layout(bare) is bare


def test_constants_are_interned_by_their_bits():
    pool = ConstantPool()
    assert pool.integer(U32, -1) is pool.scalar(U32, 0xFFFFFFFF)
    assert pool.integer(I32, -1).signed == -1
    assert pool.integer(I32, 1) is not pool.integer(U32, 1)
    assert pool.real(F32, 0.0).is_null
    assert not pool.real(F32, -0.0).is_null


def test_a_null_aggregate_lists_no_elements():
    pool, type = ConstantPool(), types.array(F32, 2)
    null = pool.composite(type, [pool.null(F32)] * 2)
    assert null is pool.null(type)
    assert not null.operands
    assert pool.element(null, 1) is pool.real(F32, 0.0)
    assert pool.element(pool.undef(type), 1).op is ops.UNDEF


@pytest.mark.parametrize(
    ("setting", "attributes", "granted", "refused"),
    [
        ("", "", floats.NO_NAN | floats.REASSOCIATE | floats.APPROXIMATE, 0),
        ("", "[exact]", floats.ROUND_TO_NEAREST, floats.CONTRACT | floats.NO_SIGNED_ZERO),
        ("", "[invariant]", floats.KEEP_DENORMALS, floats.REASSOCIATE | floats.ROUND_TO_NEAREST),
        ("", "[fast_math(NotNaN)]", floats.NO_NAN, floats.NO_INF | floats.CONTRACT),
        ("exact_floats", "[fast_math(Fast)]", floats.ROUND_TO_NEAREST, floats.NO_NAN),
        ("capability Kernel", "", floats.CONTRACT, floats.NO_NAN | floats.REASSOCIATE),
        ("entry Vertex @f [SignedZeroInfNanPreserve(32)]", "", floats.CONTRACT, floats.NO_INF),
        ("entry Vertex @f [SignedZeroInfNanPreserve(64)]", "", floats.NO_INF, 0),
        ("entry Vertex @f [RoundingModeRTZ(32)]", "", floats.NO_NAN, floats.ROUND_TO_NEAREST),
        ("entry Vertex @f [DenormFlushToZero(32)]", "", floats.NO_NAN, floats.KEEP_DENORMALS),
        ("entry Vertex @f [FPFastMathDefault(type f32, u32 1)]", "", floats.NO_NAN, floats.NO_INF),
    ],
)
def test_float_freedoms(setting, attributes, granted, refused):
    shader = parse(f"{setting}\nfunc @f(%x: f32) {{ %y = fadd %x, %x {attributes} }}")
    freedoms = floats.FloatRules(shader).freedoms(shader.functions[0].body.first)
    assert freedoms & (granted | refused) == granted
