"""Constant propagation and deduplication of varyings, from one stage into the next.

If the producer only ever writes one constant to a component, the consumer uses that constant. On a
path with no write the component is undefined, so the constant is right there too. Interpolation
preserves a constant, unless it is infinite or NaN. If two components are always written together
with the same value, and are interpolated alike, the consumer reads only the first.

Only reads change here. `dead_varyings` then removes the components that are no longer read.
"""

from __future__ import annotations

import math
from typing import Final

from shadir.analysis.interface import Model
from shadir.analysis.stages import Stage
from shadir.ir import flags, ops, types
from shadir.ir.constants import ConstantPool, is_known
from shadir.ir.instructions import Instr
from shadir.ir.op import ORDERS, STRUCTURE, TERMINATES, UNKNOWN
from shadir.ir.types import scalar_paths
from shadir.ir.values import Constant, Value
from shadir.passes.link.boundary import StageBoundary
from shadir.passes.link.rewrite_accesses import ComponentRef, rewrite_read
from shadir.passes.link.varyings import Indices, LeafComponent

# After one of these, the outputs may have been seen, or flow may have gone another way.
_ENDS_STRAIGHT_LINE: Final = STRUCTURE | TERMINATES | ORDERS | UNKNOWN
_LONGEST_TRACE: Final = 32

# A write of one component: its run of straight-line code, the vertex, and the scalar written.
_Write = tuple[int, Value | None, Value, Indices]


def propagate_varyings(boundary: StageBoundary) -> bool:
    """Change the consumer, and say whether it did."""
    histories = _histories(boundary)
    replacements: dict[LeafComponent, ComponentRef | Value] = {}
    firsts: dict[tuple[object, ...], LeafComponent] = {}
    for varying, uses in boundary.inputs.items():
        read = [each for each in varying.components_at(()) if each in uses.demanded]
        for component in read if uses.can_split else ():
            source = boundary.source_of(component)
            history = histories.get(source)
            if not history:
                continue
            constant = _constant(boundary.consumer, component, history)
            precision = component.leaf.is_relaxed, source.leaf.is_relaxed
            first = firsts.setdefault((component.leaf.qualifiers, precision, *history), component)
            if constant is not None or first != component:
                replacements[component] = constant or _ref_to(first)
    return _replace(boundary, replacements)


def _replace(
    boundary: StageBoundary, replacements: dict[LeafComponent, ComponentRef | Value]
) -> bool:
    changed = False
    for varying, uses in boundary.inputs.items():
        for read in uses.reads:
            affected = not replacements.keys().isdisjoint(varying.components_at(read.path))
            # What feeds an invariant output must reach the driver alike in every pipeline.
            if affected and not read.source.flags & flags.INVARIANT:
                rewrite_read(varying, read, lambda each: replacements.get(each) or _ref_to(each))
                changed = True
    return changed


def _ref_to(component: LeafComponent) -> ComponentRef:
    return ComponentRef(component.leaf.varying.variable, component.leaf.path, component.number)


def _constant(consumer: Stage, component: LeafComponent, history: list[_Write]) -> Constant | None:
    values = {value for _, _, value, _ in history if value.op is not ops.UNDEF}
    value = values.pop() if len(values) == 1 else None
    if not isinstance(value, Constant):
        return None
    shader = consumer.main.shader
    is_float = value.type.kind == types.FLOAT_KIND
    interpolated = consumer.model == Model.Fragment and not component.leaf.site.is_flat
    if is_float and interpolated and (shader.exact_floats or not math.isfinite(value.real)):
        return None
    return shader.constants.scalar(value.type, value.bits)


def _histories(boundary: StageBoundary) -> dict[LeafComponent, list[_Write]]:
    """The writes of each component in program order, for the components of which all are known."""
    writes = {
        write.instr: (uses, write)
        for uses in boundary.outputs.values()
        if not uses.varying.fixed
        for write in uses.writes
    }
    shader, run = boundary.producer.main.shader, 0
    histories: dict[LeafComponent, list[_Write]] = {}
    for instr in boundary.producer.instructions():
        run += bool(instr.op.traits & _ENDS_STRAIGHT_LINE)
        if instr not in writes:
            continue
        (uses, write), value = writes[instr], instr.operands[1]
        components = uses.varying.components_at(write.path)
        for component, path in zip(components, scalar_paths(value.type), strict=True):
            if component not in uses.opaquely_written:
                event = (run, write.vertex, *_trace(shader.constants, value, path))
                histories.setdefault(component, []).append(event)
    return histories


def _trace(constants: ConstantPool, value: Value, path: Indices) -> tuple[Value, Indices]:
    """Follow a scalar back through the instructions that only move it."""
    for _ in range(_LONGEST_TRACE):
        step = _moved_from(value, path) if isinstance(value, Instr) else None
        if step is None:
            break
        value, path = step
    while path and is_known(value):
        value, path = constants.element(value, path[0]), path[1:]
    return value, path


def _moved_from(instr: Instr, path: Indices) -> tuple[Value, Indices] | None:
    op, operands, literals = instr.op, instr.operands, instr.literals
    if op is ops.EXTRACT:
        return operands[0], literals + path
    if op is ops.INSERT:
        inside = path[: len(literals)] == literals
        return (operands[0], path[len(literals) :]) if inside else (operands[1], path)
    if op is ops.CONSTRUCT and instr.type.kind != types.VECTOR_KIND:
        return operands[path[0]], path[1:]
    if op is ops.CONSTRUCT or op is ops.SHUFFLE:
        components = [(each, inner) for each in operands for inner in scalar_paths(each.type)]
        component = literals[path[0]] if op is ops.SHUFFLE else path[0]
        return components[component] if component < len(components) else None
    return None
