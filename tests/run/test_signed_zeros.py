"""GLSL.std.450's minimum, maximum and clamp put -0 below +0."""

import itertools

import numpy as np
import pytest
from support.ir import parse

from shadir.run import prepare

IS_NEGATIVE = {
    "min": lambda x, y: x or y,
    "max": lambda x, y: x and y,
    "clamp": lambda x, low, high: (x and low) or high,
}


@pytest.mark.parametrize("engine", ["interpreter", "native", "gpu-host"])
@pytest.mark.parametrize("width", [32, 64])
@pytest.mark.parametrize("op", ["fmin", "fmax", "fclamp", "nmin", "nmax", "nclamp"])
def test_negative_zero_is_the_smaller(op, width, engine):
    # Each zero as a loaded value and as a constant. The first operand is always loaded.
    loaded = {"%plus": False, "%minus": True}
    others = loaded | {f"f{width} 0.0": False, f"f{width} -0.0": True}
    cases = list(itertools.product(loaded, *[others] * (2 if "clamp" in op else 1)))
    body = "\n".join(
        f"%r{n} = {op} {', '.join(case)}\n %p{n} = element %v, {n + 2}\n store %p{n}, %r{n}"
        for n, case in enumerate(cases)
    )
    array = f"array<f{width}, {2 + len(cases)}, stride {width // 8}>"
    shader = parse(f"""
        capability Shader, Float64, SignedZeroInfNanPreserve
        struct $B [Block] {{ v: {array} [Offset(0)] }}
        %b = var StorageBuffer $B [DescriptorSet(0), Binding(0)]
        entry GLCompute @main (%b) [LocalSize(1, 1, 1), SignedZeroInfNanPreserve({width})]
        func @main() {{
          %v = member %b, 0
          %first = element %v, 0
          %second = element %v, 1
          %plus = load %first
          %minus = load %second
          {body}
        }}""")
    numbers = np.array([0.0, -0.0] + [1.0] * len(cases), f"float{width}")
    prepare(shader, engine=engine).dispatch(1, {0: numbers})
    assert not numbers.any()
    wanted = [IS_NEGATIVE[op[1:]](*map(others.get, case)) for case in cases]
    assert np.signbit(numbers[2:]).tolist() == wanted
