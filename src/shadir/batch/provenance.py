"""Hidden files that record where outputs came from, so a later run can tell them from inputs.

    .shadir-outputs     in a folder where `opt` wrote among its inputs: the source of each module
    .NAME.linked        beside a stage that `link` wrote: the pipelines that it belongs to

A note is JSON, with paths relative to its folder. A damaged one is ignored.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any, Final, NamedTuple

from shadir.errors import InputError, UsageError
from shadir.files import read_file, relative_path, shown, write_file
from shadir.formats.registry import SPIRV, format_by_magic
from shadir.sources import languages

_OUTPUTS: Final = ".shadir-outputs"
_VERSION: Final = 1

# The inputs of a pipeline, by the names of their outputs.
_Pipeline = dict[str, str]


class OutputOrigin(NamedTuple):
    """What `opt` made a module from."""

    source: str
    defines: list[str]
    digest: str
    source_digest: str

    @staticmethod
    def of(target: str, module: bytes, source: str, defines: list[str]) -> OutputOrigin:
        path = _path_from(os.path.dirname(target), source)
        return OutputOrigin(path, defines, _digest(module), _digest_of(source))

    def describes(self, target: str) -> bool:
        """Whether the module is still as it was written."""
        return _digest_of(target) == self.digest

    def is_made_from(self, source: str) -> bool:
        return _digest_of(source) == self.source_digest


def read_origins(folder: str) -> dict[str, OutputOrigin]:
    """Those of the modules in a folder, by name."""
    try:
        rows = _read_note(os.path.join(folder, _OUTPUTS))["modules"]
        return {name: OutputOrigin(os.fspath(row[0]), *row[1:]) for name, row in rows.items()}
    except (LookupError, TypeError, AttributeError):
        return {}


def add_origins(folder: str, origins: dict[str, OutputOrigin]) -> None:
    known = read_origins(folder)
    kept = {name: row for name, row in known.items() if os.path.exists(os.path.join(folder, name))}
    _write_note(os.path.join(folder, _OUTPUTS), {"modules": kept | origins})


class LinkedStages:
    """Writes the stages of a pipeline into a folder that may hold those of others."""

    def __init__(self, folder: str, names: Sequence[str], inputs: Sequence[str]) -> None:
        self._folder = folder
        self._pipeline = {
            name: _path_from(folder, path) for name, path in zip(names, inputs, strict=True)
        }

    def write(self, modules: Sequence[bytes]) -> None:
        """Write none of them if that would change a stage of another pipeline."""
        stages = dict(zip(self._pipeline, modules, strict=True))
        others = {name: self._other_pipelines(name) for name in stages}
        for name, module in stages.items():
            claim = self._claim_on(name, others[name])
            if claim and read_file(self._path(name)) != module:
                raise UsageError(
                    f"{shown(self._path(name))} {claim}, and is not replaced;"
                    " give each pipeline a folder of its own, or delete it"
                )
        for name, module in stages.items():
            _write_note(self._note(name), {"pipelines": [*others[name], self._pipeline]})
            write_file(self._path(name), module)

    def _claim_on(self, name: str, others: list[_Pipeline]) -> str:
        """Why a stage is not this pipeline's to change, or nothing."""
        if others:
            inputs = [os.path.normpath(self._path(path)) for path in others[0].values()]
            return f"was linked for the pipeline of {', '.join(map(shown, inputs))}"
        # With no note, as in a copy of the visible files, only the other files show its pipeline.
        is_whole = all(os.path.exists(self._path(each)) for each in self._pipeline)
        if is_whole or not self._is_unnoted_module(name):
            return ""
        for each in sorted(os.listdir(self._folder)):
            if each not in self._pipeline and self._is_unnoted_module(each):
                return f"may have been linked with {shown(self._path(each))}"
        return ""

    def _is_unnoted_module(self, name: str) -> bool:
        path = self._path(name)
        if os.path.exists(self._note(name)) or not os.path.isfile(path):
            return False
        return os.access(path, os.R_OK) and format_by_magic(languages.start_of(path)) == SPIRV

    def _other_pipelines(self, name: str) -> list[_Pipeline]:
        try:
            noted = _read_note(self._note(name))["pipelines"]
            return [each for each in noted if self._is_other(each)]
        except (LookupError, TypeError, AttributeError):
            return []

    def _is_other(self, pipeline: _Pipeline) -> bool:
        """Not this one, even if its inputs have moved, and not one that has lost a stage."""
        if pipeline.keys() == self._pipeline.keys() and all(
            path == self._pipeline[name] or not os.path.exists(self._path(path))
            for name, path in pipeline.items()
        ):
            return False
        return all(os.path.exists(self._path(name)) for name in pipeline)

    def _path(self, name: str) -> str:
        return os.path.join(self._folder, name)

    def _note(self, name: str) -> str:
        return self._path(f".{name}.linked")


def _digest_of(path: str) -> str:
    return _digest(read_file(path))


def _digest(content: bytes) -> str:
    from hashlib import sha256  # Late, as is `json`: most folders hold no note.

    return sha256(content).hexdigest()


def _path_from(folder: str, path: str) -> str:
    """However the two are spelled. A link to a file stays itself, as its name is the output's."""
    home, name = os.path.split(path)
    real = os.path.join(os.path.realpath(home), name)
    return relative_path(real, os.path.realpath(folder)).replace(os.sep, "/")


def _read_note(path: str) -> Any:
    try:
        content = read_file(path)
        import json

        note = json.loads(content)
    except (InputError, ValueError):
        return {}
    return note if note["version"] == _VERSION else {}


def _write_note(path: str, content: dict[str, object]) -> None:
    import json

    write_file(path, f"{json.dumps({'version': _VERSION, **content})}\n".encode())
