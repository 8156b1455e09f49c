"""How often values change."""

import pytest
from support.ir import parse

from shadir.analysis.uniformity import CONSTANT, PER_DRAW, PER_SUBGROUP, VARYING, Uniformity
from shadir.ir.control import joins_of

TEXT = """
    struct $Block [Block] { scale: f32 [Offset(0)]; table: array<f32, 4, stride 16> [Offset(16)] }
    struct $Data [BufferBlock] { items: array<f32, stride 4> [Offset(0)] }
    %count: i32 = OpSpecConstant #4 [SpecId(0)]
    %block = var Uniform $Block [DescriptorSet(0), Binding(0)]
    %data = var Uniform $Data [DescriptorSet(0), Binding(1)]
    %x = var Input f32 [Location(0)]
    func @main() {
      %steady = var f32; %mixed = var f32
      %twice = iadd %count, %count
      %p = member %block, scale; %scale = load %p
      %root = sqrt %scale
      %length: u32 = array_length %data, 0
      %items = member %data, items; %first = element %items, 0; %writable = load %first
      %own = load %x
      %sum = fadd %root, %own
      %table = member %block, table
      %index: i32 = f2s %own; %q = element %table, %index; %indexed = load %q
      %dark = flt %scale, 0.0; %left = flt %own, 0.0
      %by_uniform: f32 = if %dark { yield 1.0 } else { yield %root }
      %by_varying: f32 = if %left { yield 1.0 } else { yield %root }
      store %steady, %root; %kept = load %steady
      loop (%i: i32 = 0, %total: f32 = 0.0) {
        %end = sge %i, %count; break if %end
        %early = fmul %total, 2.0
        %spoilt = load %mixed
        %more = fadd %early, %own
        store %mixed, %own
      } continuing { %next = iadd %i, 1; repeat %next, %more }
    }"""


@pytest.mark.parametrize(
    ("level", "names"),
    [
        (CONSTANT, "twice"),
        (PER_DRAW, "by_uniform scale root dark length"),
        (PER_SUBGROUP, "writable kept i end"),
        (VARYING, "own sum indexed by_varying total early spoilt"),
    ],
)
def test_levels(level, names):
    [function] = parse(TEXT).functions
    params = [p for each in function.constructs() for join in joins_of(each) for p in join.params]
    values = function.instructions() + params
    for order in (values, values[::-1]):
        uniformity = Uniformity()
        levels = {value.name: uniformity.level(value) for value in order}
        assert {name: levels[name] for name in names.split()} == dict.fromkeys(names.split(), level)
