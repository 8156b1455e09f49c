"""Compares two runs element by element, and excuses the differences that rounding explains.

A difference is excused if it is within the tolerance, or if a perturbed run (see `perturbation`)
shows that the element is that sensitive to rounding.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Final

import numpy as np

from shadir.run.inputs import Array
from shadir.verify.check.observables import Observable, Observables

# By the size of a float in bytes: B may be `absolute + relative * |A|` away from A.
TOLERANCES: Final = {2: (2.0**-12, 2.0**-9), 4: (2.0**-22, 2.0**-17), 8: (2.0**-51, 2.0**-46)}
# B may also be this many times as far from A as a perturbation moves A.
WIDENING: Final = 4
# It takes this many perturbations that leave an element defined to tell how far rounding moves it.
_MIN_DEFINED_RUNS: Final = 6


@dataclass(frozen=True)
class Strictness:
    exact: bool = False
    signed_zeros: bool = False


class Mismatch:
    """The elements of one observable that A defines, and on which B does not agree."""

    def __init__(self, a: Observable, b: Observable, strictness: Strictness) -> None:
        self._observables, self._strictness = (a, b), strictness
        self._shape = tuple(map(max, a.values.shape, b.values.shape))
        self._a, a_undefined = a.fitted(self._shape)
        self._b, self._b_undefined = b.fitted(self._shape)
        self.differs = ~a_undefined & (self._b_undefined | ~self._agree(self._b))
        self._attempts = 0
        self._defined_runs = np.zeros(self._shape, np.int8)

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

    def excuse_by_a(self, perturbed: Observable) -> None:
        """Excuse the elements at which a perturbation moves A about as far as B is.

        A perturbation may push A out of a domain, as in `sqrt(1 - x * x)`. That accounts only for a
        B that is undefined too, or such a shader could never differ from anything.
        """
        values, undefined = perturbed.fitted(self._shape)
        self._attempts += 1
        self._defined_runs += ~undefined
        if values.dtype.kind != "f":
            self.differs &= np.where(undefined, ~self._b_undefined, values == self._a)
            return
        moved = _distance(self._a, values)
        as_far = (WIDENING * moved >= _distance(self._a, self._b)) & (moved > 0)
        broke = np.isfinite(self._a) != np.isfinite(values)
        b_broke = self._b_undefined | (np.isfinite(self._a) != np.isfinite(self._b))
        self.differs &= ~np.where(undefined, b_broke, broke | (as_far & ~self._b_undefined))

    def excuse_mostly_undefined(self) -> None:
        self.differs &= self._defined_runs >= min(self._attempts, _MIN_DEFINED_RUNS)

    def excuse_undefined(self, perturbed: Observable) -> None:
        self.differs &= ~perturbed.fitted(self._shape)[1]

    def excuse_by_b(self, perturbed: Observable) -> None:
        """Excuse the elements at which B, rounded another way, does agree."""
        values, undefined = perturbed.fitted(self._shape)
        self.differs &= undefined | ~self._agree(values)

    def excuse_spoiled(self, unspoiled: Observable) -> None:
        """Excuse the elements that only a race leaves undefined in B, or flags as a hazard."""
        values, undefined = unspoiled.fitted(self._shape)
        is_flag = self._observables[1].explain is not None
        self.differs &= undefined | (values if is_flag else ~self._b_undefined)

    def describe(self) -> str:
        at = tuple(int(each) for each in np.argwhere(self.differs)[0])
        a, b = self._observables
        if b.explain is not None and self._b[at]:
            return b.explain(at[0])
        in_b = "undefined" if self._b_undefined[at] else b.describe_value(self._b[at])
        return f"{a.describe_index(at)} is {a.describe_value(self._a[at])} in A and {in_b} in B"


def _distance(a: Array, b: Array) -> Array:
    distance: Array = np.abs(a.astype(np.float64) - b)
    return distance


class Mismatches:
    def __init__(self, a: Observables, b: Observables, strictness: Strictness) -> None:
        found = {key: Mismatch(a[key], b.get(key) or _blank(a[key]), strictness) for key in a}
        self._remaining = {key: each for key, each in found.items() if each.differs.any()}

    def __bool__(self) -> bool:
        return bool(self._remaining)

    def set_aside(self, others: Mismatches) -> bool:
        """Excuse each observable in which two other runs disagree. Says if there was any."""
        excused = [self._remaining.pop(key) for key in others._remaining if key in self._remaining]
        return bool(excused)

    def excuse(self, how: Callable[[Mismatch, Observable], None], perturbed: Observables) -> None:
        for key, mismatch in self._remaining.items():
            if key in perturbed:
                how(mismatch, perturbed[key])
        self._drop_excused()

    def excuse_mostly_undefined(self) -> None:
        """After the last perturbation, excuse the elements that too many left undefined."""
        for mismatch in self._remaining.values():
            mismatch.excuse_mostly_undefined()
        self._drop_excused()

    def _drop_excused(self) -> None:
        self._remaining = {key: each for key, each in self._remaining.items() if each.differs.any()}

    def describe(self) -> str:
        return next(iter(self._remaining.values())).describe()


def _blank(like: Observable) -> Observable:
    return Observable(like.values, np.ones_like(like.undefined), like.describe_index)
