import os
import signal

import pytest

from shadir.batch.pool import WEIGHT_OF_A_WORKER, run_all


def double_or_die(number):
    if number < 0:
        os.kill(os.getpid(), signal.SIGKILL)
    return 2 * number


def process_id(_):
    return os.getpid()


@pytest.mark.parametrize("workers", [None, 1, 3])
def test_answers_come_in_order(workers):
    weights = [number % 7 * 50_000 for number in range(200)]
    answers = list(run_all(double_or_die, range(200), weights, workers))
    assert answers == [(number, 2 * number) for number in range(200)]


def test_only_much_work_gets_processes(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1}, raising=False)

    def processes(weight):
        return {answer for _, answer in run_all(process_id, range(4), [weight] * 4, None)}

    assert processes(1000) == {os.getpid()}
    assert os.getpid() not in processes(WEIGHT_OF_A_WORKER)


def test_only_the_items_that_kill_their_process_fail():
    fatal = {0, 31, 32, 99}
    items = [-1 if index in fatal else index for index in range(100)]
    answers = sorted(run_all(double_or_die, items, [90_000] * 100, 2))
    assert answers == [(index, None if index in fatal else 2 * index) for index in range(100)]
