"""SIGTERM and SIGHUP leave no process and no temporary file."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from select import select

import pytest
from support.command import COMMAND
from support.example import MODULE
from support.studio import lay_out

from shadir.sources.tools import start_process

# A compiler that is a script. It and its child hold the pipe `alive` open for as long as they live.
STUCK = """#!/bin/sh
[ "$1" = --version ] && exit
exec 3> "$ALIVE"
sleep 600 &
echo started >&3
wait
"""


@pytest.fixture(autouse=True)
def with_stuck_compilers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lay_out({"in/a.frag": "text", "a.spvasm": "text", "a.spv": MODULE})
    lay_out({"shaders.toml": "[[shader]]\nsources = 'in/a.frag'"})
    for name in ("bin/glslang", "bin/spirv-as"):
        lay_out({name: STUCK})
        Path(name).chmod(0o755)
    Path("temporary").mkdir()
    os.mkfifo("alive")
    monkeypatch.setenv("ALIVE", str(tmp_path / "alive"))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)


def stopped(command, numbers, hangup=signal.SIG_DFL):
    """Send the signals once the compiler runs, and wait for it to end. Gives the status."""
    before = signal.signal(signal.SIGHUP, hangup)
    process = subprocess.Popen(command, stderr=subprocess.PIPE)
    signal.signal(signal.SIGHUP, before)
    with Path("alive").open() as alive:
        assert alive.readline() == "started\n"
        for number in numbers:
            process.send_signal(number)
        assert process.communicate(timeout=60)[1] == b"shadir: interrupted\n"
        assert select([alive], [], [], 60)[0], "the compiler lives on"
        assert alive.read() == ""
    assert list(Path("temporary").iterdir()) == []
    return process.returncode


@pytest.mark.parametrize(
    ("words", "number"),
    [
        ("opt in/a.frag -o b.spv", signal.SIGTERM),
        ("opt in -o out -j2 --timeout 600", signal.SIGTERM),
        ("print a.spvasm", signal.SIGHUP),
        ("explain in/a.frag -o a.html", signal.SIGTERM),
        ("build shaders.toml", signal.SIGHUP),
        ("reduce a.spv --test glslang", signal.SIGTERM),
    ],
)
def test_a_command_cleans_up_and_dies_of_the_signal(words, number):
    assert stopped([*COMMAND, *words.split()], [number]) == -number


def test_an_ignored_hangup_stays_ignored():
    numbers = [signal.SIGHUP, signal.SIGTERM]
    assert stopped([*COMMAND, "print", "in/a.frag"], numbers, signal.SIG_IGN) == -signal.SIGTERM


def test_the_library_leaves_termination_to_its_host():
    host = "import shadir; shadir.load('in/a.frag')"
    lay_out({"bin/glslang": '#!/bin/sh\nkill "$PPID"'})
    done = subprocess.run([sys.executable, "-c", host], capture_output=True)
    assert (done.returncode, done.stderr) == (-signal.SIGTERM, b"")


def test_a_signal_just_as_a_process_starts_still_ends_it(monkeypatch):
    started, popen = [], subprocess.Popen

    def start_and_interrupt(*arguments, **options):
        started.append(popen(*arguments, **options))
        signal.raise_signal(signal.SIGINT)
        return started[0]

    monkeypatch.setattr(subprocess, "Popen", start_and_interrupt)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), ExitStack() as stack:
            start_process(stack, ["sleep", "600"], False)
    finally:
        signal.signal(signal.SIGINT, before)
    assert started[0].returncode == -signal.SIGKILL
