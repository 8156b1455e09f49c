"""What a user's pass imports is part of the cache's key, and of a depfile."""

import os
import py_compile
import sys
from pathlib import Path

import pytest
from support.command import shadir
from support.example import MODULE
from support.plugins import installed, renamed
from support.studio import build, lay_out, modules

from shadir import driver
from shadir.batch.cache_keys import package_version
from shadir.passes.manager.plugins import passes_in
from shadir.sources.commands import UNKNOWN_INPUTS

PASS = """from shadir.passes import module_pass
{}
@module_pass
def rename(shader):
    {}
    shader.functions[0].name = NAME
    return True
"""
MANIFEST = "[[shader]]\nsources = 'a.spv'\noptions.passes = 'rename'"


@pytest.fixture(autouse=True)
def with_a_folder_of_modules(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    lay_out({"a.spv": MODULE, "shaders.toml": "plugins = 'mine.py'\n" + MANIFEST})
    lay_out({"lib/shallow.py": "from tree.branch import NAME", "lib/tree/__init__.py": ""})
    lay_out({"lib/tree/branch.py": "from .leaf import NAME", "lib/tree/leaf.py": "NAME = 'one'"})
    monkeypatch.syspath_prepend(tmp_path / "lib")
    yield
    start_afresh()


def start_afresh():
    """As in a new process."""
    for name in [name for name in sys.modules if name.partition(".")[0] in ("shallow", "tree")]:
        del sys.modules[name]
    for cached in (passes_in, driver._listed, package_version):
        cached.cache_clear()


def built():
    start_afresh()
    return build("--depfile", "d")[0], *modules()


def assert_edits_count():
    assert [built(), built()] == [(1, renamed("one")), (0, renamed("one"))]
    assert "tree/leaf.py" in Path("d").read_text()
    lay_out({"lib/tree/leaf.py": "NAME = 'two'"})
    assert built() == (1, renamed("two"))


@pytest.mark.parametrize(
    ("top", "inside"),
    [
        ("from shallow import NAME", ""),
        ("import json, numpy", "from shallow import NAME"),
        ("", "import tree.leaf; NAME = tree.leaf.NAME"),
        ("from tree import leaf", "NAME = leaf.NAME; open('log', 'a').close()"),
    ],
)
def test_an_edit_of_an_imported_module_is_a_miss(top, inside):
    lay_out({"mine.py": PASS.format(top, inside)})
    assert_edits_count()


def test_so_it_is_for_an_installed_pass(tmp_path):
    lay_out({"shaders.toml": MANIFEST})
    with installed(tmp_path / "site", "studio", PASS.format("", "from shallow import NAME")):
        assert_edits_count()


def test_a_module_that_hides_another_is_a_miss(tmp_path, monkeypatch):
    lay_out({"mine.py": PASS.format("", "from shallow import NAME")})
    built()
    lay_out({"first/shallow.py": "NAME = 'hiding'"})
    monkeypatch.syspath_prepend(tmp_path / "first")
    assert built() == (1, renamed("hiding"))


@pytest.mark.parametrize(
    "inside",
    [
        "import importlib; NAME = importlib.import_module('tree.' + 'leaf').NAME",
        "import sys; sys.path.insert(0, 'lib/tree'); from leaf import NAME",
        "NAME = open('lib/tree/leaf.py').read()[8:-1]",
    ],
)
def test_a_pass_with_inputs_that_cannot_be_listed_is_not_cached(inside):
    lay_out({"mine.py": PASS.format("", inside)})
    assert [built(), built()] == [(1, renamed("one"))] * 2
    assert UNKNOWN_INPUTS in Path("d").read_text()


def test_a_module_that_is_edited_during_the_build_poisons_nothing():
    edit = "print('NAME = \"two\"', file=open('lib/tree/leaf.py', 'w'), flush=True)"
    lay_out({"mine.py": PASS.format("", f"{edit}; from shallow import NAME")})
    built()
    lay_out({"lib/tree/leaf.py": "NAME = 'one'"})
    assert built()[0] == 1


def test_bytecode_that_python_wrongly_trusts_poisons_nothing():
    lay_out({"mine.py": PASS.format("from shallow import NAME", "")})
    leaf = "lib/tree/leaf.py"
    os.utime(leaf, (0, 100.1))
    bytecode = py_compile.compile(leaf, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    os.utime(bytecode, (0, 100.2))
    lay_out({leaf: "NAME = 'two'"})
    os.utime(leaf, (0, 100.3))
    assert built() == (1, renamed("one"))
    Path(bytecode).unlink()
    assert built() == (1, renamed("two"))


def test_opt_with_a_cache_and_a_depfile():
    lay_out({"mine.py": PASS.format("", "from shallow import NAME")})
    flags = ["--plugin", "mine.py", "--passes", "rename", "--cache", "cache", "--depfile", "d"]
    for name in ("one", "two"):
        lay_out({"lib/tree/leaf.py": f"NAME = {name!r}"})
        assert shadir("opt", "a.spv", "-o", "b.spv", *flags).returncode == 0
        assert Path("b.spv").read_bytes() == renamed(name)
    assert "tree/leaf.py" in Path("d").read_text()
