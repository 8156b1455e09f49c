"""Debug information. None of it is an instruction or a use, so it cannot change the code."""

from __future__ import annotations

from typing import Final

from shadir.ir.op import Op
from shadir.ir.strings import string_text
from shadir.ir.values import Constant, Value

SHADER_DEBUG_SET: Final = "NonSemantic.Shader.DebugInfo.100"
_OLDER_DEBUG_SETS: Final = ("OpenCL.DebugInfo.100", "DebugInfo")


def is_debug_set(name: str) -> bool:
    return name.startswith("NonSemantic.Shader.DebugInfo.") or name in _OLDER_DEBUG_SETS


class Location:
    """Where an instruction came from. Immutable, and shared by neighbours.

    `file`, `line` and `column` are those of `OpLine`. `span` holds the operands of `DebugLine`,
    and `scope` those of `DebugScope`; each is empty when there is none.
    """

    def __init__(
        self,
        file: Value | None,
        line: int,
        column: int,
        span: tuple[Value, ...],
        scope: tuple[Value, ...],
    ) -> None:
        self.file = file
        self.line = line
        self.column = column
        self.span = span
        self.scope = scope


NOWHERE: Final = Location(None, 0, 0, (), ())


class Note:
    """A debug record, such as `DebugDeclare`, attached to the instruction after it.

    Its operands are a debug variable, the subject, an expression and any indices. It does not keep
    them alive: `notes.live_notes` says what holds once passes have replaced or removed them.
    """

    def __init__(self, op: Op, operands: list[Value], loc: Location | None) -> None:
        self.op = op
        self.operands = operands
        self.loc = loc
        # The same said of what the subject is made from, for when it is removed.
        self.fallback: list[Note] | None = None


def source_line(instr: Value) -> str:
    """As "file:line: ", or nothing if the module does not say."""
    loc = instr.loc
    if loc is None:
        return ""
    file, line = loc.file, loc.line
    if len(loc.span) > 1 and isinstance(loc.span[1], Constant):
        file, line = next(iter(loc.span[0].operands), None), loc.span[1].bits
    if not line:
        return ""
    name = "" if file is None else string_text(file.literals)
    return f"{name}:{line}: " if name else f"line {line}: "
