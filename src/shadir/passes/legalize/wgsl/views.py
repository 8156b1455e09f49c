"""Views: how values of one type are kept in memory of another.

A pass that changes the type of a variable describes the change as a tree of views, and `retype`
rewrites every access by it. Values keep the type that they had, so no other code changes. This is
Tint's `std140` transform, made general.

    view        the code sees            memory holds
    Direct      T                        T
    Members     struct { a, b }          a struct whose members may be reordered, changed or shared
    Elements    array, matrix, vector    an array, whose elements may each be wrapped in a struct
    Spliced     vector, matrix           neighbouring members of the struct around it
    Transposed  row-major matrix         its transpose
    AtomicWord  scalar                   an integer that only atomics touch
    InWords     anything                 a row of 32-bit words; see `words`
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, TypeAlias

from shadir.formats.wgsl.layout import is_uniform
from shadir.formats.wgsl.refusal import NotExpressible
from shadir.formats.wgsl.shared_memory import Paths, paths_under, writes_to
from shadir.grammar import spv
from shadir.ir import decorations, ops, types
from shadir.ir.decorations import Decoration
from shadir.ir.derefs import constant_index, is_step, pointer_type, uses_of, wildcards
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import part_of, remove_access
from shadir.ir.edit.pointer_results import PAIR_OF_STORE, store_apart
from shadir.ir.edit.splitting import lower_copy
from shadir.ir.instructions import Instr
from shadir.ir.op import ATOMIC, PASS_THROUGH
from shadir.ir.types import ArrayType, MatrixType, Member, StructType, Type, without_layout
from shadir.ir.values import Value, Variable
from shadir.passes.legalize.wgsl.accessor import Accessor, Index

Deco = spv.Decoration
# A view, and the deref that its methods take.
Place: TypeAlias = tuple["View", Value]

# A longer array is converted by a loop, so that the code does not grow with it.
_MOST_UNROLLED: Final = 16


class View:
    """`type` is what the code sees, and `stored` what memory holds. By default it goes by parts."""

    def __init__(self, type: Type, stored: Type) -> None:
        self.type = type
        self.stored = stored

    def part(self, at: Accessor, deref: Value, index: Index) -> Place:
        raise NotImplementedError

    def load(self, at: Accessor, deref: Value) -> Value:
        builder, type = at.builder, self.type
        at.count_part()
        if not _is_long(type):
            parts = [self._load_part(at, deref, index) for index in range(type.length)]
            return (
                builder.emit(ops.CONSTRUCT, type, parts) if parts else builder.constants.null(type)
            )
        copy = builder.function.add_local(without_layout(type))
        with builder.loop(type.length) as index:
            part = self._load_part(at, deref, index)
            bare = builder.convert(ops.RELAYOUT, part, without_layout(part.type))
            builder.store(builder.element(copy, index), bare)
        return builder.convert(ops.RELAYOUT, builder.load(copy), type)

    def store(self, at: Accessor, deref: Value, value: Value) -> None:
        builder, type = at.builder, self.type
        at.count_part()
        if not _is_long(type):
            for number in range(type.length):
                view, part = self.part(at, deref, number)
                view.store(at, part, part_of(builder, value, (number,)))
            return
        copy = builder.function.add_local(without_layout(type))
        builder.store(copy, builder.convert(ops.RELAYOUT, value, copy.data_type))
        with builder.loop(type.length) as index:
            view, part = self.part(at, deref, index)
            bare = builder.load(builder.element(copy, index))
            view.store(at, part, builder.convert(ops.RELAYOUT, bare, view.type))

    def atomic(self, at: Accessor, deref: Value) -> Value:
        raise NotExpressible(f"atomic operation on {self.type!r}", at.access)

    def tail_length(self, at: Accessor, deref: Value, member: int) -> Value:
        """Of a block: the length of the runtime array that is this member."""
        raise NotImplementedError

    def length_from(self, at: Accessor, stored_length: Value) -> Value:
        """Of a runtime array: its length, given that of the array that is stored."""
        return stored_length

    def _load_part(self, at: Accessor, deref: Value, index: Index) -> Value:
        view, part = self.part(at, deref, index)
        return view.load(at, part)


def _is_long(type: Type) -> bool:
    return isinstance(type, ArrayType) and type.length > 1 and type.leaves > _MOST_UNROLLED


class Direct(View):
    def __init__(self, type: Type) -> None:
        super().__init__(type, type)

    def part(self, at: Accessor, deref: Value, index: Index) -> Place:
        part = at.child(deref, index)
        return Direct(pointer_type(part).pointee), part

    def load(self, at: Accessor, deref: Value) -> Value:
        return at.load(deref)

    def store(self, at: Accessor, deref: Value, value: Value) -> None:
        at.store(deref, value)


class Members(View):
    """`slots` has, for each member, its view and the stored member that holds it, if one does."""

    def __init__(self, type: Type, stored: Type, slots: list[tuple[View, int | None]]) -> None:
        super().__init__(type, stored)
        self._slots = slots

    def part(self, at: Accessor, deref: Value, index: Index) -> Place:
        assert isinstance(index, int)
        view, slot = self._slots[index]
        return view, deref if slot is None else at.child(deref, slot)

    def tail_length(self, at: Accessor, deref: Value, member: int) -> Value:
        view, slot = self._slots[member]
        assert slot is not None
        return view.length_from(at, at.builder.emit(ops.ARRAY_LENGTH, types.U32, [deref], (slot,)))


class Elements(View):
    """With `wrapper`, each element is the one member of that struct."""

    def __init__(self, type: Type, element: View, stride: int, wrapper: Type | None = None) -> None:
        held = wrapper or element.stored
        if isinstance(type, ArrayType) and type.spec_length is not None:
            super().__init__(type, ArrayType(held, 0, stride, type.spec_length))
        else:
            super().__init__(type, types.array(held, type.length, stride))
        self._element = element
        self._is_wrapped = wrapper is not None

    def part(self, at: Accessor, deref: Value, index: Index) -> Place:
        part = at.child(deref, index)
        return self._element, at.child(part, 0) if self._is_wrapped else part


class Spliced(View):
    """It takes the deref of the struct, and cannot be written. Its members start at `first`."""

    def __init__(self, type: Type, stride: int) -> None:
        super().__init__(type, type.element_type(0))
        self.stride = stride
        self.first = 0

    def part(self, at: Accessor, deref: Value, index: Index) -> Place:
        if isinstance(index, int):
            return Direct(self.stored), at.child(deref, self.first + index)
        return _Picked(self, index), deref


class _Picked(View):
    """A column or a component that no deref can name, and that is taken from the whole."""

    def __init__(self, whole: View, index: Index) -> None:
        super().__init__(whole.type.element_type(0), whole.stored)
        self._whole = whole
        self._index = index

    def part(self, at: Accessor, deref: Value, index: Index) -> Place:
        return _Picked(self, index), deref

    def load(self, at: Accessor, deref: Value) -> Value:
        builder, whole, index = at.builder, self._whole.load(at, deref), self._index
        if isinstance(index, int):
            return part_of(builder, whole, (index,))
        if whole.type.components:
            return builder.emit(ops.EXTRACT_DYNAMIC, self.type, [whole, index])
        picked = part_of(builder, whole, (0,))
        for number in range(1, whole.type.length):
            is_it = builder.alu(ops.IEQ, index, builder.constants.integer(index.type, number))
            picked = builder.select(is_it, part_of(builder, whole, (number,)), picked)
        return picked


class Transposed(View):
    def __init__(self, type: Type, rows: View) -> None:
        super().__init__(type, rows.stored)
        self.rows = rows

    def part(self, at: Accessor, deref: Value, index: Index) -> Place:
        return _Column(self.type.element_type(0), self.rows, index), deref

    def load(self, at: Accessor, deref: Value) -> Value:
        return at.builder.emit(ops.TRANSPOSE, self.type, [self.rows.load(at, deref)])

    def store(self, at: Accessor, deref: Value, value: Value) -> None:
        self.rows.store(at, deref, at.builder.emit(ops.TRANSPOSE, self.rows.type, [value]))


class _Column(View):
    def __init__(self, type: Type, rows: View, column: Index) -> None:
        super().__init__(type, rows.stored)
        self._rows = rows
        self._column = column

    def part(self, at: Accessor, deref: Value, index: Index) -> Place:
        row, stored = self._rows.part(at, deref, index)
        return row.part(at, stored, self._column)


def transpose_of(matrix: Type) -> Type:
    return types.matrix(types.vector(matrix.scalar, matrix.length), matrix.element_type(0).length)


class AtomicWord(View):
    def __init__(self, type: Type) -> None:
        super().__init__(type, type if type.kind == types.INT_KIND else types.U32)

    def load(self, at: Accessor, deref: Value) -> Value:
        return at.builder.convert(ops.BITCAST, at.relaxed(ops.ATOMIC_LOAD, deref), self.type)

    def store(self, at: Accessor, deref: Value, value: Value) -> None:
        at.relaxed(ops.ATOMIC_STORE, deref, at.builder.convert(ops.BITCAST, value, self.stored))

    def atomic(self, at: Accessor, deref: Value) -> Value:
        return at.atomic_on_bits(deref)


def stored_member(member: Member, view: View) -> Member:
    """A member that holds what a view stores. Whatever matrix is left is column-major."""
    if isinstance(view, Direct):
        return member
    found = decorations.without(member.decorations, Deco.RowMajor, Deco.ColMajor)
    if not isinstance(types.innermost(view.stored), MatrixType):
        found = decorations.without(found, Deco.MatrixStride)
    elif decorations.has(found, Deco.MatrixStride):
        found += (Decoration(Deco.ColMajor),)
    return Member(view.stored, member.name, found)


def struct_like(struct: Type, members: list[Member]) -> StructType:
    new = StructType(struct.name).define(members)
    new.decorations = struct.decorations
    return new


def along(
    type: Type,
    paths: Paths,
    at_end: Callable[[Type, Member | None], View],
    member: Member | None = None,
) -> View:
    """A view that changes a type only where some paths end."""
    if not paths:
        return Direct(type)
    if isinstance(type, ArrayType):
        return Elements(type, along(type.element, paths, at_end, member), type.stride)
    if not isinstance(type, StructType):
        return at_end(type, member)
    views = [
        along(each.type, paths_under(paths, index), at_end, each)
        for index, each in enumerate(type.members)
    ]
    pairs, stored = list(zip(type.members, views, strict=True)), type
    if any(view.stored is not each.type for each, view in pairs):
        stored = struct_like(type, [stored_member(each, view) for each, view in pairs])
    return Members(type, stored, [(view, index) for index, view in enumerate(views)])


def retype(variable: Variable, view: View, target: Variable | None = None) -> None:
    """Rewrite every access by a view, into the variable itself or else into `target`."""
    for deref, user in uses_of(variable):
        if user.op in (ops.STORE, ops.COPY) and writes_to(user, deref) and is_uniform(variable):
            raise NotExpressible("writable uniform buffer", user)
        if user.op is ops.COPY:
            _split_copy(user)
        elif user.op in PAIR_OF_STORE:
            store_apart(user)
    roots, target = variable.users(), target or variable
    target.retype(view.stored, target.mode)
    if variable.initializer is not None:
        # Only workgroup memory has one, and then it is null.
        target.initializer = roots[0].block.function.shader.constants.null(view.stored)
    for root in roots:
        _move(root, view, Builder.before(root).deref(target))


def _split_copy(copy: Instr) -> None:
    builder, (target, source) = Builder.before(copy), copy.operands[:2]
    if wildcards(target):
        lower_copy(builder, copy)
        return
    value = builder.convert(ops.RELAYOUT, builder.load(source), pointer_type(target).pointee)
    builder.store(target, value)
    remove_access(copy)


def _move(old: Instr, view: View, new: Value) -> None:
    if isinstance(view, Direct):
        old.replace_uses(new)
    for user in old.users():
        at = Accessor(user)
        if is_step(user):
            _move(user, *view.part(at, new, _index_of(user, view.type)))
            continue
        if user.op is ops.LOAD:
            user.replace_uses(view.load(at, new))
        elif user.op is ops.STORE and user.operands[1] is not old:
            view.store(at, new, user.operands[1])
        elif user.op.traits & ATOMIC:
            user.replace_uses(view.atomic(at, new))
        elif user.op is ops.ARRAY_LENGTH:
            length = view.tail_length(at, new, user.literals[0])
            user.replace_uses(at.builder.convert(ops.BITCAST, length, user.type))
        elif user.op.traits & PASS_THROUGH:
            raise NotExpressible(f"operation {user.op.name}", user)
        else:
            raise NotExpressible("pointer that is chosen, kept or passed", user)
        user.remove()
    old.remove()


def _index_of(step: Value, whole: Type) -> Index:
    """A constant that is out of bounds may name any element."""
    index = constant_index(step)
    if index is None:
        return step.operands[1]
    return max(0, min(index, whole.length - 1) if whole.length else index)
