"""A derivative may move under a condition only if the whole draw shares it."""

import pytest
from support.proof import obstacle

NEAR = "%at = member %scene, near; %near = load %at; %v = extract %near, 0; %on = flt %v, 0.5"


def sunk(condition, operand="%x"):
    return obstacle(f"""
        {condition}
      - %dx = dpdx %x
        if %on {{
      +   %dx = dpdx {operand}
          store %real, %dx
        }} else {{ store %real, 0.0 }}""")


@pytest.mark.parametrize("condition", [NEAR, "%on = ult %size, 2"])
def test_a_uniform_condition(condition):
    assert not sunk(condition)
    assert sunk(condition, "%y")


@pytest.mark.parametrize(
    "condition",
    [
        "%on = flt %y, 0.5",
        "%on = load %helper",
        "%first = element %words, 0; %word = load %first; %on = ult %word, 2",
        "%at = member %scene, near; %e = element %at, %i; %v = load %e; %on = flt %v, 0.5",
        NEAR.replace("%on", "%half") + "; %on = and %half, %d",
        NEAR.replace("%on", "%half") + "; %on = or %half, %d",
        "%sum = group_iadd u32 3, Reduce, %size; %on = ult %sum, 64",
    ],
)
def test_any_other_condition(condition):
    assert sunk(condition)
