"""Float controls: the fast-math freedoms that a rewrite has with an instruction.

The sources are SPV_KHR_float_controls2, and "Precision and Operation of SPIR-V Instructions" in the
Vulkan specification. Passes ask here, and never read modes or decorations themselves.
"""

from __future__ import annotations

from typing import Final

from shadir.grammar import spv
from shadir.ir import flags, ops
from shadir.ir.decorations import Decoration
from shadir.ir.op import ROUNDS, Op
from shadir.ir.shader import Shader
from shadir.ir.types import FLOAT_KIND, FLOAT_WIDTHS
from shadir.ir.values import Constant, Value

# Freedoms. The first seven are the bits of FPFastMathMode.
NO_NAN: Final = spv.FPFastMathMode.NotNaN
NO_INF: Final = spv.FPFastMathMode.NotInf
NO_SIGNED_ZERO: Final = spv.FPFastMathMode.NSZ
RECIPROCAL: Final = spv.FPFastMathMode.AllowRecip
CONTRACT: Final = spv.FPFastMathMode.AllowContract
REASSOCIATE: Final = spv.FPFastMathMode.AllowReassoc  # Among sums, or among products.
TRANSFORM: Final = spv.FPFastMathMode.AllowTransform  # By any other identity of real numbers.
APPROXIMATE: Final = 1 << 20  # Any result within the op's stated precision will do.
KEEP_DENORMALS: Final = 1 << 21  # The op need not flush them, so `x * 1` may be `x`.
ROUND_TO_NEAREST: Final = 1 << 22  # No mode asks for another rounding, so constants may fold.

FINITE: Final = NO_NAN | NO_INF | NO_SIGNED_ZERO
REARRANGE: Final = RECIPROCAL | CONTRACT | REASSOCIATE | TRANSFORM
_FAST_MATH: Final = FINITE | REARRANGE
_BIT_EXACT: Final = KEEP_DENORMALS | ROUND_TO_NEAREST
_EVERY_FREEDOM: Final = _FAST_MATH | APPROXIMATE | _BIT_EXACT

# Guarantees: what an execution mode makes a driver preserve, in the ops that the mode binds.
_PRESERVES_SPECIALS: Final = 1 << 0  # SignedZeroInfNanPreserve
_PRESERVES_DENORMALS: Final = 1 << 1  # DenormPreserve

_CORE_ARITHMETIC: Final = ops.named(
    "f2f fneg fadd fsub fmul scale dot matrix_scale vector_times_matrix matrix_times_vector"
    " matrix_times_matrix outer_product feq fne flt fle fgt fge fueq fune fult fule fugt fuge"
)
_BOUND_FOR_SPECIALS: Final = _CORE_ARITHMETIC | ops.named("fdiv is_nan is_inf")
_BOUND_FOR_DENORMALS: Final = _CORE_ARITHMETIC | ops.named(
    "fabs fsign radians degrees mix fma fmin fmax fclamp nmin nmax nclamp"
)


class FloatRules:
    """A shader's float environment. With several entry points, the strictest of theirs holds."""

    def __init__(self, shader: Shader) -> None:
        self._ceiling = _BIT_EXACT if shader.exact_floats else _EVERY_FREEDOM
        default = _EVERY_FREEDOM
        if spv.Capability.Kernel in shader.capabilities:
            default = CONTRACT | APPROXIMATE | _BIT_EXACT
        self._defaults = {16: default, 32: default, 64: default}
        self._guarantees = {16: 0, 32: 0, 64: 0}
        for entry in shader.entry_points:
            modes = entry.function.execution_modes
            for mode in modes:
                self._obey(mode)
            for width, mask in fast_math_defaults(modes).items():
                self._forbid(width, _FAST_MATH & ~mask)

    def _obey(self, mode: Decoration) -> None:
        kind = mode.kind
        if kind == spv.ExecutionMode.SignedZeroInfNanPreserve:
            self._forbid(mode.words[0], FINITE)
            self._guarantee(mode.words[0], _PRESERVES_SPECIALS)
        elif kind == spv.ExecutionMode.DenormPreserve:
            self._guarantee(mode.words[0], _PRESERVES_DENORMALS)
        elif kind == spv.ExecutionMode.DenormFlushToZero:
            self._forbid(mode.words[0], KEEP_DENORMALS)
        elif kind == spv.ExecutionMode.RoundingModeRTZ:
            self._forbid(mode.words[0], ROUND_TO_NEAREST)
        elif kind == spv.ExecutionMode.ContractionOff:
            for width in FLOAT_WIDTHS:
                self._forbid(width, CONTRACT)

    def _forbid(self, width: int, freedoms: int) -> None:
        if width in self._defaults:
            self._defaults[width] &= ~freedoms

    def _guarantee(self, width: int, guarantee: int) -> None:
        if width in self._guarantees:
            self._guarantees[width] |= guarantee

    def freedoms(self, instr: Value) -> int:
        """What may be done to an instruction that takes or gives floats."""
        allowed = _EVERY_FREEDOM
        if instr.type.scalar_kind == FLOAT_KIND:
            allowed &= self._defaults[instr.type.width]
        if instr.operands and instr.operands[0].type.scalar_kind == FLOAT_KIND:
            allowed &= self._defaults[instr.operands[0].type.width]
        if instr.flags & flags.HAS_FAST_MATH:
            allowed = allowed & ~_FAST_MATH | fast_math_mode(instr)
        if instr.flags & flags.EXACT:
            allowed &= _BIT_EXACT
        if instr.flags & flags.INVARIANT:
            # Another shader may leave the rounding of this very operation to the device.
            allowed &= KEEP_DENORMALS
        return allowed & self._ceiling

    def guarantees(self, op: Op, width: int) -> int:
        """What the execution modes make a driver preserve in an op, as a mask.

        An op may stand for others only if it has all the guarantees of each.
        """
        given = self._guarantees.get(width, 0)
        if not given or not (op.traits & ROUNDS or FLOAT_KIND in op.operand_kinds):
            return given
        if op not in _BOUND_FOR_SPECIALS:
            given &= ~_PRESERVES_SPECIALS
        if op not in _BOUND_FOR_DENORMALS:
            given &= ~_PRESERVES_DENORMALS
        return given


def fast_math_defaults(modes: tuple[Decoration, ...]) -> dict[int, int]:
    """An entry point's `FPFastMathDefault` masks by width, or none if it has no such mode.

    Once one type has a default, a type without one has no fast-math flags.
    """
    masks: dict[int, int] = {}
    for mode in modes:
        if mode.kind == spv.ExecutionMode.FPFastMathDefault:
            masks = masks or dict.fromkeys(FLOAT_WIDTHS, 0)
            type, mask = mode.ids[0].type, mode.ids[1]
            if type.kind == FLOAT_KIND and isinstance(mask, Constant):
                masks[type.width] = mask.bits
    return masks


def fast_math_mode(instr: Value) -> int:
    """The freedoms that the `FPFastMathMode` of an instruction grants."""
    mask = instr.flags >> flags.FAST_MATH_SHIFT
    return _FAST_MATH if mask & spv.FPFastMathMode.Fast else mask & _FAST_MATH


def has_floats(instr: Value) -> bool:
    """Whether an instruction gives or takes a float, or a vector or matrix of them."""
    if instr.type.scalar_kind == FLOAT_KIND:
        return True
    return bool(instr.operands) and instr.operands[0].type.scalar_kind == FLOAT_KIND


def takes_fast_math_mode(shader: Shader, instr: Value) -> bool:
    """Whether an instruction may have an `FPFastMathMode`. In older kernels only arithmetic may."""
    if not has_floats(instr):
        return False
    return instr.op.compute is not None or spv.Capability.FloatControls2 in shader.capabilities
