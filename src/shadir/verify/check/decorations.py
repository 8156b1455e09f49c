"""Finds a dropped `NonUniform`, memory qualifier or float control, which no run can show.

Counting decorations would raise a false alarm whenever dead or duplicate code is removed. Instead,
each *site* in B that could be decorated is matched with the sites of A that it may derive from:
those on the same resource that depend on at least the same inputs. If all of those are decorated,
it must be too.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

from shadir.analysis.interface import Interface
from shadir.grammar import name_of, spv
from shadir.ir import flags, ops
from shadir.ir.derefs import Path, member_of
from shadir.ir.instructions import Instr
from shadir.ir.op import ATOMIC, LOWERED, TEXTURE
from shadir.ir.types import HANDLE_KINDS
from shadir.ir.values import Value
from shadir.run.fast_math import FastMath
from shadir.run.ordering import Visibility, includes, pointer_visibility, texel_visibility
from shadir.verify.check.dependences import InputDependences, Origin, member_key, origin_of
from shadir.verify.check.float_controls import FloatControl, float_controls, instruction_label

_FORWARDING = (ops.MOV, ops.SAMPLED_IMAGE, ops.IMAGE_OF, ops.TEXEL_POINTER)
_ACCESSES = (ops.LOAD, ops.STORE, ops.COPY)
_IMAGE_ACCESSES = (ops.IMAGE_READ, ops.IMAGE_WRITE)
# Memory that has no binding, and so is one subject as a whole.
_UNBOUND = (spv.StorageClass.Workgroup, spv.StorageClass.PhysicalStorageBuffer)
_SCOPES = (spv.Scope.Subgroup, spv.Scope.Workgroup, spv.Scope.QueueFamily, spv.Scope.Device)
# How strongly an access has each qualifier.
_QUALIFIERS: dict[str, Callable[[Visibility], int]] = {
    "Volatile": lambda visibility: visibility.volatile,
    "Coherent": lambda visibility: sum(includes(visibility.scope, each) for each in _SCOPES),
    "NonPrivatePointer": lambda visibility: visibility.non_private,
}

# Where an access has its `NonUniform`. Vulkan requires it on the operand itself.
_UNDECORATED, _ON_EARLIER, _DECORATED = range(3)


class _Site(NamedTuple):
    subject: object  # Only sites with the same subject are matched.
    origins: int
    strength: int


@dataclass
class _Side:
    """One of the two modules."""

    interface: Interface
    bits: dict[Origin, int]
    linked: bool

    @cached_property
    def dependences(self) -> InputDependences:
        return InputDependences(self.interface.functions, self.bits, self.linked)

    @cached_property
    def accesses(self) -> list[tuple[object, str, Visibility]]:
        return list(_accesses(self.interface))


# Each site, with its name for messages. A site with no name need not keep its decoration.
Sites = Iterator[tuple[_Site, str]]


def lost_decorations(a: Interface, b: Interface, *, linked: bool = False) -> list[str]:
    bits: dict[Origin, int] = {}
    sides = _Side(a, bits, linked), _Side(b, bits, linked)
    present = 0
    for instr in a.instructions():
        present |= instr.flags
    finders: dict[str, Callable[[_Side], Sites]] = {
        kind: partial(_access_sites, strength=strength) for kind, strength in _QUALIFIERS.items()
    }
    if present & flags.NON_UNIFORM:
        finders["NonUniform"] = _descriptor_sites
    for name, control in float_controls(a).items():
        finders[name] = partial(_float_sites, control=control)
    found = [
        f"B loses {kind} on {name}"
        for kind, sites in finders.items()
        for name in _weakened(sites(sides[0]), sites(sides[1]))
    ]
    return list(dict.fromkeys(found))


def _weakened(in_a: Sites, in_b: Sites) -> Iterator[str]:
    originals: dict[object, list[_Site]] = defaultdict(list)
    for site in dict(in_a):
        originals[site.subject].append(site)
    if not any(site.strength for sites in originals.values() for site in sites):
        return
    for site, name in dict.fromkeys(in_b):
        sources = [each for each in originals[site.subject] if not site.origins & ~each.origins]
        if name and sources and site.strength < min(each.strength for each in sources):
            yield name


def _float_sites(side: _Side, control: FloatControl) -> Sites:
    rules = FastMath(side.interface.entry)
    for instr in side.interface.instructions():
        if control.concerns(instr):
            site = _Site(None, side.dependences.of(instr), control.holds(rules, instr))
            yield site, instruction_label(instr) if control.matters(instr) and site.origins else ""


def _descriptor_sites(side: _Side) -> Sites:
    for resource in side.interface.resources:
        if not resource.shape:
            continue
        for element in [user for root in resource.variable.users() for user in root.users()]:
            if element.op is not ops.DEREF_ELEMENT or not element.operands[1].tracked:
                continue
            index = element.operands[1]
            for strength in _strengths(element, bool(index.flags & flags.NON_UNIFORM)):
                site = _Site(resource.key, side.dependences.of(index), strength)
                yield site, f"an access to the {resource.label}"


def _strengths(element: Instr, index_decorated: bool) -> Iterator[int]:
    """Follow an element of an array of descriptors to each access that it serves."""
    worklist = [(element, index_decorated)]
    for value, earlier in worklist:
        decorated = bool(value.flags & flags.NON_UNIFORM)
        for user in value.users():
            loads_handle = user.op is ops.LOAD and user.type.kind & HANDLE_KINDS
            if user.op.is_deref or user.op in _FORWARDING or loads_handle:
                worklist.append((user, earlier or decorated))
            elif decorated and user.operands[0] is value and _is_final(user):
                yield _DECORATED
            else:
                yield _ON_EARLIER if earlier or decorated else _UNDECORATED


def _is_final(user: Instr) -> bool:
    return user.op in _ACCESSES or bool(user.op.traits & (TEXTURE | ATOMIC | LOWERED))


def _access_sites(side: _Side, strength: Callable[[Visibility], int]) -> Sites:
    for subject, label, visibility in side.accesses:
        yield _Site(subject, 0, strength(visibility)), label


def _accesses(interface: Interface) -> Iterator[tuple[object, str, Visibility]]:
    """The subject of each access to memory that both modules share, its name, and its promise."""
    evaluate = interface.constants.integer
    for instr in interface.instructions():
        for pointer in _accessed(instr):
            path = Path(pointer)
            variable = path.variable
            if path.mode in _UNBOUND:
                label = f"an access to {name_of(spv.StorageClass, path.mode)} memory"
                yield path.mode, label, pointer_visibility(instr, pointer, evaluate)
            if variable is None or all(number is None for number in origin_of(variable)[1:]):
                continue
            if instr.op in _IMAGE_ACCESSES:
                visibility = texel_visibility(instr, variable, evaluate)
            else:
                visibility = pointer_visibility(instr, pointer, evaluate)
            first = next((step for step in path.steps if step.op is ops.DEREF_MEMBER), None)
            member = member_key(member_of(first), first.literals[0]) if first else None
            name = variable.name or variable.data_type.name
            label = f"an access to '{name}'" if name else "an access"
            yield (origin_of(variable), member), label, visibility


def _accessed(instr: Instr) -> list[Value]:
    if instr.op in _IMAGE_ACCESSES and instr.operands[0].op is ops.LOAD:
        return instr.operands[0].operands[:1]
    if instr.op not in _ACCESSES or instr.type.kind & HANDLE_KINDS:
        return []
    return instr.operands[: 2 if instr.op is ops.COPY else 1]
