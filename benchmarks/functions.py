"""Shader functions called natively on a million elements, beside the same formulas in NumPy.

    python benchmarks/functions.py [--elements N] [--threads N]

It needs the extra `native`, and glslang. A time is the best of several whole calls, once compiled,
and includes making the result. Both sides take and give `float32`. NumPy uses one thread, and by
default so does shadir. The exit status is 1 if the results disagree.
"""

import argparse
import sys
from functools import partial
from timeit import repeat

import numpy as np

import shadir

SOURCE = """
const float PI = 3.14159265;

float D_GGX(float n_dot_h, float roughness) {
    float a2 = roughness * roughness, d = n_dot_h * n_dot_h * (a2 - 1.0) + 1.0;
    return a2 / (PI * d * d);
}

vec3 F_Schlick(float cosine, vec3 f0) { return f0 + (1.0 - f0) * pow(1.0 - cosine, 5.0); }

float to_srgb(float x) { return x <= 0.0031308 ? 12.92 * x : 1.055 * pow(x, 1.0 / 2.4) - 0.055; }

float luminance(vec3 colour) { return dot(colour, vec3(0.2126, 0.7152, 0.0722)); }
"""


def ggx(n_dot_h: np.ndarray, roughness: np.ndarray) -> np.ndarray:
    a2 = roughness * roughness
    d = n_dot_h * n_dot_h * (a2 - 1) + 1
    return a2 / (np.pi * d * d)


def schlick(cosine: np.ndarray, f0: np.ndarray) -> np.ndarray:
    return f0 + (1 - f0) * ((1 - cosine) ** 5)[:, None]


def to_srgb(x: np.ndarray) -> np.ndarray:
    return np.where(x <= 0.0031308, 12.92 * x, 1.055 * x ** (1 / 2.4) - 0.055)


def luminance(colour: np.ndarray) -> np.ndarray:
    return colour @ np.array([0.2126, 0.7152, 0.0722], np.float32)


# Each function's twin, and the shapes of its parameters.
CASES = {
    "D_GGX": (ggx, [(), ()]),
    "F_Schlick": (schlick, [(), (3,)]),
    "to_srgb": (to_srgb, [()]),
    "luminance": (luminance, [(3,)]),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--elements", type=int, default=1_000_000)
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    library = shadir.load_functions(SOURCE, engine="native", threads=arguments.threads)
    random, agree = np.random.default_rng(0), True
    print(f"{'function':12}{'shadir, ms':>12}{'NumPy, ms':>12}{'speed-up':>10}")
    for name, (twin, shapes) in CASES.items():
        given = [random.uniform(0.1, 0.9, (arguments.elements, *s)).astype("f4") for s in shapes]
        calls = [partial(each, *given) for each in (library[name], twin)]
        agree &= np.allclose(calls[0](), calls[1](), rtol=1e-4)
        ours, theirs = (1000 * min(repeat(call, number=1, repeat=20)) for call in calls)
        print(f"{name:12}{ours:12.2f}{theirs:12.2f}{theirs / ours:10.1f}")
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
