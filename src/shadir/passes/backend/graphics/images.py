"""Replace every instruction that takes an image by arithmetic and accesses to buffers.

Each handle must lead back to its variable, so inline functions and promote locals first. Where the
elements of an array of descriptors differ in format or sampler, each kind gets a branch. Accesses
may go past the ends of the buffers, so the result needs an engine that checks bounds.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Final

from shadir.errors import UnsupportedError
from shadir.grammar import spv
from shadir.ir import decorations, ops
from shadir.ir.derefs import Path, pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Instr
from shadir.ir.shader import Shader
from shadir.ir.textures import decode
from shadir.ir.types import U32, Type
from shadir.ir.values import Value, Variable
from shadir.passes.backend.expressions import Number, constant, numbers_of, value_of, when
from shadir.passes.backend.graphics.buffers import Buffers
from shadir.passes.backend.graphics.operations import Access
from shadir.passes.backend.graphics.texels import Record, Texels
from shadir.passes.backend.math.expansion import expand
from shadir.run.inputs import Sampler
from shadir.run.layout import Layouts
from shadir.run.native import descriptors
from shadir.run.native.descriptors import Binding, Format, Key

_CHANGING: Final = (ops.IMAGE_WRITE, ops.TEXEL_POINTER)


def _origin(handle: Value, half: int) -> Path:
    """The descriptor of a handle's image if `half` is 0, and of its sampler if it is 1."""
    while handle.op in (ops.SAMPLED_IMAGE, ops.IMAGE_OF, ops.MOV):
        handle = handle.operands[half if handle.op is ops.SAMPLED_IMAGE else 0]
    deref = handle.operands[0] if handle.op is ops.LOAD else handle
    if deref.op.is_deref:
        path = Path(deref)
        is_descriptor = path.variable is not None and path.mode == spv.StorageClass.UniformConstant
        if is_descriptor and all(step.op is ops.DEREF_ELEMENT for step in path.steps):
            return path
    raise UnsupportedError("the native engine cannot tell which image or sampler a handle names")


def _key(variable: Variable | None) -> Key:
    assert variable is not None
    group, binding = (
        decorations.number(variable.decorations, m)
        for m in (spv.Decoration.DescriptorSet, spv.Decoration.Binding)
    )
    return group or 0, binding or 0


def written_images(shader: Shader) -> set[Key]:
    code = [instr for function in shader.functions for instr in function.instructions()]
    return {_key(_origin(instr.operands[0], 0).variable) for instr in code if instr.op in _CHANGING}


class ImageLowering:
    """`pixel` holds the fragment's column and row, for input attachments."""

    def __init__(
        self,
        shader: Shader,
        layouts: Layouts,
        bindings: tuple[Binding, ...],
        buffers: Buffers,
        pixel: Variable | None,
    ) -> None:
        self._shader, self._layouts, self._buffers, self._pixel = shader, layouts, buffers, pixel
        self._bindings = {binding.key: binding for binding in bindings}
        self._written = written_images(shader)

    def run(self) -> None:
        for function in self._shader.functions:
            builder = Builder(function)
            for instr in function.instructions():
                if instr.op is not ops.TEXEL_POINTER and decode(instr):
                    expand(builder, instr, self._access)
                elif instr.operands and instr.operands[0].op is ops.TEXEL_POINTER:
                    expand(builder, instr, self._atomic)
                elif instr.op.name == "OpImageSparseTexelsResident":
                    instr.replace_with(builder.constants.boolean(True))

    def _descriptor(self, builder: Builder, handle: Value, half: int) -> tuple[Binding, Record]:
        """An index past the end names the last."""
        path, index = _origin(handle, half), constant(builder, U32, 0)
        binding = self._bindings[_key(path.variable)]
        for step in path.steps:
            length = self._layouts.length(pointer_type(step.operands[0]).pointee)
            index = index * length + Number(builder, step.operands[1]).to_integer()
        number = index.at_most(binding.count - 1) + binding.first_record
        return binding, Record(self._buffers, number)

    def _for_each_kind(
        self, access: Access, result: Type, compute: Callable[[Texels, Sampler], list[Number]]
    ) -> Value | None:
        builder, handle = access.builder, access.decoded.handle
        images, record = self._descriptor(builder, handle, 0)
        samplers, state = self._descriptor(builder, handle, 1)
        states = samplers.samplers if access.decoded.takes_sampler else samplers.samplers[:1]
        type, is_written = access.decoded.image, images.key in self._written

        def computed(number: int, format: Format, sampler: Sampler) -> list[Number]:
            texels = Texels(type, format, record, images.first_buffer + number, is_written)
            found = compute(texels, sampler)[: result.components]
            return [Number(builder, each.as_value(result.scalar)) for each in found]

        kinds = [*product(enumerate(images.formats), enumerate(states))]
        found = [constant(builder, result.scalar, 0) for _ in range(result.components)]
        if any(format.has_mips for format in images.formats) or access.op is ops.QUERY_LOD:
            access.take_derivatives()
        for (number, format), (choice, sampler) in kinds:
            this_kind = partial(computed, number, format, sampler)
            if len(kinds) == 1:
                found = this_kind()
                continue
            fits = record[descriptors.FORMAT].equals(number)
            if len(states) > 1:
                fits = fits & state[descriptors.SAMPLER].equals(choice)
            found = when(fits, this_kind, found)
        return value_of(result, found) if found else None

    def _access(self, builder: Builder, instr: Instr) -> Value | None:
        decoded, type = decode(instr), instr.type
        assert decoded is not None
        access = Access(builder, decoded, self._pixel)
        if not decoded.is_sparse:
            return self._for_each_kind(access, type, access.perform)
        texel = self._for_each_kind(access, type.element_type(1), access.perform)
        assert texel is not None
        return builder.construct(builder.constants.null(type.element_type(0)), texel, type=type)

    def _atomic(self, builder: Builder, atomic: Instr) -> Value | None:
        pointer = atomic.operands[0]
        decoded = decode(pointer)
        assert decoded is not None
        access = Access(builder, decoded, self._pixel)

        def perform(texels: Texels, sampler: Sampler) -> list[Number]:
            place = access.pointer(texels, pointer_type(pointer).pointee)
            made = builder.emit(
                atomic.op, atomic.type, [place, *atomic.operands[1:]], atomic.literals
            )
            return numbers_of(builder, made) if made.type.components else []

        return self._for_each_kind(access, atomic.type, perform)
