"""What the float controls of a shader do to its arithmetic."""

from __future__ import annotations

from typing import Final

import numpy as np

from shadir.analysis.interface import Interface
from shadir.grammar import spv
from shadir.ir import decorations, ops, types
from shadir.ir.conversions import TO_ZERO, UP
from shadir.ir.op import APPROXIMATES, ROUNDS
from shadir.ir.values import Value
from shadir.run.inputs import Array
from shadir.run.interpreter.componentwise import handler_for
from shadir.run.interpreter.lanes import DType, Handler, Lanes, dtype_of
from shadir.run.layout import layouts_of

_CORRECTLY_ROUNDED: Final = (ops.FADD, ops.FSUB, ops.FMUL, ops.F2F, ops.S2F, ops.U2F)
_DOUBLE: Final = np.dtype(np.float64)


def _flush(value: Lanes, widths: list[int]) -> Lanes:
    data = value.data
    if data.dtype.kind != "f" or data.itemsize * 8 not in widths:
        return value
    return Lanes(np.where(np.abs(data) < np.finfo(data.dtype).tiny, data * 0, data), value.undef)


def _round(exact: Array, error: Array | float, dtype: DType, mode: int) -> Array:
    """Round `exact + error`, where the error is less than a double can hold, in a direction."""
    nearest = exact.astype(dtype)
    excess = nearest - exact - error
    direction = -np.sign(exact) if mode == TO_ZERO else 1 if mode == UP else -1
    stepped = np.nextafter(nearest, np.asarray(direction * np.inf, dtype))
    return np.where(excess * direction < 0, stepped, nearest)


def _directed(instr: Value, dtype: DType, mode: int) -> Handler:
    wide = handler_for(instr.op, _DOUBLE)

    def handler(*operands: Lanes) -> Lanes:
        if len(operands) == 2:
            operands = tuple(each.astype(_DOUBLE) for each in operands)
        result, error = wide(*operands), 0.0
        if instr.op is ops.FADD or instr.op is ops.FSUB:
            a, b = operands[0].data, operands[1].data * (1 if instr.op is ops.FADD else -1)
            absorbed = result.data - a
            error = (a - (result.data - absorbed)) + (b - absorbed)
        return Lanes(_round(result.data, error, dtype, mode), result.undef)

    return handler


def _widths(interface: Interface, kind: int) -> list[int]:
    return [mode.words[0] for mode in interface.entry.function.execution_modes if mode.kind == kind]


def under_float_controls(instr: Value, handler: Handler, interface: Interface) -> Handler:
    """A pure handler, changed to round and to flush denormals as the shader asks."""
    if instr.type.scalar_kind != types.FLOAT_KIND or not (interface.modes or instr.decorations):
        return handler
    mode = decorations.number(instr.decorations, spv.Decoration.FPRoundingMode)
    if mode is None and instr.type.width in _widths(interface, spv.ExecutionMode.RoundingModeRTZ):
        mode = TO_ZERO
    if mode and instr.op in _CORRECTLY_ROUNDED:
        handler = _directed(instr, dtype_of(instr.type, layouts_of(interface)), mode)
    flushed = _widths(interface, spv.ExecutionMode.DenormFlushToZero)
    if flushed and (instr.op.traits & (ROUNDS | APPROXIMATES) or instr.op is ops.F2F):
        return lambda *values: _flush(handler(*[_flush(v, flushed) for v in values]), flushed)
    return handler
