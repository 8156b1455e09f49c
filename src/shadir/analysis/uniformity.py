"""Uniformity: how often a value changes, from never to with each invocation.

A value's level is the highest among all that it depends on. The two lowest levels hold only for
what is computed from constants and read-only memory, with no phi on the way but that of a plain
`if`, and are sure. `PER_SUBGROUP` is a guess, good for costs alone: it overlooks invocations that
leave a loop at different times. `divergence` gives a sure answer, for lowered code in LCSSA form.

Levels are found on demand, as most passes ask about a few conditions. The search is Tarjan's for
strongly connected components, and ends at the first value that varies: all on its stack reach that.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis import alias
from shadir.grammar import spv
from shadir.ir import decorations, flags, ops
from shadir.ir.control import Construct, Param
from shadir.ir.derefs import pointer_type, uses_of, variable_of
from shadir.ir.op import LOWERED, PASS_THROUGH, TEXTURE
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


class _Visit:
    """A value on the search's path, with the sources that are still to be looked at."""

    def __init__(self, value: Value, index: int) -> None:
        self.index = index
        self.lowest = index
        self.sources: list[Value] = []
        self.level = _own_level(value, self.sources)


class Uniformity:
    """The levels of values, each as it was when first needed. A function's parameters vary."""

    def __init__(self) -> None:
        # For a value on the search's stack, -1 less its index there.
        self._levels: dict[Value, int] = {}

    def level(self, value: Value) -> int:
        """That of a branch or a conditional exit is that of its condition."""
        if not value.tracked:
            return CONSTANT
        level = self._levels.get(value)
        return self._search(value) if level is None else level

    def is_uniform(self, value: Value) -> bool:
        """Whether the invocations of a subgroup probably agree on it."""
        return self.level(value) != VARYING

    def _search(self, root: Value) -> int:
        levels, stack, visit = self._levels, [root], _Visit(root, 0)
        path: list[_Visit] = []
        levels[root] = -1
        while visit.level != VARYING:
            if visit.sources:
                source = visit.sources.pop()
                known = levels.get(source) if source.tracked else CONSTANT
                if known is None:
                    path.append(visit)
                    visit = _Visit(source, len(stack))
                    stack.append(source)
                    levels[source] = -len(stack)
                elif known < 0:
                    visit.lowest = min(visit.lowest, -1 - known)
                else:
                    visit.level = max(visit.level, known)
                continue
            while visit.lowest == visit.index and len(stack) > visit.index:
                levels[stack.pop()] = visit.level
            if not path:
                return visit.level
            done, visit = visit, path.pop()
            visit.level, visit.lowest = max(visit.level, done.level), min(visit.lowest, done.lowest)
        for value in stack:
            levels[value] = VARYING
        return VARYING


def _own_level(value: Value, sources: list[Value]) -> int:
    """The least level that a value has. What else it depends on is added to `sources`."""
    op = value.op
    if op.pure and not op.traits & (PASS_THROUGH | LOWERED):
        sources.extend(value.operands)
        return PER_DRAW if op.traits & TEXTURE or op is ops.ARRAY_LENGTH else CONSTANT
    if op is ops.LOAD:
        sources.extend(value.operands)
        return _memory_level(value)
    if isinstance(value, Variable):
        return _variable_level(value, sources)
    if isinstance(value, Param) and op is ops.PARAM and value.join is not None:
        sources.extend(value.incoming())
        sources.extend([exit for exit in value.join.exits if exit.op is ops.EXIT_IF])
        sources.append(value.join.owner)
        return PER_DRAW if _is_like_select(value.join.owner) else PER_SUBGROUP
    if isinstance(value, Construct) or op is ops.EXIT_IF:
        sources.extend(value.operands[-1:])
        return CONSTANT
    return PER_SUBGROUP if op in _VOTES else VARYING


def _is_like_select(construct: Construct) -> bool:
    """Whether it is an `if` whose condition alone chooses between its two results."""
    exits = construct.merge.exits
    if construct.op is not ops.IF or len(exits) != 2:
        return False
    return exits[0].op is ops.EXIT and exits[1].op is ops.EXIT


def _variable_level(variable: Variable, sources: list[Value]) -> int:
    mode = variable.mode
    if mode in _PER_DRAW_MODES or mode in _COMMON_MODES:
        return CONSTANT
    if mode == spv.StorageClass.Input:
        built_in = decorations.number(variable.decorations, spv.Decoration.BuiltIn)
        return PER_SUBGROUP if built_in in _UNIFORM_BUILT_INS else VARYING
    if mode != spv.StorageClass.Function:
        return VARYING
    # A local variable is as uniform as all that is ever stored in it.
    for _, user in uses_of(variable):
        if user.op is ops.STORE or user.op is ops.COPY:
            sources.extend(user.operands)
        elif user.op is not ops.LOAD:
            return VARYING
    return PER_SUBGROUP


def _memory_level(load: Value) -> int:
    deref = load.operands[0]
    is_fixed = pointer_type(deref).mode in _PER_DRAW_MODES and variable_of(deref) is not None
    if is_fixed and not load.flags & flags.PINNED and alias.is_read_only(deref):
        return PER_DRAW
    return PER_SUBGROUP
