"""Runs an entry point of any stage: `Inputs` in, `Observations` out."""

from __future__ import annotations

from collections.abc import Mapping
from math import inf, prod
from time import monotonic
from typing import Final

import numpy as np

from shadir.analysis.call_graph import CallGraph
from shadir.analysis.interface import WORKGROUP_MODELS, Interface, describe
from shadir.errors import UnsupportedError
from shadir.grammar import spv
from shadir.ir import decorations
from shadir.ir.limits import compiling
from shadir.ir.shader import EntryPoint, Shader
from shadir.passes.backend.kernel_arguments import Launch, as_compute_shader
from shadir.run.inputs import HEAP_SET, Array, Inputs
from shadir.run.interpreter.addresses import AddressSpace
from shadir.run.interpreter.float_hooks import Hooks
from shadir.run.interpreter.hooks import HookCache
from shadir.run.interpreter.linearize import LinearCode
from shadir.run.interpreter.machine import Machine
from shadir.run.interpreter.memo import Memo
from shadir.run.interpreter.memory import MachineMemory, shared_by_group
from shadir.run.interpreter.options import Options
from shadir.run.interpreter.scheduler import Scheduler
from shadir.run.interpreter.stages import final_outputs
from shadir.run.layout import Layouts, layouts_of
from shadir.run.observations import Effect, Emission, Observations, Observed, ObservedBuffer
from shadir.run.preconditions import check_sizes, unbindable

# A batch is wide enough to hide NumPy's overhead, and its values small enough for the cache.
_BATCH_LANES: Final = 1 << 14
_BATCH_BYTES: Final = 1 << 28
_BYTES_PER_REGISTER: Final = 16
_TRIAL_LOCAL_SIZE: Final = (8, 1, 1)
_STRICT: Final = Options()


class Interpreter:
    """Prepared once for each choice of specialisation constants. The shader must not change."""

    def __init__(self, shader: Shader, entry: EntryPoint, calls: CallGraph | None = None) -> None:
        """The interpreters of a shader's entry points may share its call graph."""
        if entry.model == spv.ExecutionModel.Kernel:
            # No host launches it. A workgroup of one would hide all use of local memory.
            required = decorations.has(entry.function.execution_modes, spv.ExecutionMode.LocalSize)
            shader = as_compute_shader(entry, Launch(None if required else _TRIAL_LOCAL_SIZE))
            entry, calls = shader.entry_points[0], None
        self._shader, self._entry, self._calls = shader, entry, calls
        self._interfaces: dict[tuple[tuple[int, int], ...], Interface] = {}
        self._code: dict[tuple[Layouts, bool, bool], LinearCode] = {}
        self._memo, self._hooks = Memo(), HookCache()

    def interface(self, spec: Mapping[int, int] | None = None) -> Interface:
        key = tuple(sorted((spec or {}).items()))
        if key not in self._interfaces:
            with compiling():
                interface = describe(self._shader, self._entry, dict(key), self._calls)
                layouts_of(interface)  # Refuses what is too large.
            self._interfaces[key] = interface
        return self._interfaces[key]

    def run(self, inputs: Inputs, options: Options = _STRICT) -> Observations:
        interface = self.interface(inputs.spec)
        check_sizes(interface, inputs.subgroup_size)
        if not options.lenient and (obstacle := unbindable(interface)):
            raise UnsupportedError(obstacle)
        prints = options.printf is not None
        key = layouts_of(interface, inputs.subgroup_size), options.last_arm_first, prints
        if key not in self._code:
            with compiling():
                space = AddressSpace(interface, inputs.subgroup_size, self._memo)
                self._code[key] = LinearCode(space, options.last_arm_first, prints)
        with np.errstate(all="ignore"):
            return _run(self._code[key], inputs, options, self._hooks.hooks(interface, options))


def _batch_items(code: LinearCode, subgroup_size: int) -> int:
    interface = code.space.interface
    group_size = prod(interface.local_size)
    footprint = len(code.registers) * _BYTES_PER_REGISTER * group_size
    for variable in code.space.numbers:
        if variable not in code.space.resources and variable not in code.space.tables:
            copies = 1 if shared_by_group(variable.mode, interface.model) else group_size
            footprint += code.space.layouts.of(variable.data_type).size * copies
    items = min(_BATCH_LANES // group_size, _BATCH_BYTES // footprint)
    # Where subgroups and quads span items, a batch must not cut one.
    unit = 1 if interface.model in WORKGROUP_MODELS else max(subgroup_size, 4)
    return max(items // unit, 1) * unit


def _run(code: LinearCode, inputs: Inputs, options: Options, hooks: Hooks) -> Observations:
    memory = MachineMemory(code.space, inputs, options)
    batches = []
    items = options.items or range(prod(inputs.groups))
    size = _batch_items(code, inputs.subgroup_size)
    deadline = monotonic() + (inf if options.timeout is None else options.timeout)
    for start in items[::size]:
        memory.start_batch()
        machine = Machine(memory, range(start, min(start + size, items.stop)))
        if (helpers := inputs.stage.get("HelperInvocation")) is not None:
            machine.add_helpers(helpers[start : machine.items.stop].astype(bool))
        scheduler = Scheduler(code, machine, hooks)
        scheduler.run(options.max_steps, deadline)
        machine.seen.outputs, machine.seen.steps = final_outputs(machine), scheduler.steps
        batches.append(machine.seen)
        if options.probe is not None and not options.probe.end_batch():
            break
    seen = batches[0] if len(batches) == 1 else _join(batches)
    seen.faults = list(memory.faults)
    seen.hidden_races = memory.hidden_races
    seen.trace = None if memory.tracer is None else memory.tracer.trace
    _observe_memory(memory, seen)
    return seen


def _observe_memory(memory: MachineMemory, seen: Observations) -> None:
    if memory.has_lost_lanes:
        _undefine_writable(memory)
    for slot, region in memory.buffers.items():
        if region.written:
            seen.buffers[slot] = ObservedBuffer(*region.by_byte())
    for slot, image in memory.storage_images.items():
        if image.region.written:
            seen.images[slot] = image.observe()


def _undefine_writable(memory: MachineMemory) -> None:
    resources = [each for each in memory.space.interface.resources if each.used]
    buffers = {each.key for each in resources if each.kind == "storage buffer"}
    for slot in memory.inputs.buffers:
        if slot[:2] in buffers or slot[0] == HEAP_SET:
            memory.buffer(slot, "").undefine()
    for each in resources:
        if each.image is not None and each.image.storage and each.image.dim != spv.Dim.SubpassData:
            for slot in memory.inputs.images:
                if slot[:2] == each.key:
                    memory.storage_image(slot, each).region.undefine()


def _join(batches: list[Observations]) -> Observations:
    """The batches as if they had run as one."""
    whole = Observations(steps=max((batch.steps for batch in batches), default=0))
    if not batches:
        return whole
    whole.lost = np.concatenate([batch.lost for batch in batches])
    whole.strayed = np.concatenate([batch.strayed for batch in batches])
    whole.discarded = np.concatenate([batch.discarded for batch in batches])
    for key in batches[0].outputs:
        parts = [batch.outputs[key] for batch in batches]
        values, undefined = [part.values for part in parts], [part.undefined for part in parts]
        whole.outputs[key] = Observed(np.concatenate(values), np.concatenate(undefined))
    start = 0
    for batch in batches:
        _append_events(whole, batch, start)
        start += len(batch.lost)
    return whole


def _append_events(whole: Observations, batch: Observations, start: int) -> None:
    def pad(rows: Array) -> Array:
        padded = np.zeros((len(whole.lost), *rows.shape[1:]), rows.dtype)
        padded[start : start + len(rows)] = rows
        return padded

    for emission in batch.emissions:
        outputs = emission.outputs and {k: v.map(pad) for k, v in emission.outputs.items()}
        whole.emissions.append(Emission(pad(emission.lanes), emission.stream, outputs))
    for effect in batch.effects:
        integers, floats = effect.integers.map(pad), effect.floats.map(pad)
        whole.effects.append(Effect(effect.name, pad(effect.lanes), integers, floats))
