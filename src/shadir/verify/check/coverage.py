"""Which of A's live instructions the runs have really tested.

To have run is not enough. An instruction is covered if, in one run, its result was defined, and led
by way of other defined results to a branch or to an effect that was compared. A buffer that
gets nothing but zeros tests the addresses of its stores, and not their values.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

import numpy as np

from shadir.analysis.interface import Interface
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.derefs import pointer_type, variable_of
from shadir.ir.instructions import Instr
from shadir.ir.op import TEXTURE, WRITES
from shadir.ir.shader import Function
from shadir.ir.types import VOID
from shadir.ir.values import Value
from shadir.run.inputs import Array, Slot
from shadir.run.interpreter.access import HOST_VISIBLE
from shadir.run.interpreter.lanes import Lanes, some
from shadir.run.interpreter.linearize import LinearBlock, Terminator
from shadir.run.interpreter.machine import Machine
from shadir.run.observations import Observations, Observed
from shadir.verify.check.cells import is_pointer, written_by
from shadir.verify.check.changes import MemoryChange
from shadir.verify.check.interfaces import port_label
from shadir.verify.check.slicing import DependenceGraph

_MATRIX_ACCESSES: Final = spv.Op.CooperativeMatrixLoadKHR, spv.Op.CooperativeMatrixStoreKHR


class DefinedResults:
    """Observes one run, and collects the instructions that had a defined result in some lane."""

    def __init__(self) -> None:
        self.found: set[Value] = set()
        self.faults: dict[str, Value] = {}
        # For each block that has run: its other instructions, with the registers that tell.
        self._pending: dict[LinearBlock, list[tuple[Instr, tuple[int, ...]]]] = {}
        # Its accesses to shared memory, with the register of what each moves.
        self._shared: dict[LinearBlock, list[tuple[Instr, int]]] = {}
        # For each shared variable, the first access that moved an undefined value.
        self._spoilt: dict[Value | None, Instr] = {}

    def stale_loads(self) -> list[Instr]:
        """Loads of shared memory that had not been written, or was raced for."""
        return [each for each in self._spoilt.values() if not written_by(each)]

    def undefined(self) -> list[Instr]:
        """Those that ran, and never had one."""
        return [instr for pending in self._pending.values() for instr, _ in pending]

    def __call__(self, block: LinearBlock, machine: Machine, registers: list[Lanes]) -> None:
        self._watch_shared(block, machine.mask, registers)
        pending = self._pending.get(block)
        if pending is None:
            self.faults = machine.memory.faults
            pending = [
                (instr, sources if instr.type is VOID else (target,))
                for target, _, sources, instr in block.steps
                if instr is not None
            ]
            if block.last is not None and block.end is not Terminator.BACK_EDGE:
                self.found.add(block.last)
        elif not pending:
            return
        self._pending[block] = remaining = []
        for instr, numbers in pending:
            if _is_defined(machine.mask, [registers[number] for number in numbers]):
                self.found.add(instr)
            else:
                remaining.append((instr, numbers))

    def _watch_shared(self, block: LinearBlock, lanes: Array, registers: list[Lanes]) -> None:
        accesses = self._shared.get(block)
        if accesses is None:
            accesses = self._shared[block] = [
                (instr, sources[2] if instr.type is VOID else target)
                for target, _, sources, instr in block.steps
                if instr is not None and _moves_shared(instr)
            ]
        for instr, number in accesses:
            undef = registers[number].undef
            if undef is not None and some(undef & lanes):
                self._spoilt.setdefault(variable_of(instr.operands[0]), instr)


def _moves_shared(instr: Instr) -> bool:
    if instr.op not in (ops.LOAD, ops.STORE) and instr.op.opcode not in _MATRIX_ACCESSES:
        return False
    pointer = instr.operands[0]
    return is_pointer(pointer) and pointer_type(pointer).mode == spv.StorageClass.Workgroup


def _is_defined(lanes: Array, values: list[Lanes]) -> bool:
    """Whether in some lane each value has a defined scalar. A NaN hides as much as `undef` does."""
    for value in values:
        if isinstance(value, Lanes):
            hidden = value.undef
            if value.data.dtype.kind == "f" and some(nan := np.isnan(value.data)):
                hidden = nan if hidden is None else hidden | nan
            if hidden is not None and not some(lanes := lanes & ~hidden.all(0)):
                return False
    return True


class Coverage:
    def __init__(self, interface: Interface) -> None:
        self._interface = interface
        self.graph = DependenceGraph(interface)
        self._exits = [each for each in self.graph.reachable if each.op is ops.EXIT]
        self.missing = dict.fromkeys(self.graph.live)
        # Whether a proof has made up for what is missing.
        self.is_proved = False
        self.has_runs = False
        self._had_result: set[Value] = set()
        self._had_none: dict[Instr, None] = {}
        # For each output, buffer and image that A writes: whether it ever got a defined value.
        self._defined: dict[str, bool] = {}

    @property
    def share(self) -> float:
        """As a percentage."""
        live = len(self.graph.live)
        return 100 * (live - len(self.missing)) / live if live else 100

    def is_conclusive(self, seen: Observations, changes: dict[Slot, MemoryChange]) -> bool:
        """Whether a run of A has any defined result to compare."""
        if seen.lost.all():
            return False
        memory = {slot: bool(change.defined) for slot, change in changes.items()}
        if not seen.lost.any():
            for slot, defined in memory.items():
                self._note(self._interface.label_of(slot), defined)
        for key, port in self._interface.outputs.items():
            # Built-ins are left out, since compilers declare those of a block, written or not.
            if key in seen.outputs and port.used and port.builtin is None:
                self._note(port_label("output", port), _has_defined(seen.outputs[key]))
        if seen.emissions or seen.effects or seen.discarded.any() or any(memory.values()):
            return True
        # Doing nothing is a result too, unless a fault hides what was done.
        return any(map(_has_defined, seen.outputs.values())) or not (seen.faults or memory)

    def _note(self, label: str, defined: bool) -> None:
        self._defined[label] = self._defined.get(label, False) or defined

    def tested_by(
        self, seen: Observations, changes: dict[Slot, MemoryChange], ran: set[Value]
    ) -> set[Value]:
        """What a conclusive run tests, given the instructions that had defined results."""
        # The observer is not shown back edges.
        ran = ran.union(self._exits)
        masked = self._variables_without(
            changes, lambda change: change.defined
        ) | self._masked_outputs(seen)
        effects = [
            effect
            for effect in self.graph.effects
            if not any(variable_of(each) in masked for each in written_by(effect))
            and not (seen.lost.any() and self._writes_memory(effect))
        ]
        zeroed = self._variables_without(changes, lambda change: change.significant)
        blind = {
            effect
            for effect in effects
            if effect.type is VOID and any(variable_of(x) in zeroed for x in written_by(effect))
        }
        if zeroed and not any(change.significant for change in changes.values()):
            blind.update(filter(_has_callback, self.graph.reachable))
        return self.graph.slice([*effects, *self.graph.branches], ran, blind)

    def add(self, ran: DefinedResults, tested: set[Value]) -> None:
        self.has_runs = True
        self._had_result |= ran.found
        self._had_none |= dict.fromkeys(ran.undefined())
        self.missing = {each: None for each in self.missing if each not in tested}

    def never_defined(self) -> list[Instr]:
        """The computations that made an undefined result of defined operands whenever they ran."""
        return [
            instr
            for instr in self._had_none
            if instr in self.missing and instr not in self._had_result and instr.op.pure
            if all(each in self._had_result or each.op is ops.CONSTANT for each in instr.operands)
        ]

    def _variables_without(
        self, changes: dict[Slot, MemoryChange], count: Callable[[MemoryChange], int]
    ) -> set[Value]:
        """The buffers and images that a run changed, with no change of some kind."""
        keys = {slot[:2] for slot in changes}
        keys -= {slot[:2] for slot, change in changes.items() if count(change)}
        return {each.variable for each in self._interface.resources if each.key in keys}

    def _masked_outputs(self, seen: Observations) -> set[Value]:
        """Those of which a run leaves nothing to compare."""
        ports = [] if seen.emissions else self._interface.outputs.values()
        shown = [
            (p.variable, _has_defined(seen.outputs[p.key])) for p in ports if p.key in seen.outputs
        ]
        masked: set[Value] = {each for each, _ in shown}
        return masked - {each for each, defined in shown if defined}

    def _writes_memory(self, effect: Instr) -> bool:
        """An aborted invocation leaves all memory undefined, but not the outputs of the others."""
        if effect.op.traits & TEXTURE:
            return bool(effect.op.traits & WRITES)
        return any(pointer_type(each).mode in HOST_VISIBLE for each in written_by(effect))

    def gaps(self) -> list[str]:
        return [
            f"the {label} is not compared: all that A writes to it is undefined"
            for label, defined in self._defined.items()
            if not defined
        ]


def _has_callback(instr: Instr) -> bool:
    return any(isinstance(each, Function) for each in instr.operands)


def _has_defined(observed: Observed) -> bool:
    return not observed.undefined.all()
