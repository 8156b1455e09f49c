"""What the GPU code generator makes for each vendor, and what it refuses."""

import re

import pytest
from support.mazes import SUBGROUPS
from support.running import glsl

import shadir
from shadir.codegen.gpu import amd, nvidia
from shadir.codegen.gpu.abi import symbol_of
from shadir.codegen.gpu.compiler import compile_kernel
from shadir.codegen.gpu.kernel import emit_kernel
from shadir.codegen.llvm.isolation import compile_isolated
from shadir.errors import UnsupportedError, UsageError
from shadir.passes.backend.native import Host

EXTENSIONS = (
    f"{SUBGROUPS} KHR_memory_scope_semantics EXT_buffer_reference ARB_shader_clock"
    " EXT_control_flow_attributes NV_shader_sm_builtins EXT_ray_query"
    " EXT_shader_explicit_arithmetic_types EXT_shader_atomic_int64 EXT_shader_atomic_float"
)
EVERYTHING = """
    layout(local_size_x = 10, local_size_y = 5) in;
    layout(buffer_reference) buffer Rows { vec4 rows[]; };
    layout(set = 1, binding = 0) buffer A { uint8_t bytes[]; } array[2];
    layout(binding = 3) buffer B { uint count; float sum; uint64_t wide; vec4 v[]; };
    layout(binding = 1) uniform U { float16_t h; double d; };
    layout(push_constant) uniform P { Rows far; float scales[3]; };
    shared vec4 s[50];
    const float TABLE[4] = float[](1, 5, 2, 7);
    void main() {
        uint t = gl_LocalInvocationIndex;
        s[t] = v[t] * scales[t % 3] + TABLE[array[t % 2].bytes[t]];
        barrier();
        vec4 x = s[49 - t];
        if (x.x > 0) x.y = subgroupAdd(x.z) + subgroupShuffle(x.w, t) + subgroupBroadcastFirst(x.x);
        x.z = sin(x.z) / sqrt(x.w) + exp(x.x) + log2(x.y) + cos(x.w) * inversesqrt(x.y);
        x.w = float(fma(h, h, float16_t(x.w)) + d / x.y);
        far.rows[t] = x;
        atomicAdd(sum, x.x, gl_ScopeWorkgroup, 0, 0);
        atomicMax(wide, t, gl_ScopeDevice, gl_StorageSemanticsBuffer, gl_SemanticsAcquireRelease);
        atomicCompSwap(count, t, gl_NumWorkGroups.y);
        subgroupBarrier();
    }"""
NVIDIA = (
    *(r"ld\.global\.v[24]\.", r"st\.shared\.v[24]\.", r"bar\.sync", r"bar\.warp\.sync\s+-1"),
    *(r"shfl\.sync\.bfly\.b32 .*, -1;", r"vote\.sync\.ballot\.b32 .*, -1;", r"fma\.rn\.f16"),
    *(r"sin\.approx", r"ex2\.approx", r"fence\.\w+\.gpu", r"atom\S*\.max\.u64", r"\.reqntid 64"),
)
AMD = (
    *("global_load_(b128|dwordx4)", "ds_(store|write)_b128", "s_barrier", "row_xmask:8"),
    *("v_permlanex16", "v_sin_f32", "v_exp_f32", "global_atomic_(max_u64|umax_x2)"),
)


def compiled(source, target, **options):
    entry = shadir.load(glsl(source, "comp", EXTENSIONS)).clone_with_lines().entry_points[0]
    return compile_kernel(entry, target, link=False, **options)


@pytest.mark.parametrize("target", ["sm_75", "sm_90", *amd.PROCESSORS])
def test_each_feature_becomes_the_vendor_s_own_instruction(target):
    kernel = compiled(EVERYTHING, target)
    wanted = NVIDIA if target in nvidia.PROCESSORS else AMD
    assert [each for each in wanted if not re.search(each, kernel.assembly)] == []
    abi = kernel.abi
    assert (abi.name, abi.workgroup_size, abi.threads) == ("main_kernel", (10, 5, 1), 64)
    assert (abi.shared_bytes, abi.size) == (800, 96)
    assert [(a.kind, a.offset, a.size, a.set, a.binding, a.written) for a in abi.arguments] == [
        *[("address", 0, 8, 0, 1, False), ("size", 8, 8, 0, 1, False)],
        *[("address", 16, 8, 0, 3, True), ("size", 24, 8, 0, 3, False)],
        *[("table", 32, 8, 1, 0, False), ("count", 40, 8, 1, 0, False)],
        ("push", 48, 20, None, None, False),
        ("groups", 68, 12, None, None, False),
        *[("heap_table", 80, 8, None, None, True), ("heap_count", 88, 8, None, None, False)],
    ]
    assert parameters_of(kernel) == [(each.offset, each.size) for each in abi.arguments]


def parameters_of(kernel):
    """The offset and the size of each, as the driver will find them in the code."""
    if kernel.target in amd.PROCESSORS:
        found = re.findall(r"\.offset: +(\d+)\n +\.size: +(\d+)", kernel.assembly)
        return [(int(offset), int(size)) for offset, size in found]
    places, end = [], 0
    for align, size in re.findall(
        r"\t\.param (?:\.u64|\.align (\d+) .*\[(\d+)\])", kernel.assembly
    ):
        places.append((end + -end % int(align or 8), int(size or 8)))
        end = sum(places[-1])
    return places


@pytest.mark.parametrize("target", ["sm_80", "gfx1100"])
def test_precise_arithmetic_is_neither_fused_nor_approximated(target):
    source = """
        layout(binding = 0) buffer B { float a, b, c, d; };
        void main() { precise float x = a * b + c, y = a / d; c = x; d = y; }"""
    assembly = compiled(source, target, checked=False).assembly
    wanted = ["mul.rn.f32", "add.rn.f32", "div.rn.f32"]
    for each in wanted if target == "sm_80" else ["_mul_f32", "_add_f32", "v_div_fixup_f32"]:
        assert each in assembly


def test_without_checks_no_size_is_read():
    source = """
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer B { float v[]; };
        void main() { v[gl_GlobalInvocationID.x] += 1; }"""
    uses = [compiled(source, "sm_80", checked=c).llvm.count("%size.1") for c in (True, False)]
    assert uses[0] > uses[1] == 1


@pytest.mark.parametrize("target", ["sm_80", "gfx1100"])
def test_without_checks_a_physical_pointer_needs_no_table(target):
    source = """
        layout(buffer_reference) buffer Rows { vec4 rows[]; };
        layout(push_constant) uniform P { Rows far; };
        void main() { far.rows[gl_WorkGroupID.x] *= 2; }"""
    kernel = compiled(source, target, checked=False)
    assert [each.kind for each in kernel.abi.arguments] == ["push"]
    assert re.search(r"st\.global\.v[24]|global_store_b128", kernel.assembly)


def test_neighbouring_elements_move_as_one_vector():
    source = """
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer B { uint first[64]; float v[]; };
        void main() {
            uint i = first[gl_LocalInvocationIndex];
            v[i] = v[i + 4] * v[i + 1] + v[i + 2] * v[i + 3];
        }"""
    assert "global_load_b128" in compiled(source, "gfx1100", checked=False).assembly


@pytest.mark.parametrize(
    ("declaration", "is_volatile"),
    [
        ("layout(binding = 0) buffer B { float16_t v[]; } b;", False),
        ("layout(binding = 0) coherent buffer B { float16_t v[]; } b;", True),
        ("layout(buffer_reference) buffer B { float16_t v[]; };", False),
        ("layout(buffer_reference) coherent buffer B { float16_t v[]; };", True),
    ],
)
def test_only_coherent_memory_bypasses_the_caches(declaration, is_volatile):
    pointer = "layout(push_constant) uniform P { B b; };" * ("reference" in declaration)
    source = f"{declaration} {pointer} void main() {{ b.v[0] = float16_t(float(b.v[1]) * 3); }}"
    module = shadir.load(glsl(source, "comp", "EXT_buffer_reference EXT_shader_16bit_storage"))
    text, _ = emit_kernel(module.ir.entry_points[0], Host(), amd.AmdTarget("gfx1100"), True)
    assert ("load volatile half" in text, "store volatile half" in text) == (is_volatile,) * 2


def test_a_loop_that_asks_not_to_be_unrolled_stays():
    source = """
        layout(binding = 0) buffer B { float v[]; };
        void main() { [[dont_unroll]] for (int i = 0; i < 3; i++) v[i] = sin(v[i]); }"""
    assert compiled(source, "sm_80", checked=False).assembly.count("sin.approx") == 1


def test_local_arrays_stay_in_registers():
    source = """
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer B { uint n; float v[]; };
        void main() {
            uint t = gl_GlobalInvocationID.x;
            float sums[6][6], ring[8];
            for (int i = 0; i < 8; i++) ring[i] = v[t + i];
            for (int i = 0; i < 6; i++) for (int j = 0; j < 6; j++) sums[i][j] = 0;
            for (uint k = 0; k < n; k++) {
                ring[k % 8] += 1;
                for (int i = 0; i < 6; i++)
                    for (int j = 0; j < 6; j++) sums[i][j] += ring[i] * v[k + j];
            }
            for (int i = 0; i < 6; i++) for (int j = 0; j < 6; j++) v[t + 6 * i + j] = sums[i][j];
        }"""
    usage = compiled(source, "gfx1100", checked=False).usage
    assert (usage["scratch_bytes"], usage["vgpr_spills"]) == (0, 0)


@pytest.mark.parametrize(
    ("declarations", "statement", "message"),
    [
        ("", "v[0] = clock2x32ARB().x;", r"\.comp:3: cannot compile for sm_80: .* OpReadClockKHR"),
        ("layout(local_size_x = 64, local_size_y = 32) in;", "", "2,048 invocations; 1,024 fit"),
        ("shared uint s[20000];", "v[0] = s[v[1]]++;", ":3: .*80,000 bytes of shared"),
        ("", "uint a[99999]; a[v[0]] = 1; v[1] = a[v[2]];", ":3: .* local variables"),
        ("", "v[0] = gl_WarpIDNV;", ":3: .* the built-in WarpIDNV"),
        (
            "layout(binding = 1) uniform accelerationStructureEXT scene;",
            "rayQueryEXT q; rayQueryInitializeEXT(q, scene, 0, 0, vec3(0), 0, vec3(1), 1);",
            ":3: .*OpType(AccelerationStructure|RayQuery)",
        ),
        ("layout(push_constant) uniform P { uint p[2000]; };", "v[0] = p[v[1]];", "4,096 bytes"),
    ],
)
def test_refusals(declarations, statement, message):
    source = f"""layout(binding = 0) buffer B {{ uint v[]; }}; {declarations}
        void main() {{
            {statement}
        }}"""
    with pytest.raises(UnsupportedError, match=message):
        compiled(source, "sm_80")


def test_other_stages_and_targets_are_refused():
    entry = shadir.load(glsl("void main() {}", "frag")).ir.entry_points[0]
    with pytest.raises(UnsupportedError, match="cannot compile for gfx1030: Fragment shaders"):
        compile_kernel(entry, "gfx1030")
    with pytest.raises(UsageError, match="there is no target 'gfx900'"):
        compile_kernel(entry, "gfx900")


def test_llvm_s_fatal_errors_do_not_end_the_process():
    text = """
        declare i32 @llvm.amdgcn.workitem.id.x()
        define i32 @f() { %x = call i32 @llvm.amdgcn.workitem.id.x()  ret i32 %x }"""
    with pytest.raises(UnsupportedError, match=r"LLVM failed: .*Cannot select"):
        compile_isolated(text, nvidia.TRIPLE, "sm_80", nvidia.FEATURES, (), with_object=False)


def test_any_version_of_the_linker_serves_and_its_absence_is_explained(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UsageError, match=r"ld\.lld, which is not on PATH"):
        amd.find_linker()
    for name in ("ld.lld-9", "ld.lld-19", "ld.lld"):
        (tmp_path / name).touch(0o755)
        assert amd.find_linker() == str(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "symbol"),
    [("blur", "blur"), ("main", "main_kernel"), ("", "kernel_"), ('9") {\n', "kernel_9_____")],
)
def test_the_name_of_an_entry_point_becomes_an_identifier(name, symbol):
    assert symbol_of(name) == symbol
