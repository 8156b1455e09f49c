"""Fills in a result with WGSL, and with its description as a companion file."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from shadir.driver import Recipe, compile_module
from shadir.errors import UsageError
from shadir.formats.registry import WGSL, without_names
from shadir.ir.shader import Shader
from shadir.passes.legalize.wgsl.value_names import ValueNames
from shadir.passes.manager.observers import Timings
from shadir.passes.manager.runner import Observer
from shadir.webgpu import translate

if TYPE_CHECKING:
    from shadir.batch.optimizer import Result


def compile_to_wgsl(
    result: Result,
    form: bytes | str,
    recipe: Recipe,
    observers: Sequence[Observer] = (),
    timings: Timings | None = None,
    inspect: Callable[[Shader], object] = id,
) -> None:
    """As `compile_module`."""
    names: list[ValueNames] = []

    def remember_names(shader: Shader) -> None:
        inspect(shader)
        names.append(ValueNames(shader))

    def write(shader: Shader) -> bytes:
        write_result(result, shader, recipe, names[0], observers)
        return result.output

    warn = result.remarks.append
    compile_module(form, recipe, warn, observers, timings, WGSL, remember_names, write=write)


def write_result(
    result: Result,
    shader: Shader,
    recipe: Recipe,
    names: ValueNames | None = None,
    observers: Sequence[Observer] = (),
) -> None:
    """The shader is optimised already, and is legalised in place."""
    if recipe.preshader is not None:
        raise UsageError("WGSL cannot carry a preshader; write SPIR-V first, and translate that")
    if recipe.strips:
        shader, names = without_names(shader), None
    made = translate(shader, recipe.wgsl, observers, recipe.debug, names)
    result.output, result.companions = made.text.encode(), made.companions()
