"""The rule that tells Make, Ninja and CMake which files an output was made from."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from shadir.batch.cache_keys import RecipeIdentity
from shadir.errors import UsageError
from shadir.files import OutputKind, shown
from shadir.sources.commands import UNKNOWN_INPUTS


def prerequisites_of(identity: RecipeIdentity) -> list[str]:
    """What a recipe's passes import."""
    return [*identity.files, *([] if identity.is_complete else [UNKNOWN_INPUTS])]


def write_depfile(path: str, target: str, source: str, others: Iterable[str]) -> None:
    """Each of `others` also gets an empty rule, so that Make goes on when one is deleted."""
    inputs = sorted(set(others) - {source})
    if os.path.realpath(path) in map(os.path.realpath, [target, source, *inputs]):
        raise UsageError(f"the depfile would replace {shown(path)}, which it names")
    rest = [_escaped(each) for each in inputs]
    rule = " \\\n  ".join([f"{_escaped(target)}: {_escaped(source)}", *rest])
    text = "".join([f"{rule}\n", *[f"{each}:\n" for each in rest]])
    # A build system may give it any name. A makefile has comments, variables or recipes.
    earlier = re.compile(re.escape(os.fsencode(_escaped(target))) + rb": (?:\\#|[^\t=;#])*")
    kind = OutputKind("a depfile", ".d", ".dep", ".depfile", is_own=earlier.fullmatch)
    kind.write(path, os.fsencode(text))


def _escaped(path: str) -> str:
    name = path.replace(os.sep, "/")
    # Make would take what follows `;` for a command, and has no escape that Ninja shares.
    if found := re.search(r"[\x00-\x1f;=|\\]", name):
        raise UsageError(f"a depfile cannot name {shown(path)}, which holds {found[0]!r}")
    return re.sub(r"[ #]|:(?!/)", r"\\\g<0>", name).replace("$", "$$")
