"""Image lowering: replace every texture operation by arithmetic and accesses to buffers.

NIR has no such pass; llvmpipe does this work as it emits LLVM. Filtering, wrapping and the choice
of a level follow "Image Operations" in the Vulkan specification. The code is specialised for the
formats and samplers that the host binds. In a pass list, each image has one level in its declared
format (or else four channels) and the default sampler. Where the elements of an array of
descriptors differ in format or sampler, each combination gets a branch.

Each handle must lead back to its variable, so inline functions and run mem2reg first. Accesses may
go past the ends of the buffers, so the result needs an engine that checks bounds.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Final

from shadir.analysis.interface import Interface, describe
from shadir.analysis.resources import binding_of
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.derefs import Path, pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.numbers import Number, constant, numbers_of, value_of, when
from shadir.ir.instructions import Instr
from shadir.ir.samplers import Sampler
from shadir.ir.shader import Function, Shader
from shadir.ir.textures import decode
from shadir.ir.types import HANDLE_KINDS, U32, Type, innermost
from shadir.ir.values import Value, Variable
from shadir.passes.backend.entry_point import cannot_run, only_entry
from shadir.passes.backend.graphics import descriptors
from shadir.passes.backend.graphics.buffers import ScalarBuffers
from shadir.passes.backend.graphics.descriptors import (
    BindingKey,
    ImageBinding,
    ImageBindings,
    TexelFormat,
    default_bindings,
)
from shadir.passes.backend.graphics.operations import ImageAccess
from shadir.passes.backend.graphics.texels import DescriptorRecord, TexelMemory
from shadir.passes.backend.math.expansion import expand
from shadir.passes.manager.registry import PASSES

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
    raise cannot_run("an image or sampler that is chosen by a select or a phi", handle)


def _is_handle(value: Value) -> bool:
    return bool(value.type.kind & HANDLE_KINDS)


def _key(variable: Variable | None) -> BindingKey:
    assert variable is not None
    return binding_of(variable)


def written_images(shader: Shader) -> set[BindingKey]:
    code = shader.instructions()
    return {_key(_origin(instr.operands[0], 0).variable) for instr in code if instr.op in _CHANGING}


@PASSES.module_pass(
    "lower-images", "Replace texture operations by arithmetic and accesses to buffers"
)
def lower_images(shader: Shader, bound: ImageBindings | None = None) -> bool:
    if not any(innermost(each.data_type).kind & HANDLE_KINDS for each in shader.variables):
        return False
    interface = describe(shader, only_entry(shader))
    lowering = _ImageLowering(interface, bound or default_bindings(interface))
    return sum(map(lowering.run, interface.functions)) > 0


class _ImageLowering:
    def __init__(self, interface: Interface, bound: ImageBindings) -> None:
        shader = interface.entry.function.shader
        words = descriptors.RECORD_WORDS * sum(binding.count for binding in bound.bindings)
        self._buffers = ScalarBuffers(shader, bound.set, {descriptors.TABLE_BINDING: words})
        self._length = interface.constants.length
        self._bindings = {binding.key: binding for binding in bound.bindings}
        self._written = written_images(shader)

    def run(self, function: Function) -> bool:
        builder, before = Builder(function), function.instructions()
        for instr in before:
            if decode(instr):
                if instr.op is not ops.TEXEL_POINTER:
                    expand(builder, instr, self._access)
            elif instr.operands and instr.operands[0].op is ops.TEXEL_POINTER:
                expand(builder, instr, self._atomic)
            elif instr.op.name == "OpImageSparseTexelsResident":
                instr.replace_with(builder.constants.boolean(True))
            elif not _is_handle(instr) and any(map(_is_handle, instr.operands)):
                raise cannot_run(f"{instr.op.name} on an image", instr)
        return function.instructions() != before

    def _descriptor(
        self, builder: Builder, handle: Value, half: int
    ) -> tuple[ImageBinding, DescriptorRecord]:
        """An index past the end names the last."""
        path, index = _origin(handle, half), constant(builder, U32, 0)
        binding = self._bindings[_key(path.variable)]
        for step in path.steps:
            length = self._length(pointer_type(step.operands[0]).pointee)
            index = index * length + Number(builder, step.operands[1]).to_integer()
        number = index.at_most(binding.count - 1) + binding.first_record
        return binding, DescriptorRecord(self._buffers, number)

    def _for_each_variant(
        self,
        access: ImageAccess,
        result: Type,
        compute: Callable[[TexelMemory, Sampler], list[Number]],
    ) -> Value | None:
        builder, handle = access.builder, access.decoded.handle
        images, record = self._descriptor(builder, handle, 0)
        samplers, state = self._descriptor(builder, handle, 1)
        states = samplers.samplers if access.decoded.takes_sampler else samplers.samplers[:1]
        type, is_written = access.decoded.image, images.key in self._written

        def computed(number: int, format: TexelFormat, sampler: Sampler) -> list[Number]:
            texels = TexelMemory(type, format, record, images.first_buffer + number, is_written)
            found = compute(texels, sampler)[: result.components]
            return [Number(builder, each.as_value(result.scalar)) for each in found]

        variants = [*product(enumerate(images.formats), enumerate(states))]
        found = [constant(builder, result.scalar, 0) for _ in range(result.components)]
        if any(format.has_mips for format in images.formats) or access.op is ops.QUERY_LOD:
            access.take_derivatives()
        for (number, format), (choice, sampler) in variants:
            variant = partial(computed, number, format, sampler)
            if len(variants) == 1:
                found = variant()
                continue
            fits = record[descriptors.FORMAT].equals(number)
            if len(states) > 1:
                fits = fits & state[descriptors.SAMPLER].equals(choice)
            found = when(fits, variant, found)
        return value_of(result, found) if found else None

    def _access(self, builder: Builder, instr: Instr) -> Value | None:
        decoded, type = decode(instr), instr.type
        assert decoded is not None
        access = ImageAccess(builder, decoded)
        if not decoded.is_sparse:
            return self._for_each_variant(access, type, access.perform)
        texel = self._for_each_variant(access, type.element_type(1), access.perform)
        assert texel is not None
        return builder.construct(builder.constants.null(type.element_type(0)), texel, type=type)

    def _atomic(self, builder: Builder, atomic: Instr) -> Value | None:
        pointer = atomic.operands[0]
        decoded = decode(pointer)
        assert decoded is not None
        access = ImageAccess(builder, decoded)

        def perform(texels: TexelMemory, sampler: Sampler) -> list[Number]:
            place = access.pointer(texels, pointer_type(pointer).pointee)
            operands = [place, *atomic.operands[1:]]
            made = builder.emit(atomic.op, atomic.type, operands, atomic.literals)
            return numbers_of(builder, made) if made.type.components else []

        return self._for_each_variant(access, atomic.type, perform)
