"""Shadowing of inputs and outputs in temporaries: NIR's `nir_lower_io_to_temporaries`.

Each is then accessed once, and whole. An input is copied in as its entry point starts. An output is
copied out at each return, or at each vertex that a geometry shader emits. A temporary is a local,
or a private variable if other functions use it. A struct gets one for each member in use, so a
built-in that the shader never wrote stays unwritten. `interpolateAt` still reads the input.

Left alone: outputs that invocations share (tessellation control, task and mesh shaders), inputs
that can change while the shader runs, and types that the device can only load and store.
"""

from __future__ import annotations

from itertools import product
from typing import Final

from shadir.analysis.accesses import MAX_PAIRS, Accesses, is_exposed, is_ordinary
from shadir.analysis.stages import INTERPOLATIONS, SHARING_MODELS, Stage, stages_of
from shadir.grammar import spv
from shadir.ir import flags, ops
from shadir.ir.derefs import Path, derefs_of, uses_of
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.declarations import decoration_of
from shadir.ir.edit.memory import (
    deref_at,
    follow_derefs,
    remove_dead_derefs,
    retarget_derefs,
)
from shadir.ir.instructions import Instr
from shadir.ir.shader import Shader
from shadir.ir.types import ArrayType, StructType, Type, innermost
from shadir.ir.values import Variable
from shadir.passes.manager.definition import Modes
from shadir.passes.manager.registry import PASSES
from shadir.passes.stages.interface import IO_MODES, Mode
from shadir.passes.stages.per_member_structs import can_move_members, member_variable, move_members

_CHANGING: Final = (spv.BuiltIn.HelperInvocation, spv.BuiltIn.RayTmaxKHR)


@PASSES.module_pass(
    "lower-io-to-temporaries",
    "Shadow inputs and outputs in temporaries, copied at entry and at exit",
    options={"modes": IO_MODES},
)
def lower_io_to_temporaries(shader: Shader, modes: Modes) -> bool:
    chosen = [each for each in shader.variables if each.mode in modes & IO_MODES]
    return shadow_in_temporaries(shader, chosen)


def shadow_in_temporaries(shader: Shader, variables: list[Variable]) -> bool:
    """The pass, on some inputs and outputs only."""
    stages = stages_of(shader)
    output_points = {stage: stage.output_points() for stage in stages}
    changed = False
    for variable in variables:
        users = [stage for stage in stages if stage.uses(variable)]
        if users and _may_shadow(shader, variable, users):
            for member, temporary in _move_to_temporaries(shader, variable).items():
                _connect(shader, variable, member, temporary, {s: output_points[s] for s in users})
            changed = True
    return changed


def _may_shadow(shader: Shader, variable: Variable, users: list[Stage]) -> bool:
    type, accesses = variable.data_type, Accesses(variable)
    if variable.mode == Mode.Output:
        if not accesses.writes or any(stage.model in SHARING_MODELS for stage in users):
            return False
    elif not accesses.reads or decoration_of(variable, "BuiltIn") in _CHANGING:
        return False
    if is_exposed(variable) or type.leaves > MAX_PAIRS or not _fits_temporary(shader, type):
        return False
    if isinstance(innermost(type), StructType) and not can_move_members(variable):
        return False
    return all(_is_plain_use(user) for _, user in uses_of(variable))


def _fits_temporary(shader: Shader, type: Type) -> bool:
    if isinstance(type, ArrayType):
        return type.length > 0 and not type.stride and _fits_temporary(shader, type.element)
    if isinstance(type, StructType):
        return all(_fits_temporary(shader, member.type) for member in type.members)
    return type.plain and shader.can_compute(type)


def _is_plain_use(user: Instr) -> bool:
    if user.op in INTERPOLATIONS:
        return True
    # A conversion with a rounding mode may feed nothing but stores to the outside.
    is_access = user.op in (ops.LOAD, ops.STORE, ops.COPY)
    return is_access and is_ordinary(user) and not user.operands[-1].decorations


def _move_to_temporaries(shader: Shader, variable: Variable) -> dict[int | None, Variable]:
    """The new variables, by the member that each holds."""
    interpolations = _detach_interpolations(variable)
    temporaries: dict[int | None, Variable]
    if isinstance(innermost(variable.data_type), StructType):
        members = range(innermost(variable.data_type).length)
        parts = [member_variable(shader, variable, member, Mode.Private) for member in members]
        move_members(variable, parts)
        temporaries = {member: part for member, part in enumerate(parts) if part.use_count}
    else:
        whole = Variable(variable.data_type, Mode.Private, variable.name)
        whole.flags, whole.initializer = variable.flags & flags.RELAXED, variable.initializer
        retarget_derefs(derefs_of(variable), whole)
        temporaries = {None: whole}
    for root in interpolations.users():
        root.set_operand(0, variable)
    return temporaries


def _detach_interpolations(variable: Variable) -> Variable:
    """Give each interpolation derefs of its own, which for now start at a stand-in."""
    stand_in = Variable(variable.data_type, variable.mode)
    for deref, user in uses_of(variable):
        if user.op in INTERPOLATIONS:
            builder = Builder.replacing(user)
            user.set_operand(0, follow_derefs(builder, builder.deref(stand_in), Path(deref).steps))
    remove_dead_derefs(variable)
    return stand_in


def _connect(
    shader: Shader,
    variable: Variable,
    member: int | None,
    temporary: Variable,
    output_points: dict[Stage, list[Instr]],
) -> None:
    """Add the copies between a temporary and its variable, and declare the temporary."""
    is_written = bool(Accesses(temporary).writes)
    # By instruction, as stages may share the function that holds one.
    places: dict[Instr, None] = {}
    for stage in [stage for stage in output_points if stage.uses(temporary)]:
        if variable.mode == Mode.Input:
            assert stage.main.body.first is not None
            places[stage.main.body.first] = None
        elif is_written:
            places.update(dict.fromkeys(output_points[stage]))
    for place in places:
        _copy(Builder.before(place), variable, member, temporary)
    functions = {deref.block.function for deref in temporary.users()}
    mains = [stage.main for stage in output_points if functions == {stage.main}]
    if mains:
        temporary.retype(temporary.data_type, Mode.Function)
        retarget_derefs(derefs_of(temporary), temporary)
    (mains[0].locals if mains else shader.variables).append(temporary)


def _copy(builder: Builder, variable: Variable, member: int | None, temporary: Variable) -> None:
    type, lengths = variable.data_type, []
    while member is not None and isinstance(type, ArrayType):
        lengths.append(type.length)
        type = type.element
    for path in product(*map(range, lengths)):
        inside = deref_at(builder, builder.deref(temporary), path)
        outside = deref_at(builder, builder.deref(variable), path)
        if member is not None:
            outside = builder.member(outside, member)
        target, source = (inside, outside) if variable.mode == Mode.Input else (outside, inside)
        builder.store(target, builder.load(source))
