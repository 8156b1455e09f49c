"""A pipeline in the form that the runner wants: flat, linked and with nothing left to look up."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from shadir.errors import UsageError
from shadir.passes.manager.definition import MODULE_SCOPE, Pass
from shadir.passes.manager.steps import Group, Item, Repeat, Step


class Node:
    """A task or a cycle."""


class PlannedPass(Node):
    """A pass with its options. All places in a plan that name the same pair share one task."""

    def __init__(self, step: Step, bit: int) -> None:
        definition = step.definition
        self.step = step
        # Stands for this task in a set of tasks.
        self.bit = bit
        self.settled_by_progress = bit if definition.settles else 0
        self.call: Callable[..., bool] = (
            partial(definition.run, **step.options) if step.options else definition.run
        )
        self.on_module = definition.scope == MODULE_SCOPE
        self.needs = definition.needs
        self.keeps = definition.keeps
        self.follow_up: list[Node] = []


class Cycle(Node):
    def __init__(self, nodes: list[Node], repeat: Repeat) -> None:
        self.nodes = nodes
        self.at_most = repeat.at_most
        self.least_change = repeat.least_change


class Planner:
    """Turns items into nodes. `find` resolves follow-ups; `settings` overrule options."""

    def __init__(self, find: Callable[[str], Item | None], settings: Mapping[str, object]) -> None:
        self._find = find
        self._settings = settings
        self.tasks: list[PlannedPass] = []

    def plan(self, items: Sequence[Item]) -> list[Node]:
        nodes: list[Node] = []
        for item in items:
            if isinstance(item, Group):
                nodes += self.plan(item.items)
            elif isinstance(item, Repeat):
                nodes.append(Cycle(self.plan(item.items), item))
            elif isinstance(item, Step):
                nodes.append(self._task(item.definition, item.options))
            else:
                nodes.append(self._task(item, item.options))
        return nodes

    def _task(self, definition: Pass, given: dict[str, object]) -> PlannedPass:
        options = {name: self._settings.get(name, value) for name, value in given.items()}
        for task in self.tasks:
            if task.step.definition is definition and task.step.options == options:
                return task
        task = PlannedPass(Step(definition, **options), 1 << len(self.tasks))
        # Listed before its follow-ups are planned, since they may lead back to it.
        self.tasks.append(task)
        for name in definition.follow_up:
            item = self._find(name)
            if item is None:
                raise UsageError(f"{definition.name} is followed up by '{name}', which is no pass")
            task.follow_up += self.plan([item])
        return task
