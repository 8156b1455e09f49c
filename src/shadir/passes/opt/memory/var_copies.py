"""Copy lowering: NIR's `nir_lower_var_copies`. Each copy becomes loads and stores.

A wildcard becomes one access an element. Types that differ in layout are taken apart as far as they
differ, and what is of one type on both sides moves by one load and one store. All loads come first,
so source and target may overlap. An alignment goes to the access that it was stated for.

Volatile and coherent copies stay, and so does one that would need more than 4,096 loads.
With `only-wildcards`, so does every copy that has no wildcard.
"""

from __future__ import annotations

from shadir.analysis.accesses import may_lower_copy
from shadir.analysis.dominance import DOMINANCE
from shadir.ir import ops
from shadir.ir.derefs import wildcards
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import ALL_MODES, touches_modes
from shadir.ir.edit.splitting import lower_copy
from shadir.ir.shader import Function
from shadir.passes.manager.definition import Modes
from shadir.passes.manager.registry import PASSES


@PASSES.function_pass(
    "lower-var-copies",
    "Turn copies into loads and stores",
    options={"modes": ALL_MODES, "only_wildcards": False},
    keeps=[DOMINANCE],
)
def lower_var_copies(function: Function, modes: Modes, only_wildcards: bool) -> bool:
    builder = Builder(function)
    changed = False
    for instr in function.instructions_of(ops.COPY):
        if only_wildcards and not wildcards(instr.operands[0]):
            continue
        if touches_modes(instr, modes) and may_lower_copy(instr):
            lower_copy(builder.move_to_replace(instr), instr)
            changed = True
    return changed
