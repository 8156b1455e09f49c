"""WGSL as the output of `opt`, of `build` and of the library."""

import json
from pathlib import Path

import pytest
from support import judges
from support.command import shadir

import shadir as library

VERTEX = """#version 450
layout(constant_id = 3) const float SCALE = 2.0;
layout(location = 0) in vec3 position;
layout(location = 0) out vec3 tint;
void main() {
    vec3 secret = position * SCALE;
    tint = secret * secret;
    gl_Position = vec4(secret, 1.0);
}
"""
FRAGMENT = """#version 450
layout(location = 0) in vec3 tint;
layout(location = 0) out vec4 colour;
void main() { colour = vec4(tint, 1.0); }
"""
DOUBLES = """#version 450
layout(location = 0) in float x;
layout(location = 0) out float y;
void main() {
    y = float(sqrt(double(x)));
}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    judges.require("glslang")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    for name, text in [("a.vert", VERTEX), ("a.frag", FRAGMENT)]:
        (tmp_path / "in" / name).write_text(text)
    return tmp_path


def listed(folder):
    return sorted(each.name for each in Path(folder).iterdir())


def succeeds(*words):
    done = shadir(*words)
    assert done.returncode == 0, done.stderr
    return done


def test_a_file_gets_its_description_beside_it(folder):
    succeeds("opt", "in/a.vert", "-o", "a.wgsl")
    assert "let secret = position * SCALE;" in (folder / "a.wgsl").read_text()
    described = json.loads((folder / "a.wgsl.json").read_text())
    assert [each["stage"] for each in described["entryPoints"]] == ["vertex"]


def test_strip_leaves_no_name(folder):
    succeeds("opt", "in/a.vert", "-o", "a.wgsl", "--strip")
    written = (folder / "a.wgsl").read_text() + (folder / "a.wgsl.json").read_text()
    assert not [name for name in ("secret", "SCALE", "tint") if name in written]


def test_an_option_reaches_its_pass_from_the_command_and_the_library():
    flipped = succeeds("opt", "in/a.vert", "-o", "-", "--format=wgsl").stdout
    kept = succeeds("opt", "in/a.vert", "-o", "-", "--format=wgsl", "--wgsl=flip-y=false").stdout
    assert "-" in flipped.replace("->", "") and "-" not in kept.replace("->", "")
    assert "-" not in library.load("in/a.vert").to_wgsl(flip_y=False).replace("->", "")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-o a.wgsl --wgsl flipy=false", "flip-y"),
        ("-o a.wgsl --wgsl flip-y=2", "true or false"),
        ("-o a.spv --wgsl flip-y=false", "no WGSL is written"),
        ("-o a.spv --format wgsl", "is named as SPIR-V"),
        ("-o a.wgsl --header a.h", "cannot go with WGSL"),
        ("-o in/a.vert --format wgsl", "would replace its source"),
    ],
)
def test_a_wrong_request_is_named(folder, words, message):
    done = shadir("opt", "in/a.vert", *words.split())
    assert done.returncode == 2 and message in done.stderr
    assert listed(folder) == ["in"] and (folder / "in/a.vert").read_text() == VERTEX


def test_a_refusal_names_the_line_and_writes_nothing(folder):
    (folder / "in/b.frag").write_text(DOUBLES)
    done = shadir("opt", "in/b.frag", "-o", "b.wgsl")
    assert done.returncode == 2
    assert "b.frag:5: WebGPU has no" in done.stderr and "f64" in done.stderr
    assert listed(folder) == ["in"]


@pytest.mark.parametrize("cache", [[], ["--cache", "cache"]])
def test_a_folder_is_mirrored_and_wgsl_is_no_input(folder, cache):
    succeeds("opt", "in/a.frag", "-o", "in/b.frag.spv")
    (folder / "in/own.wgsl").write_text("// by hand")
    for out in ("first", "second"):
        succeeds("opt", "in", "-o", out, "--format", "wgsl", "-j1", *cache)
        names = [f"{stem}.wgsl" for stem in ("a.frag", "a.vert", "b.frag")]
        assert listed(out) == sorted([*names, *[f"{each}.json" for each in names]])
    for name in listed("first"):
        assert (folder / "first" / name).read_bytes() == (folder / "second" / name).read_bytes()


def test_a_constant_that_cannot_be_an_override_gets_a_warning_until_it_is_chosen(folder):
    sized = "layout(constant_id = 0) const int N = 3; float a[N];\nvoid main() { a[N - 1] = 1.0;"
    (folder / "b.frag").write_text(
        FRAGMENT.replace("void main() {", sized).replace("1.0)", "a[2])")
    )
    said = succeeds("opt", "b.frag", "-o", "b.wgsl").stderr
    assert "N cannot be an override, so it is fixed at 3" in said
    assert not succeeds("opt", "b.frag", "-o", "b.wgsl", "--spec", "N=3").stderr


def test_a_check_says_what_it_does_not_cover():
    assert "not its translation" in succeeds("opt", "in/a.frag", "-o", "a.wgsl", "--check").stderr


MANIFEST = """
[options]
format = "wgsl"
[[shader]]
sources = ["in/a.vert"]
spec = { SCALE = %s }
[[pipeline]]
name = "plain"
file = "{stem}.{suffix}.wgsl"
stages = ["in/a.vert", "in/a.frag"]
options = { wgsl = { flip-y = false } }
"""


def test_a_build_writes_caches_and_prunes_both_files(folder):
    def build(values):
        (folder / "m.toml").write_text(MANIFEST % values)
        said = succeeds("build", "m.toml", "--prune", "-j1").stderr
        index = json.loads((folder / "out/index.json").read_text())
        files = [row["file"] for row in index["shaders"]] + ["a.frag.wgsl", "a.vert.wgsl"]
        expected = [".shadir-build", "index.json", *files, *[f"{each}.json" for each in files]]
        assert listed("out") == sorted(expected)
        return said, [(folder / "out" / each).read_text() for each in files]

    _, (three, four, _, linked) = build("[3.0, 4.0]")
    assert "let secret = position * 3.0;" in three and "position * 4.0" in four
    assert "-" not in linked.replace("->", "")
    said, texts = build("[4.0]")
    assert "0 built, 2 from the cache" in said and texts[0] == four


def test_the_stages_of_a_pipeline_agree_on_interpolation(folder):
    (folder / "p.vert").write_text("""#version 450
    layout(location = 0) in vec4 p;
    layout(location = 0) out float a;
    layout(location = 1) out vec2 b;
    void main() { gl_Position = p; a = p.x * p.y; b = p.zw * p.xy; }""")
    (folder / "p.frag").write_text("""#version 450
    layout(location = 0) flat in float a;
    layout(location = 1) noperspective in vec2 b;
    layout(location = 0) out vec4 color;
    void main() { color = vec4(a, b, 1); }""")
    pipeline = 'name = "p"\nfile = "{stem}.{suffix}.wgsl"\nstages = ["p.vert", "p.frag"]'
    (folder / "m.toml").write_text(f"[[pipeline]]\n{pipeline}")
    succeeds("build", "m.toml", "--format", "wgsl", "-j1")
    for stage in ("vert", "frag"):
        text = (folder / f"out/p.{stage}.wgsl").read_text()
        assert "@interpolate(flat) a: f32" in text and "@interpolate(linear) b: vec2f" in text


def test_the_flag_of_a_build_overrules_the_manifest(folder):
    (folder / "m.toml").write_text(MANIFEST % "[3.0]")
    succeeds("build", "m.toml", "--format", "spirv", "-j1")
    assert {"a.vert.spv", "a.frag.spv"} < set(listed("out"))
    assert not [name for name in listed("out") if ".wgsl" in name]
