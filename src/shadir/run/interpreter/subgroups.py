"""Handlers of subgroup operations."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Final

import numpy as np

from shadir.errors import UnsupportedError
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.op import Op
from shadir.ir.values import Constant, Value
from shadir.run.inputs import Array
from shadir.run.interpreter.addresses import AddressSpace
from shadir.run.interpreter.builtins import to_ballot
from shadir.run.interpreter.lanes import (
    DType,
    Handler,
    Lanes,
    always,
    any_along,
    signed,
    undef_lanes,
    with_undef,
)
from shadir.run.interpreter.machine import Machine, MachineFactories, MachineFactory

Operation = spv.GroupOperation


def _table(machine: Machine, data: Array, absent: Any) -> Array:
    """Rearrange (rows, lanes) as (rows, subgroups, places), filling in for inactive lanes."""
    subgroup, place = machine.subgroups
    shape = len(data), subgroup[-1] + 1, machine.inputs.subgroup_size
    table = np.full(shape, absent, data.dtype)
    table[:, subgroup, place] = np.where(machine.mask, data, np.array(absent, data.dtype))
    return table


def _reduce(
    machine: Machine,
    value: Lanes,
    ufunc: np.ufunc,
    identity: Any,
    operation: int = Operation.Reduce,
    cluster: int = 0,
) -> Lanes:
    (subgroup, place), size = machine.subgroups, machine.inputs.subgroup_size
    cluster = min(cluster or size, size)
    if operation in (Operation.Reduce, Operation.ClusteredReduce):
        place = place | cluster - 1

    def scan(data: Array, ufunc: np.ufunc, identity: Any) -> Any:
        table = _table(machine, data, identity)
        if operation == Operation.ExclusiveScan:
            table = np.roll(table, 1, -1)
            table[..., 0] = identity
        running = ufunc.accumulate(table.reshape(*table.shape[:2], -1, cluster), -1, data.dtype)
        return running.reshape(table.shape)[:, subgroup, place]

    undef = None if value.undef is None else scan(value.undef, np.logical_or, False)
    return with_undef(scan(value.data, ufunc, identity), undef)


def _largest(dtype: DType) -> Any:
    return np.inf if dtype.kind == "f" else True if dtype.kind == "b" else np.iinfo(dtype).max


def _smallest(dtype: DType) -> Any:
    return -np.inf if dtype.kind == "f" else np.iinfo(dtype).min


_ARITHMETIC: Final[dict[Op, tuple[np.ufunc, Callable[[DType], Any]]]] = {
    **dict.fromkeys([ops.GROUP_IADD, ops.GROUP_FADD], (np.add, lambda dtype: 0)),
    **dict.fromkeys([ops.GROUP_IMUL, ops.GROUP_FMUL], (np.multiply, lambda dtype: 1)),
    **dict.fromkeys([ops.GROUP_SMIN, ops.GROUP_UMIN, ops.GROUP_FMIN], (np.fmin, _largest)),
    **dict.fromkeys([ops.GROUP_SMAX, ops.GROUP_UMAX, ops.GROUP_FMAX], (np.fmax, _smallest)),
    **dict.fromkeys([ops.GROUP_IAND, ops.GROUP_AND], (np.bitwise_and, _largest)),
    **dict.fromkeys([ops.GROUP_IOR, ops.GROUP_OR], (np.bitwise_or, lambda dtype: 0)),
    **dict.fromkeys([ops.GROUP_IXOR, ops.GROUP_XOR], (np.bitwise_xor, lambda dtype: 0)),
}


def _arithmetic(instr: Value, space: AddressSpace) -> Handler:
    (ufunc, identity), operation = _ARITHMETIC[instr.op], instr.literals[0]
    if operation > Operation.ClusteredReduce:
        raise UnsupportedError("partitioned subgroup operations")
    view = signed if instr.op in (ops.GROUP_SMIN, ops.GROUP_SMAX) else np.asarray

    def handler(machine: Machine, scope: Lanes, value: Lanes, *cluster: Lanes) -> Lanes:
        given, size = Lanes(view(value.data), value.undef), cluster[0].data.item() if cluster else 0
        result = _reduce(machine, given, ufunc, identity(given.data.dtype), operation, size)
        return result.bitcast(value.data.dtype)

    return handler


def _read(machine: Machine, value: Lanes, places: Array, *depends_on: Lanes) -> Lanes:
    """The value in the lane at a place of the same subgroup, which must be active."""
    subgroup, place = machine.subgroups
    wanted = machine.lane - place + places.ravel()
    sources = np.clip(wanted, 0, machine.count - 1)
    absent = (sources != wanted) | (subgroup[sources] != subgroup) | ~machine.mask[sources]
    return value.across(sources).add_undef(absent, undef_lanes(depends_on))


def _first_place(machine: Machine) -> Array:
    active = _table(machine, machine.mask[None], False)[0]
    first: Array = active.argmax(1)[machine.subgroups[0]]
    return first


def _broadcast_first(machine: Machine, value: Lanes) -> Lanes:
    return _read(machine, value, _first_place(machine))


def _all(machine: Machine, value: Lanes, cluster: int = 0) -> Lanes:
    return _reduce(machine, value, np.logical_and, True, cluster=cluster)


def _any(machine: Machine, value: Lanes, cluster: int = 0) -> Lanes:
    return _reduce(machine, value, np.logical_or, False, cluster=cluster)


def _all_equal(machine: Machine, value: Lanes) -> Lanes:
    equal = (value.data == _broadcast_first(machine, value).data).all(0, keepdims=True)
    return _all(machine, with_undef(equal, undef_lanes([value])))


def _ballot(machine: Machine, vote: Lanes) -> Lanes:
    words = to_ballot(_table(machine, vote.data, False)[0])[:, machine.subgroups[0]]
    return with_undef(words, _any(machine, vote).undef)


def _bits(machine: Machine, ballot: Lanes) -> Array:
    """A ballot's bits as (lanes, places)."""
    words = np.ascontiguousarray(ballot.spread(machine.count).data.T)
    bits = np.unpackbits(words.view(np.uint8), 1, bitorder="little")
    return bits[:, : machine.inputs.subgroup_size].astype(bool)


def _ballot_bit(machine: Machine, ballot: Lanes, index: Lanes) -> Lanes:
    place, size = index.indices(), machine.inputs.subgroup_size
    bit = _bits(machine, ballot)[machine.lane, place % size]
    return with_undef(bit, place < 0, place >= size, undef_lanes([ballot, index]))


def _ballot_count(instr: Value, space: AddressSpace) -> Handler:
    operation = instr.literals[0]

    def handler(machine: Machine, scope: Lanes, ballot: Lanes) -> Lanes:
        bits = _bits(machine, ballot)
        if operation != Operation.Reduce:
            end = machine.subgroups[1] + (operation == Operation.InclusiveScan)
            bits = bits & (np.arange(bits.shape[1]) < end[:, None])
        count = bits.sum(1).astype(f"u{instr.type.width // 8}")[None]
        return with_undef(count, undef_lanes([ballot]))

    return handler


def _ballot_find(instr: Value, space: AddressSpace) -> Handler:
    def handler(machine: Machine, scope: Lanes, ballot: Lanes) -> Lanes:
        bits = _bits(machine, ballot)
        lowest = instr.op is ops.GROUP_BALLOT_LSB
        found = bits.argmax(1) if lowest else bits.shape[1] - 1 - bits[:, ::-1].argmax(1)
        data = found.astype(f"u{instr.type.width // 8}")[None]
        return with_undef(data, ~any_along(bits, 1), undef_lanes([ballot]))

    return handler


def _shuffle(source: Callable[[Array, Array], Any]) -> Handler:
    """`source` maps a lane's place and its operand to the place that it reads."""
    return lambda m, value, n: _read(m, value, source(m.subgroups[1], n.indices()), n)


def _rotate(machine: Machine, value: Lanes, delta: Lanes, *cluster: Lanes) -> Lanes:
    size = cluster[0].data.item() if cluster else machine.inputs.subgroup_size
    place = machine.subgroups[1]
    return _read(machine, value, place & -size | place + delta.indices() & size - 1, delta)


def _scoped(handler: Handler) -> MachineFactory:
    return always(lambda machine, scope, *operands: handler(machine, *operands))


def _check_scope(instr: Value) -> None:
    """Those of the older extensions, and the votes of a quad, name no scope."""
    if not instr.op.name.startswith(("OpSubgroup", "OpGroupNonUniformQuad")):
        scope = instr.operands[0]
        if isinstance(scope, Constant) and scope.bits != spv.Scope.Subgroup:
            raise UnsupportedError("group operations whose scope is not the subgroup")


def _unless_stopped(factory: MachineFactory) -> MachineFactory:
    """A lane that was stopped might have taken part, so no result in its subgroup is known."""

    def build(instr: Value, space: AddressSpace) -> Handler:
        _check_scope(instr)
        operation = factory(instr, space)

        def handler(machine: Machine, *operands: Lanes) -> Lanes:
            result: Lanes = operation(machine, *operands)
            if machine.stopped is None:
                return result
            subgroup = machine.subgroups[0]
            return result.add_undef(np.isin(subgroup, subgroup[machine.stopped])[None])

        return handler

    return build


_READ_LANE: Final = _shuffle(lambda place, n: n)

_OPERATIONS: Final[MachineFactories] = {
    **dict.fromkeys(_ARITHMETIC, _arithmetic),
    ops.GROUP_ELECT: _scoped(lambda m: Lanes((_first_place(m) == m.subgroups[1])[None])),
    ops.GROUP_ALL: _scoped(_all),
    ops.GROUP_ANY: _scoped(_any),
    ops.GROUP_ALL_EQUAL: _scoped(_all_equal),
    ops.GROUP_BROADCAST_FIRST: _scoped(_broadcast_first),
    ops.GROUP_BALLOT: _scoped(_ballot),
    ops.GROUP_INVERSE_BALLOT: _scoped(lambda m, b: _ballot_bit(m, b, Lanes(m.subgroups[1][None]))),
    ops.GROUP_BALLOT_BIT: _scoped(_ballot_bit),
    ops.GROUP_BALLOT_COUNT: _ballot_count,
    **dict.fromkeys([ops.GROUP_BALLOT_LSB, ops.GROUP_BALLOT_MSB], _ballot_find),
    **dict.fromkeys([ops.GROUP_BROADCAST, ops.GROUP_SHUFFLE], _scoped(_READ_LANE)),
    ops.GROUP_SHUFFLE_XOR: _scoped(_shuffle(np.bitwise_xor)),
    ops.GROUP_SHUFFLE_UP: _scoped(_shuffle(np.subtract)),
    ops.GROUP_SHUFFLE_DOWN: _scoped(_shuffle(np.add)),
    ops.QUAD_BROADCAST: _scoped(_shuffle(lambda place, n: np.where(n < 4, place & ~3 | n, -1))),
    ops.QUAD_SWAP: _scoped(_shuffle(lambda place, direction: place ^ direction + 1)),
    spv.Op.GroupNonUniformRotateKHR: _scoped(_rotate),
    spv.Op.GroupNonUniformQuadAllKHR: always(lambda m, vote: _all(m, vote, cluster=4)),
    spv.Op.GroupNonUniformQuadAnyKHR: always(lambda m, vote: _any(m, vote, cluster=4)),
    spv.Op.SubgroupBallotKHR: always(_ballot),
    spv.Op.SubgroupFirstInvocationKHR: always(_broadcast_first),
    spv.Op.SubgroupReadInvocationKHR: always(_READ_LANE),
    spv.Op.SubgroupAllKHR: always(_all),
    spv.Op.SubgroupAnyKHR: always(_any),
    spv.Op.SubgroupAllEqualKHR: always(_all_equal),
}
FACTORIES: Final = {key: _unless_stopped(factory) for key, factory in _OPERATIONS.items()}
