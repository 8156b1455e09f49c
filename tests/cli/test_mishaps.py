"""A full disk, a folder that may not be written, closed streams, Ctrl-C, and faults of our own."""

import _thread
import errno
import operator
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from functools import partial
from types import SimpleNamespace

import pytest
from support import example, judges
from support.command import COMMAND, offer_pass, shadir, shadir_opt, shadir_process

from shadir import load
from shadir.cli import print as print_command
from shadir.cli.bug_report import IN_GENERAL
from shadir.ir import types

SHADER = """%out = var Output f32x4 [Location(0)]
    entry Fragment @main [OriginUpperLeft]
    func @main() { store %out, 1.0 }"""
VERTEX = "entry Vertex @main; func @main() {}"
WRITERS = [
    "opt a.sir -o out/a.spv",
    "opt . -o out",
    "link v.sir a.sir -o out",
    "build shaders.toml -o out --no-cache",
    "check a.sir b.sir --save out",
    "reduce a.sir --test true -o out/a.spv",
    "explain a.sir -o out/a.html",
    "run a.sir --size 2x2 -o out/a.png",
]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name in ["out", ".temporary"]:
        (tmp_path / name).mkdir()
    (tmp_path / "a.sir").write_text(SHADER)
    (tmp_path / "b.sir").write_text(SHADER.replace("1.0", "2.0"))
    (tmp_path / "v.sir").write_text(VERTEX)
    (tmp_path / "shaders.toml").write_text('[[shader]]\nsources = ["a.sir"]')
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / ".temporary"))
    return tmp_path


def fail_halfway(mishap):
    def write(descriptor, data):
        os.write(descriptor, data[:9])
        raise mishap

    return {"write": write}


def refuse_new_files(mishap):
    def refuse(*_):
        raise mishap

    return {"open": refuse}


@pytest.mark.parametrize("command", WRITERS)
@pytest.mark.parametrize(
    ("arrange", "mishap", "status", "said"),
    [
        (fail_halfway, OSError(errno.ENOSPC, "No space"), 2, ": No space\n"),
        (refuse_new_files, OSError(errno.EROFS, "Read-only"), 2, ": Read-only\n"),
        (fail_halfway, KeyboardInterrupt(), 130, "shadir: interrupted\n"),
    ],
    ids=["full", "read-only", "interrupted"],
)
def test_a_failed_write_leaves_nothing(folder, monkeypatch, command, arrange, mishap, status, said):
    before = set(folder.rglob("*"))
    monkeypatch.setattr("shadir.files.os", SimpleNamespace(**vars(os) | arrange(mishap)))
    done = shadir(*command.split())
    assert done.returncode == status
    assert said in done.stderr
    assert set(folder.rglob("*")) == before


def test_glslang_on_a_full_disk(folder, monkeypatch):
    limited = f'trap "" XFSZ; ulimit -f 1; exec {shlex.quote(judges.require("glslang"))} "$@"'
    (folder / "glslang").write_text(f"#!/bin/sh\n{limited}")
    (folder / "glslang").chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))
    done = shadir("print", example.SOURCE)
    assert (done.returncode, done.stderr.endswith("is the disk full?\n")) == (2, True)


def test_an_interruption_during_long_arithmetic(folder, monkeypatch):
    # No Python code runs between the signal and the product of the two lengths.
    multiply = partial(types.ArrayType, types.array(types.U32, 1 << 40), 1 << 40, 0, None)
    steps = map(list, [map(operator.call, [_thread.interrupt_main, multiply])])
    offer_pass(monkeypatch, "stop", partial(next, steps))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    limit = sys.getrecursionlimit()
    done = shadir("opt", "--passes", "stop", "a.sir", "-o", "out/a.spv")
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    assert sys.getrecursionlimit() == limit
    assert (done.returncode, done.stderr) == (130, "shadir: interrupted\n")


def test_help_into_a_closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    done = shadir_process("--help", stdout=writer, PYTHONUNBUFFERED="")
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("--version >/dev/full", 2, "shadir: No space left on device\n"),
        ("--version >&-", 2, "shadir: Bad file descriptor\n"),
        ("optimise 2>/dev/full", 2, ""),
        ("--version >/dev/null 2>&- <&-", 0, ""),
    ],
)
def test_streams_that_fail(line, status, said):
    done = subprocess.run(["sh", "-c", f"{shlex.join(COMMAND)} {line}"], capture_output=True)
    assert (done.returncode, done.stderr.decode()) == (status, said)


def test_the_advice_after_a_fault_shrinks_the_shader(folder, monkeypatch):
    def crash(shader):
        return any(1 / 0 for function in shader.functions if len(function.instructions()) > 3)

    def run_test(command, **_):
        words = shlex.split(command.removesuffix("; test $? = 70"))
        return start(["true" if shadir(*words[1:]).returncode == 70 else "false"])

    offer_pass(monkeypatch, "crash", crash)
    shutil.copy(example.PATH, "it's big.spv")
    done = shadir("opt", "--passes", "crash, dce", "it's big.spv", "-o", "out.spv")
    assert done.returncode == 70
    # In this process, which alone has the pass.
    start = subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", run_test)
    advised = shlex.split(done.stderr.partition("for a report: shadir ")[2])
    assert shadir(*advised).returncode == 0
    (function,) = load("it's big.reduced.spv").ir.functions
    assert len(function.instructions()) == 4
    assert not (folder / "out.spv").exists()


def test_a_fault_in_any_command_is_an_internal_error(monkeypatch):
    monkeypatch.setattr(print_command, "run", lambda arguments: [][0])
    done = shadir("print", "a.frag", "-DA=1")
    assert (done.returncode, done.stderr.splitlines()) == (
        70,
        [
            "shadir: internal error: IndexError: list index out of range",
            "shadir: to shrink the shader for a report: shadir reduce a.frag -DA=1"
            " --test 'shadir print {} -DA=1; test $? = 70'",
        ],
    )


def test_a_command_of_several_inputs_gets_general_advice(monkeypatch):
    monkeypatch.setattr("shadir.cli.run.run", lambda arguments: [][0])
    done = shadir("run", "a.frag", "--input", "0=1")
    assert (done.returncode, done.stderr.splitlines()[1]) == (70, f"shadir: {IN_GENERAL}")


def test_a_fault_in_shadir_opt(monkeypatch):
    monkeypatch.setattr("shadir.cli.spirv_opt.optimizing.optimize", lambda *_: [][0])
    done = shadir_opt("-O", example.PATH, "-o", os.devnull)
    assert done.returncode == 1
    assert "internal error: IndexError" in done.stderr
    assert "`shadir reduce`" in done.stderr
