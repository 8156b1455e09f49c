"""Spares a stage the reading of what it could know otherwise.

A lane to which the stage before only ever writes one constant becomes that constant: where it is
not written it is undefined, and so may be that too. Interpolating a constant gives it back, unless
it is infinite or NaN. A lane that is always written along with another, and with the same value, is
read from that other, provided that both travel alike.

Only reads change here. `trimming` then removes the lanes that are no longer read.
"""

from __future__ import annotations

import math
from typing import Final

from shadir.ir import flags, ops, types
from shadir.ir.constants import ConstantPool, is_known
from shadir.ir.instructions import Instr
from shadir.ir.op import ORDERS, STRUCTURE, TERMINATES, UNKNOWN
from shadir.ir.values import Constant, Value
from shadir.passes.link.boundary import Boundary
from shadir.passes.link.rewrite_accesses import Home, rewire_read, scalar_paths
from shadir.passes.link.varyings import Lane, Mark, Path
from shadir.passes.stages.interface import Model, Stage

# After one of these, the outputs may have been seen, or flow may have gone another way.
_ENDS_RUN: Final = STRUCTURE | TERMINATES | ORDERS | UNKNOWN
_LONGEST_TRACE: Final = 32
_NOT_INTERPOLATED: Final = (Mark.Flat, Mark.PerPrimitiveEXT, Mark.PerVertexKHR)

# A write of one lane: the run of straight code that it is in, the vertex, and the scalar written.
_Event = tuple[int, Value | None, Value, Path]


def forward(boundary: Boundary) -> bool:
    """Change the consumer, and say whether it did."""
    histories = _histories(boundary)
    replacements: dict[Lane, Home | Value] = {}
    firsts: dict[tuple[object, ...], Lane] = {}
    for varying, traffic in boundary.inputs.items():
        read = [
            lane for leaf in varying.leaves for lane in leaf.lanes if lane in traffic.read_lanes
        ]
        for lane in read if traffic.is_plain else ():
            source = boundary.source_of(lane)
            history = histories.get(source)
            if not history:
                continue
            constant = _constant(boundary.consumer, lane, history)
            precision = lane.leaf.is_relaxed, source.leaf.is_relaxed
            first = firsts.setdefault((lane.leaf.transport, precision, *history), lane)
            if constant is not None or first != lane:
                replacements[lane] = constant or _own_home(first)
    return _replace(boundary, replacements)


def _replace(boundary: Boundary, replacements: dict[Lane, Home | Value]) -> bool:
    changed = False
    for varying, traffic in boundary.inputs.items():
        for read in traffic.reads:
            affected = not replacements.keys().isdisjoint(varying.lanes_at(read.path))
            # What feeds an invariant output must reach the driver alike in every pipeline.
            if affected and not read.source.flags & flags.INVARIANT:
                rewire_read(varying, read, lambda lane: replacements.get(lane) or _own_home(lane))
                changed = True
    return changed


def _own_home(lane: Lane) -> Home:
    return Home(lane.leaf.varying.variable, lane.leaf.path, lane.place)


def _constant(consumer: Stage, lane: Lane, history: list[_Event]) -> Constant | None:
    values = {value for _, _, value, _ in history if value.op is not ops.UNDEF}
    value = values.pop() if len(values) == 1 else None
    if not isinstance(value, Constant):
        return None
    shader = consumer.main.shader
    is_float = value.type.kind == types.FLOAT_KIND
    interpolated = consumer.model == Model.Fragment and not any(
        map(lane.leaf.has, _NOT_INTERPOLATED)
    )
    if is_float and interpolated and (shader.exact_floats or not math.isfinite(value.real)):
        return None
    return shader.constants.scalar(value.type, value.bits)


def _histories(boundary: Boundary) -> dict[Lane, list[_Event]]:
    """The writes of each lane in program order, for the lanes of which all are known."""
    writes = {
        write.instr: (traffic, write)
        for traffic in boundary.outputs.values()
        if not traffic.varying.fixed
        for write in traffic.writes
    }
    shader, run = boundary.producer.main.shader, 0
    histories: dict[Lane, list[_Event]] = {}
    for instr in boundary.producer.instructions():
        run += bool(instr.op.traits & _ENDS_RUN)
        if instr not in writes:
            continue
        (traffic, write), value = writes[instr], instr.operands[1]
        lanes = traffic.varying.lanes_at(write.path)
        for lane, path in zip(lanes, scalar_paths(value.type), strict=True):
            if lane not in traffic.loosely_written:
                event = (run, write.vertex, *_trace(shader.constants, value, path))
                histories.setdefault(lane, []).append(event)
    return histories


def _trace(constants: ConstantPool, value: Value, path: Path) -> tuple[Value, Path]:
    """Follow a scalar back through the instructions that only move it."""
    for _ in range(_LONGEST_TRACE):
        step = _moved_from(value, path) if isinstance(value, Instr) else None
        if step is None:
            break
        value, path = step
    while path and is_known(value):
        value, path = constants.element(value, path[0]), path[1:]
    return value, path


def _moved_from(instr: Instr, path: Path) -> tuple[Value, Path] | None:
    op, operands, literals = instr.op, instr.operands, instr.literals
    if op is ops.EXTRACT:
        return operands[0], literals + path
    if op is ops.INSERT:
        inside = path[: len(literals)] == literals
        return (operands[0], path[len(literals) :]) if inside else (operands[1], path)
    if op is ops.CONSTRUCT and instr.type.kind != types.VECTOR_KIND:
        return operands[path[0]], path[1:]
    if op is ops.CONSTRUCT or op is ops.SHUFFLE:
        lanes = [(each, inner) for each in operands for inner in scalar_paths(each.type)]
        lane = literals[path[0]] if op is ops.SHUFFLE else path[0]
        return lanes[lane] if lane < len(lanes) else None
    return None
