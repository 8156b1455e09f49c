"""Each flag and keyword is obeyed or refused, whatever the input."""

import struct
import subprocess
from pathlib import Path

import pytest
from support import judges
from support.command import offer_pass, shadir, shadir_process
from support.example import FROM_THE_FUTURE, MODULE, from_words, words_of
from support.pipelines import stage
from support.studio import INCLUDING, SHOWING, build, lay_out

from shadir import UnsupportedError, UsageError, load, optimize
from shadir.verify.check.verdict import Verdict

UNKNOWN = FROM_THE_FUTURE[len(MODULE) :]
VERSION_1_5 = from_words([*words_of(MODULE)[:1], 0x10500, *words_of(MODULE)[2:]])
PRINTING = """#version 450
#extension GL_EXT_debug_printf : require
layout(location = 0) out float secret_name;
void main() { secret_name = 1.0; debugPrintfEXT("still needed"); } // secret remark
"""


@pytest.fixture(autouse=True)
def modules(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lay_out({"a.spv": MODULE, "d/a.spv": MODULE, "future.spv": FROM_THE_FUTURE})


def refusal(command):
    done = shadir(*command.split())
    assert (done.returncode, Path("out.spv").exists()) == (2, False)
    return done.stderr


@pytest.mark.parametrize("debug_flag", ["-g", "-gVS"])
@pytest.mark.parametrize("flags", [["--strip"], ["--passes", "strip-debug"]])
def test_a_module_that_cannot_be_read_is_still_stripped(debug_flag, flags):
    lay_out({"a.frag": PRINTING})
    subprocess.run([judges.require("glslang"), "--quiet", "-V", debug_flag, "a.frag"], check=True)
    module = Path("frag.spv").read_bytes()
    assert b"secret remark" in module
    lay_out({"a.spv": module + UNKNOWN})
    done = shadir("opt", "a.spv", "-o", "out.spv", *flags)
    assert (done.returncode, "stripped, but not optimised" in done.stderr) == (0, True)
    output = Path("out.spv").read_bytes()
    assert (b"secret" in output, b"a.frag" in output) == (False, False)
    assert b"still needed" in output
    assert output.endswith(UNKNOWN)
    judges.validate(output.removesuffix(UNKNOWN))


@pytest.mark.parametrize("name", ["out.sir", "out.sirb"])
def test_stripped_ir_has_no_names_of_types(name):
    assert shadir("opt", "a.spv", "-o", name, "--strip").returncode == 0
    module = load(MODULE)
    module.optimize(strip=True)
    assert b"Lamps" not in Path(name).read_bytes() + module.to_sirb() + str(module).encode()
    assert len(load(name).to_spirv()) == len(module.to_spirv())


def test_stripping_is_refused_if_an_unknown_instruction_may_use_a_string():
    string, user = struct.pack("<II4s", 3 << 16 | 7, 1, b"abc"), from_words([2 << 16 | 0xFFF0, 1])
    with pytest.raises(UnsupportedError, match=r"cannot be stripped: .* may use %1"):
        optimize(MODULE[:20] + string + user, strip=True)


@pytest.mark.parametrize(
    "flags", ["--passes dce", "--check", "--check --strip", "--spec 0=1", "--freeze-spec"]
)
def test_other_requests_of_such_a_module_are_refused(flags):
    assert "is not in the grammar" in refusal(f"opt future.spv -o out.spv {flags}")


def test_the_library_and_a_build_do_likewise():
    with pytest.warns(RuntimeWarning, match="stripped"):
        stripped = optimize(FROM_THE_FUTURE, strip=True)
    assert (b"Lamps" in FROM_THE_FUTURE, b"Lamps" in stripped) == (True, False)
    with pytest.raises(UnsupportedError, match="passes cannot run"):
        optimize(FROM_THE_FUTURE, passes="dce")
    lay_out({"shaders.toml": "[[shader]]\nsources = 'future.spv'\noptions.strip = true"})
    build()
    assert [path.read_bytes() for path in Path("out").glob("*.spv")] == [stripped]


@pytest.mark.parametrize(
    "words", ["a.spv -o a.spv", "a.spv -o ./", "a.spv -o link.spv", ". -o .", "d -o d --cache c"]
)
def test_a_check_that_cannot_tell_leaves_the_original(monkeypatch, words):
    monkeypatch.setattr(
        "shadir.verify.check.subjects.check", lambda *_, **__: Verdict(doubts=["why"])
    )
    Path("future.spv").unlink()
    Path("link.spv").symlink_to("a.spv")
    done = shadir("opt", "--check", *words.split())
    assert (done.returncode, "left as it was" in done.stderr) == (3, True)
    assert Path("a.spv").read_bytes() == Path("d/a.spv").read_bytes() == MODULE
    assert shadir("opt", "--check", "a.spv", "-o", "out.spv").returncode == 3
    assert Path("out.spv").read_bytes() == optimize(MODULE)


def test_pass_lists_run_one_after_another(monkeypatch):
    ran = []
    for name in "ab":
        offer_pass(monkeypatch, f"pass-{name}", lambda _, name=name: bool(ran.append(name)))
    lists = ["--passes", "pass-b", "--passes", "", "--passes", "pass-a"]
    assert shadir("opt", "a.spv", "-o", "out.spv", *lists).returncode == 0
    assert ran == ["b", "a"]


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("opt a.spv -o out.spv -o other.spv", "given twice"),
        ("opt a.spv -o out.spv --float exact --float default", "given twice"),
        ("check a.spv a.spv --seed 1 --seed 2", "given twice"),
        ("opt a.spv -o out.spv -O --passes dce", "not allowed with"),
        ("opt a.spv -o out.spv --cache-size 5", "none is in use"),
        ("build shaders.toml --no-cache --cache c", "cannot go with --cache"),
        ("opt a.spv -o out.spv -j2 --scheduler unused", "cannot go with --scheduler"),
        ("check --pipeline d d --save cases", "saves no input"),
        ("stats d --json --top 3", "--top has no effect"),
        ("stats d --json --by loops", "--by has no effect"),
    ],
)
def test_a_flag_that_would_be_dropped_is_refused(command, said):
    assert said in refusal(command)


def test_a_flag_may_be_repeated_with_one_value():
    assert shadir("opt", "a.spv", "-o", "b", "--float=exact", "--float=exact").returncode == 0


@pytest.mark.parametrize(
    "command",
    [
        "opt a.spv -o out.spv",
        "opt a.spv -o out.spv --cache c",
        "opt a.sir -o out.spv",
        "opt d -o out",
        "link a.spv d/a.spv -o out",
        "check a.spv a.spv",
        "check d d",
        "stats d",
        "stats a.spv a.spv",
        "explain a.spv -o out.spv",
        "print a.spv",
        "reflect a.spv",
    ],
)
@pytest.mark.parametrize(
    ("flag", "said"),
    [
        ("-DA", "defines (-D) are for GLSL"),
        ("-Id", "include folders (-I) are for GLSL"),
        ("--stage vert", "the stage vert; it has frag"),
        ("--entry Shade", "the entry point 'Shade'; it has 'main'"),
        ("--target-env vulkan1.1", "it is SPIR-V 1.5, and vulkan1.1 takes at most 1.3"),
        ("--target-env opencl9", "unknown target"),
    ],
)
def test_a_source_option_that_a_module_does_not_meet(command, flag, said):
    lay_out({"a.spv": VERSION_1_5, "d/a.spv": VERSION_1_5, "a.sir": str(load(VERSION_1_5))})
    assert said in refusal(f"{command} {flag}")


def test_so_it_is_on_standard_input_and_in_the_library():
    assert b"defines (-D)" in shadir_process("print", "-", "-DA", stdin=MODULE).stderr
    for source in (MODULE, "a.spv"):
        for options in [{"defines": {"A": 1}}, {"stage": "vert"}, {"target_env": "opencl1.2"}]:
            with pytest.raises(UsageError):
                load(source, **options)


@pytest.mark.parametrize("name", ["a.spv", "future.spv"])
@pytest.mark.parametrize("target", ["vulkan1.3", "spirv1.5", "vulkan1.1spv1.4"])
def test_source_options_that_a_module_meets(name, target):
    flags = ["--stage", "frag", "--entry", "main", "--target-env", target]
    assert shadir("opt", name, "-o", "out.spv", *flags).returncode == 0


def test_it_is_enough_for_one_input_to_take_an_option():
    vertex = stage("vert", "@0 out vec4 a;", "a = p;")
    pipeline = "[[pipeline]]\nname = 'p'\nstages = ['d/v.spv', 'd/f.glsl']\ndefines.VALUE = 2.0"
    lay_out({"d/v.spv": vertex, "d/f.glsl": INCLUDING + SHOWING})
    lay_out({"shaders.toml": pipeline + "\noptions.stage = 'frag'"})
    for command in [
        "opt d -o out",
        "check d out",
        "stats d out",
        "check d/f.glsl out/f.glsl.spv",
        "link d/v.spv d/f.glsl -o linked",
        "check --pipeline d/v.spv d/f.glsl linked",
    ]:
        done = shadir(*command.split(), "-DVALUE=2.0", "-Id", "--stage", "frag")
        assert done.returncode == 0, done.stderr
    build("-o", "built")


def test_a_bool_defines_a_macro_as_a_number():
    judges.require("glslang")
    lay_out({"a.frag": INCLUDING + "#if ON && !OFF\n#define VALUE 2.5\n#endif\n" + SHOWING})
    assert "2.5" in str(load("a.frag", defines={"ON": True, "OFF": False}))
