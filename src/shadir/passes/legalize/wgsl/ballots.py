"""Lowering of the operations on ballots to integer arithmetic, as in NIR's `nir_lower_subgroups`.

WGSL can take a ballot, but has none of the functions that read one, nor the masks such as
`SubgroupLtMask`. All follow from the invocation's place in its subgroup, and from the size of that.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from typing import Final

from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Instr
from shadir.ir.op import Op
from shadir.ir.shader import Shader
from shadir.ir.types import U32
from shadir.ir.values import Value, Variable
from shadir.passes.manager.registry import PASSES
from shadir.passes.stages.built_ins import rewrite_built_in

_BALLOT: Final = types.vector(U32, 4)
_WORD: Final = 32
_STARTS: Final = [0, 32, 64, 96]

# A bit of a ballot.
_Bound = Callable[[Builder], Value]


@PASSES.module_pass(
    "lower-ballots",
    "Compute the subgroup masks and the functions of a ballot with integers",
    follow_up=["clean-up"],
    settles=True,
)
def lower_ballots(shader: Shader) -> bool:
    if spv.Capability.GroupNonUniformBallot not in shader.capabilities:
        return False
    changed = False
    for built_in, bounds in _MASKS.items():
        changed |= rewrite_built_in(shader, built_in, partial(_mask, *bounds))
    for instr in shader.instructions():
        if instr.op in _FUNCTIONS and _has_words(instr.operands[1:]):
            builder = Builder.before(instr)
            ballot = builder.convert(ops.BITCAST, instr.operands[1], _BALLOT)
            result = _FUNCTIONS[instr.op](builder, instr, ballot)
            if result.type.width != instr.type.width:
                result = builder.emit(ops.U2U, types.integer(instr.type.width, False), [result])
            instr.replace_with(builder.convert(ops.BITCAST, result, instr.type))
            changed = True
    return changed


def _has_words(operands: list[Value]) -> bool:
    return all(each.type.width == _WORD for each in operands)


def _lane(b: Builder) -> Value:
    return b.convert(ops.BITCAST, b.built_in("SubgroupLocalInvocationId", U32), U32)


def _next_lane(b: Builder) -> Value:
    return b.iadd(_lane(b), 1)


def _size(b: Builder) -> Value:
    return b.convert(ops.BITCAST, b.built_in("SubgroupSize", U32), U32)


def _below(b: Builder, end: Value) -> Value:
    """The ballot of the lanes before this one."""
    starts, ends = b.constant(_BALLOT, _STARTS), b.construct(*[end] * 4, type=_BALLOT)
    counts = b.isub(b.umax(ends, starts), starts)
    ones = b.constants.integer(_BALLOT, -1)
    return b.select(b.ult(counts, _WORD), b.inot(b.shl(ones, counts)), ones)


def _mask(first: _Bound | None, end: _Bound, b: Builder, variable: Variable) -> Value:
    mask = _below(b, end(b))
    if first is not None:
        mask = b.ixor(mask, _below(b, first(b)))
    return b.convert(ops.BITCAST, mask, variable.data_type)


def _bit(b: Builder, instr: Instr, ballot: Value) -> Value:
    given = instr.operands[2:]
    lane = b.convert(ops.BITCAST, given[0], U32) if given else _lane(b)
    word = b.extract_dynamic(ballot, b.umin(b.udiv(lane, _WORD), len(_STARTS) - 1))
    return b.ine(b.iand(b.ushr(word, b.umod(lane, _WORD)), 1), 0)


def _count(b: Builder, instr: Instr, ballot: Value) -> Value:
    end = _COUNTED_UP_TO[instr.literals[0]](b)
    return _across(b, ops.IADD, b.bit_count(b.iand(ballot, _below(b, end))))


def _find(b: Builder, instr: Instr, ballot: Value) -> Value:
    """A word with no bit gives -1, which loses both an unsigned minimum and a signed maximum."""
    is_lowest = instr.op is ops.GROUP_BALLOT_LSB
    places = b.alu(
        ops.FIND_LSB if is_lowest else ops.FIND_UMSB, b.iand(ballot, _below(b, _size(b)))
    )
    lanes = b.ior(places, b.constant(_BALLOT, _STARTS))
    return _across(b, ops.UMIN if is_lowest else ops.SMAX, lanes)


def _across(b: Builder, op: Op, words: Value) -> Value:
    parts: list[Value] = [b.extract(words, index) for index in range(len(_STARTS))]
    return reduce(partial(b.alu, op), parts)


_MASKS: Final[dict[int, tuple[_Bound | None, _Bound]]] = {
    spv.BuiltIn.SubgroupEqMask: (_lane, _next_lane),
    spv.BuiltIn.SubgroupGeMask: (_lane, _size),
    spv.BuiltIn.SubgroupGtMask: (_next_lane, _size),
    spv.BuiltIn.SubgroupLeMask: (None, _next_lane),
    spv.BuiltIn.SubgroupLtMask: (None, _lane),
}
_COUNTED_UP_TO: Final[dict[int, _Bound]] = {
    spv.GroupOperation.Reduce: _size,
    spv.GroupOperation.InclusiveScan: _next_lane,
    spv.GroupOperation.ExclusiveScan: _lane,
}
_FUNCTIONS: Final[dict[Op, Callable[[Builder, Instr, Value], Value]]] = {
    **dict.fromkeys(ops.named("group_ballot_bit group_inverse_ballot"), _bit),
    **dict.fromkeys(ops.named("group_ballot_lsb group_ballot_msb"), _find),
    ops.GROUP_BALLOT_COUNT: _count,
}
