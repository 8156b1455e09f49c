"""Which worker serves a call, if any, and for how long."""

import os
import socket
import stat
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.launcher import PATIENCE, wait_for_end

# No account has it.
STRANGER = 61_234


def is_served(probe, **options):
    status, _, where = probe.run("where()", **options)
    assert status == 0, where
    return where.endswith(b"True\n")


def test_an_idle_worker_exits_and_leaves_nothing(probe):
    where = probe.run("where()", env={"SHADIR_SERVER_IDLE": "0"})[2]
    for process in [*probe.workers(), int(where.split()[0])]:
        wait_for_end(process)
    assert len(probe.workers()) == 1
    assert list(probe.sockets.iterdir()) == []


def test_the_worker_can_be_turned_off(probe):
    assert not is_served(probe, env={"SHADIR_SERVER": "0"})
    assert not probe.sockets.exists()


def test_a_worker_that_cannot_start_is_done_without(probe):
    probe.script.write_text(probe.script.read_text().replace("echo $$", "exit 1; :"))
    assert not is_served(probe)


def test_a_launcher_without_its_install_says_so(probe):
    probe.script.unlink()
    status, _, messages = probe.run(env={"PATH": str(probe.program.parent)})
    assert status == 1
    assert b"cannot run shadir-worker" in messages


def test_edited_code_never_meets_an_old_worker(probe):
    assert is_served(probe)
    with Path("lib/shadir_probe.py").open("a") as source:
        source.write("EDITED = 'edited'\n")
    assert probe.run("print(EDITED)") == (0, b"edited\n", b"")
    wait_for_end(probe.workers()[0])
    assert is_served(probe)


def test_a_new_install_or_other_settings_get_a_new_worker(probe):
    assert is_served(probe)
    probe.script.write_text(probe.script.read_text())
    assert is_served(probe)
    assert (
        probe.run("print(sys.stdout.encoding)", env={"PYTHONIOENCODING": "ascii"})[1] == b"ascii\n"
    )
    assert len(probe.workers()) == 3


def test_the_socket_is_private(probe):
    assert is_served(probe, umask=0)
    (path,) = probe.sockets.iterdir()
    assert [stat.S_IMODE(each.stat().st_mode) for each in (probe.sockets, path)] == [0o700] * 2


@pytest.mark.parametrize("flaw", ["open to others", "a link"])
def test_a_folder_that_is_not_private_is_not_used(probe, flaw):
    if flaw == "a link":
        Path("elsewhere").mkdir(0o700)
        probe.sockets.symlink_to(Path("elsewhere").resolve())
    else:
        probe.sockets.mkdir()
        probe.sockets.chmod(0o750)
    assert not is_served(probe)
    assert list(probe.sockets.iterdir()) == []


@contextmanager
def as_stranger():
    os.seteuid(STRANGER)
    try:
        yield
    finally:
        os.seteuid(0)


# Only root can act as another user. Elsewhere these are left out, since CI allows no skips.
if hasattr(os, "geteuid") and os.geteuid() == 0:

    def test_a_folder_of_another_user_is_not_used(probe):
        probe.sockets.mkdir(0o700)
        os.chown(probe.sockets, STRANGER, STRANGER)
        assert not is_served(probe)
        assert list(probe.sockets.iterdir()) == []

    def test_the_worker_refuses_another_user_even_if_its_folder_is_opened(probe, monkeypatch):
        assert is_served(probe)
        (path,) = probe.sockets.iterdir()
        monkeypatch.chdir(probe.sockets)
        with socket.socket(socket.AF_UNIX) as caller:
            caller.settimeout(PATIENCE)
            with as_stranger(), pytest.raises(PermissionError):
                caller.connect(path.name)
            probe.sockets.chmod(0o777)
            path.chmod(0o777)
            with as_stranger():
                caller.connect(path.name)
            assert caller.recv(1) == b""

    def test_the_launcher_refuses_the_worker_of_another_user(probe, monkeypatch):
        assert is_served(probe)
        (path,) = probe.sockets.iterdir()
        probe.stop()
        monkeypatch.chdir(probe.sockets)
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(path.name)
            with as_stranger():
                listener.listen()
            listener.settimeout(PATIENCE)
            call = probe.start("where()")
            with listener.accept()[0] as connection:
                # A launcher that waited for a greeting would hold the connection for 10 s.
                connection.settimeout(9)
                assert connection.recv(1) == b""
            assert call.communicate()[1].endswith(b"False\n")
