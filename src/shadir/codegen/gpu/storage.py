"""Where each variable lies: behind the kernel's arguments, in shared memory, or on the stack.

`lower-pointers` made a pointer a region's number above an offset. Each variable has a range of
numbers, one for each of its descriptors. Physical pointers are apart: they are device addresses.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Final

from shadir.analysis.resources import PUSH_CONSTANTS, Resource, binding_of
from shadir.codegen.gpu.abi import BUFFER_ALIGNMENT
from shadir.codegen.gpu.arguments import ArgumentList, BindingKey, MemoryRegion, RegionTable
from shadir.codegen.gpu.target import ThreadTarget
from shadir.codegen.gpu.writer import GENERIC, GLOBAL, SHARED, ThreadWriter, pointer_in, zero
from shadir.codegen.llvm.function import Ref, constant
from shadir.codegen.llvm.initializers import Initializer
from shadir.codegen.llvm.types import I64
from shadir.errors import UnsupportedError
from shadir.grammar import name_of, spv
from shadir.ir import intrinsics, ops
from shadir.ir.derefs import pointer_type, variable_of
from shadir.ir.instructions import Instr
from shadir.ir.layouts import round_up
from shadir.ir.shader import Function
from shadir.ir.values import Value, Variable
from shadir.passes.backend.entry_point import cannot_run
from shadir.passes.backend.offsets import host_layout
from shadir.passes.backend.packer import is_overlaid
from shadir.passes.backend.pointers import REGION_SHIFT

Mode = spv.StorageClass

BOUND_MODES: Final = (Mode.Uniform, Mode.StorageBuffer, Mode.PushConstant)
_REGIONS_EACH: Final = 1 << 20
_MOST_VARIABLES: Final = 4095
_MAX_GLOBAL: Final = 1 << 24
_WORD: Final = 4


class ThreadStorage:
    """`resources` get arguments even if the lowering has removed their last use."""

    def __init__(
        self,
        code: ThreadWriter,
        target: ThreadTarget,
        function: Function,
        resources: Iterable[Resource],
    ) -> None:
        self._code, self._target, self._shader = code, target, function.shader
        self._layout = host_layout(self._shader)
        self.arguments = ArgumentList(code, target)
        self.shared_bytes = self._stack_bytes = 0
        # Shared memory that must begin as zeros.
        self.zeroed: list[MemoryRegion] = []
        self._places: dict[Variable, MemoryRegion | RegionTable] = {}
        instrs = function.instructions()
        self._constants = {
            variable_of(each.operands[0]) for each in instrs if each.op is intrinsics.LOAD_CONSTANT
        }
        derefs = [each for each in instrs if each.op is ops.DEREF_VAR]
        # The variables that a pointer may lead into, and the number of each.
        self._pointed_into: dict[Variable, int] = {}
        self._initializers: dict[Variable, Initializer] = {}
        for variable in _variables(filter(_is_number, derefs)):
            self._point_into(variable)
        for variable in _variables(derefs):
            self._read_initializer(variable)
        used = dict.fromkeys([*_variables(derefs), *self._pointed_into])
        # A variable has no line of its own, so a refusal gives that of its first use.
        self._first_use = {variable_of(each): each for each in reversed(derefs)}
        bound = [Resource.of(each, self._layout) for each in used if each.mode in BOUND_MODES]
        self._bind(list(resources), bound)
        self._share([each for each in used if each.mode == Mode.Workgroup])
        self._pieces: dict[Value, tuple[MemoryRegion, int]] = {}
        for variable in used:
            if variable not in self._places and not self._split(variable, instrs):
                self._places[variable] = self._allocate(variable)

    def _point_into(self, variable: Variable) -> None:
        if variable not in self._pointed_into:
            if len(self._pointed_into) == _MOST_VARIABLES:
                raise UnsupportedError(f"pointers into more than {_MOST_VARIABLES:,} variables")
            self._pointed_into[variable] = (len(self._pointed_into) + 1) * _REGIONS_EACH
            self._read_initializer(variable)

    def _read_initializer(self, variable: Variable) -> None:
        is_global = variable.mode == Mode.CrossWorkgroup or variable in self._constants
        if is_global and variable.initializer is not None and variable not in self._initializers:
            initializer = Initializer(variable.initializer, self._layout)
            self._initializers[variable] = initializer
            for _, other, _ in initializer.pointers:
                self._point_into(other)

    # Arguments.

    def _bind(self, declared: list[Resource], used: list[Resource]) -> None:
        by_key: dict[BindingKey, list[Resource]] = {}
        for resource in declared + used:
            by_key.setdefault(resource.key, []).append(resource)
        order = sorted(by_key, key=lambda key: (key == PUSH_CONSTANTS, key))
        in_kernel = self._shader.is_kernel
        places = {key: self.arguments.add_binding(by_key[key], in_kernel) for key in order}
        for resource in used:
            place = places[resource.key]
            if isinstance(place, RegionTable) and not resource.shape:
                place = place.entry(zero(I64))
            self._places[resource.variable] = place

    def note_write(self, root: Value) -> None:
        """`root` is the first operand of an access."""
        variable = variable_of(root)
        if is_physical(root):
            self.arguments.written.add(None)
            return
        for each in self._pointed_into if variable is None else [variable]:
            if each.mode in BOUND_MODES:
                self.arguments.written.add(binding_of(each))

    # The kernel's own memory.

    def _refusal(self, what: str, variable: Variable) -> UnsupportedError:
        return cannot_run(what, self._first_use.get(variable))

    def _size(self, variable: Variable) -> int:
        return self._layout.size(variable.data_type)

    def _define(self, space: int, kind: str, size: int, contents: str) -> Ref:
        # PTX takes no dot in a name, and no kernel's begins with an underscore.
        name = "@" + self._code.new_label("_memory")
        definition = f"{kind} [{size} x i8] {contents}, align {BUFFER_ALIGNMENT}"
        self._code.declare(f"{name} = internal addrspace({space}) {definition}")
        return Ref(pointer_in(space), name)

    def _share(self, variables: list[Variable]) -> None:
        overlaid = [each for each in variables if is_overlaid(each)]
        apart = [[each] for each in variables if not is_overlaid(each)]
        for group in filter(None, [overlaid, *apart]):
            size = round_up(max(1, *map(self._size, group)), BUFFER_ALIGNMENT)
            self.shared_bytes += size
            start = self._define(SHARED, "global", size, "undef")
            for variable in group:
                self._places[variable] = MemoryRegion(start, constant(I64, self._size(variable)))
            if any(map(_is_initialized, group)):
                self.zeroed.append(MemoryRegion(start, constant(I64, size)))
        if self.shared_bytes > (most := self._target.max_shared):
            what = f"{self.shared_bytes:,} bytes of shared memory; {most:,} fit"
            raise self._refusal(what, max(variables, key=self._size))

    def _split(self, block: Variable, instrs: list[Instr]) -> bool:
        """Take apart a block that `lower-io` packed, since LLVM keeps small arrays in registers."""
        accesses = [each for each in instrs if _is_scratch_of(each, block)]
        spans = [(_span(each), each) for each in accesses]
        if not spans or not all(span for span, _ in spans):
            return False
        pieces: list[tuple[range, list[Instr]]] = []
        for span, access in sorted(spans, key=lambda pair: pair[0].start):
            sharing: list[Instr] = []
            if pieces and span.start < pieces[-1][0].stop:
                last, sharing = pieces.pop()
                span = range(last.start, max(last.stop, span.stop))
            sharing.append(access)
            pieces.append((span, sharing))
        for span, sharing in pieces:
            bits = span.start | BUFFER_ALIGNMENT
            region = self._on_stack(len(span), sharing[0])._replace(align=bits & -bits)
            self._pieces |= dict.fromkeys(sharing, (region, span.start))
        return True

    def _allocate(self, variable: Variable) -> MemoryRegion:
        size = self._size(variable)
        if variable.mode == Mode.CrossWorkgroup or variable in self._constants:
            return MemoryRegion(self._define_global(variable, size), constant(I64, size))
        if variable.mode not in (Mode.Function, Mode.Private) or _is_initialized(variable):
            what = f"the {name_of(Mode, variable.mode)} variable '{variable.name}'"
            raise self._refusal(what, variable)
        return self._on_stack(size, self._first_use.get(variable))

    def _on_stack(self, size: int, use: Value | None) -> MemoryRegion:
        self._stack_bytes += round_up(size, BUFFER_ALIGNMENT)
        if self._stack_bytes > (most := self._target.max_stack):
            raise cannot_run(f"more than {most:,} bytes of local variables", use)
        words = f"[{round_up(size, _WORD) // _WORD} x i32]"
        return MemoryRegion(self._code.on_stack(words, BUFFER_ALIGNMENT), constant(I64, size))

    def _define_global(self, variable: Variable, size: int) -> Ref:
        if size > _MAX_GLOBAL:
            raise self._refusal(f"the variable '{variable.name}', of {size:,} bytes", variable)
        data = bytearray(max(size, 1))
        if (initializer := self._initializers.get(variable)) is not None:
            data[: len(initializer.contents)] = initializer.contents
            for at, other, offset in initializer.pointers:
                address = (self._pointed_into[other] << REGION_SHIFT) + offset
                data[at : at + 8] = address.to_bytes(8, "little")
        contents = 'c"\\' + data.hex("\\") + '"' if any(data) else "zeroinitializer"
        if variable in self._constants:
            return self._define(self._target.constant_space, "constant", len(data), contents)
        return self._define(GLOBAL, "global", len(data), contents)

    # Finding regions.

    def address_of(self, variable: Variable) -> Ref:
        return constant(I64, self._pointed_into[variable] << REGION_SHIFT)

    def piece(self, access: Value) -> tuple[MemoryRegion, int] | None:
        """The part of a block of scratch memory that an access lies in, and where that begins."""
        return self._pieces.get(access)

    def region(self, variable: Variable, index: Ref) -> MemoryRegion:
        """`index` chooses among an array of descriptors. Past its end lies an empty region."""
        place = self._places[variable]
        return place.entry(index) if isinstance(place, RegionTable) else place

    def region_at(self, pointer: Ref) -> MemoryRegion:
        """That which a pointer leads into, or else an empty one."""
        code = self._code
        number = code.binary("lshr", pointer, REGION_SHIFT)
        ways: list[tuple[Ref, MemoryRegion]] = []
        for variable, first in self._pointed_into.items():
            index = code.binary("sub", number, first)
            count = _REGIONS_EACH if isinstance(self._places[variable], RegionTable) else 1
            ways.append((code.compare("ult", index, count), self.region(variable, index)))
        start, size = zero(pointer_in(GLOBAL)), zero(I64)
        is_mixed = any(region.start.type is not start.type for _, region in ways)
        space = pointer_in(GENERIC if is_mixed else GLOBAL)
        start = code.cast("addrspacecast", start, space)
        for is_there, region in ways:
            start = code.select(is_there, code.cast("addrspacecast", region.start, space), start)
            size = code.select(is_there, region.size, size)
        align = min([region.align for _, region in ways], default=BUFFER_ALIGNMENT)
        return MemoryRegion(start, size, align)


def is_physical(root: Value) -> bool:
    return pointer_type(root).mode == Mode.PhysicalStorageBuffer


def _variables(derefs: Iterable[Value]) -> list[Variable]:
    return list(dict.fromkeys(filter(None, map(variable_of, derefs))))


def _is_number(deref: Value) -> bool:
    """Whether a deref is a pointer, and does not merely name the memory of intrinsics."""
    return any(
        deref in user.operands[1:]
        or not (user.op in intrinsics.FORMS or user.op is ops.DEREF_ELEMENT)
        for user in deref.users()
    )


def _is_scratch_of(instr: Instr, block: Variable) -> bool:
    is_scratch = instr.op is intrinsics.LOAD_SCRATCH or instr.op is intrinsics.STORE_SCRATCH
    return is_scratch and variable_of(instr.operands[0]) is block


def _span(access: Instr) -> range:
    """The bytes that it may touch. Empty if they have no bound."""
    base = intrinsics.literal(access, "base")
    return range(base, base + intrinsics.literal(access, "range"))


def _is_initialized(variable: Variable) -> bool:
    return variable.initializer is not None and variable.initializer.op is not ops.UNDEF
