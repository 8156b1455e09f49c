"""What a stage gives, as the caller of the library sees it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from shadir.run.inputs import Array
from shadir.run.interface import Interface, Port
from shadir.run.observations import Observations, Observed
from shadir.run.transcript import stage_lines

Masked = np.ma.MaskedArray[Any, Any]


def port_key(ports: Mapping[str, Port], wanted: int | str) -> str:
    """The key of the port that has a name or a location. Anything else may be a key already."""
    if not isinstance(wanted, str):
        return f"location {wanted}"
    return next((key for key, port in ports.items() if wanted and port.name == wanted), wanted)


class Outputs(Mapping[int | str, Masked]):
    """Arrays by name, location or built-in, masked where they are undefined."""

    def __init__(self, ports: Mapping[str, Port], values: Mapping[str, Observed]) -> None:
        self._ports, self._values = ports, values

    def __getitem__(self, wanted: int | str) -> Masked:
        key = port_key(self._ports, wanted)
        if key not in self._values:
            raise KeyError(f"no output {wanted!r}; there are {', '.join(map(str, self))}")
        return np.ma.MaskedArray(self._values[key].values, self._values[key].undefined)

    def __iter__(self) -> Iterator[str]:
        for key in self._values:
            name = self._ports[key].name if key in self._ports else ""
            yield name if name and port_key(self._ports, name) == key else key

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return f"<outputs {', '.join(map(str, self))}>"


class Results(Outputs):
    """The outputs of a stage. `discarded` is a mask over its invocations."""

    def __init__(self, interface: Interface, seen: Observations) -> None:
        super().__init__(interface.outputs, seen.outputs)
        self.discarded: Array = seen.discarded
        self._interface, self._seen = interface, seen

    def __str__(self) -> str:
        return "\n".join(stage_lines(self._interface, self._seen))

    def strips(self, invocation: int = 0, stream: int = 0) -> list[list[Outputs]]:
        """The strips that an invocation of a geometry shader emitted, each a list of vertices."""
        strips: list[list[Outputs]] = [[]]
        for emission in self._seen.emissions:
            if emission.stream != stream or not emission.lanes[invocation]:
                continue
            if emission.outputs is None:
                strips.append([])
                continue
            vertex = {
                key: Observed(output.values[invocation], output.undefined[invocation])
                for key, output in emission.outputs.items()
            }
            strips[-1].append(Outputs(self._ports, vertex))
        return [strip for strip in strips if strip]
