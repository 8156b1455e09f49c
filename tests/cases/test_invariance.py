"""Two shaders that compute an invariant output by one expression must get one code for it.

Each pair shares a seeded random computation. One of the two also uses every intermediate value,
calls the same function again, and does other work inside the same branches and loops.
"""

import random
import re

import pytest
from support.cases import compiled, optimised_text
from support.judges import disassemble

import shadir

TEMPLATE = """
layout(binding = 0) uniform U {{ mat4 m; vec4 a; float s; }} u;
layout(push_constant) uniform P {{ vec4 a; float s; }} p;
layout(location = 0) in vec4 position;
layout(location = 0) out vec4 other;
invariant gl_Position;
struct Pair {{ vec4 v; float s; }};
vec4 bend(vec4 v, float k) {{ return v * k + vec4(sqrt(k) * 3.0) * (v.yzwx - k * 0.1); }}
void main() {{
  vec4 v0 = position, v1 = p.a, spare = vec4(0);
  float s0 = u.s, s1 = p.s;
  {body}
  gl_Position = {result};
  other = spare;
}}"""
VECTORS = [
    *("{v} + {w}", "{v} - -{w}", "-{v} * -{w}", "-({v} * 2.0)", "{v} * vec4({s})", "u.m * {v}"),
    *("vec4({s}) + vec4({t})", "vec4({v}.x * {w}.x, {v}.y * {w}.y, {v}.zw)", "{v} * 1.0"),
    *("vec4({v}.xyz * {w}.xyz + {v}.xyz, 1.0)", "vec4(mat3(u.m) * {v}.xyz, {s})", "bend({v}, 0.3)"),
    *("Pair({v}, {s}).v * u.a.x", "vec4(position.x, position.y, p.a.z, p.a.w)", "bend({v}, {s})"),
    *("transpose(u.m) * {v}", "vec4(({v} * {s}).xy, {w}.xy)", "({v} * 0.1) * 0.7"),
]
SCALARS = ["{s} * {t} + {s}", "({v} + {w}).y", "({s} > 0.5 ? 2.0 : 3.0) * 4.0", "dot({v}, {w})"]
STATEMENTS = [
    "vec4 {n} = {v}; if ({s} > 0.0) {{ {n} = {w} * {t}; {extra} }}",
    "vec4 {n}; if ({s} > 0.0) {{ {n} = {v} * {w}; {extra} }} else {{ {n} = v1 * {w}; }}",
    "vec4 {n} = {v}; for (int i = 0; i < 2; i++) {{ {n} += {w} * float(i); {extra} }}",
]
EXTRA = "spare = sin(spare) * cos(spare + position) + tan(spare) * exp(spare) * log(spare);"


def shader_of(seed, is_busy):
    dice = random.Random(seed)
    vectors, scalars, body = ["v0", "v1"], ["s0", "s1"], []
    for _ in range(12):
        names = {"v": vectors[-1], "w": dice.choice(vectors)}
        names |= {"s": scalars[-1], "t": dice.choice(scalars), "extra": EXTRA * is_busy}
        kind = dice.random()
        listed, letter = (scalars, "s") if kind < 0.25 else (vectors, "v")
        name = f"{letter}{len(listed)}"
        if kind < 0.25:
            body.append(f"float {name} = {dice.choice(SCALARS)};".format(**names))
        elif kind < 0.4:
            body.append(dice.choice(STATEMENTS).format(n=name, **names))
        else:
            body.append(f"vec4 {name} = {dice.choice(VECTORS)};".format(**names))
        listed.append(name)
        if is_busy:
            body.append(f"spare += bend(vec4({name}).wzyx, {name}.x) + position.z * p.a + u.a;")
    text = TEMPLATE.format(body="\n".join(body), result=f"{vectors[-1]} * {scalars[-1]}")
    return compiled(text, "vert")


def position_expression(text):
    """The expression that is stored to the position, as a list of its distinct subexpressions."""
    definitions = dict(re.findall(r"^(%\w+) = (.*)$", text, re.MULTILINE))
    numbers, known = {}, {}

    def number(id):
        words = definitions[id].split()
        if words[0] in ("OpLabel", "OpExtInstImport"):
            return ""
        if words[0] == "OpVariable" or words[0].startswith("OpType"):
            return id
        if id not in known:
            known[id] = "loop"
            spelt = " ".join(number(word) if word[0] == "%" else word for word in words)
            known[id] = f"#{numbers.setdefault(spelt, len(numbers))}"
        return known[id]

    (value,) = [
        value
        for pointer, value in re.findall(r"OpStore (%\w+) (%\w+)", text)
        if definitions[pointer].startswith("OpAccessChain %_ptr_Output")
    ]
    number(value)
    return list(numbers)


@pytest.mark.parametrize("seed", range(8))
def test_other_code_does_not_change_an_invariant_expression(seed):
    alone, busy = shader_of(seed, False), shader_of(seed, True)
    wanted = position_expression(optimised_text(alone, size=False))
    assert len(wanted) > 10
    for data, size in [(alone, True), (busy, False), (busy, True)]:
        assert position_expression(disassemble(shadir.optimize(data, size=size))) == wanted


@pytest.mark.parametrize("output", ["gl_Position", "offset"])
@pytest.mark.parametrize(
    "code",
    [
        "if (s > 0.0) { EXTRA; OUT = v * v; } else { OUT = v + v; }",
        "if (s > 0.0) { OUT = v * v; EXTRA; } else { OUT = v + v; }",
        "OUT = v; if (s > 0.0) { EXTRA; if (v.x > s) OUT = v * v; }",
        "OUT = v; if (s > 0.0) OUT = v * v; EXTRA;",
    ],
)
def test_other_code_does_not_change_the_branches_that_store_an_invariant(code, output):
    def shape(extra):
        data = compiled(
            f"""layout(location = 0) in vec4 v;
            layout(location = 1) in float s;
            layout(location = 0) out vec4 other;
            layout(location = 1) invariant out vec4 offset;
            invariant gl_Position;
            void main() {{ {code.replace("EXTRA", extra).replace("OUT", output)} }}""",
            "vert",
        )
        text = optimised_text(data, size=True)
        return re.findall(r"Op(BranchConditional|Select |Phi|FMul|FAdd|Store(?! %other))", text)

    assert shape("") == shape(f"other = sin({output})")


def test_a_list_of_passes_need_not_ask_for_invariance():
    data = compiled(TEMPLATE.format(body="", result="(v0 * 0.1) * 0.7 + 0.0"), "vert")
    result = shadir.optimize(data, passes="lower-vars-to-ssa,simplify,reassociate")
    spelt = [each.split()[0] for each in position_expression(disassemble(result))]
    assert (spelt.count("OpVectorTimesScalar"), spelt.count("OpFAdd")) == (2, 1)
