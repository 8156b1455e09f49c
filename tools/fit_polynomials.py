"""Fit the polynomials of `lower-math`, and write them to its `coefficients.py`.

    python tools/fit_polynomials.py

Each fit makes the largest relative error small, by Lawson's method: least squares, with weights
that grow where the error is large. Coefficients are rounded one by one, and the rest fitted anew.
"""

import math
from fractions import Fraction
from pathlib import Path

import numpy as np

TARGET = Path(__file__).parents[1] / "src/shadir/passes/backend/math/coefficients.py"
POINTS, ROUNDS = 2000, 200
# A float has 24 bits and a double 53, of which one is kept for a carry.
PIECE_BITS, PIECES = 28, 6


def log2p1(x):
    return np.log1p(x) / math.log(2)


AROUND_ONE = (math.sqrt(0.5) - 1, math.sqrt(2) - 1)
# Name, meaning, function, interval, the powers with a coefficient of 1, those to fit, and the type.
FITS = [
    ("EXP2", "2**x", np.exp2, (0, 1), [0], range(1, 6), np.float32),
    ("EXPM1", "exp(x) - 1", np.expm1, (-0.35, 0.35), [1], range(2, 7), np.float32),
    ("LOG2", "log2(1 + x)", log2p1, AROUND_ONE, [], range(1, 9), np.float32),
    ("LOG1P", "log(1 + x)", np.log1p, AROUND_ONE, [1], range(2, 10), np.float32),
    ("WIDE_LOG2", "log2(1 + x)", log2p1, AROUND_ONE, [], range(1, 13), np.float64),
    ("SINE", "sin(x)", np.sin, (0, 1.572), [1], range(3, 10, 2), np.float32),
    ("ARCSINE", "asin(x)", np.arcsin, (0, 0.5), [1], range(3, 12, 2), np.float32),
    ("ARCTANGENT", "atan(x)", np.arctan, (0, 1), [1], range(3, 18, 2), np.float32),
]


def minimax(columns, target):
    weights = np.ones(len(target))
    for _ in range(ROUNDS):
        root = np.sqrt(weights)
        solution = np.linalg.lstsq(columns * root[:, None], target * root, rcond=None)[0]
        weights = weights * np.abs(columns @ solution - target) + 1e-30
        weights /= weights.max()
    return solution


def fit(function, interval, given, powers, dtype):
    """The coefficients, and the largest relative error."""
    low, high = interval
    x = low + (high - low) * (1 - np.cos(np.pi * (np.arange(POINTS) + 0.5) / POINTS)) / 2
    exact = function(x)
    columns = np.stack([x**power / exact for power in powers], 1)
    missing = 1 - sum(x**power for power in given) / exact
    found = []
    for index in range(len(powers)):
        found.append(float(dtype(minimax(columns[:, index:], missing)[0])))
        missing = missing - found[-1] * columns[:, index]
    return found, np.abs(missing).max()


def pieces_of_a_turn():
    """1/2π as a sum of short doubles, with π by Machin's formula."""

    def arccotangent(n):
        return sum(Fraction((-1) ** k, (2 * k + 1) * n ** (2 * k + 1)) for k in range(100))

    rest, pieces = 1 / (32 * arccotangent(5) - 8 * arccotangent(239)), []
    for index in range(1, PIECES):
        unit = Fraction(1, 2 ** (2 + PIECE_BITS * index))
        pieces.append(rest // unit * unit)
        rest -= pieces[-1]
    return [float(piece) for piece in [*pieces, rest]]


def table(name, comment, numbers):
    return f"\n# {comment}\n{name}: Final = (\n" + "".join(f"    {n!r},\n" for n in numbers) + ")\n"


def main():
    text = '"""Written by tools/fit_polynomials.py. Errors are relative."""\n\n'
    text += "from typing import Final\n"
    for name, meaning, function, interval, given, powers, dtype in FITS:
        found, error = fit(function, interval, given, powers, dtype)
        if given == [0]:
            found, given, powers = [1.0, *found], [], [0, *powers]
        terms = f"the powers {powers[0]}, {powers[1]}, ... {powers[-1]}"
        where = f"on [{interval[0]:.3g}, {interval[1]:.3g}]"
        text += table(
            name,
            f"{meaning} {where} is {'x plus ' * len(given)}{terms}, within {error:.1e}.",
            found,
        )
    text += table("TURNS_IN_A_RADIAN", "These add up to 1/2π.", pieces_of_a_turn())
    TARGET.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
