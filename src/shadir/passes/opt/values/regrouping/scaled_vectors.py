"""Finds `v * s` where scalar code has spelled it `construct(x * s, y * s, z * s)` for a `dot`.

Translators from scalar IRs write each `normalize` in this way. No bit changes.
"""

from __future__ import annotations

from shadir.ir import ops
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Instr
from shadir.ir.shader import Function
from shadir.ir.values import Value
from shadir.passes.opt.values.components import is_pinned
from shadir.passes.opt.values.peephole import remove_with_operands
from shadir.passes.opt.values.regrouping.permissions import Permissions


def gather_scaled_vectors(function: Function, permissions: Permissions) -> bool:
    found: dict[Instr, Value] = {}
    for dot in function.instructions_of(ops.DOT):
        for vector in dot.operands:
            if vector.op is ops.CONSTRUCT and isinstance(vector, Instr):
                scalar = _common_factor(vector, permissions)
                if scalar is not None and permissions.may_change_freely(vector.operands[0]):
                    found[vector] = scalar
    for vector, scalar in found.items():
        builder = Builder.before(vector)
        builder.flags = vector.operands[0].flags
        parts = [part.operands[int(part.operands[0] is scalar)] for part in vector.operands]
        unscaled = builder.emit(ops.CONSTRUCT, vector.type, parts)
        vector.replace_uses(builder.emit(ops.SCALE, vector.type, [unscaled, scalar]))
        remove_with_operands(vector)
    return bool(found)


def _common_factor(vector: Instr, permissions: Permissions) -> Value | None:
    parts = vector.operands
    if len(parts) != vector.type.length or is_pinned(vector):
        return None
    for part in parts:
        is_near = isinstance(part, Instr) and part.block is vector.block
        if part.op is not ops.FMUL or part.use_count != 1 or not is_near:
            return None
        if not permissions.may_join(parts[0], part):
            return None
    for factor in parts[0].operands:
        if all(factor in part.operands for part in parts):
            return factor
    return None
