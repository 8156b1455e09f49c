"""Instruction selection: finds the emitter of each instruction that is not control flow."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Final

from shadir.codegen.cpu import atomics, loads, mathematics, scratch, stores, subgroups
from shadir.codegen.cpu.addresses import region_of
from shadir.codegen.cpu.groups import AccessGroup
from shadir.codegen.cpu.values import VectorEmitter
from shadir.codegen.llvm.arithmetic import is_hint
from shadir.codegen.llvm.function import Ref
from shadir.codegen.llvm.types import I32, scalar_types
from shadir.errors import UnsupportedError
from shadir.ir import flags, intrinsics, ops, types
from shadir.ir.instructions import Instr
from shadir.ir.op import Op

Emitter = Callable[[VectorEmitter, Instr], list[Ref]]

_HALF: Final = types.floating(16)


def _fence(v: VectorEmitter, instr: Instr) -> list[Ref]:
    atomics.fence(v, *instr.operands[-2:])
    return []


def _size(v: VectorEmitter, instr: Instr) -> list[Ref]:
    return [v.code.resize(region_of(v, instr.operands[0]).size, I32)]


_EMITTERS: Final[dict[Op, Emitter]] = {
    **dict.fromkeys(filter(intrinsics.is_atomic, intrinsics.MEMORY), atomics.atomic),
    intrinsics.LOAD_SCRATCH: scratch.load,
    intrinsics.STORE_SCRATCH: scratch.store,
    **dict.fromkeys([intrinsics.STORAGE_SIZE, intrinsics.REGION_SIZE], _size),
    **dict.fromkeys([ops.MEMORY_BARRIER, ops.CONTROL_BARRIER], _fence),
}


@cache
def _emitter_of(op: Op) -> Emitter | None:
    # Derefs only name the memory of an intrinsic, which looks through them.
    if op is ops.DEREF_VAR or op is ops.DEREF_ELEMENT or is_hint(op):
        return None
    return _EMITTERS.get(op) or (
        subgroups.compute if subgroups.handles(op) else mathematics.compute
    )


def emit(v: VectorEmitter, instr: Instr) -> None:
    op = instr.op
    if (emitter := _emitter_of(op)) is None:
        return
    if instr.type.scalar is _HALF and not v.target.has_halves:
        raise UnsupportedError("16-bit floats on a processor that cannot convert them")
    if not op.removable:
        v.loaded.clear()
    if (group := v.groups.get(instr)) is None:
        v.held[instr] = emitter(v, instr)
    elif not intrinsics.is_store(op):
        if instr is group.accesses[0]:
            _load_once(v, group)
    elif instr is group.accesses[-1]:
        stores.store(v, group)


def _load_once(v: VectorEmitter, group: AccessGroup) -> None:
    keys = {load: (load.type, load.literals, *load.operands) for load in group.accesses}
    earlier = [v.loaded.get(key) for key in keys.values()]
    if group.accesses[0].flags & flags.PINNED or not all(each and each[0].open for each in earlier):
        refs = iter(loads.load(v, group))
        for load, key in keys.items():
            v.loaded[key] = v.code.current_scope, [next(refs) for _ in scalar_types(load.type)]
    for load, key in keys.items():
        v.held[load] = v.loaded[key][1]
