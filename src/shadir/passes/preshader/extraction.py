"""Preshader extraction: NIR's `nir_opt_preamble`, for any driver.

    shader     clip = P * (V * (M * v))    ->    shader     clip = block.value0 * v
                                                 preshader  block.value0 = P * V * M

Arithmetic is regrouped so that the uniform parts come together, the cost model chooses among
those, and they are split off into a function of their own (see `analysis.preshaders`). This must
be the last change to a module, since any optimiser removes a function that nothing calls.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.estimate import CostEstimate
from shadir.analysis.invariance import flag_invariant_values, position_values
from shadir.analysis.preshaders import reads_input
from shadir.analysis.rounding_sensitivity import rounding_sensitive
from shadir.ir.edit.clone import clone_shader
from shadir.ir.shader import Shader
from shadir.passes.manager.registry import PASSES
from shadir.passes.manager.runner import Pipeline
from shadir.passes.preshader.exposing import split_aggregate_loads, unroll_uniform_loops
from shadir.passes.preshader.movability import Movability
from shadir.passes.preshader.selection import Selection
from shadir.passes.preshader.separation import UniformSeparator
from shadir.passes.preshader.splitting import split_off

# A block has its own cost, in a descriptor and a load, which the rest must repay.
_MIN_SAVING: Final = 4.0

_TIDY: Final = ("simplify", "dead-cf", "dce")
# A product of matrices that has not moved after all gets its cheap order back.
_FINISH: Final = (*_TIDY, "matrix-chains", *_TIDY, "anchor-merges", "anchor-loads")


def extract_preshader(shader: Shader, set: int, binding: int, limit: int) -> bool:
    """Move what pays into a block of at most `limit` bytes. If nothing does, nothing changes."""
    if shader.is_kernel or not any(map(reads_input, shader.instructions())):
        return False
    trial = _Extraction(clone_shader(shader), moves_position=True)
    # Either all the uniform parts of a position move, or none.
    moves_position = trial.selection.packer.size <= limit
    if not moves_position:
        trial = _Extraction(clone_shader(shader), moves_position)
    if not trial.selection.chosen:
        cost = trial.finish(set, binding, limit)
        if cost is None or cost > CostEstimate(shader).total() - _MIN_SAVING:
            return False
    _Extraction(shader, moves_position).finish(set, binding, limit)
    return True


class _Extraction:
    """Making it regroups the shader, and chooses the values that its position needs."""

    def __init__(self, shader: Shader, moves_position: bool) -> None:
        self._shader = shader
        split_aggregate_loads(shader)
        flag_invariant_values(shader)
        if unroll_uniform_loops(shader, position_values(shader)):
            _run(shader, *_TIDY)
        chains = ["matrix-chains"] if moves_position else []
        _run(shader, *chains, "factor-arithmetic", *_TIDY, free_uniforms=True)
        position = position_values(shader)
        movable = Movability(shader, () if moves_position else position)
        held = position | rounding_sensitive(shader)
        for function in shader.functions:
            UniformSeparator(function, movable, held).run()
        _run(shader, *_TIDY)
        position = position_values(shader)
        self._movable = Movability(shader, () if moves_position else position)
        self.selection = Selection(shader, self._movable)
        self.selection.choose_for(position)

    def finish(self, set: int, binding: int, limit: int) -> float | None:
        """Choose the other values, and move them all. Returns the new cost, if any moved."""
        shader, selection = self._shader, self.selection
        selection.choose_rest(limit)
        if not selection.chosen:
            return None
        members = [selection.chosen[index] for index in selection.packer.order()]
        preshader = split_off(shader, self._movable, members, set, binding)
        _run(shader, *_FINISH)
        cost = CostEstimate(shader).total()
        shader.functions.append(preshader)
        return cost


def _run(shader: Shader, *names: str, **settings: object) -> None:
    for function in shader.functions:
        function.analyses.clear()
    Pipeline([PASSES[name] for name in names], settings).run(shader)
