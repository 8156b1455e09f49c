"""What a stage gives besides memory: outputs, emitted vertices, mesh sizes, discards."""

from __future__ import annotations

from typing import Final

import numpy as np

from shadir.analysis.interface import MESH_MODELS, TASK_MODELS
from shadir.analysis.ports import Port
from shadir.grammar import spv
from shadir.ir import decorations, ops
from shadir.ir.values import Value, Variable
from shadir.run.inputs import Array
from shadir.run.interpreter import uninterpreted
from shadir.run.interpreter.addresses import AddressSpace
from shadir.run.interpreter.lanes import Handler, Lanes, always, any_along, choose, dtype_of, stack
from shadir.run.interpreter.machine import Machine, MachineFactories, MachineFactory
from shadir.run.layout import host_dtype, layouts_of
from shadir.run.observations import Emission, Observed
from shadir.run.ordering import NO_ORDERING
from shadir.run.trace import INTERLOCK_END, INTERLOCK_START

Model = spv.ExecutionModel

MESH_COUNTS: Final = "mesh counts"
MESH_TASKS: Final = "mesh tasks"
RAY_ENDING: Final = "ray ending"
_RAY_ENDINGS: Final = {ops.IGNORE_INTERSECTION: 1, ops.TERMINATE_RAY: 2}
# The outputs that no variable holds, and how many numbers each has.
_RESULTS: Final = {
    Model.MeshEXT: (MESH_COUNTS, 2),
    Model.TaskEXT: (MESH_TASKS, 3),
    Model.AnyHitKHR: (RAY_ENDING, 1),
}
_SHARING_MODELS: Final = (*MESH_MODELS, *TASK_MODELS, Model.TessellationControl)
_PRIMITIVE_INDICES: Final = (
    spv.BuiltIn.PrimitivePointIndicesEXT,
    spv.BuiltIn.PrimitiveLineIndicesEXT,
    spv.BuiltIn.PrimitiveTriangleIndicesEXT,
)


def _read_ports(machine: Machine, ports: list[Port], step: int) -> dict[str, Observed]:
    """The outputs of every `step`th lane."""
    layouts, whole = layouts_of(machine.interface), dict[Variable, Lanes]()
    found = {}
    for port in ports:
        variable, type = port.variable, port.variable.data_type
        if variable not in whole:
            region = machine.memory.of_variable(machine, variable)
            whole[variable] = region.read(0, layouts.of(type), dtype_of(type, layouts), None)
        value = whole[variable].rows(port.positions).spread(machine.count)
        shape = machine.count // step, *port.shape
        values = value.recast(host_dtype(port.scalar)).data[:, ::step].T.reshape(shape)
        found[port.key] = Observed(values, value.undefined[:, ::step].T.reshape(shape))
    return found


def _hide(output: Observed, rows: Array) -> None:
    """Make undefined what a mask over the leading axes selects."""
    output.undefined = output.undefined.copy()
    output.undefined[rows] = True


def _result(machine: Machine, key: str, size: int) -> Lanes:
    return machine.results.get(key) or Lanes(np.zeros((size, machine.count), np.uint32))


def final_outputs(machine: Machine) -> dict[str, Observed]:
    model = machine.interface.model
    if model == Model.Geometry:
        return {}
    step = machine.group_size if model in _SHARING_MODELS else 1
    outputs = _read_ports(machine, list(machine.interface.outputs.values()), step)
    if model in _RESULTS:
        key, size = _RESULTS[model]
        result = _result(machine, key, size)
        outputs[key] = Observed(result.data[:, ::step].T, result.undefined[:, ::step].T)
    if model == Model.MeshEXT:
        _hide_unused_rows(machine, outputs)
    gone = machine.seen.lost | machine.seen.discarded
    gone = machine.has_no_outputs if machine.memory.options.shows_helpers else gone
    gone = any_along(gone.reshape(-1, step), 1)
    if gone.any():
        for output in outputs.values():
            _hide(output, gone)
    return outputs


def _hide_unused_rows(machine: Machine, outputs: dict[str, Observed]) -> None:
    counts = outputs[MESH_COUNTS]
    for key, port in machine.interface.outputs.items():
        per_primitive = decorations.has(port.decorations, spv.Decoration.PerPrimitiveEXT)
        column = int(per_primitive or port.builtin in _PRIMITIVE_INDICES)
        used = np.where(counts.undefined[:, column], 0, counts.values[:, column])
        _hide(outputs[key], np.arange(port.shape[0]) >= used[:, None])


def _stream_of(instr: Value, space: AddressSpace) -> int:
    return space.interface.constants.integer(instr.operands[0]) if instr.operands else 0


def _emit_vertex(instr: Value, space: AddressSpace) -> Handler:
    stream, everything = _stream_of(instr, space), space.interface.outputs.values()
    ports = [
        port
        for port in everything
        if (decorations.number(port.decorations, spv.Decoration.Stream) or 0) == stream
    ]

    def handler(machine: Machine, *operands: Lanes) -> None:
        vertex = _read_ports(machine, ports, 1)
        machine.seen.emissions.append(Emission(machine.mask, stream, vertex))
        for port in everything:
            machine.memory.of_variable(machine, port.variable).undefine(machine.mask)

    return handler


def _end_primitive(instr: Value, space: AddressSpace) -> Handler:
    stream = _stream_of(instr, space)
    return lambda machine, *_: machine.seen.emissions.append(Emission(machine.mask, stream, None))


def _set_for_group(key: str, size: int) -> MachineFactory:
    """The first active lane of each workgroup speaks for it."""

    def handler(machine: Machine, *operands: Lanes) -> None:
        active = machine.mask.reshape(-1, machine.group_size)
        first = machine.lane - machine.local + active.argmax(1)[machine.group]
        value, old = stack(operands[:size]).across(first), _result(machine, key, size)
        machine.results[key] = choose(any_along(active, 1)[machine.group], value, old)

    return always(handler)


def _end_ray(instr: Value, space: AddressSpace) -> Handler:
    ending = Lanes(np.array([[_RAY_ENDINGS[instr.op]]], np.uint32))

    def handler(machine: Machine) -> None:
        endings = machine.keep(ending, _result(machine, RAY_ENDING, 1))
        machine.results[RAY_ENDING] = endings.spread(machine.count)

    return handler


def _demote(machine: Machine) -> None:
    machine.seen.discarded |= machine.mask
    machine.add_helpers(machine.mask)


def _terminate(machine: Machine) -> None:
    _demote(machine)
    machine.has_no_outputs |= machine.mask


def _abort(instr: Value, space: AddressSpace) -> Handler:
    record = uninterpreted.build(instr, space)

    def handler(machine: Machine, *message: Lanes) -> None:
        machine.fault(instr, machine.mask, "the shader aborts")
        record(machine, *message)

    return handler


def _barrier(machine: Machine, execution: Lanes | None, memory: Lanes, semantics: Lanes) -> None:
    machine.memory.synchronise()
    if (tracer := machine.tracer) is not None:
        promise = tracer.ordering(execution, memory, semantics)
        if promise != NO_ORDERING:
            tracer.fence("a barrier", promise)


def _interlock(kind: str) -> MachineFactory:
    def handler(machine: Machine) -> None:
        machine.memory.synchronise()
        if machine.tracer is not None:
            machine.tracer.fence(kind, NO_ORDERING)

    return always(handler)


# After one that terminates, the scheduler stops the lanes; it also makes them wait at barriers.
FACTORIES: Final[MachineFactories] = {
    **dict.fromkeys([ops.EMIT_VERTEX, ops.EMIT_STREAM_VERTEX], _emit_vertex),
    **dict.fromkeys([ops.END_PRIMITIVE, ops.END_STREAM_PRIMITIVE], _end_primitive),
    ops.SET_MESH_OUTPUTS: _set_for_group(*_RESULTS[Model.MeshEXT]),
    ops.EMIT_MESH_TASKS: _set_for_group(*_RESULTS[Model.TaskEXT]),
    **dict.fromkeys(_RAY_ENDINGS, _end_ray),
    **dict.fromkeys([ops.KILL, ops.TERMINATE], always(_terminate)),
    ops.DEMOTE: always(_demote),
    ops.ABORT: _abort,
    ops.IS_HELPER: always(lambda machine: Lanes(machine.helper[None])),
    ops.CONTROL_BARRIER: always(_barrier),
    ops.MEMORY_BARRIER: always(lambda machine, *operands: _barrier(machine, None, *operands)),
    # Each fragment has a pixel to itself, and an assumption does nothing.
    spv.Op.BeginInvocationInterlockEXT: _interlock(INTERLOCK_START),
    spv.Op.EndInvocationInterlockEXT: _interlock(INTERLOCK_END),
    spv.Op.AssumeTrueKHR: always(lambda machine, condition: None),
}
