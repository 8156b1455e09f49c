"""A depth pre-pass needs two shaders to compute equal positions, even without `invariant`.

Each pair shares a seeded random position. One of the two also uses its intermediate values, in
ways that would change what is cheapest or what is sensitive to rounding.
"""

import random

import numpy as np
import pytest
from support.regrouping import source_of

import shadir

MATRICES = ["{m} * {n}", "mads({m}, {n})", "rows({n}, {m})", "transpose({m}) * {n}"]
VECTORS = [
    *("{m} * {u}", "{u} * {m}", "mads({m}, {u})", "dots({u}, {m})", "rows({m}, {u})"),
    *("vec4(mat3({m}) * {u}.xyz, 1.0)", "{u} * e * w.x * 0.3", "({u} * 0.1) * 0.7 + {u} * f"),
]
USES = [
    "o += {m} * x + {m} * w + {m} * k + {m} * x.wzyx + {m}[1];",
    "o += inverse({m}) * {u};",
    "p += fract({u} * 43758.5);",
    "p += {u} * e + {u}.x;",
]


def shader_of(seed, is_busy, output):
    dice, body = random.Random(seed), ["o = p = vec4(0); mat4 m0 = a; vec4 u0 = v;"]
    for index in range(1, 3):
        names = {"m": f"m{index - 1}", "n": dice.choice("bcr"), "u": f"u{index - 1}"}
        body.append(f"mat4 m{index} = {dice.choice(MATRICES)};".format(**names))
        names["m"] = f"m{index}"
        first, then = dice.choice(VECTORS[:6]), dice.choice(VECTORS[6:])
        body.append(f"vec4 t{index} = {first};".format(**names))
        body.append(f"vec4 u{index} = {then};".format(u=f"t{index}"))
        uses = [use.format(m=f"m{index}", u=f"t{index}") for use in dice.sample(USES, 2)]
        body += uses * is_busy
    return source_of("\n".join([*body, output]), "frag" if "Depth" in output else "vert")


def result(data, name):
    dice = np.random.default_rng(1)
    inputs = {name: dice.uniform(-1, 1, (16, 4)) for name in range(3)}
    uniforms = {0: dice.uniform(-0.6, 0.6, 72).astype(np.float32)}
    module = shadir.load(data)
    if preshader := module.preshader():
        uniforms[preshader.set, preshader.binding] = preshader(uniforms)
    return shadir.run.prepare(module).invoke(inputs, uniforms)[name].tobytes()


@pytest.mark.parametrize("preshader", [None, (1, 0)])
@pytest.mark.parametrize("seed", range(3))
def test_other_code_does_not_change_a_position(seed, preshader):
    name, value = ("gl_Position", "u2") if seed else ("gl_FragDepth", "u2.z")
    alone, busy = (shader_of(seed, is_busy, f"{name} = {value};") for is_busy in (False, True))
    wanted = result(shadir.optimize(alone, preshader=preshader), name)
    assert wanted != result(alone, name)
    assert result(shadir.optimize(busy, preshader=preshader), name) == wanted


# Only one shader of a pair has what stands between two `@`.
CONTROL_FLOW = {
    "arms that end alike": (
        "vec4 u; if (w.x > 0.0) { u = M * v; @o = u;@ } else { u = M * w; }"
        " gl_Position = transpose(M) * u;",
        None,
    ),
    "arms that share a load": (
        "@o = b * x;@ vec4 u; if (e != 0.0) u = b * v; else u = b * w; gl_Position = a * u;",
        (1, 0),
    ),
    "a loop that is small in one": (
        "mat4 m = a; for (int i = 0; i < 3; i++) { m = m * b; @o = sin(m * o + x) * exp(w);@ }"
        " gl_Position = m * v;",
        None,
    ),
    "a hinted loop that is large in one": (
        "mat4 m = a; [[unroll]] for (int i = 0; i < 6; i++) {"
        f" m = m * b; @{'o = sin(o * w + x);' * 16}@ }} gl_Position = m * v;",
        None,
    ),
}


@pytest.mark.parametrize("name", CONTROL_FLOW)
def test_nor_does_what_it_makes_of_control_flow(name):
    body, preshader = CONTROL_FLOW[name]
    hints = "#extension GL_EXT_control_flow_attributes : require"
    bodies = "".join(body.split("@")[::2]), body.replace("@", "")
    sources = [source_of(f"o = p = vec4(0); {each}", "vert", hints) for each in bodies]
    alone, busy = (shadir.optimize(each, preshader=preshader) for each in sources)
    assert result(alone, "gl_Position") == result(busy, "gl_Position")
