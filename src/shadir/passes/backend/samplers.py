"""Sampler lowering: name each image and sampler by a flat index, which `load_handle` takes.

Its counterpart in NIR is `nir_lower_samplers`. An index is a constant `base` plus an offset.

There are three tables: of textures (sampled images, with or without their sampler), of samplers
alone, and of storage images. Variables fill them in the order of their sets and bindings, and
`base` is where a variable starts. Arrays of no fixed length come last, as nothing can follow one.

Arrays of arrays flatten first. A struct gives a variable to each handle among its members, with
the arrays on the way flattened. The first takes the struct's binding, and the others the next ones
that are free in its set. A struct that also holds data keeps its binding, and stays for the data.

Nothing flattens if a pointer into it reaches a call, or if an array or struct of handles is loaded
whole. A pointer that a call takes stays a deref, and so does that of an atomic on a texel.
"""

from __future__ import annotations

from collections import Counter
from itertools import count

from shadir.analysis.accesses import is_exposed
from shadir.analysis.dominance import DOMINANCE
from shadir.analysis.resources import binding_of
from shadir.grammar import spv
from shadir.ir import decorations, flags, intrinsics, ops, types
from shadir.ir.decorations import Decoration
from shadir.ir.derefs import Path, pointer_type, uses_of
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import remove_unused_derefs
from shadir.ir.instructions import Instr
from shadir.ir.shader import Shader
from shadir.ir.types import U32, ArrayType, ImageType, StructType, Type
from shadir.ir.values import Value, Variable
from shadir.passes.backend import scalar_accesses
from shadir.passes.backend.offsets import as_word, flat_index
from shadir.passes.manager.registry import PASSES

Members = tuple[int, ...]
# The members that lead to a handle, their names, its type, and its count if it is in any array.
_Part = tuple[Members, str, Type, int | None]


@PASSES.module_pass(
    "lower-samplers",
    "Name images and samplers, also in arrays and structs, by flat indices",
    keeps=[DOMINANCE],
)
def lower_samplers(shader: Shader) -> bool:
    changed = False
    for variable in shader.variables.copy():
        if _is_nested(variable) and _can_flatten(variable):
            changed |= _flatten(shader, variable)
    for variable, base in handle_bases(shader).items():
        for _, user in uses_of(variable):
            if user.op is ops.LOAD and _is_handle(user.type) and not user.decorations:
                _lower_load(user, variable, base)
                changed = True
    return changed


def _is_handle(type: Type) -> bool:
    return bool(type.kind & types.HANDLE_KINDS)


def table_of(handle: Type) -> str:
    if handle is types.SAMPLER:
        return "samplers"
    return "images" if isinstance(handle, ImageType) and handle.storage else "textures"


def handle_bases(shader: Shader) -> dict[Variable, int]:
    """Where each variable of handles starts in its table."""
    flat = [
        each
        for each in shader.variables
        if each.mode == spv.StorageClass.UniformConstant and _is_handle(_element(each.data_type))
    ]
    filled, bases = Counter[str](), {}
    for variable in sorted(flat, key=lambda each: (not _length(each), *binding_of(each))):
        table = table_of(_element(variable.data_type))
        bases[variable] = filled[table]
        filled[table] += _length(variable)
    return bases


def _element(type: Type) -> Type:
    return type.element if isinstance(type, ArrayType) else type


def _length(variable: Variable) -> int:
    return variable.data_type.length if isinstance(variable.data_type, ArrayType) else 1


def _lower_load(load: Instr, variable: Variable, base: int) -> None:
    builder, path = Builder.before(load), Path(load.operands[0])
    index = path.steps[0].operands[1] if path.steps else builder.constants.null(U32)
    operands = [builder.deref(variable), as_word(builder, index)]
    handle = builder.emit(intrinsics.LOAD_HANDLE, load.type, operands, (base, _length(variable)))
    handle.name, handle.flags = load.name, load.flags | scalar_accesses.non_uniform(path)
    scalar_accesses.replace(load, handle)


def _is_nested(variable: Variable) -> bool:
    held = _element(variable.data_type)
    is_aggregate = isinstance(held, (ArrayType, StructType))
    return variable.mode == spv.StorageClass.UniformConstant and is_aggregate and not held.plain


def _can_flatten(variable: Variable) -> bool:
    for deref, user in uses_of(variable):
        type = pointer_type(deref).pointee
        picks_handle = _is_handle(type) and user.op in (ops.LOAD, ops.TEXEL_POINTER)
        if not picks_handle and not type.plain:
            return False
    lengths = [length for *_, length in _handles(variable.data_type)]
    return not is_exposed(variable) and 0 not in lengths


def _handles(type: Type, path: Members = (), name: str = "", n: int | None = None) -> list[_Part]:
    if isinstance(type, ArrayType):
        return _handles(type.element, path, name, type.length * (1 if n is None else n))
    found = [(path, name, type, n)] if _is_handle(type) else []
    for index, member in enumerate(type.members if isinstance(type, StructType) else ()):
        found += _handles(member.type, (*path, index), f"{name}.{member.name or index}", n)
    return found


def _flatten(shader: Shader, variable: Variable) -> bool:
    uses = uses_of(variable)
    picks = [(deref, user) for deref, user in uses if _is_handle(pointer_type(deref).pointee)]
    if not picks:
        return False
    stays = len(picks) < len(uses)
    parts = _add_parts(shader, variable, stays)
    for deref, user in picks:
        user.set_operand(0, _flat_deref(user, Path(deref), parts))
        remove_unused_derefs(deref)
    if not stays:
        scalar_accesses.remove_variables(shader, [variable], [shader.variables])
    return True


def _add_parts(shader: Shader, variable: Variable, stays: bool) -> dict[Members, Variable]:
    group, first = binding_of(variable)
    bound = [v for v in shader.variables if decorations.has(v.decorations, spv.Decoration.Binding)]
    taken = set(map(binding_of, bound))
    free = (n for n in count(first) if (group, n) not in taken or (n == first and not stays))
    kept = decorations.without(variable.decorations, spv.Decoration.Binding)
    parts = {}
    for path, members, handle, length in _handles(variable.data_type):
        type = handle if length is None else types.array(handle, length)
        name = variable.name and variable.name + members
        part = parts[path] = shader.add_variable(type, variable.mode, name)
        part.flags = variable.flags & flags.RELAXED
        part.decorations = (*kept, Decoration(spv.Decoration.Binding, (next(free),)))
    return parts


def _flat_deref(user: Instr, path: Path, parts: dict[Members, Variable]) -> Value:
    builder = Builder.before(user)
    part = parts[tuple(step.literals[0] for step in path.steps if step.op is ops.DEREF_MEMBER)]
    deref = builder.deref(part)
    if isinstance(part.data_type, ArrayType):
        deref = builder.element(deref, flat_index(path.steps)[0].emit(builder))
        deref.flags = scalar_accesses.non_uniform(path)
    return deref
