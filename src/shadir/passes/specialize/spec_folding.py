"""Decides which declarations specialising replaces by their values.

What is undefined, such as a division by zero, stays a declaration for the device to compute.
"""

from __future__ import annotations

from shadir.analysis.spec_constants import fold
from shadir.grammar import spv
from shadir.ir import decorations
from shadir.ir.floats import FloatRules
from shadir.ir.shader import Shader
from shadir.ir.values import Constant, Declaration, Value


class DeclarationFolder:
    def __init__(self, shader: Shader) -> None:
        self._pool = shader.constants
        self._rules = FloatRules(shader)
        # The constant that the `WorkgroupSize` built-in came to, if it did.
        self.workgroup_size: Constant | None = None
        # A shader with this mode may not state `LocalSize`, so the built-in has to stay.
        self._keeps_built_in = any(
            decorations.has(each.execution_modes, spv.ExecutionMode.TileShadingRateQCOM)
            for each in shader.functions
        )

    def fold(self, declaration: Declaration) -> Value:
        """What a declaration comes to, which may be itself."""
        builtin = decorations.number(declaration.decorations, spv.Decoration.BuiltIn)
        if len(declaration.decorations) > (builtin == spv.BuiltIn.WorkgroupSize):
            return declaration
        if builtin is not None and self._keeps_built_in:
            return declaration
        folded = fold(self._pool, declaration, self._rules.freedoms(declaration))
        if builtin is None:
            return folded or declaration
        if isinstance(folded, Constant) and all(
            isinstance(each, Constant) for each in folded.operands
        ):
            self.workgroup_size = folded
            return folded
        return declaration
