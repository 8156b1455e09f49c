"""Gathers and scatters as subroutines, for the rare ways out of an access.

An unrolled copy at each access would take most of LLVM's time. A subroutine loops over the lanes
of its mask, and preserves all registers, so that the usual way need spill none on its account.

Vectors are passed in memory. A subroutine that touched a vector register would end in `vzeroupper`,
which LLVM puts in even where it destroys what the convention has promised to preserve.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from shadir.codegen.cpu.addresses import CheckedOffset
from shadir.codegen.cpu.lanes import LaneWriter
from shadir.codegen.cpu.values import VectorEmitter
from shadir.codegen.llvm.function import Ref, constant
from shadir.codegen.llvm.types import I8, I32, POINTER, LLVMType, integer

_HEAD: Final = "preserve_allcc void"


def gather(v: VectorEmitter, checked: CheckedOffset, type: LLVMType) -> Ref:
    """Lanes that are not valid get zero."""
    zeros = constant(type.times(v.code.lanes), 0)
    return v.code.load(zeros.type, _call(v, checked, [zeros], gathers=True))


def scatter(v: VectorEmitter, checked: CheckedOffset, parts: Sequence[Ref]) -> None:
    """Each lane's parts go side by side."""
    _call(v, checked, [v.code.spread(part) for part in parts], gathers=False)


def _call(v: VectorEmitter, checked: CheckedOffset, parts: list[Ref], gathers: bool) -> Ref:
    """The address of the arguments in memory: the parts end to end, and then the offsets."""
    code, size, unit = v.code, parts[0].type.size, integer(parts[0].type.bits)
    name = f"{'gather' if gathers else 'scatter'}.{len(parts)}.{unit}"
    mask = code.word_of(checked.valid)
    if name not in v.subroutines:
        v.subroutines[name] = code.allocate(I8, size * len(parts) + I32.size * code.lanes)
        params = [Ref(POINTER, "%start"), Ref(POINTER, "%arguments"), Ref(mask.type, "%mask")]
        inner = LaneWriter(code.lanes, v.target)
        _copy_lanes(inner, *params, unit=unit, count=len(parts), gathers=gathers)
        signature = f"internal {_HEAD} @{name}({', '.join(map(str, params))})"
        code.include(inner, f"{signature} {v.target.attributes}")
    arguments = v.subroutines[name]
    for index, vector in enumerate([*parts, code.spread(checked.offset)]):
        code.store(code.advance(arguments, index * size), vector)
    code.do(f"call {_HEAD} @{name}({{0}}, {{1}}, {{2}})", checked.start, arguments, mask)
    return arguments


def _copy_lanes(
    code: LaneWriter,
    start: Ref,
    arguments: Ref,
    mask: Ref,
    *,
    unit: LLVMType,
    count: int,
    gathers: bool,
) -> None:
    *parts, offsets = [
        code.advance(arguments, n * unit.size * code.lanes) for n in range(count + 1)
    ]
    with code.for_each_bit(mask) as lane:
        record = code.advance(start, code.load(I32, code.lane_at(offsets, I32, lane)))
        for index, part in enumerate(parts):
            own, place = code.lane_at(part, unit, lane), code.advance(record, index * unit.size)
            source, target = (place, own) if gathers else (own, place)
            code.store(target, code.load(unit, source))
    code.do("ret void")
