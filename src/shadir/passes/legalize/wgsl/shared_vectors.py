"""Keeps stores to one component of a shared vector from racing with its other components.

In Vulkan each component is a memory location of its own. In WGSL a store to one "may access all of
the memory locations" of the vector, and none can be atomic. So a vector in a buffer or in workgroup
memory becomes an array of scalars, on the same bytes, if the code writes a component alone. So does
a matrix, also if it is row-major and the code writes a column. NIR and LLVM have no counterpart.
"""

from __future__ import annotations

from shadir.formats.wgsl.shared_memory import shared_variables, type_path, writes_to
from shadir.grammar import spv
from shadir.ir import decorations, ops, types
from shadir.ir.derefs import is_step, member_of, pointer_type, uses_of
from shadir.ir.layouts import Declared, is_row_major
from shadir.ir.shader import Shader
from shadir.ir.types import MatrixType, Member, Type
from shadir.ir.values import Value
from shadir.passes.legalize.wgsl.narrow_arithmetic import allow_narrow_arithmetic
from shadir.passes.legalize.wgsl.views import (
    Direct,
    Elements,
    Transposed,
    View,
    along,
    retype,
    transpose_of,
)
from shadir.passes.manager.registry import PASSES


@PASSES.module_pass(
    "split-shared-vectors",
    "Turn shared vectors into arrays where the code writes one component",
    follow_up=["simplify", "dce"],
    settles=True,
)
def split_shared_vectors(shader: Shader) -> bool:
    changed = False
    for variable in shared_variables(shader):
        written = [deref for deref, user in uses_of(variable) if writes_to(user, deref)]
        paths = frozenset([type_path(deref) for deref in written if _is_in_a_vector(deref)])
        if paths:
            allow_narrow_arithmetic(shader)
            retype(variable, along(variable.data_type, paths, _as_arrays))
            changed = True
    return changed


def _is_in_a_vector(deref: Value) -> bool:
    """Whether it names less than a whole vector of those that lie in memory."""
    if not is_step(deref):
        return False
    whole = pointer_type(deref.operands[0]).pointee
    if whole.kind != types.MATRIX_KIND:
        return whole.kind == types.VECTOR_KIND
    while is_step(deref) and deref.op is not ops.DEREF_MEMBER:
        deref = deref.operands[0]
    return is_step(deref) and is_row_major(member_of(deref))


def _as_arrays(type: Type, member: Member | None) -> View:
    is_laid_out = member is not None and decorations.has(member.decorations, spv.Decoration.Offset)
    size = type.width // 8 if is_laid_out else 0
    if not isinstance(type, MatrixType):
        return Elements(type, Direct(type.scalar), size)
    stride = Declared().matrix_stride(type, member) if is_laid_out else 0
    stored = transpose_of(type) if is_row_major(member) else type
    view = Elements(stored, Elements(stored.element_type(0), Direct(type.scalar), size), stride)
    return Transposed(type, view) if is_row_major(member) else view
