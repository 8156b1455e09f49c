"""The inputs that the search can set, and how a candidate's values become those of a run."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, Final, NamedTuple

import numpy as np

from shadir.run.inputs import Array

Binding = tuple[int, int]


class KnobKind(Enum):
    SPEC = auto()  # Its key is the constant's id.
    SCALAR = auto()  # At a fixed place in a block: the binding, then the offset.
    RANGE = auto()  # Which of `RANGES` the other integers are in: the binding, then a field.
    SALT = auto()  # Which integers those are, for a whole binding.
    GROUPS = auto()  # Along an axis.
    SUBGROUP_SIZE = auto()


class Knob(NamedTuple):
    kind: KnobKind
    key: tuple[int, ...] = ()
    dtype: np.dtype[Any] = np.dtype(np.uint32)


# The least integer, and how many there are. First any bits; last the bits of floats near 1, as an
# exponent byte, a bfloat16, a half and a float.
RANGES: Final = np.array(
    [
        (0, 1 << 32),
        *[(0, count) for count in (2, 3, 4, 8, 16, 64, 128, 256, 1024)],
        *[(1, 4), (16, 256)],
        *[(122, 8), (0x3E00, 0x200), (0x3400, 0x800), (0x3E000000, 0x2000000)],
    ],
    np.uint64,
)
# The ranges that suit packed data, and those that suit counts and indices.
ANY_BITS, SMALL_RANGES = (0,), (1, 2, 3, 4)


def as_type(numbers: Array, dtype: np.dtype[Any]) -> Array:
    """The values of a knob, which are held as doubles. Integers wrap."""
    with np.errstate(all="ignore"):
        return (numbers if dtype.kind == "f" else numbers.astype(np.int64)).astype(dtype)


@dataclass
class Plan:
    """The values for one run. What it leaves out is drawn at random."""

    values: dict[Knob, float] = field(default_factory=dict)
    # The bytes that each buffer with a runtime array needs.
    sizes: dict[Binding, int] = field(default_factory=dict)
    # About how many steps the run takes.
    steps: int = 0

    def number(self, kind: KnobKind, *key: int) -> int | None:
        value = self.values.get(Knob(kind, key))
        return None if value is None else int(value)

    def groups(self) -> tuple[int, int, int] | None:
        x, y, z = (self.number(KnobKind.GROUPS, axis) for axis in range(3))
        return (x, y, z) if x and y and z else None

    def spec(self) -> dict[int, int]:
        return {
            knob.key[0]: int.from_bytes(data.tobytes(), "little")
            for knob, data in self._bytes(KnobKind.SPEC)
        }

    def write_scalars(self, binding: Binding, block: Array) -> None:
        for knob, data in self._bytes(KnobKind.SCALAR):
            if knob.key[:2] == binding and knob.key[2] + len(data) <= len(block):
                block[knob.key[2] :][: len(data)] = data

    def _bytes(self, kind: KnobKind) -> list[tuple[Knob, Array]]:
        return [
            (knob, as_type(np.array([value]), knob.dtype).view(np.uint8))
            for knob, value in self.values.items()
            if knob.kind is kind
        ]
