"""The interface through which a debugger watches a run, one step at a time."""

from __future__ import annotations

from typing import Any

from shadir.grammar import spv
from shadir.ir.derefs import pointer_type
from shadir.ir.instructions import Instr
from shadir.ir.shader import Function
from shadir.ir.values import Value
from shadir.run.interpreter.lanes import Lanes, dtype_of
from shadir.run.interpreter.linearize import LinearBlock, LinearCode, Step
from shadir.run.interpreter.machine import Machine
from shadir.run.interpreter.variables import Loader, own_loader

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
        self._loaders: dict[Value, Loader] = {}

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
        if pointer not in self._loaders:
            space, type = self.code.space, pointer_type(pointer)
            layout, dtype = space.behind(pointer), dtype_of(type.pointee, space.layouts)

            def load(machine: Machine, address: Lanes) -> Lanes:
                return machine.memory.load(machine, at, address, layout, dtype)

            is_own = type.mode in (spv.StorageClass.Function, spv.StorageClass.Private)
            self._loaders[pointer] = own_loader(at, layout, dtype) if is_own else load
        return self._loaders[pointer](self.machine, self.value_of(pointer))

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
