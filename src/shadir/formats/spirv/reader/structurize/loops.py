"""Turns the cycles of any graph, even an irreducible one, into single-entry, single-exit loops.

This does the work of LLVM's `FixIrreducible` and `UnifyLoopExits`. Each strongly connected
component becomes one loop node, whose body is processed in turn. If it has several entries or
exits, those edges store their target in a variable and meet at a node that dispatches on it:

    a -> x, b -> y, x <-> y      becomes      a {v = 0}, b {v = 1} -> loop { v ? y : x }
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, TypeVar

from shadir.ir import ops, types
from shadir.ir.control import Join
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Block
from shadir.ir.op import READS_OTHER_LANES
from shadir.ir.shader import Function
from shadir.ir.values import Value

# At this depth, all inner cycles share one loop. This bounds both the nesting and the work.
MAX_LOOP_DEPTH: Final = 24
Node = TypeVar("Node")


class CfgNode:
    """A basic block, a whole loop, or a placeholder for a loop's `continue` or `break`.

    With a bool for `test` the first edge is taken if it holds; otherwise the last is the default.
    """

    def __init__(self) -> None:
        self.code = Block()
        self.test: Value | None = None
        self.edges: list[CfgEdge] = []
        self.in_edges: dict[CfgEdge, None] = {}
        self.order = 0  # For a block of the input, its place in reverse post-order.
        self.control: tuple[int, ...] = ()  # The hints for a loop that starts here.
        self.body: LoopBody | None = None
        # Whether it only stands for a `continue` or a `break`, and later that exit's target.
        self.is_exit = False
        self.join: Join | None = None


class CfgEdge:
    """`stores` are made when it is taken, each as a deref and a value."""

    def __init__(self, source: CfgNode, target: CfgNode, cases: list[int]) -> None:
        self.source = source
        self.target = target
        self.cases = cases
        self.stores: list[tuple[Value, Value]] = []
        source.edges.append(self)
        target.in_edges[self] = None

    def redirect(self, target: CfgNode) -> None:
        del self.target.in_edges[self]
        self.target = target
        target.in_edges[self] = None


class LoopBody:
    """Its back edges lead to `continue_node`, and its exit edges to `break_node`."""

    def __init__(self, head: CfgNode) -> None:
        self.head = head
        self.continue_node = CfgNode()
        self.break_node = CfgNode()
        self.continue_node.is_exit = self.break_node.is_exit = True


def scratch_variable(function: Function, type: types.Type) -> Value:
    """The deref of a new local, which dominates all the code."""
    return Builder(function).at_start(function.body).deref(function.add_local(type))


def reverse_post_order(head: Node, successors: Callable[[Node], list[Node]]) -> list[Node]:
    """`successors` gives a new list each time."""
    finished: list[Node] = []
    stack, waiting = [head], {head: successors(head)}
    while stack:
        if not waiting[stack[-1]]:
            finished.append(stack.pop())
            continue
        target = waiting[stack[-1]].pop()
        if target not in waiting:
            waiting[target] = successors(target)
            stack.append(target)
    return finished[::-1]


def targets_of(node: CfgNode) -> list[CfgNode]:
    return [edge.target for edge in node.edges]


def structurize_loops(function: Function, head: CfgNode, depth: int = 0) -> None:
    """Leave no cycle among the nodes that `head` reaches. No edge may lead to `head` itself."""
    for cycle in _cyclic_components(head):
        body = _make_loop(function, cycle, depth >= MAX_LOOP_DEPTH)
        structurize_loops(function, body.head, depth + 1)


def _cyclic_components(head: CfgNode) -> list[list[CfgNode]]:
    """The strongly connected components with a cycle, in topological order (Kosaraju)."""
    found: list[list[CfgNode]] = []
    seen: set[CfgNode] = set()
    for first in reverse_post_order(head, targets_of):
        if first in seen:
            continue
        seen.add(first)
        component = [first]
        for node in component:
            for edge in node.in_edges:
                if edge.source not in seen:
                    seen.add(edge.source)
                    component.append(edge.source)
        if len(component) > 1 or first in targets_of(first):
            found.append(component)
    return found


def _make_loop(function: Function, cycle: list[CfgNode], flatten: bool) -> LoopBody:
    inside = set(cycle)
    entries = [node for node in cycle if _is_entry(node, inside, flatten)]
    entering = [edge for node in entries for edge in node.in_edges]
    leaving = _exit_edges(cycle, inside)
    loop = CfgNode()
    body = loop.body = LoopBody(_dispatch_node(function, entering))
    for edge in entering:
        edge.redirect(body.continue_node if edge.source in inside else loop)
    if leaving:
        CfgEdge(loop, _dispatch_node(function, leaving), [])
    for edge in leaving:
        edge.redirect(body.break_node)
    return body


def _is_entry(node: CfgNode, inside: set[CfgNode], flatten: bool) -> bool:
    """Every cycle has a retreating edge, so `flatten` leaves none inside the loop."""
    for edge in node.in_edges:
        if edge.source not in inside or (flatten and edge.source.order >= node.order):
            return True
    return False


def _exit_edges(cycle: list[CfgNode], inside: set[CfgNode]) -> list[CfgEdge]:
    """The edges that leave a loop, once it has absorbed the blocks that lead up to each `break`."""
    targets: dict[CfgNode, list[CfgEdge]] = {}
    for node in cycle:
        for edge in node.edges:
            if edge.target not in inside:
                targets.setdefault(edge.target, []).append(edge)
    candidates = list(targets)
    while candidates and len(targets) > 1:
        node = candidates.pop()
        if node in targets and len(targets[node]) == len(node.in_edges) and _can_absorb(node):
            del targets[node]
            for edge in node.edges:
                targets.setdefault(edge.target, []).append(edge)
                candidates.append(edge.target)
    return [edge for edges in targets.values() for edge in edges]


def _can_absorb(node: CfgNode) -> bool:
    """Whether it may move into a loop. A barrier must wait for lanes that iterate longer."""
    if node.is_exit or node.body is not None or len(node.edges) > 1:
        return False
    return not any(instr.op.traits & READS_OTHER_LANES for instr in node.code.instructions())


def _dispatch_node(function: Function, edges: list[CfgEdge]) -> CfgNode:
    """One node that sends each of these edges on to its target, if they are redirected to it."""
    numbers: dict[CfgNode, int] = {}
    for edge in edges:
        numbers.setdefault(edge.target, len(numbers))
    if len(numbers) == 1:
        return edges[0].target
    node, choice = CfgNode(), scratch_variable(function, types.U32)
    builder = Builder(function).at_end(node.code)
    node.test = builder.load(choice)
    if len(numbers) == 2:
        node.test = builder.alu(ops.IEQ, node.test, builder.constants.scalar(types.U32, 0))
    for edge in edges:
        edge.stores.append((choice, builder.constants.scalar(types.U32, numbers[edge.target])))
    for target, number in numbers.items():
        CfgEdge(node, target, [number])
    return node
