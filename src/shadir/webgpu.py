"""The whole translation of one module to WGSL, as the library and the commands run it."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, Final

from shadir.formats.wgsl.stages import check_stages
from shadir.formats.wgsl.writer import ModulePrinter
from shadir.ir.shader import Shader
from shadir.passes.legalize.wgsl.value_names import ValueNames
from shadir.passes.manager.registry import GROUPS
from shadir.passes.manager.runner import Observer, Pipeline
from shadir.report.webgpu.origins import SourceInterface

# What the name of a description adds to that of its WGSL file.
DESCRIPTION_SUFFIX: Final = ".json"


class WgslTranslation:
    """The `text` of a legalised shader, and what a host must know to use it."""

    def __init__(
        self, source: SourceInterface, shader: Shader, settings: Mapping[str, object]
    ) -> None:
        self._source, self._settings = source, settings
        self._printer = ModulePrinter(shader)
        self.text = self._printer.text

    @cached_property
    def description(self) -> dict[str, Any]:
        from shadir.report.webgpu.description import describe_wgsl

        return describe_wgsl(self._source, self._printer.context, self._settings)

    def companions(self) -> dict[str, str]:
        return {DESCRIPTION_SUFFIX: _as_json(self.description)}


def translate(
    shader: Shader,
    settings: Mapping[str, object],
    observers: Sequence[Observer] = (),
    debug: bool = False,
    names: ValueNames | None = None,
) -> WgslTranslation:
    """Legalise a shader in place and print it. `settings` are options of the passes.

    `names` are those that its variables had before it was optimised.
    """
    names = names or ValueNames(shader)
    check_stages(shader)
    source = SourceInterface(shader)
    _legalizer(tuple(settings.items())).run(shader, observers, debug)
    names.apply()
    return WgslTranslation(source, shader, settings)


def _as_json(description: Mapping[str, object]) -> str:
    """A row to a line, as in a build's index."""
    fields = []
    for key, value in description.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            text = "[\n    " + ",\n    ".join(map(json.dumps, value)) + "\n  ]"
        else:
            text = json.dumps(value)
        fields.append(f'  "{key}": {text}')
    return "{\n" + ",\n".join(fields) + "\n}\n"


@lru_cache(maxsize=16)
def _legalizer(settings: tuple[tuple[str, object], ...]) -> Pipeline:
    return Pipeline([GROUPS["legalize-wgsl"]], dict(settings))
