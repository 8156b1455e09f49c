"""All that one run of a shader depends on, for any stage and any engine, and its file format."""

from __future__ import annotations

import io
import json
import zipfile
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from shadir.errors import InputError
from shadir.files import OutputKind
from shadir.ir.samplers import Sampler
from shadir.run.gpu_arrays import GpuArray

Array = NDArray[Any]
# Set, binding, and element of an array of descriptors.
Slot = tuple[int, int, int]

# Binding `n` of this set is memory that physical pointers reach, at `heap_address(n)`.
HEAP_SET: Final = -3

FORMAT_VERSION: Final = 1
DEFAULT_SUBGROUP_SIZE: Final = 32


def heap_address(block: int) -> int:
    return (block + 1) << 32


@dataclass
class Image:
    """Mip levels, each of shape (z, y, x, channels), with one to four channels.

    `z` counts depth, or layers: six to a cube, and `samples` to a multisampled layer. Integers that
    a shader reads as floats are normalised.
    """

    levels: list[Array]
    samples: int = 1
    # Whether the first level is the caller's own memory, which an engine may change in place.
    is_borrowed: bool = False


@dataclass
class Inputs:
    """`groups` counts workgroups; in a stage without them, `groups[0]` counts items.

    An item is a vertex, a fragment (each four in a row are a quad), a primitive, a patch or a ray.
    Each array of `stage` has a row for each item or workgroup, then the shape of its port. To
    the interpreter, what a masked array masks is undefined.
    """

    groups: tuple[int, int, int] = (1, 1, 1)
    buffers: dict[Slot, Array] = field(default_factory=dict)  # Bytes.
    images: dict[Slot, Image] = field(default_factory=dict)
    samplers: dict[Slot, Sampler] = field(default_factory=dict)
    stage: dict[str, Array] = field(default_factory=dict)
    spec: dict[int, int] = field(default_factory=dict)  # Unsigned bits, by `SpecId`.
    subgroup_size: int = DEFAULT_SUBGROUP_SIZE
    entry: str | None = None
    # Buffers that are bound to the memory of another.
    aliases: dict[Slot, Slot] = field(default_factory=dict)
    # The buffer and byte offset of each heap address, for an engine that must move the heap.
    pointers: list[tuple[Slot, int]] = field(default_factory=list)
    # For a draw, the width and height. Inputs then come from the screen, and outputs go by pixel.
    screen: tuple[int, int] | None = None
    # Buffers that are in a GPU's memory already, and so not among `buffers`.
    gpu_buffers: dict[Slot, GpuArray] = field(default_factory=dict)
    # Whether the device has robust image access, so that a read outside an image gives zero.
    robust_images: bool = False

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {f"buffer{n}": b for n, b in enumerate(self.buffers.values())}
        arrays |= {f"stage{n}": values for n, values in enumerate(self.stage.values())}
        for n, image in enumerate(self.images.values()):
            arrays |= {f"image{n}.{mip}": level for mip, level in enumerate(image.levels)}
        index = {
            "version": FORMAT_VERSION,
            "groups": self.groups,
            "buffers": list(self.buffers),
            "images": [(slot, len(i.levels), i.samples) for slot, i in self.images.items()],
            "samplers": [(slot, asdict(sampler)) for slot, sampler in self.samplers.items()],
            "stage": list(self.stage),
            "spec": list(self.spec.items()),
            "subgroup_size": self.subgroup_size,
            "entry": self.entry,
            "aliases": list(self.aliases.items()),
            "robust_images": self.robust_images,
            "pointers": self.pointers,
        }
        file = io.BytesIO()
        np.savez_compressed(file, index=np.array(json.dumps(index, default=int)), **arrays)
        OutputKind("saved inputs", ".npz").write(str(path), file.getvalue())

    @staticmethod
    def load(path: Path) -> Inputs:
        try:
            with np.load(path, allow_pickle=False) as arrays:
                index = json.loads(arrays["index"].item())
                if index["version"] != FORMAT_VERSION:
                    raise InputError(
                        f"{path} holds inputs of format {index['version']}; "
                        f"this shadir reads format {FORMAT_VERSION}"
                    )
                return _from_index(index, arrays)
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"{path} is not a file of inputs that shadir saved") from error


def _from_index(index: dict[str, Any], arrays: Any) -> Inputs:
    return Inputs(
        groups=tuple(index["groups"]),
        buffers={tuple(slot): arrays[f"buffer{n}"] for n, slot in enumerate(index["buffers"])},
        images={
            tuple(slot): Image([arrays[f"image{n}.{mip}"] for mip in range(mips)], samples)
            for n, (slot, mips, samples) in enumerate(index["images"])
        },
        samplers={
            tuple(slot): Sampler(**state | {"border": tuple(state["border"])})
            for slot, state in index["samplers"]
        },
        stage={key: arrays[f"stage{n}"] for n, key in enumerate(index["stage"])},
        spec=dict(index["spec"]),
        subgroup_size=index["subgroup_size"],
        entry=index["entry"],
        aliases={tuple(slot): tuple(other) for slot, other in index["aliases"]},
        robust_images=index.get("robust_images", False),
        pointers=[(tuple(slot), offset) for slot, offset in index["pointers"]],
    )
