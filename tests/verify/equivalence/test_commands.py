"""`--prove` on each command, and `shadir.prove`."""

import sys
from pathlib import Path

import pytest
from support.command import offer_pass, shadir
from support.ir import parse
from support.pipelines import briefly, stage
from support.proof import fragment

import shadir as library
from shadir.ir import ops
from shadir.verify.equivalence.proof import prove_stages

SUM = "%r = iadd %i, %j; store %whole, %r"
VERTEX = stage(
    "vert",
    "@0 out vec4 unread; @1 out vec2 uv; @2 out float one; @3 flat out float id;",
    "unread = p; uv = p.xy * 2; one = 1; id = p.w;",
)
FRAGMENT = stage(
    "frag",
    "@1 in vec2 uv; @2 in float one; @3 flat in float id;",
    "color = vec4(uv, one, id);",
)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.sir").write_text(fragment(SUM))
    with briefly():
        yield


def against(body, *flags):
    Path("b.sir").write_text(fragment(body))
    return shadir("check", "--prove", "a.sir", "b.sir", "--save", "saved", *flags)


def test_a_proof_says_what_it_covers():
    done = against("%r = iadd %j, %i; store %whole, %r")
    assert done.returncode == 0
    assert done.stdout.startswith("proved for all inputs and specialisation values\n")
    assert "real numbers" in against(SUM + "; %s = fadd %x, %y; store %real, %s").stdout


def test_a_difference_comes_with_an_input():
    done = against("%r = isub %i, %j; store %whole, %r")
    assert done.returncode == 1
    assert "replay" in done.stdout


def test_no_proof_and_no_difference_is_status_3_with_the_place():
    done = against("%r = iadd %i, %j [relaxed]; store %whole, %r")
    assert done.returncode == 3
    assert done.stdout.startswith("not proved\n  in B, at instruction 18 (iadd) of 'main': the out")
    assert "RelaxedPrecision only in B" in done.stdout
    assert "too many steps" in against(SUM, "--proof-steps", "9").stdout


def test_opt_writes_what_is_proved_and_not_what_differs(monkeypatch, tmp_path):
    def subtract(shader):
        for instr in shader.functions[0].instructions_of(ops.IADD):
            instr.op = ops.ISUB
        return True

    done = shadir("opt", "--prove", "a.sir", "-o", "good.spv")
    assert (done.returncode, "proved for all" in done.stderr) == (0, True)
    offer_pass(monkeypatch, "subtract", subtract)
    assert (
        shadir("opt", "--prove", "--passes", "subtract", "a.sir", "-o", "bad.spv").returncode == 1
    )
    assert not (tmp_path / "bad.spv").exists()


def test_build_proves_by_flag_or_by_key(tmp_path):
    for key, flags in (("", ["--prove"]), ("options = { prove = true }\n", [])):
        (tmp_path / "m.toml").write_text(f'output = "out"\n[[shader]]\n{key}sources = ["a.sir"]\n')
        done = shadir("build", "m.toml", *flags)
        assert (done.returncode, "1 proved for all" in done.stderr) == (0, True), done.stderr


def test_link_is_proved_through_its_varyings(tmp_path):
    (tmp_path / "v.spv").write_bytes(VERTEX)
    (tmp_path / "f.spv").write_bytes(FRAGMENT)
    done = shadir("link", "--prove", "--pack", "v.spv", "f.spv", "-o", "linked")
    assert (done.returncode, "proved for all" in done.stderr) == (0, True), done.stderr


@pytest.mark.parametrize(
    ("old", "new"), [("%uv = var Input f32x2 [", "%uv = var Input f32x2 [Flat, "), ("2.0", "3.0")]
)
def test_a_varying_that_changes_is_not_proved(old, new):
    texts = [str(library.load(each)) for each in (VERTEX, FRAGMENT)]
    a, b = ([parse(text.replace(old, put)).entry_points[0] for text in texts] for put in (old, new))
    assert "'color' may differ" in prove_stages(a, b, steps=10_000).obstacle


def test_the_library_gives_a_verdict(monkeypatch):
    module = library.load("a.sir")
    assert library.prove(module, library.optimize(module.to_spirv())).status == "same"
    assert library.prove(module, module, steps=9).status == "unknown"
    monkeypatch.setitem(sys.modules, "z3", None)
    with pytest.raises(library.UsageError, match=r"shadir\[prove\]"):
        library.prove(module, module)
