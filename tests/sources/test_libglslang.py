"""glslang's library gives what its program gives, or nothing."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import judges
from support.studio import SHOWING, lay_out

from shadir.cli.glslc.limits import configuration
from shadir.sources import glslang, libglslang
from shadir.sources.languages import GLSL
from shadir.sources.options import SourceOptions
from shadir.sources.snapshot import SnapshotCollector

HEAD = "layout(location = 0) out float o;\n"


@pytest.fixture(autouse=True)
def with_the_library():
    judges.require("glslang")
    if libglslang._library() is None:
        judges.missing("glslang has no shared library")


def by_library(text, defines=(), headers=None):
    limits = configuration({})
    glsl = libglslang.GlslSource(
        text.encode(), "frag", "vulkan1.1", "", defines, headers or {}, limits
    )
    return libglslang.compile_glsl(glsl)


@pytest.mark.parametrize(
    "text",
    [
        f"#version 450\n{HEAD}#define N(x) -x\nvoid main() {{ o = -N(gl_FragCoord.x) + VULKAN; }}",
        f"#version 310 es\nprecision mediump float;\n{HEAD}void main() {{ o = float(__LINE__); }}",
        f"#version 450\n#pragma use_storage_buffer\nlayout(binding = 0) buffer B {{ float b; }};"
        f"{HEAD}void main() {{ o = b; }}",
    ],
    ids=["macros", "es", "pragma"],
)
def test_it_gives_the_bytes_of_the_program_every_time(text):
    expected = judges.compile_glsl(text, "frag", "vulkan1.1", [f"-P{glslang.INCLUDE_EXTENSION}"])
    assert by_library(text).module == expected
    assert by_library(text, ["b=c", "o=("]) is None
    assert by_library(text).module == expected


def test_it_tells_which_headers_were_included():
    text = '#version 450\n#include "a"\n#ifdef B\n#include "b"\n#endif\nvoid main() {}'
    assert by_library(text, headers={b"a": b"", b"b": b""}).included == {b"a"}
    assert by_library(text) is None


@pytest.mark.parametrize(
    "line",
    [
        "#pragma STDGL invariant(all)",
        '#extension GL_EXT_debug_printf : enable\nvoid f() { debugPrintfEXT("\\\\n"); }',
        "#line 0",
        "#extension GL_EXT_no_such_thing : warn",
        "void f();\nvoid g() { f(); }\nvoid main() { g(); }\n#define main other",
    ],
)
def test_it_leaves_to_the_program_what_it_might_garble_or_has_a_message_for(line):
    assert by_library(f"#version 450\n{line}\nvoid main() {{}}") is None


def test_a_version_that_is_too_low_prints_nothing(capfd):
    glsl = libglslang.GlslSource(b"#version 140", "comp", "vulkan1.0", "", [], {}, None)
    assert libglslang.compile_glsl(glsl) is None
    assert capfd.readouterr() == ("", "")


def test_it_is_not_used_for_another_glslang(tmp_path, monkeypatch):
    text = "#version 450\nvoid main() {}"
    assert by_library(text) is not None
    (library,) = libglslang._loaded
    for folder, file in [("bin", shutil.which("glslang")), ("lib", library[0])]:
        Path(tmp_path, folder).mkdir()
        shutil.copy(file, tmp_path / folder)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert by_library(text) is None


def test_ctrl_c_does_not_wait_for_it(tmp_path):
    doubling = "".join(f"#define M{n + 1} M{n} M{n}\n" for n in range(60))
    (tmp_path / "a.vert").write_text(f"#version 450\n#define M0\n{doubling}M60\n")
    script = """
from shadir.cli.glslc.main import start
from shadir.sources import libglslang
compile = libglslang._compile
libglslang._compile = lambda *given: print(flush=True) or compile(*given)
start()
"""
    command = [sys.executable, "-c", script, "a.vert"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, cwd=tmp_path, stdout=pipe, stderr=pipe) as process:
        try:
            assert process.stdout.readline() == b"\n"
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[1] == b"shadir-glslc: error: interrupted\n"
        finally:
            process.kill()


def test_a_build_gets_from_it_what_the_program_would_give(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["beside", "above", "listed"]
    lay_out(
        {f"{folder}/{name}.h": "#error hidden" for folder in ("in", "1", "2") for name in names}
    )
    Path("in/listed.h").unlink()
    lay_out(
        {
            "in/a.frag": f'#version 450\n#include "../lib/b.h"\n{SHOWING}',
            "in/plain.frag": f"#version 450\n#define VALUE gl_MaxDrawBuffers\n{SHOWING}",
            "lib/b.h": "".join(f'#include "{name}.h"\n' for name in names),
            "lib/beside.h": "\ufeff#define A 1\r\n",
            "in/above.h": "#define B 2",
            "1/listed.h": "#define VALUE A + B + C\n",
        }
    )
    options = SourceOptions(include_dirs=["1", "2"], defines=["C=4 == 4 ? 1 : 0"])
    for path in ("in/a.frag", "in/plain.frag"):
        snapshot, by_program, used = SnapshotCollector("").take(path, options), [], []
        expected = snapshot.compile_copy(by_program, GLSL, options, pytest.fail)
        with monkeypatch.context() as patch:
            patch.delattr(glslang, "run")
            assert snapshot.compile(used, path, GLSL, options, pytest.fail) == expected
        assert used == by_program
