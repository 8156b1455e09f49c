"""`lower-native` as a user runs it, and those of its passes that show in a few lines of IR."""

import re
import subprocess
import sys

import pytest
from support import command, kernels
from support.ir import check
from support.running import glsl

import shadir
from shadir.codegen.cpu import worker
from shadir.formats.text.printer import print_shader
from shadir.passes import GROUPS, PASSES, Pipeline

COMPUTE = """
    layout(local_size_x = 64) in;
    layout(binding = 0) buffer B { float table[100]; float v[]; };
    void main() {
        float own[100] = table;
        uint i = gl_GlobalInvocationID.x;
        for (int n = 0; n < 3; n++) own[i] += v[n];
        while (v[i] < own[i / 2]) i++;
        v[0] = i;
    }"""
IMAGES = """
    layout(binding = 0) uniform sampler2D from[2];
    layout(binding = 1, rgba8) uniform image2D to;
    void main() {
        ivec2 at = ivec2(gl_GlobalInvocationID);
        imageStore(to, at, textureLod(from[at.x], vec2(at) / 8, 0));
    }"""
FRAGMENT = """
    layout(input_attachment_index = 0, binding = 0) uniform subpassInput under;
    layout(location = 0) in vec2 uv;
    layout(location = 0) out vec4 colour;
    void main() {
        if (gl_FragCoord.x < 1) discard;
        colour = subpassLoad(under) * fwidth(uv.x);
    }"""
KERNELS = """
    constant int table[2] = {3, 4};
    kernel void other(global int *a) { *a = 0; }
    kernel void copy(global int *a, local int *b, int n) {
        event_t done = async_work_group_copy(b, a, n, 0);
        wait_group_events(1, &done);
        a[get_global_id(0)] = b[table[n]];
    }"""
FOR_COPY = "select-entry-point(name=copy),lower-kernel-arguments(local-size=4|2),lower-native"
# The pass list, and some of the steps that must show, in their order.
CASES = {
    "compute": ("lower-native", "internalize lower-grid hint-loop-nests lower-long-copies lcssa"),
    "images": ("lower-native", "lower-images lower-grid lower-to-scalar lower-io"),
    "fragment": ("lower-native", "lower-images lower-derivatives lower-fragment-to-compute"),
    "kernel": (FOR_COPY, "select-entry-point lower-kernel-arguments lower-memcpy lower-pointers"),
}


def module_file(folder, case):
    if case == "kernel":
        data = kernels.compile_c(folder, KERNELS)
    elif case == "fragment":
        data = glsl(FRAGMENT, "frag")
    else:
        data = glsl(COMPUTE if case == "compute" else IMAGES)
    (folder / "in.spv").write_bytes(data)
    return folder / "in.spv"


def in_order(wanted, shown):
    remaining = iter(shown)
    return all(name in remaining for name in wanted.split())


@pytest.mark.parametrize("case", CASES)
def test_each_step_is_printed_and_audited(tmp_path, case):
    (passes, wanted), out = CASES[case], tmp_path / "out.sir"
    flags = "--passes", passes, "--debug", "--print-after", "all"
    done = command.shadir("opt", module_file(tmp_path, case), *flags, "-o", out)
    assert done.returncode == 0, done.stderr[-2000:]
    assert in_order(wanted, re.findall(r"^// after (\S+)$", done.stderr, re.M))
    (function,) = shadir.load(out).ir.functions
    left = {instr.op.name for instr in function.instructions()}
    assert not left & {"call", "load", "store", "copy", "load_system_value"}


@pytest.mark.parametrize("case", CASES)
def test_explain_shows_each_step(tmp_path, case):
    (passes, wanted), page = CASES[case], tmp_path / "page.html"
    done = command.shadir("explain", module_file(tmp_path, case), "--passes", passes, "-o", page)
    assert done.returncode == 0, done.stderr
    assert in_order(wanted, re.findall(r'"name":\s*"([\w-]+)"', page.read_text(encoding="utf-8")))


@pytest.mark.parametrize("case", ["compute", "images", "fragment"])
def test_the_group_leaves_what_the_emitter_is_given(tmp_path, monkeypatch, case):
    path, given, lower = module_file(tmp_path, case), [], worker.lower
    monkeypatch.setattr(worker, "lower", lambda *all: given.append(lower(*all)) or given[0])
    assert command.shadir("print", path, "--llvm", "--vector-bits", 256).returncode == 0
    shader = shadir.load(path).ir
    Pipeline([GROUPS["lower-native"]]).run(shader)
    assert print_shader(shader) == print_shader(given[0].shader)


@pytest.mark.parametrize(
    ("case", "passes", "message"),
    [
        ("compute", "lower-native", "only a kernel's entry point has parameters"),
        ("compute", "lower-pointers", "lower-grid must run first"),
        ("compute", "lower-grid(lanes=3)", "powers of two"),
        ("fragment", "lower-grid", "cannot run Fragment shaders"),
        ("kernel", "lower-native", r"select-entry-point\(name=...\), with other or copy"),
        ("kernel", FOR_COPY.replace("4|2", "4|0"), "whole numbers above 0, not '4|0'"),
    ],
)
def test_misuse_is_explained(tmp_path, case, passes, message):
    out = tmp_path / "out.spv"
    done = command.shadir("opt", module_file(tmp_path, case), "--passes", passes, "-o", out)
    assert re.search(message, done.stderr)
    assert not out.exists()


def test_every_pass_of_the_group_is_registered():
    assert set(Pipeline([GROUPS["lower-native"]]).names) <= set(PASSES)


def test_the_group_is_imported_on_use_and_needs_no_engine(tmp_path):
    script = f"""if True:
        import sys, shadir
        def loaded(*starts): return [name for name in sys.modules if name.startswith(starts)]
        module = shadir.load({str(module_file(tmp_path, "fragment"))!r})
        module.optimize(passes="dce")
        assert not loaded("shadir.passes.backend")
        module.optimize(passes="lower-native")
        assert not loaded("numpy", "llvmlite", "shadir.run", "shadir.codegen")"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_lcssa_passes_a_value_out_of_its_loop():
    check(PASSES["lcssa"], """
        func @f(%n: u32) -> u32 {
    -     loop (%i: u32 = 0) {
    +     %last: u32 = loop (%i: u32 = 0) {
            %done = uge %i, %n
    -       break if %done
    +       break %i if %done
            continue
          } continuing {
            %next = iadd %i, 1
            repeat %next
          }
    -     return %i
    +     return %last
        }""")  # fmt: skip


def lowered_body(body):
    source = f"""
        layout(local_size_x = 8) in;
        layout(binding = 0) buffer B {{ float v[]; }};
        void order(inout float a, inout float b) {{ float t = min(a, b); b = max(a, b); a = t; }}
        void main() {{ uint id = gl_GlobalInvocationID.x; {body} }}"""
    module = shadir.load(glsl(source, "comp", "EXT_control_flow_attributes"))
    module.optimize(passes="lower-native")
    return print_shader(module.ir)


@pytest.mark.parametrize(("index", "is_promoted"), [("4", True), ("id % 9", False)])
def test_a_nest_is_unrolled_if_that_turns_an_array_into_values(index, is_promoted):
    text = lowered_body(f"""
        float a[9];
        int n = 0;
        for (int y = 0; y < 3; y++) for (int x = 0; x < 3; x++) a[n++] = v[id + 99 * y + x];
        for (int i = 0; i < 4; i++) for (int j = 0; j < 8; j++) order(a[j], a[j + 1]);
        v[id] = a[{index}];""")
    assert ("scratch" not in text) == is_promoted


@pytest.mark.parametrize(
    ("hint", "count", "loops"), [("", 8, 1), ("[[unroll]]", 8, 0), ("[[unroll]]", 60, 1)]
)
def test_a_loop_with_a_barrier_is_unrolled_on_request_and_only_if_small(hint, count, loops):
    body = f"{hint} for (int i = 0; i < {count}; i++) {{ v[id + i] += v[i] * i; barrier(); }}"
    assert lowered_body(body).count("loop (") == loops
