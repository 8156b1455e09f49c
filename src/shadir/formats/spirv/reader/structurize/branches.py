"""Structurizes acyclic control flow along its dominator tree, once `loops` has found the loops.

A node with one predecessor goes into the arm of the branch that leads to it. Any other node follows
the code of its immediate dominator, and is reached by falling out of the constructs between. If
paths to later nodes fall out there too, a guard tests a *selector* variable that names the target:

    if (a && b) x(); else y();        if a { if b { x; next = end } else { next = y } }
    end();                            else { next = y }
                                      if next == y { y }
                                      end

Beyond `MAX_BRANCH_DEPTH` every node gets such a guard, so the nesting is bounded.
"""

from __future__ import annotations

from typing import Final

from shadir.formats.spirv.reader.structurize.loops import (
    CfgEdge,
    CfgNode,
    LoopBody,
    reverse_post_order,
    scratch_variable,
    targets_of,
)
from shadir.ir import ops, types
from shadir.ir.control import Construct, Join
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Block, Instr
from shadir.ir.shader import Function

MAX_BRANCH_DEPTH: Final = 96


class _DomNode:
    """A dominator tree node. `jump` is a skew-binary pointer, to climb in logarithmic time."""

    def __init__(self, node: CfgNode, parent: _DomNode | None, number: int) -> None:
        self.node = node
        self.number = number
        self.children: list[_DomNode] = []  # In topological order.
        self.size = 1
        self.is_placed = False
        self.parent: _DomNode = parent or self
        self.jump: _DomNode = self.parent
        self.level: int = 0
        if parent is not None:
            parent.children.append(self)
            self.level = parent.level + 1
            far = parent.jump
            if parent.level - far.level == far.level - far.jump.level:
                self.jump = far.jump


def _common_dominator(a: _DomNode, b: _DomNode) -> _DomNode:
    if a.level < b.level:
        a, b = b, a
    while a.level > b.level:
        a = a.jump if a.jump.level >= b.level else a.parent
    while a is not b:
        a, b = (a.parent, b.parent) if a.jump is b.jump else (a.jump, b.jump)
    return a


class BranchStructurizer:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.builder = Builder(function)
        self._dom_nodes: dict[CfgNode, _DomNode] = {}
        self._selector = scratch_variable(function, types.U32)
        # How many edges have been taken to nodes that are not placed yet.
        self._pending = 0
        # Stores to the selector that no test has needed so far, each with where it leads.
        self._untested: list[tuple[Instr, _DomNode]] = []

    def build(self, head: CfgNode) -> None:
        self._fill(self.function.body, self._dominators(head), None, 0)
        for store, _ in self._untested:
            store.remove()
        selector = self._selector
        if isinstance(selector, Instr) and not selector.use_count:
            variable = selector.operands[0]
            self.function.locals = [each for each in self.function.locals if each is not variable]
            selector.remove()

    def _dominators(self, head: CfgNode) -> _DomNode:
        dom_nodes: list[_DomNode] = []
        for node in reverse_post_order(head, targets_of):
            if node.is_exit:
                continue
            parent: _DomNode | None = None
            for edge in node.in_edges:
                source = self._dom_nodes[edge.source]
                parent = source if parent is None else _common_dominator(parent, source)
            dom = self._dom_nodes[node] = _DomNode(node, parent, len(self._dom_nodes))
            dom_nodes.append(dom)
        for dom in reversed(dom_nodes[1:]):
            dom.parent.size += dom.size
        return dom_nodes[0]

    def _fill(self, block: Block, first: _DomNode, merge: Join | None, depth: int) -> None:
        """End a block with a node and all that it dominates."""
        pending, untested = self._pending, len(self._untested)
        worklist = self._node(block, first, depth)
        while worklist:
            dom = worklist.pop()
            self._pending -= len(dom.node.in_edges)
            if self._pending == pending:
                worklist.extend(self._node(block, dom, depth))
                continue
            self._keep_selector_from(untested)
            guard = self._guard(block, dom)
            if depth < MAX_BRANCH_DEPTH:
                self._fill(guard.blocks[0], dom, guard.merge, depth + 1)
            else:
                worklist.extend(self._node(guard.blocks[0], dom, depth + 1))
                self._close(guard.blocks[0], guard.merge)
        self._close(block, merge if self._pending > pending else None)

    def _keep_selector_from(self, start: int) -> None:
        while len(self._untested) > start:
            store, target = self._untested.pop()
            if target.is_placed:
                store.remove()

    def _guard(self, block: Block, dom: _DomNode) -> Construct:
        builder = self.builder.at_end(block)
        number = builder.constants.scalar(types.U32, dom.number)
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

    def _node(self, block: Block, dom: _DomNode, depth: int) -> list[_DomNode]:
        """Append a node, and return the children that must follow it, last first."""
        node, dom.is_placed = dom.node, True
        first, end = node.code.first, node.code.last
        if first is not None and end is not None:
            block.splice(first, end, None)
            self.builder.loc = end.loc
        if node.body is not None:
            self._loop(block, node.body, depth + 1)
        if len(node.edges) == 1:
            self._take(block, node.edges[0])
        elif node.edges:
            self._branch(block, node, depth + 1)
        if node.edges and end is not None and end.op is ops.UNREACHABLE:
            end.remove()  # It stood for the branch, and held its notes.
        return [child for child in reversed(dom.children) if not child.is_placed]

    def _loop(self, block: Block, body: LoopBody, depth: int) -> None:
        test = body.head.code.last
        if test is not None and test.loc is not None:
            self.builder.loc = test.loc
        loop = self.builder.at_end(block).emit_loop()
        loop.literals = body.head.control
        body.continue_node.join, body.break_node.join = loop.continue_target, loop.merge
        self.builder.at_end(loop.continuing).exit(loop.header, [])
        self._fill(loop.body, self._dominators(body.head), None, depth)

    def _branch(self, block: Block, node: CfgNode, depth: int) -> None:
        construct = self._open_construct(block, node)
        sizes = [self._arm_size(edge, depth) for edge in node.edges]
        # The largest arm comes last: if no other falls out of the construct, that one need not
        # nest.
        largest, pending = sizes.index(max(sizes)), self._pending
        for index in [*range(largest), *range(largest + 1, len(sizes)), largest]:
            arm, edge = construct.blocks[index], node.edges[index]
            if sizes[index] and (index != largest or self._pending > pending):
                self._store(arm, edge)
                self._fill(arm, self._dom_nodes[edge.target], construct.merge, depth)
            else:
                self._take(arm, edge)
                self._close(arm, construct.merge)

    def _open_construct(self, block: Block, node: CfgNode) -> Construct:
        assert node.test is not None
        if node.test.type is types.BOOL:
            return self.builder.at_end(block).emit_if(node.test)
        switch = self.builder.at_end(block).emit_switch(node.test)
        for edge in node.edges:
            is_default = edge is node.edges[-1]
            switch.add_case([] if is_default else edge.cases, is_default)
        return switch

    def _arm_size(self, edge: CfgEdge, depth: int) -> int:
        """How many nodes could go into the arm for an edge."""
        target = edge.target
        if target.is_exit or len(target.in_edges) > 1 or depth > MAX_BRANCH_DEPTH:
            return 0
        return self._dom_nodes[target].size

    def _store(self, block: Block, edge: CfgEdge) -> Builder:
        builder = self.builder.at_end(block)
        # Not `builder.store`, which refuses to follow the `unreachable` that `_node` removes later.
        for deref, value in edge.stores:
            builder.emit(ops.STORE, types.VOID, [deref, value])
        return builder

    def _take(self, block: Block, edge: CfgEdge) -> None:
        builder = self._store(block, edge)
        if edge.target.join is not None:
            builder.exit(edge.target.join, [])
            return
        target = self._dom_nodes[edge.target]
        number = builder.constants.scalar(types.U32, target.number)
        store = builder.emit(ops.STORE, types.VOID, [self._selector, number])
        self._untested.append((store, target))
        self._pending += 1
