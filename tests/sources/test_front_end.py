"""What a user can tell the compiler of a source: by flags, in the library and in manifests."""

import os
import shutil
import sys
import time
from functools import partial
from pathlib import Path

import pytest
from support import example, judges
from support.command import shadir
from support.studio import SHOWING, build, lay_out, modules

from shadir import InputError, UsageError, load
from shadir.sources.commands import UNKNOWN_INPUTS
from shadir.sources.options import SourceOptions
from shadir.sources.snapshot import SnapshotCollector

CASES = Path(__file__).parent / "front_end"
INCLUDING = CASES / "include-without-extension.frag"
COLLIDING = CASES / "colliding-registers.comp.hlsl"
SHIFTED = {"C": 0, "src": 16, "smp": 32, "dst": 48}
POSITION = "#version 450\nvoid main() { gl_Position = vec4(1, gl_VertexIndex, 0, 1); }\n"
# Stands for another compiler. Its language is the name of a module, which it copies.
COPIER = """
import sys
source, output, *rest = sys.argv[1:]
named = open(source).read().strip()
if named == "nonsense":
    sys.exit(f"{source}(1): error: nonsense")
open(output, "wb").write(open(named, "rb").read())
open("words", "w").write(repr(rest))
if rest and rest[0].endswith(".d"):
    open(rest[0], "w").write(f"{output}: {source} \\\\\\n  " + named.replace(" ", "\\\\ ") + "\\n")
"""
COPY = [sys.executable, "-S", "copier.py", "{input}", "{output}"]


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    judges.require("glslang")
    monkeypatch.chdir(tmp_path)


def bindings(module):
    return {each.name: each.binding for each in module.reflect().bindings}


def manifest(source, options):
    return f'[[shader]]\nsources = "{source}"\noptions = {{ {options} }}\n'


def test_include_needs_no_extension():
    shutil.copytree(CASES, ".", dirs_exist_ok=True)
    lay_out({"shaders.toml": manifest(INCLUDING.name, "")})
    assert build() == (1, 0)
    assert shadir("opt", INCLUDING, "-o", "a.spv").returncode == 0
    assert modules() == [Path("a.spv").read_bytes()]
    judges.validate(modules()[0])


def test_a_source_that_includes_nothing_is_as_glslang_makes_it():
    assert load(POSITION, stage="vert", target_env="vulkan1.3").to_spirv() == (
        load(judges.compile_glsl(POSITION, "vert", "vulkan1.3")).to_spirv()
    )


def test_debug_information_has_sources_and_variables_and_survives_optimising():
    assert shadir("opt", "-g", INCLUDING, "-o", "a.spv").returncode == 0
    module = Path("a.spv").read_bytes()
    judges.validate(module)
    text = judges.disassemble(module)
    assert "NonSemantic.Shader.DebugInfo" in text and "DebugLocalVariable" in text
    assert (CASES / "lib.glsl").read_text().strip() in text


@pytest.mark.parametrize("through", [[], ["--depfile", "a.d"]])
def test_debug_information_is_the_same_from_run_to_run(through):
    for name in ("a.spv", "b.spv"):
        assert shadir("opt", "-g", INCLUDING, "-I", CASES, *through, "-o", name).returncode == 0
    assert Path("a.spv").read_bytes() == Path("b.spv").read_bytes()
    judges.validate(Path("a.spv").read_bytes())


def test_colliding_registers_are_refused():
    done = shadir("opt", COLLIDING, "-o", "a.spv")
    assert done.returncode == 2 and not Path("a.spv").exists()
    assert "share set 0, binding 0" in done.stderr and "--shift" in done.stderr


def test_registers_can_be_shifted_everywhere():
    shutil.copy(COLLIDING, "a.cs.hlsl")
    lay_out({"shaders.toml": manifest("a.cs.hlsl", "shift = { t = 16, s = 32, u = 48 }")})
    build()
    shadir("opt", "a.cs.hlsl", "--shift", "t=16,s=32", "--shift=u=48", "-o", "a.spv")
    loaded = load("a.cs.hlsl", shift={"t": 16, "s": 32, "u": 48})
    assert bindings(loaded) == bindings(load("a.spv")) == bindings(load(modules()[0])) == SHIFTED


def test_a_texture_and_its_sampler_may_share_a_binding():
    text = """Texture2D t : register(t1); SamplerState s : register(s1); Texture2D loose;
    float4 main() : SV_Target { return t.Sample(s, 0.5) + loose.Load(0); }"""
    assert bindings(load(text, name="a.ps.hlsl")) == {"t": 1, "s": 1, "loose": 0}


@pytest.mark.parametrize(
    ("value", "bound"),
    [("t.Sample(s, 0.5)", {"t": 0, "s": 0}), ("t.Load(0) + u.Load(0)", {"t": 0, "u": 1})],
)
def test_resources_with_no_register_leave_binding_0_only_if_they_must(value, bound):
    text = f"Texture2D t, u; SamplerState s; float4 main() : SV_Target {{ return {value}; }}"
    assert bindings(load(text, name="a.ps.hlsl")) == bound


def test_hlsl_that_glslang_miscompiles_is_refused():
    outputs = "struct O { float4 a : SV_Target0; float4 b : SV_Target0; };"
    with pytest.raises(InputError, match="glslang compiles it to invalid SPIR-V"):
        load(f"{outputs} O main() {{ return (O)1; }}", name="a.ps.hlsl")


def test_a_collision_in_glsl_is_a_warning():
    text = """#version 450
    layout(binding = 1) uniform U { float u; }; layout(binding = 1) buffer B { float b; };
    void main() { b = u; }"""
    with pytest.warns(RuntimeWarning, match="share set 0, binding 1"):
        load(text, stage="comp")


def test_flags_reach_the_compiler():
    lay_out({"a.vert": POSITION})
    lay_out({"shaders.toml": manifest("a.vert", 'compiler-flags = ["--invert-y"]')})
    assert "fneg" in shadir("print", "a.vert", "--compiler-flags", "--invert-y").stdout
    assert (build(), build()) == ((1, 0), (0, 1))
    assert "fneg" in str(load(modules()[0]))


def test_another_compiler_is_given_each_word_as_it_is():
    name = "$(touch x); a.ps.slang"
    lay_out({"copier.py": COPIER, name: "a.spv", "a.spv": example.MODULE})
    command = [*COPY, "{profile}_6_0", "{stage}", "{entry}", "{target}"]
    module = load(name, compiler=command, defines={"A": "b c"}, compiler_flags="-x 'y z'")
    assert str(module) == str(load(example.MODULE))
    told = ["ps_6_0", "frag", "main", "vulkan1.0", "-DA=b c", "-x", "y z"]
    assert Path("words").read_text() == repr(told)


def test_another_compiler_may_fail():
    lay_out({"copier.py": COPIER, "a.slang": "nonsense", "b.slang": "copier.py"})
    with pytest.raises(InputError, match=r"a\.slang\(1\): error: nonsense"):
        load("a.slang", compiler=COPY)
    with pytest.raises(InputError, match=r"wrote no SPIR-V to \{output}"):
        load("b.slang", compiler=COPY)
    with pytest.raises(UsageError, match="the compiler no-such-thing is not found"):
        load("a.slang", compiler="no-such-thing {input}")


@pytest.mark.parametrize("tells_includes", [False, True])
def test_another_compiler_is_cached_only_if_its_includes_are_known(tells_includes):
    command = COPY + ["{depfile}"] * tells_includes
    lay_out({"copier.py": COPIER, "a.slang": "my part.spv", "my part.spv": example.MODULE})
    lay_out({"shaders.toml": manifest("a.slang", f"compiler = {command}")})
    assert build() == (1, 0)
    assert build("--depfile", "a.d") == ((0, 1) if tells_includes else (1, 0))
    assert ("my\\ part.spv" if tells_includes else UNKNOWN_INPUTS) in Path("a.d").read_text()
    before = modules()
    lay_out({"my part.spv": judges.compile_glsl(POSITION, "vert")})
    assert build() == (1, 0) and modules() != before


@pytest.mark.parametrize("words", [{"compiler": [*COPY, "{depfile}"]}, {"compiler_flags": "-g"}])
def test_a_users_command_is_never_sent_to_a_cluster(words):
    lay_out({"a.vert": POSITION})
    assert not SnapshotCollector("").take("a.vert", SourceOptions(**words)).is_portable


def test_a_header_that_appears_during_a_customised_compile_is_not_taken_as_seen():
    lay_out({"in/a.vert": POSITION, "lib/b.h": ""})
    take = partial(SnapshotCollector("").take, "in/a.vert", SourceOptions(compiler_flags="-Ilib"))
    during = take()
    lay_out({"in/b.h": ""})
    os.utime("in/b.h", ns=(time.time_ns(),) * 2)  # The kernel's own clock for files lags.
    assert during.fingerprint(("lib/b.h",)) != take().fingerprint(("lib/b.h",))


def test_text_is_compiled_as_if_it_were_saved_under_its_name():
    lay_out({"inner/value.h": "#define VALUE 42.0\n"})
    text = f'\ufeff#version 450\n#include "value.h"\n{SHOWING}'
    assert "42.0" in str(load(text, name="inner/a.frag"))
    with pytest.raises(InputError, match=r"(?s)^inner/a\.frag: .*inner/a\.frag:4: 'oops'"):
        load(text.replace("VALUE", "oops"), name="inner/a.frag")
    assert not Path("inner/a.frag").exists()


def test_ir_text_needs_no_file():
    text = str(load(example.MODULE))
    assert str(load(text)) == str(load(f"// IR\n{text}", name="a.sir")) == text


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        (POSITION, {}, "source text needs a stage"),
        (example.MODULE, {"debug_info": True}, r"debug information \(-g\) is for GLSL and HLSL"),
        (example.MODULE, {"compiler_flags": "-x"}, "a compiler and its flags are for source"),
        (INCLUDING, {"shift": {"t": 1}}, "shifts of registers are for HLSL, not GLSL"),
        (INCLUDING, {"defines": {"A": "1\n+ 2"}}, "has a line break"),
        (COLLIDING, {"shift": {"x": 1}}, "'x' is no class of register"),
        (COLLIDING, {"shift": {"t": -1}}, "a shift is a number from 0"),
        (COLLIDING, {"compiler": "dxc"}, "needs {input}"),
        (COLLIDING, {"compiler": "dxc {input} {out}"}, "has {out}; choose from"),
        (COLLIDING, {"compiler": "dxc {input}", "debug_info": True}, "its own flags"),
        (COLLIDING, {"compiler_flags": "'a"}, "lacks a closing quotation mark"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_an_option_that_cannot_be_obeyed_is_refused(source, options, cause):
    with pytest.raises(UsageError, match=cause):
        load(source, **options)


def test_a_module_beside_its_source_cannot_be_given_debug_information():
    lay_out({"in/a.vert": POSITION})
    lay_out({"in/a.vert.spv": judges.compile_glsl(POSITION, "vert", "vulkan1.0")})
    done = shadir("opt", "in", "-g", "-o", "out")
    assert done.returncode == 2 and "-g is for its source" in done.stderr


def test_a_manifest_names_the_key_at_fault():
    lay_out({"a.vert": POSITION, "shaders.toml": manifest("a.vert", "shift = { t = 'x' }")})
    assert "shader[0].options.shift: a shift is a number" in shadir("build", "shaders.toml").stderr
