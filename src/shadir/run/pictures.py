"""PNG and JPEG files, as arrays of shape (height, width, 4).

Pillow cuts 16-bit samples to 8 bits, so PyPNG reads and writes those.
"""

from __future__ import annotations

import base64
import io
from typing import Final

import numpy as np
import png
from PIL import ExifTags, Image
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from shadir.errors import InputError
from shadir.run.inputs import Array

# A square of the longest side that devices commonly take.
MAX_PIXELS: Final = 16384 * 16384

_JPEG_SIGNATURE: Final = b"\xff\xd8\xff"
# For each EXIF orientation, whether the axes change places, and then which are reversed.
_ORIENTATIONS: Final = {
    2: (False, (1,)),
    3: (False, (0, 1)),
    4: (False, (0,)),
    5: (True, ()),
    6: (True, (1,)),
    7: (True, (0, 1)),
    8: (True, (0,)),
}


def decode(data: bytes) -> Array:
    """The upright picture in `uint8`, or in `uint16` if its samples have 16 bits."""
    is_png = data.startswith(png.signature)
    if not is_png and not data.startswith(_JPEG_SIGNATURE):
        raise InputError("not a whole PNG or JPEG picture, nor named .npy")
    try:
        # `Image.open` would apply a limit that is a setting of the whole process.
        picture = (PngImageFile if is_png else JpegImageFile)(io.BytesIO(data))
        width, height = picture.size
        if width * height > MAX_PIXELS:
            raise InputError(f"{width}x{height} is past the limit of {MAX_PIXELS:,} pixels")
        is_deep = is_png and _checked_depth(data) == 16
        texels = _decode_deep(data) if is_deep else np.array(picture.convert("RGBA"))
        orientation = picture.getexif().get(ExifTags.Base.Orientation, 1)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # The decoders raise a dozen unrelated kinds.
        raise InputError(f"the picture is damaged: {error}") from error
    transposed, reversed = _ORIENTATIONS.get(orientation, (False, ()))
    return np.ascontiguousarray(np.flip(texels.swapaxes(0, 1) if transposed else texels, reversed))


def _checked_depth(data: bytes) -> int:
    """The bits of a sample, once every chunk has passed its checksum. Pillow skips the pixels'."""
    for _ in png.Reader(bytes=data).chunks():
        pass
    reader = png.Reader(bytes=data)
    reader.preamble()
    return int(reader.bitdepth)


def _decode_deep(data: bytes) -> Array:
    """As stored: PyPNG's own conversions would shift the samples by the `sBIT` chunk."""
    width, height, rows, info = png.Reader(bytes=data).read()
    stored = np.empty((height, width, info["planes"]), np.uint16)
    for target, row in zip(stored, rows, strict=True):
        target[:] = np.frombuffer(row, np.uint16).reshape(target.shape)
    texels = np.full((height, width, 4), 0xFFFF, np.uint16)
    texels[..., :3] = stored[..., : 1 if info["greyscale"] else 3]
    if info["alpha"]:
        texels[..., 3] = stored[..., -1]
    elif "transparent" in info:
        texels[(stored == info["transparent"]).all(-1), 3] = 0
    return texels


def encode(texels: Array) -> bytes:
    """A PNG of `uint8` or `uint16`."""
    file, (height, width, _) = io.BytesIO(), texels.shape
    if texels.dtype == np.uint8:
        Image.fromarray(texels).save(file, "PNG")
    else:
        rows = texels.astype(">u2").reshape(height, -1)
        writer = png.Writer(width, height, greyscale=False, alpha=True, bitdepth=16)
        writer.write_packed(file, map(np.ndarray.tobytes, rows))
    return file.getvalue()


def data_address(texels: Array) -> str:
    """A PNG as the `src` of an image in a page."""
    return "data:image/png;base64," + base64.b64encode(encode(texels)).decode()
