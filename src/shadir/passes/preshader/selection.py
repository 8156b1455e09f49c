"""Chooses the values that arrive in the preshader's block.

The candidates are the movable values that the rest of the shader uses. As in NIR, each is worth
its own cost and a share of the work that only candidates need, less the cost of loading it. They
are taken in order of their worth per byte, until the block is full.

A position is different. The host rounds otherwise than the GPU, so two shaders get equal positions
only if both move the same parts. All the rounded uniform parts of a position therefore move,
whatever they are worth and whoever else uses them.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Container, Iterable
from typing import Final

from shadir.analysis.costs import WEIGHTS
from shadir.analysis.estimate import CostEstimate
from shadir.analysis.work import ALU, BRANCH, UNIFORM_LOAD, scalars
from shadir.ir import flags, ops, types
from shadir.ir.control import Param
from shadir.ir.instructions import Instr
from shadir.ir.shader import Shader
from shadir.ir.values import Value
from shadir.passes.preshader.block import BlockPacker, bytes_of
from shadir.passes.preshader.movability import Movability

_VIEWS: Final = ops.named("extract shuffle mov transpose")
_COPYING: Final = ops.named("exit store")
_SUMS: Final = ops.named("fadd fsub")
_PRODUCTS: Final = ops.named("fmul scale fdiv")


class Selection:
    def __init__(self, shader: Shader, movable: Movability) -> None:
        self._movable, self._estimate = movable, CostEstimate(shader)
        self._code = shader.instructions()
        # For each member of the block, the equal values that it stands for.
        self.chosen: list[list[Instr]] = []
        self._members: dict[Value, list[Instr]] = {}
        self.packer = BlockPacker()

    def choose_for(self, position: Container[Value]) -> None:
        """Take the rounded uniform parts of a position."""
        movable = self._movable
        users = [each for each in self._code if each in position or each.type is types.VOID]
        needed = {each for each in self._operands_left(users) if each in position}
        for value in reversed(movable.sources):
            if value in needed and value in movable.rounded and value in movable.uniform:
                if value.op.is_deref or self._is_assembled(value):
                    needed.update(movable.sources[value])
                else:
                    self._take(value)

    def choose_rest(self, limit: int) -> None:
        movable, taken = self._movable, {each for equals in self.chosen for each in equals}
        needed = self._operands_left(self._code) | taken
        worth = self._worth(needed)
        gains: defaultdict[Instr, float] = defaultdict(float)
        equals: defaultdict[Instr, list[Instr]] = defaultdict(list)
        for value in reversed(movable.sources):
            if value in needed and value not in taken:
                gain = worth[value] - self._price(value) if self._may_store(value, needed) else 0
                if gain > 0:
                    gains[movable.leaders[value]] += gain
                    equals[movable.leaders[value]].append(value)
                else:
                    needed.update(movable.sources[value])
        for leader in sorted(gains, key=lambda each: -gains[each] / bytes_of(each.type)):
            if leader in self._members or self.packer.size_with(leader.type) <= limit:
                for value in equals[leader]:
                    self._take(value)

    def _take(self, value: Instr) -> None:
        equals = self._members.setdefault(self._movable.leaders[value], [])
        if not equals:
            self.chosen.append(equals)
            self.packer.add(value.type)
        equals.append(value)

    def _operands_left(self, users: Iterable[Instr]) -> set[Value]:
        return {each for user in users for each in self._movable.operands_left(user)}

    def _worth(self, needed: set[Value]) -> dict[Value, float]:
        sources = self._movable.sources
        uses = Counter(each for listed in sources.values() for each in listed)
        worth: dict[Value, float] = {}
        for value, listed in sources.items():
            shares = [worth.get(each, 0) / uses[each] for each in listed if each not in needed]
            worth[value] = self._cost(value) + sum(shares)
        return worth

    def _cost(self, value: Instr) -> float:
        if not isinstance(value, Param):
            return self._estimate.cost(value) * self._runs(value)
        assert value.join is not None
        is_gone = value.join.owner in self._movable.branches
        return is_gone * WEIGHTS[BRANCH] * self._runs(value) / len(value.join.params)

    def _runs(self, value: Instr) -> float:
        join = value.join if isinstance(value, Param) else None
        return self._estimate.frequency[value if join is None else join.owner]

    def _price(self, value: Instr) -> float:
        """What it costs to load it, and to do what the instruction that made it did for free."""
        size = scalars(value.type)
        price = WEIGHTS[UNIFORM_LOAD] * size * self._runs(value)
        if value.type.scalar_kind != types.FLOAT_KIND:
            return price
        users = [each for each in value.users() if each not in self._movable]
        # A loaded uniform must be copied into a register of the invocation's own.
        if any(user.op in _COPYING for user in users):
            price += WEIGHTS[ALU] * size * self._runs(value)
        for user in users if value.op in _PRODUCTS else ():
            # A sum is fused with one product, and now has to do without this one.
            others = [each for each in user.operands if each is not value]
            if user.op in _SUMS and not any(each.op in _PRODUCTS for each in others):
                price += WEIGHTS[ALU] * size * self._runs(user)
        return price

    def _may_store(self, value: Instr, needed: set[Value]) -> bool:
        if value.op.is_deref or value.op is ops.LOAD or value.flags & flags.INVARIANT:
            return False
        if value not in self._movable.uniform or self._is_assembled(value):
            return False
        return value.op not in _VIEWS or not self._is_better_whole(value.operands[0], needed)

    def _is_assembled(self, value: Instr) -> bool:
        """Whether it puts together parts that are better kept apart.

        The driver should still see the constants among them, and no part need be stored twice.
        """
        if value.op is ops.SHUFFLE:
            return len(set(value.literals)) < len(value.literals) or len(set(value.operands)) > 1
        return value.op is ops.CONSTRUCT or value.op is ops.INSERT

    def _is_better_whole(self, whole: Value, needed: set[Value]) -> bool:
        if whole in needed or whole.type.kind & types.SCALAR_KINDS:
            return True
        parts = [each for each in whole.users() if each.op in _VIEWS and each in needed]
        return sum(scalars(each.type) for each in parts) >= scalars(whole.type)
