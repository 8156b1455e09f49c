"""Splits the chosen values off: a new function computes them, and the shader loads them."""

from __future__ import annotations

from functools import reduce

from shadir.grammar import spv
from shadir.ir import flags, ops, types
from shadir.ir.control import Param, Switch
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.declarations import decorations_from
from shadir.ir.edit.memory import part_of
from shadir.ir.instructions import Instr
from shadir.ir.shader import Function, Shader
from shadir.ir.values import Value, Variable
from shadir.passes.preshader.block import block_type, member_type
from shadir.passes.preshader.movability import Movability


def split_off(
    shader: Shader, movable: Movability, members: list[list[Instr]], set: int, binding: int
) -> Function:
    """Each member stands for some equal values.

    The function is not yet among the shader's, and the code that it replaces is still there.
    """
    values = [each[0] for each in members]
    type = block_type([each.type for each in values])
    block = shader.add_variable(type, spv.StorageClass.Uniform, "preshader")
    block.decorations = decorations_from(DescriptorSet=set, Binding=binding)
    function = Function(shader, "preshader", type)
    builder = Builder(function)
    copies = _copy_slice(builder, movable, values)
    results = [_as_member(builder, copies[each]) for each in values]
    builder.return_(builder.construct(*results, type=type))
    for index, equals in enumerate(members):
        for value in equals:
            _load_instead(value, block, index)
    return function


def _copy_slice(builder: Builder, movable: Movability, values: list[Instr]) -> dict[Value, Value]:
    """Copies have no flags: they run at full precision, and outside the guards of any promise."""
    needed: set[Value] = set(values)
    for value in reversed(movable.sources):
        if value in needed:
            needed.update(movable.sources[value])
    copies: dict[Value, Value] = {}
    for value, sources in movable.sources.items():
        if value in needed:
            operands = [copies.get(each, each) for each in sources]
            if isinstance(value, Param):
                copies[value] = _choice(builder, value, *operands)
            elif value.op is ops.DEREF_VAR:
                copies[value] = builder.emit(value.op, value.type, value.operands.copy())
            else:
                literals = () if value.op is ops.LOAD else value.literals
                copies[value] = builder.emit(value.op, value.type, operands, literals)
    return copies


def _choice(builder: Builder, phi: Param, condition: Value, *incoming: Value) -> Value:
    assert phi.join is not None
    branch = phi.join.owner
    if not isinstance(branch, Switch):
        return _select(builder, condition, *incoming)
    arms = dict(zip(branch.cases, incoming, strict=True))
    result = next(value for case, value in arms.items() if case.is_default)
    for case, value in arms.items():
        if not case.is_default:
            keys = [builder.constants.scalar(condition.type, bits) for bits in case.values]
            tests = [builder.ieq(condition, key) for key in keys]
            result = _select(builder, reduce(builder.or_, tests), value, result)
    return result


def _select(builder: Builder, condition: Value, a: Value, b: Value) -> Value:
    """Before SPIR-V 1.4 a select takes no matrix."""
    if a.type.kind != types.MATRIX_KIND:
        return builder.select(condition, a, b)
    columns = [[part_of(builder, each, (n,)) for each in (a, b)] for n in range(a.type.length)]
    return builder.construct(*[builder.select(condition, *each) for each in columns], type=a.type)


def _as_member(builder: Builder, value: Value) -> Value:
    type = member_type(value.type)
    return value if type is value.type else builder.select(value, builder.constant(type, 1), 0)


def _load_instead(value: Instr, block: Variable, index: int) -> None:
    if isinstance(value, Param):
        assert value.join is not None
        builder = Builder.after(value.join.owner)
    else:
        builder = Builder.before(value)
    builder.flags = value.flags & flags.RELAXED
    loaded = builder.load(builder.member(block, index))
    value.flags &= ~flags.NON_UNIFORM
    value.replace_uses(loaded if loaded.type is value.type else builder.ine(loaded, 0))
