"""Tells which float results the shader's float controls fix to the last bit.

The tolerance for rounding would hide a rewrite that `precise` or a fast-math mode forbids. To find
the results that need no tolerance, A is run with those of all other instructions undefined.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.interface import Interface
from shadir.grammar import spv
from shadir.ir import flags, ops
from shadir.ir.derefs import pointer_type
from shadir.ir.types import VOID
from shadir.ir.values import Constant, Value
from shadir.run.fast_math import FastMath, Flag, float_widths, preserves_bits

_SUMS: Final = ops.named("fadd fsub fneg")
_PRODUCTS: Final = ops.named("fmul scale")
_NEVER_ROUNDED: Final = ops.named(
    "fabs floor ceil trunc fmin fmax fclamp nmin nmax nclamp step f2u f2s s2f u2f is_nan is_inf"
    " feq fne flt fle fgt fge fueq fune fult fule fugt fuge"
)
_OWN_MEMORY: Final = (spv.StorageClass.Function, spv.StorageClass.Private, spv.StorageClass.Output)


def inexact_instructions(interface: Interface) -> frozenset[Value] | None:
    """Those whose results may vary, or None if that is all of the arithmetic."""
    rules = FastMath(interface.entry)
    floats = [
        each for each in interface.instructions() if each.type is not VOID and float_widths(each)
    ]
    fixed = {each for each in floats if _is_fixed(each, rules.flags(each))}
    if not fixed:
        return None
    exact = {each for each in floats if preserves_bits(each) or each.op in _NEVER_ROUNDED} | fixed
    return frozenset(each for each in floats if each not in exact or each.flags & flags.RELAXED)


def keeps_signed_zeros(interface: Interface) -> bool:
    if spv.ExecutionMode.FPFastMathDefault not in interface.modes:
        return spv.ExecutionMode.SignedZeroInfNanPreserve in interface.modes
    rules = FastMath(interface.entry)
    return not any(rules.flags(each) & Flag.NSZ for each in interface.instructions())


def _is_fixed(instr: Value, mode: int) -> bool:
    """Whether it is correctly rounded, and may not be combined with what gives its operands."""
    is_sum = instr.op in _SUMS
    if not (is_sum or instr.op in _PRODUCTS) or mode & (Flag.AllowContract | Flag.AllowTransform):
        return False
    others = _PRODUCTS if is_sum else _SUMS
    return not mode & Flag.AllowReassoc or all(
        each.op in others or _is_given(each) for each in instr.operands
    )


def _is_given(value: Value) -> bool:
    if value.op is ops.LOAD:
        return pointer_type(value.operands[0]).mode not in _OWN_MEMORY
    return isinstance(value, Constant)
