"""Handlers of the instructions that take an image."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Final

import numpy as np

from shadir.analysis.resources import Resource
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.op import Op
from shadir.ir.samplers import Sampler
from shadir.ir.textures import CHANNELS, CUBE_FACES, DENSE_FORMS, SAMPLING, TextureAccess, decode
from shadir.ir.types import Type
from shadir.ir.values import Value
from shadir.run.inputs import Array, Slot
from shadir.run.interpreter.access import loader
from shadir.run.interpreter.addresses import OUT_OF_BOUNDS, REGION_SHIFT, AddressSpace
from shadir.run.interpreter.derivatives import differences
from shadir.run.interpreter.lanes import (
    Handler,
    Lanes,
    always,
    choose,
    dtype_of,
    some,
    stack,
    undef_lanes,
    undefined,
    with_undef,
)
from shadir.run.interpreter.machine import Machine, MachineFactories
from shadir.run.interpreter.memory import split
from shadir.run.interpreter.sampling import TexelFilter
from shadir.run.interpreter.texels import SampledView, StorageView
from shadir.run.interpreter.uninterpreted import log
from shadir.run.ordering import PRIVATE, texel_visibility
from shadir.run.packed_formats import quantise

_DEFAULT_SAMPLER: Final = Sampler()


@dataclass
class _Execution:
    """One run of an instruction, for the lanes that name one image and one sampler."""

    machine: Machine
    access: TextureAccess
    operands: dict[Value | None, Lanes]
    lanes: Array
    resource: Resource
    slot: Slot
    sampler: Sampler

    @property
    def texture(self) -> SampledView:
        textures = self.machine.memory.textures
        key = self.slot, self.resource
        if key not in textures:
            textures[key] = SampledView(self.machine.inputs.images[self.slot], self.resource)
        return textures[key]

    @property
    def storage(self) -> StorageView:
        return self.machine.memory.storage_image(self.slot, self.resource)

    def offset(self) -> Array:
        offset = self.operands.get(self.access.offset)
        return np.zeros((1, 1), np.int64) if offset is None else offset.indices()

    def inside(self, texel: Lanes, outside: Array, undef: Array | None) -> Lanes:
        """What a read gives, after faulting for the lanes that are outside the image or may be."""
        if self.machine.memory.options.robust or self.machine.inputs.robust_images:
            texel = choose(outside, Lanes(np.zeros((1, 1), texel.data.dtype)), texel)
        else:
            texel = self.refuse(texel, outside, "out-of-bounds")
        return texel if undef is None else self.refuse(texel, undef[0], "undefined")

    def refuse(self, texel: Lanes, bad: Array, kind: str) -> Lanes:
        if not some(bad := bad & self.lanes):
            return texel
        what = f"access to {self.resource.label} at {kind} coordinates"
        self.machine.fault(self.access.instr, bad, what)
        return texel.add_undef(bad)


def _lookup(call: _Execution) -> tuple[TexelFilter, Lanes, list[Lanes]]:
    """What to read; its position; and the parts of the operands that it depends on."""
    access = call.access
    axes, projects = access.axes, access.projects
    arrayed = call.access.image.arrayed and access.op is not ops.QUERY_LOD
    coordinate = call.operands[access.coordinate].rows(slice(axes + (arrayed or projects)))
    data = coordinate.data.astype(float)
    divisor = data[axes] if projects else 1.0
    position = with_undef(data[:axes] / divisor, undef_lanes([coordinate]))
    layer = data[axes] if arrayed else np.zeros(call.machine.count)
    reference = None if access.reference is None else call.operands[access.reference].data / divisor
    lookup = TexelFilter(call.texture, call.sampler, position.data, layer, call.offset(), reference)
    others = [call.operands[each] for each in access.instr.operands[2:]]
    return lookup, position, [coordinate, *others]


def _detail(call: _Execution, lookup: TexelFilter, position: Lanes) -> Lanes:
    if (explicit := call.operands.get(call.access.lod)) is not None:
        detail, undef = explicit.data[0].astype(float), None
    else:
        given = [call.operands[each] for each in call.access.gradients]
        dx, dy = given or differences(call.machine, position, fine=False)
        detail, undef = lookup.level_of_detail(dx.data, dy.data), undef_lanes([dx, dy])
    if (bias := call.operands.get(call.access.bias)) is not None:
        detail = detail + bias.data[0]
    if (least := call.operands.get(call.access.min_lod)) is not None:
        detail = np.maximum(detail, least.data[0])
    return with_undef(detail[None], undef)


def _sample(call: _Execution) -> Lanes:
    lookup, position, used = _lookup(call)
    if call.texture.levels == 1:
        return with_undef(lookup.sample(np.zeros(call.machine.count)), undef_lanes(used))
    detail = _detail(call, lookup, position)
    return with_undef(lookup.sample(detail.data[0]), undef_lanes([detail, *used]))


def _query_lod(call: _Execution) -> Lanes:
    lookup, position, _ = _lookup(call)
    detail = _detail(call, lookup, position)
    return with_undef(np.concatenate([lookup.level(detail.data), detail.data]), detail.undef)


def _gather(call: _Execution) -> Lanes:
    lookup, _, used = _lookup(call)
    component = call.operands.get(call.access.component)
    channel = 0 if component is None else int(component.data[0, 0]) % CHANNELS
    offsets = call.operands.get(call.access.gather_offsets)
    if offsets is None:
        return with_undef(lookup.gather(channel), undef_lanes(used))
    pairs = offsets.indices().reshape(CHANNELS, 2, -1)
    texels = [replace(lookup, offset=pair).gather(channel)[-1] for pair in pairs]
    return with_undef(np.array(texels), undef_lanes(used))


def _place(call: _Execution, samples: int) -> tuple[Array, Array | None]:
    """The x, y and z of the texel that integer coordinates name, and where they are undefined."""
    type, machine, axes = call.access.image, call.machine, call.access.axes
    layered = type.arrayed or type.dim == spv.Dim.Cube
    coordinate = call.operands[call.access.coordinate].rows(slice(axes + layered))
    given = coordinate.indices()
    place = np.zeros((3, machine.count), np.int64)
    place[:axes] = given[:axes] + call.offset()
    if layered:
        place[2] = given[axes]
    if type.dim == spv.Dim.SubpassData:
        place[:2] += _pixel(call)
    sample = call.operands.get(call.access.sample)
    if sample is not None and type.multisampled:
        index = sample.indices()[0]
        place[2] = np.where((index >= 0) & (index < samples), place[2] * samples + index, -1)
    optional = call.access.lod, call.access.offset, call.access.sample
    return place, undef_lanes([coordinate, *(call.operands[each] for each in optional if each)])


def _pixel(call: _Execution) -> Array:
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


def _fetch(call: _Execution) -> Lanes:
    texture = call.texture
    place, undef = _place(call, texture.samples)
    given = call.operands.get(call.access.lod)
    level = np.zeros(call.machine.count, np.int64) if given is None else given.indices()[0]
    texel, outside = texture.fetch(place, level % texture.levels)
    return call.inside(Lanes(texel), outside | (level != level % texture.levels), undef)


def _locate(call: _Execution) -> tuple[Array, Array, Array | None]:
    """Byte offsets in a storage image; the lanes outside it; those with undefined coordinates."""
    image = call.storage
    place, undef = _place(call, image.samples)
    number, outside = image.locate(place, 0)
    return number * image.layout.size, outside, undef


def _read(call: _Execution) -> Lanes:
    image = call.storage
    offsets, outside, undef = _locate(call)
    texel = image.region.read(offsets, image.layout, image.dtype, call.machine.lane)
    image.region.note_readers(offsets, image.layout, call.lanes)
    texel = call.inside(texel, outside, undef)
    return texel if call.machine.tracer is None else _trace(call, offsets, texel, writes=False)


def _trace(call: _Execution, offsets: Array, texel: Lanes, writes: bool) -> Lanes:
    """Record a volatile or a coherent access, and give the texel that stands."""
    machine, access, variable = call.machine, call.access, call.resource.variable
    tracer, layout, constants = machine.tracer, call.storage.layout, machine.interface.constants
    visibility = texel_visibility(access.instr, variable, constants.integer)
    if tracer is None or visibility == PRIVATE:
        return texel
    address, mode = Lanes(_addresses(call, offsets)[None]), spv.StorageClass.Image
    with machine.only(call.lanes):
        if visibility.volatile:
            log(machine, f"volatile image {'write' if writes else 'read'}", [])
        if visibility.is_coherent and writes:
            tracer.store(visibility, mode, address, layout)
        elif visibility.is_coherent:
            return tracer.load(visibility, mode, address, layout, texel)
    return texel


def _addresses(call: _Execution, offsets: Array) -> Array:
    number = call.machine.memory.space.numbers[call.resource.variable] + call.slot[2]
    return offsets.astype(np.uint64) | number << REGION_SHIFT


def _write(call: _Execution) -> None:
    """A write outside the image has no effect."""
    image, machine = call.storage, call.machine
    offsets, outside, undef = _locate(call)
    lanes = call.lanes & machine.acting
    given, channels = call.operands[call.access.texel], image.source.shape[-1]
    if undef is not None and some(undef & lanes):
        call.refuse(given, undef[0], "undefined")
        machine.memory.store_anywhere(image.region)
    values = given.data
    if not image.is_float and call.access.image.texel.signed:
        values = given.indices()
    rows = image.widen(image.narrow(values.T))
    # A check compares what is written in full precision, whatever the format.
    stored = (rows if machine.lenient else quantise(rows, image.type)).T
    unknown = np.zeros(stored.shape, bool)
    unknown[: min(len(values), channels)] = given.undefined[:channels]
    texel = with_undef(stored, unknown)
    image.region.write(offsets, image.layout, texel, lanes & ~outside, machine.lane)
    machine.progressed = True
    if machine.tracer is not None:
        _trace(call, offsets, texel, writes=True)


def _texel_pointer(call: _Execution) -> Lanes:
    offsets, outside, undef = _locate(call)
    address = _addresses(call, offsets)
    return with_undef(np.where(outside, address | OUT_OF_BOUNDS, address)[None], outside, undef)


def _query_size(call: _Execution) -> Lanes:
    texture, type, given = call.texture, call.access.image, list(call.operands.values())
    level = given[0].indices()[0] if given else np.zeros(1, np.int64)
    size = texture.sizes[:, level % texture.levels]
    layers = size[2:] // (CUBE_FACES if type.dim == spv.Dim.Cube else texture.samples)
    data = np.concatenate([size[: call.access.axes], layers[: int(type.arrayed)]])
    return with_undef(data, level != level % texture.levels, undef_lanes(given))


_OPERATIONS: Final[dict[Op, Callable[[_Execution], Lanes | None]]] = {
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
) -> list[tuple[Array, Resource, Slot, Sampler]]:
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
            found.append((lanes, space.resources[owner[0]], slot, state))
    return found


def _handler(instr: Value, type: Type, space: AddressSpace) -> Handler:
    access = decode(instr)
    assert access is not None
    operation, nothing = _OPERATIONS[access.op], undefined(type, space.layouts)
    rows, dtype = slice(len(nothing.data)), nothing.data.dtype

    def handler(machine: Machine, handle: Lanes, *rest: Lanes) -> Lanes:
        result, spread = nothing, [operand.spread(machine.count) for operand in rest]
        operands: dict[Value | None, Lanes] = dict(zip(instr.operands[1:], spread, strict=True))
        for binding in _bindings(machine, instr, handle):
            call = _Execution(machine, access, operands, *binding)
            if (value := operation(call)) is not None:
                value = value.rows(rows).astype(dtype)
                result = value if call.lanes is machine.mask else choose(call.lanes, value, result)
        return result

    return handler


def _texel_pointer_handler(instr: Value, space: AddressSpace) -> Handler:
    """Its operand points at the image: at a descriptor, or at a variable that holds a copy."""
    load = loader(instr, instr.operands[0], space)
    locate = _handler(instr, instr.type, space)
    return lambda machine, address, *rest: locate(machine, load(machine, address), *rest)


def _sparse(instr: Value, space: AddressSpace) -> Handler:
    """Every texel is resident, which the code 0 stands for."""
    dense = _handler(instr, instr.type.element_type(1), space)
    carrier = dtype_of(instr.type, space.layouts)
    code = Lanes(np.zeros((1, 1), carrier))
    return lambda machine, *operands: stack([code, dense(machine, *operands).recast(carrier)])


FACTORIES: Final[MachineFactories] = {
    **dict.fromkeys(_OPERATIONS, lambda instr, space: _handler(instr, instr.type, space)),
    ops.TEXEL_POINTER: _texel_pointer_handler,
    **dict.fromkeys(DENSE_FORMS, _sparse),
    spv.Op.ImageSparseTexelsResident: always(lambda _, code: Lanes(code.data == 0, code.undef)),
}
