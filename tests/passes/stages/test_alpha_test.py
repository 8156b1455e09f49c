import numpy as np
import pytest
from support.lowering import compiled, is_left_alone, lower

from shadir.errors import UsageError
from shadir.run import prepare

PASS = "lower-alpha-test"
ALPHAS = [0.25, 0.5, 0.75, np.nan]
# In the order of VkCompareOp: which of those alphas pass against 0.5.
PASSING = {
    "never": [0, 0, 0, 0],
    "less": [1, 0, 0, 0],
    "equal": [0, 1, 0, 0],
    "less-equal": [1, 1, 0, 0],
    "greater": [0, 0, 1, 0],
    "not-equal": [1, 0, 1, 1],
    "greater-equal": [0, 1, 1, 0],
    "always": [1, 1, 1, 1],
}


def fragment(outputs, body):
    return compiled("frag", f"layout(location = 0) in float a; {outputs} void main() {{ {body} }}")


def color():
    body = "o = vec4(9); if (a < 0.4) { o.a = a; return; } o = vec4(0, 0, 0, a);"
    return fragment("layout(location = 0) out vec4 o;", body)


def passing(module, **spec):
    return (~prepare(module, spec=spec).invoke({"a": ALPHAS}).discarded).tolist()


@pytest.mark.parametrize("compare", list(PASSING)[:-1])
def test_each_comparison(compare):
    assert passing(lower(color(), f"{PASS}(compare={compare},reference=0.5)")) == PASSING[compare]


def test_the_host_may_choose_the_comparison():
    module = lower(color(), f"{PASS}(compare=spec:1,reference=0.5)")
    assert [passing(module, alpha_compare=n) for n in range(8)] == list(PASSING.values())


@pytest.mark.parametrize(
    ("outputs", "body", "expected"),
    [
        ("layout(location = 0) out vec4 o[2];", "o[0] = vec4(1); o[1] = vec4(a);", "greater"),
        (
            "layout(location = 1) out vec3 c; layout(location = 1, component = 3) out float o;",
            "c = vec3(0); o = a;",
            "greater",
        ),
        ("layout(location = 1) out vec3 o;", "o = vec3(a);", "always"),
    ],
)
def test_where_the_alpha_is(outputs, body, expected):
    module = lower(fragment(outputs, body), f"{PASS}(reference=0.5,location=1)")
    assert passing(module) == PASSING[expected]


def test_the_second_source_of_a_blend_is_not_tested():
    outputs = "layout(location = 0, index = 1) out vec4 b; layout(location = 0) out vec4 o;"
    module = lower(fragment(outputs, "b = vec4(1); o = vec4(a);"), f"{PASS}(reference=0.5)")
    assert passing(module) == PASSING["greater"]


def test_what_is_not_tested():
    assert is_left_alone(color(), f"{PASS}(compare=always)")
    assert is_left_alone(color(), f"{PASS}(location=1)")
    assert is_left_alone(fragment("layout(location = 0) out ivec4 o;", "o = ivec4(0);"), PASS)
    with pytest.raises(UsageError, match=r"one of never, less, .* not 'more'"):
        lower(color(), f"{PASS}(compare=more)")
