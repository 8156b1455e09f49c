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
from shadir.analysis.preshaders import is_input
from shadir.analysis.rounding_sensitivity import rounding_sensitive
from shadir.ir import ops
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.clone import clone_shader
from shadir.ir.edit.memory import deref_at
from shadir.ir.instructions import Instr
from shadir.ir.shader import Shader
from shadir.ir.types import ARRAY_KIND, STRUCT_KIND
from shadir.ir.values import Value
from shadir.passes.manager.registry import PASSES
from shadir.passes.manager.runner import Pipeline
from shadir.passes.preshader.movability import Movability
from shadir.passes.preshader.regrouping import UniformRegrouper
from shadir.passes.preshader.selection import Selection
from shadir.passes.preshader.splitting import split_off

# A block has its own cost, in a descriptor and a load, which the rest must repay.
_MIN_SAVING: Final = 2.0
_AGGREGATES: Final = STRUCT_KIND | ARRAY_KIND

_TIDY: Final = ("simplify", "dead-cf", "dce")
# A product of matrices that has not moved after all gets its cheap order back.
_FINISH: Final = (*_TIDY, "matrix-chains", *_TIDY, "anchor-merges", "anchor-loads")


def extract_preshader(shader: Shader, set: int, binding: int, limit: int) -> bool:
    """Move what pays into a block of at most `limit` bytes. If nothing does, nothing changes."""
    if shader.is_kernel or not any(map(_reads_input, shader.instructions())):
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
        _split_aggregate_loads(shader)
        flag_invariant_values(shader)
        if moves_position:
            _run(shader, "matrix-chains", *_TIDY, free_uniforms=True)
        position = position_values(shader)
        movable = Movability(shader, () if moves_position else position)
        held = position | rounding_sensitive(shader)
        for function in shader.functions:
            UniformRegrouper(function, movable, held).run()
        _run(shader, "cse", "dce")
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
        values = [selection.chosen[index] for index in selection.packer.order()]
        preshader = split_off(shader, self._movable, values, set, binding)
        _run(shader, *_FINISH)
        cost = CostEstimate(shader).total()
        shader.functions.append(preshader)
        return cost


def _run(shader: Shader, *names: str, **settings: object) -> None:
    for function in shader.functions:
        function.analyses.clear()
    Pipeline([PASSES[name] for name in names], settings).run(shader)


def _reads_input(instr: Instr) -> bool:
    return instr.op is ops.LOAD and is_input(instr.operands[0])


def _split_aggregate_loads(shader: Shader) -> None:
    """A preshader holds no struct or array, so each part that is used gets a load of its own."""
    for load in [each for each in shader.instructions() if _reads_input(each)]:
        if not load.type.kind & _AGGREGATES or not load.removable:
            continue
        builder = Builder.replacing(load)
        wholes: list[tuple[Value, tuple[int, ...]]] = [(load, ())]
        for whole, path in wholes:
            for user in whole.users():
                if user.op is not ops.EXTRACT and user.op is not ops.RELAYOUT:
                    continue
                if user.type.kind & _AGGREGATES:
                    wholes.append((user, path + user.literals))
                elif shader.can_compute(user.type):
                    part = deref_at(builder, load.operands[0], path + user.literals)
                    user.replace_with(builder.load(part))
