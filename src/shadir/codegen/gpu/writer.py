"""What the LLVM writer needs besides for a thread: address spaces, stack slots and guards."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Final

from shadir.codegen.llvm.function import Ref, constant
from shadir.codegen.llvm.operations import OperationWriter
from shadir.codegen.llvm.types import I32, I64, POINTER, LLVMType

# The address spaces on whose numbers the vendors agree.
GENERIC: Final = 0
GLOBAL: Final = 1
SHARED: Final = 3

# Lower numbers are those of other metadata.
_FIRST_LOOP_NODE: Final = 100


@cache
def pointer_in(space: int) -> LLVMType:
    return LLVMType(f"ptr addrspace({space})", f"p{space}", 64, None, 0) if space else POINTER


class ThreadWriter(OperationWriter):
    def __init__(self, stack_space: int) -> None:
        super().__init__()
        self._stack_space = stack_space
        self._rolled_loops = 0

    def on_stack(self, type: object, align: int) -> Ref:
        ref = self.allocate(I32)
        ref.type = pointer_in(self._stack_space)
        ref.template = f"alloca {type}, align {align}, addrspace({self._stack_space})"
        return ref

    def call(self, type: LLVMType, name: str, *operands: Ref) -> Ref:
        """A call that stays in its place."""
        return self.do(self.callee(type, name, operands), *operands, type=type)

    def at(self, pointer: Ref, offset: Ref | int) -> Ref:
        """Advance a pointer of any address space by an unsigned number of bytes."""
        offset = constant(I64, offset) if isinstance(offset, int) else offset
        if offset.number == 0:
            return pointer
        # Where pointers have 32 bits, LLVM drops the extension.
        offset = self.resize(offset, I64)
        return self.pure(pointer.type, "getelementptr i8, {0}, {1}", pointer, offset)

    def repeat_rolled(self, header: str) -> None:
        """The back edge of a loop that must not be unrolled."""
        self._rolled_loops += 1
        node = f"!{_FIRST_LOOP_NODE + self._rolled_loops}"
        self.declare(f'{node} = distinct !{{{node}, !{{!"llvm.loop.unroll.disable"}}}}')
        self.do(f"br label %{header}, !llvm.loop {node}")

    def guarded(self, condition: Ref, body: Callable[[], list[Ref]]) -> list[Ref]:
        """What `body` gives where the condition holds. Elsewhere it does not run, and gives 0."""
        if condition.number == 1:
            return body()
        before, after = self.block, self.new_label("guarded")
        self.proceed_if(condition, after)
        with self.scope():
            results = body()
        last = self.block
        self.jump(after)
        self.start(after)
        return [self.phi([(each, last), (zero(each.type), before)]) for each in results]


def zero(type: LLVMType) -> Ref:
    return constant(type, 0)


class StackSlot:
    """A variable of one scalar, which LLVM's SROA turns into phis."""

    def __init__(self, code: ThreadWriter, type: LLVMType) -> None:
        self._code, self.type = code, type
        self._pointer = code.on_stack(type, type.size)

    def get(self) -> Ref:
        return self._code.read(self.type, f"load {self.type}, {{0}}", self._pointer)

    def put(self, value: Ref) -> None:
        self._code.do("store {0}, {1}", value, self._pointer)
