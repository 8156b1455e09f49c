"""Fills in a result with WGSL, and with its description as a companion file."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from shadir.driver import Recipe, compile_module
from shadir.errors import UsageError
from shadir.files import shown
from shadir.formats.registry import WGSL, without_names
from shadir.grammar import spv
from shadir.ir.shader import Shader
from shadir.passes.legalize.wgsl.value_names import ValueNames
from shadir.passes.manager.observers import Timings
from shadir.passes.manager.runner import Observer
from shadir.webgpu import WgslTranslation, translate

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
        _write(result, shader, recipe, recipe.wgsl, names[0], observers)
        return result.output

    warn = result.remarks.append
    compile_module(form, recipe, warn, observers, timings, WGSL, remember_names, write=write)


def write_stages(results: list[Result], shaders: list[Shader], recipe: Recipe) -> None:
    """For one shader, or a linked pipeline. Its vertex outputs follow its fragment inputs."""
    settings = dict(recipe.wgsl)
    pairs = zip(results, shaders, strict=True)
    for result, shader in sorted(pairs, key=lambda pair: not _is_fragment_shader(pair[1])):
        made = _write(result, shader, recipe, settings)
        for entry in made.description["entryPoints"]:
            if entry["varyings"]:
                settings["varyings"] = entry["varyings"]


def _is_fragment_shader(shader: Shader) -> bool:
    return any(entry.model == spv.ExecutionModel.Fragment for entry in shader.entry_points)


def _write(
    result: Result,
    shader: Shader,
    recipe: Recipe,
    settings: Mapping[str, object],
    names: ValueNames | None = None,
    observers: Sequence[Observer] = (),
) -> WgslTranslation:
    """The shader is optimised already, and is legalised in place."""
    if recipe.preshader is not None:
        raise UsageError("WGSL cannot carry a preshader; write SPIR-V first, and translate that")
    if recipe.strips:
        shader, names = without_names(shader), None
    made = translate(shader, settings, observers, recipe.debug, names)
    result.output, result.companions = made.text.encode(), made.companions()
    for each in made.description["fixedConstants"]:
        name = shown(each["sourceName"] or str(each["id"]))
        result.remarks.append(
            f"the specialisation constant {name} cannot be an override, so it is fixed at"
            f" {each['value']}; --spec gives it another value"
        )
    return made
