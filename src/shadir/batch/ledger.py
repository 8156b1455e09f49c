"""Records which manifest owns an output folder, and the modules that builds have written there.

It is kept apart from the index, which Make may delete and which a killed build never writes. The
first line is JSON, and each later line names a module. A name is added before its file is made.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Collection, Iterable
from typing import Final

from shadir.batch.incremental import DIGEST_LENGTH
from shadir.errors import Error, UsageError
from shadir.files import is_same_file, read_file, relative_path, shown, write_file

LEDGER_NAME: Final = ".shadir-build"
MODULE_NAME: Final = re.compile(rf"[0-9a-f]{{{DIGEST_LENGTH}}}\.spv")

_VERSION: Final = 1


class Ledger:
    """`strays` are modules that were there before the ledger, and that some build had written."""

    def __init__(
        self, folder: str, manifest: str, written: Iterable[str], strays: Iterable[str]
    ) -> None:
        self._folder, self._path = folder, os.path.join(folder, LEDGER_NAME)
        self.manifest = manifest
        self.written, self.strays = set(written), set(strays)

    @staticmethod
    def read(folder: str) -> Ledger | None:
        """`None` if there is none, or it is damaged."""
        try:
            first, _, rest = read_file(os.path.join(folder, LEDGER_NAME)).partition(b"\n")
            header = json.loads(first)
        except (Error, ValueError, RecursionError):
            return None
        match header:
            case {"version": version, "manifest": str(path), "strays": str(strays)}:
                manifest = os.path.normpath(os.path.join(os.path.realpath(folder), path))
                written = MODULE_NAME.findall(rest.decode(errors="replace"))
                if version == _VERSION:
                    return Ledger(folder, manifest, written, MODULE_NAME.findall(strays))
        return None

    def is_of(self, manifest: str) -> bool:
        return is_same_file(self.manifest, manifest)

    def add(self, name: str) -> None:
        if name not in self.written:
            try:
                with open(self._path, "ab", buffering=0) as file:
                    file.write(f"{name}\n".encode())
            except OSError as error:
                raise UsageError(f"cannot write {shown(self._path)}: {error.strerror}") from error
            self.written.add(name)

    def remove(self, names: Collection[str]) -> None:
        if names:
            self.written.difference_update(names)
            self.save()

    def save(self) -> None:
        # Relative, so that a project can move with its output.
        path = relative_path(os.path.realpath(self.manifest), os.path.realpath(self._folder))
        header = {
            "version": _VERSION,
            "manifest": path.replace(os.sep, "/"),
            "strays": " ".join(sorted(self.strays)),
        }
        lines = [json.dumps(header), *sorted(self.written), ""]
        write_file(self._path, "\n".join(lines).encode())
