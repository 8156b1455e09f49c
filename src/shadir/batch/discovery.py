"""Finds the shaders in a folder, each once.

A file counts if it is SPIR-V by content, or by its name. So does a source, unless it
is GLSL or HLSL of no known stage, as included files are. Of a source and the module beside it, one
counts. Hidden files and folders do not, nor what `opt` has made of the folder's own shaders, and
links to folders are not followed.
"""

from __future__ import annotations

import os
from functools import cached_property
from typing import TYPE_CHECKING

from shadir.batch.parallel import WEIGHT_OF_A_COMPILER
from shadir.batch.provenance import OutputOrigin, read_origins
from shadir.errors import Error, InputError, UsageError, as_error
from shadir.files import is_same_file, shown
from shadir.formats.registry import SPIRV, WGSL
from shadir.sources import languages
from shadir.sources.options import SourceOptions

if TYPE_CHECKING:
    from shadir.batch.staleness import StalenessCheck


class Job:
    """A shader's file, where under the output folder its module goes, and how much work it is."""

    def __init__(self, path: str, output: str, language: str, size: int) -> None:
        self.path = path
        self.output = output
        self.language = language
        self.weight = size + (0 if language == SPIRV else WEIGHT_OF_A_COMPILER)


class FolderScan:
    """The shaders under `root`, in a fixed order, less any in an `output` folder inside it."""

    def __init__(
        self, root: str, options: SourceOptions, output: str | None = None, format: str = SPIRV
    ) -> None:
        self.jobs: list[Job] = []
        # Folders that could not be listed, and modules that may be outdated.
        self.problems: list[tuple[str, Error]] = []
        self.warnings: list[str] = []
        # Those of the jobs, and of the sources that modules stand for.
        self.languages: set[str] = set()
        # How many files were left out: sources with a module beside them, outputs, and the rest.
        self.shadowed = self.outputs = self.others = 0
        self._root, self._options = root, options
        self._in_place = output is not None and is_same_file(root, output)
        self._walk(output)
        if format != SPIRV:
            self._rename_outputs(format)
        if self._in_place:
            self._drop_aliases()
        elif output is not None and is_inside(root, output):
            self._refuse_overlap(output)

    def _walk(self, output: str | None) -> None:
        # A junction or a mount can lead to a folder twice, and is no symbolic link.
        seen = {_identity(each) for each in (self._root, output) if each and os.path.isdir(each)}
        pending = [(self._root, "")]
        while pending:
            folder, prefix = pending.pop()
            try:
                with os.scandir(folder) as listing:
                    entries = {entry.name: entry for entry in listing if entry.name[0] != "."}
            except OSError as error:
                self.problems.append((folder, InputError(f"cannot list it: {error.strerror}")))
                continue
            files, inner = [], []
            for name, entry in sorted(entries.items()):
                if not entry.is_dir(follow_symlinks=False):
                    files.append(entry)
                elif (identity := _identity(entry.path)) not in seen:
                    seen.add(identity)
                    inner.append((entry.path, prefix + name + os.sep))
            self._add_files(folder, prefix, files)
            pending += reversed(inner)

    def _add_files(self, folder: str, prefix: str, files: list[os.DirEntry[str]]) -> None:
        origins, jobs = read_origins(folder), {}
        for entry in files:
            if entry.name in origins and self._is_mirrored(folder, origins[entry.name]):
                self.outputs += 1
            elif job := _job_for(entry, prefix, bool(self._options.compiler)):
                jobs[entry.name] = job
            else:
                self.others += 1
        for name, job in list(jobs.items()):
            module = f"{name}.spv"
            if job.language != SPIRV and module in jobs:
                self.languages.add(job.language)
                chosen = self._choose(job, jobs[module], origins.get(module))
                if chosen is not job:
                    del jobs[name]
                if chosen is not jobs[module]:
                    del jobs[module]
            elif self._is_included_file(job):
                self.others += 1
                del jobs[name]
        self.jobs += jobs.values()
        self.languages.update(job.language for job in jobs.values())

    def _is_mirrored(self, folder: str, origin: OutputOrigin) -> bool:
        """Whether a module is the output for a shader elsewhere in this tree."""
        home = os.path.dirname(origin.source)
        return bool(home) and is_inside(os.path.join(folder, home), self._root)

    def _is_included_file(self, job: Job) -> bool:
        has_stage = self._options.stage_of(job.path)
        return job.language in languages.THROUGH_GLSLANG and not has_stage

    def _choose(self, source: Job, module: Job, origin: OutputOrigin | None) -> Job | None:
        """The source if its module is ours to replace, else the module, unless that is in doubt."""
        try:
            if origin is not None and not origin.describes(module.path):
                origin = None
            if origin is not None and self._in_place and not self._is_included_file(source):
                return source
            warning = self._staleness.check(module.path, source.path, source.language, origin)
        except (Error, OSError) as error:
            self.problems.append((module.path, as_error(error)))
            return None
        if warning:
            self.warnings.append(f"{shown(module.path)}: {warning}")
        self.shadowed += 1
        return module

    @cached_property
    def _staleness(self) -> StalenessCheck:
        from shadir.batch.staleness import StalenessCheck

        return StalenessCheck(self._options)

    def _rename_outputs(self, format: str) -> None:
        owners: dict[str, Job] = {}
        for job in self.jobs:
            job.output = languages.output_name(job.output, True, format)
            if (owner := owners.setdefault(job.output, job)) is not job:
                both = f"{shown(owner.path)} and {shown(job.path)}"
                raise UsageError(f"{both} would both be written as {shown(job.output)}")

    def _drop_aliases(self) -> None:
        """A module is written through a link, so under a second name it would be done twice."""
        jobs: dict[str, Job] = {}
        for job in self.jobs:
            is_module = job.language == SPIRV
            jobs.setdefault(os.path.realpath(job.path) if is_module else job.path, job)
        self.others += len(self.jobs) - len(jobs)
        self.jobs = list(jobs.values())

    def _refuse_overlap(self, output: str) -> None:
        """With the root inside `output`, the module of one job could land among the inputs."""
        inner, outer = _real_folder(self._root), _real_folder(output)
        for job in self.jobs:
            if (outer + job.output).startswith(inner):
                raise UsageError(f"{shown(job.path)}: its output would land inside IN")


def is_inside(path: str, folder: str) -> bool:
    """Whether a path leads to a folder, or to anything under it."""
    return _real_folder(path).startswith(_real_folder(folder))


def _real_folder(path: str) -> str:
    return os.path.join(os.path.realpath(path), "")


def _identity(folder: str) -> tuple[int, int] | str:
    """Some network drives number no files."""
    status = os.stat(folder)
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(folder)


def _job_for(entry: os.DirEntry[str], prefix: str, has_compiler: bool) -> Job | None:
    language, size = languages.language_of(entry.name), 0
    if has_compiler and entry.name.lower().endswith(".slang"):
        language = languages.OTHER
    try:
        if not entry.is_file() and os.path.exists(entry.path):
            return None
        size = entry.stat().st_size
        if language != SPIRV:
            language = languages.language_by_content(languages.start_of(entry.path)) or language
    except OSError:
        pass  # Only its name is left to go by. If that makes it a job, the job reports the cause.
    if language is None or language == WGSL:
        return None
    output = languages.output_name(entry.name, language == SPIRV)
    return Job(entry.path, prefix + output, language, size)
