"""Shadowing of the inputs and outputs that WGSL cannot reach in place.

WGSL has them only as the parameters and the result of an entry point, and each is a scalar or a
vector. So this runs `lower-io-to-temporaries` on those that another function uses, and on arrays
and matrices with a computed index. All others stay, and need no copy.
"""

from __future__ import annotations

from shadir.grammar import spv
from shadir.ir import decorations, ops, types
from shadir.ir.derefs import constant_index, derefs_of, is_decorated, pointer_type
from shadir.ir.shader import Shader
from shadir.ir.values import Value, Variable
from shadir.passes.legalize.wgsl.stage_variables import stage_variables
from shadir.passes.manager.registry import PASSES
from shadir.passes.stages.io_to_temporaries import shadow_in_temporaries


@PASSES.module_pass(
    "shadow-indirect-io",
    "Copy the inputs and outputs that are indexed dynamically, or used outside the entry point",
)
def shadow_indirect_io(shader: Shader) -> bool:
    has_callees = len(shader.functions) > 1
    chosen = [
        each
        for each in stage_variables(shader)
        if (has_callees and _is_used_by_callee(each)) or _is_indexed(each)
    ]
    return bool(chosen) and shadow_in_temporaries(shader, chosen)


def _is_used_by_callee(variable: Variable) -> bool:
    return any(deref.block.function.use_count for deref in variable.users())


def _is_indexed(variable: Variable) -> bool:
    type = variable.data_type
    if type.components or (isinstance(type, types.StructType) and _holds_built_ins(type)):
        return False
    return any(map(_picks_a_location, derefs_of(variable)))


def _holds_built_ins(block: types.StructType) -> bool:
    return any(decorations.has(each.decorations, spv.Decoration.BuiltIn) for each in block.members)


def _picks_a_location(deref: Value) -> bool:
    """Whether an index that is computed, or out of range, picks an element or a column."""
    if deref.op is not ops.DEREF_ELEMENT or is_decorated(deref, spv.Decoration.BuiltIn):
        return False
    whole, index = pointer_type(deref.operands[0]).pointee, constant_index(deref)
    return not whole.components and (index is None or not 0 <= index < whole.length)
