"""Loads and stores. One that is out of bounds gives zeros, or is dropped.

An access is made in the first of these ways that fits its offset:

- uniform: once, as a scalar;
- with steps that stay close together: as one run of memory, shuffled to or from the lanes. If the
  run is not wholly in bounds, or the steps were a wrong guess, the code falls back on the next;
- lane by lane, as a gather or a scatter.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from shadir.codegen.cpu.addresses import AccessAddress, CheckedOffset
from shadir.codegen.cpu.lanes import LaneWriter
from shadir.codegen.cpu.storage import WIDEST_ACCESS
from shadir.codegen.cpu.values import WORKSPACE, VectorEmitter
from shadir.codegen.llvm.function import Ref, constant
from shadir.codegen.llvm.operations import TRUE
from shadir.codegen.llvm.types import I32, POINTER, VOID, LLVMType, scalar_types
from shadir.ir import flags, intrinsics
from shadir.ir.instructions import Instr

ZEROS: Final = Ref(POINTER, "@zeros")
ZEROS_TEXT: Final = f"@zeros = private constant [{WIDEST_ACCESS} x i8] zeroinitializer, align 64"
# A run may hold this many times what the lanes want of it, and this many vectors.
_SPARSEST: Final = 4
_LONGEST: Final = 16


class _Span:
    """Which element of a run of memory each lane of each component is."""

    def __init__(self, steps: tuple[int, ...], type: LLVMType, components: int) -> None:
        self.lowest = min(steps)
        places = [(step - self.lowest) // type.size for step in steps]
        self.places = [[place + index for place in places] for index in range(components)]
        self.used = max(places) + components
        lanes = len(steps)
        self.length = (
            1 << (self.used - 1).bit_length()
            if self.used < lanes
            else -(-self.used // lanes) * lanes
        )
        aligned = not any(step % type.size for step in steps)
        self.pays = aligned and self.length <= lanes * min(_SPARSEST * components, _LONGEST)


def either_way(
    code: LaneWriter, condition: Ref, usual: Callable[[], list[Ref]], rare: Callable[[], list[Ref]]
) -> list[Ref]:
    if condition.number is not None:
        return usual() if condition.number else rare()
    labels = [code.new_label(hint) for hint in ("together", "apart", "met")]
    code.branch(condition, labels[0], labels[1], likely=True)
    ways = []
    for label, way in zip(labels, (usual, rare), strict=False):
        code.start(label)
        with code.scope():
            ways.append([(code.spread(ref), code.block) for ref in way()])
        code.jump(labels[2])
    code.start(labels[2])
    return [code.phi(pair) for pair in zip(*ways, strict=True)]


def pointer_or(code: LaneWriter, checked: CheckedOffset, otherwise: Ref) -> Ref:
    return code.select(checked.valid, code.advance(checked.start, checked.offset), otherwise)


class _MemoryAccess:
    def __init__(self, v: VectorEmitter, instr: Instr) -> None:
        self._v, self._code, self._instr = v, v.code, instr
        self._address = AccessAddress(v, instr)
        types = scalar_types(intrinsics.data_type(instr))
        self._type, self._components = types[0], len(types)
        self._size = self._type.size * self._components
        self._volatile = bool(instr.flags & flags.PINNED)

    def _run(self) -> _Span | None:
        steps = self._address.steps
        run = _Span(steps, self._type, self._components) if steps else None
        return run if run is not None and run.pays else None

    def load(self) -> list[Ref]:
        code, address, run = self._code, self._address, self._run()
        if address.uniform:
            return self._scalars(pointer_or(code, address.together(0, self._size), ZEROS), True)
        if address.steps == ():
            checked = address.together(0, self._size)
            at = code.advance(checked.start, checked.offset)
            return either_way(code, checked.valid, lambda: self._scalars(at, False), self._gather)
        if run is None:
            return self._gather() if self._v.target.gathers_fast else self._one_by_one()
        checked = address.together(run.lowest, run.length * self._type.size)
        return either_way(code, checked.valid, lambda: self._load_run(run, checked), self._gather)

    def _scalars(self, pointer: Ref, always_valid: bool) -> list[Ref]:
        code, type = self._code, self._type
        places = [code.advance(pointer, at) for at in range(0, self._size, type.size)]
        if always_valid and self._instr.op.pure:
            return [code.fixed(type, place) for place in places]
        return [code.load(type, place, self._volatile) for place in places]

    def _load_run(self, run: _Span, checked: CheckedOffset) -> list[Ref]:
        code = self._code
        at = code.advance(checked.start, checked.offset)
        whole = code.load(self._type.times(run.length), at, self._volatile)
        if self._instr.op in (intrinsics.LOAD_STORAGE, intrinsics.LOAD_REGION) and self._v.loops:
            # An iteration may be far from the last, but the next vector will come right here.
            code.prefetch(code.advance(at, 2 * whole.type.size))
        return [code.shuffle(whole, whole, places) for places in run.places]

    def _gather(self) -> list[Ref]:
        code, type = self._code, self._type
        start, offset, valid = self._address.apart(self._size)
        shifts = range(0, self._size, type.size)
        if self._v.target.gathers(type.bits):
            mask, offset = code.both(self._v.mask, valid), code.spread(offset)
            starts = [code.advance(start, shift) for shift in shifts]
            return [code.gather(type, code.advance(each, offset), mask) for each in starts]
        # Without a mask LLVM needs no branch for each lane.
        pointers = code.spread(pointer_or(code, CheckedOffset(start, offset, valid), ZEROS))
        return [code.gather(type, code.advance(pointers, shift), TRUE) for shift in shifts]

    def _one_by_one(self) -> list[Ref]:
        """A load for each lane, of all its components, which shuffles then sort."""
        code, type, count = self._code, self._type, self._components
        start, offset, valid = self._address.apart(self._size)
        if start.type.length or (count & count - 1 and count != 3):
            return self._gather()
        # The other lanes read the first place, or zeros if the region is too short to have one.
        offset = code.select(code.both(self._v.mask, valid), offset, constant(I32, 0))
        start = code.select(self._address.has_room(self._size), start, ZEROS)
        parts = read_lanes(code, type, count, start, offset)
        return [code.select(valid, part, constant(type, 0)) for part in parts]

    def store(self) -> None:
        v, code, address, run = self._v, self._code, self._address, self._run()
        parts = v.parts(intrinsics.operand(self._instr, "value"))
        if address.uniform:
            pointer = pointer_or(code, address.together(0, self._size), WORKSPACE)
            for index, part in enumerate(parts):
                value = code.element(part, code.first_lane(v.mask))
                code.store(code.advance(pointer, index * self._type.size), value, self._volatile)
            return
        # Where each element of the run comes from, among the components end to end.
        flat = [] if run is None else [place for places in run.places for place in places]
        sources = {place: source for source, place in enumerate(flat)}
        has_gaps, masks = (
            run is not None and len(sources) < run.length,
            v.target.masks(self._type.bits),
        )
        if run is None or len(sources) < len(flat) or (has_gaps and not masks):
            self._scatter(parts)
            return
        checked = address.together(run.lowest, run.used * self._type.size)
        picks = [sources.get(place, -1) for place in range(run.length)]
        valid = checked.valid if masks else code.both(checked.valid, code.all(v.mask))
        mask = v.mask if masks else TRUE
        either_way(
            code,
            valid,
            lambda: self._store_run(parts, picks, checked, mask),
            lambda: self._scatter(parts),
        )

    def _store_run(
        self, parts: list[Ref], picks: list[int], checked: CheckedOffset, mask: Ref
    ) -> list[Ref]:
        code = self._code
        whole = code.joined([code.spread(part) for part in parts])
        value = code.shuffle(whole, whole, [max(pick, 0) for pick in picks])
        at = code.advance(checked.start, checked.offset)
        if mask.number == 1 and -1 not in picks:
            code.store(at, value, self._volatile)
            return []
        mask = code.spread(mask)
        lanes = [code.lanes if pick < 0 else pick % code.lanes for pick in picks]
        operands = [value, at, constant(I32, 1), code.shuffle(mask, constant(mask.type, 0), lanes)]
        code.do(code.callee(VOID, f"llvm.masked.store.{value.type.suffix}.p0", operands), *operands)
        return []

    def _scatter(self, parts: list[Ref]) -> list[Ref]:
        code = self._code
        start, offset, valid = self._address.apart(self._size)
        mask = code.both(self._v.mask, valid)
        for index, part in enumerate(parts):
            shifted = code.advance(start, index * self._type.size)
            scatter(self._v, CheckedOffset(shifted, offset, mask), part)
        return []


def read_lanes(code: LaneWriter, type: LLVMType, count: int, start: Ref, offset: Ref) -> list[Ref]:
    places = (code.advance(start, each) for each in code.each_of(offset))
    if count == 1:
        return [code.from_lanes(type, (code.load(type, place) for place in places))]
    pitch = 1 << (count - 1).bit_length()
    rows = [code.load(type.times(count), place) for place in places]
    whole = code.joined([code.shuffle(row, row, [n % count for n in range(pitch)]) for row in rows])
    return [code.shuffle(whole, whole, range(n, pitch * code.lanes, pitch)) for n in range(count)]


def scatter(v: VectorEmitter, checked: CheckedOffset, value: Ref) -> None:
    code, mask = v.code, checked.valid
    if v.target.gathers(value.type.bits):
        pointers = code.advance(checked.start, code.spread(checked.offset))
    else:
        pointers, mask = code.spread(pointer_or(code, checked, WORKSPACE)), TRUE
    operands = [code.spread(value), pointers, constant(I32, 1), code.spread(mask)]
    name = f"llvm.masked.scatter.{operands[0].type.suffix}.{pointers.type.suffix}"
    code.do(code.callee(VOID, name, operands), *operands)


def load(v: VectorEmitter, instr: Instr) -> list[Ref]:
    return _MemoryAccess(v, instr).load()


def store(v: VectorEmitter, instr: Instr) -> list[Ref]:
    _MemoryAccess(v, instr).store()
    return []
