"""The dot products of four bytes in a word, which are the only integer ones that are printed."""

from __future__ import annotations

from typing import Final

from shadir.formats.spirv.effects import traits_of
from shadir.formats.wgsl.context import Context, Printer
from shadir.formats.wgsl.refusal import NotExpressible
from shadir.formats.wgsl.syntax import Snippet, call
from shadir.grammar import spv
from shadir.ir.op import Op, pass_through
from shadir.ir.types import I32, U32
from shadir.ir.values import Value

SIGNED_DOT: Final = pass_through(spv.Op.SDot, traits=traits_of(spv.Op.SDot))
UNSIGNED_DOT: Final = pass_through(spv.Op.UDot, traits=traits_of(spv.Op.UDot))


def is_packed_dot(instr: Value) -> bool:
    is_of_words = all(each.type is I32 or each.type is U32 for each in [instr, *instr.operands])
    return instr.op in PRINTERS and is_of_words


def _packed_dot(context: Context, instr: Value) -> Snippet:
    if not is_packed_dot(instr):
        raise NotExpressible(f"operation {instr.op.name} on these types")
    context.required.add("packed_4x8_integer_dot_product")
    name, type = ("dot4I8Packed", I32) if instr.op is SIGNED_DOT else ("dot4U8Packed", U32)
    words = [context.as_scalars(each, U32) for each in instr.operands]
    return context.converted(call(name, words), type, instr.type)


PRINTERS: Final[dict[Op, Printer]] = {SIGNED_DOT: _packed_dot, UNSIGNED_DOT: _packed_dot}
