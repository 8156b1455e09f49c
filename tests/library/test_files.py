import errno
import os
import stat

import pytest

from shadir.errors import UsageError
from shadir.files import shown, write_file


def test_a_file_keeps_its_permissions_and_a_new_one_gets_the_usual(tmp_path):
    old, new, usual = tmp_path / "old", tmp_path / "new", tmp_path / "usual"
    usual.touch()
    old.touch()
    old.chmod(0o751)
    write_file(str(old), b"data")
    write_file(str(new), b"data")
    assert (old.read_bytes(), stat.S_IMODE(old.stat().st_mode)) == (b"data", 0o751)
    assert new.stat().st_mode == usual.stat().st_mode


def test_a_link_is_followed(tmp_path):
    (tmp_path / "link").symlink_to("real")
    write_file(str(tmp_path / "link"), b"data")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").read_bytes() == b"data"


def test_a_pipe_is_written_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    write_file(str(tmp_path / "pipe"), b"data")
    assert os.read(reader, 99) == b"data"
    os.close(reader)


def test_short_writes_are_continued(tmp_path, monkeypatch):
    write = os.write
    monkeypatch.setattr(os, "write", lambda descriptor, data: write(descriptor, data[:3]))
    write_file(str(tmp_path / "out"), b"0123456789")
    assert (tmp_path / "out").read_bytes() == b"0123456789"


@pytest.mark.parametrize(
    ("mishap", "raised"),
    [(OSError(errno.ENOSPC, "No space"), UsageError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_write_leaves_all_as_it_was(tmp_path, monkeypatch, mishap, raised):
    def fail(*_):
        raise mishap

    (tmp_path / "out").write_bytes(b"old")
    monkeypatch.setattr(os, "write", fail)
    with pytest.raises(raised):
        write_file(str(tmp_path / "out"), b"new")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("out", b"old")]


def test_a_name_stays_one_line_of_text():
    assert shown("my shaders/é.spv") == "my shaders/é.spv"
    assert shown("a\nb\x1b[2J") == r"'a\nb\x1b[2J'"
