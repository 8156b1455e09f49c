"""Where an access goes, and whether it may.

Every offset is checked against the end of its region, unless its range shows that it cannot pass
that. Lanes whose offsets have known steps are checked together, by the lowest of them.
"""

from __future__ import annotations

from typing import Final, NamedTuple

from shadir.codegen.cpu import storage
from shadir.codegen.cpu.groups import AccessGroup, linear_sum, scaled_index, widening_of
from shadir.codegen.cpu.values import TABLE, WORKSPACE, VectorEmitter
from shadir.codegen.llvm import arithmetic
from shadir.codegen.llvm.function import Ref, constant, constant_vector
from shadir.codegen.llvm.operations import TRUE, OperationWriter
from shadir.codegen.llvm.types import I32, I64, POINTER
from shadir.ir import ops
from shadir.ir.arithmetic import to_signed
from shadir.ir.derefs import variable_of
from shadir.ir.values import Value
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


class Tile(NamedTuple):
    """Each lane is `columns[lane]` bytes on from `starts[lines[lane]]`, if all are `valid`."""

    starts: list[Ref]
    lines: list[int]
    columns: tuple[int, ...]
    valid: Ref
    # Whether each line ends before the next begins.
    is_disjoint: Ref

    def places(self, code: OperationWriter) -> list[Ref]:
        lanes = zip(self.lines, self.columns, strict=True)
        return [code.advance(self.starts[line], column) for line, column in lanes]


def region_of(v: VectorEmitter, root: Value) -> RegionBounds:
    code, variable = v.code, variable_of(root)
    if variable is None:
        return _region_at(v, v.one(root))
    allocation = v.storage.allocations[variable]
    if allocation.start is not None:
        return RegionBounds(
            code.advance(WORKSPACE, allocation.start), constant(I64, allocation.size)
        )
    if allocation.is_tally:
        return look_up_region(v, v.field(allocation.field(storage.FIRST_REGION)))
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
    return look_up_region(v, code.select(exists, number, constant(I64, 0)))


def _region_at(v: VectorEmitter, pointer: Ref) -> RegionBounds:
    number = v.code.binary("lshr", pointer, REGION_SHIFT)
    exists = v.code.compare("ult", number, v.field(storage.REGIONS))
    return look_up_region(v, v.code.select(exists, number, constant(I64, 0)))


def look_up_region(v: VectorEmitter, number: Ref) -> RegionBounds:
    code = v.code
    entry = code.advance(TABLE, code.binary("mul", number, _ENTRY_BYTES))
    fields = (POINTER, entry), (I64, code.advance(entry, 8))
    if number.type.length:
        return RegionBounds(*[code.gather(type, at, TRUE) for type, at in fields])
    return RegionBounds(*[code.fixed(type, at) for type, at in fields])


class AccessAddress:
    def __init__(
        self, v: VectorEmitter, group: AccessGroup, region: RegionBounds | None = None
    ) -> None:
        self._v, (self._root, self._offset) = v, group.leader.operands[:2]
        self._base, self._range, self._back = group.base, group.range, group.back * group.stride
        self.variable = variable_of(self._root)
        if region is None and self.variable is not None:
            region = region_of(v, self._root)
        if region is not None and all(ends := [*map(storage.assured_end, group.accesses)]):
            region = region._replace(size=constant(I64, max(ends)))
        self._region = region
        shape, in_one_region = v.shape(self._offset), v.shape(self._root).uniform
        self.uniform = shape.uniform and in_one_region
        # Each lane's distance in bytes from the first, if that is known or likely.
        self.steps = shape.steps if in_one_region else None

    @property
    def has_one_region(self) -> bool:
        return self._region is not None and not self._region.start.type.length

    @property
    def is_threads_own(self) -> bool:
        """Whether no other thread can see the memory."""
        allocations = self._v.storage.allocations
        return self.variable is not None and allocations[self.variable].start is not None

    def together(self, lowest: int, size: int) -> CheckedOffset:
        """The `size` bytes that begin `lowest` from the first lane's. The result has no vectors."""
        code, steps = self._v.code, self.steps or (0,)
        first, holds = _first_offset(self._v, self._offset)
        # The last lane's own bytes are all that the range of the offset speaks of.
        beyond = size - (max(steps) - lowest)
        checked = self._checked(code.binary("add", first, lowest - self._back), size, beyond)
        return checked._replace(valid=code.both(holds, checked.valid))

    def in_strides(self, size: int) -> Tile | None:
        """If the index is like `y * width + x`.

        There `x` and `y` have steps, and `width` is uniform but not constant.
        """
        v, code, (index, stride) = self._v, self._v.code, scaled_index(self._offset)
        strided = _Strides.of(v, index) if index is not None and self.has_one_region else None
        if strided is None or max(strided.rows) * stride > storage.MAX_REGION:
            return None
        first, holds = strided.first_lane()
        first, width = (
            code.binary("mul", code.resize(each, I64), stride) for each in (first, strided.width)
        )
        lowest, highest = min(strided.columns) * stride, max(strided.columns) * stride
        first = code.binary("add", first, lowest - self._back)
        last = code.binary("add", first, code.binary("mul", width, max(strided.rows)))
        assert self._region is not None
        count = self._count(self._region, highest - lowest + size)
        valid = code.both(holds, code.compare("ult", code.intrinsic("umax", first, last), count))
        start = code.advance(code.advance(self._region.start, self._base), first)
        rows = sorted(set(strided.rows))
        return Tile(
            [code.advance(start, code.binary("mul", width, row)) for row in rows],
            [rows.index(row) for row in strided.rows],
            tuple(column * stride - lowest for column in strided.columns),
            valid,
            code.compare("uge", width, highest - lowest + size),
        )

    def apart(self, size: int) -> CheckedOffset:
        """The `size` bytes of each lane. Where the offset is valid, it fits 31 bits."""
        v, code, region = self._v, self._v.code, self._region
        terms = _scaled_indices(self._offset)
        if not terms or region is None or region.size.type.length:
            checked = self._checked(v.one(self._offset), size, size)
            return checked._replace(offset=code.resize(checked.offset, I32))
        # Comparing the indices spares the lanes any arithmetic in 64 bits.
        is_within = self._is_within(region, size)
        offset, valid = constant(I32, 0), TRUE
        for number, (value, stride) in enumerate(terms):
            index = code.binary("add", v.one(value), -(self._back // stride))
            offset = code.binary("add", offset, code.binary("mul", index, stride))
            if not is_within:
                valid = code.both(valid, code.below(index, self._indices(region, size, stride)))
                if number:
                    valid = code.both(valid, code.below(offset, self._indices(region, size, 1)))
        return CheckedOffset(code.advance(region.start, self._base), offset, valid)

    def all_apart(self, size: int) -> CheckedOffset:
        """As `apart`, with one `valid` for all running lanes. The others get offset 0."""
        code, mask = self._v.code, self._v.mask
        if (checked := self._from_uniform_start(size)) is not None:
            return checked
        start, offset, valid = self.apart(size)
        all_valid = code.all(code.binary("or", valid, code.invert(mask)))
        return CheckedOffset(start, code.select(mask, offset, constant(I32, 0)), all_valid)

    def _from_uniform_start(self, size: int) -> CheckedOffset | None:
        """If the index is like `row + x`, a uniform `row` goes into the start.

        The lanes' offsets then need not wait for it, and are the same for every row.
        """
        v, code, (index, stride) = self._v, self._v.code, scaled_index(self._offset)
        terms, added = ({}, 0) if index is None else linear_sum(index)
        if len(terms) < 2 or not all(0 < factor < 1 << 31 for factor in terms.values()):
            return None
        row, x = constant(I32, 0), constant(I32, added - self._back // stride)
        for term, factor in terms.items():
            scaled = code.binary("mul", v.one(term), factor)
            if v.shape(term).uniform:
                row = code.binary("add", row, scaled)
            else:
                x = code.binary("add", x, scaled)
        if row.number is not None:
            return None
        assert self._region is not None
        x = code.select(v.mask, x, constant(I32, 0))
        indices = self._indices(self._region, size, stride)
        valid = code.all(code.below(code.binary("add", x, row), indices))
        valid = code.both(code.compare("ult", row, indices), valid)
        start = code.binary("add", code.binary("mul", code.resize(row, I64), stride), self._base)
        return CheckedOffset(
            code.advance(self._region.start, start), code.binary("mul", x, stride), valid
        )

    def _indices(self, region: RegionBounds, size: int, stride: int) -> Ref:
        """How many multiples of a stride are valid offsets. Many rare ways share the result."""
        code = self._v.code
        with code.hoisting():
            rounded_up = code.binary("add", self._count(region, size), stride - 1)
            return code.resize(code.binary("udiv", rounded_up, stride), I32)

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
        if self._range is None:
            return region.size
        end = max(self._base + self._range, 0)
        if region.size.number is not None:
            return constant(I64, min(region.size.number, end))
        return self._v.code.intrinsic("umin", region.size, constant(I64, end))

    def _count(self, region: RegionBounds, size: int) -> Ref:
        """How many offsets are valid."""
        end, needed = self._end(region), self._base + size - 1
        if end.number is not None:
            return constant(I64, max(end.number - needed, 0))
        return self._v.code.intrinsic("usub.sat", end, constant(I64, needed))

    def _is_within(self, region: RegionBounds, size: int) -> bool:
        if region.size.number is None:
            return False
        count, known = self._count(region, size).number, self._v.range(self._offset)
        return count is not None and self._back <= known.umin and known.umax - self._back < count


class _Strides:
    """An index that is the first lane's, plus `rows[lane] * width + columns[lane]`."""

    def __init__(
        self, v: VectorEmitter, index: Value, product: Value, y: Value, width: Value
    ) -> None:
        self._v, self._product, self._y, self.width = v, product, y, v.one(width)
        self._terms, self._constant = linear_sum(index)
        self.rows = [self._terms[product] * step for step in v.shape(y).steps or ()]
        self.columns = [0] * v.code.lanes
        for term, factor in self._terms.items():
            for lane, step in enumerate(v.shape(term).steps or ()):
                self.columns[lane] = to_signed(32, self.columns[lane] + factor * step & 0xFFFFFFFF)

    @staticmethod
    def of(v: VectorEmitter, index: Value) -> _Strides | None:
        unknown = [each for each in linear_sum(index)[0] if v.shape(each).steps is None]
        if len(unknown) != 1 or unknown[0].op is not ops.IMUL:
            return None
        width, y = sorted(unknown[0].operands, key=lambda each: not v.shape(each).uniform)
        if not v.shape(width).uniform or not v.shape(y).steps:
            return None
        found = _Strides(v, index, unknown[0], y, width)
        return found if min(found.rows) >= 0 else None

    def first_lane(self) -> tuple[Ref, Ref]:
        """As `_first_lane`."""
        code, total, holds = self._v.code, constant(I32, self._constant), TRUE
        for term, factor in self._terms.items():
            first, also = _first_lane(self._v, self._y if term is self._product else term, 0)
            if term is self._product:
                first = code.binary("mul", first, self.width)
            total = code.binary("add", total, code.binary("mul", first, factor))
            holds = code.both(holds, also)
        return total, holds


def _scaled_indices(offset: Value) -> list[tuple[Value, int]]:
    """An offset as a sum of 32-bit indices times strides, or nothing. No term of several is < 0."""
    index, stride = scaled_index(offset)
    if index is not None:
        return [(index, stride)]
    terms, waiting = list[tuple[Value, int]](), [offset]
    while waiting:
        term = waiting.pop()
        index, stride = scaled_index(term)
        if term.op is ops.IADD and len(terms) + len(waiting) < _DEEPEST_SUM:
            waiting += reversed(term.operands)
        elif index is not None and widening_of(term) is ops.U2U:
            terms.append((index, stride))
        else:
            return []
    return terms


def _first_offset(v: VectorEmitter, offset: Value) -> tuple[Ref, Ref]:
    """As `_first_lane`. If a 32-bit index wraps between lanes, the bounds check fails anyway."""
    index, stride = scaled_index(offset)
    if index is None or v.shape(offset).exact:
        return _first_lane(v, offset, 0)
    first, holds = _first_lane(v, index, 0)
    return v.code.binary("mul", v.code.resize(first, I64), stride), holds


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
    bits = firsts[0].type.bits
    if shape.steps and value.op in (ops.U2U, ops.S2S) and bits < value.type.width:
        # The narrow number must not wrap between two lanes, since the wide one would not.
        bias, lowest = 1 << bits - 1 if value.op is ops.S2S else 0, min(shape.steps)
        least, span = code.binary("add", firsts[0], bias + lowest), max(shape.steps) - lowest
        holds = code.both(holds, code.compare("ult", least, -span))
    return arithmetic.apply(v, value, *firsts), holds
