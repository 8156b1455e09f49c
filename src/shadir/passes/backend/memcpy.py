"""memcpy lowering: turn copies of a number of bytes or elements into loops.

Its counterpart in NIR is `nir_lower_memcpy`. `OpCopyMemorySized` goes word by word if its size is a
constant multiple of 4, and otherwise byte by byte. OpenCL's `async_work_group_copy` becomes a loop
between two barriers, so nothing is left for `wait_group_events` to wait for.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final

from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.derefs import pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.numbers import Number
from shadir.ir.instructions import Instr
from shadir.ir.shader import Function
from shadir.ir.types import U32, Type
from shadir.ir.values import Constant, Value
from shadir.passes.manager.registry import PASSES

_BYTE: Final = types.integer(8, False)
_WORKGROUP_BARRIER: Final = (spv.Scope.Workgroup, spv.Scope.Workgroup, 0)
# A copy of more parts stays a loop. LLVM takes many seconds over a few hundred gathers in a row.
MOST_IN_A_ROW: Final = 32


@PASSES.function_pass("lower-memcpy", "Turn sized copies and those of a workgroup into loops")
def lower_memcpy(function: Function) -> bool:
    builder, changed = Builder(function), False
    for instr in function.instructions():
        if instr.op.name == "OpCopyMemorySized":
            _copy_bytes(builder.move_before(instr), *instr.operands[:3])
        elif instr.op.name == "OpGroupAsyncCopy":
            _copy_for_group(builder.move_before(instr), instr)
        elif instr.op.name != "OpGroupWaitEvents":
            continue
        instr.remove()
        changed = True
    return changed


@contextmanager
def counted_loop(builder: Builder, count: Value | int, may_unroll: bool) -> Iterator[Value]:
    """As `Builder.loop`, with an unsigned count and a choice of the hint `DontUnroll`."""
    bound = builder.constant(U32, count) if isinstance(count, int) else Number(builder, count).value
    with builder.loop(bound) as index:
        if not may_unroll and (loop := builder.block.parent) is not None:
            loop.literals = (spv.LoopControl.DontUnroll,)
        yield index


def _element(builder: Builder, pointer: Value, type: Type, index: Value) -> Value:
    wanted = types.pointer(type, pointer_type(pointer).mode)
    first = builder.emit(ops.DEREF_CAST, wanted, [pointer])
    return builder.emit(ops.DEREF_PTR_AS_ARRAY, wanted, [first, index])


def _copy_bytes(builder: Builder, target: Value, source: Value, size: Value) -> None:
    unit = _BYTE
    if isinstance(size, Constant) and size.bits % 4 == 0:
        unit, size = U32, builder.constants.integer(size.type, size.bits // 4)
    is_short = isinstance(size, Constant) and size.bits <= MOST_IN_A_ROW
    with counted_loop(builder, size, is_short) as index:
        value = builder.load(_element(builder, source, unit, index))
        builder.store(_element(builder, target, unit, index), value)


def _copy_for_group(builder: Builder, instr: Instr) -> None:
    """It is over when it returns. The stride counts on the side of global memory."""
    _, target, source, count, stride, event = instr.operands
    type = pointer_type(target).pointee
    gathers = pointer_type(target).mode == spv.StorageClass.Workgroup
    builder.control_barrier(*_WORKGROUP_BARRIER)
    with counted_loop(builder, count, False) as index:
        strided = builder.alu(ops.IMUL, index, stride)
        value = builder.load(_element(builder, source, type, strided if gathers else index))
        builder.store(_element(builder, target, type, index if gathers else strided), value)
    builder.control_barrier(*_WORKGROUP_BARRIER)
    instr.replace_uses(event)
