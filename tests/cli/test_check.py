"""`shadir check`, `shadir opt --check` and `shadir reduce`, as a user meets them."""

import re
import shlex
import struct
import sys
import tempfile
from pathlib import Path

import pytest
from support import judges
from support.command import shadir
from support.shaders import module

from shadir import load
from shadir.driver import Recipe
from shadir.formats.spirv.writer import write_spirv
from shadir.ir import ops
from shadir.passes.manager.definition import FUNCTION_SCOPE, Pass
from shadir.passes.manager.registry import PASSES
from shadir.passes.manager.runner import Pipeline
from shadir.run.inputs import Inputs
from shadir.verify.reduce.delta_debugging import reduce_shader

BUFFER = "layout(local_size_x = 4) in; layout(binding = 0) buffer Data { int data[]; } d;"
ITEM = "d.data[gl_GlobalInvocationID.x]"
DOUBLE, ADD, TRIPLE = (f"{ITEM} {change};" for change in ("*= 2", f"+= {ITEM}", "*= 3"))
UNDEFINED = f"bool unset; if (unset) {DOUBLE}"
LONG = f"""
int x = {ITEM}, total = 0;
for (int i = 0; i < 4; i++) {{
    switch (x + i) {{ case 1: total += 3; case 2: total *= 5; break; default: total ^= x; }}
    if (total > 40) break;
    total += x > i ? x - i : i * i;
}}
{ITEM} = total;
"""


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def write(path, body):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(module("comp", BUFFER, body))
    return path


def test_no_difference_is_status_0_with_the_coverage():
    done = shadir("check", write("a.spv", DOUBLE), write("b.spv", ADD))
    assert done.returncode == 0
    first, second = done.stdout.splitlines()
    assert re.fullmatch(r"no difference found in \d+ runs, which covered (\d+) of \1 .*", first)
    assert second == "  spirv-val accepts the output"


def test_a_difference_comes_with_both_values_and_an_input_that_replays():
    done = shadir("check", write("my a.spv", DOUBLE), write("b.spv", TRIPLE), "--save", "saved")
    heading, difference, replay = done.stdout.splitlines()
    first = Inputs.load(Path("saved/my a.spv.npz")).buffers[0, 0, 0].view("<i4")[0]
    assert (done.returncode, heading) == (1, "different")
    assert difference.endswith(f"binding 0) is {2 * first} in A and {3 * first} in B")
    assert shadir(*shlex.split(replay)[2:]).returncode == 0


def test_could_not_tell_is_status_3_with_the_reason():
    done = shadir("check", write("a.spv", UNDEFINED), write("b.spv", DOUBLE))
    assert done.returncode == 3
    assert "a branch on an undefined value" in done.stdout


def test_a_module_with_an_unknown_opcode_can_only_be_identical():
    Path("odd.spv").write_bytes(module("comp", BUFFER, DOUBLE) + struct.pack("<I", 0x1FFF0))
    assert shadir("check", "odd.spv", "odd.spv").returncode == 0
    assert shadir("check", write("a.spv", DOUBLE), "odd.spv").returncode == 3


@pytest.mark.parametrize(
    ("b", "words"), [("cut.spv", "cut.spv"), ("no.spv", "no.spv"), (".", "two")]
)
def test_bad_input_is_status_2_and_one_line(b, words):
    Path("cut.spv").write_bytes(module("comp", BUFFER, DOUBLE)[:90])
    done = shadir("check", write("a.spv", DOUBLE), b)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert words in done.stderr


def test_a_use_that_its_definition_does_not_dominate_is_bad_input():
    body = f"if ({ITEM} > 1) {{ {DOUBLE} }} {ITEM} ^= 5;"
    text = judges.disassemble(module("comp", BUFFER, body))
    product = re.search(r"(%\w+) = OpIMul", text)[1]
    text = re.sub(r"(OpBitwiseXor %int) %\w+", rf"\1 {product}", text)
    Path("b.spv").write_bytes(judges.assemble(text, "vulkan1.2"))
    done = shadir("check", write("a.spv", body), "b.spv")
    assert done.returncode == 2
    assert "b.spv: " in done.stderr


@pytest.mark.parametrize("jobs", [1, 2])
def test_folders_are_paired_by_path(jobs):
    for name, a, b in [("same", DOUBLE, ADD), ("x/wrong", DOUBLE, TRIPLE), ("y", UNDEFINED, ADD)]:
        write(f"in/{name}.spv", a)
        write(f"in/out/{name}.spv", b)
    write("in/alone.spv", ADD)
    done = shadir("check", "in", "in/out", "-j", jobs)
    headings = [line for line in done.stdout.splitlines() if not line.startswith(" ")]
    assert done.returncode == 1
    assert headings[:2] == ["y.spv: could not tell", "x/wrong.spv: different"]
    assert "1 no difference found, 1 different, 1 could not tell, 1 failed" in headings[2]
    assert "alone.spv" in done.stderr


def swap_subtractions(function):
    found = [instr for instr in function.instructions() if instr.op is ops.ISUB]
    for instr in found:
        instr.set_operands(instr.operands[::-1])
    return bool(found)


@pytest.fixture
def faulty(monkeypatch):
    """Every pipeline becomes one with a wrong pass in the middle."""
    wrong = Pass("swap-subtractions", FUNCTION_SCOPE, swap_subtractions, "is wrong")
    items = [PASSES["lower-vars-to-ssa"], PASSES["cse"], wrong, PASSES["algebraic"], PASSES["dce"]]
    monkeypatch.setattr(Recipe, "pipeline", lambda recipe: Pipeline(items))


def test_opt_check_writes_a_result_that_passes():
    assert shadir("opt", "--check", write("a.spv", LONG), "-o", "checked.spv").returncode == 0
    shadir("opt", "a.spv", "-o", "plain.spv")
    assert Path("checked.spv").read_bytes() == Path("plain.spv").read_bytes()


def test_opt_check_warns_of_a_result_that_it_cannot_judge():
    done = shadir("opt", "--check", write("a.spv", UNDEFINED), "-o", "out.sir")
    assert (done.returncode, Path("out.sir").exists()) == (3, True)
    assert "a.spv: not checked" in done.stderr


def test_opt_check_names_a_wrong_pass_and_writes_nothing(faulty):
    write("in/wrong.spv", LONG)
    write("in/right.spv", DOUBLE)
    done = shadir("opt", "--check", "in", "-o", "out", "-j", 1)
    assert done.returncode == 1
    assert "wrong.spv: not written, as the pass swap-subtractions changes" in done.stderr
    assert "--replay" in done.stderr
    assert [path.name for path in Path("out").iterdir()] == ["right.spv"]


def test_the_case_of_a_wrong_pass_reduces_to_a_few_instructions(faulty):
    def is_blamed(shader):
        Path("case.spv").write_bytes(write_spirv(shader))
        return "swap-subtractions" in shadir("opt", "--check", "case.spv", "-o", "x").stderr

    original = load(write("a.spv", LONG)).ir
    reduced = reduce_shader(original, is_blamed)
    assert len(original.instructions()) > 60
    assert len(reduced.instructions()) < 15
    assert is_blamed(reduced)
    judges.validate(write_spirv(reduced))


@pytest.mark.skipif(sys.platform == "win32", reason="the commands are for a POSIX shell")
class TestReduce:
    def test_the_path_goes_in_the_placeholder(self):
        judges.require("spirv-dis")
        source = write("$(touch ran); a.spv", LONG)
        done = shadir("reduce", source, "--test", "spirv-dis {} | grep -q OpBitwiseXor")
        reduced = Path("$(touch ran); a.reduced.spv").read_bytes()
        assert done.returncode == 0
        assert "OpBitwiseXor" in judges.disassemble(reduced)
        assert len(load(reduced).ir.instructions()) == 2
        assert not Path("ran").exists()
        judges.validate(reduced)

    def test_the_path_goes_at_the_end_and_may_be_ir_text(self):
        done = shadir("reduce", write("a.spv", LONG), "--test", "grep -q switch", "-o", "out.sir")
        assert done.returncode == 0
        assert "switch" in Path("out.sir").read_text()
        assert len(load("out.sir").ir.instructions()) <= 5

    def test_the_input_is_not_replaced(self):
        source = write("a.spv", LONG)
        before = Path(source).read_bytes()
        done = shadir("reduce", source, "--test", "true", "-o", "./a.spv")
        assert (done.returncode, Path(source).read_bytes()) == (2, before)
        assert "a.spv would be replaced" in done.stderr

    def test_the_case_may_be_binary_ir(self):
        done = shadir("reduce", write("a.spv", DOUBLE), "--test", "grep -q SIRB", "-o", "out.sirb")
        assert done.returncode == 0
        assert Path("out.sirb").read_bytes() == load("out.sirb").to_sirb()

    @pytest.mark.parametrize(
        ("test", "words"),
        [
            ("exit 7 #", "failed with status 7"),
            ("sleep 30 #", "ran out of time"),
            ("./absent", "./absent: "),
        ],
    )
    def test_a_test_that_fails_at_once_is_bad_usage(self, test, words):
        done = shadir("reduce", write("a.spv", DOUBLE), "--test", test, "--timeout", 1, "-o", "out")
        assert (done.returncode, Path("out").exists()) == (2, False)
        assert words in done.stderr
