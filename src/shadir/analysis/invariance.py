"""Finds all that feeds an `Invariant` output, which two shaders must compute alike.

It is a backward slice from the stores to such an output: through operands, variables, calls and
block arguments, and through the conditions that any of those are control dependent on.

What it finds gets `flags.INVARIANT`. The code of such an expression must depend on that expression
alone, so no rewrite touches it that changes its arithmetic or its control flow, or that asks how
often a value is used or what else stands near it.

Depth pre-passes count on equal positions even without `Invariant`. `position_values` gives the same
slice for them, so that a pass which changes rounding can decide there by the expression alone.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, TypeAlias

from shadir.grammar import spv
from shadir.ir import decorations, flags, ops
from shadir.ir.control import Construct, Exit, Param, joins_of
from shadir.ir.decorations import Decoration
from shadir.ir.derefs import is_step
from shadir.ir.instructions import Block, Instr
from shadir.ir.op import ROUNDS, WRITES
from shadir.ir.shader import Function, Shader
from shadir.ir.types import POINTER_KIND, VOID, StructType, Type, innermost
from shadir.ir.values import Value, Variable

# Says by its decorations whether a slice starts at an output, or at a member of one.
_Criterion: TypeAlias = Callable[[tuple[Decoration, ...]], bool]

_PLACING_BUILT_INS: Final = (spv.BuiltIn.Position, spv.BuiltIn.FragDepth)
# A later stage may compute the position from any output of these.
_FEEDING_MODELS: Final = (spv.ExecutionModel.Vertex, spv.ExecutionModel.TessellationEvaluation)


class _BackwardSlice:
    """Values, pointers and blocks can be in the slice, and each kind has a worklist."""

    def __init__(self, shader: Shader) -> None:
        self._owners = {param: each for each in shader.functions for param in each.params}
        self.values: dict[Value, None] = {}  # Whose result matters.
        self._pointers: set[Value] = set()  # Through which every write matters.
        self._blocks: set[Block] = set()  # Of which it matters whether, and how far, they run.
        self._value_worklist: list[Value] = []
        self._pointer_worklist: list[Value] = []
        self._block_worklist: list[Block] = []

    def need_value(self, value: Value) -> None:
        if value.tracked and value not in self.values:
            self.values[value] = None
            self._value_worklist.append(value)

    def need_writes(self, pointer: Value) -> None:
        if pointer not in self._pointers:
            self._pointers.add(pointer)
            self._pointer_worklist.append(pointer)

    def need_block(self, block: Block) -> None:
        if block not in self._blocks:
            self._blocks.add(block)
            self._block_worklist.append(block)

    def finish(self) -> None:
        while self._value_worklist or self._pointer_worklist or self._block_worklist:
            if self._value_worklist:
                self._follow_value(self._value_worklist.pop())
            elif self._pointer_worklist:
                self._follow_pointer(self._pointer_worklist.pop())
            else:
                self._follow_block(self._block_worklist.pop())

    def _follow_value(self, value: Value) -> None:
        if isinstance(value, Param):
            self._follow_param(value)
        elif isinstance(value, Instr):
            self.need_block(value.block)
            for operand in value.operands:
                self.need_value(operand)
            if isinstance(value, Construct):
                self._need_exits(value)
        elif isinstance(value, Function):
            for instr in value.instructions_of(ops.RETURN):
                self.need_value(instr)
        if value.type.kind == POINTER_KIND and not value.op.is_deref:
            self.need_writes(value)

    def _follow_param(self, param: Param) -> None:
        if param.join is not None:
            self.need_value(param.join.owner)
            for value in param.incoming():
                self.need_value(value)
        else:
            for call in self._owners[param].users():
                self.need_value(call.operands[1 + param.index] if call.op is ops.CALL else call)

    def _need_exits(self, construct: Construct) -> None:
        for join in joins_of(construct):
            for exit in join.exits:
                self._need_exit(exit)

    def _need_exit(self, exit: Exit) -> None:
        self.need_block(exit.block)
        if exit.op is ops.EXIT_IF:
            self.need_value(exit.condition)

    def _follow_pointer(self, pointer: Value) -> None:
        for user in pointer.users():
            if user.type.kind == POINTER_KIND and user.op is not ops.LOAD:
                self.need_writes(user)
            if user.op is ops.CALL:
                self._follow_argument(user, pointer)
            elif user.op is ops.STORE or user.op is ops.COPY:
                if user.operands[0] is pointer:
                    self.need_write(user)
            elif user.op.traits & WRITES:
                self.need_value(user)

    def _follow_argument(self, call: Instr, pointer: Value) -> None:
        callee = call.operands[0]
        assert isinstance(callee, Function)
        self._need_indices(pointer)
        for param in callee.params:
            if call.operands[1 + param.index] is pointer:
                self.need_writes(param)

    def need_write(self, write: Instr) -> None:
        self.need_block(write.block)
        self.need_value(write.operands[1])
        self._need_indices(write.operands[0])

    def _need_indices(self, deref: Value) -> None:
        while deref.op.is_deref:
            if len(deref.operands) > 1:
                self.need_value(deref.operands[1])
            deref = deref.operands[0]

    def _follow_block(self, block: Block) -> None:
        if block.parent is not None:
            self.need_value(block.parent)
        elif block.body_of is not None:
            for instr in block.body_of.instructions_of(ops.RETURN) + block.body_of.users():
                self.need_block(instr.block)


def _is_invariant(given: tuple[Decoration, ...]) -> bool:
    return decorations.has(given, spv.Decoration.Invariant)


def _is_position(given: tuple[Decoration, ...]) -> bool:
    return decorations.number(given, spv.Decoration.BuiltIn) in _PLACING_BUILT_INS


def _is_anything(given: tuple[Decoration, ...]) -> bool:
    return True


def _members_that(criterion: _Criterion, type: Type) -> list[int]:
    type = innermost(type)
    if not isinstance(type, StructType):
        return []
    return [index for index, member in enumerate(type.members) if criterion(member.decorations)]


def _has_part_that(criterion: _Criterion, variable: Variable) -> bool:
    if variable.mode != spv.StorageClass.Output:
        return False
    return criterion(variable.decorations) or bool(_members_that(criterion, variable.data_type))


def has_invariant_part(variable: Variable) -> bool:
    return _has_part_that(_is_invariant, variable)


def _start_at_members(backward: _BackwardSlice, variable: Variable, members: list[int]) -> None:
    """Follow the writes to some members of a block, and those to all of it."""
    derefs = variable.users()
    for deref in derefs:
        for user in deref.users():
            if user.op is ops.DEREF_MEMBER:
                if user.literals[0] in members:
                    backward.need_writes(user)
            elif is_step(user):
                derefs.append(user)
            elif user.op is ops.STORE or (user.op is ops.COPY and user.operands[0] is deref):
                backward.need_write(user)
            elif user.op is not ops.LOAD and user.op is not ops.COPY:
                backward.need_writes(deref)


def flag_invariant_values(shader: Shader) -> None:
    for value in invariant_values(shader):
        value.flags |= flags.INVARIANT


def invariant_values(shader: Shader) -> list[Value]:
    """The instructions and block arguments that feed an invariant output."""
    return _values_feeding(_is_invariant, shader)


def position_values(shader: Shader) -> set[Value]:
    """The instructions and block arguments that feed `Position` or `FragDepth`.

    In a stage that leaves the position to a later one, they are those that feed any output.
    """
    values = _values_feeding(_is_position, shader)
    for entry in shader.entry_points:
        is_control = entry.model == spv.ExecutionModel.TessellationControl
        if is_control or (entry.model in _FEEDING_MODELS and not values):
            return set(_values_feeding(_is_anything, shader))
    return set(values)


def position_arithmetic(shader: Shader) -> set[Value]:
    """Those of `position_values` that round. How they are joined must not depend on other code."""
    return {value for value in position_values(shader) if value.op.traits & ROUNDS}


def _values_feeding(criterion: _Criterion, shader: Shader) -> list[Value]:
    outputs = [variable for variable in shader.variables if _has_part_that(criterion, variable)]
    if not outputs:
        return []
    backward = _BackwardSlice(shader)
    for variable in outputs:
        if criterion(variable.decorations):
            backward.need_writes(variable)
        else:
            _start_at_members(backward, variable, _members_that(criterion, variable.data_type))
    backward.finish()
    return [value for value in backward.values if _is_result(value)]


def _is_result(value: Value) -> bool:
    if isinstance(value, Param):
        return value.join is not None
    return isinstance(value, Instr) and value.type is not VOID and not value.op.is_deref


def controls_invariant(construct: Construct) -> bool:
    """Whether an invariant output may depend on the path taken through a construct.

    One that stores to the output has no result to show it, but its condition is flagged.
    """
    if any(condition.flags & flags.INVARIANT for condition in construct.operands):
        return True
    return any(
        param.flags & flags.INVARIANT for join in joins_of(construct) for param in join.params
    )
