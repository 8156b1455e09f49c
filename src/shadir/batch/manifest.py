"""Reading a build's manifest. Every mistake is found before any work, and names its key."""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache
from glob import has_magic
from itertools import product
from typing import Any, Final, NamedTuple

from shadir.batch.file_names import FileTemplate, check_name, folded
from shadir.batch.globbing import find_files
from shadir.batch.ledger import Ledger
from shadir.batch.matrix import Matrix, spell
from shadir.batch.matrix_keys import MATRIX_KEYS, read_matrix
from shadir.batch.store import outputs_in
from shadir.batch.toml_table import TomlTable
from shadir.driver import Recipe
from shadir.errors import Error, InputError, UsageError
from shadir.files import is_same_file, read_file, shown
from shadir.formats.registry import FORMAT_WORDS, FORMATS
from shadir.passes.manager.plugins import PluginFile, passes_in, read_plugin
from shadir.passes.preshader.request import PreshaderRequest, parse_request
from shadir.sources.languages import PREPROCESSED, language_of_file
from shadir.sources.options import SourceOptions

MAX_PERMUTATIONS: Final = 1_000_000

_DEFAULT_OUTPUT: Final = "out"
_SHARED_KEYS: Final = ("name", "file", "include", "options", *MATRIX_KEYS)
_TOP_KEYS: Final = ("output", "file", "include", "plugins", "options", "shader", "pipeline")
_OPTIONS: Final = {
    "size": bool,
    "passes": str,
    "float": str,
    "keep-bindings": bool,
    "strip": bool,
    "freeze-spec": bool,
    "pack": bool,
    "preshader": str,
    "preshader-size": int,
    "check": bool,
    "prove": bool,
    "min-coverage": int,
    "stage": str,
    "entry": str,
    "target-env": str,
    "debug-info": bool,
    "shift": dict,
    "format": str,
    "wgsl": dict,
}
_COMMAND_OPTIONS: Final = ("compiler", "compiler-flags")
# Those that it is enough for one source to obey.
_SOURCE_OPTIONS: Final = {"stage", "entry", "debug-info", "shift", *_COMMAND_OPTIONS}


class Entry(NamedTuple):
    """A `[[shader]]` or a `[[pipeline]]`. Each group of paths is built with the whole matrix.

    A shader's groups have one path each, and a pipeline has one group.
    """

    key: str
    name: str
    linked: bool
    groups: list[tuple[str, ...]]
    # That of each path.
    languages: dict[str, str]
    matrix: Matrix
    # Without one, its modules are named by their hashes.
    template: FileTemplate | None
    options: SourceOptions
    recipe: Recipe
    freeze: bool
    pack: bool
    check: bool
    # The fields of `CheckOptions` that it sets.
    check_settings: dict[str, Any]
    format: str

    def file_names(self, paths: tuple[str, ...], choice: tuple[int, ...]) -> list[str] | None:
        if self.template is None:
            return None
        values = self.matrix.values(choice)
        names = [self.template.expand(path, values) for path in paths]
        # One template then serves both formats.
        return [re.sub(r"\.(spv|wgsl)\Z", FORMATS[self.format].suffix, name) for name in names]

    def describe(self, paths: tuple[str, ...], choice: tuple[int, ...], more: str = "") -> str:
        """A permutation, for a message."""
        values = self.matrix.values(choice).items()
        which = ", ".join(f"{shown(name)}={spell(value)}" for name, value in values) + more
        return shown(self.name if self.linked else paths[0]) + (f" ({which})" if which else "")


class Manifest(NamedTuple):
    """Sources and include folders are relative to `root`. Other paths open as they are."""

    path: str
    root: str
    output: str
    entries: list[Entry]
    plugins: tuple[PluginFile, ...] = ()

    def titles(self) -> set[str]:
        """The sources of its shaders, and the names of its pipelines."""
        return {each.name if each.linked else g[0] for each in self.entries for g in each.groups}


def read_manifest(path: str, output: str | None = None, format: str | None = None) -> Manifest:
    """`output` and `format` take the place of the folder and the formats that it names."""
    with _at(shown(path)):
        try:
            content = tomllib.loads(read_file(path).decode("utf-8-sig"))
        except UnicodeDecodeError as error:
            raise InputError("it is not UTF-8 text; save it as that") from error
        except (ValueError, RecursionError) as error:
            raise InputError(f"it is not TOML: {error}") from error
        top = TomlTable("", content, _TOP_KEYS)
        top.refuse_empty("output")
        root, named = os.path.dirname(path), top.get("output", str)
        output = output or os.path.join(root, named or _DEFAULT_OUTPUT)
        plugins = tuple(_plugin(root, *each) for each in top.strings("plugins"))
        manifest = Manifest(path, root, output, [], plugins)
        tables = []
        for kind, paths in [("shader", "sources"), ("pipeline", "stages")]:
            for key, item in top.items(kind):
                tables.append(TomlTable(key, item, [paths, *_SHARED_KEYS]))
                entry = _entry(manifest, top, tables[-1], kind == "pipeline")
                manifest.entries.append(entry._replace(format=format or entry.format))
        _check_together(manifest.entries)
        _check_effects(manifest, top, tables)
        _check_file_names(manifest)
        return manifest


def _plugin(root: str, key: str, path: str) -> PluginFile:
    with _at(key):
        plugin = read_plugin(os.path.join(root, path))
        passes_in(plugin)
        return plugin


def _entry(manifest: Manifest, top: TomlTable, table: TomlTable, linked: bool) -> Entry:
    root, plugins = manifest.root, manifest.plugins
    name = table.get("name", str) or ""
    if linked and not name:
        raise InputError(f"{table.key_of('name')}: a pipeline needs a name")
    paths = _paths(manifest, table, "stages" if linked else "sources")
    if linked and len(paths) < 2:
        raise InputError(f"{table.key_of('stages')}: a pipeline needs two stages or more")
    chosen = _options(top, plugins) | _options(table, plugins)
    if chosen.get("size") and "passes" in chosen:
        raise InputError(f"{table.key_of('options')}: size cannot go with passes")
    folders = _folders(root, top) + _folders(root, table)
    with _at(table.key_of("options")):
        options = _source_options(chosen, folders)
    assumed = options.assumed_language
    languages = {path: language_of_file(os.path.join(root, path), assumed) for path in paths}
    options.languages = sorted(set(languages.values()))
    matrix = read_matrix(table)
    recipe = _recipe(chosen, plugins)
    with _at(table.key_of("options")):
        recipe.preshader = _preshader(chosen)
    return Entry(
        key=table.key,
        name=name,
        linked=linked,
        groups=[tuple(paths)] if linked else [(path,) for path in paths],
        languages=languages,
        matrix=matrix,
        template=_template(top, table, name, matrix),
        options=options,
        recipe=recipe,
        freeze=chosen.get("freeze-spec", False),
        pack=chosen.get("pack", False),
        check=chosen.get("check", False) or chosen.get("prove", False),
        check_settings={
            key.replace("-", "_"): chosen[key] for key in ("min-coverage", "prove") if key in chosen
        },
        format=FORMAT_WORDS[chosen.get("format", "spirv")],
    )


def _template(top: TomlTable, table: TomlTable, name: str, matrix: Matrix) -> FileTemplate | None:
    is_own = "file" in table.content
    text = (table if is_own else top).get("file", str)
    with _at(table.key_of("file") if is_own else f"file, for {table.key}"):
        return None if text is None else FileTemplate(text, name, [x.name for x in matrix.axes])


def _options(owner: TomlTable, plugins: tuple[PluginFile, ...]) -> dict[str, Any]:
    table = owner.table("options", [*_OPTIONS, *_COMMAND_OPTIONS])
    for name, kind in _OPTIONS.items():
        table.get(name, kind)
    for name in _COMMAND_OPTIONS:
        table.words(name)
    table.refuse_empty("entry", "target-env")
    chosen = table.content
    if chosen.get("float", "default") not in ("default", "exact"):
        raise InputError(f"{table.key_of('float')}: it is 'default' or 'exact'")
    if chosen.get("format", "spirv") not in FORMAT_WORDS:
        raise InputError(f"{table.key_of('format')}: it is 'spirv' or 'wgsl'")
    with _at(table.key_of("wgsl")):
        _wgsl_options(chosen)
    if not 0 <= chosen.get("min-coverage", 0) <= 100:
        raise InputError(f"{table.key_of('min-coverage')}: it is a percentage, from 0 to 100")
    with _at(table.key_of("passes")):
        _recipe(chosen, plugins)
    for name in sorted(_SOURCE_OPTIONS & chosen.keys()):
        with _at(table.key_of(name)):
            _source_options({name: chosen[name]}, [])
    return chosen


def _source_options(chosen: dict[str, Any], folders: list[str]) -> SourceOptions:
    return SourceOptions(
        chosen.get("stage"),
        chosen.get("entry"),
        chosen.get("target-env"),
        folders,
        debug_info=chosen.get("debug-info", False),
        shifts=chosen.get("shift"),
        compiler=chosen.get("compiler"),
        compiler_flags=chosen.get("compiler-flags", ()),
    )


def _recipe(chosen: dict[str, Any], plugins: tuple[PluginFile, ...]) -> Recipe:
    recipe = Recipe(
        size=chosen.get("size", False),
        passes=chosen.get("passes"),
        exact_floats=chosen.get("float") == "exact",
        keep_bindings=chosen.get("keep-bindings", False),
        strip=chosen.get("strip", False),
        debug=False,
        plugins=plugins,
    )
    recipe.wgsl = _wgsl_options(chosen)
    return recipe


def _wgsl_options(chosen: dict[str, Any]) -> dict[str, object]:
    if "wgsl" not in chosen:
        return {}
    from shadir.passes.legalize.wgsl.options import checked_options

    return checked_options(chosen["wgsl"])


def _preshader(chosen: dict[str, Any]) -> PreshaderRequest | None:
    """An empty string takes back the manifest's own."""
    places, size = chosen.get("preshader"), chosen.get("preshader-size")
    if places == "" or (places is None and size is None):
        return None
    return parse_request(places, size)


def _paths(manifest: Manifest, table: TomlTable, name: str) -> list[str]:
    paths: dict[str, None] = {}
    # The real folder and the name of each, so that no glob finds one again by another way.
    places: set[tuple[str, str]] = set()
    real = cache(lambda folder: os.path.realpath(os.path.join(manifest.root, folder)))
    for key, pattern in table.strings(name):
        # A file of that very name is meant, even if the name could be a pattern.
        is_named = os.path.isfile(os.path.join(manifest.root, pattern))
        found = [pattern] if is_named else _sources_matching(manifest, pattern)
        if not found:
            raise InputError(f"{key}: no file matches {pattern!r}")
        for path in found:
            place = real(os.path.dirname(path)), os.path.basename(path)
            if is_named or place not in places:
                places.add(place)
                paths[path.replace(os.sep, "/").removeprefix("./")] = None
    if not paths:
        raise InputError(f"{table.key_of(name)}: it must name a file")
    return list(paths)


def _sources_matching(manifest: Manifest, pattern: str) -> list[str]:
    """Less what builds wrote, unless the pattern names the output folder of another manifest."""

    def is_named(inner: str) -> bool:
        named = os.path.dirname(pattern).replace(os.sep, "/")
        return named == inner or (named.startswith(f"{inner}/") and not has_magic(named))

    @cache
    def passed_over(inner: str) -> set[str]:
        folder = os.path.join(manifest.root or os.curdir, inner)
        ledger = Ledger.read(folder)
        is_ours = is_same_file(folder, manifest.output) or (ledger and ledger.is_of(manifest.path))
        return outputs_in(folder) if is_ours or not is_named(inner) else set()

    def is_output(path: str) -> bool:
        """A template may have put it in a folder inside an output folder."""
        parts = path.replace(os.sep, "/").split("/")
        splits = [("/".join(parts[:at]), "/".join(parts[at:])) for at in range(len(parts))]
        return any(name in passed_over(inner) for inner, name in splits)

    return [each for each in find_files(pattern, manifest.root) if not is_output(each)]


def _folders(root: str, table: TomlTable) -> list[str]:
    for key, folder in table.strings("include"):
        if not os.path.isdir(os.path.join(root, folder)):
            raise InputError(f"{key}: there is no folder {folder!r}")
    return [folder for _, folder in table.strings("include")]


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


def _check_file_names(manifest: Manifest) -> None:
    """Each must be fit for a file, and be neither another module's nor a source's."""
    named = [entry for entry in manifest.entries if entry.template]
    output = folded(os.path.join(os.path.realpath(manifest.output), ""))
    owners: dict[str, tuple[Entry, str, tuple[int, ...]] | str] = {}
    for path in (path for entry in manifest.entries if named for path in entry.languages):
        real = folded(os.path.realpath(os.path.join(manifest.root, path)))
        if real.startswith(output):
            owners[real.removeprefix(output).replace(os.sep, "/")] = path
    for entry in named:
        with _at(f"{entry.key}.file"):
            for paths, choice in product(entry.groups, entry.matrix.combinations()):
                for path, name in zip(paths, entry.file_names(paths, choice) or (), strict=True):
                    check_name(name, FORMATS[entry.format].suffix)
                    claim = (entry, path, choice)
                    if (owner := owners.setdefault(folded(name), claim)) is not claim:
                        both = f"{_claimant(owner)} and {_claimant(claim)}"
                        raise InputError(f"{name!r} would be the file of both {both}")


def _claimant(owner: tuple[Entry, str, tuple[int, ...]] | str) -> str:
    if isinstance(owner, str):
        return f"the source {shown(owner)}"
    entry, path, choice = owner
    return (f"{shown(path)} in " if entry.linked else "") + entry.describe((path,), choice)


def _check_effects(manifest: Manifest, top: TomlTable, tables: list[TomlTable]) -> None:
    """Refuse a key that nothing obeys. For one at the top, any one entry is enough."""
    entries = manifest.entries
    everywhere = {language for entry in entries for language in entry.options.languages}
    for entry, table in zip(entries, tables, strict=True):
        _check_shared_keys(table, entry.linked, entry.options.languages)
        # A shader's rows in the index would tell of values that its module was not made with.
        for paths in entry.groups if entry.matrix.macro_axes else ():
            languages = [entry.languages[path] for path in paths]
            key = table.key_of("variants" if entry.matrix.variants else "defines")
            _need_preprocessor(key, languages, f" ({shown(paths[0])})")
        inherited = top.table("options").content.keys() - table.table("options").content.keys()
        if inherited & _SOURCE_OPTIONS:
            entry.options.languages = sorted(everywhere)
    _check_shared_keys(top, any(entry.linked for entry in entries), everywhere)
    if "file" in top.content and all("file" in table.content for table in tables):
        raise InputError("file: every entry has its own")
    listed = {name for each in entries for name in re.findall(r"[\w.-]+", each.recipe.passes or "")}
    names = [each.name for plugin in manifest.plugins for each in passes_in(plugin)]
    if names and listed.isdisjoint(names):
        raise InputError(f"plugins: a pass runs only if `passes` lists it; try {', '.join(names)}")


def _check_shared_keys(table: TomlTable, has_pipeline: bool, languages: Collection[str]) -> None:
    options = table.table("options")
    if options.content.get("pack") and not has_pipeline:
        raise InputError(f"{options.key_of('pack')}: only a pipeline has varyings to pack")
    if table.items("include"):
        _need_preprocessor(table.key_of("include"), languages)
    for name, value in options.content.items():
        with _at(options.key_of(name)):
            _source_options({name: value}, []).refuse_unused(*languages)


def _need_preprocessor(key: str, languages: Collection[str], example: str = "") -> None:
    if set(languages).isdisjoint(PREPROCESSED):
        found = " or ".join(sorted(set(languages)))
        raise InputError(f"{key}: it is for GLSL, HLSL and OpenCL C, not {found}{example}")


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise UsageError(f"{place}: {error}") from error
