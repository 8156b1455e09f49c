"""Costs as colours, which grow steadily lighter so that they read in grey too."""

from __future__ import annotations

from typing import Final

import numpy as np

from shadir.run.inputs import Array

# Black, through purple, red and orange, to a pale yellow.
_STOPS: Final = ((0, 0, 0), (70, 15, 120), (190, 45, 90), (250, 140, 30), (255, 250, 190))
# 256 rows of red, green, blue and alpha.
PALETTE: Final[Array] = np.column_stack(
    [
        *(
            np.interp(range(256), np.linspace(0, 255, len(_STOPS)), c)
            for c in zip(*_STOPS, strict=True)
        ),
        np.full(256, 255),
    ]
).astype(np.uint8)


def as_plane(costs: Array) -> Array | None:
    """Those of a draw, or of a dispatch that is one layer deep, indexed [y, x]."""
    if costs.ndim == 3 and len(costs) == 1:
        costs = costs[0]
    return costs if costs.ndim == 2 else None


def colours(costs: Array, highest: float) -> Array:
    """The scale starts at zero, so that a small difference looks small."""
    texels: Array = PALETTE[np.rint(costs * (255 / (highest or 1))).astype(np.uint8)]
    return texels
