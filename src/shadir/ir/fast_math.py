"""Keeps the instructions that only move a float as strict as those that take it.

Under SPV_KHR_float_controls2 a load, a phi or a shuffle has fast-math flags like any other float
instruction, and turns a NaN into poison if they say `NotNaN`. Passes make and merge such moves
freely, so one with the default flags may come to feed an instruction that has opted out of them.
Withdrawing flags is always sound, so one backward propagation mends whatever the passes did.
"""

from __future__ import annotations

from typing import Final

from shadir.grammar import spv
from shadir.ir import flags, ops
from shadir.ir.control import Param
from shadir.ir.floats import FINITE, FloatRules, fast_math_defaults, fast_math_mode
from shadir.ir.shader import Function, Shader
from shadir.ir.types import FLOAT_KIND, FLOAT_WIDTHS
from shadir.ir.values import Value

_MOVES: Final = frozenset(
    [
        *(ops.LOAD, ops.PARAM, ops.MOV, ops.RELAYOUT, ops.SELECT, ops.TRANSPOSE),
        *(ops.CONSTRUCT, ops.EXTRACT, ops.INSERT, ops.SHUFFLE),
        *(ops.EXTRACT_DYNAMIC, ops.INSERT_DYNAMIC),
    ]
)


def restrict_moves(shader: Shader) -> None:
    """Take from each move the flags that an instruction which it feeds does without."""
    if spv.Capability.FloatControls2 not in shader.capabilities:
        return
    rules, defaults = FloatRules(shader), _loosest_defaults(shader)
    for function in shader.functions:
        for move, allowed in _allowed_flags(function).items():
            width = _float_width(move)
            if not width or move.flags & flags.EXACT:
                continue
            has = fast_math_mode(move) if move.flags & flags.HAS_FAST_MATH else defaults[width]
            if has & FINITE & ~allowed:
                mode = allowed & rules.freedoms(move)
                move.flags &= ~flags.FAST_MATH
                move.flags |= flags.HAS_FAST_MATH | mode << flags.FAST_MATH_SHIFT


def _allowed_flags(function: Function) -> dict[Value, int]:
    """For each move that feeds a decorated instruction, the `FINITE` flags that all those have."""
    allowed: dict[Value, int] = {}
    worklist: list[tuple[Value, int]] = [
        (instr, fast_math_mode(instr) & FINITE)
        for instr in function.instructions()
        if instr.flags & flags.HAS_FAST_MATH
    ]
    while worklist:
        user, mask = worklist.pop()
        for value in _sources(user):
            known = allowed.get(value, FINITE)
            if known & ~mask and value.op in _MOVES and not _is_argument(value):
                allowed[value] = known & mask
                worklist.append((value, known & mask))
    return allowed


def _sources(value: Value) -> list[Value]:
    return value.incoming() if isinstance(value, Param) else value.operands


def _is_argument(value: Value) -> bool:
    return isinstance(value, Param) and value.join is None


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
