"""Splits and moves the accesses to a variable, so that a pass can treat each part alone."""

from __future__ import annotations

from shadir.analysis.accesses import MAX_PAIRS
from shadir.analysis.stages import label
from shadir.errors import UnsupportedError
from shadir.ir import flags, intrinsics, ops
from shadir.ir.derefs import Path, derefs_of, is_step, pointer_type, uses_of
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import follow_deref, remove_unused_derefs
from shadir.ir.edit.splitting import lower_copy, split_access
from shadir.ir.instructions import Instr
from shadir.ir.values import Value, Variable


def lower_copies(variable: Variable) -> None:
    """Turn the copies from and to a variable into loads and stores."""
    for _, access in uses_of(variable):
        if access.op is ops.COPY:
            lower_copy(Builder.replacing(access), access)


def can_split_accesses(variable: Variable, depth: int) -> bool:
    """Whether every use of an aggregate above that depth is a load, a store or a copy."""
    above = [user for deref, user in uses_of(variable) if _depth_of(deref) < depth]
    return not variable.flags & flags.PINNED and all(map(_can_split_access, above))


def _depth_of(deref: Value) -> int:
    return len(Path(deref).steps)


def _can_split_access(access: Instr) -> bool:
    if access.op not in (ops.LOAD, ops.STORE, ops.COPY) or access.decorations:
        return False
    type = pointer_type(access.operands[0]).pointee
    return type.plain and type.length > 0 and type.leaves <= MAX_PAIRS


def split_accesses(variable: Variable, depth: int) -> list[Instr]:
    """Split aggregate accesses down to `depth` steps below a variable. Returns those derefs."""
    if not can_split_accesses(variable, depth):
        raise untraceable(variable)
    lower_copies(variable)
    for deref, access in uses_of(variable):
        if _depth_of(deref) < depth:
            split_access(access, lambda part: _depth_of(part) < depth)
    derefs = {deref: _depth_of(deref) for deref in derefs_of(variable)}
    for deref in derefs:
        if derefs[deref] < depth:
            remove_unused_derefs(deref)
    return [deref for deref in derefs if derefs[deref] == depth]


def move_deref(old: Instr, new: Value) -> None:
    """Move a deref's users to another of the same data type, which may be in another mode."""
    parent = old.operands[0]
    if new.type is not old.type:
        for user in old.users():
            if is_step(user):
                move_deref(user, follow_deref(Builder.replacing(user), new, user))
    if old.op is not ops.REMOVED:
        old.replace_with(new)
        remove_unused_derefs(parent)


def untraceable(variable: Variable) -> UnsupportedError:
    for _, user in uses_of(variable):
        if user.op in intrinsics.FORMS:
            earlier = intrinsics.FORMS[user.op].made_by
            return UnsupportedError(f"{label(variable)} is lowered already; run {earlier} later")
    return UnsupportedError(f"a pointer to {label(variable)} goes where the pass cannot follow it")
