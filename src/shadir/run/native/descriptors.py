"""How images and samplers reach code that knows only buffers.

The code is compiled for the formats and the sampler states that are bound. All else about an image
may change from call to call, and stands in a table with a record for each descriptor. The images of
one binding that have one format share a buffer, in which their levels follow each other.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Final

import numpy as np

from shadir.analysis.interface import Interface
from shadir.analysis.resources import Resource
from shadir.ir import types
from shadir.ir.textures import CHANNELS
from shadir.run.inputs import Array, Image, Inputs, Sampler, Slot
from shadir.run.layout import code_of
from shadir.run.observations import Observed
from shadir.run.textures import declared_format

Key = tuple[int, int]

# The words of a record. The first two count among the distinct ones of the binding, and from
# `STARTS` on stands the number of each level's first texel.
FORMAT, SAMPLER, WIDTH, HEIGHT, DEPTH, LEVELS, SAMPLES, STARTS = range(8)
RECORD_WORDS: Final = STARTS + 32
# Bindings in the set of the buffers that stand for images.
TABLE_BINDING: Final = 0


@dataclass(frozen=True)
class Format:
    dtype: np.dtype[Any]
    channels: int
    has_mips: bool


@dataclass(frozen=True)
class Binding:
    """What the code for one binding depends on. A sampler alone has no formats."""

    key: Key
    count: int
    formats: tuple[Format, ...]
    samplers: tuple[Sampler, ...]
    first_record: int
    # The binding of the buffer for the first format. Those for the others follow.
    first_buffer: int


def _handles(interface: Interface) -> dict[Key, Resource]:
    """One resource for each binding of images or samplers that is used; an image if it has one."""
    used = [
        each for each in interface.resources if each.used and each.type.kind & types.HANDLE_KINDS
    ]
    return {each.key: each for each in sorted(used, key=lambda each: each.image is not None)}


def has_handles(interface: Interface) -> bool:
    return bool(_handles(interface))


def stand_ins(interface: Interface) -> Inputs:
    """An image of one texel for each binding, for when code is wanted ahead of any call."""
    inputs = Inputs()
    for key, resource in _handles(interface).items():
        for element in range(resource.count or 1):
            inputs.samplers[*key, element] = Sampler()
            if (type := resource.image) is not None:
                dtype, channels = declared_format(type) or (np.dtype(code_of(type.texel)), CHANNELS)
                inputs.images[*key, element] = Image([np.zeros((1, 1, 1, channels), dtype)])
    return inputs


class Descriptors:
    """The images and samplers of one call: `bindings` for the code, and `buffers` to run it on."""

    def __init__(self, interface: Interface, inputs: Inputs, written: set[Key]) -> None:
        self._inputs, self._written = inputs, written
        self._records: list[list[int]] = []
        # The first level of each image that is written through a copy, within that copy.
        self._copies: dict[Slot, Array] = {}
        self.buffers: dict[int, Array] = {}
        self.bindings = tuple(self._bind(each) for each in _handles(interface).values())
        table = np.zeros((len(self._records), RECORD_WORDS), np.uint32)
        for row, record in zip(table, self._records, strict=True):
            row[: len(record)] = record
        self.buffers[TABLE_BINDING] = table.ravel().view(np.uint8)

    def _bind(self, resource: Resource) -> Binding:
        inputs, key = self._inputs, resource.key
        slots = sorted(slot for slot in {*inputs.images, *inputs.samplers} if slot[:2] == key)
        states = [_hashable(inputs.samplers.get(slot, Sampler())) for slot in slots]
        by_format: dict[Format, list[Slot]] = {}
        for slot in slots if resource.image else ():
            levels = inputs.images[slot].levels
            format = Format(levels[0].dtype, levels[0].shape[-1], len(levels) > 1)
            by_format.setdefault(format, []).append(slot)
        samplers = tuple(dict.fromkeys(states))
        first_record, first_buffer = len(self._records), TABLE_BINDING + 1 + len(self.buffers)
        records = {
            slot: [0, samplers.index(each)] for slot, each in zip(slots, states, strict=True)
        }
        for number, sharing in enumerate(by_format.values()):
            self.buffers[first_buffer + number] = self._pack(sharing, number, records)
        self._records += records.values()
        return Binding(key, len(slots), tuple(by_format), samplers, first_record, first_buffer)

    def _pack(self, slots: list[Slot], number: int, records: dict[Slot, list[int]]) -> Array:
        images = [self._inputs.images[slot] for slot in slots]
        levels = [level.reshape(-1, level.shape[-1]) for image in images for level in image.levels]
        is_written = slots[0][:2] in self._written
        in_place = len(levels) == 1 and (not is_written or self._is_its_own(images[0]))
        texels = (
            np.require(levels[0], requirements=["C", "A"]) if in_place else np.concatenate(levels)
        )
        start = 0
        for slot, image in zip(slots, images, strict=True):
            first = image.levels[0]
            records[slot][FORMAT] = number
            records[slot] += [*first.shape[2::-1], len(image.levels), image.samples]
            if is_written and not in_place:
                self._copies[slot] = texels[start:].ravel()[: first.size].reshape(first.shape)
            for level in image.levels:
                records[slot].append(start)
                start += level.size // level.shape[-1]
        return texels.ravel().view(np.uint8)

    def _is_its_own(self, image: Image) -> bool:
        """Whether the caller's array may change while the shader runs, unseen by other bindings."""
        others = [each.levels[0] for each in self._inputs.images.values() if each is not image]
        others += self._inputs.buffers.values()
        return image.is_borrowed and not any(
            np.may_share_memory(image.levels[0], a) for a in others
        )

    def observe(self) -> dict[Slot, Observed]:
        """The images that were not changed in place."""
        return {
            slot: Observed(copy, np.zeros(copy.shape, bool)) for slot, copy in self._copies.items()
        }


def _hashable(sampler: Sampler) -> Sampler:
    red, green, blue, alpha = np.array(sampler.border, np.float32).tolist()
    return replace(sampler, border=(red, green, blue, alpha))
