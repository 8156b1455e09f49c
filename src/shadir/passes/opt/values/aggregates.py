"""Peephole folds for extract, insert, construct and relayout on structs, arrays and matrices."""

from __future__ import annotations

from typing import Final

from shadir.analysis.constant_folding import LONGEST_COPIED, element_at
from shadir.ir import ops, types
from shadir.ir.constants import is_known
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Instr
from shadir.ir.shader import VERSION_1_4
from shadir.ir.types import MATRIX_KIND, VECTOR_KIND
from shadir.ir.values import Value
from shadir.passes.opt.values.components import is_pinned, is_single_use, trace_all
from shadir.passes.opt.values.vectors import fold_component

# How far an extract looks back. Without a bound, reading a long array back would be quadratic.
_MAX_CHAIN: Final = 64


def fold_extract(builder: Builder, instr: Instr) -> Value | None:
    """Take a part from where it was put in, or at least from an earlier composite."""
    whole, path = instr.operands[0], instr.literals
    for _ in range(_MAX_CHAIN):
        op = whole.op
        if not path:
            return whole
        if path[0] >= whole.type.length or is_pinned(whole):
            break
        if is_known(whole):
            return element_at(builder.constants, whole, path)
        if whole.type.kind == VECTOR_KIND:
            if op is ops.CONSTRUCT or op is ops.INSERT or op is ops.SHUFFLE:
                return fold_component(builder, instr, whole, path[0])
            break
        if op is ops.CONSTRUCT:
            whole, path = whole.operands[path[0]], path[1:]
        elif op is ops.EXTRACT:
            whole, path = whole.operands[0], whole.literals + path
        elif op is ops.RELAYOUT and instr.type.scalar_kind:
            whole = whole.operands[0]
        elif op is ops.INSERT:
            shared = _common_prefix(whole.literals, path)
            if shared == len(whole.literals):
                whole, path = whole.operands[0], path[shared:]
            elif shared < len(path):
                whole = whole.operands[1]
            else:
                return _extract_edited(builder, instr, whole, path)
        else:
            break
    if whole is instr.operands[0]:
        return None
    if not path:
        return whole
    return builder.move_to_replace(instr).emit(ops.EXTRACT, instr.type, [whole], path)


def _extract_edited(
    builder: Builder, instr: Instr, insert: Value, path: tuple[int, ...]
) -> Value | None:
    """The part at `path` has had something inserted into it: edit the part, not the whole."""
    if insert is not instr.operands[0]:
        return builder.move_to_replace(instr).extract(insert, *path)
    if not is_single_use(insert):
        return None
    part = builder.move_to_replace(instr).extract(insert.operands[1], *path)
    return builder.insert(insert.operands[0], part, *insert.literals[len(path) :])


def _common_prefix(a: tuple[int, ...], b: tuple[int, ...]) -> int:
    count = 0
    while count < len(a) and count < len(b) and a[count] == b[count]:
        count += 1
    return count


def fold_construct(builder: Builder, instr: Instr) -> Value | None:
    whole = _reassembled(builder, instr)
    if whole is None and instr.type.kind == MATRIX_KIND:
        return _transposed(builder, instr)
    return whole


def _transposed(builder: Builder, matrix: Instr) -> Value | None:
    """A matrix whose every row is one vector is the transpose of those vectors."""
    first = matrix.operands[0]
    if (first.op is not ops.CONSTRUCT and first.op is not ops.SHUFFLE) or not is_single_use(first):
        return None
    rows = [comp.source for comp in trace_all(builder.constants, first)]
    row_type = types.vector(matrix.type.scalar, matrix.type.length)
    for index, column in enumerate(matrix.operands):
        for row, comp in enumerate(trace_all(builder.constants, column)):
            if (
                comp.source is not rows[row]
                or comp.index != index
                or rows[row].type is not row_type
            ):
                return None
    flipped = builder.move_to_replace(matrix).construct(
        *rows, type=types.matrix(row_type, len(rows))
    )
    return builder.emit(ops.TRANSPOSE, matrix.type, [flipped])


def _reassembled(builder: Builder, instr: Instr) -> Value | None:
    """An aggregate made of all the parts of another, in order, is that one."""
    first = instr.operands[0]
    if first.op is not ops.EXTRACT or len(instr.operands) != instr.type.length:
        return None
    whole, prefix = first.operands[0], first.literals[:-1]
    for index, part in enumerate(instr.operands):
        if part.op is not ops.EXTRACT or part.operands[0] is not whole or is_pinned(part):
            return None
        if part.literals[-1] != index or part.literals[:-1] != prefix:
            return None
    type = whole.type
    for index in prefix:
        if not type.length:
            return None
        type = type.element_type(index)
    if type is instr.type:
        return builder.move_to_replace(instr).extract(whole, *prefix) if prefix else whole
    can_relayout = builder.function.shader.version >= VERSION_1_4 and type.plain
    if prefix or not can_relayout or not types.same_shape(type, instr.type):
        return None
    return builder.move_to_replace(instr).emit(ops.RELAYOUT, instr.type, [whole])


def fold_insert(builder: Builder, instr: Instr) -> Value | None:
    part, whole, path = instr.operands[0], instr.operands[1], instr.literals
    if path[0] >= whole.type.length or is_pinned(whole):
        return None
    if part.op is ops.EXTRACT and part.operands[0] is whole and part.literals == path:
        return whole
    if whole.op is ops.INSERT and _common_prefix(whole.literals, path) == len(path):
        return builder.move_to_replace(instr).emit(
            ops.INSERT, instr.type, [part, whole.operands[1]], path
        )
    if whole.type.length <= LONGEST_COPIED:
        if whole.op is ops.CONSTRUCT and is_single_use(whole):
            return _rebuild(builder, instr, whole.operands.copy())
        if is_known(whole) and _feeds_insert(instr):
            count = whole.type.length
            return _rebuild(
                builder, instr, [builder.constants.element(whole, i) for i in range(count)]
            )
    return None if _feeds_insert(instr) else _construct_from_chain(builder, instr)


def _feeds_insert(instr: Instr) -> bool:
    if not is_single_use(instr):
        return False
    user = instr.users()[0]
    return user.op is ops.INSERT and user.operands[1] is instr


def _rebuild(builder: Builder, insert: Instr, parts: list[Value]) -> Value | None:
    part, path = insert.operands[0], insert.literals
    builder.move_to_replace(insert)
    if len(path) > 1:
        if insert.operands[1].op is not ops.CONSTRUCT and not is_known(part):
            return None
        part = builder.insert(part, parts[path[0]], *path[1:])
    parts[path[0]] = part
    return builder.construct(*parts, type=insert.type)


def _construct_from_chain(builder: Builder, last: Instr) -> Value | None:
    """A chain of inserts that overwrites every element is a construct."""
    parts: dict[int, Value] = {}
    link: Value = last
    while link.op is ops.INSERT and len(link.literals) == 1 and not is_pinned(link):
        parts.setdefault(link.literals[0], link.operands[0])
        if len(parts) == last.type.length:
            ordered = [parts[index] for index in sorted(parts)]
            return builder.move_to_replace(last).construct(*ordered, type=last.type)
        link = link.operands[1]
        if not is_single_use(link):
            break
    return None


def fold_relayout(builder: Builder, instr: Instr) -> Value | None:
    source = instr.operands[0]
    if source.type is instr.type:
        return source
    if is_pinned(source):
        return None
    if source.op is ops.RELAYOUT:
        origin = source.operands[0]
        if origin.type is instr.type:
            return origin
        return builder.move_to_replace(instr).emit(ops.RELAYOUT, instr.type, [origin])
    if source.op is not ops.CONSTRUCT or not instr.type.length:
        return None
    for index, part in enumerate(source.operands):
        if part.type is not instr.type.element_type(index):
            return None
    return builder.move_to_replace(instr).construct(*source.operands, type=instr.type)
