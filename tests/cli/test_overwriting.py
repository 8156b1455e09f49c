"""Which existing files a command may replace."""

import ntpath
import os
import shutil
from pathlib import Path

import pytest
from support import example
from support.command import shadir, shadir_opt

from shadir import UsageError, load
from shadir.files import relative_path
from shadir.run.inputs import Inputs

SHADER = """%out = var Output f32x4 [Location(0)]
    entry Fragment @main [OriginUpperLeft]
    func @main() { store %out, 1.0 }"""
TEXT = b"!!ARBfp1.0\nEND\n"
WRITERS = [
    "opt a.sir -o {}",
    "opt a.sir -o b.spv --depfile {}",
    "build shaders.toml --no-cache --depfile {}",
    "reduce a.sir --test true -o {}",
    "explain a.sir -o {}",
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.sir").write_text(SHADER)
    Path("shaders.toml").write_text('[[shader]]\nsources = ["a.sir"]')


@pytest.mark.parametrize("command", WRITERS)
@pytest.mark.parametrize("name", ["mine.frag", "skin.fp", "b.fs", "Makefile"])
def test_text_under_another_name_stays(command, name):
    Path(name).write_bytes(TEXT)
    done = shadir(*command.format(name).split())
    assert (done.returncode, Path(name).read_bytes()) == (2, TEXT)
    assert f"{name} holds text" in done.stderr


@pytest.mark.parametrize("name", ["keep.frag", "keep.sir", "keep.spvasm"])
@pytest.mark.parametrize("encoding", ["utf-8", "latin-1", "utf-16"])
def test_shadir_opt_spares_text_in_any_encoding(name, encoding):
    Path(name).write_text("// é", encoding)
    assert shadir_opt("-O", example.PATH, "-o", name).returncode == 1
    assert Path(name).read_text(encoding) == "// é"


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("out.spv", "opt a.sir -o out.spv"),
        ("out.sir", "opt a.sir -o out.sir"),
        ("out/a.sir.spv", "opt a.sir -o out/"),
        ("out/a.sir.spv", "opt . -o out"),
        ("out.png", "run a.sir --size 1x1 -o out.png"),
    ],
)
def test_a_link_does_not_lend_its_name_to_a_source(name, command):
    Path("out").mkdir()
    Path("notes").write_bytes(TEXT[2:])
    Path(name).symlink_to(Path("notes").absolute())
    assert shadir(*command.split()).returncode == 2
    assert Path("notes").read_bytes() == TEXT[2:]


@pytest.mark.parametrize("source", ["in", "in/a.frag"])
def test_a_module_with_the_name_of_a_source_does_not_replace_one(source):
    Path("in").mkdir()
    shutil.copy(example.PATH, "in/a.frag")
    Path("a.frag").write_bytes(TEXT)
    assert shadir("opt", source, "-o", ".").returncode == 2
    assert Path("a.frag").read_bytes() == TEXT


def test_saved_inputs_spare_text():
    with pytest.raises(UsageError, match="holds text"):
        Inputs().save(Path("a.sir"))
    assert Path("a.sir").read_text() == SHADER


@pytest.mark.parametrize("command", ["explain a.sir -o {}", "opt a.sir -o b.spv --depfile {}"])
def test_text_does_not_replace_a_module(command):
    shutil.copy(example.PATH, "mine.spv")
    assert shadir(*command.format("mine.spv").split()).returncode == 2
    assert Path("mine.spv").read_bytes() == example.MODULE


@pytest.mark.parametrize(
    "command",
    ["opt a.sir -o a.spv --depfile ./a.sir", "build shaders.toml --depfile shaders.toml"],
)
def test_a_depfile_does_not_replace_what_it_names(command):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert shadir(*command.split()).returncode == 2
    assert {path: path.read_bytes() for path in before} == before


def test_a_depfile_does_not_replace_a_makefile_with_the_same_rule():
    Path("Makefile").write_text("b.spv: a.sir\n\tshadir opt $< -o $@\n")
    assert shadir("opt", "a.sir", "-o", "b.spv", "--depfile", "Makefile").returncode == 2


@pytest.mark.parametrize("command", WRITERS)
def test_an_empty_file_and_an_earlier_output_are_replaced_under_any_name(command):
    Path("any name").touch()
    words = [word.format("any name") for word in command.split()]
    assert [shadir(*words).returncode for _ in range(2)] == [0, 0]
    assert Path("any name").read_bytes()


@pytest.mark.parametrize("name", ["old.sir", "old.SPV", "old.sirb"])
def test_text_with_the_name_of_the_form_is_replaced(name):
    Path(name).write_bytes(TEXT)
    assert shadir("opt", "a.sir", "-o", name).returncode == 0
    assert "1.0" in str(load(name))


def test_spirv_may_have_the_name_of_a_source():
    for source in (example.PATH, "a.sir"):
        assert shadir("opt", source, "-o", "a.frag").returncode == 0
    assert len(load("a.frag").ir.variables) == 1
    assert "gets binary SPIR-V" in shadir("opt", "a.sir", "-o", "a.spvasm").stderr


def test_a_path_on_another_drive_stays_absolute(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(os, "path", ntpath)
        paths = [relative_path(path, r"C:\game") for path in (r"C:\lib\a.h", r"D:\a.h")]
    assert paths == [r"..\lib\a.h", r"D:\a.h"]
