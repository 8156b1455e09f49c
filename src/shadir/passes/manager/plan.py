"""A pipeline in the form that the runner wants: flat, linked and with nothing left to look up."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from shadir.errors import UsageError
from shadir.passes.manager.definition import MODULE_SCOPE, Pass
from shadir.passes.manager.steps import Group, Item, Repeat, Step


class PlanNode:
    """One pass, or a loop of nodes."""


class PlannedPass(PlanNode):
    """A pass with its options. All places in a plan that name the same pair share one node."""

    def __init__(self, step: Step, bit: int) -> None:
        definition = step.definition
        self.step = step
        # Stands for this node in a bit set of them.
        self.bit = bit
        self.settled_by_progress = bit if definition.settles else 0
        self.call: Callable[..., bool] = (
            partial(definition.run, **step.options) if step.options else definition.run
        )
        self.on_module = definition.scope == MODULE_SCOPE
        self.needs = definition.needs
        self.keeps = definition.keeps
        self.follow_up: list[PlanNode] = []


class LoopNode(PlanNode):
    def __init__(self, nodes: list[PlanNode], repeat: Repeat) -> None:
        self.nodes = nodes
        self.at_most = repeat.at_most
        self.least_change = repeat.least_change


class PipelinePlanner:
    """Turns items into nodes. `find` resolves follow-ups; `settings` overrule options."""

    def __init__(self, find: Callable[[str], Item | None], settings: Mapping[str, object]) -> None:
        self._find = find
        self._settings = settings
        self.pass_nodes: list[PlannedPass] = []

    def plan(self, items: Sequence[Item]) -> list[PlanNode]:
        nodes: list[PlanNode] = []
        for item in items:
            if isinstance(item, Group):
                nodes += self.plan(item.items)
            elif isinstance(item, Repeat):
                nodes.append(LoopNode(self.plan(item.items), item))
            elif isinstance(item, Step):
                nodes.append(self._pass(item.definition, item.options))
            else:
                nodes.append(self._pass(item, item.options))
        return nodes

    def _pass(self, definition: Pass, given: dict[str, object]) -> PlannedPass:
        options = {name: self._settings.get(name, value) for name, value in given.items()}
        for node in self.pass_nodes:
            if node.step.definition is definition and node.step.options == options:
                return node
        node = PlannedPass(Step(definition, **options), 1 << len(self.pass_nodes))
        # Listed before its follow-ups are planned, since they may lead back to it.
        self.pass_nodes.append(node)
        for name in definition.follow_up:
            item = self._find(name)
            if item is None:
                raise UsageError(f"{definition.name} is followed up by '{name}', which is no pass")
            node.follow_up += self.plan([item])
        return node
