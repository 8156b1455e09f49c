"""What every engine requires of an entry point before it runs it."""

from __future__ import annotations

from math import prod
from typing import Final

from shadir.analysis.interface import Interface
from shadir.errors import UsageError
from shadir.grammar import spv

Mode = spv.StorageClass

SUBGROUP_SIZES: Final = (1, 2, 4, 8, 16, 32, 64, 128)
MAX_GROUP_SIZE: Final = 1 << 16


def unbindable(interface: Interface) -> str:
    """Why a host cannot give an entry point all that it uses, if so."""
    if interface.entry.function.params:
        return "the parameters of an entry point that is no kernel cannot be bound"
    for variable in interface.variables:
        if variable.mode == Mode.AtomicCounter and variable.use_count:
            return "atomic counters cannot be bound; the pass lower-atomics makes buffers of them"
    for resource in () if interface.entry.function.shader.is_kernel else interface.resources:
        if resource.used and resource.variable.mode == Mode.UniformConstant and resource.type.plain:
            return f"the uniform '{resource.name}' is in no block, so it cannot be bound"
    return ""


def check_subgroup_size(size: int) -> None:
    if size not in SUBGROUP_SIZES:
        raise UsageError(f"a subgroup size is a power of two up to 128, not {size!r}")


def check_sizes(interface: Interface, subgroup_size: int) -> None:
    check_subgroup_size(subgroup_size)
    if not 0 < prod(interface.local_size) <= MAX_GROUP_SIZE:
        size = interface.local_size
        raise UsageError(f"a workgroup has 1 to {MAX_GROUP_SIZE} invocations, not {size}")
