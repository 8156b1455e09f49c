"""Making vectors and aggregates and taking them apart."""

from __future__ import annotations

from typing import Final

from shadir.formats.wgsl.context import Context, Printer
from shadir.formats.wgsl.syntax import Snippet, call, element, member, swizzle
from shadir.ir import ops, types
from shadir.ir.op import Op
from shadir.ir.types import Type
from shadir.ir.values import Value


class ComponentRun:
    """Neighbouring components of a new vector that come from one operand."""

    def __init__(self, source: Value, picks: list[int]) -> None:
        self.source = source
        self.picks = picks


def runs_of(instr: Value) -> list[ComponentRun]:
    """For a `shuffle`, or an `insert` into a vector."""
    first, second = instr.operands
    size, runs = first.type.components, list[ComponentRun]()
    for index in range(instr.type.components):
        if instr.op is ops.INSERT:
            source, pick = (first, 0) if index == instr.literals[0] else (second, index)
        elif instr.literals[index] >= size + second.type.components:
            # Any component serves for an undefined one.
            source, pick = runs[-1].source if runs else first, 0
        else:
            pick = instr.literals[index]
            source, pick = (first, pick) if pick < size else (second, pick - size)
        if runs and runs[-1].source is source:
            runs[-1].picks.append(pick)
        else:
            runs.append(ComponentRun(source, [pick]))
    return runs


def part_at(context: Context, whole: Snippet, type: Type, path: tuple[int, ...]) -> Snippet:
    for index in path:
        if type.kind == types.STRUCT_KIND:
            whole = member(whole, context.types.member(type, index))
        elif type.kind == types.VECTOR_KIND:
            whole = swizzle(whole, [index])
        else:
            whole = element(whole, Snippet(str(index)))
        type = type.element_type(index)
    return whole


def _from_runs(context: Context, instr: Value) -> Snippet:
    name = context.types.name(instr.type)
    parts = [context.components(run.source, run.picks) for run in runs_of(instr)]
    return parts[0] if len(parts) == 1 else call(name, parts)


def _construct(context: Context, instr: Value) -> Snippet:
    scalar = context.repeated_scalar(instr)
    parts = instr.operands if scalar is None else [scalar]
    return call(context.types.name(instr.type), context.expressions(parts))


def _extract(context: Context, instr: Value) -> Snippet:
    whole = instr.operands[0]
    return part_at(context, context.expression(whole), whole.type, instr.literals)


def _extract_dynamic(context: Context, instr: Value) -> Snippet:
    return element(context.expression(instr.operands[0]), context.expression(instr.operands[1]))


def _mov(context: Context, instr: Value) -> Snippet:
    return context.expression(instr.operands[0])


PRINTERS: Final[dict[Op, Printer]] = {
    ops.SHUFFLE: _from_runs,
    ops.INSERT: _from_runs,
    ops.CONSTRUCT: _construct,
    ops.EXTRACT: _extract,
    ops.EXTRACT_DYNAMIC: _extract_dynamic,
    ops.MOV: _mov,
}
