"""A function's basic blocks, found by a scan that decodes none of their instructions."""

from __future__ import annotations

from typing import Final

from shadir.formats.spirv.reader.scope import ModuleScope
from shadir.formats.spirv.reader.words import Words
from shadir.grammar import spv
from shadir.ir.control import Join, release_block
from shadir.ir.instructions import Block
from shadir.ir.native_int import i64
from shadir.ir.shader import Function

# Compilers leave these, and `DebugLine` among the extended ones, where no code may stand.
_LINES: Final = (spv.Op.Line, spv.Op.NoLine, spv.Op.ExtInst)


class BasicBlock:
    def __init__(self, label: i64, start: i64) -> None:
        self.label = label
        self.start = start
        self.phis: list[int] = []
        self.merge_at = 0  # Its merge instruction, if it has one.
        self.merge_label = 0
        self.terminator = 0
        self.is_loop_header = False
        # While the tree is built: the join that a branch to it exits to, the block that it was
        # read into, and the ids that its phis take from each predecessor.
        self.join: Join | None = None
        self.tree_block: Block | None = None
        self.incoming: dict[int, list[int]] | None = None


class FunctionScan:
    def __init__(self, scope: ModuleScope, function: Function, at: i64) -> None:
        self.function = function
        self.at = at
        self.param_ids: list[int] = []
        self.blocks: dict[int, BasicBlock] = {}
        self._words = scope.words
        self.end = self._scan(scope)

    def block(self, at: i64, label: i64) -> BasicBlock:
        block = self.blocks.get(label)
        if block is None:
            raise self._words.error(at, f"%{label} is not a block of this function")
        return block

    def restart(self) -> None:
        """Forget what has been read of the body."""
        release_block(self.function.body)
        self.function.locals.clear()
        for block in self.blocks.values():
            block.join = block.tree_block = None

    def restore_merges(self) -> None:
        for block in self.blocks.values():
            block.merge_label = self._words.all[block.merge_at + 1] if block.merge_at else 0

    def _scan(self, scope: ModuleScope) -> int:
        words, word = scope.words, scope.words.all
        block: BasicBlock | None = None
        at = words.end(self.at)
        while at < len(word):
            end = words.checked_end(at)
            opcode = word[at] & 0xFFFF
            if block is not None:
                if self._ends_block(scope, block, opcode, at):
                    block = None
            elif opcode == spv.Op.Label:
                if word[at + 1] in self.blocks:
                    raise scope.redefined(at, word[at + 1])
                block = self.blocks[word[at + 1]] = BasicBlock(word[at + 1], end)
            elif opcode == spv.Op.FunctionEnd:
                return end
            elif opcode == spv.Op.FunctionParameter and not self.blocks:
                scope.annotate(word[at + 2], self.function.add_param(scope.type(at, word[at + 1])))
                self.param_ids.append(word[at + 2])
            elif opcode not in _LINES:
                raise words.error(at, "it stands outside any block")
            at = end
        raise words.error(at, "truncated: the module ends inside a function")

    def _ends_block(self, scope: ModuleScope, block: BasicBlock, opcode: i64, at: i64) -> bool:
        if opcode == spv.Op.Phi:
            block.phis.append(at)
        elif opcode == spv.Op.LoopMerge or opcode == spv.Op.SelectionMerge:
            if block.merge_at:
                raise scope.words.error(at, "its block has a merge instruction already")
            block.merge_at, block.merge_label = at, scope.words.all[at + 1]
            block.is_loop_header = opcode == spv.Op.LoopMerge
        elif opcode == spv.Op.Label or opcode == spv.Op.FunctionEnd:
            raise scope.words.error(at, "the block before it has no terminator")
        elif (
            spv.Op.Branch <= opcode <= spv.Op.Unreachable or scope.words.encoding(at).op.terminates
        ):
            block.terminator = at
            if block.merge_at:
                _check_gap(scope.words, block.merge_at, at)
            return True
        return False


def _check_gap(words: Words, merge: int, terminator: int) -> None:
    at = words.end(merge)
    while at < terminator:
        if words.all[at] & 0xFFFF not in _LINES:
            raise words.error(at, "it stands between a merge instruction and its branch")
        at = words.end(at)
