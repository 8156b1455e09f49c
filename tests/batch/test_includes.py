"""With a cache or without, a compiler sees the same files."""

import os
from pathlib import Path

import pytest
from support import judges, kernels
from support.command import shadir
from support.studio import INCLUDING, SHOWING, build, lay_out, modules

from shadir.sources.include_scan import IncludeScan

ONE, TWO = "#define VALUE 1\n", "#define VALUE 2\n"
KERNEL = "\nkernel void k(global int *out) { *out = VALUE; }\n"
IF_THERE = "\n#define VALUE 2\n#else\n#define VALUE 1\n#endif"


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    judges.require("glslang")
    kernels.require_compilers()


def agreed(source, *flags):
    """The module, or `None` for a failure. It is the same with a cache."""
    results = []
    for execution in ([], ["--cache", "cache", "--depfile", "d"]):
        done = shadir("opt", source, "-o", "out.spv", *flags, *execution)
        results.append(None if done.returncode else Path("out.spv").read_bytes())
    assert results[0] == results[1], done.stderr
    return results[0]


@pytest.mark.parametrize(
    ("text", "files", "edited"),
    [
        ("#include <v.h>", {"cpath/v.h": ONE}, "cpath/v.h"),
        ("#include <v.h>", {"system/v.h": ONE}, "system/v.h"),
        ("#include <v.h>", {"system/v.h": ONE}, "cpath/v.h"),
        ("#include <w.h>", {"cpath/w.h": "#include <v.h>", "b/v.h": ONE}, "b/v.h"),
        ("#include <w.h>", {"a/w.h": "#include_next <v.h>", "b/v.h": ONE}, "b/v.h"),
        ('#define H "v.h"\n#include H', {"v.h": ONE}, "v.h"),
        ('#define H "v.h"\n#if __has_include(H)' + IF_THERE, {}, "v.h"),
        ("#if __has_include(<v.h>)" + IF_THERE, {}, "cpath/v.h"),
        ("#if DEFINED" + IF_THERE, {}, "defined.h"),
    ],
)
def test_an_edit_of_what_clang_reads_counts(monkeypatch, text, files, edited):
    monkeypatch.setenv("CPATH", "cpath")
    monkeypatch.setenv("C_INCLUDE_PATH", str(Path("system").absolute()))
    lay_out({"k.cl": text + KERNEL, **files})
    flags = ["-Ia", "-Ib", '-DDEFINED=__has_include("defined.h")']
    before = agreed("k.cl", *flags)
    lay_out({edited: TWO})
    assert None not in (before, after := agreed("k.cl", *flags))
    assert before != after
    assert edited in Path("d").read_text()


def test_a_build_caches_what_it_can_be_sure_of(monkeypatch):
    monkeypatch.setenv("CPATH", "cpath")
    host = "#ifndef __OPENCL_C_VERSION__\n#include <stdint.h>\n#endif\n#include <v.h>"
    lay_out({"p/sure.cl": host + KERNEL, "cpath/v.h": ONE})
    lay_out({"p/dated.cl": "#define VALUE __TIME__[7]" + KERNEL})
    lay_out({"p/m.toml": "[[shader]]\nsources = '*.cl'"})
    assert [build(manifest="p/m.toml") for _ in range(2)] == [(2, 0), (1, 1)]
    first = modules("p/out")[1]
    lay_out({"other/v.h": TWO})
    monkeypatch.setenv("CPATH", "other")
    assert build(manifest="p/m.toml") == (2, 0)
    assert modules("p/out")[1] != first


def test_flags_from_the_environment_count(monkeypatch):
    lay_out({"k.cl": KERNEL})
    found = set()
    for value in (1, 2):
        monkeypatch.setenv("CCC_OVERRIDE_OPTIONS", f"# +-DVALUE={value}")
        found.add(agreed("k.cl"))
    assert len(found - {None}) == 2


def test_the_path_of_a_file_is_as_it_was_given():
    lay_out({"k.cl": "#define VALUE sizeof(__FILE__)" + KERNEL})
    assert len({agreed(path) for path in ("k.cl", "./k.cl")} - {None}) == 2


def test_a_file_with_two_names_is_included_once():
    lay_out({"v.h": "#pragma once\nconstant int VALUE = 1;"})
    lay_out({"k.cl": '#include "v.h"\n#include "w.h"' + KERNEL})
    os.link("v.h", "w.h")
    assert agreed("k.cl")


def test_a_path_through_an_empty_folder():
    lay_out({"a.frag": f'{INCLUDING}#include "empty/../v.h"\n{SHOWING}', "v.h": ONE})
    Path("empty").mkdir()
    assert agreed("a.frag")
    lay_out({"shaders.toml": "[[shader]]\nsources = 'a.frag'"})
    assert [build(), build()] == [(1, 0), (0, 1)]
    Path("empty").rmdir()
    assert agreed("a.frag") is None


@pytest.mark.parametrize("files", [{"v.h": "#define MORE 3"}, {"more/v.h": "#define MORE 3"}])
def test_a_path_that_leaves_a_linked_folder(files):
    text = '#include "link/../v.h"\n#include <v.h>\n#include "v.h"\nconst int more = MORE;\n'
    lay_out({"a.frag": INCLUDING + text + SHOWING, "far/v.h": ONE, "far/in/unused": "", **files})
    Path("link").symlink_to("far/in")
    before = agreed("a.frag", "-Imore", "-I.")
    lay_out({"far/v.h": TWO})
    assert None not in (before, after := agreed("a.frag", "-Imore", "-I."))
    assert before != after


def test_a_source_with_more_includes_than_a_snapshot_holds(monkeypatch):
    monkeypatch.setattr("shadir.sources.include_search.MAX_INCLUDES", 1)
    lay_out({"a.frag": f'{INCLUDING}#include "w.h"\n{SHOWING}', "w.h": '#include "v.h"\n'})
    lay_out({"v.h": ONE})
    assert agreed("a.frag")
    assert "v.h" in Path("d").read_text()


@pytest.mark.parametrize(
    ("text", "is_unpredictable"),
    [
        ("# /* */ include /* */ H", True),
        ("%:include_next H", True),
        ("#imp\\ \nort H", True),
        ('??=include "a.h"', True),
        ("#define HAS __has_include", True),
        ('#embed "a.bin"', True),
        ("__TIMESTAMP__", True),
        ("#include /* */ <a.h>", False),
        ('#if defined(__has_include) && __has_include_next( "a.h" )', False),
        ("#ifndef __has_include", False),
    ],
)
def test_what_a_scan_cannot_follow(text, is_unpredictable):
    assert IncludeScan(text.encode()).is_unpredictable == is_unpredictable
