"""One generation of the genetic search. A knob gets its values when the model first reads it."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping
from typing import Final, NamedTuple

import numpy as np

from shadir.run.inputs import DEFAULT_SUBGROUP_SIZE, Array
from shadir.verify.check.guide.knobs import ANY_BITS, RANGES, SMALL_RANGES, Binding, Knob, KnobKind
from shadir.verify.check.input_values import FuzzDictionary

Genome = dict[Knob, float]
# The value that the user has fixed, if any.
Fixed = Callable[[Knob], float | None]

SIZE: Final = 128
_POWERS: Final = 2.0 ** np.arange(13)
# A shader's sizes, counts and strides often suit one another if they are all the same.
_COMMON_SIZES: Final = (1, 2, 3, 4, 5, 8, 12, 16, 32, 48, 64, 100, 128, 256, 512, 1024, 2048)
_HUGE: Final = 1 << 13
_WORKGROUP_SIZES: Final = (1, 32, 64, 128, 256)
# The least rate at which a range mutates: few suit packed floats, and no path leads to them.
_RANGE_RATE: Final = 0.12
_PLAIN_FLOATS: Final = (0.0, 1.0, 2.0, 3.0, 0.5, -1.0)
_CHOICES: Final = {
    KnobKind.RANGE: np.arange(len(RANGES)),
    KnobKind.SALT: np.arange(1 << 10),
    KnobKind.GROUPS: np.array([1, 1, 2, 2, 3, 4, 6]),
    KnobKind.SUBGROUP_SIZE: np.array([8, 16, 32, 32, 64]),
}


class Hints(NamedTuple):
    """What is known of good values."""

    defaults: Genome
    # A workgroup's size whose default is 1, as a compiler sets it when the source gives none.
    placeholder: Knob | None
    # Constants of which one seems to need another value.
    suspects: list[Knob]
    # The buffers that hold packed data.
    packed: Container[Binding]
    # The values that each parent compared a knob with, as a column.
    rivals: Mapping[Knob, Array]


class Population:
    """The parents come first, unchanged. The others are their mutants, or have no parent."""

    def __init__(
        self,
        rng: np.random.Generator,
        parents: list[Genome],
        dictionary: FuzzDictionary,
        fixed: Fixed,
        hints: Hints,
    ) -> None:
        self._rng, self._parents, self._dictionary = rng, parents, dictionary
        self._hints, self._fixed = hints, fixed
        count = len(parents)
        # The fitter a parent, the more children it has. The number `count` stands for none.
        self._mothers, self._fathers = (count * rng.random((2, SIZE)) ** 2).astype(int)
        self._mothers[rng.random(SIZE) < 0.1] = count
        self._mothers[:count] = np.arange(count)
        knobs = max(4, len(parents[0])) if parents else 16
        self._rates = rng.choice([1, 2, 3, 6], SIZE) / knobs
        self._crossing = rng.choice([0, 0, 0.3], SIZE)
        # Sizes that depend on one another must often change together.
        self._scales = {
            KnobKind.SPEC: rng.choice([1] * 8 + [0.5, 0.5, 2], SIZE),
            KnobKind.SCALAR: rng.choice([1] * 8 + [0.5, 2, 4], SIZE),
        }
        self._changes_spec = rng.random(SIZE) < 0.4
        # Some children differ from their mother only in one suspect.
        suspects = len(hints.suspects)
        self._probes = rng.integers(3 * suspects + 1, size=SIZE)
        self._changes_spec &= self._probes >= suspects
        self._is_parent = np.arange(SIZE) < count
        self._common = rng.choice(_COMMON_SIZES, SIZE).astype(float)
        self._magnitudes = rng.choice([1, 1, 1, 4, 32], SIZE)
        self.columns: dict[Knob, Array] = {}
        self._integers: list[Array] = [self._common]

    def column(self, knob: Knob) -> Array:
        """The value of a knob in each candidate."""
        if knob not in self.columns:
            fixed = self._fixed(knob)
            self.columns[knob] = self._breed(knob) if fixed is None else np.full(SIZE, float(fixed))
            if knob.kind in self._scales and knob.dtype.kind in "iu":
                self._integers.append(self.columns[knob])
        return self.columns[knob]

    def genome(self, candidate: int) -> Genome:
        return {knob: float(column[candidate]) for knob, column in self.columns.items()}

    def oddity(self) -> Array:
        """A cost for integers that are 0, 1 or huge, and for unusual ranges.

        A size or stride of 0 or 1 hides mistakes, and a huge one leads out of any buffer. Without
        a cost, the knobs that no goal depends on would drift there.
        """
        columns = [np.abs(column) for column in self._integer_scalars().values()]
        odd = sum(0.5 * (each < 2) + (each > _HUGE) for each in columns)
        unusual = sum(
            ~np.isin(column, self._usual_ranges(knob))
            for knob, column in self.columns.items()
            if knob.kind is KnobKind.RANGE
        )
        return np.zeros(SIZE) + 1.5 * odd / max(len(columns), 8) + 0.3 * unusual

    def staleness(self, earlier: list[Genome]) -> Array:
        """The share of each candidate's integers that have had the same value in an earlier run."""
        columns = self._integer_scalars()
        repeats = sum(
            np.isin(column, [genome.get(knob, np.nan) for genome in earlier])
            for knob, column in columns.items()
        )
        return np.zeros(SIZE) + repeats / max(len(columns), 4)

    def _integer_scalars(self) -> dict[Knob, Array]:
        return {
            knob: column
            for knob, column in self.columns.items()
            if knob.kind is KnobKind.SCALAR and knob.dtype.kind in "iu"
        }

    def _breed(self, knob: Knob) -> Array:
        rng = self._rng
        genes = np.array([*(parent.get(knob, np.nan) for parent in self._parents), np.nan])
        inherited = genes[self._mothers]
        inherited = np.where(np.isnan(inherited), self._initial(knob), inherited)
        chance = rng.random((3, SIZE))
        values = inherited
        if knob.kind is not KnobKind.SPEC:
            other = genes[self._fathers]
            values = np.where((chance[0] < self._crossing) & ~np.isnan(other), other, values)
        if knob.kind in self._scales and knob.dtype.kind in "iu":
            scaled = (values * self._scales[knob.kind]) // 1
            values = np.where(
                (chance[1] < 0.75) & (values >= 4) & (scaled < 1 << 16), scaled, values
            )
        rates = np.maximum(self._rates, _RANGE_RATE if knob.kind is KnobKind.RANGE else 0)
        values = np.where(chance[2] < rates, self._mutated(knob, values), values)
        if knob in self._hints.rivals:
            values = np.where(rng.random(SIZE) < 1.5 * self._rates, self._rival(knob), values)
        keeps = (
            self._is_parent | ~self._changes_spec if knob.kind is KnobKind.SPEC else self._is_parent
        )
        values = np.where(keeps, inherited, values)
        if knob in self._hints.suspects:
            probes = (self._probes == self._hints.suspects.index(knob)) & ~self._is_parent
            doubles = (chance[1] < 0.6) & (knob.dtype.kind in "iu") & (inherited > 0)
            changed = np.where(doubles, 2 * inherited, self._mutated(knob, inherited))
            values = np.where(probes, changed, values)
        return values

    def _rival(self, knob: Knob) -> Array:
        """At or beside what it was compared with, which may give the comparison's other result."""
        rivals, rng = self._hints.rivals[knob], self._rng
        found = rivals[rng.integers(len(rivals), size=SIZE), self._mothers % rivals.shape[1]]
        found = np.nan_to_num(found, posinf=0, neginf=0) + rng.choice([-1, 0, 0, 1], SIZE)
        return _within(knob, found)

    def _initial(self, knob: Knob) -> Array | float:
        if knob == self._hints.placeholder:
            return self._rng.choice(_WORKGROUP_SIZES, SIZE)
        if knob in self._hints.defaults:
            return self._hints.defaults[knob]
        if knob.kind is KnobKind.SUBGROUP_SIZE:
            return DEFAULT_SUBGROUP_SIZE
        if knob.kind in _CHOICES:
            return self._choices(knob)
        if knob.dtype.kind == "f":
            return self._rng.uniform(0.05 * self._magnitudes, self._magnitudes, SIZE)
        return np.where(self._rng.random(SIZE) < 0.8, self._common, self._rng.integers(1, 4, SIZE))

    def _mutated(self, knob: Knob, old: Array) -> Array:
        rng = self._rng
        if knob.kind in _CHOICES:
            return self._choices(knob)
        if knob.dtype.kind == "b":
            return 1 - old
        if knob.dtype.kind == "f":
            constants = rng.choice(np.nan_to_num(self._dictionary.floats, posinf=0), SIZE)
            near = constants + rng.uniform(-1, 1, SIZE) * np.maximum(np.abs(constants) / 8, 0.25)
            ways = [constants, constants, near, rng.choice(_PLAIN_FLOATS, SIZE)]
            ways += [rng.uniform(-1, 2, SIZE), old * rng.uniform(0, 8, SIZE)]
            ways += [2.0 ** rng.integers(-8, 9, SIZE)]
            return _within(knob, self._any_of(ways))
        constants = rng.choice(np.array(self._dictionary.integers, float), SIZE)
        small, step = rng.integers(0, 5, SIZE), rng.choice([-1, 1], SIZE)
        ways = [old * 2, old // 2, small, constants, rng.choice(_POWERS[:9], SIZE)]
        if knob.kind is KnobKind.SCALAR:
            other = self._integers[rng.integers(len(self._integers))]
            ways += [old + step, constants + step, other, old + other, rng.choice(_POWERS, SIZE)]
            ways += [old * rng.uniform(0.3, 3, SIZE) // 1, 2 ** rng.uniform(0, 32, SIZE) // 1]
            ways += [rng.integers(0, 8, SIZE) << 16 | rng.integers(0, 8, SIZE) << 8 | small]
        return _within(knob, self._any_of(ways))

    def _choices(self, knob: Knob) -> Array:
        ways = [self._rng.choice(_CHOICES[knob.kind], SIZE)]
        if knob.kind is KnobKind.RANGE:
            ways.append(self._rng.choice(self._usual_ranges(knob), SIZE))
        return self._any_of(ways)

    def _usual_ranges(self, knob: Knob) -> tuple[int, ...]:
        return ANY_BITS if knob.key[:2] in self._hints.packed else SMALL_RANGES

    def _any_of(self, ways: list[Array]) -> Array:
        chosen: Array = np.array(ways)[self._rng.integers(len(ways), size=SIZE), np.arange(SIZE)]
        return chosen


def _within(knob: Knob, values: Array) -> Array:
    """Values that the knob's type holds, and that a double holds exactly if they are integers."""
    if knob.dtype.kind == "f":
        return values.clip(-60000, 60000)
    info = np.iinfo(knob.dtype)
    return values.clip(max(info.min, -(1 << 31)), min(info.max, (1 << 32) - 1))
