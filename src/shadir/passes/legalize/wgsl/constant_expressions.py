"""Deferral of constant expressions: leave to run time what WGSL would reject ahead of it.

Counterpart: Tint's SPIR-V reader does the same with `let`. NIR and LLVM need no such pass.

WGSL evaluates expressions of constants and overrides as it creates the module or the pipeline, even
in code that never runs. An overflow, a division by zero, a shift past the width or an index out of
range is then an error, and so is an infinite constant. The pass puts one operand of each such
instruction behind a `mov`, which the writer prints as a `var`. Any clean-up would undo that.
"""

from __future__ import annotations

import math
from typing import Final

from shadir.ir import ops, types
from shadir.ir.constants import ConstantPool, is_known
from shadir.ir.control import Construct, joins_of
from shadir.ir.derefs import pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Instr
from shadir.ir.op import BY_COMPONENT, Op
from shadir.ir.shader import Function, Shader
from shadir.ir.values import Constant, Declaration, Value, Variable
from shadir.passes.manager.registry import PASSES

# They are defined for all operands.
_NEVER_FAILING: Final = ops.named("""
    construct extract insert shuffle select not and or beq bne any all inot iand ior ixor ieq ine
    ult ule ugt uge slt sle sgt sge feq fne flt fle fgt fge fueq fune fult fule fugt fuge fneg fabs
    umin umax smin smax s2f u2f""")
_DIVISIONS: Final = ops.named("udiv umod sdiv srem")
_SHIFTS: Final = ops.named("shl ushr sshr")
_INDEXING: Final = {ops.DEREF_ELEMENT: 1, ops.EXTRACT_DYNAMIC: 1, ops.INSERT_DYNAMIC: 2}
# The first of two operands that must be in order, or must together fit in a word.
_PAIRS: Final[dict[Op, int]] = {
    **dict.fromkeys(
        ops.named("uclamp sclamp fclamp nclamp bitfield_sextract bitfield_uextract"), 1
    ),
    ops.SMOOTHSTEP: 0,
    ops.BITFIELD_INSERT: 2,
}
_LARGEST_EXPONENT: Final = {16: 16, 32: 128}
_WORD: Final = 32


@PASSES.module_pass(
    "defer-constant-expressions",
    "Leave to run time the constant expressions that WGSL could reject",
    settles=True,
)
def defer_constant_expressions(shader: Shader) -> bool:
    deferral = _Deferral(shader.constants)
    for variable in shader.variables:
        deferral.initialize(variable, [entry.function for entry in shader.entry_points])
    for function in shader.functions:
        for variable in function.locals:
            deferral.initialize(variable, [function])
        deferral.run(function)
    return deferral.changed


class _Deferral:
    def __init__(self, constants: ConstantPool) -> None:
        self._constants = constants
        # Instructions that WGSL evaluates early, if the writer nests them in their users.
        self._early: set[Value] = set()
        self._finite: dict[Value, bool] = {}
        self.changed = False

    def initialize(self, variable: Variable, functions: list[Function]) -> None:
        initial = variable.initializer
        if initial is not None and not self._is_finite(initial):
            variable.initializer, self.changed = None, True
            for function in functions:
                Builder(function).store(variable, initial)

    def run(self, function: Function) -> None:
        builder = Builder(function)
        for instr in function.instructions():
            if isinstance(instr, Construct):
                for join in joins_of(instr):
                    for param in join.params:
                        self._replace_infinities(builder, param, instr)
            if instr.op.is_non_semantic:
                continue
            if self._replace_infinities(builder, instr, instr) and instr.op is not ops.MOV:
                index = self._operand_to_defer(instr)
                if index >= 0:
                    instr.set_operand(index, self._defer(builder, instr.operands[index], instr))

    def _replace_infinities(self, builder: Builder, user: Instr, place: Instr) -> bool:
        """Returns whether it has an operand that WGSL knows early."""
        has_early = False
        for index, operand in enumerate(user.operands):
            if not operand.tracked and not self._is_finite(operand):
                user.set_operand(index, self._from_bits(builder, operand, place))
            else:
                has_early = has_early or self._is_early(operand)
        return has_early

    def _is_finite(self, value: Value) -> bool:
        if not isinstance(value, Constant) or value.is_null:
            return True
        known = self._finite.get(value)
        if known is None:
            is_float = value.type.kind == types.FLOAT_KIND
            parts = all(self._is_finite(each) for each in value.operands)
            known = self._finite[value] = math.isfinite(value.real) if is_float else parts
        return known

    def _from_bits(self, builder: Builder, value: Value, place: Instr) -> Value:
        if self._is_finite(value) or not isinstance(value, Constant) or value.type.width > _WORD:
            return value
        if value.operands:
            made = {
                each: self._from_bits(builder, each, place)
                for each in dict.fromkeys(value.operands)
            }
            parts = [made[each] for each in value.operands]
            return builder.move_before(place).emit(ops.CONSTRUCT, value.type, parts)
        wide = value if value.type is types.F32 else self._constants.real(types.F32, value.real)
        bits = self._defer(builder, self._constants.scalar(types.U32, wide.bits), place)
        return builder.convert(ops.F2F, builder.emit(ops.BITCAST, types.F32, [bits]), value.type)

    def _defer(self, builder: Builder, value: Value, place: Instr) -> Value:
        self.changed = True
        return builder.move_before(place).emit(ops.MOV, value.type, [value])

    def _is_early(self, value: Value) -> bool:
        return is_known(value) or isinstance(value, Declaration) or value in self._early

    def _operand_to_defer(self, instr: Instr) -> int:
        """Negative if there is none."""
        op, operands = instr.op, instr.operands
        suspect = _INDEXING.get(op, _PAIRS.get(op, 1))
        if op in _INDEXING or op in _DIVISIONS or op in _SHIFTS or op is ops.LDEXP:
            if self._is_early(operands[suspect]) and not _is_in_range(instr, operands[suspect]):
                return suspect
        elif op in _PAIRS:
            pair = operands[suspect : suspect + 2]
            if all(self._is_early(each) for each in pair) and not _is_in_order(instr, *pair):
                return suspect
        computes = op.pure or (op.traits & BY_COMPONENT and op.removable and len(operands) == 1)
        if not computes or op.is_deref or not all(self._is_early(each) for each in operands):
            return -1
        if op in _NEVER_FAILING and instr.type.width != 16 and _takes_only_scalars(instr):
            self._early.add(instr)
            return -1
        return 0


def _takes_only_scalars(instr: Instr) -> bool:
    """naga can fail or crash as it evaluates a composite that was made from another."""
    return instr.type.components > 0 and all(each.type.components == 1 for each in instr.operands)


def _scalars(value: Value) -> list[Constant]:
    """Its components, or nothing unless they are all constants."""
    parts = value.operands if value.op is ops.CONSTANT and value.operands else [value]
    found = [each for each in parts if isinstance(each, Constant)]
    return found if len(found) == len(parts) else []


def _is_in_range(instr: Instr, operand: Value) -> bool:
    op, numbers = instr.op, [each.signed for each in _scalars(operand)]
    if not numbers:
        return False
    if op in _DIVISIONS:
        return 0 not in numbers
    if op is ops.LDEXP:
        return max(numbers) <= _LARGEST_EXPONENT.get(instr.type.width, 0)
    whole = instr.operands[0]
    if op in _SHIFTS:
        limit = _WORD
    else:
        type = pointer_type(whole).pointee if op.is_deref else whole.type
        # An override can make an array as short as one element.
        is_overridden = isinstance(type, types.ArrayType) and type.spec_length is not None
        limit = 1 if is_overridden else type.length or 1 << _WORD
    return min(numbers) >= 0 and max(numbers) < limit


def _is_in_order(instr: Instr, first: Value, second: Value) -> bool:
    op, lows, highs = instr.op, _scalars(first), _scalars(second)
    if not lows or not highs:
        return False
    pairs = list(zip(lows, highs, strict=True))
    if op is ops.SMOOTHSTEP:
        return all(low.real < high.real for low, high in pairs)
    if op is ops.FCLAMP or op is ops.NCLAMP:
        return all(low.real <= high.real for low, high in pairs)
    if op is ops.SCLAMP:
        return all(low.signed <= high.signed for low, high in pairs)
    if op is ops.UCLAMP:
        return all(low.bits <= high.bits for low, high in pairs)
    return lows[0].bits + highs[0].bits <= _WORD
