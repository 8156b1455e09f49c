"""Chunks of work on a pool of processes, any of which may die."""

from __future__ import annotations

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from typing import Final

from shadir.batch.pool import Answer, Item, run_chunk

# Chunks under way for each worker: enough to stay busy behind a slow one, and a bound on memory.
_CHUNKS_AHEAD: Final = 8
# A forked worker has nothing to import. Only on Linux is forking safe.
_START_METHOD: Final = "fork" if sys.platform == "linux" else "spawn"


def run_in_processes(
    work: Callable[[Item], Answer], items: Sequence[Item], chunks: list[range], workers: int
) -> Generator[tuple[int, Answer | None], None, None]:
    """One death breaks a whole pool, and it cannot tell which item was to blame.

    So the items that were under way run again one at a time, and then the rest goes on.
    """
    pending = deque(chunks)
    while pending:
        lost = yield from _until_broken(work, items, pending, workers, workers * _CHUNKS_AHEAD)
        suspects = deque(range(index, index + 1) for index in lost)
        while suspects:
            for culprit in (yield from _until_broken(work, items, suspects, 1, 1)):
                yield culprit, None


def _until_broken(
    work: Callable[[Item], Answer],
    items: Sequence[Item],
    pending: deque[range],
    workers: int,
    window: int,
) -> Generator[tuple[int, Answer], None, list[int]]:
    """Work through `pending` in order. If a worker dies, return the items that were under way."""
    # Or a worker's collector would touch, and so copy, every page that it inherits.
    gc.freeze()
    strangers = multiprocessing.active_children()
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context(_START_METHOD), _start_worker)
    running: deque[tuple[range, Future[list[Answer]]]] = deque()
    try:
        while pending or running:
            while pending and len(running) < window:
                chunk = pending[0]
                running.append((chunk, pool.submit(run_chunk, work, [items[i] for i in chunk])))
                pending.popleft()
            chunk, future = running[0]
            yield from zip(chunk, future.result(), strict=True)
            running.popleft()
    except BrokenProcessPool:
        pass
    except BaseException:
        for worker in multiprocessing.active_children():
            if worker not in strangers:
                worker.terminate()
        # Without waiting: the pool may be stuck on half an answer.
        pool.shutdown(wait=False)
        raise
    pool.shutdown()
    return [index for chunk, _ in running for index in chunk]


def _start_worker() -> None:
    # Ctrl-C reaches the parent too, which then ends its workers. A compiler that a worker has
    # started must still hear it, and would inherit SIG_IGN.
    signal.signal(signal.SIGINT, lambda *_: None)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
