"""The edges between a function's basic blocks, for a reader that needs them ahead of the code."""

from __future__ import annotations

from shadir.formats.spirv.reader.basic_blocks import BasicBlock, Outline
from shadir.formats.spirv.reader.scope import ModuleScope
from shadir.grammar import spv


class Flow:
    def __init__(self, scope: ModuleScope, outline: Outline) -> None:
        self._scope = scope
        self._word = scope.words.all
        self._outline = outline
        # The type of each local id, as that of a selector says how long its cases are.
        self._type_ids: dict[int, int] = {}
        at = outline.at
        while at < outline.end:
            if scope.words.encoding(at).has_type:
                self._type_ids[self._word[at + 2]] = self._word[at + 1]
            at = scope.words.end(at)

    def targets(self, block: BasicBlock) -> list[BasicBlock]:
        """Where it branches to, each once."""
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
        return [self._outline.block(at, label) for label in dict.fromkeys(labels)]

    def joins(self, header: BasicBlock) -> list[BasicBlock]:
        """Where a header says that flow comes together: its merge, then any latch or cases."""
        at = header.merge_at
        if not at:
            return []
        joins = [self._outline.block(at, header.merge_label)]
        if header.is_loop_header:
            joins.append(self._outline.block(at, self._word[at + 2]))
        elif self._word[header.terminator] & 0xFFFF == spv.Op.Switch:
            joins.extend(self.targets(header))
        return joins

    def reverse_post_order(self, first: BasicBlock) -> list[BasicBlock]:
        finished: list[BasicBlock] = []
        stack, waiting = [first], {first: self.targets(first)}
        while stack:
            if not waiting[stack[-1]]:
                finished.append(stack.pop())
                continue
            target = waiting[stack[-1]].pop()
            if target not in waiting:
                waiting[target] = self.targets(target)
                stack.append(target)
        return finished[::-1]

    def _width(self, at: int, id: int) -> int:
        if id in self._type_ids:
            return self._scope.type(at, self._type_ids[id]).width
        return self._scope.value(at, id).type.width
