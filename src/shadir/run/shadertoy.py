"""The host's side of Shadertoy's form: the standard uniforms, and channels the right way up."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Final

import numpy as np

from shadir.analysis.interface import Interface
from shadir.analysis.resources import Resource
from shadir.errors import UsageError
from shadir.grammar import spv
from shadir.ir.textures import CUBE_FACES, axes_of
from shadir.ir.types import ImageType
from shadir.run.bindings import find_resources
from shadir.run.blocks import PartialMembers
from shadir.run.inputs import Array
from shadir.run.textures import Texture, as_level
from shadir.run.uniforms import member_names, split_uniforms
from shadir.sources.shadertoy.preamble import BLOCK, CHANNELS

_DEFAULTS: Final = {"iTimeDelta": 1 / 60, "iFrameRate": 60, "iSampleRate": 44100}


def shadertoy_block(interface: Interface) -> Resource | None:
    """The block of the standard uniforms, if the shader was compiled from Shadertoy's form."""
    blocks = (each for each in interface.resources if each.type.name == BLOCK)
    return next((each for each in blocks if member_names(each)[:1] == ["iResolution"]), None)


def with_standard_inputs(
    interface: Interface, block: Resource, given: Mapping[Any, object], screen: tuple[int, int]
) -> dict[Any, object]:
    """The resources of a draw, in which single uniforms may go by name, with all else filled in."""
    absent = set(CHANNELS) - {each.name for each in interface.resources}
    whole, blocks = split_uniforms(interface, {k: v for k, v in given.items() if k not in absent})
    resources: dict[Any, Any] = {}
    for key, value in [*whole.items(), *((each.key, blocks[each]) for each in blocks)]:
        for resource in find_resources(interface, key)[:1]:
            if resource.key in resources:
                raise UsageError(f"{resource.label} is given twice")
            resources[resource.key] = value
    sizes = np.zeros((len(CHANNELS), 3))
    for channel in interface.resources:
        if channel.name in CHANNELS and (type := channel.image) is not None:
            texture = resources.get(channel.key)
            if isinstance(texture, np.ndarray):
                texture = Texture(texture, mipmaps=True)
            if isinstance(texture, Texture):
                depth, height, width, _ = as_level(
                    np.asarray(texture.array), type, channel.label
                ).shape
                sizes[CHANNELS.index(channel.name)] = (
                    width,
                    height,
                    depth if axes_of(type) > 2 else 1,
                )
                resources[channel.key] = _flipped(texture) if type.dim == spv.Dim.Dim2D else texture
            elif texture is None and channel.used:
                message = f"nothing is given for {channel.name}, so it is black"
                warnings.warn(message, RuntimeWarning, stacklevel=4)
                resources[channel.key] = _black(type)
    if isinstance(members := resources.get(block.key, {}), Mapping):
        resolution = (*screen, 1, 0)[: block.type.element_type(0).components]
        standard = _DEFAULTS | {"iResolution": resolution, "iChannelResolution": sizes}
        resources[block.key] = PartialMembers({**standard, **members})
    return resources


def _flipped(texture: Texture) -> Texture:
    """A picture's first row is its top, and Shadertoy's is the bottom."""
    levels = texture.mipmaps
    smaller = levels if isinstance(levels, bool) else [np.flipud(each) for each in levels]
    return replace(texture, array=np.flipud(texture.array), mipmaps=smaller)


def _black(type: ImageType) -> Array:
    extent = (CUBE_FACES, 1, 1) if type.dim == spv.Dim.Cube else (1,) * axes_of(type)
    return np.zeros(extent, np.uint8)
