"""Finds the floats whose last bit matters.

The specification may allow a rewrite to round differently, but `fract(sin(x) * 43758.5)`, a
comparison, or the choice of a texel turns one bit into a different picture. So does a root
of a difference that was zero, and is now just below it.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.call_graph import root_functions
from shadir.grammar import spv
from shadir.ir import flags, ops
from shadir.ir.control import Param
from shadir.ir.derefs import pointer_type
from shadir.ir.instructions import Instr
from shadir.ir.op import DEREF, ROUNDS, STRUCTURE
from shadir.ir.shader import Function, Shader
from shadir.ir.types import FLOAT_KIND
from shadir.ir.values import Constant, Value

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
# Ops that give a NaN just below zero, and those that do just past one.
_NEED_POSITIVE: Final = ops.named("sqrt rsqrt pow log log2")
_LIMITED: Final = _NEED_POSITIVE | ops.named("asin acos acosh atanh")
# Ops that pass a sign on, and all that a formula is made of. A `max` or a `clamp` ends one.
_LINEAR: Final = ops.named("fadd fsub fneg fmul scale fdiv fma mix construct extract shuffle")
_FORMULA: Final = _LINEAR | ops.named("dot normalize select matrix_times_vector")
# How many operands are looked through for a minus sign.
_MAX_OPERANDS: Final = 32


def rounding_sensitive(shader: Shader) -> set[Value]:
    """The values that may reach an ill-conditioned operation, or that go where we cannot follow."""
    worklist: list[Value] = []
    near_edge: list[Value] = []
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
            elif instr.op in _LIMITED and _may_leave_domain(instr):
                near_edge.append(instr.operands[0])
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
    for value in near_edge:
        if value.op in _FORMULA and value not in sensitive:
            sensitive.add(value)
            near_edge.extend(value.operands)
    return sensitive


def _may_leave_domain(instr: Instr) -> bool:
    """A formula with no minus sign is taken to be clear of zero, however it rounds."""
    if instr.op not in _NEED_POSITIVE:
        return True
    parts = instr.operands[:1]
    for part in parts:
        op, operands = part.op, part.operands
        if op is ops.FSUB or op is ops.FNEG or _has_negative(part):
            return True
        is_square = op is ops.FMUL and operands[0] is operands[1]
        if op in _LINEAR and not is_square and len(parts) < _MAX_OPERANDS:
            parts.extend(operands)
    return False


def _has_negative(value: Value) -> bool:
    if not isinstance(value, Constant) or value.type.scalar_kind != FLOAT_KIND:
        return False
    return any(_has_negative(x) for x in value.operands) if value.operands else value.real < 0


def _amplifies(instr: Instr) -> bool:
    op = instr.op
    if instr.flags & flags.EXACT:
        return True  # `precise` covers all that feeds it, but glslang marks no `fma` and no `mix`.
    if op is ops.STORE:
        return pointer_type(instr.operands[0]).mode not in _RESULT_MODES
    if op.traits & ROUNDS:
        return op in _ILL_CONDITIONED
    return not op.traits & (STRUCTURE | DEREF) and op is not ops.LOAD and op not in _CONTINUOUS
