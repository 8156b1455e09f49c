"""What a pipeline is written in: passes with their options bound, groups and loops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from shadir.errors import UsageError
from shadir.passes.manager.definition import Pass


class Step:
    """A pass with a value for each of its options. Those not given take their defaults."""

    def __init__(self, definition: Pass, **options: object) -> None:
        self.definition = definition
        self.options = definition.options | options
        for name, value in options.items():
            if name not in definition.options:
                raise UsageError(f"the pass {definition.name} has no option '{name}'")
            wanted = type(definition.options[name])
            if type(value) is not wanted and not _is_own_layout(name, value):
                raise UsageError(
                    f"the option {name} of {definition.name} is of type {wanted.__name__}, "
                    f"not {type(value).__name__}"
                )


def _is_own_layout(name: str, value: object) -> bool:
    """A `Layout` may stand for the name of one."""
    from shadir.ir.layouts import Layout

    return name == "layout" and isinstance(value, Layout)


class Group:
    """A run of passes under a name, which a pass list or a follow-up can use.

    A function may stand for the items, so that their modules are imported only on use.
    """

    def __init__(
        self, name: str, summary: str, items: Sequence[Item] | Callable[[], Sequence[Item]]
    ) -> None:
        self.name = name
        self.summary = summary
        self._items = items if callable(items) else list(items)

    @property
    def items(self) -> list[Item]:
        if callable(self._items):
            self._items = list(self._items())
        return self._items


class Repeat:
    """A fixed-point loop: runs its items until a whole round changes nothing.

    With `at_most` it gives up after that many rounds. With `least_change` it
    also stops after a round that changes the length of a large shader by less than that share.
    """

    def __init__(
        self, items: Sequence[Item], at_most: int | None = None, least_change: float = 0.0
    ) -> None:
        self.items = list(items)
        self.at_most = at_most
        self.least_change = least_change


# A bare pass stands for itself with its default options.
Item: TypeAlias = Pass | Step | Group | Repeat
