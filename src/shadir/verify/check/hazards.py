"""Turns a run's trace into observables: the ways in which it is less safe than the reference run.

Each is a mask that is false throughout for the reference. A branch that rounding sends the other
way may set it, so these are excused by perturbed runs just as results are. An invocation in which
the reference may have undefined behaviour is exempt.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from shadir.analysis.interface import Interface
from shadir.grammar import name_of, spv
from shadir.run.inputs import Array, Slot
from shadir.run.observations import Observations
from shadir.run.trace import Footprint, MemoryLocation, Trace
from shadir.verify.check.footprints import merged_access
from shadir.verify.check.observables import Observable, Observables
from shadir.verify.check.synchronisation import Histories


def location_label(interface: Interface, location: MemoryLocation) -> str:
    if isinstance(location.place, int):
        return f"{name_of(spv.StorageClass, location.place)} memory"
    return f"byte {location.offset} of the {interface.label_of(location.place)}"


def hazards(interface: Interface, reference: Observations, seen: Observations) -> Observables:
    a, b = reference.trace, seen.trace
    if a is None or b is None:
        return {}
    unknown = a.doubtful | seen.lost
    found: Observables = {
        ("undefined behaviour",): _undefined_behaviour(b, unknown),
        ("synchronisation",): _synchronisation(interface, a, b, unknown),
        ("reach",): _reach(interface, a, b, unknown),
    }
    # Where an access went astray there is no knowing what it touched.
    if not reference.faults:
        found["merged",] = _merged(interface, a, b, bool(seen.lost.any()))
    return found


def _hazard(mask: Array, unknown: Array, explain: Callable[[int], str]) -> Observable:
    return Observable(mask, unknown, lambda at: f"invocation {at[0]}", explain=explain)


def _undefined_behaviour(b: Trace, unknown: Array) -> Observable:
    kinds = b.undefined_behaviour

    def explain(invocation: int) -> str:
        what = next(what for what, lanes in kinds.items() if lanes[invocation])
        return f"invocation {invocation} has undefined behaviour only in B ({what})"

    return _hazard(np.any([np.zeros_like(unknown), *kinds.values()], 0), unknown, explain)


def _synchronisation(interface: Interface, a: Trace, b: Trace, unknown: Array) -> Observable:
    problems: dict[int, str] = {}
    if b is not a:
        histories = Histories(a, b, ~unknown)
        for members, location in histories.missing_stores():
            label = location_label(interface, location)
            problem = (
                f"makes a coherent store to {label} that B drops, weakens or moves past a barrier"
            )
            problems |= dict.fromkeys(members, f"in A, invocation {members[0]} {problem}")
        for members, problem in histories.weakened_fences():
            problems |= dict.fromkeys(members, f"invocation {members[0]} executes {problem}")
    mask = np.zeros_like(unknown)
    mask[list(problems)] = True
    return _hazard(mask, unknown, problems.__getitem__)


def _reach(interface: Interface, a: Trace, b: Trace, unknown: Array) -> Observable:
    untouched = Footprint(0, np.zeros(len(unknown), np.int64))
    reaches: dict[Slot, tuple[Array, Array]] = {
        slot: (a.footprints.get(slot, untouched).reach, footprint.reach)
        for slot, footprint in b.footprints.items()
    }

    def explain(invocation: int) -> str:
        ends = (
            (slot, ours[invocation], theirs[invocation]) for slot, (ours, theirs) in reaches.items()
        )
        slot, in_a, in_b = next(each for each in ends if each[2] > each[1])
        return (
            f"invocation {invocation} needs {in_a} bytes of the {interface.label_of(slot)}"
            f" to be bound in A, and {in_b} in B"
        )

    further = [in_b > in_a for in_a, in_b in reaches.values()]
    return _hazard(np.any([np.zeros_like(unknown), *further], 0), unknown, explain)


def _merged(interface: Interface, a: Trace, b: Trace, is_unknown: bool) -> Observable:
    problems = [
        f"the access to byte {merged[0]} of the {interface.label_of(slot)} ends at byte {merged[1]}"
        f" in A and at byte {merged[2]} in B, so B loses it if the bound range ends between"
        for slot, footprint in (() if b is a else b.footprints.items())
        if slot in a.footprints and (merged := merged_access(a.footprints[slot], footprint))
    ]
    return _hazard(np.array([bool(problems)]), np.array([is_unknown]), problems.__getitem__)
