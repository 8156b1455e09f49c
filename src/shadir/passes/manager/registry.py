"""The pass registry, as in LLVM: where pass lists and follow-ups look names up.

It starts empty, so the manager knows no pass. `shadir.passes.catalog` fills it as the package is
imported.
"""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Final

from shadir.passes.manager.definition import Pass
from shadir.passes.manager.steps import Group


class PassRegistry(Mapping[str, Pass]):
    def __init__(self) -> None:
        self._entries: dict[str, Pass | str] = {}

    def register(self, entries: Mapping[str, Pass | str]) -> None:
        """In place of a pass may stand the name of its module, which is imported on first use."""
        self._entries |= entries

    def __getitem__(self, name: str) -> Pass:
        entry = self._entries[name]
        if isinstance(entry, Pass):
            return entry
        defined = vars(import_module(entry)).values()
        found = {each.name: each for each in defined if isinstance(each, Pass)}[name]
        self._entries[name] = found
        return found

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)


PASSES: Final = PassRegistry()
GROUPS: Final[dict[str, Group]] = {}
# The passes that apply their change again on every run, so that a loop of them never settles.
CUMULATIVE: Final[set[str]] = set()


def built_in(name: str) -> Pass | Group | None:
    return GROUPS.get(name) or PASSES.get(name)
