import pytest
from support.ir import check

from shadir.passes import PASSES

MOTION = [PASSES["select-to-branch"], PASSES["sink"]]
HEAD = """
    struct $Flags [Block] { on: u32 [Offset(0)] }
    %flags = var PushConstant $Flags
    %fixed: bool = OpSpecConstantTrue [SpecId(0)]
    func @f(%c: bool, %x: f32, %v: f32x2) -> f32 {
      %p = member %flags, on; %on = load %p; %u = ine %on, 0
"""


def test_selects_on_one_condition_share_a_branch():
    check(
        MOTION,
        HEAD
        + """
      - %a = sin %x; %b = cos %v
      - %first = select %u, %a, %x
      + %first: f32, %second: f32x2 = if %u { %a = sin %x; yield %a, %v }
      + else { %b = cos %v; yield %x, %b }
      - %both: boolx2 = construct %u, %u; %second = select %both, %v, %b
        %scaled = scale %second, %first; %r = length %scaled
        return %r
      }""",
    )


def test_a_select_that_uses_another_is_not_grouped_with_it():
    check(
        MOTION,
        HEAD
        + """
      - %a = atan %x; %first = select %u, %a, %x
      + %first: f32 = if %u { %a = atan %x; yield %a } else { yield %x }
        %sum = fadd %first, 1.0; %second = select %u, %sum, 0.0
        %r = fmul %first, %second
        return %r
      }""",
    )


@pytest.mark.parametrize(
    "body",
    [
        "%a = fadd %x, 1.0; %r = select %u, %a, %x",
        "%a = pow %x, 2.2; %r = select %c, %a, %x",
        "%a = atan %x; %s = select %u, %a, %x; %r = fadd %s, %a",
        "%a = atan %x; %r = select %fixed, %a, %x",
        "%a = atan2 %x, 2.0; %s = select %c, %a, %x; %r = dpdx %s",
    ],
    ids=["cheap", "too cheap to diverge for", "shared", "the driver folds it", "a derivative"],
)
def test_what_stays_a_select(body):
    check(MOTION, HEAD + body + "; return %r }")
