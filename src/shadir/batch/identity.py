"""Names for the code and the options that a result depends on."""

from __future__ import annotations

import os
import sys
from functools import cache, partial
from hashlib import sha256

import shadir
from shadir.driver import Recipe
from shadir.files import read_file
from shadir.passes.definition import Pass

_PACKAGE = os.path.dirname(shadir.__file__)


def key_of(*parts: object) -> bytes:
    """The parts are numbers, text and bytes, or lists, tuples and dicts of them."""
    return sha256(repr(parts).encode()).digest()


@cache
def own_version() -> str:
    """With a hash of the source, since a checkout changes while its number does not."""
    digest = sha256()
    for folder, inner, names in os.walk(_PACKAGE):
        inner[:] = sorted(set(inner) - {"__pycache__"})
        for name in sorted(names):
            if name.endswith(".py"):
                digest.update(read_file(os.path.join(folder, name)))
    return f"shadir {shadir.__version__} ({digest.hexdigest()[:16]})"


def recipe_key(recipe: Recipe) -> bytes:
    return key_of(vars(recipe), [_user_code(each) for each in recipe.pipeline().passes])


def _user_code(definition: Pass) -> object:
    """The file that defines a pass, unless it is ours."""
    run = definition.run
    while isinstance(run, partial):
        run = run.func
    module = getattr(run, "__module__", None) or ""
    if module.startswith("shadir."):
        return None
    code = getattr(run, "__code__", None)
    path = code.co_filename if code else getattr(sys.modules.get(module), "__file__", None)
    if path is None or not os.path.isfile(path):
        # Code that cannot be read is never known to be the same.
        return os.urandom(16)
    return definition.name, getattr(run, "__qualname__", ""), read_file(path)
