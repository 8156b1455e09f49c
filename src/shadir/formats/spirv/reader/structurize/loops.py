"""Makes any flow graph a nest of acyclic ones, without copying code.

Each strongly connected component becomes one loop node, whose body is a graph of its own. A loop
has one way in and at most one way out. Where a component has several, their edges note where they
are bound in a variable and meet at a new node that branches on it:

    a -> x, b -> y, x <-> y      becomes      a {v = 0}, b {v = 1} -> loop { v ? y : x }
"""

from __future__ import annotations

from typing import Final

from shadir.ir import ops, types
from shadir.ir.control import Join
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Block
from shadir.ir.op import READS_OTHER_LANES
from shadir.ir.shader import Function
from shadir.ir.values import Value

# Cycles inside so many loops share one more loop. This bounds both the nesting and the work.
MOST_NESTED_LOOPS: Final = 24


class Node:
    """Code that ends in a branch or leaves the function, a loop, or where a loop's exits lead.

    With a bool for `test` the first edge is taken if it holds; otherwise the last is the default.
    """

    def __init__(self) -> None:
        self.code = Block()
        self.test: Value | None = None
        self.edges: list[Edge] = []
        self.arrivals: dict[Edge, None] = {}
        self.order = 0  # For a block of the input, its place in reverse post-order.
        self.control: tuple[int, ...] = ()  # The hints for a loop that starts here.
        self.nest: Nest | None = None
        # Whether it only stands for a `continue` or a `break`, and later that exit's target.
        self.is_exit = False
        self.join: Join | None = None


class Edge:
    """`stores` are made when it is taken, each as a deref and a value."""

    def __init__(self, source: Node, target: Node, cases: list[int]) -> None:
        self.source = source
        self.target = target
        self.cases = cases
        self.stores: list[tuple[Value, Value]] = []
        source.edges.append(self)
        target.arrivals[self] = None

    def redirect(self, target: Node) -> None:
        del self.target.arrivals[self]
        self.target = target
        target.arrivals[self] = None


class Nest:
    """The body of a loop. Its back edges lead to `again`, and its ways out to `out`."""

    def __init__(self, head: Node) -> None:
        self.head = head
        self.again = Node()
        self.out = Node()
        self.again.is_exit = self.out.is_exit = True


def scratch_variable(function: Function, type: types.Type) -> Value:
    """The deref of a new local, which dominates all the code."""
    return Builder(function).at_start(function.body).deref(function.add_local(type))


def post_order(head: Node) -> list[Node]:
    finished: list[Node] = []
    stack, edges_taken = [head], {head: 0}
    while stack:
        node = stack[-1]
        taken = edges_taken[node]
        if taken == len(node.edges):
            finished.append(stack.pop())
            continue
        edges_taken[node] = taken + 1
        target = node.edges[-1 - taken].target
        if target not in edges_taken:
            edges_taken[target] = 0
            stack.append(target)
    return finished


def nest_loops(function: Function, head: Node, depth: int = 0) -> None:
    """Leave no cycle among the nodes that `head` reaches. No edge may lead to `head` itself."""
    for cycle in _cycles(head):
        nest = _make_loop(function, cycle, depth >= MOST_NESTED_LOOPS)
        nest_loops(function, nest.head, depth + 1)


def _cycles(head: Node) -> list[list[Node]]:
    """The components that have a cycle, in topological order, by Kosaraju's algorithm."""
    found: list[list[Node]] = []
    seen: set[Node] = set()
    for first in reversed(post_order(head)):
        if first in seen:
            continue
        seen.add(first)
        component = [first]
        for node in component:
            for edge in node.arrivals:
                if edge.source not in seen:
                    seen.add(edge.source)
                    component.append(edge.source)
        if len(component) > 1 or any(edge.target is first for edge in first.edges):
            found.append(component)
    return found


def _make_loop(function: Function, cycle: list[Node], flatten: bool) -> Nest:
    inside = set(cycle)
    entries = [node for node in cycle if _is_entry(node, inside, flatten)]
    entering = [edge for node in entries for edge in node.arrivals]
    leaving = _ways_out(cycle, inside)
    loop = Node()
    nest = loop.nest = Nest(_funnel(function, entering))
    for edge in entering:
        edge.redirect(nest.again if edge.source in inside else loop)
    if leaving:
        Edge(loop, _funnel(function, leaving), [])
    for edge in leaving:
        edge.redirect(nest.out)
    return nest


def _is_entry(node: Node, inside: set[Node], flatten: bool) -> bool:
    """Every cycle has an edge against the order, so `flatten` leaves none inside the loop."""
    for edge in node.arrivals:
        if edge.source not in inside or (flatten and edge.source.order >= node.order):
            return True
    return False


def _ways_out(cycle: list[Node], inside: set[Node]) -> list[Edge]:
    """The edges that leave a loop, once it has taken in the code ahead of each `break`."""
    targets: dict[Node, list[Edge]] = {}
    for node in cycle:
        for edge in node.edges:
            if edge.target not in inside:
                targets.setdefault(edge.target, []).append(edge)
    candidates = list(targets)
    while candidates and len(targets) > 1:
        node = candidates.pop()
        if node in targets and len(targets[node]) == len(node.arrivals) and _is_tail(node):
            del targets[node]
            for edge in node.edges:
                targets.setdefault(edge.target, []).append(edge)
                candidates.append(edge.target)
    return [edge for edges in targets.values() for edge in edges]


def _is_tail(node: Node) -> bool:
    """Whether it may run inside a loop. A barrier waits for those that leave on a later trip."""
    if node.is_exit or node.nest is not None or len(node.edges) > 1:
        return False
    return not any(instr.op.traits & READS_OTHER_LANES for instr in node.code.instructions())


def _funnel(function: Function, edges: list[Edge]) -> Node:
    """One node that sends each of these edges on to its target, if they are redirected to it."""
    numbers: dict[Node, int] = {}
    for edge in edges:
        numbers.setdefault(edge.target, len(numbers))
    if len(numbers) == 1:
        return edges[0].target
    node, choice = Node(), scratch_variable(function, types.U32)
    builder = Builder(function).at_end(node.code)
    node.test = builder.load(choice)
    if len(numbers) == 2:
        node.test = builder.alu(ops.IEQ, node.test, builder.constants.scalar(types.U32, 0))
    for edge in edges:
        edge.stores.append((choice, builder.constants.scalar(types.U32, numbers[edge.target])))
    for target, number in numbers.items():
        Edge(node, target, [number])
    return node
