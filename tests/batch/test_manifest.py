import glob
import os
from hashlib import sha256
from pathlib import Path

import pytest
from support import judges
from support.command import shadir
from support.example import MODULE, SOURCE
from support.plugins import RENAME
from support.studio import build, index, lay_out, modules

from shadir import load
from shadir.batch.globbing import find_files

SHADER = '[[shader]]\nsources = "a.spv"\n'
PIPELINE = '[[pipeline]]\nstages = ["a.spv", "b.spv"]\n'
FORTY_SWITCHES = "".join(f"defines.A{number} = [0, 1]\n" for number in range(40))


@pytest.fixture(autouse=True)
def beside_two_modules(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lay_out({"a.spv": MODULE, "b.spv": MODULE})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it has no [[shader]] and no [[pipeline]]"),
        ("[[shader]\n", "it is not TOML: Expected ']]'"),
        (SHADER.encode("utf-16"), "it is not UTF-8 text"),
        ("[[shaders]]", "shaders: unknown key 'shaders'; did you mean 'shader'?"),
        ("shader = 1", "shader: expected a table"),
        ("output = 1\n" + SHADER, "output: expected a string"),
        ('output = "a\\u0000"\n' + SHADER, "output: it holds a null character"),
        ('include = [".", "no"]\n' + SHADER, "include[1]: there is no folder 'no'"),
        ("[[shader]]", "shader[0].sources: it must name a file"),
        ('[[shader]]\nsources = ["*.spv", "*.x"]', "shader[0].sources[1]: no file matches '*.x'"),
        (SHADER + "define = {}", "shader[0].define: unknown key 'define'; did you mean 'defines'"),
        (SHADER + "options.size = 1", "shader[0].options.size: expected true or false"),
        (SHADER + "options.float = 'x'", "shader[0].options.float: it is 'default' or 'exact'"),
        ("options.passes = 'cs'\n" + SHADER, "options.passes: unknown pass 'cs'"),
        ("options.stage = 'x'\n" + SHADER, "options.stage: unknown stage 'x'"),
        (f"options.size = true\n{SHADER}options.passes = ''", "shader[0].options: size cannot"),
        (SHADER + "defines.'A B' = 1", 'shader[0].defines."A B": this is no name for a macro'),
        (SHADER + "defines.A = []", "shader[0].defines.A: it needs at least one value"),
        (SHADER + "defines.A = [1, '1']", "shader[0].defines.A[1]: 1 is listed twice"),
        (SHADER + "defines.A = [[1]]", "shader[0].defines.A[0]: expected a number"),
        (SHADER + 'defines.A = "1\\n#x"', "shader[0].defines.A: a value is one line"),
        (SHADER + "uniforms.A.b = 1", "shader[0].uniforms.A: expected values, not a table"),
        (SHADER + "defines.A = 1\nspec.A = 1", "shader[0].spec.A: defines has that name too"),
        (SHADER + "defines.A = 1\nexclude = [{ B = 1 }]", "shader[0].exclude[0].B: unknown key"),
        (SHADER + "defines.A = 1\nexclude = [{ A = true }]", "shader[0].exclude[0].A: it never"),
        (SHADER + "defines.A = 1\nexclude = [{}]", "shader[0].exclude[0]: it is empty"),
        (SHADER + "defines.A = 1\nexclude.A = 1", "shader[0].exclude: it leaves no permutation"),
        ('output = ""\n' + SHADER, "output: it is empty"),
        (SHADER + "options.target-env = ''", "shader[0].options.target-env: it is empty"),
        (SHADER + "defines.A = false", "shader[0].defines: it is for GLSL, HLSL and OpenCL C, not"),
        ("[[shader]]\nsources = ['a.frag', 'b.spv']\ndefines.A = 1", "shader[0].defines: it is"),
        (PIPELINE + "name = 'p'\ndefines.A = 1", "pipeline[0].defines: it is for GLSL"),
        (SHADER + "include = '.'", "shader[0].include: it is for GLSL"),
        ("include = '.'\n" + SHADER, "include: it is for GLSL"),
        (SHADER + "options.pack = true", "shader[0].options.pack: only a pipeline"),
        ("options.pack = true\n" + SHADER, "options.pack: only a pipeline"),
        ("plugins = 'p.py'\n" + SHADER, "plugins: a pass runs only if `passes` lists it"),
        (SHADER + SHADER, "shader[1].name: shader[0] builds a.spv too"),
        (PIPELINE, "pipeline[0].name: a pipeline needs a name"),
        ("[[pipeline]]\nname = 'p'\nstages = 'a.spv'", "pipeline[0].stages: a pipeline needs two"),
        (SHADER + FORTY_SWITCHES, "shader[0]: the limit is 1,000,000 permutations"),
    ],
)
def test_a_mistake_names_its_key_before_any_work(text, message):
    lay_out({"shaders.toml": text, "a.frag": "", "p.py": RENAME})
    before = set(Path().iterdir())
    done = shadir("build", "shaders.toml")
    assert done.returncode == 2
    assert done.stderr.startswith(f"shadir: shaders.toml: {message}")
    assert done.stderr.count("\n") == 1
    assert set(Path().iterdir()) == before


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("target-env = 'vulkan1.0'", "it is SPIR-V 1.3, and vulkan1.0 takes at most 1.0"),
        ("stage = 'vert'", "SPIR-V cannot be given the stage vert"),
        ("entry = 'other'", "SPIR-V cannot be given the entry point 'other'"),
    ],
)
def test_an_option_that_a_module_cannot_meet(option, message):
    newer = MODULE[:4] + (0x10300).to_bytes(4, "little") + MODULE[8:]
    lay_out({"a.spv": newer, "shaders.toml": SHADER})
    build()
    lay_out({"shaders.toml": f"options.{option}\n{SHADER}"})
    done = shadir("build", "shaders.toml")
    assert (done.returncode, message in done.stderr) == (2, True)


def test_a_key_at_the_top_need_serve_only_one_entry():
    judges.require("glslang")
    text = f"include = '.'\noptions.entry = 'Shade'\n{SHADER}[[shader]]\nsources = 'a.frag'"
    lay_out({"shaders.toml": text, "a.frag": SOURCE.read_bytes()})
    build()
    assert [load(each).ir.entry_points[0].name for each in modules()] == ["main", "Shade"]


def test_a_manifest_as_windows_saves_it():
    lay_out({"shaders.toml": "\ufeff[[shader]]\r\nsources = 'a.spv'"})
    assert build() == (1, 0)


def test_exclusions():
    axes = "defines = { A = [0, 1, 2], B = [1, true] }\n"
    axes += "exclude = [{ A = 0 }, { A = [0, 2], B = true }]"
    lay_out({"a.frag": SOURCE.read_bytes(), "shaders.toml": SHADER.replace("spv", "frag") + axes})
    build()
    found = [repr(tuple(row["values"].values())) for row in index()["shaders"]]
    assert found == ["(1, 1)", "(1, True)", "(2, 1)"]


def test_paths_are_relative_to_the_manifest():
    text = "output = 'made'\n[shader]\nsources = ['**/*.bin', './[x].spv', 'deep/a.bin']"
    lay_out({"p[1]/m.toml": text, "p[1]/deep/a.bin": MODULE, "p[1]/[x].spv": MODULE})
    build(manifest="p[1]/m.toml")
    assert [row["source"] for row in index("p[1]/made")["shaders"]] == ["deep/a.bin", "[x].spv"]
    assert Path("p[1]/.shadir-cache").is_dir()


def sources_found(pattern, *flags):
    lay_out({"shaders.toml": f"[[shader]]\nsources = {pattern!r}"})
    build(*flags)
    return [row["source"] for row in index(flags[-1] if flags else "out")["shaders"]]


@pytest.mark.parametrize("folders", [["out", "out"], [".", ".", "out"], ["debug", "release"] * 2])
@pytest.mark.parametrize("pattern", ["**/*.spv", "*.spv"])
def test_a_glob_does_not_find_what_builds_made(pattern, folders):
    for folder in folders:
        assert sources_found(pattern, "-o", folder) == ["a.spv", "b.spv"]


def test_a_glob_finds_a_source_that_is_named_like_an_output():
    name = f"{sha256(MODULE).hexdigest()[:32]}.spv"
    lay_out({name: MODULE})
    for _ in range(2):
        assert sources_found("*.spv", "--prune", "-o", ".") == sorted(["a.spv", "b.spv", name])


def test_a_glob_may_name_the_output_of_another_manifest():
    lay_out({"first.toml": SHADER})
    build("-o", "first", manifest="first.toml")
    assert sources_found("first/*.spv") == ["first/" + index("first")["shaders"][0]["file"]]
    assert sources_found("**/*.spv") == ["a.spv", "b.spv"]


@pytest.mark.parametrize(
    "pattern", ["in/**/*.spv", "in/**", "in/**/**/*.spv", ["in/**/*.spv", "in/alias/*.spv"]]
)
def test_symbolic_links_give_each_source_once(pattern):
    lay_out({"in/real/x.spv": MODULE, "far/y.spv": MODULE, "in/.hidden/z.spv": MODULE})
    links = {"in/alias": "real", "in/real/self": ".", "in/real/up": "..", "in/top": ".."}
    links |= {"in/near": "../far", "far/back": "../in", "in/broken": "broken"}
    for link, target in links.items():
        Path(link).symlink_to(target)
    assert sources_found(pattern) == ["in/near/y.spv", "in/real/x.spv"]


@pytest.mark.parametrize(
    "pattern", ["**/*.spv", "in/**", "*/**/x.*", "**/b/**/*.spv", "{}/in/**/x*"]
)
def test_without_links_a_glob_is_the_standard_one(tmp_path, pattern):
    lay_out(dict.fromkeys(["in/x.spv", "in/b/x.spv", "in/b/[c]/x.spv", "in/.d/x.spv"], MODULE))
    pattern = pattern.format(tmp_path)
    expected = sorted(set(filter(os.path.isfile, glob.glob(pattern, recursive=True))))  # noqa: PTH207
    assert find_files(pattern, "") == expected != []
