"""The CMake package, and the example that uses it."""

import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from support import judges
from support.command import COMMAND, shadir
from support.example import MODULE
from support.studio import EXAMPLE, lay_out

START = "cmake_minimum_required(VERSION 3.20)\nproject(p NONE)\nfind_package(shadir REQUIRED)\n"


@pytest.fixture(autouse=True)
def with_a_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lay_out({"shadir": f'#!/bin/sh\nexec {shlex.join(COMMAND)} "$@"\n'})
    Path("shadir").chmod(0o755)


def cmake(*words, status=0):
    done = subprocess.run([judges.require("cmake"), *words], capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def configure(source, generator, status=0):
    package = shadir("--cmake-dir").stdout.strip()
    found = [f"-Dshadir_DIR={package}", f"-DSHADIR={Path('shadir').resolve()}"]
    return cmake("-S", source, "-B", "made", "-G", generator, *found, status=status)


def test_the_example():
    for program in ("glslang", "ninja", "cc"):
        judges.require(program)
    shutil.copytree(EXAMPLE, "my source")
    configure("my source", "Ninja")
    cmake("--build", "made")
    made = [Path("made", name) for name in ("foggy/surface.frag.spv", "studio")]
    first = [path.read_bytes() for path in made]
    judges.validate(first[0])
    size = Path("made/shaders/surface_fog_2.frag.spv").stat().st_size
    said = subprocess.check_output(made[1], text=True)
    assert said == f"9 modules; surface_fog_2.frag.spv has {size} bytes\n"
    assert "no work to do" in cmake("--build", "made")
    fog = Path("my source/include/fog.glsl")
    fog.write_text(fog.read_text().replace("0.05", "0.25"))
    assert "3 built, 4 from the cache" in cmake("--build", "made")
    assert all(path.read_bytes() != old for path, old in zip(made, first, strict=True))


def test_sources_with_headers_under_make():
    judges.require("make")
    call = 'shadir_add_shaders(s SOURCES "in/a $b.spv" EMBED OUTPUT_DIRECTORY o OPTIONS -Os)'
    lay_out({"p/CMakeLists.txt": START + call, "p/in/a $b.spv": MODULE})
    configure("p", "Unix Makefiles")
    assert "Building shaders" in cmake("--build", "made")
    assert shadir("opt", "p/in/a $b.spv", "-Os", "-o", "wanted.spv").returncode == 0
    assert Path("made/o/in/a $b.spv").read_bytes() == Path("wanted.spv").read_bytes()
    assert "a_b_spv[]" in Path("made/o/in/a $b.h").read_text()
    assert "Building shaders" not in cmake("--build", "made")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("SOURCES a.frag ../a.frag", "would write over"),
        ("SOURCES a.frag MANIFEST m.toml", "either SOURCES or MANIFEST"),
        ('SOURCES "a$(b).frag"', "a path may not hold '$('"),
        ("a.frag", "unknown arguments"),
    ],
)
def test_a_mistake_stops_the_configuration(words, message):
    judges.require("ninja")
    lay_out({"p/CMakeLists.txt": f"{START}shadir_add_shaders(s {words})"})
    assert message in " ".join(configure("p", "Ninja", status=1).split())
