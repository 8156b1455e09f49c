"""Turn local variables, and parts of them, into SSA values.

`parts` finds what can be promoted: every part that no dynamic index can touch, of a variable whose
address is used only to load, store and copy. A vector is promoted whole, however it is indexed.
`renaming` then replaces the accesses in one walk of the tree.

    %v = var f32
    store %v, 1.0                        %x = if %c {
    if %c { store %v, 2.0 }      ->        yield 2.0
    %x = load %v                         } else { yield 1.0 }

A constant index out of range reads an undefined value and stores nothing. Volatile variables stay,
and so do those that would pass the limit on arguments at joins.
"""

from typing import Final

from shadir.analysis.dominance import DOMINANCE
from shadir.ir.edit.builder import Builder
from shadir.ir.shader import Function
from shadir.passes.manager.definition import FUNCTION_SCOPE, Pass
from shadir.passes.opt.memory.mem2reg.phi_budget import crowded_roots, keep_in_memory
from shadir.passes.opt.memory.mem2reg.renaming import Renamer
from shadir.passes.opt.memory.mem2reg.slots import MEMORY, Survey
from shadir.passes.opt.memory.var_copies import lower_copy


def lower_vars_to_ssa(function: Function) -> bool:
    if not function.locals:
        return False
    survey = survey_of(function)
    if not survey.found_any:
        return False
    if survey.copies:
        builder = Builder(function)
        for copy in survey.copies_in_the_way():
            lower_copy(builder.move_to_replace(copy), copy)
        survey = survey_of(function)
    Renamer(function, survey).run()
    survey.remove_what_is_unused()
    return True


def survey_of(function: Function) -> Survey:
    survey = Survey(function)
    if survey.found_any and survey.extents:
        survey.find_lifetimes()
        survey.crowded = crowded_roots(survey)
        for root in survey.crowded:
            keep_in_memory(root)
        survey.found_any = any(root.fate != MEMORY for root in survey.roots)
    return survey


LOWER_VARS_TO_SSA: Final = Pass(
    "lower-vars-to-ssa",
    FUNCTION_SCOPE,
    lower_vars_to_ssa,
    "Promote local variables, and parts of them, to values",
    keeps=[DOMINANCE],
    settles=True,
)
