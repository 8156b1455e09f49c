"""How the writer and its passes refuse what WebGPU cannot express."""

from __future__ import annotations

from shadir.errors import UnsupportedError
from shadir.files import shown
from shadir.ir.debug import source_line
from shadir.ir.values import Value


class NotExpressible(UnsupportedError):
    """`construct` completes "WebGPU has no ...". `at` is an instruction, or what one uses."""

    def __init__(self, construct: str, at: Value | None = None) -> None:
        self.construct = construct
        self.line = "" if at is None else _line_of(at)
        super().__init__(f"{self.line and shown(self.line)}WebGPU has no {construct}")


def _line_of(value: Value) -> str:
    """A variable has no line, nor need its deref, so the search goes on to their users."""
    pending = [value]
    for each in pending:
        line = source_line(each)
        if line:
            return line
        if each is value or each.op.is_deref:
            pending += each.users()
    return ""
