"""The trace of one invocation: the source lines that it ran, and what each read and wrote."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from shadir.ir.values import Value
from shadir.run.observations import Fault


class NamedValue(NamedTuple):
    """`made_at` is the index of the line that wrote it, if one did."""

    name: str
    text: str
    is_flawed: bool
    made_at: int | None

    def __str__(self) -> str:
        return f"{self.name} = {self.text}"


@dataclass(eq=False)
class CallFrame:
    """One run of a function. `called_at` is the index of the caller's line."""

    name: str
    caller: CallFrame | None = None
    called_at: int = 0
    depth: int = 0


class VariableUpdate(NamedTuple):
    """What a variable holds from now on. Names may repeat, so `root` tells which it is."""

    root: Value
    is_local: bool
    value: NamedValue


@dataclass
class TracedLine:
    """`place` is the "file:line" of `at`, or empty. `events` are branches, calls and the like."""

    place: str
    at: Value
    frame: CallFrame
    reads: dict[str, NamedValue] = field(default_factory=dict)
    writes: list[NamedValue] = field(default_factory=list)
    events: list[str] = field(default_factory=list)
    updates: list[VariableUpdate] = field(default_factory=list)

    def __str__(self) -> str:
        place = self.place or self.frame.name
        done = "; ".join([*map(str, self.writes), *self.events])
        read = f"[{', '.join(map(str, self.reads.values()))}]" if self.reads else ""
        return f"{place}: {'  ' * self.frame.depth}{'  '.join(filter(None, [done, read]))}".rstrip()


@dataclass
class LineTrace:
    """`is_cut` if it stops at the limit. Otherwise it ends with the invocation, or a `fault`."""

    invocation: str
    lines: list[TracedLine] = field(default_factory=list)
    is_cut: bool = False
    fault: Fault | None = None
    # The index of the line on which the origin that a warning named first gave a flawed value.
    origin_at: int | None = None

    def __str__(self) -> str:
        """Wrappers that have no source are left out, unless nothing has any."""
        return "\n".join(map(str, [line for line in self.lines if line.place] or self.lines))
