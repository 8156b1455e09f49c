import numpy as np
import pytest
from support.lowering import compiled, is_left_alone, lower, numbered

from shadir.errors import UsageError
from shadir.grammar import spv
from shadir.run import prepare

PASS = "apply-pipeline-layout"

SOURCE = """
layout(set = 0, binding = 1) uniform A { uint n; } a;
layout(set = 0, binding = 4) buffer B { uint n; } b;
layout(set = 2, binding = 0) uniform sampler2D t;
layout(set = 2, binding = 3) buffer C { uint n; } c;
layout(set = 2, binding = 3) buffer D { float x; } d;
void main() { b.n = a.n + c.n + textureSize(t, 0).x; }"""


def laid_out(options):
    return lower(compiled("comp", SOURCE), f"{PASS}({options})")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("map=0.1:3.7", "3.7 0.4 2.0 2.3 2.3"),
        ("map=0.1:0.4|0.4:0.1", "0.4 0.1 2.0 2.3 2.3"),
        ("map=0:2|2:0", "2.1 2.4 0.0 0.3 0.3"),
        ("map=2:0+10|0:0-1", "0.0 0.3 0.10 0.13 0.13"),
        ("map=2:1|2.0:5.5|storage@2:1+1", "0.1 0.4 5.5 1.4 1.4"),
        ("map=uniform@0:7|texture@2.0:2.1", "7.1 0.4 2.1 2.3 2.3"),
        ("flatten", "0.0 0.1 0.2 0.3 0.3"),
        ("flatten,map=0:3", "0.2 0.3 0.0 0.1 0.1"),
        ("flatten,set-stride=100", "0.1 0.4 0.200 0.203 0.203"),
    ],
)
def test_places(options, expected):
    module = laid_out(options)
    sets = numbered(module, spv.Decoration.DescriptorSet)
    bindings = numbered(module, spv.Decoration.Binding)
    assert " ".join(f"{sets[name]}.{bindings[name]}" for name in "abtcd") == expected


def test_it_runs_at_the_new_places():
    total = np.uint32([0])
    resources = {
        0: np.uint32([100]),
        1: total,
        2: np.zeros((1, 3, 4), np.uint8),
        3: np.uint32([20]),
    }
    prepare(laid_out("flatten")).dispatch(1, resources)
    assert total.tolist() == [123]


def test_a_map_that_moves_nothing():
    assert is_left_alone(compiled("comp", SOURCE), f"{PASS}(map=0:0|7:1)")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("map=0.1:0.4", "would both be at 0.4"),
        ("flatten,set-stride=2", "would both be at 0.4"),
        ("map=0:1,strict", "no rule for '[tcd]'"),
        ("map=0:0-2", "binding -1 is out of range"),
        ("map=0:1|0:2", "two rules for 0"),
        ("map=0.1:2", "not '0.1:2'"),
        ("map=buffer@0:1", "not 'buffer'"),
        ("set-stride=8", "goes with flatten"),
    ],
)
def test_layouts_that_will_not_do(options, message):
    with pytest.raises(UsageError, match=message):
        laid_out(options)
