"""Hooks on the results of float instructions, for differential testing.

They perturb rounding, and make a NaN or an infinity undefined where fast math rules it out.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

import numpy as np

from shadir.ir import flags, ops
from shadir.ir.op import APPROXIMATES, COMPONENTWISE, READS_OTHER_LANES, ROUNDS, TEXTURE
from shadir.ir.types import FLOAT_KIND
from shadir.ir.values import Value
from shadir.run.fast_math import FastMath, Flag
from shadir.run.inputs import Array
from shadir.run.interpreter.dispatch import pure_handler_of
from shadir.run.interpreter.geometry import COMPOUND_OPS, function_handler
from shadir.run.interpreter.lanes import Handler, Lanes, some, with_undef
from shadir.run.interpreter.machine import Machine
from shadir.run.interpreter.options import Options
from shadir.run.layout import Layouts

# From an instruction's operands and its result, to the result that stands.
Hook = Callable[[Machine, list[Lanes], Lanes], Lanes]
Hooks = dict[Value | None, list[Hook]]

_SELF_COMPARISONS: Final = (ops.FEQ, ops.FNE, ops.FUEQ, ops.FUNE)
_INEXACT: Final = ROUNDS | APPROXIMATES | TEXTURE | READS_OTHER_LANES
# If an operand of one of these is not finite, neither is the result.
_PROPAGATING: Final = frozenset(ops.named("fadd fsub fmul fma fneg fabs f2f dot scale"))
_FINITE: Final = Flag.NotNaN | Flag.NotInf


def _is_guard(instr: Value) -> bool:
    if instr.op in _SELF_COMPARISONS:
        return _same_value(*instr.operands)
    return instr.op is ops.IS_NAN or instr.op is ops.IS_INF


def _same_value(a: Value, b: Value) -> bool:
    """Before optimisation, `x != x` loads `x` twice."""
    return a is b or (a.op is b.op is ops.LOAD and _same_place(a.operands[0], b.operands[0]))


def _same_place(a: Value, b: Value) -> bool:
    while a is not b and a.op is b.op and a.op.is_deref:
        if a.literals != b.literals or a.operands[1:] != b.operands[1:]:
            return False
        a, b = a.operands[0], b.operands[0]
    return a is b


def _trust_guard(machine: Machine, operands: list[Lanes], result: Lanes) -> Lanes:
    """People test for the NaN that an undefined operation gives in practice, so that must work."""
    if result.undef is None:
        return result
    return with_undef(result.data, result.undef & np.isfinite(operands[0].data))


def _assume_finite(instr: Value, freedoms: int) -> Hook:
    floats = [n for n, each in enumerate(instr.operands) if each.type.scalar_kind == FLOAT_KIND]
    gives_float = instr.type.scalar_kind == FLOAT_KIND
    shows_operands = gives_float and instr.op in _PROPAGATING

    def excluded(data: Array) -> Array:
        test = np.isnan if freedoms == Flag.NotNaN else np.isinf
        found: Array = ~np.isfinite(data) if freedoms == _FINITE else test(data)
        return found

    def hook(machine: Machine, operands: list[Lanes], result: Lanes) -> Lanes:
        if shows_operands and np.count_nonzero(np.isfinite(result.data)) == result.data.size:
            return result
        for index in floats:
            if some(bad := excluded(operands[index].data)):
                whole = not instr.op.traits & COMPONENTWISE
                result = result.add_undef(bad.max(0) if whole else bad)
        return result.add_undef(excluded(result.data)) if gives_float else result

    return hook


def _square_in_range(machine: Machine, operands: list[Lanes], result: Lanes) -> Lanes:
    """A device normalises by `inversesqrt(dot(x, x))`, which we compute in a wider type."""
    data = operands[0].data
    square = (data * data).sum(0)
    return result.add_undef(np.isinf(square) | (square == 0))


def _perturbed(machine: Machine, instr: Value, value: Lanes) -> Array:
    perturb = machine.memory.options.perturb
    assert perturb is not None
    return perturb(instr, value.data)


def _perturb(instr: Value) -> Hook:
    def hook(machine: Machine, operands: list[Lanes], result: Lanes) -> Lanes:
        data = _perturbed(machine, instr, result)
        return Lanes(data) if result.undef is None else with_undef(data, result.undef)

    return hook


def _recompute(instr: Value, handler: Handler) -> Hook:
    def hook(machine: Machine, operands: list[Lanes], result: Lanes) -> Lanes:
        moved = [Lanes(_perturbed(machine, instr, each)) for each in operands]
        return with_undef(handler(*moved).data, result.undef)

    return hook


def hooks_of(instr: Value, layouts: Layouts, rules: FastMath, options: Options) -> list[Hook]:
    traits, perturbs = instr.op.traits, options.perturb is not None
    if _is_guard(instr):
        return [_trust_guard] if options.lenient else []
    hooks: list[Hook] = []
    gives_float = instr.type.scalar_kind == FLOAT_KIND
    is_compound = options.perturb_terms and instr.op in COMPOUND_OPS
    if perturbs and is_compound and instr.op is ops.REFRACT:
        # Its formula cancels terms that move together, so moving the operands does not show that.
        hooks.append(_recompute(instr, function_handler(instr, layouts, rounds_each_step=True)))
    elif perturbs and is_compound and (handler := pure_handler_of(instr, layouts)):
        hooks.append(_recompute(instr, handler))
    if perturbs and gives_float and traits & _INEXACT and instr.op is not ops.FNEG:
        hooks.append(_perturb(instr))
    if options.assume_finite and traits & (COMPONENTWISE | ROUNDS | APPROXIMATES):
        takes_float = instr.operands[0].type.scalar_kind == FLOAT_KIND
        freedoms = rules.flags(instr) & _FINITE if takes_float or gives_float else 0
        if freedoms and not instr.flags & flags.EXACT:
            hooks.append(_assume_finite(instr, freedoms))
            if instr.op is ops.NORMALIZE and freedoms & Flag.NotInf:
                hooks.append(_square_in_range)
    return hooks
