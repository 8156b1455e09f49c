"""`shadir-glslc`. The names, forms and messages expected here are those of glslc 2026.3."""

import io
import re
import shutil
import sys
from pathlib import Path

import pytest
from support import judges
from support.command import shadir_glslc as glslc
from support.studio import SHOWING, lay_out

from shadir import load
from shadir.cli.glslc import arguments

EMPTY = "#version 450\nvoid main() {}\n"
SHOWN = f"#version 450\n{SHOWING}"
WARNED = "#version 330\nlayout(location = 0) attribute float x;\nvoid main() {}\n"
DEPRECATED = "attribute deprecated in version 130; may be removed in future release"
REGISTERS = Path(__file__).parents[1] / "sources/front_end/colliding-registers.comp.hlsl"


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    judges.require("glslang")
    monkeypatch.chdir(tmp_path)


def compiled(*words):
    done = glslc(*words, "-o", "out.spv")
    assert (done.returncode, done.stderr) == (0, "")
    return Path("out.spv").read_bytes()


def ir(*words):
    return str(load(compiled(*words)))


def bindings(module):
    return {each.name: (each.set, each.binding) for each in load(module).reflect().bindings}


def test_without_optimising_it_is_what_glslang_makes():
    lay_out({"a.frag": SHOWN})
    flags = ["-DVALUE=2.0", "-P#extension GL_GOOGLE_include_directive : enable"]
    expected = judges.compile_glsl(SHOWN, "frag", "vulkan1.2", flags)
    assert compiled("a.frag", "-DVALUE=2.0", "--target-env=vulkan1.2") == expected


@pytest.mark.parametrize("level", ["-O", "-Os"])
def test_optimising_drops_names_and_unused_resources_unless_told(level):
    unused = "layout(binding = 3) uniform sampler2D spare;\nfloat twice(float x) { return 2 * x; }"
    lay_out({"a.frag": f"#version 450\n{unused}\n{SHOWING}"})
    words = ["a.frag", "-DVALUE=twice(21)", level]
    module = compiled(*words)
    judges.validate(module)
    assert "42.0" in str(load(module)) and b"shown" not in module and not bindings(module)
    assert bindings(compiled(*words, "-g", "-fpreserve-bindings")) == {"spare": (0, 3)}
    assert "twice" in ir(*words, "-O0")


@pytest.mark.parametrize(
    ("words", "written"),
    [
        ("in/a.vert", "a.spv"),
        ("-c in/a.vert b.frag", "a.vert.spv b.frag.spv"),
        ("-S -c in/a.vert", "a.vert.spvasm"),
        ("-c -fshader-stage=vertex c.d.glsl", "c.d.spv"),
        ("-c --target-env=vulkan1.2 e.rgen", "e.spv"),
        ("-c f.spvasm", "f.spv"),
        ("-MD in/a.vert", "a.spv a.vert.spv.d"),
        ("-MD b.frag -ox", "x x.d"),
        ("-MD -MF y -c b.frag", "b.frag.spv y"),
    ],
)
def test_the_names_of_outputs(words, written):
    lay_out(dict.fromkeys(["in/a.vert", "b.frag", "c.d.glsl"], EMPTY))
    lay_out({"e.rgen": EMPTY.replace("450", "460"), "f.spvasm": "OpCapability Shader"})
    before = set(Path().iterdir())
    assert glslc(*words.split()).returncode == 0
    assert {path.name for path in set(Path().iterdir()) - before} == set(written.split())


def test_a_module_as_numbers_or_assembly():
    lay_out({"a.vert": EMPTY})
    module = compiled("a.vert")
    numbers = glslc("a.vert", "-mfmt=num", "-o", "-").stdout
    assert numbers.startswith("0x07230203,0x00010000,0x0008") and numbers.count("\n") > 4
    assert b"".join(int(n, 16).to_bytes(4, sys.byteorder) for n in numbers.split(",")) == module
    assert glslc("a.vert", "-mfmt=c", "-o-").stdout == f"{{{numbers.rstrip()}}}\n"
    assert 'OpEntryPoint Vertex %main "main"' in glslc("a.vert", "-S", "-o-").stdout


@pytest.mark.parametrize(
    ("flags", "minor"),
    [("", 0), ("--target-env=vulkan1.1", 3), ("--target-spv=spv1.4 --target-env=vulkan1.1", 4)],
)
def test_the_target(flags, minor):
    lay_out({"a.vert": EMPTY})
    assert load(compiled("a.vert", *flags.split())).ir.version == 0x10000 | minor << 8


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(EMPTY.encode())))
    assert "entry GLCompute" in ir("-fshader-stage=comp", "-")


@pytest.mark.parametrize(
    ("pragma", "flags", "model"),
    [
        ("#pragma shader_stage(compute)", "", "GLCompute"),
        ("#pragma shader_stage(compute)", "-fshader-stage=fragment", "Fragment"),
        ("#ifdef A\n#pragma shader_stage(compute)\n#endif", "", "Vertex"),
        ("// \\\n#pragma shader_stage(compute)", "", "Vertex"),
        ('#include "stage.h"', "", "Fragment"),
    ],
)
def test_a_flag_outranks_a_pragma_which_outranks_the_name(pragma, flags, model):
    lay_out({"a.vert": EMPTY.replace("\n", f"\n{pragma}\n", 1)})
    lay_out({"stage.h": "#pragma shader_stage( fragment )\n"})
    assert f"entry {model}" in ir("-w", *flags.split(), "a.vert")


def test_pragmas_that_disagree():
    lay_out({"a.glsl": f"{EMPTY}#pragma shader_stage(vertex)\n#pragma shader_stage(mesh)\n"})
    assert glslc("a.glsl").stderr.splitlines() == [
        "a.glsl:3: error: '#pragma': the first 'shader_stage' #pragma must appear before any"
        " non-preprocessing code",
        "a.glsl:4: error: '#pragma': conflicting stages for 'shader_stage' #pragma: 'mesh'"
        " (was 'vertex' at a.glsl:3)",
    ]


@pytest.fixture
def includes():
    """glslang by itself would take the `value.h` that lies beside `a.frag`."""
    lay_out(
        {
            "a.frag": f'#version 450\n#include "lib/b.h"\n{SHOWING}',
            "lib/b.h": '#include "value.h"\n#if 0\n#include "unread.h"\n#endif\n',
            "lib/unread.h": "",
            "value.h": "#define VALUE 13.0\n",
            "my dir/value.h": "\ufeff#define VALUE 42.0\r\n",
        }
    )
    return ["a.frag", "-I", "my dir"]


@pytest.mark.parametrize("flag", ["-w", "-fnan-clamp"], ids=["library", "program"])
def test_includes_are_found_as_glslc_finds_them(includes, flag):
    assert "42.0" in ir(*includes, "-MD", flag)
    assert Path("out.spv.d").read_text() == "out.spv: a.frag lib/b.h my\\ dir/value.h\n"


def test_a_header_in_utf16_is_named(includes):
    lay_out({"lib/b.h": "#define VALUE 1\n".encode("utf-16")})
    assert glslc(*includes).stderr.startswith("lib/b.h:1: error: '#error' : it is saved as UTF16")


@pytest.mark.parametrize("end", "\n\r")
def test_a_macro_is_not_cut_at_a_line_break(end):
    assert "a line break in a macro" in glslc("a.vert", f"-DA=1{end}+ 2").stderr


@pytest.mark.parametrize("name", ["a;touch b;.vert", "a!=touch b.vert", "a\n\ttouch b.vert"])
def test_no_name_becomes_a_command_in_a_rule(name):
    lay_out({name: EMPTY})
    done = glslc(name, "-MD", "-o", "a.spv")
    assert done.returncode == 1 and "a depfile cannot name" in done.stderr
    assert list(Path().iterdir()) == [Path(name)] and compiled(name)


def test_names_in_a_rule_are_escaped():
    lay_out({"os=x/$a#:b.vert": EMPTY})
    compiled("os=x/$a#:b.vert", "-MD")
    assert Path("out.spv.d").read_text() == "out.spv: os=x/$$a\\#\\:b.vert\n"


@pytest.mark.parametrize("flag", ["-c", "-E"])
def test_a_header_that_includes_itself(includes, flag):
    lay_out({"lib/b.h": '#include "b.h"\n#include "../lib/b.h"\n'})
    assert glslc(*includes, flag).stderr.startswith(
        "lib/b.h:1: error: '#error' : it includes itself"
    )


def test_a_rule_alone(includes):
    assert glslc(*includes, "-M", "-MT", "$(x)").stdout == "$(x): a.frag lib/b.h my\\ dir/value.h\n"
    assert not list(Path().glob("*.spv"))


def test_debug_information_has_the_real_names_and_texts(includes):
    long = "".join(f"// line {number}\n" for number in range(30_000))
    lay_out({"lib/b.h": f'{long}#include "value.h"\n'})
    module = compiled(*includes, "-g", "-std=460", "-w")
    judges.validate(module)
    text = judges.disassemble(module)
    assert re.findall(r'OpString "(.*)"', text) == ["a.frag", "lib/b.h", "my dir/value.h"]
    assert '#include \\"lib/b.h\\"' in text and "OpSourceContinued" in text
    assert b"shadir-" not in module


def test_preprocessed_text():
    lay_out({"a.rgen": '#version 460\n#extension GL_EXT_ray_tracing: require\n#include "b.h"\n'})
    lay_out({"b.h": "int v = VULKAN + A;\n#ifdef GL_ARB_bindless_texture\nwrong\n#endif\n"})
    assert [line for line in glslc("-E", "-DA=2", "a.rgen").stdout.splitlines() if line] == [
        "#version 460",
        "#extension GL_GOOGLE_include_directive : enable",
        '#line 1 "a.rgen"',
        "#extension GL_EXT_ray_tracing : require",
        '#line 1 "b.h"',
        "int v = 100 + 2;",
        '#line 4 "a.rgen"',
    ]


def test_the_version_can_be_forced():
    lay_out({"a.frag": SHOWING, "b.vert": EMPTY})
    assert "440.0" in ir("a.frag", "-std=440core", "-DVALUE=__VERSION__")
    assert glslc("a.frag", "-std=440core").stderr.startswith("a.frag:2: error: 'VALUE'")
    assert glslc("-E", "a.frag", "-std=440core").stdout.startswith("layout")
    assert glslc("b.vert", "-std=310es").stderr == (
        "b.vert: warning: (version, profile) forced to be (310, es), while in source code it is"
        " (450, none)\n1 warning generated.\n"
    )


def test_limits_are_those_of_glslc_and_can_be_changed():
    lay_out({"a.frag": SHOWN, "limits": "MaxDrawBuffers 5\n"})
    words = ["a.frag", "-DVALUE=gl_MaxDrawBuffers"]
    assert "8.0" in ir(*words) and "MaxDrawBuffers 8\n" in glslc("--show-limits").stdout
    assert "3.0" in ir(*words, "-flimit=MaxDrawBuffers 3")
    assert "5.0" in ir(*words, "-flimit-file", "limits", "-fnan-clamp")


def test_an_error_names_the_header_and_other_inputs_are_still_compiled():
    lay_out({"a.vert": '#version 450\n#include "b.h"\n', "b.h": "\nint b = c;\n", "c.vert": EMPTY})
    lay_out({"a.vert.spv": "as it was"})
    done = glslc("-c", "a.vert", "missing.vert", "c.vert")
    assert done.returncode == 1
    assert done.stderr.startswith("b.h:2: error: 'c' : undeclared identifier\n")
    assert done.stderr.endswith(
        "shadir-glslc: error: cannot open input file: 'missing.vert': No such file or directory\n"
        "2 errors generated.\n"
    )
    assert Path("c.vert.spv").exists() and Path("a.vert.spv").read_text() == "as it was"


@pytest.mark.parametrize(
    ("flags", "status", "said"),
    [
        ("", 0, f"a.vert:2: warning: {DEPRECATED}\n1 warning generated.\n"),
        ("-Werror", 1, f"a.vert:2: error: {DEPRECATED}\n1 error generated.\n"),
        ("-Werror -w", 0, ""),
    ],
)
def test_warnings(flags, status, said):
    lay_out({"a.vert": WARNED})
    done = glslc("a.vert", *flags.split())
    assert (done.returncode, done.stderr, Path("a.spv").exists()) == (status, said, not status)


def test_a_missing_version_is_the_only_fault_told():
    lay_out({"a.comp": "void main() { what; }"})
    *errors, _ = glslc("a.comp").stderr.splitlines()
    assert errors and all(line.startswith("a.comp: error: #version: ") for line in errors)


def test_bindings_of_hlsl():
    words = ["-fshader-stage=compute", REGISTERS, "-fhlsl-iomap"]
    done = glslc(*words, "-Werror")
    assert done.returncode == 0 and "share set 0, binding 0" in done.stderr
    bases = "-ftexture-binding-base 16 -fuav-binding-base comp 0x20 -fubo-binding-base frag 9"
    module = compiled(*words, *bases.split(), "-fresource-set-binding", "s0", "2", "5")
    judges.validate(module)
    assert bindings(module) == {"C": (0, 0), "src": (0, 16), "dst": (0, 32), "smp": (2, 5)}


def test_hlsl_is_legalised_without_being_asked():
    text = """Texture2D t; struct Held { Texture2D t; };
    float4 Shade() : SV_Target { Held h; h.t = t; return h.t.Load(0); }"""
    lay_out({"a.frag": text})
    module = compiled("-x", "hlsl", "-fentry-point=Shade", "a.frag")
    judges.validate(module)
    assert load(module).ir.entry_points[0].name == "Shade"


def test_hlsl_that_glslang_miscompiles_is_refused():
    outputs = "struct O { float4 a : SV_Target0; float4 b : SV_Target0; };"
    lay_out({"a.frag": f"{outputs} O main() {{ return (O)1; }}"})
    done = glslc("-xhlsl", "a.frag")
    assert done.returncode == 1 and "invalid SPIR-V" in done.stderr


def test_glslang_takes_every_switch():
    lay_out({"a.vert": "#version 450\nin vec4 p;\nvoid main() { gl_Position = max(p, 0); }"})
    bases = [word for flag in arguments.BINDING_BASES for word in (flag, "1")]
    text = ir("a.vert", *arguments.SWITCHES, *bases)
    assert "nmax" in text and "Location(0)" in text


def test_a_glslang_that_has_no_flag_for_a_preamble(includes, monkeypatch):
    refusal = '-P*) echo "Error: $word: unrecognized command-line option" >&2; exit 1'
    real = shutil.which("glslang")
    script = f'#!/bin/sh\nfor word; do case $word in {refusal};; esac; done\nexec "{real}" "$@"\n'
    lay_out({"bin/glslang": script})
    Path("bin/glslang").chmod(0o755)
    monkeypatch.setenv("PATH", str(Path("bin").resolve()), prepend=":")
    assert "42.0" in ir(*includes)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "no input files"),
        ("a.vert -fast", "unknown argument: '-fast'"),
        ("a.vert --fast", "unsupported option: '--fast'"),
        ("a.vert -O3", "invalid value '3' in '-O3'"),
        ("a.vert -mfmt=wgsl", "-mfmt=wgsl is not implemented"),
        ("a.vert -S -mfmt=c", "cannot emit output as a C-style initializer list"),
        ("-xhlsl a.vert --target-env=opengl", "--target-env=opengl is not implemented for HLSL"),
        ("a.vert --target-env=metal", "invalid value 'metal' in '--target-env=metal'"),
        ("a.vert -o", "argument to '-o' is missing (expected 1 value)"),
        ("a.vert -DGL_A", "names beginning with 'GL_' cannot be defined: -DGL_A"),
        ("a.vert -MF x", "to generate dependencies you must specify either -M (-MM) or -MD"),
        ("a.vert -flimit=Max", "-flimit error: invalid resource limit: Max"),
        ("a.vert -fuav-binding-base -1", "invalid offset value -1 for -fuav-binding-base"),
        ("a.vert a.glsl", "linking multiple files is not supported yet."),
        ("-c a.vert a.glsl -o x", "cannot specify -o when generating multiple output files"),
        ("a.glsl", "'a.glsl': .glsl file encountered but no -fshader-stage specified ahead"),
        ("wide.vert", "'wide.vert': it is saved as UTF-16"),
        ("-c a.rgen a.rmiss", "'a.rgen' and 'a.rmiss' would both be written to 'a.spv'"),
        ("a.vert -S -o a.vert", "a.vert is an input, and is not written over"),
        ("a.vert -MD -o a.glsl", "a.glsl holds text, and is not written over"),
        ("a.vert -o no/a.spv", "cannot open output file: 'no/a.spv': No such file or directory"),
    ],
)
def test_mistakes(words, message):
    files = {
        "a.vert": EMPTY.encode(),
        "a.glsl": EMPTY.encode(),
        "wide.vert": EMPTY.encode("utf-16"),
    }
    lay_out(files)
    done = glslc(*words.split())
    assert done.returncode == 1 and done.stderr.startswith(f"shadir-glslc: error: {message}")
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == files


def test_the_help_and_the_manual_name_every_flag():
    manual = (Path(__file__).parents[2] / "docs" / "glslc.md").read_text()
    source = Path(arguments.__file__).with_name("arguments.py").read_text()
    spelt = set(re.findall(r'"(--?[a-zA-Z][\w-]*)=?"', source)) - set(arguments.SWITCHES.values())
    flags = spelt - {"--resource-set-binding"} | set(arguments.BINDING_BASES)
    assert {"-MT", "-std", "-finvert-y"} <= flags
    for text in manual, glslc("--help").stdout:
        assert not flags - set(re.findall(r"--?[a-zA-Z][\w-]*", text.replace("-DNAME", "-D")))
