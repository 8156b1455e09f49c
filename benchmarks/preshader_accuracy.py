"""How a preshader changes the rounding error of float arithmetic, measured against doubles.

    python benchmarks/preshader_accuracy.py [--count N]

The scenes and the measure are those of accuracy.py. Each scene is one draw of 64 vertices.
"""

import argparse
import sys

import numpy as np
from accuracy import DISTANCES, MOST_GROWTH, scenes

import shadir

SHADER = """#version 460
layout(local_size_x = 64) in;
layout(binding = 0) uniform Scene {{ mat4 P, V, M; vec4 unused[2], eye, normal, a, b, c, s; }};
layout(binding = 1) buffer Vertices {{ vec4 vertices[]; }};
void main() {{
  vec4 v = vertices[gl_LocalInvocationIndex];
  vertices[gl_LocalInvocationIndex] = {};
}}
"""
# Each is GLSL, and Python once `*` of matrices is `@`. The flag says that `v` is in world space.
CASES = [
    ("P * V * M * v", False),
    ("P * (V * (M * v))", False),
    ("P * (V * M) * v", False),
    ("V * (M * v)", False),
    ("P * (V * v)", True),
    ("(v - eye) * a / b * c", True),
]


def in_doubles(text, scene, vertices):
    rows = scene.astype(np.float64)
    names = {name: rows[4 * n : 4 * n + 4].T for n, name in enumerate("PVM")}
    names |= {name: rows[14 + n, :, None] for n, name in enumerate(["eye", "normal", *"abcs"])}
    formula = text.replace("*", "@") if "V" in text else text
    return eval(formula, names | {"v": vertices.astype(np.float64).T}).T


def mean_errors(text, is_in_world, distance, count):
    """Of the source, and of the module with a preshader."""
    source = shadir.load(SHADER.format(text), stage="comp")
    split = shadir.load(shadir.optimize(source.to_spirv(), preshader=(1, 0)))
    programs, preshader = [shadir.run.prepare(each) for each in (source, split)], split.preshader()
    dice, errors = np.random.default_rng(1), []
    for scene in scenes(count, distance):
        local = np.hstack([dice.uniform(-1, 1, (64, 3)), np.ones((64, 1))])
        vertices = (local @ scene[8:12] if is_in_world else local).astype(np.float32)
        exact, results = in_doubles(text, scene, vertices), [vertices.copy(), vertices.copy()]
        block = preshader({0: scene})
        for program, result in zip(programs, results, strict=True):
            program.dispatch(1, {0: scene, 1: result, (1, 0): block})
        errors.append(np.linalg.norm(results - exact, axis=2) / np.linalg.norm(exact, axis=1))
    return np.mean(errors, axis=(0, 2))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=200, help="scenes")
    count, worst = parser.parse_args().count, 0.0
    print(f"{'':30}{'mean error':>12}{'preshader':>12}{'ratio':>7}")
    for text, is_in_world in CASES:
        for where, distance in DISTANCES.items():
            before, after = mean_errors(text, is_in_world, distance, count)
            worst = max(worst, after / before)
            print(f"{text:24}{where:6}{before:12.2e}{after:12.2e}{after / before:7.2f}")
    return int(worst > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
