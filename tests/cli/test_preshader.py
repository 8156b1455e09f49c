"""Preshaders through the commands and a manifest."""

import json

import numpy as np
import pytest
from support.command import shadir as command
from support.judges import validate
from support.preshaders import CProgram
from support.shaders import module

import shadir

BLOCK = "layout(binding = 0) uniform U { mat4 a, b; float e; };"
VARYING = "layout(location = 0) in vec4 v; layout(location = 0) out vec4 o;"
TUNED = "layout(constant_id = 0) const float TUNED = 2.0;"
ODD = 'odd "*?? name'
UNIFORMS = np.linspace(-1, 1, 33, dtype=np.float32).tobytes()


@pytest.fixture
def shaders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "in"
    folder.mkdir()
    for name, stage, body in [
        ("a.vert", "vert", "gl_Position = a * b * v; o = v;"),
        ("a.frag", "frag", "o = v * sin(e * TUNED) + tan(e);"),
        (ODD, "frag", "o = v;"),
    ]:
        (folder / f"{name}.spv").write_bytes(module(stage, BLOCK + VARYING + TUNED, body))
    return folder


def succeed(*words):
    done = command(*words)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def place_of(path):
    found = shadir.load(path).preshader()
    return found and (found.set, found.binding)


def test_a_folder_is_split_checked_and_written_in_its_forms(shaders, tmp_path):
    succeed("opt", "in", "-o", "out", "--preshader", "vert=1.0,frag=1.1", "--strip", "-j1")
    assert [place_of(f"out/{name}.spv") for name in ("a.vert", "a.frag", ODD)] == [
        (1, 0),
        (1, 1),
        None,
    ]
    assert "3 no difference found" in succeed("check", "in", "out", "-j1").stdout
    assert not succeed("preshader", "out", "--header", "pre.h", "--compute", "compute").stderr
    preshader = shadir.load("out/a.vert.spv").preshader()
    assert (tmp_path / "compute/a.vert.spv").read_bytes() == preshader.to_spirv()
    validate((tmp_path / f"compute/{ODD}.spv").read_bytes())
    fill = 'pre_find_preshader("a.vert.spv")->fill'
    in_c = CProgram(tmp_path, (tmp_path / "pre.h").read_text(), fill)
    assert in_c(64, {(0, 0): UNIFORMS}) == preshader({0: UNIFORMS})


def test_reflect_says_what_it_fills_and_reads(shaders):
    succeed("opt", "in/a.vert.spv", "-o", "a.spv", "--preshader", "1.2", "--check")
    found = json.loads(succeed("reflect", "a.spv", "--json").stdout)
    inputs = [{"name": "U", "set": 0, "binding": 0}]
    assert found["preshader"] == {"set": 1, "binding": 2, "size": 64, "inputs": inputs}
    assert [each["used"] for each in found["bindings"][0]["block"]["members"]] == [
        True,
        True,
        False,
    ]
    assert "preshader, fills 64 bytes at set 1 binding 2" in succeed("reflect", "a.spv").stdout


def test_linked_stages_get_a_block_each(shaders):
    stages = ["in/a.frag.spv", "in/a.vert.spv"]
    succeed("link", *stages, "-o", "out", "--preshader", "1.4", "--check")
    assert [place_of(f"out/a.{stage}.spv") for stage in ("vert", "frag")] == [(1, 4), (1, 5)]
    done = command("link", *stages, "-o", "out", "--preshader", "vert=1.4,frag=1.4")
    assert done.returncode == 2 and "cannot share a binding" in done.stderr


def test_stages_that_would_collide_are_warned_of(shaders):
    succeed("opt", "in", "-o", "out", "--preshader", "1.0", "-j1")
    assert "vert=1.0,frag=1.1" in succeed("preshader", "out", "--header", "pre.h").stderr


def test_stages_that_collide_fail_the_check(shaders):
    succeed("opt", "in", "-o", "out", "--preshader", "1.0", "-j1")
    stages = [f"{folder}/a.{stage}.spv" for folder in ("in", "out") for stage in ("vert", "frag")]
    done = command("check", "--pipeline", *stages)
    assert done.returncode == 1 and "set 1, binding 0" in done.stdout


def test_a_module_is_not_replaced_by_its_compute_shader(shaders):
    for source, target in [("in/a.vert.spv", "in/a.vert.spv"), ("in", "in/")]:
        assert "apart from IN" in command("preshader", source, "--compute", target).stderr


def test_each_permutation_of_a_build_has_its_own(shaders, tmp_path):
    manifest = """
        [[shader]]
        sources = ["in/a.frag.spv"]
        file = "{{TUNED}}.spv"
        spec = {{ TUNED = [1, 3] }}
        options = {{ preshader = "{}", check = true }}
    """
    for place, built in [("1.0", "2 built"), ("1.0", "0 built"), ("1.1", "2 built")]:
        (tmp_path / "shaders.toml").write_text(manifest.format(place))
        assert built in succeed("build", "shaders.toml", "--header", "all.h", "-j1").stderr
    assert place_of("out/3.spv") == (1, 1)
    in_c = CProgram(tmp_path, (tmp_path / "all.h").read_text(), "all_fill_3")
    block = np.frombuffer(in_c(8, {(0, 0): UNIFORMS}), np.float32)
    np.testing.assert_allclose(sorted(block), [np.sin(3), np.tan(1)], 1e-6)
    (tmp_path / "shaders.toml").write_text(manifest.format("0.0"))
    assert "cannot have set 0, binding 0" in command("build", "shaders.toml", "-j1").stderr
