"""What the writer and its passes ask about shared memory: what writes it, and what is atomic."""

from __future__ import annotations

from typing import Final, TypeAlias

from shadir.formats.wgsl.layout import BUFFER_MODES, is_uniform
from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.derefs import is_step, uses_of
from shadir.ir.op import ATOMIC, WRITES, Op
from shadir.ir.shader import Shader
from shadir.ir.types import Type
from shadir.ir.values import Value, Variable

# Places in a type, each as `type_path` gives it.
Paths: TypeAlias = frozenset[tuple[int, ...]]
NO_PATHS: Final[Paths] = frozenset()

BUILT_INS: Final = {
    ops.ATOMIC_LOAD: "atomicLoad",
    ops.ATOMIC_STORE: "atomicStore",
    ops.ATOMIC_EXCHANGE: "atomicExchange",
    ops.ATOMIC_COMPARE_EXCHANGE: "atomicCompareExchangeWeak",
    ops.ATOMIC_INCREMENT: "atomicAdd",
    ops.ATOMIC_DECREMENT: "atomicSub",
    ops.ATOMIC_IADD: "atomicAdd",
    ops.ATOMIC_ISUB: "atomicSub",
    ops.ATOMIC_SMIN: "atomicMin",
    ops.ATOMIC_UMIN: "atomicMin",
    ops.ATOMIC_SMAX: "atomicMax",
    ops.ATOMIC_UMAX: "atomicMax",
    ops.ATOMIC_AND: "atomicAnd",
    ops.ATOMIC_OR: "atomicOr",
    ops.ATOMIC_XOR: "atomicXor",
}
# In WGSL the type says whether a minimum or a maximum is signed.
_LACKS: Final = {
    types.I32: (ops.ATOMIC_UMIN, ops.ATOMIC_UMAX),
    types.U32: (ops.ATOMIC_SMIN, ops.ATOMIC_SMAX),
}


def has_built_in(op: Op, type: Type) -> bool:
    return op in BUILT_INS and type in _LACKS and op not in _LACKS[type]


def values_of(atomic: Value) -> list[Value]:
    """Its operands after the pointer, the scope and the semantics."""
    return atomic.operands[4 if atomic.op is ops.ATOMIC_COMPARE_EXCHANGE else 3 :]


def is_shared(variable: Variable) -> bool:
    """Whether it is a storage buffer or workgroup memory, which other invocations may write."""
    if variable.mode in BUFFER_MODES:
        return not is_uniform(variable)
    return variable.mode == spv.StorageClass.Workgroup


def shared_variables(shader: Shader) -> list[Variable]:
    return [each for each in shader.variables if each.use_count and is_shared(each)]


def writes_to(access: Value, deref: Value) -> bool:
    if access.op is ops.COPY:
        return access.operands[0] is deref
    return access.op.traits & WRITES != 0 and access.op is not ops.ATOMIC_LOAD


def is_written(variable: Variable) -> bool:
    return any(writes_to(user, deref) for deref, user in uses_of(variable))


def type_path(deref: Value) -> tuple[int, ...]:
    """The members on the way from its variable. Elements are left out, as they share a type."""
    members = []
    while is_step(deref):
        if deref.op is ops.DEREF_MEMBER:
            members.append(deref.literals[0])
        deref = deref.operands[0]
    return tuple(reversed(members))


def paths_under(paths: Paths, member: int) -> Paths:
    return frozenset([path[1:] for path in paths if path[0] == member]) if paths else paths


def atomic_paths(variable: Variable) -> Paths:
    uses = uses_of(variable) if is_shared(variable) else []
    return frozenset([type_path(deref) for deref, user in uses if user.op.traits & ATOMIC])
