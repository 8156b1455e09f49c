"""The fast-math flags that a driver may apply to each instruction of an entry point.

This follows SPV_KHR_float_controls2, and "Precision and Operation of SPIR-V Instructions" in the
Vulkan specification, to the letter. `ir/floats.py` says what our passes allow themselves, and is
kept apart so that its faults show.
"""

from __future__ import annotations

from typing import Final

from shadir.grammar import spv
from shadir.ir import flags, ops
from shadir.ir.op import LOWERED, STRUCTURE
from shadir.ir.shader import EntryPoint
from shadir.ir.types import FLOAT_KIND, PointerType
from shadir.ir.values import Constant, Value

Flag = spv.FPFastMathMode

SPECIALS: Final = Flag.NotNaN | Flag.NotInf | Flag.NSZ
REARRANGING: Final = Flag.AllowRecip | Flag.AllowContract | Flag.AllowReassoc | Flag.AllowTransform


def _opcodes(names: str) -> frozenset[tuple[str, int]]:
    """By opcode, since arithmetic on a type that we do not model has no row."""
    return frozenset((op.extended_set, op.opcode) for op in ops.named(names))


# Vulkan does not list `bitcast`, but a driver that changed its bits would break most shaders.
_BIT_PRESERVING: Final = _opcodes(
    "select call extract_dynamic insert_dynamic shuffle construct extract insert transpose mov"
    " relayout copy group_broadcast group_broadcast_first group_shuffle group_shuffle_xor"
    " group_shuffle_up group_shuffle_down quad_broadcast quad_swap atomic_load atomic_store"
    " atomic_exchange store load bitcast"
) | {
    ("", spv.Op.SubgroupReadInvocationKHR),
    ("", spv.Op.SubgroupFirstInvocationKHR),
    ("", spv.Op.GroupNonUniformRotateKHR),
    ("", spv.Op.CooperativeMatrixLoadKHR),
    ("", spv.Op.CooperativeMatrixStoreKHR),
}
_BOUND_BY_BOTH: Final = _opcodes(
    "f2f fneg fadd fsub fmul scale matrix_scale vector_times_matrix matrix_times_vector"
    " matrix_times_matrix outer_product dot feq fueq fne fune flt fult fgt fugt fle fule fge fuge"
    " group_all_equal group_fmin group_fmax atomic_fadd atomic_fmin atomic_fmax"
    " dpdx dpdy fwidth dpdx_fine dpdy_fine fwidth_fine dpdx_coarse dpdy_coarse fwidth_coarse"
) | {("", spv.Op.SubgroupAllEqualKHR)}
_KEEP_SPECIALS: Final = _BOUND_BY_BOTH | _opcodes("fdiv is_nan is_inf")
_KEEP_DENORMALS: Final = (
    {("", spv.Op.FmaKHR)}
    | _BOUND_BY_BOTH
    | _opcodes(
        "fabs fsign radians degrees fmin fmax fclamp mix fma nmin nmax nclamp"
        " pack_half_2x16 pack_double_2x32 unpack_half_2x16 unpack_double_2x32"
    )
)


def float_widths(instr: Value) -> set[int]:
    """Of the floats that an instruction takes or gives."""
    types = [value.type for value in (instr, *instr.operands)]
    return {type.width for type in types if type.scalar_kind == FLOAT_KIND}


def preserves_bits(instr: Value) -> bool:
    """Whether it only moves values about."""
    op = instr.op
    is_ours = op.traits & (STRUCTURE | LOWERED) or op is ops.RETURN
    return bool(is_ours) or (op.extended_set, op.opcode) in _BIT_PRESERVING


class FastMath:
    def __init__(self, entry: EntryPoint) -> None:
        self._is_kernel = entry.function.shader.is_kernel
        self._is_fragment = entry.model == spv.ExecutionModel.Fragment
        self._defaults: dict[int, int] = {}
        self._keeps_specials: set[int] = set()
        self._keeps_denormals: set[int] = set()
        self._contracts = True
        for mode in entry.function.execution_modes:
            if mode.kind == spv.ExecutionMode.FPFastMathDefault:
                type, mask = mode.ids
                self._defaults[type.type.width] = mask.bits if isinstance(mask, Constant) else 0
            elif mode.kind == spv.ExecutionMode.SignedZeroInfNanPreserve:
                self._keeps_specials.add(mode.words[0])
            elif mode.kind == spv.ExecutionMode.DenormPreserve:
                self._keeps_denormals.add(mode.words[0])
            elif mode.kind == spv.ExecutionMode.ContractionOff:
                self._contracts = False

    def flags(self, instr: Value) -> int:
        """The `FPFastMathMode` in effect for an instruction that takes or gives floats."""
        if instr.flags & flags.HAS_FAST_MATH:
            mask = instr.flags >> flags.FAST_MATH_SHIFT
            return (SPECIALS | REARRANGING) & (-1 if mask & Flag.Fast else mask)
        if self._defaults:
            mask = 0
            for width in float_widths(instr):
                mask |= self._defaults.get(width, 0)
            return mask
        contracts = self._contracts and not instr.flags & flags.EXACT
        if self._is_kernel:
            return Flag.AllowContract if contracts else 0
        return (REARRANGING if contracts else 0) | (0 if self._has_specials(instr) else SPECIALS)

    def keeps_denormals(self, instr: Value) -> bool:
        op = instr.op
        is_bound = (op.extended_set, op.opcode) in _KEEP_DENORMALS
        return is_bound and not self._keeps_denormals.isdisjoint(float_widths(instr))

    def _has_specials(self, instr: Value) -> bool:
        if not self._keeps_specials or self._keeps_specials.isdisjoint(float_widths(instr)):
            return False
        op = instr.op
        if op is ops.LOAD and self._is_fragment:
            pointer = instr.operands[0].type
            return not (isinstance(pointer, PointerType) and pointer.mode == spv.StorageClass.Input)
        return preserves_bits(instr) or (op.extended_set, op.opcode) in _KEEP_SPECIALS
