"""Checks a module against the stage, entry point and target that a user asked for.

glslang obeys those options. Any other input fixes them itself, so it can only be refused.
"""

from __future__ import annotations

from typing import Final

from shadir.errors import UsageError
from shadir.formats.spirv.reader.words import Words
from shadir.grammar import name_of, spv
from shadir.ir.shader import Shader
from shadir.sources import languages
from shadir.sources.environments import newest_minor_version
from shadir.sources.options import SourceOptions

_Model: Final = spv.ExecutionModel
_STAGES: Final[dict[int, str]] = {
    _Model.Vertex: "vert",
    _Model.TessellationControl: "tesc",
    _Model.TessellationEvaluation: "tese",
    _Model.Geometry: "geom",
    _Model.Fragment: "frag",
    _Model.GLCompute: "comp",
    _Model.TaskEXT: "task",
    _Model.TaskNV: "task",
    _Model.MeshEXT: "mesh",
    _Model.MeshNV: "mesh",
    _Model.RayGenerationKHR: "rgen",
    _Model.IntersectionKHR: "rint",
    _Model.AnyHitKHR: "rahit",
    _Model.ClosestHitKHR: "rchit",
    _Model.MissKHR: "rmiss",
    _Model.CallableKHR: "rcall",
}


def check_conformance(module: bytes | Shader, language: str, options: SourceOptions) -> None:
    """`module` is the SPIR-V or the IR that an input in `language` gave."""
    version, entries = _header_of(module)
    target = options.target_env
    if target is not None and language not in languages.TRANSLATED:
        _check_target(target, version, [model for model, _ in entries], language)
    if any(each in languages.THROUGH_GLSLANG for each in options.languages):
        return  # The stage and the entry point are meant for that other input.
    stages = {_STAGES.get(model) or name_of(_Model, model) for model, _ in entries}
    if options.stage is not None and stages != {options.stage}:
        found = ", ".join(sorted(stages)) or "none"
        raise UsageError(f"{language} cannot be given the stage {options.stage}; it has {found}")
    names = {name for _, name in entries}
    if options.entry is not None and not options.entry_selects and names != {options.entry}:
        found = ", ".join(map(repr, sorted(names))) or "none"
        raise UsageError(
            f"{language} cannot be given the entry point {options.entry!r}; it has {found}"
        )


def _check_target(target: str, version: int, models: list[int], language: str) -> None:
    minor, newest = version >> 8 & 0xFF, newest_minor_version(target)
    if minor > newest:
        raise UsageError(f"it is SPIR-V 1.{minor}, and {target} takes at most 1.{newest}")
    if target.startswith(("spv", "spirv")):
        return
    if language == languages.ARB and not target.startswith("vulkan"):
        raise UsageError(f"{language} is translated for Vulkan, and not for {target}")
    for model in models:
        if (model == _Model.Kernel) != target.startswith("opencl"):
            raise UsageError(f"{target} takes no {name_of(_Model, model)} entry point")


def _header_of(module: bytes | Shader) -> tuple[int, list[tuple[int, str]]]:
    """The version, and each entry point's model and name. SPIR-V need not be readable."""
    if isinstance(module, Shader):
        return module.version, [(each.model, each.name) for each in module.entry_points]
    words, entries = Words(module), []
    for at in words.starts():
        if words.all[at] & 0xFFFF == spv.Op.EntryPoint:
            words.checked_end(at)
            entries.append((words.all[at + 1], words.string(at, at + 3)))
    return words.version, entries
