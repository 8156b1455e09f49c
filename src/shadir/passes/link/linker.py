"""Link-time optimisation of varyings, across the stages of one graphics pipeline.

NIR's counterparts are `nir_link_opt_varyings`, `nir_remove_unused_varyings` and, with `pack`,
`nir_compact_varyings`. Each round propagates constant and duplicate varyings forward, then removes
dead varyings backward. A stage is optimised after each change, which carries the change on to its
other boundary. The inputs of the first stage and the outputs of the last stay as they are.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Final

from shadir.analysis.call_graph import CallGraph
from shadir.analysis.interface import TASK_MODELS, Model
from shadir.analysis.stages import Stage
from shadir.errors import UnsupportedError, UsageError
from shadir.ir.shader import EntryPoint, Shader
from shadir.passes.link.boundary import STAGE_NAMES, StageBoundary
from shadir.passes.link.dead_varyings import remove_dead_varyings
from shadir.passes.link.propagation import propagate_varyings
from shadir.passes.manager.registry import GROUPS, PASSES
from shadir.passes.manager.runner import Pipeline

_NEXT_STAGES: Final = {
    Model.Vertex: (Model.TessellationControl, Model.Geometry, Model.Fragment),
    Model.TessellationControl: (Model.TessellationEvaluation,),
    Model.TessellationEvaluation: (Model.Geometry, Model.Fragment),
    Model.Geometry: (Model.Fragment,),
    Model.TaskEXT: (Model.MeshEXT,),
    Model.TaskNV: (Model.MeshNV,),
    Model.MeshEXT: (Model.Fragment,),
    Model.MeshNV: (Model.Fragment,),
    Model.Fragment: (),
}
# A later round finds only what folding has newly exposed.
_MAX_ROUNDS: Final = 4

_Pair = tuple[EntryPoint, EntryPoint]


def pipeline_order(shaders: list[Shader], names: Sequence[str] = ()) -> list[EntryPoint]:
    """The graphics entry points of some shaders, in the order in which they run.

    `names` are those of the shaders, for an error.
    """
    entries = []
    for index, shader in enumerate(shaders):
        found = [entry for entry in shader.entry_points if entry.model in _NEXT_STAGES]
        if not found:
            name = names[index] if names else f"module {index + 1}"
            raise UsageError(f"{name} has no stage of a graphics pipeline")
        entries += found
    entries.sort(key=lambda entry: list(_NEXT_STAGES).index(entry.model))
    if len(entries) < 2:
        raise UsageError("a pipeline needs two stages or more")
    for earlier, later in pairwise(entries):
        first, second = STAGE_NAMES[earlier.model], STAGE_NAMES[later.model]
        if first == second:
            raise UsageError(f"there are two {first} shaders, and a pipeline has one")
        if later.model not in _NEXT_STAGES[earlier.model]:
            raise UsageError(f"a {second} shader cannot come straight after a {first} shader")
    return entries


def link_shaders(
    shaders: list[Shader],
    optimize: Callable[[Shader], object],
    optimize_again: Callable[[Shader], object],
    pack: bool = False,
    names: Sequence[str] = (),
) -> list[str]:
    """Change the shaders in place. Returns a remark for each boundary that had to be left alone."""
    pairs = list(pairwise(pipeline_order(shaders, names)))
    for shader in shaders:
        optimize(shader)
    remarks: dict[_Pair, str] = {}
    _link(pairs, optimize_again, pack, remarks)
    return list(remarks.values())


def _link(
    pairs: list[_Pair], optimize: Callable[[Shader], object], pack: bool, remarks: dict[_Pair, str]
) -> bool:
    def step(pair: _Pair, change: Callable[[StageBoundary], bool], *affected: EntryPoint) -> bool:
        boundary = _boundary(pair, remarks)
        if boundary is None or not change(boundary):
            return False
        for shader in dict.fromkeys(entry.function.shader for entry in affected):
            optimize(shader)
        return True

    for pair in pairs:  # So that a mismatch is reported before anything is changed.
        _boundary(pair, remarks)
    changed = False
    for _ in range(_MAX_ROUNDS):
        progress = [step(pair, propagate_varyings, pair[1]) for pair in pairs]
        progress += [step(pair, remove_dead_varyings, *pair) for pair in reversed(pairs)]
        if not any(progress):
            break
        changed = True
    for pair in pairs if pack else ():
        changed |= step(pair, partial(remove_dead_varyings, pack=True), *pair)
    return changed


def _boundary(pair: _Pair, remarks: dict[_Pair, str]) -> StageBoundary | None:
    if pair[0].model in TASK_MODELS:
        return None  # They pass on a payload, and no varyings.
    try:
        return StageBoundary(*(Stage(each, CallGraph(each.function.shader)) for each in pair))
    except UnsupportedError as error:
        first, second = (STAGE_NAMES[entry.model] for entry in pair)
        remarks[pair] = f"the {first} and {second} shaders are not linked: {error}"
        return None


@PASSES.module_pass(
    "remove-unused-varyings",
    "Link the stages of a pipeline that one module holds; `shadir link` takes several modules",
    options={"pack": False},
)
def remove_unused_varyings(shader: Shader, pack: bool) -> bool:
    """Link the entry points of one module, if they are the stages of one pipeline."""
    try:
        pairs = list(pairwise(pipeline_order([shader])))
    except UsageError:
        return False
    return _link(pairs, Pipeline([GROUPS["clean-up"]]).run, pack, {})
