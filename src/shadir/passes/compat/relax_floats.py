"""Let the device compute 32-bit floats at half precision, by `RelaxedPrecision`.

This changes results. Arithmetic, comparisons and reads of images are marked. Variables, loads and
conversions to and from bits keep their precision.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.dominance import DOMINANCE
from shadir.ir import flags, ops, types
from shadir.ir.instructions import Instr
from shadir.ir.op import APPROXIMATES, COMPONENTWISE, ROUNDS, TEXTURE
from shadir.ir.shader import Function
from shadir.ir.types import Type
from shadir.passes.definition import FUNCTION_SCOPE, Pass


def relax_floats(function: Function) -> bool:
    strict = [instr for instr in function.instructions() if not instr.flags & flags.RELAXED]
    chosen = [instr for instr in strict if _may_relax(instr)]
    for instr in chosen:
        instr.flags |= flags.RELAXED
    return bool(chosen)


def _may_relax(instr: Instr) -> bool:
    op = instr.op
    if op.traits & TEXTURE:
        return _is_single(instr.type) and op is not ops.QUERY_LOD
    if op.compute is None or not op.traits & (COMPONENTWISE | ROUNDS | APPROXIMATES):
        return False
    compares = instr.type.scalar_kind == types.BOOL_KIND and len(instr.operands) == 2
    return _is_single(instr.operands[0].type) and (compares or _is_single(instr.type))


def _is_single(type: Type) -> bool:
    return type.scalar is types.F32


RELAX_FLOATS: Final = Pass(
    "relax-floats",
    FUNCTION_SCOPE,
    relax_floats,
    "Mark 32-bit float arithmetic as RelaxedPrecision (this changes results)",
    keeps=[DOMINANCE],
)
