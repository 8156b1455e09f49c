"""The native engine as its user meets it: options, arrays, stopping, refusals and listings."""

import _thread
import platform
import re
import struct
import subprocess
import sys
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from support import assembly, command
from support.judges import compile_glsl
from support.native import agree, at_each_width, native, noise
from support.running import glsl, prepared, program

import shadir
from shadir.codegen.cpu import target
from shadir.errors import UnsupportedError, UsageError
from shadir.run import Fault
from shadir.run.native import engine as native_engine

KERNELS = Path(__file__).parents[1] / "kernels"
ADD = """
    layout(local_size_x = 64) in;
    layout(constant_id = 0) const float FACTOR = 1;
    layout(binding = 0) buffer X { float x[]; };
    layout(binding = 1) buffer Y { float y[]; };
    void main() { y[gl_GlobalInvocationID.x] += FACTOR * x[gl_GlobalInvocationID.x]; }"""
ENDLESS = "layout(binding = 0) buffer B { uint v[]; }; void main() { while (v[0] == 0) v[1]++; }"
CLOCK = """
    layout(binding = 0) buffer B { uvec2 v; };
    void main() { v.y = 7; if (v.x > 0) v = clock2x32ARB(); }"""


def floats(*shape):
    return noise(*shape, below=16, dtype=np.float32)


# Groups, push constants and buffers. Small whole numbers make every order of rounding agree.
WORKLOADS = {
    "matmul": ((2, 2), struct.pack("I", 32), [floats(32, 32), floats(1024), floats(1024)]),
    "reduce": (3, None, [floats(1536), floats(3)]),
    "scan": (2, None, [noise(512), noise(512)]),
    "blur": ((3, 2), struct.pack("ii", 40, 30), [floats(1200), floats(1200)]),
    "histogram": (2, struct.pack("II", 2000, 1024), [floats(2000) / 16, noise(256)]),
    "mandelbrot": ((3, 2), struct.pack("IIfff", 24, 3, -2, -1, 1 / 8), [noise(384)]),
}


@pytest.mark.parametrize("name", WORKLOADS)
def test_workload(name):
    groups, push, buffers = WORKLOADS[name]
    source = (KERNELS / f"{name}.comp").read_text().partition("\n")[2]
    for bits in (128, 256, 512):
        agree(source, groups, dict(enumerate(buffers)), bits, push=push)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="runs x86 code")
def test_code_for_a_processor_with_no_avx_runs(monkeypatch):
    old = target.find_target("x86-64-v2")
    monkeypatch.setattr(target, "find_target", lambda *_: old)
    groups, push, buffers = WORKLOADS["blur"]
    source = (KERNELS / "blur.comp").read_text().partition("\n")[2]
    agree(source, groups, dict(enumerate(buffers)), push=push)


@at_each_width
def test_inverse_square_root_is_within_two_ulps(bits):
    source = """
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer B { float v[]; };
        void main() { v[gl_GlobalInvocationID.x] = inversesqrt(v[gl_GlobalInvocationID.x]); }"""
    x = (noise(1 << 16, below=0x7F000000) + (1 << 23)).view(np.float32)
    x[:2], v = (0, np.inf), np.empty_like(x)
    v[:] = x
    native(source, vector_bits=bits).dispatch(1 << 10, {0: v})
    assert v[:2].tolist() == [np.inf, 0]
    assert np.max(abs(v[2:] - 1 / np.sqrt(x[2:].astype(float))) / np.spacing(v[2:])) <= 2


@pytest.mark.parametrize("type", ["int", "int64_t"])
def test_division_is_exact_and_never_traps(type):
    source = f"""
        layout(local_size_x = 8) in;
        layout(binding = 0) buffer B {{ {type} v[][6]; }};
        void main() {{
            uint i = gl_GlobalInvocationID.x;
            {type} a = v[i][0], b = v[i][1];
            v[i][2] = a / b;
            v[i][3] = {type}(u{type}(a) % u{type}(b));
            v[i][4] = v[0][0] / v[0][1] + v[1][0] % v[1][1] + a % b;
            v[i][5] = (a << int(b)) + {type}(1.0 / float(b));
        }}"""
    limits = np.iinfo(np.int32 if type == "int" else np.int64)
    v = np.random.default_rng(0).integers(limits.min, limits.max, (512, 6), limits.dtype)
    v[:, 1] >>= np.arange(512, dtype=limits.dtype) % (limits.bits - 4)
    v[:4, :2] = (limits.min, -1), (5, 0), (limits.max, 1), (-1, limits.min)
    native(source, "EXT_shader_explicit_arithmetic_types").dispatch(64, {0: v})
    span = 1 << limits.bits
    for a, b, quotient, remainder, *_ in v[2:].tolist():
        assert b == 0 or quotient == abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
        assert b == 0 or remainder % span == a % span % (b % span)


def test_arrays_are_used_in_place():
    x, y, program = np.ones(1 << 20, np.float32), np.ones(1 << 20, np.float32), native(ADD)
    x.flags.writeable = False
    tracemalloc.start()
    program.dispatch(1 << 14, {0: x, 1: y})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 8
    assert (y == 2).all()


def test_arrays_that_cannot_be_used_in_place():
    program, x = native(ADD, spec={"FACTOR": 0.5}), np.arange(4, dtype=np.float32)
    strided, members = np.ones((4, 2), np.float32), {"y": np.ones(4)}
    program.dispatch(1, {0: x.tobytes(), 1: strided[:, 1]})
    program.dispatch(1, {0: x, 1: members})
    program.dispatch(1, {0: x, 1: x})
    program.dispatch((1, 0), {0: x, 1: x})
    assert strided.tolist() == [[1, 1], [1, 1.5], [1, 2], [1, 2.5]]
    assert (members["y"].tolist(), x.tolist()) == ([1, 1.5, 2, 2.5], [0, 1.5, 3, 4.5])
    frozen = x.tobytes()
    with pytest.raises(UsageError, match="read-only"):
        program.dispatch(1, {0: x, 1: frozen})
    assert frozen == x.tobytes()


@pytest.mark.parametrize("engine", ["native", "interpreter"])
def test_a_timeout_ends_an_endless_loop(engine):
    endless = program(ENDLESS, engine=engine, timeout=0.05, max_steps=None)
    with pytest.raises(Fault, match="still running at the timeout"):
        endless.dispatch(64, {0: np.zeros(2, np.uint32)})


def test_an_interrupt_ends_an_endless_loop_and_the_program_lives_on():
    endless, v = native(ENDLESS), np.zeros(2, np.uint32)

    def interrupt_once_running():
        while not v[1]:
            threading.Event().wait(0.001)
        _thread.interrupt_main()

    threading.Thread(target=interrupt_once_running, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        endless.dispatch(1, {0: v})
    v[:] = 1, 0
    endless.dispatch(1, {0: v})
    assert v.tolist() == [1, 0]


def test_what_cannot_run_is_refused_by_name_and_auto_interprets_it():
    with pytest.raises(UnsupportedError, match="cannot run the instruction OpReadClockKHR"):
        native(CLOCK, "ARB_shader_clock")
    v = np.zeros(2, np.uint32)
    program(CLOCK, "comp", "ARB_shader_clock", engine="auto").dispatch(1, {0: v})
    assert v.tolist() == [0, 7]
    vertex = compile_glsl("#version 450\nvoid main() { gl_Position = vec4(2); }", "vert")
    with pytest.raises(UnsupportedError, match="cannot run Vertex shaders"):
        prepared(vertex, "native")
    assert prepared(vertex, "auto").invoke()["Position"].tolist() == [[2] * 4]


def test_a_group_operation_of_a_wider_scope_is_not_run_as_a_subgroups():
    def summed(scope, engine):
        module = assembly.fragment(
            f"""%sum = OpGroupNonUniformIAdd %int %i{scope} Reduce %n
            OpStore %out %sum
            OpReturn""",
            head="OpCapability GroupNonUniformArithmetic",
            env="spv1.3",
        )
        return prepared(module, engine).invoke({0: [1, 2, 3, 4]})[0].tolist()

    assert summed(3, "native") == [10] * 4
    with pytest.raises(UnsupportedError, match="whose scope is not the subgroup"):
        summed(2, "native")
    with pytest.raises(Fault, match=r"(?i)group.*iadd"):
        summed(2, "interpreter")


def test_a_type_that_is_not_modelled_is_refused_by_name():
    module = assembly.fragment(
        """%all = OpLoad %long %own
        %turned = OpVectorShuffle %long %all %all 4 3 2 1 0
        %first = OpCompositeExtract %int %turned 0
        OpStore %out %first
        OpReturn""",
        head='OpCapability LongVectorEXT ;; OpExtension "SPV_EXT_long_vector"',
        declarations="""%five = OpConstant %uint 5
            %long = OpTypeVectorIdEXT %int %five
            %own_type = OpTypePointer Private %long
            %own = OpVariable %own_type Private""",
    )
    with pytest.raises(UnsupportedError, match="cannot run values of an OpTypeVectorIdEXT"):
        prepared(module, "native").invoke({0: 1})


def test_a_component_of_a_cooperative_matrix_is_refused_by_name():
    module = assembly.fragment(
        """%all = OpCompositeConstruct %matrix %n
        %second = OpCompositeExtract %int %all 1
        OpStore %out %second
        OpReturn""",
        head='OpCapability CooperativeMatrixKHR ;; OpExtension "SPV_KHR_cooperative_matrix"',
        declarations="%matrix = OpTypeCooperativeMatrixKHR %int %i3 %i2 %i2 %i0",
    )
    with pytest.raises(UnsupportedError, match="values of an OpTypeCooperativeMatrixKHR"):
        prepared(module, "native").invoke({0: 1})


def test_auto_is_native_where_it_can_be():
    """The interpreter would fault, at the end of the arrays."""
    y = np.ones(3, np.float32)
    program(ADD, engine="auto").dispatch(1, {0: y.copy(), 1: y})
    assert y.tolist() == [2] * 3


def test_without_llvmlite_the_extra_is_named_and_auto_interprets(tmp_path):
    (tmp_path / "add.spv").write_bytes(glsl(ADD))
    script = """if True:
        import sys; sys.modules["llvmlite"] = None
        import shadir, shadir.run
        shadir.run.prepare(shadir.load("add.spv"), engine="auto")
        print("prepared")
        shadir.run.prepare(shadir.load("add.spv"), engine="native")"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout == "prepared\n"
    assert "the native engine needs the extra shadir[native]" in done.stderr


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"threads": 0}, "threads is None, or a whole number"),
        ({"threads": 1.5}, "threads is None, or a whole number"),
        ({"timeout": float("nan")}, "timeout is None, or a number"),
        ({"max_steps": "many"}, "max_steps is None, or a whole number"),
        ({"vector_bits": 64}, "128, 256 or 512"),
        ({"subgroup_size": 3}, "a power of two"),
    ],
)
def test_a_wrong_option_is_named(option, message):
    with pytest.raises(shadir.Error, match=message):
        native(ADD, **option)


@pytest.fixture
def add(tmp_path):
    (tmp_path / "add.spv").write_bytes(glsl(ADD))
    return tmp_path / "add.spv"


@pytest.mark.parametrize(
    ("machine", "instruction"),
    [
        ("x86-64-v2", r"addps.*%xmm"),
        ("x86-64-v3", r"vaddps.*%ymm"),
        ("x86-64-v4", r"vaddps.*%zmm"),
        ("aarch64", r"fadd\s+v\d+\.4s"),
    ],
)
def test_assembly_for_each_machine(add, machine, instruction):
    assert re.search(
        instruction, command.shadir("print", add, "--asm", "--machine", machine).stdout
    )


def test_neighbours_load_as_one_and_shared_memory_takes_no_lock():
    listed = command.shadir("print", KERNELS / "histogram.comp", "--llvm", "--vector-bits", "256")
    assert "load <8 x i32>" in listed.stdout
    # One hands out workgroups, one adds to the totals, and one adds a thread's copy of those.
    assert listed.stdout.count("atomicrmw") == 3


@pytest.mark.parametrize(
    ("body", "groups", "expected"),
    [
        ("v = 9;", 100, "alone"),
        ("v = 9;", (2000, 2000), "with help"),
        ("[[dont_unroll]] for (int n = 0; n < 10; n++) v = n;", 100, "alone"),
        ("for (int n = 0; n < 1000; n++) v = min(n, 9);", 1, "waits"),
        ("while (v < 9) v++;", 1, "waits"),
    ],
)
def test_the_callers_thread_works_only_on_what_soon_ends(monkeypatch, body, groups, expected):
    ways, run_all, run_with_help = [], native_engine.run_all, native_engine.run_with_help

    def helped(job, helpers, stop):
        ways.append("with help" if helpers else "alone")
        run_with_help(job, helpers, stop)

    monkeypatch.setattr(native_engine, "run_with_help", helped)
    monkeypatch.setattr(
        native_engine, "run_all", lambda *all: ways.append("waits") or run_all(*all)
    )
    source = f"layout(binding = 0) buffer B {{ uint v; }}; void main() {{ {body} }}"
    v = np.zeros(1, np.uint32)
    native(source, "EXT_control_flow_attributes", threads=2).dispatch(groups, {0: v})
    assert (v[0], ways) == (9, [expected])


def test_only_a_short_loop_is_unrolled(tmp_path):
    def stores(trips):
        body = f"for (int n = 0; n < {trips}; n++) v[n] = n * v[0];"
        source = f"layout(binding = 0) buffer B {{ float v[]; }}; void main() {{ {body} }}"
        (tmp_path / "a.spv").write_bytes(glsl(source))
        return command.shadir("print", tmp_path / "a.spv", "--llvm").stdout.count("store float")

    assert (stores(8), stores(100)) == (8, 1)


def test_the_command(add, tmp_path):
    np.save(tmp_path / "x.npy", np.arange(3, dtype=np.float32))
    done = command.shadir(
        *("run", add, "--engine", "native", "--threads", 2, "--timeout", 60, "--spec", "0=2"),
        *("--buffer", f"0={tmp_path}/x.npy", "--zeros", "1=float32:3"),
        *("--save", f"1={tmp_path}/y.npy"),
    )
    assert (done.returncode, np.load(tmp_path / "y.npy").tolist()) == (0, [0, 2, 4])
