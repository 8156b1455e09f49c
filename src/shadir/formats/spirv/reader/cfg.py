"""A function's control-flow graph, for a structurizer that needs it before reading the code."""

from __future__ import annotations

from shadir.formats.spirv.reader.basic_blocks import BasicBlock, FunctionScan
from shadir.formats.spirv.reader.scope import ModuleScope
from shadir.grammar import spv


class ControlFlowGraph:
    def __init__(self, scope: ModuleScope, scan: FunctionScan) -> None:
        self._scope = scope
        self._word = scope.words.all
        self._scan = scan
        # The type of each local id, as that of a selector says how long its cases are.
        self._type_ids: dict[int, int] = {}
        at = scan.at
        while at < scan.end:
            if scope.words.encoding(at).has_type:
                self._type_ids[self._word[at + 2]] = self._word[at + 1]
            at = scope.words.end(at)

    def successors(self, block: BasicBlock) -> list[BasicBlock]:
        """Each is listed once."""
        at, word = block.terminator, self._word
        opcode = word[at] & 0xFFFF
        labels: list[int] = []
        if opcode == spv.Op.Branch:
            labels = [word[at + 1]]
        elif opcode == spv.Op.BranchConditional:
            labels = word[at + 2 : at + 4]
        elif opcode == spv.Op.Switch:
            step = 3 if self._width(at, word[at + 1]) == 64 else 2
            labels = word[at + 2 : self._scope.words.end(at) : step]
        return [self._scan.block(at, label) for label in dict.fromkeys(labels)]

    def joins(self, header: BasicBlock) -> list[BasicBlock]:
        """The joins that a header declares: its merge block, then its continue target or cases."""
        at = header.merge_at
        if not at:
            return []
        joins = [self._scan.block(at, header.merge_label)]
        if header.is_loop_header:
            joins.append(self._scan.block(at, self._word[at + 2]))
        elif self._word[header.terminator] & 0xFFFF == spv.Op.Switch:
            joins.extend(self.successors(header))
        return joins

    def _width(self, at: int, id: int) -> int:
        if id in self._type_ids:
            return self._scope.type(at, self._type_ids[id]).width
        return self._scope.value(at, id).type.width
