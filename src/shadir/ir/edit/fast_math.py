"""Keeps the instructions that only move a float as strict as those around them.

Under SPV_KHR_float_controls2 a load, a phi or a shuffle has fast-math flags like any other float
instruction, and turns a NaN into poison if they say `NotNaN`. Passes make and merge such moves
freely, so one with the default flags may come to feed an instruction that has opted out of them.
The flags also speak of every operand, so a select that has replaced a branch may be poisoned by the
NaN that it does not choose. Withdrawing flags is always sound, so one propagation each way repairs
whatever the passes did.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from shadir.grammar import spv
from shadir.ir import flags, ops
from shadir.ir.control import Param
from shadir.ir.floats import FINITE, FloatRules, fast_math_defaults, fast_math_mode
from shadir.ir.shader import Function, Shader
from shadir.ir.types import FLOAT_KIND, FLOAT_WIDTHS
from shadir.ir.values import Value

# These may leave a part of their operands out of their result.
_CHOOSING_MOVES: Final = frozenset(
    [ops.SELECT, ops.EXTRACT, ops.INSERT, ops.SHUFFLE, ops.EXTRACT_DYNAMIC, ops.INSERT_DYNAMIC]
)
_MOVES: Final = _CHOOSING_MOVES | frozenset(
    [ops.LOAD, ops.PARAM, ops.MOV, ops.RELAYOUT, ops.TRANSPOSE, ops.CONSTRUCT]
)


def restrict_fast_math_of_moves(shader: Shader) -> None:
    """Take from each move the flags that an instruction which it feeds or reads does without."""
    if spv.Capability.FloatControls2 not in shader.capabilities:
        return
    rules, defaults = FloatRules(shader), _loosest_defaults(shader)
    for function in shader.functions:
        for move, allowed in _allowed_flags(function).items():
            width = _float_width(move)
            if not width or not _is_move(move) or move.flags & flags.EXACT:
                continue
            has = fast_math_mode(move) if move.flags & flags.HAS_FAST_MATH else defaults[width]
            if has & FINITE & ~allowed:
                mode = allowed & rules.freedoms(move)
                move.flags &= ~flags.FAST_MATH
                move.flags |= flags.HAS_FAST_MATH | mode << flags.FAST_MATH_SHIFT


def _allowed_flags(function: Function) -> dict[Value, int]:
    """The `FINITE` flags that each value may have, where decorated instructions limit them."""
    allowed: dict[Value, int] = {
        instr: fast_math_mode(instr) & FINITE
        for instr in function.instructions()
        if instr.flags & flags.HAS_FAST_MATH
    }
    _propagate(allowed, _moves_feeding)
    _propagate(allowed, _moves_choosing_from)
    return allowed


def _propagate(allowed: dict[Value, int], neighbours: Callable[[Value], list[Value]]) -> None:
    worklist = list(allowed)
    while worklist:
        value = worklist.pop()
        mask = allowed[value]
        for neighbour in neighbours(value):
            known = allowed.get(neighbour, FINITE)
            if known & ~mask:
                allowed[neighbour] = known & mask
                worklist.append(neighbour)


def _moves_feeding(value: Value) -> list[Value]:
    """These include the function's arguments, which have no flags but may hold a NaN."""
    return [source for source in _sources(value) if source.op in _MOVES]


def _moves_choosing_from(value: Value) -> list[Value]:
    if value.type.scalar_kind != FLOAT_KIND:
        return []
    return [user for user in value.users() if user.op in _CHOOSING_MOVES]


def _sources(value: Value) -> list[Value]:
    if isinstance(value, Param):
        return [] if value.join is None else value.incoming()
    return value.operands


def _is_move(value: Value) -> bool:
    return value.join is not None if isinstance(value, Param) else value.op in _MOVES


def _float_width(move: Value) -> int:
    for value in [move, *move.operands]:
        if value.type.scalar_kind == FLOAT_KIND:
            return value.type.width
    return 0


def _loosest_defaults(shader: Shader) -> dict[int, int]:
    """By width, the flags that an undecorated instruction has under some entry point."""
    loosest = dict.fromkeys(FLOAT_WIDTHS, 0 if shader.entry_points else FINITE)
    for entry in shader.entry_points:
        defaults = fast_math_defaults(entry.function.execution_modes)
        for width in FLOAT_WIDTHS:
            loosest[width] |= defaults.get(width, FINITE)
    return loosest
