"""The pass registry, as in LLVM: where pass lists and follow-ups look names up.

It starts empty, so the manager knows no pass. `shadir.passes.catalog` fills it as the package is
imported.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from importlib import import_module
from typing import Any, Final, TypeVar

from shadir.passes.manager.definition import FUNCTION_SCOPE, MODULE_SCOPE, Pass
from shadir.passes.manager.steps import Group

_Run = TypeVar("_Run", bound=Callable[..., bool])


class PassRegistry(Mapping[str, Pass]):
    def __init__(self) -> None:
        self._entries: dict[str, Pass | str] = {}

    def function_pass(self, name: str, summary: str, **rest: Any) -> Callable[[_Run], _Run]:
        """A decorator that registers a built-in pass. The keywords are those of `Pass`.

        Unlike a user's pass it is trusted, and spells out its summary and options, since a
        compiled function has no docstring or signature to read them from.
        """
        return partial(self._register, name, FUNCTION_SCOPE, summary, rest)

    def module_pass(self, name: str, summary: str, **rest: Any) -> Callable[[_Run], _Run]:
        return partial(self._register, name, MODULE_SCOPE, summary, rest)

    def _register(
        self, name: str, scope: str, summary: str, rest: dict[str, Any], run: _Run
    ) -> _Run:
        self._entries[name] = Pass(name, scope, run, summary, **rest)
        return run

    def register_modules(self, modules: Mapping[str, str]) -> None:
        """For each pass, the module that defines it, which is imported on first use."""
        self._entries |= modules

    def __getitem__(self, name: str) -> Pass:
        entry = self._entries[name]
        if isinstance(entry, str):
            import_module(entry)
            entry = self._entries[name]
        assert isinstance(entry, Pass), f"{entry} does not define {name}"
        return entry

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
