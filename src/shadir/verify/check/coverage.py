"""Which of A's outputs have ever had a defined value, and so have really been compared."""

from __future__ import annotations

from collections.abc import Iterator

from shadir.analysis.interface import Interface
from shadir.run.inputs import Inputs
from shadir.run.observations import Observations
from shadir.verify.check.interfaces import port_label


class OutputCoverage:
    def __init__(self, interface: Interface) -> None:
        self._interface = interface
        # For each output, buffer and image that A writes: whether it ever got a defined value.
        self._defined: dict[str, bool] = {}

    def add(self, inputs: Inputs, seen: Observations) -> bool:
        """Record a run of A, and say whether it has any defined result to compare."""
        if seen.lost.all():
            return False
        memory = dict(self._memory(inputs, seen))
        # An aborted invocation leaves all memory undefined, also what A never writes.
        for label, defined in [*([] if seen.lost.any() else memory.items()), *self._outputs(seen)]:
            self._defined[label] = self._defined.get(label, False) or defined
        if seen.emissions or seen.effects or seen.discarded.any() or any(memory.values()):
            return True
        if any(not output.undefined.all() for output in seen.outputs.values()):
            return True
        # Doing nothing is a result too, unless a fault hides what was done.
        return not seen.faults and not memory

    def gaps(self) -> list[str]:
        return [
            f"the {label} is not compared: all that A writes to it is undefined"
            for label, defined in self._defined.items()
            if not defined
        ]

    def _outputs(self, seen: Observations) -> Iterator[tuple[str, bool]]:
        """Built-ins are left out, since compilers declare those of a block, written or not."""
        for key, port in self._interface.outputs.items():
            if key in seen.outputs and port.used and port.builtin is None:
                yield port_label("output", port), not seen.outputs[key].undefined.all()

    def _memory(self, inputs: Inputs, seen: Observations) -> Iterator[tuple[str, bool]]:
        """The buffers and images that a run changed."""
        written = [(slot, each, inputs.buffers[slot]) for slot, each in seen.buffers.items()]
        drawn = [(slot, each, inputs.images[slot].levels[0]) for slot, each in seen.images.items()]
        for slot, after, before in (*written, *drawn):
            defined = bool(((after.values != before) & ~after.undefined).any())
            if defined or after.undefined.any():
                yield self._interface.label_of(slot), defined
