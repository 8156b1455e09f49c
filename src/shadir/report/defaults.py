"""Sizes and values with every specialisation constant at its default."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from shadir.ir.layouts import Declared, Slots
from shadir.ir.shader import Shader
from shadir.ir.types import ArrayType

if TYPE_CHECKING:
    from shadir.run.interpreter.constants import Constants


class DefaultLayout(Declared):
    """The module's own layout, which here has a length for every array."""

    def __init__(self, shader: Shader) -> None:
        self._is_kernel = shader.is_kernel

    @cached_property
    def constants(self) -> Constants:
        # Few shaders need these, and they bring in NumPy.
        from shadir.run.interpreter.constants import Constants
        from shadir.run.opencl.constants import KernelConstants

        return (KernelConstants if self._is_kernel else Constants)({})

    def length(self, array: ArrayType) -> int:
        return array.length if array.spec_length is None else self.constants.layouts.length(array)


class DefaultSlots(Slots):
    def __init__(self, layout: DefaultLayout) -> None:
        self._layout = layout

    def length(self, array: ArrayType) -> int:
        return self._layout.length(array)
