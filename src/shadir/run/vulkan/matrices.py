"""The shapes of cooperative matrix that a device has."""

from __future__ import annotations

from typing import Any, Final

import vulkan as vk

from shadir.analysis.interface import Interface
from shadir.errors import UnsupportedError, UsageError
from shadir.grammar import name_of, spv
from shadir.ir.types import OpaqueType, Type
from shadir.run.vulkan.adapter import Adapter

_EXTENSION: Final = "VK_KHR_cooperative_matrix"
_FLEXIBLE: Final = ("VK_NV_cooperative_matrix2", "cooperativeMatrixFlexibleDimensions")
# By `VkComponentTypeKHR`. The sign of an integer is given by the instruction that uses it.
_COMPONENTS: Final = dict(enumerate(["f16", "f32", "f64", *["i8", "i16", "i32", "i64"] * 2]))
_USES: Final = ("A", "B", "accumulator")

# Its component, scope, rows, columns and use.
Shape = tuple[str | None, int, int, int, int]


def check_matrices(
    adapter: Adapter, extensions: frozenset[str], interface: Interface, subgroup_size: int | None
) -> None:
    if _EXTENSION not in extensions or (
        _FLEXIBLE[0] in extensions and adapter.supports(*_FLEXIBLE)
    ):
        return
    offered, lanes = _offered(adapter), subgroup_size or adapter.limits["subgroupSize"]
    for type in dict.fromkeys(instr.type for instr in interface.instructions()):
        if isinstance(type, OpaqueType) and type.opcode == spv.Op.TypeCooperativeMatrixKHR:
            component = _name(type.operands[0].type)
            scope, rows, columns, use = map(interface.constants.integer, type.operands[1:])
            if (component, scope, rows, columns, use) not in offered:
                raise UnsupportedError(
                    f"this device has no {rows}x{columns} cooperative matrix of "
                    f"{component or 'such numbers'} for use {_USES[use]} "
                    f"in scope {name_of(spv.Scope, scope)}"
                )
            if scope == spv.Scope.Subgroup and interface.local_size[0] % lanes:
                raise UsageError(
                    f"cooperative matrices need whole subgroups of {lanes} along x, "
                    f"not {interface.local_size[0]} invocations"
                )


def _name(component: Type) -> str | None:
    """None for a type that shadir does not model, such as bfloat16."""
    return repr(component).replace("u", "i") if component.scalar_kind else None


def _offered(adapter: Adapter) -> set[Shape]:
    query: Any = vk.vkGetInstanceProcAddr(
        adapter.instance, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"
    )
    shapes = set()
    for each in query(adapter.physical):
        m, n, k = each.MSize, each.NSize, each.KSize
        parts = [(each.AType, m, k, 0), (each.BType, k, n, 1), (each.CType, m, n, 2)]
        for component, rows, columns, use in (*parts, (each.ResultType, m, n, 2)):
            shapes.add((_COMPONENTS.get(component), each.scope, rows, columns, use))
    return shapes
