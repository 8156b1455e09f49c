"""Instructions that are planned but not made, so that a rewrite can be priced first."""

from __future__ import annotations

from shadir.analysis.accesses import may_drop
from shadir.ir import flags, ops
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Instr
from shadir.ir.op import COMPONENTWISE, Op
from shadir.ir.types import Type
from shadir.ir.values import NO_LITERALS, Value
from shadir.passes.opt.values.components import is_fixed
from shadir.passes.opt.values.peephole import remove_with_operands


class Sketch:
    """A planned instruction, or with `value` one that exists.

    `price` guesses how many instructions more there would be, to choose among the parts of a
    plan. Only `saving` is exact.
    """

    def __init__(
        self, op: Op, type: Type, operands: list[Sketch], literals: tuple[int, ...] = NO_LITERALS
    ) -> None:
        self.op = op
        self.type = type
        self.operands = operands
        self.literals = literals
        self.flags = 0
        self.value: Value | None = None
        self.price = 1
        for index, operand in enumerate(operands):
            if operands.index(operand) == index:
                self.price += operand.price

    def saving(self, root: Instr) -> int:
        """How many instructions fewer there would be if this stood for `root`."""
        planned = [self]
        kept: set[Value] = set()
        for sketch in planned:
            if sketch.value is not None:
                kept.add(sketch.value)
            for operand in sketch.operands:
                if operand.value is not None:
                    kept.add(operand.value)
                elif operand not in planned:
                    planned.append(operand)
        return _count_dying(root, kept) - (len(planned) if self.value is None else 0)

    def replace(self, builder: Builder, root: Instr) -> None:
        root.replace_uses(self._build(builder.move_before(root)))
        remove_with_operands(root)

    def _build(self, builder: Builder) -> Value:
        if self.value is None:
            operands = [operand._build(builder) for operand in self.operands]
            self.value = builder.emit(self.op, self.type, operands, self.literals)
            self.value.flags = self.flags
        return self.value


def existing(value: Value) -> Sketch:
    sketch = Sketch(value.op, value.type, [])
    sketch.value = value
    sketch.price = 0
    return sketch


def _count_dying(root: Instr, kept: set[Value]) -> int:
    dying = [root]
    lost: dict[Value, int] = {}
    for instr in dying:
        for operand in instr.operands:
            if isinstance(operand, Instr) and operand not in kept and may_drop(operand):
                lost[operand] = lost.get(operand, 0) + 1
                if lost[operand] == operand.use_count:
                    dying.append(operand)
    return len(dying)


def is_lanewise(value: Value) -> bool:
    """Whether each component of an instruction comes from the same one of each vector operand."""
    op, type = value.op, value.type
    if value.flags & flags.INVARIANT:
        return False
    if op is ops.BITCAST:
        lanewise = value.operands[0].type.components == type.components
    else:
        lanewise = op.traits & COMPONENTWISE != 0 or op is ops.SCALE or op is ops.SELECT
    return lanewise and type.components != 0 and type.scalar_kind != 0 and not is_fixed(value)


def takes_anything(value: Value) -> bool:
    """Whether an instruction stays harmless whatever the components that nobody reads hold."""
    return value.op.speculable and not value.flags & (flags.NO_WRAP | flags.HAS_FAST_MATH)


def is_movement(value: Value) -> bool:
    """Whether an instruction only takes components from vectors, or puts them into one."""
    op = value.op
    if value.flags & flags.INVARIANT:
        return False
    if op is ops.EXTRACT:
        return value.operands[0].type.components > 1
    moves = op is ops.CONSTRUCT or op is ops.SHUFFLE or op is ops.INSERT
    return moves and value.type.components > 1
