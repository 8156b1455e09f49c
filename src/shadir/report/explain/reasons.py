"""Missed-optimisation remarks: why a variable was not promoted, or a loop was not unrolled.

Nothing here decides. Each reason comes from asking the pass's own code about the finished shader,
and is only put into words here.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Final

from shadir.analysis.accesses import Accesses, is_ordinary
from shadir.analysis.trip_count import CountedExit, exit_tests
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.control import HEADER, Loop, Param
from shadir.ir.derefs import Path, constant_index, is_step, pointer_type, variable_of
from shadir.ir.instructions import Instr
from shadir.ir.limits import MAX_NESTING
from shadir.ir.shader import Function, Shader
from shadir.ir.types import StructType
from shadir.ir.values import Constant, Declaration, Value, Variable
from shadir.passes.manager.definition import Pass
from shadir.passes.manager.registry import PASSES
from shadir.passes.manager.steps import Step
from shadir.passes.opt.flow import unroll_loops as unrolling
from shadir.passes.opt.memory import global_vars_to_local as privates
from shadir.passes.opt.memory.mem2reg import slots
from shadir.passes.opt.memory.mem2reg.promotion import plan_promotion

# A sentence, with the values that it speaks of in their places.
Words = list[str | Value]

_LOOP_OBSTACLES: Final = {
    unrolling.INVARIANT: "An invariant output depends on it, so it stays as it was written.",
    unrolling.FORBIDDEN: "It has the DontUnroll hint, from [[dont_unroll]] or [loop].",
    unrolling.NOT_EVALUATED: "The step of its induction variable cannot be constant-folded.",
    unrolling.INNER_TOO_LARGE: "It holds a loop that was too large to unroll.",
    unrolling.UNSUPPORTED_CONTINUE: "It continues from inside a switch, or never repeats.",
    unrolling.TOO_DEEP: f"Unrolled, it would nest deeper than the limit of {MAX_NESTING:,}.",
    unrolling.NO_LCSSA: "Code after it uses a value from inside it that cannot be a phi.",
}
_LOCAL_OBSTACLES: Final = {
    slots.PINNED: "An instruction that the passes cannot analyse refers to it.",
    slots.NON_CONSTANT_INITIALIZER: "Its initialiser is not a constant that can be split.",
    slots.VOLATILE: "It is volatile.",
}
_OVER_PHI_BUDGET: Final = "Promoting it would need too many phis."
_PRIVATE_OBSTACLES: Final = {
    privates.UNUSED: "Nothing uses it, but remove-dead-variables has not removed it.",
    privates.EXPOSED: "Something outside the code of this module may refer to it.",
    privates.TABLE: "It is a table of constants that is indexed at run time.",
}


@dataclass(frozen=True)
class Reason:
    subject: Value
    function: Function | None
    words: Words


class Reasons:
    """`ran` has, by name, the last step that ran each pass."""

    def __init__(self, shader: Shader, ran: Mapping[str, Step]) -> None:
        self._shader = shader
        self._ran = ran

    def for_loops(self) -> Iterator[Reason]:
        step = self._ran.get(PASSES["unroll-loops"].name)
        policy = "speed" if step is None else str(step.options["policy"])
        for function in self._shader.functions:
            unroller = unrolling.Unroller(function, policy)
            loops = [each for each in function.constructs() if isinstance(each, Loop)]
            decisions = {loop: unroller.decide(loop) for loop in loops}
            for loop in function.instructions():
                if isinstance(loop, Loop):
                    words = _about_loop(loop, decisions[loop], unroller)
                    yield Reason(loop, function, words or self._why_not_run(PASSES["unroll-loops"]))

    def for_variables(self) -> Iterator[Reason]:
        callers = privates.Callers(self._shader)
        for variable in self._shader.variables:
            if variable.mode == spv.StorageClass.Private:
                words = _about_private(variable, callers)
                words = words or self._why_not_run(PASSES["lower-global-vars-to-local"])
                yield Reason(variable, None, words)
        for function in self._shader.functions:
            plan = plan_promotion(function)
            followed = {access.instr for access in plan.accesses}.union(plan.copies)
            over_budget = set(plan.over_budget)
            for root in plan.roots:
                words = [_OVER_PHI_BUDGET] if root in over_budget else _about_local(root, followed)
                yield Reason(
                    root.variable,
                    function,
                    [*words] or self._why_not_run(PASSES["lower-vars-to-ssa"]),
                )

    def _why_not_run(self, definition: Pass) -> Words:
        name = definition.name
        if name in self._ran:
            return [f"Nothing prevents it now, but {name} did not run again."]
        return [f"Nothing prevents it, but {name} is not in this pipeline."]


def _about_loop(
    loop: Loop, decision: unrolling.UnrollDecision, unroller: unrolling.Unroller
) -> Words:
    obstacle, costs = decision.obstacle, decision.costs
    if obstacle == unrolling.UNCOUNTED:
        return _why_uncounted(loop)
    is_asked = bool(loop.control & spv.LoopControl.Unroll)
    if unroller.policy == "size":
        advice = " Size comes first in this pipeline."
    elif not is_asked:
        advice = " An [[unroll]] hint would raise this limit."
    elif obstacle == unrolling.LARGER:
        advice = " That would promote no array and fold little, so the hint is left to the driver."
    else:
        advice = ""
    if obstacle == unrolling.TOO_MANY_ITERATIONS:
        words = f"Its trip count is above the limit of {decision.max_trip_count:,}."
        return [words + advice]
    if obstacle == unrolling.LARGER and costs is not None:
        sizes = f"about {costs.unrolled:,} instructions, against {costs.rolled:,} now"
        return [f"Unrolled, its {decision.trip_count:,} iterations would come to {sizes}.{advice}"]
    if obstacle == unrolling.OVER_BUDGET and costs is not None:
        limit = f"this function may grow by {unroller.budget:,}"
        return [f"Unrolling it would copy {costs.copied:,} instructions, and {limit}."]
    return [_LOOP_OBSTACLES[obstacle]] if obstacle else []


def _why_uncounted(loop: Loop) -> Words:
    start = "Its trip count is unknown: "
    breaks = exit_tests(loop)
    if not breaks:
        return [start + "no conditional break runs in every iteration."]
    counted = CountedExit(loop, breaks[0])
    unknown = counted.unknown
    if counted.is_computable:
        return [start + "its exit condition is loop-invariant."]
    if unknown is None:
        return [start + "its exit condition takes too many instructions to evaluate."]
    if isinstance(unknown, Param) and unknown.join is loop.header:
        first = unknown.operands[0]
        return [start + "the induction variable ", unknown, " starts from ", *_described(first)]
    return [start + "its exit condition depends on ", *_described(unknown)]


def _described(value: Value) -> Words:
    """The end of a sentence about a value that is no constant."""
    source = value
    while isinstance(source, Instr) and source.op.pure:
        varying = [each for each in source.operands if not isinstance(each, Constant)]
        if not varying:
            break
        source = varying[0]
    return _named(value) if source is value else [value, ", which comes from ", *_named(source)]


def _named(value: Value) -> Words:
    if value.op is ops.UNDEF:
        return ["an undefined value."]
    if isinstance(value, Declaration):
        return [value, ", a specialisation constant. --spec or --freeze-spec would fix it."]
    if isinstance(value, Param):
        if value.join is None:
            return [value, ", a parameter of the function."]
        if value.join.kind == HEADER:
            return [value, ", which changes in each iteration of a loop."]
        return [value, ", which depends on the branch that was taken."]
    if value.op is ops.LOAD and (variable := variable_of(value.operands[0])) is not None:
        return [value, ", which is loaded from ", variable, f"{_members_in(value.operands[0])}."]
    return [value, ", which is not a constant."]


def _members_in(deref: Value) -> str:
    """As in " (lights.count)". A block's variable often has no name, though its members do."""
    names = []
    for step in Path(deref).steps:
        whole = pointer_type(step.operands[0]).pointee
        if isinstance(whole, StructType):
            names.append(whole.members[step.literals[0]].name or str(step.literals[0]))
    return f" ({'.'.join(names)})" if names else ""


def _about_private(variable: Variable, callers: privates.Callers) -> Words:
    accesses = Accesses(variable)
    obstacle = privates.obstacle_in_users(variable, callers)
    # For a table this is the deeper cause: it would stay even if one function used it.
    if not obstacle or privates.obstacle_in_accesses(accesses) == privates.TABLE:
        obstacle = privates.obstacle_in_accesses(accesses)
    users = list(dict.fromkeys(deref.block.function for deref in variable.users()))
    if obstacle == privates.RUNS_AGAIN:
        user = next(each for each in users if callers.sole_entry(each) is None)
        return ["It is a global, and ", user, ", which uses it, may run more than once."]
    if obstacle == privates.SHARED:
        listed = [word for user in users for word in (", ", user)][1:]
        return ["It is a global that several functions use: ", *listed, "."]
    if obstacle == privates.ESCAPES:
        return _why_escaping(accesses, {*accesses.reads, *accesses.writes})
    return [_PRIVATE_OBSTACLES[obstacle]] if obstacle else []


def _about_local(root: slots.VariablePart, followed: set[Instr]) -> Words:
    if obstacle := slots.obstacle_to_promotion(root.variable):
        return [_LOCAL_OBSTACLES[obstacle]]
    accesses = Accesses(root.variable)
    if root.escaping_uses:
        return _why_escaping(accesses, followed)
    if root.status in (slots.SLOT, slots.SPLIT):
        return []
    if not _has_dynamic_part(root):
        return [
            f"An array of over {slots.MAX_REASSEMBLED} elements is loaded whole, and set in parts."
        ]
    for deref in accesses.derefs:
        is_chosen = deref.op is ops.DEREF_ELEMENT and constant_index(deref) is None
        if is_chosen and not pointer_type(deref.operands[0]).pointee.components:
            index = _described(deref.operands[1])
            return ["It is indexed at run time, in ", deref, ", by ", *index]
    return ["It holds an array whose length is a specialisation constant. --spec would fix it."]


def _has_dynamic_part(part: slots.VariablePart) -> bool:
    children = part.children or {}
    return slots.INDIRECT in children or any(map(_has_dynamic_part, children.values()))


def _why_escaping(accesses: Accesses, followed: set[Instr]) -> Words:
    """`followed` holds the accesses that the pass could rewrite."""
    for deref in accesses.derefs:
        for user in deref.users():
            is_stored = user.op is ops.STORE and user.operands[1] is deref
            if is_stored or not (is_step(user) or user in followed):
                return _about_use(user, is_stored)
    raise AssertionError("a variable escapes by no use")


def _about_use(user: Instr, is_stored: bool) -> Words:
    if user.op is ops.CALL:
        return ["It is passed by reference to ", user.operands[0], ", which is not inlined."]
    if is_stored or user.op not in (ops.LOAD, ops.STORE, ops.COPY):
        return ["Its address escapes to ", user, ", which is not a plain load or store."]
    if user.op is ops.COPY and is_ordinary(user):
        return ["It is part of ", user, ", a copy that is too large to split."]
    cause = "it is volatile, belongs to the memory model, or is of a type that can only be stored"
    return ["An access to it, ", user, f", must stay as it is: {cause}."]
