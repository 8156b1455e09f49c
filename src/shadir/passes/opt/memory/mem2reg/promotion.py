"""mem2reg, or SSA construction: NIR's `nir_lower_vars_to_ssa`, LLVM's `mem2reg`.

`slots` finds what can be promoted: every part that no dynamic index can touch, of a local whose
address does not escape. A vector is promoted whole, however it is indexed. `renaming` then replaces
the accesses in one walk, and adds block arguments (phis) where the values that reach a join differ.
Control flow is structured, so this needs no dominance frontiers.

      func @f(%c: bool) -> f32 {
    -   %v = var f32
    -   store %v, 1.0
    -   if %c { store %v, 2.0 }
    -   %x = load %v
    +   %x: f32 = if %c { yield 2.0 } else { yield 1.0 }
        return %x
      }

A constant index out of range reads an undefined value and stores nothing. Volatile variables stay
in memory, and so do those that would need too many phis.
"""

from shadir.analysis.dominance import DOMINANCE
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.splitting import lower_copy
from shadir.ir.shader import Function
from shadir.passes.manager.registry import PASSES
from shadir.passes.opt.memory.mem2reg.phi_budget import roots_over_budget
from shadir.passes.opt.memory.mem2reg.renaming import Renamer
from shadir.passes.opt.memory.mem2reg.slots import MEMORY, PromotionPlan


@PASSES.function_pass(
    "lower-vars-to-ssa",
    "mem2reg: promote local variables, and parts of them, to SSA values",
    keeps=[DOMINANCE],
    settles=True,
)
def lower_vars_to_ssa(function: Function) -> bool:
    if not function.locals:
        return False
    plan = plan_promotion(function)
    if not plan.found_any:
        return False
    if plan.copies:
        builder = Builder(function)
        for copy in plan.copies_to_lower():
            lower_copy(builder.move_to_replace(copy), copy)
        plan = plan_promotion(function)
    Renamer(function, plan).walk(function.body)
    plan.remove_dead()
    return True


def plan_promotion(function: Function) -> PromotionPlan:
    plan = PromotionPlan(function)
    if plan.found_any and plan.intervals:
        plan.find_live_ranges()
        plan.over_budget = roots_over_budget(plan)
        for root in plan.over_budget:
            root.set_status(MEMORY)
        plan.found_any = any(root.status != MEMORY for root in plan.roots)
    return plan
