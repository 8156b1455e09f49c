"""Idiom recognition and contraction: `fma`, `mix`, `distance`, like NIR's late algebraic rules.

It only shortens the SPIR-V: drivers fuse by themselves, and have more choice before we do. So it
belongs at the end of `-Os`. It leaves alone any value whose last bit may matter.
"""

from shadir.analysis.dominance import DOMINANCE
from shadir.ir.shader import Shader
from shadir.passes.manager.registry import PASSES
from shadir.passes.opt.rules import index
from shadir.passes.opt.values.inexact_rules import apply_inexact_rules


@PASSES.module_pass(
    "idioms",
    "Idiom recognition: use fma, mix, distance and the like where they are spelled out",
    keeps=[DOMINANCE],
)
def use_idioms(shader: Shader) -> bool:
    return apply_inexact_rules(shader, [index.IDIOMS, index.FUSING])
