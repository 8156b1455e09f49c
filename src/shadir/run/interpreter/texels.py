"""Images as shaders see them: four channels of 32 bits (or 64), whatever the host's array holds."""

from __future__ import annotations

import numpy as np

from shadir.analysis.resources import Resource
from shadir.errors import UsageError
from shadir.ir import types
from shadir.ir.textures import CHANNELS
from shadir.run.inputs import Array, Image
from shadir.run.interpreter.lanes import DType, any_along
from shadir.run.interpreter.regions import Region
from shadir.run.layout import scalar_layout
from shadir.run.observations import Observed
from shadir.run.textures import recode


class ImageView:
    """The extent of an image, and the conversion of its texels."""

    def __init__(self, image: Image, resource: Resource) -> None:
        type = resource.image
        assert type is not None
        self.type = type
        self.samples = image.samples
        self.source = image.levels[0]
        self.is_float = type.texel.kind == types.FLOAT_KIND
        width = max(type.texel.width, 32) // 8
        self.dtype: DType = np.dtype(np.float32 if self.is_float else f"u{width}")
        # Width, height and depth or layers, each with a column for each level.
        self.sizes = np.array([level.shape[2::-1] for level in image.levels]).T
        if not self.is_float and self.source.dtype.kind == "f":
            raise UsageError(f"{resource.label} takes integers, not {self.source.dtype}")

    def widen(self, values: Array) -> Array:
        """A row of four channels for each texel."""
        return recode(values.reshape(-1, values.shape[-1]), self.dtype, CHANNELS, self.type)

    def narrow(self, wide: Array) -> Array:
        return recode(wide, self.source.dtype, self.source.shape[-1], self.type)

    def locate(self, place: Array, level: Array | int) -> tuple[Array, Array]:
        """The number within its level of the texel at rows x, y, z; and where there is none."""
        size = self.sizes[:, level].reshape(3, -1)
        outside = any_along((place < 0) | (place >= size), 0)
        x, y, z = place
        return np.where(outside, 0, (z * size[1] + y) * size[0] + x), outside


class SampledView(ImageView):
    def __init__(self, image: Image, resource: Resource) -> None:
        super().__init__(image, resource)
        self.levels = len(image.levels)
        self._texels = np.concatenate([self.widen(level) for level in image.levels])
        counts = self.sizes.prod(0)
        self._starts = counts.cumsum() - counts

    def fetch(self, place: Array, level: Array) -> tuple[Array, Array]:
        """Texels as (channels, lanes), and which lanes are outside the image."""
        number, outside = self.locate(place, level)
        return self._texels.take(self._starts[level] + number, 0).T, outside


class StorageView(ImageView):
    def __init__(self, image: Image, resource: Resource) -> None:
        super().__init__(image, resource)
        contents = self.widen(self.source).ravel().view(np.uint8)
        self.region = Region.of_bytes(resource.label, contents)
        code = "f" if self.is_float else "I" if self.dtype.itemsize == 4 else "Q"
        self.layout = scalar_layout(code).repeated(CHANNELS, self.dtype.itemsize)

    def observe(self) -> Observed:
        contents, undefined, _ = self.region.by_byte()
        values = self.narrow(contents.view(self.dtype).reshape(-1, CHANNELS))
        undefined = any_along(undefined.reshape(-1, CHANNELS, self.dtype.itemsize), -1)
        shape = self.source.shape
        return Observed(values.reshape(shape), undefined[:, : shape[-1]].reshape(shape))
