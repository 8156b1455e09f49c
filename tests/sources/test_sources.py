import re
from pathlib import Path

import pytest
from support import example, judges
from support.command import shadir

from shadir import InputError, UsageError, load
from shadir.formats.registry import IR_TEXT
from shadir.sources import languages

GLSL = """#version 450
// café
layout(location = 0) out vec4 colour;
void main() { colour = vec4(1); }
"""
HLSL = "// café\nfloat4 main() : SV_Target {\n return 1;\n}\n"


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def compilers():
    judges.require("glslang")
    judges.require("spirv-as")


def save(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(text.encode())
    return name


@pytest.mark.parametrize(
    ("name", "language", "stage"),
    [
        ("a.frag", languages.GLSL, "frag"),
        ("A.RGEN", languages.GLSL, "rgen"),
        ("my.shader.Comp.glsl", languages.GLSL, "comp"),
        ("a.ps.hlsl", languages.HLSL, "frag"),
        ("a.hlsl.vert", languages.HLSL, "vert"),
        ("frag.glsl", languages.GLSL, None),
        ("a.frag/common.glsl", languages.GLSL, None),
        ("a.spvasm", languages.ASSEMBLY, None),
        ("a.SIR", IR_TEXT, None),
        ("Program.cs", None, None),
        ("frag", None, None),
    ],
)
def test_what_a_name_tells(name, language, stage):
    assert (languages.language_of(name), languages.stage_of(name)) == (language, stage)


@pytest.mark.parametrize("name", ["a.frag", "a.sir", "a.bin", "a"])
def test_spirv_is_known_by_its_content(name):
    Path(name).write_bytes(example.MODULE)
    assert str(load(name)) == str(load(example.MODULE))


@pytest.mark.parametrize("extension", ["frag", "frag.hlsl", "spvasm", "sir"])
def test_a_file_as_editors_save_it(compilers, extension):
    text = {
        "frag": GLSL,
        "frag.hlsl": HLSL,
        "spvasm": "; café\n" + judges.disassemble(example.MODULE),
        "sir": str(load(example.MODULE)),
    }[extension]
    clean = load(save(f"clean.{extension}", text)).to_spirv()
    name = f"-é $(a) b.{extension.upper()}"
    assert load(save(name, "\ufeff" + text.rstrip().replace("\n", "\r\n"))).to_spirv() == clean
    judges.validate(clean)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.frag", GLSL.encode("utf-16"), "it is saved as UTF-16"),
        ("a.frag.txt", GLSL.encode(), "it is not SPIR-V, and its name tells no other language"),
        ("a.spvasm", b"", "the file is empty"),
        ("a.sir", b"\xef\xbb\xbf\r\n", "the file is empty"),
        ("a.sir", b"\n\n// caf\xe9", "line 3: this is not UTF-8"),
        ("a.sir", b"\nnonsense", "line 2"),
    ],
)
def test_text_that_cannot_be_read(name, content, cause):
    Path(name).write_bytes(content)
    with pytest.raises(InputError, match=f"^{name}: {cause}"):
        load(name)


def test_includes_and_defines(compilers):
    save("my headers/scale.h", "const float scale = float(SCALE + ON);\n")
    include = '#extension GL_GOOGLE_include_directive : require\n#include "scale.h"\n'
    save("a.frag", GLSL.replace("// café\n", include).replace("(1)", "(scale)"))
    printed = shadir("print", "a.frag", "-I", "my headers", "-DSCALE=40", "-D", "ON=2").stdout
    assert "42.0" in printed
    module = load("a.frag", include_dirs=[Path("my headers")], defines={"SCALE": 40, "ON": 2})
    assert str(module) == printed


@pytest.mark.parametrize("name", ["a.frag", "a.ps.hlsl"])
def test_an_included_file_may_have_a_byte_order_mark(compilers, tmp_path, name):
    save("my headers/é.h", "\ufeff#define SCALE 42.0\r\n")
    include = '#extension GL_GOOGLE_include_directive : require\n#include "é.h"'
    glsl = GLSL.replace("// café", include).replace("(1)", "(SCALE)")
    save(name, glsl if name == "a.frag" else '#include "é.h"\n' + HLSL.replace(" 1;", " SCALE;"))
    assert "42.0" in str(load(tmp_path / name, include_dirs=["my headers"]))
    assert shadir("opt", name, "-Imy headers", "--depfile", "a.d", "-o", "a.sir").returncode == 0
    assert "42.0" in Path("a.sir").read_text()


def test_the_stage_can_be_given(compilers):
    with pytest.raises(UsageError, match=r"a\.glsl: its name tells no stage"):
        load(save("a.glsl", GLSL))
    with pytest.raises(UsageError, match="unknown stage 'pixel'"):
        load("a.glsl", stage="pixel")
    assert str(load(save("a.txt", GLSL), stage="frag")) == str(load(save("a.frag", GLSL)))


def test_the_entry_point_can_be_given(compilers):
    save("a.ps.hlsl", HLSL.replace("main", "Shade"))
    with pytest.raises(InputError, match="it has no function 'main'"):
        load("a.ps.hlsl")
    for name in "a.ps.hlsl", save("a.frag", GLSL):
        assert load(name, entry="Shade").ir.entry_points[0].name == "Shade"


@pytest.mark.parametrize(
    ("target_env", "minor"),
    [("vulkan1.1", 3), ("vulkan1.1spv1.4", 4), ("spv1.2", 2), ("spirv1.5", 5), ("opengl4.5", 0)],
)
def test_both_compilers_take_one_spelling_of_the_target(compilers, target_env, minor):
    assembly = judges.disassemble(judges.compile_glsl(GLSL, "frag"))
    for name in save("a.frag", GLSL), save("a.spvasm", assembly):
        assert load(name, target_env=target_env).ir.version == 0x10000 | minor << 8


def test_the_default_target_is_the_oldest_vulkan_that_has_the_stage(compilers):
    assert load(save("a.frag", GLSL)).ir.version == 0x10000
    ray = "#version 460\n#extension GL_EXT_ray_tracing : require\nvoid main() {}"
    judges.validate(load(save("a.rgen", ray)).to_spirv(), "vulkan1.2")


def test_a_compiler_s_errors_and_warnings_are_passed_on(compilers):
    done = shadir("opt", save("a.frag", GLSL.replace("(1)", "(nobody)")), "-o", "out.spv")
    assert done.returncode == 2
    assert "a.frag:4: 'nobody' : undeclared identifier" in done.stderr
    done = shadir("opt", save("a.spvasm", "\nOpNonsense"), "-o", "out.spv")
    assert re.fullmatch(r"shadir: a.spvasm: spirv-as: error: 2: .*OpNonsense.*\n", done.stderr)
    assert not Path("out.spv").exists()
    save("a.frag", GLSL.replace("// café", "#extension GL_nobody : enable"))
    done = shadir("opt", "a.frag", "-o", "out.spv")
    assert done.returncode == 0
    assert re.fullmatch(r"shadir: warning: a.frag: glslang: .*GL_nobody\n", done.stderr)


def test_a_source_is_not_overwritten(compilers):
    done = shadir("opt", save("a.frag", GLSL), "-o", "./a.frag")
    assert (done.returncode, Path("a.frag").read_text()) == (2, GLSL)


@pytest.mark.parametrize(("name", "program"), [("a.frag", "glslang"), ("a.spvasm", "spirv-as")])
def test_a_missing_compiler(monkeypatch, name, program):
    monkeypatch.setenv("PATH", "")
    done = shadir("opt", save(name, "text"), "-o", "out.spv")
    assert done.returncode == 2
    assert re.fullmatch(
        rf"shadir: {name}: .* needs {program}, which is not on PATH.*\n", done.stderr
    )
