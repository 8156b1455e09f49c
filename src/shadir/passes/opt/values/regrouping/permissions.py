"""Which float arithmetic may be regrouped."""

from __future__ import annotations

from typing import Final

from shadir.analysis.invariance import position_values
from shadir.analysis.rounding_sensitivity import rounding_sensitive
from shadir.ir import flags, floats, ops
from shadir.ir.floats import FloatRules
from shadir.ir.shader import Shader
from shadir.ir.values import Value
from shadir.passes.opt.values.components import is_pinned

_NEEDED: Final = (
    floats.REARRANGE | floats.NO_SIGNED_ZERO | floats.APPROXIMATE | floats.ROUND_TO_NEAREST
)


class Permissions:
    """The slices are found on first use, since many shaders have nothing to regroup."""

    def __init__(self, shader: Shader) -> None:
        self.floats = FloatRules(shader)
        self._shader = shader
        self._positions: set[Value] | None = None
        self._sensitive: set[Value] | None = None

    def may_regroup(self, instr: Value) -> bool:
        """Half floats stay as written: in their range, another order can easily overflow."""
        width = instr.type.width
        if width < 32 or instr.flags & flags.RELAXED or is_pinned(instr):
            return False
        if self.floats.guarantees(ops.FMUL, width):
            return False
        return self.floats.freedoms(instr) & _NEEDED == _NEEDED

    def may_change_freely(self, instr: Value) -> bool:
        """Whether a rewrite that depends on context, such as use counts, may regroup it."""
        if not self.may_regroup(instr):
            return False
        return not self.is_sensitive(instr) and not self.feeds_position(instr)

    def may_join(self, root: Value, inner: Value) -> bool:
        """Whether `inner` may be regrouped with an instruction that may be, and take its flags."""
        return inner.flags == root.flags and not inner.decorations

    def feeds_position(self, value: Value) -> bool:
        if self._positions is None:
            self._positions = position_values(self._shader)
        return value in self._positions

    def is_sensitive(self, value: Value) -> bool:
        """Whether its last bit may matter."""
        if self._sensitive is None:
            self._sensitive = rounding_sensitive(self._shader)
        return value in self._sensitive

    def forget(self) -> None:
        """Call this once the code has changed."""
        self._positions = self._sensitive = None
