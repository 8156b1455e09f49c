"""Structurizes a shader's control-flow graph by following its merge instructions.

Each merge instruction opens a construct, and maps its merge block, continue target and cases to
joins, whose block arguments replace the phis. A branch to one of those becomes an exit; any other
branch continues in the same block of the tree. Unreachable blocks are never read.

A line ends with its basic block, but compilers give none to a block that only branches, and Slang
gives none to a block that continues a statement. So each block of a construct, and the code after
it, starts on that construct's line.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.dominance import DOMINANCE
from shadir.errors import UnsupportedError
from shadir.formats.spirv.reader.basic_blocks import BasicBlock, FunctionScan
from shadir.formats.spirv.reader.body import FunctionReader
from shadir.formats.spirv.reader.scope import ModuleScope
from shadir.grammar import spv
from shadir.ir.control import (
    CASE,
    CONTINUE,
    HEADER,
    Construct,
    Exit,
    If,
    Join,
    Loop,
    Switch,
    in_continuing,
    is_back_edge,
    joins_of,
    may_exit,
)
from shadir.ir.debug import Location
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Block, Instr
from shadir.ir.limits import MAX_NESTING
from shadir.ir.values import Value

# Each costs another reading of the function.
_MAX_MOVED_MERGES: Final = 32


class _MergeMovedError(Exception):
    """The arms of a selection rejoin ahead of its merge, which now stands there instead."""


def structurize_by_merges(scope: ModuleScope, scan: FunctionScan) -> bool:
    """Read a body. Returns False if it is not structured, even after moving a few merges."""
    for _ in range(_MAX_MOVED_MERGES):
        try:
            MergeStructurizer(scope, scan).build()
        except _MergeMovedError:
            scan.restart()
        except UnsupportedError:
            scan.restart()
            break
        else:
            return True
    scan.restore_merges()
    return False


class MergeStructurizer(FunctionReader):
    def __init__(self, scope: ModuleScope, scan: FunctionScan) -> None:
        super().__init__(scope, scan)
        self._depth = 0
        self._headers: dict[Construct, BasicBlock] = {}

    def build(self) -> None:
        self._sequence(self._enter(self._begin(), []))
        if len(self.scan.blocks) > 1 and self.code.cross_block_users:
            self._check_dominance()

    def _sequence(self, block: BasicBlock | None) -> None:
        """Read on into the current block of the tree until something ends it."""
        while block is not None:
            self.code.read_range(block.start, block.merge_at or block.terminator)
            block = self._terminator(block)

    def _enter(self, block: BasicBlock, incoming: list[Value]) -> BasicBlock | None:
        """Bind a block's phis. A loop is read whole, so return the next block that is not one."""
        while True:
            if block.tree_block is not None:
                raise self._rejoined(block, block.tree_block)
            block.tree_block = self.code.block
            if not block.is_loop_header:
                for index, at in enumerate(block.phis):
                    self.code.define(at, self.word[at + 2], incoming[index])
                return block
            loop = self._loop(block, incoming)
            block = self.scan.block(block.merge_at, block.merge_label)
            if not self._leave(loop, block):
                return None
            incoming = list(loop.merge.params)

    def _terminator(self, block: BasicBlock) -> BasicBlock | None:
        at = block.terminator
        opcode = self.word[at] & 0xFFFF
        if opcode == spv.Op.Branch:
            return self._branch(block, self.scan.block(at, self.word[at + 1]))
        if opcode == spv.Op.BranchConditional:
            return self._conditional(block)
        if opcode == spv.Op.Switch:
            return self._switch(block)
        if self._depth and in_continuing(self.code.block):
            raise self.words.unsupported(at, "it leaves a continue construct")
        self._end(at)
        return None

    def _branch(self, source: BasicBlock, target: BasicBlock) -> BasicBlock | None:
        if target.join is None:
            return self._enter(target, self._arguments(source, target))
        self._exit(source, target, None, True)
        return None

    def _exit(
        self, source: BasicBlock, target: BasicBlock, condition: Value | None, when: bool
    ) -> None:
        join, block = target.join, self.code.block
        assert join is not None
        # Cases are put in order once all are read.
        allowed = block.parent is join.owner if join.kind == CASE else may_exit(block, join)
        if not allowed:
            raise self.words.unsupported(source.terminator, "it is not a structured exit")
        self.code.append(Exit(join, self._arguments(source, target), condition, when))

    def _conditional(self, block: BasicBlock) -> BasicBlock | None:
        at = block.terminator
        condition = self._condition(at)
        yes, no = self.scan.block(at, self.word[at + 2]), self.scan.block(at, self.word[at + 3])
        if block.merge_label and not block.is_loop_header:
            return self._selection(block, condition, yes, no)
        if yes is no:
            return self._branch(block, yes)
        if block.is_loop_header and isinstance(condition, Instr):
            # The branch had to share the line of the merge instruction.
            own = condition.loc if condition.block is self.code.block else None
            self.code.loc = own or self.code.loc
        if yes.join is not None and yes.join.kind != HEADER and not _is_exit_test(yes, no):
            self._exit(block, yes, condition, True)
            return self._branch(block, no)
        if no.join is not None:
            self._exit(block, no, condition, False)
            return self._branch(block, yes)
        return self._selection(block, condition, yes, no)

    def _selection(
        self, header: BasicBlock, condition: Value, yes: BasicBlock, no: BasicBlock
    ) -> BasicBlock | None:
        if yes is no:
            # Only one arm may hold the code, and it always runs.
            condition = self.scope.shader.constants.boolean(True)
        construct = If(condition)
        merge = self._open(construct, header, 0 if header.is_loop_header else header.merge_label)
        self._start(construct.then, construct)
        self._sequence(self._branch(header, yes))
        self._start(construct.otherwise, construct)
        if yes is not no:
            self._sequence(self._branch(header, no))
        else:
            undef = self.scope.shader.constants.undef
            self.code.append(Exit(construct.merge, [undef(p.type) for p in construct.merge.params]))
        return self._close(construct, merge)

    def _switch(self, header: BasicBlock) -> BasicBlock | None:
        at = header.terminator
        selector = self.code.data(at, self.word[at + 1])
        if not header.merge_label or header.is_loop_header:
            raise self.words.unsupported(at, "it has no OpSelectionMerge")
        construct = Switch(selector)
        merge = self._open(construct, header, header.merge_label)
        default = self.scan.block(at, self.word[at + 2])
        targets = self._case_targets(at, selector, default)
        cases = [construct.add_case(values, each is default) for each, values in targets.items()]
        own = [target for target in targets if target.join is None]
        for case, target in zip(cases, targets, strict=True):
            if target.join is None:
                self._map_to_join(target, case.join, self._arguments(header, target))
        for case, target in zip(cases, targets, strict=True):
            self._start(case, construct)
            if target.join is case.join:
                self._sequence(self._enter(target, list(case.join.params)))
            else:
                self._exit(header, target, None, True)
        for target in own:
            target.join = None
        self._order_cases(at, construct)
        return self._close(construct, merge)

    def _order_cases(self, at: int, switch: Switch) -> None:
        """Put each case straight ahead of the one that it falls into."""
        following: dict[Block, Block] = {}
        for case in switch.cases:
            sources = {exit.block for exit in case.join.exits}
            if len(sources) > 1:
                raise self.words.unsupported(at, "several cases fall into one")
            for source in sources:
                following[source] = case
        ordered: list[Block] = []
        for case in switch.cases:
            link: Block | None = None if case.join.exits else case
            while link is not None:
                ordered.append(link)
                link = following.get(link)
        if len(ordered) != len(switch.blocks):
            raise self.words.unsupported(at, "its cases do not fall through in one order")
        switch.blocks = ordered

    def _loop(self, header: BasicBlock, incoming: list[Value]) -> Loop:
        at = header.merge_at
        loop = Loop()
        self._open(loop, header, header.merge_label)
        self._add_params(header, loop.header, incoming)
        for index, phi in enumerate(header.phis):
            self.code.define(phi, self.word[phi + 2], loop.header.params[index])
        latch = self.scan.block(at, self.word[at + 2])
        if latch.join is not None and latch is not header:
            raise self.words.unsupported(at, "its continue target belongs to another construct")
        # A header that is also a case or a continue target maps to that join only from outside.
        outer = header.join
        header.join = loop.header
        self._map_to_join(latch, loop.continue_target, None)
        self._start(loop.body, loop)
        self.code.read_range(header.start, at)
        if self.code.loc is not loop.loc:
            _relocate(loop, self.code.loc)
        self._sequence(self._terminator(header))
        self._start(loop.continuing, loop)
        if latch is header:
            self.code.append(Exit(loop.header, list(loop.continue_target.params)))
        elif loop.continue_target.exits:
            self._sequence(self._enter(latch, list(loop.continue_target.params)))
        else:
            self._end_unreachable()
        latch.join, header.join = None, outer
        self._check_continuing(at, loop)
        return loop

    def _check_continuing(self, at: int, loop: Loop) -> None:
        end = loop.continuing.terminator
        early = [x for x in loop.merge.exits if x.block is loop.continuing and x.next is not end]
        if early or not is_back_edge(end) or len(loop.header.exits) != 1:
            raise self.words.unsupported(at, "its continue construct does not end in one back edge")

    def _open(self, construct: Construct, header: BasicBlock, label: int) -> BasicBlock | None:
        self._depth += 1
        if self._depth > MAX_NESTING:
            cause = f"control flow nests deeper than the limit of {MAX_NESTING}"
            if any(not each.merge_at for each in self._headers.values()):
                # The nesting may come from the constructs that we add for branches with no merge.
                raise self.words.unsupported(header.terminator, cause)
            raise self.words.error(header.terminator, cause)
        self.code.append(construct)
        self._headers[construct] = header
        at = header.merge_at
        if at and header.is_loop_header == isinstance(construct, Loop):
            control = self.word[at + (3 if header.is_loop_header else 2) : self.words.end(at)]
            if control[0]:
                construct.literals = tuple(control)
        if not label:
            return None
        merge = self.scan.block(header.terminator, label)
        # Older compilers let a merge block double as a continue target; then it stays that.
        if merge.join is None:
            self._map_to_join(merge, construct.merge, None)
        return merge

    def _close(self, construct: Construct, merge: BasicBlock | None) -> BasicBlock | None:
        if not self._leave(construct, merge) or merge is None:
            return None
        return self._enter(merge, list(construct.merge.params))

    def _leave(self, construct: Construct, merge: BasicBlock | None) -> bool:
        """Step out of a construct, and say whether anything runs after it."""
        self._depth -= 1
        self._start(construct.block, construct)
        if merge is not None and merge.join is construct.merge:
            merge.join = None
            if construct.merge.exits:
                return True
        self._end_unreachable()
        return False

    def _start(self, block: Block, construct: Construct) -> None:
        self.code.block, self.code.loc = block, construct.loc

    def _end_unreachable(self) -> None:
        builder = Builder(self.function)
        builder.loc = self.code.loc
        builder.at_end(self.code.block).unreachable()

    def _map_to_join(self, block: BasicBlock, join: Join, initial: list[Value] | None) -> None:
        block.join = join
        self._add_params(block, join, initial)

    def _add_params(self, block: BasicBlock, join: Join, initial: list[Value] | None) -> None:
        for index, at in enumerate(block.phis):
            type = self.scope.type(at, self.word[at + 1])
            param = join.add_param(type, None if initial is None else initial[index])
            self.scope.annotate(self.word[at + 2], param)

    def _rejoined(self, block: BasicBlock, first_tree_block: Block) -> Exception:
        """A block that is no join was reached twice. If from two arms, it becomes their merge."""
        ancestors: dict[Construct, Block] = {}
        inner = first_tree_block
        while inner.parent is not None:
            ancestors[inner.parent] = inner
            inner = inner.parent.block
        inner = self.code.block
        while inner.parent is not None and inner.parent not in ancestors:
            inner = inner.parent.block
        construct = inner.parent
        if isinstance(construct, If) and ancestors[construct] is not inner:
            header = self._headers[construct]
            if not header.is_loop_header:
                header.merge_label = block.label
                return _MergeMovedError()
        return self.words.unsupported(block.start - 2, "control flow here is not structured")

    def _check_dominance(self) -> None:
        dominance = DOMINANCE.of(self.function)
        for instr in self.code.cross_block_users:
            for operand in instr.operands:
                if isinstance(operand, Instr) and not dominance.dominates(operand, instr):
                    cause = "a value is used where its definition may not have run"
                    raise self.words.error(self.scan.at, cause)


def _is_exit_test(yes: BasicBlock, no: BasicBlock) -> bool:
    """Whether a branch continues a loop or else leaves it. Trip counts need it as a break."""
    stay = yes.join
    return stay is not None and stay.kind == CONTINUE and no.join is stay.owner.merge


def _relocate(loop: Loop, loc: Location | None) -> None:
    """A loop is on the line of its merge instruction, not that of the branch that enters it."""
    loop.loc = loc
    for join in joins_of(loop):
        for param in join.params:
            param.loc = loc
