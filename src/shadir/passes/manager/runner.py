"""The runner that wraps every pass: LLVM's `PassManager`, NIR's `NIR_PASS` macro.

A pass runs on every function before the next pass starts. The runner computes the analyses that
it needs, and after progress invalidates those that it does not keep and runs its follow-ups. A
module pass does not say which functions it touched, so its progress counts as a change to all.

A pass that found nothing to do is *settled* on that function, or on the module, and is skipped
there until something changes. That makes the last round of a loop nearly free.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from time import perf_counter
from typing import Final, TypeAlias

from shadir.analysis.invariance import flag_invariant_values
from shadir.errors import Error, InternalError
from shadir.ir.edit.fast_math import restrict_fast_math_of_moves
from shadir.ir.limits import deep_recursion
from shadir.ir.shader import Function, Shader
from shadir.passes.manager.plan import LoopNode, PipelinePlanner, PlannedPass, PlanNode
from shadir.passes.manager.registry import built_in
from shadir.passes.manager.steps import Item, Step

# A loop that still makes progress after this many rounds is taken never to settle.
MAX_ROUNDS: Final = 64
# Below so many instructions a round is cheap, and `least_change` does not apply.
LARGE: Final = 4096


class Outcome:
    """One run of a pass over a shader, as an observer is told of it."""

    def __init__(self, step: Step, shader: Shader, changed: bool, seconds: float) -> None:
        self.name = step.definition.name
        self.step = step
        self.shader = shader
        self.changed = changed
        self.seconds = seconds


# Called after each pass that was not skipped, ahead of its follow-ups. It may not change the IR.
Observer: TypeAlias = Callable[[Outcome], None]


class Pipeline:
    """Passes, groups and loops, ready to run on any number of shaders.

    `settings` sets an option in every pass that has one of that name, those in groups and
    follow-ups included. Follow-ups are looked up in `known`, by default the built-in catalog.
    """

    def __init__(
        self,
        items: Sequence[Item],
        settings: Mapping[str, object] | None = None,
        known: Mapping[str, Item] | None = None,
    ) -> None:
        planner = PipelinePlanner(built_in if known is None else known.get, settings or {})
        self._nodes = planner.plan(items)
        # Every pass that it may run.
        self.names = sorted({node.step.definition.name for node in planner.pass_nodes})

    def run(self, shader: Shader, observers: Sequence[Observer] = (), debug: bool = False) -> bool:
        """Change a shader in place, and say whether anything changed.

        Whatever the passes are, what feeds an invariant output is flagged ahead of them, and the
        fast-math flags of the moves that they made are corrected after them.

        With `debug`, a pass that breaks the IR or misreports its work raises `InternalError`.
        """
        watching = list(observers)
        for function in shader.functions:
            # The caller may have edited the IR since they were computed.
            function.analyses.clear()
        with deep_recursion():
            if self._nodes:
                flag_invariant_values(shader)
            if debug:
                from shadir.passes.manager.debug_mode import PassVerifier

                # Last, so that the others can show the IR that it objects to.
                watching.append(PassVerifier(shader).after_pass)
            changed = _Run(shader, watching, debug).sequence(self._nodes)
            if changed:
                restrict_fast_math_of_moves(shader)
            return changed


class _Body:
    """A function that has code, and the bit set of the passes that are settled on it."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.settled = 0


class _Run:
    """One pipeline at work on one shader. Its methods return whether anything changed."""

    def __init__(self, shader: Shader, observers: list[Observer], debug: bool) -> None:
        self._shader = shader
        self._observers = observers
        self._debug = debug
        self._bodies = _bodies_of(shader)
        # Bit sets of passes: those settled everywhere, and those whose follow-ups are running.
        self._settled = 0
        self._following = 0

    def sequence(self, nodes: list[PlanNode]) -> bool:
        changed = False
        for node in nodes:
            if isinstance(node, LoopNode):
                changed |= self._loop(node)
            elif isinstance(node, PlannedPass) and not self._settled & node.bit:
                changed |= self._pass(node)
        return changed

    def _loop(self, loop: LoopNode) -> bool:
        length = self._length() if loop.least_change else 0
        for rounds in range(MAX_ROUNDS if loop.at_most is None else loop.at_most):
            if not self.sequence(loop.nodes):
                return rounds > 0
            if length >= LARGE:
                before, length = length, self._length()
                if abs(length - before) < loop.least_change * before:
                    return True
        if self._debug and loop.at_most is None:
            self._blame_unsettled(loop)
        return True

    def _length(self) -> int:
        return sum([len(body.function.instructions()) for body in self._bodies])

    def _blame_unsettled(self, loop: LoopNode) -> None:
        outcomes: list[Outcome] = []
        self._observers.append(outcomes.append)
        self.sequence(loop.nodes)
        self._observers.pop()
        unsettled = dict.fromkeys([outcome.name for outcome in outcomes if outcome.changed])
        if unsettled:
            raise InternalError(
                f"a loop has not settled after {MAX_ROUNDS} rounds; "
                f"still making progress: {', '.join(unsettled)}"
            )

    def _pass(self, node: PlannedPass) -> bool:
        start = perf_counter() if self._observers else 0.0
        try:
            changed = self._on_module(node) if node.on_module else self._on_functions(node)
        except (Error, MemoryError):
            raise
        except Exception as error:
            raise InternalError(
                f"internal error in the pass {node.step.definition.name}: "
                f"{type(error).__name__}: {error}"
            ) from error
        self._settled = node.settled_by_progress if changed else self._settled | node.bit
        if self._observers:
            outcome = Outcome(node.step, self._shader, changed, perf_counter() - start)
            for observer in self._observers:
                observer(outcome)
        # Follow-ups may lead back to this pass. They do not start over from there.
        if changed and node.follow_up and not self._following & node.bit:
            self._following |= node.bit
            self.sequence(node.follow_up)
            self._following ^= node.bit
        return changed

    def _on_module(self, node: PlannedPass) -> bool:
        for analysis in node.needs:
            for body in self._bodies:
                analysis.of(body.function)
        if not node.call(self._shader):
            return False
        self._bodies = _bodies_of(self._shader)
        for body in self._bodies:
            _drop_analyses(body.function, node)
        return True

    def _on_functions(self, node: PlannedPass) -> bool:
        changed = False
        for body in self._bodies:
            if body.settled & node.bit:
                continue
            for analysis in node.needs:
                analysis.of(body.function)
            if node.call(body.function):
                changed = True
                body.settled = node.settled_by_progress
                _drop_analyses(body.function, node)
            else:
                body.settled |= node.bit
        return changed


def _bodies_of(shader: Shader) -> list[_Body]:
    return [_Body(function) for function in shader.functions if not function.is_imported]


def _drop_analyses(function: Function, node: PlannedPass) -> None:
    results = function.analyses
    if not results:
        return
    if node.keeps:
        function.analyses = {each: results[each] for each in node.keeps if each in results}
    else:
        results.clear()
