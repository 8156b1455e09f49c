"""Finds the floats whose last bit matters.

The specification may allow a rewrite to round differently, but `fract(sin(x) * 43758.5)`, a
comparison, or the choice of a texel turns one bit into a different picture.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.call_graph import root_functions
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.control import Param
from shadir.ir.derefs import pointer_type
from shadir.ir.instructions import Instr
from shadir.ir.op import DEREF, ROUNDS, STRUCTURE
from shadir.ir.shader import Function, Shader
from shadir.ir.values import Value

# Ops that round, and are discontinuous or oscillate too.
_ILL_CONDITIONED: Final = frozenset(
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
_CONTINUOUS: Final = frozenset(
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


def rounding_sensitive(shader: Shader) -> set[Value]:
    """The values that may reach an ill-conditioned operation, or that go where we cannot follow."""
    worklist: list[Value] = []
    # What flows into each function's parameters, and out of the function itself.
    inflows: dict[Value, list[Value]] = {}
    for function in shader.functions:
        for instr in function.instructions():
            callee = instr.operands[0] if instr.op is ops.CALL else None
            if isinstance(callee, Function) and not callee.is_imported:
                for param in callee.params:
                    inflows.setdefault(param, []).append(instr.operands[1 + param.index])
            elif instr.op is ops.RETURN:
                inflows.setdefault(function, []).extend(instr.operands)
            elif instr.op is ops.IMAGE_WRITE:
                # The texel is a result, like an output.
                worklist.extend(instr.operands[:2] + instr.operands[3:])
            elif _amplifies(instr):
                worklist.extend(instr.operands)
    worklist.extend(root_functions(shader))
    sensitive: set[Value] = set()
    while worklist:
        value = worklist.pop()
        if value.tracked and value not in sensitive:
            sensitive.add(value)
            if isinstance(value, Param) and value.join is not None:
                worklist.extend(value.incoming())
            else:
                worklist.extend(value.operands[:1] if value.op is ops.CALL else value.operands)
                worklist.extend(inflows.get(value, []))
    return sensitive


def _amplifies(instr: Instr) -> bool:
    op = instr.op
    if op is ops.STORE:
        return pointer_type(instr.operands[0]).mode not in _RESULT_MODES
    if op.traits & ROUNDS:
        return op in _ILL_CONDITIONED
    return not op.traits & (STRUCTURE | DEREF) and op is not ops.LOAD and op not in _CONTINUOUS
