"""Which liberties a rewrite may take with a float instruction."""

from __future__ import annotations

from typing import Final

from shadir.grammar import spv
from shadir.ir import flags
from shadir.ir.decorations import Decoration
from shadir.ir.shader import Shader
from shadir.ir.types import FLOAT_KIND, FLOAT_WIDTHS
from shadir.ir.values import Constant, Value

# Freedoms. The first seven are the bits of FPFastMathMode.
NO_NAN: Final = spv.FPFastMathMode.NotNaN
NO_INF: Final = spv.FPFastMathMode.NotInf
NO_SIGNED_ZERO: Final = spv.FPFastMathMode.NSZ
RECIPROCAL: Final = spv.FPFastMathMode.AllowRecip
CONTRACT: Final = spv.FPFastMathMode.AllowContract
REASSOCIATE: Final = spv.FPFastMathMode.AllowReassoc
TRANSFORM: Final = spv.FPFastMathMode.AllowTransform
APPROXIMATE: Final = 1 << 20  # Any result within the op's stated precision will do.
KEEP_DENORMALS: Final = 1 << 21  # The op need not flush them, so `x * 1` may be `x`.
ROUND_TO_NEAREST: Final = 1 << 22  # No mode asks for another rounding, so constants may fold.

_FINITE: Final = NO_NAN | NO_INF | NO_SIGNED_ZERO
_REARRANGE: Final = RECIPROCAL | CONTRACT | REASSOCIATE | TRANSFORM
_FAST_MATH: Final = _FINITE | _REARRANGE
_BIT_EXACT: Final = KEEP_DENORMALS | ROUND_TO_NEAREST
_EVERY_FREEDOM: Final = _FAST_MATH | APPROXIMATE | _BIT_EXACT


class FloatRules:
    """A shader's float environment. With several entry points, the strictest of theirs holds."""

    def __init__(self, shader: Shader) -> None:
        self._ceiling = _BIT_EXACT if shader.exact_floats else _EVERY_FREEDOM
        default = _EVERY_FREEDOM
        if spv.Capability.Kernel in shader.capabilities:
            default = CONTRACT | APPROXIMATE | _BIT_EXACT
        self._defaults = dict.fromkeys(FLOAT_WIDTHS, default)
        for entry in shader.entry_points:
            for mode in entry.function.execution_modes:
                self._obey(mode)

    def _obey(self, mode: Decoration) -> None:
        kind = mode.kind
        if kind == spv.ExecutionMode.SignedZeroInfNanPreserve:
            self._forbid(mode.words[0], _FINITE)
        elif kind == spv.ExecutionMode.DenormFlushToZero:
            self._forbid(mode.words[0], KEEP_DENORMALS)
        elif kind == spv.ExecutionMode.RoundingModeRTZ:
            self._forbid(mode.words[0], ROUND_TO_NEAREST)
        elif kind == spv.ExecutionMode.ContractionOff:
            for width in FLOAT_WIDTHS:
                self._forbid(width, CONTRACT)
        elif kind == spv.ExecutionMode.FPFastMathDefault:
            mask = mode.ids[1]
            allowed = mask.bits if isinstance(mask, Constant) else 0
            self._forbid(mode.ids[0].type.width, _FAST_MATH & ~allowed)

    def _forbid(self, width: int, freedoms: int) -> None:
        if width in self._defaults:
            self._defaults[width] &= ~freedoms

    def freedoms(self, instr: Value) -> int:
        """What may be done to an instruction that takes or gives floats."""
        allowed = _EVERY_FREEDOM
        if instr.type.scalar_kind == FLOAT_KIND:
            allowed &= self._defaults[instr.type.width]
        if instr.operands and instr.operands[0].type.scalar_kind == FLOAT_KIND:
            allowed &= self._defaults[instr.operands[0].type.width]
        if instr.flags & flags.HAS_FAST_MATH:
            mask = instr.flags >> flags.FAST_MATH_SHIFT
            granted = _FAST_MATH if mask & spv.FPFastMathMode.Fast else mask & _FAST_MATH
            allowed = allowed & ~_FAST_MATH | granted
        if instr.flags & (flags.EXACT | flags.INVARIANT):
            allowed &= _BIT_EXACT
        return allowed & self._ceiling
