"""Passes keep the meaning of random programs. `tools/random_programs.py` makes a longer run."""

from functools import cache
from unittest.mock import Mock

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import judges

from shadir.errors import UsageError
from shadir.formats.spirv.writer import write_spirv
from shadir.formats.text.printer import print_shader
from shadir.formats.wgsl.refusal import NotExpressible
from shadir.ir import ops
from shadir.ir.control import CASE, CONTINUE, MERGE, Exit
from shadir.ir.validate.shader import validate
from shadir.verify.programs.fuzzing import (
    PIPELINES,
    FuzzCase,
    Transformation,
    interpretable_passes,
    random_transformation,
)
from shadir.verify.programs.program import random_shader
from shadir.verify.programs.random_source import RandomSource


@st.composite
def treated_programs(draw):
    """Hypothesis makes each of the generator's choices, so it can shrink a failure."""
    rng = RandomSource(lambda count: draw(st.integers(0, count - 1)))
    return random_transformation(rng), random_shader(rng, 8)


@cache
def case(seed):
    return FuzzCase(random_shader(RandomSource.seeded(seed)), seed)


@settings(max_examples=15, suppress_health_check=list(HealthCheck))
@given(treated_programs())
def test_random_orders_of_passes_keep_the_meaning(case):
    transformation, shader = case
    assert FuzzCase(shader, 0).fault(transformation) is None, (
        f"{transformation}\n{print_shader(shader)}"
    )


@pytest.mark.parametrize("name", interpretable_passes())
def test_each_pass_alone_keeps_the_meaning(name):
    for seed in (0, 1, 6):
        assert case(seed).fault(Transformation(name)) is None, seed


def test_a_refusal_for_wgsl_is_no_fault_but_any_other_error_is(monkeypatch):
    for error, is_fault in [(NotExpressible("such thing"), False), (UsageError("no"), True)]:
        monkeypatch.setattr(Transformation, "apply", Mock(side_effect=error))
        assert (case(0).fault(Transformation("dce")) is not None) == is_fault


@pytest.mark.parametrize("passes", ["", *PIPELINES])
def test_pipelines_and_the_round_trip_keep_the_meaning(passes):
    transformation = Transformation(passes, written_after=True)
    for seed in range(12):
        assert case(seed).fault(transformation) is None, seed
        if seed % 3 == 0:
            judges.validate(write_spirv(transformation.apply(case(seed).shader)), "vulkan1.2")


def test_programs_are_valid_and_all_their_results_are_defined():
    for seed in range(24):
        validate(case(seed).shader)
        seen = case(seed).reference
        assert not seen.faults, seed
        assert not any(buffer.undefined.any() for buffer in seen.buffers.values()), seed


def test_programs_take_every_kind_of_exit():
    found = set()
    for seed in range(250):
        for function in random_shader(RandomSource.seeded(seed)).functions:
            for exit in [each for each in function.instructions() if isinstance(each, Exit)]:
                found.add((exit.op, exit.block.parent.op, exit.target.owner.op, exit.target.kind))
    kinds = [(ops.IF, ops.IF, MERGE), (ops.SWITCH, ops.SWITCH, CASE)]
    kinds += [(inside, ops.SWITCH, MERGE) for inside in (ops.SWITCH, ops.IF)]
    for inside in (ops.LOOP, ops.IF, ops.SWITCH):
        kinds += [(inside, ops.LOOP, MERGE), (inside, ops.LOOP, CONTINUE)]
    missing = {(op, *kind) for op in (ops.EXIT, ops.EXIT_IF) for kind in kinds} - found
    assert not [(op.name, inside.name, left.name, kind) for op, inside, left, kind in missing]
