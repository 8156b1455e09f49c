"""Constant variable folding: NIR's `nir_opt_large_constants`, part of LLVM's `globalopt`.

It finds the function and private variables whose only write is one constant, as initialiser or
stored whole. A read ahead of the store was undefined, so it may see the constant too. Loads by
constant indices become constants. What is left is a table indexed at run time: it becomes one
private variable with an initialiser, shared by all equal tables, so that no code has to fill it.
"""

from __future__ import annotations

from shadir.analysis.accesses import Accesses, has_part_access
from shadir.analysis.dominance import DOMINANCE
from shadir.grammar import spv
from shadir.ir import flags, ops
from shadir.ir.derefs import Path
from shadir.ir.edit.debug_values import describe_constants
from shadir.ir.edit.memory import (
    TEMPORARY_MODES,
    constant_path,
    delete_variable,
    remove_access,
    replace_load,
    retarget_derefs,
    without_deleted,
)
from shadir.ir.shader import Shader
from shadir.ir.values import Value, Variable
from shadir.passes.manager.definition import Modes
from shadir.passes.manager.registry import PASSES


class _ConstantVariables:
    def __init__(self, shader: Shader, modes: Modes) -> None:
        self.shader = shader
        self.modes = modes & TEMPORARY_MODES
        self.changed = False
        self._known: dict[Value, Variable] = {}
        self.folded: dict[Value, Value] = {}

    def visit(self, variable: Variable) -> None:
        if variable.mode not in self.modes or variable.decorations or not variable.use_count:
            return
        if has_part_access(variable, ops.STORE):
            return
        accesses = Accesses(variable)
        constant = _sole_constant(accesses)
        if constant is None or not accesses.are_ordinary():
            return
        for write in accesses.writes:
            remove_access(write)
            self.changed = True
        variable.initializer = self.folded[variable] = constant
        self._fold_loads(accesses, constant)
        if accesses.index_dynamically() and self.shader.memory_model != spv.MemoryModel.OpenCL:
            self._share(accesses, constant)

    def _fold_loads(self, accesses: Accesses, constant: Value) -> None:
        for read in accesses.reads:
            if read.op is not ops.LOAD:
                continue
            indices = constant_path(constant.type, Path(read.operands[0]).steps)
            if indices is not None:
                part = constant
                for index in indices:
                    part = self.shader.constants.element(part, index)
                replace_load(read, part)
                self.changed = True

    def _share(self, accesses: Accesses, constant: Value) -> None:
        variable, private = accesses.variable, spv.StorageClass.Private
        table = self._known.get(constant)
        if table is None and variable.mode == private:
            self._known[constant] = variable
            return
        if table is None:
            table = self.shader.add_variable(variable.data_type, private, variable.name)
            table.initializer, table.flags = constant, variable.flags
            self._known[constant] = table
        table.flags &= variable.flags | ~flags.RELAXED
        retarget_derefs(accesses.derefs, table)
        delete_variable(variable)
        self.changed = True


def _sole_constant(accesses: Accesses) -> Value | None:
    constant = accesses.variable.initializer
    for write in accesses.writes:
        value = write.operands[1]
        if write.operands[0].op is not ops.DEREF_VAR or not (constant is None or constant is value):
            return None
        constant = value
    return constant if constant is not None and constant.op is ops.CONSTANT else None


@PASSES.module_pass(
    "constant-variables",
    "Fold variables that hold one constant, and share tables of constants",
    options={"modes": TEMPORARY_MODES},
    keeps=[DOMINANCE],
)
def constant_variables(shader: Shader, modes: Modes) -> bool:
    folder = _ConstantVariables(shader, modes)
    for variable in shader.variables:
        folder.visit(variable)
    for function in shader.functions:
        for variable in function.locals:
            folder.visit(variable)
    if folder.changed:
        shader.variables = without_deleted(shader.variables)
        for function in shader.functions:
            function.locals = without_deleted(function.locals)
            if shader.debug_set:
                describe_constants(function, folder.folded)
    return folder.changed
