"""What comes back for an item of work, from this process or from a worker."""

import gc
from collections.abc import Callable
from typing import TypeVar

from shadir.errors import InternalError

Item = TypeVar("Item")
Answer = TypeVar("Answer")


class WorkerLost(InternalError):
    """In place of an answer: the item killed its process, or took too long."""


def answer_to(work: Callable[[Item], Answer], item: Item) -> Answer:
    """A module's IR is one big cycle. Freeing it while it is young and in cache costs least."""
    answer = work(item)
    gc.collect(0)
    return answer
