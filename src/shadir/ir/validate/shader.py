"""Checks every rule that passes rely on. It shares no code with the analyses that it guards."""

from __future__ import annotations

from shadir.grammar import spv
from shadir.ir import InvalidIR, ops, types
from shadir.ir.instructions import Instr
from shadir.ir.inventory import defined_in
from shadir.ir.limits import compiling
from shadir.ir.placement import REMARKS, is_commentary, is_variable, misplaced_in_graphs
from shadir.ir.shader import Function, Shader
from shadir.ir.validate.code import CodeValidator, require
from shadir.ir.values import Value, Variable, holds_data

__all__ = ["InvalidIR", "validate", "validate_new"]


def validate(shader: Shader) -> None:
    """Raise `InvalidIR` at the first broken rule. The shader is left as it was."""
    with compiling():
        validator = _ShaderValidator(shader)
        validator.run()
        validator.check_use_lists()


def validate_new(shader: Shader) -> None:
    """As `validate`, for a shader that was built and never edited, so has sound use lists."""
    _ShaderValidator(shader).run()


class _ShaderValidator:
    def __init__(self, shader: Shader) -> None:
        self.shader = shader
        self.globals: set[Value] = set()
        # The instructions that use each value, once for each use.
        self.uses: dict[Value, list[Instr]] = {}

    def run(self) -> None:
        shader = self.shader
        listed: list[Value] = [*shader.variables, *shader.functions]
        for value in listed:
            require(value not in self.globals, value, "it is listed twice")
            self.globals.add(value)
        for variable in shader.variables:
            self._variable(variable, False)
        for declaration in shader.declarations:
            for operand in declaration.operands:
                self._global_operand(declaration, operand)
        fault = misplaced_in_graphs(shader.declarations)
        if fault is not None:
            raise InvalidIR(fault[0], fault[1])
        for declaration in shader.debug:
            op = declaration.op
            fits = is_commentary(op) if op.extended_set else op.opcode in REMARKS
            require(fits, declaration, f"{op.name} is no debug information")
        for entry in shader.entry_points:
            function = entry.function
            require(function in self.globals, function, "an entry point's function is gone")
            require(not function.is_imported, function, "an entry point needs a body")
            for value in entry.interface:
                require(is_variable(value), value, "an interface lists variables")
        for function in shader.functions:
            self._function(function)

    def check_use_lists(self) -> None:
        listed: list[Value] = [*self.shader.variables, *self.shader.functions]
        for function in self.shader.functions:
            listed += defined_in(function)
        for value in listed:
            uses = self.uses.get(value, [])
            if value.use_count != len(uses):
                raise InvalidIR(value, f"it counts {value.use_count} uses but has {len(uses)}")
            require(set(value.users()) == set(uses), value, "its list of users is wrong")

    def _variable(self, variable: Variable, is_local: bool) -> None:
        pointer, initializer = variable.type, variable.initializer
        require(
            isinstance(pointer, types.PointerType)
            and pointer.pointee is variable.data_type
            and pointer.mode == variable.mode,
            variable,
            "its type is not a pointer to its data in its mode",
        )
        has_local_mode = variable.mode == spv.StorageClass.Function
        require(has_local_mode == is_local, variable, "locals, and only they, have mode Function")
        if initializer is not None:
            fits = initializer.type is variable.data_type and holds_data(initializer)
            require(fits, variable, "its initialiser is of another type")
            self._global_operand(variable, initializer)
        for decoration in variable.decorations:
            for id in decoration.ids:
                self._global_operand(variable, id)

    def _global_operand(self, owner: Value, operand: Value) -> None:
        known = not operand.tracked or operand in self.globals
        require(known, owner, "it refers to something that is not a global of this shader")

    def _function(self, function: Function) -> None:
        require(function.op is ops.FUNCTION, function, "it was removed but is still listed")
        require(function.shader is self.shader, function, "it belongs to another shader")
        for variable in function.locals:
            self._variable(variable, True)
        CodeValidator(function, self.globals, self.uses).run()
