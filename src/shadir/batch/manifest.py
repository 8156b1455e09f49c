"""Reading a build's manifest. Every mistake is found before any work, and names its key."""

from __future__ import annotations

import glob
import json
import os
import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Final, NamedTuple, TypeVar

from shadir.batch.matrix import Axis, Exclusion, Matrix, Value, spell
from shadir.batch.store import is_stored
from shadir.driver import Recipe
from shadir.errors import Error, InputError, UsageError
from shadir.files import read_file, shown
from shadir.passes.pass_list import unknown
from shadir.passes.plugins import PluginFile, offered_by, read_plugin
from shadir.sources.options import SourceOptions

MAX_PERMUTATIONS: Final = 1_000_000

_DEFAULT_OUTPUT: Final = "out"
_T = TypeVar("_T")
_KINDS: Final = {bool: "true or false", str: "a string", dict: "a table"}
_SHARED_KEYS: Final = ("name", "include", "options", "defines", "spec", "uniforms", "exclude")
_OPTIONS: Final = {
    "size": bool,
    "passes": str,
    "float": str,
    "keep-bindings": bool,
    "strip": bool,
    "freeze-spec": bool,
    "pack": bool,
    "stage": str,
    "entry": str,
    "target-env": str,
}


class Entry(NamedTuple):
    """A `[[shader]]` or a `[[pipeline]]`. Each group of paths is built with the whole matrix.

    A shader's groups have one path each, and a pipeline has one group.
    """

    key: str
    name: str
    linked: bool
    groups: list[tuple[str, ...]]
    matrix: Matrix
    options: SourceOptions
    recipe: Recipe
    freeze: bool
    pack: bool


class Manifest(NamedTuple):
    """The paths of sources are relative to `root`. Other paths can be opened as they are."""

    root: str
    output: str
    entries: list[Entry]
    plugins: tuple[PluginFile, ...] = ()


class _Table:
    def __init__(self, key: str, content: object, known: Sequence[str] | None) -> None:
        self.key = key
        self.content: dict[str, Any] = _checked(key, content, dict)
        for name in self.content:
            if known is not None and name not in known:
                raise InputError(f"{self.key_of(name)}: {unknown('key', shown(name), known)}")

    def key_of(self, name: str) -> str:
        spelt = name if re.fullmatch(r"[\w-]+", name) else json.dumps(name)
        return f"{self.key}.{spelt}" if self.key else spelt

    def get(self, name: str, kind: type[_T]) -> _T | None:
        if name not in self.content:
            return None
        return _checked(self.key_of(name), self.content[name], kind)

    def table(self, name: str, known: Sequence[str] | None = None) -> _Table:
        return _Table(self.key_of(name), self.content.get(name, {}), known)

    def items(self, name: str) -> list[tuple[str, Any]]:
        """The items of a list, with their keys. One value stands for a list of one."""
        key, value = self.key_of(name), self.content.get(name, [])
        if not isinstance(value, list):
            return [(key, value)]
        return [(f"{key}[{index}]", item) for index, item in enumerate(value)]

    def strings(self, name: str) -> list[tuple[str, str]]:
        return [(key, _checked(key, item, str)) for key, item in self.items(name)]


def read_manifest(path: str, output: str | None = None) -> Manifest:
    """`output` takes the place of the folder that it names."""
    with _at(shown(path)):
        try:
            content = tomllib.loads(read_file(path).decode("utf-8-sig"))
        except UnicodeDecodeError as error:
            raise InputError("it is not UTF-8 text; save it as that") from error
        except (ValueError, RecursionError) as error:
            raise InputError(f"it is not TOML: {error}") from error
        top = _Table("", content, ["output", "include", "plugins", "options", "shader", "pipeline"])
        root, named = os.path.dirname(path), top.get("output", str)
        output = output or os.path.join(root, named or _DEFAULT_OUTPUT)
        plugins = tuple(_plugin(root, *each) for each in top.strings("plugins"))
        manifest = Manifest(root, output, [], plugins)
        for kind, paths in [("shader", "sources"), ("pipeline", "stages")]:
            for key, item in top.items(kind):
                table = _Table(key, item, [paths, *_SHARED_KEYS])
                manifest.entries.append(_entry(manifest, top, table, kind == "pipeline"))
        _check_together(manifest.entries)
        return manifest


def _plugin(root: str, key: str, path: str) -> PluginFile:
    with _at(key):
        plugin = read_plugin(os.path.join(root, path))
        offered_by(plugin)
        return plugin


def _entry(manifest: Manifest, top: _Table, table: _Table, linked: bool) -> Entry:
    root, plugins = manifest.root, manifest.plugins
    name = table.get("name", str) or ""
    if linked and not name:
        raise InputError(f"{table.key_of('name')}: a pipeline needs a name")
    paths = _paths(root, manifest.output, table, "stages" if linked else "sources")
    if linked and len(paths) < 2:
        raise InputError(f"{table.key_of('stages')}: a pipeline needs two stages or more")
    chosen = _options(top, plugins) | _options(table, plugins)
    if chosen.get("size") and "passes" in chosen:
        raise InputError(f"{table.key_of('options')}: size cannot go with passes")
    folders = _folders(root, top) + _folders(root, table)
    return Entry(
        key=table.key,
        name=name,
        linked=linked,
        groups=[tuple(paths)] if linked else [(path,) for path in paths],
        matrix=_matrix(table),
        options=SourceOptions(
            chosen.get("stage"), chosen.get("entry"), chosen.get("target-env"), folders
        ),
        recipe=_recipe(chosen, plugins),
        freeze=chosen.get("freeze-spec", False),
        pack=chosen.get("pack", False),
    )


def _options(owner: _Table, plugins: tuple[PluginFile, ...]) -> dict[str, Any]:
    table = owner.table("options", list(_OPTIONS))
    for name, kind in _OPTIONS.items():
        table.get(name, kind)
    chosen = table.content
    if chosen.get("float", "default") not in ("default", "exact"):
        raise InputError(f"{table.key_of('float')}: it is 'default' or 'exact'")
    with _at(table.key_of("passes")):
        _recipe(chosen, plugins)
    with _at(table.key_of("stage")):
        SourceOptions(chosen.get("stage"))
    return chosen


def _recipe(chosen: dict[str, Any], plugins: tuple[PluginFile, ...]) -> Recipe:
    return Recipe(
        size=chosen.get("size", False),
        passes=chosen.get("passes"),
        exact_floats=chosen.get("float") == "exact",
        keep_bindings=chosen.get("keep-bindings", False),
        strip=chosen.get("strip", False),
        debug=False,
        plugins=plugins,
    )


def _paths(root: str, output: str, table: _Table, name: str) -> list[str]:
    paths: dict[str, None] = {}
    for key, pattern in table.strings(name):
        # A file of that very name is meant, even if the name could be a pattern.
        found = [pattern]
        if not os.path.isfile(os.path.join(root, pattern)):
            found = sorted(glob.glob(pattern, root_dir=root or None, recursive=True))
            found = [each for each in found if _is_source(os.path.join(root, each), output)]
        if not found:
            raise InputError(f"{key}: no file matches {pattern!r}")
        paths |= dict.fromkeys(each.replace(os.sep, "/").removeprefix("./") for each in found)
    if not paths:
        raise InputError(f"{table.key_of(name)}: it must name a file")
    return list(paths)


def _is_source(path: str, output: str) -> bool:
    """Or `**/*.spv` would find more with every build."""
    return os.path.isfile(path) and not is_stored(path, output)


def _folders(root: str, table: _Table) -> list[str]:
    for key, folder in table.strings("include"):
        if not os.path.isdir(os.path.join(root, folder)):
            raise InputError(f"{key}: there is no folder {folder!r}")
    return [os.path.join(root, folder) for _, folder in table.strings("include")]


def _matrix(table: _Table) -> Matrix:
    groups: list[list[Axis]] = []
    owners: dict[str, str] = {}
    for kind in ("defines", "spec", "uniforms"):
        axes = table.table(kind)
        for name in axes.content:
            if kind == "defines" and not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
                raise InputError(f"{axes.key_of(name)}: this is no name for a macro")
            if owners.setdefault(name, kind) != kind:
                raise InputError(f"{axes.key_of(name)}: {owners[name]} has that name too")
        groups.append([Axis(name, _values(axes, name)) for name in axes.content])
    matrix = Matrix(*groups)
    for key, item in table.items("exclude"):
        if not matrix.axes:
            raise InputError(f"{key}: there are no defines, spec or uniforms to exclude")
        matrix.exclusions.append(_exclusion(_Table(key, item, list(owners)), matrix.axes))
    return matrix


def _values(table: _Table, name: str) -> list[Value]:
    values: dict[str, Value] = {}
    for key, value in table.items(name):
        if isinstance(value, dict):
            raise InputError(f"{key}: expected values, not a table; quote a name that has dots")
        if not isinstance(value, Value):
            raise InputError(f"{key}: expected a number, a string, true or false")
        if isinstance(value, str) and not value.isprintable():
            raise InputError(f"{key}: a value is one line of printable text")
        if spell(value) in values:
            raise InputError(f"{key}: {spell(value)} is listed twice")
        # JSON has no such numbers.
        values[spell(value)] = spell(value) if spell(value) in ("inf", "-inf", "nan") else value
    if not values:
        raise InputError(f"{table.key_of(name)}: it needs at least one value")
    return list(values.values())


def _exclusion(table: _Table, axes: list[Axis]) -> Exclusion:
    if not table.content:
        raise InputError(f"{table.key}: it is empty, and would exclude everything")
    exclusion: Exclusion = {}
    for position, axis in enumerate(axes):
        if axis.name in table.content:
            indices = {spell(value): index for index, value in enumerate(axis.values)}
            named = [spell(value) for value in _values(table, axis.name)]
            for value in named:
                if value not in indices:
                    raise InputError(f"{table.key_of(axis.name)}: it never has the value {value}")
            exclusion[position] = {indices[value] for value in named}
    return exclusion


def _check_together(entries: list[Entry]) -> None:
    if not entries:
        raise InputError("it has no [[shader]] and no [[pipeline]]")
    total = 0
    owners: dict[tuple[str, str], str] = {}
    for entry in entries:
        total += len(entry.groups) * entry.matrix.size()
        if total > MAX_PERMUTATIONS:
            count = f"{total:,}" if total < 10**18 else "far more"
            raise InputError(
                f"{entry.key}: the limit is {MAX_PERMUTATIONS:,} permutations before exclusions, "
                f"and this makes {count}"
            )
        for group in entry.groups:
            path = "" if entry.linked else group[0]
            owner = owners.setdefault((entry.name, path), entry.key)
            if owner != entry.key:
                twice = shown(path or entry.name)
                raise InputError(f"{entry.key}.name: {owner} builds {twice} too; name them apart")
    for entry in entries:
        if next(entry.matrix.combinations(), None) is None:
            raise InputError(f"{entry.key}.exclude: it leaves no permutation")


def _checked(key: str, value: object, kind: type[_T]) -> _T:
    if isinstance(value, str) and "\0" in value:
        raise InputError(f"{key}: it holds a null character")
    if not isinstance(value, kind):
        raise InputError(f"{key}: expected {_KINDS[kind]}")
    return value


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise UsageError(f"{place}: {error}") from error
