"""Turns the Python arguments of a `Builder` call into IR: numbers, tuples, names and keywords.

The builder imports it on first need, which `-O` never has.
"""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from keyword import iskeyword
from typing import Any, Final

from shadir.errors import UsageError
from shadir.grammar import numbers as numbers_of
from shadir.grammar import spv
from shadir.ir import inference, ops, types
from shadir.ir.constants import ConstantPool
from shadir.ir.op import STRUCTURE, TEXTURE, Op
from shadir.ir.shader import Function
from shadir.ir.types import BOOL, F32, I32, U32, PointerType, StructType, Type
from shadir.ir.values import HOLE, Constant, Value

OP_METHODS: Final = {
    op.name + "_" * iskeyword(op.name): op for op in ops.ALL if not op.traits & STRUCTURE
}


def op_for_method(name: str) -> Op:
    if name not in OP_METHODS:
        from difflib import get_close_matches

        hints = [f"; did you mean '{each}'?" for each in get_close_matches(name, OP_METHODS, 1)]
        raise AttributeError(f"there is no op '{name}'{''.join(hints)}")
    return OP_METHODS[name]


def with_constants(
    function: Function, op: Op, given: list[Any], literals: tuple[int, ...], type: Type | None
) -> list[Value]:
    """The operands, with each number or tuple made a constant of the type that fits there."""
    known = [each.type if isinstance(each, Value) else None for each in given]
    operands: list[Value] = []
    for index, each in enumerate(given):
        if not isinstance(each, Value):
            hint = inference.operand_type(op, index, known, literals, type)
            if op is ops.RETURN:
                hint = function.type
            each = constant_for(function.shader.constants, _type_for(each, hint), each)
            known[index] = each.type
        operands.append(each)
    return operands


def image_operands(op: Op, named: Mapping[str, Any]) -> tuple[list[Any], tuple[int, ...]]:
    """The operands and literals that follow a texture op's own. `Grad` takes a list of two."""
    if not op.traits & TEXTURE:
        raise UsageError(f"{op.name} takes no {', '.join(named)}")
    by_bit = {enumerant(spv.ImageOperands, name): value for name, value in named.items()}
    operands: list[Any] = []
    for bit, value in sorted(by_bit.items()):
        operands += value if bit == spv.ImageOperands.Grad else [] if value is True else [value]
    return operands, (sum(by_bit), *[HOLE] * len(operands))


def enumerant(namespace: type, name: str) -> int:
    if name not in numbers_of(namespace):
        raise UsageError(f"SPIR-V has no {namespace.__name__} {name!r}")
    return numbers_of(namespace)[name]


def index_for(op: Op, parent: Any, index: Any) -> int:
    pointer = getattr(parent, "type", None)
    struct = pointer.pointee if isinstance(pointer, PointerType) else pointer
    if isinstance(index, str) and isinstance(struct, StructType):
        names = [member.name for member in struct.members]
        if index not in names:
            raise UsageError(f"the struct has no member {index!r}")
        return names.index(index)
    if not isinstance(index, numbers.Integral) or index < 0:
        raise UsageError(f"{op.name} takes indices that are Python numbers from 0 up")
    return int(index)


def _type_for(value: Any, hint: Type | None) -> Type:
    if isinstance(value, tuple | list) and value and (hint is None or hint.components == 1):
        return types.vector(_type_for(value[0], hint), len(value))
    if hint is not None:
        return hint
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        return I32 if int(value) < 1 << 31 else U32
    return BOOL if isinstance(value, bool) else F32


def constant_for(pool: ConstantPool, type: Type, value: Any) -> Constant:
    if isinstance(value, tuple | list):
        if not value or len(value) != type.length:
            raise UsageError(f"{value!r} should have {type.length or 'no'} elements")
        parts: list[Value] = [
            constant_for(pool, type.element_type(index), each) for index, each in enumerate(value)
        ]
        return pool.composite(type, parts)
    kind = type.scalar_kind if type.components else 0
    if isinstance(value, bool):
        if kind == types.BOOL_KIND:
            return pool.splat(type, pool.boolean(value))
    elif kind == types.FLOAT_KIND and isinstance(value, numbers.Real):
        return pool.real(type, float(value))
    elif kind == types.INT_KIND and isinstance(value, numbers.Integral):
        if not -(1 << type.width - 1) <= int(value) < 1 << type.width:
            raise UsageError(f"{value} does not fit in {type.width} bits")
        return pool.integer(type, int(value))
    what = "an IR value" if isinstance(value, Value) else repr(value)
    raise UsageError(f"{what} is no constant of the type that is needed here")
