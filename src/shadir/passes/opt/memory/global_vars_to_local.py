"""Localisation of private variables: NIR's `nir_lower_global_vars_to_local`.

A private variable starts afresh in each invocation, and a local in each call. The two are the same
where an invocation uses the variable in one function only, and runs that function at most once.
Entry points that share a variable share only its name, so each gets a local of its own.

A variable stays if a pointer into it escapes, since the pointer's type would change. So does a
table of constants that is indexed dynamically, which gains nothing from being a local.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.accesses import Accesses, is_exposed
from shadir.analysis.call_graph import root_functions
from shadir.analysis.dominance import DOMINANCE
from shadir.grammar import spv
from shadir.ir import decorations, ops
from shadir.ir.edit.debug_values import declare_as_local
from shadir.ir.edit.memory import delete_variable, retarget_derefs, without_deleted
from shadir.ir.instructions import Block, Instr
from shadir.ir.shader import Function, Shader
from shadir.ir.values import Variable
from shadir.passes.manager.registry import PASSES

# What can keep a variable private. `shadir explain` puts each into words.
UNUSED: Final = "unused"
EXPOSED: Final = "exposed"
RUNS_AGAIN: Final = "runs again"
SHARED: Final = "shared"
ESCAPES: Final = "escapes"
TABLE: Final = "table"


class Callers:
    """Finds the entry point under which a function runs, if it runs there alone and once."""

    def __init__(self, shader: Shader) -> None:
        self._entries: dict[Function, Function | None] = dict.fromkeys(root_functions(shader))
        for entry in shader.entry_points:
            function = entry.function
            linked = decorations.has(function.decorations, spv.Decoration.LinkageAttributes)
            if not function.use_count and not linked:
                self._entries[function] = function

    def sole_entry(self, function: Function) -> Function | None:
        chain = []
        caller: Function | None = function
        while caller is not None and caller not in self._entries:
            self._entries[caller] = None
            chain.append(caller)
            caller = _sole_caller(caller)
        entry = None if caller is None else self._entries[caller]
        for each in chain:
            self._entries[each] = entry
        return entry


def _sole_caller(function: Function) -> Function | None:
    """The caller of a function that has one call, outside any loop."""
    if function.use_count != 1:
        return None
    block: Block = function.users()[0].block
    while block.parent is not None:
        if block.parent.op is ops.LOOP:
            return None
        block = block.parent.block
    return block.body_of


@PASSES.module_pass(
    "lower-global-vars-to-local",
    "Turn private variables that one function uses into its locals",
    keeps=[DOMINANCE],
)
def lower_global_vars_to_local(shader: Shader) -> bool:
    privates = [each for each in shader.variables if each.mode == spv.StorageClass.Private]
    if not privates:
        return False
    callers = Callers(shader)
    changed = False
    for variable in privates:
        if not obstacle_in_users(variable, callers):
            accesses = Accesses(variable)
            if not obstacle_in_accesses(accesses):
                _move(accesses)
                changed = True
    if changed:
        shader.variables = without_deleted(shader.variables)
    return changed


def obstacle_in_users(variable: Variable, callers: Callers) -> str:
    if not variable.use_count:
        return UNUSED
    if is_exposed(variable) or decorations.has(variable.decorations, spv.Decoration.BuiltIn):
        return EXPOSED
    users: dict[Function, Function] = {}
    for deref in variable.users():
        function = deref.block.function
        entry = callers.sole_entry(function)
        if entry is None:
            return RUNS_AGAIN
        if users.setdefault(entry, function) is not function:
            return SHARED
    return ""


def obstacle_in_accesses(accesses: Accesses) -> str:
    if accesses.escapes:
        return ESCAPES
    if accesses.writes or accesses.variable.initializer is None:
        return ""
    return TABLE if accesses.index_dynamically() else ""


def _move(accesses: Accesses) -> None:
    variable = accesses.variable
    by_function: dict[Function, list[Instr]] = {}
    for deref in accesses.derefs:
        by_function.setdefault(deref.block.function, []).append(deref)
    for function, derefs in by_function.items():
        local = function.add_local(variable.data_type, variable.name)
        local.flags = variable.flags
        local.decorations = variable.decorations
        local.initializer = variable.initializer
        retarget_derefs(derefs, local)
        if function.shader.debug_set:
            declare_as_local(function, variable, local)
    delete_variable(variable)
