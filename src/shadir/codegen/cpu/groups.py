"""Interleaved access groups, as in LLVM's loop vectoriser: accesses to the fields of one record.

Loads whose places are a constant distance apart, and between which memory does not change, share
one bounds check and one read of each lane's record. So do stores that follow one another. The IR
keeps them apart, since one may be out of bounds while the others are not.
"""

from __future__ import annotations

from collections.abc import Iterator
from math import gcd
from typing import Final, NamedTuple

from shadir.analysis.divergence import Divergence
from shadir.codegen.cpu.storage import WIDEST_ACCESS
from shadir.codegen.llvm.types import LLVMType, scalar_types
from shadir.ir import flags, intrinsics, ops
from shadir.ir.arithmetic import to_signed
from shadir.ir.instructions import Block, Instr
from shadir.ir.op import Op
from shadir.ir.values import Constant, Value

# More would be loaded long before they are needed, and spilled.
_MOST_SCALARS: Final = 16
_MOST_TERMS: Final = 48
_IN_FRAME: Final = (intrinsics.LOAD_SCRATCH, intrinsics.STORE_SCRATCH)


class Field(NamedTuple):
    """One scalar of an access, and its distance in bytes from the start of the group."""

    position: int
    type: LLVMType


class _Member:
    """An access at `base + stride * (index + constant)`. `key` stands for the rest."""

    def __init__(self, access: Instr) -> None:
        self.access, self.types = access, scalar_types(intrinsics.data_type(access))
        self.base, self.range = access.literals[:2]
        self.size = self.types[0].size * len(self.types)
        root, offset = access.operands[:2]
        index, self.stride = scaled_index(offset)
        self.constant, self.pitch = 0, 0
        self.key: tuple[object, ...] = access.op, root, offset
        if index is not None:
            terms, self.constant = linear_sum(index)
            self.pitch = self.stride * gcd(1 << 32, *terms.values())
            self.key = access.op, root, widening_of(offset), self.stride, frozenset(terms.items())
        self.place = self.base + self.constant * self.stride


class AccessGroup:
    """As one access of `size` bytes, which is in bounds only if each of its members is.

    Its index is that of its `leader`, less `back`. `base` and `range` are as an intrinsic's, but
    `range` is None where there is no bound.
    """

    def __init__(self, members: list[_Member], leader: _Member | None = None) -> None:
        self._members, self._leader = members, leader or members[0]
        # Two lanes are in one place, or at least this far apart.
        self.leader, self.pitch = self._leader.access, self._leader.pitch
        self.accesses, self.stride = [each.access for each in members], members[0].stride
        lowest, start = min(each.constant for each in members), min(each.place for each in members)
        self.back, self.base = self._leader.constant - lowest, start - lowest * self.stride
        self.size = max(each.place + each.size for each in members) - start
        spare = [
            each.range - each.size - (each.constant - lowest) * self.stride
            for each in members
            if each.range
        ]
        self.range = self.size + min(spare) if spare else None
        # Of each member in turn.
        self.fields = [
            Field(each.place - start + n * type.size, type)
            for each in members
            for n, type in enumerate(each.types)
        ]

    @staticmethod
    def of(access: Instr) -> AccessGroup:
        return AccessGroup([_Member(access)])

    def split(self) -> list[AccessGroup]:
        """Each member alone. They keep the leader, since their own offsets may come later."""
        return [AccessGroup([each], self._leader) for each in self._members]


def scaled_index(offset: Value) -> tuple[Value | None, int]:
    """An offset as a 32-bit index and a stride, if it is that."""
    stride = 1
    if offset.op is ops.IMUL and isinstance(factor := offset.operands[1], Constant):
        offset, stride = offset.operands[0], factor.bits
    widened = offset.op in (ops.U2U, ops.S2S) and offset.operands[0].type.width == 32
    return (offset.operands[0], stride) if widened and 0 < stride < 1 << 31 else (None, 0)


def widening_of(offset: Value) -> Op:
    """The conversion that an offset made of its `scaled_index`."""
    return (offset.operands[0] if offset.op is ops.IMUL else offset).op


def linear_sum(index: Value) -> tuple[dict[Value, int], int]:
    """A 32-bit index as a sum of multiples of other values, and a constant."""
    terms: dict[Value, int] = {}
    constant, waiting = 0, [(index, 1)]
    for number, (value, factor) in enumerate(waiting):
        op, operands = value.op if number < _MOST_TERMS else None, value.operands
        if isinstance(value, Constant):
            constant += factor * value.bits
        elif op is ops.IADD or op is ops.ISUB:
            waiting += (operands[0], factor), (operands[1], factor if op is ops.IADD else -factor)
        elif op is ops.IMUL and isinstance(operands[1], Constant):
            waiting.append((operands[0], factor * operands[1].bits))
        elif op is ops.BITCAST and operands[0].type.kind == value.type.kind:
            waiting.append((operands[0], factor))
        else:
            terms[value] = terms.get(value, 0) + factor
    return terms, to_signed(32, constant & 0xFFFFFFFF)


def find_groups(block: Block, divergence: Divergence) -> Iterator[AccessGroup]:
    """Those of a block's own loads and stores, but for scratch memory. Most have one member."""
    found: list[list[_Member]] = []
    loads: dict[object, list[list[_Member]]] = {}
    stores: list[_Member] = []
    for instr in block.instructions():
        op = instr.op
        if op in _IN_FRAME:
            continue
        if not op.removable:
            loads.clear()
        if op not in intrinsics.MEMORY or intrinsics.is_atomic(op):
            stores = stores if op.pure else []
            continue
        member, is_store = _Member(instr), intrinsics.is_store(op)
        joins = _may_join(instr, divergence)
        if not op.pure and not (joins and stores and _may_store_with(stores, member)):
            stores = []
        if not joins:
            found.append([member])
            if instr.flags & flags.PINNED:
                loads.clear()
        elif is_store:
            if not stores:
                found.append(stores)
            stores.append(member)
        else:
            alike = loads.setdefault(member.key, [])
            group = next((each for each in alike[-_MOST_SCALARS:] if _fits(each, member)), None)
            if group is None:
                alike.append(group := [])
                found.append(group)
            group.append(member)
    return map(AccessGroup, found)


def _may_join(access: Instr, divergence: Divergence) -> bool:
    """Whether its lanes go to different places in one variable."""
    root, offset = access.operands[:2]
    if access.flags & flags.PINNED or divergence.shape(offset).uniform:
        return False
    return root.op is ops.DEREF_VAR


def _extent(members: list[_Member]) -> int:
    return max(each.place + each.size for each in members) - min(each.place for each in members)


def _fits(members: list[_Member], new: _Member) -> bool:
    together = [*members, new]
    scalars = sum(len(each.types) for each in together)
    return scalars <= _MOST_SCALARS and _extent(together) <= WIDEST_ACCESS


def _may_store_with(members: list[_Member], new: _Member) -> bool:
    overlaps = any(-new.size < new.place - each.place < each.size for each in members)
    return new.key == members[0].key and _fits(members, new) and not overlaps
