"""The variable that SROA makes for one piece: its type, name, precision and initialiser.

`indices` has one index for each level, or `KEPT` for an array level that is to wrap the piece.
"""

from __future__ import annotations

from typing import Final

from shadir.grammar import spv
from shadir.ir import decorations, flags, types
from shadir.ir.constants import ConstantPool
from shadir.ir.types import ArrayType, StructType, Type
from shadir.ir.values import Constant, Value, Variable

KEPT: Final = -1
_EVERY_INDEX: Final = "[*]"


def make_piece(
    pool: ConstantPool, variable: Variable, indices: tuple[int, ...], unsplit: int
) -> Variable:
    """`unsplit` says how many array levels of the part itself its name is to show."""
    piece = Variable(_piece_type(pool, variable.data_type, indices), variable.mode)
    if variable.name:
        piece.name = _piece_name(variable, indices + (KEPT,) * unsplit)
    if _is_relaxed(variable, indices):
        piece.flags = flags.RELAXED
    if variable.initializer is not None:
        piece.initializer = _piece_value(pool, variable.initializer, indices)
    return piece


def _piece_name(variable: Variable, indices: tuple[int, ...]) -> str:
    # In the name of an earlier piece, each `[*]` is the place of one array level.
    after_levels = variable.name.split(_EVERY_INDEX)
    name, type = after_levels.pop(0), variable.data_type
    for index in indices:
        if isinstance(type, StructType):
            name += f".{type.members[index].name or index}"
        else:
            name += _EVERY_INDEX if index == KEPT else f"[{index}]"
            name += after_levels.pop(0) if after_levels else ""
        type = type.element_type(index)
    return name


def _is_relaxed(variable: Variable, indices: tuple[int, ...]) -> bool:
    type = variable.data_type
    for index in indices:
        if isinstance(type, StructType) and decorations.has(
            type.members[index].decorations, spv.Decoration.RelaxedPrecision
        ):
            return True
        type = type.element_type(index)
    return bool(variable.flags & flags.RELAXED)


def _piece_type(pool: ConstantPool, type: Type, indices: tuple[int, ...]) -> Type:
    if not indices:
        return type
    inner = _piece_type(pool, type.element_type(indices[0]), indices[1:])
    if indices[0] != KEPT:
        return inner
    if isinstance(type, ArrayType) and type.spec_length is not None:
        return pool.spec_array(inner, type.spec_length)
    return types.array(inner, type.length)


def _piece_value(pool: ConstantPool, value: Value, indices: tuple[int, ...]) -> Value:
    if not indices:
        return value
    if not value.operands:
        type = _piece_type(pool, value.type, indices)
        return pool.null(type) if isinstance(value, Constant) else pool.undef(type)
    if indices[0] != KEPT:
        return _piece_value(pool, value.operands[indices[0]], indices[1:])
    parts = [_piece_value(pool, element, indices[1:]) for element in value.operands]
    return pool.composite(_piece_type(pool, value.type, indices), parts)
