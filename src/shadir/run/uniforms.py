"""Uniforms by name: a path of members and elements, which may begin with the name of the block."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from shadir.analysis.interface import Interface
from shadir.analysis.resources import Resource, member_name
from shadir.errors import UsageError
from shadir.ir import ops
from shadir.ir.types import StructType
from shadir.run.blocks import PartialMembers


def member_names(resource: Resource) -> list[str]:
    type = resource.type
    return (
        [member_name(type, n) for n in range(type.length)] if isinstance(type, StructType) else []
    )


def _steps(path: str) -> list[str]:
    return re.sub(r"\[(\d+)\]", r".\1", path).split(".")


def find_uniform(interface: Interface, name: str) -> tuple[Resource, list[str]]:
    """Its block, and the path in that."""
    found = [
        (each, path)
        for each in interface.resources
        for prefix in dict.fromkeys(["", f"{each.name}.", f"{each.type.name}."])
        if name.startswith(prefix)
        and (path := _steps(name.removeprefix(prefix)))[0] in member_names(each)
    ]
    if len(found) != 1:
        known = ", ".join(
            f"{r.name}.{member}" for r in interface.resources for member in member_names(r)
        )
        raise UsageError(f"no single uniform is named '{name}'; the shader has: {known or 'none'}")
    return found[0]


def nest_uniforms(
    interface: Interface, given: Iterable[tuple[str, Any]]
) -> dict[Resource, PartialMembers]:
    """Sort values into the members of their blocks."""
    blocks: dict[Resource, PartialMembers] = {}
    for name, value in given:
        resource, path = find_uniform(interface, name)
        members = blocks.setdefault(resource, PartialMembers())
        for step in path[:-1]:
            members = members.setdefault(step, PartialMembers())
            if not isinstance(members, PartialMembers):
                raise UsageError(f"'{name}' is part of a uniform that is already given")
        if path[-1] in members:
            raise UsageError(f"'{name}' is given twice, whole or in part")
        members[path[-1]] = value
    return blocks


def split_uniforms(
    interface: Interface, given: Mapping[Any, object]
) -> tuple[dict[Any, object], dict[Resource, PartialMembers]]:
    """The keys that stand for resources, and the blocks that the other names are members of."""
    whole = {name for each in interface.resources for name in (each.name, each.type.name)}
    loose = {k: v for k, v in given.items() if isinstance(k, str) and k not in whole}
    return {k: v for k, v in given.items() if k not in loose}, nest_uniforms(
        interface, loose.items()
    )


def used_members(resource: Resource) -> list[str]:
    names = member_names(resource)
    users = [user for deref in resource.variable.users() for user in deref.users()]
    if any(user.op is not ops.DEREF_MEMBER for user in users):
        return names
    return [names[index] for index in sorted({user.literals[0] for user in users})]
