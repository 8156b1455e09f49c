"""The promises about floats that an instruction can lose, each with the instructions it is for."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, NamedTuple

from shadir.analysis.interface import Interface
from shadir.grammar import spv
from shadir.ir import flags, ops
from shadir.ir.op import ROUNDS, STRUCTURE
from shadir.ir.types import VOID
from shadir.ir.values import Value
from shadir.run.fast_math import FastMath, Flag, float_widths, preserves_bits

Mode = spv.ExecutionMode

# The arithmetic that a driver might contract or reassociate.
_CONTRACTIBLE: Final = ops.named(
    "fadd fsub fmul fdiv fma scale dot matrix_times_vector vector_times_matrix matrix_times_matrix"
)


class FloatControl(NamedTuple):
    # The instructions of A that one of B may derive from.
    concerns: Callable[[Value], bool]
    # Those in B for which losing it can change a result.
    matters: Callable[[Value], bool]
    holds: Callable[[FastMath, Value], bool]


def _rounds(instr: Value) -> bool:
    return bool(instr.op.traits & ROUNDS)


def _is_contractible(instr: Value) -> bool:
    return instr.op in _CONTRACTIBLE


def _has_floats(instr: Value) -> bool:
    return instr.type is not VOID and not instr.op.traits & STRUCTURE and bool(float_widths(instr))


def _computes(instr: Value) -> bool:
    return _has_floats(instr) and not preserves_bits(instr)


def _lacks(flag: int) -> Callable[[FastMath, Value], bool]:
    return lambda rules, instr: not rules.flags(instr) & flag


_NO_CONTRACTION: Final = {
    "NoContraction": FloatControl(
        _rounds, _is_contractible, lambda rules, instr: bool(instr.flags & flags.EXACT)
    )
}
_SPECIALS: Final = {
    f"the preservation of {what}": FloatControl(_has_floats, _has_floats, _lacks(flag))
    for what, flag in (("NaNs", Flag.NotNaN), ("infinities", Flag.NotInf), ("-0", Flag.NSZ))
}
_ARRANGEMENT: Final = {
    f"the ban on {name}": FloatControl(_rounds, _is_contractible, _lacks(getattr(Flag, name)))
    for name in ("AllowRecip", "AllowContract", "AllowReassoc", "AllowTransform")
}
_DENORMALS: Final = {"DenormPreserve": FloatControl(_computes, _computes, FastMath.keeps_denormals)}


def float_controls(interface: Interface) -> dict[str, FloatControl]:
    """Those that an entry point asks for, by their names in messages."""
    present, controls = 0, dict[str, FloatControl]()
    for instr in interface.instructions():
        present |= instr.flags
    has_modes = bool(present & flags.HAS_FAST_MATH) or Mode.FPFastMathDefault in interface.modes
    if present & flags.EXACT:
        controls |= _NO_CONTRACTION
    if has_modes or Mode.SignedZeroInfNanPreserve in interface.modes:
        controls |= _SPECIALS
    if has_modes:
        controls |= _ARRANGEMENT
    if Mode.DenormPreserve in interface.modes:
        controls |= _DENORMALS
    return controls


def instruction_label(instr: Value) -> str:
    """Names that start with `f`, such as `fadd`, are read letter first."""
    name = instr.op.name
    return f"{'an' if name[0] in 'aefioO' else 'a'} {name}"
