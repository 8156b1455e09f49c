"""The attributes, inputs and outputs of entry points."""

from __future__ import annotations

from shadir.formats.wgsl.context import Context
from shadir.formats.wgsl.names import Namespace
from shadir.grammar import spv
from shadir.ir.shader import EntryPoint


class Frame:
    """What stands around the body of a function."""

    def __init__(self, header: str, prologue: list[str], result: str) -> None:
        # Up to the opening brace, with any declarations and attributes on lines of their own.
        self.header = header
        self.prologue = prologue
        # What a `return` with no value of its own returns, if anything.
        self.result = result


def entry_frame(context: Context, entry: EntryPoint, names: Namespace) -> Frame:
    """Also says, in `context.named`, how the body reaches its inputs and outputs."""
    for variable in context.shader.variables:
        if variable.mode in (spv.StorageClass.Input, spv.StorageClass.Output):
            context.named[variable] = names.claim(variable.name)
    return Frame(f"@compute @workgroup_size(1)\nfn {context.named[entry.function]}()", [], "")
