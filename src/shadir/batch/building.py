"""A whole build: from a manifest's entries to tasks, and from their results to an index.

Permutations are numbered in the manifest's order and made only as they are needed. All that is kept
of one that succeeds is the hash of each module.
"""

from __future__ import annotations

import os
import sys
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, groupby
from typing import TYPE_CHECKING, Final, NamedTuple, TypeVar

from shadir.batch.depfile import prerequisites_of
from shadir.batch.incremental import DIGEST_LENGTH, ExecutionOptions, digest_of, run_tasks
from shadir.batch.manifest import Entry, Manifest
from shadir.batch.matrix import Axis, spell
from shadir.batch.optimizer import Result
from shadir.batch.permutations import EntrySettings, Permutation
from shadir.batch.store import Store, file_name
from shadir.batch.tasks import Task, Unit
from shadir.errors import Error, UsageError, without_traceback
from shadir.files import shown
from shadir.formats.registry import SPIRV
from shadir.passes.specialize.specialization import Specialization
from shadir.sources.snapshot import Snapshot, SnapshotCollector

if TYPE_CHECKING:
    from shadir.verify.check.options import CheckOptions
    from shadir.verify.check.verdict import Verdict

_T = TypeVar("_T")
_DIGEST_SIZE: Final = DIGEST_LENGTH // 2


class BuiltModule(NamedTuple):
    """`name` is what a program knows it by."""

    name: str
    file: str
    digest: str


class _EntryState:
    """An entry, and the results of its permutations, which start at the number `first`."""

    def __init__(self, entry: Entry, first: int, count: int, check: CheckOptions | None) -> None:
        self.entry, self.first = entry, first
        spec, uniforms = _keys(entry.matrix.spec), _keys(entry.matrix.uniforms)
        # At once, so that what the plugins have imported is hashed before anyone can edit it.
        self.settings = EntrySettings(
            entry.recipe,
            Specialization(spec, entry.freeze, uniforms, True),
            entry.linked,
            entry.pack,
            check,
            entry.format,
        )
        self.matched: set[str] = set()
        self._stride = len(entry.groups[0]) * _DIGEST_SIZE
        self._digests = bytearray(count * self._stride)

    def permutations(self) -> Iterator[tuple[int, tuple[str, ...], tuple[int, ...]]]:
        number = self.first
        for paths in self.entry.groups:
            for choice in self.entry.matrix.combinations():
                yield number, paths, choice
                number += 1

    def record(self, number: int, digests: str) -> None:
        start = (number - self.first) * self._stride
        self._digests[start : start + self._stride] = bytes.fromhex(digests)

    def digests(self, number: int) -> list[str]:
        start = (number - self.first) * self._stride
        return self._digests[start : start + self._stride].hex(" ", _DIGEST_SIZE).split()

    def files(self, number: int, paths: tuple[str, ...], choice: tuple[int, ...]) -> list[str]:
        hashed = [file_name(digest, self.entry.format) for digest in self.digests(number)]
        return self.entry.file_names(paths, choice) or hashed


class Build:
    def __init__(self, manifest: Manifest, checks: Sequence[CheckOptions | None]) -> None:
        """`checks` says how to check each entry, if at all."""
        counts = [
            len(entry.groups) * sum(1 for _ in entry.matrix.combinations())
            for entry in manifest.entries
        ]
        *self._firsts, self.total = accumulate(counts, initial=0)
        self._entries = list(map(_EntryState, manifest.entries, self._firsts, counts, checks))
        self._root = manifest.root
        self._collector = SnapshotCollector(manifest.root)
        self._failures: dict[int, Error] = {}
        # One object for each message, however many permutations fail with it.
        self._errors: dict[str, Error] = {}
        self._doubts: dict[int, str] = {}
        self._remarks: set[str] = set()
        # Those that templates give to the permutations in flight.
        self._file_names: dict[int, list[str]] = {}
        self._companions: set[str] = set()
        self.built = self.cached = 0
        # The plugins, the sources, and the files that those import and include.
        self.inputs = {plugin.path for plugin in manifest.plugins}
        for state in self._entries:
            self.inputs.update(prerequisites_of(state.settings.identity))

    def run(
        self,
        store: Store,
        execution: ExecutionOptions,
        advance: Callable[[], object],
        doubt_of: Callable[[Verdict], str],
    ) -> None:
        """Write the modules. A permutation that fails stops no other.

        `doubt_of` is shown each verdict, and gives the text of its doubts, if it has any.
        """

        def deliver(task: Task, results: list[Result]) -> None:
            self._accept(task, results, store, execution.warn)
            if (verdict := results[0].verdict) and (doubt := doubt_of(verdict)):
                self._doubts[task.number] = sys.intern(doubt)
            advance()

        tasks = (task for state in self._entries for task in self._tasks(state))
        run_tasks(tasks, execution, deliver, store.has)

    def index(self) -> dict[str, Iterable[dict[str, object]]]:
        failed = self._failed_rows()
        return {"shaders": self._rows(False), "pipelines": self._rows(True), "failed": failed}

    def problems(self) -> Iterator[tuple[str, Error]]:
        """Each error once for each shader or pipeline, with the permutations that it affects."""
        for state in self._entries:
            cases = list(_summarise(state, self._failures))
            # A module that failed may be the only one that has the key.
            yield from cases or _unknown_keys(state)

    def doubts(self) -> Iterator[tuple[str, str]]:
        """As `problems`, for the checks that could not tell."""
        for state in self._entries:
            yield from _summarise(state, self._doubts)

    def modules(self) -> Iterator[BuiltModule]:
        """Of a build with no failures."""
        for state in self._entries:
            entry = state.entry
            for number, paths, choice in state.permutations():
                values = [f"{key}={spell(v)}" for key, v in entry.matrix.values(choice).items()]
                files = state.files(number, paths, choice)
                for path, file, digest in zip(paths, files, state.digests(number), strict=True):
                    words = filter(None, [entry.name, path, *values])
                    yield BuiltModule(file if entry.template else " ".join(words), file, digest)

    def files(self) -> set[str]:
        """All that a build with no failures has written or kept."""
        return {module.file for module in self.modules()} | self._companions

    def _tasks(self, state: _EntryState) -> Iterator[Task]:
        entry, matrix = state.entry, state.entry.matrix
        split = len(matrix.macro_axes)
        texts = [[spell(value) for value in axis.values] for axis in matrix.axes[split:]]
        for paths, of_sources in groupby(state.permutations(), lambda each: each[1]):
            try:
                sources = [self._snapshot(entry, path) for path in paths]
            except Error as error:
                for number, _, _ in of_sources:
                    self._fail(number, without_traceback(error))
                continue
            for chosen, of_unit in groupby(of_sources, lambda each: each[2][:split]):
                defines = matrix.defines(chosen)
                unit = Unit(sources, entry.options.replace([], defines))
                for number, _, choice in of_unit:
                    values = [each[i] for each, i in zip(texts, choice[split:], strict=True)]
                    if names := entry.file_names(paths, choice):
                        self._file_names[number] = names
                    yield Permutation(number, unit, state.settings, values)

    def _snapshot(self, entry: Entry, path: str) -> Snapshot:
        self.inputs.add(os.path.join(self._root, path))
        try:
            options = entry.options.replace(entry.options.include_dirs, entry.matrix.all_defines())
            return self._collector.take(path, options)
        except Error as error:
            raise without_traceback(error, f"{shown(path)}: " if entry.linked else "") from error

    def _accept(
        self, task: Task, results: list[Result], store: Store, warn: Callable[[str], object]
    ) -> None:
        names = self._file_names.pop(task.number, [])
        if results[0].error is not None:
            self._fail(task.number, results[0].error)
            return
        state = self._entries[bisect_right(self._firsts, task.number) - 1]
        digests = ""
        for source, result in zip(task.unit.sources, results, strict=True):
            digests += self._store(result, names.pop(0) if names else "", state.entry.format, store)
            state.matched.update(result.matched)
            self.inputs.update(map(source.origin_of, result.includes))
            for remark in result.remarks:
                if (line := f"{shown(source.path)}: {remark}") not in self._remarks:
                    self._remarks.add(line)
                    warn(line)
        state.record(task.number, digests)
        self.cached += results[0].cached
        self.built += not results[0].cached

    def _store(self, result: Result, name: str, format: str, store: Store) -> str:
        """Returns the hash that names it. One text may have two descriptions, so they count too."""
        digest = result.digest
        if format != SPIRV:
            digest = digest_of("".join([digest, *result.companions.values()]).encode())
            name = name or file_name(digest, format)
        if name:
            store.add_named(name, result.digest, result.output)
        elif result.output:
            store.add(digest, result.output)
        for suffix, text in result.companions.items():
            companion = (name or file_name(digest)) + suffix
            store.add_named(companion, digest_of(text.encode()), text.encode())
            self._companions.add(companion)
        return digest

    def _fail(self, number: int, error: Error) -> None:
        self._failures[number] = self._errors.setdefault(str(error), error)

    def _rows(self, linked: bool) -> Iterator[dict[str, object]]:
        for state in [each for each in self._entries if each.entry.linked == linked]:
            for number, paths, choice in state.permutations():
                if number not in self._failures:
                    row = _row(state.entry, paths, choice)
                    files = state.files(number, paths, choice)
                    if linked:
                        row["files"] = dict(zip(paths, files, strict=True))
                    else:
                        row["file"] = files[0]
                    yield row

    def _failed_rows(self) -> Iterator[dict[str, object]]:
        for state in self._entries if self._failures else ():
            for number, paths, choice in state.permutations():
                if error := self._failures.get(number):
                    yield _row(state.entry, paths, choice) | {"error": str(error)}


def _summarise(state: _EntryState, by_number: dict[int, _T]) -> Iterator[tuple[str, _T]]:
    entry = state.entry
    cases: dict[tuple[tuple[str, ...], _T], tuple[tuple[int, ...], int]] = {}
    for number, paths, choice in state.permutations() if by_number else ():
        if found := by_number.get(number):
            first, count = cases.get((paths, found), (choice, 0))
            cases[paths, found] = first, count + 1
    for (paths, found), (choice, count) in cases.items():
        yield entry.describe(paths, choice, f"; and {count - 1:,} more" * (count > 1)), found


def _row(entry: Entry, paths: tuple[str, ...], choice: tuple[int, ...]) -> dict[str, object]:
    row: dict[str, object] = {"name": entry.name} if entry.name else {}
    if not entry.linked:
        row["source"] = paths[0]
    row["values"] = entry.matrix.values(choice)
    return row


def _unknown_keys(state: _EntryState) -> Iterator[tuple[str, Error]]:
    matrix = state.entry.matrix
    for table, axes in [("spec", matrix.spec), ("uniforms", matrix.uniforms)]:
        for axis in axes:
            if axis.name not in state.matched:
                error = UsageError("no module has it, so it was not fixed")
                yield f"{state.entry.key}.{table}.{shown(axis.name)}", error


def _keys(axes: list[Axis]) -> tuple[tuple[str, str], ...]:
    return tuple((axis.name, "") for axis in axes)
