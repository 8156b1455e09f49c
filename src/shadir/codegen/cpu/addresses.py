"""Where an access goes, and whether it may.

Every offset is checked against the end of its region, unless its range shows that it cannot pass
that. Lanes whose offsets have known steps are checked together, by the lowest of them.
"""

from __future__ import annotations

from typing import Final, NamedTuple

from shadir.codegen.cpu import storage
from shadir.codegen.cpu.values import TABLE, WORKSPACE, VectorEmitter
from shadir.codegen.llvm import arithmetic
from shadir.codegen.llvm.function import Ref, constant, constant_vector
from shadir.codegen.llvm.operations import TRUE
from shadir.codegen.llvm.types import I32, I64, POINTER
from shadir.ir import intrinsics, ops
from shadir.ir.derefs import variable_of
from shadir.ir.instructions import Instr
from shadir.ir.values import Constant, Value
from shadir.passes.backend.pointers import REGION_SHIFT

_LINEAR: Final = (ops.IADD, ops.ISUB, ops.IMUL, ops.SHL, ops.U2U, ops.S2S, ops.BITCAST)
_DEEPEST_SUM: Final = 10
_ENTRY_BYTES: Final = 16


class RegionBounds(NamedTuple):
    start: Ref
    size: Ref


class CheckedOffset(NamedTuple):
    """An access is to `start + offset`, in the lanes where it is `valid`. Each may be a vector."""

    start: Ref
    offset: Ref
    valid: Ref


def region_of(v: VectorEmitter, root: Value) -> RegionBounds:
    code, variable = v.code, variable_of(root)
    if variable is None:
        return _region_at(v, v.one(root))
    allocation = v.storage.allocations[variable]
    if allocation.start is not None:
        return RegionBounds(
            code.advance(WORKSPACE, allocation.start), constant(I64, allocation.size)
        )
    if root.op is not ops.DEREF_ELEMENT:
        size = (
            constant(I64, allocation.size)
            if allocation.key is None
            else v.field(allocation.field(storage.SIZE))
        )
        return RegionBounds(v.field(allocation.field(storage.START), POINTER), size)
    index = code.resize(v.one(root.operands[1]), I64)
    exists = code.compare("ult", index, v.field(allocation.field(storage.REGION_COUNT)))
    number = code.binary("add", v.field(allocation.field(storage.FIRST_REGION)), index)
    return _look_up(v, code.select(exists, number, constant(I64, 0)))


def _region_at(v: VectorEmitter, pointer: Ref) -> RegionBounds:
    number = v.code.binary("lshr", pointer, REGION_SHIFT)
    exists = v.code.compare("ult", number, v.field(storage.REGIONS))
    return _look_up(v, v.code.select(exists, number, constant(I64, 0)))


def _look_up(v: VectorEmitter, number: Ref) -> RegionBounds:
    code = v.code
    entry = code.advance(TABLE, code.binary("mul", number, _ENTRY_BYTES))
    fields = (POINTER, entry), (I64, code.advance(entry, 8))
    if number.type.length:
        return RegionBounds(*[code.gather(type, at, TRUE) for type, at in fields])
    return RegionBounds(*[code.fixed(type, at) for type, at in fields])


class AccessAddress:
    def __init__(self, v: VectorEmitter, access: Instr, region: RegionBounds | None = None) -> None:
        self._v, self._root, self._offset = v, access.operands[0], access.operands[1]
        self._base, self._range = (intrinsics.literal(access, name) for name in ("base", "range"))
        self.variable = variable_of(self._root)
        if region is None and self.variable is not None:
            region = region_of(v, self._root)
        if region is not None and (end := storage.assured_end(access)):
            region = region._replace(size=constant(I64, end))
        self._region = region
        shape, in_one_region = v.shape(self._offset), v.shape(self._root).uniform
        self.uniform = shape.uniform and in_one_region
        # Each lane's distance in bytes from the first, if that is known or likely.
        self.steps = shape.steps if in_one_region else None

    def together(self, lowest: int, size: int) -> CheckedOffset:
        """The `size` bytes that begin `lowest` from the first lane's. The result has no vectors."""
        code, steps = self._v.code, self.steps or (0,)
        first, holds = _first_lane(self._v, self._offset, 0)
        # The last lane's own bytes are all that the range of the offset speaks of.
        beyond = size - (max(steps) - lowest)
        checked = self._checked(code.binary("add", first, lowest), size, beyond)
        return checked._replace(valid=code.both(holds, checked.valid))

    def apart(self, size: int) -> CheckedOffset:
        """The `size` bytes of each lane. Where the offset is valid, it fits 31 bits."""
        v, code = self._v, self._v.code
        index, stride = _scaled_index(self._offset)
        if index is None or self._region is None or self._region.size.type.length:
            checked = self._checked(v.one(self._offset), size, size)
            return checked._replace(offset=code.resize(checked.offset, I32))
        # Comparing the index spares the lanes any arithmetic in 64 bits.
        valid = TRUE
        if not self._is_within(self._region, size):
            count = self._count(self._region, size)
            indices = code.binary("udiv", code.binary("add", count, stride - 1), stride)
            valid = code.compare("ult", v.one(index), code.resize(indices, I32))
        start = code.advance(self._region.start, self._base)
        return CheckedOffset(start, code.binary("mul", v.one(index), stride), valid)

    def has_room(self, size: int) -> Ref:
        """Whether offset 0 is valid."""
        assert self._region is not None
        return self._v.code.compare("ne", self._count(self._region, size), 0)

    def _checked(self, offset: Ref, size: int, beyond: int) -> CheckedOffset:
        code, region = self._v.code, self._region
        if region is None:
            region = _region_at(self._v, offset)
            offset = code.binary("and", offset, (1 << REGION_SHIFT) - 1)
        valid = TRUE
        if not self._is_within(region, beyond):
            valid = code.compare("ult", offset, self._count(region, size))
        return CheckedOffset(code.advance(region.start, self._base), offset, valid)

    def _end(self, region: RegionBounds) -> Ref:
        if not self._range:
            return region.size
        if region.size.number is not None:
            return constant(I64, min(region.size.number, self._base + self._range))
        return self._v.code.intrinsic("umin", region.size, constant(I64, self._base + self._range))

    def _count(self, region: RegionBounds, size: int) -> Ref:
        """How many offsets are valid."""
        end, needed = self._end(region), self._base + size - 1
        if end.number is not None:
            return constant(I64, max(end.number - needed, 0))
        return self._v.code.intrinsic("usub.sat", end, constant(I64, needed))

    def _is_within(self, region: RegionBounds, size: int) -> bool:
        count = self._count(region, size).number if region.size.number is not None else None
        return count is not None and self._v.range(self._offset).umax < count


def _scaled_index(offset: Value) -> tuple[Value | None, int]:
    """An offset as a 32-bit index and a stride, if it is that."""
    stride = 1
    if offset.op is ops.IMUL and isinstance(factor := offset.operands[1], Constant):
        offset, stride = offset.operands[0], factor.bits
    widened = offset.op in (ops.U2U, ops.S2S) and offset.operands[0].type.width == 32
    return (offset.operands[0], stride) if widened and 0 < stride < 1 << 31 else (None, 0)


def _first_lane(v: VectorEmitter, value: Value, depth: int) -> tuple[Ref, Ref]:
    """The first lane of a value that has steps, and whether the others do keep to those.

    A guess is tested where it arose, so that one test serves many sums and can leave a loop.
    """
    code, shape = v.code, v.shape(value)
    if shape.exact:
        return v.first(value)[0], TRUE
    if value.op not in _LINEAR or depth > _DEEPEST_SUM:
        lanes = v.one(value)
        first = code.element(lanes, 0)
        expected = code.binary(
            "add", first, constant_vector(first.type, shape.steps or [0] * code.lanes)
        )
        return first, code.all(code.compare("eq", lanes, expected))
    firsts, holds = [], TRUE
    for operand in value.operands:
        first, also = _first_lane(v, operand, depth + 1)
        firsts.append(first)
        holds = code.both(holds, also)
    if value.op is ops.BITCAST:
        return firsts[0], holds
    lowest = min(shape.steps or (0,))
    if value.op is ops.U2U and lowest < 0:
        # To wrap upwards instead, an index must already be far out of bounds.
        holds = code.both(holds, code.compare("uge", firsts[0], -lowest))
    return arithmetic.apply(v, value, *firsts), holds
