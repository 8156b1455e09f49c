"""A sample of `benchmarks/accuracy.py`: regrouping must not add much to the rounding error."""

import runpy
from pathlib import Path

import pytest
from support.judges import require

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/accuracy.py"))
CASES = {case.name: case for case in BENCHMARK["CASES"]}


@pytest.mark.parametrize("name", ["projection, view and model", "a constant into a difference"])
def test_the_mean_error_stays_near_and_far_from_the_origin(name):
    require("glslang")
    for before, after in BENCHMARK["errors"](CASES[name], 512).values():
        assert (before != after).any()
        assert after.mean() < before.mean() * BENCHMARK["MOST_GROWTH"]
