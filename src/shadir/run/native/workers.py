"""Runs machine code on threads. The caller's own takes no part in what may need interrupting."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from math import inf
from time import monotonic
from typing import Final

# Not every interrupt wakes a waiting thread, so it wakes itself after this many seconds.
_NAP: Final = 0.05


def available_threads() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """A forked child has none of its parent's threads. One is started only if none is idle."""
    return ThreadPoolExecutor(sys.maxsize, "shadir")


def run_all(
    jobs: Sequence[Callable[[], object]], stop: Callable[[], object], timeout: float | None
) -> bool:
    """Whether all ended in time. However this returns, they have all been stopped by then."""
    futures: list[Future[object]] = []
    deadline = monotonic() + (inf if timeout is None else timeout)
    try:
        for job in jobs:
            futures.append(_pool(os.getpid()).submit(job))
        while wait(futures, min(deadline - monotonic(), _NAP)).not_done:
            if monotonic() > deadline:
                return False
        for future in futures:
            future.result()
        return True
    finally:
        stop()
        wait(futures)


def run_with_help(job: Callable[[], object], helpers: int, stop: Callable[[], object]) -> None:
    """Run a job that soon ends, here and on so many other threads, which share its work."""
    futures: list[Future[object]] = []
    try:
        for _ in range(helpers):
            futures.append(_pool(os.getpid()).submit(job))
        job()
        for future in futures:
            if not future.cancel():
                future.result()
    except BaseException:
        stop()
        wait([future for future in futures if not future.cancel()])
        raise
