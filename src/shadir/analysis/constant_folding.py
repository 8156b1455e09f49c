"""Constant folding: computes an op on constants by its row, without making an instruction.

A result is one that every conforming device may give. So there is none where the operation is
undefined, where a denormal goes in or comes out (a device may flush it), where a NaN comes out
(its bits are the device's), or where the rounding is not ours to choose.
"""

from __future__ import annotations

import math
from typing import Any, Final

from shadir.ir import ops
from shadir.ir.arithmetic import bits_to_float, float_to_bits
from shadir.ir.constants import ConstantPool, is_known
from shadir.ir.floats import APPROXIMATE, ROUND_TO_NEAREST
from shadir.ir.op import APPROXIMATES, COMPONENTWISE, PACKS, ROUNDS, SIGNED, Op
from shadir.ir.types import BOOL_KIND, FLOAT_KIND, INT_KIND, STRUCT_KIND, VECTOR_KIND, Type
from shadir.ir.values import Constant, Value

# Inserting copies every element, so longer composites would make a chain of inserts quadratic.
LONGEST_COPIED: Final = 16

_SMALLEST_NORMAL: Final = {16: 2.0**-14, 32: 2.0**-126, 64: 2.0**-1022}


def evaluate(
    constants: ConstantPool,
    op: Op,
    type: Type,
    operands: list[Value],
    literals: tuple[int, ...],
    freedoms: int,
) -> Constant | None:
    """The constant that an instruction would give, or None if it has to run.

    `freedoms` are those of `FloatRules`. Operands that are not constants give None.
    """
    for operand in operands:
        if not is_known(operand):
            return None
    if op.compute is None:
        moved = _rearrange(constants, op, type, operands, literals)
        return moved if isinstance(moved, Constant) else None
    factor = operands[-1]
    if op is ops.SCALE and isinstance(factor, Constant) and factor.type is type.scalar:
        # Rules fold this one often, and a compound op's formula runs in interpreted code.
        op, operands = ops.FMUL, [operands[0], constants.splat(type, factor)]
    if op.traits & (APPROXIMATES | PACKS) and not freedoms & APPROXIMATE:
        return None
    if op.traits & (ROUNDS | PACKS) and op is not ops.FNEG and not freedoms & ROUND_TO_NEAREST:
        return None
    try:
        return _compute(constants, op, type, operands, freedoms)
    except (ArithmeticError, ValueError):
        return None


def _compute(
    constants: ConstantPool, op: Op, type: Type, operands: list[Value], freedoms: int
) -> Constant | None:
    compute = op.compute
    assert compute is not None
    arguments: list[Any] = []
    for operand in operands:
        argument = _decode(constants, op, operand, type.scalar_kind == BOOL_KIND)
        if argument is None:
            return None
        arguments.append(argument)
    width = operands[0].type.width
    result: Any
    if type.components > 1 and op.traits & COMPONENTWISE:
        result = [compute(width, *each) for each in zip(*arguments, strict=True)]
    else:
        result = compute(width, *arguments)
    return _encode(constants, op, type, result, freedoms)


def _decode(constants: ConstantPool, op: Op, value: Value, takes_nan: bool) -> Any:
    """A constant as `Op.compute` takes it, or None if devices differ on what it is."""
    type = value.type
    if not isinstance(value, Constant) or not type.scalar_kind:
        return None
    if type.length:
        elements = [
            _decode(constants, op, constants.element(value, index), takes_nan)
            for index in range(type.length)
        ]
        return None if None in elements else elements
    if type.kind == INT_KIND:
        return value.signed if op.traits & SIGNED else value.bits
    if type.kind == BOOL_KIND:
        return value.bits != 0
    real = value.real
    if math.isnan(real):
        return real if takes_nan else None
    if math.isinf(real) and op.traits & APPROXIMATES:
        return None
    return None if _is_tiny(type.width, real) else real


def _encode(
    constants: ConstantPool, op: Op, type: Type, result: Any, freedoms: int
) -> Constant | None:
    if result is None or not (type.scalar_kind or type.kind == STRUCT_KIND):
        return None
    if type.length:
        elements: list[Value] = []
        for index in range(type.length):
            element = _encode(constants, op, type.element_type(index), result[index], freedoms)
            if element is None:
                return None
            elements.append(element)
        return constants.composite(type, elements)
    if type.kind == BOOL_KIND:
        return constants.boolean(bool(result))
    if type.kind == FLOAT_KIND:
        return _encode_float(constants, type, result, freedoms)
    if op is ops.F2U or op is ops.F2S:
        lowest = -(1 << (type.width - 1)) if op is ops.F2S else 0
        if not lowest <= result < lowest + (1 << type.width):
            return None
    return constants.integer(type, result)


def _encode_float(
    constants: ConstantPool, type: Type, result: Any, freedoms: int
) -> Constant | None:
    real = float(result)
    # A NaN is unequal to itself, and so is an integer that would be rounded twice.
    if result != real or _is_tiny(type.width, real):
        return None
    bits = float_to_bits(type.width, real)
    if not freedoms & ROUND_TO_NEAREST and bits_to_float(type.width, bits) != real:
        return None
    return constants.scalar(type, bits)


def _is_tiny(width: int, real: float) -> bool:
    return real != 0 and abs(real) < _SMALLEST_NORMAL[width]


def _rearrange(
    constants: ConstantPool, op: Op, type: Type, operands: list[Value], literals: tuple[int, ...]
) -> Value | None:
    """Evaluate the ops that move bits without looking at them."""
    if op is ops.EXTRACT:
        return element_at(constants, operands[0], literals)
    if op is ops.CONSTRUCT:
        return _construct(constants, type, operands)
    if op is ops.INSERT:
        return _insert(constants, operands[1], literals, operands[0])
    if op is ops.SHUFFLE:
        components = _flatten(constants, operands)
        undefined = constants.undef(type.scalar)
        picked = [components[n] if n < len(components) else undefined for n in literals]
        return constants.composite(type, picked)
    if op is ops.SELECT:
        return _select(constants, type, operands)
    if op is ops.BITCAST:
        return _bitcast(constants, type, operands[0])
    if op is ops.RELAYOUT:
        return _relayout(constants, type, operands[0])
    return operands[0] if op is ops.MOV else None


def element_at(constants: ConstantPool, value: Value, path: tuple[int, ...]) -> Value | None:
    """The part of a constant or undefined value that a path names."""
    for index in path:
        if index >= value.type.length:
            return None
        value = constants.element(value, index)
    return value


def _flatten(constants: ConstantPool, values: list[Value]) -> list[Value]:
    components: list[Value] = []
    for value in values:
        if value.type.kind == VECTOR_KIND:
            components.extend([constants.element(value, n) for n in range(value.type.length)])
        else:
            components.append(value)
    return components


def _construct(constants: ConstantPool, type: Type, parts: list[Value]) -> Value | None:
    elements = _flatten(constants, parts) if type.kind == VECTOR_KIND else parts
    if not type.plain or len(elements) != type.length:
        return None
    return constants.composite(type, elements)


def _insert(
    constants: ConstantPool, whole: Value, path: tuple[int, ...], part: Value
) -> Value | None:
    if not path:
        return part
    type = whole.type
    if not type.plain or not path[0] < type.length <= LONGEST_COPIED:
        return None
    elements = [constants.element(whole, index) for index in range(type.length)]
    changed = _insert(constants, elements[path[0]], path[1:], part)
    if changed is None:
        return None
    elements[path[0]] = changed
    return constants.composite(type, elements)


def _select(constants: ConstantPool, type: Type, operands: list[Value]) -> Value | None:
    condition = operands[0]
    if not isinstance(condition, Constant):
        return None
    if not condition.operands:
        return operands[1 if condition.bits else 2]
    components: list[Value] = []
    for index, truth in enumerate(condition.operands):
        if not isinstance(truth, Constant):
            return None
        components.append(constants.element(operands[1 if truth.bits else 2], index))
    return constants.composite(type, components)


def _bitcast(constants: ConstantPool, type: Type, value: Value) -> Value | None:
    if not type.scalar_kind or not value.type.scalar_kind:
        return None
    bits = 0
    for component in reversed(_flatten(constants, [value])):
        if not isinstance(component, Constant):
            return None
        bits = bits << component.type.width | component.bits
    mask = (1 << type.width) - 1
    components: list[Value] = [
        constants.scalar(type.scalar, bits >> index * type.width & mask)
        for index in range(type.components)
    ]
    return constants.composite(type, components) if type.length else components[0]


def _relayout(constants: ConstantPool, type: Type, value: Value) -> Value | None:
    if value.type is type:
        return value
    if not isinstance(value, Constant):
        return constants.undef(type)
    if value.is_null:
        return constants.null(type)
    elements: list[Value] = []
    for index, element in enumerate(value.operands):
        twin = _relayout(constants, type.element_type(index), element)
        if twin is None:
            return None
        elements.append(twin)
    return _construct(constants, type, elements)
