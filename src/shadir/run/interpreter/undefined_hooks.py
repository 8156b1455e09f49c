"""Hooks that tell the grades of an undefined result apart, for differential testing.

The handlers give one kind of undefined value. SPIR-V is harsher: a division by zero is undefined
behaviour even if nothing uses its result, and poison passes through `false && x`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

import numpy as np

from shadir.analysis.interface import Interface
from shadir.grammar import spv
from shadir.ir import flags, ops
from shadir.ir.debug import source_line
from shadir.ir.op import Op
from shadir.ir.values import Value
from shadir.run.inputs import Array
from shadir.run.interpreter.float_hooks import Hook
from shadir.run.interpreter.lanes import Lanes, any_along, signed, some, undef_lanes, undef_scalars
from shadir.run.interpreter.machine import Machine

_ARITHMETIC: Final = {
    **dict.fromkeys(
        ops.named("udiv umod sdiv srem smod"), "a division by zero or one that overflows"
    ),
    **dict.fromkeys(ops.named("f2u f2s"), "a conversion of a float that is out of range"),
}
_UNBOUNDED: Final[dict[Op, Callable[..., Array]]] = {
    ops.IADD: np.add,
    ops.ISUB: np.subtract,
    ops.IMUL: np.multiply,
    ops.INEG: np.negative,
    ops.SHL: lambda a, count: a * np.exp2(count),
}
_DYNAMIC: Final = (ops.EXTRACT_DYNAMIC, ops.INSERT_DYNAMIC)
_ABSORBING: Final = ops.named("and or iand ior imul umin umax any all select")
_WATCHED: Final = frozenset([*_ARITHMETIC, *_UNBOUNDED, *_DYNAMIC, *_ABSORBING])

# From an instruction's operands and result, to where it may and where it does misbehave.
_Test = Callable[[list[Lanes], Lanes], tuple[Array, Array] | None]


def _has_no_result(operands: list[Lanes], result: Lanes) -> tuple[Array, Array] | None:
    if result.undef is None:
        return None
    inherited = undef_scalars(operands)
    return result.undef, result.undef if inherited is None else result.undef & ~inherited


def _is_outside(operands: list[Lanes], result: Lanes) -> tuple[Array, Array] | None:
    if result.undef is None:
        return None
    index = operands[-1]
    outside = index.data >= len(operands[0].data)
    return outside | index.undefined, outside & ~index.undefined


def _wraps(instr: Value) -> _Test:
    readings: dict[int, Callable[[Array], Array]] = {
        flags.NO_SIGNED_WRAP: signed,
        flags.NO_UNSIGNED_WRAP: np.asarray,
    }
    promised = [read for flag, read in readings.items() if instr.flags & flag]
    function, half = _UNBOUNDED[instr.op], 2.0 ** (instr.type.width - 1)

    def test(operands: list[Lanes], result: Lanes) -> tuple[Array, Array]:
        wrapped = np.zeros(result.data.shape, bool)
        for read in promised:
            # A result that wrapped is so far from the true one that doubles can tell.
            unbounded = function(*[read(each.data).astype(float) for each in operands])
            wrapped |= np.abs(unbounded - read(result.data)) > half
        return wrapped | result.undefined, wrapped & ~result.undefined

    return test


def _watch(instr: Value, what: str, test: _Test) -> Hook:
    def hook(machine: Machine, operands: list[Lanes], result: Lanes) -> Lanes:
        if (found := test(operands, result)) is not None and (tracer := machine.tracer):
            possible, certain = (any_along(each, 0) & machine.mask for each in found)
            tracer.doubt(possible)
            if some(certain):
                tracer.misbehave(source_line(instr) + what, certain)
        return result

    return hook


def _pass_poison(instr: Value) -> Hook:
    gather = undef_lanes if instr.op is ops.ANY or instr.op is ops.EVERY else undef_scalars
    deciding = slice(1 if instr.op is ops.SELECT else None)

    def hook(machine: Machine, operands: list[Lanes], result: Lanes) -> Lanes:
        poison = gather(operands[deciding])
        if poison is None or not some(poison & ~result.undefined & machine.mask):
            return result
        assert machine.tracer is not None
        machine.tracer.trace.absorbed = True
        return result.add_undef(poison) if machine.memory.options.spreads_poison else result

    return hook


def undefined_hooks_of(instr: Value, interface: Interface) -> list[Hook]:
    op, hooks = instr.op, []
    if op not in _WATCHED:
        return []
    is_harsh = spv.ExecutionMode.ArithmeticPoisonKHR not in interface.modes
    if op in _DYNAMIC:
        hooks.append(_watch(instr, "an index outside a vector", _is_outside))
    elif is_harsh and op in _ARITHMETIC:
        hooks.append(_watch(instr, _ARITHMETIC[op], _has_no_result))
    elif is_harsh and op in _UNBOUNDED and instr.flags & flags.NO_WRAP:
        what = "an overflow in an instruction that promises none"
        hooks.append(_watch(instr, what, _wraps(instr)))
    if op in _ABSORBING:
        hooks.append(_pass_poison(instr))
    return hooks
