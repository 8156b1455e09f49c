"""System value lowering: read built-in inputs by `load_system_value`, and derive some of them.

Its counterpart in NIR is `nir_lower_system_values`. It takes the built-ins that no earlier stage
wrote. With `derive`, a back end has fewer to supply:

    GlobalInvocationId    = WorkgroupId * WorkgroupSize + LocalInvocationId
    LocalInvocationIndex  = (z * height + y) * width + x, of LocalInvocationId

Both hold by definition in Vulkan. The size is the shader's constant. Where entry points disagree
on it or on the variables of the ids, and in OpenCL kernels, whose ids have an offset, nothing is
derived.

A variable stays as it is if a pointer into it reaches a call or an op that we do not model.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis import alias
from shadir.analysis.dominance import DOMINANCE
from shadir.grammar import name_of, spv
from shadir.ir import decorations, flags, intrinsics, locations, ops, types
from shadir.ir.derefs import Path
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import component_of
from shadir.ir.instructions import Instr
from shadir.ir.shader import EntryPoint, Shader
from shadir.ir.types import U32, SequenceType, Type
from shadir.ir.values import Constant, Value, Variable
from shadir.passes.backend import scalar_accesses
from shadir.passes.backend.offsets import as_word
from shadir.passes.manager.registry import PASSES

BuiltIn = spv.BuiltIn
_ID: Final = types.vector(U32, 3)
_DERIVED: Final = (BuiltIn.GlobalInvocationId, BuiltIn.LocalInvocationIndex)


@PASSES.module_pass(
    "lower-system-values",
    "Read built-in inputs by intrinsics, and derive the global id and the local index",
    options={"derive": True},
    keeps=[DOMINANCE],
)
def lower_system_values(shader: Shader, derive: bool) -> bool:
    size, changed = workgroup_size(shader) if derive and _has_single_ids(shader) else None, False
    # A variable that a derivation adds has no loads.
    for variable in shader.variables.copy():
        built_in = locations.system_value(variable)
        if built_in is not None and _can_lower(variable):
            for load in [each for each in scalar_accesses.split(variable) if each.op is ops.LOAD]:
                scalar_accesses.replace(load, _Load(load, size).lower(variable, built_in))
                changed = True
    return changed


def _has_single_ids(shader: Shader) -> bool:
    """An entry point may use only one variable for a built-in, and each may have its own."""
    held = [locations.system_value(variable) for variable in shader.variables]
    return max(held.count(BuiltIn.WorkgroupId), held.count(BuiltIn.LocalInvocationId)) <= 1


def _can_lower(variable: Variable) -> bool:
    type = variable.data_type
    held = type.element if isinstance(type, SequenceType) else type
    lowered = [intrinsics.LOAD_SYSTEM_VALUE]
    return held.components > 0 and scalar_accesses.can_split(variable, lowered)


def workgroup_size(shader: Shader) -> list[Value] | None:
    """Three constants or specialisation constants, if all entry points have the same."""
    if spv.Capability.Kernel in shader.capabilities:
        return None
    for value in shader.declarations:
        if decorations.number(value.decorations, spv.Decoration.BuiltIn) == BuiltIn.WorkgroupSize:
            return value.operands if len(value.operands) == 3 else None
    stated = [size for entry in shader.entry_points if (size := _stated_size(entry))]
    return stated[0] if stated and all(size == stated[0] for size in stated) else None


def _stated_size(entry: EntryPoint) -> list[Value]:
    modes, constants = entry.function.execution_modes, entry.function.shader.constants
    if mode := decorations.find(modes, spv.ExecutionMode.LocalSizeId):
        return list(mode.ids)
    mode = decorations.find(modes, spv.ExecutionMode.LocalSize)
    return [constants.scalar(U32, word) for word in mode.words] if mode else []


class _Load:
    def __init__(self, load: Instr, size: list[Value] | None) -> None:
        self._load, self._builder = load, Builder.before(load)
        self._size = size if size and all(each.type.width == 32 for each in size) else None

    def lower(self, variable: Variable, built_in: int) -> Value:
        steps, type = Path(self._load.operands[0]).steps, variable.data_type
        if self._size is not None and built_in in _DERIVED and type.width == 32:
            value = self._derive(built_in, [self._as(each, U32) for each in self._size])
            value = self._as(value, type)
        elif type.components:
            value = self._read(variable, built_in, self._builder.constants.null(U32))
        else:
            value = self._read(variable, built_in, as_word(self._builder, steps.pop(0).operands[1]))
        return component_of(self._builder, value, steps[0].operands[1]) if steps else value

    def _read(self, variable: Variable, built_in: int, index: Value) -> Value:
        type, deref = variable.data_type, self._builder.deref(variable)
        type = type if type.components else type.element_type(0)
        value = self._builder.emit(intrinsics.LOAD_SYSTEM_VALUE, type, [deref, index], (built_in,))
        changes = not alias.is_read_only(deref)
        value.flags = self._load.flags & flags.PINNED | (flags.PINNED if changes else 0)
        if self._load.literals and self._load.literals[0] & spv.MemoryAccess.Volatile:
            value.literals += (spv.MemoryAccess.Volatile,)
        return value

    def _derive(self, built_in: int, size: list[Value]) -> Value:
        builder, local = self._builder, self._id(BuiltIn.LocalInvocationId)
        if built_in == BuiltIn.GlobalInvocationId:
            if all(isinstance(each, Constant) for each in size):
                whole: Value = builder.constants.composite(_ID, size)
            else:
                whole = builder.construct(*size, type=_ID)
            return builder.iadd(builder.imul(self._id(BuiltIn.WorkgroupId), whole), local)
        index = builder.extract(local, 2)
        for axis in (1, 0):
            index = builder.iadd(builder.imul(index, size[axis]), builder.extract(local, axis))
        return index

    def _id(self, built_in: int) -> Value:
        shader = self._builder.function.shader
        found = [each for each in shader.variables if locations.system_value(each) == built_in]
        if not found:
            name = "gl_" + name_of(BuiltIn, built_in)
            found = [self._builder.variable(spv.StorageClass.Input, _ID, name, BuiltIn=built_in)]
        return self._as(self._read(found[0], built_in, self._builder.constants.null(U32)), _ID)

    def _as(self, value: Value, type: Type) -> Value:
        if value.type is not type and isinstance(value, Constant):
            return self._builder.constants.scalar(type, value.bits)
        return self._builder.convert(ops.BITCAST, value, type)
