"""Dead variable elimination: NIR's `nir_remove_dead_variables`.

An unread function, private or workgroup variable goes with its stores, unless its address escapes.
Workgroup blocks alias one another, so one of those goes only if nothing accesses it. A resource
goes if no code uses it, unless `keep_bindings` is set.

Stage inputs and outputs, ray payloads and linked variables are seen from outside, and stay.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis import alias
from shadir.analysis.accesses import Accesses, has_part_access, is_exposed
from shadir.analysis.dominance import DOMINANCE
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.edit.memory import INTERNAL_MODES, delete_variable, remove_access, without_deleted
from shadir.ir.shader import Shader
from shadir.ir.values import Variable
from shadir.passes.manager.definition import Modes
from shadir.passes.manager.registry import PASSES

_RESOURCES: Final[Modes] = frozenset(
    [
        spv.StorageClass.UniformConstant,
        spv.StorageClass.Uniform,
        spv.StorageClass.StorageBuffer,
        spv.StorageClass.PushConstant,
        spv.StorageClass.AtomicCounter,
    ]
)


@PASSES.module_pass(
    "remove-dead-variables",
    "Remove variables that nothing reads, with their stores",
    options={"modes": INTERNAL_MODES | _RESOURCES, "keep_bindings": False},
    keeps=[DOMINANCE],
)
def remove_dead_variables(shader: Shader, modes: Modes, keep_bindings: bool) -> bool:
    changed = False
    for function in shader.functions:
        if _delete_dead(function.locals, modes, keep_bindings):
            function.locals = without_deleted(function.locals)
            changed = True
    if _delete_dead(shader.variables, modes, keep_bindings):
        shader.variables = without_deleted(shader.variables)
        changed = True
    return changed


def _delete_dead(variables: list[Variable], modes: Modes, keep_bindings: bool) -> bool:
    changed = False
    # Last first, since a variable is mostly copied to one that is declared later.
    for variable in reversed(variables):
        mode = variable.mode
        if mode in INTERNAL_MODES:
            dead = mode in modes and _drop_writes_if_unread(variable)
        else:
            removable = mode in _RESOURCES and mode in modes and not keep_bindings
            dead = removable and _drop_derefs_if_unused(variable)
        if dead:
            delete_variable(variable)
            changed = True
    return changed


def _drop_writes_if_unread(variable: Variable) -> bool:
    if alias.is_overlaid(variable):
        return variable.initializer is None and _drop_derefs_if_unused(variable)
    if has_part_access(variable, ops.LOAD):
        return False
    accesses = Accesses(variable)
    if accesses.reads or not accesses.are_ordinary():
        return False
    for write in accesses.writes:
        remove_access(write)
    _drop_derefs(accesses)
    return True


def _drop_derefs_if_unused(variable: Variable) -> bool:
    if is_exposed(variable) or _is_plainly_used(variable):
        return False
    accesses = Accesses(variable)
    if accesses.reads or accesses.writes or accesses.escapes:
        return False
    _drop_derefs(accesses)
    return True


def _is_plainly_used(variable: Variable) -> bool:
    """Whether the first chain from a variable ends in a use, which spares tracing the others."""
    users = variable.users()
    while users and users[0].op.is_deref:
        users = users[0].users()
    return bool(users)


def _drop_derefs(accesses: Accesses) -> None:
    for deref in reversed(accesses.derefs):
        if deref.op is not ops.REMOVED:
            deref.remove()
