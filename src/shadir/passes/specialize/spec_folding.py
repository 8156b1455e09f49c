"""Computes the declarations that are made from specialisation constants.

What is undefined, such as a division by zero, stays a declaration for the device to compute.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.constant_folding import LONGEST_COPIED, evaluate
from shadir.grammar import spv
from shadir.ir import decorations, ops
from shadir.ir.constants import is_known
from shadir.ir.floats import FloatRules
from shadir.ir.instructions import Instr
from shadir.ir.op import Op, pass_through
from shadir.ir.shader import Shader
from shadir.ir.typecheck import type_error
from shadir.ir.values import HOLE, Constant, Declaration, Value

_COMPOSITES: Final = (spv.Op.SpecConstantComposite, spv.Op.ConstantComposite)
_REPLICATES: Final = (
    spv.Op.SpecConstantCompositeReplicateEXT,
    spv.Op.ConstantCompositeReplicateEXT,
)


class Folder:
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
        folded = self._compute(declaration)
        if builtin is None:
            return folded or declaration
        if isinstance(folded, Constant) and all(
            isinstance(each, Constant) for each in folded.operands
        ):
            self.workgroup_size = folded
            return folded
        return declaration

    def _compute(self, declaration: Declaration) -> Value | None:
        opcode, operands = declaration.op.opcode, declaration.operands
        if declaration.op.extended_set or any(each.tracked for each in operands):
            return None
        if opcode in _COMPOSITES:
            return self._evaluate(declaration, ops.CONSTRUCT, operands, ())
        if opcode in _REPLICATES and declaration.type.length <= LONGEST_COPIED:
            parts = operands * declaration.type.length
            return self._evaluate(declaration, ops.CONSTRUCT, parts, ())
        if opcode != spv.Op.SpecConstantOp:
            return None
        opcode = declaration.literals[0]
        op = ops.BY_OPCODE.get(("", opcode)) or pass_through(opcode)
        literals = tuple(word for word in declaration.literals[1:] if word != HOLE)
        return self._evaluate(declaration, op, operands, literals)

    def _evaluate(
        self, declaration: Declaration, op: Op, operands: list[Value], literals: tuple[int, ...]
    ) -> Value | None:
        type = declaration.type
        if not op.pure or not type.plain or type_error(Instr(op, type, operands, literals)):
            return None
        if not all(is_known(each) for each in operands):
            return _shortcut(op, operands, literals)
        freedoms = self._rules.freedoms(declaration)
        return evaluate(self._pool, op, type, operands, literals, freedoms)


def _shortcut(op: Op, operands: list[Value], literals: tuple[int, ...]) -> Value | None:
    """The operand that decides, where the others may stay open."""
    first = operands[0]
    if op is ops.SELECT and isinstance(first, Constant) and not first.operands:
        return operands[1 if first.bits else 2]
    if op is ops.AND or op is ops.OR:
        for known, other in (operands, operands[::-1]):
            if isinstance(known, Constant) and not known.operands:
                return known if known.bits == (op is ops.OR) else other
    if op is ops.EXTRACT and len(literals) == 1 and first.op.opcode in _COMPOSITES:
        return first.operands[literals[0]] if literals[0] < len(first.operands) else None
    return None
