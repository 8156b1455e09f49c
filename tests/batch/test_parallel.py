import itertools
import os
import signal
import subprocess
import tempfile
from contextlib import closing
from multiprocessing.connection import Connection

import pytest

from shadir.batch.parallel import WEIGHT_OF_A_WORKER, run_all
from shadir.batch.pool import Pool

DIED = "the process that worked on it died"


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
    answers = [str(answer) for _, answer in run_all(double_or_die, items, [90_000] * 100, 2)]
    assert answers == [DIED if index in fatal else str(2 * index) for index in range(100)]


def die_once(path):
    if not path.exists():
        path.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return path.name


def test_the_item_of_a_lost_worker_runs_again(tmp_path):
    assert list(run_all(die_once, [tmp_path / "a"], [0], 1, timeout=60)) == [(0, "a")]


def die_while_answering(number):
    if number == 3:

        def send_half(pipe, _):
            os.write(pipe.fileno(), b"\0\1\0\0 and no more")
            os.kill(os.getpid(), signal.SIGKILL)

        Connection.send = send_half
    return number


def test_half_an_answer_blocks_nothing():
    answers = run_all(die_while_answering, range(6), [WEIGHT_OF_A_WORKER] * 6, 2)
    assert [str(answer) for _, answer in answers] == ["0", "1", "2", DIED, "4", "5"]


def hang_in_a_compiler(fifo):
    if fifo is not None:
        with tempfile.TemporaryDirectory(), fifo.open("w") as held:
            subprocess.run(["sleep", "600"], stdout=held)
    return "done"


def test_an_item_that_hangs_fails_alone_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    os.mkfifo(fifo := tmp_path / "fifo")
    reader = os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)
    answers = run_all(hang_in_a_compiler, [None, fifo, None], [0] * 3, 1, timeout=0.5)
    stopped = "it was stopped after 0.5 s; see --timeout"
    assert [str(answer) for _, answer in answers] == ["done", stopped, "done"]
    assert list(tmp_path.iterdir()) == [fifo]
    # It ends once no process holds it.
    os.set_blocking(reader, True)
    assert os.read(reader, 1) == b""
    os.close(reader)


def test_an_exception_reaches_the_caller():
    with pytest.raises(ValueError, match="'x'"):
        list(run_all(int, ["1", "x"], [0, 0], 2))


def test_chunks_are_drawn_only_as_there_is_room():
    numbers = itertools.count()
    with closing(Pool(double_or_die, 2, 60)) as pool:
        answers = pool.run([number] for number in numbers)
        assert list(itertools.islice(answers, 50)) == [(each, 2 * each) for each in range(50)]
    assert next(numbers) < 70
