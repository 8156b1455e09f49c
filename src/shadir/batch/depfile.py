"""The rule that tells Make, Ninja and CMake which files an output was made from."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from shadir.errors import UsageError
from shadir.files import shown, write_file


def write_depfile(path: str, target: str, source: str, others: Iterable[str]) -> None:
    """Each of `others` also gets an empty rule, so that Make goes on when one is deleted."""
    inputs = sorted(set(others) - {source})
    if os.path.abspath(path) in map(os.path.abspath, [target, source, *inputs]):
        raise UsageError(f"the depfile would replace {shown(path)}, which it names")
    rest = [_escaped(each) for each in inputs]
    rule = " \\\n  ".join([f"{_escaped(target)}: {_escaped(source)}", *rest])
    write_file(path, os.fsencode("".join([f"{rule}\n", *[f"{each}:\n" for each in rest]])))


def _escaped(path: str) -> str:
    name = path.replace(os.sep, "/")
    # Make would take what follows `;` for a command, and has no escape that Ninja shares.
    if found := re.search(r"[\x00-\x1f;=|\\]", name):
        raise UsageError(f"a depfile cannot name {shown(path)}, which holds {found[0]!r}")
    return re.sub(r"[ #]|:(?!/)", r"\\\g<0>", name).replace("$", "$$")
