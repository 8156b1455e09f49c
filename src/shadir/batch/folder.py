"""Optimises the shaders of a folder into an output folder of the same shape."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from functools import partial

from shadir.batch.answers import WorkerLost
from shadir.batch.discovery import Job, is_inside
from shadir.batch.optimizer import Optimizer, Result
from shadir.batch.parallel import WEIGHT_OF_A_CHECK, run_all
from shadir.batch.provenance import OutputOrigin, add_origins
from shadir.errors import Error
from shadir.files import is_same_file, make_folder
from shadir.formats.registry import FORMATS, SPIRV


class OutputTree:
    """Writes the module of each job from the folder `source` under `root`.

    Only the first process writes, so a worker can die at any moment and leave nothing half done.
    Closing it records the modules that a later scan of `source` would take for inputs.
    """

    def __init__(self, source: str, root: str, defines: list[str], format: str) -> None:
        make_folder(root)
        self._kind = FORMATS[format].output
        self._root = os.path.join(root, "")
        self._made = {""}
        self._defines = defines
        self._among_inputs = format == SPIRV and is_inside(root, source)
        self._origins: defaultdict[str, dict[str, OutputOrigin]] = defaultdict(dict)

    def write(self, job: Job, result: Result) -> None:
        """A failure becomes the result's error."""
        target = self._root + job.output
        if result.is_in_doubt and is_same_file(job.path, target):
            result.withhold()
        if not result.is_to_be_written:
            return
        folder, _, name = job.output.rpartition(os.sep)
        is_new_input = self._among_inputs and not is_same_file(job.path, target)
        try:
            if folder not in self._made:
                make_folder(self._root + folder)
                self._made.add(folder)
            self._kind.check(target)
            result.write(target)
            if is_new_input:
                origin = OutputOrigin.of(target, result.output, job.path, self._defines)
                self._origins[folder][name] = origin
        except Error as error:
            result.error = error

    def close(self) -> None:
        for folder, origins in self._origins.items():
            add_origins(self._root + folder, origins)


def optimize_jobs(
    optimizer: Optimizer,
    jobs: list[Job],
    format: str,
    workers: int | None,
    timeout: float | None,
    deliver: Callable[[int, Result], object],
) -> None:
    """Deliver each job's index and result, in order."""
    extra = WEIGHT_OF_A_CHECK if optimizer.check else 0
    paths, weights = [job.path for job in jobs], [job.weight + extra for job in jobs]
    work = partial(optimizer.file, language=format)
    with closing(run_all(work, paths, weights, workers, timeout)) as results:
        for index, result in results:
            deliver(index, Result(result) if isinstance(result, WorkerLost) else result)
