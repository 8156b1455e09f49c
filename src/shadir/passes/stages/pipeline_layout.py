"""Descriptor binding remapping. In Mesa it is a driver's own: `anv_nir_apply_pipeline_layout`.

It renumbers or flattens sets and bindings. `map` is a list of rules, joined by `|`:

    0.1:2.5         set 0, binding 1 goes to set 2, binding 5
    1:0             all of set 1 goes to set 0, and keeps its bindings
    1:0+16          likewise, with 16 added to each binding
    texture@0:1     a rule for one kind of resource only

The narrowest rule that fits a resource moves it, once. `flatten` then puts everything in set 0: at
`set * set_stride + binding`, or with no stride at the next free binding, in order. Resources that
shared a binding may still share one, but two bindings never become one.
"""

from __future__ import annotations

import re
from typing import Final

from shadir.analysis.stages import label
from shadir.errors import UsageError
from shadir.ir.edit.substitution import redecorate
from shadir.ir.shader import Shader
from shadir.ir.values import Variable
from shadir.passes.manager.registry import PASSES
from shadir.passes.stages.interface import (
    RESOURCE_KINDS,
    bind,
    check_choice,
    place_of,
    resource_kind,
    resources_of,
)

_RULE: Final = re.compile(
    r"""(?:(?P<kind>\w+)@)?
        (?: (?P<set>\d{1,9})\.(?P<binding>\d{1,9}) : (?P<to_set>\d{1,9})\.(?P<to_binding>\d{1,9})
          | (?P<whole>\d{1,9}) : (?P<to_whole>\d{1,9}) (?P<shift>[+-]\d{1,9})? )""",
    re.VERBOSE | re.ASCII,
)

Place = tuple[int, int]
# From a kind, a set and a binding, of which only the set is always given, to a set and a shift.
Rules = dict[tuple[str | None, int, int | None], tuple[int, int]]


@PASSES.module_pass(
    "apply-pipeline-layout",
    "Renumber or flatten sets and bindings",
    options={"map": "", "flatten": False, "set_stride": 0, "strict": False},
)
def apply_pipeline_layout(
    shader: Shader, map: str, flatten: bool, set_stride: int, strict: bool
) -> bool:
    rules = _parse_rules(map)
    if set_stride < 0 or (set_stride and not flatten):
        raise UsageError("set-stride is a positive number, and goes with flatten")
    resources = resources_of(shader)
    old = {each: place for each in resources if (place := place_of(each)) is not None}
    new = {each: _mapped(rules, each, place, strict) for each, place in old.items()}
    if flatten:
        new = _flattened(new, set_stride)
    _refuse_collisions(old, new)
    moved = [variable for variable in new if new[variable] != old[variable]]
    for variable in moved:
        bind(variable, *new[variable])
    redecorate(shader, {resources[each]: each.decorations for each in moved})
    return bool(moved)


def _parse_rules(text: str) -> Rules:
    rules: Rules = {}
    for word in text.split("|") if text else []:
        rule = _RULE.fullmatch(word)
        if rule is None:
            raise UsageError(f"a rule of a map is like 0.1:2.5, 1:0 or 1:0+16, not '{word}'")
        if rule["kind"] is not None:
            check_choice("the kind in a rule", rule["kind"], RESOURCE_KINDS)
        binding = None if rule["whole"] else int(rule["binding"])
        source = rule["kind"], int(rule["whole"] or rule["set"]), binding
        if source in rules:
            raise UsageError(f"the map has two rules for {word.partition(':')[0]}")
        shift = int(rule["shift"] or 0) if binding is None else int(rule["to_binding"]) - binding
        rules[source] = int(rule["to_whole"] or rule["to_set"]), shift
    return rules


def _mapped(rules: Rules, variable: Variable, place: Place, strict: bool) -> Place:
    (set, binding), kind = place, resource_kind(variable)
    for source in (kind, set, binding), (None, set, binding), (kind, set, None), (None, set, None):
        if source in rules:
            new_set, shift = rules[source]
            return new_set, binding + shift
    if strict:
        raise UsageError(f"the map has no rule for {label(variable)}, at {set}.{binding}")
    return place


def _flattened(places: dict[Variable, Place], stride: int) -> dict[Variable, Place]:
    if stride:
        return {each: (0, set * stride + binding) for each, (set, binding) in places.items()}
    numbers = {place: number for number, place in enumerate(sorted({*places.values()}))}
    return {each: (0, numbers[place]) for each, place in places.items()}


def _refuse_collisions(old: dict[Variable, Place], new: dict[Variable, Place]) -> None:
    holders: dict[Place, Variable] = {}
    for variable, (set, binding) in new.items():
        other = holders.setdefault((set, binding), variable)
        if old[other] != old[variable]:
            raise UsageError(
                f"{label(other)} and {label(variable)} would both be at {set}.{binding}"
            )
