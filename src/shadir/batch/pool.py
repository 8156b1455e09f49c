"""Running one function on many items, on all cores when that pays."""

from __future__ import annotations

import gc
import os
from collections.abc import Callable, Generator, Sequence
from typing import Final, TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")

# Weights count bytes of SPIR-V to optimise. A worker with less than this saves no time.
WEIGHT_OF_A_WORKER: Final = 400_000
# Checking a module takes about this long, whatever its size.
WEIGHT_OF_A_CHECK: Final = 100_000
# A chunk of this weight dwarfs the cost of sending it, and still lets a progress bar move.
_WEIGHT_OF_A_CHUNK: Final = 200_000
_CHUNKS_FOR_A_WORKER: Final = 4
# What an item costs however small it is.
_WEIGHT_OF_AN_ITEM: Final = 500


def run_all(
    work: Callable[[Item], Answer],
    items: Sequence[Item],
    weights: Sequence[int],
    workers: int | None,
) -> Generator[tuple[int, Answer | None], None, None]:
    """Yield each item's index and answer, or `None` for an item that killed its process.

    `workers` is a number of processes, or `None` for as many as there are cores and work for.
    With one, all happens in this process. `work`, the items and the answers must pickle. Close the
    generator to stop early.
    """
    total = sum(weights) + _WEIGHT_OF_AN_ITEM * len(items)
    workers = min(workers or min(_cores(), total // WEIGHT_OF_A_WORKER), len(items))
    if workers <= 1:
        for index, item in enumerate(items):
            yield index, run_chunk(work, [item])[0]
        return

    from shadir.batch.processes import run_in_processes

    limit = min(_WEIGHT_OF_A_CHUNK, total // (workers * _CHUNKS_FOR_A_WORKER))
    yield from run_in_processes(work, items, _chunks(weights, limit), workers)


def run_chunk(work: Callable[[Item], Answer], items: list[Item]) -> list[Answer]:
    """A module's IR is one big cycle. Freeing it while it is young and in cache costs least."""
    answers = []
    for item in items:
        answers.append(work(item))
        gc.collect(0)
    return answers


def _chunks(weights: Sequence[int], limit: int) -> list[range]:
    chunks = []
    start = load = 0
    for end, weight in enumerate(weights, 1):
        load += weight + _WEIGHT_OF_AN_ITEM
        if load >= limit or end == len(weights):
            chunks.append(range(start, end))
            start, load = end, 0
    return chunks


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
