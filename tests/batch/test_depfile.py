import os
import shlex
import subprocess
from pathlib import Path

import pytest
from support import judges
from support.command import COMMAND, shadir
from support.example import MODULE
from support.studio import INCLUDING, SHOWING, index, lay_out


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(program, *words):
    command = [judges.require(program), *words]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_make_and_ninja_read_awkward_names_back():
    judges.require("glslang")
    header = "in c/a $b #c: é.h"
    source = f'{INCLUDING}#include "{Path(header).name}"\n#if 0\n#include "no.h"\n#endif\n{SHOWING}'
    lay_out({"a.frag": source, header: "#define VALUE 1.0\n", "no.h": ""})
    assert shadir("opt", "a.frag", "-Iin c", "-o", "a.spv", "--depfile", "a.d").returncode == 0
    assert "no.h" not in Path("a.d").read_text()
    lay_out({"Makefile": "a.spv:\n\t@echo again\ninclude a.d\n"})
    lay_out({"build.ninja": "rule r\n command = echo again\n depfile = a.d\nbuild a.spv: r\n"})
    run("ninja")
    assert ["again" in run(tool) for tool in ("make", "ninja")] == [False, False]
    os.utime(header, (0, Path("a.spv").stat().st_mtime + 100))
    assert ["again" in run(tool) for tool in ("make", "ninja")] == [True, True]
    Path(header).unlink()
    assert ["again" in run(tool) for tool in ("make", "ninja")] == [True, True]


def test_a_name_that_make_would_run_is_refused():
    lay_out({"a;b.spv": MODULE})
    done = shadir("opt", "a;b.spv", "-o", "out.spv", "--depfile", "a.d")
    assert done.stderr == "shadir: a depfile cannot name a;b.spv, which holds ';'\n"
    assert not Path("out.spv").exists()


@pytest.mark.parametrize(
    "line",
    ['# include/* " */"a.h"', '#inc\\\r\nlude "a.h"', '#include "../in/a.h"', "#include <a.h>"],
)
def test_every_spelling_of_an_include_is_seen(line):
    judges.require("glslang")
    lay_out({"in/a.h": "#define VALUE 1.0\n", "in/a.frag": f"{INCLUDING}{line}\n{SHOWING}"})
    done = shadir("opt", "in/a.frag", "-Iin", "-o", "a.spv", "--depfile", "a.d")
    assert done.returncode == 0, done.stderr
    assert Path("a.d").read_text().endswith("in/a.h:\n")


@pytest.mark.parametrize(
    ("tool", "rule"),
    [
        ("make", "out/index.json: shaders.toml\n\t{}\n"),
        ("make", "out/index.json:\n\t{} --depfile d\n-include d\n"),
        ("ninja", "rule r\n command = {} --depfile d\n depfile = d\nbuild out/index.json: r\n"),
    ],
    ids=["make", "make with a depfile", "ninja"],
)
def test_a_failed_build_fails_again_until_it_is_mended(tool, rule):
    script = rule.format(shlex.join([*COMMAND, "build", "shaders.toml"]))
    lay_out({"Makefile": script, "build.ninja": script})
    lay_out({"a.spv": MODULE[:50], "shaders.toml": "[[shader]]\nsources = 'a.spv'"})
    for _ in range(2):
        assert subprocess.run([judges.require(tool)], capture_output=True).returncode != 0
    assert len(index()["failed"]) == 1
    lay_out({"a.spv": MODULE})
    assert ["shadir build" in run(tool) for _ in range(2)] == [True, False]


def test_a_depfile_that_is_refused_leaves_no_index():
    lay_out({"a;b.spv": MODULE, "shaders.toml": "[[shader]]\nsources = '*.spv'"})
    assert shadir("build", "shaders.toml", "--depfile", "d").returncode == 2
    assert not Path("out/index.json").exists()
