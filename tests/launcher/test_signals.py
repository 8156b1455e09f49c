"""Signals reach the job, and a call survives the death of its worker."""

import os
import signal
from pathlib import Path

import pytest
from support.launcher import wait_for_end


def process_of(call):
    number, is_served = call.stderr.readline().split()
    assert is_served == b"True"
    return int(number)


def test_a_signal_ends_the_job_and_the_next_call_works(probe):
    statuses = {signal.SIGINT: 130, signal.SIGTERM: -15, signal.SIGHUP: -1, signal.SIGKILL: -9}
    for number, status in statuses.items():
        with probe.start("where()", "input()") as call:
            job = process_of(call)
            call.send_signal(number)
            wait_for_end(job)
            assert call.wait() == status
    assert probe.run("print(1)") == (0, b"1\n", b"")
    assert len(probe.workers()) == 1


def test_an_ignored_signal_stays_ignored(probe):
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    call = probe.start("where()", "print(input())")
    signal.signal(signal.SIGHUP, before)
    process_of(call)
    call.send_signal(signal.SIGHUP)
    assert call.communicate(b"on\n") == (b"on\n", b"")


def killed_after(probe, statement, **options):
    """The status and the streams of a call whose runner is killed after the statement."""
    reading, writing = os.pipe()
    words = [statement, "where()", f"wait_for({reading})", "print('end')"]
    with probe.start(*words, pass_fds=[reading], **options) as call:
        job = process_of(call)
        os.kill(job, signal.SIGKILL)
        wait_for_end(job)
        os.close(reading)
        os.close(writing)
        output, messages = call.communicate()
    return call.returncode, output, messages


def test_a_call_is_repeated_in_its_own_process_if_its_runner_dies(probe):
    Path("in").write_text("given")
    with Path("in").open() as given:
        status, output, messages = killed_after(
            probe, "with open('out', 'w') as out: out.write(input())", stdin=given
        )
    assert (status, output, Path("out").read_text()) == (0, b"end\n", "given")
    assert messages.endswith(b"False\n")


@pytest.mark.parametrize(
    "statement",
    [
        "print('begun', flush=True)",
        "open('in').read(); open('new', 'w').close(); os.replace('new', 'in')",
    ],
)
def test_a_call_that_cannot_be_repeated_fails(probe, statement):
    Path("in").write_text("given")
    status, output, messages = killed_after(probe, statement)
    assert (status, output.count(b"begun"), b"end" in output) == (1, "begun" in statement, False)
    assert b"the worker died in mid-call" in messages


def test_a_killed_supervisor_lets_its_call_finish_and_is_replaced(probe):
    call = probe.start("where()", "print(input())")
    job = process_of(call)
    assert probe.run()[0] == 0  # So that there is surely a spare runner, to notice.
    os.kill(probe.workers()[0], signal.SIGKILL)
    assert probe.run("print(1)") == (0, b"1\n", b"")
    assert call.communicate(b"on\n") == (b"on\n", b"")
    wait_for_end(job)
    assert probe.run("where()")[2].endswith(b"True\n")
    assert len(probe.workers()) == 2
