"""Clip-space conversion: NIR's `nir_lower_clip_halfz`, with its inverse and a flip of y.

    y  ->  -y
    z  ->  (z + w) / 2   for `zero-to-one`: from OpenGL's range to Vulkan's
    z  ->  2 * z - w     for `minus-one-to-one`: the other way

The position changes as the stage returns or emits a vertex, so the shader reads back what it wrote.
A mesh shader cannot read its outputs, so there each store changes. Only the last stage ahead of
the rasteriser should get this pass; `entry` picks it from a module that has several.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.interface import MESH_MODELS
from shadir.analysis.stages import Stage
from shadir.errors import UnsupportedError, UsageError
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.derefs import constant_index, is_step
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Instr
from shadir.ir.shader import Shader
from shadir.ir.values import Value
from shadir.passes.manager.registry import PASSES
from shadir.passes.stages.built_ins import BuiltInRef, find_built_ins, pointers_to
from shadir.passes.stages.derefs import split_accesses
from shadir.passes.stages.interface import Mode, Model, check_choice, stages_to_change
from shadir.passes.stages.per_member_structs import member_depth

ZERO_TO_ONE: Final = "zero-to-one"
KEEP: Final = "keep"
DEPTHS: Final = (ZERO_TO_ONE, "minus-one-to-one", KEEP)

_MODELS: Final = (Model.Vertex, Model.TessellationEvaluation, Model.Geometry, *MESH_MODELS)
_Y: Final = 1
_Z: Final = 2
_W: Final = 3


@PASSES.module_pass(
    "lower-clip-space",
    "Flip the position's y and remap its depth range",
    options={"flip_y": True, "depth": ZERO_TO_ONE, "entry": ""},
)
def lower_clip_space(shader: Shader, flip_y: bool, depth: str, entry: str) -> bool:
    check_choice("the depth of lower-clip-space", depth, DEPTHS)
    stages = stages_to_change(shader, lambda e: e.model in _MODELS and entry in ("", e.name))
    if entry and not stages:
        raise UsageError(f"no entry point named '{entry}' gives a position to the rasteriser")
    if len({stage.model for stage in stages if stage.model not in MESH_MODELS}) > 1:
        raise UsageError("one stage may feed another here, so name the last of them with entry=")
    if not flip_y and depth == KEEP:
        return False
    fixer = _PositionRewriter(flip_y, depth)
    for stage in stages:
        for position in find_built_ins(stage.variables(Mode.Output), spv.BuiltIn.Position):
            if stage.model in MESH_MODELS:
                fixer.fix_stores(stage, position)
            elif position.variable.initializer or any(map(stage.reaches, pointers_to(position))):
                fixer.fix_output_points(stage, position)
    return bool(fixer.fixed)


class _PositionRewriter:
    def __init__(self, flip_y: bool, depth: str) -> None:
        self._flip_y, self._depth = flip_y, depth
        # Stages may share a function, and must not flip in it twice.
        self.fixed: set[Instr] = set()

    def fix_output_points(self, stage: Stage, position: BuiltInRef) -> None:
        for point in filter(self._claim, stage.output_points()):
            builder = Builder.replacing(point)
            deref = builder.deref(position.variable)
            if position.member is not None:
                deref = builder.member(deref, position.member)
            only_y = self._depth == KEEP
            deref = builder.child(deref, _Y) if only_y else deref
            written = builder.load(deref)
            fixed = builder.alu(ops.FNEG, written) if only_y else self._fixed(builder, written)
            builder.store(deref, fixed)
            if point.op is not ops.RETURN:
                # Emitting leaves outputs undefined, yet shaders count on drivers that keep them.
                builder.move_after(point).store(deref, written)

    def fix_stores(self, stage: Stage, position: BuiltInRef) -> None:
        if not any(map(stage.reaches, pointers_to(position))):
            return
        depth = 1 if position.member is None else member_depth(position.variable)
        for vector in split_accesses(position.variable, depth):
            if position.member is None or vector.literals == (position.member,):
                for user in filter(stage.reaches, vector.users()):
                    for store in user.users() if is_step(user) else [user]:
                        self._fix_store(store, whole=store is user)

    def _fix_store(self, store: Instr, whole: bool) -> None:
        if store.op is not ops.STORE:
            raise UnsupportedError("a mesh shader does more with its positions than store them")
        builder, (target, value) = Builder.replacing(store), store.operands[:2]
        component = None if whole else constant_index(target)
        if not whole and (component is None or (component >= _Z and self._depth != KEEP)):
            raise UnsupportedError("a mesh shader must store each position whole to have it fixed")
        if (whole or (component == _Y and self._flip_y)) and self._claim(store):
            fixed = self._fixed(builder, value) if whole else builder.fneg(value)
            store.set_operand(1, fixed)

    def _claim(self, instr: Instr) -> bool:
        is_new = instr not in self.fixed
        self.fixed.add(instr)
        return is_new

    def _fixed(self, builder: Builder, position: Value) -> Value:
        if self._flip_y:
            y = builder.fneg(builder.extract(position, _Y))
            position = builder.insert(y, position, _Y)
        if self._depth == KEEP:
            return position
        z, w = builder.extract(position, _Z), builder.extract(position, _W)
        if self._depth == ZERO_TO_ONE:
            z = builder.fmul(builder.fadd(z, w), 0.5)
        else:
            z = builder.fsub(builder.fadd(z, z), w)
        return builder.insert(z, position, _Z)
