"""Every built-in pass and group, by name."""

from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from typing import Final

from shadir.passes import flow, lower, memory, module, values
from shadir.passes.definition import Pass
from shadir.passes.steps import Group, Item, Repeat, Step

# Packages with a `PASSES` list that `-O` never needs, and so does not pay to import.
LATE_PACKAGES: Final[list[str]] = [
    "shadir.passes.link",
    "shadir.passes.backend",
    "shadir.passes.stages",
    "shadir.passes.compat.listing",
]
# These keep what a shader does, and so may run any number of times.
_OPTIMISING: Final = [*lower.PASSES, *memory.PASSES, *values.PASSES, *flow.PASSES, *module.PASSES]


class _Catalog(Mapping[str, Pass]):
    def __init__(self) -> None:
        self._early = {each.name: each for each in _OPTIMISING}

    def _whole(self) -> dict[str, Pass]:
        late = [each for package in LATE_PACKAGES for each in import_module(package).PASSES]
        return self._early | {each.name: each for each in late}

    def __getitem__(self, name: str) -> Pass:
        return self._early.get(name) or self._whole()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._whole())

    def __len__(self) -> int:
        return len(self._whole())


PASSES: Final[Mapping[str, Pass]] = _Catalog()

CLEAN_UP: Final = Group(
    "clean-up",
    "Run constant-fold, algebraic, copy-prop, cse, dce and dead-cf, until nothing changes",
    [Repeat([PASSES["simplify"], PASSES["dead-cf"], PASSES["dce"]])],
)

GROUPS: Final[dict[str, Group]] = {CLEAN_UP.name: CLEAN_UP}


def find(name: str) -> Pass | Group | None:
    return GROUPS.get(name) or PASSES.get(name)


def repeatable(items: Sequence[Item]) -> list[Item]:
    """Without the passes that may not bear running twice: a flip of y, say, or a user's."""
    kept: list[Item] = []
    for item in items:
        if isinstance(item, Group):
            kept += repeatable(item.items)
        elif isinstance(item, Repeat):
            kept.append(Repeat(repeatable(item.items), item.at_most))
        elif (item.definition if isinstance(item, Step) else item) in _OPTIMISING:
            kept.append(item)
    return kept
