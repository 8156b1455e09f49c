"""What differs on Windows, with stand-ins for the parts of Python that differ there."""

import ntpath
import os
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from shadir import files
from shadir.batch import pool
from shadir.cli import reduce
from shadir.sources import file_tree, snapshot
from shadir.sources.options import SourceOptions

WINDOWS = SimpleNamespace(platform="win32")


def test_any_number_of_workers_is_heard(monkeypatch):
    def wait(handles, seconds):
        assert len(handles) <= 61
        return [each for each in handles if each % 50 == 0]

    monkeypatch.setattr(pool, "sys", WINDOWS)
    monkeypatch.setattr(pool, "wait", wait)
    assert pool._readable(list(range(201)), 600) == [0, 50, 100, 150, 200]


@pytest.mark.parametrize(
    ("given", "path", "copied"),
    [(r"C:\p\in\a.frag", "in/a.frag", ["in/a.frag"]), (r"D:\in\a.frag", "D:/in/a.frag", [])],
)
def test_a_source_on_another_drive_is_read_where_it_is(monkeypatch, given, path, copied):
    written = []
    windows = SimpleNamespace(**vars(os) | {"path": ntpath, "sep": "\\", "makedirs": Mock()})
    for module in (files, file_tree, snapshot):
        monkeypatch.setattr(module, "os", windows)
    monkeypatch.setattr(snapshot, "write_file", lambda path, content: written.append(path))
    taken = snapshot.Snapshot(r"C:\p", given, SimpleNamespace(content=b""), SourceOptions())
    taken.language = "GLSL"
    root = taken._lay_out(r"C:\temporary")
    assert (taken.path, taken.is_portable) == (path, bool(copied))
    assert written == [ntpath.join(root, each) for each in copied]


@pytest.mark.parametrize("command", ["check", "check {}", 'check "{}"'])
def test_reduce_quotes_a_path_for_the_shell_that_runs_it(monkeypatch, command):
    assert reduce._with_path(command, "/a b/case.spv") == "check '/a b/case.spv'"
    monkeypatch.setattr(reduce, "sys", WINDOWS)
    assert reduce._with_path(command, r"C:\R&D 1\case.spv") == r'check "C:\R&D 1\case.spv"'
