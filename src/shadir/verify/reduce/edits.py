"""Destructive edits for the reducer. A constant replaces any removed value that is still used."""

from __future__ import annotations

from shadir.errors import UnsupportedError
from shadir.ir import ops, types
from shadir.ir.control import Construct, Exit, Loop, Param, collect, joins_of
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Block, Instr
from shadir.ir.shader import Function, Shader
from shadir.ir.types import StructType, Type
from shadir.ir.values import Value


def has_constants(shader: Shader, type: Type) -> bool:
    if isinstance(type, StructType):
        return all(has_constants(shader, member.type) for member in type.members)
    if type.length:
        return has_constants(shader, type.element_type(0))
    return type.components == 1 and shader.can_compute(type)


def constant(shader: Shader, type: Type, number: int = 0) -> Value:
    if not has_constants(shader, type):
        raise UnsupportedError("no constant can stand for this value")
    if not number or not type.components:
        return shader.constants.null(type)
    if type.scalar_kind == types.FLOAT_KIND:
        return shader.constants.real(type, float(number))
    return shader.constants.integer(type, number)


def replace(instr: Instr, value: Value) -> None:
    if instr.op is ops.REMOVED or value is instr:
        return
    instr.replace_uses(value)
    _remove(instr)


def delete(shader: Shader, instr: Instr) -> None:
    """Remove an instruction, a whole construct or a block argument."""
    if instr.op is ops.REMOVED:
        return
    defined = _defined_by(instr)
    _remove(instr)
    _replace_by_constants(shader, defined)


def _remove(instr: Instr) -> None:
    if not isinstance(instr, Param):
        instr.remove()
    elif instr.join is not None:
        instr.join.remove_params([instr])


def _defined_by(instr: Instr) -> list[Instr]:
    found = [instr]
    if isinstance(instr, Construct):
        for block in instr.blocks:
            collect(block, found)
    constructs = [each for each in found if isinstance(each, Construct)]
    return found + [p for each in constructs for join in joins_of(each) for p in join.params]


def _replace_by_constants(shader: Shader, removed: list[Instr]) -> None:
    for value in removed:
        if value.op is ops.REMOVED and value.use_count:
            value.replace_uses(constant(shader, value.type))


def inline_block(shader: Shader, block: Block) -> None:
    """Put one block in the place of its construct. A loop's body is run once."""
    construct = block.parent
    if construct is None or construct.op is ops.REMOVED:
        return
    if isinstance(construct, Loop) and block is construct.continuing:
        return
    joins, defined, ending = joins_of(construct), _defined_by(construct), block.terminator
    for param in block.entry.params if block.entry is not None else []:
        param.replace_uses(param.operands[0])
    for exit in [exit for join in joins for exit in join.exits if exit is not ending]:
        if exit.op is ops.EXIT_IF:
            exit.remove()
        elif exit.block.parent is not construct:
            exit_to_merge(shader, exit.block)
    if isinstance(ending, Exit) and ending.target in joins:
        for param, arg in zip(ending.target.params, ending.args, strict=True):
            param.replace_uses(arg)
        ending.remove()
    else:
        while construct.next is not None:
            delete(shader, construct.block.terminator)
    if block.first is not None:
        construct.block.splice(block.first, block.terminator, construct)
    construct.remove()
    _replace_by_constants(shader, defined)


def exit_to_merge(shader: Shader, block: Block) -> None:
    """Make a block end by going on to what follows it."""
    construct = block.parent
    if construct is None or construct.op is ops.REMOVED:
        return
    target = construct.continue_target if isinstance(construct, Loop) else construct.merge
    block.terminator.remove()
    args = [constant(shader, param.type) for param in target.params]
    Builder(block.function).at_end(block).exit(target, args)


def drop_parameter(shader: Shader, site: tuple[Function, Param]) -> None:
    function, param = site
    if param.use_count:
        param.replace_uses(constant(shader, param.type))
    for call in function.users():
        call.set_operands([each for n, each in enumerate(call.operands) if n != param.index + 1])
    function.params.remove(param)
    for index, each in enumerate(function.params):
        each.index = index
