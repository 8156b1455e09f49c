"""Varyings: when a pipeline is proved, a stage's inputs are made from the outputs of the last.

An input is an uninterpreted function of the output at its location, over all the invocations of
the stage before. So the two pipelines may put a value at different locations, or drop it.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Final

from shadir.grammar import spv
from shadir.ir import decorations, flags
from shadir.ir.locations import Site, block_decorations, is_arrayed
from shadir.ir.shader import EntryPoint
from shadir.ir.values import Variable
from shadir.verify.equivalence.precision import is_constant
from shadir.verify.equivalence.state import SymbolicState
from shadir.verify.equivalence.terms import CONVERGENT, TRUE, Expr, ExprGraph
from shadir.verify.equivalence.values import (
    NEVER_WRITTEN,
    Risky,
    Tree,
    build,
    leaves,
    require_modelled,
    sealed,
    sort_of,
    term_of,
    under,
)

Deco, Model, Mode = spv.Decoration, spv.ExecutionModel, spv.StorageClass
# The stages that give one vertex for each invocation.
PRODUCERS: Final = (Model.Vertex, Model.TessellationEvaluation)
_PLACING: Final = (Deco.Location, Deco.Component)

# By location, component and type: the scalar, and whether its variable has `RelaxedPrecision`.
Varyings = dict[Hashable, tuple[Tree, bool]]


def varyings_of(entry: EntryPoint, mode: int) -> list[Variable]:
    return [
        each
        for each in entry.interface
        if isinstance(each, Variable)
        and each.mode == mode
        and not decorations.has(block_decorations(each), Deco.BuiltIn)
    ]


def is_seen_by_host(variable: Variable) -> bool:
    """Whether transform feedback captures an output, or another pipeline must agree on it."""
    return any(each.kind in (Deco.Offset, Deco.Invariant) for each in block_decorations(variable))


def _sites(variable: Variable, arrayed: bool) -> Iterator[tuple[Hashable, Site]]:
    for site, _ in Site.of(variable, arrayed).scalars(lambda type: type.length):
        yield (site.location, site.component, site.type), site


def written(state: SymbolicState, entry: EntryPoint) -> Varyings:
    """The outputs of a stage that has returned."""
    found: Varyings = {}
    for variable in varyings_of(entry, Mode.Output):
        scalars = leaves(under(state.graph, state.guard, state.cells[variable]))
        for (key, site), scalar in zip(_sites(variable, False), scalars, strict=True):
            is_relaxed = decorations.has(site.decorations, Deco.RelaxedPrecision)
            found[key] = scalar, is_relaxed or bool(variable.flags & flags.RELAXED)
    return found


def feed(state: SymbolicState, entry: EntryPoint, given: Varyings, is_exact: bool) -> None:
    """Give each input a cell."""
    for variable in varyings_of(entry, Mode.Input):
        require_modelled(state.graph, variable.data_type)
        state.cells[variable] = _fed(state.graph, variable, entry.model, given, is_exact)


def _fed(graph: ExprGraph, variable: Variable, model: int, given: Varyings, is_exact: bool) -> Tree:
    type, arrayed = variable.data_type, is_arrayed(variable, model)
    vertices: list[int | None] = list(range(type.length)) if arrayed else [None]
    scalars = (
        _input(graph, variable, site, given.get(key), vertex, is_exact)
        for vertex in vertices
        for key, site in _sites(variable, arrayed)
    )
    return build(graph, type, lambda sort, path: next(scalars))


def _input(
    graph: ExprGraph,
    variable: Variable,
    site: Site,
    output: tuple[Tree, bool] | None,
    vertex: int | None,
    is_exact: bool,
) -> Tree:
    if output is None:
        return Risky(graph.constant(sort_of(site.type), 0), NEVER_WRITTEN)
    scalar, is_relaxed = output
    is_copied = vertex is not None or site.is_flat
    if isinstance(scalar, Expr) and is_constant(scalar) and (is_copied or not is_exact):
        graph.has_real_arithmetic |= not is_copied
        return scalar
    manner = frozenset(each.kind for each in site.decorations if each.kind not in _PLACING)
    name = "varying", manner, vertex, is_relaxed or bool(variable.flags & flags.RELAXED)
    return graph.make(CONVERGENT, term_of(scalar).sort, (TRUE, sealed(graph, scalar)), name)
