"""Rematerialisation: load a resource again where a web of phis and selects can bring no other.

NIR and LLVM have no counterpart.

Here a *choice* is a select or a block argument (phi). Others may feed it, also round a loop, and an
undefined value agrees with any. A computed index of the resource must dominate every choice in the
web, so that none can carry what was loaded with an earlier value of that index.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.dominance import DOMINANCE, Dominance
from shadir.ir import ops
from shadir.ir.control import Param
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Instr
from shadir.ir.inventory import defined_in
from shadir.ir.shader import Function
from shadir.ir.values import Value
from shadir.passes.legalize.legality import holds_resource
from shadir.passes.legalize.load_origins import Origin, common_origin, non_uniformity, origin_of
from shadir.passes.manager.definition import FUNCTION_SCOPE, Pass


def resolve_resource_phis(function: Function) -> bool:
    dominance, builder, changed = DOMINANCE.of(function), Builder(function), False
    # Choices that have to stay, as does every one that they feed.
    dynamic: set[Value] = set()
    for value in defined_in(function):
        if not (value.use_count and _inputs(value) and holds_resource(function.shader, value.type)):
            continue
        assert isinstance(value, Instr)
        web, sources = _trace(value, dynamic)
        origin = common_origin([origin_of(source) for source in sources])
        if origin is not None and _indices_dominate(dominance, origin, web):
            origin = origin._replace(non_uniform=origin.non_uniform | non_uniformity(*web))
            for choice in web:
                _reload(builder, choice, origin)
            changed = True
        else:
            dynamic.add(value)
    return changed


def _inputs(value: Value) -> list[Value]:
    """What a choice is among. Any other value has none."""
    if isinstance(value, Param):
        return [] if value.join is None else value.incoming()
    return value.operands[1:] if value.op is ops.SELECT else []


def _trace(choice: Instr, dynamic: set[Value]) -> tuple[list[Instr], list[Value]]:
    """The choices that lead to one, itself included, and the defined values that enter them."""
    web, sources, seen = [choice], [], {choice}
    for member in web:
        for value in _inputs(member):
            if value in dynamic or not (isinstance(value, Instr) and _inputs(value)):
                sources.append(value)
            elif value not in seen:
                seen.add(value)
                web.append(value)
    return web, [source for source in sources if source.op is not ops.UNDEF]


def _indices_dominate(dominance: Dominance, origin: Origin, web: list[Instr]) -> bool:
    # Within one basic block the index may be the later of the two.
    return all(
        dominance.dominates(index, choice) and index.position != choice.position
        for index in origin.computed_indices
        for choice in web
    )


def _reload(builder: Builder, choice: Instr, origin: Origin) -> None:
    if isinstance(choice, Param) and choice.join is not None:
        builder.move_to_join(choice.join)
    else:
        builder.move_before(choice)
    load = builder.load(origin.deref(builder))
    load.flags |= origin.non_uniform
    choice.replace_uses(load)


RESOLVE_RESOURCE_PHIS: Final = Pass(
    "resolve-resource-phis",
    FUNCTION_SCOPE,
    resolve_resource_phis,
    "Load a resource again where all edges bring the same one",
    follow_up=["dce"],
)
