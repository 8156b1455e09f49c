"""`shadir compile` and `Module.compile`."""

import json
import shutil
from pathlib import Path

import pytest
from support import judges
from support.command import shadir, shadir_process
from support.example import ROOT

from shadir import UsageError, load
from shadir.codegen.gpu import compiler

SHADER = """#version 450
layout(local_size_x_id = 1) in;
layout(constant_id = 0) const uint scale = 3;
layout(binding = 2) buffer Data { uint data[]; };
shared uint tile[64];
#ifndef BIAS
#define BIAS 1u
#endif
void main() {
    uint i = gl_LocalInvocationIndex;
    tile[i] = data[i];
    barrier();
    data[i] = tile[data[i] & 63] * scale + BIAS;
}"""
SUMS = ROOT / "docs" / "opencl" / "sums.cl"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    judges.require("glslang")
    monkeypatch.chdir(tmp_path)
    Path("a.comp").write_text(SHADER)
    shutil.copy(SUMS, tmp_path)


def compile_(words):
    done = shadir("compile", *words.split())
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_ptx_and_its_report():
    report = json.loads(compile_("a.comp --target sm_86 --spec 1=64 -o a.ptx --json"))
    ptx = Path("a.ptx").read_text()
    assert ".target sm_86" in ptx and f".entry {report['name']}(" in ptx
    assert (report["workgroup_size"], report["shared_bytes"]) == ([64, 1, 1], 256)
    arguments = [(each["kind"], each["offset"], each["binding"]) for each in report["arguments"]]
    assert arguments == [("address", 0, 2), ("size", 8, 2)]
    assert report["usage"]["registers"] > 0 and report["usage"]["spill_store_bytes"] == 0


def test_without_ptxas_the_usage_is_null(monkeypatch):
    monkeypatch.setattr("shadir.codegen.gpu.request.find_ptxas", lambda: None)
    assert json.loads(compile_("a.comp --target sm_90 --json"))["usage"] is None


def test_a_code_object_and_its_report():
    usage = json.loads(compile_("a.comp --target gfx1100 -o a.hsaco --json"))["usage"]
    code = Path("a.hsaco").read_bytes()
    assert (code[:4], code[16]) == (b"\x7fELF", 3), "a shared object"
    assert usage["vgprs"] > 0 and usage["vgpr_spills"] == 0
    assert shadir_process("compile", "a.comp", "--target", "gfx1100", "-o", "-").stdout == code


def test_only_a_code_object_needs_the_linker(monkeypatch):
    Path("a.spv").write_bytes(load("a.comp").to_spirv())
    monkeypatch.setenv("PATH", "")
    assert "s_endpgm" in compile_("a.spv --target gfx1201 --asm")
    assert compile_("a.spv --target gfx1030 --llvm -o a.ll") == ""
    assert "amdgpu_kernel" in Path("a.ll").read_text()
    done = shadir("compile", "a.spv", "--target", "gfx1100", "-o", "a.hsaco")
    assert done.returncode == 2 and "ld.lld" in done.stderr and not Path("a.hsaco").exists()


def test_the_flags_reach_the_code():
    plain = compile_("a.comp --target sm_80 --asm")
    changed = compile_("a.comp --target sm_80 --asm --spec scale=12345 -D BIAS=54321u --entry k")
    assert all(word in changed and word not in plain for word in ["12345", "54321", ".entry k("])
    assert "setp" in plain
    assert "setp" not in compile_("a.comp --target sm_80 --asm --no-bounds-checks")


def test_a_kernel_takes_its_sizes():
    report = json.loads(
        compile_("sums.cl --target sm_75 --local-size 32 --local scratch=128 --json")
    )
    assert (report["name"], report["threads"], report["shared_bytes"]) == ("sum", 32, 128)
    assert [each["kind"] for each in report["arguments"]] == ["address", "size"] * 2 + ["value"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("a.comp --target sm_60 --asm", "there is no target 'sm_60', only sm_75"),
        ("a.comp --target sm_90", "give -o OUT"),
        ("a.comp --target sm_90 --asm --llvm", "not allowed with"),
        ("a.comp --target sm_90 --asm --json", "--json takes standard output"),
        ("a.comp --target sm_90 --json -o a.json", "--json goes to standard output"),
        ("a.comp --target sm_90 -o a.comp", "PTX would replace the shader"),
        ("a.comp --target sm_90 -o sums.cl", "sums.cl holds text"),
        ("a.comp --target gfx1100 -o sums.cl", "sums.cl holds text"),
        ("a.comp --target gfx1100 --llvm -o sums.cl", "sums.cl holds text"),
        (
            "a.comp --target sm_90 --asm --spec size=1",
            "a.comp: unknown specialisation constant",
        ),
        ("a.comp --target sm_90 --asm --local-size 8", "only an OpenCL kernel"),
        ("a.comp --target sm_90 --asm --local 0=8", "only an OpenCL kernel"),
        ("sums.cl --target sm_90 --asm", "give a local size"),
        ("sums.cl --target sm_90 --asm --local-size 1,1,1,1", "one to 3 whole numbers"),
        ("sums.cl --target sm_90 --asm --local-size 8", "('scratch') is local memory"),
        ("sums.cl --target sm_90 --asm --local-size 8 --local sums=8", "no local argument 'sums'"),
        ("sums.cl --target sm_90 --asm --local-size 8 --local 2=8 --local scratch=4", "one size"),
    ],
)
def test_refusals(words, message):
    done = shadir("compile", *words.split())
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr
    assert (
        Path("a.comp").read_text() == SHADER and Path("sums.cl").read_bytes() == SUMS.read_bytes()
    )


@pytest.mark.parametrize("form", ["sm_90", "gfx1100", "gfx1100 --asm", "gfx1100 --llvm"])
def test_an_earlier_output_is_replaced_under_any_name(form):
    compile_(f"a.comp --target {form} -o out")
    first = Path("out").read_bytes()
    compile_(f"a.comp --target {form} -o out --spec scale=77")
    assert Path("out").read_bytes() != first


def test_a_code_object_does_not_replace_spirv():
    Path("a.spv").write_bytes(module := load("a.comp").to_spirv())
    assert shadir("compile", "a.comp", "--target", "gfx1100", "-o", "a.spv").returncode == 2
    assert Path("a.spv").read_bytes() == module


def test_the_library_leaves_the_module_alone():
    module = load("a.comp")
    before = str(module)
    kernel = module.compile("sm_89", spec={"scale": 12345, 1: 8}, bounds_checks=False)
    assert b"12345" in kernel.code and kernel.abi.threads == 8 and not kernel.abi.checked
    assert str(module) == before


def test_the_library_sizes_a_kernel():
    module = load(SUMS)
    abi = module.compile("sm_90", local_size=16, local_bytes={2: 64}).abi
    assert (abi.workgroup_size, abi.shared_bytes) == ((16, 1, 1), 64)
    with pytest.raises(UsageError, match="whole numbers above 0"):
        module.compile("sm_90", local_size=[4, 0.5], local_bytes={2: 64})


def test_ptxas_sees_what_the_tests_compile(monkeypatch):
    monkeypatch.setattr(compiler, "compile_isolated", lambda *_, **__: ("", "no such PTX", b""))
    with pytest.raises(pytest.fail.Exception, match="ptxas"):
        load("a.comp").compile("sm_90")


def test_images_take_the_buffers_that_the_manual_gives():
    Path("b.comp").write_text(
        """#version 450
        layout(binding = 5, r32ui) uniform uimage2D picture;
        void main() { imageStore(picture, ivec2(gl_GlobalInvocationID), uvec4(7)); }"""
    )
    arguments = json.loads(compile_("b.comp --target gfx1100 --json"))["arguments"]
    places = [(each["set"], each["binding"], each["written"]) for each in arguments[::2]]
    assert places == [(1, 0, False), (1, 1, True)]


def test_uniforms_are_fixed_as_in_opt():
    Path("b.comp").write_text(
        """#version 450
        layout(constant_id = 0) const uint bias = 7;
        layout(binding = 0) uniform Scene { uint scale; };
        layout(binding = 1) buffer Data { uint data; };
        void main() { data = scale * 1000 + bias; }"""
    )
    ptx = compile_("b.comp --target sm_90 --asm --freeze-spec --uniform Scene.scale=12")
    assert "12007" in ptx
    assert "13007" in load("b.comp").compile("sm_90", uniforms={"Scene.scale": 13}).assembly


def test_a_refusal_gives_the_source_line():
    Path("b.comp").write_text(
        """#version 450
        #extension GL_ARB_shader_clock : require
        layout(binding = 0) buffer Time { uvec2 time; };
        void main() { time = clock2x32ARB(); }"""
    )
    done = shadir("compile", "b.comp", "--target", "sm_90", "--asm")
    assert done.stderr.startswith("shadir: b.comp:4: cannot compile for sm_90: ")
    assert "OpReadClockKHR" in done.stderr


def test_a_refusal_of_opencl_c_gives_it_too():
    Path("b.cl").write_text("kernel void k(global double *p) {\n p[0] = erf(p[1]); }")
    done = shadir("compile", "b.cl", "--target", "sm_90", "--asm", "--local-size", "8")
    assert done.stderr == "shadir: b.cl:2: cannot compile for sm_90: erf of 64-bit floats\n"
