"""The fragments of one triangle that covers the screen."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from shadir.analysis.interface import Interface
from shadir.analysis.ports import is_interpolated
from shadir.run.inputs import Array, Inputs
from shadir.run.observations import Observations, Observed


def fragment_count(width: int, height: int) -> int:
    return -(-width // 2) * -(-height // 2) * 4


def with_fragments(
    run: Callable[[Inputs], Observations], interface: Interface, inputs: Inputs
) -> Observations:
    """Run an engine that knows nothing of screens."""
    if inputs.screen is None:
        return run(inputs)
    screen = Screen(*inputs.screen)
    return screen.arrange(run(replace(inputs, stage=screen.inputs(interface) | inputs.stage)))


class Screen:
    """Fragments go quad by quad. At an odd edge, helpers complete the quads."""

    def __init__(self, width: int, height: int) -> None:
        self._width, self._height = width, height
        self._quads = -(-height // 2), -(-width // 2)
        row, column, down, across = np.indices((*self._quads, 2, 2), np.int32).reshape(4, -1)
        self._x, self._y = 2 * column + across, 2 * row + down
        self.fragments = len(self._x)

    def inputs(self, interface: Interface) -> dict[str, Array]:
        """Each float scalar or vector at a location gets (u, v, 0, 1), from 0 at the top left."""
        zero = np.zeros(self.fragments)
        centres = np.stack([self._x + 0.5, self._y + 0.5, zero, zero + 1], 1)
        across = (centres / (self._width, self._height, 1, 1)).astype(np.float32)
        stage = {
            "FragCoord": centres.astype(np.float32),
            "HelperInvocation": (self._x >= self._width) | (self._y >= self._height),
        }
        for key, port in interface.inputs.items():
            if is_interpolated(port):
                stage[key] = across[:, : port.shape[0]] if port.shape else across[:, 0]
        return stage

    def arrange(self, seen: Observations) -> Observations:
        """The same, with rows and columns of pixels in place of fragments."""
        outputs = {
            key: Observed(self._pixels(output.values), self._pixels(output.undefined))
            for key, output in seen.outputs.items()
        }
        return replace(seen, outputs=outputs, discarded=self._pixels(seen.discarded))

    def _pixels(self, fragments: Array) -> Array:
        (rows, columns), rest = self._quads, fragments.shape[1:]
        by_row = fragments.reshape(rows, columns, 2, 2, *rest).swapaxes(1, 2)
        return by_row.reshape(2 * rows, 2 * columns, *rest)[: self._height, : self._width]
