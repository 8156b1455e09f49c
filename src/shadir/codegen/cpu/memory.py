"""What loads and stores have in common. One that is out of bounds gives zeros, or is dropped.

A group of accesses is made in the first of these ways that fits its offset:

- uniform: once, as scalars;
- with steps that stay close together: as one run of memory, shuffled to or from the lanes;
- with multiples of one uniform stride, as in a tile of an image: as a run for each line;
- as a row for each lane. Its place is worked out in scalars if the steps are known, or are
  multiples of one uniform stride, and is otherwise taken from a vector of offsets.

If some of it is out of bounds, or the steps were a wrong guess, the code falls back on a gather or
a scatter for each access.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import chain, pairwise
from typing import Final

from shadir.codegen.cpu.addresses import CheckedOffset, Tile
from shadir.codegen.cpu.lanes import LaneWriter
from shadir.codegen.cpu.storage import WIDEST_ACCESS
from shadir.codegen.cpu.target import CpuTarget
from shadir.codegen.llvm.function import Ref
from shadir.codegen.llvm.types import POINTER, LLVMType

ZEROS: Final = Ref(POINTER, "@zeros")
ZEROS_TEXT: Final = f"@zeros = private constant [{WIDEST_ACCESS} x i8] zeroinitializer, align 64"
# A run may hold this many times what the lanes want of it, and this many vectors.
_SPARSEST: Final = 4
_LONGEST: Final = 16
# Without a shuffle of any two vectors, rows do better than a longer run.
_LONGEST_WITH_FEW_SHUFFLES: Final = 2


class Run:
    """Which element of a run of memory each lane of each component is."""

    def __init__(self, steps: tuple[int, ...], type: LLVMType, components: int) -> None:
        lowest, lanes = min(steps), len(steps)
        places = [(step - lowest) // type.size for step in steps]
        self.places = [[place + index for place in places] for index in range(components)]
        self.used = max(places) + components
        self.length = (
            1 << (self.used - 1).bit_length()
            if self.used < lanes
            else -(-self.used // lanes) * lanes
        )
        self.is_aligned = not any(step % type.size for step in steps)
        self._type, self._lanes = type, lanes

    def pays(self, target: CpuTarget) -> bool:
        vectors = min(_SPARSEST * len(self.places), _LONGEST)
        if not target.has_mask_registers:
            vectors = _LONGEST_WITH_FEW_SHUFFLES * max(4 // self._type.size, 1)
        return self.is_aligned and self.length <= self._lanes * vectors


def dense_tile(tile: Tile, type: LLVMType, components: int) -> list[list[int]] | None:
    """As `Run.places`, in a tile's lines end to end, if the lanes cover each element just once."""
    run = Run(tile.columns, type, components)
    places = [
        [line * run.used + place for line, place in zip(tile.lines, component, strict=True)]
        for component in run.places
    ]
    covers = sorted(chain(*places)) == list(range(len(tile.starts) * run.used))
    return places if covers and run.is_aligned and run.used > components else None


def pitch_of(steps: tuple[int, ...]) -> int:
    """The least distance between two lanes that are not in the same place."""
    ordered = sorted(set(steps))
    return min(after - before for before, after in pairwise(ordered))


def either_way(
    code: LaneWriter, condition: Ref, usual: Callable[[], list[Ref]], rare: Callable[[], list[Ref]]
) -> list[Ref]:
    if condition.number is not None:
        return usual() if condition.number else rare()
    labels = [code.new_label(hint) for hint in ("together", "apart", "met")]
    code.branch(condition, labels[0], labels[1], likely=True)

    def take(label: str, way: Callable[[], list[Ref]]) -> list[tuple[Ref, str]]:
        code.start(label)
        with code.scope():
            refs = [code.spread(ref) for ref in way()]
        code.jump(labels[2])
        return [(ref, code.block) for ref in refs]

    ways = [take(labels[0], usual)]
    with code.rarely():
        ways.append(take(labels[1], rare))
    code.start(labels[2])
    return [code.phi(pair) for pair in zip(*ways, strict=True)]


def pointer_or(code: LaneWriter, checked: CheckedOffset, otherwise: Ref) -> Ref:
    return code.select(checked.valid, code.advance(checked.start, checked.offset), otherwise)
