"""A build touches only what its own manifest wrote."""

import json
import shutil
from hashlib import sha256
from pathlib import Path

import pytest
from support.command import shadir
from support.example import MODULE
from support.studio import build, contents, index, lay_out, lay_out_fixed_uniforms

OTHER = "[[shader]]\nsources = 'b.spv'\noptions.strip = true"


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lay_out({"b.spv": MODULE, "other.toml": OTHER})
    lay_out_fixed_uniforms(3)


def stored(content):
    return f"{sha256(content).hexdigest()[:32]}.spv"


def named():
    return {"index.json", *[row["file"] for row in index()["shaders"]]}


def refusal(manifest):
    before = contents("out")
    done = shadir("build", manifest, "--prune")
    assert (done.returncode, contents("out")) == (2, before)
    return done.stderr


def lay_out_the_first_release():
    """Its folders have no ledger. One module is in use, and one is left from an earlier build."""
    row = json.dumps({"source": "a.spv", "values": {}, "file": stored(b"in use")})
    text = f'{{"version": 1,\n"shaders": [\n  {row}\n],\n"pipelines": [\n],\n"failed": [\n]}}\n'
    lay_out({"out/index.json": text, f"out/{stored(b'in use')}": b"in use"})
    lay_out({f"out/{stored(b'earlier')}": b"earlier"})


def test_pruning_deletes_what_any_earlier_build_wrote_and_nothing_else():
    foreign = {stored(MODULE): MODULE, "0" * 32 + ".spv": b"mine"}
    lay_out({f"out/{name}": content for name, content in foreign.items()})
    build()
    # As Make does after a failure.
    Path("out/index.json").unlink()
    for count, flags in [(2, []), (1, ["--prune"])]:
        lay_out_fixed_uniforms(count)
        build(*flags)
    assert set(contents("out")) == named() | set(foreign)
    assert len(named()) == 2


def test_pruning_spares_an_output_that_has_become_an_input():
    build()
    source = Path("out", index()["shaders"][0]["file"])
    lay_out({"shaders.toml": f"[[shader]]\nsources = '{source}'\noptions.strip = true"})
    build("--prune")
    assert set(contents("out")) == named() | {source.name}


def test_pruning_spares_a_file_that_was_there_first_even_if_a_build_used_it():
    build("-o", "first")
    lay_out({f"out/{name}": data for name, data in contents("first").items() if ".spv" in name})
    build()
    lay_out_fixed_uniforms(1)
    build("--prune")
    assert len(contents("out")) == 4


@pytest.mark.parametrize("built", [False, True])
@pytest.mark.parametrize(
    "text", ['{"name": "site"}', '{"version": 1, "shaders": []}', "[1]", '{"version": 2}', "text"]
)
def test_a_foreign_index_stays(text, built):
    if built:
        build()
    lay_out({"out/index.json": text})
    assert "out/index.json is not the index of a build" in refusal("shaders.toml")


@pytest.mark.parametrize("length", [0, 9, 60])
def test_an_index_that_was_cut_short_is_mended(length):
    build()
    whole = contents("out")
    lay_out({"out/index.json": whole["index.json"][:length]})
    assert (build(), contents("out")) == ((0, 3), whole)


def test_a_folder_belongs_to_one_manifest():
    build()
    shutil.copy("shaders.toml", "twin.toml")
    for manifest in ("other.toml", "twin.toml"):
        assert f"out/ holds the build of {Path.cwd()}/shaders.toml" in refusal(manifest)
    Path("shaders.toml").unlink()
    assert "lists none of this manifest's shaders" in refusal("other.toml")


def test_an_emptied_folder_is_free_for_another_manifest():
    build()
    for name in contents("out"):
        Path("out", name).unlink()
    assert build(manifest="other.toml") == (1, 0)


def test_a_manifest_may_be_renamed_and_a_project_copied():
    build()
    lay_out_fixed_uniforms(2)
    Path("shaders.toml").rename("renamed.toml")
    build("--prune", manifest="renamed.toml")
    assert set(contents("out")) == named()
    shutil.copytree(".", "copy", ignore=shutil.ignore_patterns("copy"))
    assert build(manifest=Path("copy/renamed.toml").absolute()) == (0, 2)


def test_a_folder_of_the_first_release_goes_on_building():
    lay_out_the_first_release()
    assert "lists none of this manifest's shaders" in refusal("other.toml")
    lay_out({"shaders.toml": "[[shader]]\nsources = '**/*.spv'"})
    assert [sum(build("--prune")) for _ in range(2)] == [2, 2]
    assert set(contents("out")) == named() | {stored(b"earlier")}
