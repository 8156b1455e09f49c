"""Textures and samplers, and the operations on them."""

from __future__ import annotations

from typing import Final

from shadir.formats.wgsl.context import Context, Printer
from shadir.formats.wgsl.refusal import NotExpressible
from shadir.ir.op import Op
from shadir.ir.values import Value, Variable


def declare(context: Context, variable: Variable) -> str:
    """The declaration of a named `UniformConstant` variable."""
    raise NotExpressible("such handle", variable)


def printed_operands(instr: Value) -> list[Value]:
    """The operands of a texture operation, each as often as its text is printed."""
    return instr.operands


PRINTERS: Final[dict[Op, Printer]] = {}
