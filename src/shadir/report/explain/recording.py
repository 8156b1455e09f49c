"""Runs a recipe on a shader, and keeps what the page shows of each pass."""

from __future__ import annotations

from dataclasses import dataclass
from time import perf_counter

from shadir.driver import Recipe
from shadir.errors import Error
from shadir.ir.shader import Shader
from shadir.passes.manager.observers import Timings
from shadir.passes.manager.pass_list import format_option
from shadir.passes.manager.runner import Outcome
from shadir.passes.manager.steps import Step
from shadir.report.explain.cfg_layout import Graph, graph_of
from shadir.report.explain.history import History
from shadir.report.explain.listing import (
    Edit,
    Sections,
    changed_functions,
    edits_between,
    list_shader,
)
from shadir.report.explain.reasons import Reason, Reasons
from shadir.report.pages.source import source_files
from shadir.report.statistics import count_classes, measure


@dataclass(frozen=True)
class PassSnapshot:
    """The shader after a pass. `edits` make its lines from those of the snapshot before."""

    name: str
    options: list[str]
    summary: str
    seconds: float
    size: int
    edits: list[Edit]
    depths: list[int]
    graphs: list[Graph]
    changed_functions: list[int]


class Recording:
    """The shader is used up: it is optimised, and its locations are overwritten.

    If a pass fails, `failure` is the error and the snapshots lead up to it.
    """

    def __init__(self, shader: Shader, recipe: Recipe) -> None:
        self.files = source_files(shader)
        self.history = History()
        self.snapshots: list[PassSnapshot] = []
        self.timings = Timings()
        self.before = self.after = measure(shader)
        self.loops: list[Reason] = []
        self.variables: list[Reason] = []
        self.failure: Error | None = None
        self._sections: Sections = {}
        self._ran: dict[str, Step] = {}
        self._take(shader, "input", [], "The shader as it was read", 0.0)
        start = perf_counter()
        if recipe.specialize(shader):
            summary = "Fix the values that were given"
            self._take(shader, "specialise", [], summary, perf_counter() - start)
        try:
            recipe.optimize(shader, [self.timings.after_pass, self._after_pass])
        except Error as error:
            self.failure = error
            return
        self.after = measure(shader)
        reasons = Reasons(shader, self._ran, self.history.source_name_of)
        self.loops, self.variables = list(reasons.for_loops()), list(reasons.for_variables())

    def _after_pass(self, outcome: Outcome) -> None:
        step = self._ran[outcome.name] = outcome.step
        if outcome.changed:
            defaults = step.definition.options
            options = [
                format_option(k, value) for k, value in step.options.items() if value != defaults[k]
            ]
            self._take(
                outcome.shader, outcome.name, options, step.definition.summary, outcome.seconds
            )

    def _take(
        self, shader: Shader, name: str, options: list[str], summary: str, seconds: float
    ) -> None:
        history = self.history
        history.update(shader, len(self.snapshots))
        sections, depths = list_shader(shader, history)
        edits = edits_between(self._sections, sections)
        changed, self._sections = changed_functions(self._sections, sections), sections
        graphs = [graph_of(each, history) for each in shader.functions if not each.is_imported]
        size = count_classes(shader).total()
        self.snapshots.append(
            PassSnapshot(name, options, summary, seconds, size, edits, depths, graphs, changed)
        )
