"""The inputs of one dispatch, on the device and back."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any

import numpy as np
import vulkan as vk

from shadir.analysis.interface import Interface
from shadir.analysis.resources import PUSH_CONSTANTS
from shadir.errors import UnsupportedError
from shadir.grammar import spv
from shadir.ir.types import FLOAT_KIND
from shadir.run.blocks import ADDRESS_BYTES
from shadir.run.inputs import HEAP_SET, Inputs, Slot, heap_address
from shadir.run.observations import Observations, Observed, ObservedBuffer
from shadir.run.vulkan.descriptors import DescriptorBinding, SamplerUse
from shadir.run.vulkan.device import Device, barrier
from shadir.run.vulkan.limits import check_limit
from shadir.run.vulkan.resources import Buffer, DeviceImage, make_sampler


class Staging:
    def __init__(
        self, device: Device, scope: ExitStack, interface: Interface, inputs: Inputs
    ) -> None:
        self._device, self._scope, self._inputs = device, scope, inputs
        self._images: list[DeviceImage] = []
        self._storage: dict[Slot, DeviceImage] = {}
        self._buffers = {
            slot: Buffer(device, scope, contents, interface.label_of(slot))
            for slot, contents in inputs.buffers.items()
            if slot not in inputs.aliases
        }
        heap = {heap_address(slot[1]): slot for slot in inputs.buffers if slot[0] == HEAP_SET}
        if heap and not inputs.pointers:
            raise UnsupportedError(
                "these inputs hold addresses that only the interpreter can follow"
            )
        for slot, offset in inputs.pointers:
            address = self._buffer(slot).contents[offset : offset + ADDRESS_BYTES].view(np.uint64)
            address[0] = self._buffer(heap[int(address[0])]).address()

    def _buffer(self, slot: Slot) -> Buffer:
        return self._buffers[self._inputs.aliases.get(slot, slot)]

    def describe(self, binding: DescriptorBinding, slot: Slot) -> dict[str, Any]:
        """The field of `VkWriteDescriptorSet` that binds a slot."""
        if binding.resources[0].is_block:
            return {"pBufferInfo": [self._describe_buffer(binding, slot)]}
        type, use, view, sampler = binding.image, binding.use, None, None
        if type is not None:
            use = SamplerUse(type.texel.kind != FLOAT_KIND, use.compares)
            view = self._make_image(binding, slot).view
            if type.dim == spv.Dim.Buffer:
                return {"pTexelBufferView": [view]}
        if binding.kind in ("SAMPLER", "COMBINED_IMAGE_SAMPLER"):
            sampler = make_sampler(self._device, self._scope, self._inputs.samplers[slot], use)
        return {"pImageInfo": [vk.VkDescriptorImageInfo(sampler, view, vk.VK_IMAGE_LAYOUT_GENERAL)]}

    def _describe_buffer(self, binding: DescriptorBinding, slot: Slot) -> Any:
        buffer, limit = self._buffer(slot), "maxStorageBufferRange"
        size = len(buffer.contents)
        if binding.kind == "UNIFORM_BUFFER":
            limit = "maxUniformBufferRange"
            if all(each.tail is None for each in binding.resources):
                size = max(each.size() for each in binding.resources)
        check_limit(self._device.adapter, limit, size, f"bytes of {binding.label}")
        return vk.VkDescriptorBufferInfo(buffer.handle, 0, max(size, 1))

    def _make_image(self, binding: DescriptorBinding, slot: Slot) -> DeviceImage:
        states = self._inputs.samplers
        if binding.kind == "COMBINED_IMAGE_SAMPLER" and binding.samplers <= {binding.source}:
            samplers = [states[slot]] if binding.samplers else []
        else:
            samplers = [state for at, state in states.items() if at[:2] in binding.samplers]
        image = DeviceImage(self._device, self._scope, self._inputs.images[slot], binding, samplers)
        self._images.append(image)
        if binding.kind.startswith("STORAGE"):
            self._storage[slot] = image
        return image

    def upload(self, commands: Any, layout: Any) -> None:
        for image in self._images:
            image.upload(commands)
        barrier(commands)
        slot = (*PUSH_CONSTANTS, 0)
        if slot in self._inputs.buffers and len(push := self._buffer(slot).contents):
            # The block is known to fit, so what does not fit is past its end.
            most = self._device.adapter.limits["maxPushConstantsSize"]
            padded = np.pad(push, (0, -len(push) % 4))[:most]
            stage, data = vk.VK_SHADER_STAGE_COMPUTE_BIT, vk.ffi.from_buffer(padded)
            vk.vkCmdPushConstants(commands, layout, stage, 0, len(padded), data)

    def download(self, commands: Any) -> None:
        barrier(commands)
        for image in self._storage.values():
            image.download(commands)
        barrier(commands)

    def observe(self) -> Observations:
        """A driver does not tell what is undefined."""
        seen = Observations()
        for slot, buffer in self._buffers.items():
            final, size = buffer.contents.copy(), len(buffer.contents)
            for owner, offset in self._inputs.pointers:
                if owner == slot:
                    place = slice(offset, offset + ADDRESS_BYTES)
                    final[place] = self._inputs.buffers[slot][place]
            if not np.array_equal(final, self._inputs.buffers[slot]):
                seen.buffers[slot] = ObservedBuffer(
                    final, np.zeros(size, bool), np.zeros(size, np.uint8)
                )
        for slot, image in self._storage.items():
            texels = image.texels()
            seen.images[slot] = Observed(texels, np.zeros(texels.shape, bool))
        return seen
