"""Peephole folds for the instructions that only move the components of vectors."""

from __future__ import annotations

from shadir.ir import ops
from shadir.ir.constants import is_known
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Instr
from shadir.ir.typecheck import UNDEFINED_COMPONENT
from shadir.ir.values import Constant, Value
from shadir.passes.opt.values.components import (
    SCALAR,
    Component,
    VectorBuild,
    gather,
    trace,
    trace_all,
)
from shadir.passes.opt.values.splats import splat_of


def fold_component(builder: Builder, instr: Instr, vector: Value, index: int) -> Value | None:
    """Simplify `instr`, which gives one component of a vector."""
    comp = trace(builder.constants, vector, index)
    if comp.scalar is not None:
        return comp.scalar
    if comp.source is instr.operands[0] and instr.op is ops.EXTRACT:
        return None
    return builder.move_to_replace(instr).extract(comp.source, comp.index)


def fold_vector_build(builder: Builder, instr: Instr) -> Value | None:
    """Simplify a construct, insert or shuffle that gives a vector."""
    if instr.op is ops.CONSTRUCT and splat_of(instr) is not None:
        # As a shuffle it would hide that every component is the same.
        return None
    if _is_already_minimal(instr):
        return None
    comps = trace_all(builder.constants, instr)
    for comp in comps:
        if comp.source is instr:
            return None
    build = gather(builder.constants, instr.type, comps)
    if build is None and instr.op is ops.SHUFFLE and UNDEFINED_COMPONENT not in instr.literals:
        build = _shuffle_nearer_sources(instr, comps)
    elif build is None and instr.op is ops.INSERT:
        build = _skip_overwritten(instr)
    if build is None or build.describes(instr):
        return None
    return build.emit(builder.move_to_replace(instr), instr.type)


def _is_already_minimal(instr: Instr) -> bool:
    """A fast path that needs no tracing: nothing to look through, and nothing redundant."""
    unknown = False
    for operand in instr.operands:
        op = operand.op
        if op is ops.CONSTRUCT or op is ops.INSERT or op is ops.SHUFFLE:
            return False
        if op is ops.EXTRACT and not operand.type.length:
            return False
        if not is_known(operand):
            unknown = True
        elif operand.type.length:
            return False
    if instr.op is not ops.SHUFFLE:
        return unknown
    source, picks = instr.operands[0], instr.literals
    if source is not instr.operands[1] or len(picks) >= source.type.length:
        return False
    return all(pick < source.type.length for pick in picks)


def _shuffle_nearer_sources(shuffle: Instr, comps: list[Component]) -> VectorBuild:
    """Replace each operand whose chosen components all come from one vector by that vector."""
    split = shuffle.operands[0].type.length
    sides = [0 if pick < split else 1 for pick in shuffle.literals]
    sources = shuffle.operands.copy()
    traced = [False, False]
    for side in range(2):
        chosen = [comp for index, comp in enumerate(comps) if sides[index] == side]
        if chosen and _share_a_vector(chosen):
            sources[side], traced[side] = chosen[0].source, True
    picks = []
    for index, pick in enumerate(shuffle.literals):
        side = sides[index]
        own = comps[index].index if traced[side] else pick - side * split
        picks.append(own + side * sources[0].type.length)
    if 0 not in sides:
        picks = [pick - sources[0].type.length for pick in picks]
        sources[0] = sources[1]
    elif 1 not in sides:
        sources[1] = sources[0]
    return VectorBuild(ops.SHUFFLE, sources, tuple(picks))


def _share_a_vector(comps: list[Component]) -> bool:
    return all(comp.index != SCALAR and comp.source is comps[0].source for comp in comps)


def _skip_overwritten(insert: Instr) -> VectorBuild | None:
    earlier = insert.operands[1]
    if earlier.op is not ops.INSERT or earlier.literals != insert.literals:
        return None
    return VectorBuild(ops.INSERT, [insert.operands[0], earlier.operands[1]], insert.literals)


def fold_dynamic(builder: Builder, instr: Instr) -> Value | None:
    """Give a dynamic extract or insert its constant index, if that is in range."""
    vector, index = instr.operands[0], instr.operands[-1]
    if not isinstance(index, Constant) or not 0 <= index.signed < vector.type.length:
        return None
    if instr.op is ops.EXTRACT_DYNAMIC:
        return fold_component(builder, instr, vector, index.bits)
    return builder.move_to_replace(instr).insert(instr.operands[1], vector, index.bits)
