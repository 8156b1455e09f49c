"""A process pool that survives workers which crash or hang.

Each worker has a pipe of its own. In the standard library's pools they share one, so a worker that
is killed halfway through an answer blocks the rest, and none can be ended alone.
"""

from __future__ import annotations

import gc
import multiprocessing
import os
import shutil
import signal
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from time import monotonic
from typing import Final, Generic

from shadir import interrupts
from shadir.batch.answers import Answer, Item, WorkerLost, answer_to
from shadir.sources.tools import kill_group

# Chunks under way for each worker: enough to stay busy behind a slow one, and a bound on memory.
_CHUNKS_AHEAD: Final = 8
# A worker that has been silent for this long reports after its next item.
_REPORT_SECONDS: Final = 0.25
# The longest that `wait` can be asked for everywhere.
_LONGEST_WAIT: Final = 3600.0
# Windows waits on at most 63 handles, some of which Python needs. More are polled in turn.
_MOST_HANDLES: Final = 60
_POLL_SECONDS: Final = 0.005


class _Chunk(Generic[Item, Answer]):
    """Items, and the answers to the first of them.

    A worker that is lost cannot say which item was to blame, if any was. So the items that it had
    not answered, up to the index `suspects`, run again one at a time.
    """

    def __init__(self, items: list[Item]) -> None:
        self.items = items
        self.answers: list[Answer | WorkerLost] = []
        self.suspects = 0
        self.sent = 0

    def is_done(self) -> bool:
        return len(self.answers) == len(self.items)

    def next_items(self) -> list[Item]:
        start = len(self.answers)
        self.sent = start + 1 if start < self.suspects else len(self.items)
        return self.items[start : self.sent]

    def lose(self, cause: WorkerLost) -> None:
        if len(self.answers) < self.suspects:
            self.answers.append(cause)
        else:
            self.suspects = self.sent


class _Worker:
    def __init__(self, work: Callable[[Item], Answer], may_fork: bool) -> None:
        # A forked worker has nothing to import. Only on Linux is forking safe.
        forks = may_fork and sys.platform == "linux"
        context = (
            multiprocessing.get_context("fork") if forks else multiprocessing.get_context("spawn")
        )
        if forks:
            # Or the worker's collector would touch, and so copy, every page that it inherits.
            gc.freeze()
        # Its temporary files go here, where they can be found however it ends.
        self._scratch = tempfile.TemporaryDirectory(prefix="shadir-", ignore_cleanup_errors=True)
        self.pipe, far_end = context.Pipe()
        arguments = (work, far_end, self._scratch.name, not forks)
        self._process = context.Process(target=_serve, args=arguments, daemon=True)
        with far_end:
            self._process.start()
        if not forks:
            # Its imports must not count against its first item.
            with suppress(EOFError, OSError):
                self.pipe.recv()
        self.last_reply = monotonic()

    def is_dead(self) -> bool:
        return not self._process.is_alive()

    def end(self) -> None:
        assert self._process.pid is not None
        # With any compiler that it had started. Windows finds those only while it lives.
        if sys.platform != "win32" or not self.is_dead():
            kill_group(self._process.pid)
        # It may have no group yet.
        self._process.kill()
        self._process.join()
        self._process.close()
        self.pipe.close()
        self._scratch.cleanup()


class Pool(Generic[Item, Answer]):
    """Up to `size` processes, started as they are needed. An item may take `timeout` seconds.

    A process that has threads may not fork.
    """

    def __init__(
        self, work: Callable[[Item], Answer], size: int, timeout: float, may_fork: bool = True
    ) -> None:
        self.timeout = timeout
        self._work, self._size, self._may_fork = work, size, may_fork
        self._idle: list[_Worker] = []
        self._busy: dict[_Worker, _Chunk[Item, Answer]] = {}
        self._waiting: deque[_Chunk[Item, Answer]] = deque()

    def run(
        self, chunks: Iterable[list[Item]]
    ) -> Generator[tuple[Item, Answer | WorkerLost], None, None]:
        """Each item with its answer, in order. Chunks are drawn only as there is room for them."""
        source = iter(chunks)
        window: deque[_Chunk[Item, Answer]] = deque()
        while True:
            while len(window) < self._size * _CHUNKS_AHEAD and (items := next(source, None)):
                window.append(_Chunk(items))
                self._waiting.append(window[-1])
                self._dispatch()
            if not window:
                return
            # Idle workers are served first, so that they work while the answers are used.
            self._poll(wait_for_one=not window[0].is_done())
            self._dispatch()
            if window[0].is_done():
                chunk = window.popleft()
                yield from zip(chunk.items, chunk.answers, strict=True)

    def close(self) -> None:
        for worker in [*self._idle, *self._busy]:
            worker.end()
        self._idle, self._busy, self._waiting = [], {}, deque()

    def _dispatch(self) -> None:
        while self._waiting and len(self._busy) < self._size:
            worker = self._free_worker()
            chunk = self._busy[worker] = self._waiting.popleft()
            # If it is dead, polling will find out.
            with suppress(ConnectionError):
                worker.pipe.send(chunk.next_items())
            worker.last_reply = monotonic()

    def _free_worker(self) -> _Worker:
        while self._idle:
            worker = self._idle.pop()
            # One that died while idle must not count against an item.
            if not worker.is_dead():
                return worker
            worker.end()
        return _Worker(self._work, self._may_fork)

    def _poll(self, wait_for_one: bool) -> None:
        if not self._busy:
            return
        allowed = self.timeout + _REPORT_SECONDS
        left = min(worker.last_reply for worker in self._busy) + allowed - monotonic()
        seconds = min(left, _LONGEST_WAIT) if wait_for_one else 0
        ready = _readable([worker.pipe for worker in self._busy], seconds)
        now = monotonic()
        for worker in list(self._busy):
            if worker.pipe in ready:
                self._receive(worker)
            elif now - worker.last_reply > allowed:
                self._lose(
                    worker, WorkerLost(f"it was stopped after {self.timeout:g} s; see --timeout")
                )

    def _receive(self, worker: _Worker) -> None:
        chunk = self._busy[worker]
        try:
            report = worker.pipe.recv()
        except (EOFError, OSError):
            self._lose(worker, WorkerLost("the process that worked on it died"))
            return
        if isinstance(report, Exception):
            raise report
        worker.last_reply = monotonic()
        chunk.answers += report
        if len(chunk.answers) == chunk.sent:
            self._release(worker)
            self._idle.append(worker)

    def _lose(self, worker: _Worker, cause: WorkerLost) -> None:
        self._busy[worker].lose(cause)
        self._release(worker)
        worker.end()

    def _release(self, worker: _Worker) -> None:
        chunk = self._busy.pop(worker)
        if not chunk.is_done():
            self._waiting.appendleft(chunk)


def _readable(pipes: list[Connection], seconds: float) -> list[object]:
    """It may come back early with none."""
    if sys.platform != "win32" or len(pipes) <= _MOST_HANDLES:
        return [*wait(pipes, seconds)]
    batches = [pipes[at : at + _MOST_HANDLES] for at in range(0, len(pipes), _MOST_HANDLES)]
    return [pipe for batch in batches for pipe in wait(batch, min(seconds, _POLL_SECONDS))]


def _serve(
    work: Callable[[Item], Answer], pipe: Connection, scratch: str, signals_ready: bool
) -> None:
    interrupts.release_termination()
    if sys.platform != "win32":
        # In a group of its own it does not get Ctrl-C, and can be ended with all that it starts.
        os.setpgid(0, 0)
    else:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    tempfile.tempdir = scratch
    threading.Thread(target=_end_with_parent, args=[scratch], daemon=True).start()
    with suppress(EOFError, ConnectionError):
        if signals_ready:
            pipe.send(None)
        while True:
            items = pipe.recv()
            try:
                _answer(work, items, pipe)
            except Exception as error:
                pipe.send(error)
    _end_with_parent(scratch)


def _answer(work: Callable[[Item], Answer], items: list[Item], pipe: Connection) -> None:
    answers, due = [], monotonic() + _REPORT_SECONDS
    for item in items:
        answers.append(answer_to(work, item))
        # A worker ends by being killed, which would lose what a user's pass has printed.
        print(end="", flush=True)
        if monotonic() > due:
            pipe.send(answers)
            answers, due = [], monotonic() + _REPORT_SECONDS
    if answers:
        pipe.send(answers)


def _end_with_parent(scratch: str) -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    # Moved first, so that the work that is still under way can add nothing to it.
    with suppress(OSError):
        os.rename(scratch, f"{scratch}-gone")
        shutil.rmtree(f"{scratch}-gone")
    if sys.platform != "win32":
        os.killpg(0, signal.SIGKILL)
    os._exit(1)
