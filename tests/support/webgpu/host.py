"""What every stage's host shares, and the host of a compute shader."""

from functools import cache
from math import prod

import numpy as np
from wgpu import BufferUsage

from shadir.run.layout import host_dtype
from shadir.run.observations import Observations
from support.webgpu.bindings import (
    BoundInputs,
    bindings_of,
    fit_to_bindings,
    layouts_for,
    make_buffer,
    read_buffer,
)
from support.webgpu.device import create_module, device

_SUBGROUP_SIZE = """
@group(0) @binding(0) var<storage, read_write> found: u32;
@compute @workgroup_size(1) fn main(@builtin(subgroup_size) size: u32) { found = size; }
"""


class Host:
    """Runs one entry point. The source's `interface` only says where its ports lie."""

    def __init__(self, wgsl, description, entry):
        self.wgsl, self.description, self.entry = wgsl, description, entry
        self.module = create_module(wgsl)
        self.bindings = bindings_of(description)
        self.layouts = layouts_for(description)
        self.layout = device().create_pipeline_layout(bind_group_layouts=self.layouts)
        self._pipelines = {}

    def fit(self, interface, inputs):
        """Change the inputs into the nearest that this host can give."""
        fit_to_bindings(inputs, self.bindings)
        if "enable subgroups;" in self.wgsl:
            inputs.subgroup_size = subgroup_size()

    def run(self, interface, inputs):
        spec = tuple(sorted(inputs.spec.items()))
        if spec not in self._pipelines:
            stage = {"module": self.module, "entry_point": self.entry["name"]}
            stage["constants"] = self._constants(interface, inputs.spec)
            self._pipelines[spec] = self.create_pipeline(stage, interface, inputs)
        invocations = prod(inputs.groups) * prod(interface.local_size)
        none = np.zeros(invocations, bool)
        seen = Observations(discarded=none, lost=none, strayed=none)
        bound = BoundInputs(self.bindings, self.layouts, inputs)
        self.execute(self._pipelines[spec], bound, interface, inputs, seen)
        bound.observe(seen)
        return seen

    def _constants(self, interface, spec):
        values = {}
        for number in (each["id"] for each in self.description["overrides"] if each["id"] in spec):
            dtype = host_dtype(interface.spec_constants[number].scalar)
            values[str(number)] = float(np.array(spec[number], f"u{dtype.itemsize}").view(dtype))
        return values

    def create_pipeline(self, stage, interface, inputs):
        raise NotImplementedError

    def execute(self, pipeline, bound, interface, inputs, seen):
        raise NotImplementedError


class ComputeHost(Host):
    def create_pipeline(self, stage, interface, inputs):
        return device().create_compute_pipeline(layout=self.layout, compute=stage)

    def execute(self, pipeline, bound, interface, inputs, seen):
        dispatch(pipeline, inputs.groups, bound)


def dispatch(pipeline, groups, bound=None, own_buffers=()):
    """The host's own buffers form one more group, after the shader's."""
    encoder = device().create_command_encoder()
    computing = encoder.begin_compute_pass()
    computing.set_pipeline(pipeline)
    number = bound.bind(computing) if bound else 0
    if own_buffers:
        entries = [{"binding": n, "resource": {"buffer": b}} for n, b in enumerate(own_buffers)]
        layout = pipeline.get_bind_group_layout(number)
        computing.set_bind_group(number, device().create_bind_group(layout=layout, entries=entries))
    computing.dispatch_workgroups(*groups)
    computing.end()
    device().queue.submit([encoder.finish()])


@cache
def subgroup_size():
    stage = {"module": create_module(_SUBGROUP_SIZE)}
    pipeline = device().create_compute_pipeline(layout="auto", compute=stage)
    found = make_buffer(np.zeros(1, np.uint32), BufferUsage.STORAGE)
    dispatch(pipeline, (1, 1, 1), own_buffers=[found])
    return int(read_buffer(found).view(np.uint32)[0])
