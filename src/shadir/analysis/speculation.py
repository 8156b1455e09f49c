"""Speculation safety: what may run where it did not before, and what may replace `undef`.

SPIR-V has three grades of bad outcome:

- *Undefined behaviour*, as from a division by zero, a conversion out of range or an access out of
  bounds, voids the whole module. An instruction that can have it stays under its guard.
- *Poison* comes from an overlong shift, from a NaN under Vulkan's default fast-math flags, from
  memory that nobody wrote, and from much else, so we take any value but a constant to be possibly
  poison. It may be speculated. But only a select or a phi stops it; every other op passes it on,
  and a branch on it is undefined behaviour.
- An *undefined value* is some value of its type. It is tamer than poison: `undef & 0` is 0.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis import alias
from shadir.grammar import spv
from shadir.ir import flags, ops, types
from shadir.ir.derefs import constant_index, is_step, pointer_type, variable_of
from shadir.ir.instructions import Instr
from shadir.ir.op import LOWERED, PASS_THROUGH, TEXTURE
from shadir.ir.shader import Shader
from shadir.ir.values import Constant, Value

INTEGER_DIVISIONS: Final = frozenset([ops.UDIV, ops.UMOD, ops.SDIV, ops.SREM, ops.SMOD])
IMAGE_QUERIES: Final = ops.named("query_size query_size_lod query_levels query_samples")


def is_safe_to_speculate(shader: Shader, instr: Instr) -> bool:
    op = instr.op
    # A promise not to wrap may hold only where the branch is taken.
    if instr.flags & (flags.PINNED | flags.NO_WRAP) or instr.decorations:
        return False
    if op is ops.LOAD:
        return instr.type.plain and _is_always_readable(shader, instr.operands[0])
    if op.is_deref:
        return op is ops.DEREF_VAR or _is_in_range(instr)
    if op in INTEGER_DIVISIONS:
        divisor = instr.operands[1]
        return isinstance(divisor, Constant) and divisor.type.components == 1 and divisor.signed > 0
    return op.speculable


def is_safe_to_run_early(instr: Instr) -> bool:
    """Whether an instruction that is sure to run gives the same if it runs sooner."""
    op = instr.op
    if instr.flags & flags.PINNED or instr.decorations or op.traits & (PASS_THROUGH | LOWERED):
        return False
    if op is ops.LOAD:
        is_modelled = instr.type.plain or instr.type.kind & types.HANDLE_KINDS != 0
        return is_modelled and alias.is_read_only(instr.operands[0])
    return op.pure and (not op.traits & TEXTURE or op in IMAGE_QUERIES)


def _is_always_readable(shader: Shader, deref: Value) -> bool:
    """Vulkan backs every input and push constant that code names, but not every buffer's bytes."""
    variable = variable_of(deref)
    if variable is None or not alias.is_read_only(deref):
        return False
    is_input = variable.mode == spv.StorageClass.Input
    if not is_input and variable.mode != spv.StorageClass.PushConstant:
        return False
    step = deref
    while is_step(step):
        if not _is_in_range(step):
            return False
        step = step.operands[0]
    # An array of a patch's vertices is declared longer than the patch.
    return not (is_input and variable.data_type.kind == types.ARRAY_KIND and _reads_patches(shader))


def _is_in_range(step: Value) -> bool:
    index = constant_index(step)
    return index is not None and 0 <= index < pointer_type(step.operands[0]).pointee.length


def _reads_patches(shader: Shader) -> bool:
    entries = shader.entry_points
    return not entries or any(entry.model in alias.TESSELLATION_MODELS for entry in entries)


def may_replace_undef(value: Value) -> bool:
    """Whether a select or a phi of a value and `undef` may become that value.

    Data may not, if it can be poison. To use an undefined handle or pointer is no better than that.
    """
    return isinstance(value, Constant) or not value.type.plain
