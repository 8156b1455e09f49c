"""Memory dependence analysis: whether a write may clobber a path between two points.

One walk numbers the instructions and indexes each write by the `AliasSet` that it may touch. A
query then looks only at that set's writes between the two points, and gives up after `SEARCH_LIMIT`
of those, so nothing is kept for each branch and the cost stays linear.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis import alias
from shadir.analysis.accesses import is_confined
from shadir.analysis.dominance import DOMINANCE
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.control import Construct, If, Loop, arm_around
from shadir.ir.derefs import Path
from shadir.ir.instructions import Block, Instr
from shadir.ir.op import ORDERS, PASS_THROUGH, TEXTURE, UNKNOWN, WRITES
from shadir.ir.shader import Function
from shadir.ir.types import POINTER_KIND
from shadir.ir.values import Variable

SEARCH_LIMIT: Final = 48


class Write:
    """An instruction that may write to `path`; with no path, to anything in its alias set."""

    def __init__(self, instr: Instr, path: Path | None) -> None:
        self.instr = instr
        self.path = path
        self.order = instr.mark


class AliasSet:
    """Memory that overlaps no other set, with the writes to it in program order."""

    def __init__(self) -> None:
        self.writes: list[Write] = []

    def count_before(self, order: int) -> int:
        low, high = 0, len(self.writes)
        while low < high:
            middle = (low + high) >> 1
            if self.writes[middle].order < order:
                low = middle + 1
            else:
                high = middle
        return low


class Clobbers:
    """A snapshot of a function's writes. It keeps each instruction's number in its `mark`.

    It stays sound while accesses are removed, and while new ones take the `mark` of a neighbour
    and write nothing that was not written there before.
    """

    def __init__(self, function: Function) -> None:
        self.function = function
        # Every load, store and copy, in program order.
        self.accesses: list[Instr] = []
        self._effects: list[Instr] = []
        self._loop_ends: dict[Construct, int] = {}
        self._count = 0
        self._walk(function.body)
        self._indexed = False
        self._spaces: dict[int, AliasSet] = {}
        self._locals: dict[Variable, AliasSet] = {}
        self._escaped: set[Variable] = set()
        # Writes that may reach any global or escaped local, and those that reach shared memory.
        self._unknown = AliasSet()
        self._fences = AliasSet()

    def _walk(self, block: Block) -> None:
        instr = block.first
        while instr is not None:
            self._count += 1
            instr.mark = self._count
            op = instr.op
            if op is ops.LOAD:
                self.accesses.append(instr)
            elif op.traits & (WRITES | ORDERS | UNKNOWN):
                self._effects.append(instr)
                if op is ops.STORE or op is ops.COPY:
                    self.accesses.append(instr)
            elif isinstance(instr, Construct):
                for inner in instr.blocks:
                    self._walk(inner)
                if isinstance(instr, Loop):
                    self._loop_ends[instr] = self._count
            instr = instr.next

    def dominates(self, earlier: Instr, later: Instr) -> bool:
        """Whether every path to `later` passes `earlier`, given that it stands after `earlier`."""
        if earlier.block is later.block or earlier.block is self.function.body:
            return True
        return DOMINANCE.of(self.function).dominates(earlier, later)

    def last_write(self, path: Path, reader: Instr) -> Write | None:
        """The nearest write through a pointer that may touch a path and run ahead of `reader`."""
        alias_set = self._alias_set(path)
        index = alias_set.count_before(reader.mark)
        stop = max(0, index - SEARCH_LIMIT)
        while index > stop:
            index -= 1
            write = alias_set.writes[index]
            if _may_clobber(write, path) and not _in_other_arm(write.instr, reader):
                return write
        return None

    def may_change(self, path: Path, earlier: Instr, later: Instr) -> bool:
        """Whether a path may be written after `earlier` and before `later`, which it dominates."""
        end = self._search_end(earlier, later)
        alias_set = self._alias_set(path)
        if self._written(alias_set, path, earlier, later, end):
            return True
        if path.variable is not None and self._locals.get(path.variable) is alias_set:
            return False
        if path.mode == spv.StorageClass.Generic:
            return True
        if self._written(self._unknown, path, earlier, later, end):
            return True
        return self._written(self._fences, path, earlier, later, end) and alias.is_shared(
            self.function.shader, path.mode
        )

    def may_change_images(self, earlier: Instr, later: Instr) -> bool:
        """As `may_change`, for texels. A sampled image may be a view of one that is written."""
        self._index_all()
        end = self._search_end(earlier, later)
        for alias_set in [self._space(alias.DEVICE_MEMORY), self._unknown, self._fences]:
            if alias_set.count_before(earlier.mark + 1) != alias_set.count_before(end):
                return True
        return False

    def _search_end(self, earlier: Instr, later: Instr) -> int:
        """The number past the last instruction that may run between the two."""
        end = later.mark
        if self._loop_ends:
            construct = later.block.parent
            while construct is not None and construct.mark > earlier.mark:
                if construct.op is ops.LOOP:
                    end = self._loop_ends[construct] + 1
                construct = construct.block.parent
        return end

    def _written(
        self, alias_set: AliasSet, path: Path, earlier: Instr, later: Instr, end: int
    ) -> bool:
        if not alias_set.writes:
            return False
        start, stop = alias_set.count_before(earlier.mark + 1), alias_set.count_before(end)
        if stop - start > SEARCH_LIMIT:
            return True
        repeats = end != later.mark
        for index in range(start, stop):
            write = alias_set.writes[index]
            if _may_clobber(write, path) and (repeats or not _in_other_arm(write.instr, later)):
                return True
        return False

    def _index_all(self) -> None:
        if not self._indexed:
            self._indexed = True
            for instr in self._effects:
                self._index(instr)

    def _alias_set(self, path: Path) -> AliasSet:
        self._index_all()
        variable = path.variable
        if variable is None or path.mode != spv.StorageClass.Function:
            return self._space(alias.space(path.mode))
        alias_set = self._locals.get(variable)
        return alias_set if alias_set is not None else self._local_set(variable)

    def _local_set(self, variable: Variable) -> AliasSet:
        if variable not in self._escaped:
            if is_confined(variable):
                alias_set = self._locals[variable] = AliasSet()
                return alias_set
            self._escaped.add(variable)
        return self._space(spv.StorageClass.Function)

    def _space(self, space: int) -> AliasSet:
        alias_set = self._spaces.get(space)
        if alias_set is None:
            alias_set = self._spaces[space] = AliasSet()
        return alias_set

    def _index(self, instr: Instr) -> None:
        op = instr.op
        if op is ops.STORE or op is ops.COPY:
            self._index_write(instr, Path(instr.operands[0]))
        elif op.traits & UNKNOWN:
            self._unknown.writes.append(Write(instr, None))
        else:
            if op.traits & ORDERS:
                self._fences.writes.append(Write(instr, None))
            if op.traits & WRITES:
                self._index_operands(instr)

    def _index_operands(self, instr: Instr) -> None:
        if instr.op.traits & (TEXTURE | PASS_THROUGH):
            # A texel buffer may be a view of any buffer.
            self._space(alias.DEVICE_MEMORY).writes.append(Write(instr, None))
        for operand in instr.operands:
            if operand.type.kind == POINTER_KIND:
                self._index_write(instr, Path(operand))

    def _index_write(self, instr: Instr, path: Path) -> None:
        if path.mode == spv.StorageClass.Generic:
            self._unknown.writes.append(Write(instr, None))
        else:
            self._alias_set(path).writes.append(Write(instr, path))


def _may_clobber(write: Write, path: Path) -> bool:
    if write.instr.op is ops.REMOVED:
        return False
    return write.path is None or alias.compare(write.path, path) != alias.DISJOINT


def _in_other_arm(write: Instr, reader: Instr) -> bool:
    """Whether `write` stands in the first arm of an `if` that has `reader` in its second."""
    block = reader.block
    construct = block.parent
    while construct is not None and construct.mark > write.mark:
        block = construct.block
        construct = block.parent
    if not isinstance(construct, If) or block is not construct.otherwise:
        return False
    return arm_around(write.block, construct) is construct.then
