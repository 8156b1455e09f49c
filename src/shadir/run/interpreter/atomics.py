"""Handlers of atomics. The lanes take their turns in order."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, Final

import numpy as np

from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.derefs import pointer_type
from shadir.ir.op import Op
from shadir.ir.values import Value
from shadir.run.inputs import Array
from shadir.run.interpreter.addresses import AddressSpace
from shadir.run.interpreter.lanes import (
    Handler,
    Lanes,
    any_along,
    choose,
    dtype_of,
    signed,
    undef_lanes,
    undefined,
    with_undef,
    zeros,
)
from shadir.run.interpreter.machine import Machine, MachineFactories
from shadir.run.interpreter.memory import Target
from shadir.run.layout import FlatLayout

# From the old value and the operands that follow the scope and semantics, to the new value.
Update = Callable[..., Any]

_UPDATES: Final[dict[Op, Update]] = {
    ops.ATOMIC_LOAD: lambda old: old,
    **dict.fromkeys([ops.ATOMIC_STORE, ops.ATOMIC_EXCHANGE], lambda old, new: new),
    ops.ATOMIC_COMPARE_EXCHANGE: lambda old, new, expected: new if old == expected else old,
    ops.ATOMIC_INCREMENT: lambda old: old + 1,
    ops.ATOMIC_DECREMENT: lambda old: old - 1,
    **dict.fromkeys([ops.ATOMIC_IADD, ops.ATOMIC_FADD], operator.add),
    ops.ATOMIC_ISUB: operator.sub,
    **dict.fromkeys([ops.ATOMIC_SMIN, ops.ATOMIC_UMIN], min),
    **dict.fromkeys([ops.ATOMIC_SMAX, ops.ATOMIC_UMAX], max),
    ops.ATOMIC_AND: operator.and_,
    ops.ATOMIC_OR: operator.or_,
    ops.ATOMIC_XOR: operator.xor,
    ops.ATOMIC_FMIN: np.fmin,
    ops.ATOMIC_FMAX: np.fmax,
}
# For a trace. Nobody else can see an atomic on an invocation's own memory.
_MEMORIES: Final = {
    spv.StorageClass.Workgroup: "shared memory",
    spv.StorageClass.Image: "an image",
    spv.StorageClass.Function: "",
    spv.StorageClass.Private: "",
}
_OVERWRITES: Final = (ops.ATOMIC_STORE, ops.ATOMIC_EXCHANGE)
# A check budgets its time in steps, and lanes take their turns one by one.
_TURNS_TO_A_STEP: Final = 4


def _take_turns(
    update: Update, places: list[int], old: Array, operands: list[Array]
) -> tuple[Array, Array]:
    """What each lane finds at its place, and what is there once all have had their turn."""
    held, found = dict(zip(places, old, strict=True)), []
    for place, *arguments in zip(places, *operands, strict=True):
        found.append(held[place])
        held[place] = update(held[place], *arguments)
    return np.array(found, old.dtype), np.array([held[place] for place in places], old.dtype)


def _apply(
    machine: Machine, op: Op, target: Target, layout: FlatLayout, old: Lanes, operands: list[Lanes]
) -> Lanes:
    region, offset, lanes = target
    active, offsets = np.flatnonzero(lanes), np.broadcast_to(offset, lanes.shape)
    places = offsets if region.owner is None else offsets * machine.count + region.owner
    keys = places[active].tolist()
    view = signed if op is ops.ATOMIC_SMIN or op is ops.ATOMIC_SMAX else np.asarray
    found, final = old.data.copy(), old.data.copy()
    for row in range(len(found)):
        arguments = [view(operand.data)[row, active] for operand in operands]
        turns = _take_turns(_UPDATES[op], keys, view(old.data)[row, active], arguments)
        view(found)[row, active], view(final)[row, active] = turns
    found_undef = final_undef = None
    if (undef := undef_lanes(operands)) is not None or old.undef is not None:
        given = [np.zeros(len(active), bool) if undef is None else undef[0, active]]
        spread = _UPDATES[op] if op in _OVERWRITES else operator.or_
        found_undef, final_undef = np.zeros((2, machine.count), bool)
        before = any_along(old.undefined, 0)[active]
        found_undef[active], final_undef[active] = _take_turns(spread, keys, before, given)
    if op is not ops.ATOMIC_LOAD:
        machine.progressed |= final.tobytes() != old.data.tobytes()
        region.write(offset, layout, with_undef(final, final_undef), lanes, None)
        region.claim(offsets, layout, active)
    return with_undef(found, found_undef)


def _atomic(instr: Value, space: AddressSpace) -> Handler:
    op, type = instr.op, pointer_type(instr.operands[0]).pointee
    layout, dtype = space.behind(instr.operands[0]), dtype_of(type, space.layouts)
    writes, mode = op is not ops.ATOMIC_LOAD, pointer_type(instr.operands[0]).mode
    kind = _MEMORIES.get(mode, "a buffer")

    def handler(
        machine: Machine, pointer: Lanes, scope: Lanes, order: Lanes, *rest: Lanes
    ) -> Lanes:
        memory = machine.memory
        result = (zeros if memory.options.robust else undefined)(type, space.layouts)
        orders = [order]
        if op is ops.ATOMIC_COMPARE_EXCHANGE:
            orders, rest = [order, rest[0]], rest[1:]
        if kind and (tracer := machine.tracer) is not None:
            promises = [tracer.ordering(None, scope, each, mode) for each in orders]
            tracer.fence("an atomic", *promises, memory=kind)
        operands = [each.spread(machine.count) for each in rest]
        mask = machine.acting if writes else machine.mask
        for target in memory.resolve(machine, instr, pointer, layout.size, mask, writes):
            old = target[0].read(target[1], layout, dtype, None).spread(machine.count)
            result = choose(target[2], _apply(machine, op, target, layout, old, operands), result)
        machine.polled = True
        if machine.lenient:
            machine.extra_steps += int(np.count_nonzero(mask)) // _TURNS_TO_A_STEP
        if order.data.any():
            memory.synchronise()
        # A lost lane might have come here first.
        return result.add_undef(machine.all_lanes) if memory.has_lost_lanes else result

    return handler


FACTORIES: Final[MachineFactories] = dict.fromkeys(_UPDATES, _atomic)
