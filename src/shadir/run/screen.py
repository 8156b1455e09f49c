"""The fragments of one triangle that covers the screen."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from shadir.analysis.interface import Interface
from shadir.analysis.ports import is_interpolated
from shadir.run.inputs import Array, Inputs
from shadir.run.observations import Observations


def fragment_count(width: int, height: int) -> int:
    return -(-width // 2) * -(-height // 2) * 4


def fragment_at(x: int, y: int, width: int) -> int:
    return (y // 2 * -(-width // 2) + x // 2) * 4 + y % 2 * 2 + x % 2


def pixel_of(fragments: Array, width: int) -> tuple[Array, Array]:
    """The x and y of each."""
    row, column = np.divmod(fragments >> 2, -(-width // 2))
    return 2 * column + (fragments & 1), 2 * row + (fragments >> 1 & 1)


def tile_order(width: int, height: int, subgroup_size: int) -> Array:
    """The fragments in an order in which each subgroup covers a tile, as it does on a GPU.

    A tile is square, or twice as wide as high. The quads that fill no tile come last.
    """
    quads = max(subgroup_size // 4, 1)
    down = 1 << (quads.bit_length() - 1) // 2
    across, columns, rows = quads // down, -(-width // 2), -(-height // 2)
    row, column = np.divmod(np.arange(rows * columns), columns)
    is_left_over = (row >= rows - rows % down) | (column >= columns - columns % across)
    order = np.lexsort((column // across, row // down, is_left_over))
    return (order[:, None] * 4 + np.arange(4)).ravel()


def with_fragments(
    run: Callable[[Inputs], Observations], interface: Interface, inputs: Inputs
) -> Observations:
    """Run an engine that knows nothing of screens."""
    if inputs.screen is None:
        return run(inputs)
    width, height = inputs.screen
    rows, columns = -(-height // 2), -(-width // 2)
    seen = run(with_screen_inputs(interface, inputs))

    def pixels(fragments: Array) -> Array:
        rest = fragments.shape[1:]
        by_row = fragments.reshape(rows, columns, 2, 2, *rest).swapaxes(1, 2)
        return by_row.reshape(2 * rows, 2 * columns, *rest)[:height, :width]

    outputs = {key: output.map(pixels) for key, output in seen.outputs.items()}
    return replace(seen, outputs=outputs, discarded=pixels(seen.discarded))


def with_screen_inputs(interface: Interface, inputs: Inputs) -> Inputs:
    """Fragments go quad by quad. At an odd edge, helpers complete the quads."""
    if inputs.screen is None:
        return inputs
    x, y = pixel_of(np.arange(fragment_count(*inputs.screen), dtype=np.int32), inputs.screen[0])
    return replace(inputs, stage=_inputs(interface, x, y, *inputs.screen) | inputs.stage)


def _inputs(interface: Interface, x: Array, y: Array, width: int, height: int) -> dict[str, Array]:
    """Each float scalar or vector at a location gets (u, v, 0, 1), from 0 at the top left."""
    centres = np.zeros((len(x), 4), np.float32)
    centres[:, 0], centres[:, 1], centres[:, 3] = x + 0.5, y + 0.5, 1
    across = centres / np.array([width, height, 1, 1], np.float32)
    stage: dict[str, Array] = {"FragCoord": centres}
    stage["HelperInvocation"] = (x >= width) | (y >= height)
    for key, port in interface.inputs.items():
        if is_interpolated(port):
            stage[key] = across[:, : port.shape[0]] if port.shape else across[:, 0]
    return stage
