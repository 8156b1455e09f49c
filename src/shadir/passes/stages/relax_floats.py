"""Precision relaxation: spirv-opt's `--relax-float-ops`. NIR has no counterpart.

32-bit float arithmetic, comparisons, conversions to floats, loads, copies and image reads are
decorated `RelaxedPrecision`, so the device may use half precision. This changes results. Variables,
calls, derivatives and bitwise operations keep their precision.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.dominance import DOMINANCE
from shadir.errors import UsageError
from shadir.ir import flags, ops, types
from shadir.ir.control import Param
from shadir.ir.inventory import defined_in
from shadir.ir.op import APPROXIMATES, COMPONENTWISE, ROUNDS, TEXTURE
from shadir.ir.shader import Function
from shadir.ir.types import Type
from shadir.ir.values import Value
from shadir.passes.manager.registry import PASSES

# These are relaxed whatever their operands are.
_BY_RESULT: Final = ops.named(
    "load mov select construct shuffle transpose extract insert extract_dynamic insert_dynamic"
    " s2f u2f f2f"
)


@PASSES.function_pass(
    "relax-floats",
    "Decorate 32-bit float arithmetic with RelaxedPrecision (this changes results)",
    keeps=[DOMINANCE],
)
def relax_floats(function: Function) -> bool:
    if function.shader.is_kernel:
        raise UsageError("a kernel has no relaxed precision")
    strict = [value for value in defined_in(function) if not value.flags & flags.RELAXED]
    chosen = [value for value in strict if _may_relax(value)]
    for value in chosen:
        value.flags |= flags.RELAXED
    return bool(chosen)


def _may_relax(instr: Value) -> bool:
    op = instr.op
    if op in _BY_RESULT or (isinstance(instr, Param) and instr.join is not None):
        return _is_single(instr.type)
    if op is ops.QUANTIZE:
        return False
    if op.traits & TEXTURE:
        return _is_single(instr.type) and op is not ops.QUERY_LOD
    if not op.traits & (COMPONENTWISE | ROUNDS | APPROXIMATES):
        return False
    compares = instr.type.scalar_kind == types.BOOL_KIND and len(instr.operands) == 2
    return _is_single(instr.operands[0].type) and (compares or _is_single(instr.type))


def _is_single(type: Type) -> bool:
    return type.scalar is types.F32
