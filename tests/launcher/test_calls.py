"""A call through the worker gives what a plain run gives."""

import fcntl
import os
import subprocess
from pathlib import Path

import pytest
from support import judges
from support.command import shadir_opt
from support.example import FROM_THE_FUTURE, MODULE, SOURCE
from support.launcher import compile_launcher, wait_for_end

from shadir.cli.glslc.main import main
from shadir.cli.worker.protocol import DESCRIPTOR_LIMIT


def test_the_bytes_messages_and_status_are_those_of_a_plain_run(install):
    Path("in.spv").write_bytes(MODULE)
    Path("future.spv").write_bytes(FROM_THE_FUTURE)
    Path("short.spv").write_bytes(MODULE[:200])
    calls = ["-O in.spv", "-Os --strip-debug in.spv", "-O --loop-peeling in.spv", "in.spv"]
    calls += ["-O future.spv", "-O short.spv", "absent.spv", "--ccpp", "--version", "-O in.spv"]
    for index, call in enumerate(calls):
        plain, served = Path(f"plain{index}.spv"), Path(f"served{index}.spv")
        done = shadir_opt(*call.split(), "-o", plain)
        wanted = (done.returncode, done.stdout.encode(), done.stderr.encode())
        assert install.run(*call.split(), "-o", served) == wanted
        assert served.read_bytes() == plain.read_bytes() if plain.exists() else not served.exists()
    assert install.run("-O", "-o", "-", given=MODULE) == (0, Path("plain0.spv").read_bytes(), b"")
    assert len(install.workers()) == 1


def test_glslc_finds_its_compiler_anew_in_each_call(install):
    judges.require("glslang")
    install.program = install.program.with_name("shadir-glslc")
    compile_launcher(install.program)
    assert main(["-O", str(SOURCE), "-o", "plain.spv"]) == 0
    assert install.run("-O", SOURCE, "-o", "-") == (0, Path("plain.spv").read_bytes(), b"")
    status, _, messages = install.run("-O", SOURCE, env={"PATH": "/nowhere"})
    assert (status, b"not on PATH" in messages) == (1, True)
    assert len(install.workers()) == 1


def test_each_call_has_its_own_folder_environment_and_umask(probe):
    report = "print(os.getcwd(), os.getenv('A'), os.getenv('B'), oct(os.umask(0o77)))"
    litter = "os.environ['B'] = 'left'; os.chdir('..')"
    for name, env, mask in [("a", {"A": "1"}, 0o22), ("é b", {}, 0o27), ("c", {}, 0o2)]:
        Path(name).mkdir()
        _, output, where = probe.run("where()", report, litter, cwd=name, env=env, umask=mask)
        assert output.decode() == f"{Path(name).resolve()} {env.get('A')} None {oct(mask)}\n"
        assert where.endswith(b"True\n")


def test_odd_and_long_words_arrive_whole(probe):
    words = [b"", b"#\xc3\xa9 '\"", b"#" + b"x" * 100_000, b"#" + b"y" * 100_000]
    echo = "sys.stdout.buffer.write(b'|'.join(map(os.fsencode, words[1:] + [os.environ['A']])))"
    done = probe.run(echo, *words, env={"A": b"\xff=\n"})
    assert done == (0, b"|".join([*words, b"\xff=\n"]), b"")


@pytest.mark.parametrize("is_low", [True, False])
def test_other_descriptors_are_inherited_and_then_let_go(probe, is_low):
    reading, opened = os.pipe()
    writing = fcntl.fcntl(opened, fcntl.F_DUPFD, 0 if is_low else DESCRIPTOR_LIMIT + 20)
    os.close(opened)
    # This call starts the worker.
    assert probe.run("where()", pass_fds=[writing])[2].endswith(b"True\n")
    use = f"open('/dev/fd/{writing}', 'w').write('through')"
    assert probe.run("where()", use, pass_fds=[writing])[2].endswith(b"%r\n" % is_low)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        assert pipe.read() == "through"
    (worker,) = probe.workers()
    assert Path(f"/proc/{worker}/cwd").readlink() == Path("/")


def test_closed_streams_stay_closed(probe):
    def closed(**env):
        command = ["sh", "-c", '"$0" "print(1)" <&- >&-', probe.program]
        done = subprocess.run(command, env=probe.env | env, capture_output=True)
        return done.returncode, done.stderr

    assert closed() == closed(SHADIR_SERVER="0") == (2, b"")
    assert probe.run("print(1)") == (0, b"1\n", b"")
    assert len(probe.workers()) == 1


@pytest.mark.parametrize("statement", ["status = 1", "b'x' * (260 << 20)"])
def test_a_runner_that_has_failed_or_grown_is_replaced(probe, statement):
    wait_for_end(int(probe.run("where()", statement)[2].split()[0]))
    assert probe.run("where()")[2].endswith(b"True\n")
    assert len(probe.workers()) == 1


def test_calls_run_in_parallel(probe):
    calls = [probe.start("where()", "status = int(input())") for _ in range(4)]
    assert len({call.stderr.readline() for call in calls}) == 4
    for status, call in enumerate(calls):
        call.communicate(b"%d\n" % status)
        assert call.returncode == status
    assert len(probe.workers()) == 1
