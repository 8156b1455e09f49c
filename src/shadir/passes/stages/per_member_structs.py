"""Splitting of interface blocks by member: NIR's `nir_split_per_member_structs`.

    in gl_PerVertex { vec4 gl_Position; } gl_in[3];   ->   in vec4 gl_Position[3];

Each variable gets its member's decorations and the block's own, and the location that the member
had, so the same data crosses the interface. Built-in members that no code uses are dropped.

An array of blocks stays unless it has an element for each vertex: the members of any other are
interleaved in the locations, which separate arrays cannot be.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.accesses import is_exposed
from shadir.grammar import spv
from shadir.ir import decorations, flags
from shadir.ir.constants import is_known
from shadir.ir.decorations import Decoration
from shadir.ir.derefs import Path
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import array_like, follow_derefs, replace_variable
from shadir.ir.layouts import Slots
from shadir.ir.locations import Site, has_fixed_locations, is_arrayed, models_of
from shadir.ir.shader import Shader
from shadir.ir.types import ArrayType, StructType, Type, innermost
from shadir.ir.values import Value, Variable
from shadir.passes.manager.definition import Modes
from shadir.passes.manager.registry import PASSES
from shadir.passes.stages.derefs import can_split_accesses, move_deref, split_accesses
from shadir.passes.stages.interface import IO_MODES

# These mean nothing on a variable, or are restated there in another way.
_NOT_CARRIED: Final = (
    spv.Decoration.RowMajor,
    spv.Decoration.ColMajor,
    spv.Decoration.MatrixStride,
    spv.Decoration.RelaxedPrecision,
    spv.Decoration.Location,
)


@PASSES.module_pass(
    "split-per-member-structs",
    "Split interface blocks into a variable for each member",
    options={"modes": IO_MODES},
)
def split_per_member_structs(shader: Shader, modes: Modes) -> bool:
    chosen = [
        variable
        for variable in shader.variables
        if variable.mode in modes & IO_MODES and _is_block(variable) and can_split(shader, variable)
    ]
    for variable in chosen:
        split_block(shader, variable)
    return bool(chosen)


def _is_block(variable: Variable) -> bool:
    type = innermost(variable.data_type)
    if not isinstance(type, StructType):
        return False
    return decorations.has(type.decorations, spv.Decoration.Block) or any(
        decorations.has(member.decorations, spv.Decoration.Location) for member in type.members
    )


def can_split(shader: Shader, variable: Variable) -> bool:
    type = variable.data_type
    if isinstance(type, ArrayType):
        models = models_of(variable, shader.entry_points)
        per_vertex = all(is_arrayed(variable, model) for model in models)
        if not per_vertex or not isinstance(type.element, StructType):
            return False
    return has_fixed_locations(variable) and not is_exposed(variable) and can_move_members(variable)


def split_block(shader: Shader, variable: Variable) -> None:
    sites = Site.of(variable, isinstance(variable.data_type, ArrayType)).members(Slots())
    parts = [member_variable(shader, variable, n, variable.mode) for n in range(len(sites))]
    move_members(variable, parts)
    kept = []
    for part, site in zip(parts, sites, strict=True):
        decos = {deco.kind: deco for deco in decorations.without(site.decorations, *_NOT_CARRIED)}
        if decorations.has(site.decorations, spv.Decoration.Location):
            decos[spv.Decoration.Location] = Decoration(spv.Decoration.Location, (site.location,))
        part.decorations = tuple(decos.values())
        is_needed = part.use_count or part.initializer or spv.Decoration.Offset in decos
        if site.built_in is None or is_needed:
            kept.append(part)
    shader.variables.extend(kept)
    replace_variable(shader, variable, kept)


def member_depth(variable: Variable) -> int:
    """How many steps lead from a variable, through its arrays, to a member."""
    type, depth = variable.data_type, 1
    while isinstance(type, ArrayType):
        type, depth = type.element, depth + 1
    return depth


def can_move_members(variable: Variable) -> bool:
    initializer = variable.initializer
    if initializer is not None and not is_known(initializer):
        return False
    return can_split_accesses(variable, member_depth(variable))


def member_variable(shader: Shader, block: Variable, index: int, mode: int) -> Variable:
    """A variable, in no list yet, for one member of a struct or of each struct of an array."""
    struct = innermost(block.data_type)
    assert isinstance(struct, StructType)
    member = struct.members[index]
    name = f"{block.name}.{member.name}" if block.name and member.name else member.name
    part = Variable(_member_type(shader, block.data_type, index), mode, name)
    is_relaxed = decorations.has(member.decorations, spv.Decoration.RelaxedPrecision)
    if is_relaxed or block.flags & flags.RELAXED:
        part.flags |= flags.RELAXED
    if block.initializer is not None:
        part.initializer = _member_constant(shader, block.initializer, index)
    return part


def _member_type(shader: Shader, type: Type, index: int) -> Type:
    if not isinstance(type, ArrayType):
        return type.element_type(index)
    return array_like(shader, type, _member_type(shader, type.element, index))


def _member_constant(shader: Shader, whole: Value, index: int) -> Value:
    if not isinstance(whole.type, ArrayType):
        return shader.constants.element(whole, index)
    parts = [_member_constant(shader, element, index) for element in whole.operands]
    return shader.constants.composite(_member_type(shader, whole.type, index), parts)


def move_members(block: Variable, parts: list[Variable]) -> None:
    """Make all code reach each member in a variable of its own."""
    for member in split_accesses(block, member_depth(block)):
        builder = Builder.replacing(member)
        root = builder.deref(parts[member.literals[0]])
        move_deref(member, follow_derefs(builder, root, Path(member).steps[:-1]))
