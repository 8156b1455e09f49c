"""What differs on Windows, with stand-ins for the parts of Python that differ there."""

from types import SimpleNamespace

import pytest

from shadir.batch import processes
from shadir.cli import reduce

WINDOWS = SimpleNamespace(platform="win32")


def test_any_number_of_workers_is_heard(monkeypatch):
    def wait(handles, seconds):
        assert len(handles) <= 61
        return [each for each in handles if each % 50 == 0]

    monkeypatch.setattr(processes, "sys", WINDOWS)
    monkeypatch.setattr(processes, "wait", wait)
    assert processes._readable(list(range(201)), 600) == [0, 50, 100, 150, 200]


@pytest.mark.parametrize("command", ["check", "check {}", 'check "{}"'])
def test_reduce_quotes_a_path_for_the_shell_that_runs_it(monkeypatch, command):
    assert reduce._with_path(command, "/a b/case.spv") == "check '/a b/case.spv'"
    monkeypatch.setattr(reduce, "sys", WINDOWS)
    assert reduce._with_path(command, r"C:\R&D 1\case.spv") == r'check "C:\R&D 1\case.spv"'
