"""Uniformity: how often a value changes, from never to with each invocation.

Every value starts out constant, and a worklist raises the users of each value that rises. The two
lowest levels hold only for what is computed from constants and read-only memory, with no phi on the
way but that of a plain `if`, and are sure. `PER_SUBGROUP` is a guess, good for costs alone: it
overlooks invocations that leave a loop at different times. `divergence` gives a sure answer, for
lowered code in LCSSA form.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis import alias
from shadir.grammar import spv
from shadir.ir import decorations, flags, ops
from shadir.ir.control import Construct, Exit, Join, joins_of
from shadir.ir.derefs import pointer_type, root_of, variable_of
from shadir.ir.instructions import Instr
from shadir.ir.op import LOWERED, PASS_THROUGH, TEXTURE
from shadir.ir.shader import Function
from shadir.ir.values import Value, Variable

CONSTANT: Final = 0  # Known to the driver: from constants and specialisation constants.
PER_DRAW: Final = 1  # The same throughout a draw or dispatch: from uniforms and push constants too.
PER_SUBGROUP: Final = 2  # From loop counters, workgroup ids and other memory too.
VARYING: Final = 3

_UNIFORM_BUILT_INS: Final = frozenset(
    [
        spv.BuiltIn.NumWorkgroups,
        spv.BuiltIn.WorkgroupId,
        spv.BuiltIn.NumSubgroups,
        spv.BuiltIn.SubgroupId,
        spv.BuiltIn.SubgroupSize,
        spv.BuiltIn.BaseVertex,
        spv.BuiltIn.BaseInstance,
        spv.BuiltIn.DrawIndex,
        spv.BuiltIn.ViewIndex,
    ]
)
_PER_DRAW_MODES: Final = frozenset(
    [spv.StorageClass.Uniform, spv.StorageClass.PushConstant, spv.StorageClass.UniformConstant]
)
_COMMON_MODES: Final = frozenset(
    [
        spv.StorageClass.StorageBuffer,
        spv.StorageClass.PhysicalStorageBuffer,
        spv.StorageClass.Workgroup,
        spv.StorageClass.ShaderRecordBufferKHR,
    ]
)
_VOTES: Final = ops.named("group_all group_any group_all_equal group_ballot group_broadcast_first")


class Uniformity:
    """The levels of a function's values. Parameters vary, and so does what is made afterwards."""

    def __init__(self, function: Function) -> None:
        self._worklist = function.instructions()
        self._levels: dict[Value, int] = {}
        for instr in self._worklist:
            self._levels[instr] = CONSTANT
            if isinstance(instr, Construct):
                for join in joins_of(instr):
                    for param in join.params:
                        self._levels[param] = PER_DRAW if _is_like_select(instr) else PER_SUBGROUP
        for variable in function.locals:
            self._levels[variable] = PER_SUBGROUP
        self._waiting = set(self._worklist)
        for instr in self._worklist:
            self._waiting.remove(instr)
            self._visit(instr)

    def level(self, value: Value) -> int:
        return self._levels.get(value, VARYING) if value.tracked else CONSTANT

    def is_uniform(self, value: Value) -> bool:
        """Whether the invocations of a subgroup probably agree on it."""
        return self.level(value) != VARYING

    def _raise(self, value: Value, level: int) -> None:
        if level > self.level(value):
            self._levels[value] = level
            for user in value.users():
                if user not in self._waiting:
                    self._waiting.add(user)
                    self._worklist.append(user)

    def _visit(self, instr: Instr) -> None:
        op = instr.op
        if isinstance(instr, Exit):
            self._visit_exit(instr)
        elif isinstance(instr, Construct):
            for join in joins_of(instr):
                for param in join.params:
                    self._raise(param, max(self._highest(param), self._highest(instr)))
            self._levels[instr] = self._highest(instr)
        elif op is ops.PARAM:
            self._raise(instr, self._highest(instr))
        elif op is ops.STORE or op is ops.COPY:
            self._levels[instr] = VARYING
            self._store(instr.operands[0], self._highest(instr))
        elif op is ops.DEREF_VAR:
            self._raise(instr, self._variable_level(instr.operands[0]))
        elif op is ops.LOAD:
            self._raise(instr, max(self._highest(instr), _memory_level(instr)))
        elif op.pure and not op.traits & (PASS_THROUGH | LOWERED):
            reads_descriptor = op.traits & TEXTURE != 0 or op is ops.ARRAY_LENGTH
            self._raise(instr, max(self._highest(instr), PER_DRAW if reads_descriptor else 0))
        else:
            self._raise(instr, PER_SUBGROUP if op in _VOTES else VARYING)
            for operand in instr.operands:
                if operand.op.is_deref:
                    self._store(operand, VARYING)

    def _highest(self, instr: Instr) -> int:
        level = CONSTANT
        for operand in instr.operands:
            level = max(level, self.level(operand))
        return level

    def _visit_exit(self, exit: Exit) -> None:
        join = exit.target
        for param in join.params:
            self._raise(param, self.level(exit.operands[param.index]))
        if exit.op is ops.EXIT_IF:
            self._levels[exit] = self.level(exit.condition)
            if self.level(exit.condition) == VARYING:
                self._diverge(join)

    def _diverge(self, join: Join) -> None:
        for param in join.params:
            self._raise(param, VARYING)

    def _store(self, deref: Value, level: int) -> None:
        """A local variable is as uniform as all that is ever stored in it."""
        root = root_of(deref)
        if root.op is ops.DEREF_VAR:
            self._raise(root.operands[0], level)

    def _variable_level(self, variable: Value) -> int:
        assert isinstance(variable, Variable)
        if variable.mode in _PER_DRAW_MODES or variable.mode in _COMMON_MODES:
            return CONSTANT
        if variable.mode == spv.StorageClass.Input:
            built_in = decorations.number(variable.decorations, spv.Decoration.BuiltIn)
            return PER_SUBGROUP if built_in in _UNIFORM_BUILT_INS else VARYING
        return self.level(variable)


def _is_like_select(construct: Construct) -> bool:
    """Whether it is an `if` whose condition alone chooses between its two results."""
    exits = construct.merge.exits
    if construct.op is not ops.IF or len(exits) != 2:
        return False
    return exits[0].op is ops.EXIT and exits[1].op is ops.EXIT


def _memory_level(load: Instr) -> int:
    deref = load.operands[0]
    is_fixed = pointer_type(deref).mode in _PER_DRAW_MODES and variable_of(deref) is not None
    if is_fixed and not load.flags & flags.PINNED and alias.is_read_only(deref):
        return PER_DRAW
    return PER_SUBGROUP
