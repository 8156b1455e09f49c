"""Flattens the tree of each function into basic blocks of steps over numbered registers.

Blocks are numbered in the order of the tree, so a merge comes after all that leads to it. The
scheduler relies on that to bring lanes together again.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from typing import Any, Final

from shadir.errors import UnsupportedError
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.control import HEADER, Construct, Exit, If, Join, Loop, Param, Switch
from shadir.ir.edit.lcssa import live_out_values
from shadir.ir.instructions import Block, Instr
from shadir.ir.shader import Function
from shadir.ir.types import FLOAT_KIND, VOID
from shadir.ir.values import Value, Variable
from shadir.run.interpreter.addresses import DEREFS, AddressSpace
from shadir.run.interpreter.dispatch import handler_of
from shadir.run.interpreter.lanes import Handler, Lanes
from shadir.run.interpreter.machine import Machine
from shadir.run.interpreter.variables import scope_handler

# Registers that every program has.
MACHINE: Final = 0
DISCARD: Final = 1

# The register that it sets, its handler, the registers that it reads, and its instruction if any.
Step = tuple[int, Handler, tuple[int, ...], Instr | None]


class Terminator(Enum):
    """How a basic block ends, and so what its `targets` are."""

    JUMP = auto()
    BACK_EDGE = auto()
    BRANCH = auto()  # Where to go if `test` holds, and if not.
    SWITCH = auto()  # A target for each of `cases`, then the default.
    CALL = auto()  # The callee's first block. It returns to the block after this one.
    RETURN = auto()
    BARRIER = auto()
    STOP = auto()
    UNREACHABLE = auto()


@dataclass(eq=False)
class LinearBlock:
    number: int = -1
    steps: list[Step] = field(default_factory=list)
    end: Terminator = Terminator.UNREACHABLE
    last: Value | None = None
    test: int = DISCARD
    targets: list[LinearBlock] = field(default_factory=list)
    cases: list[list[int]] = field(default_factory=list)
    # Whether it hands values to the place that it jumps or returns to; see `Machine.join`.
    joins: bool = False


class LinearCode:
    """An entry point and its callees. Shaders do not recurse, so a value needs one register."""

    def __init__(
        self, space: AddressSpace, last_arm_first: bool = False, prints: bool = False
    ) -> None:
        self.space = space
        self._last_arm_first, self._prints = last_arm_first, prints
        self.blocks: list[LinearBlock] = []
        # What they hold at the start: constants, and otherwise None.
        self.registers: list[Any] = [None, None]
        self._numbers: dict[Value, int] = {}
        self._places: dict[Join | Function, LinearBlock] = defaultdict(LinearBlock)
        self._outliving: set[Value] = set()
        self._current = LinearBlock()
        defined = [each for each in space.interface.functions if not each.is_imported]
        self._results = {function: self._fresh() for function in defined}
        self._parameters = {each: self._register(each) for f in defined for each in f.params}
        for function in defined:
            self._function(function)

    def callee(self, function: Value) -> tuple[LinearBlock, list[int], int]:
        """A function's first block, and the registers of its parameters and of its result."""
        if not isinstance(function, Function) or function.is_imported:
            raise UnsupportedError("an instruction names a function that has no body")
        params = [self._parameters[each] for each in function.params]
        return self._places[function], params, self._results[function]

    def block_at(self, join: Join) -> LinearBlock:
        return self._places[join]

    def register_of(self, operand: Value) -> int:
        return self._numbers[operand]

    def _fresh(self, initial: Lanes | None = None) -> int:
        self.registers.append(initial)
        return len(self.registers) - 1

    def _register(self, value: Value) -> int:
        number = self._numbers.get(value)
        if number is None:
            if isinstance(value, Instr):
                initial = None
            elif value in self.space.stand_ins:
                initial = self.space.pointer_to(self.space.stand_ins[value])
            elif isinstance(value, Variable):
                initial = self.space.pointer_to(value)
            else:
                initial = self.space.memo.intern(self.space.constants.lanes(value))
            number = self._numbers[value] = self._fresh(initial)
        return number

    def _open(self, block: LinearBlock) -> None:
        block.number = len(self.blocks)
        self.blocks.append(block)
        self._current = block

    def _close(self, end: Terminator, last: Value, *targets: LinearBlock) -> None:
        self._current.end, self._current.last, self._current.targets = end, last, list(targets)

    def _set(self, target: int, source: int, keep: bool) -> None:
        """Copy a register. With `keep`, the lanes that are not active keep what they have."""
        if keep:
            self._current.steps.append((target, Machine.keep, (MACHINE, source, target), None))
        else:
            self._current.steps.append((target, lambda value: value, (source,), None))

    def _join(self, target: int, source: int) -> None:
        self._current.steps.append((target, Machine.join, (MACHINE, source, target), None))
        self._current.joins = True

    def _function(self, function: Function) -> None:
        # Lanes leave a loop in different iterations, so these must be kept for those that are gone.
        loops = [each for each in function.constructs() if isinstance(each, Loop)]
        self._outliving = {value for loop in loops for value in live_out_values(loop)}
        self._open(self._places[function])
        if function.locals and function is not self.space.interface.entry.function:
            self._current.steps.append(
                (DISCARD, scope_handler(function.locals, self.space), (MACHINE,), None)
            )
        self._block(function.body)

    def _block(self, block: Block) -> None:
        for instr in block.instructions():
            if isinstance(instr, Construct):
                self._construct(instr)
            elif isinstance(instr, Exit):
                self._exit(instr)
            elif instr.op is ops.RETURN:
                if instr.operands:
                    self._join(self._results[block.function], self._register(instr.operands[0]))
                self._close(Terminator.RETURN, instr)
            elif instr.op is ops.UNREACHABLE:
                self._close(Terminator.UNREACHABLE, instr)
            elif instr.op is ops.CALL and instr.operands[0] in self._results:
                self._call(instr)
            else:
                self._instruction(instr)

    def _instruction(self, instr: Instr) -> None:
        if instr.op is ops.DEREF_VAR:
            self._numbers[instr] = self._register(instr.operands[0])
            return
        if self._prints and is_printf(instr):
            given = MACHINE, *map(self._register, instr.operands)
            self._current.steps.append((DISCARD, partial(_printf, instr), given, instr))
            return
        if instr.op.extended_set.startswith("NonSemantic.") and not instr.use_count:
            return
        handler, takes_machine = self._handler_of(instr)
        sources = tuple([self._register(operand) for operand in instr.operands])
        if instr.op in DEREFS and not takes_machine and all(self.registers[n] for n in sources):
            self._numbers[instr] = self._fresh(handler(*[self.registers[each] for each in sources]))
            return
        if self._waits_for_workgroup(instr):
            self._close(Terminator.BARRIER, instr, following := LinearBlock())
            self._open(following)
        target = self._register(instr) if instr.type is not VOID else DISCARD
        made = self._fresh() if instr in self._outliving else target
        self._current.steps.append((made, handler, (MACHINE,) * takes_machine + sources, instr))
        if made != target:
            self._set(target, made, True)
        if instr.op.terminates:
            self._close(Terminator.STOP, instr)

    def _handler_of(self, instr: Instr) -> tuple[Handler, bool]:
        memo = self.space.memo
        if instr in memo.handlers:
            return memo.handlers[instr], False
        handler, takes_machine = handler_of(instr, self.space)
        if not takes_machine and instr.type is not VOID:
            if instr.type.scalar_kind != FLOAT_KIND:
                handler = memo.memoised(handler)
            if all(each.type.components for each in (instr, *instr.operands)):
                memo.handlers[instr] = handler
        return handler, takes_machine

    def _waits_for_workgroup(self, instr: Instr) -> bool:
        if instr.op is not ops.CONTROL_BARRIER:
            return False
        return self.space.interface.constants.integer(instr.operands[0]) <= spv.Scope.Workgroup

    def _call(self, call: Instr) -> None:
        callee = call.operands[0]
        assert isinstance(callee, Function)
        for param, argument in zip(callee.params, call.operands[1:], strict=True):
            self._set(self._register(param), self._register(argument), False)
        self._close(Terminator.CALL, call, self._places[callee])
        self._open(LinearBlock())
        if call.type is not VOID:
            self._set(self._register(call), self._results[callee], call in self._outliving)

    def _pass(self, params: list[Param], arguments: list[Value], jumps: bool = False) -> None:
        """Give a join's parameters their values, all at once."""
        sources = [self._register(argument) for argument in arguments]
        for index, argument in enumerate(arguments):
            if isinstance(argument, Param) and argument.join is params[index].join:
                self._set(saved := self._fresh(), sources[index], False)
                sources[index] = saved
        for param, source in zip(params, sources, strict=True):
            # All the lanes that are still in a loop reach its header together.
            alone = param.join is not None and param.join.kind == HEADER
            if jumps and not alone and param not in self._outliving:
                self._join(self._register(param), source)
            else:
                self._set(self._register(param), source, not alone or param in self._outliving)

    def _enter(self, join: Join) -> None:
        self._pass(join.params, [param.operands[0] for param in join.params])

    def _exit(self, exit: Exit) -> None:
        taken, following = LinearBlock(), LinearBlock()
        if exit.op is ops.EXIT_IF:
            self._current.test = self._register(exit.condition)
            targets = (taken, following) if exit.when else (following, taken)
            self._close(Terminator.BRANCH, exit, *targets)
            self._open(taken)
        self._pass(exit.target.params, exit.args, jumps=True)
        target = self._places[exit.target]
        if exit.target.kind == HEADER:
            self._close(Terminator.BACK_EDGE, _first_located(exit.target.owner), target)
        else:
            self._close(Terminator.JUMP, exit, target)
        if exit.op is ops.EXIT_IF:
            self._open(following)

    def _construct(self, construct: Construct) -> None:
        starts = [self._places[b.entry] if b.entry else LinearBlock() for b in construct.blocks]
        if isinstance(construct, If):
            self._current.test = self._register(construct.condition)
            self._close(Terminator.BRANCH, construct, *starts)
        elif isinstance(construct, Switch):
            cases = construct.cases
            for case in cases:
                self._enter(case.join)
            default = next(self._places[case.join] for case in cases if case.is_default)
            self._current.test = self._register(construct.selector)
            self._current.cases = [case.values for case in cases]
            self._close(Terminator.SWITCH, construct, *starts, default)
        elif isinstance(construct, Loop):
            self._enter(construct.header)
            self._close(Terminator.JUMP, construct, starts[0])
        arms = list(zip(starts, construct.blocks, strict=True))
        if self._last_arm_first and _has_free_order(construct):
            arms.reverse()
        for start, block in arms:
            self._open(start)
            self._block(block)
        self._open(self._places[construct.merge])


def is_printf(instr: Value) -> bool:
    return instr.op.extended_set == "NonSemantic.DebugPrintf" and bool(instr.operands)


def _printf(instr: Value, machine: Machine, *operands: Lanes) -> None:
    if (printf := machine.memory.options.printf) is not None:
        printf(instr, machine, *operands)


def _has_free_order(construct: Construct) -> bool:
    """Whether no block of it leads to another."""
    if isinstance(construct, Switch):
        return not any(case.join.exits for case in construct.cases)
    return isinstance(construct, If)


def _first_located(loop: Construct) -> Instr:
    """What a message about a loop points to."""
    return next((each for each in loop.blocks[0].instructions() if each.loc), loop)
