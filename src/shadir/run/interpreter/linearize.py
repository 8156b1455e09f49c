"""Flattens the tree of each function into basic blocks of steps over numbered registers.

Blocks are numbered in the order of the tree, so a merge comes after all that leads to it. The
scheduler relies on that to bring lanes together again.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, Final

from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.control import HEADER, Construct, Exit, If, Join, Loop, Param, Switch
from shadir.ir.instructions import Block, Instr
from shadir.ir.shader import Function
from shadir.ir.types import VOID
from shadir.ir.values import Value, Variable
from shadir.run.interpreter.addresses import DEREFS, AddressSpace
from shadir.run.interpreter.dispatch import handler_of
from shadir.run.interpreter.lanes import Handler, Lanes
from shadir.run.interpreter.machine import Machine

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


def _same(value: Lanes) -> Lanes:
    return value


def _enter_scope(variables: list[Variable]) -> Handler:
    def handler(machine: Machine) -> None:
        for variable in variables:
            machine.memory.enter_scope(machine, variable)

    return handler


def _outliving_their_loops(function: Function) -> set[Value]:
    """The values that are used after the loop that defines them.

    Lanes leave a loop in different iterations, so these must be kept for those that are gone.
    """
    home: dict[Value, Loop | None] = {}
    open_loops: set[Loop | None] = {None}
    found: set[Value] = set()

    def use(values: list[Value]) -> None:
        found.update(value for value in values if home.get(value) not in open_loops)

    def walk(block: Block, loop: Loop | None) -> None:
        for param in block.entry.params if block.entry else ():
            use(param.operands)
            home[param] = loop
        for instr in block.instructions():
            use(instr.operands)
            home[instr] = loop
            if isinstance(instr, Loop):
                open_loops.add(instr)
            for inner in instr.blocks if isinstance(instr, Construct) else ():
                walk(inner, instr if isinstance(instr, Loop) else loop)
            if isinstance(instr, Loop):
                open_loops.remove(instr)

    walk(function.body, None)
    return found


class LinearCode:
    """An entry point and its callees. Shaders do not recurse, so a value needs one register."""

    def __init__(self, space: AddressSpace, last_arm_first: bool = False) -> None:
        self.space = space
        self._last_arm_first = last_arm_first
        self.blocks: list[LinearBlock] = []
        # What they hold at the start: constants, and otherwise None.
        self.registers: list[Any] = [None, None]
        self._numbers: dict[Value, int] = {}
        self._places: dict[Join | Function, LinearBlock] = {}
        self._results: dict[Function, int] = {}
        self._outliving: set[Value] = set()
        self._current = LinearBlock()
        for function in space.interface.functions:
            if not function.is_imported:
                self._function(function)

    def _fresh(self, initial: Lanes | None = None) -> int:
        self.registers.append(initial)
        return len(self.registers) - 1

    def _register(self, value: Value) -> int:
        number = self._numbers.get(value)
        if number is None:
            if isinstance(value, Instr):
                initial = None
            elif isinstance(value, Variable):
                initial = self.space.pointer_to(value)
            else:
                initial = self.space.constants.lanes(value)
            number = self._numbers[value] = self._fresh(initial)
        return number

    def _result(self, function: Function) -> int:
        if function not in self._results:
            self._results[function] = self._fresh()
        return self._results[function]

    def _place(self, target: Join | Function) -> LinearBlock:
        if target not in self._places:
            self._places[target] = LinearBlock()
        return self._places[target]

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
            self._current.steps.append((target, _same, (source,), None))

    def _function(self, function: Function) -> None:
        self._outliving = _outliving_their_loops(function)
        self._open(self._place(function))
        if function.locals and function is not self.space.interface.entry.function:
            self._current.steps.append((DISCARD, _enter_scope(function.locals), (MACHINE,), None))
        self._block(function.body)

    def _block(self, block: Block) -> None:
        for instr in block.instructions():
            if isinstance(instr, Construct):
                self._construct(instr)
            elif isinstance(instr, Exit):
                self._exit(instr)
            elif instr.op is ops.RETURN:
                if instr.operands:
                    self._set(self._result(block.function), self._register(instr.operands[0]), True)
                self._close(Terminator.RETURN, instr)
            elif instr.op is ops.UNREACHABLE:
                self._close(Terminator.UNREACHABLE, instr)
            elif instr.op is ops.CALL and _has_body(instr.operands[0]):
                self._call(instr)
            else:
                self._instruction(instr)

    def _instruction(self, instr: Instr) -> None:
        if instr.op is ops.DEREF_VAR:
            self._numbers[instr] = self._register(instr.operands[0])
            return
        if instr.op.extended_set.startswith("NonSemantic.") and not instr.use_count:
            return
        handler, takes_machine = handler_of(instr, self.space)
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

    def _waits_for_workgroup(self, instr: Instr) -> bool:
        if instr.op is not ops.CONTROL_BARRIER:
            return False
        return self.space.interface.constants.integer(instr.operands[0]) <= spv.Scope.Workgroup

    def _call(self, call: Instr) -> None:
        callee = call.operands[0]
        assert isinstance(callee, Function)
        for param, argument in zip(callee.params, call.operands[1:], strict=True):
            self._set(self._register(param), self._register(argument), False)
        self._close(Terminator.CALL, call, self._place(callee))
        self._open(LinearBlock())
        if call.type is not VOID:
            self._set(self._register(call), self._result(callee), call in self._outliving)

    def _pass(self, params: list[Param], arguments: list[Value]) -> None:
        """Give a join's parameters their values, all at once."""
        sources = [self._register(argument) for argument in arguments]
        for index, argument in enumerate(arguments):
            if isinstance(argument, Param) and argument.join is params[index].join:
                self._set(saved := self._fresh(), sources[index], False)
                sources[index] = saved
        for param, source in zip(params, sources, strict=True):
            # All the lanes that are still in a loop reach its header together.
            alone = param.join is not None and param.join.kind == HEADER
            self._set(self._register(param), source, not alone or param in self._outliving)

    def _enter(self, join: Join) -> None:
        self._pass(join.params, [param.operands[0] for param in join.params])

    def _exit(self, exit: Exit) -> None:
        taken, following = LinearBlock(), LinearBlock()
        if exit.op is ops.EXIT_IF:
            self._current.test = self._register(exit.condition)
            self._close(
                Terminator.BRANCH, exit, *((taken, following) if exit.when else (following, taken))
            )
            self._open(taken)
        self._pass(exit.target.params, exit.args)
        if exit.target.kind == HEADER:
            self._close(
                Terminator.BACK_EDGE, _first_located(exit.target.owner), self._place(exit.target)
            )
        else:
            self._close(Terminator.JUMP, exit, self._place(exit.target))
        if exit.op is ops.EXIT_IF:
            self._open(following)

    def _construct(self, construct: Construct) -> None:
        starts = [self._place(b.entry) if b.entry else LinearBlock() for b in construct.blocks]
        if isinstance(construct, If):
            self._current.test = self._register(construct.condition)
            self._close(Terminator.BRANCH, construct, *starts)
        elif isinstance(construct, Switch):
            cases = construct.cases
            for case in cases:
                self._enter(case.join)
            default = next(self._place(case.join) for case in cases if case.is_default)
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
        self._open(self._place(construct.merge))


def _has_free_order(construct: Construct) -> bool:
    """Whether no block of it leads to another."""
    if isinstance(construct, Switch):
        return not any(case.join.exits for case in construct.cases)
    return isinstance(construct, If)


def _first_located(loop: Construct) -> Instr:
    """What a message about a loop points to."""
    return next((each for each in loop.blocks[0].instructions() if each.loc), loop)


def _has_body(callee: Value) -> bool:
    return isinstance(callee, Function) and not callee.is_imported
