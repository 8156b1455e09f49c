"""Finds users' passes: in the files that they name, and in installed packages."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Final, NamedTuple

from shadir.errors import Error, UsageError
from shadir.files import read_file, shown
from shadir.passes.manager.definition import Pass
from shadir.passes.manager.registry import GROUPS, PASSES, built_in
from shadir.passes.manager.steps import Group

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

ENTRY_POINT_GROUP: Final = "shadir.passes"

PassOrGroup = Pass | Group


class PluginFile(NamedTuple):
    """It travels whole, so a worker needs no file, and runs the very bytes that the cache knows."""

    path: str
    source: bytes


Plugin = PluginFile | PassOrGroup


def read_plugin(path: str) -> PluginFile:
    try:
        return PluginFile(path, read_file(path))
    except Error as error:
        raise UsageError(f"{shown(path)}: {error}") from error


@lru_cache(maxsize=64)
def passes_in(plugin: PluginFile) -> list[PassOrGroup]:
    """Run a file, and list the passes and groups at its top level."""
    from hashlib import sha256

    from shadir.passes.manager.decorators import describe

    module = ModuleType(f"shadir_plugin_{sha256(plugin.source).hexdigest()[:16]}")
    module.__file__ = plugin.path
    # Dataclasses look their module up there.
    sys.modules[module.__name__] = module
    try:
        exec(compile(plugin.source, plugin.path, "exec", dont_inherit=True), vars(module))
    except SyntaxError as error:
        place = shown(error.filename or plugin.path) + f", line {error.lineno}" * bool(error.lineno)
        raise UsageError(f"{place}: SyntaxError: {error.msg}") from error
    except (Exception, SystemExit) as error:
        raise UsageError(f"cannot load {shown(plugin.path)}: {describe(error)}") from error
    found = [each for each in vars(module).values() if isinstance(each, PassOrGroup)]
    if not found:
        raise UsageError(f"{shown(plugin.path)} defines no pass; see docs/writing-a-pass.md")
    return list(dict.fromkeys(found))


class PassNamespace(Mapping[str, PassOrGroup]):
    """All that a pass list can name: what the plugins define, what is built in, what is installed.

    A name is sought in that order. So a new pass of ours takes no name from a user's file, and the
    installed packages are not even listed unless the others lack it.
    """

    def __init__(self, plugins: Sequence[Plugin] = ()) -> None:
        self.own: dict[str, PassOrGroup] = {}
        # The top-level packages from which passes have been taken.
        self.packages: set[str] = set()
        files = {each.source: each for each in plugins if isinstance(each, PluginFile)}
        given = [each for each in plugins if isinstance(each, PassOrGroup)]
        for each in [*[found for file in files.values() for found in passes_in(file)], *given]:
            if self.own.setdefault(each.name, each) is not each:
                raise UsageError(f"two plugins define a pass named {each.name}")

    def follow_ups(self) -> Mapping[str, PassOrGroup]:
        """Here no plugin hides a pass of ours, since our other passes rely on what it does."""
        unhidden = PassNamespace(
            [each for name, each in self.own.items() if built_in(name) is None]
        )
        unhidden.packages = self.packages
        return unhidden

    def __getitem__(self, name: str) -> PassOrGroup:
        found = self.own.get(name) or built_in(name)
        if found is None:
            entry, *others = installed()[name]
            if others:
                homes = " and ".join(each.module for each in [entry, *others])
                raise UsageError(f"the pass {name} is installed twice, in {homes}")
            found = _load(entry)
            self.packages.add(entry.module.partition(".")[0])
        return found

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([*self.own, *PASSES, *GROUPS, *installed()]))

    def __len__(self) -> int:
        return len(list(iter(self)))


def installed() -> dict[str, list[EntryPoint]]:
    return _installed_on(tuple(sys.path))


@cache
def _installed_on(search_path: tuple[str, ...]) -> dict[str, list[EntryPoint]]:
    from importlib.metadata import entry_points

    found: dict[str, list[EntryPoint]] = {}
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        found.setdefault(entry.name, []).append(entry)
    return found


def _load(entry: EntryPoint) -> PassOrGroup:
    from shadir.passes.manager.decorators import describe

    try:
        # First by itself, so that no frame of a metadata backport is taken for the user's.
        import_module(entry.module)
        found = entry.load()
    except (Exception, SystemExit) as error:
        raise UsageError(f"cannot load the pass {entry.name}: {describe(error)}") from error
    if not isinstance(found, PassOrGroup) or found.name != entry.name:
        raise UsageError(f"the entry point {entry.name} = {entry.value} is no pass of that name")
    return found


def as_plugins(given: Sequence[str | os.PathLike[str] | PassOrGroup]) -> tuple[Plugin, ...]:
    return tuple(
        each if isinstance(each, PassOrGroup) else read_plugin(os.fspath(each)) for each in given
    )
