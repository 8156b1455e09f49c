"""Finds a dropped `NonUniform`, `Volatile`, `Coherent` or `NoContraction`, which no run can show.

Counting decorations would raise a false alarm whenever dead or duplicate code is removed. Instead,
each *site* in B that could be decorated is matched with the sites of A that it may derive from:
those on the same resource that depend on at least the same inputs. If all of those are decorated,
it must be too.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from shadir.analysis.interface import Interface
from shadir.grammar import spv
from shadir.ir import flags, ops
from shadir.ir.derefs import Path, is_decorated, member_of
from shadir.ir.instructions import Instr
from shadir.ir.op import ATOMIC, LOWERED, ROUNDS, TEXTURE
from shadir.ir.types import HANDLE_KINDS
from shadir.ir.values import Value
from shadir.verify.check.dependences import InputDependences, Origin, member_key, origin_of

# The arithmetic that a driver might contract or reassociate.
CONTRACTIBLE = ops.named(
    "fadd fsub fmul fdiv fma scale dot matrix_times_vector vector_times_matrix matrix_times_matrix"
)
_FORWARDING = (ops.MOV, ops.SAMPLED_IMAGE, ops.IMAGE_OF, ops.TEXEL_POINTER)
_ACCESSES = (ops.LOAD, ops.STORE, ops.COPY)
_IMAGE_ACCESSES = (ops.IMAGE_READ, ops.IMAGE_WRITE)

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


# Each site, with its name for messages. A site with no name need not keep its decoration.
Sites = Iterator[tuple[_Site, str]]


def lost_decorations(a: Interface, b: Interface, *, linked: bool = False) -> list[str]:
    bits: dict[Origin, int] = {}
    sides = _Side(a, bits, linked), _Side(b, bits, linked)
    present = 0
    for instr in a.instructions():
        present |= instr.flags
    finders: dict[str, Callable[[_Side], Sites]] = {
        "Volatile": lambda side: _access_sites(side, spv.Decoration.Volatile),
        "Coherent": lambda side: _access_sites(side, spv.Decoration.Coherent),
    }
    if present & flags.NON_UNIFORM:
        finders["NonUniform"] = _descriptor_sites
    if present & flags.EXACT:
        finders["NoContraction"] = _arithmetic_sites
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


def _arithmetic_sites(side: _Side) -> Sites:
    for instr in side.interface.instructions():
        if instr.op.traits & ROUNDS:
            site = _Site(None, side.dependences.of(instr), instr.flags & flags.EXACT)
            yield site, f"an {instr.op.name}" if instr.op in CONTRACTIBLE and site.origins else ""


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


def _access_sites(side: _Side, kind: int) -> Sites:
    for instr in side.interface.instructions():
        for pointer in _accessed(instr):
            path = Path(pointer)
            variable = path.variable
            origin = () if variable is None else origin_of(variable)
            if variable is None or all(number is None for number in origin[1:]):
                continue
            decorated = is_decorated(pointer, kind)
            if kind == spv.Decoration.Volatile and instr.op in _ACCESSES and instr.literals:
                decorated = decorated or bool(instr.literals[0] & spv.MemoryAccess.Volatile)
            first = next((step for step in path.steps if step.op is ops.DEREF_MEMBER), None)
            subject = origin, member_key(member_of(first), first.literals[0]) if first else None
            name = variable.name or variable.data_type.name
            label = f"an access to '{name}'" if name else "an access"
            yield _Site(subject, 0, int(decorated)), label


def _accessed(instr: Instr) -> list[Value]:
    if instr.op in _IMAGE_ACCESSES and instr.operands[0].op is ops.LOAD:
        return instr.operands[0].operands[:1]
    if instr.op not in _ACCESSES or instr.type.kind & HANDLE_KINDS:
        return []
    return instr.operands[: 2 if instr.op is ops.COPY else 1]
