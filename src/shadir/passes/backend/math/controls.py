"""Spell out `RoundingModeRTZ` and `DenormFlushToZero`, for machines that always keep to IEEE 754.

This comes ahead of the expansion of functions, whose inner steps count on rounding to nearest. The
modes are then dropped. Entry points that differ in them may share code, so are left alone.
"""

from __future__ import annotations

from typing import Final

from shadir.grammar import spv
from shadir.ir import decorations, ops, types
from shadir.ir.conversions import TO_ZERO
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.numbers import Number
from shadir.ir.instructions import Instr
from shadir.ir.numeric import where
from shadir.ir.op import COMPONENTWISE, ROUNDS, Op
from shadir.ir.shader import Function, Shader
from shadir.passes.backend.math import conversions
from shadir.passes.backend.math.conversions import redirected
from shadir.passes.backend.math.expansion import by_component, expand
from shadir.passes.backend.math.library import Formula
from shadir.passes.backend.to_scalar import lower_to_scalar

_ROUND: Final = spv.ExecutionMode.RoundingModeRTZ
_FLUSH: Final = spv.ExecutionMode.DenormFlushToZero


def lower_float_controls(shader: Shader) -> bool:
    stated = {_controls(entry.function) for entry in shader.entry_points}
    if len(stated) != 1 or not (controls := stated.pop()):
        return False
    for function in shader.functions:
        function.execution_modes = decorations.without(function.execution_modes, _ROUND, _FLUSH)
        lower_to_scalar(function)  # Each rounding of a product becomes an instruction.
        builder = Builder(function)
        for instr in function.instructions():
            if (formula := _formula_of(instr, controls)) is not None:
                expand(builder, instr, by_component(formula))
    return True


def _controls(function: Function) -> frozenset[tuple[int, int]]:
    """Each mode with the width that it governs."""
    modes = function.execution_modes
    return frozenset((mode.kind, mode.words[0]) for mode in modes if mode.kind in (_ROUND, _FLUSH))


def _formula_of(instr: Instr, controls: frozenset[tuple[int, int]]) -> Formula | None:
    op, type = instr.op, instr.type.scalar
    if type.kind != types.FLOAT_KIND or not op.traits & COMPONENTWISE:
        return None
    directed = conversions.formula_of(instr)
    if (_ROUND, type.width) in controls:
        directed = _TOWARD_ZERO.get(op) or conversions.formula_of(instr, TO_ZERO)
    flushed = {width for kind, width in controls if kind == _FLUSH}
    widths = {type.width, instr.operands[0].type.width}
    if not (flushed & widths and (op.traits & ROUNDS or op is ops.F2F)):
        return directed

    def flush(x: Number) -> Number:
        is_flushed = x.is_float and x.width in flushed
        return where(abs(x) < x.smallest_normal, x * 0, x) if is_flushed else x

    def formula(*operands: Number) -> Number:
        first, *others = map(flush, operands)
        return flush(directed(first, *others) if directed else first.do(op, *others, giving=type))

    return formula


def _toward_zero(nearest: Number, error: Number, a: Number, b: Number) -> Number:
    """`error` has the sign of the exact result less the nearest."""
    error = where(nearest.is_inf() & a.is_finite() & b.is_finite(), -nearest, error)
    return redirected(nearest, error < 0, error > 0, TO_ZERO)


def _add(a: Number, b: Number) -> Number:
    total = a + b
    b_is_larger = abs(a) < abs(b)
    larger, smaller = where(b_is_larger, b, a), where(b_is_larger, a, b)
    return _toward_zero(total, smaller - (total - larger), a, b)


def _multiply(a: Number, b: Number) -> Number:
    product = a * b
    # The error of a tiny product would underflow, so the smaller factor is scaled up with it.
    b_is_larger = abs(a) < abs(b)
    larger, smaller = where(b_is_larger, b, a), where(b_is_larger, a, b)
    scale = where(abs(product) < 1 / 4, a.like(2.0**a.bias), 1)
    return _toward_zero(product, (smaller * scale).fused(larger, -product * scale), a, b)


def _in_floats(formula: Formula) -> Formula:
    """Rounding toward zero twice is rounding toward zero once."""

    def compute(a: Number, b: Number) -> Number:
        if a.width > 16:
            return formula(a, b)
        return conversions.to_float(formula(a.to_float(), b.to_float()), a.type, TO_ZERO)

    return compute


_TOWARD_ZERO: Final[dict[Op, Formula]] = {
    ops.FADD: _add,
    ops.FSUB: lambda a, b: _add(a, -b),
    ops.FMUL: _in_floats(_multiply),
}
