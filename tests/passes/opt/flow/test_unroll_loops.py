import pytest
from support.ir import normalised, parse

from shadir.formats.text.printer import print_shader
from shadir.ir import ops
from shadir.passes import PASSES
from shadir.passes.manager.registry import GROUPS
from shadir.passes.manager.runner import Pipeline
from shadir.passes.manager.steps import Step


def counted(iterations, body="store %out, %i", hint=""):
    return f"""
        %out = var Output i32
        func @f(%c: bool, %n: i32) {{
          loop (%i: i32 = 0) {hint} {{
            %more = slt %i, {iterations}
            break unless %more
            {body}
          }} continuing {{
            %next = iadd %i, 1
            repeat %next
          }}
          store %out, %i
        }}"""


def unrolled(text, policy):
    shader = parse(text)
    Pipeline([Step(PASSES["unroll-loops"], policy=policy), GROUPS["clean-up"]]).run(
        shader, debug=True
    )
    return shader


def loops(shader):
    return [instr for instr in shader.functions[0].instructions() if instr.op is ops.LOOP]


def assert_becomes(shader, body):
    expected = f"%out = var Output i32\n func @f(%c: bool, %n: i32) {{ {body} }}"
    assert normalised(print_shader(shader)) == normalised(expected)


@pytest.mark.parametrize("policy", ["size", "speed"])
@pytest.mark.parametrize(
    "text",
    [
        counted("%n", hint="[control(Unroll)]"),
        counted(2, hint="[control(DontUnroll)]"),
        counted(30),
        counted(100_000, hint="[control(Unroll)]"),
    ],
)
def test_a_loop_that_is_unbounded_forbidden_or_long_stays(text, policy):
    assert len(loops(unrolled(text, policy))) == 1


@pytest.mark.parametrize("iterations", [0, 1, 3])
def test_a_short_loop_is_laid_out_with_its_induction_variable_after_it(iterations):
    stores = "\n".join(f"store %out, {n}" for n in range(iterations + 1))
    assert_becomes(unrolled(counted(iterations), "size"), stores)


def test_the_hint_is_obeyed_for_speed_and_left_to_the_driver_for_size():
    text = counted(40, hint="[control(Unroll)]")
    assert not loops(unrolled(text, "speed"))
    assert [loop.control for loop in loops(unrolled(text, "size"))] == [1]


def test_other_breaks_still_leave():
    text = counted(2, "store %out, %i\n break if %c", "[control(Unroll)]")
    assert_becomes(
        unrolled(text, "speed"),
        """
        store %out, 0
        %last: i32 = if %c { yield 0 } else {
          store %out, 1
          %inner: i32 = if %c { yield 1 } else { yield 2 }
          yield %inner
        }
        store %out, %last""",
    )


def test_a_continue_skips_the_rest_of_its_own_iteration():
    text = counted(2, "continue if %c\n store %out, %i", "[control(Unroll)]")
    assert_becomes(
        unrolled(text, "speed"),
        """
        if %c { } else { store %out, 0 }
        if %c { } else { store %out, 1 }
        store %out, 2""",
    )
