"""Finds the built-in variables of a shader, and rewrites the reads of them."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from shadir.analysis.accesses import Accesses
from shadir.grammar import spv
from shadir.ir import decorations, flags
from shadir.ir.derefs import is_step
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import component_of, remove_dead_derefs
from shadir.ir.instructions import Instr
from shadir.ir.shader import Shader
from shadir.ir.types import StructType, innermost
from shadir.ir.values import Value, Variable
from shadir.passes.stages.derefs import lower_copies, untraceable
from shadir.passes.stages.interface import Mode
from shadir.passes.stages.per_member_structs import can_split, member_depth, split_block


class BuiltInRef(NamedTuple):
    """Where a built-in is: a variable, or a member of the block that a variable holds."""

    variable: Variable
    member: int | None


def find_built_ins(variables: list[Variable], built_in: int) -> list[BuiltInRef]:
    found = []
    for variable in variables:
        if decorations.number(variable.decorations, spv.Decoration.BuiltIn) == built_in:
            found.append(BuiltInRef(variable, None))
        block = innermost(variable.data_type)
        for index, member in enumerate(block.members if isinstance(block, StructType) else []):
            if decorations.number(member.decorations, spv.Decoration.BuiltIn) == built_in:
                found.append(BuiltInRef(variable, index))
    return found


def pointers_to(built_in: BuiltInRef) -> list[Instr]:
    """The derefs of a built-in, and those that access its whole block."""
    variable, member = built_in
    derefs, wider = variable.users(), []
    if member is None:
        return derefs
    for _ in range(member_depth(variable)):
        wider += [deref for deref in derefs if not all(map(is_step, deref.users()))]
        derefs = [user for deref in derefs for user in deref.users() if is_step(user)]
    return wider + [deref for deref in derefs if deref.literals == (member,)]


def is_used(shader: Shader, built_in: int, mode: int) -> bool:
    """Compilers declare members of `gl_PerVertex` whether or not they are used."""
    found = find_built_ins(shader.variables, built_in)
    return any(pointers_to(each) for each in found if each.variable.mode == mode)


def built_in_variables(shader: Shader, built_in: int, mode: int) -> list[Variable]:
    """The variables that hold a built-in, after splitting any block that has it as a member."""
    for variable, member in find_built_ins(shader.variables, built_in):
        if member is not None and variable.mode == mode:
            if not can_split(shader, variable):
                raise untraceable(variable)
            split_block(shader, variable)
    found = find_built_ins(shader.variables, built_in)
    return [variable for variable, _ in found if variable.mode == mode]


def rewrite_built_in(
    shader: Shader, built_in: int, value_of: Callable[[Builder, Variable], Value]
) -> bool:
    """Replace each read of an input, a scalar or a vector, by what is built in its place."""
    if not is_used(shader, built_in, Mode.Input):
        return False
    for variable in built_in_variables(shader, built_in, Mode.Input):
        if Accesses(variable).escapes or variable.flags & flags.PINNED:
            raise untraceable(variable)
        lower_copies(variable)
        for load in Accesses(variable).reads:
            builder, source = Builder.replacing(load), load.operands[0]
            value = value_of(builder, variable)
            if is_step(source):
                value = component_of(builder, value, source.operands[1])
            load.replace_with(value)
        remove_dead_derefs(variable)
    return True
