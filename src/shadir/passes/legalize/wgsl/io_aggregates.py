"""Splitting of aggregate inputs and outputs, as NIR's `nir_lower_io_arrays_to_elements` does.

    layout(location = 2) out mat2 m;   ->   layout(location = 2) out vec2 m_0; ... m_1 at 3

A block, struct, array or matrix becomes a variable for each of its scalars and vectors, at the
location that the part had, so the same data crosses the interface. An array that is a built-in
stays whole, and built-in members that no code uses are dropped.

A variable stays if a computed index picks among its parts; `shadow-indirect-io` removes those.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.accesses import MAX_PAIRS, is_exposed
from shadir.analysis.dominance import DOMINANCE
from shadir.grammar import spv
from shadir.ir import decorations, flags, ops
from shadir.ir.constants import is_known
from shadir.ir.decorations import Decoration
from shadir.ir.derefs import constant_index, is_decorated, is_step, pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import replace_variable
from shadir.ir.edit.splitting import lower_copy, split_access
from shadir.ir.instructions import Instr
from shadir.ir.layouts import Slots
from shadir.ir.locations import Site, block_decorations
from shadir.ir.shader import Shader
from shadir.ir.types import AGGREGATE_KINDS, ArrayType, StructType, Type
from shadir.ir.values import Value, Variable
from shadir.passes.legalize.wgsl.stage_variables import stage_variables
from shadir.passes.manager.registry import PASSES

Deco = spv.Decoration

# The decorations that hold for each part of what has them.
_INHERITED: Final = frozenset(
    [
        *(Deco.BuiltIn, Deco.Index, Deco.Invariant, Deco.PerPrimitiveEXT),
        *(Deco.Flat, Deco.NoPerspective, Deco.Centroid, Deco.Sample),
    ]
)
# These tie the parts to one another.
_INDIVISIBLE: Final = (Deco.PerVertexKHR, Deco.Offset, Deco.ExplicitInterpAMD)


@PASSES.module_pass(
    "split-io-aggregates",
    "Split the blocks, arrays and matrices of a stage's interface into scalars and vectors",
    keeps=[DOMINANCE],
)
def split_io_aggregates(shader: Shader) -> bool:
    chosen = [each for each in stage_variables(shader) if _can_split(each)]
    for variable in chosen:
        splitter = _Splitter(shader)
        _split_accesses(variable.users())
        whole = Site.of(variable, arrayed=False)
        splitter.split(whole, variable, variable.name, variable.initializer, variable.users())
        replace_variable(shader, variable, splitter.parts)
    return bool(chosen)


def _can_split(variable: Variable) -> bool:
    type, initializer = variable.data_type, variable.initializer
    if not type.kind & AGGREGATE_KINDS or decorations.has(variable.decorations, Deco.BuiltIn):
        return False
    if is_exposed(variable) or type.leaves > MAX_PAIRS or not _has_fixed_shape(type):
        return False
    if any(each.kind in _INDIVISIBLE for each in block_decorations(variable)):
        return False
    return (initializer is None or is_known(initializer)) and all(map(_is_direct, variable.users()))


def _has_fixed_shape(type: Type) -> bool:
    if isinstance(type, StructType):
        return all(_has_fixed_shape(member.type) for member in type.members)
    if isinstance(type, ArrayType):
        return type.length > 0 and _has_fixed_shape(type.element)
    return type.plain


def _is_aggregate(deref: Value) -> bool:
    is_whole = pointer_type(deref).pointee.kind & AGGREGATE_KINDS != 0
    return is_whole and not is_decorated(deref, Deco.BuiltIn)


def _is_direct(deref: Instr) -> bool:
    """Whether it is known which parts each use of a deref reaches."""
    if not _is_aggregate(deref):
        return True
    for user in deref.users():
        if is_step(user):
            index = constant_index(user)
            if index is None or not 0 <= index < pointer_type(deref).pointee.length:
                return False
            if not _is_direct(user):
                return False
        elif user.op not in (ops.LOAD, ops.STORE, ops.COPY) or user.decorations:
            return False
    return True


def _split_accesses(derefs: list[Instr]) -> None:
    for deref in derefs:
        if deref.op is ops.REMOVED or not _is_aggregate(deref):
            continue
        for user in deref.users():
            if user.op is ops.COPY:
                lower_copy(Builder.replacing(user), user)
        for user in deref.users():
            if is_step(user):
                _split_accesses([user])
            elif user.op is not ops.REMOVED:
                split_access(user, _is_aggregate)


class _Splitter:
    def __init__(self, shader: Shader) -> None:
        self._shader = shader
        self.parts: list[Variable] = []

    def split(
        self, site: Site, whole: Variable, name: str, initializer: Value | None, derefs: list[Instr]
    ) -> None:
        """Move the `derefs` of one part of a variable to the variables that stand for it."""
        type = site.type
        if site.built_in is not None or not type.kind & AGGREGATE_KINDS:
            if site.built_in is None or derefs or initializer is not None:
                self._add_part(site, whole, name, initializer, derefs)
            return
        steps: dict[int | None, list[Instr]] = {}
        for deref in derefs:
            for step in deref.users():
                steps.setdefault(constant_index(step), []).append(step)
        members = site.members(Slots()) if isinstance(type, StructType) else []
        for index in range(type.length):
            part = members[index] if members else site.element(index, Slots())
            own = type.members[index].name if isinstance(type, StructType) else ""
            inner = f"{name}_{own or index}" if name else own
            value = initializer and self._shader.constants.element(initializer, index)
            self.split(part, whole, inner, value, steps.get(index, []))
        for deref in derefs:
            deref.remove()

    def _add_part(
        self, site: Site, whole: Variable, name: str, initializer: Value | None, derefs: list[Instr]
    ) -> None:
        part = self._shader.add_variable(site.type, whole.mode, name)
        part.initializer, part.loc, part.flags = initializer, whole.loc, whole.flags & flags.RELAXED
        if decorations.has(site.decorations, Deco.RelaxedPrecision):
            part.flags |= flags.RELAXED
        kept = {each.kind: each for each in site.decorations if each.kind in _INHERITED}
        if site.built_in is None:
            kept[Deco.Location] = Decoration(Deco.Location, (site.location,))
            if site.component:
                kept[Deco.Component] = Decoration(Deco.Component, (site.component,))
        part.decorations = tuple(kept.values())
        self.parts.append(part)
        for deref in derefs:
            deref.replace_with(Builder.before(deref).deref(part))
