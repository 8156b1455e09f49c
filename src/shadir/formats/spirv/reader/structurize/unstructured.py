"""Structurizes an arbitrary control-flow graph, such as an OpenCL kernel may have.

The counterparts are NIR's `nir_lower_goto_ifs` and LLVM's `StructurizeCFG`. Each basic block is
read on its own and its phis are demoted to variables (`reg2mem`); `loops` then finds the loops, and
`branches` builds the tree. Merge instructions count only as hints: kernels need none, and
llvm-spirv writes some that are wrong.
"""

from __future__ import annotations

from shadir.formats.spirv.reader.basic_blocks import BasicBlock, FunctionScan
from shadir.formats.spirv.reader.body import FunctionReader
from shadir.formats.spirv.reader.scope import ModuleScope
from shadir.formats.spirv.reader.structurize.branches import BranchStructurizer
from shadir.formats.spirv.reader.structurize.loops import (
    CfgEdge,
    CfgNode,
    reverse_post_order,
    structurize_loops,
    targets_of,
)
from shadir.formats.spirv.reader.structurize.reg2mem import ValueDemoter
from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.instructions import Instr
from shadir.ir.values import Value


class GraphStructurizer(FunctionReader):
    def __init__(self, scope: ModuleScope, scan: FunctionScan) -> None:
        super().__init__(scope, scan)
        self._nodes: dict[BasicBlock, CfgNode] = {}
        # In breadth-first order, so each block comes after its dominators.
        self._found: list[BasicBlock] = []
        self._edges: list[tuple[CfgEdge, BasicBlock, BasicBlock]] = []
        self._phis: dict[BasicBlock, list[Value]] = {}
        self._demoter = ValueDemoter(scope, scan.function)

    def build(self) -> None:
        first = self._begin()
        head = self._node(first)
        for block in self._found:
            self._read(block, self._nodes[block])
        if head.in_edges:
            raise self.words.error(first.start - 2, "a branch leads to the first block")
        for edge, source, target in self._edges:
            values = self._arguments(source, target)
            edge.stores.extend(zip(self._phis[target], values, strict=True))
        for order, node in enumerate(reverse_post_order(head, targets_of)):
            node.order = order
        structurize_loops(self.function, head)
        BranchStructurizer(self.function).build(head)
        if self._edges:
            self._demoter.restore_dominance()

    def _node(self, block: BasicBlock) -> CfgNode:
        node = self._nodes.get(block)
        if node is None:
            node = self._nodes[block] = CfgNode()
            self._found.append(block)
        return node

    def _read(self, block: BasicBlock, node: CfgNode) -> None:
        code = self.code
        code.block, code.loc = node.code, None
        self._phis[block] = self._read_phis(block)
        code.read_range(block.start, block.merge_at or block.terminator)
        if block.is_loop_header and self.word[block.merge_at + 3]:
            node.control = tuple(self.word[block.merge_at + 3 : self.words.end(block.merge_at)])
        for target, cases in self._read_branch(node, block.terminator).items():
            self._edges.append((CfgEdge(node, self._node(target), cases), block, target))
        if node.edges:
            code.append(Instr(ops.UNREACHABLE, types.VOID, []))
        else:
            self._end(block.terminator)

    def _read_phis(self, block: BasicBlock) -> list[Value]:
        derefs = self._demoter.phi_variables(block)
        for index, at in enumerate(block.phis):
            load = Instr(ops.LOAD, self.scope.type(at, self.word[at + 1]), [derefs[index]])
            self.code.define(at, self.word[at + 2], self.code.append(load))
        return derefs

    def _read_branch(self, node: CfgNode, at: int) -> dict[BasicBlock, list[int]]:
        """Set a node's test, and give its targets with the cases that lead to each."""
        word = self.word
        opcode = word[at] & 0xFFFF
        if opcode == spv.Op.Branch:
            return {self.scan.block(at, word[at + 1]): []}
        if opcode == spv.Op.BranchConditional:
            node.test = self._condition(at)
            return {self.scan.block(at, label): [] for label in word[at + 2 : at + 4]}
        if opcode != spv.Op.Switch:
            return {}
        node.test = selector = self.code.data(at, word[at + 1])
        default = self.scan.block(at, word[at + 2])
        targets = self._case_targets(at, selector, default)
        targets[default] = targets.pop(default)
        return targets
