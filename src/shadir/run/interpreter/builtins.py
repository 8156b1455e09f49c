"""The built-in inputs that follow from where an invocation stands."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Final

import numpy as np

from shadir.analysis.interface import Interface
from shadir.grammar import spv
from shadir.ir import ops
from shadir.run.inputs import Array
from shadir.run.interpreter.machine import Machine

BuiltIn = spv.BuiltIn
BALLOT_BITS: Final = 128


def to_ballot(bits: Array) -> Array:
    """Four words for each row of up to 128 booleans, as columns."""
    padded = np.zeros((len(bits), BALLOT_BITS), bool)
    padded[:, : bits.shape[1]] = bits
    return np.packbits(padded, 1, bitorder="little").view(np.uint32).T


def _subgroup_mask(compare: np.ufunc) -> Callable[[Machine], Array]:
    return lambda m: to_ballot(compare(np.arange(m.inputs.subgroup_size), m.subgroups[1][:, None]))


def _column(numbers: tuple[int, ...]) -> Array:
    return np.array(numbers)[:, None]


def _global_size(machine: Machine) -> Any:
    return _column(machine.inputs.groups) * _column(machine.interface.local_size)


def _place_in_grid(machine: Machine) -> Any:
    return machine.group_id * _column(machine.interface.local_size) + machine.local_id


def _global_id(machine: Machine) -> Any:
    offset, place = machine.inputs.stage.get("GlobalOffset"), _place_in_grid(machine)
    return place if offset is None else place.astype(np.uint64) + offset[0, :, None]


def _global_index(machine: Machine) -> Any:
    return np.ravel_multi_index(_place_in_grid(machine), _global_size(machine)[:, 0], order="F")


# Each gives what broadcasts to (scalars, lanes).
DERIVED: Final[dict[int, Callable[[Machine], Any]]] = {
    BuiltIn.NumWorkgroups: lambda m: _column(m.inputs.groups),
    BuiltIn.WorkgroupSize: lambda m: _column(m.interface.local_size),
    BuiltIn.WorkgroupId: lambda m: m.group_id,
    BuiltIn.LocalInvocationId: lambda m: m.local_id,
    BuiltIn.GlobalInvocationId: _global_id,
    BuiltIn.GlobalSize: _global_size,
    BuiltIn.GlobalOffset: lambda m: 0,
    BuiltIn.GlobalLinearId: _global_index,
    BuiltIn.WorkDim: lambda m: 3,
    BuiltIn.EnqueuedWorkgroupSize: lambda m: _column(m.interface.local_size),
    BuiltIn.LocalInvocationIndex: lambda m: m.local,
    BuiltIn.InvocationId: lambda m: m.local,
    BuiltIn.HelperInvocation: lambda m: m.helper,
    BuiltIn.SubgroupSize: lambda m: m.inputs.subgroup_size,
    BuiltIn.NumSubgroups: lambda m: -(-m.group_size // m.inputs.subgroup_size),
    BuiltIn.NumEnqueuedSubgroups: lambda m: -(-m.group_size // m.inputs.subgroup_size),
    BuiltIn.SubgroupMaxSize: lambda m: m.inputs.subgroup_size,
    BuiltIn.SubgroupId: lambda m: m.local // m.inputs.subgroup_size,
    BuiltIn.SubgroupLocalInvocationId: lambda m: m.subgroups[1],
    BuiltIn.SubgroupEqMask: _subgroup_mask(np.equal),
    BuiltIn.SubgroupGeMask: _subgroup_mask(np.greater_equal),
    BuiltIn.SubgroupGtMask: _subgroup_mask(np.greater),
    BuiltIn.SubgroupLeMask: _subgroup_mask(np.less_equal),
    BuiltIn.SubgroupLtMask: _subgroup_mask(np.less),
}

# What a built-in input holds if the host gives nothing for it. Any other holds zero.
DEFAULTS: Final[dict[int, Callable[[Machine], Any]]] = {
    **DERIVED,
    BuiltIn.VertexIndex: lambda m: m.items.start + m.group,
    BuiltIn.FrontFacing: lambda m: True,
    BuiltIn.SampleMask: lambda m: 1,
    BuiltIn.SamplePosition: lambda m: 0.5,
}


def reads_helper_status(interface: Interface) -> bool:
    """Whether a shader asks if it is a helper invocation, in either way."""
    port = interface.inputs.get("HelperInvocation")
    if port is not None and port.used:
        return True
    return any(instr.op is ops.IS_HELPER for instr in interface.instructions())
