from support.ir import check
from support.regrouping import assert_proved, before_and_after

from shadir.passes import PASSES


def test_a_step_and_its_users_are_proved():
    body = "o = mix(v, w, step(e, x)) * (1.0 - step(x.y, f)); precise vec4 t = step(v, w); p = t;"
    before, after = before_and_after(body, "step-to-select")
    assert after != before
    assert_proved(before, after)


def test_an_invariant_step_stays():
    check(
        PASSES["step-to-select"],
        """func @f(%edge: f32, %x: f32) -> f32 {
          %r = step %edge, %x [invariant]
          return %r
        }""",
    )
