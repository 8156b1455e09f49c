"""`--header` writes modules as C, which compilers of C and of C++ judge."""

import os
import subprocess
from pathlib import Path

import pytest
from support import judges
from support.command import shadir
from support.example import FROM_THE_FUTURE, MODULE, from_words, words_of
from support.studio import build, lay_out, lay_out_fixed_uniforms, modules

from shadir.batch.c_header import CHeader

STRICT = ["-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-pedantic", "-Werror", "-trigraphs"]
LANGUAGES = {"C": ["cc", "-xc", "-std=c99"], "C++": ["c++", "-xc++", "-std=c++11"]}
# It writes out the module of each name that it is given, and a dash for one that is not there.
PROGRAM = """
#include <stdio.h>
#include "{header}"
#include "{header}"
int main(int count, char **names) {{
    for (int i = 1; i < count; i++) {{
        const {prefix}_module *found = {prefix}_find(names[i]);
        if (found) fwrite(found->code, 1, found->size, stdout); else putchar('-');
    }}
    return {status};
}}
"""


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def looked_up(header, prefix, names, language="C", status="0"):
    compiler, *flags = LANGUAGES[language]
    text = PROGRAM.format(header=header, prefix=prefix, status=status).encode()
    command = [judges.require(compiler), *flags, *STRICT, "-I.", "-", "-o", "program"]
    done = subprocess.run(command, input=text, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return subprocess.run(["./program", *names], capture_output=True, check=True).stdout


@pytest.mark.parametrize("language", LANGUAGES)
def test_any_name_stays_text(language):
    names = ["a-b.spv", "a_b.spv", "A_b.spv", "find.spv", "count", "int", "é.spv", "__.spv", "1st"]
    names += ['"}; int x; {"', "*/ x /*", "??/", "line\n#error", "back\\", "\x011", "{prefix}"]
    names += [os.fsdecode(b"\xff"), "a_b_0d4b0ba1"]
    made = {name: MODULE[:4] + bytes([number] * 4) for number, name in enumerate(names)}
    made["same"] = made["1st"]
    CHeader("9 lives.h").write(made.items())
    status = "spv_9_lives_spv_same != &spv_9_lives_spv_1st[0] || sizeof spv_9_lives_spv_same != 8"
    found = looked_up("9 lives.h", "spv_9_lives", [*made, "", "absent", "~"], language, status)
    assert found == b"".join(made.values()) + b"---"
    assert "__" not in Path("9 lives.h").read_text().replace('"__.spv"', "")


def test_opt_writes_the_header_of_a_folder():
    swapped = from_words(words_of(FROM_THE_FUTURE), ">")
    lay_out({"in/a.spv": MODULE, "in/more/b.spv": swapped})
    assert shadir("opt", "in", "-o", "out", "--header", "all.h", "-j1").returncode == 0
    found = looked_up("all.h", "all", ["a.spv", "more/b.spv"], status="all_count - 2")
    assert found == Path("out/a.spv").read_bytes() + FROM_THE_FUTURE


def test_the_one_module_of_a_header_can_have_a_short_name():
    lay_out({"in.spv": MODULE})
    assert shadir("opt", "in.spv", "-o", "a.frag.spv", "--header", "a.frag.h").returncode == 0
    assert "uint32_t a_frag_spv[] = {\n    0x07230203, 0x00010000," in Path("a.frag.h").read_text()


def test_a_build_names_its_permutations_and_leaves_a_right_header_alone():
    lay_out_fixed_uniforms(2)
    build("--header", "out/s.h")
    names = [f"a.spv Lamps.place[0].x={value}" for value in (0, 1)]
    assert looked_up("out/s.h", "s", names, "C++") == b"".join(modules())
    os.utime("out/s.h", (1, 1))
    build("--header", "out/s.h")
    assert Path("out/s.h").stat().st_mtime == 1
    lay_out_fixed_uniforms(3)
    build("--header", "out/s.h")
    assert "s_count = 3" in Path("out/s.h").read_text()


@pytest.mark.parametrize("command", ["opt in -o out -j1", "build shaders.toml -j1"])
def test_no_header_lacks_a_module_or_replaces_other_text(command):
    lay_out({"in/a.spv": MODULE, "in/b.spv": MODULE[:100], "mine.h": "int mine;"})
    lay_out({"shaders.toml": "[[shader]]\nsources = 'in/*'"})
    assert "is not written over" in shadir(*command.split(), "--header", "mine.h").stderr
    assert "must end in one of .h" in shadir(*command.split(), "--header", "a.spv").stderr
    assert (Path("mine.h").read_text(), Path("out").exists()) == ("int mine;", False)
    assert shadir(*command.split(), "--header", "new.h").returncode == 2
    assert not Path("new.h").exists()
