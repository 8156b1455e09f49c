"""Lays a nest of acyclic graphs out as the tree of structured control flow.

A node with one way in goes into the arm of the branch that leads to it. Any other follows the code
of its immediate dominator, and flow gets there by running off the end of the constructs between.
If flow that is bound further on runs off with it, a selector says which is which:

    if (a && b) x(); else y();        if a { if b { x; next = end } else { next = y } }
    end();                            else { next = y }
                                      if next == y { y }
                                      end

Past `MOST_NESTED_BRANCHES` every node follows in that way, so the depth is bounded.
"""

from __future__ import annotations

from typing import Final

from shadir.formats.spirv.reader.structurize.loops import (
    Edge,
    Nest,
    Node,
    post_order,
    scratch_variable,
)
from shadir.ir import ops, types
from shadir.ir.control import Construct, Join
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Block, Instr
from shadir.ir.shader import Function

MOST_NESTED_BRANCHES: Final = 96


class _Place:
    """A node in the tree of dominators, with a skew-binary jump to climb in logarithmic time."""

    def __init__(self, node: Node, parent: _Place | None, number: int) -> None:
        self.node = node
        self.number = number
        self.children: list[_Place] = []  # In topological order.
        self.size = 1
        self.is_placed = False
        self.parent: _Place = parent or self
        self.jump: _Place = self.parent
        self.level: int = 0
        if parent is not None:
            parent.children.append(self)
            self.level = parent.level + 1
            far = parent.jump
            if parent.level - far.level == far.level - far.jump.level:
                self.jump = far.jump


def _common_dominator(a: _Place, b: _Place) -> _Place:
    if a.level < b.level:
        a, b = b, a
    while a.level > b.level:
        a = a.jump if a.jump.level >= b.level else a.parent
    while a is not b:
        a, b = (a.parent, b.parent) if a.jump is b.jump else (a.jump, b.jump)
    return a


class Placer:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.builder = Builder(function)
        self._places: dict[Node, _Place] = {}
        self._selector = scratch_variable(function, types.U32)
        # How many edges have been taken to nodes that are not placed yet.
        self._under_way = 0
        # Stores to the selector that no test has needed so far, each with where it leads.
        self._untested: list[tuple[Instr, _Place]] = []

    def place(self, head: Node) -> None:
        self._fill(self.function.body, self._dominators(head), None, 0)
        for store, _ in self._untested:
            store.remove()
        selector = self._selector
        if isinstance(selector, Instr) and not selector.use_count:
            variable = selector.operands[0]
            self.function.locals = [each for each in self.function.locals if each is not variable]
            selector.remove()

    def _dominators(self, head: Node) -> _Place:
        places: list[_Place] = []
        for node in reversed(post_order(head)):
            if node.is_exit:
                continue
            parent: _Place | None = None
            for edge in node.arrivals:
                source = self._places[edge.source]
                parent = source if parent is None else _common_dominator(parent, source)
            place = self._places[node] = _Place(node, parent, len(self._places))
            places.append(place)
        for place in reversed(places[1:]):
            place.parent.size += place.size
        return places[0]

    def _fill(self, block: Block, first: _Place, merge: Join | None, depth: int) -> None:
        """End a block with a node and all that it dominates."""
        under_way, untested = self._under_way, len(self._untested)
        waiting = self._node(block, first, depth)
        while waiting:
            place = waiting.pop()
            self._under_way -= len(place.node.arrivals)
            if self._under_way == under_way:
                waiting.extend(self._node(block, place, depth))
                continue
            self._keep_selector_from(untested)
            guard = self._guard(block, place)
            if depth < MOST_NESTED_BRANCHES:
                self._fill(guard.blocks[0], place, guard.merge, depth + 1)
            else:
                waiting.extend(self._node(guard.blocks[0], place, depth + 1))
                self._close(guard.blocks[0], guard.merge)
        self._close(block, merge if self._under_way > under_way else None)

    def _keep_selector_from(self, start: int) -> None:
        while len(self._untested) > start:
            store, target = self._untested.pop()
            if target.is_placed:
                store.remove()

    def _guard(self, block: Block, place: _Place) -> Construct:
        builder = self.builder.at_end(block)
        number = builder.constants.scalar(types.U32, place.number)
        guard = builder.emit_if(builder.alu(ops.IEQ, builder.load(self._selector), number))
        builder.at_end(guard.otherwise).exit(guard.merge, [])
        return guard

    def _close(self, block: Block, merge: Join | None) -> None:
        if block.last is not None and block.last.op.terminates:
            return
        if merge is None:
            self.builder.at_end(block).unreachable()
        else:
            self.builder.at_end(block).exit(merge, [])

    def _node(self, block: Block, place: _Place, depth: int) -> list[_Place]:
        """Append a node, and return the children that must follow it, last first."""
        node, place.is_placed = place.node, True
        first, end = node.code.first, node.code.last
        if first is not None and end is not None:
            block.splice(first, end, None)
            self.builder.loc = end.loc
        if node.nest is not None:
            self._loop(block, node.nest, depth + 1)
        if len(node.edges) == 1:
            self._take(block, node.edges[0])
        elif node.edges:
            self._branch(block, node, depth + 1)
        if node.edges and end is not None and end.op is ops.UNREACHABLE:
            end.remove()  # It stood for the branch, and held its notes.
        return [child for child in reversed(place.children) if not child.is_placed]

    def _loop(self, block: Block, nest: Nest, depth: int) -> None:
        loop = self.builder.at_end(block).emit_loop()
        loop.literals = nest.head.control
        nest.again.join, nest.out.join = loop.continue_target, loop.merge
        self.builder.at_end(loop.continuing).exit(loop.header, [])
        self._fill(loop.body, self._dominators(nest.head), None, depth)

    def _branch(self, block: Block, node: Node, depth: int) -> None:
        construct = self._fork(block, node)
        sizes = [self._size_inside(edge, depth) for edge in node.edges]
        # The largest arm comes last: if no other runs off its end, that one need not nest.
        largest, under_way = sizes.index(max(sizes)), self._under_way
        for index in [*range(largest), *range(largest + 1, len(sizes)), largest]:
            arm, edge = construct.blocks[index], node.edges[index]
            if sizes[index] and (index != largest or self._under_way > under_way):
                self._store(arm, edge)
                self._fill(arm, self._places[edge.target], construct.merge, depth)
            else:
                self._take(arm, edge)
                self._close(arm, construct.merge)

    def _fork(self, block: Block, node: Node) -> Construct:
        assert node.test is not None
        if node.test.type is types.BOOL:
            return self.builder.at_end(block).emit_if(node.test)
        switch = self.builder.at_end(block).emit_switch(node.test)
        for edge in node.edges:
            is_default = edge is node.edges[-1]
            switch.add_case([] if is_default else edge.cases, is_default)
        return switch

    def _size_inside(self, edge: Edge, depth: int) -> int:
        """How many nodes could go into the arm for an edge."""
        target = edge.target
        if target.is_exit or len(target.arrivals) > 1 or depth > MOST_NESTED_BRANCHES:
            return 0
        return self._places[target].size

    def _store(self, block: Block, edge: Edge) -> Builder:
        builder = self.builder.at_end(block)
        for deref, value in edge.stores:
            builder.store(deref, value)
        return builder

    def _take(self, block: Block, edge: Edge) -> None:
        builder = self._store(block, edge)
        if edge.target.join is not None:
            builder.exit(edge.target.join, [])
            return
        target = self._places[edge.target]
        store = builder.store(self._selector, builder.constants.scalar(types.U32, target.number))
        self._untested.append((store, target))
        self._under_way += 1
