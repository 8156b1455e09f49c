"""Subgroup operations, from a target's ballot and shuffle.

All 32 threads run each of these together (see `flow`), and `active` says whose invocations take
part. An inactive lane offers the identity, so a reduction is a plain butterfly.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from shadir.codegen.gpu.abi import SUBGROUP_SIZE
from shadir.codegen.gpu.values import ThreadEmitter
from shadir.codegen.gpu.writer import zero
from shadir.codegen.llvm.combining import (
    GROUP_ARITHMETIC,
    cluster_size,
    combine,
    identity,
    without_scope,
)
from shadir.codegen.llvm.function import Ref, constant
from shadir.codegen.llvm.operations import TRUE
from shadir.codegen.llvm.types import I1, I32, I64, integer, scalar_type
from shadir.errors import UnsupportedError
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.instructions import Instr
from shadir.ir.op import Op
from shadir.ir.values import Value

Operation = spv.GroupOperation
# From an instruction and its operands, the scope aside.
Rule = Callable[..., list[Ref]]

_LAST: Final = SUBGROUP_SIZE - 1
_QUAD: Final = 4


def _by_words(v: ThreadEmitter, part: Ref, move: Callable[[Ref], Ref]) -> Ref:
    """A scalar of any type, through an exchange of 32 bits."""
    code, bits = v.code, integer(part.type.bits)
    whole = code.reinterpret(part, bits)
    moved = code.resize(move(code.resize(whole, I32)), bits)
    if bits is I64:
        high = move(code.resize(code.binary("lshr", whole, 32), I32))
        moved = code.binary("or", moved, code.binary("shl", code.resize(high, I64), 32))
    return code.reinterpret(moved, part.type)


def _read(v: ThreadEmitter, part: Ref, source: Ref) -> Ref:
    source = v.code.binary("and", source, _LAST)
    exchange = v.target.shuffle if source.number is None else v.target.broadcast
    return _by_words(v, part, lambda word: exchange(v.code, word, source))


def _across(v: ThreadEmitter, part: Ref, distance: int) -> Ref:
    return _by_words(v, part, lambda word: v.target.butterfly(v.code, word, v.lane, distance))


def _masked(v: ThreadEmitter, name: str, part: Ref) -> Ref:
    return v.code.select(v.active, part, identity(name, part.type))


def _reduce(v: ThreadEmitter, name: str, part: Ref, size: int) -> Ref:
    for level in range(size.bit_length() - 1):
        part = combine(v.code, name, part, _across(v, part, 1 << level))
    return part


def _scan(v: ThreadEmitter, name: str, part: Ref, inclusive: bool) -> Ref:
    code = v.code

    def earlier(value: Ref, distance: int) -> Ref:
        read = _read(v, value, code.binary("sub", v.lane, distance))
        return code.select(code.compare("uge", v.lane, distance), read, identity(name, value.type))

    part = part if inclusive else earlier(part, 1)
    for level in range(_LAST.bit_length()):
        part = combine(code, name, earlier(part, 1 << level), part)
    return part


def _arithmetic(
    v: ThreadEmitter, instr: Instr, value: Value, cluster: Value | None = None
) -> list[Ref]:
    name, operation = GROUP_ARITHMETIC[instr.op], instr.literals[0]
    if operation > Operation.ClusteredReduce:
        raise UnsupportedError("partitioned subgroup operations")
    parts = [_masked(v, name, part) for part in v.parts(value)]
    if operation in (Operation.InclusiveScan, Operation.ExclusiveScan):
        return [_scan(v, name, part, operation == Operation.InclusiveScan) for part in parts]
    size = cluster_size(cluster if operation == Operation.ClusteredReduce else None, SUBGROUP_SIZE)
    return [_reduce(v, name, part, size) for part in parts]


def _first_lane(v: ThreadEmitter) -> Ref:
    if v.active.number == 1:
        return zero(I32)
    return v.code.binary("and", v.code.intrinsic("cttz", v.ballot(TRUE), flag=True), _LAST)


def _first(v: ThreadEmitter, instr: Instr, value: Value) -> list[Ref]:
    lane = _first_lane(v)
    return [
        _by_words(v, part, lambda word: v.target.broadcast(v.code, word, lane))
        for part in v.parts(value)
    ]


def _all(v: ThreadEmitter, vote: Ref) -> list[Ref]:
    return [v.code.compare("eq", v.ballot(v.code.invert(vote)), 0)]


def _all_equal(v: ThreadEmitter, instr: Instr, value: Value) -> list[Ref]:
    code, equal = v.code, TRUE
    for part, first in zip(v.parts(value), _first(v, instr, value), strict=True):
        equal = code.both(equal, code.compare("oeq" if part.type.is_float else "eq", part, first))
    return _all(v, equal)


def _vote_all(v: ThreadEmitter, instr: Instr, vote: Value) -> list[Ref]:
    return _all(v, v.one(vote))


def _vote_any(v: ThreadEmitter, instr: Instr, vote: Value) -> list[Ref]:
    return [v.code.compare("ne", v.ballot(v.one(vote)), 0)]


def _in_quads(name: str) -> Rule:
    return lambda v, instr, vote: [_reduce(v, name, _masked(v, name, v.one(vote)), _QUAD)]


def _ballot(v: ThreadEmitter, instr: Instr, vote: Value) -> list[Ref]:
    return [v.ballot(v.one(vote)), *[zero(I32)] * 3]


def _bit(v: ThreadEmitter, ballot: Value, index: Ref) -> list[Ref]:
    index = v.code.binary("and", v.code.resize(index, I32), _LAST)
    return [v.code.resize(v.code.binary("lshr", v.one(ballot), index), I1)]


def _count(v: ThreadEmitter, instr: Instr, ballot: Value) -> list[Ref]:
    code, operation, word = v.code, instr.literals[0], v.one(ballot)
    if operation != Operation.Reduce:
        dropped = constant(I32, -2 if operation == Operation.InclusiveScan else -1)
        word = code.both(word, code.invert(code.binary("shl", dropped, v.lane)))
    return [code.resize(code.intrinsic("ctpop", word), scalar_type(instr.type))]


def _find(v: ThreadEmitter, instr: Instr, ballot: Value) -> list[Ref]:
    code, lowest = v.code, instr.op is ops.GROUP_BALLOT_LSB
    zeros = code.intrinsic("cttz" if lowest else "ctlz", v.one(ballot), flag=True)
    return [code.resize(code.binary("xor", zeros, 0 if lowest else _LAST), scalar_type(instr.type))]


def _shuffle(source: Callable[[ThreadEmitter, Ref], Ref]) -> Rule:
    """`source` gives the lane to read, from the operand."""

    def rule(v: ThreadEmitter, instr: Instr, value: Value, operand: Value) -> list[Ref]:
        lane = source(v, v.code.resize(v.one(operand), I32))
        return [_read(v, part, lane) for part in v.parts(value)]

    return rule


def _shuffle_xor(v: ThreadEmitter, instr: Instr, value: Value, operand: Value) -> list[Ref]:
    code = v.code
    mask = code.binary("add", code.resize(v.one(operand), I32), int(instr.op is ops.QUAD_SWAP))
    if mask.number is None:
        return [_read(v, part, code.binary("xor", v.lane, mask)) for part in v.parts(value)]
    return [_across(v, part, mask.number & _LAST) for part in v.parts(value)]


def _in_cluster(v: ThreadEmitter, size: int, index: Ref) -> Ref:
    code = v.code
    return code.binary("or", code.binary("and", v.lane, -size), code.binary("and", index, size - 1))


def _rotate(
    v: ThreadEmitter, instr: Instr, value: Value, delta: Value, cluster: Value | None = None
) -> list[Ref]:
    moved = v.code.binary("add", v.lane, v.code.resize(v.one(delta), I32))
    source = _in_cluster(v, cluster_size(cluster, SUBGROUP_SIZE), moved)
    return [_read(v, part, source) for part in v.parts(value)]


_READ_LANE: Final = _shuffle(lambda v, lane: lane)
_SCOPED: Final[dict[str, Rule]] = {
    **dict.fromkeys([op.name for op in GROUP_ARITHMETIC], _arithmetic),
    "group_elect": lambda v, i: [v.code.compare("eq", v.lane, _first_lane(v))],
    "group_all": _vote_all,
    "group_any": _vote_any,
    "group_all_equal": _all_equal,
    "group_broadcast_first": _first,
    "group_ballot": _ballot,
    "group_inverse_ballot": lambda v, i, ballot: _bit(v, ballot, v.lane),
    "group_ballot_bit": lambda v, i, ballot, index: _bit(v, ballot, v.one(index)),
    "group_ballot_count": _count,
    "group_ballot_lsb": _find,
    "group_ballot_msb": _find,
    "group_broadcast": _READ_LANE,
    "group_shuffle": _READ_LANE,
    "group_shuffle_xor": _shuffle_xor,
    "group_shuffle_up": _shuffle(lambda v, delta: v.code.binary("sub", v.lane, delta)),
    "group_shuffle_down": _shuffle(lambda v, delta: v.code.binary("add", v.lane, delta)),
    "quad_broadcast": _shuffle(lambda v, index: _in_cluster(v, _QUAD, index)),
    "quad_swap": _shuffle_xor,
    "OpGroupNonUniformRotateKHR": _rotate,
}
_UNSCOPED: Final[dict[str, Rule]] = {
    "OpGroupNonUniformQuadAllKHR": _in_quads("and"),
    "OpGroupNonUniformQuadAnyKHR": _in_quads("or"),
    "OpSubgroupBallotKHR": _ballot,
    "OpSubgroupFirstInvocationKHR": _first,
    "OpSubgroupReadInvocationKHR": _READ_LANE,
    "OpSubgroupAllKHR": _vote_all,
    "OpSubgroupAnyKHR": _vote_any,
    "OpSubgroupAllEqualKHR": _all_equal,
}


def handles(op: Op) -> bool:
    return op.name in _SCOPED or op.name in _UNSCOPED


def compute(v: ThreadEmitter, instr: Instr) -> list[Ref]:
    if instr.op.name in _UNSCOPED:
        return _UNSCOPED[instr.op.name](v, instr, *instr.operands)
    return _SCOPED[instr.op.name](v, instr, *without_scope(instr))
