"""What a stage gives, as the caller of the library sees it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from operator import itemgetter
from typing import Any

import numpy as np

from shadir.errors import UsageError
from shadir.run.debug.session import DebugSession, DeferredRun
from shadir.run.inputs import Array
from shadir.run.observations import Observations, Observed
from shadir.run.transcript import stage_lines

Masked = np.ma.MaskedArray[Any, Any]


def port_key(names: Mapping[str, str], wanted: int | str) -> str:
    """The key of the port that has a name or a location. Anything else may be a key already."""
    if not isinstance(wanted, str):
        return f"location {wanted}"
    return next((key for key, name in names.items() if wanted and name == wanted), wanted)


class Outputs(Mapping[int | str, Masked]):
    """Arrays by name, location or built-in, masked where they are undefined."""

    def __init__(self, names: Mapping[str, str], values: Mapping[str, Observed]) -> None:
        self._names, self._values = names, values

    def __getitem__(self, wanted: int | str) -> Masked:
        key = port_key(self._names, wanted)
        if key not in self._values:
            raise KeyError(f"no output {wanted!r}; there are {', '.join(map(str, self))}")
        return np.ma.MaskedArray(self._values[key].values, self._values[key].undefined)

    def __iter__(self) -> Iterator[str]:
        for key in self._values:
            name = self._names.get(key)
            yield name if name and port_key(self._names, name) == key else key

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return f"<outputs {', '.join(map(str, self))}>"


class Results(Outputs):
    """The outputs of a stage. `discarded` is a mask over its invocations.

    `printed` has a string for each call of `debugPrintfEXT`.
    """

    def __init__(self, names: Mapping[str, str], seen: Observations) -> None:
        super().__init__(names, seen.outputs)
        self.discarded: Array = seen.discarded
        self.printed: list[str] = seen.printed
        self._seen = seen

    @property
    def session(self) -> DebugSession:
        """The call, for tracing and watching."""
        if not isinstance(self._seen, DeferredRun):
            raise UsageError("only a program that is prepared with debug=True gives a session")
        return self._seen.session

    def flawed(self, wanted: int | str) -> Array:
        """A mask of the invocations in which an output is undefined, NaN or infinite."""
        output = self[wanted]
        scalars = np.ma.getmaskarray(output) | ~np.isfinite(output.data)
        discarded = self.discarded
        if output.shape[: discarded.ndim] != discarded.shape:  # A row for each workgroup.
            discarded = np.zeros(len(output), bool)
        mask: Array = scalars.reshape(*discarded.shape, -1).any(-1) & ~discarded
        return mask

    def __str__(self) -> str:
        return "\n".join(stage_lines(self._names, self._seen))

    def strips(self, invocation: int = 0, stream: int = 0) -> list[list[Outputs]]:
        """The strips that an invocation of a geometry shader emitted, each a list of vertices."""
        strips: list[list[Outputs]] = [[]]
        for emission in self._seen.emissions:
            if emission.stream != stream or not emission.lanes[invocation]:
                continue
            if emission.outputs is None:
                strips.append([])
                continue
            vertex = {k: each.map(itemgetter(invocation)) for k, each in emission.outputs.items()}
            strips[-1].append(Outputs(self._names, vertex))
        return [strip for strip in strips if strip]
