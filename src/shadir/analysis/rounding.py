"""Finds the floats whose last bit matters.

The specification may allow a rewrite to round differently, but `fract(sin(x) * 43758.5)`, a
comparison, or the choice of a texel turns one bit into a different picture.
"""

from __future__ import annotations

from typing import Final

from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.control import Param
from shadir.ir.derefs import pointer_type
from shadir.ir.instructions import Instr
from shadir.ir.op import DEREF, ROUNDS, STRUCTURE
from shadir.ir.shader import Function
from shadir.ir.values import Value

# Ops that round, but jump or swing wildly too.
_ABRUPT: Final = frozenset(
    [
        ops.FRACT,
        ops.FMOD,
        ops.FREM,
        ops.SIN,
        ops.COS,
        ops.TAN,
        ops.ATAN2,
        ops.FACE_FORWARD,
        ops.REFRACT,
    ]
)
# Ops that do not round, and pass a small change on as a small change.
_GENTLE: Final = frozenset(
    [
        *(ops.MOV, ops.RELAYOUT, ops.CONSTRUCT, ops.EXTRACT, ops.INSERT, ops.SHUFFLE, ops.SELECT),
        *(ops.EXTRACT_DYNAMIC, ops.INSERT_DYNAMIC, ops.TRANSPOSE, ops.FABS),
        *(ops.FMIN, ops.FMAX, ops.FCLAMP, ops.NMIN, ops.NMAX, ops.NCLAMP),
    ]
)
# Memory that holds a shader's results rather than its working values.
_RESULT_MODES: Final = frozenset(
    [spv.StorageClass.Output, spv.StorageClass.StorageBuffer, spv.StorageClass.Uniform]
)


def rounding_sensitive(function: Function) -> set[Value]:
    """The values that may reach an abrupt operation, or that go where we cannot follow."""
    sensitive: set[Value] = set()
    pending: list[Value] = []
    for instr in function.instructions():
        if _amplifies(instr):
            pending.extend(instr.operands)
    while pending:
        value = pending.pop()
        if isinstance(value, Instr) and value not in sensitive:
            sensitive.add(value)
            if isinstance(value, Param) and value.join is not None:
                pending.extend(value.incoming())
            else:
                pending.extend(value.operands)
    return sensitive


def _amplifies(instr: Instr) -> bool:
    op = instr.op
    if op is ops.STORE:
        return pointer_type(instr.operands[0]).mode not in _RESULT_MODES
    if op.traits & ROUNDS:
        return op in _ABRUPT
    return not op.traits & (STRUCTURE | DEREF) and op is not ops.LOAD and op not in _GENTLE
