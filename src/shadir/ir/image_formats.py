"""The packed image formats, whose channels differ in width."""

from typing import Final

from shadir.grammar import spv

# The kind of the channels, as in `textures.channels_of`, and their widths.
PACKED_FORMATS: Final[dict[int, tuple[str, tuple[int, ...]]]] = {
    spv.ImageFormat.R11fG11fB10f: ("f", (11, 11, 10)),
    spv.ImageFormat.Rgb10A2: ("u", (10, 10, 10, 2)),
    spv.ImageFormat.Rgb10a2ui: ("u", (10, 10, 10, 2)),
}
SMALL_FLOAT_EXPONENT_BITS: Final = 5
