"""Missed-optimisation remarks: why a variable was not promoted, or a loop was not unrolled.

Nothing here decides. Each reason comes from asking the pass's own code about the finished shader,
and is only put into words here.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Final

from shadir.analysis.accesses import Accesses, is_ordinary
from shadir.analysis.trip_count import CountedExit, exit_tests
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.control import Loop, Param
from shadir.ir.derefs import constant_index, is_step, pointer_type
from shadir.ir.instructions import Instr
from shadir.ir.limits import MAX_NESTING
from shadir.ir.shader import Function, Shader
from shadir.ir.values import Value, Variable
from shadir.passes.manager.definition import Pass
from shadir.passes.manager.registry import PASSES
from shadir.passes.manager.steps import Step
from shadir.passes.opt.flow import unroll_loops as unrolling
from shadir.passes.opt.memory import global_vars_to_local as privates
from shadir.passes.opt.memory.mem2reg import slots
from shadir.passes.opt.memory.mem2reg.promotion import plan_promotion
from shadir.report.explain.source_names import HLSL, OPENCL_C, SLANG, source_language
from shadir.report.explain.terms import Mention, Terms, Words

_GLSL_UNROLL_HINT: Final = (
    "[[unroll]], which needs #extension GL_EXT_control_flow_attributes : enable"
)
_UNROLL_HINTS: Final = {
    HLSL: "the attribute [unroll]",
    SLANG: "the attribute [unroll]",
    OPENCL_C: "__attribute__((opencl_unroll_hint))",
}
_LOOP_OBSTACLES: Final = {
    unrolling.INVARIANT: "An invariant output depends on it, so it stays as it was written.",
    unrolling.POSITION: "It computes a position, so only the Unroll hint has it unrolled.",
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
    subject: Mention
    function: Function | None
    words: Words


class Reasons:
    """`ran` has, by name, the last step that ran each pass. `name_of` gives the source's names."""

    def __init__(
        self, shader: Shader, ran: Mapping[str, Step], name_of: Callable[[Value], str]
    ) -> None:
        self._terms = Terms(shader, name_of)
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
                    words = _about_loop(loop, decisions[loop], unroller, self._terms)
                    words = words or self._why_not_run(PASSES["unroll-loops"])
                    yield Reason(Mention("loop", loop), function, words)

    def for_variables(self) -> Iterator[Reason]:
        callers, terms = privates.Callers(self._shader), self._terms
        for variable in self._shader.variables:
            if variable.mode == spv.StorageClass.Private:
                words = _about_private(variable, callers, terms)
                words = words or self._why_not_run(PASSES["lower-global-vars-to-local"])
                yield Reason(terms.variable(variable), None, words)
        for function in self._shader.functions:
            plan = plan_promotion(function)
            followed = {access.instr for access in plan.accesses}.union(plan.copies)
            over_budget = set(plan.over_budget)
            for root in plan.roots:
                words = [_OVER_PHI_BUDGET]
                if root not in over_budget:
                    words = _about_local(root, followed, terms)
                words = words or self._why_not_run(PASSES["lower-vars-to-ssa"])
                yield Reason(terms.variable(root.variable), function, words)

    def _why_not_run(self, definition: Pass) -> Words:
        name = definition.name
        if name in self._ran:
            return [f"Nothing prevents it now, but {name} did not run again."]
        return [f"Nothing prevents it, but {name} is not in this pipeline."]


def _about_loop(
    loop: Loop, decision: unrolling.UnrollDecision, unroller: unrolling.Unroller, terms: Terms
) -> Words:
    obstacle, costs = decision.obstacle, decision.costs
    if obstacle == unrolling.UNCOUNTED:
        return _why_uncounted(loop, terms)
    if obstacle == unrolling.TOO_MANY_ITERATIONS:
        words = f"Its trip count is above the limit of {decision.max_trip_count:,}."
        return [words + _advice(loop, obstacle, unroller.policy)]
    if obstacle == unrolling.LARGER and costs is not None:
        sizes = f"about {costs.unrolled:,} instructions, against {costs.rolled:,} now"
        words = f"Unrolled, its {decision.trip_count:,} iterations would come to {sizes}."
        return [words + _advice(loop, obstacle, unroller.policy)]
    if obstacle == unrolling.OVER_BUDGET and costs is not None:
        limit = f"this function may grow by {unroller.budget:,}"
        return [f"Unrolling it would copy {costs.copied:,} instructions, and {limit}."]
    return [_LOOP_OBSTACLES[obstacle]] if obstacle else []


def _advice(loop: Loop, obstacle: str, policy: str) -> str:
    """A sentence to follow the reason why a counted loop is too long or too large."""
    if policy == "size":
        return " Size comes first in this pipeline."
    if loop.control & spv.LoopControl.Unroll:
        left = " That would promote no array and fold little, so the hint is left to the driver."
        return left if obstacle == unrolling.LARGER else ""
    function = loop.block.function
    control, loop.literals = loop.literals, (spv.LoopControl.Unroll,)
    with_hint = unrolling.Unroller(function, policy).decide(loop)
    loop.literals = control
    if with_hint.obstacle:
        return ""
    hint = _UNROLL_HINTS.get(source_language(function.shader), _GLSL_UNROLL_HINT)
    return f" It would be unrolled if it had {hint}."


def _why_uncounted(loop: Loop, terms: Terms) -> Words:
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
        counter = terms.mention(unknown, "its induction variable")
        return [start, counter, " starts from ", *terms.origin(unknown.operands[0])]
    return [start + "its exit condition depends on ", *terms.origin(unknown)]


def _about_private(variable: Variable, callers: privates.Callers, terms: Terms) -> Words:
    accesses = Accesses(variable)
    obstacle = privates.obstacle_in_users(variable, callers)
    # For a table this is the deeper cause: it would stay even if one function used it.
    if not obstacle or privates.obstacle_in_accesses(accesses) == privates.TABLE:
        obstacle = privates.obstacle_in_accesses(accesses)
    users = list(dict.fromkeys(deref.block.function for deref in variable.users()))
    if obstacle == privates.RUNS_AGAIN:
        user = terms.function(next(each for each in users if callers.sole_entry(each) is None))
        return ["It is a global, and ", user, ", which uses it, may run more than once."]
    if obstacle == privates.SHARED:
        listed: Words = []
        for each in users:
            listed += [", ", terms.function(each)]
        return ["It is a global that several functions use: ", *listed[1:], "."]
    if obstacle == privates.ESCAPES:
        return _why_escaping(accesses, {*accesses.reads, *accesses.writes}, terms)
    return [_PRIVATE_OBSTACLES[obstacle]] if obstacle else []


def _about_local(root: slots.VariablePart, followed: set[Instr], terms: Terms) -> Words:
    if obstacle := slots.obstacle_to_promotion(root.variable):
        return [_LOCAL_OBSTACLES[obstacle]]
    accesses = Accesses(root.variable)
    if root.escaping_uses:
        return _why_escaping(accesses, followed, terms)
    if root.status in (slots.SLOT, slots.SPLIT):
        return []
    if not _has_dynamic_part(root):
        return [
            f"An array of over {slots.MAX_REASSEMBLED} elements is loaded whole, and set in parts."
        ]
    for deref in accesses.derefs:
        is_chosen = deref.op is ops.DEREF_ELEMENT and constant_index(deref) is None
        if is_chosen and not pointer_type(deref.operands[0]).pointee.components:
            return ["It is indexed at run time, by ", *terms.origin(deref.operands[1])]
    return ["It holds an array whose length is a specialisation constant. --spec would fix it."]


def _has_dynamic_part(part: slots.VariablePart) -> bool:
    children = part.children or {}
    return slots.INDIRECT in children or any(map(_has_dynamic_part, children.values()))


def _why_escaping(accesses: Accesses, followed: set[Instr], terms: Terms) -> Words:
    """`followed` holds the accesses that the pass could rewrite."""
    for deref in accesses.derefs:
        for user in deref.users():
            is_stored = user.op is ops.STORE and user.operands[1] is deref
            if is_stored or not (is_step(user) or user in followed):
                return _about_use(user, is_stored, terms)
    raise AssertionError("a variable escapes by no use")


def _about_use(user: Instr, is_stored: bool, terms: Terms) -> Words:
    if user.op is ops.CALL:
        callee = terms.function(user.operands[0])
        return ["It is passed by reference to ", callee, ", which is not inlined."]
    if is_stored or user.op not in (ops.LOAD, ops.STORE, ops.COPY):
        use = Mention(user.op.name, user)
        return ["Its address escapes to ", use, ", which is not a plain load or store."]
    if user.op is ops.COPY and is_ordinary(user):
        return ["It is part of ", Mention("a copy", user), " that is too large to split."]
    cause = "it is volatile, belongs to the memory model, or is of a type that can only be stored"
    return [Mention("An access", user), f" to it must stay as it is: {cause}."]
