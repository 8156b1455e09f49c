"""The host of a vertex shader.

WebGPU cannot capture vertices. So the entry point loses its attributes, and a compute shader calls
it and stores each result. The text as written must also make a render pipeline.
"""

import re
from dataclasses import dataclass

import numpy as np
from wgpu import BufferUsage, ShaderStage

from support.webgpu.bindings import layouts_for, make_buffer, read_buffer
from support.webgpu.device import create_module, device
from support.webgpu.host import Host, dispatch
from support.webgpu.varyings import (
    SlotType,
    as_words,
    defined,
    input_columns,
    located,
    observe_port,
)

_ATTRIBUTES = r"(?:@\w+(?:\([^)]*\))?\s+)+"
_DECLARATION = re.compile(rf"({_ATTRIBUTES})(\w+): (array<f32, \d+u?>|[\w<>]+)")
_BUILT_INS = {"vertex_index": "VertexIndex", "instance_index": "InstanceIndex"}
_CALLER = """
@group({group}) @binding(0) var<storage> host_in: array<vec4u>;
@group({group}) @binding(1) var<storage, read_write> host_out: array<vec4u>;
@compute @workgroup_size(1) fn host_main(@builtin(workgroup_id) host_id: vec3u) {{
  let host_result = {name}({arguments});
{stores}
}}
"""


@dataclass
class _Slot:
    # A location, or the name of a built-in.
    place: int | str
    expression: str
    type: SlotType


def _slots(declarations):
    """Each clip distance is a slot of its own."""
    found = []
    for attributes, name, type in _DECLARATION.findall(declarations):
        kind, place = re.search(r"@(location|builtin)\((\w+)\)", attributes).groups()
        if type.startswith("array"):
            count = int(re.search(r", (\d+)", type)[1])
            found += [_Slot(place, f"{name}[{n}]", SlotType("f", 1)) for n in range(count)]
        else:
            found.append(
                _Slot(int(place) if kind == "location" else place, name, SlotType.named(type))
            )
    return found


class VertexHost(Host):
    def __init__(self, wgsl, description, entry):
        super().__init__(wgsl, description, entry)
        name = entry["name"]
        header = re.search(rf"@vertex\s+fn {name}\(([^{{]*)\)\s*-> (\w+) {{", wgsl)
        self._inputs = _slots(header[1])
        self._outputs = _slots(re.search(rf"struct {header[2]} {{([^}}]*)}}", wgsl)[1])
        plain = f"fn {name}({re.sub(_ATTRIBUTES, '', header[1])}) -> {header[2]} {{"
        self._callable = wgsl.replace(header[0], plain) + self._caller(header[1])
        self.layouts = layouts_for(description, ShaderStage.COMPUTE)

    def _caller(self, parameters):
        arguments, stores = [], []
        types = [type for _, _, type in _DECLARATION.findall(parameters)]
        for index, (slot, type) in enumerate(zip(self._inputs, types, strict=True)):
            words = f"host_in[host_id.x * {len(types)} + {index}].{'xyzw'[: slot.type.count]}"
            arguments.append(f"{type}(bitcast<{slot.type.wide_name}>({words}))")
        for index, slot in enumerate(self._outputs):
            wide = f"{slot.type.wide_name}(host_result.{slot.expression})"
            padded = f"vec4{slot.type.letter}({wide}{', 0' * (4 - slot.type.count)})"
            target = f"host_out[host_id.x * {len(self._outputs)} + {index}]"
            stores.append(f"  {target} = bitcast<vec4u>({padded});")
        return _CALLER.format(
            group=len(self.description["bindGroupLayouts"]),
            name=self.entry["name"],
            arguments=", ".join(arguments),
            stores="\n".join(stores),
        )

    def create_pipeline(self, stage, interface, inputs):
        device().create_render_pipeline(
            layout=self.layout,
            vertex=stage | {"buffers": [vertex_buffer_layout(located(self.entry["inputs"]))]},
            depth_stencil={"format": "stencil8"},
        )
        own = [
            {"binding": binding, "visibility": ShaderStage.COMPUTE, "buffer": {"type": type}}
            for binding, type in enumerate(["read-only-storage", "storage"])
        ]
        layouts = [*self.layouts, device().create_bind_group_layout(entries=own)]
        return device().create_compute_pipeline(
            layout=device().create_pipeline_layout(bind_group_layouts=layouts),
            compute=stage | {"module": create_module(self._callable), "entry_point": "host_main"},
        )

    def execute(self, pipeline, bound, interface, inputs, seen):
        items, columns = inputs.groups[0], input_columns(interface, inputs)
        for name, key in _BUILT_INS.items():
            if key in inputs.stage:
                columns[name, 0] = None, inputs.stage[key]
        given = [as_words(columns, slot.place, slot.type, items) for slot in self._inputs]
        words = np.stack(given, 1) if given else np.zeros(4, np.uint32)
        results = np.zeros((items, len(self._outputs), 4), np.uint32)
        buffers = [make_buffer(each, BufferUsage.STORAGE) for each in (words, results)]
        dispatch(pipeline, (items, 1, 1), bound, buffers)
        results = read_buffer(buffers[1]).view(np.uint32).reshape(results.shape)
        parts = {}
        for index, slot in enumerate(self._outputs):
            part = results[:, index, : slot.type.count].view(slot.type.dtype)
            parts.setdefault(slot.place, []).append(part)
        written = {place: np.concatenate(each, 1) for place, each in parts.items()}
        for key, port in interface.outputs.items():
            if port.builtin is None:
                seen.outputs[key] = observe_port(interface, port, written, items)
        # In WebGPU's clip space y points up.
        seen.outputs["Position"] = defined(written["position"] * np.float32([1, -1, 1, 1]))
        if port := interface.outputs.get("ClipDistance"):
            unclipped = np.zeros((items, *port.shape), np.float32)
            seen.outputs[port.key] = defined(written.get("clip_distances", unclipped))


def vertex_buffer_layout(slots):
    """Four words for each attribute."""
    attributes = [
        {"format": type.vertex_format, "offset": 16 * index, "shader_location": slot["location"]}
        for index, (slot, type) in enumerate(slots)
    ]
    return {"array_stride": 16 * len(slots), "attributes": attributes}
