"""Stop asking for capabilities and extensions that nothing needs any more.

Only those whose every use we can see are candidates, and a module that holds an instruction or a
type that we do not model keeps all its capabilities.
"""

from __future__ import annotations

from typing import Final

from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.control import Construct, joins_of
from shadir.ir.op import PASS_THROUGH, Op
from shadir.ir.shader import Shader
from shadir.ir.types import (
    ArrayType,
    ImageType,
    PointerType,
    SampledImageType,
    SequenceType,
    StructType,
    Type,
)
from shadir.ir.values import Value, Variable
from shadir.passes.definition import MODULE_SCOPE, Pass

# What each capability permits.
_PERMITS: Final[dict[int, list[Op | Type]]] = {
    spv.Capability.Float16: [types.floating(16)],
    spv.Capability.Float64: [types.floating(64)],
    spv.Capability.Int8: [types.integer(8, False), types.integer(8, True)],
    spv.Capability.Int16: [types.integer(16, False), types.integer(16, True)],
    spv.Capability.Int64: [types.integer(64, False), types.integer(64, True)],
    spv.Capability.InterpolationFunction: [
        ops.INTERP_CENTROID, ops.INTERP_SAMPLE, ops.INTERP_OFFSET,
    ],
    spv.Capability.ImageQuery: [
        ops.QUERY_SIZE, ops.QUERY_SIZE_LOD, ops.QUERY_LOD, ops.QUERY_LEVELS, ops.QUERY_SAMPLES,
    ],
    spv.Capability.DerivativeControl: [
        ops.DPDX_FINE, ops.DPDY_FINE, ops.FWIDTH_FINE,
        ops.DPDX_COARSE, ops.DPDY_COARSE, ops.FWIDTH_COARSE,
    ],
}  # fmt: skip

# The minor version of SPIR-V that took each extension in.
_CORE_SINCE: Final = {
    "SPV_KHR_storage_buffer_storage_class": 3,
    "SPV_KHR_16bit_storage": 3,
    "SPV_KHR_variable_pointers": 3,
    "SPV_KHR_float_controls": 4,
    "SPV_KHR_no_integer_wrap_decoration": 4,
    "SPV_KHR_8bit_storage": 5,
    "SPV_EXT_descriptor_indexing": 5,
    "SPV_KHR_vulkan_memory_model": 5,
    "SPV_KHR_terminate_invocation": 6,
}


class _Needs:
    """The ops and types that a shader holds."""

    def __init__(self, shader: Shader) -> None:
        self.found: set[object] = set()
        self.is_complete = True
        self._values: list[Value] = [*shader.variables, *shader.declarations, *shader.debug]
        for function in shader.functions:
            self._values.extend([function, *function.params, *function.locals])
            self._values.extend([id for mode in function.execution_modes for id in mode.ids])
            for instr in function.instructions():
                self.is_complete = self.is_complete and not instr.op.traits & PASS_THROUGH
                self._visit(instr)
                if isinstance(instr, Construct):
                    for join in joins_of(instr):
                        self._values.extend(join.params)
        while self._values:
            self._visit(self._values.pop())

    def _visit(self, value: Value) -> None:
        self.found.add(value.op)
        if value.type not in self.found:
            self._add_type(value.type)
        for operand in value.operands:
            if not operand.tracked:
                self._add_value(operand)
        for decoration in value.decorations:
            self._values.extend([id for id in decoration.ids if not id.tracked])
        if isinstance(value, Variable) and value.initializer is not None:
            self._add_value(value.initializer)

    def _add_value(self, value: Value) -> None:
        if value not in self.found:
            self.found.add(value)
            self._values.append(value)

    def _add_type(self, root: Type) -> None:
        pending = [root]
        while pending:
            type = pending.pop()
            if type not in self.found:
                self.found.add(type)
                self.is_complete = self.is_complete and type.kind != types.OPAQUE_KIND
                pending.extend(_parts(type))
                if isinstance(type, ArrayType) and type.spec_length is not None:
                    self._add_value(type.spec_length)


def _parts(type: Type) -> list[Type]:
    if isinstance(type, SequenceType):
        return [type.element]
    if isinstance(type, StructType):
        return [member.type for member in type.members]
    if isinstance(type, PointerType):
        return [type.pointee]
    if isinstance(type, SampledImageType):
        return [type.image]
    return [type.texel] if isinstance(type, ImageType) else []


def trim_capabilities(shader: Shader) -> bool:
    count = len(shader.capabilities) + len(shader.extensions)
    # A module may leave `Shader` for one of the candidates to imply.
    may_trim = shader.is_kernel or spv.Capability.Shader in shader.capabilities
    if may_trim and any(capability in _PERMITS for capability in shader.capabilities):
        needs = _Needs(shader)
        if needs.is_complete:
            shader.capabilities = [each for each in shader.capabilities if _is_needed(each, needs)]
    if shader.extensions:
        minor = shader.version >> 8 & 0xFF
        distinct = dict.fromkeys(shader.extensions)
        shader.extensions = [name for name in distinct if minor < _CORE_SINCE.get(name, 0xFF)]
    return len(shader.capabilities) + len(shader.extensions) < count


def _is_needed(capability: int, needs: _Needs) -> bool:
    return capability not in _PERMITS or not needs.found.isdisjoint(_PERMITS[capability])


TRIM_CAPABILITIES: Final = Pass(
    "trim-capabilities",
    MODULE_SCOPE,
    trim_capabilities,
    "Stop asking for capabilities and extensions that nothing needs",
)
