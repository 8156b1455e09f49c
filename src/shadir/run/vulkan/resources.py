"""Buffers, images and samplers on the device, each made for one dispatch."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any, Final

import numpy as np
import vulkan as vk

from shadir.errors import UnsupportedError
from shadir.grammar import spv
from shadir.ir.types import FLOAT_KIND, ImageType
from shadir.run.inputs import ADDRESS_MODES, COMPARISONS, FILTERS, Array, Image, Sampler
from shadir.run.textures import declared_format, recode
from shadir.run.vulkan.device import Device

# VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT, which the package lacks.
_ADDRESSABLE: Final = 0x20000
_BUFFER_USAGE: Final = (
    vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT
    | vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT
    | vk.VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT
    | vk.VK_BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT
    | vk.VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT
    | vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT
    | _ADDRESSABLE
)
_MAPPABLE: Final = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
# The kind of image, and of its view without layers and with them.
_SHAPES: Final = {
    spv.Dim.Dim1D: (vk.VK_IMAGE_TYPE_1D, vk.VK_IMAGE_VIEW_TYPE_1D, vk.VK_IMAGE_VIEW_TYPE_1D_ARRAY),
    spv.Dim.Dim2D: (vk.VK_IMAGE_TYPE_2D, vk.VK_IMAGE_VIEW_TYPE_2D, vk.VK_IMAGE_VIEW_TYPE_2D_ARRAY),
    spv.Dim.Dim3D: (vk.VK_IMAGE_TYPE_3D, vk.VK_IMAGE_VIEW_TYPE_3D, vk.VK_IMAGE_VIEW_TYPE_3D),
    spv.Dim.Cube: (
        vk.VK_IMAGE_TYPE_2D,
        vk.VK_IMAGE_VIEW_TYPE_CUBE,
        vk.VK_IMAGE_VIEW_TYPE_CUBE_ARRAY,
    ),
}
_BORDERS: Final[dict[tuple[float, ...], int]] = {
    (0, 0, 0, 0): vk.VK_BORDER_COLOR_FLOAT_TRANSPARENT_BLACK,
    (0, 0, 0, 1): vk.VK_BORDER_COLOR_FLOAT_OPAQUE_BLACK,
    (1, 1, 1, 1): vk.VK_BORDER_COLOR_FLOAT_OPAQUE_WHITE,
}


class Buffer:
    """`contents` is the device's memory, and so must not outlive the scope."""

    def __init__(self, device: Device, scope: ExitStack, initial: Array) -> None:
        self._device, size = device, max(len(initial), 1)
        self.handle = device.create(scope, "Buffer", size=size, usage=_BUFFER_USAGE)
        needs = vk.vkGetBufferMemoryRequirements(device.handle, self.handle)
        memory = device.allocate(scope, needs, _MAPPABLE)
        vk.vkBindBufferMemory(device.handle, self.handle, memory, 0)
        mapped = vk.vkMapMemory(device.handle, memory, 0, size, 0)
        self.contents: Array = np.frombuffer(mapped, np.uint8, len(initial))
        self.contents[:] = initial

    def address(self) -> int:
        info = vk.VkBufferDeviceAddressInfo(buffer=self.handle)
        return int(vk.lib.vkGetBufferDeviceAddress(self._device.handle, vk.ffi.addressof(info)))


def _format(texels: Array, type: ImageType) -> int:
    kind, is_float = texels.dtype.kind, type.texel.kind == FLOAT_KIND
    sign = "U" if kind == "u" else "S"
    encoding = "FLOAT" if kind == "f" else "NORM" if is_float else "INT"
    channels = "".join(f"{name}{texels.itemsize * 8}" for name in "RGBA"[: texels.shape[-1]])
    number: int = getattr(vk, f"VK_FORMAT_{channels}_{sign}{encoding}")
    return number


class DeviceImage:
    """An image or a texel buffer. One that the shader declares a depth image holds one channel."""

    def __init__(
        self, device: Device, scope: ExitStack, image: Image, type: ImageType, label: str
    ) -> None:
        packed = type.format != spv.ImageFormat.Unknown and declared_format(type) is None
        if packed or type.multisampled or type.dim not in (*_SHAPES, spv.Dim.Buffer):
            raise UnsupportedError(f"the vulkan engine cannot make an image such as {label}")
        self._type, self._source = type, image.levels[0]
        self._image: Any = None
        dtype, channels = self._source.dtype, self._source.shape[-1]
        is_depth = type.words[1] == 1 and not type.storage and type.texel.kind == FLOAT_KIND
        # Few devices have formats of three channels.
        dtype, channels = (np.dtype("f4"), 1) if is_depth else (dtype, channels + (channels == 3))
        self._levels = [recode(level, dtype, channels, type) for level in image.levels]
        self._aspect = vk.VK_IMAGE_ASPECT_DEPTH_BIT if is_depth else vk.VK_IMAGE_ASPECT_COLOR_BIT
        format = vk.VK_FORMAT_D32_SFLOAT if is_depth else _format(self._levels[0], type)
        contents = np.concatenate([level.ravel() for level in self._levels]).view(np.uint8)
        self._buffer = Buffer(device, scope, contents)
        if type.dim == spv.Dim.Buffer:
            whole = {"buffer": self._buffer.handle, "range": len(contents)}
            self.view = device.create(scope, "BufferView", format=format, **whole)
        else:
            self.view = self._make_image(device, scope, format)

    def _extent(self, level: Array) -> tuple[Any, int]:
        """A level's extent, and its layers."""
        z, height, width, _ = level.shape
        depth, layers = (z, 1) if self._type.dim == spv.Dim.Dim3D else (1, z)
        return vk.VkExtent3D(width, height, depth), layers

    def _range(self) -> Any:
        layers = self._extent(self._levels[0])[1]
        return vk.VkImageSubresourceRange(self._aspect, 0, len(self._levels), 0, layers)

    def _make_image(self, device: Device, scope: ExitStack, format: int) -> Any:
        type, (extent, layers) = self._type, self._extent(self._levels[0])
        use = vk.VK_IMAGE_USAGE_STORAGE_BIT if type.storage else vk.VK_IMAGE_USAGE_SAMPLED_BIT
        self._image = device.create(
            scope,
            "Image",
            flags=vk.VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT if type.dim == spv.Dim.Cube else 0,
            imageType=_SHAPES[type.dim][0],
            format=format,
            extent=extent,
            mipLevels=len(self._levels),
            arrayLayers=layers,
            samples=vk.VK_SAMPLE_COUNT_1_BIT,
            usage=use | vk.VK_IMAGE_USAGE_TRANSFER_SRC_BIT | vk.VK_IMAGE_USAGE_TRANSFER_DST_BIT,
        )
        needs = vk.vkGetImageMemoryRequirements(device.handle, self._image)
        vk.vkBindImageMemory(device.handle, self._image, device.allocate(scope, needs, 0), 0)
        return device.create(
            scope,
            "ImageView",
            image=self._image,
            viewType=_SHAPES[type.dim][1 + type.arrayed],
            format=format,
            subresourceRange=self._range(),
        )

    def _copies(self) -> list[Any]:
        copies, offset = [], 0
        for mip, level in enumerate(self._levels):
            extent, layers = self._extent(level)
            part = vk.VkImageSubresourceLayers(self._aspect, mip, 0, layers)
            copies.append(vk.VkBufferImageCopy(offset, imageSubresource=part, imageExtent=extent))
            offset += level.nbytes
        return copies

    def upload(self, commands: Any) -> None:
        if self._image is None:
            return
        general, stages = vk.VK_IMAGE_LAYOUT_GENERAL, vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT
        change = vk.VkImageMemoryBarrier(
            dstAccessMask=vk.VK_ACCESS_TRANSFER_WRITE_BIT,
            newLayout=general,
            image=self._image,
            subresourceRange=self._range(),
        )
        vk.vkCmdPipelineBarrier(commands, stages, stages, 0, 0, None, 0, None, 1, [change])
        copies = self._copies()
        vk.vkCmdCopyBufferToImage(
            commands, self._buffer.handle, self._image, general, len(copies), copies
        )

    def download(self, commands: Any) -> None:
        if self._image is not None:
            general, target = vk.VK_IMAGE_LAYOUT_GENERAL, self._buffer.handle
            vk.vkCmdCopyImageToBuffer(commands, self._image, general, target, 1, self._copies()[:1])

    def texels(self) -> Array:
        level = self._levels[0]
        stored = self._buffer.contents[: level.nbytes].view(level.dtype).reshape(level.shape)
        return stored[..., : self._source.shape[-1]].copy()


def make_sampler(
    device: Device, scope: ExitStack, state: Sampler, compares: bool, integers: bool
) -> Any:
    """Our lists of filters, address modes and comparisons are in the order of Vulkan's numbers."""
    if tuple(state.border) not in _BORDERS:
        raise UnsupportedError("on Vulkan a border is transparent black, black or white")
    filter, address = FILTERS.index(state.filter), ADDRESS_MODES.index(state.address)
    return device.create(
        scope,
        "Sampler",
        magFilter=0 if integers else filter,
        minFilter=0 if integers else filter,
        mipmapMode=0 if integers else FILTERS.index(state.mipmap),
        addressModeU=address,
        addressModeV=address,
        addressModeW=address,
        compareEnable=compares,
        compareOp=COMPARISONS.index(state.compare),
        maxLod=vk.VK_LOD_CLAMP_NONE,
        # Each integer border follows its float twin.
        borderColor=_BORDERS[tuple(state.border)] + integers,
    )
