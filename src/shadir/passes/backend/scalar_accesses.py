"""Takes all that code does with a variable apart, into accesses of single scalars and vectors."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from math import prod
from typing import Final

from shadir.ir import flags, ops
from shadir.ir.derefs import Path, pointer_type, uses_of, wildcard_length, wildcards
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import (
    delete_variable,
    remove_access,
    remove_dead_derefs,
    without_deleted,
)
from shadir.ir.edit.pointer_results import PAIR_OF_STORE, store_apart
from shadir.ir.edit.splitting import lower_copy, split_access
from shadir.ir.instructions import Instr
from shadir.ir.op import Op
from shadir.ir.shader import Shader
from shadir.ir.types import AGGREGATE_KINDS, ArrayType, StructType, Type
from shadir.ir.values import Value, Variable

# A variable that one instruction reads or writes more of than this is left as it is.
MAX_LEAVES: Final = 1 << 14


def can_split(variable: Variable, others: Collection[Op] = ()) -> bool:
    """Whether `split` would leave nothing but loads and stores of leaves, and `others`."""
    return all(_can_split(deref, user, others) for deref, user in uses_of(variable))


def _can_split(deref: Instr, user: Instr, others: Collection[Op]) -> bool:
    op, type = user.op, pointer_type(deref).pointee
    if user.decorations and op is not ops.STORE:
        return False
    if op is ops.COPY:
        leaves = type.leaves * prod(map(wildcard_length, wildcards(deref)))
        return not user.flags & flags.PINNED and is_fixed(type) and 0 < leaves <= MAX_LEAVES
    if op is ops.LOAD or op is ops.STORE:
        return deref not in user.operands[1:] and type.leaves <= MAX_LEAVES and is_fixed(type)
    return op in PAIR_OF_STORE or op in others


def is_fixed(type: Type) -> bool:
    """Whether a type is data, with no array whose length is left open."""
    seen, waiting = {type}, [type]
    for each in waiting:
        if isinstance(each, ArrayType) and not each.length:
            return False
        parts = [each.element] if isinstance(each, ArrayType) else []
        parts += [member.type for member in each.members] if isinstance(each, StructType) else []
        waiting += [part for part in dict.fromkeys(parts) if part not in seen]
        seen.update(parts)
    return type.plain


def split(variable: Variable) -> list[Instr]:
    """Split the accesses to a variable, and list them. The deref is the first operand of each."""
    for _, user in uses_of(variable):
        if user.op is ops.COPY:
            lower_copy(Builder.before(user), user)
        elif user.op in PAIR_OF_STORE:
            store_apart(user)
    for _, user in uses_of(variable):
        if user.op is ops.LOAD or user.op is ops.STORE:
            split_access(user, lambda at: pointer_type(at).pointee.kind & AGGREGATE_KINDS != 0)
    return [user for _, user in uses_of(variable)]


def replace(access: Instr, value: Value | None) -> None:
    """Remove an access with the derefs that only it used. Its users take `value`."""
    if value is not None and access.use_count:
        access.replace_uses(value)
    remove_access(access)


def non_uniform(path: Path) -> int:
    """The flag, if any step or index of a chain has it."""
    bits = 0
    for step in path.steps:
        bits |= step.flags | (step.operands[1].flags if step.op is ops.DEREF_ELEMENT else 0)
    return bits & flags.NON_UNIFORM


def owned_variables(shader: Shader) -> Iterator[list[Variable]]:
    """The list of globals, then each function's list of locals."""
    yield shader.variables
    for function in shader.functions:
        yield function.locals


def remove_variables(
    shader: Shader, doomed: list[Variable], lists: Iterable[list[Variable]]
) -> None:
    """Take variables that nothing reads or writes any more off the lists that hold them."""
    for variable in doomed:
        remove_dead_derefs(variable)
        delete_variable(variable)
    for owned in lists:
        owned[:] = without_deleted(owned)
    for entry in shader.entry_points:
        entry.interface = [each for each in entry.interface if each.op is not ops.REMOVED]
