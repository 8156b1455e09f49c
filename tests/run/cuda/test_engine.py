"""The cuda engine, through NVIDIA's real bindings, on a stand-in for the driver."""

import gc
import os
import pickle
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from support import cuda_driver, judges
from support.cuda_driver import DeviceArray
from support.example import ROOT

import shadir
from shadir.ir.limits import compiling
from shadir.run import Fault, Pointer, Sampler, Texture, prepare
from shadir.verify.programs.fuzzing import FuzzCase, Transformation
from shadir.verify.programs.program import random_shader
from shadir.verify.programs.random_source import RandomSource

SAXPY = ROOT / "tests" / "run" / "kernels" / "saxpy.comp"
PUSH = {"n": 300, "a": 2.0}


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    return cuda_driver.Driver(tmp_path_factory.mktemp("cuda"))


@pytest.fixture
def driver(library, monkeypatch):
    library.reset()
    library.watch_compiler(monkeypatch)
    yield library
    assert library.contexts == []


def glsl(body, extensions=""):
    return shadir.load(judges.compile_glsl(f"#version 450\n{extensions}\n{body}"))


@pytest.fixture
def saxpy(driver):
    return prepare(shadir.load(SAXPY), engine="cuda")


def ramp():
    return np.arange(300, dtype=np.float32)


def test_numpy_arrays_are_copied_in_and_out(driver, saxpy):
    y = np.ones(600, np.float32)
    saxpy.dispatch(2, {"X": ramp(), "Y": y[::2]}, push=PUSH)
    assert (y[::2] == 2 * ramp() + 1).all() and (y[1::2] == 1).all()
    assert driver.calls.count("cuMemcpyDtoH") == 1 and not driver.allocations


def test_gpu_arrays_are_used_in_place(driver, saxpy):
    x, y = DeviceArray(driver, ramp(), stream=7), DeviceArray(driver, ramp())
    driver.calls.clear()
    saxpy.dispatch(2, {0: x, 1: y}, push=PUSH)
    assert (y.values == 3 * ramp()).all() and driver.streams == [7]
    assert not any(each.startswith("cuMem") for each in driver.calls)
    launch = driver.calls.index("cuLaunchKernel")
    assert "cuCtxSynchronize" in driver.calls[:launch]
    assert "cuCtxSynchronize" in driver.calls[launch:]


def test_both_kinds_in_one_call_and_one_array_twice(driver, saxpy):
    y = DeviceArray(driver, ramp())
    saxpy.dispatch(2, {0: ramp(), 1: y}, push=PUSH)
    saxpy.dispatch(2, {0: y, 1: y}, push=PUSH)
    same = ramp()
    saxpy.dispatch(2, {0: same, 1: same}, push=PUSH)
    assert (y.values == 9 * ramp()).all() and (same == 3 * ramp()).all()


def test_sizes_bound_the_accesses(driver, saxpy):
    y = DeviceArray(driver, ramp(), shape=(100,))
    saxpy.dispatch(2, {0: np.ones(50, np.float32), 1: y}, push=PUSH)
    assert (y.values == ramp() + 2 * (ramp() < 50)).all()
    saxpy.dispatch(
        2, {0: ramp()[:0], 1: DeviceArray(driver, ramp()[:0], data=(0, False))}, push=PUSH
    )


def test_no_workgroups_launch_nothing(driver, saxpy):
    saxpy.dispatch(0, {0: ramp(), 1: ramp()}, push=PUSH)
    assert "cuLaunchKernel" not in driver.calls


def test_tables_pointers_and_the_grid(driver):
    module = glsl(
        """layout(local_size_x = 2, local_size_y = 2) in;
        layout(constant_id = 0) const uint scale = 1;
        layout(buffer_reference) buffer Words { uint at[]; };
        layout(push_constant) uniform Push { uint bias; Words source; Words target; };
        layout(binding = 3) buffer Rows { uint row[]; } rows[2];
        void main() {
            uvec3 id = gl_GlobalInvocationID;
            uint i = id.x + 2 * id.y + 12 * id.z;
            target.at[i] = source.at[i] * scale + bias;
            rows[id.z].row[i % 12] = i + 100 * gl_NumWorkGroups.y;
        }""",
        "#extension GL_EXT_buffer_reference : require",
    )
    source = np.arange(24, dtype=np.uint32)
    target, rows = (
        DeviceArray(driver, 0 * source),
        [0 * source[:12], DeviceArray(driver, source[:12])],
    )
    push = {"bias": 5, "source": Pointer(source), "target": Pointer(target)}
    prepare(module, engine="cuda", spec={"scale": 3}).dispatch((1, 3, 2), {3: rows}, push=push)
    assert (target.values == 3 * source + 5).all()
    assert [*rows[0], *rows[1].values] == list(source + 300)


COPY = """layout(local_size_x = 4) in;
    layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint at[]; };
    layout(push_constant) uniform Push { Words source; Words target; };
    void main() { target.at[gl_LocalInvocationIndex] = source.at[gl_LocalInvocationIndex]; }"""


def test_plain_device_addresses_are_followed_but_for_null(driver):
    program = prepare(glsl(COPY, "#extension GL_EXT_buffer_reference : require"), engine="cuda")
    values = DeviceArray(driver, np.arange(8, dtype=np.uint32)).values
    start = values.ctypes.data
    program.dispatch(1, {}, push={"source": start + 16, "target": start})
    program.dispatch(1, {}, push=np.array([0, start + 12], np.uint64))
    assert values.tolist() == [4, 5, 6, 0, 0, 0, 0, 7]


def test_pointers_to_views_that_overlap_and_are_not_aligned(driver):
    program = prepare(glsl(COPY, "#extension GL_EXT_buffer_reference : require"), engine="cuda")
    values = DeviceArray(driver, np.arange(8, dtype=np.uint32)).values
    whole, part = (
        SimpleNamespace(__cuda_array_interface__=each.__array_interface__)
        for each in (values[:7], values[5:6])
    )
    program.dispatch(1, {}, push={"source": Pointer(whole), "target": Pointer(part)})
    assert values.tolist() == [0, 1, 2, 3, 4, 0, 1, 7]


def test_a_tensor_that_keeps_its_memory_to_itself(saxpy):
    class Tensor:
        @property
        def __cuda_array_interface__(self):
            raise RuntimeError("it requires grad")

    with pytest.raises(shadir.UsageError, match=r"a Tensor does not lend .*: it requires grad"):
        saxpy.dispatch(1, {0: Tensor(), 1: ramp()}, push=PUSH)


def test_images(driver):
    module = glsl(
        """layout(local_size_x = 4, local_size_y = 4) in;
        layout(binding = 0) uniform sampler2D source;
        layout(binding = 1, r32f) uniform image2D target;
        layout(binding = 2) buffer Scale { float scale; };
        void main() {
            ivec2 at = ivec2(gl_GlobalInvocationID);
            imageStore(target, at, scale * textureLod(source, (at.yx + 0.5) / 4, 0));
        }"""
    )
    source, target = ramp()[:16].reshape(4, 4), np.zeros((4, 4), np.float32)
    given = {
        0: Texture(source, Sampler(filter="nearest")),
        1: target,
        2: DeviceArray(driver, ramp()[2:3]),
    }
    prepare(module, engine="cuda").dispatch(1, given)
    assert (target == 2 * source.T).all()


def test_an_opencl_kernel(driver):
    program = prepare(shadir.load(ROOT / "docs" / "opencl" / "sums.cl"), engine="cuda")
    values, sums = DeviceArray(driver, ramp()), np.zeros(2, np.float32)
    given = {"values": values, "sums": sums, "scratch": 32, "scale": 0.5}
    for offset in (0, 100):
        program.dispatch(2, given, local_size=8, global_offset=offset)
        assert (sums == ramp()[offset:][:16].reshape(2, 8).sum(1) / 2).all()


def test_a_shader_with_no_arguments(driver):
    prepare(glsl("void main() {}"), engine="cuda").dispatch(1)
    assert "cuLaunchKernel" in driver.calls


def test_a_pickled_program_is_prepared_again(saxpy):
    y = ramp()
    pickle.loads(pickle.dumps(saxpy)).dispatch(2, {0: ramp(), 1: y}, push=PUSH)
    assert (y == 3 * ramp()).all()


def test_the_module_goes_with_the_program(driver):
    program, handle = prepare(shadir.load(SAXPY), engine="cuda"), max(driver.modules)
    del program
    gc.collect()
    assert handle not in driver.modules


def test_it_takes_the_current_gpu_and_the_newest_target_that_fits(driver):
    driver.contexts.append(2)
    prepare(shadir.load(SAXPY), engine="cuda")
    assert b".target sm_90" in driver.last_image and driver.contexts == [2]
    driver.contexts[0] = 3
    with pytest.raises(shadir.UnsupportedError, match=r"compute capability 7\.0"):
        prepare(shadir.load(SAXPY), engine="cuda")
    driver.contexts.clear()
    prepare(shadir.load(SAXPY), engine="cuda")
    assert b".target sm_86" in driver.last_image


def test_unfit_gpu_arrays_are_refused(driver, saxpy):
    start = DeviceArray(driver, ramp()).values.ctypes.data
    for changes, message in [
        ({"shape": (100,), "strides": (8,)}, "not contiguous"),
        ({"shape": (10, 10), "strides": (4, 40)}, "not contiguous"),
        ({"mask": object()}, "has a mask"),
        ({"typestr": "<f8", "shape": (100,)}, "holds 32-bit floats"),
        ({"data": (start, True)}, "read-only"),
        ({"data": (start + 4, False), "shape": (100,)}, "multiple of 16"),
        ({"data": (64, False)}, "not in the memory of GPU 0"),
        ({"device": 1}, "not in the memory of GPU 0"),
    ]:
        with pytest.raises(shadir.UsageError, match=message):
            saxpy.dispatch(2, {0: ramp(), 1: DeviceArray(driver, ramp(), **changes)}, push=PUSH)
    with pytest.raises(shadir.UsageError, match="cannot take a GPU array"):
        saxpy.dispatch(2, {0: ramp(), 1: ramp()}, push=DeviceArray(driver, ramp()))
    with pytest.raises(shadir.UnsupportedError, match="65,535"):
        saxpy.dispatch((1, 65536), {0: ramp(), 1: ramp()}, push=PUSH)
    assert "cuLaunchKernel" not in driver.calls


@pytest.mark.parametrize("engine", ["interpreter", "native", "auto"])
def test_other_engines_refuse_gpu_arrays_and_never_call_the_driver(driver, engine):
    program = prepare(shadir.load(SAXPY), engine=engine)
    with pytest.raises(shadir.UsageError, match=f"GPU array, which the {engine} engine cannot"):
        program.dispatch(2, {0: ramp(), 1: DeviceArray(driver, ramp())}, push=PUSH)
    assert not {"cuInit", "cuModuleLoadData"} & set(driver.calls)


@pytest.mark.parametrize("option", [{"timeout": 1}, {"threads": 2}, {"subgroup_size": 64}])
def test_options_that_it_cannot_obey(driver, option):
    with pytest.raises(shadir.UsageError, match="cuda engine"):
        prepare(shadir.load(SAXPY), engine="cuda", **option)


def test_a_vertex_shader_is_refused(driver):
    module = shadir.load(judges.compile_glsl("#version 450\nvoid main() {}", "vert"))
    with pytest.raises(shadir.UnsupportedError, match="Vertex shaders"):
        prepare(module, engine="cuda")


@pytest.mark.parametrize("seed", range(4))
def test_random_programs(driver, seed):
    with compiling():
        case = FuzzCase(random_shader(RandomSource.seeded(seed), 6), seed)
        assert case.fault(Transformation(per_thread=True, gpu_engine="cuda")) is None
    assert "cuLaunchKernel" in driver.calls


@pytest.mark.parametrize(
    ("function", "status", "kind", "message"),
    [
        ("cuCtxSynchronize", cuda_driver.ILLEGAL_ADDRESS, Fault, "ILLEGAL_ADDRESS"),
        ("cuMemAlloc", cuda_driver.OUT_OF_MEMORY, shadir.Error, "cuMemAlloc.*OUT_OF_MEMORY"),
        ("cuLaunchKernel", cuda_driver.INVALID_VALUE, shadir.Error, "cuLaunchKernel"),
    ],
)
def test_a_failure_changes_and_leaks_nothing(driver, saxpy, function, status, kind, message):
    driver.failures[function], y = status, ramp()
    with pytest.raises(kind, match=message):
        saxpy.dispatch(2, {0: ramp(), 1: y}, push=PUSH)
    assert (y == ramp()).all() and not driver.allocations


def test_a_driver_with_no_gpu(driver):
    driver.failures["cuInit"] = cuda_driver.NO_DEVICE
    with pytest.raises(shadir.UsageError, match="no usable GPU: CUDA_ERROR_NO_DEVICE"):
        prepare(shadir.load(SAXPY), engine="cuda")


def test_no_driver_is_one_line():
    """In a process without the stand-in. Where there is a real driver, it is shown no GPU."""
    command = [sys.executable, "-m", "shadir", "run", "examples/collatz.sir", "--engine", "cuda"]
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(command, cwd=ROOT, env=hidden, capture_output=True, text=True)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 2 and ("NVIDIA's driver" in line or "no usable GPU" in line)
