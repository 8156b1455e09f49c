"""All that a host could observe of one run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Final, Literal

import numpy as np

from shadir.errors import Error
from shadir.ir.values import Value
from shadir.run.inputs import Array, Slot
from shadir.run.trace import Trace

ENDLESS: Final = "loop may be endless"
TIMED_OUT: Final = f"still running at the timeout; a {ENDLESS}"

# What two shaders share of their names for memory. Their variables need not correspond.
MemoryName = Slot | Literal["shared", "private"]


class Fault(Error):
    """The shader did something that has no defined outcome, or did not end."""

    # What `debugPrintfEXT` had printed until then.
    printed: Sequence[str] = ()
    # The invocation's number and its instruction, if the engine knows them.
    invocation: int | None = None
    instr: Value | None = None

    def __reduce__(self) -> tuple[object, ...]:
        """An instruction cannot travel to another process."""
        return type(self), self.args, {k: v for k, v in vars(self).items() if k != "instr"}


@dataclass
class Observed:
    """Values, and a mask of the same shape that is true where they are undefined."""

    values: Array
    undefined: Array

    def map(self, rearrange: Callable[[Array], Array]) -> Observed:
        return Observed(rearrange(self.values), rearrange(self.undefined))


@dataclass
class ObservedBuffer(Observed):
    """Bytes. In a lenient run, `float_size` is 2, 4 or 8 on each byte last stored as a float."""

    float_size: Array


@dataclass
class Emission:
    """A geometry shader's vertex, or with no `outputs` the end of a primitive."""

    lanes: Array  # A mask of the invocations that emitted it.
    stream: int
    outputs: dict[str, Observed] | None


@dataclass
class Effect:
    """A call that was not executed, or a volatile access, with a row for each invocation.

    The rows hold its operands and the memory that they point to. Only those in `lanes` count.
    """

    name: str
    lanes: Array
    integers: Observed
    floats: Observed


@dataclass
class Observations:
    """`emissions` and `effects` are in order for each invocation, but not between invocations."""

    # Those that the shader may write. Of an image, level 0.
    buffers: dict[Slot, ObservedBuffer] = field(default_factory=dict)
    images: dict[Slot, Observed] = field(default_factory=dict)
    # A row for each invocation, or for each workgroup or patch if its invocations share outputs.
    outputs: dict[str, Observed] = field(default_factory=dict)
    emissions: list[Emission] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)
    # Masks over invocations. Nothing is known of what a lost one did after its fault.
    discarded: Array = field(default_factory=lambda: np.zeros(0, bool))
    lost: Array = field(default_factory=lambda: np.zeros(0, bool))
    # Those that stored outside a buffer or other shared memory, which may harm anything.
    strayed: Array = field(default_factory=lambda: np.zeros(0, bool))
    # Where there was a race whose harm depends on the schedule: a store to what another
    # invocation has loaded, or one that may land anywhere. See `Options.overlooks_races`.
    hidden_races: set[MemoryName] = field(default_factory=set)
    # What a strict run would have raised, each once.
    faults: list[str] = field(default_factory=list)
    steps: int = 0
    trace: Trace | None = None
    # The messages of `debugPrintfEXT`, and what the caller should be told about the results.
    printed: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # Those of the warnings that give an origin for a flaw in a buffer, by the kind of flaw.
    buffer_warnings: dict[tuple[Slot, str], str] = field(default_factory=dict)
