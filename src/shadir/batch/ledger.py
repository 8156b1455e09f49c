"""Records which manifest owns an output folder, and the modules that builds have written there.

It is kept apart from the index, which Make may delete and which a killed build never writes. The
first line is JSON, and each later line names a module: by its hash, or as a JSON pair of the name
that a template gave it and its hash. A name is added before its file is made.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Collection, Iterable
from typing import Final

from shadir.batch.file_names import MODULE_NAME, flaw_of
from shadir.errors import Error, UsageError
from shadir.files import is_same_file, read_file, relative_path, shown, write_file

LEDGER_NAME: Final = ".shadir-build"

_VERSION: Final = 1
_PAIR: Final = re.compile(r'^\[("(?:[ !#-\[\]-~]|\\u[0-9a-f]{4})+"), "(\w+)"\]$', re.MULTILINE)


class Ledger:
    """`strays` are modules that were there before the ledger, and that some build had written."""

    def __init__(
        self, folder: str, manifest: str, written: Iterable[str], strays: Iterable[str]
    ) -> None:
        self._folder, self._path = folder, os.path.join(folder, LEDGER_NAME)
        self.manifest = manifest
        self.written, self.strays = set(written), set(strays)
        # The hash of each module that a template named, and how many lines hold older ones.
        self.named: dict[str, str] = {}
        self.outdated_lines = 0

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
                if version == _VERSION:
                    ledger = Ledger(folder, manifest, [], MODULE_NAME.findall(strays))
                    ledger._read_lines(rest.decode(errors="replace"))
                    return ledger
        return None

    def _read_lines(self, text: str) -> None:
        pairs = [(json.loads(name), digest) for name, digest in _PAIR.findall(text)]
        # `--prune` deletes these, so none may lead out of the folder.
        self.named = {name: digest for name, digest in pairs if flaw_of(name) is None}
        self.outdated_lines = len(pairs) - len(self.named)
        self.written = set(MODULE_NAME.findall(_PAIR.sub("", text)))

    def is_of(self, manifest: str) -> bool:
        return is_same_file(self.manifest, manifest)

    def add(self, name: str) -> None:
        if name not in self.written:
            self._append(name)
            self.written.add(name)

    def add_named(self, name: str, digest: str) -> None:
        if self.named.get(name) != digest:
            self._append(json.dumps([name, digest]))
            self.named[name] = digest

    def _append(self, line: str) -> None:
        try:
            with open(self._path, "ab", buffering=0) as file:
                file.write(f"{line}\n".encode())
        except OSError as error:
            raise UsageError(f"cannot write {shown(self._path)}: {error.strerror}") from error

    def remove(self, names: Collection[str]) -> None:
        if names:
            self.written.difference_update(names)
            self.named = {name: self.named[name] for name in self.named.keys() - names}
            self.save()

    def save(self) -> None:
        # Relative, so that a project can move with its output.
        path = relative_path(os.path.realpath(self.manifest), os.path.realpath(self._folder))
        header = {
            "version": _VERSION,
            "manifest": path.replace(os.sep, "/"),
            "strays": " ".join(sorted(self.strays)),
        }
        lines = [
            json.dumps(header),
            *sorted(self.written),
            *map(json.dumps, sorted(self.named.items())),
            "",
        ]
        write_file(self._path, "\n".join(lines).encode())
