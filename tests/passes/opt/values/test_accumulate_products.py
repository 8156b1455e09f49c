import pytest
from support.regrouping import assert_proved, before_and_after, is_left_alone

import shadir


def test_nine_products_become_three_chains():
    vectors = ["v", "w", "x", "k", "v.wzyx", "w.wzyx", "x.wzyx"]
    body = f"o = x.yxzw * M + {' + '.join(f'M * {each}' for each in vectors)} + k.wzyx * M;"
    before, after = before_and_after(body, "accumulate-products")
    assert_proved(before, after)
    assert str(shadir.load(after)).count("_times_") == 3


@pytest.mark.parametrize(
    "body",
    [
        "o = a * v + b * w;",
        "o = x + M * v;",
        "vec4 t = M * w; o = M * v + t; p = t;",
        "precise vec4 t = M * v + M * w; o = t;",
        "o = floor(M * v + M * w);",
        "gl_FragDepth = (M * v + M * w).z;",
    ],
)
def test_what_must_stay(body):
    assert is_left_alone(body, "accumulate-products")
