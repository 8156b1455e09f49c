"""Running the `shadir` command from a test."""

import contextlib
import io
import os
import subprocess
import sys

from shadir.cli.main import main
from shadir.passes import GROUPS, Group, Pass

COMMAND = [sys.executable, "-m", "shadir"]


def shadir(*words):
    """Run it in this process, which is quick. The result has `returncode`, `stdout`, `stderr`."""
    return _in_process(main, words)


def _in_process(main, words):
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main([str(word) for word in words])
    said = [stream.buffer.getvalue().decode() for stream in (out, err)]
    return subprocess.CompletedProcess(words, status, *said)


def shadir_process(*words, stdin=b"", stdout=subprocess.PIPE, **env):
    """Run it as a user does. Its output comes as bytes."""
    return subprocess.run(
        [*COMMAND, *words],
        input=stdin,
        stdout=stdout,
        stderr=subprocess.PIPE,
        env=os.environ | env,
        timeout=120,
    )


def offer_pass(monkeypatch, name, run):
    """Let a pass list name a module pass of the test's own."""
    monkeypatch.setitem(GROUPS, name, Group(name, "", [Pass(name, "module", run, "")]))


def shadir_opt(*words):
    """Run `shadir-opt` in this process, as `shadir` above."""
    from shadir.cli.spirv_opt.main import main

    return _in_process(main, words)


def shadir_glslc(*words):
    """Run `shadir-glslc` in this process, as `shadir` above."""
    from shadir.cli.glslc.main import main

    return _in_process(main, words)
