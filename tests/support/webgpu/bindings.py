"""Binds a shader's inputs as a host would: from the description alone, with Vulkan's bytes."""

from dataclasses import dataclass, replace

import numpy as np
from wgpu import BufferUsage

from shadir.analysis.resources import PUSH_CONSTANTS
from shadir.run.inputs import Image
from shadir.run.observations import Observed, ObservedBuffer
from support.webgpu.device import device
from support.webgpu.textures import Format, OutOfReach, download, upload

# In the order of their block.
DRAW_PARAMETERS = ("BaseVertex", "BaseInstance", "DrawIndex", "ViewIndex")
_ADDRESS_MODES = {"repeat": "repeat", "mirror": "mirror-repeat", "clamp": "clamp-to-edge"}


@dataclass
class Binding:
    """`entry` is its `GPUBindGroupLayoutEntry`. `slot` is where Vulkan had it, if anywhere."""

    group: int
    entry: dict
    slot: tuple[int, int, int] | None

    @property
    def is_texture(self):
        return "texture" in self.entry or "storageTexture" in self.entry


def bindings_of(description):
    sources = {(each["group"], each["binding"]): each["source"] for each in description["bindings"]}
    return [
        Binding(group, entry, _slot(sources[group, entry["binding"]]))
        for group, layout in enumerate(description["bindGroupLayouts"])
        for entry in layout["entries"]
    ]


def _slot(source):
    if source["kind"] == "draw parameters":
        return None
    place = PUSH_CONSTANTS if source["set"] is None else (source["set"], source["binding"])
    return (*place, source["element"] or 0)


def fit_to_bindings(inputs, bindings):
    """Change the inputs into the nearest that WebGPU can be given."""
    inputs.aliases = {}
    for key in inputs.stage.keys() & DRAW_PARAMETERS:
        inputs.stage[key][:] = inputs.stage[key][0]
    for binding in bindings:
        if binding.is_texture and binding.slot in inputs.images:
            format, image = Format.for_layout(binding.entry), inputs.images[binding.slot]
            levels = [_fitted(level, format) for level in image.levels]
            inputs.images[binding.slot] = Image(levels, image.samples)
        elif binding.entry.get("sampler") == {"type": "non-filtering"}:
            state = _given(inputs.samplers, binding.slot)
            inputs.samplers[binding.slot] = replace(state, filter="nearest", mipmap="nearest")


def _fitted(level, format):
    if format.name.startswith("depth"):
        # A reference is clamped to this format's range, which then changes no comparison.
        depths = format.rounded(level.clip(0.001, 0.999))
        # The same image may also be bound as a colour texture.
        return np.concatenate([depths, level[..., 1:]], -1)
    return format.rounded(level)


def layouts_for(description, visibility=None):
    """The description's own, unless they are to be seen from another stage."""
    return [
        device().create_bind_group_layout(entries=[_entry(e, visibility) for e in each["entries"]])
        for each in description["bindGroupLayouts"]
    ]


def _entry(entry, visibility):
    return _in_snake_case(entry) | {"visibility": visibility or entry["visibility"]}


def _in_snake_case(value):
    if not isinstance(value, dict):
        return value
    return {
        "".join(f"_{c.lower()}" if c.isupper() else c for c in key): _in_snake_case(inner)
        for key, inner in value.items()
    }


def make_buffer(data, usage, least_size=4):
    data = np.ascontiguousarray(data).view(np.uint8).ravel()
    padding = max(least_size - len(data), -len(data) % 4)
    return device().create_buffer_with_data(
        data=np.pad(data, (0, padding)), usage=usage | BufferUsage.COPY_SRC
    )


def read_buffer(buffer):
    return np.frombuffer(device().queue.read_buffer(buffer), np.uint8)


class BoundInputs:
    def __init__(self, bindings, layouts, inputs):
        self._inputs = inputs
        self._written_buffers, self._written_textures = {}, {}
        self._groups = [
            device().create_bind_group(
                layout=layout,
                entries=[
                    {"binding": each.entry["binding"], "resource": self._resource(each)}
                    for each in bindings
                    if each.group == group
                ],
            )
            for group, layout in enumerate(layouts)
        ]

    def bind(self, encoder):
        """Gives the number of groups."""
        for number, group in enumerate(self._groups):
            encoder.set_bind_group(number, group)
        return len(self._groups)

    def observe(self, seen):
        for slot, buffer in self._written_buffers.items():
            size = len(self._inputs.buffers[slot])
            unmarked = np.zeros(size, bool), np.zeros(size, np.uint8)
            seen.buffers[slot] = ObservedBuffer(read_buffer(buffer)[:size], *unmarked)
        for slot, (texture, format) in self._written_textures.items():
            texels = format.decode(download(texture, format.dtype, format.channels))
            texels = texels.view(self._inputs.images[slot].levels[0].dtype)
            seen.images[slot] = Observed(texels, np.zeros(texels.shape, bool))

    def _resource(self, binding):
        inputs, entry, slot = self._inputs, binding.entry, binding.slot
        if "buffer" in entry:
            return {"buffer": self._buffer(slot, entry["buffer"])}
        if "sampler" in entry:
            return _sampler(_given(inputs.samplers, slot), entry["sampler"]["type"])
        layout, format = entry.get("texture") or entry["storageTexture"], Format.for_layout(entry)
        dimension = layout["viewDimension"]
        texture = upload(_given(inputs.images, slot), format, dimension, "access" in layout)
        if layout.get("access", "read-only") != "read-only":
            self._written_textures[slot] = texture, format
        return texture.create_view(dimension=dimension)

    def _buffer(self, slot, layout):
        if slot is None:
            stage = self._inputs.stage
            data = np.array([stage.get(key, [0])[0] for key in DRAW_PARAMETERS]).astype(np.int32)
        else:
            # Another entry point's buffer is in the layout too.
            data = self._inputs.buffers.get(slot, np.zeros(0, np.uint8))
        usage = BufferUsage.UNIFORM if layout["type"] == "uniform" else BufferUsage.STORAGE
        buffer = make_buffer(data, usage, layout["minBindingSize"])
        if layout["type"] == "storage" and slot in self._inputs.buffers:
            self._written_buffers[slot] = buffer
        return buffer


def _given(things, slot):
    if slot not in things:
        raise OutOfReach(f"nothing was generated for the descriptor {slot}")
    return things[slot]


def _sampler(state, type):
    address = _ADDRESS_MODES[state.address]
    return device().create_sampler(
        **{f"address_mode_{axis}": address for axis in "uvw"},
        mag_filter=state.filter,
        min_filter=state.filter,
        mipmap_filter=state.mipmap,
        compare=state.compare.replace("_", "-") if type == "comparison" else None,
    )
