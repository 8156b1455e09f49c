import os
import random
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support import judges
from support.command import COMMAND, shadir
from support.example import MODULE, SOURCE
from support.studio import (
    EXAMPLE,
    INCLUDING,
    SHOWING,
    build,
    contents,
    index,
    lay_out,
    lay_out_fixed_uniforms,
    modules,
)

from shadir import load, optimize
from shadir.batch import permutations


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def shown_values():
    return [re.search(r"OpConstant %float (\S+)", judges.disassemble(m))[1] for m in modules()]


def test_the_example():
    judges.require("glslang")
    shutil.copytree(EXAMPLE, ".", dirs_exist_ok=True)
    assert build() == (7, 0)
    found = index()
    assert (found["version"], found["failed"]) == (1, [])
    choices = [(False, 1), (False, 2), (False, 4), (True, 1), (True, 2)]
    assert [tuple(row["values"].values()) for row in found["shaders"]] == choices
    for (fog, _), module in zip(choices, modules(), strict=True):
        judges.validate(module, "vulkan1.1")
        text = judges.disassemble(module)
        assert (" Exp " in text, "SpecId" in text) == (fog, False)
    assert len(set(modules())) == 5
    vertex = [Path("out", row["files"]["surface.vert"]) for row in found["pipelines"]]
    assert [" Length " in judges.disassemble(path.read_bytes()) for path in vertex] == [False, True]
    first = contents("out")
    shutil.rmtree("out")
    assert build() == (0, 7)
    assert contents("out") == first


def test_identical_results_are_stored_once_and_no_text_reaches_a_file_name():
    judges.require("glslang")
    values = ["../../x", "$(a) `b`", '"é"']
    text = f"[[shader]]\nname = '../up'\nsources = 'a.frag'\ndefines.A = {values}"
    lay_out({"a.frag": SOURCE.read_bytes(), "shaders.toml": text})
    build()
    assert [row["values"]["A"] for row in index()["shaders"]] == values
    assert modules() == modules()[:1] * 3
    assert re.fullmatch(r"[0-9a-f]{32}\.spv index\.json", " ".join(sorted(contents("out"))))


def test_a_module_is_read_once_for_all_its_specialisations(monkeypatch):
    read = permutations.read_shader

    def read_and_count(form):
        with Path("reads").open("a") as file:
            file.write("|")
        return read(form)

    # Forked workers inherit it.
    monkeypatch.setattr(permutations, "read_shader", read_and_count)
    lay_out_fixed_uniforms(40)
    build("-j1")
    assert Path("reads").read_text() == "|"
    assert len(set(modules())) == 40
    build("-j2", "--no-cache", "-o", "again")
    assert contents("again") == contents("out")


def test_names_are_stripped_only_after_they_have_served_as_keys():
    lay_out_fixed_uniforms(2)
    lay_out({"shaders.toml": "options.strip = true\n" + Path("shaders.toml").read_text()})
    build()
    assert len(set(modules())) == 2
    assert "OpName" not in judges.disassemble(modules()[0])


def test_a_key_that_no_module_has():
    lay_out({"a.spv": MODULE, "shaders.toml": "[[shader]]\nsources = 'a.spv'\nspec.NO = 1"})
    for _ in range(2):
        done = shadir("build", "shaders.toml")
        assert done.returncode == 2
        assert done.stderr.startswith("shadir: shader[0].spec.NO: no module has it")


def test_failures_are_told_once_and_stop_no_other():
    text = "[[shader]]\nsources = '*.spv'\nuniforms.'Lamps.place[0].x' = [1, 2, 3]"
    lay_out({"a.spv": MODULE[:50], "b.spv": MODULE, "shaders.toml": text})
    done = shadir("build", "shaders.toml")
    error, summary = done.stderr.splitlines()
    assert done.returncode == 2
    assert error.startswith("shadir: a.spv (Lamps.place[0].x=1; and 2 more): ")
    assert summary.endswith("3 built, 0 from the cache, 3 failed")
    assert [row["source"] for row in index()["shaders"]] == ["b.spv"] * 3
    assert [error.endswith(row["error"]) for row in index()["failed"]] == [True] * 3


def test_only_the_permutations_that_use_an_include_are_built_again():
    judges.require("glslang")
    source = INCLUDING + '#ifdef A\n#include "a.h"\n#else\n#include <b.h>\n#endif\n' + SHOWING
    text = "include = ['../$ #i']\n[[shader]]\nsources = 's/*.frag'\ndefines.A = [true, false]"
    lay_out({"p/shaders.toml": text, "p/s/x.frag": source, "$ #i/a.h": '#include "sub/c.h"\n'})
    lay_out({"$ #i/sub/c.h": "#define VALUE 1.0\n", "$ #i/b.h": "#define VALUE 2.0\n"})
    os.chdir("p")
    assert (build(), shown_values()) == ((2, 0), ["1", "2"])
    lay_out({"../$ #i/sub/c.h": "#define VALUE 3.0\n"})
    assert (build(), shown_values()) == ((1, 1), ["3", "2"])
    # The source's folder comes before the include folders, even from inside `a.h`...
    lay_out({"../$ #i/a.h": '#include "d.h"\n', "s/d.h": "#define VALUE 4.0\n"})
    assert (build(), shown_values()) == ((1, 1), ["4", "2"])
    # ...but the folder of `a.h` comes first of all.
    lay_out({"../$ #i/d.h": "#define VALUE 5.0\n"})
    assert (build(), shown_values()) == ((1, 1), ["5", "2"])
    Path("../$ #i/d.h").unlink()
    assert (build(), shown_values()) == ((1, 1), ["4", "2"])


def test_a_rebuild_only_asks_the_compiler_its_version_and_a_new_one_builds_again(monkeypatch):
    script = f'#!/bin/sh\necho "$1" >> "{Path.cwd()}/calls"\n[ "$1" = --version ] && echo "$NEW"\n'
    lay_out({"bin/glslang": script + f'exec "{judges.require("glslang")}" "$@"\n'})
    Path("bin/glslang").chmod(0o755)
    monkeypatch.setenv("PATH", "bin")
    text = "[[shader]]\nsources = 'a.frag'\ndefines.VALUE = [1.0, 2.0]"
    lay_out({"a.frag": INCLUDING + SHOWING, "shaders.toml": text})
    build()
    Path("calls").unlink()
    assert build() == (0, 2)
    assert Path("calls").read_text() == "--version\n"
    monkeypatch.setenv("NEW", "version 99")
    assert build() == (2, 0)


def test_options_sources_and_our_own_version_are_in_the_key(monkeypatch):
    text = "[[shader]]\nsources = 'a.spv'\n"
    lay_out({"a.spv": MODULE, "shaders.toml": text})
    assert [build(), build()] == [(1, 0), (0, 1)]
    lay_out({"shaders.toml": text + "options.strip = true"})
    assert (build(), modules()) == ((1, 0), [optimize(MODULE, strip=True)])
    lay_out({"a.spv": load(MODULE).to_spirv()})
    assert build() == (1, 0)
    monkeypatch.setattr("shadir.batch.tasks.own_version", lambda: "the next")
    assert build() == (1, 0)


def test_damaged_output_is_mended_and_pruning_spares_the_files_of_others():
    lay_out_fixed_uniforms(3)
    build()
    whole = contents("out")
    lay_out({f"out/{index()['shaders'][0]['file']}": b"damage"})
    assert (build(), contents("out")) == ((0, 3), whole)
    lay_out_fixed_uniforms(1)
    lay_out({"out/mine.spv": b""})
    build("--prune")
    assert set(contents("out")) == {index()["shaders"][0]["file"], "index.json", "mine.spv"}


@pytest.mark.parametrize("seed", range(6))
def test_a_damaged_cache_gives_misses(seed):
    lay_out_fixed_uniforms(3)
    build()
    (path,) = Path(".shadir-cache").glob("*.sqlite")
    data, rng = bytearray(path.read_bytes()), random.Random(seed)
    for _ in range(5**seed):
        data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
    path.write_bytes(data)
    build("-o", "again")
    assert contents("again") == contents("out")
    build()
    assert build() == (0, 3)


def test_concurrent_and_killed_builds_share_a_cache_and_a_folder():
    lay_out_fixed_uniforms(30)
    command = [*COMMAND, "build", "shaders.toml", "-j1"]
    processes = [subprocess.Popen(command, stderr=subprocess.PIPE) for _ in range(3)]
    while len(list(Path().glob("out/*.spv"))) < 10 and processes[0].poll() is None:
        time.sleep(0.005)
    processes[0].send_signal(signal.SIGKILL)
    said = [process.communicate(timeout=120)[1] for process in processes]
    assert [process.returncode for process in processes[1:]] == [0, 0]
    assert b"warning" not in b"".join(said)
    assert build("-o", "cached") == (0, 30)
    build("-o", "clean", "--no-cache")
    assert contents("out") == contents("cached") == contents("clean")


def test_opt_with_a_cache(monkeypatch):
    lay_out({"in/a.spv": MODULE})
    words = ["opt", "in", "--cache", "cache", "-o"]
    first = shadir(*words, "first")
    monkeypatch.setattr("shadir.batch.optimizer.compile_module", lambda *_: b"compiled")
    assert shadir(*words, "second").returncode == first.returncode == 0
    assert contents("first") == contents("second") == {"a.spv": optimize(MODULE)}
    shadir(*words, "third", "-Os")
    assert contents("third") == {"a.spv": b"compiled"}


@pytest.mark.parametrize("size", ["false", "true"])
def test_a_large_module_is_refolded_to_what_the_whole_pipeline_gives(size):
    steps = "".join(f"if (ON) x = sin(x + {n}.5); x = cos(x * {n}.25);\n" for n in range(300))
    source = f"""#version 450
        layout(constant_id = 0) const bool ON = false;
        layout(constant_id = 1) const int COUNT = 2;
        layout(binding = 0) buffer Data {{ float data; }};
        layout(binding = 1) buffer Extra {{ float extra; }};
        void main() {{
            float x = ON ? extra : data;
            {steps}
            for (int i = 0; i < COUNT; i++) x = tan(x);
            data = x;
        }}"""
    module = judges.compile_glsl(source)
    matrix = (
        f"spec = {{ ON = false, COUNT = [1, 500] }}\noptions = {{ strip = true, size = {size} }}"
    )
    lay_out({"a.spv": module, "shaders.toml": f"[[shader]]\nsources = 'a.spv'\n{matrix}"})
    build()
    for row, found in zip(index()["shaders"], modules(), strict=True):
        judges.validate(found)
        whole = optimize(module, spec=row["values"], strip=True, size=size == "true")
        assert sorted(re.findall(r"Op\w+", judges.disassemble(found))) == sorted(
            re.findall(r"Op\w+", judges.disassemble(whole))
        )
