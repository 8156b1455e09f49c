"""Turn the accesses that `lower-io` must leave, those through pointers, into offsets as well.

A pointer is a number: that of a region in its upper half, and a place there in its lower. Where it
can be traced to one variable, the access names that and is held to its bounds. Any other names
no variable, and its offset is the whole pointer: the code then looks its region up as it runs. So
no pointer, however it was made, leads outside the memory of the dispatch.

The result is for the emitter alone: its intrinsics take variables of any mode.
"""

from __future__ import annotations

from functools import cache
from typing import Final, NamedTuple

from shadir.codegen.cpu.storage import REGION_SHIFT
from shadir.errors import UnsupportedError
from shadir.grammar import spv
from shadir.ir import flags, intrinsics, ops, types
from shadir.ir.control import Param
from shadir.ir.derefs import pointer_type, variable_of
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import part_of
from shadir.ir.instructions import Instr
from shadir.ir.layouts import Layout, round_up
from shadir.ir.op import ATOMIC, Op
from shadir.ir.shader import Function
from shadir.ir.types import U32, VOID, ArrayType, Member, PointerType, StructType, Type
from shadir.ir.values import Value, Variable
from shadir.passes.backend import scalar_accesses
from shadir.passes.backend.grid import U64, Grid
from shadir.passes.backend.offsets import scalar_in_memory
from shadir.passes.backend.packer import is_overlaid

Mode = spv.StorageClass

_BUFFER_MODES: Final = (Mode.Uniform, Mode.StorageBuffer)
_OWN_MODES: Final = (Mode.Function, Mode.Private)
_NOT_GLOBAL: Final = (*_OWN_MODES, Mode.Workgroup)
_COMPARISONS: Final = {"OpPtrEqual": ops.IEQ, "OpPtrNotEqual": ops.INE}


class _Place(NamedTuple):
    variable: Variable | None
    offset: Value
    # The last member on the way, which says how a matrix lies.
    member: Member | None = None


def lower_pointers(function: Function, layout: Layout, grid: Grid) -> None:
    _Lowering(function, layout, grid).run()


def is_descriptor_array(variable: Variable) -> bool:
    return variable.mode in _BUFFER_MODES and isinstance(variable.data_type, ArrayType)


def _sources(pointer: Value) -> list[Value] | None:
    """The pointers that one is made from, if it is made from nothing else."""
    if isinstance(pointer, Param):
        return pointer.incoming()
    if pointer.op.is_deref or pointer.op is ops.MOV:
        return pointer.operands[:1]
    return pointer.operands[1:] if pointer.op is ops.SELECT else None


def _origin(pointer: Value) -> Variable | None:
    """The one variable that a pointer leads into, unless it is null."""
    seen, waiting, found = {pointer}, [pointer], []
    for each in waiting:
        if isinstance(each, Variable):
            found.append(each)
        elif isinstance(each, Instr):
            if (sources := _sources(each)) is None:
                return None
            waiting += [source for source in dict.fromkeys(sources) if source not in seen]
            seen.update(sources)
    return found[0] if len(found) == 1 else None


class _Lowering:
    def __init__(self, function: Function, layout: Layout, grid: Grid) -> None:
        self._function, self._layout, self._grid = function, layout, grid
        self._builder, self._constants = Builder(function), function.shader.constants
        self._places: dict[Value, _Place] = {}
        self._origin = cache(_origin)
        self._homes: dict[Variable, Variable] = {}
        roots = filter(_is_pointer, function.instructions_of(ops.DEREF_VAR))
        self._pointed_into = dict.fromkeys(filter(None, map(variable_of, roots)))
        self._has_blocks = any(map(is_overlaid, function.shader.variables))

    def run(self) -> None:
        builder, derefs = self._builder, []
        for instr in self._function.instructions():
            op = instr.op
            if op.is_deref and _is_pointer(instr):
                builder.move_before(instr)
                self._places[instr] = self._followed(instr)
                derefs.append(instr)
            elif op in (ops.LOAD, ops.STORE, ops.ARRAY_LENGTH) or op.traits & ATOMIC:
                self._replace(instr, self._access(builder.move_before(instr), instr))
            elif op.name in _COMPARISONS or op.name == "OpPtrDiff":
                self._replace(instr, self._compared(builder.move_before(instr), instr))
            elif op.name == "OpGenericCastToPtrExplicit":
                self._replace(instr, self._checked_cast(builder.move_before(instr), instr))
        for deref in reversed(derefs):
            if deref.use_count:
                builder.move_before(deref)
                address = self._address(self._places[deref])
                deref.replace_uses(builder.emit(ops.INT_TO_PTR, deref.type, [address]))
            deref.remove()

    def _replace(self, instr: Instr, value: Value | None) -> None:
        if value is not None:
            instr.replace_uses(value)
        instr.remove()

    def _number(self, number: int) -> Value:
        return self._constants.integer(U64, number)

    def _as_number(self, pointer: Value) -> Value:
        return self._builder.emit(ops.PTR_TO_INT, U64, [pointer])

    def _do(self, op: Op, a: Value, b: Value | int) -> Value:
        return self._builder.emit(op, U64, [a, self._number(b) if isinstance(b, int) else b])

    def _address(self, place: _Place) -> Value:
        if place.variable is None:
            return place.offset
        return self._do(
            ops.IADD, self._as_number(self._builder.deref(place.variable)), place.offset
        )

    def _start(self, variable: Variable) -> _Place:
        if variable.mode in (Mode.Input, Mode.Output, Mode.UniformConstant):
            raise UnsupportedError(f"pointers to the variable '{variable.name}'")
        if is_descriptor_array(variable):
            return _Place(None, self._as_number(self._builder.deref(variable)))
        if variable.mode not in _OWN_MODES:
            return _Place(variable, self._number(0))
        # Each invocation gets a slice of shared memory.
        size, grid = round_up(self._layout.size(variable.data_type), 8), self._grid
        if variable not in self._homes:
            type = types.array(U32, max(size // 4, 1) * grid.vectors * grid.lanes)
            self._homes[variable] = self._function.shader.add_variable(type, Mode.Workgroup)
        slot = self._builder.emit(ops.U2U, U64, [grid.own_slot(self._builder)])
        return _Place(self._homes[variable], self._do(ops.IMUL, slot, size))

    def _place(self, pointer: Value) -> _Place:
        if pointer in self._places:
            return self._places[pointer]
        origin, address = self._origin(pointer), self._as_number(pointer)
        variable = origin and self._start(origin).variable
        if variable is None:
            return _Place(None, address)
        start = self._as_number(self._builder.deref(variable))
        return _Place(variable, self._do(ops.ISUB, address, start))

    def _followed(self, deref: Instr) -> _Place:
        parent = deref.operands[0]
        if isinstance(parent, Variable):
            return self._start(parent)
        place, type = self._place(parent), pointer_type(parent).pointee
        if deref.op is ops.DEREF_CAST:
            return place
        if deref.op is ops.DEREF_MEMBER:
            return self._part(place, type, deref.literals[0])
        if deref.op is ops.DEREF_PTR_AS_ARRAY:
            stride = self._pointer_stride(pointer_type(parent))
        elif count := self._descriptors(pointer_type(deref)):
            stride = count << REGION_SHIFT
        else:
            stride = self._layout.element_stride(type, place.member)
        index = deref.operands[1]
        if index.type.width < 64:
            index = self._builder.emit(ops.S2S, U64, [index])
        distance = self._do(ops.IMUL, index, stride)
        return place._replace(offset=self._do(ops.IADD, place.offset, distance))

    def _descriptors(self, pointer: PointerType) -> int:
        type, count = pointer.pointee, 1
        while isinstance(type, ArrayType):
            type, count = type.element, count * type.length
        blocks = (spv.Decoration.Block, spv.Decoration.BufferBlock)
        is_block = any(deco.kind in blocks for deco in type.decorations)
        return count if is_block and pointer.mode in _BUFFER_MODES else 0

    def _pointer_stride(self, pointer: PointerType) -> int:
        if count := self._descriptors(pointer):
            return count << REGION_SHIFT
        # A stride counts in shared memory only if blocks give that an explicit layout.
        if pointer.stride and (pointer.mode != Mode.Workgroup or self._has_blocks):
            return pointer.stride
        return round_up(self._layout.size(pointer.pointee), self._layout.alignment(pointer.pointee))

    def _part(self, place: _Place, type: Type, index: int) -> _Place:
        if isinstance(type, StructType):
            distance, member = self._layout.offsets(type)[index], type.members[index]
            return _Place(place.variable, self._do(ops.IADD, place.offset, distance), member)
        distance = index * self._layout.element_stride(type, place.member)
        return place._replace(offset=self._do(ops.IADD, place.offset, distance))

    def _compared(self, builder: Builder, instr: Instr) -> Value:
        a, b = map(self._as_number, instr.operands)
        if instr.op.name in _COMPARISONS:
            return builder.alu(_COMPARISONS[instr.op.name], a, b)
        stride = self._pointer_stride(pointer_type(instr.operands[0]))
        count = self._do(ops.SDIV, self._do(ops.ISUB, a, b), stride)
        return builder.emit(ops.BITCAST if instr.type.width == 64 else ops.S2S, instr.type, [count])

    def _checked_cast(self, builder: Builder, instr: Instr) -> Value:
        """Null, unless the pointer leads into the address space that is asked for."""
        wanted, address = instr.literals[0], self._as_number(instr.operands[0])
        region = self._do(ops.USHR, address, REGION_SHIFT)
        is_global = wanted == Mode.CrossWorkgroup
        fits: Value = self._constants.boolean(is_global)
        for variable in self._pointed_into:
            if variable.mode == wanted != Mode.CrossWorkgroup or (
                is_global and variable.mode in _NOT_GLOBAL
            ):
                start = self._do(ops.USHR, self._address(self._start(variable)), REGION_SHIFT)
                fits = builder.alu(ops.BNE, fits, builder.alu(ops.IEQ, region, start))
        return builder.emit(
            ops.INT_TO_PTR, instr.type, [builder.select(fits, address, self._number(0))]
        )

    def _access(self, builder: Builder, instr: Instr) -> Value | None:
        place, type = self._place(instr.operands[0]), pointer_type(instr.operands[0]).pointee
        if type.leaves > scalar_accesses.MAX_LEAVES and instr.op is not ops.ARRAY_LENGTH:
            raise UnsupportedError(
                f"accesses of more than {scalar_accesses.MAX_LEAVES:,} parts at once"
            )
        if instr.op is ops.LOAD:
            return self._load(place, type, instr)
        if instr.op is ops.STORE:
            self._store(place, instr.operands[1], instr)
            return None
        if instr.op is ops.ARRAY_LENGTH:
            return self._length(place, type, instr)
        rest, opcode = instr.operands[1:], instr.op.opcode
        return self._emit(intrinsics.ATOMIC_STORAGE, instr.type, place, instr, rest, opcode)

    def _emit(
        self, op: Op, type: Type, place: _Place, whole: Instr, rest: list[Value], *tail: int
    ) -> Value:
        root: Value = self._constants.null(types.pointer(U32, Mode.PhysicalStorageBuffer))
        if place.variable is not None:
            root = self._builder.deref(place.variable)
        made = self._builder.emit(op, type, [root, place.offset, *rest], (0, 0, 1, *tail))
        made.flags = whole.flags & flags.PINNED
        return made

    def _lies_apart(self, place: _Place, type: Type) -> bool:
        if type.components > 1:
            stride = self._layout.element_stride(type, place.member)
            return type.scalar is types.BOOL or stride * 8 != type.width
        return bool(type.kind & types.AGGREGATE_KINDS)

    def _load(self, place: _Place, type: Type, whole: Instr) -> Value:
        if self._lies_apart(place, type):
            parts = [
                self._load(self._part(place, type, index), type.element_type(index), whole)
                for index in range(type.length)
            ]
            return self._builder.construct(*parts, type=type)
        held = scalar_in_memory(self._layout, type)
        value = self._emit(intrinsics.LOAD_STORAGE, held, place, whole, [])
        return (
            value if held is type else self._builder.alu(ops.INE, value, self._constants.null(held))
        )

    def _store(self, place: _Place, value: Value, whole: Instr) -> None:
        type, constants = value.type, self._constants
        if self._lies_apart(place, type):
            for index in range(type.length):
                part = part_of(self._builder, value, (index,))
                self._store(self._part(place, type, index), part, whole)
            return
        if (held := scalar_in_memory(self._layout, type)) is not type:
            value = self._builder.select(value, constants.integer(held, 1), constants.null(held))
        self._emit(intrinsics.STORE_STORAGE, VOID, place, whole, [value])

    def _length(self, place: _Place, block: Type, instr: Instr) -> Value:
        assert isinstance(block, StructType)
        builder, index = self._builder, instr.literals[0]
        pointer = builder.emit(ops.INT_TO_PTR, instr.operands[0].type, [self._address(place)])
        size = builder.emit(ops.U2U, U64, [builder.emit(intrinsics.STORAGE_SIZE, U32, [pointer])])
        start, member = self._layout.offsets(block)[index], block.members[index]
        rest = self._do(ops.ISUB, self._do(ops.UMAX, size, start), start)
        length = self._do(ops.UDIV, rest, self._layout.element_stride(member.type, member))
        return builder.emit(
            ops.BITCAST if instr.type.width == 64 else ops.U2U, instr.type, [length]
        )


def _is_pointer(deref: Instr) -> bool:
    """Whether a deref serves anything but the intrinsics, to which it only names their memory."""
    return any(
        _is_pointer(user) if user.op.is_deref else user.op not in intrinsics.FORMS
        for user in deref.users()
    )
