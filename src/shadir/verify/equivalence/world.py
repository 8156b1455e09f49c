"""Terms for what lies outside an invocation: the *world* is the chain of its stores and events.

An event is an ordered side effect, such as a barrier or an atomic. After one, memory holds unknown
values, since other invocations may have written to it. Between two, a load sees through the stores
that surely miss it, a store hides an earlier one to its address, and disjoint stores are sorted.
That holds for other invocations too, because a data race is undefined behaviour.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Final, NamedTuple

from shadir.verify.equivalence.floats import factored_select
from shadir.verify.equivalence.integers import surely_differ
from shadir.verify.equivalence.terms import CONSTANT, OPAQUE, SELECT, Expr, ExprGraph
from shadir.verify.equivalence.values import Tree, choose, term_of, unsealed

# An address is a chain of steps from a region. The arguments of a region pick its descriptor, or
# are its device address.
REGION: Final = "region"
STEP: Final = "step"  # [parent], or [parent, index]
LOAD: Final = "load"  # [world, address]
STORE: Final = "store"  # [world, address, value]
IMAGE_WRITE: Final = "image_write"  # [world, operands...]

# How many stores back a new one looks, which keeps a long chain from taking quadratic time.
_HORIZON: Final = 64


class AddressRoot(NamedTuple):
    """`name` is the same in both shaders. Variables that share it may differ in `view`."""

    name: Hashable
    view: Hashable
    mode: int
    # Whether it is in a buffer, which a host may have bound to the same memory as any other.
    is_bound: bool
    is_constant: bool
    is_restrict: bool
    decorations: frozenset[int]


class AddressStep(NamedTuple):
    """To the member that `place` names, or to an element, where `place` is the stride."""

    place: Hashable
    length: Hashable = None
    decorations: frozenset[int] = frozenset()


def chain_of(address: Expr) -> list[Expr]:
    """Its region, and then each step."""
    chain = [address]
    while chain[-1].op == STEP:
        chain.append(chain[-1].args[0])
    return chain[::-1]


def region_of(address: Expr) -> AddressRoot:
    region: AddressRoot = chain_of(address)[0].detail
    return region


def are_disjoint(a: Expr, b: Expr) -> bool:
    """Indices count as in range, since an access with any other is undefined behaviour."""
    left, right = chain_of(a), chain_of(b)
    p, q = left[0].detail, right[0].detail
    if p.name != q.name:
        return not (p.is_bound and q.is_bound) or p.is_restrict or q.is_restrict
    if left[0] is not right[0]:
        return False
    for x, y in zip(left[1:], right[1:], strict=False):
        if x.detail != y.detail:
            return len(x.args) == len(y.args) == 1
        if len(x.args) == 2 and surely_differ(x.args[1], y.args[1]):
            return True
    return False


def load(graph: ExprGraph, sort: int, world: Expr, address: Expr) -> Tree:
    while True:
        graph.spend()
        if world.op == STORE:
            earlier, target, value = world.args
            if target is address and term_of(unsealed(value)).sort == sort:
                return unsealed(value)
            if not are_disjoint(target, address):
                break
            world = earlier
        elif world.op == IMAGE_WRITE and not region_of(address).is_bound:
            world = world.args[0]
        else:
            break
    if world.op != SELECT:
        return graph.make(LOAD, sort, (world, address))
    key = (LOAD, sort, world, address)
    if key not in graph.memo:
        a, b = [load(graph, sort, each, address) for each in world.args[1:]]
        graph.memo[key] = choose(graph, world.args[0], a, b, factored_select)
    found: Tree = graph.memo[key]
    return found


def store(graph: ExprGraph, world: Expr, address: Expr, value: Expr) -> Expr:
    world = _without(graph, world, address, _HORIZON)
    later: list[Expr] = []
    while world.op == STORE and len(later) < _HORIZON and _goes_before(address, world.args[1]):
        later.append(world)
        world = world.args[0]
    world = graph.make(STORE, OPAQUE, (world, address, value))
    for each in reversed(later):
        world = graph.make(STORE, OPAQUE, (world, *each.args[1:]))
    return world


def _without(graph: ExprGraph, world: Expr, address: Expr, depth: int) -> Expr:
    """The world less its latest stores to an address."""
    if not depth or world.op not in (STORE, SELECT):
        return world
    key = (STORE, world, address)
    if key not in graph.memo:
        graph.spend()
        first, second, third = world.args
        if world.op == SELECT:
            arms = [_without(graph, each, address, depth - 1) for each in (second, third)]
            found = graph.select(first, *arms)
        elif second is address:
            found = first
        else:
            earlier = _without(graph, first, address, depth - 1)
            found = graph.make(STORE, OPAQUE, (earlier, second, third))
        graph.memo[key] = found
    result: Expr = graph.memo[key]
    return result


def _goes_before(a: Expr, b: Expr) -> bool:
    return are_disjoint(a, b) and _rank(a) < _rank(b)


def _rank(address: Expr) -> list[int]:
    """Any order would do. This one is the same in both shaders, whichever stores first."""
    region, *steps = chain_of(address)
    return [region.id, *[_rank_of_step(each) for each in steps]]


def _rank_of_step(step: Expr) -> int:
    index = step.args[-1]
    if len(step.args) == 1:
        return step.detail.place if isinstance(step.detail.place, int) else 0
    if index.op != CONSTANT and index.args and index.args[-1].op == CONSTANT:
        index = index.args[-1]
    return index.detail if index.op == CONSTANT else 0
