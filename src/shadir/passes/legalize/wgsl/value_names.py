"""Carries the names of local variables over to the SSA values that take their place."""

from __future__ import annotations

from shadir.analysis.naming import own_name
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.control import Param
from shadir.ir.instructions import Instr
from shadir.ir.shader import Shader
from shadir.ir.values import Value, Variable


class ValueNames:
    """Made ahead of the passes, which so never see the names and cannot depend on them."""

    def __init__(self, shader: Shader) -> None:
        self._stored: list[tuple[Value, str]] = []
        self._loaded: list[tuple[Value, str]] = []
        for variable in shader.variables:
            if variable.mode == spv.StorageClass.Private:
                self._record(variable)
        for function in shader.functions:
            for variable in function.locals:
                self._record(variable)

    def _record(self, variable: Variable) -> None:
        name = own_name(variable)
        for deref in variable.users() if name else []:
            for user in deref.users():
                if user.op is ops.STORE:
                    self._stored.append((user.operands[1], name))
                elif user.op is ops.LOAD:
                    self._loaded.append((user, name))

    def apply(self) -> None:
        """A load has become a value that was stored, or else a phi of several."""
        for value, name in self._stored:
            _name(value.latest(), name)
        for load, name in self._loaded:
            if isinstance(load.latest(), Param):
                _name(load.latest(), name)


def _name(value: Value, name: str) -> None:
    if isinstance(value, Instr) and not value.name:
        value.name = name
