"""Cache keys for the code and the options that a result depends on."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from functools import cache
from hashlib import file_digest, sha256
from typing import TYPE_CHECKING

import shadir
from shadir.driver import Recipe
from shadir.passes.manager.plugins import PluginFile, installed

if TYPE_CHECKING:
    from shadir.verify.check.options import CheckOptions

_PACKAGE = os.path.dirname(shadir.__file__)


def key_of(*parts: object) -> bytes:
    """The parts are numbers, text and bytes, or lists, tuples and dicts of them."""
    return sha256(repr(parts).encode()).digest()


@cache
def own_version() -> str:
    """With a hash of the source, since a checkout changes while its number does not."""
    return f"shadir {shadir.__version__} ({_digest([_PACKAGE], '.py')})"


def check_key(options: CheckOptions | None) -> object:
    """A verdict also says what spirv-val found, if it is there."""
    if options is None:
        return None
    from shadir.sources import validation

    return options.key, validation.version()


@cache
def package_version(name: str) -> str:
    """A user's installed package, by all of its files."""
    from importlib.util import find_spec

    found = find_spec(name)
    if found is None:
        return f"no package {name}"
    places = found.submodule_search_locations or [found.origin or ""]
    return f"{name} ({_digest(places, '')})"


def _digest(places: Iterable[str], suffix: str) -> str:
    digest = sha256()
    for place in places:
        for path in _files_at(place, suffix):
            digest.update(os.fsencode(path.removeprefix(place).replace(os.sep, "/")))
            with open(path, "rb") as file:
                digest.update(file_digest(file, sha256).digest())
    return digest.hexdigest()[:16]


def _files_at(place: str, suffix: str) -> Iterator[str]:
    if os.path.isfile(place):
        yield place
    for folder, inner, names in os.walk(place):
        inner[:] = sorted(set(inner) - {"__pycache__"})
        paths = [os.path.join(folder, name) for name in sorted(names) if not name.startswith(".")]
        yield from (path for path in paths if path.endswith(suffix) and os.path.isfile(path))


class RecipeIdentity:
    """A recipe, with the users' code that it runs. Code is keyed by content, not by path."""

    def __init__(self, recipe: Recipe) -> None:
        # The version of each package that a worker must have too.
        self.packages: dict[str, str] = {}
        # Whether `key` covers all that its passes depend on, and whether they can run elsewhere.
        self.is_complete = self.is_portable = True
        # The files that its passes import, each with its state when it was hashed.
        self.files: dict[str, object] = {}
        has_code = recipe.plugins or recipe.packages()
        self.key = key_of(vars(recipe) | {"plugins": self._code(recipe) if has_code else None})

    def is_current(self) -> bool:
        """A pass may import a module long after it was hashed."""
        return self.is_complete and all(_state(path) == old for path, old in self.files.items())

    def _code(self, recipe: Recipe) -> object:
        from shadir.batch.imports import Imports, site_folders

        own = recipe.packages()
        sources = [each.source for each in recipe.plugins if isinstance(each, PluginFile)]
        imports = Imports(own)
        for source in sources:
            imports.add_file(source)
        # A plugin's bytes travel, but the modules beside it do not.
        is_alone = not imports.modules
        entries = [entry for each in installed().values() for entry in each] if own else []
        for entry in entries:
            if entry.module.partition(".")[0] in own:
                imports.add_module(entry.module)
        self.is_complete = imports.is_complete and len(sources) == len(recipe.plugins)
        self.is_portable = is_alone and self.is_complete
        needed = {*own, *imports.libraries}
        if self.is_portable:
            needed.update(name.partition(".")[0] for name in imports.modules)
        self.packages = {name: package_version(name) for name in sorted(needed)}
        self.files = {path: _state(path) for path in imports.paths}
        # What the libraries import in their turn is known by the versions that are installed.
        releases = _releases(site_folders()) if imports.libraries else []
        return sources, sorted(imports.modules.items()), self.packages, releases


def _state(path: str) -> object:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_mtime_ns, found.st_size, found.st_ino


def _releases(folders: Iterable[str]) -> list[str]:
    names = [name for folder in folders if os.path.isdir(folder) for name in os.listdir(folder)]
    return sorted(name for name in names if name.endswith((".dist-info", ".egg-info")))
