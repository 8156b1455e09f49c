"""A new writer is a folder and one line in the registry."""

import sys
from types import SimpleNamespace

from support import example
from support.command import shadir

from shadir.formats.registry import FORMATS, Format


def test_a_registered_writer_is_chosen_by_its_suffix_and_not_taken_for_a_reader(
    monkeypatch, tmp_path
):
    writer = SimpleNamespace(write=lambda shader: f"{len(shader.entry_points)} entry point")
    monkeypatch.setitem(sys.modules, "shadir.formats.census", writer)
    monkeypatch.setitem(FORMATS, "a census", Format("a census", ".census", "census.write"))
    target = tmp_path / "out.census"
    assert shadir("opt", example.PATH, "-o", target).returncode == 0
    assert target.read_text(encoding="utf-8") == "1 entry point"
    done = shadir("print", target)
    assert done.returncode != 0
    assert "shadir writes a census, but does not read it" in done.stderr
