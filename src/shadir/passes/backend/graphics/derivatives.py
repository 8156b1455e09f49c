"""Derivative lowering: compute derivatives by exchanges within quads.

A quad is four invocations in a row, as in a compute shader with `DerivativeGroupLinearKHR`. A
coarse derivative is the difference of two broadcasts, and a fine one that with a swapped neighbour.
A pixel has one sample, so interpolation gives the centre's value, moved along its derivatives for
an offset. NIR leaves derivatives to each back end.
"""

from __future__ import annotations

from typing import Final

from shadir.grammar import spv
from shadir.ir import decorations, ops
from shadir.ir.derefs import pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.numbers import Number, numbers_of, value_of
from shadir.ir.instructions import Instr
from shadir.ir.numeric import where
from shadir.ir.op import Op
from shadir.ir.shader import EntryPoint, Function
from shadir.ir.types import U32
from shadir.ir.values import Value
from shadir.passes.backend.entry_point import cannot_run, only_entry
from shadir.passes.backend.math.expansion import Expansion, by_component, expand
from shadir.passes.manager.registry import PASSES

# How far the next pixel is, along x and along y, among the lanes of a quad.
_ACROSS, _DOWN = 1, 2


def _exchanged(op: Op, x: Number, which: int) -> Number:
    scope, operand = (x.constant(U32, n).value for n in (spv.Scope.Subgroup, which))
    return Number(x.builder, x.builder.emit(op, x.type, [scope, x.value, operand]))


def _coarse(x: Number, step: int) -> Number:
    return _exchanged(ops.QUAD_BROADCAST, x, step) - _exchanged(ops.QUAD_BROADCAST, x, 0)


def _fine(x: Number, step: int) -> Number:
    other = _exchanged(ops.QUAD_SWAP, x, step - 1)
    lane = Number(x.builder, x.builder.built_in("LocalInvocationIndex", U32))
    return where((lane & step).equals(0), other - x, x - other)


def _at_centre(builder: Builder, instr: Instr) -> Value:
    """A pixel has one sample."""
    return builder.load(instr.operands[0])


def _at_offset(builder: Builder, instr: Instr) -> Value:
    type = pointer_type(instr.operands[0]).pointee
    right, down = (each.to_float(type.scalar) for each in numbers_of(builder, instr.operands[1]))
    centre = numbers_of(builder, _at_centre(builder, instr))
    return value_of(type, [x + _fine(x, _ACROSS) * right + _fine(x, _DOWN) * down for x in centre])


_FINE_X: Final = by_component(lambda x: _fine(x, _ACROSS))
_FINE_Y: Final = by_component(lambda x: _fine(x, _DOWN))
_FINE_WIDTH: Final = by_component(lambda x: abs(_fine(x, _ACROSS)) + abs(_fine(x, _DOWN)))

EXPANSIONS: Final[dict[Op, Expansion]] = {
    **dict.fromkeys([ops.DPDX, ops.DPDX_FINE], _FINE_X),
    **dict.fromkeys([ops.DPDY, ops.DPDY_FINE], _FINE_Y),
    **dict.fromkeys([ops.FWIDTH, ops.FWIDTH_FINE], _FINE_WIDTH),
    ops.DPDX_COARSE: by_component(lambda x: _coarse(x, _ACROSS)),
    ops.DPDY_COARSE: by_component(lambda x: _coarse(x, _DOWN)),
    ops.FWIDTH_COARSE: by_component(lambda x: abs(_coarse(x, _ACROSS)) + abs(_coarse(x, _DOWN))),
    ops.INTERP_CENTROID: _at_centre,
    ops.INTERP_SAMPLE: _at_centre,
    ops.INTERP_OFFSET: _at_offset,
}


def check_quad_layout(entry: EntryPoint) -> None:
    if decorations.has(entry.function.execution_modes, spv.ExecutionMode.DerivativeGroupQuadsKHR):
        raise cannot_run("DerivativeGroupQuadsKHR")


@PASSES.function_pass("lower-derivatives", "Compute derivatives by exchanges within quads")
def lower_derivatives(function: Function) -> bool:
    found = [instr for instr in function.instructions() if instr.op in EXPANSIONS]
    for instr in found:
        check_quad_layout(only_entry(function.shader))
        expand(Builder(function), instr, EXPANSIONS[instr.op])
    return bool(found)
