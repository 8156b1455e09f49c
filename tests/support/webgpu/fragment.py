"""The host of a fragment shader.

Each quad of fragments is drawn as a triangle of its own, cut down to the quad by a scissor. The
inputs are first rounded onto a plane of few bits, which a rasteriser then interpolates exactly.
"""

import numpy as np
from wgpu import BufferUsage, TextureUsage

from shadir.grammar import spv
from shadir.ir import decorations
from support.webgpu.bindings import make_buffer
from support.webgpu.device import create_module, device
from support.webgpu.host import Host
from support.webgpu.textures import download
from support.webgpu.varyings import (
    SlotType,
    as_words,
    defined,
    input_columns,
    located,
    observe_port,
)
from support.webgpu.vertex import vertex_buffer_layout

Deco = spv.Decoration

WIDTH, HEIGHT = 16, 8
_DEPTH = {"format": "depth32float", "depth_compare": "always", "depth_write_enabled": True}
# The depth of a pixel whose fragment was discarded.
_UNTOUCHED = np.float32(0.123457)
# In pixels from the centre of a quad's first fragment. The area is a power of two.
_CORNERS = np.array([(-1, -1), (-1, 7), (7, -1)])
_SAMPLINGS = {Deco.Sample: "sample", Deco.Centroid: "centroid"}
# The viewport reaches past the target, since clipping would make a triangle inexact.
_MARGIN, _VIEWPORT = 8, 32
_PLANE_BITS = {4: 14, 2: 8}
# With one sample to a pixel, and one triangle to a draw.
_FIXED_INPUTS = {
    "SampleId": 0,
    "SampleMask": 1,
    "SamplePosition": 0.5,
    "PrimitiveId": 0,
    "Layer": 0,
}
# Onto a target that holds 1, this writes the second source.
_SHOW_SECOND_SOURCE = {"src_factor": "zero", "dst_factor": "src1", "operation": "add"}


def _is_flat(port):
    return not port.is_float or decorations.has(port.decorations, Deco.Flat)


def _interpolation(port):
    """What a vertex shader must declare to match an input of the source."""
    if _is_flat(port):
        return "flat"
    kinds = {each.kind for each in port.decorations}
    sampling = [word for kind, word in _SAMPLINGS.items() if kind in kinds][:1]
    return ", ".join(["linear" if Deco.NoPerspective in kinds else "perspective", *sampling])


def _planar(values):
    """The same quads, where each that varies is a plane."""
    quads = np.nan_to_num(values.astype(float), posinf=1, neginf=-1).reshape(-1, 4, values[0].size)
    _, exponent = np.frexp(np.abs(quads).max(1, keepdims=True))
    grid = np.exp2(exponent - _PLANE_BITS[values.itemsize])
    first, right, below, _ = np.split(np.rint(quads / grid) * grid, 4, 1)
    plane = np.concatenate([first, right, below, right + below - first], 1)
    is_constant = (quads == quads[:, :1]).all(1, keepdims=True)
    return np.where(is_constant, quads, plane).astype(values.dtype).reshape(values.shape)


def _pixels(items):
    order, across = np.arange(items), WIDTH // 2
    return order // 4 % across * 2 + order % 2, order // 4 // across * 2 + order // 2 % 2


class FragmentHost(Host):
    def __init__(self, wgsl, description, entry):
        super().__init__(wgsl, description, entry)
        self._varyings = located(entry["inputs"])
        colours = located(entry["outputs"])
        self._targets = {slot["location"]: type for slot, type in colours}
        self._sources = range(1 + any(slot.get("blendSrc") for slot, _ in colours))

    def fit(self, interface, inputs):
        super().fit(interface, inputs)
        stage, items = inputs.stage, inputs.groups[0]
        stage.pop("HelperInvocation", None)
        for key, port in interface.inputs.items():
            if key in _FIXED_INPUTS:
                stage[key][:] = _FIXED_INPUTS[key]
            elif port.builtin is None and not _is_flat(port):
                stage[key] = _planar(stage[key])
        # Even a shader that does not read it has a place in its input attachments.
        depth, inverse_w = stage.get("FragCoord", np.ones((items, 4)))[::4, 2:].repeat(4, 0).T
        depth, inverse_w = np.floor(depth * 256) / 256, np.exp2(np.rint(np.log2(inverse_w)))
        x, y = _pixels(items)
        stage["FragCoord"] = np.stack([x + 0.5, y + 0.5, depth, inverse_w], 1).astype(np.float32)

    def _vertex_stage(self, columns):
        members, parameters, values = [], [], []
        for index, (slot, type) in enumerate(self._varyings):
            ports = [port for place, (port, _) in columns.items() if place[0] == slot["location"]]
            how = _interpolation(ports[0]) if ports else slot["interpolation"]
            place = f"@location({slot['location']})"
            # wgpu compares the spelling too, so no default is stated.
            place += "" if how == "perspective" else f" @interpolate({how})"
            members.append(f"{place} v{index}: {slot['type']}")
            parameters.append(f"@location({index + 1}) v{index}: {type.wide_name}")
            values.append(f"{slot['type']}(v{index})")
        text = f"""{"enable f16;" if "enable f16;" in self.wgsl else ""}
            struct Out {{ @builtin(position) at: vec4f, {", ".join(members)} }}
            @vertex fn main(@location(0) at: vec4f, {", ".join(parameters)}) -> Out {{
              return Out(at, {", ".join(values)});
            }}"""
        types = [SlotType("f", 4), *(type for _, type in self._varyings)]
        layout = vertex_buffer_layout([({"location": n}, type) for n, type in enumerate(types)])
        return {"module": create_module(text), "buffers": [layout]}

    def create_pipeline(self, stage, interface, inputs):
        """One for each source of blending."""
        vertex = self._vertex_stage(input_columns(interface, inputs))
        pipelines = []
        for source in self._sources:
            blend = dict.fromkeys(["color", "alpha"], _SHOW_SECOND_SOURCE) if source else None
            targets = [
                {"format": format, "blend": blend, "write_mask": 15 if n in self._targets else 0}
                for n, format in enumerate(self._formats())
            ]
            pipelines.append(
                device().create_render_pipeline(
                    layout=self.layout,
                    vertex=vertex,
                    depth_stencil=_DEPTH,
                    fragment=stage | {"targets": targets},
                )
            )
        return pipelines

    def _formats(self):
        """wgpu allows no gaps, so a target that nothing writes fills each."""
        count = max(self._targets, default=-1) + 1
        return [self._targets.get(n, SlotType("f", 1)).target_format for n in range(count)]

    def execute(self, pipelines, bound, interface, inputs, seen):
        items, columns = inputs.groups[0], input_columns(interface, inputs)
        # Fragments whose flat inputs differ cannot share a triangle.
        flat = [values.reshape(-1, 4) for port, values in columns.values() if _is_flat(port)]
        side = 1 if any((each != each[:, :1]).any() for each in flat) else 2
        vertices = make_buffer(self._vertices(columns, inputs, side), BufferUsage.VERTEX)
        for source, pipeline in enumerate(pipelines):
            written, depth = self._draw(pipeline, bound, vertices, items, side)
            for key, port in interface.outputs.items():
                index = decorations.number(port.decorations, Deco.Index) or 0
                if port.builtin is None and index == source:
                    seen.outputs[key] = observe_port(interface, port, written, items)
        seen.discarded = depth == _UNTOUCHED
        if "FragDepth" in interface.outputs:
            seen.outputs["FragDepth"] = defined(depth)

    def _vertices(self, columns, inputs, side):
        items, stage = inputs.groups[0], inputs.stage
        firsts = np.arange(0, items, side * side)
        is_front = stage.get("FrontFacing", np.ones(items, bool))[firsts]
        corners = np.where(is_front[:, None, None], _CORNERS, _CORNERS[::-1])
        centres = np.stack(_pixels(items), 1)[firsts, None] + 0.5
        depth, inverse_w = stage["FragCoord"][firsts, 2:].T
        position = np.ones((len(firsts), 3, 4))
        position[..., :2] = ((centres + corners + _MARGIN) / _VIEWPORT * 2 - 1) * (1, -1)
        position[..., 2] = depth[:, None]
        attributes = [(position / inverse_w[:, None, None]).astype(np.float32).view(np.uint32)]
        for slot, type in self._varyings:
            words = as_words(columns, slot["location"], type, items)
            at_corners = words[firsts, None].repeat(3, 1)
            if slot["interpolation"] != "flat" and side == 2:
                quads = words.view(np.float32).astype(float).reshape(-1, 4, 4)
                plane = quads[:, :1] + corners @ (quads[:, 1:3] - quads[:, :1])
                at_corners = plane.astype(np.float32).view(np.uint32)
            attributes.append(at_corners)
        return np.stack(attributes, 2)

    def _draw(self, pipeline, bound, vertices, items, side):
        """For each fragment its colours and its depth."""
        usage, size = TextureUsage.RENDER_ATTACHMENT | TextureUsage.COPY_SRC, (WIDTH, HEIGHT, 1)
        *targets, depth = [
            device().create_texture(size=size, format=format, usage=usage)
            for format in (*self._formats(), _DEPTH["format"])
        ]
        cleared = {"load_op": "clear", "store_op": "store"}
        untouched = {"depth_load_op": "clear", "depth_clear_value": float(_UNTOUCHED)}
        untouched |= {"view": depth.create_view(), "depth_store_op": "store"}
        encoder = device().create_command_encoder()
        drawing = encoder.begin_render_pass(
            color_attachments=[
                cleared | {"view": each.create_view(), "clear_value": (1, 1, 1, 1)}
                for each in targets
            ],
            depth_stencil_attachment=untouched,
        )
        drawing.set_pipeline(pipeline)
        drawing.set_viewport(-_MARGIN, -_MARGIN, _VIEWPORT, _VIEWPORT, 0, 1)
        bound.bind(drawing)
        drawing.set_vertex_buffer(0, vertices)
        x, y = _pixels(items)
        for triangle, first in enumerate(range(0, items, side * side)):
            drawing.set_scissor_rect(int(x[first]), int(y[first]), side, side)
            drawing.draw(3, first_vertex=3 * triangle)
        drawing.end()
        device().queue.submit([encoder.finish()])
        written = {
            location: download(targets[location], type.dtype, type.count)[0, y, x]
            for location, type in self._targets.items()
        }
        return written, download(depth, np.float32, 1)[0, y, x, 0]
