"""The whole translation of one module to WGSL, as the library and the commands run it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache

from shadir.formats.wgsl.writer import ModulePrinter
from shadir.ir.shader import Shader
from shadir.passes.manager.registry import GROUPS
from shadir.passes.manager.runner import Observer, Pipeline


def translate(
    shader: Shader,
    settings: Mapping[str, object],
    observers: Sequence[Observer] = (),
    debug: bool = False,
) -> ModulePrinter:
    """Legalise a shader in place and print it. `settings` are options of the passes."""
    _legalizer(tuple(settings.items())).run(shader, observers, debug)
    return ModulePrinter(shader)


@lru_cache(maxsize=16)
def _legalizer(settings: tuple[tuple[str, object], ...]) -> Pipeline:
    return Pipeline([GROUPS["legalize-wgsl"]], dict(settings))
