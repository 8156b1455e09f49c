"""Terms that have one value in all the invocations of a draw."""

from __future__ import annotations

from typing import Final

from shadir.grammar import spv
from shadir.verify.equivalence.instructions import SPECIALISED
from shadir.verify.equivalence.terms import APPLY, CONSTANT, CONVERGENT, Expr, ExprGraph
from shadir.verify.equivalence.world import LOAD, REGION, region_of

_PER_DRAW: Final = (spv.StorageClass.Uniform, spv.StorageClass.PushConstant)
_UNIFORM: Final = "is uniform"
_SOMEWHERE: Final = "in some invocation"


def is_uniform(graph: ExprGraph, term: Expr) -> bool:
    """Whether it is a function of constants, uniform buffers, push constants and handles alone."""
    if (_UNIFORM, term) not in graph.memo:
        graph.spend()
        graph.memo[_UNIFORM, term] = _is_uniform(graph, term)
    return bool(graph.memo[_UNIFORM, term])


def _is_uniform(graph: ExprGraph, term: Expr) -> bool:
    args = term.args
    if term.op == REGION:
        region = term.detail
        if region.mode not in _PER_DRAW and region.mode != spv.StorageClass.UniformConstant:
            return False
        if not region.is_constant or spv.Decoration.Volatile in region.decorations:
            return False
    elif term.op == LOAD:
        args = args[1:]
        if region_of(args[0]).mode not in _PER_DRAW:
            return False
    elif not args:
        is_named = term.op == APPLY and isinstance(term.detail, tuple)
        return term.op == CONSTANT or (is_named and term.detail[:1] == (SPECIALISED,))
    return term.op != CONVERGENT and all(is_uniform(graph, arg) for arg in args)


def in_some_invocation(graph: ExprGraph, condition: Expr) -> Expr:
    """A uniform condition that holds in every draw in which some invocation meets `condition`."""
    if condition.op == CONSTANT:
        return condition
    if (_SOMEWHERE, condition) not in graph.memo:
        graph.spend()
        high, low = [in_some_invocation(graph, each) for each in (condition.high, condition.low)]
        is_kept = is_uniform(graph, condition.atom)
        found = graph.select(condition.atom, high, low) if is_kept else graph.either(high, low)
        graph.memo[_SOMEWHERE, condition] = found
    result: Expr = graph.memo[_SOMEWHERE, condition]
    return result
