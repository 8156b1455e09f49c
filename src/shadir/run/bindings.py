"""Turns the resources of a call into `Inputs`, and copies the shader's writes back into them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from shadir.analysis.interface import Interface
from shadir.analysis.resources import PUSH_CONSTANTS, Resource
from shadir.errors import UsageError
from shadir.ir.samplers import Sampler
from shadir.ir.types import VOID, Type
from shadir.run.blocks import ADDRESS_BYTES, PackedBlock, overwrite
from shadir.run.dtypes import check_plain, check_scalars
from shadir.run.gpu_arrays import GpuArray, is_gpu_array
from shadir.run.inputs import HEAP_SET, Array, Inputs, Slot, heap_address
from shadir.run.layout import layouts_of
from shadir.run.observations import Observations
from shadir.run.textures import Texture, as_level, recode, to_image

# A binding of set 0, a pair of set and binding, or a name.
Key = int | tuple[int, int] | str


def find_resources(interface: Interface, key: Key) -> list[Resource]:
    """The variables at a binding, those that the entry point uses first."""
    if isinstance(key, str):
        named = [each for each in interface.resources if key in (each.name, each.type.name)]
        places = sorted({each.key for each in named if each.used} or {each.key for each in named})
        if len(places) != 1 or not key:
            known = "; ".join(each.label for each in interface.resources) or "none"
            raise UsageError(f"no single resource is named '{key}'; the shader has: {known}")
        place = places[0]
    elif isinstance(key, int | np.integer):
        place = (0, int(key))
    elif isinstance(key, tuple) and len(key) == 2:
        place = key
    else:
        raise UsageError(f"a resource's key is a binding, (set, binding) or a name, not {key!r}")
    found = [each for each in interface.resources if each.key == place]
    if len(found) < 2:
        return found
    return sorted(found, key=lambda each: (not each.used, key not in (each.name, each.type.name)))


def find_resource(interface: Interface, key: Key) -> Resource:
    found = find_resources(interface, key)
    if not found:
        name = ".".join(map(str, key)) if isinstance(key, tuple) else key
        raise UsageError(f"the shader has no binding {name}")
    return found[0]


class Bindings:
    """A binding that the module lacks is passed over, as an optimiser may have dropped it."""

    def __init__(self, interface: Interface, inputs: Inputs) -> None:
        self._interface, self._inputs = interface, inputs
        self._labels: dict[Slot, str] = {}
        self._arrays: dict[Slot, Array] = {}
        # For each array, its dtype, its label and all the types that the shader sees it through.
        self._read_as: dict[int, tuple[np.dtype[Any], str, list[Type]]] = {}
        self._restore: dict[Slot, Callable[[Array], None]] = {}

    def bind_all(self, resources: Mapping[Any, object], push: object) -> None:
        self.bind_some(resources, push)
        for resource in self._interface.resources:
            is_bound = (*resource.key, 0) in self._labels
            if resource.used and not is_bound and not resource.is_opaque:
                raise UsageError(f"nothing is given for {resource.label}")

    def bind_some(self, resources: Mapping[Any, object], push: object = None) -> None:
        for key, given in resources.items():
            self._bind(find_resources(self._interface, key), given)
        if push is not None:
            self._bind(find_resources(self._interface, PUSH_CONSTANTS), push)
        for dtype, label, types in self._read_as.values():
            check_scalars(dtype, tuple(types), label)
        for resource in self._interface.resources:
            if resource.used and resource.is_block:
                self._check_size(resource)

    def _bind(self, resources: list[Resource], given: object) -> None:
        if not resources:
            return
        resource = resources[0]
        if (*resource.key, 0) in self._labels:
            raise UsageError(f"{resource.label} is given twice")
        if not resource.shape:
            given = [given]
        elif not isinstance(given, list | tuple) or len(given) < (resource.count or 1):
            raise UsageError(f"{resource.label} takes a list of {resource.count or 'its'} elements")
        for element, each in enumerate(given):
            slot = (*resource.key, element)
            self._labels[slot] = resource.label
            if resource.is_block:
                self._bind_block(resources, slot, each)
            else:
                self._bind_handle(next((r for r in resources if r.image), resource), slot, each)

    def _bind_block(self, resources: list[Resource], slot: Slot, given: object) -> None:
        resource = resources[0]
        if isinstance(given, Mapping):
            block = PackedBlock(resource, layouts_of(self._interface), given)
            self._inputs.buffers[slot], self._restore[slot] = block.contents, block.unpack
            for offset, array, pointees in block.pointers:
                address = self._address_of(array, pointees).to_bytes(ADDRESS_BYTES, "little")
                block.contents[offset : offset + ADDRESS_BYTES] = list(address)
                self._inputs.pointers.append((slot, offset))
            return
        if isinstance(given, bytes | bytearray | memoryview):
            given = np.frombuffer(given, np.uint8)
        if not (isinstance(given, np.ndarray) or is_gpu_array(given)):
            kind = type(given).__name__
            raise UsageError(f"{resource.label} takes a NumPy array, bytes or a dict, not {kind}")
        # What an untyped variable is declared with says nothing of how it is read.
        untyped = self._interface.stand_ins.values()
        types = [VOID if each.variable in untyped else each.type for each in resources if each.used]
        self._bind_memory(slot, given, types)

    def _address_of(self, array: Array, types: list[Type]) -> int:
        block = sum(slot[0] == HEAP_SET for slot in self._labels)
        self._labels[HEAP_SET, block, 0] = "the array behind a pointer"
        self._bind_memory((HEAP_SET, block, 0), array, types)
        return heap_address(block)

    def _bind_memory(self, slot: Slot, given: Any, types: list[Type]) -> None:
        label = self._labels[slot]
        array = GpuArray(given, label) if is_gpu_array(given) else given
        check_plain(array.dtype, label)
        self._read_as.setdefault(id(given), (array.dtype, label, []))[2].extend(types)
        if isinstance(array, GpuArray):
            self._inputs.gpu_buffers[slot] = array
        else:
            self._bind_array(slot, array)

    def _bind_array(self, slot: Slot, array: Array) -> None:
        label = self._labels[slot]
        contents = self._inputs.buffers[slot] = np.ascontiguousarray(array).ravel().view(np.uint8)
        for other, earlier in self._arrays.items():
            if _same_memory(array, earlier):
                self._inputs.aliases[slot] = other
                return
            if np.shares_memory(array, earlier):
                raise UsageError(f"the arrays for {self._labels[other]} and {label} partly overlap")

        def restore(final: Array) -> None:
            # An engine that works in place hands back what it was given, which may be a copy.
            in_place = final is contents
            if not (array.flags.c_contiguous if in_place else np.array_equal(final, contents)):
                overwrite(array, final.view(array.dtype), label)

        self._arrays[slot], self._restore[slot] = array, restore

    def _bind_handle(self, resource: Resource, slot: Slot, given: object) -> None:
        type, label = resource.image, resource.label
        if type is None:
            if resource.kind != "sampler" or not isinstance(given, Sampler):
                wanted = "takes a Sampler" if resource.kind == "sampler" else "cannot be bound"
                raise UsageError(f"{label} {wanted}")
            self._inputs.samplers[slot] = given
            return
        texture = Texture(given) if isinstance(given, np.ndarray) else given
        if not isinstance(texture, Texture):
            raise UsageError(f"{label} takes a NumPy array or a Texture")
        image = self._inputs.images[slot] = to_image(texture, type, label)
        self._inputs.samplers[slot] = texture.sampler

        def restore(final: Array) -> None:
            changed = (final != image.levels[0]).any(-1, keepdims=True)
            if changed.any():
                before = as_level(texture.array, type, label)
                after = recode(final, before.dtype, before.shape[-1], type)
                overwrite(texture.array, np.where(changed, after, before), label)

        self._restore[slot] = restore

    def _check_size(self, resource: Resource) -> None:
        inputs, element = self._inputs, 0
        while (slot := (*resource.key, element)) in self._labels:
            element += 1
            size = len(inputs.buffers[slot] if slot in inputs.buffers else inputs.gpu_buffers[slot])
            if size < resource.size():
                raise UsageError(f"{resource.label} needs {resource.size()} bytes, but has {size}")

    def write_back(self, seen: Observations) -> None:
        for slot, final in [*seen.buffers.items(), *seen.images.items()]:
            self._restore[slot](final.values)


def _same_memory(a: Array, b: Array) -> bool:
    whole = a.flags.c_contiguous and b.flags.c_contiguous and a.nbytes == b.nbytes
    return a is b or (whole and a.ctypes.data == b.ctypes.data)
