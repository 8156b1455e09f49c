"""Overload resolution, after GLSL's: the winner fits no argument worse than any other does."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Final

import numpy as np

from shadir.errors import UsageError
from shadir.run.functions.arguments import FittedCall, GivenField
from shadir.run.functions.signatures import FunctionSignature

# For each kind of number that is given, the kinds that it may become, the best first.
_CONVERSIONS: Final = {"f": "fiub", "i": "iufb", "u": "uifb", "b": "biuf"}
# A Python number counts as the shader's literals do.
_LITERAL_SIZE: Final = 4

# Lower is better: the axes left to broadcast, then a change of kind, then one of size.
Misfit = tuple[int, int, float]


def resolve(
    overloads: Sequence[FunctionSignature], args: Sequence[object], named: Mapping[str, object]
) -> FittedCall:
    fitting, refusals = [], []
    for signature in overloads:
        try:
            fitting.append(FittedCall(signature, args, named))
        except UsageError as error:
            refusals.append(f"{signature}: {error}")
    if len(fitting) == 1:
        return fitting[0]
    name = overloads[0].name
    if not fitting:
        heading = [f"no overload of {name} takes these arguments:"] * (len(overloads) > 1)
        raise UsageError("\n  ".join([*heading, *refusals]))
    misfits = [_misfits(call, len(args), sorted(named)) for call in fitting]
    best = [min(column) for column in zip(*misfits, strict=True)]
    if misfits.count(best) != 1:
        keys = " or ".join(f"[{call.signature.key!r}]" for call in fitting)
        raise UsageError(f"the call of {name} is ambiguous; index the library by {keys}")
    return fitting[misfits.index(best)]


def _misfits(call: FittedCall, positional: int, keywords: list[str]) -> list[Misfit]:
    """For each argument, that of its worst field."""
    worst: dict[str, Misfit] = {}
    for given in call.fields:
        name = given.field.path.partition(".")[0].partition("[")[0]
        worst[name] = max(worst.get(name, (0, 0, 0)), _misfit(given))
    names = [each.name for each in call.signature.taken[:positional]] + keywords
    return [worst.get(name, (0, 0, 0)) for name in names]


def _misfit(given: GivenField) -> Misfit:
    source, target = np.asarray(given.given).dtype, given.numbers.dtype
    size = source.itemsize if hasattr(given.given, "dtype") else _LITERAL_SIZE
    # Widening loses nothing, so it is better than any narrowing.
    resizing = 1 - size / target.itemsize if target.itemsize >= size else size / target.itemsize
    return len(given.batch), _CONVERSIONS.get(source.kind, "fiub").index(target.kind), resizing
