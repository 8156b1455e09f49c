"""Declares the variables that a resource is split into, and keeps their bindings apart."""

from __future__ import annotations

from typing import Final

from shadir.analysis.resources import DESCRIPTOR_MODES, binding_of
from shadir.analysis.stages import label
from shadir.errors import UsageError
from shadir.grammar import spv
from shadir.ir import decorations, flags
from shadir.ir.decorations import Decoration
from shadir.ir.shader import Shader
from shadir.ir.types import Type
from shadir.ir.values import Variable

_LARGEST_BINDING: Final = 0xFFFF_FFFF


class BindingAllocator:
    """Moves resources by a multiple of `step`, which the pass option named `option` gave."""

    def __init__(self, shader: Shader, option: str, step: int) -> None:
        if step < 1:
            raise UsageError(f"{option} is a number from 1 up, not {step}")
        self._shader, self._option, self._step = shader, option, step
        # For each place, a resource that is or goes there, and the binding that it came from.
        self._holders: dict[tuple[int, int], tuple[Variable, int]] = {}
        for each in shader.variables:
            if each.mode in DESCRIPTOR_MODES:
                place = binding_of(each)
                self._holders[place] = each, place[1]

    def reserve(self, variable: Variable, steps: int = 1) -> int:
        """The binding so many steps on. Resources that shared the old one may share it."""
        group, old = binding_of(variable)
        new = old + steps * self._step
        holder, origin = self._holders.setdefault((group, new), (variable, old))
        if origin != old or new > _LARGEST_BINDING:
            trouble = "is out of range" if origin == old else f"{label(holder)} needs too"
            raise UsageError(
                f"a part of {label(variable)} would go to set {group}, binding {new}, "
                f"which {trouble}; choose another {self._option}"
            )
        return new

    def add_part(self, whole: Variable, type: Type, suffix: str, steps: int = 1) -> Variable:
        """Declare a variable that is decorated as `whole` is, at a binding so many steps on."""
        part = self._shader.add_variable(type, whole.mode, whole.name and f"{whole.name}_{suffix}")
        part.flags, part.loc = whole.flags & flags.RELAXED, whole.loc
        part.decorations = with_binding(whole, self.reserve(whole, steps))
        return part


def with_binding(variable: Variable, binding: int) -> tuple[Decoration, ...]:
    kept = decorations.without(variable.decorations, spv.Decoration.Binding)
    return (*kept, Decoration(spv.Decoration.Binding, (binding,)))
