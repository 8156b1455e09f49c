import os
import pty
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support import example, judges
from support.command import COMMAND, offer_pass, shadir
from support.example import MODULE

from shadir import optimize

SOURCE = example.SOURCE.read_bytes()
NOTE = ".shadir-outputs"


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def lay_out(root, files):
    for name, content in files.items():
        Path(root, name).parent.mkdir(parents=True, exist_ok=True)
        Path(root, name).write_bytes(content)


def contents(root):
    files = [path for path in Path(root).rglob("*") if path.is_file() and path.name != NOTE]
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in files}


def optimised(*names):
    return dict.fromkeys(names, optimize(MODULE))


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_folder_is_mirrored(jobs):
    names = ["a.spv", "B.SPV", "any name.bin", "b.frag", "sub/deep/é.spv", "sub/-x"]
    lay_out("in", dict.fromkeys(names, MODULE))
    done = shadir("opt", "in/", "-o", "out/here", "-j", jobs)
    assert (done.returncode, done.stdout) == (0, "")
    assert contents("out/here") == optimised(*names)
    sizes = f"{6 * len(MODULE):,} bytes in, {6 * len(optimize(MODULE)):,} out"
    assert re.fullmatch(rf"6 modules in [\d.]+ s: {sizes}\n", done.stderr)


def test_what_does_not_count():
    left_out = {"a.frag": SOURCE, "common.glsl": b"float x;", "notes.txt": b"", "._a.spv": b"junk"}
    lay_out("in", {"a.frag.spv": MODULE, ".git/object": MODULE, **left_out})
    os.mkfifo("in/pipe.spv")
    Path("in/cycle").symlink_to(".")
    done = shadir("opt", "in", "-o", "out")
    assert (done.returncode, contents("out")) == (0, optimised("a.frag.spv"))
    assert done.stderr.splitlines()[1:] == [
        "1 source left out in favour of the matching .spv",
        "4 other files left out",
    ]


def test_sources_are_compiled():
    judges.require("glslang")
    lay_out("in", {"a.frag": SOURCE, "a.frag.glsl": SOURCE, "b.glsl": SOURCE})
    assert shadir("opt", "in", "-o", "out").returncode == 0
    assert sorted(contents("out")) == ["a.frag.glsl.spv", "a.frag.spv"]
    assert shadir("opt", "in", "-o", "out", "--stage", "frag").returncode == 0
    judges.validate(contents("out")["b.glsl.spv"])


@pytest.mark.parametrize("jobs", [1, 2])
def test_bad_files_stop_no_other(jobs):
    bad = {"b.spv": b"", "c.spv": MODULE[:50], "d.bin": MODULE[:-4]}
    lay_out("in", {"a.spv": MODULE, **bad, "f/g.spv": MODULE, "z.spv": MODULE})
    Path("in/e.spv").symlink_to("nowhere")
    lay_out("out", {"c.spv": b"precious", "f": b"in the way"})
    done = shadir("opt", "in", "-o", "out", "-j", jobs)
    assert done.returncode == 2
    assert contents("out") == optimised("a.spv", "z.spv") | {
        "c.spv": b"precious",
        "f": b"in the way",
    }
    failed = [f"in/{name}" for name in [*bad, "e.spv", "f/g.spv"]]
    lines = done.stderr.splitlines()
    assert [line.split(": ")[1] for line in lines[:5]] == failed
    assert lines[6:] == ["5 failed:", *[f"  {name}" for name in failed]]


def test_a_dead_worker_stops_no_other(monkeypatch):
    def die(shader):
        return len(shader.functions) == 1 and os.kill(os.getpid(), signal.SIGKILL)

    # Forked workers inherit the pass.
    offer_pass(monkeypatch, "die", die)
    good = {f"{index}.spv": MODULE for index in range(9)}
    lay_out("in", good | {"4-fatal.spv": optimize(MODULE, passes="inline-functions")})
    done = shadir("opt", "in", "-o", "out", "-j", 2, "--passes", "die")
    assert (done.returncode, sorted(contents("out"))) == (70, sorted(good))
    assert done.stderr.startswith("shadir: in/4-fatal.spv: the process that worked on it died\n")


def test_out_may_be_in():
    lay_out("in", {"a.spv": MODULE, "sub/b.spv": MODULE, "notes.txt": b"notes"})
    assert shadir("opt", "in", "-o", "in").returncode == 0
    assert contents("in") == optimised("a.spv", "sub/b.spv") | {"notes.txt": b"notes"}


def test_out_inside_in_is_not_taken_for_input():
    lay_out("in", {"a.spv": MODULE})
    for _ in range(2):
        assert shadir("opt", "in", "-o", "./in/out").returncode == 0
    assert contents("in") == {"a.spv": MODULE} | optimised("out/a.spv")


def test_in_inside_out_may_not_overwrite_an_input():
    lay_out("out/in", {"a.spv": MODULE})
    assert shadir("opt", "out/in", "-o", "out").returncode == 0
    lay_out("out/in", {"in/a.spv": MODULE})
    assert "would land inside IN" in shadir("opt", "out/in", "-o", "out").stderr
    assert Path("out/in/a.spv").read_bytes() == MODULE


def test_a_folder_without_shaders_or_a_file_for_out():
    lay_out("in", {"notes.txt": b""})
    assert shadir("opt", "in", "-o", "out").stderr.endswith("there is no shader in this folder\n")
    assert shadir("opt", "in", "-o", "in/notes.txt").stderr.endswith("OUT must be one too\n")


def test_workers_report_timings_traces_and_warnings():
    lay_out("in", {"a.spv": MODULE, "b.spv": MODULE, "c.spv": example.FROM_THE_FUTURE})
    flags = ["--passes=cse", "--print-after=cse", "--time-passes"]
    said = shadir("opt", "in", "-o", "out", "-j2", *flags).stderr
    assert re.findall(r"^// (in/.*)\n// after cse$", said, re.M) == ["in/a.spv", "in/b.spv"]
    assert re.search(r" 2 +2  cse$", said, re.M)
    assert "in/c.spv: the passes cannot run on it" in said
    assert "warning: in/c.spv: copied unchanged" in shadir("opt", "in", "-o", "out", "-j2").stderr


def test_a_terminal_gets_a_progress_bar():
    lay_out("in", {"a.spv": MODULE, "b.spv": MODULE})
    screen, terminal = pty.openpty()
    words = [*COMMAND, "opt", "in", "-o", "out", "-j2"]
    subprocess.run(words, stderr=terminal, env=os.environ | {"TERM": "xterm"}, check=True)
    shown = b""
    while b"2 modules" not in shown:
        shown += os.read(screen, 65536)
    os.close(screen)
    os.close(terminal)
    assert b"optimising" in shown
    assert b"2/2" in shown


@pytest.mark.parametrize(
    ("send", "number", "status", "message"),
    [
        (os.killpg, signal.SIGINT, 130, b"shadir: interrupted\n"),
        (os.kill, signal.SIGINT, 130, b"shadir: interrupted\n"),
        (os.kill, signal.SIGKILL, -signal.SIGKILL, b""),
    ],
)
def test_an_interruption_leaves_no_worker_and_no_partial_file(send, number, status, message):
    lay_out("in", {f"{index:04}.spv": MODULE for index in range(600)})
    process = subprocess.Popen(
        [*COMMAND, "opt", "in", "-o", "out", "-j2"],
        stderr=subprocess.PIPE,
        start_new_session=True,
    )
    while not Path("out/0000.spv").exists() and process.poll() is None:
        time.sleep(0.005)
    send(process.pid, number)
    # Workers hold the pipe too, so its end shows that they are gone.
    assert process.communicate(timeout=60)[1] == message
    assert process.returncode == status
    written = contents("out")
    if number == signal.SIGKILL:
        written = {name: data for name, data in written.items() if name.endswith(".spv")}
    assert written == optimised(*[f"{index:04}.spv" for index in range(len(written))])
