"""Code sinking, or tail merging: LLVM's `gvn-sink`. What every arm ends with moves after them.

    if c { store p, a } else { store p, b }   ->   x = if c { yield a } else { yield b }; store p, x

Stores sink, and so does arithmetic that only feeds a result, when at most one operand differs: that
one becomes a block argument. Nothing that reads other lanes moves.

Whether arithmetic sinks depends on its other uses, and decides what it can be regrouped with. So
with `positions=false`, that of a position stays.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis import alias
from shadir.analysis.accesses import is_ordinary
from shadir.analysis.dominance import DOMINANCE
from shadir.analysis.invariance import controls_invariant, position_arithmetic
from shadir.ir import flags, ops
from shadir.ir.control import Construct, Exit, Loop, Param
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Instr
from shadir.ir.op import COMPONENTWISE, PASS_THROUGH, ROUNDS
from shadir.ir.shader import Function
from shadir.ir.values import Constant, Value
from shadir.passes.manager.registry import PASSES

_NO_DIFFERENCE: Final = -1
_TOO_DIFFERENT: Final = -2


class _Sinker:
    def __init__(self, function: Function, positions: bool) -> None:
        self.builder = Builder(function)
        self._held: set[Value] | None = set() if positions else None

    def sink(self, construct: Construct) -> bool:
        exits = construct.merge.exits
        if len(exits) < 2 or isinstance(construct, Loop) or construct.next is None:
            return False
        if any(exit.op is not ops.EXIT for exit in exits) or controls_invariant(construct):
            return False
        changed = False
        while self._sink_store(construct, exits):
            changed = True
        dead: list[Param] = []
        for param in construct.merge.params:  # Grows as operands become block arguments.
            if self._sink_result(construct, param):
                dead.append(param)
        if dead:
            construct.merge.remove_params(dead)
        return changed or bool(dead)

    def _sink_store(self, construct: Construct, exits: list[Exit]) -> bool:
        stores = []
        for exit in exits:
            store = exit.prev
            while store is not None and store.op.pure:
                store = store.prev
            if store is None or store.op is not ops.STORE or not is_ordinary(store):
                return False
            stores.append(store)
        if alias.needs_uniform_index(stores[0].operands[0]):
            return False
        return self._sink(construct, stores) is not None

    def _sink_result(self, construct: Construct, param: Param) -> bool:
        sources = []
        for exit in construct.merge.exits:
            source = exit.operands[param.index]
            if not isinstance(source, Instr) or source.block is not exit.block:
                return False
            if source.use_count != 1 or not _is_arithmetic(source):
                return False
            sources.append(source)
        sunk = None if param.decorations else self._sink(construct, sources)
        if sunk is None:
            return False
        for exit in construct.merge.exits:
            exit.set_operand(param.index, self.builder.constants.undef(param.type))
        param.replace_uses(sunk)
        return True

    def _sink(self, construct: Construct, instrs: list[Instr]) -> Instr | None:
        """Put one instruction after the construct for `instrs`, which has one for each exit."""
        first = instrs[0]
        differing = self._differing_operand(instrs)
        if differing == _TOO_DIFFERENT or self._is_held(first):
            return None
        operands = first.operands.copy()
        if differing != _NO_DIFFERENCE:
            param = construct.merge.add_param(operands[differing].type)
            param.position = construct.next.position if construct.next is not None else 0
            for index, exit in enumerate(construct.merge.exits):
                exit.add_arg(instrs[index].operands[differing])
                param.flags |= instrs[index].operands[differing].flags & flags.NON_UNIFORM
            operands[differing] = param
        sunk = self.builder.move_after(construct).emit(
            first.op, first.type, operands, first.literals
        )
        sunk.flags, sunk.loc = first.flags, first.loc
        for instr in instrs:
            instr.remove()
        return sunk

    def _is_held(self, instr: Instr) -> bool:
        if not instr.op.traits & ROUNDS:
            return False
        if self._held is None:
            self._held = position_arithmetic(self.builder.function.shader)
        return instr in self._held

    def _differing_operand(self, instrs: list[Instr]) -> int:
        first, differing = instrs[0], _NO_DIFFERENCE
        if not all(_is_same_operation(first, instr) for instr in instrs):
            return _TOO_DIFFERENT
        for index, operand in enumerate(first.operands):
            if all(instr.operands[index] is operand for instr in instrs):
                continue
            if differing != _NO_DIFFERENCE or not _can_become_phi(instrs, index):
                return _TOO_DIFFERENT
            differing = index
        return differing


def _is_arithmetic(instr: Instr) -> bool:
    op = instr.op
    if op.is_deref or instr.flags & flags.INVARIANT:
        return False
    return op.speculable or op.traits & COMPONENTWISE != 0


def _is_same_operation(a: Instr, b: Instr) -> bool:
    if a.op is not b.op or a.type is not b.type or a.flags != b.flags or b.decorations:
        return False
    same_shape = a.literals == b.literals and len(a.operands) == len(b.operands)
    return same_shape and not a.op.traits & PASS_THROUGH


def _can_become_phi(instrs: list[Instr], index: int) -> bool:
    type = instrs[0].operands[index].type
    operands: list[Value] = [instr.operands[index] for instr in instrs]
    # A conversion with a rounding mode may feed nothing but stores.
    if not type.components or any(each.type is not type or each.decorations for each in operands):
        return False
    # A constant operand is worth more to the driver than one instruction less.
    return instrs[0].op is ops.STORE or not any(isinstance(each, Constant) for each in operands)


@PASSES.function_pass(
    "sink-common",
    "Code sinking: do once, after a branch, what all of its arms end with",
    options={"positions": True},
    needs=[DOMINANCE],
    keeps=[DOMINANCE],
)
def sink_common(function: Function, positions: bool) -> bool:
    constructs = DOMINANCE.of(function).constructs
    if not constructs:
        return False
    sinker = _Sinker(function, positions)
    changed = False
    for construct in constructs:
        changed |= sinker.sink(construct)
    return changed
