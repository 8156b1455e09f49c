"""The coverage, the fixed inputs and spirv-val, in every command that checks."""

from pathlib import Path

import numpy as np
import pytest
from support import judges
from support.command import shadir

from shadir.verify.check import modules

SOURCE = """#version 450
layout(local_size_x = 4) in;
layout(constant_id = 0) const uint KEY = 0;
layout(binding = 0) buffer Data { uint data[]; };
layout(push_constant) uniform P { uint password; };
void main() {
    uint x = data[gl_GlobalInvocationID.x];
    if (password * 2654435761u + KEY == 4031411893u) {
        x = (x * 3 + 1) ^ (x >> 2);
        x = (x * 5 + 7) ^ (x >> 3);
    }
    data[gl_GlobalInvocationID.x] = x + 1;
}
"""
PASSWORD = 4031411893 * pow(2654435761, -1, 1 << 32) % (1 << 32)
OPEN = ["--spec", "KEY=0", "--uniform", f"password={PASSWORD}"]


@pytest.fixture(autouse=True)
def in_scratch_folder_with_no_proof(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(modules, "is_quickly_proved", lambda *arguments: False)
    Path("a.comp").write_text(SOURCE)
    Path("b.comp").write_text(SOURCE.replace(">> 3", ">> 4"))


def test_check_and_opt_give_one_verdict_with_the_lines_not_reached():
    optimised = shadir("opt", "a.comp", "-o", "a.spv", "--check")
    checked = shadir("check", "a.comp", "a.spv")
    assert (optimised.returncode, checked.returncode) == (3, 3)
    heading, *lines = checked.stdout.splitlines()
    assert heading == "could not tell"
    assert any(line.endswith("lines 9-10") for line in lines)
    assert all(line.strip() in optimised.stderr for line in lines)
    assert shadir("check", "a.comp", "a.spv", "--min-coverage", "30").returncode == 0


def test_fixed_inputs_reach_the_rest():
    np.save("data.npy", np.full(8, 1000, np.uint32))
    more = ["--buffer", "0=data.npy", "--groups", "2", "--save", "."]
    done = shadir("check", "a.comp", "b.comp", *OPEN, *more)
    x = 3001 ^ 250
    assert done.returncode == 1
    assert f"is {((x * 5 + 7) ^ (x >> 3)) + 1} in A" in done.stdout
    done = shadir("check", "a.comp", "b.comp", "--uniform", "pasword=1")
    assert (done.returncode, "no single uniform is named 'pasword'" in done.stderr) == (2, True)


def test_spirv_val_judges_the_output_if_it_is_there(monkeypatch):
    judges.require("spirv-val")
    shadir("opt", "a.comp", "-o", "a.spv")
    # The capability Shader becomes Matrix.
    Path("b.spv").write_bytes(Path("a.spv").read_bytes().replace(b"\x11\0\2\0\1", b"\x11\0\2\0\0"))
    done = shadir("check", "a.spv", "b.spv", *OPEN)
    assert (done.returncode, "spirv-val rejects the output" in done.stdout) == (1, True)
    monkeypatch.setenv("PATH", "")
    assert "spirv-val did not run" in shadir("check", "a.spv", "a.spv", *OPEN).stdout


def test_a_build_checks_each_permutation_once():
    entry = '[[shader]]\nsources = "a.comp"\nspec = { KEY = [0, 1] }\n'
    Path("m.toml").write_text(f'output = "out"\n{entry}options = {{ check = true }}\n')
    first, again = (shadir("build", "m.toml", "-j1") for _ in range(2))
    assert (first.returncode, again.returncode) == (3, 3)
    assert "lines 9-10" in again.stderr
    assert "0 built, 2 " in again.stderr
    assert shadir("build", "m.toml", "-j1", "--min-coverage", "30").returncode == 0
