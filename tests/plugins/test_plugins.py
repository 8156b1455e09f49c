"""Users' passes, from files and from packages, wherever a pass list is taken."""

from pathlib import Path

import pytest
from support import example, judges
from support.command import shadir, shadir_process
from support.manual import STAND_INS
from support.plugins import RENAME, install, installed, renamed
from support.studio import build, contents, lay_out, modules

from shadir import UsageError, link, load, optimize
from shadir.passes import function_pass, module_pass
from shadir.run import prepare

HEAD = "from shadir.ir import *\nfrom shadir.passes import *\n"


@pytest.fixture(autouse=True)
def beside_a_module(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lay_out({"a.spv": example.MODULE, "mine.py": RENAME})


def opt(passes, *flags):
    return shadir("opt", "a.spv", "-o", "b.spv", "--passes", passes, *flags)


def output(passes, *flags):
    done = opt(passes, *flags)
    assert done.returncode == 0, done.stderr
    return Path("b.spv").read_bytes()


def test_a_pass_and_its_options():
    assert output("rename", "--plugin", "mine.py") == renamed("renamed")
    assert output("repeat(rename(to=x))", "--plugin", "mine.py", "--debug") == renamed("x")
    assert optimize(example.MODULE, passes="rename", plugins=[Path("mine.py")]) == renamed(
        "renamed"
    )
    listing = shadir("passes", "--plugin", "mine.py").stdout.partition("plugins:")[2]
    assert " ".join(listing.split()) == "rename Name the first function anew to=renamed"


def test_a_file_as_people_save_it():
    lay_out({"my pass é.PY": "\ufeff# é\r\n" + RENAME.replace("\n", "\r\n").rstrip()})
    assert output("rename", "--plugin", "my pass é.PY") == renamed("renamed")
    assert output("rename", "--plugin", "mine.py", "--plugin", "./mine.py") == renamed("renamed")


@pytest.mark.parametrize("size", [False, True])
def test_a_list_can_hold_a_whole_pipeline(size):
    assert output("Os" if size else "O") == optimize(example.MODULE, size=size)


def test_a_pass_object_with_every_kind_of_option_and_a_follow_up():
    seen = []

    @function_pass(name="spy", follow_up=["last"])
    def _(function, a=False, b=1, c=0.5, *, d="x"):
        seen.append((function.name, a, b, c, d))
        return function.locals

    @module_pass
    def last(shader):
        seen.append("last")
        return False

    module = load(example.MODULE)
    assert module.optimize(passes="spy(a,b=-2,c=1e-3,d=y)", plugins=[_, last])
    assert seen == [*[(each.name, True, -2, 0.001, "y") for each in module.ir.functions], "last"]
    with pytest.raises(UsageError, match="c is a number, not 'x'"):
        module.optimize(passes="spy(c=x)", plugins=[_, last])


def test_a_file_hides_a_pass_of_ours_only_from_the_list():
    lay_out({"mine.py": RENAME.replace("def rename", "def simplify")})
    assert output("simplify", "--plugin", "mine.py") == renamed("renamed")
    assert output("O", "--plugin", "mine.py") == optimize(example.MODULE)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def f(:", "mine.py, line 3: SyntaxError"),
        ("import absent_", "cannot load mine.py: mine.py, line 3: ModuleNotFoundError"),
        ("raise SystemExit(0)", "line 3: SystemExit"),
        ("def bad(f): return False", "mine.py defines no pass"),
        ("@function_pass\ndef bad(f, n): pass", "line 3: the option n of bad needs a default"),
        ("@function_pass('bad')\ndef f(f): pass", "a pass is named as in"),
        ("@function_pass\ndef bad(f): yield", "a pass cannot yield"),
        ("bad = function_pass(lambda f: True)", "'<lambda>' cannot stand in a pass list"),
        ("@function_pass(follow_up=['no'])\ndef bad(f): pass", "by 'no', which is no pass"),
        ("@function_pass\ndef bad(f): pass", "bad failed: it must return whether it changed"),
        (
            "import json\ndef help(): json.loads('')\n@module_pass\ndef bad(s): help()",
            "the pass bad failed: mine.py, line 4: JSONDecodeError",
        ),
        (
            "@function_pass\ndef bad(f):\n with Builder(f).if_(True): pass",
            "mine.py, line 5: if_ takes one bool",
        ),
        (
            "@function_pass\ndef bad(f): return [*map(Instr.remove, f.instructions_of(ops.FMUL))]",
            "the pass bad left invalid IR",
        ),
    ],
)
def test_a_slip_is_told_in_the_users_terms(code, message):
    lay_out({"mine.py": HEAD + code})
    done = opt("bad", "--plugin", "mine.py")
    assert (done.returncode, Path("b.spv").exists()) == (2, False)
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_slips_on_the_command_line():
    lay_out({"other.py": RENAME + "#"})
    assert "absent.py: cannot read it" in opt("dce", "--plugin", "absent.py").stderr
    assert "did you mean 'rename'" in opt("renam", "--plugin", "mine.py").stderr
    assert "two plugins define" in opt("dce", "--plugin", "mine.py", "--plugin", "other.py").stderr
    unlisted = shadir("opt", "a.spv", "-o", "b.spv", "--plugin", "mine.py")
    assert "try --passes O,rename" in unlisted.stderr
    assert "none runs; try rename" in opt("dce", "--plugin", "mine.py").stderr
    assert "needs its plugin" in opt("expand-normalise").stderr
    watched = opt("rename", "--plugin", "mine.py", "--print-after", "renam")
    assert "did you mean 'rename'" in watched.stderr


def test_debug_blames_the_user_for_a_false_report():
    lay_out({"mine.py": HEAD + "@module_pass\ndef bad(s): return True"})
    done = opt("bad", "--plugin", "mine.py", "--debug")
    assert (done.returncode, done.stderr) == (
        2,
        "shadir: a.spv: the pass bad reported progress but changed nothing\n",
    )


def test_check_names_a_wrong_pass():
    code = "@function_pass\ndef bad(f):\n for i in f.instructions_of(ops.FDIV): i.op = ops.FMUL\n"
    lay_out({"mine.py": HEAD + code + " return True"})
    done = opt("dce,bad,cse", "--plugin", "mine.py", "--check")
    assert done.returncode == 1
    assert "the pass bad changes what it does" in done.stderr


@pytest.mark.parametrize("own", ["count", "lower-clip-space"])
def test_linking_runs_a_pass_that_changes_meaning_just_once(own):
    judges.require("glslang")
    stages = [load(STAND_INS / f"scene.{stage}") for stage in ["vert", "frag"]]
    seen = []

    @module_pass
    def count(shader):
        seen.append(shader)
        return False

    vertex, _ = link(stages, passes=f"O,repeat(dce),{own}", plugins=[count])
    position = prepare(load(vertex)).invoke({0: [[1, 2, 3, 4]]})["Position"]
    assert (len(seen), position[0, 1]) == ((2, 2) if own == "count" else (0, -2))
    assert "unread" not in str(load(vertex))


def test_a_folder_on_worker_processes():
    lay_out({"in/a.spv": example.MODULE, "in/b.spv": example.MODULE})
    done = shadir("opt", "in", "-o", "out", "-j", "2", "--plugin", "mine.py", "--passes", "rename")
    assert done.returncode == 0
    assert contents("out") == dict.fromkeys(["a.spv", "b.spv"], renamed("renamed"))


def test_what_a_pass_prints_is_neither_lost_nor_mixed_into_a_module():
    code = "print('read')\n@module_pass\ndef tell(s): return print('ran') or False"
    lay_out({"mine.py": HEAD + code, "in/a.spv": example.MODULE, "in/b.spv": example.MODULE})
    flags = ["--plugin", "mine.py", "--passes", "tell"]
    done = shadir_process("opt", "in", "-o", "out", "-j", "2", *flags, PYTHONUNBUFFERED="")
    assert done.stdout == b"read\nran\nran\n"
    done = shadir_process("opt", "a.spv", "-o", "-", *flags)
    assert (done.stdout, done.stderr) == (optimize(example.MODULE, passes=""), b"read\nran\n")


def test_a_build_is_keyed_by_the_code_and_not_its_place():
    entries = "[[shader]]\nsources='../a.spv'\n" * 2 + "name='mine'\noptions.passes='rename'"
    lay_out({"b/shaders.toml": "plugins=['p.py']\n" + entries, "b/p.py": RENAME})
    assert build("-o", "out", "--depfile", "d", manifest="b/shaders.toml") == (2, 0)
    assert "b/p.py" in Path("d").read_text()
    lay_out({"b/shaders.toml": "plugins='../mine.py'\n" + entries})
    assert build("-o", "out", manifest="b/shaders.toml") == (0, 2)
    lay_out({"mine.py": RENAME.replace("renamed", "edited")})
    assert build("-o", "out", manifest="b/shaders.toml") == (1, 1)
    assert modules()[1] == renamed("edited")
    lay_out({"mine.py": "oops"})
    assert "shaders.toml: plugins: cannot load" in shadir("build", "b/shaders.toml").stderr


def test_a_cached_file_and_its_depfile():
    flags = ["--plugin", "mine.py", "--cache", "cache", "--depfile", "d"]
    for name in ["one", "two"]:
        lay_out({"mine.py": RENAME.replace("renamed", name)})
        assert output("rename", *flags) == renamed(name)
    assert "mine.py" in Path("d").read_text()


def test_an_installed_pass_is_keyed_by_its_whole_package(tmp_path):
    lay_out({"shaders.toml": "[[shader]]\nsources='a.spv'\noptions.passes='rename'"})
    code = "from studio import NAME\n" + RENAME.replace('"renamed"', "NAME")
    for name, counts in [("one", (1, 0)), ("one", (0, 1)), ("two", (1, 0))]:
        with installed(tmp_path, "studio", code):
            lay_out({"studio/__init__.py": f"NAME = {name!r}"})
            assert (build(), modules()) == (counts, [renamed(name)])


@pytest.mark.parametrize(
    ("code", "message"),
    [("1 / 0", "passes.py, line 1: ZeroDivisionError"), ("rename = 1", "is no pass of that name")],
)
def test_a_broken_package_troubles_only_those_who_name_it(tmp_path, code, message):
    with installed(tmp_path, "studio", code):
        assert message in opt("rename").stderr
        assert opt("dce").stderr == ""
        listing = shadir("passes")
        assert listing.returncode == 0
        assert message in listing.stderr


def test_a_name_that_is_installed_twice(tmp_path):
    install(tmp_path, "other")
    with installed(tmp_path, "studio"):
        assert "installed twice" in opt("rename").stderr


def test_packages_are_not_listed_for_a_known_name():
    words = ["a.spv", "-o", "b.spv", "--plugin", "mine.py", "--passes", "dce,rename"]
    done = shadir_process("opt", *words, PYTHONVERBOSE="1")
    assert done.returncode == 0
    assert b"import 'shadir.passes.manager.decorators'" in done.stderr
    assert b"import 'importlib.metadata'" not in done.stderr
