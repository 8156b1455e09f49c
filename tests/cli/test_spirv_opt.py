"""`shadir-opt` takes the command line of spirv-opt."""

import os
import re
import struct
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from support import judges
from support.command import shadir_opt
from support.example import ROOT

from shadir.cli.spirv_opt.flags import FLAGS, OPTION, REFUSED
from shadir.cli.spirv_opt.manual import with_tables

COMMAND = [sys.executable, "-m", "shadir.cli.spirv_opt"]
SOURCE = """#version 450
#extension GL_EXT_debug_printf : require
layout(constant_id = 1) const int count = 2;
layout(constant_id = 2) const bool spare = true;
layout(set = 1, binding = 0) uniform Scene { vec4 ignored; float gain; };
layout(set = 2, binding = 0) uniform sampler2D image;
layout(set = 1, binding = 5) uniform sampler2D idle;
layout(location = 0) in vec2 uv;
layout(location = 1) in float unread;
layout(location = 2) sample in float perSample;
layout(location = 0) out vec4 colour;
layout(location = 1) out vec4 unwritten;
float weigh(float x) { if (x < 0) return 0; if (x > 9) discard; return x * gain; }
void main() {
    colour = texture(image, uv);
    for (float x = 0; x < count; x += weigh(x)) colour += weigh(uv.x);
    debugPrintfEXT("%f", uv.x);
}"""
REFLECTED = """
struct Out { float4 position : SV_Position; };
cbuffer Scene { float4 shift : SHIFT; };
RWStructuredBuffer<float4> log : register(u3);
Out main(float4 at : POSITION) { log[log.IncrementCounter()] = at;
  Out o = { at + shift }; return o; }
"""
VALUES = {
    "=ENV": "=vulkan1.3",
    "=N": "=4194304",
    " N": "=2",
    "=FROM:TO": "=1:3",
    "=add|remove": "=add",
    ' "ID:VALUE ..."': "=1:5",
    "[=N]": "=0",
    "[=RATIO]": "=0.5",
}
STOPS = ("-h", "--help", "--version", "-Oconfig")
WORKING = [flag for flag in FLAGS.values() if flag.kind != REFUSED and flag.name not in STOPS]


@cache
def module(environment="vulkan1.0", *flags):
    return judges.compile_glsl(SOURCE, "frag", environment, flags)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.spv").write_bytes(module())
    return tmp_path


def converted(*flags, data=None):
    """The valid result, as assembly."""
    if data is not None:
        Path("in.spv").write_bytes(data)
    done = shadir_opt(*flags, "in.spv", "-o", "out.spv")
    assert done.returncode == 0, done.stderr
    output = Path("out.spv").read_bytes()
    judges.validate(output)
    return judges.disassemble(output)


def test_the_table_covers_the_help_of_spirv_opt():
    said = subprocess.run([judges.require("spirv-opt"), "-h"], capture_output=True, text=True)
    listed = set(re.findall(r"^  (?:-h, )?(-[\w-]+)", said.stdout, re.M))
    assert len(listed) > 80
    assert listed <= set(FLAGS)


def test_the_manual_is_current():
    page = (ROOT / "docs/spirv-opt.md").read_text(encoding="utf-8")
    assert page == with_tables(page), "run python -m shadir.cli.spirv_opt.manual docs/spirv-opt.md"


def test_help_and_version_stop_the_reading():
    done = shadir_opt("--help", "--no-such-flag")
    assert done.returncode == 0
    assert all(name in done.stdout for name in FLAGS)
    assert shadir_opt("--version").stdout.startswith("shadir-opt ")


@pytest.mark.parametrize("flag", WORKING, ids=lambda flag: flag.name)
def test_each_flag_gives_a_valid_module_and_spirv_opt_takes_it_too(flag):
    word = flag.name + (VALUES[flag.syntax.spelling] if flag.syntax else "")
    assert "OpEntryPoint" in converted(word)
    peer = [judges.require("spirv-opt"), word, "--version"]
    if flag.kind != OPTION:
        peer[2:] = ["in.spv", "-o", "peer.spv"]
    assert subprocess.run(peer, capture_output=True).returncode == 0


@pytest.mark.parametrize("name", [name for name in FLAGS if FLAGS[name].kind == REFUSED])
def test_a_refusal_names_the_flag(folder, name):
    done = shadir_opt("-O", f"{name}=0:1", "in.spv", "-o", "out.spv")
    assert done.returncode == 1
    assert done.stderr.startswith(f"shadir-opt: error: {name} is not implemented")
    assert not (folder / "out.spv").exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("in.spv", "-o is required"),
        ("in.spv -o", "-o takes the name of a file"),
        ("in.spv -o out.spv -o b", "may be given once"),
        ("in.spv - -o out.spv", "more than one input"),
        ("absent.spv -o out.spv", "absent.spv: cannot read it"),
        ("out.spv -o out.spv", "out.spv: "),
        ("in.spv -o no/out.spv", "cannot write no/out.spv"),
        ("--strip-debg", "did you mean '--strip-debug'"),
        ("--ccp=3", "--ccp takes no value"),
        ("--target-env vulkan1.1", "--target-env=ENV takes one of vulkan1.0"),
        ("--max-id-bound=9", "from 4194303 up"),
        ("--loop-fission 0", "a positive number"),
        ("--loop-fission", "a positive number"),
        ("--switch-descriptorset=1", "two numbers"),
        ("--modify-maximal-reconvergence=yes", "add or remove"),
        ("--set-spec-const-default-value 1:010", "no leading zeros"),
        ("--set-spec-const-default-value 1:2),dce", "pairs such as"),
        ("--set-spec-const-default-value 1:1.5 in.spv -o out.spv", "cannot be '1.5'"),
        ("-Oconfig=absent", "absent: cannot read it"),
        ("-Oconfig=nested", "nested: -Oconfig cannot appear in a file"),
    ],
)
def test_a_failure_is_one_line_and_leaves_the_output_alone(folder, words, cause):
    (folder / "out.spv").write_text("old")
    (folder / "nested").write_text("-Oconfig=nested")
    done = shadir_opt(*words.split())
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert cause in done.stderr
    assert (folder / "out.spv").read_text() == "old"


def test_standard_streams_and_few_imports(folder):
    converted("-O")
    env = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run([*COMMAND, "-O", "-o", "-"], input=module(), capture_output=True, env=env)
    assert (done.returncode, done.stdout) == (0, (folder / "out.spv").read_bytes())
    imported = {line.split()[-1] for line in done.stderr.decode().splitlines()}
    assert "shadir.passes.pipelines" in imported
    assert not imported & {
        "argparse",
        "numpy",
        "shadir.passes.link",
        "shadir.passes.manager.pass_list",
    }


def test_flags_act_in_order():
    default = ["--set-spec-const-default-value", "0x1:7 2:false 9:1"]
    assert "%count = OpSpecConstant %int 7" in converted(*default)
    assert "OpSpecConstantFalse" in converted(*default, "-O")
    assert "OpConstant %int 7" in converted(*default, "--freeze-spec-const")
    late = converted("--freeze-spec-const", *default)
    assert "%int 7" not in late and "SpecId" not in late


def test_a_config_file_acts_first_as_in_spirv_opt(folder):
    text = "\ufeff# --strip-debug\r\n\r\n--set-spec-const-default-value\t1:7 \r\n  -o out.spv"
    (folder / "flags").write_bytes(text.encode())
    assert shadir_opt("--freeze-spec-const", "-Oconfig=flags", "in.spv").returncode == 0
    result = judges.disassemble((folder / "out.spv").read_bytes())
    assert "OpConstant %int 7" in result and "OpName" in result


def test_what_is_unused_goes_unless_preserved():
    plain = converted("-O")
    assert "%idle" not in plain and "%unread" not in plain
    assert all(name in plain for name in ["%perSample", "%unwritten", "%spare"])
    assert "%idle" in converted("-O", "--preserve-bindings")
    assert "%unread" in converted("-O", "--preserve-interface")
    assert "%unwritten" not in converted("--remove-unused-interface-variables")
    assert "%unwritten" in converted("--remove-unused-interface-variables", "--preserve-interface")
    assert "%idle" in converted("-O", "--preserve-interface", data=module("vulkan1.3"))


def test_the_target_environment_limits_the_version(folder):
    (folder / "in.spv").write_bytes(module("vulkan1.3"))
    words = ["--target-env=vulkan1.1", "in.spv", "-o", "out.spv"]
    assert "it is SPIR-V 1.6, and vulkan1.1 takes at most 1.3" in shadir_opt(*words).stderr
    assert shadir_opt(*words, "--skip-validation").returncode == 0


def test_the_two_kinds_of_stripping():
    data = module("vulkan1.0", "-gVS")
    text = converted("--strip-debug", data=data)
    assert "DebugPrintf" in text
    assert not re.search("OpName|OpLine|OpSource|DebugInfo", text)
    text = converted("--strip-nonsemantic", data=data)
    assert "OpName" in text
    assert not re.search("NonSemantic|non_semantic", text)
    assert "OpLine" in converted("--strip-nonsemantic", data=module("vulkan1.0", "-g"))


def test_reflection_is_stripped_from_variables_and_members():
    flags = ["-D", "-e", "main", "-fhlsl_functionality1", "--amb"]
    data = judges.compile_glsl(REFLECTED, "vert", "vulkan1.0", flags)
    before = judges.disassemble(data)
    assert "OpMemberDecorateString" in before and "CounterBuffer" in before
    text = converted("--strip-reflect", data=data)
    assert not re.search("UserSemantic|CounterBuffer|GOOGLE", text)
    assert text.count(" Offset ") == before.count(" Offset ")


def test_flags_that_change_declarations(folder):
    moved = converted("--switch-descriptorset=1:2")
    assert moved.count("DescriptorSet 2") == 3
    assert '"ignored"' in moved and '"ignored"' not in converted("--eliminate-dead-members")
    added = converted("--modify-maximal-reconvergence=add", "--modify-maximal-reconvergence=add")
    assert added.count("MaximallyReconvergesKHR") == 1
    data = (folder / "out.spv").read_bytes()
    assert "econverge" not in converted("--modify-maximal-reconvergence=remove", data=data)


def test_flags_that_change_code():
    relaxed = converted("--relax-float-ops")
    product = re.search(r"(%\w+) = OpFMul", relaxed)[1]
    assert f"OpDecorate {product} RelaxedPrecision" in relaxed
    assert converted().count("OpReturnValue") == 2
    assert converted("--merge-return").count("OpReturnValue") == 1
    assert "OpFunctionCall %float" in converted("--inline-entry-points-exhaustive")
    wrapped = converted("--wrap-opkill", "--inline-entry-points-exhaustive")
    assert "OpFunctionCall %float" not in wrapped and "OpKill" in wrapped
    marked = judges.disassemble(module()).replace("%float None", "%float DontInline")
    data = judges.assemble(marked, "vulkan1.0")
    assert "DontInline" in converted("-O", data=data)
    assert "DontInline" not in converted("--remove-dont-inline", data=data)


def test_what_is_said_on_the_way():
    def said(*flags):
        return shadir_opt(*flags, "in.spv", "-o", "out.spv").stderr

    assert said("-O") == ""
    assert "warning: --loop-fusion has no effect" in said("--loop-fusion", "8")
    assert "// after lower-vars-to-ssa" in said("--print-all", "--ssa-rewrite")
    assert "  simplify\n" in said("--time-report", "-Os")


def test_an_unknown_opcode_is_copied_only_if_nothing_had_to_change(folder):
    data = module() + struct.pack("<I", 1 << 16 | 0xFFF0)
    (folder / "in.spv").write_bytes(data)
    assert "copied unchanged" in shadir_opt("-O", "in.spv", "-o", "out.spv").stderr
    assert (folder / "out.spv").read_bytes() == data
    done = shadir_opt("--strip-debug", "--freeze-spec-const", "in.spv", "-o", "other.spv")
    assert done.returncode == 1
    assert "--freeze-spec-const cannot be applied" in done.stderr


def test_a_module_that_cannot_be_read_is_stripped_and_held_to_its_target(folder):
    unknown = struct.pack("<I", 1 << 16 | 0xFFF0)
    (folder / "in.spv").write_bytes(module("vulkan1.3", "-g") + unknown)
    done = shadir_opt("-O", "--strip-debug", "in.spv", "-o", "out.spv")
    assert "stripped, but not optimised" in done.stderr
    result = (folder / "out.spv").read_bytes()
    assert result.endswith(unknown) and b"weigh" not in result
    done = shadir_opt("--target-env=vulkan1.1", "in.spv", "-o", "other.spv")
    assert done.returncode == 1
    assert "it is SPIR-V 1.6, and vulkan1.1 takes at most 1.3" in done.stderr
