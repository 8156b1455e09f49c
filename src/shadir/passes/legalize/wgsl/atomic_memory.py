"""Atomic type inference, as in Tint's and naga's SPIR-V readers, for WGSL's `atomic<T>`.

There a place is atomic by its type, and nothing but an atomic may touch it. So wherever an atomic
reaches a member, or any element of an array, every load and store of it becomes atomic too, and
accesses to what holds it are split. Volatile scalars are treated alike. A float becomes a word.
What WGSL lacks (float arithmetic, a signed minimum of an unsigned word) becomes a compare-exchange
loop. Memory that nothing writes needs no atomics, and its atomic loads become plain ones.
"""

from __future__ import annotations

from shadir.analysis import alias
from shadir.formats.wgsl.refusal import NotExpressible
from shadir.formats.wgsl.shared_memory import (
    has_built_in,
    is_written,
    shared_variables,
    type_path,
)
from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.derefs import is_step, pointer_type, uses_of
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Instr
from shadir.ir.op import ATOMIC
from shadir.ir.shader import Shader
from shadir.ir.values import Value, Variable
from shadir.passes.legalize.wgsl.views import AtomicWord, along, retype
from shadir.passes.manager.registry import PASSES


@PASSES.module_pass(
    "isolate-atomic-memory",
    "Make every access atomic where any is, and keep only the atomics that WGSL has",
    follow_up=["simplify", "dce"],
    settles=True,
)
def isolate_atomic_memory(shader: Shader) -> bool:
    changed = False
    for variable in shared_variables(shader):
        changed |= _isolate(variable)
    return changed


def _isolate(variable: Variable) -> bool:
    uses = uses_of(variable)
    atomics = [(deref, user) for deref, user in uses if _must_be_atomic(deref, user)]
    if not atomics:
        return False
    if not is_written(variable):
        loads = [user for _, user in atomics if user.op is ops.ATOMIC_LOAD]
        for load in loads:
            load.replace_with(Builder.before(load).load(load.operands[0]))
        return bool(loads)
    for deref, user in atomics:
        type = pointer_type(deref).pointee
        if type.components != 1 or type.width != types.U32.width:
            raise NotExpressible(f"atomic operation on {type!r}", user)
        if _is_component(deref):
            raise NotExpressible("atomic operation on a component of a vector", user)
    paths = frozenset([type_path(deref) for deref, _ in atomics])
    holders = {path[:length] for path in paths for length in range(len(path) + 1)}
    if all(_may_stay(deref, user) for deref, user in uses if type_path(deref) in holders):
        return False
    retype(variable, along(variable.data_type, paths, lambda type, _: AtomicWord(type)))
    return True


def _must_be_atomic(deref: Value, access: Instr) -> bool:
    if access.op is not ops.LOAD:
        return access.op.traits & ATOMIC != 0
    if access.type.components != 1 or access.type.width != types.U32.width:
        return False
    is_volatile = any(mask & spv.MemoryAccess.Volatile for mask in access.literals[:1])
    return (is_volatile or alias.qualifiers(deref) & alias.VOLATILE != 0) and not _is_component(
        deref
    )


def _is_component(deref: Value) -> bool:
    return is_step(deref) and pointer_type(deref.operands[0]).pointee.kind == types.VECTOR_KIND


def _may_stay(deref: Value, access: Instr) -> bool:
    return access.op is ops.ARRAY_LENGTH or has_built_in(access.op, pointer_type(deref).pointee)
