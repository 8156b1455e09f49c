"""Instruction selection: finds the emitter of each instruction that is not control flow."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Final

from shadir.codegen.gpu import atomics, mathematics, memory, subgroups
from shadir.codegen.gpu.values import ThreadEmitter
from shadir.codegen.llvm.arithmetic import is_hint
from shadir.codegen.llvm.function import Ref
from shadir.errors import UnsupportedError
from shadir.ir import intrinsics, ops
from shadir.ir.instructions import Instr
from shadir.ir.op import Op
from shadir.passes.backend.entry_point import cannot_run

_EMITTERS: Final[dict[Op, Callable[[ThreadEmitter, Instr], list[Ref]]]] = {
    **dict.fromkeys(intrinsics.MEMORY, memory.load),
    **dict.fromkeys(filter(intrinsics.is_store, intrinsics.MEMORY), memory.store),
    **dict.fromkeys(filter(intrinsics.is_atomic, intrinsics.MEMORY), atomics.atomic),
    **dict.fromkeys([intrinsics.STORAGE_SIZE, intrinsics.REGION_SIZE], memory.size),
    ops.MEMORY_BARRIER: atomics.memory_barrier,
    ops.CONTROL_BARRIER: atomics.control_barrier,
}


def is_arithmetic(op: Op) -> bool:
    return op.pure and op not in _EMITTERS and not subgroups.handles(op)


def emit(v: ThreadEmitter, instr: Instr) -> None:
    op = instr.op
    # These only name the memory of an intrinsic, which looks through them.
    if op is ops.DEREF_VAR or op is ops.DEREF_ELEMENT or is_hint(op):
        return
    emitter = _EMITTERS.get(op) or (
        subgroups.compute if subgroups.handles(op) else mathematics.compute
    )
    with refusing_at(instr):
        v.held[instr] = emitter(v, instr)


@contextmanager
def refusing_at(instr: Instr) -> Iterator[None]:
    """Give a refusal the source line of an instruction."""
    try:
        yield
    except UnsupportedError as error:
        raise cannot_run(error, instr) from error
