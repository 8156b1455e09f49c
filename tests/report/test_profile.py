"""`shadir profile`: where costs go, and that executed counts are exact. No weight is assumed."""

import json
from functools import cache

import numpy as np
import pytest
from support.command import shadir as command
from support.judges import require
from support.kernels import require_compilers

import shadir
from shadir.analysis.estimate import CostEstimate
from shadir.run import Fault
from shadir.run.arrays import load_array
from shadir.run.screen import pixel_of, tile_order

COMPUTE = """#version 450
layout(local_size_x = 32) in;
layout(binding = 0) buffer Data { float x[]; };
#define ID gl_GlobalInvocationID.x
"""
# Each `sqrt` is one transcendental, which is how the tests count.
CALLS = f"""{COMPUTE}float inner(float v) {{
    return sqrt(v);
}}
float outer(float v) {{
    float a = inner(v);
    return inner(a + 1.0);
}}
void main() {{
    float v = outer(x[ID]);
    v = inner(v + 2.0);
    x[ID] = outer(v + 3.0);
}}"""
DIVERGENT = f"""{COMPUTE}void main() {{
    float v = x[ID];
    if (ID < 8)
        x[ID + 64] = sqrt(v);
    else
        x[ID + 128] = sqrt(sqrt(v + 1.0));
    for (uint i = 0; i < (ID < 32 ? ID % 4 : 2); i++)
        v = sqrt(v + 1.0);
    x[ID] = v;
}}"""
DRAW = """#version 450
layout(location = 0) in vec2 uv; layout(location = 1) in float unused;
layout(location = 0) out vec4 colour;
void main() {
    float v = sqrt(uv.y);
    if (gl_FragCoord.x < 4.0) discard;
    colour = vec4(sqrt(v + uv.x), uv, 1);
}"""


@cache
def load(source, stage="comp", **options):
    require("glslang")
    return shadir.load(source, stage=stage, **options)


def dispatch(groups):
    return lambda program: program.dispatch(groups, {0: np.ones(256 * groups, np.float32)})


def roots(row):
    return sum(each.count for each in row.work if each.kind == "transcendental")


def at(rows, line):
    (row,) = [each for each in rows if each.line == line]
    return row


@pytest.mark.parametrize("call", [None, dispatch(2)], ids=["static", "run"])
@pytest.mark.parametrize("options", [{}, {"size": True}, {"passes": ""}], ids=str)
@pytest.mark.parametrize("debug_info", [False, True])
def test_a_line_pays_for_every_call_whether_inlined_or_not(call, options, debug_info):
    profile = load(CALLS, debug_info=debug_info).profile(call, **options)
    assert [roots(at(profile.lines, n)) for n in (6, 9, 10, 13, 14, 15)] == [5, 2, 2, 2, 1, 2]
    main, *others = profile.functions
    assert {each.function: roots(each) for each in others} == {"inner": 5, "outer": 4}
    assert main.inclusive == pytest.approx(profile.cost) and not main.callers
    for rows in (profile.lines, profile.functions):
        assert sum(each.self_cost for each in rows) == pytest.approx(profile.cost)
    for each in others:
        assert sum(caller.cost for caller in each.callers) == pytest.approx(each.inclusive)
        lines = sorted(caller.line for caller in each.callers)
        assert lines == {"inner": [9, 10, 14], "outer": [13, 15]}[each.function]


def test_calls_that_an_earlier_compiler_inlined_are_told_apart():
    module = shadir.load(shadir.optimize(load(CALLS, debug_info=True).to_spirv()))
    assert len(module.ir.functions) == 1
    profile = module.profile()
    counts = {each.function: roots(each) for each in profile.functions}
    assert counts == {"main": 5, "inner": 5, "outer": 4}
    assert roots(at(profile.lines, 13)) == 2


@pytest.mark.parametrize("source", [CALLS, DIVERGENT, CALLS.replace("32", "8")])
def test_the_total_is_the_models_for_what_opt_writes(source):
    optimised = shadir.load(shadir.optimize(load(source).to_spirv()))
    assert load(source).profile().cost == pytest.approx(CostEstimate(optimised.ir).overall())


def test_a_workgroup_pays_for_its_empty_lanes_with_or_without_a_run():
    module = load(CALLS.replace("32", "8"))
    profile = module.profile(dispatch(3))
    assert (profile.active, profile.invocations) == (0.25, 24)
    assert profile.cost == pytest.approx(module.profile().cost)
    assert module.profile(dispatch(3), subgroup_size=8).cost == pytest.approx(profile.cost / 4)


@pytest.mark.parametrize("passes", [None, ""])
def test_a_subgroup_pays_for_both_arms_and_for_its_longest_loop(passes):
    profile = load(DIVERGENT).profile(dispatch(2), passes=passes)
    # Only the first of the two subgroups diverges.
    then, otherwise, body = (at(profile.lines, n) for n in (8, 10, 12))
    assert (then.active, otherwise.active) == (8 / 32, 56 / 64)
    assert roots(body) == (48 + 64) / 64 and body.active == (48 + 64) / (3 * 32 + 2 * 32)
    branch = at(profile.branches, 7)
    assert (branch.kind, branch.divergent, branch.iterations) == ("if", 0.5, None)
    assert branch.inclusive == pytest.approx(then.inclusive + otherwise.inclusive)
    (loop,) = [each for each in profile.branches if each.kind == "loop"]
    assert (loop.line, loop.divergent, loop.iterations) == (11, 0.5, 1.75)
    own, paid = profile.map.own[0, 0], profile.map.paid[0, 0]
    assert (own[32:] == paid[32:]).all() and (own[:32] < paid[:32]).all()
    assert paid.mean() == pytest.approx(profile.cost)
    assert own.mean() == pytest.approx(profile.cost * profile.active)


def test_a_switch_diverges_only_where_lanes_reach_different_cases():
    source = f"""{COMPUTE}void main() {{
        switch (ID / 16) {{
            case 0: x[ID] = sqrt(x[ID]); break;
            case 2: case 3: x[ID + 1000] = 2.0; break;
            case 4: default: x[ID + 500] += 1.0;
        }}
    }}"""
    call = lambda program: program.dispatch(3, {0: np.ones(2000, np.float32)})  # noqa: E731
    (switch,) = load(source).profile(call, passes="").branches
    assert (switch.kind, switch.divergent) == ("switch", 1 / 3)


def test_branches_on_one_line_count_what_they_control_once():
    source = f"""{COMPUTE}void main() {{
        if (ID == 1) return; if (ID == 2) return; if (ID < 20) {{ if (ID < 9) x[ID] += 1.0; }}
        x[ID + 32] = sqrt(x[ID + 32]);
    }}"""
    profile = load(source).profile(dispatch(1), passes="")
    (branch,) = profile.branches
    assert at(profile.lines, 7).inclusive < branch.inclusive < profile.cost
    assert at(profile.lines, 7).active == 30 / 32


def test_counts_add_up_over_batches_and_barriers():
    source = f"""{COMPUTE.replace("32", "96")}void main() {{
        float v = sqrt(x[ID]);
        barrier();
        if (gl_LocalInvocationID.x < 40) x[ID] = sqrt(v + 1.0);
    }}"""
    profile = load(source).profile(dispatch(200), passes="")
    assert profile.invocations == 19_200 and roots(at(profile.lines, 6)) == 1
    assert at(profile.branches, 8).divergent == 1 / 3 and at(profile.branches, 8).active == 40 / 64


@pytest.mark.parametrize("target_env", ["vulkan1.0", "vulkan1.3"], ids=["kill", "demote"])
def test_discarded_pixels_pay_on_in_their_tile(target_env):
    module = load(DRAW, "frag", target_env=target_env)
    profile = module.profile(lambda program: program.draw((16, 4)), passes="")
    assert (at(profile.lines, 5).active, at(profile.lines, 7).active) == (1, 0.75)
    assert (at(profile.branches, 6).divergent, at(profile.branches, 6).active) == (0.5, 0.75)
    assert (profile.map.own < profile.map.paid).tolist() == [[True] * 4 + [False] * 12] * 4
    assert profile.map.colour[..., 3].tolist() == [[0] * 4 + [255] * 12] * 4
    assert (np.diff(profile.map.colour[0, 4:, 1].astype(int)) > 0).all()


def test_helpers_at_an_odd_edge_pay_but_are_no_pixels():
    profile = load(DRAW, "frag").profile(lambda program: program.draw((5, 3)), passes="")
    assert profile.invocations == 15 and at(profile.lines, 5).active == 15 / 24


@pytest.mark.parametrize(("lanes", "width", "height"), [(4, 2, 2), (32, 8, 4), (64, 8, 8)])
def test_subgroups_cover_tiles(lanes, width, height):
    order = tile_order(19, 21, lanes)
    assert sorted(order) == list(range(20 * 22))
    whole = (20 // width) * (22 // height)
    x, y = (each[: whole * lanes].reshape(whole, lanes) for each in pixel_of(order, 19))
    assert (np.ptp(x, axis=1) == width - 1).all() and (np.ptp(y, axis=1) == height - 1).all()


def test_a_fault_names_the_right_pixel():
    source = DRAW.replace(
        "if (gl_FragCoord.x < 4.0)",
        "float never; if ((gl_FragCoord.xy == vec2(9.5, 2.5) ? never : 1.0) < 0.0)",
    )
    with pytest.raises(Fault, match=r":6: a branch on an undefined value, in pixel \(9, 2\)$"):
        load(source, "frag").profile(lambda program: program.draw((32, 8)), passes="")


def test_a_regrouped_product_stays_on_its_lines():
    source = """#version 450
    layout(location = 0) in vec4 a; layout(location = 1) in vec4 b;
    layout(location = 0) out vec4 colour;
    void main() {
        float first = a.x * a.y;
        vec4 second = b * first * a.z;
        colour = second / a.w;
    }"""
    profile = load(source, "frag").profile()
    assert profile.cost < load(source, "frag").profile(exact_floats=True).cost
    assert [roots(at(profile.lines, n)) for n in (5, 6, 7)] == [0, 0, 1]


def test_specialisation_constants_are_folded():
    source = f"""{COMPUTE}layout(constant_id = 3) const int N = 2;
    void main() {{ for (int i = 0; i < N; i++) x[ID] = sqrt(x[ID] + 1.0); }}"""
    assert [roots(load(source).profile(spec=spec)) for spec in ({}, {"N": 40})] == [2, 40]


def test_hlsl_keeps_its_functions(tmp_path):
    require("glslang")
    (path := tmp_path / "a.ps.hlsl").write_text(
        "float root(float v) { return sqrt(v); }\n"
        "float4 main(float2 uv : TEXCOORD0) : SV_Target { return root(uv.x) + root(uv.y); }"
    )
    data = json.loads(command("profile", path, "--json").stdout)
    assert [each["function"] for each in data["functions"]] == ["main (wrapper)", "main", "root"]
    assert data["functions"][2]["work"][0]["count"] == 2 and data["invocations"] is None


def test_a_kernel_has_lines_and_its_wrappers_count_once(tmp_path, monkeypatch):
    require_compilers()
    monkeypatch.chdir(tmp_path)
    (tmp_path / "k.cl").write_text(
        "kernel void k(global float *x) {\n  x[get_global_id(0)] = sqrt(x[get_global_id(0)]);\n}"
    )
    run = "--groups", "2", "--local-size", "32", "--zeros", "x=float32:64"
    for flags in ((), run):
        data = json.loads(command("profile", "k.cl", "--json", *flags).stdout)
        assert data["functions"][0]["inclusive"] == pytest.approx(data["cost"])
        assert [w["count"] for w in data["work"] if w["kind"] == "memory"] == [2]
    assert "line 2  x[get_global_id(0)] =" in command("profile", "k.cl").stdout


def test_a_module_without_lines_or_names_says_how_to_get_them(tmp_path):
    (path := tmp_path / "a.spv").write_bytes(spirv := load(CALLS).to_spirv())
    done = command("profile", path)
    assert "inner" in done.stdout and "transcendentals" in done.stdout
    assert "Estimated cost" in done.stdout and "compile it with -g" in done.stdout
    stripped = shadir.load(shadir.optimize(spirv, passes="", strip=True)).profile()
    assert sorted(map(roots, stripped.functions)) == [4, 5, 5]


@pytest.fixture
def drawn(tmp_path):
    require("glslang")
    source = DRAW.replace("float v =", "/* \x1b[2J */ float v =").replace("\n", "\r\n")
    (tmp_path / "a.frag").write_text("\ufeff" + source, "utf-8", newline="")
    return tmp_path / "a.frag"


def test_the_heat_map_as_numbers_and_as_a_picture(drawn):
    words = "profile", drawn, "--size", "24x4", "--input", "unused=1", "--heat-map"
    data = json.loads(command(*words, numbers := drawn.with_suffix(".npy"), "--json").stdout)
    costs = np.load(numbers)
    assert costs.shape == (4, 24) and costs.mean() == pytest.approx(data["cost"])
    done = command(*words, picture := drawn.with_suffix(".png"))
    assert load_array(str(picture)).shape == (4, 24, 4) and "black is 0" in done.stdout
    assert "colour = vec4(sqrt(v + uv.x), uv, 1);" in done.stdout and "\x1b" not in done.stdout


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--json", "-o", "-"], "both write to standard output"),
        (["--json", "--top", "3"], "every row"),
        (["--heat-map", "a.jpg"], "named .npy or .png"),
        (["--run", "--preshader", "1.0"], "nothing would fill its block"),
        (["--spec", "9=1"], "specialisation constant"),
    ],
)
def test_refusals(drawn, flags, message):
    done = command("profile", drawn, *flags)
    assert done.returncode == 2 and message in done.stderr and not done.stdout
