"""Chunks of tasks on a Dask cluster. Workers need no shared file system.

Each thread of a Dask worker hands its chunks to a process of its own. So a task that crashes or
hangs takes no Dask worker with it, and a worker with many threads uses as many cores.
"""

from __future__ import annotations

import logging
import multiprocessing
import pickle
import threading
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import CancelledError
from itertools import chain, islice
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Any, Final

from shadir.batch.answers import WorkerLost
from shadir.batch.cache_keys import own_version, package_version
from shadir.batch.optimizer import Result
from shadir.batch.pool import Pool
from shadir.batch.tasks import Task, perform
from shadir.errors import Error, UsageError
from shadir.extras import needing
from shadir.files import shown
from shadir.sources.compilers import version_for

# Jobs under way for each thread of the cluster. It bounds the memory of client and scheduler.
_JOBS_AHEAD: Final = 3
# How often the cluster is asked for its size, which may change during a build.
_RECOUNT_SECONDS: Final = 5.0
# And at least this many times within the timeout, so that a lack of workers is seen in time.
_RECOUNTS_IN_A_TIMEOUT: Final = 4
# A job costs the scheduler some milliseconds, so chunks are joined until one takes about this long.
_JOB_SECONDS: Final = 1.0
_MOST_JOINED: Final = 64

Answer = list[Result] | WorkerLost

_this_thread = threading.local()


def run_on_cluster(
    chunks: Iterator[list[Task]], address: str, timeout: float, warn: Callable[[str], object]
) -> Generator[tuple[Task, Answer], None, None]:
    """Each task with its answer, in no fixed order. With no task, no connection is made."""
    first = next(chunks, None)
    if first is None:
        return
    # Dask logs tracebacks. Whatever matters also comes back as an error, and is reported once.
    logging.disable(logging.ERROR)
    try:
        with _connect(address) as client:
            yield from _Submitter(client, address, timeout, warn).run(chain([first], chunks))
    finally:
        logging.disable(logging.NOTSET)


def _connect(address: str) -> Any:
    with needing("dask", "--scheduler"):
        from distributed import Client
    try:
        return Client(address, set_as_default=False, name="shadir")
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise UsageError(f"cannot use the scheduler {shown(address)}: {error}") from error


class _Submitter:
    """Keeps a cluster busy. Dask itself runs again what a lost worker held."""

    def __init__(
        self, client: Any, address: str, timeout: float, warn: Callable[[str], object]
    ) -> None:
        self._client, self._address, self._timeout, self._warn = client, address, timeout, warn
        # Each job's tasks, and how many chunks were joined for it.
        self._running: dict[Any, tuple[list[Task], int]] = {}
        self._finished: SimpleQueue[Any] = SimpleQueue()
        self._suspects: list[list[Task]] = []
        self._threads = -1
        self._recount_at = 0.0
        # When to give up if there is no worker.
        self._deadline = monotonic() + timeout
        self._joined = 1

    def run(self, chunks: Iterator[list[Task]]) -> Iterator[tuple[Task, Answer]]:
        while True:
            if monotonic() >= self._recount_at:
                self._recount()
            while len(self._running) < max(self._threads, 1) * _JOBS_AHEAD:
                some = [self._suspects.pop()] if self._suspects else [*islice(chunks, self._joined)]
                if not some:
                    break
                self._submit([task for chunk in some for task in chunk], len(some))
            if not self._running:
                return
            try:
                future = self._finished.get(timeout=max(self._recount_at - monotonic(), 0))
            except Empty:
                continue
            yield from self._collect(future, *self._running[future])

    def _recount(self) -> None:
        patience = max(self._timeout, _RECOUNT_SECONDS)
        counts = self._ask(lambda: self._client.nthreads(callback_timeout=patience))
        threads, now = sum(counts.values()), monotonic()
        if threads:
            self._deadline = now + self._timeout
        elif now >= self._deadline:
            raise self._failure(f"it has had no worker for {self._timeout:g} s; see --timeout")
        elif self._threads != 0:
            self._warn(f"waiting for a worker to join {shown(self._address)}")
        interval = min(_RECOUNT_SECONDS, self._timeout / _RECOUNTS_IN_A_TIMEOUT)
        self._threads, self._recount_at = threads, min(now + interval, self._deadline)

    def _submit(self, chunk: list[Task], joined: int) -> None:
        # As bytes, which the scheduler need not look into, nor a worker of another version.
        arguments = (own_version(), pickle.dumps(chunk), self._timeout)
        future = self._ask(lambda: self._client.submit(run_chunk, *arguments, pure=False))
        self._running[future] = chunk, joined
        future.add_done_callback(self._finished.put)

    def _collect(self, future: Any, chunk: list[Task], joined: int) -> list[tuple[Task, Answer]]:
        from distributed import KilledWorker

        if future.status != "error" or not isinstance(self._ask(future.exception), KilledWorker):
            pickled = self._ask(lambda: self._fetch(future))
            if pickled is None:
                future.add_done_callback(self._finished.put)
                return []
            seconds, found = pickle.loads(pickled)
            answers = list(zip(chunk, found, strict=True))
            fitting = int(joined * _JOB_SECONDS / max(seconds, 0.001))
            self._joined = max(1, min(fitting, 2 * self._joined, _MOST_JOINED))
        elif len(chunk) == 1:
            answers = [(chunk[0], WorkerLost("every Dask worker that took it died"))]
        else:
            answers = []
            self._suspects += [[task] for task in chunk]
        del self._running[future]
        future.release()
        return answers

    def _fetch(self, future: Any) -> Any:
        """`None` if the result was lost with its worker, and has not been made again in time."""
        try:
            return future.result(self._timeout)
        except TimeoutError:
            return None

    def _ask(self, question: Callable[[], Any]) -> Any:
        try:
            return question()
        except Error:
            raise
        except (Exception, CancelledError) as error:
            cause = str(error).partition("\n")[0] or type(error).__name__
            raise self._failure(cause) from error

    def _failure(self, cause: str) -> UsageError:
        return UsageError(f"the cluster at {shown(self._address)} failed: {cause}")


def run_chunk(version: str, pickled: bytes, timeout: float) -> bytes:
    """On a Dask worker. A result from other versions would be cached under the wrong key."""
    _require_same(version, own_version())
    chunk: list[Task] = pickle.loads(pickled)
    compilers = {each.language: each.compiler for task in chunk for each in task.unit.sources}
    for language, wanted in compilers.items():
        if language is not None:
            _require_same(wanted, version_for(language))
    for name, wanted in {each for task in chunk for each in task.identity.packages.items()}:
        _require_same(wanted, package_version(name))
    if not hasattr(_this_thread, "pool"):
        # Dask's workers are daemons, which may have no children lest they be orphaned. Ours end
        # with their parent.
        multiprocessing.current_process().daemon = False
        _this_thread.pool = Pool(perform, 1, timeout, may_fork=False)
    pool: Pool[Task, list[Result]] = _this_thread.pool
    pool.timeout = timeout
    try:
        start = monotonic()
        answers = [answer for _, answer in pool.run([chunk])]
        return pickle.dumps((monotonic() - start, answers))
    except BaseException:
        pool.close()
        raise


def _require_same(wanted: str, found: str) -> None:
    for ours, theirs in zip([*wanted.splitlines(), ""], [*found.splitlines(), ""], strict=False):
        if ours != theirs:
            raise UsageError(f"a Dask worker has '{theirs}', where this machine has '{ours}'")
