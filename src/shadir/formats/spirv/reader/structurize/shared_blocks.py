"""Structurizes a selection whose arms share blocks before they reach its merge block.

SPIR-V allows this, but no exit of the tree can express it. So a shared block follows the `if`
under a guard, and each branch to it stores its target in a *selector* variable and yields:

    if (a && b) {} else { x(); }        if a { next = end; yield if b; next = x } else { next = x }
    end();                              if next == x { x; next = end }
                                        end

No code is copied, and every merge and loop stays where the module put it, so the invocations that
must reconverge there still do. Those that reach a shared block by different paths run it together,
which SPIR-V allows; under maximal reconvergence it allows no such block.
"""

from __future__ import annotations

from shadir.formats.spirv.reader.basic_blocks import BasicBlock, FunctionScan
from shadir.formats.spirv.reader.cfg import ControlFlowGraph
from shadir.formats.spirv.reader.scope import ModuleScope
from shadir.formats.spirv.reader.structurize.loops import reverse_post_order, scratch_variable
from shadir.formats.spirv.reader.structurize.merges import MergeStructurizer
from shadir.formats.spirv.reader.structurize.reg2mem import ValueDemoter
from shadir.ir import ops, types
from shadir.ir.control import Exit, If
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Block
from shadir.ir.values import Value


class SharedBlockStructurizer(MergeStructurizer):
    def __init__(self, scope: ModuleScope, scan: FunctionScan) -> None:
        super().__init__(scope, scan)
        self._demoter = ValueDemoter(scope, scan.function)
        self._selector = scratch_variable(scan.function, types.U32)
        self._shared: dict[BasicBlock, list[BasicBlock]] = {}
        # The blocks still to be reached through the selector, each with the header of its
        # selection.
        self._pending: dict[BasicBlock, BasicBlock] = {}
        self._numbers: dict[BasicBlock, int] = {}
        self._reached: set[BasicBlock] = set()

    def build(self) -> None:
        first = self._begin()
        self._shared = _shared_blocks(ControlFlowGraph(self.scope, self.scan), first)
        self._sequence(self._enter(first, []))
        self._demoter.restore_dominance()

    def _selection(
        self, header: BasicBlock, condition: Value, yes: BasicBlock, no: BasicBlock
    ) -> BasicBlock | None:
        shared = self._shared.get(header)
        if shared is None or header.is_loop_header or not header.merge_label:
            return super()._selection(header, condition, yes, no)
        construct = If(condition)
        self._open(construct, header, 0)
        merge = self.scan.block(header.terminator, header.merge_label)
        for block in [*shared, merge]:
            if block.join is None:
                block.join = construct.merge
                self._pending[block] = header
        for arm, target in ((construct.then, yes), (construct.otherwise, no)):
            self.code.block = arm
            self._sequence(self._branch(header, target))
        self.code.block = construct.block
        for block in shared:
            self._read_under_guard(block, header)
        self._depth -= 1
        if self._pending.get(merge) is header and self._resolve(merge):
            return self._enter(merge, self._load_phis(merge))
        self._end_unreachable()
        return None

    def _read_under_guard(self, block: BasicBlock, header: BasicBlock) -> None:
        if self._pending.get(block) is not header or not self._resolve(block):
            raise self._rejoined(block, self.code.block)
        builder = Builder(self.function).at_end(self.code.block)
        guard = builder.emit_if(
            builder.alu(ops.IEQ, builder.load(self._selector), self._number(block))
        )
        builder.at_end(guard.otherwise).exit(guard.merge, [])
        self._headers[guard] = header
        self.code.block = guard.then
        self._sequence(self._enter(block, self._load_phis(block)))
        self.code.block = guard.block

    def _resolve(self, block: BasicBlock) -> bool:
        """Say whether any branch has led to the block."""
        del self._pending[block]
        block.join = None
        return block in self._reached

    def _load_phis(self, block: BasicBlock) -> list[Value]:
        builder = Builder(self.function).at_end(self.code.block)
        loads: list[Value] = []
        for index, deref in enumerate(self._demoter.phi_variables(block)):
            loads.append(builder.load(deref))
            self.scope.annotate(self.word[block.phis[index] + 2], loads[index])
        return loads

    def _number(self, block: BasicBlock) -> Value:
        """What the selector holds on the way to a block."""
        number = self._numbers.setdefault(block, len(self._numbers))
        return self.scope.shader.constants.scalar(types.U32, number)

    def _exit(
        self, source: BasicBlock, target: BasicBlock, condition: Value | None, when: bool
    ) -> None:
        header, construct = self._pending.get(target), self.code.block.parent
        if header is None:
            super()._exit(source, target, condition, when)
            return
        if construct is None or self._headers[construct] is not header:
            raise self.words.unsupported(source.terminator, "it is not a structured exit")
        # If the exit is not taken, the next one overwrites these stores.
        builder = Builder(self.function).at_end(self.code.block)
        values = self._arguments(source, target)
        for index, deref in enumerate(self._demoter.phi_variables(target)):
            builder.store(deref, values[index])
        builder.store(self._selector, self._number(target))
        self.code.append(Exit(construct.merge, [], condition, when))
        self._reached.add(target)

    def _rejoined(self, block: BasicBlock, first_tree_block: Block) -> Exception:
        return self.words.unsupported(block.start - 2, "control flow here is not structured")


def _shared_blocks(cfg: ControlFlowGraph, first: BasicBlock) -> dict[BasicBlock, list[BasicBlock]]:
    """For each header, the blocks in its construct that have several predecessors but no join.

    They are listed in topological order.
    """
    shared: dict[BasicBlock, list[BasicBlock]] = {}
    headers: dict[BasicBlock, BasicBlock] = {}
    joins: set[BasicBlock] = set()
    predecessors: dict[BasicBlock, int] = {}
    for block in reverse_post_order(first, cfg.successors):
        header = headers.get(block, first)
        if predecessors.get(block, 0) > 1 and block not in joins:
            shared.setdefault(header, []).append(block)
        declared = cfg.joins(block)
        joins.update(declared)
        if block.merge_at:
            headers.setdefault(declared[0], header)
            header = block
        for target in cfg.successors(block):
            headers.setdefault(target, header)
            predecessors[target] = predecessors.get(target, 0) + 1
    return shared
