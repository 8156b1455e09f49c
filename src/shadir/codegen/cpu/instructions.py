"""Instruction selection: finds the emitter of each instruction that is not control flow."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from shadir.codegen.cpu import atomics, mathematics, memory, scratch, subgroups
from shadir.codegen.cpu.addresses import region_of
from shadir.codegen.cpu.values import VectorEmitter
from shadir.codegen.llvm.arithmetic import is_hint
from shadir.codegen.llvm.function import Ref
from shadir.codegen.llvm.types import I32
from shadir.errors import UnsupportedError
from shadir.ir import flags, intrinsics, ops, types
from shadir.ir.instructions import Instr
from shadir.ir.op import Op


def _fence(v: VectorEmitter, instr: Instr) -> list[Ref]:
    atomics.fence(v, *instr.operands[-2:])
    return []


def _size(v: VectorEmitter, instr: Instr) -> list[Ref]:
    return [v.code.resize(region_of(v, instr.operands[0]).size, I32)]


_EMITTERS: Final[dict[Op, Callable[[VectorEmitter, Instr], list[Ref]]]] = {
    **dict.fromkeys(intrinsics.MEMORY, memory.load),
    **dict.fromkeys(filter(intrinsics.is_store, intrinsics.MEMORY), memory.store),
    **dict.fromkeys(filter(intrinsics.is_atomic, intrinsics.MEMORY), atomics.atomic),
    intrinsics.LOAD_SCRATCH: scratch.load,
    intrinsics.STORE_SCRATCH: scratch.store,
    **dict.fromkeys([intrinsics.STORAGE_SIZE, intrinsics.REGION_SIZE], _size),
    **dict.fromkeys([ops.MEMORY_BARRIER, ops.CONTROL_BARRIER], _fence),
}


def emit(v: VectorEmitter, instr: Instr) -> None:
    op = instr.op
    # These only name the memory of an intrinsic, which looks through them.
    if op is ops.DEREF_VAR or op is ops.DEREF_ELEMENT or is_hint(op):
        return
    if instr.type.scalar is types.floating(16) and not v.target.has_halves:
        raise UnsupportedError("16-bit floats on a processor that cannot convert them")
    emitter = _EMITTERS.get(op) or (
        subgroups.compute if subgroups.handles(op) else mathematics.compute
    )
    if not op.removable:
        v.loaded.clear()
    v.held[instr] = _load_once(v, instr) if emitter is memory.load else emitter(v, instr)


def _load_once(v: VectorEmitter, load: Instr) -> list[Ref]:
    key = (load.type, load.literals, *load.operands)
    scope, refs = v.loaded.get(key, (None, []))
    if scope is None or not scope.open or load.flags & flags.PINNED:
        refs = memory.load(v, load)
        v.loaded[key] = v.code.current_scope, refs
    return refs
