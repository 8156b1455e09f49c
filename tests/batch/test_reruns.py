"""Folders that hold sources beside their modules, or the outputs of an earlier run."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support import judges
from support.command import shadir
from support.example import MODULE
from support.studio import INCLUDING, SHOWING, lay_out

from shadir import load, optimize

SOURCE = INCLUDING + '#ifndef VALUE\n#include "value.h"\n#endif\n' + SHOWING


@pytest.fixture(autouse=True)
def a_source(tmp_path, monkeypatch):
    judges.require("glslang")
    monkeypatch.chdir(tmp_path)
    lay_out({"d/a.frag": SOURCE, "d/value.h": "#define VALUE 1.5\n"})


def opt(*words):
    done = shadir("opt", *words)
    assert done.returncode == 0, done.stderr
    return done.stderr


def shown_by(path):
    (store,) = [line for line in str(load(path)).splitlines() if "store" in line]
    return float(store.split()[-1].removeprefix("f32(").removesuffix(")"))


def edit(path, old, new):
    """Later than the module, however coarse the clock."""
    Path(path).write_text(Path(path).read_text().replace(old, new))
    later = Path("d/a.frag.spv").stat().st_mtime + 5
    os.utime(path, (later, later))


def compile_by_hand(*flags):
    opt("d/a.frag", "-o", "d/a.frag.spv", *flags)


def modules_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*.spv"))


def test_in_place_a_source_is_compiled_again():
    opt("d", "-o", "d")
    edit("d/value.h", "1.5", "2.5")
    opt("d", "-o", "d")
    assert shown_by("d/a.frag.spv") == 2.5
    opt("d", "-o", "./d/", "-DVALUE=3.5")
    assert shown_by("d/a.frag.spv") == 3.5
    opt("d", "-o", "d", "--cache", "cache")
    assert shown_by("d/a.frag.spv") == 2.5


def test_the_note_moves_with_its_folder_and_outlasts_a_failure():
    opt("d", "-o", "d")
    edit("d/a.frag", "= VALUE", "= oops")
    assert shadir("opt", "d", "-o", "d").returncode == 2
    edit("d/a.frag", "= oops", "= 4.5")
    shutil.copytree("d", "top/moved")
    opt("top", "-o", "top")
    assert shown_by("top/moved/a.frag.spv") == 4.5


@pytest.mark.parametrize("out", ["d", "out"])
def test_a_user_s_own_module_is_taken_even_in_place_of_ours(out):
    opt("d", "-o", "d")
    compile_by_hand("-DVALUE=7.5")
    for _ in range(2):
        assert "1 source left out in favour" in opt("d", "-o", out)
        assert shown_by(f"{out}/a.frag.spv") == 7.5


@pytest.mark.parametrize("command", ["opt d -o d", "opt d -o out", "check d d", "stats d"])
@pytest.mark.parametrize("change", ["d/a.frag", "d/value.h", "-DVALUE=2.5"])
def test_a_user_s_module_that_may_be_outdated_is_refused(command, change):
    compile_by_hand("-DVALUE=7.5")
    words = command.split()
    if change.startswith("-D"):
        words.append(change)
    else:
        edit(change, "\n", "\n\n")
    done = shadir(*words)
    assert done.returncode == 2
    assert done.stderr.startswith("shadir: d/a.frag.spv: ")
    assert " d/a.frag" in done.stderr.splitlines()[0].removeprefix("shadir: d/a.frag.spv")
    assert shown_by("d/a.frag.spv") == 7.5
    assert not Path("out/a.frag.spv").exists()


def test_our_outdated_module_is_not_passed_on():
    opt("d", "-o", "d", "-DVALUE=3.5")
    opt("d", "-o", "out")
    assert shown_by("out/a.frag.spv") == 3.5
    assert shadir("check", "d", "out", "-DVALUE=3.5").returncode == 0
    edit("d/a.frag", "= VALUE", "= 4.5")
    assert "older than its source" in shadir("opt", "d", "-o", "out").stderr


def test_a_source_with_no_stage_in_its_name_counts_too():
    Path("d/a.frag").rename("d/a.glsl")
    opt("d", "-o", "d", "--stage", "frag")
    os.utime("d/a.glsl.spv", (0, 0))
    assert "older than its source, d/a.glsl" in shadir("opt", "d", "-o", "d").stderr


def test_a_module_that_the_source_still_gives_is_taken_whatever_the_times():
    command = [judges.require("glslang"), "--quiet", "-V", "d/a.frag", "-o", "d/a.frag.spv"]
    subprocess.run(command, check=True)
    edit("d/a.frag", "void main", "// A remark.\nvoid main")
    opt("d", "-o", "out")
    assert shown_by("out/a.frag.spv") == 1.5


@pytest.mark.parametrize(
    ("source", "include", "folder", "status"),
    [
        (99.999, 100.1, 100.2, 0),
        (99.999, 100.1, 100, 2),
        (99.999, 105, 106, 2),
        (99.9, 101, 101, 2),
    ],
    ids=["checkout", "edit in place", "later edit", "edit right after compiling"],
)
def test_a_newer_included_file_is_always_named(source, include, folder, status):
    compile_by_hand("-DVALUE=7.5")
    times = {"d/a.frag": source, "d/a.frag.spv": 100, "d/value.h": include, "d": folder}
    for path, time in times.items():
        os.utime(path, (time, time))
    for done in (shadir("opt", "d", "-o", "out"), shadir("stats", "d")):
        assert done.returncode == status
        assert "d/a.frag.spv: it is older than d/value.h" in done.stderr


def test_a_source_that_is_replaced_by_an_older_file_outdates_our_module():
    opt("d", "-o", "d")
    edit("d/a.frag", "= VALUE", "= 4.5")
    os.utime("d/a.frag", (0, 0))
    done = shadir("opt", "d", "-o", "out")
    assert done.returncode == 2
    assert "d/a.frag.spv: its source, d/a.frag, has changed" in done.stderr


@pytest.mark.parametrize("note", ["", "[]", '{"version": 1, "modules": {"a.frag.spv": [1]}}'])
def test_a_damaged_note_says_nothing(note):
    opt("d", "-o", "d")
    Path("d/.shadir-outputs").write_text(note)
    edit("d/value.h", "1.5", "2.5")
    assert "older than d/value.h" in shadir("opt", "d", "-o", "d").stderr


def test_outputs_inside_the_input_are_never_inputs():
    lay_out({"d/sub/b.spv": MODULE})
    for out in ["d/debug", "d/build/release"] * 2:
        opt("d", "-o", out)
        assert modules_in(out) == ["a.frag.spv", "sub/b.spv"]
    Path("d/sub/b.spv").unlink()
    lay_out({"d/debug/mine.spv": MODULE})
    assert "4 outputs of earlier runs left out" in opt("d", "-o", "out")
    assert modules_in("out") == ["a.frag.spv", "debug/mine.spv"]


def test_such_outputs_count_where_their_sources_do_not():
    for out in ["d/build/debug", "d/build/release"]:
        opt("d", "-o", out)
    assert shadir("check", "d", "d/build/debug").stdout.startswith("1 pair")
    assert shadir("stats", "d", "d/build/release").stderr == ""
    opt("d/build", "-o", "out")
    assert modules_in("out") == ["debug/a.frag.spv", "release/a.frag.spv"]


def test_in_place_a_module_with_several_names_is_changed_once():
    vertex = "%p = var Output f32x4 [BuiltIn(Position)]; entry Vertex @main"
    lay_out({"v.sir": f"{vertex}; func @main() {{ store %p, 1.0 }}"})
    module = load("v.sir").to_spirv()
    lay_out({"e/v.spv": module})
    for name, target in {"alias.spv": "v.spv", "loop": ".", "up": ".."}.items():
        Path("e", name).symlink_to(target)
    assert opt("e", "-o", "e", "-j1", "--passes", "lower-clip-space").startswith("1 module ")
    assert Path("e/alias.spv").read_bytes() == optimize(module, passes="lower-clip-space")
