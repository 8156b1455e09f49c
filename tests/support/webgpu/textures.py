"""Texture formats, and the way of an `Image` to the device and back."""

import re
from dataclasses import dataclass
from functools import cache

import numpy as np
from wgpu import BufferUsage, TextureUsage

from support.webgpu.device import device

SAMPLES = 4
_ROW_ALIGNMENT = 256
_KINDS = {"float": "f", "uint": "u", "sint": "i", "unorm": "u", "snorm": "i"}
_SAMPLED_KINDS = {"float": "float", "unfilterable-float": "float", "uint": "uint", "sint": "sint"}
_SCALARS = {"float": "f32", "uint": "u32", "sint": "i32"}
# A multisampled texture can only be drawn. Each sample takes its value from a layer.
_FILL_SAMPLES = """
@group(0) @binding(0) var layers: texture_2d_array<T>;
@vertex fn cover(@builtin(vertex_index) n: u32) -> @builtin(position) vec4f {
  return vec4f(f32(n & 1) * 4 - 1, f32(n & 2) * 2 - 1, 0, 1);
}
@fragment fn fill(@builtin(position) at: vec4f, @builtin(sample_index) n: u32)
    -> @location(0) vec4<T> {
  return textureLoad(layers, vec2u(at.xy), n, 0);
}
"""


class OutOfReach(Exception):
    """The shader needs something that this host, or wgpu, cannot give."""


@dataclass(frozen=True)
class Format:
    name: str
    channels: int
    dtype: np.dtype
    kind: str

    @staticmethod
    def named(name):
        parts = re.fullmatch(r"(r|rg|rgba|depth)(8|16|32)([a-z]+)", name)
        if parts is None:
            raise OutOfReach(f"the format {name}")
        dtype = np.dtype(f"{_KINDS[parts[3]]}{int(parts[2]) // 8}")
        return Format(name, 1 if parts[1] == "depth" else len(parts[1]), dtype, parts[3])

    @staticmethod
    def for_layout(entry):
        """The most precise that a bind group layout entry accepts, and that can be filled."""
        if "storageTexture" in entry:
            return Format.named(entry["storageTexture"]["format"])
        layout = entry["texture"]
        if layout["sampleType"] == "depth":
            return Format.named("depth16unorm")
        bits = 16 if layout["multisampled"] else 32
        return Format.named(f"rgba{bits}{_SAMPLED_KINDS[layout['sampleType']]}")

    def encode(self, texels):
        texels = texels[..., : self.channels]
        if self.kind.endswith("norm"):
            least = -1 if self.kind == "snorm" else 0
            texels = np.rint(np.nan_to_num(texels).clip(least, 1) * np.iinfo(self.dtype).max)
        return np.ascontiguousarray(texels.astype(self.dtype))

    def decode(self, stored):
        if self.kind.endswith("norm"):
            return np.maximum(stored / np.iinfo(self.dtype).max, -1).astype(np.float32)
        return stored.astype(f"{self.dtype.kind}4")

    def rounded(self, texels):
        return self.decode(self.encode(texels))

    def step(self, texels):
        """How far apart two neighbouring values of the format are."""
        if self.kind.endswith("norm"):
            return 1.001 / np.iinfo(self.dtype).max
        return np.abs(np.spacing(self.encode(texels))) if self.dtype == np.float16 else 0


def upload(image, format, view_dimension, is_storage):
    depth, height, width, _ = image.levels[0].shape
    texture = device().create_texture(
        size=(width, height, depth),
        mip_level_count=len(image.levels),
        dimension={"3d": "3d", "1d": "1d"}.get(view_dimension, "2d"),
        format=format.name,
        usage=TextureUsage.COPY_DST
        | TextureUsage.COPY_SRC
        | (TextureUsage.STORAGE_BINDING if is_storage else TextureUsage.TEXTURE_BINDING),
    )
    for number, level in enumerate(image.levels):
        stored = format.encode(level)
        layout = {"bytes_per_row": stored[0, 0].nbytes, "rows_per_image": stored.shape[1]}
        target = {"texture": texture, "mip_level": number}
        device().queue.write_texture(target, stored, layout, stored.shape[2::-1])
    return _as_samples(texture, format) if image.samples > 1 else texture


def download(texture, dtype, channels):
    """Level 0, as (z, y, x, channels)."""
    width, height, depth = texture.size
    row = width * channels * np.dtype(dtype).itemsize
    pitch = row + -row % _ROW_ALIGNMENT
    usage = BufferUsage.COPY_DST | BufferUsage.MAP_READ
    buffer = device().create_buffer(size=pitch * height * depth, usage=usage)
    encoder = device().create_command_encoder()
    target = {"buffer": buffer, "bytes_per_row": pitch, "rows_per_image": height}
    encoder.copy_texture_to_buffer({"texture": texture}, target, texture.size)
    device().queue.submit([encoder.finish()])
    buffer.map_sync("READ")
    rows = np.frombuffer(buffer.read_mapped(), np.uint8).reshape(-1, pitch)[:, :row]
    return rows.copy().view(dtype).reshape(depth, height, width, channels)


@cache
def _fill_pipeline(format):
    module = device().create_shader_module(code=_FILL_SAMPLES.replace("T", _SCALARS[format.kind]))
    return device().create_render_pipeline(
        layout="auto",
        vertex={"module": module},
        multisample={"count": SAMPLES},
        fragment={"module": module, "targets": [{"format": format.name}]},
    )


def _as_samples(layers, format):
    usage = TextureUsage.RENDER_ATTACHMENT | TextureUsage.TEXTURE_BINDING
    texture = device().create_texture(
        size=(*layers.size[:2], 1), sample_count=SAMPLES, format=format.name, usage=usage
    )
    pipeline, encoder = _fill_pipeline(format), device().create_command_encoder()
    entries = [{"binding": 0, "resource": layers.create_view(dimension="2d-array")}]
    group = device().create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)
    target = {"view": texture.create_view(), "load_op": "clear", "store_op": "store"}
    drawing = encoder.begin_render_pass(color_attachments=[target])
    drawing.set_pipeline(pipeline)
    drawing.set_bind_group(0, group)
    drawing.draw(3)
    drawing.end()
    device().queue.submit([encoder.finish()])
    return texture
