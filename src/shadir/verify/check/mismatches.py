"""Where two runs disagree, and which of that rounding can account for."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Final

import numpy as np

from shadir.run.inputs import Array
from shadir.verify.check.observables import Reading, Readings

# By the size of a float in bytes: B may be `absolute + relative * |A|` away from A.
TOLERANCES: Final = {2: (2.0**-12, 2.0**-9), 4: (2.0**-22, 2.0**-17), 8: (2.0**-51, 2.0**-46)}
# B may also be this many times as far from A as a nudge moves A.
WIDENING: Final = 4
# It takes this many nudges that leave an element defined to tell how far rounding moves it.
_FEWEST_PROBES: Final = 6


@dataclass(frozen=True)
class Strictness:
    exact: bool = False
    signed_zeros: bool = False


class Mismatch:
    """The elements of one reading that A defines, and on which B does not agree."""

    def __init__(self, a: Reading, b: Reading, strictness: Strictness) -> None:
        self._readings, self._strictness = (a, b), strictness
        self._shape = tuple(map(max, a.values.shape, b.values.shape))
        self._a, a_undefined = a.fitted(self._shape)
        self._b, self._b_undefined = b.fitted(self._shape)
        self.open = ~a_undefined & (self._b_undefined | ~self._agree(self._b))
        self._nudges = 0
        self._probes = np.zeros(self._shape, np.int8)

    def _agree(self, other: Array) -> Array:
        a = self._a
        equal: Array = a == other
        if a.dtype.kind != "f" or (equal.all() and not self._strictness.signed_zeros):
            return equal
        if not self._strictness.exact:
            absolute, relative = TOLERANCES[a.itemsize]
            equal |= np.isfinite(a) & (_distance(a, other) <= absolute + relative * np.abs(a))
        if self._strictness.signed_zeros:
            equal &= (a != 0) | (other != 0) | (np.signbit(a) == np.signbit(other))
        agreed: Array = equal | (np.isnan(a) & np.isnan(other))
        return agreed

    def excuse_by_a(self, nudged: Reading) -> None:
        """Close the elements at which a nudge moves A about as far as B is.

        A nudge may push A out of a domain, as in `sqrt(1 - x * x)`. That accounts only for a B
        that is undefined too, or such a shader could never differ from anything.
        """
        values, undefined = nudged.fitted(self._shape)
        self._nudges += 1
        self._probes += ~undefined
        if values.dtype.kind != "f":
            self.open &= np.where(undefined, ~self._b_undefined, values == self._a)
            return
        moved = _distance(self._a, values)
        as_far = (WIDENING * moved >= _distance(self._a, self._b)) & (moved > 0)
        broke = np.isfinite(self._a) != np.isfinite(values)
        b_broke = self._b_undefined | (np.isfinite(self._a) != np.isfinite(self._b))
        self.open &= ~np.where(undefined, b_broke, broke | (as_far & ~self._b_undefined))

    def excuse_unprobed(self) -> None:
        self.open &= self._probes >= min(self._nudges, _FEWEST_PROBES)

    def excuse_undefined(self, nudged: Reading) -> None:
        self.open &= ~nudged.fitted(self._shape)[1]

    def excuse_by_b(self, nudged: Reading) -> None:
        """Close the elements at which B, rounded another way, does agree."""
        values, undefined = nudged.fitted(self._shape)
        self.open &= undefined | ~self._agree(values)

    def describe(self) -> str:
        at = tuple(int(each) for each in np.argwhere(self.open)[0])
        a, b = self._readings
        in_b = "undefined" if self._b_undefined[at] else b.spell(self._b[at])
        return f"{a.place(at)} is {a.spell(self._a[at])} in A and {in_b} in B"


def _distance(a: Array, b: Array) -> Array:
    distance: Array = np.abs(a.astype(np.float64) - b)
    return distance


class Mismatches:
    def __init__(self, a: Readings, b: Readings, strictness: Strictness) -> None:
        found = {key: Mismatch(a[key], b.get(key) or _blank(a[key]), strictness) for key in a}
        self._open = {key: each for key, each in found.items() if each.open.any()}

    def __bool__(self) -> bool:
        return bool(self._open)

    def excuse_by_a(self, nudged: Readings) -> None:
        self._excuse(Mismatch.excuse_by_a, nudged)

    def excuse_undefined(self, nudged: Readings) -> None:
        self._excuse(Mismatch.excuse_undefined, nudged)

    def excuse_by_b(self, nudged: Readings) -> None:
        self._excuse(Mismatch.excuse_by_b, nudged)

    def excuse_unprobed(self) -> None:
        """After the last nudge, close the elements that too many left undefined."""
        for mismatch in self._open.values():
            mismatch.excuse_unprobed()
        self._drop_closed()

    def set_aside(self, others: Mismatches) -> bool:
        """Close whole readings, those in which two other runs disagree. Says if any was open."""
        closed = [self._open.pop(key) for key in others._open if key in self._open]
        return bool(closed)

    def _excuse(self, excuse: Callable[[Mismatch, Reading], None], nudged: Readings) -> None:
        for key, mismatch in self._open.items():
            if key in nudged:
                excuse(mismatch, nudged[key])
        self._drop_closed()

    def _drop_closed(self) -> None:
        self._open = {key: each for key, each in self._open.items() if each.open.any()}

    def describe(self) -> str:
        return next(iter(self._open.values())).describe()


def _blank(like: Reading) -> Reading:
    return Reading(like.values, np.ones_like(like.undefined), like.place)
