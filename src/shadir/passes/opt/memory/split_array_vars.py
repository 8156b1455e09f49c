"""Scalar replacement of aggregates (SROA) for arrays: NIR's `nir_split_array_vars`.

Each level of an array or matrix that no dynamic index touches is split, and the others are kept:

    float a[4][8];  a[2][i] = x;   ->   float a[0][*][8], ... a[3][*][8];  a[2][*][i] = x;

A level is also kept if its length is a specialisation constant, or if splitting it as well as those
outside it would give more than 256 variables. A variable whose address escapes stays whole, as
does one with an access to more than 256 pieces. A constant index out of range reads an undefined
value and stores nothing. A piece keeps its `DebugDeclare`, unless it is under a kept level.
"""

from __future__ import annotations

from shadir.analysis.accesses import Accesses
from shadir.analysis.dominance import DOMINANCE
from shadir.ir import ops
from shadir.ir.derefs import Path, constant_index
from shadir.ir.edit.memory import TEMPORARY_MODES
from shadir.ir.shader import Shader
from shadir.ir.types import ARRAY_KIND, MATRIX_KIND, Type
from shadir.passes.manager.definition import Modes
from shadir.passes.manager.registry import PASSES
from shadir.passes.opt.memory.sroa import MAX_PIECES, SplitNode, split_variables


def _plan(accesses: Accesses) -> SplitNode | None:
    type = accesses.variable.data_type
    lengths = []
    while type.kind & (ARRAY_KIND | MATRIX_KIND):
        lengths.append(type.length)
        type = type.element_type(0)
    splits = [length > 0 for length in lengths]
    for deref in accesses.derefs:
        depth = len(Path(deref).steps) - 1
        if deref.op is ops.DEREF_ELEMENT and depth < len(lengths):
            index = constant_index(deref)
            # A handle has no undefined value for an index out of range to give.
            if index is None or not (type.plain or 0 <= index < lengths[depth]):
                splits[depth] = False
    pieces = 1
    for depth, length in enumerate(lengths):
        if splits[depth] and pieces * length <= MAX_PIECES:
            pieces *= length
        else:
            splits[depth] = False
    return _node(accesses.variable.data_type, splits) if any(splits) else None


def _node(type: Type, splits: list[bool]) -> SplitNode:
    if not any(splits):
        return SplitNode(type, False, [], len(splits))
    count = type.length if splits[0] else 1
    return SplitNode(
        type, splits[0], [_node(type.element_type(0), splits[1:]) for _ in range(count)]
    )


@PASSES.module_pass(
    "split-array-vars",
    "SROA for arrays and matrices: split the levels that are never indexed dynamically",
    options={"modes": TEMPORARY_MODES},
    keeps=[DOMINANCE],
)
def split_array_vars(shader: Shader, modes: Modes) -> bool:
    return split_variables(shader, modes, _plan)
