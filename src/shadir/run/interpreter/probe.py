"""The interface through which a debugger watches a run, one step at a time."""

from __future__ import annotations

from typing import Any

from shadir.ir.derefs import pointer_type
from shadir.ir.instructions import Instr
from shadir.ir.shader import Function
from shadir.ir.values import Value
from shadir.run.interpreter.lanes import Lanes, dtype_of
from shadir.run.interpreter.linearize import LinearBlock, LinearCode, Step
from shadir.run.interpreter.machine import Machine

# The numbers of the calling blocks, then of the block itself.
Place = tuple[int, ...]


class Probe:
    """It may read the machine and the registers, but must leave every value as it is."""

    machine: Machine
    code: LinearCode
    registers: list[Any]
    # Where the active lanes are.
    place: Place = (0,)

    def start_batch(self, machine: Machine, code: LinearCode, registers: list[Any]) -> None:
        self.machine, self.code, self.registers = machine, code, registers

    def after_step(self, step: Step) -> None:
        """The step has set its register."""

    def after_block(self, block: LinearBlock) -> None:
        """All of its steps have run, and its terminator has not."""

    def end_batch(self) -> bool:
        """Whether to go on to the next."""
        return True

    def value_of(self, value: Value) -> Lanes:
        """What an operand of an instruction that has just run holds in the active lanes."""
        lanes: Lanes = self.registers[self.code.register_of(value)]
        return lanes

    def load(self, at: Instr, pointer: Value) -> Lanes:
        """What a pointer leads to in the active lanes."""
        space, machine = self.code.space, self.machine
        dtype = dtype_of(pointer_type(pointer).pointee, space.layouts)
        return machine.memory.load(
            machine, at, self.value_of(pointer), space.behind(pointer), dtype
        )

    def calls(self, place: Place) -> list[Instr]:
        """The calls that led to a place, the entry point's first."""
        return [self._last(number) for number in place[:-1]]

    def function(self) -> Function:
        """The one that is running."""
        return self._last(self.place[-1]).block.function

    def _last(self, number: int) -> Instr:
        last = self.code.blocks[number].last
        assert isinstance(last, Instr)
        return last
