"""A manifest's variants, and the names that its templates give to modules."""

import json
import os
from pathlib import Path

import pytest
from support import judges
from support.command import shadir
from support.example import MODULE
from support.studio import SHOWING, build, index, lay_out, modules

UNIFORM = "Lamps.place[0].x"


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def manifest(template, values=(1, 2), sources="in/a.frag.spv", top=""):
    entry = f'[[shader]]\nsources = "{sources}"\nuniforms."{UNIFORM}" = {list(values)}\n'
    file = f"file = {json.dumps(template.replace('#', UNIFORM))}\n" if template else ""
    lay_out({"in/a.frag.spv": MODULE, "shaders.toml": top + entry + file})


def written(folder="out"):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*.spv"))


def refusal(*flags):
    done = shadir("build", "shaders.toml", *flags)
    assert done.returncode == 2
    return done.stderr


def test_variants_set_their_macros_together():
    judges.require("glslang")
    source = "#version 450\n#ifndef B\n#define B 7\n#endif\n#define VALUE (A * B + C)\n" + SHOWING
    entry = """
        [[shader]]
        sources = "a.frag"
        variants = [
            { name = "low", defines = { A = 2, B = false } },
            { name = "high", defines = { A = 100, B = true } },
        ]
        defines = { C = [1, 3] }
        exclude = [{ variant = "low", C = 3 }]
        file = "{stem}_{variant}_{C}.spv"
    """
    lay_out({"a.frag": source, "shaders.toml": entry})
    assert build("-j1") == (3, 0)
    assert index()["shaders"][0]["values"] == {"variant": "low", "C": 1}
    assert written() == ["a_high_1.spv", "a_high_3.spv", "a_low_1.spv"]
    for module, value in zip(modules(), [15, 101, 103], strict=True):
        assert f"OpConstant %float {value}\n" in judges.disassemble(module)
    lay_out({"shaders.toml": entry.replace("A = 2", "A = 3")})
    assert build("-j1") == (1, 2)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("variants = []", "variants: it needs at least one"),
        ("variants = [{ defines = { A = 1 } }]", "variants[0].name: a variant needs a name"),
        ("variants = [{ name = 'a' }, { name = 'a' }]", "variants[1].name: a is listed twice"),
        ("variants = [{ name = 'a', A = 1 }]", "variants[0].A: unknown key"),
        ("variants = [{ name = 'a', defines.A = [1, 2] }]", "each macro one value"),
        ("variants = [{ name = 'a', defines.A = 1 }]\ndefines.A = 2", "variants has that name"),
        ("variants = [{ name = 'a' }]\nspec.variant = 2", "variants has that name"),
        ("variants = [{ name = 'a' }]\nexclude.variant = 'b'", "never has the value b"),
        ("defines.stem = 1\nfile = '{stem}.spv'", "{stem} has two meanings"),
        ("defines.A = '../..'\nfile = 'x/{A}/a.spv'", "would leave the output folder"),
        ("defines.A = ['x', 'X']\nfile = '{A}.spv'", "both a.frag (A=x) and a.frag (A=X)"),
        ("defines.A = ['é', 'e\u0301']\nfile = '{A}.spv'", "would be the file of both"),
        ("file = 'a.spv'\n[[shader]]\nname = 'n'\nsources = 'a.frag'\nfile = 'a.spv'", "of both"),
    ],
)
def test_a_mistake_is_found_before_any_work(keys, message):
    lay_out({"a.frag": "", "shaders.toml": f"[[shader]]\nsources = 'a.frag'\n{keys}"})
    assert message in refusal()
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("../{#}.spv", "would leave"),
        ("/tmp/{#}.spv", "would leave"),
        ("a\\{#}.spv", "Windows does not allow"),
        ("c:{#}.spv", "Windows does not allow"),
        ("Com{#}.spv", "a device on Windows"),
        (".git/{#}.spv", "empty or hidden"),
        ("a.spv/{#}.spv", "the name of an output"),
        ("a\n{#}.spv", "cannot be printed"),
        ("x" * 251 + "{#}.spv", "more than 255 bytes"),
        ("a" * 31 + "{#}.spv", "from its hash"),
        ("{#}.frag", "does not end in .spv"),
        ("{stem}.spv", "would be the file of both"),
        ("{stme}.spv", "did you mean 'stem'"),
        ("{name}.spv", "unknown field 'name'"),
        ("{source.__class__}.spv", "unknown field"),
        ("{#!r}.spv", "a field is"),
        ("{#.spv", "write a brace twice"),
    ],
    ids=range(17),
)
def test_a_template_that_is_refused(template, message):
    manifest(template)
    assert "shader[0].file: " in refusal()
    assert message in refusal()


def test_named_modules_are_those_that_hashes_would_name():
    manifest("")
    build()
    hashed = modules()
    manifest("{folder}/é {{{stem}}}{#:-}{#}.{suffix}.spv")
    assert build("--prune") == (0, 2)
    assert written() == ["in/é {a.frag}-1.spv.spv", "in/é {a.frag}-2.spv.spv"]
    assert modules() == hashed


def test_only_a_file_that_is_wrong_is_written_again():
    manifest("{#}.spv")
    build()
    right = modules()
    os.utime("out/1.spv", (1, 1))
    Path("out/2.spv").write_bytes(b"damaged")
    build()
    assert (modules(), Path("out/1.spv").stat().st_mtime) == (right, 1)


def test_prune_deletes_only_what_a_build_wrote():
    manifest("é/{#}.spv", [1, 2, 3])
    build()
    lay_out({"out/é/3.spv": b"edited", "out/é/4.spv": MODULE, "outside.spv": modules()[0]})
    ledger = Path("out/.shadir-build")
    first = ledger.read_text().splitlines()[1]
    lay_out(
        {ledger: f"{ledger.read_text()}{json.dumps(['../outside.spv', json.loads(first)[1]])}\n"}
    )
    manifest("é/{#}.spv", [1])
    build("--prune")
    assert written() == ["é/1.spv", "é/3.spv", "é/4.spv"]
    assert Path("outside.spv").exists()


@pytest.mark.parametrize("link", ["out/a", "out/a/b/1.spv"])
def test_a_link_cannot_lead_a_module_out_of_the_folder(link):
    manifest("a/b/{#}.spv")
    Path(link).parent.mkdir(parents=True)
    Path("elsewhere").mkdir()
    Path(link).symlink_to(Path("elsewhere" if link == "out/a" else "elsewhere/x.spv").resolve())
    assert "passes through a link" in refusal()
    assert list(Path("elsewhere").iterdir()) == []


def test_no_source_is_written_over():
    manifest("{source}", [1])
    assert "both the source in/a.frag.spv and" in refusal("-o", ".")
    assert Path("in/a.frag.spv").read_bytes() == MODULE


def test_a_glob_skips_named_outputs_and_a_template_can_be_shared():
    manifest("", sources="**/*.spv", top=f'file = "deep/{{stem}}{{{UNIFORM}}}.spv"\n')
    assert [build(), build(), build("-o", "other")] == [(2, 0), (0, 2), (0, 2)]
    assert written() == written("other") == ["deep/a.frag1.spv", "deep/a.frag2.spv"]
