"""How images and samplers reach code that knows only buffers.

The code is compiled for the formats and the sampler states that are bound. All else about an image
may change from call to call, and stands in a table with a record for each descriptor. The images of
one binding that have one format share a buffer, in which their levels follow each other.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Final

from shadir.analysis.interface import Interface
from shadir.analysis.resources import Resource
from shadir.ir import types
from shadir.ir.samplers import Sampler
from shadir.ir.textures import CHANNELS, channels_of
from shadir.passes.backend.graphics.buffers import free_set

BindingKey = tuple[int, int]

# The words of a record. The first two count among the distinct ones of the binding, and from
# `STARTS` on stands the number of each level's first texel.
FORMAT, SAMPLER, WIDTH, HEIGHT, DEPTH, LEVELS, SAMPLES, STARTS = range(8)
RECORD_WORDS: Final = STARTS + 32
# Bindings in the set of the buffers that stand for images.
TABLE_BINDING: Final = 0


@dataclass(frozen=True)
class TexelFormat:
    kind: str  # "f", "i" or "u".
    bits: int  # Of a channel.
    channels: int
    has_mips: bool


@dataclass(frozen=True)
class ImageBinding:
    """What the code for one binding depends on. A sampler alone has no formats."""

    key: BindingKey
    count: int
    formats: tuple[TexelFormat, ...]
    samplers: tuple[Sampler, ...]
    first_record: int
    # The binding of the buffer for the first format. Those for the others follow.
    first_buffer: int


@dataclass(frozen=True)
class ImageBindings:
    """`set` is that of the buffers, and one that the shader does not use."""

    set: int
    bindings: tuple[ImageBinding, ...]


def bound_handles(interface: Interface) -> dict[BindingKey, Resource]:
    """One resource for each binding of images or samplers that is used; an image if it has one."""
    used = [
        each for each in interface.resources if each.used and each.type.kind & types.HANDLE_KINDS
    ]
    return {each.key: each for each in sorted(used, key=lambda each: each.image is not None)}


def default_bindings(interface: Interface) -> ImageBindings:
    """One level in the declared format, or else of four channels, and the default sampler."""
    bindings, record, buffer = [], 0, TABLE_BINDING + 1
    for key, resource in bound_handles(interface).items():
        count, formats = resource.count or 1, []
        if (image := resource.image) is not None:
            texel = image.texel
            kind = "f" if texel.kind == types.FLOAT_KIND else "i" if texel.signed else "u"
            formats = [TexelFormat(*channels_of(image) or (kind, texel.width, CHANNELS), False)]
        bindings.append(ImageBinding(key, count, tuple(formats), (Sampler(),), record, buffer))
        record, buffer = record + count, buffer + len(formats)
    return ImageBindings(free_set(interface), tuple(bindings))
