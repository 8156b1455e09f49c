"""A stage's inputs and outputs by location, which is how a host and another stage see them."""

import re
from dataclasses import dataclass

import numpy as np

from shadir.ir.locations import Site
from shadir.run.layout import host_dtype
from shadir.run.observations import Observed


@dataclass(frozen=True)
class SlotType:
    """A scalar or vector of WGSL. In a host's memory each component has 32 bits."""

    letter: str
    count: int

    @staticmethod
    def named(name):
        parts = re.fullmatch(r"(?:vec(\d)<?)?([fiuh])(?:16|32)?>?", name)
        return SlotType(parts[2].replace("h", "f"), int(parts[1] or 1))

    @property
    def dtype(self):
        return np.dtype(f"{self.letter}4")

    @property
    def wide_name(self):
        return f"vec{self.count}{self.letter}" if self.count > 1 else f"{self.letter}32"

    @property
    def _kind(self):
        return {"f": "float", "i": "sint", "u": "uint"}[self.letter]

    @property
    def vertex_format(self):
        return f"{self._kind}32x{self.count}".removesuffix("x1")

    @property
    def target_format(self):
        """No format has three channels, so wgpu rejects an output of three components."""
        return f"{['r', 'rg', 'rgba', 'rgba'][self.count - 1]}32{self._kind}"


def located(slots):
    """Those of a description's inputs or outputs that have a location, with their types."""
    return [(each, SlotType.named(each["type"])) for each in slots if "location" in each]


def places_of(interface, port):
    """The location and component of each scalar of a port of the source."""
    scalars = list(Site.of(port.variable, False).scalars(interface.constants.length))
    return [(scalars[at][0].location, scalars[at][0].component) for at in port.positions]


def input_columns(interface, inputs):
    """The port and the values of each component of each location."""
    return {
        place: (port, inputs.stage[key].reshape(inputs.groups[0], -1)[:, index])
        for key, port in interface.inputs.items()
        if port.builtin is None
        for index, place in enumerate(places_of(interface, port))
    }


def as_words(columns, location, type, items):
    """Four words for each item. A component that the source does not read holds 0."""
    words = np.zeros((items, 4), type.dtype)
    for component in range(type.count):
        if (location, component) in columns:
            words[:, component] = columns[location, component][1]
    return words.view(np.uint32)


def observe_port(interface, port, written, items):
    """`written` has a table for each location. What it lacks is undefined."""
    places = places_of(interface, port)
    values = np.zeros((items, len(places)), host_dtype(port.scalar))
    undefined = np.ones(values.shape, bool)
    for index, (location, component) in enumerate(places):
        if location in written and component < written[location].shape[1]:
            values[:, index], undefined[:, index] = written[location][:, component], False
    return Observed(values, undefined).map(lambda each: each.reshape(items, *port.shape))


def defined(values):
    return Observed(values, np.zeros(values.shape, bool))
