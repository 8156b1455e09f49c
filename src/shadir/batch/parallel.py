"""A parallel map, which uses worker processes only when there is enough work to pay for them."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from typing import Final

from shadir import interrupts
from shadir.batch.answers import Answer, Item, WorkerLost, answer_to

# Weights count bytes of SPIR-V to optimise. A worker with less than this saves no time.
WEIGHT_OF_A_WORKER: Final = 400_000
# Checking a module takes about this long, whatever its size.
WEIGHT_OF_A_CHECK: Final = 100_000
# A chunk of this weight dwarfs the cost of sending it, and still lets a progress bar move.
WEIGHT_OF_A_CHUNK: Final = 200_000
_CHUNKS_FOR_A_WORKER: Final = 4
# What an item costs however small it is.
WEIGHT_OF_AN_ITEM: Final = 500
# What starting a source's compiler costs.
WEIGHT_OF_A_COMPILER: Final = 200_000
# The seconds after which an item in a worker is taken to hang, unless the user says otherwise.
TIMEOUT: Final = 600


def run_all(
    work: Callable[[Item], Answer],
    items: Sequence[Item],
    weights: Sequence[int],
    workers: int | None,
    timeout: float | None = None,
) -> Generator[tuple[int, Answer | WorkerLost], None, None]:
    """Yield each item's index and answer, in order.

    `workers` is a number of processes, or `None` for as many as there are cores and work for.
    With one, and no `timeout` given, all happens in this process. `work`, the items and the answers
    must pickle. Close the generator to stop early.
    """
    total = sum(weights) + WEIGHT_OF_AN_ITEM * len(items)
    workers = max(1, min(workers or min(cores(), total // WEIGHT_OF_A_WORKER), len(items)))
    if workers == 1 and timeout is None:
        for index, item in enumerate(items):
            yield index, answer_to(work, item)
        return

    from shadir.batch.pool import Pool

    limit = min(WEIGHT_OF_A_CHUNK, total // (workers * _CHUNKS_FOR_A_WORKER))
    with interrupts.cleaning_up(), closing(Pool(work, workers, timeout or TIMEOUT)) as pool:
        for index, (_, answer) in enumerate(pool.run(_chunks(items, weights, limit))):
            yield index, answer


def _chunks(items: Sequence[Item], weights: Sequence[int], limit: int) -> Iterator[list[Item]]:
    start = load = 0
    for end, weight in enumerate(weights, 1):
        load += weight + WEIGHT_OF_AN_ITEM
        if load >= limit or end == len(weights):
            yield list(items[start:end])
            start, load = end, 0


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
