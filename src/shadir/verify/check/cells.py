"""Memory as the measure of coverage sees it: each variable is one cell, whatever the order."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.derefs import root_of
from shadir.ir.instructions import Instr
from shadir.ir.op import PASS_THROUGH, WRITES
from shadir.ir.shader import Function
from shadir.ir.types import VOID, PointerType
from shadir.ir.values import Value, Variable, holds_data

Mode = spv.StorageClass
_INTERNAL_MODES = (Mode.Function, Mode.Private, Mode.Workgroup)


def callee_of(instr: Value) -> Function | None:
    """The function that a call runs, if it has a body."""
    if instr.op is not ops.CALL:
        return None
    callee = instr.operands[0]
    return callee if isinstance(callee, Function) and not callee.is_imported else None


def is_pointer(value: Value) -> bool:
    return isinstance(value.type, PointerType) and holds_data(value)


def is_internal(pointer: Value) -> bool:
    """Whether only the shader itself can read what it points to."""
    return isinstance(pointer.type, PointerType) and pointer.type.mode in _INTERNAL_MODES


def written_by(instr: Value) -> list[Value]:
    """The pointers that an instruction writes through. One that we do not model, and that has a
    result, is taken to be a load."""
    op = instr.op
    if op is ops.STORE or op is ops.COPY:
        return instr.operands[:1]
    if not op.traits & WRITES or callee_of(instr):
        return []
    if op.traits & PASS_THROUGH and instr.type is not VOID:
        return []
    return [each for each in instr.operands if is_pointer(each)]


class Cells:
    """Pointers that may lead to the same variable share a cell, as in Steensgaard's analysis."""

    def __init__(self, instructions: Iterable[Instr]) -> None:
        self._parents: dict[Value, Value] = {}
        writes: list[tuple[Value, Instr]] = []
        escaping: list[Value] = []
        for instr in instructions:
            if callee := callee_of(instr):
                for param, argument in zip(callee.params, instr.operands[1:], strict=True):
                    if is_pointer(param) and (cell := self.of(argument)) is not self.of(param):
                        self._parents[cell] = self.of(param)
            elif instr.op is ops.STORE:
                writes.append((instr.operands[0], instr))
                escaping += filter(is_pointer, instr.operands[1:2])
            elif instr.op is not ops.LOAD and root_of(instr) is instr:
                writes += [(pointer, instr) for pointer in written_by(instr)]
                if instr.op is not ops.DEREF_VAR and instr.op is not ops.COPY:
                    escaping += filter(is_pointer, instr.operands)
        self.writers: dict[Value, list[Instr]] = defaultdict(list)
        for pointer, instr in writes:
            self.writers[self.of(pointer)].append(instr)
        # The cells that something other than loads, stores and copies may reach.
        self.escaped = {self.of(pointer) for pointer in escaping}
        self.shared_by_calls = {self._find(each) for each in list(self._parents)}

    def of(self, pointer: Value) -> Value:
        root = root_of(pointer)
        return self._find(root.operands[0] if root.op is ops.DEREF_VAR else root)

    def is_tracked(self, cell: Value) -> bool:
        """Whether it stands for known variables, and not for wherever some pointer leads."""
        return isinstance(cell, Variable) or cell in self.shared_by_calls

    def _find(self, cell: Value) -> Value:
        root = cell
        while root in self._parents:
            root = self._parents[root]
        while cell is not root:
            self._parents[cell], cell = root, self._parents[cell]
        return root
