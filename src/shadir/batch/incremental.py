"""Incremental builds: runs only the tasks whose results are not in the cache.

As in ccache's direct mode, a source's included files are known only once it has been compiled. So
there are three kinds of entry, each leading to the next:

    a translation unit                           -> the files that it included last time
    a task, and the present state of those files -> each module's remarks, verdict and hash
    a hash                                       -> the module

The first is only a hint. If it is out of date, the second key is one that was never stored.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from hashlib import sha256
from itertools import islice
from typing import Final, NamedTuple

from shadir import interrupts
from shadir.batch.answers import WorkerLost
from shadir.batch.cache import Cache
from shadir.batch.optimizer import Result
from shadir.batch.parallel import TIMEOUT, WEIGHT_OF_A_CHUNK, cores
from shadir.batch.tasks import Task, Unit, perform

DIGEST_LENGTH: Final = 32

_LOOKED_UP_AT_ONCE: Final = 256
# Tasks on one unit share their first steps, so they stay together up to this many.
_LONGEST_RUN: Final = 32

Deliver = Callable[[Task, list[Result]], object]


class ExecutionOptions(NamedTuple):
    """Where tasks run and are cached. By default they use all cores, and no cache."""

    warn: Callable[[str], object]
    workers: int | None = None
    scheduler: str | None = None
    timeout: float = TIMEOUT
    cache: str | None = None
    cache_bytes: int = 0


def run_tasks(
    tasks: Iterable[Task],
    execution: ExecutionOptions,
    deliver: Deliver,
    has: Callable[[str], bool] = lambda digest: False,
) -> None:
    """Deliver the results of each task, in no fixed order, each with its `digest`.

    A result from the cache comes without its `output` if the caller says that it `has` that.
    """
    if execution.cache is None:
        _run(tasks, execution, deliver)
        return
    with closing(Cache(execution.cache, execution.cache_bytes, execution.warn)) as cache:

        def store_and_deliver(task: Task, results: list[Result]) -> None:
            _store_results(cache, task, results)
            deliver(task, results)

        _run(_misses(iter(tasks), cache, deliver, has), execution, store_and_deliver)


def digest_of(module: bytes) -> str:
    return sha256(module).hexdigest()[:DIGEST_LENGTH]


def _run(tasks: Iterable[Task], execution: ExecutionOptions, deliver: Deliver) -> None:
    with interrupts.cleaning_up(), closing(_answers(tasks, execution)) as answers:
        for task, answer in answers:
            results = [Result(answer)] if isinstance(answer, WorkerLost) else answer
            for result in results:
                result.digest = digest_of(result.output)
            deliver(task, results)


def _answers(
    tasks: Iterable[Task], execution: ExecutionOptions
) -> Generator[tuple[Task, list[Result] | WorkerLost], None, None]:
    if execution.scheduler is not None:
        from shadir.batch.cluster import run_on_cluster

        local: list[Task] = []
        chunks = _chunks(_portable(tasks, local))
        yield from run_on_cluster(chunks, execution.scheduler, execution.timeout, execution.warn)
        if local:
            execution.warn(
                f"{len(local):,} of the tasks run here, as they need this machine's files"
            )
        tasks = local
    from shadir.batch.pool import Pool

    with closing(Pool(perform, execution.workers or cores(), execution.timeout)) as pool:
        yield from pool.run(_chunks(tasks))


def _portable(tasks: Iterable[Task], others: list[Task]) -> Iterator[Task]:
    for task in tasks:
        if task.unit.is_portable and task.identity.is_portable:
            yield task
        else:
            others.append(task)


def _chunks(tasks: Iterable[Task]) -> Iterator[list[Task]]:
    chunk: list[Task] = []
    load = 0
    for task in tasks:
        is_full = load >= WEIGHT_OF_A_CHUNK
        if is_full and (task.unit is not chunk[-1].unit or len(chunk) >= _LONGEST_RUN):
            yield chunk
            chunk, load = [], 0
        chunk.append(task)
        load += task.weight
    if chunk:
        yield chunk


def _misses(
    tasks: Iterator[Task], cache: Cache, deliver: Deliver, has: Callable[[str], bool]
) -> Iterator[Task]:
    while block := list(islice(tasks, _LOOKED_UP_AT_ONCE)):
        states = _last_states(cache, list(dict.fromkeys(task.unit for task in block)))
        keys = [sha256(states[task.unit][0] + task.detail).digest() for task in block]
        aged: set[bytes] = set()
        records = cache.get(keys, aged)
        for task, key in zip(block, keys, strict=True):
            is_cacheable = task.unit.is_cacheable and task.identity.is_complete
            record = records.get(key) if is_cacheable else None
            results = record and _load_results(cache, record, states[task.unit][1], has)
            if results:
                for result in results if key in aged else ():
                    cache.touch(result.digest.encode())
                deliver(task, results)
            else:
                yield task


def _last_states(cache: Cache, units: list[Unit]) -> dict[Unit, tuple[bytes, list[list[str]]]]:
    """For each unit, the state of the files that it included last time, and their paths."""
    hints = cache.get([unit.key for unit in units if _may_include(unit)])
    states = {}
    for unit in units:
        used = json.loads(hints[unit.key]) if unit.key in hints else [[]] * len(unit.sources)
        states[unit] = _state(unit, used), used
    return states


def _may_include(unit: Unit) -> bool:
    return any(source.includes or source.reported for source in unit.sources)


def _state(unit: Unit, used: Sequence[Sequence[str]]) -> bytes:
    pairs = zip(unit.sources, used, strict=True)
    return unit.key + "".join([each.fingerprint(tuple(paths)) for each, paths in pairs]).encode()


def _load_results(
    cache: Cache, record: bytes, used: list[list[str]], has: Callable[[str], bool]
) -> list[Result] | None:
    results = []
    for row, includes in zip(json.loads(record.decode()), used, strict=True):
        result = Result()
        *row, result.companions, verdict = row
        result.digest, result.was_spirv, result.input_size, result.remarks, result.matched = row
        if verdict is not None:
            from shadir.verify.check.verdict import Verdict

            result.verdict = Verdict(**verdict)
        result.includes, result.cached = includes, True
        if not has(result.digest):
            key = result.digest.encode()
            result.output = cache.get([key]).get(key, b"")
            if not result.output:
                return None
        results.append(result)
    return results


def _row(result: Result) -> list[object]:
    verdict = result.verdict and vars(result.verdict)
    return [
        result.digest,
        result.was_spirv,
        result.input_size,
        result.remarks,
        result.matched,
        result.companions,
        verdict,
    ]


def _store_results(cache: Cache, task: Task, results: list[Result]) -> None:
    """Failures are not cached, as they may be the machine's. Nor are traces or timings."""
    if not (task.unit.is_cacheable and task.identity.is_current()):
        return
    for each in results:
        if each.error or each.trace or each.timings:
            return
    for each in results:
        cache.put(each.digest.encode(), each.output)
    used = [each.includes for each in results]
    rows = [_row(each) for each in results]
    cache.put(sha256(_state(task.unit, used) + task.detail).digest(), json.dumps(rows).encode())
    if _may_include(task.unit):
        cache.put(task.unit.key, json.dumps(used).encode())
