"""Constant offset separation, which lets neighbouring accesses share one address.

An offset has 32 bits and an address 64. Since `x + 4` may wrap, LLVM cannot move the 4 out of the
extension into an immediate, and so does not see that two accesses are adjacent either. But no
buffer reaches 2 GiB, so to add a little to an offset that is in bounds never wraps. Accesses whose
offsets differ by a constant therefore all count back from the highest of them, their *anchor*:

    start + zext(x)              a = start + zext(x + 8)
    start + zext(x + 4)    ->    a - 8,  a - 4,  a
    start + zext(x + 8)
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Final, NamedTuple

from shadir.ir import ops
from shadir.ir.arithmetic import to_signed
from shadir.ir.instructions import Instr
from shadir.ir.values import Constant, Value

# Pairs of a value and its factor.
Terms = tuple[tuple[Value, int], ...]

_BITS: Final = 32
_DEEPEST: Final = 6
# In bytes. Every target has an immediate that reaches back this far.
_REACH: Final = 2048


class LinearSum(NamedTuple):
    """Its value modulo 2**32."""

    terms: Terms
    constant: int


class AnchoredOffset(NamedTuple):
    anchor: LinearSum
    bytes_before: int


def anchor_offsets(accesses: Iterable[Instr]) -> dict[Value, AnchoredOffset]:
    """For each access that has neighbours."""
    groups: dict[tuple[Value, Terms], list[tuple[int, Instr]]] = defaultdict(list)
    for access in accesses:
        root, offset = access.operands[:2]
        terms, constant = _as_sum(offset, _DEEPEST)
        memory = root.operands[0] if root.op is ops.DEREF_VAR else root
        if terms:
            groups[memory, terms].append((to_signed(_BITS, constant % (1 << _BITS)), access))
    anchored: dict[Value, AnchoredOffset] = {}
    for (_, terms), group in groups.items():
        group.sort(key=lambda pair: -pair[0])
        highest = group[0][0]
        for constant, access in group if highest != group[-1][0] else ():
            highest = highest if highest - constant <= _REACH else constant
            anchored[access] = AnchoredOffset(LinearSum(terms, highest), highest - constant)
    return anchored


def _as_sum(value: Value, depth: int) -> LinearSum:
    """Only constants are taken out. A sum that has none stays one term, to be computed once."""
    if isinstance(value, Constant):
        return LinearSum((), value.bits)
    whole, op = LinearSum(((value, 1),), 0), value.op
    if not depth or not value.operands or value.operands[0].type.width < _BITS:
        return whole
    if op in (ops.U2U, ops.S2S, ops.BITCAST):
        source = value.operands[0].type
        is_integer = source.kind == value.type.kind
        return _as_sum(value.operands[0], depth - 1) if is_integer else whole
    if op in (ops.IADD, ops.ISUB):
        a, b = (_as_sum(each, depth - 1) for each in value.operands)
        b = _scaled(b, -1 if op is ops.ISUB else 1)
        has_constant = a.constant or b.constant or not (a.terms and b.terms)
        return LinearSum(a.terms + b.terms, a.constant + b.constant) if has_constant else whole
    if (product := as_product(value)) is not None:
        return _scaled(_as_sum(product[0], depth - 1), product[1])
    return whole


def _scaled(sum: LinearSum, factor: int) -> LinearSum:
    return LinearSum(tuple((each, own * factor) for each, own in sum.terms), sum.constant * factor)


def as_product(value: Value) -> tuple[Value, int] | None:
    """The value and the constant that it is the product of."""
    if value.op in (ops.IMUL, ops.SHL) and isinstance(factor := value.operands[1], Constant):
        is_shift = value.op is ops.SHL
        return value.operands[0], 1 << factor.bits % value.type.width if is_shift else factor.bits
    return None
