"""Real optimisations are proved, and no wrong pass is."""

import subprocess
import sys

import pytest
from support.cases import optimised, source
from support.example import ROOT

import shadir
from shadir.verify.equivalence.proof import prove_stages

CASES = [
    "derivative-used-only-in-branch",
    "discard-in-loop-increment",
    "guarded-member-past-bound-range",
    "guarded-shift-in-condition",
    "precise-sum-in-inlined-function",
    "row-major-struct-copy",
    "shared-store-seen-only-by-atomic",
    "unroll-hint-with-early-return",
]


@pytest.mark.parametrize("name", CASES)
def test_our_own_output_is_proved(name):
    a, b = (shadir.load(each).ir.entry_points for each in (source(name), optimised(name, True)))
    assert prove_stages(a, b, steps=200_000).describe() == ""


def test_no_wrong_pass_is_proved():
    words = ["tools/random_programs.py", "--prove", "--wrong", "--count=6", "--size=3", "-j1"]
    said = subprocess.check_output([sys.executable, *words], cwd=ROOT, text=True)
    assert ": 0 at fault" in said
    assert "not proved and different" in said
