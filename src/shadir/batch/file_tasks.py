"""`shadir opt`'s files as tasks, for when a cache, a cluster or a depfile is asked for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from shadir.batch.cache_keys import RecipeIdentity
from shadir.batch.depfile import prerequisites_of
from shadir.batch.incremental import ExecutionOptions, run_tasks
from shadir.batch.optimizer import Optimizer, Result
from shadir.batch.tasks import FileTask, Task
from shadir.errors import Error, without_traceback
from shadir.sources import languages
from shadir.sources.snapshot import SnapshotCollector


def optimize_files(
    optimizer: Optimizer,
    paths: Sequence[str],
    language: str,
    execution: ExecutionOptions,
    deliver: Callable[[int, Result], object],
) -> None:
    """Deliver each file's index and result, whose `includes` are what a depfile must name."""
    collector, identity = SnapshotCollector(""), RecipeIdentity(optimizer.recipe)
    options = optimizer.options

    def tasks() -> Iterator[Task]:
        for index, path in enumerate(paths):
            try:
                snapshot = collector.take(path, options)
                # A task does not carry the include folders of a module, so cannot refuse them.
                content = snapshot.source.content
                options.refuse_unused(
                    languages.language_in(path, content, options.assumed_language)
                )
            except Error as error:
                deliver(index, Result(without_traceback(error)))
            else:
                yield FileTask(index, snapshot, optimizer, language, identity)

    def pass_on(task: Task, results: list[Result]) -> None:
        (result,), (source,) = results, task.unit.sources
        result.includes = [*map(source.origin_of, result.includes), *prerequisites_of(identity)]
        deliver(task.number, result)

    run_tasks(tasks(), execution, pass_on)
