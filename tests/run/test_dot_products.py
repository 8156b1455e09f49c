"""The dot products that widen their operands, against Python's numbers."""

import ml_dtypes
import numpy as np
import pytest
from support.judges import assemble, validate
from support.running import prepared

LANES = 64
NAMES = {"SDot": "ii", "UDot": "uu", "SUDot": "iu"}


def applying(instruction, factor, total, head, types=""):
    """Each invocation stores in `c[i]` the `%result` of code on `%a`, `%b` and `%c`."""
    buffers = {"a": factor, "b": factor, "c": total}
    notes = "".join(
        f"""OpDecorate %{x}s ArrayStride {size} OpDecorate %{x}B Block
        OpMemberDecorate %{x}B 0 Offset 0
        OpDecorate %{x}v DescriptorSet 0 OpDecorate %{x}v Binding {n} """
        for n, (x, (_, size)) in enumerate(buffers.items())
    )
    declared = "".join(
        f"""%{x}s = OpTypeRuntimeArray {type} %{x}B = OpTypeStruct %{x}s
        %{x}P = OpTypePointer StorageBuffer %{x}B %{x}v = OpVariable %{x}P StorageBuffer
        %{x}p = OpTypePointer StorageBuffer {type} """
        for x, (type, _) in buffers.items()
    )
    loads = "".join(
        f"%{x}_at = OpAccessChain %{x}p %{x}v %zero %i %{x} = OpLoad {type} %{x}_at "
        for x, (type, _) in buffers.items()
    )
    data = assemble(f"""
        OpCapability Shader OpCapability Int8 OpCapability Int16 OpCapability Int64
        OpCapability StorageBuffer8BitAccess OpCapability StorageBuffer16BitAccess {head}
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main" %av %bv %cv %index
        OpExecutionMode %main LocalSize {LANES} 1 1
        OpDecorate %index BuiltIn LocalInvocationIndex {notes}
        %void = OpTypeVoid %signature = OpTypeFunction %void
        %u8 = OpTypeInt 8 0 %u16 = OpTypeInt 16 0 %u32 = OpTypeInt 32 0 %u64 = OpTypeInt 64 0
        %zero = OpConstant %u32 0 %input = OpTypePointer Input %u32 {types} {declared}
        %index = OpVariable %input Input
        %main = OpFunction %void None %signature %entry = OpLabel
        %i = OpLoad %u32 %index {loads}
        {instruction} OpStore %c_at %result OpReturn OpFunctionEnd""")
    validate(data)
    return data


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("saturates", [False, True], ids=["plain", "saturating"])
@pytest.mark.parametrize(
    ("width", "result", "packed"),
    [(8, 32, True), (8, 32, False), (8, 16, True), (16, 64, False), (32, 64, False)],
)
def test_integer_dot_products(name, saturates, width, result, packed):
    rng, kinds = np.random.default_rng(width), NAMES[name]
    a, b = (np.frombuffer(rng.bytes(LANES * width // 2), f"{k}{width // 8}") for k in kinds)
    if saturates and result <= 2 * width:
        a = a // 8  # Products that overflow are undefined.
    limits = np.iinfo(f"{kinds[0]}{result // 8}")
    c = np.resize(np.array([limits.min + 9, 77, limits.max - 9], limits.dtype), LANES)
    exact = (a.astype(object) * b.astype(object)).reshape(-1, 4).sum(1)
    exact = (exact + c.astype(object)).clip(limits.min, limits.max) if saturates else exact
    operands = "%a %b" + " %c" * saturates + " PackedVectorFormat4x8Bit" * packed
    data = applying(
        f"%result = Op{name}{'AccSat' * saturates} %u{result} {operands}",
        ("%u32" if packed else "%vector", width // 2),
        (f"%u{result}", result // 8),
        """OpCapability DotProduct OpCapability DotProductInputAll
        OpCapability DotProductInput4x8Bit OpCapability DotProductInput4x8BitPacked""",
        f"%vector = OpTypeVector %u{width} 4",
    )
    prepared(data).dispatch(1, {0: a.view("u1"), 1: b.view("u1"), 2: c})
    assert c.view(f"u{c.itemsize}").tolist() == (exact % (1 << result)).tolist()


def test_a_dot_product_of_halves_is_summed_in_single_precision():
    a, b = np.random.default_rng(0).integers(-2000, 2000, (2, LANES, 2))
    data = applying(
        "%result = OpFDot2MixAcc32VALVE %float %a %b %c",
        ("%pair", 4),
        ("%float", 4),
        """OpCapability Float16 OpCapability DotProductFloat16AccFloat32VALVE
        OpExtension "SPV_VALVE_mixed_float_dot_product" """,
        "%half = OpTypeFloat 16 %pair = OpTypeVector %half 2 %float = OpTypeFloat 32",
    )
    c = np.full(LANES, 3, "f4")
    prepared(data).dispatch(1, {0: a.astype("f2"), 1: b.astype("f2"), 2: c})
    assert (c == (a * b).sum(1) + 3).all()


def test_a_four_bit_float_is_cut_from_a_byte():
    data = applying(
        "%tiny = OpBitcastExtractEXT %e2m1 %a %b %result = OpFConvert %float %tiny",
        ("%u8", 1),
        ("%float", 4),
        """OpCapability Float4EXT OpCapability BitcastExtractEXT
        OpExtension "SPV_EXT_ocp_microscaling_types" """,
        "%e2m1 = OpTypeFloat 4 Float4E2M1EXT %float = OpTypeFloat 32",
    )
    a, b, c = (
        np.arange(LANES, dtype="u1") * 4,
        np.arange(LANES, dtype="u1") % 5,
        np.zeros(LANES, "f4"),
    )
    prepared(data).dispatch(1, {0: a, 1: b, 2: c})
    assert (c == (a >> b & 15).view(ml_dtypes.float4_e2m1fn).astype("f4")).all()


def test_four_bit_floats_are_cast_from_the_low_bits_first():
    data = applying(
        """%tiny = OpBitcast %four %a %wide = OpFConvert %vec4 %tiny
        %result = OpVectorExtractDynamic %float %wide %b""",
        ("%u16", 2),
        ("%float", 4),
        """OpCapability Float4EXT OpExtension "SPV_EXT_ocp_microscaling_types" """,
        """%e2m1 = OpTypeFloat 4 Float4E2M1EXT %four = OpTypeVector %e2m1 4
        %float = OpTypeFloat 32 %vec4 = OpTypeVector %float 4""",
    )
    a, b = np.arange(LANES, dtype="u2") * 1021, np.arange(LANES, dtype="u2") % 4
    prepared(data).dispatch(1, {0: a, 1: b, 2: (c := np.zeros(LANES, "f4"))})
    assert (c == (a >> 4 * b & 15).astype("u1").view(ml_dtypes.float4_e2m1fn).astype("f4")).all()
