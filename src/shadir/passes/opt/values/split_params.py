"""Phi scalarisation: NIR's `nir_lower_phis_to_scalar`, for any composite.

A block argument that is constructed before the join and only extracted from after it becomes one
for each part, and `simplify` removes both ends. One that arrives or is used whole stays whole.
"""

from __future__ import annotations

from shadir.analysis.constant_folding import LONGEST_COPIED
from shadir.analysis.dominance import DOMINANCE
from shadir.ir import flags, ops
from shadir.ir.constants import is_known
from shadir.ir.control import Join, Param, joins_of, starts_of
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Instr
from shadir.ir.shader import Function
from shadir.ir.values import Value
from shadir.passes.manager.registry import PASSES
from shadir.passes.opt.values.components import may_reshape


@PASSES.function_pass(
    "split-params",
    "Phi scalarisation: split composite block arguments into their parts",
    keeps=[DOMINANCE],
    follow_up=["simplify", "dce"],
)
def split_params(function: Function) -> bool:
    builder = Builder(function)
    changed = False
    for construct in DOMINANCE.of(function).constructs:
        # The wholes are made first, to stand ahead of exits that take parts of them.
        wholes: dict[Param, Value] = {}
        for join, start in starts_of(construct).items():
            for param in join.params.copy():
                if start is not None and _is_profitable(param):
                    wholes[param] = _reassemble(builder, join, param, start)
        if wholes:
            for join in joins_of(construct):
                chosen = [param for param in join.params if param in wholes]
                for param in chosen:
                    _pass_parts(builder, join, param)
                    param.replace_uses(wholes[param])
                join.remove_params(chosen)
            changed = True
    return changed


def _is_profitable(param: Param) -> bool:
    type = param.type
    if not 0 < type.length <= LONGEST_COPIED or not type.plain or not may_reshape(param):
        return False
    # One instruction serves all of a vector, so only a plain round trip is worth undoing.
    may_edit = type.components == 0
    for value in param.incoming():
        assembled = value.op is ops.CONSTRUCT and len(value.operands) == type.length
        if not (assembled or is_known(value) or (may_edit and _is_edit(value, param))):
            return False
    return param.use_count > 0 and all(
        user.op is ops.EXTRACT or (may_edit and _is_edit(user, param)) for user in param.users()
    )


def _is_edit(value: Value, param: Param) -> bool:
    """Whether a value is a parameter with some parts replaced, and serves nothing else."""
    for _ in range(LONGEST_COPIED):
        if value.op is not ops.INSERT or value.use_count > 1:
            break
        value = value.operands[1]
    return value is param


def _reassemble(builder: Builder, join: Join, param: Param, start: Instr) -> Value:
    """Add a parameter for each part, and put them together again after the join."""
    parts: list[Value] = []
    for index in range(param.type.length):
        initial = None
        if param.operands:
            initial = builder.move_before(join.owner).extract(param.operands[0], index)
        part = join.add_param(param.type.element_type(index), initial)
        part.position = start.position
        part.flags = param.flags & (~0 if part.type.width == 32 else ~flags.RELAXED)
        parts.append(part)
    return builder.move_before(start).construct(*parts, type=param.type)


def _pass_parts(builder: Builder, join: Join, param: Param) -> None:
    for exit in join.exits:
        for index in range(param.type.length):
            exit.add_arg(builder.move_before(exit).extract(exit.operands[param.index], index))
