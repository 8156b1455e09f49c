"""Turn each copy into loads and stores.

A wildcard becomes one access an element. Types that differ in layout are taken apart as far as
they differ, and what is of one type on both sides moves by one load and one store. All loads come
first, so source and target may overlap. An alignment goes to the access that it was stated for.

Volatile and coherent copies stay, and so does one that would need more than `MAX_PAIRS` loads.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.accesses import is_ordinary
from shadir.analysis.dominance import DOMINANCE
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.derefs import pointer_type, wildcards
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.copies import pick, touches_modes, wildcard_length
from shadir.ir.edit.memory import ALL_MODES, remove_access, remove_unused_derefs
from shadir.ir.instructions import Instr
from shadir.ir.shader import Function
from shadir.ir.types import STRUCT_KIND, Type
from shadir.ir.values import Value
from shadir.passes.manager.definition import FUNCTION_SCOPE, Modes, Pass

MAX_PAIRS: Final = 4096


def lower_var_copies(function: Function, modes: Modes) -> bool:
    builder = Builder(function)
    changed = False
    for instr in function.instructions():
        if instr.op is ops.COPY and touches_modes(instr, modes) and may_lower_copy(instr):
            lower_copy(builder.move_to_replace(instr), instr)
            changed = True
    return changed


def may_lower_copy(copy: Instr) -> bool:
    target, source = copy.operands[0], copy.operands[1]
    repeats = 1
    for wildcard in wildcards(target):
        repeats *= wildcard_length(wildcard)
    if not repeats or not is_ordinary(copy):
        return False
    budget = MAX_PAIRS // repeats
    return _spend(pointer_type(target).pointee, pointer_type(source).pointee, budget) >= 0


def _spend(target: Type, source: Type, budget: int) -> int:
    """What is left of a budget of loads after those for a type; negative once it runs out."""
    if target is source or (target.kind == STRUCT_KIND and not target.length):
        return budget - 1
    if not target.length:
        return -1
    for index in range(target.length):
        budget = _spend(target.element_type(index), source.element_type(index), budget)
        if budget < 0:
            break
    return budget


def lower_copy(builder: Builder, copy: Instr) -> None:
    targets: list[Value] = []
    sources: list[Value] = []
    _pair_up(builder, copy.operands[0], copy.operands[1], targets, sources)
    # The target's memory operands come first. They serve the source too unless its own follow.
    literals = copy.literals
    split = 2 if literals and literals[0] & spv.MemoryAccess.Aligned else 1
    loads = [builder.load(source) for source in sources]
    for target, load in zip(targets, loads, strict=True):
        load.literals = literals[split:] or literals
        builder.store(target, load).literals = literals[:split]
    remove_access(copy)


def _pair_up(
    builder: Builder, target: Value, source: Value, targets: list[Value], sources: list[Value]
) -> None:
    type = pointer_type(target).pointee
    open_steps = wildcards(target)
    if open_steps:
        first, other = open_steps[0], wildcards(source)[0]
        for index in range(wildcard_length(first)):
            part = pick(builder, target, first, index)
            _pair_up(builder, part, pick(builder, source, other, index), targets, sources)
        remove_unused_derefs(target)
        remove_unused_derefs(source)
    elif type is pointer_type(source).pointee:
        targets.append(target)
        sources.append(source)
    else:
        for index in range(type.length):
            part = builder.child(target, index)
            _pair_up(builder, part, builder.child(source, index), targets, sources)


LOWER_VAR_COPIES: Final = Pass(
    "lower-var-copies",
    FUNCTION_SCOPE,
    lower_var_copies,
    "Turn copies into loads and stores",
    options={"modes": ALL_MODES},
    keeps=[DOMINANCE],
)
