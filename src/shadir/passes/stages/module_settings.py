"""Edits of one setting of a module, which leave its code alone. NIR has no counterpart.

They are spirv-opt's `--remove-dont-inline`, `--switch-descriptorset` and
`--modify-maximal-reconvergence`.
"""

from __future__ import annotations

from typing import Final

from shadir.errors import UsageError
from shadir.grammar import spv
from shadir.ir import decorations
from shadir.ir.decorations import Decoration
from shadir.ir.edit.substitution import redecorate
from shadir.ir.shader import Function, Shader
from shadir.ir.values import Value
from shadir.passes.manager.registry import PASSES

_RECONVERGES: Final = spv.ExecutionMode.MaximallyReconvergesKHR
_RECONVERGENCE_EXTENSION: Final = "SPV_KHR_maximal_reconvergence"


@PASSES.function_pass("allow-inlining", "Remove DontInline from every function")
def allow_inlining(function: Function) -> bool:
    forbidden = function.control & spv.FunctionControl.DontInline
    function.control ^= forbidden
    return bool(forbidden)


@PASSES.module_pass(
    "move-descriptor-set",
    "Move the resources of one descriptor set to another",
    options={"old": 0, "new": 0},
)
def move_descriptor_set(shader: Shader, old: int, new: int) -> bool:
    """Unlike `apply-pipeline-layout`, this lets two resources end up at one binding."""
    if not 0 <= new < 1 << 32:
        raise UsageError(f"there is no descriptor set {new}")
    kind = spv.Decoration.DescriptorSet
    resources: list[Value] = [*shader.variables, *shader.declarations]
    moved = {
        each: tuple(Decoration(kind, (new,)) if d.kind == kind else d for d in each.decorations)
        for each in resources
        if old != new and decorations.number(each.decorations, kind) == old
    }
    redecorate(shader, moved)
    return bool(moved)


@PASSES.module_pass(
    "set-reconvergence",
    "Ask for maximal reconvergence in every entry point, or in none",
    options={"maximal": True},
)
def set_reconvergence(shader: Shader, maximal: bool) -> bool:
    if maximal and shader.is_kernel and spv.Capability.Shader not in shader.capabilities:
        raise UsageError("a kernel cannot ask for maximal reconvergence")
    changed = (_RECONVERGENCE_EXTENSION in shader.extensions) != maximal
    if changed:
        others = [each for each in shader.extensions if each != _RECONVERGENCE_EXTENSION]
        shader.extensions = others + [_RECONVERGENCE_EXTENSION] * maximal
    for entry in shader.entry_points:
        modes = entry.function.execution_modes
        if decorations.has(modes, _RECONVERGES) != maximal:
            kept = decorations.without(modes, _RECONVERGES)
            entry.function.execution_modes = kept + (Decoration(_RECONVERGES),) * maximal
            changed = True
    return changed
