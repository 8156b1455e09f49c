"""glslang's unoptimised modules for HLSL come out valid, and do what they did."""

import re
import subprocess
from functools import cache
from pathlib import Path

import pytest
from support import judges
from support.command import shadir, shadir_opt

FOLDER = Path(__file__).with_name("hlsl")
# Which image these use is known only when they run.
UNDECIDABLE = ["dynamic-choice.frag", "previous-element.frag"]
NAMES = sorted({path.stem for path in FOLDER.glob("*.hlsl")} - {*UNDECIDABLE})
# The interpreter is slow, so it gets one shader for each way of tracing a resource.
COMPARED = """
array-copy array-with-data constant-switch continuing-call element-in-both-arms
loop-without-hint offset-argument statics through-a-loop
""".split()  # noqa: SIM905


@cache
def unoptimised(name, *flags):
    source = (FOLDER / f"{name}.hlsl").read_text(encoding="utf-8")
    options = ["-D", "-e", "main", f"-I{FOLDER}", *flags]
    return judges.compile_glsl(source, name.partition(".")[2], "vulkan1.0", options)


@pytest.fixture
def files(tmp_path):
    def save(name, *flags):
        (tmp_path / "in.spv").write_bytes(unoptimised(name, *flags))
        return tmp_path / "in.spv", tmp_path / "out.spv"

    return save


def legalized(files, name, *flags):
    source, target = files(name, *flags)
    assert shadir_opt("--legalize-hlsl", source, "-o", target).stderr == ""
    judges.validate(target.read_bytes(), "vulkan1.0")
    return judges.disassemble(target.read_bytes())


@pytest.mark.parametrize("name", NAMES)
def test_legalization_and_optimisation_give_valid_modules(files, name):
    legalized(files, name)
    source, target = files(name)
    # Of the two pipelines, this one inlines and unrolls least.
    assert shadir("opt", "-Os", source, "-o", target).stderr == ""
    judges.validate(target.read_bytes(), "vulkan1.0")


@pytest.mark.parametrize("name", COMPARED)
def test_each_use_gets_the_resource_that_it_had(files, name):
    source, target = files(f"{name}.frag")
    flags = ["--legalize-hlsl", "--validate-after-all"]
    assert shadir_opt(*flags, source, "-o", target).stderr == ""
    done = shadir("check", source, target)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("name", UNDECIDABLE)
def test_a_choice_at_run_time_is_refused(files, name):
    source, target = files(name)
    done = shadir_opt("--legalize-hlsl", source, "-o", target)
    assert done.returncode == 1
    assert "control flow chooses between images or samplers" in done.stderr
    assert not target.exists()


def test_a_grid_is_numbered_row_by_row(files):
    text = legalized(files, "grid.frag")
    assert "%grid %uint_5" in text.replace("%int_5", "%uint_5")
    assert "OpIMul %int" in text and "%int_3" in text


def test_a_coherent_parameter_stays_coherent(files):
    assert "OpDecorate %flags Coherent" in legalized(files, "byte-buffer.frag")


def test_an_atomic_works_on_the_global(files):
    text = legalized(files, "image-atomic.frag")
    assert re.findall(r"OpImageTexelPointer \S+ (\S+)", text) == ["%heat", "%heat"]


def test_the_input_itself_is_interpolated(files):
    assert "InterpolateAtSample %colour" in legalized(files, "interpolation.frag")


def test_debug_information_is_no_obstacle(files):
    assert "DebugFunction" in legalized(files, "nested-structs.frag", "-gV")


@pytest.mark.parametrize("level", ["-O", "-Os"])
@pytest.mark.parametrize("name", ["loop-without-hint", "set-in-one-arm", "unrolled-nest"])
def test_a_source_file_that_glslang_leaves_illegal(tmp_path, name, level):
    source, target = FOLDER / f"{name}.frag.hlsl", tmp_path / "out.spv"
    judges.require("glslang")
    assert shadir("opt", level, source, "-o", target).returncode == 0
    judges.validate(target.read_bytes(), "vulkan1.0")


def test_the_inputs_are_illegal():
    command = [judges.require("spirv-val"), "--target-env", "vulkan1.0", "-"]
    for name in NAMES:
        assert subprocess.run(command, input=unoptimised(name), capture_output=True).returncode, (
            name
        )
