"""Finds resources of different kinds on one binding, which no single descriptor can serve.

HLSL numbers each class of register from 0, so `t0`, `u0` and `b0` all become binding 0.
"""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING, Final, NamedTuple

from shadir.errors import Error
from shadir.formats.spirv.reader.words import Words
from shadir.grammar import spv
from shadir.ir import decorations
from shadir.ir.limits import compiling
from shadir.ir.types import StructType

if TYPE_CHECKING:
    from shadir.analysis.resources import Resource

# The descriptor of a combined image sampler serves all three.
_COMBINED: Final = {"sampled image", "sampler", "combined image sampler"}


class BindingCollision(NamedTuple):
    resources: list[Resource]

    @property
    def is_heap(self) -> bool:
        """Whether all are open arrays, as are the views of a heap of mutable descriptors."""
        return all(each.count is None for each in self.resources)

    def __str__(self) -> str:
        *others, last = (f"{each.kind} '{each.name}'" for each in self.resources)
        set, binding = self.resources[0].key
        return f"{', '.join(others)} and {last} share set {set}, binding {binding}"


def find_collisions(module: bytes, by_register: bool = True) -> list[BindingCollision]:
    """Those among the resources that one entry point uses.

    With `by_register`, a read-only storage buffer (`t0`) differs from a writable one (`u0`). In
    GLSL such a pair is the usual way to see one buffer as two types.
    """
    found = {}
    for group in _sharing(module):
        kinds = {(each.kind, by_register and _is_read_only(each)) for each in group}
        if len(kinds) > 1 and not {kind for kind, _ in kinds} <= _COMBINED:
            found[group[0].key] = BindingCollision(group)
    return list(found.values())


def shares_a_binding(module: bytes) -> bool:
    """Whether any resources do, other than a texture and its sampler."""
    kinds = [sorted(each.kind for each in group) for group in _sharing(module)]
    return any(each != ["sampled image", "sampler"] for each in kinds)


def _sharing(module: bytes) -> list[list[Resource]]:
    try:
        groups = _used_by_binding(module) if _repeats_a_binding(Words(module)) else []
    except Error:
        return []  # Whoever reads it next says what is wrong.
    return [group for group in groups if len(group) > 1]


def _repeats_a_binding(words: Words) -> bool:
    """It looks at the decorations alone, which spares most modules a second reading."""
    sets, bindings = {}, {}
    for at in words.starts():
        opcode = words.all[at] & 0xFFFF
        if opcode == spv.Op.Function:
            break
        if opcode == spv.Op.Decorate and words.end(at) == at + 4:
            target, decoration, number = words.all[at + 1 : at + 4]
            if decoration == spv.Decoration.DescriptorSet:
                sets[target] = number
            elif decoration == spv.Decoration.Binding:
                bindings[target] = number
    return len({(sets.get(id, 0), number) for id, number in bindings.items()}) < len(bindings)


def _used_by_binding(module: bytes) -> list[list[Resource]]:
    from shadir.analysis.interface import describe
    from shadir.formats.spirv.reader import read_spirv

    groups: dict[tuple[int, int, int], list[Resource]] = defaultdict(list)
    with compiling():
        shader = read_spirv(module)
        for index, entry in enumerate(shader.entry_points):
            for resource in describe(shader, entry).resources:
                if resource.used and resource.set >= 0:
                    groups[index, *resource.key].append(resource)
    return list(groups.values())


def _is_read_only(resource: Resource) -> bool:
    if resource.kind != "storage buffer" or not isinstance(resource.type, StructType):
        return False
    read_only = spv.Decoration.NonWritable
    return decorations.has(resource.variable.decorations, read_only) or all(
        decorations.has(member.decorations, read_only) for member in resource.type.members
    )
