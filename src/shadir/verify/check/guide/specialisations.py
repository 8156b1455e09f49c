"""What runs have shown about values of the specialisation constants.

The constants of a kernel must often agree in ways that the model cannot see. The defaults are the
likeliest to, and then values that have worked.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Final

import numpy as np

from shadir.analysis.interface import Interface
from shadir.analysis.spec_constants import default_bits
from shadir.ir.derefs import variable_of
from shadir.ir.instructions import Instr
from shadir.ir.values import Declaration, Value
from shadir.run.inputs import Array
from shadir.verify.check.cells import is_internal, written_by
from shadir.verify.check.guide.knobs import Knob
from shadir.verify.check.guide.launch import spec_knob, width_knob
from shadir.verify.check.guide.population import SIZE, Genome, Population
from shadir.verify.check.slicing import DependenceGraph

# What is left of the trust in some values: for each that is not the default, after a run with them
# has failed, and after an index that they decide was out of bounds.
_CHANGED: Final = 0.93
_FAILED: Final = 0.6
_FAULTED: Final = 0.05
# Sizes that are a power of two by default must often stay one.
_UNEVEN: Final = 0.4
# What is left of the suspicion of a constant for each further value with which a fault has stayed.
_CLEARED: Final = 0.35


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
        # For each variable at fault: the constants behind it, and the values that they had.
        self._blamed: dict[Value | None, dict[Knob, set[float]]] = defaultdict(dict)
        self._working: set[tuple[float, ...]] = set()
        self.suspects: list[Knob] = []
        width = width_knob(interface)
        self.placeholder = width if width is not None and self.defaults.get(width) == 1 else None

    def prepare(self, genome: Genome) -> bool:
        """Note that these values have run, and say whether that is the first time."""
        is_new = self._key(genome) not in self._trust
        self._trust.setdefault(self._key(genome), 1)
        return is_new

    def succeeded(self, genome: Genome) -> None:
        self._trust[self._key(genome)] = 1
        self.suspects = []
        self._working.add(self._key(genome))

    def failed(self, genome: Genome, faults: Iterable[Value], stale_loads: Sequence[Instr]) -> None:
        """Blame the constants that lay out the shader's own memory, if that is what went wrong."""
        self._trust[self._key(genome)] *= _FAILED
        if self._key(genome) in self._working:
            return
        causes = [each.operands[:1] for each in faults if each.operands]
        for load in stale_loads[-1:]:
            writers = self._graph.writers_of(load.operands[0])
            causes.append([pointer for each in writers for pointer in written_by(each)])
        suspects: list[Knob] = []
        for pointers in causes:
            if pointers and is_internal(pointers[0]):
                blamed = self._blamed[variable_of(pointers[0])]
                for knob in self._knobs_behind(pointers):
                    blamed.setdefault(knob, set()).add(genome.get(knob, self.defaults[knob]))
                fewest = min(map(len, blamed.values()), default=0)
                suspects += [knob for knob, values in blamed.items() if len(values) == fewest]
        self.suspects = list(dict.fromkeys(suspects)) or self.suspects

    def judge(self, population: Population) -> tuple[Array, Array]:
        """How far each candidate's values are trusted, and whether they are new."""
        columns = {k: population.columns.get(k, np.full(SIZE, v)) for k, v in self.defaults.items()}
        table = np.array([*columns.values()]).reshape(len(columns), SIZE).T
        known = np.array([self._trust.get(tuple(row), np.nan) for row in table.tolist()])
        trust = np.full(SIZE, _CHANGED)
        for knob, column in columns.items():
            if knob != self.placeholder:
                trust[column != self.defaults[knob]] *= _CHANGED
            if knob.dtype.kind in "iu" and _is_power_of_two(self.defaults[knob]):
                trust[~_is_power_of_two(column)] *= _UNEVEN
        trust = np.where(np.isnan(known), trust, known)
        works = np.array([tuple(row) in self._working for row in table.tolist()])
        for blamed in filter(None, self._blamed.values()):
            trust *= np.where(works, 1, _chance_of_cure(blamed, columns))
        return trust, np.isnan(known)

    def _key(self, genome: Genome) -> tuple[float, ...]:
        return tuple(genome.get(knob, default) for knob, default in self.defaults.items())

    def _knobs_behind(self, pointers: Sequence[Value]) -> list[Knob]:
        roots = [each for each in pointers if isinstance(each, Instr)]
        found = self._graph.slice(roots, set(self._graph.reachable))
        waiting = [each for value in found for each in value.operands]
        constants: set[Value] = set()
        for value in waiting:
            if isinstance(value, Declaration) and value not in constants:
                constants.add(value)
                waiting += value.operands
        knobs = set(map(spec_knob, constants))
        return [knob for knob in self.defaults if knob in knobs]


def _is_power_of_two(values: Array | float) -> Array:
    found: Array = np.frexp(values)[0] == 0.5
    return found


def _chance_of_cure(blamed: dict[Knob, set[float]], columns: dict[Knob, Array]) -> Array:
    """One constant is taken to be wrong, most likely one that was the same in every failure."""
    fewest = min(map(len, blamed.values()))
    chances = []
    for knob, values in blamed.items():
        # A size is more often too small than too large.
        chance = np.where(columns[knob] > max(values), 1, _CLEARED)
        chance *= _CLEARED ** (len(values) - fewest)
        chances.append(np.where(np.isin(columns[knob], list(values)), _FAULTED, chance))
    found: Array = np.max(chances, 0)
    return found
