"""Uninterpreted functions, for what cannot be executed: ray tracing, say, or a new extension.

A strict run faults on one. In a lenient run it is some function that is the same for both of two
shaders being compared:

- One with effects is logged with its operands and the memory that they point to. Comparing logs
  compares those, so its result, and what it writes through its pointers, depend only on the lane
  and on how many such calls the lane has made.
- Any other may be dropped or repeated, so it is not logged, and its result is a function of its
  operands. A float result is smooth in them; any other follows the operands that are not floats.
"""

from __future__ import annotations

import zlib
from typing import Final

import numpy as np

from shadir.grammar import spv
from shadir.ir import types
from shadir.ir.derefs import pointer_type
from shadir.ir.op import ENDS_INVOCATION
from shadir.ir.opaque import untyped_mode
from shadir.ir.types import PointerType, Type
from shadir.ir.values import Value, holds_data
from shadir.run.inputs import Array
from shadir.run.interpreter.addresses import OFFSET_MASK, AddressSpace
from shadir.run.interpreter.lanes import (
    UNSIGNED,
    DType,
    Handler,
    Lanes,
    dtype_of,
    recast,
    stack,
    undef_lanes,
    with_undef,
)
from shadir.run.interpreter.machine import Machine
from shadir.run.layout import FLOAT_CODES, FlatLayout, scalar_layout
from shadir.run.observations import Effect, Observed
from shadir.run.opaque_values import is_known

Mode = spv.StorageClass
Part = tuple[FlatLayout, Lanes]

_WORD: Final = scalar_layout("Q")
_READ_ONLY: Final = (Mode.UniformConstant, Mode.Input, Mode.PushConstant, Mode.Uniform)
_ADDRESSABLE: Final = (Mode.StorageBuffer, Mode.Uniform, Mode.Workgroup)
_EFFECTS_WITH_RESULTS: Final = (
    spv.Op.RayQueryProceedKHR,
    spv.Op.ReportIntersectionKHR,
    spv.Op.AtomicFlagTestAndSet,
    spv.Op.FunctionCall,
)
# Unknown integers are small, as they are often used as indices.
_INTEGER_RANGE: Final = 4


def _mix(words: Array) -> Array:
    for multiplier in (0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93):
        words = (words ^ words >> 31) * np.uint64(multiplier)
    mixed: Array = words ^ words >> 32
    return mixed


def _separate(parts: list[Part], lanes: int) -> tuple[Lanes, Lanes]:
    """The scalars that are not floats, and the floats, each widened to 64 bits."""
    integers = [Lanes(np.zeros((0, lanes), np.uint64))]
    floats = [Lanes(np.zeros((0, lanes), np.float64))]
    for layout, value in parts:
        for run in layout.runs:
            rows = value.rows(run.positions)
            if run.code in FLOAT_CODES:
                floats.append(rows.recast(np.dtype(run.code)).astype(np.dtype(np.float64)))
            else:
                integers.append(rows.recast(UNSIGNED[8]))
    return stack(integers), stack(floats)


def log(machine: Machine, name: str, parts: list[Part]) -> None:
    integers, floats = (Observed(v.data.T, v.undefined.T) for v in _separate(parts, machine.count))
    machine.seen.effects.append(Effect(name, machine.acting, integers, floats))


def _invent(layout: FlatLayout, dtype: DType, seed: Array, drift: Array | float) -> Array:
    noise = _mix(seed + _mix(np.arange(1, len(layout.offsets) + 1, dtype=np.uint64))[:, None])
    data = np.zeros(noise.shape, dtype)
    for run in layout.runs:
        words = noise[run.positions]
        if run.code in FLOAT_CODES:
            made = (0.5 + 0.45 * np.sin(words % 1024 + drift)).astype(run.code)
        else:
            made = words if run.code == "P" else words % (2 if run.code == "?" else _INTEGER_RANGE)
        data[run.positions] = recast(made, dtype)
    return data


def _is_handle(type: Type) -> bool:
    return bool(type.kind & types.HANDLE_KINDS) or not is_known(type)


def _by_binding(space: AddressSpace, handles: Lanes) -> Lanes:
    """Handles as numbers that do not depend on the order of a module's variables."""
    data = handles.data.copy()
    for handle in set(handles.data.ravel().tolist()):
        if (slot := space.slot(handle)) is not None:
            data[handles.data == handle] = zlib.crc32(repr(slot).encode())
    return Lanes(data, handles.undef)


def _inspect(machine: Machine, instr: Value, operand: Value, value: Lanes) -> list[Part]:
    """What an instruction can learn from an operand."""
    space, type = machine.memory.space, operand.type
    if not holds_data(operand):
        return []
    if untyped_mode(type) is not None and space.has_untyped_pointers:
        return [(_WORD, Lanes(value.data & OFFSET_MASK, value.undef))]
    if not isinstance(type, PointerType) or type.plain:
        return [(space.layouts.of(type), _by_binding(space, value) if _is_handle(type) else value)]
    if type.mode == Mode.UniformConstant:
        return [(_WORD, _by_binding(space, value))]
    layout, dtype = space.behind(operand), dtype_of(type.pointee, space.layouts)
    parts = [(layout, machine.memory.load(machine, instr, value, layout, dtype))]
    if type.mode in _ADDRESSABLE:
        parts.append((_WORD, Lanes(value.data & OFFSET_MASK, value.undef)))
    return parts


def _overwrite(machine: Machine, instr: Value, operand: Value, value: Lanes, seed: Array) -> None:
    space, type = machine.memory.space, operand.type
    is_pointer = isinstance(type, PointerType) and holds_data(operand)
    if is_pointer and not type.plain and pointer_type(operand).mode not in _READ_ONLY:
        layout = space.behind(operand)
        made = _invent(layout, dtype_of(pointer_type(operand).pointee, space.layouts), seed, 0.0)
        machine.memory.store(machine, instr, value, layout, Lanes(made))


def _has_effects(instr: Value) -> bool:
    listed = instr.op.opcode in _EFFECTS_WITH_RESULTS and not instr.op.extended_set
    return listed or instr.type is types.VOID


def build(instr: Value, space: AddressSpace) -> Handler:
    name = " ".join([instr.op.name, *(str(word) for word in instr.literals if word >= 0)])
    salt = np.uint64(zlib.crc32(name.encode()))
    layout, dtype = space.layouts.of(instr.type), dtype_of(instr.type, space.layouts)
    has_effects = _has_effects(instr)
    typed = [space.typed.get(each, each) for each in instr.operands]

    def handler(machine: Machine, *values: Lanes) -> Lanes:
        if not machine.lenient:
            machine.fault(instr, machine.mask, f"the interpreter cannot execute {instr.op.name}")
        operands = list(zip(typed, values, strict=True))
        parts = [part for each in operands for part in _inspect(machine, instr, *each)]
        if not has_effects:
            integers, floats = _separate(parts, machine.count)
            weights = _mix(np.arange(1, len(integers.data) + 1, dtype=np.uint64))[:, None]
            seed = _mix(integers.data + weights).sum(0, np.uint64) + salt
            drift = np.cos(np.arange(len(floats.data))) @ np.arctan(floats.data)
            return with_undef(_invent(layout, dtype, seed, drift), undef_lanes([integers, floats]))
        log(machine, name, parts)
        machine.calls = machine.calls + machine.mask
        lane = (machine.lane + machine.items.start * machine.group_size).astype(np.uint64)
        seed = _mix(_mix(lane + salt) + machine.calls)
        if not instr.op.traits & ENDS_INVOCATION:
            for position, (operand, value) in enumerate(operands, 1):
                _overwrite(machine, instr, operand, value, _mix(seed + np.uint64(position)))
        return Lanes(_invent(layout, dtype, seed, 0.0))

    return handler
