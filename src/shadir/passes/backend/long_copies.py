"""Long copy lowering: turn the copies of long arrays into loops.

LLVM likewise expands a large `memcpy` as a loop. Split into its parts, a copy of hundreds would
take LLVM many seconds to compile. A load and a store of a long array count as a copy too: what is
stored is traced back through inserts, extracts and constructs. Each long part that comes from a
load, or is all zeros, gets a loop; any other part is stored as it is. If the source could change
before the store ends, it is first copied to a temporary.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial

from shadir.ir import flags, ops
from shadir.ir.derefs import pointer_type, variable_of, wildcards
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import TEMPORARY_MODES, deref_at
from shadir.ir.instructions import Instr
from shadir.ir.shader import Function
from shadir.ir.types import ArrayType, Type
from shadir.ir.values import Constant, Value
from shadir.passes.backend.memcpy import MOST_IN_A_ROW, counted_loop
from shadir.passes.backend.scalar_accesses import is_fixed
from shadir.passes.manager.registry import PASSES


@PASSES.function_pass("lower-long-copies", "Turn the copies of long arrays into loops")
def lower_long_copies(function: Function) -> bool:
    changed = False
    for instr in function.instructions():
        if instr.op in (ops.COPY, ops.STORE) and _is_long(instr):
            builder, (target, given) = Builder.before(instr), instr.operands[:2]
            if instr.op is ops.COPY:
                _copy(builder, target, _snapshot(instr, instr))
            else:
                _store(builder, target, given, cache(partial(_snapshot, instr)))
            instr.remove()
            changed = True
    return changed


def _has_long_array(type: Type) -> bool:
    if type.leaves <= MOST_IN_A_ROW:
        return False
    parts = map(type.element_type, range(type.length))
    return isinstance(type, ArrayType) or any(map(_has_long_array, parts))


def _is_long(access: Instr) -> bool:
    type = pointer_type(access.operands[0]).pointee
    is_plain = not access.flags & flags.PINNED and not wildcards(access.operands[0])
    return _has_long_array(type) and is_plain and is_fixed(type)


def _store(
    builder: Builder, target: Value, value: Value, snapshot: Callable[[Instr], Value]
) -> None:
    inserts = []
    while value.op in (ops.RELAYOUT, ops.MOV, ops.INSERT) and _has_long_array(value.type):
        inserts += [value] * (value.op is ops.INSERT)
        value = value.operands[-1]
    is_long, (whole, path) = _has_long_array(value.type), _origin(value)
    if is_long and isinstance(whole, Instr) and whole.op is ops.LOAD and _is_long(whole):
        _copy(builder, target, deref_at(builder, snapshot(whole), path))
    elif is_long and isinstance(value, Constant) and value.is_null:
        _copy(builder, target, None)
    elif is_long and value.op is ops.CONSTRUCT:
        for index, part in enumerate(value.operands):
            _store(builder, builder.child(target, index), part, snapshot)
    else:
        _store_whole(builder, target, value)
    for insert in reversed(inserts):
        _store(builder, deref_at(builder, target, insert.literals), insert.operands[0], snapshot)


def _store_whole(builder: Builder, target: Value, value: Value) -> None:
    builder.store(target, builder.convert(ops.RELAYOUT, value, pointer_type(target).pointee))


def _origin(value: Value) -> tuple[Value, tuple[int, ...]]:
    """The value that one is a part of, and the way to that part."""
    path: tuple[int, ...] = ()
    while value.op in (ops.RELAYOUT, ops.MOV, ops.EXTRACT):
        value, path = value.operands[0], value.literals + path
    return value, path


def _snapshot(write: Instr, read: Instr) -> Value:
    """The source, or a copy that is made at the read if it could change before the write ends."""
    source = read.operands[1 if read.op is ops.COPY else 0]
    between: Instr | None = read
    while between is not None and between is not write and between.op.removable:
        between = between.next
    first, second = variable_of(source), variable_of(write.operands[0])
    is_own = any(each is not None and each.mode in TEMPORARY_MODES for each in (first, second))
    if between is write and is_own and first is not second and None not in (first, second):
        return source
    builder = Builder.before(read)
    spare = builder.deref(builder.function.add_local(pointer_type(source).pointee))
    _copy(builder, spare, source)
    return spare


def _copy(builder: Builder, target: Value, source: Value | None) -> None:
    """The two may differ in layout. No source stands for zeros. `lower-io` splits what is short."""
    type = pointer_type(target).pointee
    if not _has_long_array(type):
        value = builder.load(source) if source else builder.constants.null(type)
        _store_whole(builder, target, value)
    elif isinstance(type, ArrayType):
        with counted_loop(builder, type.length, False) as index:
            part = source and builder.element(source, index)
            _copy(builder, builder.element(target, index), part)
    else:
        for n in range(type.length):
            _copy(builder, builder.child(target, n), source and builder.child(source, n))
