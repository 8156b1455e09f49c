"""Globs that find each file once, however symbolic links join the folders.

The standard library's `**` goes round a loop of links until the system stops it.
"""

from __future__ import annotations

import glob
import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Final

_ANY_DEPTH: Final = re.compile(r"(?<![^/])\*\*(?:/+|$)")


def find_files(pattern: str, root: str) -> list[str]:
    """The sorted paths from `root`. Of several to one file, that with no link and fewest steps."""
    matches = _matches(pattern.replace(os.sep, "/"), root or os.curdir)
    files = {path for path in matches if os.path.isfile(os.path.join(root, path))}
    by_folder: dict[str, list[str]] = {}
    for path in files:
        by_folder.setdefault(os.path.dirname(path), []).append(path)
    real_root = os.path.realpath(root)

    def directness(folder: str) -> tuple[bool, int, str]:
        spelt = os.path.join(real_root, folder)
        return os.path.realpath(spelt) != os.path.normpath(spelt), folder.count("/"), folder

    found: dict[tuple[str, str], str] = {}
    for folder in sorted(by_folder, key=directness):
        real = os.path.realpath(os.path.join(root, folder))
        for path in by_folder[folder]:
            found.setdefault((real, os.path.basename(path)), path)
    return sorted(found.values())


def _matches(pattern: str, root: str) -> Iterator[str]:
    head, *tail = _ANY_DEPTH.split(pattern, maxsplit=1)
    found = sorted(glob.glob(head, root_dir=root)) if head else [""]
    found = [each.replace(os.sep, "/") for each in found]
    if not tail:
        yield from found
        return
    for folder in _folders_under(found, root):
        yield from (folder + each for each in _matches(tail[0] or "*", os.path.join(root, folder)))


def _folders_under(tops: list[str], root: str) -> Iterator[str]:
    """Each folder once, as a prefix for the paths in it. Links wait, so that true names win."""
    pending, links, seen = deque(tops), deque[str](), set()
    while pending or links:
        folder = (pending or links).popleft()
        real = os.path.join(os.path.realpath(os.path.join(root, folder)), "")
        if real in seen:
            continue
        seen.add(real)
        yield folder
        # As for `glob`, a folder that cannot be listed is empty.
        with suppress(OSError), os.scandir(real) as listing:
            for entry in sorted(listing, key=lambda each: each.name):
                if entry.name.startswith(".") or not os.path.isdir(entry.path):
                    continue
                if not entry.is_symlink():
                    pending.append(f"{folder}{entry.name}/")
                # A link back up would bring in all that lies beside the top.
                elif not real.startswith(os.path.join(os.path.realpath(entry.path), "")):
                    links.append(f"{folder}{entry.name}/")
