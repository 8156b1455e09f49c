"""The one runner that wraps every pass.

A pass runs on every function before the next pass starts. The runner computes the analyses that
it needs, and after progress drops those that it does not keep and runs its follow-ups. A module
pass does not say which functions it touched, so its progress counts as a change to all of them.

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
from shadir.passes.manager.plan import Cycle, Node, PlannedPass, Planner
from shadir.passes.manager.registry import built_in
from shadir.passes.manager.steps import Item, Step

# A loop that still makes progress after this many rounds is taken never to settle.
MAX_ROUNDS: Final = 64
# Below so many instructions a round is cheap, and `least_change` does not apply.
LARGE: Final = 4096


class Outcome:
    """One run of a pass over a shader, as an observer hears of it."""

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
        planner = Planner(built_in if known is None else known.get, settings or {})
        self._nodes = planner.plan(items)
        # Every pass that it may run.
        self.names = sorted({task.step.definition.name for task in planner.tasks})

    def run(self, shader: Shader, observers: Sequence[Observer] = (), debug: bool = False) -> bool:
        """Change a shader in place, and say whether anything changed.

        Whatever the passes are, what feeds an invariant output is marked ahead of them, and the
        fast-math flags of the moves that they made are mended after them.

        With `debug`, a pass that breaks the IR or its own word raises `InternalError`.
        """
        watching = list(observers)
        for function in shader.functions:
            # The caller may have edited the IR since they were computed.
            function.analyses.clear()
        with deep_recursion():
            if self._nodes:
                flag_invariant_values(shader)
            if debug:
                from shadir.passes.manager.debug_mode import Audit

                # Last, so that the others can show the IR that it objects to.
                watching.append(Audit(shader).after_pass)
            changed = _Run(shader, watching, debug).sequence(self._nodes)
            if changed:
                restrict_fast_math_of_moves(shader)
            return changed


class _Body:
    """A function that has code, and the set of tasks that are settled on it."""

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
        # Sets of tasks: those settled everywhere, and those whose follow-ups are running.
        self._settled = 0
        self._following = 0

    def sequence(self, nodes: list[Node]) -> bool:
        changed = False
        for node in nodes:
            if isinstance(node, Cycle):
                changed |= self._cycle(node)
            elif isinstance(node, PlannedPass) and not self._settled & node.bit:
                changed |= self._task(node)
        return changed

    def _cycle(self, cycle: Cycle) -> bool:
        length = self._length() if cycle.least_change else 0
        for rounds in range(MAX_ROUNDS if cycle.at_most is None else cycle.at_most):
            if not self.sequence(cycle.nodes):
                return rounds > 0
            if length >= LARGE:
                before, length = length, self._length()
                if abs(length - before) < cycle.least_change * before:
                    return True
        if self._debug and cycle.at_most is None:
            self._blame_unsettled(cycle)
        return True

    def _length(self) -> int:
        return sum([len(body.function.instructions()) for body in self._bodies])

    def _blame_unsettled(self, cycle: Cycle) -> None:
        outcomes: list[Outcome] = []
        self._observers.append(outcomes.append)
        self.sequence(cycle.nodes)
        self._observers.pop()
        restless = dict.fromkeys([outcome.name for outcome in outcomes if outcome.changed])
        if restless:
            raise InternalError(
                f"a loop has not settled after {MAX_ROUNDS} rounds; "
                f"still making progress: {', '.join(restless)}"
            )

    def _task(self, task: PlannedPass) -> bool:
        start = perf_counter() if self._observers else 0.0
        try:
            changed = self._on_module(task) if task.on_module else self._on_functions(task)
        except (Error, MemoryError):
            raise
        except Exception as error:
            raise InternalError(
                f"internal error in the pass {task.step.definition.name}: "
                f"{type(error).__name__}: {error}"
            ) from error
        self._settled = task.settled_by_progress if changed else self._settled | task.bit
        if self._observers:
            outcome = Outcome(task.step, self._shader, changed, perf_counter() - start)
            for observer in self._observers:
                observer(outcome)
        # Follow-ups may lead back to this task. They do not start over from there.
        if changed and task.follow_up and not self._following & task.bit:
            self._following |= task.bit
            self.sequence(task.follow_up)
            self._following ^= task.bit
        return changed

    def _on_module(self, task: PlannedPass) -> bool:
        for analysis in task.needs:
            for body in self._bodies:
                analysis.of(body.function)
        if not task.call(self._shader):
            return False
        self._bodies = _bodies_of(self._shader)
        for body in self._bodies:
            _drop_analyses(body.function, task)
        return True

    def _on_functions(self, task: PlannedPass) -> bool:
        changed = False
        for body in self._bodies:
            if body.settled & task.bit:
                continue
            for analysis in task.needs:
                analysis.of(body.function)
            if task.call(body.function):
                changed = True
                body.settled = task.settled_by_progress
                _drop_analyses(body.function, task)
            else:
                body.settled |= task.bit
        return changed


def _bodies_of(shader: Shader) -> list[_Body]:
    return [_Body(function) for function in shader.functions if not function.is_imported]


def _drop_analyses(function: Function, task: PlannedPass) -> None:
    results = function.analyses
    if not results:
        return
    if task.keeps:
        function.analyses = {each: results[each] for each in task.keeps if each in results}
    else:
        results.clear()
