"""Runs machine code on other threads, so that the caller's stays free to be interrupted."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache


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
    try:
        for job in jobs:
            futures.append(_pool(os.getpid()).submit(job))
        return not wait(futures, timeout).not_done
    finally:
        stop()
        wait(futures)
