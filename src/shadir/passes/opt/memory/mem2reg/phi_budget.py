"""Skips the variables that would need too many phis.

A slot that is stored in a construct may cost an argument on every exit of that construct and of
those around it. With many of both, the result would grow as their product. So a function has one
budget for block arguments, which those that it already has count against.
"""

from __future__ import annotations

from typing import Final

from shadir.ir.control import Construct, Join, Loop, joins_of
from shadir.passes.opt.memory.mem2reg.slots import (
    PromotionPlan,
    SlotAccess,
    VariablePart,
    slots_under,
)

GROWTH_BUDGET: Final = 200_000
BUDGET_PER_ACCESS: Final = 32
# A phi weighs as much as this many of its incoming values.
_PARAM_WEIGHT: Final = 3


class _Weights:
    """What one more slot costs at the joins of a construct."""

    def __init__(self, construct: Construct) -> None:
        self.merge = _weight(construct.merge)
        self.header = _weight(construct.header) if isinstance(construct, Loop) else 0
        self.inner = sum([_weight(join) for join in joins_of(construct)]) - self.merge - self.header


def _weight(join: Join) -> int:
    return len(join.exits) + _PARAM_WEIGHT if join.exits else 0


def roots_over_budget(plan: PromotionPlan) -> list[VariablePart]:
    """The variables that do not fit. The plan must know the live ranges."""
    budget = GROWTH_BUDGET + BUDGET_PER_ACCESS * len(plan.accesses)
    every_join = 0
    for construct in plan.intervals:
        for join in joins_of(construct):
            every_join += _weight(join)
            budget -= _weight(join) * len(join.params)
    if every_join * len(plan.parts) <= budget:
        return []
    stores: dict[VariablePart, list[SlotAccess]] = {root: [] for root in plan.roots}
    for access in plan.accesses:
        if access.is_store:
            stores[plan.root_for(access.part)].append(access)
    weights = {construct: _Weights(construct) for construct in plan.intervals}
    over_budget, budget = [], max(budget, 0)
    for root in plan.roots:
        cost = _cost(plan, weights, stores[root], budget)
        if cost > budget:
            over_budget.append(root)
        else:
            budget -= cost
    return over_budget


def _cost(
    plan: PromotionPlan, weights: dict[Construct, _Weights], stores: list[SlotAccess], limit: int
) -> int:
    """What the stores to one variable would add, or anything over `limit`."""
    cost = 0
    last_store: dict[VariablePart, int] = {}
    for store in stores:
        for slot in slots_under(store.part, []):
            counted, construct = last_store.get(slot, -1), store.instr.block.parent
            last_store[slot] = store.step
            while construct is not None and counted < plan.intervals[construct].start:
                interval, weight = plan.intervals[construct], weights[construct]
                cost += weight.inner + (weight.merge if slot.live_until > interval.end else 0)
                cost += weight.header if slot.live_from < interval.start else 0
                if cost > limit:
                    return cost
                construct = construct.block.parent
    return cost
