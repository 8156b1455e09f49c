"""`shadir run`."""

import numpy as np
import pytest
from PIL import Image
from support.command import shadir
from support.judges import require
from support.running import glsl

from shadir.run.inputs import Inputs

COMPUTE = """
    layout(binding = 0) buffer X { float x[]; };
    layout(set = 1, binding = 0) buffer Y { float y[]; };
    layout(push_constant) uniform Push { vec2 line; float unset; };
    layout(constant_id = 4) const int SHIFT = 0;
    void main() { uint i = gl_GlobalInvocationID.x; y[i] = x[i + SHIFT] * line.x + line.y; }"""
FRAGMENT = """
    layout(binding = 0) uniform sampler2D picture;
    struct Look { vec4 tint; };
    layout(binding = 1) uniform U { Look look; } u;
    layout(location = 0) in vec2 uv;
    layout(location = 0) out vec4 colour;
    void main() { colour = texture(picture, uv) * u.look.tint; if (uv.x + uv.y > 1.2) discard; }"""
BOUND = "c.spv --buffer X=x.npy --zeros 1.0=float32:2 --uniform line=2,-1"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "c.spv").write_bytes(glsl(COMPUTE))
    (tmp_path / "f.spv").write_bytes(glsl(FRAGMENT, "frag"))
    np.save("x.npy", np.array([1, 2, 3], ">f4"))
    return tmp_path


def run(line):
    return shadir("run", *line.split())


def test_buffers_come_from_and_go_to_npy():
    done = run(f"{BOUND} --groups 2 --spec 4=1 --save Y=y.npy")
    assert (done.returncode, done.stdout) == (0, "")
    assert done.stderr == "shadir: warning: left at zero in push constants 'Push': unset\n"
    assert np.load("y.npy").tolist() == [3, 5]


def test_a_fragment_shader_is_drawn_into_a_png():
    Image.fromarray(np.array([[10, 20], [30, 40]], np.uint8)).save("in.png")
    done = run("f.spv --texture picture=in.png --uniform u.look.tint=1,2,0,1 --size 2x2 -o out.png")
    assert (done.returncode, done.stderr) == (0, "")
    wanted = [[[10, 20, 0, 255], [20, 40, 0, 255]], [[30, 60, 0, 255], [0, 0, 0, 0]]]
    assert np.array(Image.open("out.png")).tolist() == wanted


def test_a_uniform_is_named_and_spelt_as_in_glsl(folder):
    source = """
        struct Lamp { float power; vec2 colour; };
        layout(binding = 0) uniform U { Lamp lamps[2]; layout(row_major) mat2 turn; uint mask; };
        layout(binding = 1) buffer Y { float y[]; };
        void main() { y[0] = lamps[1].colour.y; y[1] = turn[1][0]; y[2] = mask; }"""
    (folder / "u.spv").write_bytes(glsl(source))
    values = "--uniform lamps[1].colour=1.,.5 --uniform U.turn[1]=3,4 --uniform mask=0xff"
    assert run(f"u.spv {values} --zeros Y=float32:3 --save Y=y.npy").returncode == 0
    assert np.load("y.npy").tolist() == [0.5, 3, 255]
    assert "has elements 0 to 1" in run("u.spv --uniform lamps[2].power=1").stderr


def test_a_jpeg_is_turned_as_its_camera_says():
    exif = Image.Exif()
    exif[0x0112] = 3
    Image.fromarray(np.array([0, 255], np.uint8).repeat(128).reshape(16, 16)).save(
        "in.jpg", exif=exif
    )
    run("f.spv --texture 0=in.jpg --uniform look.tint=1,1,1,1 --size 1x2 -o out.npy")
    assert np.load("out.npy")[0, 0, 0] == pytest.approx(1, abs=0.02)


def test_other_stages_print_their_outputs(folder):
    source = "layout(location = 0) in vec2 p; void main() { gl_Position.xy = p * 2; }"
    (folder / "v.spv").write_bytes(glsl(source, "vert"))
    assert run("v.spv --input p=1,2").stdout == "item 0\n  gl_Position (Position): [2.0 4.0 ? ?]\n"


def test_a_replay_prints_what_changed_and_goes_on_past_faults(folder):
    given = {(0, 0, 0): [3], (1, 0, 0): [0, 0], (-1, 0, 0): [2, 0.5, 0]}
    buffers = {slot: np.array(values, "f4").view("u1") for slot, values in given.items()}
    Inputs((2, 1, 1), buffers).save(folder / "saved.npz")
    done = run("c.spv --replay saved.npz")
    assert done.stdout == "storage buffer 'Y' (set 1, binding 0)\n  byte 0: 6.5\n  byte 4: ?\n"
    assert "out-of-bounds access to storage buffer 'X'" in done.stderr


def test_a_fault_has_status_1_and_saves_nothing(folder):
    done = run(f"{BOUND} --groups 3 --save Y=y.npy")
    assert done.returncode == 1
    assert "c.spv: shader.comp:6: out-of-bounds access" in done.stderr
    assert not (folder / "y.npy").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("c.spv", "nothing is given for"),
        ("c.spv --buffer 0", "expected NAME=VALUE"),
        ("c.spv --buffer 0=none.npy", "none.npy: cannot read it"),
        ("c.spv --buffer 7=x.npy", "no binding 7"),
        ("c.spv --zeros 0=float:4", "expected the like of float32:1024"),
        ("c.spv --zeros 0=int8:999999999x999999999x999", "too large"),
        ("c.spv --uniform lime=1", "no single uniform is named 'lime'; the shader has: "),
        ("c.spv --uniform line=one", "expected numbers"),
        ("c.spv --save 0=y.npy", "give it once"),
        (f"{BOUND} --save 0=y.txt", "an output is named .npy or .png"),
        (f"{BOUND} --save 0=y.png", "is no picture"),
        (f"{BOUND} -o y.png", "draw runs a Fragment shader"),
        ("c.spv --replay x.npy", "not a file of inputs"),
        ("c.spv --replay x.npy --groups 2", "takes no others"),
        ("c.spv --replay x.npy --threads 2", "--threads: --replay runs the interpreter"),
        ("c.spv --replay x.npy --filter linear", "--filter: --replay runs the interpreter"),
        ("c.spv --replay x.npy --timeout -1", "timeout is None, or a number above 0"),
        ("c.spv --zeros X=int32:2", "holds 32-bit floats, but is given int32"),
        (f"{BOUND} --spec 5=1", "no specialisation constant 5"),
        (f"{BOUND} --spec 4=1 --spec 4=0", "--spec 4 is given twice"),
        (f"{BOUND} --spec 4=1 --spec SHIFT=0", "'SHIFT' is given twice"),
        (f"{BOUND} --uniform Push.line=0,0", "'Push.line' is given twice"),
        (f"{BOUND} --input 3=1", "no input at location 3"),
        (f"{BOUND} --save X=y.npy --save Y=./y.npy", "named for two outputs"),
        (f"{BOUND} --engine native --max-steps 2000000", "native engine takes no max_steps"),
        ("f.spv --groups 2 -o out.png", "--groups: a shader that is drawn takes --size"),
        ("f.spv --input uv=0,0 --input 0=1,1 -o out.png", "the input 0 is given twice"),
        ("f.spv", "give -o FILE"),
        ("f.spv --texture 0=c.spv -o out.png", "c.spv: not a whole PNG or JPEG"),
        ("f.spv --size 9999x1 -o out.png", "each side is 1 to 4096"),
    ],
)
def test_bad_usage_is_told_in_a_line(line, message):
    done = run(line)
    assert done.returncode == 2
    assert message in done.stderr.splitlines()[-1]


def test_a_fault_in_glsl_names_its_line(folder):
    require("glslang")
    source = "#version 450\nlayout(binding = 0) buffer B { uint v[]; };\nvoid main() { v[2] = 1; }"
    (folder / "far.comp").write_text(source)
    assert run("far.comp --zeros 0=uint32:2").stderr.startswith("shadir: far.comp:3: out-of-bounds")
