"""What ops mean to z3.

Primitives are translated here, and a test holds each against `Op.compute`. The compound ops and
the undefined cases come from the op table.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Final, NamedTuple

import z3  # type: ignore[import-untyped]

from shadir.ir import ops
from shadir.ir.arithmetic import float_to_bits
from shadir.ir.numeric import Numeric, unsigned
from shadir.ir.op import SIGNED, Op
from shadir.ir.types import BOOL, BOOL_KIND, F32, FLOAT_KIND, INT_KIND, Type

Expr = Any

# Bits of exponent and of significand. SPIR-V has no such 8-bit float: it is the small model.
_FLOAT_FORMATS: Final = {8: (4, 4), 16: (5, 11), 32: (8, 24), 64: (11, 53)}


class DeviceModel(NamedTuple):
    """One of the devices that a rule has to hold on."""

    int_width: int
    float_width: int
    toward_zero: bool = False
    # A mode that flushes denormal results leaves it to the device whether to flush operands.
    flushes_results: bool = False
    flushes_operands: bool = False
    # Sums and products are unknown functions. What holds even so holds for the real
    # ones, and z3 need not build their circuits.
    abstract: bool = False

    @property
    def rounding(self) -> Expr:
        return z3.RTZ() if self.toward_zero else z3.RNE()

    def sort(self, kind: int) -> Expr:
        if kind == BOOL_KIND:
            return z3.BoolSort()
        if kind == INT_KIND:
            return z3.BitVecSort(self.int_width)
        return z3.FPSort(*_FLOAT_FORMATS[self.float_width])

    def number(self, value: Any) -> Expr:
        if isinstance(value, bool):
            return z3.BoolVal(value)
        if isinstance(value, int):
            return z3.BitVecVal(value, self.int_width)
        double = z3.fpBVToFP(z3.BitVecVal(float_to_bits(64, value), 64), z3.Float64())
        return z3.simplify(z3.fpFPToFP(z3.RNE(), double, self.sort(FLOAT_KIND)))

    def flush(self, value: Expr) -> Expr:
        if not z3.is_fp(value):
            return value
        zero = z3.If(z3.fpIsNegative(value), self.number(-0.0), self.number(0.0))
        return z3.If(z3.fpIsSubnormal(value), zero, value)


def device_choice(name: str, sort: Expr, operands: list[Expr]) -> Expr:
    """A value about which nothing is known, but that it depends on the operands alone."""
    return z3.Function(name, *[operand.sort() for operand in operands], sort)(*operands)


def _plain(function: Callable[..., Expr]) -> Callable[..., Expr]:
    return lambda device, *operands: function(*operands)


def _rounded(device: DeviceModel, function: Callable[..., Expr], a: Expr, b: Expr) -> Expr:
    if device.abstract:
        return device_choice(function.__name__, a.sort(), [a, b])
    return function(device.rounding, a, b)


def _add(device: DeviceModel, a: Expr, b: Expr) -> Expr:
    return _rounded(device, z3.fpAdd, a, b)


def _multiply(device: DeviceModel, a: Expr, b: Expr) -> Expr:
    """Both roundings are symmetric about zero, so the sign can be worked out apart."""
    size = _rounded(device, z3.fpMul, z3.fpAbs(a), z3.fpAbs(b))
    signed = z3.If(z3.fpIsNegative(a) == z3.fpIsNegative(b), size, z3.fpNeg(size))
    return z3.If(z3.Or(z3.fpIsNaN(a), z3.fpIsNaN(b)), z3.fpNaN(a.sort()), signed)


def _unless(function: Callable[..., Expr]) -> Callable[..., Expr]:
    return lambda device, a, b: z3.Not(function(a, b))


def _lesser(less: Callable[..., Expr]) -> Callable[..., Expr]:
    return lambda device, a, b: z3.If(less(b, a), b, a)


def _precedes(a: Expr, b: Expr) -> Expr:
    """The order of min, max and clamp, in which -0 is less than +0."""
    zeros = z3.And(z3.fpIsZero(a), z3.fpIsZero(b), z3.fpIsNegative(a), z3.fpIsPositive(b))
    return z3.Or(z3.fpLT(a, b), zeros)


def _float_pick(name: str, better: Callable[..., Expr]) -> Callable[..., Expr]:
    """Given a NaN, `FMin` and `FMax` give either operand."""

    def pick(device: DeviceModel, a: Expr, b: Expr) -> Expr:
        unordered = z3.Or(z3.fpIsNaN(a), z3.fpIsNaN(b))
        second = z3.If(unordered, device_choice(name, z3.BoolSort(), [a, b]), better(b, a))
        return z3.If(second, b, a)

    return pick


def _integral(mode: Callable[[], Expr]) -> Callable[..., Expr]:
    return lambda device, a: z3.fpRoundToIntegral(mode(), a)


def _differ(a: Expr, b: Expr) -> Expr:
    return z3.Or(z3.fpLT(a, b), z3.fpGT(a, b))


def _bit_count(device: DeviceModel, a: Expr) -> Expr:
    return z3.Sum([z3.LShR(a, bit) & 1 for bit in range(a.size())])


_PRIMITIVES: Final[dict[Op, Callable[..., Expr]]] = {
    ops.SELECT: _plain(z3.If),
    ops.NOT: _plain(z3.Not),
    ops.AND: _plain(z3.And),
    ops.OR: _plain(z3.Or),
    ops.BEQ: _plain(operator.eq),
    ops.BNE: _plain(operator.ne),
    ops.INEG: _plain(operator.neg),
    ops.IADD: _plain(operator.add),
    ops.ISUB: _plain(operator.sub),
    ops.IMUL: _plain(operator.mul),
    ops.UDIV: _plain(z3.UDiv),
    ops.UMOD: _plain(z3.URem),
    ops.SDIV: _plain(operator.truediv),
    ops.SREM: _plain(z3.SRem),
    ops.SMOD: _plain(operator.mod),
    ops.IABS: lambda device, a: z3.If(a < 0, -a, a),
    ops.UMIN: _lesser(z3.ULT),
    ops.UMAX: _lesser(z3.UGT),
    ops.SMIN: _lesser(operator.lt),
    ops.SMAX: _lesser(operator.gt),
    ops.INOT: _plain(operator.invert),
    ops.IAND: _plain(operator.and_),
    ops.IOR: _plain(operator.or_),
    ops.IXOR: _plain(operator.xor),
    ops.SHL: _plain(operator.lshift),
    ops.USHR: _plain(z3.LShR),
    ops.SSHR: _plain(operator.rshift),
    ops.BIT_COUNT: _bit_count,
    ops.IEQ: _plain(operator.eq),
    ops.INE: _plain(operator.ne),
    ops.ULT: _plain(z3.ULT),
    ops.ULE: _plain(z3.ULE),
    ops.UGT: _plain(z3.UGT),
    ops.UGE: _plain(z3.UGE),
    ops.SLT: _plain(operator.lt),
    ops.SLE: _plain(operator.le),
    ops.SGT: _plain(operator.gt),
    ops.SGE: _plain(operator.ge),
    ops.FEQ: _plain(z3.fpEQ),
    ops.FNE: _plain(_differ),
    ops.FLT: _plain(z3.fpLT),
    ops.FLE: _plain(z3.fpLEQ),
    ops.FGT: _plain(z3.fpGT),
    ops.FGE: _plain(z3.fpGEQ),
    ops.FUEQ: _unless(_differ),
    ops.FUNE: _unless(z3.fpEQ),
    ops.FULT: _unless(z3.fpGEQ),
    ops.FULE: _unless(z3.fpGT),
    ops.FUGT: _unless(z3.fpLEQ),
    ops.FUGE: _unless(z3.fpLT),
    ops.IS_NAN: _plain(z3.fpIsNaN),
    ops.IS_INF: _plain(z3.fpIsInf),
    ops.FNEG: _plain(z3.fpNeg),
    ops.FABS: _plain(z3.fpAbs),
    ops.FADD: _add,
    ops.FSUB: lambda device, a, b: _add(device, a, z3.fpNeg(b)),
    ops.FMUL: _multiply,
    ops.FDIV: lambda device, a, b: z3.fpDiv(device.rounding, a, b),
    ops.FMA: lambda device, a, b, c: z3.fpFMA(device.rounding, a, b, c),
    ops.SQRT: lambda device, a: z3.fpSqrt(device.rounding, a),
    ops.SCALE: _multiply,  # One component stands for all.
    ops.FLOOR: _integral(z3.RTN),
    ops.CEIL: _integral(z3.RTP),
    ops.TRUNC: _integral(z3.RTZ),
    ops.FMIN: _float_pick("fmin_takes_second", _precedes),
    ops.FMAX: _float_pick("fmax_takes_second", lambda a, b: _precedes(b, a)),
    ops.S2F: lambda m, a: z3.fpSignedToFP(m.rounding, a, m.sort(FLOAT_KIND)),
    ops.U2F: lambda m, a: z3.fpUnsignedToFP(m.rounding, a, m.sort(FLOAT_KIND)),
}


class Symbolic(Numeric):
    """A term of z3, on which the op table's definitions and undefined cases can be run."""

    __slots__ = ("device", "term")

    def __init__(self, device: DeviceModel, term: Expr, is_signed: bool = False) -> None:
        self.device, self.term, self.is_signed = device, term, is_signed
        # The device has one width for all its floats.
        self.type = F32 if z3.is_fp(term) else unsigned(term.size()) if z3.is_bv(term) else BOOL

    def primitive(self, name: str, type: Type, operands: list[Symbolic]) -> Symbolic:
        term = _PRIMITIVES[ops.BY_NAME[name]](self.device, *[each.term for each in operands])
        return Symbolic(self.device, term, self.is_signed)

    def constant(self, type: Type, number: float, is_signed: bool = False) -> Symbolic:
        value = float(number) if type.kind == FLOAT_KIND else number
        return Symbolic(self.device, self.device.number(value), is_signed)

    def read_as(self, is_signed: bool) -> Symbolic:
        return Symbolic(self.device, self.term, is_signed)

    __eq__, __ne__ = Numeric.equals, Numeric.differs  # type: ignore[assignment]


def _by_definition(definition: Callable[..., Symbolic]) -> Callable[..., Expr]:
    return lambda device, *terms: definition(*[Symbolic(device, each) for each in terms]).term


def _compound_meanings() -> Iterator[tuple[Op, Callable[..., Expr]]]:
    """Of each componentwise op whose definition uses only the primitives that have one."""
    device = DeviceModel(32, 32)
    for op in ops.ALL:
        if op.definition is not None and op.operand_kinds:
            meaning = _by_definition(op.definition)
            with suppress(KeyError):
                meaning(device, *[z3.FreshConst(device.sort(kind)) for kind in op.operand_kinds])
                yield op, meaning


MEANINGS: Final = _PRIMITIVES | dict(_compound_meanings())


def is_defined(device: DeviceModel, op: Op, operands: list[Expr]) -> Expr:
    """The opposite of the undefined case in an op's row."""
    if op.undefined is None:
        return z3.BoolVal(True)
    given = [Symbolic(device, each, bool(op.traits & SIGNED)) for each in operands]
    return z3.Not(op.undefined(device.int_width, *given).term)
