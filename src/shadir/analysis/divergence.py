"""Divergence analysis: which values and branches differ among lanes that run in lockstep.

Its counterparts are NIR's `nir_divergence_analysis` and LLVM's uniformity analysis. Lanes diverge
where a branch or an exit has a condition that is not uniform, and reconverge at a join, where the
first to come wait for the rest. Its block arguments (phis) are then divergent, even if each exit
passes a uniform value. So is all that leaves a loop which lanes leave in different iterations.

The function must be in the form that `lcssa` gives it. All starts out uniform, and a worklist
revisits the users of each value that changes.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Final

from shadir.analysis.affine_shapes import (
    UNIFORM,
    VARYING,
    AffineShape,
    result_shape,
    shape_of_constant,
)
from shadir.grammar import spv
from shadir.ir import intrinsics, ops, types
from shadir.ir.control import CASE, MERGE, Construct, Exit, Join, Loop, Param, joins_of
from shadir.ir.instructions import Block, Instr
from shadir.ir.op import PASS_THROUGH, READS, READS_OTHER_LANES
from shadir.ir.shader import Function
from shadir.ir.values import Value

_VOTES: Final = frozenset(
    [
        spv.Op.GroupNonUniformAll,
        spv.Op.GroupNonUniformAny,
        spv.Op.GroupNonUniformAllEqual,
        spv.Op.GroupNonUniformBallot,
        spv.Op.GroupNonUniformBroadcastFirst,
        spv.Op.SubgroupAllKHR,
        spv.Op.SubgroupAnyKHR,
        spv.Op.SubgroupAllEqualKHR,
        spv.Op.SubgroupBallotKHR,
        spv.Op.SubgroupFirstInvocationKHR,
    ]
)
_BROADCASTS: Final = (ops.GROUP_BROADCAST, ops.GROUP_SHUFFLE)
_OF_BALLOTS: Final = (ops.GROUP_BALLOT_BIT, ops.GROUP_BALLOT_LSB, ops.GROUP_BALLOT_MSB)
# All lanes that read one place at one time find the same there.
_COMMON_LOADS: Final = (intrinsics.LOAD_STORAGE, intrinsics.LOAD_SHARED, intrinsics.LOAD_REGION)
_OWN: Final = (intrinsics.LOAD_SYSTEM_VALUE, *intrinsics.STAGE)


class Divergence:
    """`given` has the shapes of the function's parameters."""

    def __init__(self, function: Function, given: Mapping[Value, AffineShape]) -> None:
        # The ifs and switches whose blocks lanes take in turns.
        self.divergent_branches: set[Construct] = set()
        # The joins at which lanes may wait for others.
        self.divergent_joins: set[Join] = set()
        # The constructs whose merge only some of the lanes that came in may reach.
        self.losing_lanes: set[Construct] = set()
        self._shapes = dict(given)
        self._leaving: dict[Construct, dict[Instr, None]] = {}
        self._worklist = deque(_in_order(function.body))
        self._queued = set(self._worklist)
        while self._worklist:
            instr = self._worklist.popleft()
            self._queued.remove(instr)
            self._visit(instr)

    def shape(self, value: Value) -> AffineShape:
        shape = self._shapes.get(value)
        if shape is None:
            shape = self._shapes[value] = shape_of_constant(value)
        return shape

    def _queue(self, instrs: Iterable[Instr]) -> None:
        for instr in instrs:
            if instr not in self._queued:
                self._queued.add(instr)
                self._worklist.append(instr)

    def _visit(self, instr: Instr) -> None:
        if isinstance(instr, Param):
            self._lower(instr, self._joined(instr))
        elif isinstance(instr, Construct):
            if instr.operands and not self.shape(instr.operands[0]).uniform:
                self._fork(instr)
        elif isinstance(instr, Exit):
            self._queue(instr.target.params)
            self._leave(instr)
        elif instr.op.terminates:
            self._leave(instr)
        elif instr.type is not types.VOID:
            self._lower(instr, self._computed(instr))

    def _lower(self, instr: Instr, shape: AffineShape) -> None:
        old = self._shapes.get(instr)
        new = self._shapes[instr] = shape if old is None else old.meet(shape)
        # The first time, its users are all still to come.
        if old is not None and new is not old:
            self._queue(instr.users())

    def _computed(self, instr: Instr) -> AffineShape:
        op, operands = instr.op, [self.shape(each) for each in instr.operands]
        if op.pure and op not in _OWN:
            return result_shape(instr, operands)
        if op.opcode in _VOTES and not op.extended_set:
            return UNIFORM
        if op in _BROADCASTS:
            same = operands[-1].uniform
        elif op.traits & READS_OTHER_LANES and not op.traits & PASS_THROUGH:
            reduces = instr.literals == (spv.GroupOperation.Reduce,)
            if op in _OF_BALLOTS or op is ops.GROUP_BALLOT_COUNT:
                same = (reduces or not instr.literals) and all(each.uniform for each in operands)
            else:
                same = reduces and bool(op.traits & READS)
        else:
            same = op in _COMMON_LOADS and all(each.uniform for each in operands)
        return UNIFORM if same else VARYING

    def _joined(self, param: Param) -> AffineShape:
        join = param.join
        assert join is not None
        # The first time, nothing is known yet of what the back edge brings.
        values = [
            each
            for each in dict.fromkeys(param.incoming())
            if each.op is not ops.UNDEF and (each in self._shapes or not isinstance(each, Instr))
        ]
        shape = self.shape(values[0]) if values else UNIFORM
        for value in values[1:]:
            shape = shape.meet(self.shape(value))
        if join in self.divergent_joins and isinstance(join.owner, Loop) and join.kind == MERGE:
            return VARYING
        if join in self.divergent_joins and len(values) > 1:
            return shape.as_guess if shape.steps else VARYING
        return shape

    def _fork(self, construct: Construct) -> None:
        if construct not in self.divergent_branches:
            self.divergent_branches.add(construct)
            for join in joins_of(construct):
                self._wait(join)

    def _wait(self, join: Join) -> None:
        if join not in self.divergent_joins:
            self.divergent_joins.add(join)
            self._queue(join.params)
            self._queue(self._leaving.get(join.owner, ()))
            if join.kind == CASE:
                self._fork(join.owner)

    def _leave(self, instr: Instr) -> None:
        """An exit or a return parts the lanes if it has passed a place where some may wait."""
        target = instr.target if isinstance(instr, Exit) else None
        parts = instr.op is ops.EXIT_IF and not self.shape(instr.operands[-1]).uniform
        block = instr.block
        while (construct := block.parent) is not None:
            self._leaving.setdefault(construct, {})[instr] = None
            if target is not None and construct is target.owner:
                if parts or (target.kind == MERGE and self._waits_to_continue(block)):
                    self._wait(target)
                return
            parts = (
                parts or construct.merge in self.divergent_joins or self._waits_to_continue(block)
            )
            if parts:
                self.losing_lanes.add(construct)
            block = construct.block

    def _waits_to_continue(self, block: Block) -> bool:
        loop = block.parent
        return (
            isinstance(loop, Loop)
            and block is loop.body
            and loop.continue_target in self.divergent_joins
        )


def _in_order(block: Block) -> Iterator[Instr]:
    """Instructions and parameters, each after those that dominate it."""
    stack: list[Iterator[Instr | Block]] = [iter([block])]
    while stack:
        item = next(stack[-1], None)
        if item is None:
            stack.pop()
        elif isinstance(item, Block):
            params = [] if item.entry is None else item.entry.params
            stack.append(iter([*params, *item.instructions()]))
        else:
            yield item
            if isinstance(item, Construct):
                stack.append(iter([*item.blocks, *item.merge.params]))
