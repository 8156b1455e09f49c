"""Candidate rewrites: trees of instructions that are costed before any is emitted."""

from __future__ import annotations

from shadir.analysis.accesses import may_drop
from shadir.ir import flags, ops
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Instr
from shadir.ir.op import COMPONENTWISE, Op
from shadir.ir.types import Type
from shadir.ir.values import NO_LITERALS, Value
from shadir.passes.opt.values.components import is_pinned
from shadir.passes.opt.values.peephole import remove_with_operands


class Candidate:
    """A planned instruction, or with `value` one that exists.

    `cost` estimates the instructions added, to choose among subtrees. Only `saving` is exact.
    """

    def __init__(
        self, op: Op, type: Type, operands: list[Candidate], literals: tuple[int, ...] = NO_LITERALS
    ) -> None:
        self.op = op
        self.type = type
        self.operands = operands
        self.literals = literals
        self.flags = 0
        self.value: Value | None = None
        self.cost = 1
        for index, operand in enumerate(operands):
            if operands.index(operand) == index:
                self.cost += operand.cost

    def saving(self, root: Instr) -> int:
        """How many instructions fewer there would be if this replaced `root`."""
        planned = [self]
        kept: set[Value] = set()
        for candidate in planned:
            if candidate.value is not None:
                kept.add(candidate.value)
            for operand in candidate.operands:
                if operand.value is not None:
                    kept.add(operand.value)
                elif operand not in planned:
                    planned.append(operand)
        return _count_dead(root, kept) - (len(planned) if self.value is None else 0)

    def replace(self, builder: Builder, root: Instr) -> None:
        root.replace_uses(self._build(builder.move_before(root)))
        remove_with_operands(root)

    def _build(self, builder: Builder) -> Value:
        if self.value is None:
            operands = [operand._build(builder) for operand in self.operands]
            self.value = builder.emit(self.op, self.type, operands, self.literals)
            self.value.flags = self.flags
        return self.value


def existing(value: Value) -> Candidate:
    candidate = Candidate(value.op, value.type, [])
    candidate.value = value
    candidate.cost = 0
    return candidate


def _count_dead(root: Instr, kept: set[Value]) -> int:
    dead = [root]
    lost: dict[Value, int] = {}
    for instr in dead:
        for operand in instr.operands:
            if isinstance(operand, Instr) and operand not in kept and may_drop(operand):
                lost[operand] = lost.get(operand, 0) + 1
                if lost[operand] == operand.use_count:
                    dead.append(operand)
    return len(dead)


def is_componentwise(value: Value) -> bool:
    """Whether each component of an instruction comes from the same one of each vector operand."""
    op, type = value.op, value.type
    if value.flags & flags.INVARIANT:
        return False
    if op is ops.BITCAST:
        componentwise = value.operands[0].type.components == type.components
    else:
        componentwise = op.traits & COMPONENTWISE != 0 or op is ops.SCALE or op is ops.SELECT
    return componentwise and type.components != 0 and type.scalar_kind != 0 and not is_pinned(value)


def tolerates_undef(value: Value) -> bool:
    """Whether an instruction stays harmless whatever the components that nobody reads hold."""
    return value.op.speculable and not value.flags & (flags.NO_WRAP | flags.HAS_FAST_MATH)


def moves_components(value: Value) -> bool:
    """Whether an instruction only takes components from vectors, or puts them into one."""
    op = value.op
    if value.flags & flags.INVARIANT:
        return False
    if op is ops.EXTRACT:
        return value.operands[0].type.components > 1
    moves = op is ops.CONSTRUCT or op is ops.SHUFFLE or op is ops.INSERT
    return moves and value.type.components > 1
