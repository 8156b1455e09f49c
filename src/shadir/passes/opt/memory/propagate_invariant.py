"""Invariance propagation: NIR's `nir_propagate_invariant`.

All that feeds an `Invariant` output gets `flags.INVARIANT`, which binds our own rewrites, so that
two shaders compute it alike. Every pipeline starts so by itself; this pass also flags what earlier
passes have made. With `decorate`, float arithmetic also gets `NoContraction`, which binds the
driver's rewrites, except where fast-math modes rule that out.
"""

from __future__ import annotations

from shadir.analysis.dominance import DOMINANCE
from shadir.analysis.invariance import invariant_values
from shadir.grammar import spv
from shadir.ir import flags
from shadir.ir.op import ROUNDS
from shadir.ir.shader import Shader
from shadir.passes.manager.registry import PASSES


@PASSES.module_pass(
    "propagate-invariant",
    "Flag all that feeds an invariant output as exact",
    options={"decorate": True},
    keeps=[DOMINANCE],
)
def propagate_invariant(shader: Shader, decorate: bool) -> bool:
    # SPIR-V forbids `NoContraction` beside the fast-math modes of this capability.
    decorate = decorate and spv.Capability.FloatControls2 not in shader.capabilities
    changed = False
    for value in invariant_values(shader):
        wanted = flags.INVARIANT
        if decorate and value.op.traits & ROUNDS and not value.flags & flags.HAS_FAST_MATH:
            wanted |= flags.EXACT
        changed |= value.flags & wanted != wanted
        value.flags |= wanted
    return changed
