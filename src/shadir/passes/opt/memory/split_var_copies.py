"""Copy splitting: NIR's `nir_split_var_copies`. An aggregate is copied leaf by leaf.

A struct goes member by member, and an array or matrix by a wildcard, so the code grows with the
type's description and not with its size. An array whose length is not fixed is copied whole.

A copy stays if it would become more than 256, is volatile or aligned, or may overlap itself.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.accesses import may_split_copy
from shadir.analysis.dominance import DOMINANCE
from shadir.ir import ops
from shadir.ir.derefs import pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import ALL_MODES, remove_access, touches_modes
from shadir.ir.shader import Function
from shadir.ir.types import AGGREGATE_KINDS, STRUCT_KIND, Type
from shadir.ir.values import Value
from shadir.passes.manager.definition import Modes
from shadir.passes.manager.registry import PASSES

MAX_COPIES: Final = 256


@PASSES.function_pass(
    "split-var-copies",
    "Split copies of aggregates into copies of their leaves, with wildcards",
    options={"modes": ALL_MODES},
    keeps=[DOMINANCE],
)
def split_var_copies(function: Function, modes: Modes) -> bool:
    builder = Builder(function)
    changed = False
    for instr in function.instructions_of(ops.COPY):
        if not touches_modes(instr, modes):
            continue
        type = pointer_type(instr.operands[0]).pointee
        if _has_parts(type) and _spend(type, MAX_COPIES) >= 0 and may_split_copy(instr):
            _copy_leaves(builder.move_to_replace(instr), instr.operands[0], instr.operands[1])
            remove_access(instr)
            changed = True
    return changed


def _has_parts(type: Type) -> bool:
    return bool(type.kind & AGGREGATE_KINDS) and type.length > 0


def _spend(type: Type, budget: int) -> int:
    """What is left of a budget of copies after those for a type; negative once it runs out."""
    if not _has_parts(type):
        return budget - 1
    for index in range(type.length if type.kind == STRUCT_KIND else 1):
        if budget >= 0:
            budget = _spend(type.element_type(index), budget)
    return budget


def _copy_leaves(builder: Builder, target: Value, source: Value) -> None:
    type = pointer_type(target).pointee
    if not _has_parts(type):
        builder.copy(target, source)
    elif type.kind == STRUCT_KIND:
        for index in range(type.length):
            _copy_leaves(builder, builder.member(target, index), builder.member(source, index))
    else:
        _copy_leaves(builder, builder.wildcard(target), builder.wildcard(source))
