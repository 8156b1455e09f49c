"""Stripping of non-semantic information: spirv-opt's `--strip-nonsemantic`; none in NIR.

It removes the instructions of every `NonSemantic.` set, `DebugPrintf` and source-level debug
information included, HLSL's reflection decorations, and their extensions. Names, `OpSource` and
`OpLine` are left for `strip-debug`.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.features import Features
from shadir.grammar import spv, tables
from shadir.ir.debug import Location
from shadir.ir.edit.substitution import Substitution
from shadir.ir.instructions import Instr
from shadir.ir.shader import Shader
from shadir.ir.values import Value
from shadir.passes.manager.registry import PASSES

_PREFIX: Final = "NonSemantic."
_REFLECTION: Final = frozenset(
    [spv.Decoration.UserSemantic, spv.Decoration.UserTypeGOOGLE, spv.Decoration.CounterBuffer]
)
_EXTENSIONS: Final = (
    "SPV_KHR_non_semantic_info",
    "SPV_GOOGLE_hlsl_functionality1",
    "SPV_GOOGLE_user_type",
)
_DECORATE_STRING: Final = "SPV_GOOGLE_decorate_string"


@PASSES.module_pass(
    "strip-nonsemantic",
    "Remove non-semantic instructions, debug printing included, and reflection decorations",
)
def strip_nonsemantic(shader: Shader) -> bool:
    changed = _remove_instructions(shader)
    substitution = Substitution(shader)
    if shader.debug_set.startswith(_PREFIX):
        _forget_debug_set(shader, substitution.inventory.holders)
        changed = True
    changed |= substitution.drop_decorations(_REFLECTION)
    kept = [each for each in shader.extensions if each not in _EXTENSIONS]
    if _DECORATE_STRING in kept and not _has_string_decoration(shader):
        kept = [each for each in kept if each != _DECORATE_STRING]
    changed |= kept != shader.extensions
    shader.extensions = kept
    return changed


def _has_string_decoration(shader: Shader) -> bool:
    kinds = Features(shader).used.get("Decoration", ())
    return any(tables.PARAMETERS["D"].get(kind) in ("s", "ss") for kind in kinds)


def _is_nonsemantic(value: Value) -> bool:
    return value.op.extended_set.startswith(_PREFIX)


def _remove_instructions(shader: Shader) -> bool:
    """Only others of their kind may use their results."""
    removed = [*filter(_is_nonsemantic, shader.instructions())]
    for instr in removed:
        instr.remove()
    declared = len(shader.declarations)
    shader.declarations = [each for each in shader.declarations if not _is_nonsemantic(each)]
    return bool(removed) or len(shader.declarations) < declared


def _forget_debug_set(shader: Shader, holders: list[Value]) -> None:
    shader.debug = [each for each in shader.debug if not _is_nonsemantic(each)]
    shader.debug_set = ""
    for function in shader.functions:
        function.debug = None
    for holder in holders:
        loc = holder.loc
        if loc is not None:
            holder.loc = Location(loc.file, loc.line, loc.column, (), ())
        if isinstance(holder, Instr):
            holder.notes = None
