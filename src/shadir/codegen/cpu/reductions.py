"""Reductions and scans over the lanes of a vector, for subgroup operations and for atomics."""

from __future__ import annotations

from math import inf
from typing import Final

from shadir.codegen.cpu.lanes import LaneWriter
from shadir.codegen.llvm.function import Ref, constant
from shadir.codegen.llvm.operations import real
from shadir.codegen.llvm.types import LLVMType

_FLOAT_IDENTITIES: Final = {"fadd": 0.0, "fmul": 1.0, "minnum": inf, "maxnum": -inf}
_INTRINSICS: Final = ("smin", "smax", "umin", "umax", "minnum", "maxnum")


def combine(code: LaneWriter, name: str, a: Ref, b: Ref) -> Ref:
    return code.intrinsic(name, a, b) if name in _INTRINSICS else code.binary(name, a, b)


def identity(name: str, type: LLVMType) -> Ref:
    if name in _FLOAT_IDENTITIES:
        return real(type, _FLOAT_IDENTITIES[name])
    sign = 1 << type.bits - 1
    bits = {"mul": 1, "and": -1, "umin": -1, "smin": sign - 1, "smax": sign}.get(name, 0)
    return constant(type, bits)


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
