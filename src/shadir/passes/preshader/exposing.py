"""Brings uniform work into the forms that a preshader can take: no aggregates and no loops."""

from __future__ import annotations

from collections.abc import Container
from typing import Final

from shadir.analysis.preshaders import may_hold, reads_input
from shadir.analysis.trip_count import find_counted_exit
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.control import Construct, Exit, Loop, collect, joins_of
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import deref_at
from shadir.ir.instructions import Instr
from shadir.ir.shader import Shader
from shadir.ir.types import ARRAY_KIND, STRUCT_KIND
from shadir.ir.values import Value
from shadir.passes.manager.registry import PASSES
from shadir.passes.manager.runner import Pipeline
from shadir.passes.manager.steps import Step
from shadir.passes.preshader.movability import Movability

_AGGREGATES: Final = STRUCT_KIND | ARRAY_KIND
# The instructions that one nest of loops may become.
_MAX_UNROLLED: Final = 2048


def split_aggregate_loads(shader: Shader) -> None:
    """Give each part of a uniform struct or array that is used a load of its own."""
    for load in [each for each in shader.instructions() if reads_input(each)]:
        if not load.type.kind & _AGGREGATES or not load.removable:
            continue
        builder = Builder.replacing(load)
        wholes: list[tuple[Value, tuple[int, ...]]] = [(load, ())]
        for whole, path in wholes:
            for user in whole.users():
                if user.op is not ops.EXTRACT and user.op is not ops.RELAYOUT:
                    continue
                if user.type.kind & _AGGREGATES:
                    wholes.append((user, path + user.literals))
                elif shader.can_compute(user.type):
                    part = deref_at(builder, load.operands[0], path + user.literals)
                    user.replace_with(builder.load(part))


def unroll_uniform_loops(shader: Shader, held: Container[Value]) -> bool:
    """Unroll the counted loops that could then move whole, unless they compute any of `held`."""
    loops = [each for each in shader.instructions() if isinstance(each, Loop)]
    if not loops:
        return False
    movable, chosen = Movability(shader), set[Instr]()
    for loop in loops:
        if loop not in chosen and _is_small(shader, loop):
            contents = collect(loop.continuing, collect(loop.body, [loop]))
            if _is_self_contained(contents, movable) and not any(x in held for x in contents):
                chosen.update(contents)
    if not chosen:
        return False
    # The pass obeys every hint, so those of the other loops are put aside.
    hints = {loop: loop.literals for loop in loops}
    for loop in loops:
        wish = spv.LoopControl.Unroll if loop in chosen else spv.LoopControl.DontUnroll
        loop.literals = (wish,)
    changed = Pipeline([Step(PASSES["unroll-loops"], policy="hinted")]).run(shader)
    for loop, literals in hints.items():
        loop.literals = literals
    return changed


def _is_small(shader: Shader, loop: Loop) -> bool:
    return _unrolled_size(shader, [loop]) <= _MAX_UNROLLED


def _unrolled_size(shader: Shader, code: list[Instr]) -> int:
    """Any number above the limit stands for a loop that cannot be unrolled."""
    size = len(code)
    for construct in code:
        if isinstance(construct, Construct) and size <= _MAX_UNROLLED:
            inner = [each for block in construct.blocks for each in block.instructions()]
            trips = _trip_count(shader, construct) if isinstance(construct, Loop) else 1
            size += trips * (_unrolled_size(shader, inner) if trips <= _MAX_UNROLLED else 1)
    return size


def _trip_count(shader: Shader, loop: Loop) -> int:
    counted = None if loop.control & spv.LoopControl.DontUnroll else find_counted_exit(loop)
    count = counted and counted.trip_count(shader, _MAX_UNROLLED // 8)
    return count if count and count <= _MAX_UNROLLED // 8 else _MAX_UNROLLED + 1


def _is_self_contained(contents: list[Instr], movable: Movability) -> bool:
    """Whether it is all arithmetic, on its own values and on movable ones."""
    constructs = [each for each in contents if isinstance(each, Construct)]
    params = [param for each in constructs for join in joins_of(each) for param in join.params]
    own = {*contents, *params}
    if not all(isinstance(each, Construct | Exit) or may_hold(each) for each in contents):
        return False
    computed = [each for each in own if each.op is not ops.DEREF_VAR]
    return all(x in own or x in movable for each in computed for x in each.operands)
