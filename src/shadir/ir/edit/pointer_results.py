"""`modf` and `frexp` have forms that give their second result through a pointer."""

from __future__ import annotations

from typing import Final

from shadir.ir import ops
from shadir.ir.derefs import pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Instr
from shadir.ir.types import Member, StructType

PAIR_OF_STORE: Final = {ops.MODF_STORE: ops.MODF, ops.FREXP_STORE: ops.FREXP}


def store_apart(instr: Instr) -> None:
    """Replace one by the form that gives a pair, and a store."""
    builder, (value, deref) = Builder.replacing(instr), instr.operands
    pair = StructType().define([Member(instr.type), Member(pointer_type(deref).pointee)])
    both = builder.emit(PAIR_OF_STORE[instr.op], pair, [value])
    builder.store(deref, builder.extract(both, 1))
    instr.replace_with(builder.extract(both, 0))
