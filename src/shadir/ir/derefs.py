"""Deref chains, as in NIR: SPIR-V's access chains, with one instruction for each index.

Any value of pointer type can start a chain: a `deref_var`, a cast, a parameter, a loaded pointer.
"""

from __future__ import annotations

from shadir.ir import decorations, ops
from shadir.ir.instructions import Instr
from shadir.ir.types import Member, PointerType, StructType
from shadir.ir.values import Constant, Value, Variable


def pointer_type(deref: Value) -> PointerType:
    type = deref.type
    assert isinstance(type, PointerType)
    return type


def is_step(deref: Value) -> bool:
    """Whether a deref names a part of its parent, rather than starting a chain."""
    op = deref.op
    return op is ops.DEREF_MEMBER or op is ops.DEREF_ELEMENT or op is ops.DEREF_WILDCARD


def constant_index(step: Value) -> int | None:
    """The index of a member, or of an element if it is constant. Indices are signed."""
    if step.op is ops.DEREF_MEMBER:
        return step.literals[0]
    if step.op is ops.DEREF_ELEMENT:
        index = step.operands[1]
        if isinstance(index, Constant):
            return index.signed
    return None


def member_of(step: Value) -> Member:
    """The member that a `deref_member` names."""
    struct = pointer_type(step.operands[0]).pointee
    assert isinstance(struct, StructType)
    return struct.members[step.literals[0]]


def is_decorated(deref: Value, kind: int) -> bool:
    """Whether the variable that a chain starts at, or a member on the way, has a decoration."""
    while deref.op.is_deref:
        if deref.op is ops.DEREF_MEMBER and decorations.has(member_of(deref).decorations, kind):
            return True
        deref = deref.operands[0]
        if decorations.has(deref.decorations, kind):
            return True
    return False


def root_of(deref: Value) -> Value:
    while is_step(deref):
        deref = deref.operands[0]
    return deref


def variable_of(deref: Value) -> Variable | None:
    """The variable that a deref is a part of, if its chain starts at one."""
    root = root_of(deref)
    if root.op is not ops.DEREF_VAR:
        return None
    variable = root.operands[0]
    assert isinstance(variable, Variable)
    return variable


def derefs_of(variable: Variable) -> list[Instr]:
    """Every deref of a variable, each after its parent."""
    derefs = variable.users()
    for deref in derefs:
        derefs += [user for user in deref.users() if is_step(user)]
    return derefs


def uses_of(variable: Variable) -> list[tuple[Instr, Instr]]:
    """Each deref of a variable with each of its users, but for the steps that lead further."""
    derefs = derefs_of(variable)
    return [(deref, user) for deref in derefs for user in deref.users() if not is_step(user)]


def wildcards(deref: Value) -> list[Value]:
    """The wildcards of a chain, from its root on."""
    found: list[Value] = []
    while is_step(deref):
        if deref.op is ops.DEREF_WILDCARD:
            found.insert(0, deref)
        deref = deref.operands[0]
    return found


class Path:
    """A chain listed from its root (`nir_deref_path`). Casts and pointer arithmetic are roots."""

    def __init__(self, deref: Value) -> None:
        self.deref = deref
        self.steps: list[Value] = []
        while is_step(deref):
            self.steps.append(deref)
            deref = deref.operands[0]
        self.steps.reverse()
        self.root = deref
        self.variable = variable_of(deref)
        self.mode = pointer_type(deref).mode


def wildcard_length(wildcard: Value) -> int:
    return pointer_type(wildcard.operands[0]).pointee.length
