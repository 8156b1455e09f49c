"""Which of A's live instructions the runs have really tested.

To have run is not enough. An instruction is covered if, in one run, its result was defined, and led
by way of other defined results to a branch or to an effect that was compared.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from shadir.analysis.interface import Interface
from shadir.ir import ops
from shadir.ir.derefs import pointer_type, variable_of
from shadir.ir.instructions import Instr
from shadir.ir.op import TEXTURE, WRITES
from shadir.ir.types import VOID
from shadir.ir.values import Value
from shadir.run.inputs import Array, Inputs, Slot
from shadir.run.interpreter.access import HOST_VISIBLE
from shadir.run.interpreter.lanes import Lanes, some
from shadir.run.interpreter.linearize import LinearBlock, Terminator
from shadir.run.interpreter.machine import Machine
from shadir.run.observations import Observations, Observed
from shadir.verify.check.cells import written_by
from shadir.verify.check.interfaces import port_label
from shadir.verify.check.slicing import DependenceGraph


class DefinedResults:
    """Observes one run, and collects the instructions that had a defined result in some lane."""

    def __init__(self) -> None:
        self.found: set[Value] = set()
        self.faults: dict[str, Value] = {}
        # For each block that has run: its other instructions, with the registers that tell.
        self._pending: dict[LinearBlock, list[tuple[Instr, tuple[int, ...]]]] = {}

    def undefined(self) -> list[Instr]:
        """Those that ran, and never had one."""
        return [instr for pending in self._pending.values() for instr, _ in pending]

    def __call__(self, block: LinearBlock, machine: Machine, registers: list[Lanes]) -> None:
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

    def is_conclusive(self, inputs: Inputs, seen: Observations) -> bool:
        """Whether a run of A has any defined result to compare."""
        if seen.lost.all():
            return False
        memory = dict(_memory(inputs, seen))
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

    def tested_by(self, inputs: Inputs, seen: Observations, ran: set[Value]) -> set[Value]:
        """What a conclusive run tests, given the instructions that had defined results."""
        # The observer is not shown back edges.
        ran = ran.union(self._exits)
        masked = self._masked_variables(inputs, seen)
        effects = [
            effect
            for effect in self.graph.effects
            if not any(variable_of(each) in masked for each in written_by(effect))
            and not (seen.lost.any() and self._writes_memory(effect))
        ]
        return self.graph.slice([*effects, *self.graph.branches], ran)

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

    def _masked_variables(self, inputs: Inputs, seen: Observations) -> set[Value]:
        """The buffers and outputs of which this run leaves nothing to compare."""
        memory = list(_memory(inputs, seen))
        keys = {slot[:2] for slot, _ in memory} - {slot[:2] for slot, defined in memory if defined}
        masked: set[Value] = {r.variable for r in self._interface.resources if r.key in keys}
        ports = [] if seen.emissions else self._interface.outputs.values()
        shown = [
            (p.variable, _has_defined(seen.outputs[p.key])) for p in ports if p.key in seen.outputs
        ]
        return masked | {each for each, _ in shown} - {each for each, defined in shown if defined}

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


def defined_share(inputs: Inputs, seen: Observations) -> float:
    """Of the bytes of buffers that a run changed."""
    undefined = sum(np.count_nonzero(each.undefined) for each in seen.buffers.values())
    defined = sum(
        np.count_nonzero((each.values != inputs.buffers[slot]) & ~each.undefined)
        for slot, each in seen.buffers.items()
    )
    return float(defined / (defined + undefined)) if undefined else 1


def _has_defined(observed: Observed) -> bool:
    return not observed.undefined.all()


def _memory(inputs: Inputs, seen: Observations) -> Iterator[tuple[Slot, bool]]:
    """The buffers and images that a run changed, and whether any change is defined."""
    written = [(slot, each, inputs.buffers[slot]) for slot, each in seen.buffers.items()]
    drawn = [(slot, each, inputs.images[slot].levels[0]) for slot, each in seen.images.items()]
    for slot, after, before in (*written, *drawn):
        defined = bool(((after.values != before) & ~after.undefined).any())
        if defined or after.undefined.any():
            yield slot, defined
