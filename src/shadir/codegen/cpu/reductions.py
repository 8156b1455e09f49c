"""Reductions and scans over the lanes of a vector, for subgroup operations and for atomics."""

from __future__ import annotations

from shadir.codegen.cpu.lanes import LaneWriter
from shadir.codegen.llvm.combining import combine, identity
from shadir.codegen.llvm.function import Ref


def masked(code: LaneWriter, name: str, value: Ref, mask: Ref) -> Ref:
    """A vector in which the lanes outside a mask count for nothing."""
    value = code.spread(value)
    return code.select(mask, value, identity(name, value.type))


def reduce(code: LaneWriter, name: str, lanes: Ref) -> Ref:
    if lanes.type.is_float:
        return code.element(in_clusters(code, name, lanes, code.lanes), 0)
    return code.reduce(name, lanes)


def in_clusters(code: LaneWriter, name: str, lanes: Ref, size: int) -> Ref:
    """Each lane gets the total of its cluster."""
    for level in range(min(size, code.lanes).bit_length() - 1):
        partners = code.shuffle(lanes, lanes, [lane ^ 1 << level for lane in range(code.lanes)])
        lanes = combine(code, name, lanes, partners)
    return lanes


def scan(code: LaneWriter, name: str, lanes: Ref, inclusive: bool) -> Ref:
    def earlier(vector: Ref, distance: int) -> Ref:
        picks = [n - distance if n >= distance else code.lanes for n in range(code.lanes)]
        return code.shuffle(vector, identity(name, vector.type), picks)

    lanes = lanes if inclusive else earlier(lanes, 1)
    for level in range(code.lanes.bit_length() - 1):
        lanes = combine(code, name, earlier(lanes, 1 << level), lanes)
    return lanes
