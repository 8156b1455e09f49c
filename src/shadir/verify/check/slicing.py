"""Backward slices: the instructions that a shader's effects depend on.

The slice of all that can run gives the live instructions. The slice of what one run computed with
defined results gives those that the run has tested.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable

from shadir.analysis.interface import Interface
from shadir.ir import ops
from shadir.ir.control import Construct, Exit, Param
from shadir.ir.instructions import Instr
from shadir.ir.op import PASS_THROUGH, STRUCTURE
from shadir.ir.shader import Function
from shadir.ir.types import VOID
from shadir.ir.values import Value
from shadir.verify.check.cells import Cells, callee_of, is_internal, is_pointer, written_by
from shadir.verify.check.reachability import reachable_instructions

_UNCOUNTED = (ops.DEREF_VAR, ops.RETURN, ops.UNREACHABLE)


class DependenceGraph:
    def __init__(self, interface: Interface) -> None:
        self.reachable = reachable_instructions(interface)
        self._cells = Cells(self.reachable)
        # What each parameter and each function gets: the instruction that passes it, and the value.
        self._incoming: dict[Value, list[tuple[Instr, Value]]] = defaultdict(list)
        self.effects: list[Instr] = []
        self.branches: list[Instr] = []
        for instr in self.reachable:
            self._add(instr)
        everything = set(self.reachable)
        found = self.slice([*self.effects, *self.branches], everything)
        self.live = [each for each in self.reachable if each in found and _counts(each)]

    def _add(self, instr: Instr) -> None:
        op, operands = instr.op, instr.operands
        if isinstance(instr, Exit):
            self._pass(instr, instr.target.params, instr.args)
        if op is ops.EXIT_IF or (isinstance(instr, Construct) and operands):
            self.branches.append(instr)
        elif callee := callee_of(instr):
            self._pass(instr, callee.params, operands[1:])
        elif op is ops.RETURN:
            self._incoming[instr.block.function] += [(instr, each) for each in operands]
        elif not op.traits & STRUCTURE:
            self._pass_to_callbacks(instr)
            if self._is_effect(instr):
                self.effects.append(instr)

    def _pass_to_callbacks(self, instr: Instr) -> None:
        """An instruction calls the functions that it names, with arguments made of its operands."""
        for each in () if instr.op.is_non_semantic else instr.operands:
            if isinstance(each, Function):
                self._pass(instr, each.params, [instr] * len(each.params))

    def _pass(self, instr: Instr, params: list[Param], arguments: list[Value]) -> None:
        for param, argument in zip(params, arguments, strict=True):
            self._incoming[param].append((instr, argument))

    def _is_effect(self, instr: Instr) -> bool:
        op = instr.op
        if op.removable or op.is_non_semantic or op is ops.UNREACHABLE:
            return False
        if pointers := written_by(instr):
            is_plain = not op.traits & PASS_THROUGH or op.name.startswith("OpCooperative")
            cells = self._cells
            return not is_plain or not all(
                is_internal(each) and cells.is_tracked(cells.of(each)) for each in pointers
            )
        is_unknown = bool(op.traits & PASS_THROUGH) and instr.type is not VOID
        return not is_unknown or not instr.use_count

    def writers_of(self, pointer: Value) -> list[Instr]:
        return self._cells.writers.get(self._cells.of(pointer), [])

    def slice(
        self, roots: Iterable[Instr], ran: Container[Value], blind: Container[Value] = ()
    ) -> set[Value]:
        """All that the roots depend on, by way of instructions that are in `ran`.

        Of a store in `blind`, only the address counts.
        """
        found: set[Value] = set()
        read: set[Value] = set()
        waiting: list[Value] = [each for each in roots if each in ran]
        while waiting:
            value = waiting.pop()
            if value in found or not value.tracked:
                continue
            if isinstance(value, Param | Function):
                waiting += [given for by, given in self._incoming.get(value, ()) if by in ran]
                waiting += value.operands
            elif value.op.is_deref:
                waiting += value.operands
            elif value not in ran:
                continue
            elif value in blind:
                waiting += written_by(value)
            elif isinstance(value, Exit):
                waiting.append(value.condition)
            elif callee := callee_of(value):
                waiting.append(callee)
            else:
                waiting += value.operands
                for cell in self._cells_read(value):
                    if cell not in read:
                        read.add(cell)
                        waiting += self._cells.writers.get(cell, ())
            found.add(value)
        return found

    def _cells_read(self, instr: Value) -> list[Value]:
        is_store = instr.op is ops.STORE or instr.op is ops.COPY
        return [self._cells.of(each) for each in instr.operands[is_store:] if is_pointer(each)]


def _counts(instr: Instr) -> bool:
    """Control flow counts through its conditions, and a call through its callee."""
    return not (instr.op.traits & STRUCTURE or instr.op in _UNCOUNTED or callee_of(instr))
