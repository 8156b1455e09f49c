"""What runs have shown about values of the specialisation constants.

The constants of a kernel must often agree in ways that the model cannot see. The defaults are the
likeliest to, and then values that have worked.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Final

import numpy as np

from shadir.analysis.interface import Interface
from shadir.analysis.spec_constants import default_bits
from shadir.ir.instructions import Instr
from shadir.ir.values import Declaration, Value
from shadir.run.inputs import Array
from shadir.verify.check.cells import is_internal
from shadir.verify.check.guide.knobs import Knob
from shadir.verify.check.guide.launch import spec_knob
from shadir.verify.check.guide.population import SIZE, Genome, Population
from shadir.verify.check.slicing import DependenceGraph

# What is left of the trust in some values: for each that is not the default, after a run with them
# has failed, and after an index that they decide was out of bounds.
_CHANGED: Final = 0.93
_FAILED: Final = 0.6
_FAULTED: Final = 0.05


class Specialisations:
    def __init__(self, interface: Interface, graph: DependenceGraph) -> None:
        self._graph = graph
        self.defaults: Genome = {}
        for value in interface.entry.function.shader.declarations:
            if (knob := spec_knob(value)) is not None:
                bits = interface.constants.spec.get(knob.key[0], default_bits(value))
                data = bits.to_bytes(8, "little")
                default = float(np.nan_to_num(np.frombuffer(data, knob.dtype, 1)[0]))
                # Of two with one id, that for the workgroup's size often has the default 1.
                self.defaults[knob] = max(default, self.defaults.get(knob, default))
        self._trust: dict[tuple[float, ...], float] = {}
        self._blamed: list[Genome] = []

    def prepare(self, genome: Genome) -> bool:
        """Note that these values have run, and say whether that is the first time."""
        is_new = self._key(genome) not in self._trust
        self._trust.setdefault(self._key(genome), 1)
        return is_new

    def succeeded(self, genome: Genome) -> None:
        self._trust[self._key(genome)] = 1

    def failed(self, genome: Genome, faults: Iterable[Value]) -> None:
        self._trust[self._key(genome)] *= _FAILED
        for fault in faults:
            if fault.operands and is_internal(fault.operands[0]):
                knobs = self._knobs_behind(fault.operands[0])
                if blamed := {knob: genome[knob] for knob in knobs if knob in genome}:
                    self._blamed.append(blamed)
                    return

    def judge(self, population: Population) -> tuple[Array, Array]:
        """How far each candidate's values are trusted, and whether they are new."""
        columns = {k: population.columns.get(k, np.full(SIZE, v)) for k, v in self.defaults.items()}
        table = np.array([*columns.values()]).reshape(len(columns), SIZE).T
        known = np.array([self._trust.get(tuple(row), np.nan) for row in table.tolist()])
        changes = (table != np.array([*self.defaults.values()])).sum(1)
        trust = np.where(np.isnan(known), _CHANGED ** (changes + 1), known)
        for blamed in self._blamed:
            trust[np.all([columns[knob] == value for knob, value in blamed.items()], 0)] *= _FAULTED
        return trust, np.isnan(known)

    def _key(self, genome: Genome) -> tuple[float, ...]:
        return tuple(genome.get(knob, default) for knob, default in self.defaults.items())

    def _knobs_behind(self, pointer: Value) -> list[Knob]:
        roots = [pointer] if isinstance(pointer, Instr) else []
        found = self._graph.slice(roots, set(self._graph.reachable))
        waiting = [each for value in found for each in value.operands]
        constants: set[Value] = set()
        for value in waiting:
            if isinstance(value, Declaration) and value not in constants:
                constants.add(value)
                waiting += value.operands
        knobs = set(map(spec_knob, constants))
        return [knob for knob in self.defaults if knob in knobs]
