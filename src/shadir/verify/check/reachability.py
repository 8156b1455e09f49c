"""Conditional constant propagation, to leave out of the coverage the code that can never run.

It uses no pass, or one that wrongly deleted code would also excuse that code from being tested.
A front end keeps its values in variables, so a variable counts as constant if all stores agree.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Final

from shadir.analysis.constant_folding import evaluate
from shadir.analysis.interface import Interface
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.control import Construct, Exit, If, Join, Switch
from shadir.ir.derefs import Path, constant_index, is_step, pointer_type
from shadir.ir.floats import APPROXIMATE, ROUND_TO_NEAREST
from shadir.ir.instructions import Block, Instr
from shadir.ir.op import PASS_THROUGH
from shadir.ir.shader import Function
from shadir.ir.values import Constant, Value
from shadir.verify.check.cells import Cells, callee_of

# Each round is sound, so stopping early only leaves some dead code in.
_MAX_ROUNDS: Final = 6
_PRIVATE_MODES: Final = (spv.StorageClass.Function, spv.StorageClass.Private)


def reachable_instructions(interface: Interface) -> list[Instr]:
    """Those that may run, for some inputs and some values of the specialisation constants."""
    known: dict[Value, Constant] = {}
    reachable = interface.instructions()
    for _ in range(_MAX_ROUNDS):
        before = len(reachable), len(known)
        reachable = _Round(interface, reachable, known).reachable
        if before == (len(reachable), len(known)):
            break
    return reachable


class _Round:
    """Walks the code once, knowing that no more than `candidates` can run."""

    def __init__(
        self, interface: Interface, candidates: list[Instr], known: dict[Value, Constant]
    ) -> None:
        self._pool, self._known = interface.entry.function.shader.constants, known
        self._cells = Cells(candidates)
        self._initialised = {self._cells.of(v) for v in interface.variables if v.initializer}
        self._initialised |= {
            self._cells.of(v) for f in interface.functions for v in f.locals if v.initializer
        }
        self._contents: dict[Value, Constant | None] = {}
        # What each parameter is given, and what each function returns.
        self._sources: dict[Value, list[Value]] = defaultdict(list)
        for instr in candidates:
            if callee := callee_of(instr):
                for param, argument in zip(callee.params, instr.operands[1:], strict=True):
                    self._sources[param].append(argument)
            elif instr.op is ops.RETURN:
                self._sources[instr.block.function] += instr.operands
            elif instr.op.traits & PASS_THROUGH and not instr.op.is_non_semantic:
                # It calls any function that it names, with arguments that we cannot know.
                for function in [each for each in instr.operands if isinstance(each, Function)]:
                    for param in function.params:
                        self._sources[param].append(param)
        self._exits: dict[Join, list[Exit]] = defaultdict(list)
        self._functions, self._found = [interface.entry.function], {interface.entry.function}
        self.reachable: list[Instr] = []
        for function in self._functions:
            for param in function.params:
                self._learn(param, self._common(self._sources[param]))
            self._block(function.body)

    def _constant(self, value: Value) -> Constant | None:
        return value if isinstance(value, Constant) else self._known.get(value)

    def _common(self, values: list[Value]) -> Constant | None:
        first = self._constant(values[0]) if values else None
        return first if first and all(self._constant(each) is first for each in values) else None

    def _learn(self, value: Value, constant: Constant | None) -> None:
        if constant is not None:
            self._known[value] = constant

    def _block(self, block: Block) -> None:
        for instr in block.instructions():
            self.reachable.append(instr)
            if isinstance(instr, Construct):
                if not self._construct(instr):
                    return
            elif isinstance(instr, Exit):
                test = self._constant(instr.condition) if instr.op is ops.EXIT_IF else None
                if test is None or bool(test.bits) == instr.when:
                    self._exits[instr.target].append(instr)
                    if test is not None:
                        return
            else:
                self._visit(instr)

    def _construct(self, construct: Construct) -> bool:
        """Says whether its merge is reached."""
        for block, is_entered in zip(construct.blocks, self._entered(construct), strict=True):
            if is_entered or block.entry in self._exits:
                self._block(block)
        exits = self._exits[construct.merge]
        for param in construct.merge.params:
            self._learn(param, self._common([each.operands[param.index] for each in exits]))
        return bool(exits)

    def _entered(self, construct: Construct) -> list[bool]:
        """For each block, whether the construct may lead straight to it."""
        if not isinstance(construct, If | Switch):
            return [True, False]
        test = self._constant(construct.operands[0])
        if test is None:
            return [True] * len(construct.blocks)
        if isinstance(construct, If):
            return [bool(test.bits), not test.bits]
        chosen = [test.bits in case.values for case in construct.cases]
        return chosen if any(chosen) else [case.is_default for case in construct.cases]

    def _visit(self, instr: Instr) -> None:
        for each in () if instr.op.removable or instr.op.is_non_semantic else instr.operands:
            if isinstance(each, Function) and not each.is_imported and each not in self._found:
                self._found.add(each)
                self._functions.append(each)
        if instr in self._known:
            return
        if instr.op is ops.LOAD:
            self._learn(instr, self._load(instr.operands[0]))
        elif callee := callee_of(instr):
            self._learn(instr, self._common(self._sources[callee]))
        elif instr.op.pure and instr.type.plain and not instr.op.is_deref:
            self._learn(instr, self._fold(instr))

    def _fold(self, instr: Instr) -> Constant | None:
        constants = [each for each in map(self._constant, instr.operands) if each is not None]
        if instr.op is ops.AND or instr.op is ops.OR:
            for each in constants:
                if not each.operands and each.bits == (instr.op is ops.OR):
                    return each
        if len(constants) < len(instr.operands):
            return None
        freedoms = APPROXIMATE | ROUND_TO_NEAREST
        return evaluate(self._pool, instr.op, instr.type, [*constants], instr.literals, freedoms)

    def _load(self, pointer: Value) -> Constant | None:
        cell = self._cells.of(pointer)
        if cell not in self._contents:
            self._contents[cell] = self._content(cell)
        value: Value | None = self._contents[cell]
        if value is None or (path := Path(pointer)).mode not in _PRIVATE_MODES:
            return None
        for index in map(constant_index, path.steps):
            if not isinstance(value, Constant) or not 0 <= (index or 0) < value.type.length:
                return None
            value = None if index is None else self._pool.element(value, index)
        fits = value is not None and value.type is pointer_type(pointer).pointee
        return value if fits and isinstance(value, Constant) else None

    def _content(self, cell: Value) -> Constant | None:
        cells = self._cells
        if cell in cells.escaped or cell in self._initialised or not cells.is_tracked(cell):
            return None
        stores = cells.writers[cell]
        if any(each.op is not ops.STORE or is_step(each.operands[0]) for each in stores):
            return None
        return self._common([each.operands[1] for each in stores])
