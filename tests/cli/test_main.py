import os
import re
import subprocess
import sys

import pytest
from support import example
from support.command import shadir, shadir_process

from shadir import load, optimize
from shadir.cli.main import COMMANDS
from shadir.passes import GROUPS, PASSES
from shadir.passes.manager import runner


def test_version_tells_the_build():
    is_python = hasattr(runner.Pipeline.run, "__code__")
    build = "interpreted" if is_python else "compiled"
    assert re.fullmatch(rf"shadir \d+\.\d+\.\d+ \({build} build\)\n", shadir("--version").stdout)


def test_no_command_shows_them_all():
    done = shadir()
    assert done.returncode == 2
    assert all(f"  {name} " in done.stderr for name in COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help(name):
    done = shadir_process(name, "--help")
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout.startswith(f"usage: shadir {name}".encode())


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("optimise", "there is no command 'optimise'; did you mean 'opt'"),
        ("-O a.spv -o b.spv", "start with `shadir opt`"),
        ("check a.spv", "required: B; see"),
        ("opt a.spv -o b.spv --print-after clean-up", "clean-up is a group"),
        ("opt a.spv", "required: -o"),
        ("opt a.spv -o b.spv -O -Os", "not allowed with"),
        ("opt a.spv -o b.spv -Os --passes cse", "not allowed with"),
        ("opt a.spv -o b.spv -j 0", "a number from 1 up"),
        ("opt a.spv -o b.spv --float fast", "invalid choice: 'fast'"),
        ("opt a.spv -o b.spv --passes csee", "did you mean 'cse'"),
        ("opt a.spv -o b.spv --print-after csee", "did you mean 'cse'"),
        ("opt a.spv -o b.spv --passes= --print-after cse", "cse is not in this pipeline"),
        ("opt a.frag -o b.spv -D =1", "has no name"),
        ("build shaders.toml --output=", "it is empty"),
        ("reduce a.spv --test true -o -", "it must be a file"),
    ],
)
def test_bad_usage_gets_one_line(words, cause):
    done = shadir(*words.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert re.fullmatch(rf"shadir: .*{cause}.*\n", done.stderr)


def test_passes_lists_passes_groups_and_options():
    listing = shadir("passes").stdout
    assert all(f"\n  {name} " in listing for name in [*PASSES, *GROUPS])
    assert " keep-bindings=false\n" in listing


def test_print():
    assert shadir("print", example.PATH).stdout == str(load(example.MODULE))


def test_standard_streams():
    done = shadir_process("opt", "-", "-o", "-", stdin=example.MODULE)
    assert (done.returncode, done.stdout, done.stderr) == (0, optimize(example.MODULE), b"")
    printed = shadir_process("print", "-", stdin=example.MODULE).stdout
    assert printed.decode() == str(load(example.MODULE))


def test_a_source_cannot_come_through_a_pipe():
    done = shadir_process("opt", "--stage=frag", "-", "-o", "-", stdin=example.SOURCE.read_bytes())
    assert (done.returncode, done.stdout) == (2, b"")
    assert done.stderr.startswith(b"shadir: standard input: GLSL must be in a file")


@pytest.mark.parametrize("words", [["passes"], ["opt", example.PATH, "-o", "-"]])
def test_a_closed_pipe_ends_it_quietly(words):
    reader, writer = os.pipe()
    os.close(reader)
    done = shadir_process(*words, stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize("level", ["-O", "-Os"])
def test_output_does_not_depend_on_hashing(level):
    runs = [
        shadir_process("opt", level, example.PATH, "-o", "-", PYTHONHASHSEED=seed)
        for seed in ("1", "2")
    ]
    assert {done.stdout for done in runs} == {optimize(example.MODULE, size=level == "-Os")}


def modules_imported_by(code):
    script = f"import sys; old = set(sys.modules); {code}; print(*set(sys.modules) - old)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_importing_the_package_imports_next_to_nothing():
    assert modules_imported_by("import shadir") == {"shadir", "shadir.errors"}


def test_help_imports_no_command():
    imported = modules_imported_by("from shadir.cli.main import main; main(['--help'])")
    assert "shadir.cli.main" in imported
    assert not imported & {"shadir.ir", "shutil", "textwrap", "_colorize"}


def test_optimising_imports_nothing_slow(tmp_path):
    (tmp_path / "a.spv").write_bytes(example.MODULE)
    words = ["opt", str(tmp_path), "-o", str(tmp_path)]
    imported = modules_imported_by(f"from shadir.cli.main import main; main({words})")
    assert "shadir.formats.spirv.writer" in imported
    slow = {"dataclasses", "inspect", "multiprocessing", "numpy", "pathlib", "rich", "shutil"}
    assert not imported & {*slow, "_colorize", "subprocess", "shadir.formats.text", "shadir.run"}
