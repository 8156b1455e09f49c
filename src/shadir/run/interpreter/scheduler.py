"""Decides which lanes run which block next.

Lanes wait at places: a block, under the calls that led to it. The earliest place runs first, with
all its lanes, so lanes that parted meet again at the merge.

That order would hang a loop that waits for a lane standing later. So lanes that go on polling
memory that nobody changes are set aside until the others have had a turn. From then on lanes may
overtake each other, and every write to a register is masked.
"""

from __future__ import annotations

from time import monotonic
from typing import Final

import numpy as np

from shadir.ir.values import Value
from shadir.run.inputs import Array
from shadir.run.interpreter.float_hooks import Hooks
from shadir.run.interpreter.lanes import Lanes, some, undefined
from shadir.run.interpreter.linearize import (
    DISCARD,
    MACHINE,
    LinearBlock,
    LinearCode,
    Step,
    Terminator,
)
from shadir.run.interpreter.machine import Machine
from shadir.run.interpreter.probe import Place, Probe
from shadir.run.observations import ENDLESS, TIMED_OUT, Fault

# Idle iterations of a loop before its lanes are set aside: the first time, and after that.
_PATIENCE: Final = 256
_LATER_PATIENCE: Final = 2


def _add(places: dict[Place, Array], place: Place, lanes: Array) -> None:
    places[place] = places[place] | lanes if place in places else lanes


class Scheduler:
    def __init__(self, code: LinearCode, machine: Machine, hooks: Hooks) -> None:
        self.steps = 0
        self._code, self._blocks, self._machine = code, code.blocks, machine
        self._max_steps, self._deadline = 0, 0.0
        self._hooks = hooks
        self._registers = code.registers.copy()
        self._registers[MACHINE] = machine
        self._ready: dict[Place, Array] = {(0,): machine.all_lanes}
        self._set_aside: dict[Place, Array] = {}
        self._at_barrier: dict[Place, Array] = {}
        self._idle_iterations: dict[Place, int] = {}
        self._out_of_order = False

    def run(self, max_steps: int, deadline: float) -> None:
        self._max_steps, self._deadline = max_steps, deadline
        self._machine.call = self._call
        if (probe := self._machine.memory.options.probe) is not None:
            probe.start_batch(self._machine, self._code, self._registers)
        self._run_until_idle()
        for place, lanes in self._at_barrier.items():
            what = "a barrier in divergent flow: not all of the workgroup reaches it"
            self._lose(self._blocks[place[-1]], lanes, what)

    def _run_until_idle(self) -> None:
        machine, max_steps = self._machine, self._max_steps
        observer, probe = machine.memory.options.observer, machine.memory.options.probe
        while self._ready or self._set_aside:
            if monotonic() > self._deadline:
                raise Fault(TIMED_OUT)
            if not self._ready:
                self._ready, self._set_aside = self._set_aside, {}
            place = min(self._ready)
            mask, block = self._ready.pop(place), self._blocks[place[-1]]
            if mask is not machine.mask:
                machine.mask = machine.interned(mask)
            self.steps += len(block.steps) + 1 + machine.extra_steps
            machine.extra_steps = 0
            if self.steps > max_steps and self._give_up(block, max_steps):
                continue
            if block.joins:
                machine.arrives_first = self._arrives_first(block, place)
            if probe is None:
                self._execute(block.steps)
            else:
                self._execute_under(probe, block, place)
            if observer is not None:
                observer(block, machine, self._registers)
            self._leave(block, place)

    def _call(self, function: Value, arguments: list[Lanes], lanes: Array) -> Lanes:
        """Run a function to its end, in the middle of an instruction. It may hold no barrier."""
        start, params, result = self._code.callee(function)
        self._registers[result] = undefined(function.type, self._code.space.layouts)
        for register, argument in zip(params, arguments, strict=True):
            self._registers[register] = argument
        machine = self._machine
        outer = self._ready, self._set_aside, machine.mask, machine.arrives_first
        self._ready, self._set_aside = {(start.number,): lanes} if some(lanes) else {}, {}
        self._run_until_idle()
        self._ready, self._set_aside, machine.mask, machine.arrives_first = outer
        value: Lanes = self._registers[result]
        return value

    def _arrives_first(self, block: LinearBlock, place: Place) -> bool:
        if self._out_of_order:
            return False
        if block.end is Terminator.JUMP:
            return (*place[:-1], block.targets[0].number) not in self._ready
        return len(place) > 1 and (*place[:-2], place[-2] + 1) not in self._ready

    def _give_up(self, block: LinearBlock, max_steps: int) -> bool:
        """Past the limit, lanes may still run to their end, unless they loop or call."""
        if block.end is not Terminator.BACK_EDGE and block.end is not Terminator.CALL:
            return False
        what = f"still running after {max_steps} steps; the {ENDLESS}"
        self._lose(block, self._machine.mask, what)
        return True

    def _lose(self, block: LinearBlock, lanes: Array, what: str) -> None:
        assert block.last is not None
        self._machine.lose(block.last, lanes, what)

    def _execute_under(self, probe: Probe, block: LinearBlock, place: Place) -> None:
        probe.place = place
        for step in block.steps:
            self._execute([step])
            # The step may have called a function.
            probe.place = place
            probe.after_step(step)
        probe.after_block(block)

    def _execute(self, steps: list[Step]) -> None:
        registers, hooks, out_of_order = self._registers, self._hooks, self._out_of_order
        for target, handler, sources, instr in steps:
            # Building a list of operands would take longer than most steps do.
            if len(sources) == 2:
                value = handler(registers[sources[0]], registers[sources[1]])
            elif len(sources) == 3:
                value = handler(registers[sources[0]], registers[sources[1]], registers[sources[2]])
            elif len(sources) == 1:
                value = handler(registers[sources[0]])
            else:
                value = handler(*[registers[source] for source in sources])
            if instr in hooks:
                operands = [registers[source] for source in sources]
                for hook in hooks[instr]:
                    value = hook(self._machine, operands, value)
            if out_of_order and target != DISCARD:
                value = self._machine.keep(value, registers[target])
            registers[target] = value

    def _leave(self, block: LinearBlock, place: Place) -> None:
        end, mask, calls = block.end, self._machine.mask, place[:-1]
        if end is Terminator.JUMP:
            _add(self._ready, (*calls, block.targets[0].number), mask)
        elif end is Terminator.BRANCH and (truth := self._registers[block.test].number) is not None:
            _add(self._ready, (*calls, block.targets[not truth].number), mask)
        elif end is Terminator.BRANCH or end is Terminator.SWITCH:
            for target, lanes in zip(block.targets, self._divide(block), strict=True):
                if some(lanes):
                    _add(self._ready, (*calls, target.number), lanes)
        elif end is Terminator.BACK_EDGE:
            header = (*calls, block.targets[0].number)
            _add(self._set_aside if self._is_spinning(header) else self._ready, header, mask)
        elif end is Terminator.CALL:
            _add(self._ready, (*place, block.targets[0].number), mask)
        elif end is Terminator.RETURN and calls:
            _add(self._ready, (*calls[:-1], calls[-1] + 1), mask)
        elif end is Terminator.BARRIER:
            self._arrive(block, place)
        elif end is Terminator.UNREACHABLE:
            self._lose(block, mask, "code that is marked unreachable was reached")

    def _divide(self, block: LinearBlock) -> list[Array]:
        """The lanes that go to each target."""
        test: Lanes = self._registers[block.test]
        mask, value = self._machine.mask, test.data[0]
        if test.undef is not None and some(bad := test.undef[0] & mask):
            self._lose(block, bad, "a branch on an undefined value")
            mask = mask & ~bad
        if block.end is Terminator.BRANCH:
            return [mask & value, mask & ~value]
        ways = []
        for selectors in block.cases:
            ways.append(mask & (value[:, None] == np.array(selectors, value.dtype)).any(1))
            mask = mask & ~ways[-1]
        return [*ways, mask]

    def _is_spinning(self, header: Place) -> bool:
        machine = self._machine
        idle = machine.polled and not machine.progressed
        machine.polled = machine.progressed = False
        iterations = self._idle_iterations.get(header, 0) + 1 if idle else 0
        self._idle_iterations[header] = iterations
        if machine.lenient and iterations > _PATIENCE:
            # Such a loop is most likely a deadlock, on which a check should not spend its time.
            machine.extra_steps += iterations
        patience = _LATER_PATIENCE if self._out_of_order else _PATIENCE
        if iterations < patience or not (self._ready or self._set_aside):
            return False
        self._out_of_order = True
        if machine.tracer is not None:
            machine.tracer.trace.waited = True
        return True

    def _arrive(self, block: LinearBlock, place: Place) -> None:
        """Let through each workgroup that is all here."""
        machine = self._machine
        _add(self._at_barrier, place, machine.mask)
        here = self._at_barrier.pop(place)
        complete = here.reshape(-1, machine.group_size).all(1).repeat(machine.group_size)
        if some(complete):
            _add(self._ready, (*place[:-1], block.targets[0].number), complete)
        if some(waiting := here & ~complete):
            self._at_barrier[place] = waiting
