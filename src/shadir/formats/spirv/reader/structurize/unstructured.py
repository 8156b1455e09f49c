"""Reads a function whose control flow may be any graph, as a kernel's may.

The blocks are read apart, `graph` finds their loops and `placement` builds the tree. Merge
instructions give only hints: kernels need none, and llvm-spirv writes some that are wrong.

Phis and selectors become local variables, and so does a value that stops dominating its uses
because flow parts by a selector; see `spilling`.
"""

from __future__ import annotations

from shadir.formats.spirv.reader.basic_blocks import BasicBlock, Outline
from shadir.formats.spirv.reader.body import BodyReader
from shadir.formats.spirv.reader.scope import ModuleScope
from shadir.formats.spirv.reader.structurize.branches import Placer
from shadir.formats.spirv.reader.structurize.loops import Edge, Node, nest_loops, post_order
from shadir.formats.spirv.reader.structurize.reg2mem import Spiller
from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.instructions import Instr
from shadir.ir.values import Value


class GraphReader(BodyReader):
    def __init__(self, scope: ModuleScope, outline: Outline) -> None:
        super().__init__(scope, outline)
        self._nodes: dict[BasicBlock, Node] = {}
        # In the order of a search from the first, and so each after those that dominate it.
        self._found: list[BasicBlock] = []
        self._edges: list[tuple[Edge, BasicBlock, BasicBlock]] = []
        self._phis: dict[BasicBlock, list[Value]] = {}
        self._spiller = Spiller(scope, outline.function)

    def build(self) -> None:
        first = self._begin()
        head = self._node(first)
        for block in self._found:
            self._read(block, self._nodes[block])
        if head.arrivals:
            raise self.words.error(first.start - 2, "a branch leads to the first block")
        for edge, source, target in self._edges:
            values = self._arguments(source, target)
            edge.stores.extend(zip(self._phis[target], values, strict=True))
        for order, node in enumerate(reversed(post_order(head))):
            node.order = order
        nest_loops(self.function, head)
        Placer(self.function).place(head)
        if self._edges:
            self._spiller.restore_dominance()

    def _node(self, block: BasicBlock) -> Node:
        node = self._nodes.get(block)
        if node is None:
            node = self._nodes[block] = Node()
            self._found.append(block)
        return node

    def _read(self, block: BasicBlock, node: Node) -> None:
        code = self.code
        code.block, code.loc = node.code, None
        self._phis[block] = self._read_phis(block)
        code.read_range(block.start, block.merge_at or block.terminator)
        if block.is_loop_header and self.word[block.merge_at + 3]:
            node.control = tuple(self.word[block.merge_at + 3 : self.words.end(block.merge_at)])
        for target, cases in self._read_branch(node, block.terminator).items():
            self._edges.append((Edge(node, self._node(target), cases), block, target))
        if node.edges:
            code.append(Instr(ops.UNREACHABLE, types.VOID, []))
        else:
            self._end(block.terminator)

    def _read_phis(self, block: BasicBlock) -> list[Value]:
        derefs = self._spiller.phi_variables(block)
        for index, at in enumerate(block.phis):
            load = Instr(ops.LOAD, self.scope.type(at, self.word[at + 1]), [derefs[index]])
            self.code.define(at, self.word[at + 2], self.code.append(load))
        return derefs

    def _read_branch(self, node: Node, at: int) -> dict[BasicBlock, list[int]]:
        """Set a node's test, and give its targets with the cases that lead to each."""
        word = self.word
        opcode = word[at] & 0xFFFF
        if opcode == spv.Op.Branch:
            return {self.outline.block(at, word[at + 1]): []}
        if opcode == spv.Op.BranchConditional:
            node.test = self._condition(at)
            return {
                self.outline.block(at, word[at + 2]): [],
                self.outline.block(at, word[at + 3]): [],
            }
        if opcode != spv.Op.Switch:
            return {}
        node.test = selector = self.code.data(at, word[at + 1])
        default = self.outline.block(at, word[at + 2])
        targets = self._case_targets(at, selector, default)
        targets[default] = targets.pop(default)
        return targets
