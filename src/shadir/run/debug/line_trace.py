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
    """One run of a function. `called_at` is the index of the caller's line.

    `depth` starts again at 0 under a wrapper that has no source.
    """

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
    """`place` is the "file:line" of `at`, or empty.

    `effects` are its writes and its events, which are branches, calls and the like, as they came.
    """

    place: str
    at: Value
    frame: CallFrame
    reads: dict[str, NamedValue] = field(default_factory=dict)
    effects: list[NamedValue | str] = field(default_factory=list)
    updates: list[VariableUpdate] = field(default_factory=list)

    @property
    def writes(self) -> list[NamedValue]:
        return [each for each in self.effects if not isinstance(each, str)]

    @property
    def events(self) -> list[str]:
        return [each for each in self.effects if isinstance(each, str)]

    def __str__(self) -> str:
        place = self.place or self.frame.name
        done = "; ".join(map(str, self.effects))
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

    def shown(self) -> list[int]:
        """The indices of its lines, less those of wrappers with no source, unless none has any."""
        indices = range(len(self.lines))
        return [index for index in indices if self.lines[index].place] or list(indices)

    def __str__(self) -> str:
        return "\n".join(str(self.lines[index]) for index in self.shown())
