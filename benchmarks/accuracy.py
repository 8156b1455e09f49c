"""How -O changes the rounding error of float arithmetic, measured against doubles.

    python benchmarks/accuracy.py [--count N] [--engine vulkan]

Each expression runs on the same inputs three times: in doubles, as written, and after -O. The error
of a result is its distance from the one in doubles, relative to that one's length. Each runs once
near the origin, and once with the object and the camera 10 km from it.
The exit status is 1 if a mean error grows by more than half.
"""

import argparse
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import shadir

MOST_GROWTH = 1.5
DISTANCES = {"near": 0.0, "far": 1e4}

SHADER = """#version 460
{types}
layout(local_size_x = 64) in;
layout(binding = 0, std430) readonly buffer In {{ vec4 given[]; }};
layout(binding = 1, std430) writeonly buffer Out {{ V results[]; }};
V vector(uint i) {{ return V(given[gl_GlobalInvocationID.x * {stride} + i]); }}
M4 matrix(uint i) {{ return M4(vector(i), vector(i + 1), vector(i + 2), vector(i + 3)); }}
void main() {{
  M4 P = matrix(0), View = matrix(4), Model = matrix(8);
  V local = vector(12), world = vector(13), eye = vector(14), normal = vector(15);
  V a = vector(16), b = vector(17), c = vector(18), s = vector(19);
  results[gl_GlobalInvocationID.x] = V({result});
}}"""
STRIDE = 29
TYPES = "#define V {0}vec4\n#define M3 {0}mat3\n#define M4 {0}mat4"
TO_XYZ = "M3(0.4124, 0.2126, 0.0193, 0.3576, 0.7152, 0.1192, 0.1805, 0.0722, 0.9505)"
TO_REC2020 = "M3(1.7167, -0.6667, 0.0176, -0.3557, 1.6165, -0.0428, -0.2534, 0.0158, 0.9421)"
WEIGHTS = np.random.default_rng(1).normal(size=(9, 16)).round(4).tolist()
TAPS = " + ".join(f"M4{tuple(each)} * vector({20 + i})" for i, each in enumerate(WEIGHTS))


@dataclass
class Case:
    name: str
    result: str


CASES = [
    Case("projection, view and model", "P * View * Model * local"),
    Case("view and model", "View * Model * local"),
    Case("projection and view of a world position", "P * View * world"),
    Case("a normal by mat3(view * model)", "M3(View * Model) * normal.xyz, 0"),
    Case("two constant matrices", f"{TO_REC2020} * ({TO_XYZ} * a.xyz), 0"),
    Case("a sum of nine matrix products", TAPS),
    Case("scalars before a vector", "(world - eye) * s.x / s.y * s.z"),
    Case("a dot of a normalised vector", "dot(normalize(eye.xyz - world.xyz), normal.xyz) * a"),
    Case("a constant into a sum", "(a * 0.27 + b * 0.12 + c * 0.61) * 0.53"),
    Case("a constant into a difference", "(world * 0.3 - eye * 0.3) * 0.7"),
    Case("a common factor", "a * b * s.x + c * normal * s.x + b * c * s.x"),
    Case("a common factor of a difference", "world * a * s.x - eye * a * s.x"),
    Case("like terms", "world * 0.3 - eye + world * 0.7"),
    Case("a common factor of a mix", "mix(world, world * s.x, s.y)"),
    Case("a shared pair of factors", "a.x * s.x * s.y, b.y * s.x * s.y, c.z * s.x * s.y, 0"),
]


def rigid(dice, origins):
    """Random rotations with these translations, as lists of columns."""
    matrices = np.tile(np.eye(4), (len(origins), 1, 1))
    matrices[:, :3, :3] = np.linalg.qr(dice.normal(size=(len(origins), 3, 3)))[0]
    matrices[:, 3, :3] = origins
    return matrices


def unit_vectors(dice, count):
    vectors = dice.normal(size=(count, 3))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def scenes(count, distance):
    """For each invocation, a camera that is 5 m from an object of 1 m, and some colours."""
    dice = np.random.default_rng(1)
    place = unit_vectors(dice, count) * distance + dice.uniform(-2, 2, (count, 3))
    eye = place + unit_vectors(dice, count) * 5
    model, view = rigid(dice, place), np.linalg.inv(rigid(dice, eye))
    projection = [[1.36, 0, 0, 0], [0, 2.41, 0, 0], [0, 0, -1.0001, -1], [0, 0, -0.1, 0]]
    ones = np.ones((count, 1))
    local = np.hstack([dice.uniform(-1, 1, (count, 3)), ones])
    world = np.einsum("ncr,nc->nr", model, local)
    vectors = [
        local,
        world,
        np.hstack([eye, ones]),
        np.hstack([unit_vectors(dice, count), 0 * ones]),
    ]
    parts = [np.tile(projection, (count, 1, 1)), view, model]
    parts += [np.stack(vectors, axis=1), dice.uniform(0.05, 1, (count, STRIDE - 16, 4))]
    return np.concatenate(parts, axis=1).astype(np.float32)


def compiled(case, prefix):
    text = SHADER.format(types=TYPES.format(prefix), stride=STRIDE, result=case.result)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "case.comp"
        path.write_text(text)
        return shadir.load(path).to_spirv()


def results(module, inputs, dtype, engine):
    output = np.zeros((len(inputs), 4), dtype)
    program = shadir.run.prepare(shadir.load(module), engine=engine)
    program.dispatch((len(inputs) // 64, 1, 1), {0: inputs, 1: output})
    return output.astype(np.float64)


def errors(case, count, engine="interpreter"):
    """By distance, the relative errors of the source and of the optimised module."""
    doubles, source = compiled(case, "d"), compiled(case, "")
    modules = source, shadir.optimize(source)
    found = {}
    for name, distance in DISTANCES.items():
        inputs = scenes(count, distance)
        exact = results(doubles, inputs, np.float64, "interpreter")
        gaps = [results(each, inputs, np.float32, engine) - exact for each in modules]
        found[name] = [np.linalg.norm(gap, axis=1) / np.linalg.norm(exact, axis=1) for gap in gaps]
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=16384, help="inputs, in multiples of 64")
    parser.add_argument("--engine", default="interpreter", choices=["interpreter", "vulkan"])
    arguments = parser.parse_args()
    print(f"{'':40}{'':6}{'mean error':>12}{'after -O':>12}{'ratio':>7}{'at 99%':>8}")
    worst = 0.0
    for case in CASES:
        for where, (before, after) in errors(case, arguments.count, arguments.engine).items():
            ratio = after.mean() / before.mean()
            tail = np.quantile(after, 0.99) / np.quantile(before, 0.99)
            worst = max(worst, ratio)
            means = f"{before.mean():12.2e}{after.mean():12.2e}"
            print(f"{case.name:40}{where:6}{means}{ratio:7.2f}{tail:8.2f}")
    return int(worst > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
