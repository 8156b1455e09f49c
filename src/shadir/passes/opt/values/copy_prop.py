"""Copy propagation: NIR's `nir_copy_prop` and `nir_opt_remove_phis`.

Each use takes a value from where it was computed, looking through movs, trivial phis and selects,
and chains of extract, insert, construct, shuffle, bitcast and relayout. No bit changes, except that
an undefined part may become a defined one. A dynamic index that is constant but out of range stays
dynamic, since SPIR-V forbids it as a literal.
"""

from shadir.analysis.dominance import DOMINANCE
from shadir.ir.shader import Function
from shadir.passes.manager.registry import PASSES
from shadir.passes.opt.values import peephole


@PASSES.function_pass(
    "copy-prop",
    "Copy propagation: look through moves, trivial phis and extracts of constructs",
    needs=[DOMINANCE],
    keeps=[DOMINANCE],
)
def propagate_copies(function: Function) -> bool:
    return peephole.Peephole(function, peephole.COPIES).run()
