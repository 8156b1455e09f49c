"""Every operation that a shader's `OpSpecConstantOp` may hold, frozen on edge values."""

import math
import operator
import struct
from itertools import product
from pathlib import Path

import pytest
from support import judges

from shadir import optimize
from shadir.formats.spirv.reader import read_spirv
from shadir.ir.values import Constant


def frozen(type, declarations, names):
    """What each named declaration comes to: bits, a list of them, or None if it stays."""
    stores = "\n".join(f"OpStore %sink {name}" for name in names)
    data = judges.assemble(f"""
        OpCapability Shader
        OpCapability Int8
        OpCapability Int16
        OpCapability Int64
        OpCapability Float16
        OpCapability Float64
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main" %sink
        OpExecutionMode %main LocalSize 1 1 1
        %void = OpTypeVoid
        %bool = OpTypeBool
        {"".join(f"%u{width} = OpTypeInt {width} 0 " for width in WIDTHS)}
        {"".join(f"%f{width} = OpTypeFloat {width} " for width in WIDTHS[1:])}
        %pair = OpTypeVector %u32 2
        %mask = OpTypeVector %bool 2
        %pointer = OpTypePointer Private {type}
        %sink = OpVariable %pointer Private
        %main_type = OpTypeFunction %void
        {declarations}
        %main = OpFunction %void None %main_type
        %top = OpLabel
        {stores}
        OpReturn
        OpFunctionEnd""")
    result = optimize(data, passes="fix-spec-constants(freeze=true)")
    judges.validate(result)
    code = read_spirv(result).functions[0].instructions()
    return [bits_of(instr.operands[1]) for instr in code if instr.op.name == "store"]


def bits_of(value):
    if not isinstance(value, Constant):
        return None
    return [bits_of(each) for each in value.operands] if value.operands else value.bits


def applied(opcode, result, source, rows):
    """An operation on each row of operands, which are spelt as assembly has them."""
    lines = []
    for index, row in enumerate(rows):
        lines += [f"%x{index}_{n} = OpSpecConstant {source} {word}" for n, word in enumerate(row)]
        operands = " ".join(f"%x{index}_{n}" for n in range(len(row)))
        lines.append(f"%r{index} = OpSpecConstantOp {result} {opcode} {operands}")
    return frozen(result, "\n".join(lines), [f"%r{index}" for index in range(len(rows))])


def edges(width):
    return [0, 1, 3, width - 1, width, 2 ** (width - 1) - 1, 2 ** (width - 1), 2**width - 1]


def signed(width, bits):
    return bits - 2**width if bits >> width - 1 else bits


def divides(function):
    return lambda width, a, b: (
        None if b == 0 or (b == -1 and a == -(2 ** (width - 1))) else function(a, b)
    )


def shifts(function):
    return lambda width, a, b: function(a, b) if 0 <= b < width else None


def always(function):
    return lambda width, *operands: function(*operands)


def truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


WIDTHS = (8, 16, 32, 64)
ORDERS = {
    "LessThan": operator.lt,
    "LessThanEqual": operator.le,
    "GreaterThan": operator.gt,
    "GreaterThanEqual": operator.ge,
}
COMPARISONS = {
    "IEqual": always(operator.eq),
    "INotEqual": always(operator.ne),
    **{sign + name: always(order) for sign in "US" for name, order in ORDERS.items()},
}
BINARY = {
    "IAdd": always(operator.add),
    "ISub": always(operator.sub),
    "IMul": always(operator.mul),
    "UDiv": divides(operator.floordiv),
    "UMod": divides(operator.mod),
    "SDiv": divides(truncated),
    "SRem": divides(lambda a, b: a - b * truncated(a, b)),
    "SMod": divides(operator.mod),
    "ShiftLeftLogical": shifts(operator.lshift),
    "ShiftRightLogical": shifts(operator.rshift),
    "ShiftRightArithmetic": shifts(operator.rshift),
    "BitwiseAnd": always(operator.and_),
    "BitwiseOr": always(operator.or_),
    "BitwiseXor": always(operator.xor),
    **COMPARISONS,
}


@pytest.mark.parametrize("width", [8, 64])
@pytest.mark.parametrize("opcode", BINARY)
def test_two_integers(opcode, width):
    rows = list(product(edges(width), repeat=2))
    is_signed = opcode[0] == "S" and not opcode.endswith("Logical")
    expected = [
        BINARY[opcode](width, *[signed(width, each) if is_signed else each for each in row])
        for row in rows
    ]
    result = "%bool" if opcode in COMPARISONS else f"%u{width}"
    wrapped = [None if each is None else each % 2**width for each in expected]
    assert applied(opcode, result, f"%u{width}", rows) == wrapped


@pytest.mark.parametrize(
    ("opcode", "source", "result", "function"),
    [
        ("SNegate", 32, 32, operator.neg),
        ("Not", 16, 16, operator.invert),
        ("UConvert", 8, 64, int),
        ("UConvert", 64, 16, int),
        ("SConvert", 8, 64, lambda bits: signed(8, bits)),
        ("SConvert", 64, 16, int),
    ],
)
def test_one_integer(opcode, source, result, function):
    folded = applied(opcode, f"%u{result}", f"%u{source}", [[each] for each in edges(source)])
    assert folded == [function(each) % 2**result for each in edges(source)]


def single(real):
    return None if real is None else struct.unpack("<I", struct.pack("<f", real))[0]


INFINITY, NAN = "0x1p128", "0x1.8p128"


def test_quantising():
    # A device chooses how to round, and so what lies between two halves stays for it.
    table = {"1e6": math.inf, "-65536": -math.inf, INFINITY: math.inf, "65504": 65504, "1": 1}
    table |= {"1e-9": 0, "-0x1p-15": -0.0, "0x1p-14": 2**-14, "-0": -0.0}
    table |= {"65505": None, "0.1": None, "0x1.fffp-15": None, NAN: None}
    folded = applied("QuantizeToF16", "%f32", "%f32", [[each] for each in table])
    assert folded == [single(each) for each in table.values()]


def test_converting_floats():
    table = {"1.5": 1.5, "-0": -0.0, "-0x1p1024": -math.inf, "1e300": None, "1e-40": None}
    folded = applied("FConvert", "%f32", "%f64", [[each] for each in table])
    assert folded == [single(each) for each in table.values()]
    assert applied("FConvert", "%f16", "%f32", [["65504"], ["1e6"], [NAN]]) == [0x7BFF, None, None]


def test_booleans():
    lines = ["%b0 = OpSpecConstantFalse %bool", "%b1 = OpSpecConstantTrue %bool"]
    table = {"LogicalNot %b0": 1, "LogicalNot %b1": 0}
    functions = {"And": operator.and_, "Or": operator.or_, "Equal": operator.eq}
    for (name, function), a, b in product(
        [*functions.items(), ("NotEqual", operator.ne)], *[(0, 1)] * 2
    ):
        table[f"Logical{name} %b{a} %b{b}"] = function(a, b)
    lines += [f"%r{index} = OpSpecConstantOp %bool {each}" for index, each in enumerate(table)]
    names = [f"%r{index}" for index in range(len(table))]
    assert frozen("%bool", "\n".join(lines), names) == list(table.values())


def test_vectors():
    declarations = """
        %a = OpSpecConstant %u32 5
        %b = OpSpecConstant %u32 7
        %zero = OpConstantNull %pair
        %v = OpSpecConstantComposite %pair %a %b
        %shuffled = OpSpecConstantOp %pair VectorShuffle %zero %v 3 0xFFFFFFFF
        %last = OpSpecConstantOp %u32 CompositeExtract %v 1
        %inserted = OpSpecConstantOp %pair CompositeInsert %last %zero 0
        %less = OpSpecConstantOp %mask ULessThan %v %inserted
        %chosen = OpSpecConstantOp %pair Select %less %v %inserted
        %divided = OpSpecConstantOp %pair UDiv %v %inserted"""
    folded = frozen("%pair", declarations, ["%shuffled", "%inserted", "%chosen", "%divided"])
    assert folded == [[7, None], [7, 0], [5, 0], None]


def test_quantised_constants_in_a_composite():
    text = Path(__file__).with_name("frozen-quantise-of-infinity.spvasm").read_text()
    result = optimize(judges.assemble(text, "vulkan1.1"), freeze_spec=True)
    judges.validate(result, "vulkan1.1")
    [store] = [i for i in read_spirv(result).functions[0].instructions() if i.op.name == "store"]
    assert bits_of(store.operands[1]) == [single(math.inf), 0, single(1)]
