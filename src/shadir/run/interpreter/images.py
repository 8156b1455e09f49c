"""Kernels of the instructions that take an image."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Final, TypeVar

import numpy as np

from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.derefs import pointer_type
from shadir.ir.op import Op
from shadir.ir.types import ImageType, SampledImageType, Type
from shadir.ir.values import Value
from shadir.run.inputs import Array, Sampler, Slot
from shadir.run.interface import Resource
from shadir.run.interpreter.access import loader
from shadir.run.interpreter.addresses import OUT_OF_BOUNDS, REGION_SHIFT, AddressSpace
from shadir.run.interpreter.derivatives import differences
from shadir.run.interpreter.lanes import (
    Kernel,
    Lanes,
    as_index,
    choose,
    dtype_of,
    either,
    marked,
    recast,
    some,
    spoiled,
    stack,
    tainted,
    undefined,
)
from shadir.run.interpreter.machine import Machine, MachineBuilder
from shadir.run.interpreter.memory import split
from shadir.run.interpreter.sampling import Lookup
from shadir.run.interpreter.texels import CHANNELS, CUBE_FACES, StorageImage, Texture, axes_of

Extra = spv.ImageOperands

# The image operands that have ids, in their order, and how many.
_EXTRAS: Final = (
    (Extra.Bias, 1),
    (Extra.Lod, 1),
    (Extra.Grad, 2),
    (Extra.ConstOffset, 1),
    (Extra.Offset, 1),
    (Extra.ConstOffsets, 1),
    (Extra.Sample, 1),
    (Extra.MinLod, 1),
    (Extra.MakeTexelAvailable, 1),
    (Extra.MakeTexelVisible, 1),
    (Extra.Offsets, 1),
)
PROJECTING: Final = (
    ops.SAMPLE_PROJ,
    ops.SAMPLE_PROJ_LOD,
    ops.SAMPLE_PROJ_DREF,
    ops.SAMPLE_PROJ_DREF_LOD,
)
COMPARING: Final = (
    ops.SAMPLE_DREF,
    ops.SAMPLE_DREF_LOD,
    ops.SAMPLE_PROJ_DREF,
    ops.SAMPLE_PROJ_DREF_LOD,
    ops.GATHER_DREF,
)
SAMPLING: Final = (ops.SAMPLE, ops.SAMPLE_LOD, ops.SAMPLE_DREF, ops.SAMPLE_DREF_LOD, *PROJECTING)
# What each sparse instruction does, besides saying that every texel is resident.
SPARSE: Final = {
    spv.Op.ImageSparseSampleImplicitLod: ops.SAMPLE,
    spv.Op.ImageSparseSampleExplicitLod: ops.SAMPLE_LOD,
    spv.Op.ImageSparseSampleDrefImplicitLod: ops.SAMPLE_DREF,
    spv.Op.ImageSparseSampleDrefExplicitLod: ops.SAMPLE_DREF_LOD,
    spv.Op.ImageSparseFetch: ops.FETCH,
    spv.Op.ImageSparseGather: ops.GATHER,
    spv.Op.ImageSparseDrefGather: ops.GATHER_DREF,
    spv.Op.ImageSparseRead: ops.IMAGE_READ,
}
_DEFAULT_SAMPLER: Final = Sampler()

_Operand = TypeVar("_Operand")


def image_operands(instr: Value, operands: list[_Operand]) -> dict[int, list[_Operand]]:
    """The last of `operands`, by the bit of the instruction's mask that they belong to."""
    mask, found = instr.literals[0] if instr.literals else 0, {}
    rest = operands[len(operands) - len(instr.literals[1:]) :]
    for bit, count in _EXTRAS:
        if mask & bit:
            found[bit], rest = rest[:count], rest[count:]
    return found


class _Call:
    """One run of an instruction, for the lanes that name one image and one sampler."""

    def __init__(
        self,
        machine: Machine,
        instr: Value,
        op: Op,
        operands: list[Lanes],
        lanes: Array,
        binding: tuple[Resource, Slot, Sampler],
    ) -> None:
        self.machine, self.instr, self.op, self.lanes = machine, instr, op, lanes
        self.resource, self.slot, self.sampler = binding
        self.type = image_type(instr)
        self.operands = operands
        self.extras = image_operands(instr, operands)

    @property
    def texture(self) -> Texture:
        textures = self.machine.memory.textures
        key = self.slot, self.resource
        if key not in textures:
            textures[key] = Texture(self.machine.inputs.images[self.slot], self.resource)
        return textures[key]

    @property
    def storage(self) -> StorageImage:
        return self.machine.memory.storage_image(self.slot, self.resource)

    def extra(self, *bits: int) -> Lanes | None:
        return next((self.extras[bit][0] for bit in bits if bit in self.extras), None)

    def offset(self) -> Array:
        offset = self.extra(Extra.ConstOffset, Extra.Offset)
        return np.zeros((1, 1), np.int64) if offset is None else as_index(offset)

    def inside(self, texel: Lanes, outside: Array, undef: Array | None) -> Lanes:
        """What a read gives, after faulting for the lanes that are outside the image or may be."""
        if self.machine.memory.options.robust:
            texel = choose(outside, Lanes(np.zeros((1, 1), texel.data.dtype)), texel)
        else:
            texel = self.refuse(texel, outside, "out-of-bounds")
        return texel if undef is None else self.refuse(texel, undef[0], "undefined")

    def refuse(self, texel: Lanes, bad: Array, kind: str) -> Lanes:
        if not some(bad := bad & self.lanes):
            return texel
        self.machine.fault(
            self.instr, bad, f"access to {self.resource.label} at {kind} coordinates"
        )
        return spoiled(texel, bad)


def image_type(instr: Value) -> ImageType:
    handle = instr.operands[0]
    type = pointer_type(handle).pointee if instr.op is ops.TEXEL_POINTER else handle.type
    type = type.image if isinstance(type, SampledImageType) else type
    assert isinstance(type, ImageType)
    return type


def _lookup(call: _Call) -> tuple[Lookup, Lanes, list[Lanes]]:
    """What to read; its position; and the parts of the operands that it depends on."""
    axes = 3 if call.type.dim == spv.Dim.Cube else axes_of(call.type)
    arrayed = call.type.arrayed and call.op is not ops.QUERY_LOD
    projects = call.op in PROJECTING
    coordinate = call.operands[0].rows(slice(axes + (arrayed or projects)))
    data = coordinate.data.astype(float)
    divisor = data[axes] if projects else 1.0
    position = marked(data[:axes] / divisor, tainted([coordinate]))
    layer = data[axes] if arrayed else np.zeros(call.machine.count)
    reference = call.operands[1].data / divisor if call.op in COMPARING else None
    lookup = Lookup(call.texture, call.sampler, position.data, layer, call.offset(), reference)
    return lookup, position, [coordinate, *call.operands[1:]]


def _detail(call: _Call, lookup: Lookup, position: Lanes) -> Lanes:
    if (explicit := call.extra(Extra.Lod)) is not None:
        detail, undef = explicit.data[0].astype(float), None
    else:
        dx, dy = call.extras.get(Extra.Grad) or differences(call.machine, position, fine=False)
        detail, undef = lookup.level_of_detail(dx.data, dy.data), tainted([dx, dy])
    if (bias := call.extra(Extra.Bias)) is not None:
        detail = detail + bias.data[0]
    if (least := call.extra(Extra.MinLod)) is not None:
        detail = np.maximum(detail, least.data[0])
    return marked(detail[None], undef)


def _sample(call: _Call) -> Lanes:
    lookup, position, used = _lookup(call)
    if call.texture.levels == 1:
        return marked(lookup.sample(np.zeros(call.machine.count)), tainted(used))
    detail = _detail(call, lookup, position)
    return marked(lookup.sample(detail.data[0]), tainted([detail, *used]))


def _query_lod(call: _Call) -> Lanes:
    lookup, position, _ = _lookup(call)
    detail = _detail(call, lookup, position)
    return marked(np.concatenate([lookup.level(detail.data), detail.data]), detail.undef)


def _gather(call: _Call) -> Lanes:
    lookup, _, used = _lookup(call)
    channel = 0 if call.op is ops.GATHER_DREF else int(call.operands[1].data[0, 0]) % CHANNELS
    offsets = call.extra(Extra.ConstOffsets, Extra.Offsets)
    if offsets is None:
        return marked(lookup.gather(channel), tainted(used))
    pairs = as_index(offsets).reshape(CHANNELS, 2, -1)
    texels = [replace(lookup, offset=pair).gather(channel)[-1] for pair in pairs]
    return marked(np.array(texels), tainted(used))


def _place(call: _Call, samples: int, sample: Lanes | None) -> tuple[Array, Array | None]:
    """The x, y and z of the texel that integer coordinates name, and where they are undefined."""
    type, machine, axes = call.type, call.machine, axes_of(call.type)
    layered = type.arrayed or type.dim == spv.Dim.Cube
    coordinate = call.operands[0].rows(slice(axes + layered))
    given = as_index(coordinate)
    place = np.zeros((3, machine.count), np.int64)
    place[:axes] = given[:axes] + call.offset()
    if layered:
        place[2] = given[axes]
    if type.dim == spv.Dim.SubpassData:
        place[:2] += _pixel(call)
    if sample is not None and type.multisampled:
        index = as_index(sample)[0]
        place[2] = np.where((index >= 0) & (index < samples), place[2] * samples + index, -1)
    return place, tainted([coordinate, *(each[0] for each in call.extras.values())])


def _pixel(call: _Call) -> Array:
    """Where each fragment stands in an input attachment, which repeats if it is too small."""
    machine = call.machine
    centres = machine.inputs.stage.get("FragCoord")
    if centres is None:
        lane = machine.lane + machine.items.start
        pixel = np.array([(lane >> 2) * 2 + (lane & 1), lane >> 1 & 1])
    else:
        pixel = np.floor(centres[machine.items.start : machine.items.stop, :2].T).astype(np.int64)
    wrapped: Array = pixel % call.storage.sizes[:2, :1]
    return wrapped


def _fetch(call: _Call) -> Lanes:
    texture = call.texture
    place, undef = _place(call, texture.samples, call.extra(Extra.Sample))
    given = call.extra(Extra.Lod)
    level = np.zeros(call.machine.count, np.int64) if given is None else as_index(given)[0]
    texel, outside = texture.fetch(place, level % texture.levels)
    return call.inside(Lanes(texel), outside | (level != level % texture.levels), undef)


def _locate(call: _Call, sample: Lanes | None) -> tuple[Array, Array, Array | None]:
    """Byte offsets in a storage image; the lanes outside it; those with undefined coordinates."""
    image = call.storage
    place, undef = _place(call, image.samples, sample)
    number, outside = image.locate(place, 0)
    return number * image.layout.size, outside, undef


def _read(call: _Call) -> Lanes:
    image = call.storage
    offsets, outside, undef = _locate(call, call.extra(Extra.Sample))
    texel = image.region.read(offsets, image.layout, image.dtype, call.machine.lane)
    return call.inside(texel, outside, undef)


def _write(call: _Call) -> None:
    """A write outside the image has no effect."""
    image, machine = call.storage, call.machine
    offsets, outside, undef = _locate(call, call.extra(Extra.Sample))
    lanes = call.lanes & machine.acting
    if undef is not None and some(undef & lanes):
        call.refuse(call.operands[1], undef[0], "undefined")
        image.region.undefine()
    given, channels = call.operands[1], image.source.shape[-1]
    values = given.data
    if not image.is_float and call.type.texel.signed:
        values = as_index(given)
    stored = image.widen(image.narrow(values.T)).T
    unknown = np.zeros(stored.shape, bool)
    unknown[: min(len(values), channels)] = given.undefined[:channels]
    image.region.write(
        offsets, image.layout, marked(stored, unknown), lanes & ~outside, machine.lane
    )
    machine.progressed = True


def _texel_pointer(call: _Call) -> Lanes:
    offsets, outside, undef = _locate(call, call.operands[1])
    number = call.machine.memory.space.numbers[call.resource.variable] + call.slot[2]
    address = offsets.astype(np.uint64) | number << REGION_SHIFT
    return marked(np.where(outside, address | OUT_OF_BOUNDS, address)[None], either(outside, undef))


def _query_size(call: _Call) -> Lanes:
    texture, type = call.texture, call.type
    level = as_index(call.operands[0])[0] if call.operands else np.zeros(1, np.int64)
    size = texture.sizes[:, level % texture.levels]
    layers = size[2:] // (CUBE_FACES if type.dim == spv.Dim.Cube else texture.samples)
    data = np.concatenate([size[: axes_of(type)], layers[: int(type.arrayed)]])
    return marked(data, either(level != level % texture.levels, tainted(call.operands)))


_HANDLERS: Final[dict[Op, Callable[[_Call], Lanes | None]]] = {
    **dict.fromkeys(SAMPLING, _sample),
    **dict.fromkeys([ops.GATHER, ops.GATHER_DREF], _gather),
    ops.FETCH: _fetch,
    ops.IMAGE_READ: _read,
    ops.IMAGE_WRITE: _write,
    ops.TEXEL_POINTER: _texel_pointer,
    **dict.fromkeys([ops.QUERY_SIZE, ops.QUERY_SIZE_LOD], _query_size),
    ops.QUERY_LOD: _query_lod,
    ops.QUERY_LEVELS: lambda call: Lanes(np.array([[call.texture.levels]])),
    ops.QUERY_SAMPLES: lambda call: Lanes(np.array([[call.texture.samples]])),
}


def _bindings(
    machine: Machine, instr: Value, handle: Lanes
) -> list[tuple[Array, tuple[Resource, Slot, Sampler]]]:
    """Each image and sampler that the active lanes name, with those lanes."""
    space, mask, found = machine.memory.space, machine.mask, []
    handle = handle.spread(machine.count)
    if handle.undef is not None and some(bad := handle.undef.any(0) & mask):
        machine.fault(
            instr, bad, "use of an image or sampler at an out-of-bounds or undefined index"
        )
        mask = mask & ~bad
    for image, named in split(handle.data[0], mask):
        slot, owner = space.slot(image), space.find(image >> REGION_SHIFT)
        if slot is None or owner is None or slot not in machine.inputs.images:
            machine.fault(
                instr, named, f"use of {machine.memory.name_missing(image >> REGION_SHIFT)}"
            )
            continue
        for sampler, lanes in split(handle.data[-1], named):
            state = machine.inputs.samplers.get(space.slot(sampler) or slot, _DEFAULT_SAMPLER)
            found.append((lanes, (space.resources[owner[0]], slot, state)))
    return found


def _kernel(instr: Value, op: Op, type: Type, space: AddressSpace) -> Kernel:
    handler, nothing = _HANDLERS[op], undefined(type, space.layouts)
    rows, dtype = slice(len(nothing.data)), nothing.data.dtype

    def kernel(machine: Machine, handle: Lanes, *rest: Lanes) -> Lanes:
        result, operands = nothing, [operand.spread(machine.count) for operand in rest]
        for lanes, binding in _bindings(machine, instr, handle):
            call = _Call(machine, instr, op, operands, lanes, binding)
            if (value := handler(call)) is not None:
                value = value.rows(rows)
                value = Lanes(value.data.astype(dtype), value.undef)
                result = value if lanes is machine.mask else choose(lanes, value, result)
        return result

    return kernel


def _texel_pointer_kernel(instr: Value, space: AddressSpace) -> Kernel:
    """Its operand points at the image: at a descriptor, or at a variable that holds a copy."""
    load = loader(instr, instr.operands[0], space)
    locate = _kernel(instr, instr.op, instr.type, space)
    return lambda machine, address, *rest: locate(machine, load(machine, address), *rest)


def _sparse(op: Op) -> MachineBuilder:
    """Every texel is resident, which the code 0 stands for."""

    def build(instr: Value, space: AddressSpace) -> Kernel:
        dense = _kernel(instr, op, instr.type.element_type(1), space)
        carrier = dtype_of(instr.type, space.layouts)

        def kernel(machine: Machine, *operands: Lanes) -> Lanes:
            texel = dense(machine, *operands)
            code = Lanes(np.zeros((1, 1), carrier))
            return stack([code, Lanes(recast(texel.data, carrier), texel.undef)])

        return kernel

    return build


BUILDERS: Final[dict[Op, MachineBuilder]] = {
    **dict.fromkeys(_HANDLERS, lambda instr, space: _kernel(instr, instr.op, instr.type, space)),
    ops.TEXEL_POINTER: _texel_pointer_kernel,
}

BY_OPCODE: Final[dict[int, MachineBuilder]] = {
    **{opcode: _sparse(op) for opcode, op in SPARSE.items()},
    spv.Op.ImageSparseTexelsResident: lambda instr, space: (
        lambda machine, code: Lanes(code.data == 0, code.undef)
    ),
}
