"""Finding the shaders in a folder, and mirroring it.

A file counts if it is SPIR-V by content, or claims to be by its name. So does a source, unless the
module that it would make is already beside it, or it is GLSL or HLSL of no known stage, as included
files are. Hidden files and folders do not count, and links to folders are not followed.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import closing

from shadir.batch.optimizer import Optimizer, Result
from shadir.batch.pool import WEIGHT_OF_A_CHECK, WEIGHT_OF_A_COMPILER, Lost, run_all
from shadir.errors import Error, UsageError
from shadir.files import make_folder, shown
from shadir.sources import formats


class Job:
    """A shader's file, where under the output folder its module goes, and how much work it is."""

    def __init__(self, path: str, output: str, weight: int) -> None:
        self.path = path
        self.output = output
        self.weight = weight


class Survey:
    def __init__(self) -> None:
        self.jobs: list[Job] = []
        # Folders that could not be listed, each with the cause.
        self.unreadable: list[tuple[str, str]] = []
        # How many files were left out: sources with a module beside them, and the rest.
        self.shadowed = 0
        self.others = 0


def output_name(name: str, is_spirv: bool) -> str:
    return name if is_spirv else f"{name}.spv"


def survey(root: str, output: str | None = None, any_stage: bool = False) -> Survey:
    """The shaders under `root`, in a fixed order, less any in an `output` folder inside it."""
    found = Survey()
    excluded = os.stat(output) if output is not None and os.path.isdir(output) else None
    pending = [(root, "")]
    while pending:
        folder, prefix = pending.pop()
        try:
            with os.scandir(folder) as listing:
                entries = {entry.name: entry for entry in listing if entry.name[0] != "."}
        except OSError as error:
            found.unreadable.append((folder, f"cannot list it: {error.strerror}"))
            continue
        inner = []
        for name, entry in sorted(entries.items()):
            if not entry.is_dir(follow_symlinks=False):
                _consider(entry, prefix, f"{name}.spv" in entries, any_stage, found)
            elif excluded is None or not os.path.samestat(os.stat(entry.path), excluded):
                inner.append((entry.path, prefix + name + os.sep))
        pending += reversed(inner)
    if output is not None:
        _refuse_overlap(root, output, found.jobs)
    return found


class Mirror:
    """Writes the module of each job under `root`.

    Only the first process writes, so a worker can die at any moment and leave nothing half done.
    """

    def __init__(self, root: str) -> None:
        make_folder(root)
        self._root = os.path.join(root, "")
        self._made = {""}

    def write(self, job: Job, result: Result) -> None:
        """A failure becomes the result's error."""
        if result.error is not None:
            return
        folder = job.output.rpartition(os.sep)[0]
        try:
            if folder not in self._made:
                make_folder(self._root + folder)
                self._made.add(folder)
            formats.OUTPUTS[formats.SPIRV].write(self._root + job.output, result.output)
        except Error as error:
            result.error = error


def optimize_jobs(
    optimizer: Optimizer,
    jobs: list[Job],
    workers: int | None,
    timeout: float | None,
    deliver: Callable[[int, Result], object],
) -> None:
    """Deliver each job's index and result, in order."""
    extra = WEIGHT_OF_A_CHECK if optimizer.checked else 0
    paths, weights = [job.path for job in jobs], [job.weight + extra for job in jobs]
    with closing(run_all(optimizer.file, paths, weights, workers, timeout)) as results:
        for index, result in results:
            deliver(index, Result(result) if isinstance(result, Lost) else result)


def _consider(
    entry: os.DirEntry[str], prefix: str, has_module: bool, any_stage: bool, found: Survey
) -> None:
    name = entry.name
    language = formats.language_of(name)
    try:
        if not entry.is_file() and os.path.exists(entry.path):
            found.others += 1
            return
        size = entry.stat().st_size
        start = b"" if language == formats.SPIRV else _start_of(entry.path)
        if language == formats.SPIRV or formats.is_spirv(start):
            found.jobs.append(Job(entry.path, prefix + name, size))
            return
        if formats.is_arb(start):
            language = formats.ARB
        elif formats.is_binary_ir(start):
            language = formats.IR_BINARY
    except OSError:
        # Only its name is left to go by. If that makes it a job, the job reports the cause.
        size = 0
    if language is None or (
        language in (formats.GLSL, formats.HLSL) and not any_stage and not formats.stage_of(name)
    ):
        found.others += 1
    elif has_module:
        found.shadowed += 1
    else:
        output = output_name(name, language == formats.SPIRV)
        found.jobs.append(Job(entry.path, prefix + output, size + WEIGHT_OF_A_COMPILER))


def _start_of(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read(formats.MAGIC_SIZE)


def _refuse_overlap(root: str, output: str, jobs: list[Job]) -> None:
    """With `root` inside `output`, the module of one job could land among the inputs."""
    inner, outer = (os.path.join(os.path.realpath(path), "") for path in (root, output))
    if inner != outer and inner.startswith(outer):
        for job in jobs:
            if (outer + job.output).startswith(inner):
                raise UsageError(f"{shown(job.path)}: its output would land inside IN")
