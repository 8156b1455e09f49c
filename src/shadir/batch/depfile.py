"""The rule that tells Make, Ninja and CMake which files an output was made from."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from shadir.batch.cache_keys import RecipeIdentity
from shadir.errors import UsageError
from shadir.files import OutputKind, shown
from shadir.sources.commands import UNKNOWN_INPUTS
from shadir.sources.make_rules import escaped


def prerequisites_of(identity: RecipeIdentity) -> list[str]:
    """What a recipe's passes import."""
    return [*identity.files, *([] if identity.is_complete else [UNKNOWN_INPUTS])]


def write_depfile(path: str, target: str, source: str, others: Iterable[str]) -> None:
    """Each of `others` also gets an empty rule, so that Make goes on when one is deleted."""
    inputs = sorted(set(others) - {source})
    if os.path.realpath(path) in map(os.path.realpath, [target, source, *inputs]):
        raise UsageError(f"the depfile would replace {shown(path)}, which it names")
    rest = [escaped(each) for each in inputs]
    rule = " \\\n  ".join([f"{escaped(target)}: {escaped(source)}", *rest])
    text = "".join([f"{rule}\n", *[f"{each}:\n" for each in rest]])
    # A build system may give it any name. A makefile has comments, variables or recipes.
    earlier = re.compile(re.escape(os.fsencode(escaped(target))) + rb": (?:\\#|[^\t=;#])*")
    kind = OutputKind("a depfile", ".d", ".dep", ".depfile", is_own=earlier.fullmatch)
    kind.write(path, os.fsencode(text))
