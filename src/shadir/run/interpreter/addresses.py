"""Pointers. Each is 64 bits: the number of a region, then a byte offset of 32 bits.

Each element of an array of descriptors is a region. The handle of an image or a sampler is the
pointer that it was loaded from. An index out of bounds makes a pointer undefined and sets its top
bit; only using such a pointer is a fault.
"""

from __future__ import annotations

from bisect import bisect_right
from typing import Final

import numpy as np

from shadir.analysis.interface import Interface
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.control import Param
from shadir.ir.derefs import member_of, pointer_type
from shadir.ir.opaque import is_untyped_variable, stand_in
from shadir.ir.types import ArrayType, PointerType, Type
from shadir.ir.values import Value, Variable
from shadir.run.inputs import DEFAULT_SUBGROUP_SIZE, Array, Slot
from shadir.run.interpreter.constants import Constants
from shadir.run.interpreter.lanes import Handler, Lanes, some, with_undef
from shadir.run.interpreter.memo import Memo
from shadir.run.interpreter.tables import constant_tables
from shadir.run.layout import PACKED, FlatLayout, Majorness, layouts_of, majorness_of

REGION_SHIFT: Final = 32
OFFSET_MASK: Final = (1 << REGION_SHIFT) - 1
OUT_OF_BOUNDS: Final = 1 << 63
# Regions numbered below this are the heap's.
FIRST_VARIABLE: Final = 1 << 20
_MAX_DESCRIPTORS: Final = 1 << 20
_MAX_BYTES: Final = 1 << 31

DEREFS: Final = (ops.DEREF_MEMBER, ops.DEREF_ELEMENT, ops.DEREF_WILDCARD, ops.DEREF_PTR_AS_ARRAY)


def _is_block(type: Type) -> bool:
    decos = type.decorations
    return any(deco.kind in (spv.Decoration.Block, spv.Decoration.BufferBlock) for deco in decos)


class AddressSpace:
    """Where each variable lies, and the layout behind each pointer."""

    def __init__(
        self,
        interface: Interface,
        subgroup_size: int = DEFAULT_SUBGROUP_SIZE,
        memo: Memo | None = None,
    ) -> None:
        self.interface, self.memo = interface, memo or Memo()
        self.layouts = layouts_of(interface, subgroup_size)
        # Those that lead into a descriptor heap cannot be followed, so beside one we follow none.
        capabilities = interface.entry.function.shader.capabilities
        self.has_untyped_pointers = (
            spv.Capability.UntypedPointersKHR in capabilities
            and spv.Capability.DescriptorHeapEXT not in capabilities
        )
        untyped = interface.instructions() if self.has_untyped_pointers else []
        local: dict[Value, Variable] = {v: stand_in(v) for v in untyped if is_untyped_variable(v)}
        self.stand_ins = interface.stand_ins | local if self.has_untyped_pointers else {}
        # For an untyped pointer, a deref to the same place, of the type that it was made with.
        self.typed: dict[Value, Value] = {
            value: Value(ops.DEREF_VAR, variable.type, [variable], (), False)
            for value, variable in self.stand_ins.items()
        }
        self.resources = {resource.variable: resource for resource in interface.resources}
        self._variables = interface.variables + [v for f in interface.functions for v in f.locals]
        self._variables += local.values()
        self.tables = constant_tables(self._variables, interface.functions)
        self._function_of = {param: f for f in interface.functions for param in f.params}
        # These all lie over one another.
        self.workgroup_blocks = [
            variable
            for variable in interface.variables
            if variable.mode == spv.StorageClass.Workgroup and _is_block(variable.data_type)
        ]
        self.numbers: dict[Variable, int] = {}
        number = FIRST_VARIABLE
        for variable in self._variables:
            self.numbers[variable] = number
            resource = self.resources.get(variable)
            number += 1 if resource is None else resource.count or _MAX_DESCRIPTORS
        self._starts, self._end = list(self.numbers.values()), number
        self.is_kernel = interface.entry.function.shader.is_kernel
        addressed = interface.variables if self.is_kernel else []
        self.constants = Constants(
            interface,
            subgroup_size,
            {each: self.numbers[each] << REGION_SHIFT for each in addressed},
        )

    def pointer_to(self, variable: Variable) -> Lanes:
        address = self.numbers[variable] << REGION_SHIFT
        return self.memo.intern(Lanes(np.array([[address]], np.uint64)))

    def find(self, number: int) -> tuple[Variable, int] | None:
        """The variable that has a region, and which element of it the region is."""
        if not FIRST_VARIABLE <= number < self._end:
            return None
        place = bisect_right(self._starts, number) - 1
        return self._variables[place], number - self._starts[place]

    def slot(self, handle: int) -> Slot | None:
        found = self.find(handle >> REGION_SHIFT)
        if found is None or found[0] not in self.resources:
            return None
        return (*self.resources[found[0]].key, found[1])

    def behind(self, pointer: Value) -> FlatLayout:
        return self.layouts.of(pointer_type(pointer).pointee, self._majorness(pointer))

    def _majorness(self, pointer: Value) -> Majorness:
        seen = set()
        while pointer.op is not ops.DEREF_MEMBER:
            source = self._source(pointer)
            if source is None or source in seen:
                return PACKED
            seen.add(pointer := source)
        return majorness_of(member_of(pointer))

    def _source(self, pointer: Value) -> Value | None:
        """One of the pointers that this one is made from."""
        if isinstance(pointer, Param):
            if pointer.join is not None:
                return next(iter(pointer.incoming()), None)
            calls = [c for c in self._function_of[pointer].users() if c.op is ops.CALL]
            calls = [call for call in calls if call.block.function in self.interface.functions]
            return calls[0].operands[pointer.index + 1] if calls else None
        if pointer.op in DEREFS or pointer.op is ops.MOV:
            return pointer.operands[0]
        if pointer.op is ops.DEREF_CAST:
            old, pointee = pointer.operands[0].type, pointer_type(pointer).pointee
            is_alike = isinstance(old, PointerType) and old.pointee is pointee
            return pointer.operands[0] if is_alike else None
        return pointer.operands[1] if pointer.op is ops.SELECT else None

    def descriptors_in(self, type: Type, mode: int) -> int | None:
        """How many descriptors a type stands for, or None if it is data."""
        if self.is_kernel:
            return None
        count = 1
        while isinstance(type, ArrayType):
            type, count = type.element, count * self.layouts.length(type)
        if mode == spv.StorageClass.UniformConstant:
            return None if type.plain else count
        in_buffer = mode in (spv.StorageClass.Uniform, spv.StorageClass.StorageBuffer)
        return count if in_buffer and _is_block(type) else None

    def deref_handler(self, deref: Value) -> Handler:
        parent = deref.operands[0]
        if deref.op is ops.DEREF_MEMBER:
            offset = np.uint64(self.behind(parent).members[deref.literals[0]])
            return lambda base: Lanes(base.data + offset, base.undef)
        if deref.op is ops.DEREF_PTR_AS_ARRAY:
            return _step(self.pointer_stride(parent), None)
        type = pointer_type(parent)
        length = self.layouts.length(type.pointee)
        descriptors = self.descriptors_in(pointer_type(deref).pointee, type.mode)
        if descriptors is not None and isinstance(type.pointee, ArrayType):
            return _step(descriptors << REGION_SHIFT, length or _MAX_DESCRIPTORS)
        stride = self.behind(parent).stride
        if deref.op is ops.DEREF_WILDCARD:
            return _every_element(stride, length)
        # C lets a pointer stand just past an array.
        if self.is_kernel or (not length and type.mode == spv.StorageClass.PhysicalStorageBuffer):
            return _step(stride, None)
        return _step(stride, length or _MAX_BYTES // max(stride, 1))

    def pointer_stride(self, pointer: Value) -> int:
        type = pointer_type(pointer)
        if self.descriptors_in(type.pointee, type.mode) == 1:
            return 1 << REGION_SHIFT
        natural = self.behind(pointer).padded_size
        # A stride counts in shared memory only if blocks give that an explicit layout.
        if type.mode == spv.StorageClass.Workgroup and not self.workgroup_blocks:
            return natural
        return type.stride or natural


def displaced(base: Lanes, offsets: Array) -> Lanes:
    """Pointers so many bytes on, which stay in the region of their base or are out of bounds."""
    moved = (base.data & OFFSET_MASK).view(np.int64) + offsets
    address = base.data + offsets.view(np.uint64)
    if some(outside := (moved < 0) | (moved >= _MAX_BYTES)):
        address = np.where(outside, base.data | OUT_OF_BOUNDS, address)
    return with_undef(address, base.undef, outside)


def _step(stride: int, length: int | None) -> Handler:
    def handler(base: Lanes, index: Lanes) -> Lanes:
        steps = index.indices().view(np.uint64)
        address = base.data + steps * stride
        if length is None or not some(outside := steps >= length):
            return with_undef(address, base.undef, index.undef)
        address = np.where(outside, base.data | OUT_OF_BOUNDS, address)
        return with_undef(address, base.undef, index.undef, outside)

    return handler


def _every_element(stride: int, length: int) -> Handler:
    """A wildcard is a pointer with a row for each element."""
    offsets = np.arange(length, dtype=np.uint64)[:, None] * stride

    def handler(base: Lanes) -> Lanes:
        rows = base.rows(np.arange(len(base.data)).repeat(length))
        return Lanes(rows.data + np.tile(offsets, (len(base.data), 1)), rows.undef)

    return handler
