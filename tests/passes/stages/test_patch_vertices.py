"""`lower-patch-vertices`, and through it the places that a host can give a number in."""

import numpy as np
import pytest
from support.ir import parse
from support.lowering import compiled, is_left_alone, lower

import shadir
from shadir.errors import UsageError
from shadir.run import prepare

PASS = "lower-patch-vertices"

PLAIN = "layout(quads) in; layout(location = 0) out int o; void main() { o = gl_PatchVerticesIn; }"
FURNISHED = """
layout(quads) in;
layout(push_constant) uniform Push { vec2 pair; uint size; layout(offset = 32) int add; };
layout(binding = 0) uniform Block { int times; };
layout(binding = 1) uniform sampler2D image;
layout(constant_id = 4) const float scale = 1;
layout(location = 0) out int o;
void main() { o = int(scale) * gl_PatchVerticesIn * times + add; }"""


def result(source, count, resources=None, push=None, spec=None):
    module = lower(compiled("tese", source), f"{PASS}(count={count})")
    assert "PatchVertices" not in str(module)
    return prepare(module, spec=spec).invoke({}, resources, push=push)["o"].tolist()


def test_a_constant():
    assert result(PLAIN, "5") == [5]


def test_a_specialisation_constant():
    assert result(PLAIN, "spec:9:3") == [3]
    assert result(PLAIN, "spec:9:3", spec={9: 7}) == [7]


def test_new_blocks():
    assert result(PLAIN, "push:4", push=np.int32([0, 6])) == [6]
    assert result(PLAIN, "uniform:2.3+8", {(2, 3): np.int32([0, 0, 7])}) == [7]


@pytest.mark.parametrize(
    ("count", "expected"),
    [("push:8", 2), ("push:12", 3), ("push:36", 9), ("uniform:0.0+4", 20), ("uniform", 30)],
)
def test_blocks_that_the_shader_has(count, expected):
    resources = {0: np.int32([10, 20]), 2: np.int32([30])}
    push = np.arange(10, dtype=np.int32)
    assert result(FURNISHED, count, resources, push) == [expected * 10 + 8]


def test_a_block_that_is_loaded_whole():
    text = """
    capability Shader, Tessellation
    struct $Push [Block] { add: i32 [Offset(0)] }
    %push = var PushConstant $Push
    %size = var Input u32 [BuiltIn(PatchVertices)]
    %o = var Output i32 [Location(0)]
    entry TessellationEvaluation @main (%size, %o) [Quads]
    func @main() {
      %all = load %push
      %add = extract %all, 0
      %n = load %size
      %sum = iadd %add, %n
      store %o, %sum
    }"""
    module = lower(shadir.Module(parse(text)), f"{PASS}(count=push:4)")
    assert prepare(module).invoke(push=np.int32([10, 3]))["o"].tolist() == [13]


@pytest.mark.parametrize(
    ("count", "message"),
    [
        ("0", "at least one vertex"),
        ("1.5", "give a whole number"),
        ("99999999999", "give a whole number"),
        ("push:6", "a multiple of 4"),
        ("push:4", "overlaps member pair"),
        ("uniform:0.1", "'image' is bound there"),
        ("spec:4", "another type"),
    ],
)
def test_places_that_will_not_do(count, message):
    with pytest.raises(UsageError, match=message):
        lower(compiled("tese", FURNISHED), f"{PASS}(count={count})")


def test_a_shader_that_never_asks_gets_no_uniform():
    assert is_left_alone(compiled("tese", "layout(quads) in; void main() {}"), PASS)
