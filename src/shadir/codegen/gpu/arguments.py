"""The parameters of a kernel, as `abi` lays them out, and the code that reads their tables."""

from __future__ import annotations

from dataclasses import replace
from typing import Final, NamedTuple

from shadir.analysis.resources import PUSH_CONSTANTS, Resource
from shadir.codegen.gpu import abi
from shadir.codegen.gpu.abi import BUFFER_ALIGNMENT, KernelArgument
from shadir.codegen.gpu.target import ThreadTarget
from shadir.codegen.gpu.writer import GLOBAL, StackSlot, ThreadWriter, pointer_in, zero
from shadir.codegen.llvm.function import Ref, constant
from shadir.codegen.llvm.types import I32, I64, LLVMType
from shadir.errors import UnsupportedError
from shadir.grammar import spv
from shadir.ir.layouts import round_up

BindingKey = tuple[int, int]

# What every CUDA driver takes.
_MAX_BYTES: Final = 4096


class MemoryRegion(NamedTuple):
    """`align` divides the address of its start."""

    start: Ref
    size: Ref
    align: int = BUFFER_ALIGNMENT


class RegionTable:
    """Pairs of an address and a size in device memory: an array of descriptors, or the heap."""

    def __init__(self, code: ThreadWriter, start: Ref, length: Ref) -> None:
        self._code, self._start, self._length = code, start, length

    def _field(self, index: Ref, type: LLVMType, offset: int) -> Ref:
        code = self._code
        at = code.at(code.at(self._start, code.binary("mul", index, abi.ENTRY_BYTES)), offset)
        return code.read(type, f"load {type}, {{0}}, !invariant.load !{{{{}}}}", at)

    def _pair(self, index: Ref, type: LLVMType) -> list[Ref]:
        """Zeros, past the end."""
        return self._code.guarded(
            self._code.compare("ult", index, self._length),
            lambda: [self._field(index, type, 0), self._field(index, I64, I64.size)],
        )

    def entry(self, index: Ref) -> MemoryRegion:
        start, size = self._pair(self._code.resize(index, I64), pointer_in(GLOBAL))
        return MemoryRegion(start, size)

    def holds(self, address: Ref, size: int) -> Ref:
        """Whether some bytes lie within one entry. The table must be sorted by address."""
        code = self._code
        start, length = self._pair(self._last_up_to(address), I64)
        room = code.intrinsic("usub.sat", length, constant(I64, size - 1))
        return code.compare("ult", code.binary("sub", address, start), room)

    def _last_up_to(self, address: Ref) -> Ref:
        """A binary search, in which all threads take the same number of steps."""
        code = self._code
        first, count = StackSlot(code, I64), StackSlot(code, I64)
        header, after = code.new_label("search"), code.new_label("found")
        first.put(zero(I64))
        count.put(self._length)
        code.jump(header)
        code.start(header)
        with code.scope():
            low, left = first.get(), count.get()
            code.proceed_if(code.compare("ugt", left, 1), after)
            half = code.binary("lshr", left, 1)
            middle = code.binary("add", low, half)
            is_past = code.compare("uge", address, self._field(middle, I64, 0))
            first.put(code.select(is_past, middle, low))
            count.put(code.binary("sub", left, half))
            code.repeat_rolled(header)
        code.start(after)
        return first.get()


class ArgumentList:
    """`parameters` are the arguments in LLVM's words."""

    def __init__(self, code: ThreadWriter, target: ThreadTarget) -> None:
        self._code, self._target = code, target
        self._arguments: list[KernelArgument] = []
        self.parameters: list[str] = []
        self._heap: RegionTable | None = None
        # The bindings that the code may write. None is the heap.
        self.written: set[BindingKey | None] = set()

    @property
    def size(self) -> int:
        return self._arguments[-1].offset + self._arguments[-1].size if self._arguments else 0

    def described(self) -> tuple[KernelArgument, ...]:
        """Once all the code is written."""

        def is_written(each: KernelArgument) -> bool:
            key = None if each.kind == abi.HEAP_TABLE else (each.set, each.binding)
            return each.kind in abi.POINTER_KINDS and key in self.written

        return tuple(replace(each, written=is_written(each)) for each in self._arguments)

    def _add(self, kind: str, name: str, size: int, align: int, key: BindingKey | None) -> str:
        offset = round_up(self.size, align)
        if offset + size > _MAX_BYTES:
            raise UnsupportedError(f"arguments of more than {_MAX_BYTES:,} bytes")
        set, binding = key or (None, None)
        self._arguments.append(KernelArgument(kind, name, offset, size, align, set, binding))
        return f"%{kind}.{len(self.parameters)}"

    def _add_pair(
        self, kinds: tuple[str, str], name: str, key: BindingKey | None
    ) -> tuple[Ref, Ref]:
        pair = []
        for kind, type in zip(kinds, (pointer_in(GLOBAL), I64), strict=True):
            pair.append(Ref(type, self._add(kind, name, type.size, type.size, key)))
            promise = f" align {BUFFER_ALIGNMENT}" * (kind == abi.ADDRESS)
            self.parameters.append(f"{type}{promise} {pair[-1].name}")
        return pair[0], pair[1]

    def add_bytes(
        self, kind: str, name: str, size: int, align: int, key: BindingKey | None = None
    ) -> MemoryRegion:
        """Add an argument that is passed by value."""
        target, size = self._target, max(size, 1)
        start = Ref(pointer_in(target.argument_space), self._add(kind, name, size, align, key))
        passing = f"{target.argument_attribute}([{size} x i8]) align {align}"
        self.parameters.append(f"{start.type} {passing} {start.name}")
        return MemoryRegion(start, constant(I64, size), align)

    def add_binding(self, sharing: list[Resource], in_kernel: bool) -> MemoryRegion | RegionTable:
        """Add the arguments for the resources at one binding."""
        first = sharing[0]
        if first.key == PUSH_CONSTANTS:
            size = round_up(max(each.layout.size(each.type) for each in sharing), I32.size)
            return self.add_bytes(abi.PUSH, first.name, size, BUFFER_ALIGNMENT)
        if in_kernel and first.variable.mode == spv.StorageClass.Uniform:
            size, align = first.layout.size(first.type), first.layout.alignment(first.type)
            align = min(align, BUFFER_ALIGNMENT)
            return self.add_bytes(abi.VALUE, first.name, size, align, first.key)
        if any(each.shape for each in sharing):
            pair = self._add_pair((abi.TABLE, abi.COUNT), first.name, first.key)
            return RegionTable(self._code, *pair)
        return MemoryRegion(*self._add_pair((abi.ADDRESS, abi.SIZE), first.name, first.key))

    def heap(self) -> RegionTable:
        """The memory that physical pointers may reach. Its arguments are added at the first use."""
        if self._heap is None:
            pair = self._add_pair((abi.HEAP_TABLE, abi.HEAP_COUNT), "", None)
            self._heap = RegionTable(self._code, *pair)
        return self._heap
