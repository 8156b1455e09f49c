"""Handlers of the instructions of OpenCL that take pointers."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final

import numpy as np

from shadir.grammar import name_of, spv
from shadir.ir import types
from shadir.ir.conversions import TO_NEAREST
from shadir.ir.derefs import pointer_type
from shadir.ir.types import Type
from shadir.ir.values import Value
from shadir.run.interpreter.addresses import REGION_SHIFT, AddressSpace
from shadir.run.interpreter.lanes import (
    UNSIGNED,
    Handler,
    Lanes,
    dtype_of,
    some,
    undef_scalars,
    with_undef,
)
from shadir.run.interpreter.machine import Machine, MachineFactory
from shadir.run.interpreter.memory import split
from shadir.run.interpreter.opencl.conversions import to_float
from shadir.run.interpreter.opencl.values import as_result, function_named

Mode = spv.StorageClass

_BYTE: Final = types.integer(8, False)
_HALF: Final = np.dtype(np.float16)
# A copy goes in pieces, so that a wrong size meets the end of its memory before the end of ours.
_PIECE: Final = 1024
_STORES_WITH_MODE: Final = ("vstore_half_r", "vstore_halfn_r", "vstorea_halfn_r")


def _name(instr: Value) -> str:
    return name_of(spv.OpenCl, instr.op.opcode)


def _advanced(pointer: Lanes, count: Lanes, stride: int) -> Lanes:
    address = pointer.data + count.data.astype(np.uint64) * np.uint64(stride)
    return with_undef(address, pointer.undef, count.undef)


def _in_memory(instr: Value, value: Type, pointer: Value) -> tuple[Type, int]:
    """The vector that a `vload` or `vstore` finds in memory, and the bytes from one to the next."""
    element, count = pointer_type(pointer).pointee, value.components
    padded = count == 3 and "a_half" in _name(instr)
    return types.vector(element, count), (count + padded) * element.width // 8


def _vload(instr: Value, space: AddressSpace) -> Handler:
    type, stride = _in_memory(instr, instr.type, instr.operands[1])
    layout, stored = space.layouts.of(type), dtype_of(type, space.layouts)
    dtype = dtype_of(instr.type, space.layouts)

    def handler(machine: Machine, offset: Lanes, pointer: Lanes) -> Lanes:
        address = _advanced(pointer, offset, stride)
        return machine.memory.load(machine, instr, address, layout, stored).astype(dtype)

    return handler


def _vstore(instr: Value, space: AddressSpace) -> Handler:
    type, stride = _in_memory(instr, instr.operands[0].type, instr.operands[2])
    layout, narrows = space.layouts.of(type), "half" in _name(instr)
    mode = instr.literals[0] if _name(instr) in _STORES_WITH_MODE else TO_NEAREST

    def handler(machine: Machine, value: Lanes, offset: Lanes, pointer: Lanes) -> None:
        if narrows:
            value = Lanes(to_float(value.data, _HALF, mode), value.undef)
        machine.memory.store(machine, instr, _advanced(pointer, offset, stride), layout, value)

    return handler


def _with_second_result(instr: Value, space: AddressSpace) -> Handler:
    function, pointer = function_named(_name(instr)), instr.operands[-1]
    assert function is not None
    dtype, layout = dtype_of(instr.type, space.layouts), space.behind(pointer)
    stored = dtype_of(pointer_type(pointer).pointee, space.layouts)

    def handler(machine: Machine, *operands: Lanes) -> Lanes:
        (first, second), undef = function(operands[:-1]), undef_scalars(operands[:-1])
        machine.memory.store(machine, instr, operands[-1], layout, as_result(second, stored, undef))
        return as_result(first, dtype, undef)

    return handler


def _by_count(machine: Machine, instr: Value, count: Lanes) -> Iterator[int]:
    """Each count that the active lanes have, with only those lanes active meanwhile."""
    count, active = count.spread(machine.count), machine.mask
    if some(bad := count.undefined[0] & machine.mask):
        machine.fault(instr, bad, "a copy of an undefined size")
    for number, lanes in split(count.data[0], active & ~bad):
        machine.mask = lanes
        yield number
    machine.mask = active


def _move(machine: Machine, instr: Value, target: Lanes, source: Lanes, size: int) -> None:
    memory = machine.memory
    for start in range(0, size, _PIECE):
        layout = memory.space.layouts.of(types.array(_BYTE, min(_PIECE, size - start)))
        step = Lanes(np.array([[start]], np.uint64))
        piece = memory.load(machine, instr, _advanced(source, step, 1), layout, UNSIGNED[1])
        memory.store(machine, instr, _advanced(target, step, 1), layout, piece)


def copy_bytes(instr: Value, space: AddressSpace) -> Handler:
    def handler(
        machine: Machine, target: Lanes, source: Lanes, size: Lanes, *scopes: Lanes
    ) -> None:
        for count in _by_count(machine, instr, size):
            _move(machine, instr, target, source, count)

    return handler


def _copy_for_group(instr: Value, space: AddressSpace) -> Handler:
    """The stride counts on the side of global memory."""
    size = space.pointer_stride(instr.operands[1])
    gathers = pointer_type(instr.operands[1]).mode == Mode.Workgroup

    def handler(machine: Machine, scope: Lanes, *operands: Lanes) -> Lanes:
        target, source, length, stride, event = operands
        one = Lanes(np.ones((1, 1), np.uint64))
        for count in _by_count(machine, instr, length):
            to, origin = target, source
            for _ in range(count):
                _move(machine, instr, to, origin, size)
                to = _advanced(to, one if gathers else stride, size)
                origin = _advanced(origin, stride if gathers else one, size)
        return event

    return handler


def _checked_cast(instr: Value, space: AddressSpace) -> Handler:
    """Null, unless the pointer leads into the address space that is asked for."""

    def fits(address: int) -> bool:
        found = space.find(address >> REGION_SHIFT)
        mode = None if found is None else found[0].mode
        return (Mode.CrossWorkgroup if mode == Mode.StorageBuffer else mode) == instr.literals[0]

    test = np.vectorize(fits, otypes=[bool])
    return lambda machine, pointer: Lanes(pointer.data * test(pointer.data), pointer.undef)


_VLOADS: Final = "vloadn vload_half vload_halfn vloada_halfn"
_VSTORES: Final = "vstoren vstore_half vstore_halfn vstorea_halfn"

FACTORIES: Final[dict[str, MachineFactory]] = {
    **dict.fromkeys(_VLOADS.split(), _vload),
    **dict.fromkeys([*_VSTORES.split(), *_STORES_WITH_MODE], _vstore),
    **dict.fromkeys(
        ["fract", "frexp", "lgamma_r", "modf", "remquo", "sincos"], _with_second_result
    ),
    "OpCopyMemorySized": copy_bytes,
    "OpGenericCastToPtrExplicit": _checked_cast,
    "OpGroupAsyncCopy": _copy_for_group,
}
