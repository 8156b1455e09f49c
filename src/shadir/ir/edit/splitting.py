"""Splits a load, store or copy of an aggregate into accesses of its parts."""

from __future__ import annotations

from collections.abc import Callable

from shadir.grammar import spv
from shadir.ir import flags, ops
from shadir.ir.derefs import pointer_type, wildcard_length, wildcards
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import (
    follow_deref,
    part_of,
    remove_access,
    remove_unused_derefs,
    replace_load,
)
from shadir.ir.instructions import Instr
from shadir.ir.values import Value


def split_access(access: Instr, splits: Callable[[Value], bool]) -> list[Instr]:
    """Split a load or store at each deref that `splits`, and list the accesses that result.

    A part is as volatile and as coherent as the whole, and inherits flags as any replacement does.
    It states no alignment, since that of the whole need not hold for it.
    """
    if not splits(access.operands[0]):
        return [access]
    builder, deref = Builder.replacing(access), access.operands[0]
    parts: list[Instr] = []
    if access.op is ops.LOAD:
        scopes = access.operands[1:]
        replace_load(access, _load_parts(builder, deref, splits, parts))
    else:
        scopes = access.operands[2:]
        _store_parts(builder, deref, access.operands[1], splits, parts)
        remove_access(access)
    for part in parts:
        part.flags |= access.flags & flags.PINNED
        part.literals = without_alignment(access.literals)
        if scopes:
            part.set_operands(part.operands + scopes)
    return parts


def _load_parts(
    builder: Builder, deref: Value, splits: Callable[[Value], bool], loads: list[Instr]
) -> Value:
    if not splits(deref):
        loads.append(builder.load(deref))
        return loads[-1]
    type = pointer_type(deref).pointee
    parts = [
        _load_parts(builder, builder.child(deref, n), splits, loads) for n in range(type.length)
    ]
    return builder.construct(*parts, type=type)


def _store_parts(
    builder: Builder,
    deref: Value,
    value: Value,
    splits: Callable[[Value], bool],
    stores: list[Instr],
) -> None:
    if not splits(deref):
        stores.append(builder.store(deref, value))
        return
    for index in range(value.type.length):
        child = builder.child(deref, index)
        _store_parts(builder, child, part_of(builder, value, (index,)), splits, stores)


def without_alignment(literals: tuple[int, ...]) -> tuple[int, ...]:
    """Memory operands that still hold for a part of what they were stated for."""
    if literals and literals[0] & spv.MemoryAccess.Aligned:
        literals = (literals[0] ^ spv.MemoryAccess.Aligned, *literals[2:])
    return literals if literals and literals[0] else ()


def lower_copy(builder: Builder, copy: Instr) -> None:
    """Replace a copy by loads and then stores. The n-th wildcards of its two sides pair up."""
    targets: list[Value] = []
    sources: list[Value] = []
    _pair_up(builder, copy.operands[0], copy.operands[1], targets, sources)
    # The target's memory operands come first. They serve the source too unless its own follow.
    literals = copy.literals
    split = 2 if literals and literals[0] & spv.MemoryAccess.Aligned else 1
    loads = [builder.load(source) for source in sources]
    for target, load in zip(targets, loads, strict=True):
        load.literals = literals[split:] or literals
        builder.store(target, load).literals = literals[:split]
    remove_access(copy)


def _pair_up(
    builder: Builder, target: Value, source: Value, targets: list[Value], sources: list[Value]
) -> None:
    type = pointer_type(target).pointee
    open_steps = wildcards(target)
    if open_steps:
        first, other = open_steps[0], wildcards(source)[0]
        for index in range(wildcard_length(first)):
            part = resolve_wildcard(builder, target, first, index)
            twin = resolve_wildcard(builder, source, other, index)
            _pair_up(builder, part, twin, targets, sources)
        remove_unused_derefs(target)
        remove_unused_derefs(source)
    elif type is pointer_type(source).pointee:
        targets.append(target)
        sources.append(source)
    else:
        for index in range(type.length):
            part = builder.child(target, index)
            _pair_up(builder, part, builder.child(source, index), targets, sources)


def resolve_wildcard(builder: Builder, deref: Value, wildcard: Value, index: int) -> Value:
    """The chain of `deref` with a constant index in place of one of its wildcards."""
    if deref is wildcard:
        return builder.child(deref.operands[0], index)
    parent = resolve_wildcard(builder, deref.operands[0], wildcard, index)
    return follow_deref(builder, parent, deref)
