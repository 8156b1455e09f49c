"""OpenCL C through clang and llvm-spirv, run before and after optimising."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import judges, kernels

import shadir
from shadir.errors import InputError, UsageError
from shadir.run import prepare
from shadir.sources.opencl import find_compilers


@pytest.fixture(scope="module")
def modules():
    kernels.require_compilers()
    data = shadir.load(Path(__file__).with_name("programs.cl")).to_spirv()
    forms = [data, shadir.optimize(data), shadir.optimize(data, size=True)]
    for form in forms:
        judges.validate(form, kernels.ENV)
    return [shadir.load(form) for form in forms]


@pytest.mark.parametrize(
    ("entry", "groups", "local_size", "start", "others", "expected"),
    [
        ("by_value", 1, 1, [0, 0], {"p": (-1, 20, 300, (0, 0, 4000))}, [4319, 4367]),
        ("padding", 1, 1, [5, 0], {}, [5, 8]),
        ("copies", 1, 1, [5, 0], {}, [2, 14]),
        ("packed", 2, 1, [0x1001, 0x0200, 0], {}, [0x1101, 0x020200, 0]),
        ("constants", 2, 1, [0, 0], {}, [21, 41]),
        ("spaces", 1, 1, [0, 0], {}, [123, 3]),
        ("walk", 1, 1, [0, 0], {}, [4321, 8]),
        ("reverse", 2, 3, [10, 20, 30, 40, 50, 60], {1: 12}, [32, 21, 10, 62, 51, 40]),
        ("duff", 1, 4, [1, 2, 3, 7], {}, [1, 11, 111, 223]),
        ("staged", 1, 1, [1, 0, 20], {"scratch": 8}, [1, 21, 20]),
        ("grid", (1, 2), (2, 1), [0] * 4, {"absent": None}, [2201, 2201, 2211, 2211]),
        ("gather", 1, 1, [1, 2, 3, 4], {"p": (0, 0, 0, (5, 6, 7))}, [6, 2, 9, 3]),
        ("rounding", 1, 1, [0] * 3, {"x": -2.5}, [-3, 127, 0xBC00]),
    ],
)
def test_programs(modules, entry, groups, local_size, start, others, expected):
    for module in modules:
        out = np.array(start, np.int32)
        prepare(module, entry=entry).dispatch(groups, {0: out} | others, local_size=local_size)
        assert out.tolist() == expected


def test_drivers_that_use_llvm_can_read_the_output(modules, tmp_path):
    for module in modules:
        (tmp_path / "k.spv").write_bytes(module.to_spirv())
        subprocess.run([find_compilers()[1], "-r", "k.spv"], cwd=tmp_path, check=True)


def test_macros_includes_and_a_file_saved_on_windows(tmp_path):
    (tmp_path / "two.h").write_text("#define TWO 2\n")
    source = '\ufeff#include "two.h"\r\nkernel void k(global int *out) { *out = TWO * N; }'
    data = kernels.compile_c(tmp_path, source, defines={"N": 21})
    judges.validate(data, "opencl1.2")
    assert kernels.run_all_ways(data, 1, {"out": np.zeros(1, np.int32)})["out"][0] == 42


def test_a_clang_that_cannot_keep_vectors_of_three(tmp_path, monkeypatch):
    """As from version 20."""
    kernels.require_compilers()
    clang, translator = find_compilers()
    refusal = "echo \"error: unknown argument: '-fpreserve-vec3-type'\" >&2; exit 1"
    script = f'#!/bin/sh\ncase "$*" in *preserve-vec3*) {refusal};; esac\nexec "{clang}" "$@"'
    (tmp_path / "clang-20").write_text(script)
    (tmp_path / "clang-20").chmod(0o755)
    (tmp_path / "llvm-spirv-20").symlink_to(translator)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    source = """kernel void k(global int *out, global int3 *in) {
        int3 v = in[1], all[2] = {in[0], v * 2};
        v.y = all[out[0]].z;
        vstore3(v + all[0], 0, out);
    }"""
    data = kernels.compile_c(tmp_path, source)
    arguments = {"out": np.array([1, 0, 0, 7], np.int32), "in": np.arange(8, dtype=np.int32)}
    assert kernels.run_all_ways(data, 1, arguments)["out"].tolist() == [4, 13, 8, 7]


def test_a_kernel_is_not_copied_into_its_wrapper(tmp_path):
    data = kernels.compile_c(tmp_path, "kernel void k(global int *out) { *out = clz(*out); }")
    assert judges.disassemble(shadir.optimize(data)).count("clz") == 1


def test_a_required_group_size(tmp_path):
    source = """__attribute__((reqd_work_group_size(2, 1, 1)))
        kernel void k(global int *out) { atomic_inc(out); }"""
    program, out = prepare(shadir.load(kernels.compile_c(tmp_path, source))), np.zeros(1, np.int32)
    program.dispatch(3, {0: out})
    assert out[0] == 6
    with pytest.raises(UsageError, match=r"requires a local size of \(2, 1, 1\)"):
        program.dispatch(3, {0: out}, local_size=4)


def test_a_fault_in_the_source_is_clangs_to_tell(tmp_path):
    with pytest.raises(InputError, match=r"(?s)clang.*kernel.cl:1:19: error: .*'oops'"):
        kernels.compile_c(tmp_path, "kernel void k() { oops; }")


def test_compilers_of_one_version_come_first(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UsageError, match="needs clang, which is not on PATH"):
        find_compilers()
    for name in [
        "clang",
        "clang-15",
        "clang-17",
        "clang-19",
        "clang-tidy-18",
        "llvm-spirv-15",
        "llvm-spirv-17",
    ]:
        (tmp_path / name).touch(0o755)
    assert [Path(each).name for each in find_compilers()] == ["clang-17", "llvm-spirv-17"]
