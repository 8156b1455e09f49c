"""Names for the code and the options that a result depends on."""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import cache
from hashlib import sha256
from itertools import chain

import shadir
from shadir.driver import Recipe
from shadir.files import read_file
from shadir.passes.plugins import PluginFile

_PACKAGE = os.path.dirname(shadir.__file__)


def key_of(*parts: object) -> bytes:
    """The parts are numbers, text and bytes, or lists, tuples and dicts of them."""
    return sha256(repr(parts).encode()).digest()


@cache
def own_version() -> str:
    """With a hash of the source, since a checkout changes while its number does not."""
    return f"shadir {shadir.__version__} ({_digest([_PACKAGE], '.py')})"


@cache
def package_version(name: str) -> str:
    """A user's installed package, by all of its files."""
    from importlib.util import find_spec

    found = find_spec(name)
    if found is None:
        return f"no package {name}"
    if found.submodule_search_locations:
        return f"{name} ({_digest(found.submodule_search_locations, '')})"
    return f"{name} ({sha256(read_file(found.origin or '')).hexdigest()[:16]})"


def _digest(folders: Iterable[str], suffix: str) -> str:
    digest = sha256()
    for folder, inner, names in chain.from_iterable(map(os.walk, folders)):
        inner[:] = sorted(set(inner) - {"__pycache__"})
        for name in sorted(names):
            if name.endswith(suffix) and not name.startswith("."):
                digest.update(read_file(os.path.join(folder, name)))
    return digest.hexdigest()[:16]


def recipe_key(recipe: Recipe) -> bytes:
    """A plugin counts by its code and not by its place."""
    plugins = [
        each.source if isinstance(each, PluginFile) else os.urandom(16) for each in recipe.plugins
    ]
    return key_of(
        vars(recipe) | {"plugins": plugins}, list(map(package_version, recipe.packages()))
    )
