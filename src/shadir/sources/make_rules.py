"""File names in the rules that Make and Ninja read."""

from __future__ import annotations

import os
import re
from typing import Final

from shadir.errors import UsageError
from shadir.files import shown

# Make would run what follows `;`, `!=` or a line break, and has no escape that Ninja shares.
_MISREAD: Final = r"[\x00-\x1f;|\\]|!="


def escaped(path: str, allow_equals: bool = False) -> str:
    """Ninja can read a name with `=`, but Make may take its rule for an assignment."""
    name = path.replace(os.sep, "/")
    if found := re.search(_MISREAD if allow_equals else f"{_MISREAD}|=", name):
        raise UsageError(f"a depfile cannot name {shown(path)}, which holds {found[0]!r}")
    return re.sub(r"[ #]|:(?!/)", r"\\\g<0>", name).replace("$", "$$")
