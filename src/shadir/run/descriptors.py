"""Packs the images and samplers of one call into the buffers that `lower-images` expects."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from shadir.analysis.interface import Interface
from shadir.analysis.resources import Resource
from shadir.ir.samplers import DEFAULT_SAMPLER, Sampler
from shadir.passes.backend.graphics.descriptors import (
    FORMAT,
    RECORD_WORDS,
    TABLE_BINDING,
    BindingKey,
    ImageBinding,
    TexelFormat,
    bound_handles,
)
from shadir.run.inputs import Array, Image, Inputs, Slot
from shadir.run.observations import Observed


class PackedImages:
    """The images and samplers of one call: `bindings` for the code, and `buffers` to run it on."""

    def __init__(self, interface: Interface, inputs: Inputs, written: set[BindingKey]) -> None:
        self._inputs, self._written = inputs, written
        self._records: list[list[int]] = []
        # The first level of each image that is written through a copy, within that copy.
        self._copies: dict[Slot, Array] = {}
        self.buffers: dict[int, Array] = {}
        self.bindings = tuple(self._bind(each) for each in bound_handles(interface).values())
        table = np.zeros((len(self._records), RECORD_WORDS), np.uint32)
        for row, record in zip(table, self._records, strict=True):
            row[: len(record)] = record
        self.buffers[TABLE_BINDING] = table.ravel().view(np.uint8)

    def _bind(self, resource: Resource) -> ImageBinding:
        inputs, key = self._inputs, resource.key
        slots = sorted(slot for slot in {*inputs.images, *inputs.samplers} if slot[:2] == key)
        states = [_hashable(inputs.samplers.get(slot, DEFAULT_SAMPLER)) for slot in slots]
        by_format: dict[TexelFormat, list[Slot]] = {}
        for slot in slots if resource.image else ():
            first, *smaller = inputs.images[slot].levels
            format = TexelFormat(
                first.dtype.kind, 8 * first.itemsize, first.shape[-1], bool(smaller)
            )
            by_format.setdefault(format, []).append(slot)
        samplers = tuple(dict.fromkeys(states))
        first_record, first_buffer = len(self._records), TABLE_BINDING + 1 + len(self.buffers)
        records = {
            slot: [0, samplers.index(each)] for slot, each in zip(slots, states, strict=True)
        }
        for number, sharing in enumerate(by_format.values()):
            self.buffers[first_buffer + number] = self._pack(sharing, number, records)
        self._records += records.values()
        return ImageBinding(key, len(slots), tuple(by_format), samplers, first_record, first_buffer)

    def _pack(self, slots: list[Slot], number: int, records: dict[Slot, list[int]]) -> Array:
        images = [self._inputs.images[slot] for slot in slots]
        levels = [level.reshape(-1, level.shape[-1]) for image in images for level in image.levels]
        is_written = slots[0][:2] in self._written
        in_place = len(levels) == 1 and (not is_written or self._is_its_own(images[0]))
        texels = levels[0]
        if not (in_place and texels.flags.c_contiguous and texels.flags.aligned):
            texels = np.ascontiguousarray(np.concatenate(levels))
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
    if sampler.border is DEFAULT_SAMPLER.border:
        return sampler
    red, green, blue, alpha = np.array(sampler.border, np.float32).tolist()
    return replace(sampler, border=(red, green, blue, alpha))
