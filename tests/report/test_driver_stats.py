"""`shadir stats --driver`, on RADV with no GPU."""

import json
import os
import signal
from contextlib import closing

import pytest
from support import judges, validation
from support.command import shadir

from shadir import load
from shadir.analysis.interface import describe
from shadir.driver_stats import chips
from shadir.driver_stats.client import Driver, DriverLost
from shadir.driver_stats.figures import DriverReport, combine
from shadir.driver_stats.partners import partners_of
from shadir.errors import UsageError

VARYINGS = """
    struct Pair { vec2 a; float b[2]; };
    layout(location = 0) WAY Block { vec3 n; FLAT ivec2 k; } blockEACH;
    layout(location = 2) WAY Pair pairEACH;
    layout(location = 5, component = 2) WAY vec2 uvEACH;
    layout(location = 6) FLAT WAY dvec3 wideEACH;
"""
READ = "vec4(blockAT.n * pairAT.b[1], uvAT.y * float(wideAT.z) * float(blockAT.k.y))"
WRITE = "blockAT.n = v.xyz; pairAT.b[1] = v.w; uvAT = v.xy; wideAT = v.zyx; blockAT.k = ivec2(v);"


def varyings(way, each="", flat=""):
    text = VARYINGS.replace("WAY", way).replace("EACH", each)
    return text.replace("FLAT", flat)


# In each, `v` goes to an output, after `WORK` on what was read from inputs.
STAGES = {
    "vert": "layout(location = 3) in vec4 p; layout(location = 4) in ivec2 q;"
    + varyings("out")
    + "void main() { vec4 v = p * q.y; WORK gl_Position = p;"
    + WRITE.replace("AT", "")
    + "}",
    "frag": varyings("in", flat="flat")
    + """layout(location = 1) out uvec4 color;
    layout(input_attachment_index = 1, set = 2, binding = 3) uniform subpassInput before;
    void main() { vec4 v = READ; WORK color = uvec4(v + subpassLoad(before)); }
    """.replace("READ", READ.replace("AT", "")),
    "geom": varyings("in", "[]")
    + """layout(lines) in; layout(line_strip, max_vertices = 2) out;
    layout(location = 0) out vec4 o;
    void main() { vec4 v = READ; WORK o = v; gl_Position = gl_in[0].gl_Position; EmitVertex(); }
    """.replace("READ", READ.replace("AT", "[1]")),
    "tesc": """layout(vertices = 4) out; layout(location = 0) in vec4 p[];
    layout(location = 9) patch out vec4 whole;"""
    + varyings("out", "[]")
    + "void main() { vec4 v = p[gl_InvocationID]; WORK whole = p[0]; gl_TessLevelOuter[0] = 2.0;"
    + WRITE.replace("AT", "[gl_InvocationID]")
    + "}",
    "tese": varyings("in", "[]")
    + """layout(quads) in; layout(location = 9) patch in vec4 whole;
    layout(location = 0) out vec4 o;
    void main() { vec4 v = READ * whole; WORK o = v; gl_Position = gl_in[1].gl_Position; }
    """.replace("READ", READ.replace("AT", "[2]")),
    "comp": """layout(local_size_x = 64) in; layout(binding = 0) buffer B { vec4 data[]; };
    void main() { vec4 v = data[gl_GlobalInvocationID.x]; WORK data[gl_GlobalInvocationID.x] = v; }
    """,
}
# The null device of the oldest RADV that we use has none of these.
MESH_STAGES = {
    "mesh": """layout(triangles, max_vertices = 3, max_primitives = 1) out;
    layout(location = 0) out vec4 a[]; layout(location = 1) perprimitiveEXT out int b[];
    void main() { SetMeshOutputsEXT(3, 1); a[0] = vec4(1); b[0] = 2; }""",
    "task": "void main() { EmitMeshTasksEXT(1, 1, 1); }",
    "frag": """layout(location = 0) in vec4 a; layout(location = 1) perprimitiveEXT in float b;
    layout(location = 0) out vec4 color; void main() { color = a * b; }""",
}
WORK = "for (int i = 0; i < 4; i++) v = sin(v * v.yzwx);"
# Twenty-four vectors are live across the second loop.
HUNGRY = """vec4 held[24]; for (int i = 0; i < 24; i++) held[i] = data[i + int(v.x)];
    while (v.y < v.z) { data[int(v.x)] = v; v = data[int(v.w)]; }
    for (int i = 0; i < 24; i++) v = v * v + held[i];"""


def module(stage, work=""):
    source = "#version 460\n" + STAGES[stage].replace("WORK", work)
    return judges.compile_glsl(source, stage, "vulkan1.1")


def validate_partners(spirv):
    shader = load(spirv).ir
    partners = partners_of(describe(shader, shader.entry_points[0]))
    for partner in partners:
        judges.validate(partner.spirv)
    return partners


@pytest.fixture(scope="module")
def driver():
    judges.require(judges.RADV)
    with closing(Driver("navi21")) as opened:
        yield opened


@pytest.mark.parametrize("stage", STAGES)
def test_the_partners_keep_all_the_work_of_a_stage(driver, stage):
    validate_partners(module(stage))
    idle, busy = (driver.compile(module(stage, work), True) for work in ("", WORK))
    assert (idle.assembly.count("fsin"), busy.assembly.count("fsin")) == (0, 16)
    assert busy.figures["driver.instructions"] > idle.figures["driver.instructions"]
    assert not validation.complaints(driver.printed())


@pytest.mark.parametrize("stage", MESH_STAGES)
def test_the_partners_of_a_mesh_pipeline_are_valid(stage):
    source = "#version 460\n#extension GL_EXT_mesh_shader : require\n" + MESH_STAGES[stage]
    assert validate_partners(judges.compile_glsl(source, stage))


@pytest.mark.parametrize(
    ("fault", "message"), [(signal.SIGSEGV, "died"), (signal.SIGSTOP, "stopped after 0.1 s")]
)
def test_a_crash_or_a_hang_costs_one_shader(driver, monkeypatch, fault, message):
    spirv = module("comp")
    expected = driver.compile(spirv)
    with monkeypatch.context() as patch:
        patch.setattr(driver, "_timeout", 0.1 if fault == signal.SIGSTOP else 60)
        driver._servers[os.getpid()]._process.send_signal(fault)
        with pytest.raises(DriverLost, match=message):
            driver.compile(spirv)
    assert driver.compile(spirv) == expected


def test_a_gate_on_occupancy_fails_when_it_falls(driver, tmp_path, monkeypatch):
    monkeypatch.setattr("shadir.cli.stats.Driver", lambda *_: driver)
    monkeypatch.setattr(driver, "close", lambda: None)
    rays = "#version 460\n#extension GL_EXT_ray_tracing : require\nvoid main() {}"
    for side, work in (("lean", ""), ("hungry", HUNGRY)):
        (tmp_path / side).mkdir()
        (tmp_path / side / "k.spv").write_bytes(module("comp", work))
        (tmp_path / side / "r.spv").write_bytes(judges.compile_glsl(rays, "rgen"))
    lean, hungry, listings = (tmp_path / name for name in ("lean", "hungry", "listings"))
    gate = ["--chip", "navi21", "--by", "driver.occupancy", "--fail-above", "10"]
    worse = shadir("stats", lean, hungry, *gate, "--json", "--assembly", listings)
    assert worse.returncode == 1
    assert "k.spv: driver.occupancy went from" in worse.stderr
    assert "r.spv: no figures from the driver" in worse.stderr
    report = json.loads(worse.stdout)
    assert "NAVI21" in report["device"]
    assert [each["name"] for each in report["hurt"]] == ["k.spv"]
    assert "s_endpgm" in (listings / "b" / "k.spv.txt").read_text()
    assert shadir("stats", hungry, lean, *gate).returncode == 0

    unknown = shadir("stats", lean, "--chip", "navi21", "--by", "driver.speed")
    assert "the driver reports driver." in unknown.stderr
    (hungry / "k.spv").write_bytes((hungry / "r.spv").read_bytes())
    lost = shadir("stats", lean, hungry, *gate)
    assert (lost.returncode, "compiles A, but not B" in lost.stderr) == (2, True)


@pytest.mark.parametrize("flags", ["--by driver.registers", "--assembly x", "--timeout 1"])
def test_the_flags_of_a_driver_need_one(flags):
    assert "needs --driver" in shadir("stats", "-", *flags.split()).stderr


def test_an_unknown_chip_is_refused_with_the_reason():
    judges.require(judges.RADV)
    with pytest.raises(UsageError, match="RADV cannot compile for navi0: "):
        Driver("navi0")


def test_the_shim_is_tried_where_it_is_installed(tmp_path, monkeypatch):
    (tmp_path / chips.SHIM).touch()
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    monkeypatch.setenv("VK_DRIVER_FILES", "own/radeon_icd.json")
    null_device, shim = chips.environments_for("navi31")
    assert null_device["RADV_FORCE_FAMILY"] == shim["AMDGPU_GPU_ID"] == "navi31"
    assert shim["LD_PRELOAD"].endswith(str(tmp_path / chips.SHIM))
    assert shim["VK_ICD_FILENAMES"] == "own/radeon_icd.json"


def test_the_figures_of_several_programs_combine_by_their_kind():
    names = ("driver.instructions", "driver.registers", "driver.occupancy")
    parts = [
        DriverReport(dict(zip(names, each, strict=True)), "") for each in ([5, 8, 32], [7, 40, 24])
    ]
    assert list(combine(parts).figures.values()) == [12, 40, 24]
