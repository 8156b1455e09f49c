"""Shaders of kinds that optimisers get wrong. The comment atop each says what must hold."""

import re

import numpy as np
import pytest
from support.cases import (
    CASES,
    assembly,
    at_both_levels,
    decorated,
    optimised,
    results_of,
    source,
    target_env,
    written,
)
from support.judges import validate
from support.running import on_both_engines, prepared

from shadir.run import Pointer, Texture

pytestmark = at_both_levels

PICTURE = Texture(np.random.default_rng(0).random((8, 8, 4), np.float32), mipmaps=True)
UINTS = {
    "aliased-buffers-array-snapshot": [9, 4, 4, 9],
    "guarded-index-past-end-after-unroll": [60, 21, 5],
    "integer-division-identities": [96, 0x55555534, 0xFFFFFFF4, 0xFFFFFFFA, 0, 3],
    "min-max-of-signed-zeros": [0x80000000, 0, 0],
    "shared-store-seen-only-by-atomic": [50, 50, 50, 50],
    "switch-fallthrough-constant-exits": [111, 110, 1100, 100, 7, 5],
}
FLOATS = {
    "precise-sum-in-inlined-function": [16777216, 0, 1, 0],
    "row-major-struct-copy": [1, 3, 2, 4, -1, 6, 1, 2, 3, 4, 5, 6, 5, 3],
}


def assert_draws_as_before(name, size, resources, *flags):
    before = prepared(source(name, *flags)).draw((8, 8), resources)[0]
    after = prepared(optimised(name, size, *flags)).draw((8, 8), resources)[0]
    assert not before.mask.any()
    np.testing.assert_allclose(after.filled(-1), before, 1e-6)


@pytest.mark.parametrize("name", CASES)
def test_the_result_is_valid(name, size):
    validate(optimised(name, size), target_env(name))


@on_both_engines
@pytest.mark.parametrize("name", UINTS | FLOATS)
def test_the_values_written(name, size, engine):
    wanted, dtype = (UINTS[name], np.uint32) if name in UINTS else (FLOATS[name], np.float32)
    assert written(optimised(name, size), len(wanted), dtype, engine) == wanted


def test_signed_zero_and_nan_preserved(size):
    # Lavapipe gets this one wrong even unoptimised.
    data = optimised("signed-zero-and-nan-preserved", size)
    assert written(data, 5, np.uint32) == [0, 0x80000000, 0, 1, 0]


def test_debug_info_keeps_dead_texture(size):
    name = "debug-info-keeps-dead-texture"
    validate(optimised(name, size, "-gVS"), target_env(name))
    text, plain = assembly(name, size, "-gVS"), assembly(name, size)
    assert re.search(rf" Debug(Value|Declare) {local_variable('lit', text)} ", text)
    assert len(results_of("ImageSampleImplicitLod", text)) == 1
    assert opcodes_of_code(text) == opcodes_of_code(plain)
    assert_draws_as_before(name, size, {0: PICTURE, 1: PICTURE}, "-gVS")


def local_variable(name, text):
    string = re.search(rf'^(%\w+) = OpString "{name}"$', text, re.MULTILINE)[1]
    return re.search(rf"^(%\w+) = .* DebugLocalVariable {string} ", text, re.MULTILINE)[1]


def opcodes_of_code(text):
    lines = text[text.index(" = OpFunction ") :].splitlines()
    return [
        re.search(r"\bOp\w+", line)[0]
        for line in lines
        if not re.search(r" Debug|Op(No)?Line", line)
    ]


def test_derivative_used_only_in_branch(size):
    name = "derivative-used-only-in-branch"
    text = assembly(name, size)
    ahead = re.split("OpBranchConditional|OpSwitch", text)[0]
    for opcode in ("DPdx", "ImageSampleImplicitLod"):
        assert results_of(opcode, ahead) == results_of(opcode, text) != []
    picked = np.zeros((2, 4), np.float32)
    for data, output in zip((source(name), optimised(name, size)), picked, strict=True):
        prepared(data).draw((4, 4), {0: PICTURE, 1: output})
    assert picked.all()
    np.testing.assert_allclose(*picked, 1e-6)


def test_discard_in_loop_increment(size):
    rays = [[0.5, 0.25], [1.25, 0.25], [1.3, 0.25], [9, 0]]
    results = prepared(optimised("discard-in-loop-increment", size)).invoke({0: rays})
    assert results.discarded.tolist() == [False, False, True, True]
    assert results[0][:2, 0].tolist() == [0.125, 0.3125]


def test_mediump_loop_unrolled(size):
    name = "mediump-loop-unrolled"
    text = assembly(name, size)
    relaxed = decorated("RelaxedPrecision", text)
    assert set(relaxed) >= set(results_of(r"FAdd|FMul|ExtInst \S+ \S+ Fma", text)) != set()
    assert len(relaxed) == len(set(relaxed))
    assert_draws_as_before(name, size, {0: PICTURE, 1: np.linspace(0, 1, 12, dtype=np.float32)})


@on_both_engines
def test_physical_pointers_overlap(size, engine):
    name, memory = "physical-pointers-overlap", np.zeros(4, np.uint32)
    prepared(optimised(name, size), engine).dispatch(1, push={"address": Pointer(memory)})
    assert memory.tolist() == [5, 8, 3, 8]
    text = assembly(name, size)
    physical = re.findall(r"^(%\w+) = Op\w+ %_ptr_PhysicalStorageBuffer", text, re.MULTILINE)
    accesses = re.findall(r"(?:OpLoad %\w+|OpStore) (%\w+)(.*)", text)
    assert {"Aligned" in rest for pointer, rest in accesses if pointer in physical} == {True}
    assert not results_of("IMul", text)
    assert sum(pointer in physical for pointer in re.findall(r"OpLoad %\w+ (%\w+)", text)) <= 2


def test_precise_sum_in_inlined_function(size):
    text = assembly("precise-sum-in-inlined-function", size)
    precise = set(decorated("NoContraction", text))
    assert len(precise & set(results_of("FAdd", text))) >= 2
    assert precise >= set(results_of("FSub", text))
    assert len(results_of("FSub", text)) == 3


def test_sampled_image_used_in_two_blocks(size):
    name = "sampled-image-used-in-two-blocks"
    text = assembly(name, size)
    handle_types = "|".join(
        results_of("TypeImage|TypeSampledImage", text) + re.findall(r"(%\w+) = OpTypeSampler", text)
    )
    handles = set(results_of(f"(?:Load|SampledImage) (?:{handle_types})", text))
    assert len(handles) == 6
    for block in text.split("OpLabel")[1:]:
        assert handles & set(re.findall(r"%\w+", block)) <= set(results_of(r"\w+", block))
    assert_draws_as_before(name, size, {0: PICTURE, 1: PICTURE.sampler})


def test_shared_store_seen_only_by_atomic(size):
    text = assembly("shared-store-seen-only-by-atomic", size)
    found = re.findall(r"Op(Store|ControlBarrier|Atomic\w+) ", text)
    assert found == ["Store", "ControlBarrier", "AtomicIAdd", "ControlBarrier", "AtomicOr", "Store"]


@on_both_engines
def test_two_entry_points_one_private(size, engine):
    name = "two-entry-points-one-private"
    assert written(optimised(name, size), 1, np.uint32, engine, entry="main") == [21]
    assert written(optimised(name, size), 1, np.uint32, engine, entry="second") == [33]
    text = assembly(name, size)
    assert sorted(re.findall(r"LocalSize (.*)", text)) == ["1 1 1", "2 1 1"]
    assert "Private" not in text


def test_volatile_readonly_polled(size):
    text = assembly("volatile-readonly-polled", size)
    before, after = results_of("Load", text)
    (difference,) = re.findall(rf"(%\w+) = OpISub %\w+ {after} {before}", text)
    assert re.search(rf"OpStore %\w+ {difference}$", text, re.MULTILINE)
    assert "Volatile" in text
