"""Traces each component of a vector back to where it was computed, and gathers it again.

However a vector was put together from extracts, inserts, constructs and shuffles, it is a list of
`Component`s (NIR's `nir_scalar`). `gather` makes it in one instruction where SPIR-V has one:

    construct(v.x, v.y, v.z)        v, or a shuffle of it
    construct(v.x, v.y, v.z, 1.0)   construct(v, 1.0), or an insert if v has four components
    insert(u.x, insert(u.y, v))     shuffle(u, v)

An undefined component stays undefined. Any value would be legal, but shaders that forget to write
alpha get zero from most drivers, and would look different with a stray component there.
"""

from __future__ import annotations

from typing import Final

from shadir.ir import ops, types
from shadir.ir.constants import ConstantPool, is_known
from shadir.ir.edit.builder import Builder
from shadir.ir.flags import INVARIANT, PINNED
from shadir.ir.instructions import Instr
from shadir.ir.op import Op
from shadir.ir.typecheck import UNDEFINED_COMPONENT
from shadir.ir.types import VECTOR_KIND, Type
from shadir.ir.values import NO_LITERALS, Value

SCALAR: Final = -1

# Operands are simplified before their users, so chains are short. This bounds those that are not.
_MAX_CHAIN: Final = 16


class Component:
    """Component `index` of the vector `source`, or with `SCALAR` the source itself.

    `scalar` is a value that already holds the component alone, if one was met on the way.
    """

    def __init__(self, source: Value, index: int, scalar: Value | None) -> None:
        self.source = source
        self.index = index
        self.scalar = scalar

    @property
    def is_undefined(self) -> bool:
        return self.source.op is ops.UNDEF


def is_pinned(value: Value) -> bool:
    """Whether an instruction must be neither rewritten nor looked through."""
    return value.flags & PINNED != 0 or len(value.decorations) != 0


def may_reshape(value: Value) -> bool:
    """Whether a rewrite that depends on context, such as use counts, may touch an instruction."""
    return not is_pinned(value) and not value.flags & INVARIANT


def is_single_use(value: Value) -> bool:
    """An invariant value counts as shared, since it may be so in another shader."""
    return value.use_count == 1 and not value.flags & INVARIANT


def trace(constants: ConstantPool, value: Value, index: int) -> Component:
    """Where a component of a vector comes from, or with `SCALAR` where a scalar does."""
    scalar: Value | None = None
    for _ in range(_MAX_CHAIN):
        op = value.op
        if index == SCALAR:
            scalar = value
            if op is not ops.EXTRACT or is_pinned(value):
                break
            vector = value.operands[0]
            if vector.type.kind != VECTOR_KIND:
                break
            value, index = vector, value.literals[0]
        elif is_known(value):
            value, index = constants.element(value, index), SCALAR
        elif is_pinned(value):
            break
        elif op is ops.CONSTRUCT:
            for part in value.operands:
                if index < (part.type.length or 1):
                    value = part
                    break
                index -= part.type.length or 1
            if value.type.kind != VECTOR_KIND:
                index = SCALAR
        elif op is ops.SHUFFLE:
            index = value.literals[index]
            first, second = value.operands[0], value.operands[1]
            if index < first.type.length:
                value = first
            elif index < first.type.length + second.type.length:
                value, index = second, index - first.type.length
            else:
                value, index = constants.undef(value.type.scalar), SCALAR
        elif op is not ops.INSERT:
            break
        elif value.literals[0] == index:
            value, index = value.operands[0], SCALAR
        else:
            value = value.operands[1]
    return Component(value, index, value if index == SCALAR else scalar)


def trace_all(constants: ConstantPool, vector: Value) -> list[Component]:
    return [trace(constants, vector, index) for index in range(vector.type.length)]


class VectorBuild:
    """One instruction that gives a vector. A `mov` stands for its operand, at no cost."""

    def __init__(self, op: Op, operands: list[Value], literals: tuple[int, ...]) -> None:
        self.op = op
        self.operands = operands
        self.literals = literals

    def describes(self, instr: Instr) -> bool:
        same_op = instr.op is self.op and instr.literals == self.literals
        return same_op and instr.operands == self.operands

    def emit(self, builder: Builder, type: Type) -> Value:
        if self.op is ops.MOV:
            return self.operands[0]
        return builder.emit(self.op, type, self.operands, self.literals)


def gather(constants: ConstantPool, type: Type, comps: list[Component]) -> VectorBuild | None:
    """The best way to make a vector of these components in at most one instruction."""
    return (
        _as_constant(constants, type, comps)
        or _as_insert(type, comps)
        or _as_construct(comps, False)
        or as_shuffle(constants, type, comps)
        or _as_construct(comps, True)
    )


def _as_constant(constants: ConstantPool, type: Type, comps: list[Component]) -> VectorBuild | None:
    defined = False
    for comp in comps:
        if comp.index != SCALAR or not is_known(comp.source):
            return None
        defined = defined or not comp.is_undefined
    elements = [comp.source for comp in comps]
    value = constants.composite(type, elements) if defined else constants.undef(type)
    return VectorBuild(ops.MOV, [value], NO_LITERALS)


def _as_insert(type: Type, comps: list[Component]) -> VectorBuild | None:
    """A vector as it is, or with a scalar inserted."""
    base: Value | None = None
    edited = -1
    for position, comp in enumerate(comps):
        source = comp.source
        if comp.index == position and source.type is type and (base is None or base is source):
            base = source
        elif comp.index != SCALAR or edited >= 0:
            return None
        else:
            edited = position
    if base is None:
        return None
    if edited < 0:
        return VectorBuild(ops.MOV, [base], NO_LITERALS)
    return VectorBuild(ops.INSERT, [comps[edited].source, base], (edited,))


def whole_vector_at(comps: list[Component], start: int) -> bool:
    """Whether the components from `start` on begin with all of one vector, in order."""
    source = comps[start].source
    if comps[start].index != 0 or start + source.type.length > len(comps):
        return False
    for index in range(1, source.type.length):
        comp = comps[start + index]
        if comp.source is not source or comp.index != index:
            return False
    return True


def _as_construct(comps: list[Component], with_extracts: bool) -> VectorBuild | None:
    parts: list[Value] = []
    position = 0
    while position < len(comps):
        comp = comps[position]
        if whole_vector_at(comps, position):
            parts.append(comp.source)
            position += comp.source.type.length
        elif comp.scalar is not None and (with_extracts or comp.index == SCALAR):
            parts.append(comp.scalar)
            position += 1
        else:
            return None
    return VectorBuild(ops.CONSTRUCT, parts, NO_LITERALS)


def as_shuffle(constants: ConstantPool, type: Type, comps: list[Component]) -> VectorBuild | None:
    """Components of two vectors, or of one vector and some constants."""
    sources: list[Value] = []
    known: list[Value] = []
    for comp in comps:
        source = comp.source
        if comp.index != SCALAR:
            if source not in sources:
                sources.append(source)
        elif not is_known(source):
            return None
        elif not comp.is_undefined and source not in known:
            known.append(source)
    if not sources or len(sources) > (1 if known else 2) or len(known) > 4:
        return None
    first, second = sources[0], sources[-1]
    if known:
        elements = known * 2 if len(known) == 1 else known
        second = constants.composite(types.vector(type.scalar, len(elements)), elements)
    picks = []
    for comp in comps:
        if comp.is_undefined:
            picks.append(UNDEFINED_COMPONENT)
        elif comp.index == SCALAR:
            picks.append(first.type.length + known.index(comp.source))
        else:
            picks.append(comp.index if comp.source is first else first.type.length + comp.index)
    return VectorBuild(ops.SHUFFLE, [first, second], tuple(picks))
