"""Replaces an instruction by what a formula over `Number`s builds."""

from __future__ import annotations

from collections.abc import Callable

from shadir.ir import flags, types
from shadir.ir.derefs import pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.numbers import Number, declare, numbers_of, value_of
from shadir.ir.instructions import Instr
from shadir.ir.values import Value

Componentwise = Callable[..., Number | tuple[Number, Number]]
# Builds what stands for an instruction, and gives the result if there is one.
Expansion = Callable[[Builder, Instr], Value | None]


def expand(builder: Builder, instr: Instr, expansion: Expansion) -> None:
    builder.move_before(instr).flags = instr.flags & flags.NON_UNIFORM | flags.INVARIANT
    for value in (instr, *instr.operands):
        declare(builder.function.shader, value.type)
    if (result := expansion(builder, instr)) is not None:
        instr.replace_uses(result)
    instr.remove()


def across(formula: Callable[..., list[Number]]) -> Expansion:
    def expansion(builder: Builder, instr: Instr) -> Value:
        operands = [numbers_of(builder, operand) for operand in instr.operands]
        return value_of(instr.type, formula(instr.type.scalar, *operands))

    return expansion


def by_component(formula: Componentwise) -> Expansion:
    """A scalar operand serves every component. A second result goes in a struct, or to memory."""

    def expansion(builder: Builder, instr: Instr) -> Value:
        operands = [numbers_of(builder, each) for each in instr.operands if each.type.components]
        firsts, seconds = list[Number](), list[Number]()
        for index in range(max(map(len, operands))):
            result = formula(*[operand[index % len(operand)] for operand in operands])
            if isinstance(result, tuple):
                seconds.append(result[1])
            firsts.append(result[0] if isinstance(result, tuple) else result)
        type, last = instr.type, instr.operands[-1]
        if type.kind == types.STRUCT_KIND:
            halves = value_of(type.element_type(0), firsts), value_of(type.element_type(1), seconds)
            return builder.construct(*halves, type=type)
        if seconds:
            builder.store(last, value_of(pointer_type(last).pointee, seconds))
        return value_of(type, firsts)

    return expansion
