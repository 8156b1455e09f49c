"""Pointer lowering: turn the accesses that `lower-io` must leave into offsets as well.

Its counterpart is NIR's `nir_lower_explicit_io` with a bounded address format. A pointer becomes a
number: that of a region of memory in its upper half, and an offset there in its lower. Where it can
be traced to one variable, the access names that and is held to its bounds:

    %p = select %c, %first, %second       %at = isub (ptr_to_int %p), (ptr_to_int %data)
    %x = load %p                     ->   %x = load_region %data, %at

Any other access names only a storage class, by a null pointer, and its offset is the whole pointer:
the code looks its region up as it runs. So no pointer, however it was made, leads outside the
memory of the dispatch.

A local that is pointed to moves to shared memory, with a slice for each invocation, so `lower-grid`
must have run. With `per-thread`, for a GPU, it stays on the stack. The result is for the LLVM
emitter.
"""

from __future__ import annotations

from functools import cache, partial
from typing import Final, NamedTuple

from shadir.analysis import alias
from shadir.grammar import name_of, spv
from shadir.ir import flags, intrinsics, ops, types
from shadir.ir.control import Param
from shadir.ir.derefs import pointer_type, variable_of
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import INTERNAL_MODES, TEMPORARY_MODES
from shadir.ir.edit.numbers import Number
from shadir.ir.edit.splitting import lower_copy, split_access
from shadir.ir.instructions import Instr
from shadir.ir.layouts import Layout, round_up
from shadir.ir.op import ATOMIC, Op
from shadir.ir.shader import Function, Shader
from shadir.ir.types import U32, VOID, ArrayType, Member, PointerType, StructType, Type
from shadir.ir.values import Value, Variable
from shadir.passes.backend.entry_point import cannot_run, only_entry
from shadir.passes.backend.grid import U64, Grid
from shadir.passes.backend.offsets import from_memory, host_layout, scalar_in_memory, to_memory
from shadir.passes.backend.packer import is_overlaid
from shadir.passes.backend.scalar_accesses import MAX_LEAVES
from shadir.passes.manager.registry import PASSES

Mode = spv.StorageClass

REGION_SHIFT: Final = 32
_BUFFER_MODES: Final = (Mode.Uniform, Mode.StorageBuffer)
_COMPARISONS: Final = {"OpPtrEqual": ops.IEQ, "OpPtrNotEqual": ops.INE}


class _Place(NamedTuple):
    variable: Variable | None
    offset: Value


@PASSES.module_pass(
    "lower-pointers",
    "Turn pointers into numbers, and the accesses through them into offsets",
    options={"per_thread": False},
)
def lower_pointers(shader: Shader, per_thread: bool = False) -> bool:
    function = only_entry(shader).function
    grid, layout = Grid(function), host_layout(shader)
    for copy in function.instructions_of(ops.COPY):
        _check_parts(copy, "copies")
        lower_copy(Builder.before(copy), copy)
    for access in [*function.instructions_of(ops.LOAD), *function.instructions_of(ops.STORE)]:
        _check_parts(access, "accesses")
        split_access(access, partial(_lies_apart, layout))
    return _PointerLowering(function, layout, None if per_thread else grid).run()


def _check_parts(access: Instr, what: str) -> None:
    if pointer_type(access.operands[0]).pointee.leaves > MAX_LEAVES:
        raise cannot_run(f"{what} of more than {MAX_LEAVES:,} parts at once", access)


def _lies_apart(layout: Layout, pointer: Value) -> bool:
    type = pointer_type(pointer).pointee
    if type.components > 1:
        stride = layout.element_stride(type, _last_member(pointer))
        return type.scalar is types.BOOL or stride * 8 != type.width
    return bool(type.kind & types.AGGREGATE_KINDS)


def _last_member(pointer: Value) -> Member | None:
    """That on the way to a pointer, which says how a matrix lies."""
    while pointer.op.is_deref and pointer.op is not ops.DEREF_MEMBER:
        pointer = pointer.operands[0]
    struct = pointer_type(pointer.operands[0]).pointee if pointer.op.is_deref else None
    return struct.members[pointer.literals[0]] if isinstance(struct, StructType) else None


def _sources(pointer: Value) -> list[Value] | None:
    """The pointers that one is made from, if it is made from nothing else."""
    if isinstance(pointer, Param):
        return pointer.incoming()
    if pointer.op.is_deref or pointer.op is ops.MOV:
        return pointer.operands[:1]
    return pointer.operands[1:] if pointer.op is ops.SELECT else None


def _origin(pointer: Value) -> Variable | None:
    """The one variable that a pointer leads into, unless it is null."""
    seen, worklist, found = {pointer}, [pointer], []
    for each in worklist:
        if isinstance(each, Variable):
            found.append(each)
        elif isinstance(each, Instr):
            if (sources := _sources(each)) is None:
                return None
            worklist += [source for source in dict.fromkeys(sources) if source not in seen]
            seen.update(sources)
    return found[0] if len(found) == 1 else None


class _PointerLowering:
    def __init__(self, function: Function, layout: Layout, grid: Grid | None) -> None:
        self._function, self._layout, self._grid = function, layout, grid
        self._builder, self._constants = Builder(function), function.shader.constants
        self._places: dict[Value, _Place] = {}
        self._origin = cache(_origin)
        self._slices: dict[Variable, Variable] = {}
        roots = filter(_is_pointer, function.instructions_of(ops.DEREF_VAR))
        self._pointed_into = dict.fromkeys(filter(None, map(variable_of, roots)))
        self._has_blocks = any(map(is_overlaid, function.shader.variables))
        self._has_qualifiers = any(map(alias.qualifiers, self._pointed_into))

    def run(self) -> bool:
        builder, derefs, before = self._builder, [], self._function.instructions()
        for instr in before:
            op = instr.op
            if op.is_deref and _is_pointer(instr):
                builder.move_before(instr)
                self._places[instr] = self._followed(instr)
                derefs.append(instr)
            elif op in (ops.LOAD, ops.STORE, ops.ARRAY_LENGTH) or op.traits & ATOMIC:
                instr.replace_with(self._access(builder.move_before(instr), instr))
            elif op.name in _COMPARISONS or op.name == "OpPtrDiff":
                instr.replace_with(self._compared(builder.move_before(instr), instr))
            elif op.name == "OpGenericCastToPtrExplicit":
                instr.replace_with(self._checked_cast(builder.move_before(instr), instr))
        for deref in reversed(derefs):
            if deref.use_count:
                builder.move_before(deref)
                address = self._address(self._places[deref])
                deref.replace_uses(builder.emit(ops.INT_TO_PTR, deref.type, [address]))
            deref.remove()
        return self._function.instructions() != before

    def _as_number(self, pointer: Value) -> Value:
        return self._builder.emit(ops.PTR_TO_INT, U64, [pointer])

    def _do(self, op: Op, a: Value, b: Value | int) -> Value:
        second = self._constants.integer(U64, b) if isinstance(b, int) else b
        return self._builder.emit(op, U64, [a, second])

    def _address(self, place: _Place) -> Value:
        if place.variable is None:
            return place.offset
        start = self._as_number(self._builder.deref(place.variable))
        return self._do(ops.IADD, start, place.offset)

    def _start(self, variable: Variable) -> _Place:
        if variable.mode in (Mode.Input, Mode.Output, Mode.UniformConstant):
            held, what = types.innermost(variable.data_type), f"the variable '{variable.name}'"
            if isinstance(held, types.OpaqueType):
                what += f", an Op{name_of(spv.Op, held.opcode)}"
            raise cannot_run(f"pointers to {what}", self._builder.cursor)
        if variable.mode in _BUFFER_MODES and isinstance(variable.data_type, ArrayType):
            return _Place(None, self._as_number(self._builder.deref(variable)))
        if variable.mode not in TEMPORARY_MODES or self._grid is None:
            return _Place(variable, self._constants.null(U64))
        # Each invocation gets a slice of shared memory.
        size, grid = round_up(self._layout.size(variable.data_type), 8), self._grid
        if variable not in self._slices:
            type = types.array(U32, max(size // 4, 1) * grid.vectors * grid.lanes)
            self._slices[variable] = self._function.shader.add_variable(type, Mode.Workgroup)
        slot = self._builder.emit(ops.U2U, U64, [grid.own_slot(self._builder)])
        return _Place(self._slices[variable], self._do(ops.IMUL, slot, size))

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
        if isinstance(type, StructType) and deref.op is ops.DEREF_MEMBER:
            start = self._layout.offsets(type)[deref.literals[0]]
            return place._replace(offset=self._do(ops.IADD, place.offset, start))
        if deref.op is ops.DEREF_PTR_AS_ARRAY:
            stride = self._pointer_stride(pointer_type(parent))
        elif count := self._descriptors(pointer_type(deref)):
            stride = count << REGION_SHIFT
        else:
            stride = self._layout.element_stride(type, _last_member(parent))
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
        is_block = any(each.kind in blocks for each in type.decorations)
        return count if is_block and pointer.mode in _BUFFER_MODES else 0

    def _pointer_stride(self, pointer: PointerType) -> int:
        if count := self._descriptors(pointer):
            return count << REGION_SHIFT
        # A stride counts in shared memory only if blocks give that an explicit layout.
        if pointer.stride and (pointer.mode != Mode.Workgroup or self._has_blocks):
            return pointer.stride
        return round_up(self._layout.size(pointer.pointee), self._layout.alignment(pointer.pointee))

    def _compared(self, builder: Builder, instr: Instr) -> Value:
        a, b = map(self._as_number, instr.operands)
        if instr.op.name in _COMPARISONS:
            return builder.alu(_COMPARISONS[instr.op.name], a, b)
        stride = self._pointer_stride(pointer_type(instr.operands[0]))
        count = self._do(ops.SDIV, self._do(ops.ISUB, a, b), stride)
        return Number(builder, count, is_signed=True).as_value(instr.type)

    def _checked_cast(self, builder: Builder, instr: Instr) -> Value:
        """Null, unless the pointer leads into the address space that is asked for."""
        wanted, address = instr.literals[0], self._as_number(instr.operands[0])
        region = self._do(ops.USHR, address, REGION_SHIFT)
        is_global = wanted == Mode.CrossWorkgroup
        fits: Value = self._constants.boolean(is_global)
        for variable in self._pointed_into:
            if variable.mode in (INTERNAL_MODES if is_global else {wanted}):
                start = self._do(ops.USHR, self._address(self._start(variable)), REGION_SHIFT)
                fits = builder.alu(ops.BNE, fits, builder.alu(ops.IEQ, region, start))
        return builder.emit(ops.INT_TO_PTR, instr.type, [builder.select(fits, address, 0)])

    def _access(self, builder: Builder, instr: Instr) -> Value:
        place, type = self._place(instr.operands[0]), pointer_type(instr.operands[0]).pointee
        held = scalar_in_memory(self._layout, type)
        if instr.op is ops.LOAD:
            loaded = self._emit(intrinsics.LOAD_REGION, held, place, instr, [])
            return from_memory(builder, loaded, type)
        if instr.op is ops.STORE:
            value = to_memory(builder, instr.operands[1], held)
            return self._emit(intrinsics.STORE_REGION, VOID, place, instr, [value])
        if instr.op is ops.ARRAY_LENGTH:
            return self._length(place, type, instr)
        rest, opcode = instr.operands[1:], instr.op.opcode
        return self._emit(intrinsics.ATOMIC_REGION, instr.type, place, instr, rest, opcode)

    def _emit(
        self, op: Op, type: Type, place: _Place, access: Instr, rest: list[Value], *tail: int
    ) -> Value:
        mode = pointer_type(access.operands[0]).mode
        root: Value = self._constants.null(types.pointer(U32, mode))
        if place.variable is not None:
            root = self._builder.deref(place.variable)
        literals = (0, 0, self._alignment(access), *tail)
        made = self._builder.emit(op, type, [root, place.offset, *rest], literals)
        made.flags = access.flags & flags.PINNED
        # A physical pointer's own type says whether it is coherent or volatile.
        may_be_qualified = self._has_qualifiers or mode == Mode.PhysicalStorageBuffer
        if may_be_qualified and alias.qualifiers(access.operands[0]):
            made.flags = flags.PINNED
        return made

    def _alignment(self, access: Instr) -> int:
        """What an access states, up to its size. Only a kernel may have unaligned scalars."""
        type = pointer_type(access.operands[0]).pointee
        scalar = intrinsics.byte_size(scalar_in_memory(self._layout, type.scalar))
        if len(access.literals) > 1 and access.literals[0] & spv.MemoryAccess.Aligned:
            bits = access.literals[1] | 1 << (scalar * max(type.components, 1) - 1).bit_length()
            return bits & -bits
        return 1 if self._function.shader.is_kernel else scalar

    def _length(self, place: _Place, block: Type, instr: Instr) -> Value:
        assert isinstance(block, StructType)
        builder, index = self._builder, instr.literals[0]
        pointer = builder.emit(ops.INT_TO_PTR, instr.operands[0].type, [self._address(place)])
        size = builder.emit(ops.U2U, U64, [builder.emit(intrinsics.REGION_SIZE, U32, [pointer])])
        start, member = self._layout.offsets(block)[index], block.members[index]
        rest = self._do(ops.ISUB, self._do(ops.UMAX, size, start), start)
        length = self._do(ops.UDIV, rest, self._layout.element_stride(member.type, member))
        return Number(builder, length).as_value(instr.type)


def _is_pointer(deref: Instr) -> bool:
    """Whether a deref serves anything but the intrinsics, to which it only names their memory."""
    return any(
        _is_pointer(user) if user.op.is_deref else user.op not in intrinsics.FORMS
        for user in deref.users()
    )
