"""Watches one variable in every invocation."""

from __future__ import annotations

import re
from typing import Final

import numpy as np

from shadir.analysis.interface import Interface
from shadir.analysis.resources import member_name
from shadir.errors import UsageError
from shadir.ir import ops, types
from shadir.ir.derefs import Path, member_of, pointer_type
from shadir.ir.instructions import Instr
from shadir.ir.types import PointerType, SequenceType, StructType, Type
from shadir.ir.values import Value
from shadir.run.debug import spelling
from shadir.run.interpreter.linearize import Step
from shadir.run.interpreter.probe import Probe
from shadir.run.layout import Layouts, host_dtype

_SELECTOR: Final = re.compile(r"\.(\w+)|\[([0-9]{1,9})\]")
_EXPRESSION: Final = re.compile(rf"([^.\[:]+)((?:{_SELECTOR.pattern})*)(?::(?P<line>[0-9]+))?")
_MAX_BYTES: Final = 1 << 30
_MAX_LISTED: Final = 20


class VariableWatch(Probe):
    """Keeps, in a row for each invocation, what the variable held when it was last used.

    `expression` is a name, any members and constant indices, and perhaps `:LINE`.
    """

    def __init__(self, expression: str, interface: Interface, layouts: Layouts, count: int) -> None:
        match = _EXPRESSION.fullmatch(expression)
        if match is None:
            raise UsageError(f"expected the like of t, hit.normal or t:12, not {expression!r}")
        self._pointers = _uses_of(interface, match[1], match["line"])
        whole = pointer_type(next(iter(self._pointers.values()))).pointee
        type, path = _select(whole, match[2], layouts, expression)
        start = layouts.position(whole, path)
        self._rows = slice(start, start + layouts.count(type))
        self.shape: tuple[int, ...] = ()
        while isinstance(type, SequenceType):
            self.shape, type = (*self.shape, layouts.length(type)), type.element
        if not type.kind & types.SCALAR_KINDS or 0 in self.shape:
            raise UsageError(f"{expression!r} is not a fixed set of numbers; name a part of it")
        dtype, scalars = host_dtype(type), self._rows.stop - start
        if count * scalars * dtype.itemsize > _MAX_BYTES:
            raise UsageError(f"{expression!r} would take over {_MAX_BYTES:,} bytes; name a part")
        self.values = np.zeros((count, scalars), dtype)
        self.unknown = np.ones((count, scalars), bool)

    def after_step(self, step: Step) -> None:
        instr, machine = step[3], self.machine
        if instr is not None and instr in self._pointers:
            value = self.load(instr, self._pointers[instr]).rows(self._rows).spread(machine.count)
            lanes = np.flatnonzero(machine.mask)
            rows = machine.first_invocation + lanes
            self.values[rows] = value.recast(self.values.dtype).data[:, lanes].T
            self.unknown[rows] = value.undefined[:, lanes].T


def _uses_of(interface: Interface, name: str, line: str | None) -> dict[Instr, Value]:
    """The loads and stores of the one variable that is meant, each with a pointer to all of it."""
    by_name: dict[str, dict[Value, dict[Instr, Value]]] = {}
    for instr in interface.instructions():
        if instr.op not in (ops.LOAD, ops.STORE, ops.COPY):
            continue
        if isinstance(instr.operands[0].type, PointerType) and line in (None, _line_number(instr)):
            path = Path(instr.operands[0])
            pointer, found = path.root, spelling.root_name(path.root)
            if not found and path.steps and path.steps[0].op is ops.DEREF_MEMBER:
                pointer, found = path.steps[0], member_of(path.steps[0]).name
            if found and not spelling.is_temporary(path):
                by_name.setdefault(found, {}).setdefault(path.variable or path.root, {})[instr] = (
                    pointer
                )
    variables = list(by_name.get(name, {}).values())
    if not variables:
        known = ", ".join(list(by_name)[:_MAX_LISTED]) + ", ..." * (len(by_name) > _MAX_LISTED)
        where = "the shader" if line is None else f"line {line}"
        raise UsageError(f"{where} uses no variable {name!r}; it uses: {known or 'none by name'}")
    if len(variables) > 1:
        choices = ", ".join(_choice(name, list(uses)[-1]) for uses in variables[:_MAX_LISTED])
        raise UsageError(f"several variables are named {name!r}; add a line, as in {choices}")
    return variables[0]


def _line_number(instr: Instr) -> str:
    return re.split("[: ]", spelling.line_of(instr).strip("'\""))[-1]


def _choice(name: str, use: Instr) -> str:
    return f"{name}:{_line_number(use)} ({spelling.function_name(use.block.function)})"


def _select(
    type: Type, selectors: str, layouts: Layouts, expression: str
) -> tuple[Type, tuple[int, ...]]:
    """The type of the part that some selectors name, and the indices that lead to it."""
    path = []
    for match in _SELECTOR.finditer(selectors):
        names: list[str] = []
        if isinstance(type, StructType):
            names = [member_name(type, index) for index in range(len(type.members))]
        elif type.kind == types.VECTOR_KIND:
            names = list("rgba" if match[1] in tuple("rgba") else "xyzw")
        if match[1] in names:
            index = names.index(match[1])
        else:
            index = int(match[2]) if match[2] and isinstance(type, SequenceType) else -1
        if not 0 <= index < layouts.length(type):
            raise UsageError(f"in {expression!r}, there is no {match[0]} in a {type!r}")
        type = type.element_type(index)
        path.append(index)
    return type, tuple(path)
