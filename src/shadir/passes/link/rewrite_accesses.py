"""Rewrites the accesses to a varying, given where each of its components has moved."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from shadir.ir import ops
from shadir.ir.derefs import pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import deref_at, part_of, remove_access
from shadir.ir.instructions import Instr
from shadir.ir.types import Type, scalar_paths
from shadir.ir.values import Value, Variable
from shadir.passes.link.varying_accesses import VaryingAccess
from shadir.passes.link.varyings import Indices, LeafComponent, Varying


class ComponentRef(NamedTuple):
    """A component of a scalar or vector, which is a variable or at a path within one."""

    variable: Variable
    path: Indices
    number: int


# Where a component has moved, or the constant that it holds, or None if nothing needs it.
Remapping = Callable[[LeafComponent], ComponentRef | Value | None]


def rewrite_read(varying: Varying, read: VaryingAccess, remapping: Remapping) -> None:
    instr, source = read.instr, read.source
    builder = Builder.replacing(instr)
    fetched: dict[tuple[Variable, Indices], Instr] = {}

    def scalar(component: LeafComponent) -> Value:
        ref = remapping(component)
        if not isinstance(ref, ComponentRef):
            return ref or builder.constants.undef(component.leaf.type.scalar)
        holder = ref.variable, ref.path
        if holder not in fetched:
            deref = _deref(builder, ref, read.vertex)
            type = pointer_type(deref).pointee
            fetched[holder] = builder.emit(source.op, type, [deref, *source.operands[1:]])
        whole = fetched[holder]
        return whole if whole.type.components == 1 else builder.extract(whole, ref.number)

    scalars = [scalar(component) for component in varying.components_at(read.path)]
    instr.replace_uses(_assemble(builder, instr.type, iter(scalars)))
    _remove_read(instr)


def _remove_read(read: Value) -> None:
    """Remove an unused read, and the load and derefs that only it needed."""
    while isinstance(read, Instr) and not read.use_count and read.op is not ops.REMOVED:
        whole = read.operands[0] if read.op is ops.EXTRACT else read
        remove_access(read)
        read = whole


def rewrite_write(varying: Varying, write: VaryingAccess, remapping: Remapping) -> None:
    store = write.instr
    builder = Builder.replacing(store)
    paths = scalar_paths(store.operands[1].type)
    targets: dict[tuple[Variable, Indices], dict[int, Indices]] = {}
    for component, path in zip(varying.components_at(write.path), paths, strict=True):
        ref = remapping(component)
        if isinstance(ref, ComponentRef):
            targets.setdefault((ref.variable, ref.path), {})[ref.number] = path
    for (variable, holder), parts in targets.items():
        deref = _deref(builder, ComponentRef(variable, holder, 0), write.vertex)
        scalars = {n: part_of(builder, store.operands[1], parts[n]) for n in sorted(parts)}
        type = pointer_type(deref).pointee
        if len(scalars) == type.components:
            builder.store(deref, _assemble(builder, type, iter(scalars.values())))
        else:
            for number, scalar in scalars.items():
                builder.store(builder.child(deref, number), scalar)
    store.remove()


def _deref(builder: Builder, ref: ComponentRef, vertex: Value | None) -> Value:
    deref = builder.deref(ref.variable)
    if vertex is not None:
        deref = builder.element(deref, vertex.latest())
    return deref_at(builder, deref, ref.path)


def _assemble(builder: Builder, type: Type, scalars: Iterator[Value]) -> Value:
    if type.components == 1:
        return next(scalars)
    parts = [_assemble(builder, type.element_type(index), scalars) for index in range(type.length)]
    return builder.construct(*parts, type=type)
