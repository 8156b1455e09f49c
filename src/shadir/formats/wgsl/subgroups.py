"""Subgroup and quad operations, which need WebGPU's feature `subgroups`."""

from __future__ import annotations

from typing import Final

from shadir.formats.wgsl.arithmetic import spellings
from shadir.formats.wgsl.context import Context, Printer
from shadir.formats.wgsl.refusal import NotExpressible
from shadir.formats.wgsl.syntax import Snippet, binary, call
from shadir.grammar import name_of, spv
from shadir.ir import ops, types
from shadir.ir.op import Op
from shadir.ir.values import Constant, Value

_VOTES: Final = spellings("group_elect:Elect group_all:All group_any:Any group_ballot:Ballot")
_MOVES: Final = spellings("""
    group_broadcast:subgroupBroadcast group_broadcast_first:subgroupBroadcastFirst
    group_shuffle:subgroupShuffle group_shuffle_xor:subgroupShuffleXor
    group_shuffle_up:subgroupShuffleUp group_shuffle_down:subgroupShuffleDown
    quad_broadcast:quadBroadcast quad_swap:quadSwap""")
_REDUCTIONS: Final = spellings("""
    group_iadd:Add group_fadd:Add group_imul:Mul group_fmul:Mul group_smin:Min group_umin:Min
    group_fmin:Min group_smax:Max group_umax:Max group_fmax:Max group_iand:And group_ior:Or
    group_ixor:Xor group_and:And group_or:Or group_xor:Xor""")
_READ_AS: Final = {
    ops.GROUP_SMIN: types.I32,
    ops.GROUP_SMAX: types.I32,
    ops.GROUP_UMIN: types.U32,
    ops.GROUP_UMAX: types.U32,
}
_SCANS: Final = {
    spv.GroupOperation.InclusiveScan: "Inclusive",
    spv.GroupOperation.ExclusiveScan: "Exclusive",
}
_DIRECTIONS: Final = ("X", "Y", "Diagonal")


def _enable(context: Context, instr: Value) -> None:
    scope = instr.operands[0]
    if not isinstance(scope, Constant) or scope.bits != spv.Scope.Subgroup:
        raise NotExpressible("group operation on anything but a subgroup")
    context.enabled.add("subgroups")


def _on_numbers(context: Context, instr: Value, name: str, others: list[Snippet]) -> Snippet:
    """Booleans travel as integers."""
    _enable(context, instr)
    type = instr.type
    scalar = types.U32 if type.scalar is types.BOOL else _READ_AS.get(instr.op, type.scalar)
    result = call(name, [context.as_scalars(instr.operands[1], scalar), *others])
    return context.converted(result, types.vector(scalar, type.components), type)


def _vote(context: Context, instr: Value) -> Snippet:
    _enable(context, instr)
    return call(f"subgroup{_VOTES[instr.op]}", context.expressions(instr.operands[1:]))


def _move(context: Context, instr: Value) -> Snippet:
    op, name, lanes = instr.op, _MOVES[instr.op], instr.operands[2:]
    if op is ops.GROUP_BROADCAST and not isinstance(lanes[0], Constant):
        name = _MOVES[ops.GROUP_SHUFFLE]
    elif op is ops.QUAD_SWAP or op is ops.QUAD_BROADCAST:
        lane = lanes[0]
        if not isinstance(lane, Constant) or lane.bits > 2 + (op is ops.QUAD_BROADCAST):
            raise NotExpressible("quad operation but on a constant lane of the quad")
        if op is ops.QUAD_SWAP:
            name, lanes = name + _DIRECTIONS[lane.bits], []
    return _on_numbers(context, instr, name, [context.as_scalars(x, types.U32) for x in lanes])


def _reduction(context: Context, instr: Value) -> Snippet:
    name, operation = _REDUCTIONS[instr.op], instr.literals[0]
    is_scan = operation in _SCANS and name in ("Add", "Mul")
    if operation != spv.GroupOperation.Reduce and not is_scan:
        raise NotExpressible(f"{name_of(spv.GroupOperation, operation)} of subgroup{name}")
    return _on_numbers(context, instr, f"subgroup{_SCANS.get(operation, '')}{name}", [])


def _all_equal(context: Context, instr: Value) -> Snippet:
    _enable(context, instr)
    value = instr.operands[1]
    own = context.as_scalars(
        value, types.U32 if value.type.scalar is types.BOOL else value.type.scalar
    )
    equal = binary(own, "==", call("subgroupBroadcastFirst", [own]))
    return call("subgroupAll", [equal if value.type.components == 1 else call("all", [equal])])


PRINTERS: Final[dict[Op, Printer]] = {
    **dict.fromkeys(_VOTES, _vote),
    **dict.fromkeys(_MOVES, _move),
    **dict.fromkeys(_REDUCTIONS, _reduction),
    ops.GROUP_ALL_EQUAL: _all_equal,
}
