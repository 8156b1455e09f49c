from pathlib import Path

import pytest
from support.command import shadir
from support.example import MODULE, SOURCE
from support.studio import build, index, lay_out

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
        (SHADER + SHADER, "shader[1].name: shader[0] builds a.spv too"),
        (PIPELINE, "pipeline[0].name: a pipeline needs a name"),
        ("[[pipeline]]\nname = 'p'\nstages = 'a.spv'", "pipeline[0].stages: a pipeline needs two"),
        (SHADER + FORTY_SWITCHES, "shader[0]: the limit is 1,000,000 permutations"),
    ],
)
def test_a_mistake_names_its_key_before_any_work(text, message):
    lay_out({"shaders.toml": text})
    done = shadir("build", "shaders.toml")
    assert done.returncode == 2
    assert done.stderr.startswith(f"shadir: shaders.toml: {message}")
    assert done.stderr.count("\n") == 1
    assert sorted(path.name for path in Path().iterdir()) == ["a.spv", "b.spv", "shaders.toml"]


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


@pytest.mark.parametrize("flags", [[], ["-o", "."]])
def test_a_glob_does_not_find_what_the_last_build_made(flags):
    lay_out({"shaders.toml": "[[shader]]\nsources = '**/*.spv'"})
    assert [sum(build(*flags)) for _ in range(2)] == [2, 2]
