"""`shadir stats`."""

import json

import pytest
from support import example
from support.command import shadir
from support.ir import parse

from shadir.analysis.estimate import CostEstimate
from shadir.report.statistics import measure


def test_every_figure():
    shader = parse("""
        %n: u32 = OpSpecConstant #5 [SpecId(0)]
        %image = var UniformConstant sampled_image<f32, Dim2D>
        %tile = var Workgroup array<f32x2, %n>
        %unused = var Private f32
        func @f(%uv: f32x2, %limit: i32) {
          %scratch = var array<f32x3, 2>
          loop (%i: i32 = 0) {
            %more = slt %i, %limit
            break unless %more
            %handle = load %image
            %texel = sample %handle, %uv
            %colour = shuffle %texel, %texel, 0, 1, 2
            %at = element %scratch, %i
            store %at, %colour
            %slot = element %tile, %i
            store %slot, %uv
            control_barrier u32 2, u32 2, u32 0
          } continuing { %next = iadd %i, 1; repeat %next }
        }""")
    figures = measure(shader)
    assert figures.pop("cost") == round(CostEstimate(shader).overall()) > 0
    assert figures == {
        "instructions": 14,
        "arithmetic": 2,
        "composite": 1,
        "address": 2,
        "memory": 3,
        "texture": 1,
        "control": 3,
        "phi": 1,
        "other": 1,
        "loops": 1,
        "local_bytes": 24,
        "shared_bytes": 40,
        "peak_live": 5,
        "registers": 7,
    }


def write(path, sines):
    path.parent.mkdir(parents=True, exist_ok=True)
    body = "".join(f"%v{i + 1} = sin %v{i}\n" for i in range(sines - 1))
    path.write_text(f"func @f(%v0: f32) {{\n{body}}}")


@pytest.fixture
def folders(tmp_path):
    for name, *sizes in [("same", 5, 5), ("less", 10, 5), ("least", 10, 2), ("more", 10, 11)]:
        for side, size in zip("ab", sizes, strict=True):
            write(tmp_path / side / "inner" / f"{name}.sir", size)
    write(tmp_path / "a" / "alone.sir", 100)
    return tmp_path / "a", tmp_path / "b"


def test_one_folder(folders):
    lines = [line.split() for line in shadir("stats", folders[0], "--top", 1).stdout.splitlines()]
    assert lines[:2] == [["5", "shaders", "total", "most"], ["instructions", "135", "100"]]
    assert lines[-2:] == [["most", "instructions"], ["100", "alone.sir.spv"]]


def test_two_folders(folders):
    done = shadir("stats", *folders)
    assert done.returncode == 0 and "1 shader in A with none in B" in done.stderr
    assert done.stdout.splitlines()[1].split() == ["instructions", "35", "23", "-34.3%", "2", "1"]
    assert done.stdout.endswith(
        "most helped, in instructions\n"
        "  10  2  -80.0%  inner/least.sir.spv\n"
        "  10  5  -50.0%  inner/less.sir.spv\n\n"
        "most hurt, in instructions\n"
        "  10  11  +10.0%  inner/more.sir.spv\n"
    )
    report = json.loads(shadir("stats", *folders, "--json", "-j", 2).stdout)
    assert report["hurt"] == [{"name": "inner/more.sir.spv", "a": 10, "b": 11}]
    assert report["totals"]["b"]["arithmetic"] == 19
    assert report["only_in_a"] == ["alone.sir.spv"]


@pytest.mark.parametrize(
    ("flags", "status"),
    [(["10"], 0), (["9.9%"], 1), (["10", "--by", "arithmetic"], 1), (["0", "--by", "loops"], 0)],
)
def test_fail_above(folders, flags, status):
    done = shadir("stats", *folders, "--fail-above", *flags)
    assert done.returncode == status
    assert ("more.sir.spv: " in done.stderr) == bool(status)


def test_growth_from_nothing_fails(tmp_path):
    write(tmp_path / "a.sir", 3)
    flags = ["--by", "texture", "--fail-above", 1000]
    assert shadir("stats", tmp_path / "a.sir", example.PATH, *flags).returncode == 1


def test_a_bad_file_stops_no_other_and_cannot_pass(folders):
    (folders[1] / "inner" / "more.sir").write_text("func")
    done = shadir("stats", *folders, "--fail-above", 0)
    assert done.returncode == 2 and "more.sir: " in done.stderr
    assert done.stdout.startswith("3 shaders")


def test_an_output_folder_inside_the_input(tmp_path):
    (tmp_path / "a.spv").write_bytes(example.MODULE)
    shadir("opt", tmp_path, "-o", tmp_path / "out")
    done = shadir("stats", tmp_path, tmp_path / "out", "--json")
    assert (list(json.loads(done.stdout)["shaders"]), done.stderr) == (["a.spv"], "")


def test_bad_usage(folders, tmp_path):
    write(tmp_path / "c" / "other.sir", 2)
    for words, message in [
        ([folders[0], "--fail-above", 1], "give B"),
        ([*folders, "--fail-above", "nan"], "expected a percentage"),
        ([folders[0], example.PATH], "two files or two folders"),
        ([folders[0], tmp_path / "c"], "no shader in common"),
        ([tmp_path / "absent"], "no such file"),
    ]:
        done = shadir("stats", *words)
        assert done.returncode == 2 and message in done.stderr
