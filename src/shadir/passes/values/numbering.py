"""Value numbering: finds an earlier instruction or parameter that gives the same value."""

from __future__ import annotations

from typing import Final

from shadir.analysis.dominance import Dominance
from shadir.ir.control import Join, Param
from shadir.ir.instructions import Block, Instr
from shadir.ir.op import COMMUTES, READS_OTHER_LANES
from shadir.ir.values import Value

# Hashes stay below 2**30, where compiled code multiplies without leaving machine integers.
_MASK: Final = (1 << 30) - 1
_MULTIPLIER: Final = 506_952_113


class Numbering:
    """Remembers the last instruction with each hash. The walk gives each its number, in `mark`."""

    def __init__(self, dominance: Dominance) -> None:
        self._dominance = dominance
        self._latest: dict[int, Instr] = {}
        self._outside: dict[Value, int] = {}
        self._count = 0

    def number(self, instr: Instr) -> None:
        self._count += 1
        instr.mark = self._count

    def _number_of(self, value: Value) -> int:
        if isinstance(value, Instr):
            return value.mark & _MASK
        number = self._outside.get(value)
        if number is None:
            self._count += 1
            number = self._outside[value] = self._count
        return number

    def find_or_add(self, instr: Instr) -> Instr | None:
        """An equal instruction whose result may stand for this one's."""
        key = self._hash(instr)
        earlier = self._latest.get(key)
        if (
            earlier is not None
            and _same_operation(earlier, instr)
            and self._dominance.dominates(earlier, instr)
            and (not instr.op.traits & READS_OTHER_LANES or _encloses(earlier.block, instr.block))
        ):
            return earlier
        self._latest[key] = instr
        return None

    def last_equal_or_add(self, instr: Instr) -> Instr | None:
        """The last equal instruction, wherever it stands."""
        earlier = self._latest.get(self._hash(instr))
        if earlier is not None and _same_operation(earlier, instr):
            return earlier
        self.add(instr)
        return None

    def add(self, instr: Instr) -> None:
        self._latest[self._hash(instr)] = instr

    def _hash(self, instr: Instr) -> int:
        type, operands = instr.type, instr.operands
        key = instr.op.number << 12 ^ type.width << 4 ^ type.length << 1 ^ type.signed
        key = (key + instr.flags * 8191) & _MASK
        start = 0
        if instr.op.traits & COMMUTES:
            a, b = self._number_of(operands[0]), self._number_of(operands[1])
            key = _mix(_mix(key, a), b) if a < b else _mix(_mix(key, b), a)
            start = 2
        for index in range(start, len(operands)):
            key = _mix(key, self._number_of(operands[index]))
        for literal in instr.literals:
            key = _mix(key, literal)
        return key

    def equal_params(self, join: Join) -> list[Param]:
        """Hand the uses of each parameter that repeats an earlier one to it, and list them."""
        seen: dict[int, Param] = {}
        repeats = []
        for param in join.params:
            key = 0
            incoming = param.incoming()
            for value in incoming:
                key = _mix(key, self._number_of(value))
            earlier = seen.setdefault(key, param)
            if earlier is not param and _alike(earlier, param) and earlier.incoming() == incoming:
                repeats.append(param)
                param.replace_uses(earlier)
        return repeats


def _mix(key: int, number: int) -> int:
    return (key * _MULTIPLIER + number) & _MASK


def _alike(a: Instr, b: Instr) -> bool:
    same = a.op is b.op and a.type is b.type and a.flags == b.flags
    return same and not a.decorations and not b.decorations


def _same_operation(a: Instr, b: Instr) -> bool:
    left, right = a.operands, b.operands
    if not _alike(a, b) or len(left) != len(right):
        return False
    swapped = a.op.traits & COMMUTES != 0 and left[0] is right[1] and left[1] is right[0]
    for index in range(2 if swapped else 0, len(left)):
        if left[index] is not right[index]:
            return False
    return a.literals is b.literals or a.literals == b.literals


def _encloses(outer: Block, inner: Block) -> bool:
    """If so, every lane that runs `inner` ran `outer` together with its neighbours."""
    while inner is not outer:
        if inner.parent is None:
            return False
        inner = inner.parent.block
    return True
