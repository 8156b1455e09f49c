"""Descriptor array flattening: spirv-opt's `--legalize-multidim-array`. NIR and LLVM have none.

Vulkan allows no array of arrays of resources, so `images[i][j]` becomes `images[i * width + j]`.
A variable stays as it is if code takes one of its rows whole, or if a row has no fixed length.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.dominance import DOMINANCE
from shadir.grammar import spv
from shadir.ir import decorations, flags, ops, types
from shadir.ir.derefs import Path, constant_index
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import remove_dead_derefs
from shadir.ir.instructions import Instr
from shadir.ir.shader import Shader
from shadir.ir.types import ArrayType
from shadir.ir.values import Value, Variable
from shadir.passes.manager.registry import PASSES

_LONGEST_ARRAY: Final = 0x7FFFFFFF


@PASSES.module_pass(
    "flatten-resource-arrays", "Give arrays of arrays of resources one dimension", keeps=[DOMINANCE]
)
def flatten_resource_arrays(shader: Shader) -> bool:
    changed = False
    for variable in shader.variables:
        if decorations.has(variable.decorations, spv.Decoration.Binding):
            while _join_outer_levels(variable):
                changed = True
    return changed


def _join_outer_levels(variable: Variable) -> bool:
    table = variable.data_type
    if not isinstance(table, ArrayType) or not isinstance(row := table.element, ArrayType):
        return False
    length = table.length * row.length
    if not row.length or table.spec_length is not None or length > _LONGEST_ARRAY:
        return False
    rows = [user for root in variable.users() for user in root.users()]
    cells = [user for each in rows for user in each.users()]
    if variable.flags & flags.PINNED or any(s.op is not ops.DEREF_ELEMENT for s in rows + cells):
        return False
    variable.retype(types.array(row.element, length), variable.mode)
    for cell in cells:
        _address_flat(variable, cell, row.length)
    remove_dead_derefs(variable)
    return True


def _address_flat(variable: Variable, cell: Instr, width: int) -> None:
    outer, inner = Path(cell).steps
    builder = Builder.before(cell)
    builder.flags = (outer.flags | inner.flags) & flags.NON_UNIFORM
    row, column = constant_index(outer), constant_index(inner)
    index: Value
    if row is not None and column is not None:
        index = builder.constants.integer(types.I32, row * width + column)
    else:
        stride = builder.constant(types.I32, width)
        start = builder.imul(_index(builder, outer), stride, type=types.I32)
        index = builder.iadd(start, _index(builder, inner))
    cell.replace_with(builder.element(variable, index))


def _index(builder: Builder, step: Value) -> Value:
    index = step.operands[1]
    return index if index.type.width == 32 else builder.s2s(index, type=types.I32)
