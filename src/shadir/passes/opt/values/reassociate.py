"""Reassociation of float arithmetic, a small part of LLVM's `reassociate`.

Rules bring constants together: `(x * 2.0) * 3.0` becomes `x * 6.0`. They need the freedom to
reassociate, and leave alone any value whose last bit may matter.
"""

from shadir.analysis.dominance import DOMINANCE
from shadir.ir.shader import Shader
from shadir.passes.manager.registry import PASSES
from shadir.passes.opt.rules.index import REGROUPING
from shadir.passes.opt.values.inexact_rules import apply_inexact_rules


@PASSES.module_pass(
    "reassociate",
    "Reassociate float arithmetic so that its constants fold",
    keeps=[DOMINANCE],
    follow_up=["simplify"],
)
def reassociate(shader: Shader) -> bool:
    return apply_inexact_rules(shader, [REGROUPING])
