"""Evaluates specialisation constants, and the constant expressions (`OpSpecConstantOp`) on them.

`fold` gives only what every device would compute, so a pass may put it in the module.
`SpecEvaluator` adds one legal answer wherever devices may differ, for running and for reflection.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping
from typing import Final

from shadir.analysis.constant_folding import LONGEST_COPIED, evaluate
from shadir.errors import InputError
from shadir.grammar import spv
from shadir.ir import decorations, ops, types
from shadir.ir.arithmetic import bits_to_float, float_to_bits
from shadir.ir.constants import ConstantPool, is_known
from shadir.ir.floats import APPROXIMATE, ROUND_TO_NEAREST
from shadir.ir.instructions import Instr
from shadir.ir.op import COMPONENTWISE, Op, pass_through
from shadir.ir.shader import Shader
from shadir.ir.typecheck import type_error
from shadir.ir.types import ArrayType, Type
from shadir.ir.values import HOLE, Constant, Declaration, Value

SPEC_SCALARS: Final = (spv.Op.SpecConstant, spv.Op.SpecConstantTrue, spv.Op.SpecConstantFalse)
_SCALARS: Final = (*SPEC_SCALARS, spv.Op.Constant, spv.Op.ConstantTrue, spv.Op.ConstantFalse)
_COMPOSITES: Final = (spv.Op.SpecConstantComposite, spv.Op.ConstantComposite)
_REPLICATES: Final = (
    spv.Op.SpecConstantCompositeReplicateEXT,
    spv.Op.ConstantCompositeReplicateEXT,
)
_SMALLEST_NORMAL_HALF: Final = 2.0**-14
# The operand that settles the result, even if the other is undefined.
_ABSORBING: Final = {ops.AND: 0, ops.IAND: 0, ops.IMUL: 0, ops.OR: 1, ops.IOR: -1}


def spec_id(value: Value) -> int | None:
    return decorations.number(value.decorations, spv.Decoration.SpecId)


def fitted(type: Type, bits: int) -> int:
    """A host's bits, as a scalar of a type holds them."""
    return int(bits != 0) if type is types.BOOL else bits % (1 << (type.width or 64))


def default_bits(scalar: Value) -> int:
    if not scalar.literals:
        return int(scalar.op.opcode in (spv.Op.SpecConstantTrue, spv.Op.ConstantTrue))
    return fitted(scalar.type, sum(word << 32 * n for n, word in enumerate(scalar.literals)))


def fold(pool: ConstantPool, declaration: Value, freedoms: int) -> Value | None:
    """What a declaration comes to, or None if that is for the host or the device to decide."""
    operands, type = declaration.operands, declaration.type
    if declaration.op.opcode in _REPLICATES:
        if type.length > LONGEST_COPIED:
            return None
        operands = operands * type.length
    op, literals = operation_of(declaration)
    return _fold(pool, op, type, operands, literals, freedoms)


def operation_of(declaration: Value) -> tuple[Op, tuple[int, ...]]:
    """The op and the literals of the instruction that computes the same at run time."""
    opcode = None if declaration.op.extended_set else declaration.op.opcode
    if opcode == spv.Op.SpecConstantOp:
        inner, *literals = [word for word in declaration.literals if word != HOLE]
        return ops.BY_OPCODE.get(("", inner)) or pass_through(inner), tuple(literals)
    if opcode in _COMPOSITES or opcode in _REPLICATES:
        return ops.CONSTRUCT, ()
    return declaration.op, declaration.literals


def _fold(
    pool: ConstantPool,
    op: Op,
    type: Type,
    operands: list[Value],
    literals: tuple[int, ...],
    freedoms: int,
) -> Value | None:
    if not op.pure or not type.plain or any(each.tracked for each in operands):
        return None
    if type_error(Instr(op, type, operands, literals)):
        return None
    if not all(is_known(each) for each in operands):
        return _short_circuit(op, operands, literals)
    return evaluate(pool, op, type, operands, literals, freedoms)


def _short_circuit(op: Op, operands: list[Value], literals: tuple[int, ...]) -> Value | None:
    """The operand that decides, where the others may stay open."""
    first = operands[0]
    if op is ops.SELECT and isinstance(first, Constant) and not first.operands:
        return operands[1 if first.bits else 2]
    if op is ops.AND or op is ops.OR:
        for known, other in (operands, operands[::-1]):
            if isinstance(known, Constant) and not known.operands:
                return known if known.bits == (op is ops.OR) else other
    if op is ops.EXTRACT and len(literals) == 1 and first.op.opcode in _COMPOSITES:
        return first.operands[literals[0]] if literals[0] < len(first.operands) else None
    return None


class SpecEvaluator:
    """The values of declarations, given bits by id. Constants that get none keep their defaults."""

    def __init__(self, shader: Shader, spec: Mapping[int, int] | None = None) -> None:
        self.spec = spec or {}
        self.pool = shader.constants
        self.known: dict[Value, Value] = {}

    def value(self, wanted: Value) -> Value:
        """A constant or `undef`. What holds no numbers, such as a string, stands for itself."""
        known, stack = self.known, [wanted]
        while stack:
            value = stack.pop()
            if value in known:
                continue
            if not isinstance(value, Declaration):
                known[value] = value
            elif missing := [each for each in value.operands if each not in known]:
                stack += [value, *missing]
            else:
                known[value] = self.compute(value, [known[each] for each in value.operands])
        return known[wanted]

    def integer(self, wanted: Value) -> int:
        """An undefined one counts as 0."""
        value = self.value(wanted)
        if not isinstance(value, Constant):
            return 0
        return value.signed if value.type.signed else value.bits

    def length(self, type: Type) -> int:
        """The number of elements; 0 for a runtime array."""
        if not isinstance(type, ArrayType) or type.spec_length is None:
            return type.length
        if (length := self.integer(type.spec_length)) < 1:
            raise InputError(f"specialisation gives an array the length {length}")
        return length

    def compute(self, declaration: Value, operands: list[Value]) -> Value:
        """One declaration, from the values of its operands."""
        type, opcode = declaration.type, declaration.op.opcode
        opcode = ops.NO_OPCODE if declaration.op.extended_set else opcode
        if opcode in _SCALARS:
            number = spec_id(declaration)
            bits = None if number is None else self.spec.get(number)
            bits = default_bits(declaration) if bits is None else fitted(type, bits)
            return self.pool.scalar(type, bits)
        if opcode == spv.Op.ConstantNull:
            return self.pool.null(type)
        if opcode == spv.Op.Undef:
            return self.pool.undef(type)
        op, literals = operation_of(declaration)
        if type.scalar.kind == types.OPAQUE_KIND or (op is declaration.op and not type.plain):
            # A value of a type that we do not model can only be picked out.
            picks = op is ops.SELECT or op is ops.EXTRACT
            return (self._apply(op, type, operands, literals) if picks else None) or declaration
        if opcode in _REPLICATES:
            operands = operands * self.length(type)
        return self._apply(op, type, operands, literals) or self.pool.undef(type)

    def _apply(
        self, op: Op, type: Type, operands: list[Value], literals: tuple[int, ...]
    ) -> Value | None:
        # The folder leaves alone an aggregate that is long, or whose length is specialised.
        if op is ops.CONSTRUCT and not type.components:
            return self.pool.composite(type, operands)
        if op is ops.EXTRACT and len(operands) == 1:
            return self._extract(operands[0], literals)
        if op is ops.INSERT and len(operands) == 2:
            return self._insert(operands[0], operands[1], literals)
        exact = _fold(self.pool, op, type, operands, literals, APPROXIMATE | ROUND_TO_NEAREST)
        if exact is not None:
            return exact
        if op is ops.SELECT and len(operands) == 3:
            same = operands[1] if operands[1] is operands[2] else None
            if chosen := same or _short_circuit(op, operands, literals):
                return chosen
        if not op.traits & COMPONENTWISE and op is not ops.SELECT and op is not ops.BITCAST:
            return None
        if any(each.type.components != type.components for each in operands):
            return None
        if type.components < 2:
            return self._unfoldable_scalar(op, type, operands)
        # One component may be undefined, and the others not.
        rows = zip(*map(self._elements, operands), strict=True)
        parts = [self._apply(op, type.scalar, list(row), ()) for row in rows]
        return self.pool.composite(type, [each or self.pool.undef(type.scalar) for each in parts])

    def _unfoldable_scalar(self, op: Op, type: Type, operands: list[Value]) -> Value | None:
        known = [each for each in operands if isinstance(each, Constant)]
        if op in _ABSORBING and any(each.bits == fitted(type, _ABSORBING[op]) for each in known):
            return self.pool.scalar(type, fitted(type, _ABSORBING[op]))
        is_whole = len(known) == len(operands) and not type_error(Instr(op, type, operands))
        if is_whole and op in (ops.F2S, ops.F2U) and abs(known[0].real) < 1:
            return self.pool.null(type)
        if op not in _IEEE or not is_whole:
            return None
        read = [c.signed if op is ops.S2F else c.bits if op is ops.U2F else c.real for c in known]
        real = _IEEE[op](*read)
        return None if real is None else self.pool.real(type, _rounded(type.width, real))

    def _elements(self, whole: Value) -> list[Value]:
        if not is_known(whole):
            return []
        count = len(whole.operands) or self.length(whole.type)
        return [self.pool.element(whole, index) for index in range(count)]

    def _extract(self, whole: Value, path: tuple[int, ...]) -> Value | None:
        for index in path:
            if not is_known(whole) or index >= (len(whole.operands) or self.length(whole.type)):
                return None
            whole = self.pool.element(whole, index)
        return whole

    def _insert(self, part: Value, whole: Value, path: tuple[int, ...]) -> Value | None:
        if not path:
            return part
        parts, index = self._elements(whole), path[0]
        inner = self._insert(part, parts[index], path[1:]) if index < len(parts) else None
        if inner is None:
            return None
        return self.pool.composite(whole.type, [*parts[:index], inner, *parts[index + 1 :]])


def _rounded(width: int, real: float) -> float:
    try:
        return bits_to_float(width, float_to_bits(width, real))
    except OverflowError:
        return math.copysign(math.inf, real)


def _remainder(a: float, b: float) -> float | None:
    return None if b == 0 else math.nan if math.isinf(a) else math.fmod(a, b)


# IEEE 754's results, for the NaNs, denormals, overflows and roundings that the folder declines.
_IEEE: Final[dict[Op, Callable[..., float | None]]] = {
    **dict.fromkeys([ops.F2F, ops.S2F, ops.U2F], float),
    ops.QUANTIZE: lambda a: a * 0 if abs(a) < _SMALLEST_NORMAL_HALF else _rounded(16, a),
    ops.FNEG: operator.neg,
    ops.FADD: operator.add,
    ops.FSUB: operator.sub,
    ops.FMUL: operator.mul,
    ops.FDIV: lambda a, b: a / b if b else a * math.copysign(math.inf, b),
    ops.FREM: _remainder,
    ops.FMOD: lambda a, b: a % b if b else None,
}
