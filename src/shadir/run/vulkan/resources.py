"""Buffers, images and samplers on the device, each made for one dispatch."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any, Final

import numpy as np
import vulkan as vk

from shadir.errors import UnsupportedError
from shadir.grammar import spv
from shadir.ir.samplers import ADDRESS_MODES, COMPARISONS, FILTERS, Sampler
from shadir.ir.types import FLOAT_KIND, ImageType
from shadir.run.inputs import Array, Image
from shadir.run.layout import code_of
from shadir.run.textures import declared_format, recode
from shadir.run.vulkan.adapter import PORTABILITY_SUBSET
from shadir.run.vulkan.descriptors import DescriptorBinding, SamplerUse
from shadir.run.vulkan.device import Device
from shadir.run.vulkan.limits import check_limit, refuse_past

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
# For each dimension: the kind of image, and the name of its view and of the limit on its sides.
_SHAPES: Final = {
    spv.Dim.Dim1D: (vk.VK_IMAGE_TYPE_1D, "1D"),
    spv.Dim.Dim2D: (vk.VK_IMAGE_TYPE_2D, "2D"),
    spv.Dim.Dim3D: (vk.VK_IMAGE_TYPE_3D, "3D"),
    spv.Dim.Cube: (vk.VK_IMAGE_TYPE_2D, "Cube"),
}
_TRANSPARENT: Final = (0, 0, 0, 0)
_BORDERS: Final[dict[tuple[float, ...], int]] = {
    _TRANSPARENT: vk.VK_BORDER_COLOR_FLOAT_TRANSPARENT_BLACK,
    (0, 0, 0, 1): vk.VK_BORDER_COLOR_FLOAT_OPAQUE_BLACK,
    (1, 1, 1, 1): vk.VK_BORDER_COLOR_FLOAT_OPAQUE_WHITE,
}


class Buffer:
    """`contents` is the device's memory, and so must not outlive the scope."""

    def __init__(self, device: Device, scope: ExitStack, initial: Array, label: str) -> None:
        self._device, size = device, max(len(initial), 1)
        for limit in ("maxBufferSize", "maxMemoryAllocationSize"):
            check_limit(device.adapter, limit, size, f"bytes of {label}")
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


def _stored_form(source: Array, type: ImageType, compares: bool) -> tuple[np.dtype[Any], int]:
    """The type and number of the channels on the device."""
    if compares:
        return np.dtype(np.float32), 1
    dtype, channels = source.dtype, source.shape[-1]
    if type.texel.kind != FLOAT_KIND and declared_format(type) is None:
        wanted = np.dtype(code_of(type.texel))
        # A format has the sign of the shader's type, and 64 bits if that has.
        if dtype.kind != wanted.kind or type.texel.width == 64:
            dtype = np.dtype(f"{wanted.kind}{max(wanted.itemsize, 4)}")
    # Few devices have formats of three channels.
    return dtype, channels + (channels == 3)


def _format_name(texels: Array, type: ImageType) -> str:
    kind, is_float = texels.dtype.kind, type.texel.kind == FLOAT_KIND
    sign = "U" if kind == "u" else "S"
    encoding = "FLOAT" if kind == "f" else "NORM" if is_float else "INT"
    channels = "".join(f"{name}{texels.itemsize * 8}" for name in "RGBA"[: texels.shape[-1]])
    return f"{channels}_{sign}{encoding}"


def _find_format(device: Device, name: str, binding: DescriptorBinding, needs: list[str]) -> int:
    """`needs` are names of `VkFormatFeatureFlagBits`."""
    format: int = getattr(vk, f"VK_FORMAT_{name}")
    offered = vk.vkGetPhysicalDeviceFormatProperties(device.adapter.physical, format)
    is_buffer = binding.kind.endswith("BUFFER")
    features = offered.bufferFeatures if is_buffer else offered.optimalTilingFeatures
    for need in needs:
        if not features & getattr(vk, f"VK_FORMAT_FEATURE_{need}_BIT"):
            raise UnsupportedError(f"for {binding.label}, this device's format {name} lacks {need}")
    return format


class DeviceImage:
    """An image or a texel buffer, which is read with `samplers`."""

    def __init__(
        self,
        device: Device,
        scope: ExitStack,
        image: Image,
        binding: DescriptorBinding,
        samplers: list[Sampler],
    ) -> None:
        type, label, is_depth = binding.image, binding.label, binding.use.compares
        assert type is not None
        packed = type.format != spv.ImageFormat.Unknown and declared_format(type) is None
        if packed or type.multisampled or type.dim not in (*_SHAPES, spv.Dim.Buffer):
            raise UnsupportedError(f"the vulkan engine cannot make an image such as {label}")
        self._type, self._label, self._source = type, label, image.levels[0]
        self._image: Any = None
        dtype, channels = _stored_form(self._source, type, is_depth)
        self._levels = [recode(level, dtype, channels, type) for level in image.levels]
        self._aspect = vk.VK_IMAGE_ASPECT_DEPTH_BIT if is_depth else vk.VK_IMAGE_ASPECT_COLOR_BIT
        needs = ["SAMPLED_IMAGE" if binding.kind == "COMBINED_IMAGE_SAMPLER" else binding.kind]
        is_filtered = any("linear" in (each.filter, each.mipmap) for each in samplers)
        if is_filtered and type.texel.kind == FLOAT_KIND and not is_depth:
            needs.append("SAMPLED_IMAGE_FILTER_LINEAR")
        name = "D32_SFLOAT" if is_depth else _format_name(self._levels[0], type)
        format = _find_format(device, name, binding, needs)
        contents = np.concatenate([level.ravel() for level in self._levels]).view(np.uint8)
        self._buffer = Buffer(device, scope, contents, label)
        if type.dim == spv.Dim.Buffer:
            texels = self._source.shape[2]
            check_limit(device.adapter, "maxTexelBufferElements", texels, f"texels of {label}")
            whole = {"buffer": self._buffer.handle, "range": len(contents)}
            self.view = device.create(scope, "BufferView", format=format, **whole)
            return
        self._make_image(device, scope, format)
        # A border would give its own alpha to the channel that was added as padding.
        hides_alpha = channels > self._source.shape[-1] and any(
            each.address == "border" and tuple(each.border) == _TRANSPARENT for each in samplers
        )
        is_array = type.arrayed and type.dim != spv.Dim.Dim3D
        view = _SHAPES[type.dim][1].upper() + "_ARRAY" * is_array
        self.view = device.create(
            scope,
            "ImageView",
            image=self._image,
            viewType=getattr(vk, f"VK_IMAGE_VIEW_TYPE_{view}"),
            format=format,
            components=vk.VkComponentMapping(a=vk.VK_COMPONENT_SWIZZLE_ONE if hides_alpha else 0),
            subresourceRange=self._range(),
        )

    def _extent(self, level: Array) -> tuple[Any, int]:
        """A level's extent, and its layers."""
        z, height, width, _ = level.shape
        depth, layers = (z, 1) if self._type.dim == spv.Dim.Dim3D else (1, z)
        return vk.VkExtent3D(width, height, depth), layers

    def _range(self) -> Any:
        layers = self._extent(self._levels[0])[1]
        return vk.VkImageSubresourceRange(self._aspect, 0, len(self._levels), 0, layers)

    def _make_image(self, device: Device, scope: ExitStack, format: int) -> None:
        type, (extent, layers) = self._type, self._extent(self._levels[0])
        use = vk.VK_IMAGE_USAGE_STORAGE_BIT if type.storage else vk.VK_IMAGE_USAGE_SAMPLED_BIT
        use |= vk.VK_IMAGE_USAGE_TRANSFER_SRC_BIT | vk.VK_IMAGE_USAGE_TRANSFER_DST_BIT
        flags = vk.VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT if type.dim == spv.Dim.Cube else 0
        (shape, name), tiling = _SHAPES[type.dim], vk.VK_IMAGE_TILING_OPTIMAL
        try:
            most = vk.vkGetPhysicalDeviceImageFormatProperties(
                device.adapter.physical, format, shape, tiling, use, flags
            )
        except vk.VkErrorFormatNotSupported as error:
            raise UnsupportedError(
                f"this device cannot make an image such as {self._label}"
            ) from error
        for axis in ("width", "height", "depth"):
            needed, what = getattr(extent, axis), f"the {axis} of {self._label}"
            refuse_past(getattr(most.maxExtent, axis), f"maxImageDimension{name}", needed, what)
        refuse_past(most.maxArrayLayers, "maxImageArrayLayers", layers, f"layers of {self._label}")
        refuse_past(
            most.maxMipLevels, "maxMipLevels", len(self._levels), f"levels of {self._label}"
        )
        size = len(self._buffer.contents)
        refuse_past(most.maxResourceSize, "maxResourceSize", size, f"bytes of {self._label}")
        self._image = device.create(
            scope,
            "Image",
            flags=flags,
            imageType=shape,
            format=format,
            extent=extent,
            mipLevels=len(self._levels),
            arrayLayers=layers,
            samples=vk.VK_SAMPLE_COUNT_1_BIT,
            tiling=tiling,
            usage=use,
        )
        needs = vk.vkGetImageMemoryRequirements(device.handle, self._image)
        vk.vkBindImageMemory(device.handle, self._image, device.allocate(scope, needs, 0), 0)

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
        return stored[..., : self._source.shape[-1]].astype(self._source.dtype)


def make_sampler(device: Device, scope: ExitStack, state: Sampler, use: SamplerUse) -> Any:
    """Our lists of filters, address modes and comparisons are in the order of Vulkan's numbers."""
    integers, compares = use
    border = tuple(state.border) if state.address == "border" else _TRANSPARENT
    if border not in _BORDERS:
        raise UnsupportedError("on Vulkan a border is transparent black, black or white")
    needs = {
        "samplerMirrorClampToEdge": state.address == "mirror_clamp",
        "mutableComparisonSamplers": compares and PORTABILITY_SUBSET in device.adapter.extensions,
    }
    for feature, is_needed in needs.items():
        if is_needed and feature not in device.features:
            raise UnsupportedError(f"this device does not support {state}, which needs {feature}")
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
        borderColor=_BORDERS[border] + integers,
    )
