"""Subgroup operations. A subgroup is one vector."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from shadir.codegen.cpu import reductions
from shadir.codegen.cpu.values import VectorEmitter
from shadir.codegen.llvm.combining import GROUP_ARITHMETIC, cluster_size, without_scope
from shadir.codegen.llvm.function import Ref, constant, constant_vector
from shadir.codegen.llvm.operations import TRUE
from shadir.codegen.llvm.types import I1, I32, scalar_type
from shadir.errors import UnsupportedError
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.instructions import Instr
from shadir.ir.op import Op
from shadir.ir.values import Value

Operation = spv.GroupOperation
# From an instruction and its operands, the scope aside.
Rule = Callable[..., list[Ref]]

_WORD: Final = 32
_WORDS: Final = 4


def _arithmetic(
    v: VectorEmitter, instr: Instr, value: Value, cluster: Value | None = None
) -> list[Ref]:
    code, name, operation = v.code, GROUP_ARITHMETIC[instr.op], instr.literals[0]
    if operation > Operation.ClusteredReduce:
        raise UnsupportedError("partitioned subgroup operations")
    parts = [reductions.masked(code, name, part, v.mask) for part in v.parts(value)]
    if operation == Operation.Reduce:
        return [reductions.reduce(code, name, part) for part in parts]
    if operation == Operation.ClusteredReduce:
        return [
            reductions.in_clusters(code, name, part, cluster_size(cluster, code.lanes))
            for part in parts
        ]
    inclusive = operation == Operation.InclusiveScan
    return [reductions.scan(code, name, part, inclusive) for part in parts]


def _all(v: VectorEmitter, vote: Ref) -> Ref:
    return v.code.invert(v.code.any(v.code.both(v.mask, v.code.invert(vote))))


def _first(v: VectorEmitter, instr: Instr, value: Value) -> list[Ref]:
    return [v.code.element(part, v.code.first_lane(v.mask)) for part in v.parts(value)]


def _all_equal(v: VectorEmitter, instr: Instr, value: Value) -> list[Ref]:
    equal = TRUE
    for part, first in zip(v.parts(value), _first(v, instr, value), strict=True):
        equal = v.code.both(
            equal, v.code.compare("oeq" if part.type.is_float else "eq", part, first)
        )
    return [_all(v, equal)]


def _in_quads(name: str) -> Rule:
    def vote(v: VectorEmitter, instr: Instr, value: Value) -> list[Ref]:
        lanes = reductions.masked(v.code, name, v.one(value), v.mask)
        return [reductions.in_clusters(v.code, name, lanes, 4)]

    return vote


def _ballot(v: VectorEmitter, instr: Instr, vote: Value) -> list[Ref]:
    code = v.code
    bits = code.bits(code.both(v.mask, v.one(vote)))
    starts = range(0, code.lanes, _WORD)
    words = [code.resize(code.binary("lshr", bits, start), I32) for start in starts]
    return words + [constant(I32, 0)] * (_WORDS - len(words))


def _words(v: VectorEmitter, ballot: Value, end: Callable[[int], int]) -> list[Ref]:
    """Those that have lanes, with each lane keeping only the bits below its `end`."""
    code, words = v.code, []
    for start, word in zip(range(0, code.lanes, _WORD), v.parts(ballot), strict=False):
        kept = [(1 << min(max(end(lane) - start, 0), _WORD)) - 1 for lane in range(code.lanes)]
        words.append(
            code.binary("and", word, kept[0] if len(set(kept)) == 1 else constant_vector(I32, kept))
        )
    return words


def _bit(v: VectorEmitter, ballot: Value, index: Ref) -> list[Ref]:
    code, words = v.code, v.parts(ballot)
    index, word = code.resize(index, I32), words[0]
    for start, later in zip(range(_WORD, code.lanes, _WORD), words[1:], strict=False):
        word = code.select(code.compare("uge", index, start), later, word)
    return [code.resize(code.binary("lshr", word, code.binary("and", index, _WORD - 1)), I1)]


def _count(v: VectorEmitter, instr: Instr, ballot: Value) -> list[Ref]:
    code, operation, count = v.code, instr.literals[0], constant(I32, 0)
    own = operation == Operation.InclusiveScan
    for word in _words(
        v, ballot, lambda n: code.lanes if operation == Operation.Reduce else n + own
    ):
        count = code.binary("add", count, code.intrinsic("ctpop", word))
    return [code.resize(count, scalar_type(instr.type))]


def _find(v: VectorEmitter, instr: Instr, ballot: Value) -> list[Ref]:
    code, lowest, found = v.code, instr.op is ops.GROUP_BALLOT_LSB, constant(I32, 0)
    words = list(enumerate(_words(v, ballot, lambda lane: code.lanes)))
    for index, word in reversed(words) if lowest else words:
        zeros = code.intrinsic("cttz" if lowest else "ctlz", word, flag=True)
        place = code.binary(
            "add", code.binary("xor", zeros, 0 if lowest else _WORD - 1), index * _WORD
        )
        found = code.select(code.compare("ne", word, 0), place, found)
    return [code.resize(found, scalar_type(instr.type))]


def _read(v: VectorEmitter, part: Ref, sources: Ref) -> Ref:
    code = v.code
    sources = code.binary("and", sources, code.lanes - 1)
    if not sources.type.length or not part.type.length:
        return code.element(part, sources)
    if sources.each is not None:
        return code.shuffle(part, part, sources.each)
    # LLVM knows this row of inserts for one permutation, where the machine has such a thing.
    picked = [code.element(part, code.element(sources, lane)) for lane in range(code.lanes)]
    return code.from_lanes(part.type, picked)


def _shuffle(*steps: tuple[str, int | None]) -> Rule:
    """A lane's source is its own number, put through operations with constants or the operand."""

    def rule(v: VectorEmitter, instr: Instr, value: Value, operand: Value) -> list[Ref]:
        given, sources = v.code.resize(v.one(operand), I32), v.code.numbered()
        if instr.op is ops.QUAD_SWAP:
            given = v.code.binary("add", given, 1)
        for name, number in steps:
            sources = v.code.binary(name, sources, given if number is None else number)
        return [_read(v, part, sources if steps else given) for part in v.parts(value)]

    return rule


def _rotate(
    v: VectorEmitter, instr: Instr, value: Value, delta: Value, cluster: Value | None = None
) -> list[Ref]:
    code, size = v.code, cluster_size(cluster, v.code.lanes)
    moved = code.binary("add", code.numbered(), code.resize(v.one(delta), I32))
    start = code.binary("and", code.numbered(), -size)
    sources = code.binary("or", start, code.binary("and", moved, size - 1))
    return [_read(v, part, sources) for part in v.parts(value)]


def _vote_any(v: VectorEmitter, instr: Instr, vote: Value) -> list[Ref]:
    return [v.code.any(v.code.both(v.mask, v.one(vote)))]


def _vote_all(v: VectorEmitter, instr: Instr, vote: Value) -> list[Ref]:
    return [_all(v, v.one(vote))]


_SCOPED: Final[dict[str, Rule]] = {
    **dict.fromkeys([op.name for op in GROUP_ARITHMETIC], _arithmetic),
    "group_elect": lambda v, i: [
        v.code.compare("eq", v.code.numbered(), v.code.first_lane(v.mask))
    ],
    "group_all": _vote_all,
    "group_any": _vote_any,
    "group_all_equal": _all_equal,
    "group_broadcast_first": _first,
    "group_ballot": _ballot,
    "group_inverse_ballot": lambda v, i, ballot: _bit(v, ballot, v.code.numbered()),
    "group_ballot_bit": lambda v, i, ballot, index: _bit(v, ballot, v.one(index)),
    "group_ballot_count": _count,
    "group_ballot_lsb": _find,
    "group_ballot_msb": _find,
    "group_broadcast": _shuffle(),
    "group_shuffle": _shuffle(),
    "group_shuffle_xor": _shuffle(("xor", None)),
    "group_shuffle_up": _shuffle(("sub", None)),
    "group_shuffle_down": _shuffle(("add", None)),
    "quad_broadcast": _shuffle(("and", ~3), ("or", None)),
    "quad_swap": _shuffle(("xor", None)),
    "OpGroupNonUniformRotateKHR": _rotate,
}
_UNSCOPED: Final[dict[str, Rule]] = {
    "OpGroupNonUniformQuadAllKHR": _in_quads("and"),
    "OpGroupNonUniformQuadAnyKHR": _in_quads("or"),
    "OpSubgroupBallotKHR": _ballot,
    "OpSubgroupFirstInvocationKHR": _first,
    "OpSubgroupReadInvocationKHR": _shuffle(),
    "OpSubgroupAllKHR": _vote_all,
    "OpSubgroupAnyKHR": _vote_any,
    "OpSubgroupAllEqualKHR": _all_equal,
}


def handles(op: Op) -> bool:
    return op.name in _SCOPED or op.name in _UNSCOPED


def compute(v: VectorEmitter, instr: Instr) -> list[Ref]:
    if instr.op.name in _SCOPED:
        return _SCOPED[instr.op.name](v, instr, *without_scope(instr))
    return _UNSCOPED[instr.op.name](v, instr, *instr.operands)
