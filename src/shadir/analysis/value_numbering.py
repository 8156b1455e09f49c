"""Value numbering: finds a dominating instruction or block argument that has the same value."""

from __future__ import annotations

from typing import Final

from shadir.analysis.dominance import Dominance
from shadir.ir import flags, ops
from shadir.ir.control import Join, Param
from shadir.ir.edit.control import is_within
from shadir.ir.instructions import Instr
from shadir.ir.native_int import i64
from shadir.ir.op import COMMUTES, READS_OTHER_LANES
from shadir.ir.values import Value

# Hashes stay below 2**30, where compiled code multiplies without leaving machine integers.
_MASK: Final = (1 << 30) - 1
_MULTIPLIER: Final = 506_952_113
_MAX_CHAIN: Final = 8


class ValueNumbering:
    """The table of available values. A walk numbers each, in `mark`, ahead of its uses."""

    def __init__(self, dominance: Dominance) -> None:
        self._dominance = dominance
        self._latest: dict[object, Instr] = {}
        self._outside: dict[Value, int] = {}
        # By number: the last instruction whose newest operand it is, and the one before it there.
        self._heads: list[Instr | None] = [None]
        self._links: list[Instr | None] = [None]

    def number(self, instr: Instr) -> None:
        instr.mark = len(self._heads)
        self._heads.append(None)
        self._links.append(None)

    def _number_of(self, value: Value) -> i64:
        if isinstance(value, Instr):
            return value.mark & _MASK
        number = self._outside.get(value)
        if number is None:
            number = self._outside[value] = _MASK - len(self._outside)
        return number

    def find_or_add(self, instr: Instr) -> Instr | None:
        """An equal instruction whose result may stand for this one's.

        Equal instructions have the same newest operand, and few values are the newest operand of
        many. So a short chain for each value finds most, and hashing serves only the overflow.
        """
        newest: i64 = 0
        for operand in instr.operands:
            if operand.tracked and operand.mark > newest and not _is_global(operand):
                newest = operand.mark
        if newest == 0:
            return self._find_or_add_by_hash(instr)
        head = earlier = self._heads[newest]
        length: i64 = 0
        while earlier is not None:
            if earlier.op is instr.op and self._can_replace(earlier, instr):
                return earlier
            earlier = self._links[earlier.mark]
            length += 1
        if length == _MAX_CHAIN:
            return self._find_or_add_by_hash(instr)
        self._links[instr.mark] = head
        self._heads[newest] = instr
        return None

    def _find_or_add_by_hash(self, instr: Instr) -> Instr | None:
        is_root = instr.op is ops.DEREF_VAR
        key: object = instr.operands[0] if is_root else self._hash(instr)
        earlier = self._latest.get(key)
        if earlier is not None and self._can_replace(earlier, instr):
            return earlier
        self._latest[key] = instr
        return None

    def _can_replace(self, earlier: Instr, instr: Instr) -> bool:
        if not _same_operation(earlier, instr) or not self._dominance.dominates(earlier, instr):
            return False
        # Every lane that runs a nested block ran the outer one together with its neighbours.
        return not instr.op.traits & READS_OTHER_LANES or is_within(instr, earlier.block)

    def last_equal_or_add(self, instr: Instr) -> Instr | None:
        """The last equal instruction, wherever it stands."""
        key = self._hash(instr)
        earlier = self._latest.get(key)
        if earlier is not None and _same_operation(earlier, instr):
            return earlier
        self._latest[key] = instr
        return None

    def add(self, instr: Instr) -> None:
        self._latest[self._hash(instr)] = instr

    def _hash(self, instr: Instr) -> i64:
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
            key = _mix(key, literal & _MASK)
        return key

    def equal_params(self, join: Join) -> list[Param]:
        """Replace each block argument that duplicates an earlier one, and list the duplicates."""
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


def _is_global(value: Value) -> bool:
    return value.op is ops.VARIABLE or value.op is ops.FUNCTION


def _mix(key: i64, number: i64) -> i64:
    return (key * _MULTIPLIER + number) & _MASK


def _alike(a: Instr, b: Instr) -> bool:
    same = a.op is b.op and a.type is b.type and a.flags == b.flags
    return same and len(a.decorations) == 0 and len(b.decorations) == 0


def _same_operation(a: Instr, b: Instr) -> bool:
    left, right = a.operands, b.operands
    if not _alike(a, b) or len(left) != len(right):
        return False
    commutes = a.op.traits & COMMUTES != 0 and not a.flags & flags.INVARIANT
    swapped = commutes and left[0] is right[1] and left[1] is right[0]
    for index in range(2 if swapped else 0, len(left)):
        if left[index] is not right[index]:
            return False
    return a.literals is b.literals or a.literals == b.literals
