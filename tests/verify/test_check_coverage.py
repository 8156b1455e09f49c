"""What counts as covered, and the inputs that the checker finds to cover more."""

from unittest import mock

import pytest
from support.ir import parse
from support.shaders import module, shader

import shadir
from shadir.analysis.interface import describe
from shadir.formats.spirv.reader import read_spirv
from shadir.verify.check import modules
from shadir.verify.check.options import CheckOptions, FixedInputs
from shadir.verify.check.slicing import DependenceGraph
from shadir.verify.check.verdict import DIFFERS, SAME, UNKNOWN

FRAGMENT = """
layout(location = 0) in vec4 v;
layout(location = 0) out vec4 colour;
layout(binding = 0) uniform U { int mode; int other; float gain; } u;
layout(constant_id = 0) const bool SLOW = false;
float pick(int mode, float x) { return mode == 2 ? tan(x) : x; }
"""
WORK = "colour = vec4(sin(v.x) * v.y + cos(v.z), exp(v.w) * v.x, v.y / (2 + v.z * v.z), 1);"
# The defaults leave the tile too small, and the workgroup with one invocation.
KERNEL = """
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint TILE = 8;
layout(push_constant) uniform P { uint rows, columns, stride, batch_stride; } p;
layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) writeonly buffer D { float d[]; };
shared float tile[TILE];
"""
ROW_SUMS = """
uint row = gl_WorkGroupID.x, lane = gl_LocalInvocationID.x;
if (row >= p.rows || p.columns < 300 || p.columns % 64 != 0) return;
float sum = 0;
for (uint i = lane; i < p.columns; i += 64)
    sum += a[gl_WorkGroupID.y * p.batch_stride + row * p.stride + i];
tile[lane + 12] = sum;
barrier();
d[(gl_WorkGroupID.y * p.rows + row) * gl_WorkGroupSize.x + lane] = tile[lane / 2 + 12] - sum * 0.5;
"""


def check(a, b=None, stage="frag", proves=False, **options):
    pair = [shader(stage, FRAGMENT if stage == "frag" else KERNEL, x) for x in (a, b or a)]
    prove = modules.is_quickly_proved if proves else lambda *arguments: False
    with mock.patch.object(modules, "is_quickly_proved", prove):
        return modules.check(*pair, CheckOptions(**options))


@pytest.mark.parametrize(
    ("body", "is_live"),
    [
        ("colour = vec4(tan(v.x));", True),
        ("float unread = tan(v.x); colour = v;", False),
        ("colour = v; if (SLOW) colour.x = tan(v.x);", True),
        ("int n = 1; colour = v; if (n + 1 == 3) colour.x = tan(v.x);", False),
        ("int n = 1; colour = v; if (v.x > 0) n++; if (n == 2) colour.x = tan(v.x);", True),
        ("ivec2 n = ivec2(1); n.y = u.mode; colour = v; if (n.y == 2) colour.x = tan(v.x);", True),
        ("colour = vec4(pick(0, v.x) + pick(0, v.y));", False),
        ("colour = vec4(pick(0, v.x) + pick(2, v.y));", True),
    ],
)
def test_code_is_live_if_it_can_run_and_is_used(body, is_live):
    ir = shader("frag", FRAGMENT, body)
    live = DependenceGraph(describe(ir, ir.entry_points[0])).live
    assert ("tan" in [instr.op.name for instr in live]) == is_live


def test_what_only_a_callback_stores_is_live():
    declarations = """
    #extension GL_KHR_memory_scope_semantics : require
    #extension GL_KHR_cooperative_matrix : require
    #extension GL_NV_cooperative_matrix2 : require
    layout(local_size_x = 32) in;
    layout(binding = 0) buffer B { float x; float d[]; };
    float put(const uint row, const uint column, const float e) { return d[row * 8 + column] = e; }
    """
    body = """
    coopmat<float, gl_ScopeSubgroup, 8, 8, gl_MatrixUseAccumulator> m =
        coopmat<float, gl_ScopeSubgroup, 8, 8, gl_MatrixUseAccumulator>(tan(x)), unread;
    coopMatPerElementNV(unread, m, put);
    """
    ir = read_spirv(module("comp", declarations, body, "vulkan1.3"))
    live = DependenceGraph(describe(ir, ir.entry_points[0])).live
    assert "tan" in [instr.op.name for instr in live]


def test_too_little_coverage_is_no_pass_unless_the_rest_is_proved():
    body = f"colour = v; if (u.mode * u.mode == 2) {WORK}"
    verdict = check(body)
    assert verdict.status == UNKNOWN
    assert "80% are needed" in verdict.doubts[0]
    assert "of the function 'main'" in verdict.unreached[0]
    assert check(body, min_coverage=10).status == SAME
    proved = check(body, proves=True)
    assert (proved.status, proved.covered + proved.covered_by_proof) == (SAME, proved.live)
    assert check(body, body.replace("sin", "tan"), proves=True).status == UNKNOWN


def test_results_that_an_undefined_value_masks_are_not_covered():
    verdict = check(WORK + "colour = vec4(colour.xyz * smoothstep(1.0, 0.0, v.x), 1);")
    assert verdict.status == UNKNOWN
    assert verdict.unreached[0] == "undefined in every run: smoothstep"


def test_uniforms_are_found_that_take_a_branch():
    body = "colour = v; if (u.mode == 3 * u.other && u.other > 40 && u.gain > 20) colour.x = {};"
    assert check(body.format(1), body.format(2)).status == DIFFERS


def test_sizes_and_constants_are_found_that_make_a_kernel_work():
    verdict = check(ROW_SUMS, stage="comp")
    assert (verdict.status, verdict.covered) == (SAME, verdict.live)


@pytest.mark.parametrize(
    ("old", "new"), [("- sum", "+ sum"), ("i += 64", "i += 65"), ("+ row * p.", "+ (row & 1) * p.")]
)
def test_a_mistake_in_that_kernel_is_found(old, new):
    assert check(ROW_SUMS, ROW_SUMS.replace(old, new), "comp").status == DIFFERS


def test_planned_runs_keep_what_the_user_has_fixed():
    fixed = FixedInputs(spec=((0, 4),), uniforms=(("columns", 640),), groups=(3, 2))
    inputs = check(ROW_SUMS, ROW_SUMS.replace("0.5", "2"), "comp", fixed=fixed).counterexample
    columns = inputs.buffers[-1, 0, 0].view("u4")[1]
    assert (inputs.spec[0], columns, inputs.groups) == (4, 640, (3, 2, 1))


def test_constants_are_found_where_the_defaults_give_an_empty_array():
    declarations = """
    layout(constant_id = 0) const uint N = 2;
    layout(binding = 0) buffer B { float head[N / 4]; float v[]; };
    """
    a, b = (shader("comp", declarations, f"v[gl_WorkGroupID.x] = head[0] {x} 2;") for x in "+-")
    assert modules.check(a, a).status == SAME
    assert modules.check(a, b).status == DIFFERS


def test_the_library_fixes_inputs_and_refuses_wrong_ones():
    body = "colour = v; if (u.mode * 77773 == 90061134) colour.x = {};"
    a, b = (module("frag", FRAGMENT, body.format(each)) for each in (1, 2))
    assert shadir.check(a, shadir.load(b), uniforms={"mode": 1158}).status == DIFFERS
    for options in {"uniforms": {"mood": 1}}, {"min_coverage": 101}, {"seed": -1}:
        with pytest.raises(shadir.UsageError):
            shadir.check(a, b, **options)


def test_replicated_constants_give_a_size_and_an_index():
    kernel = parse("""
      capability Shader, ReplicatedCompositesEXT
      struct $Data [Block] { words: array<u32, stride 4> [Offset(0)] }
      %data = var StorageBuffer $Data [DescriptorSet(0), Binding(0)]
      %side: u32 = OpSpecConstant #2 [SpecId(0)]
      %size: u32x3 = OpSpecConstantCompositeReplicateEXT %side [BuiltIn(WorkgroupSize)]
      entry GLCompute @main [LocalSize(1, 1, 1)]
      func @main() {
        %words = member %data, words; %z = extract %size, 2; %at = element %words, %z
        store %at, 1
      }""")
    assert modules.check(kernel, kernel).status == SAME
