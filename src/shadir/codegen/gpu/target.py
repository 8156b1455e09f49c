"""What a target supplies: address spaces, ids, barriers, scopes, lane exchanges and fast math."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar

from shadir.codegen.gpu.abi import KernelABI
from shadir.codegen.gpu.writer import GENERIC, GLOBAL, ThreadWriter
from shadir.codegen.llvm.function import Ref
from shadir.codegen.llvm.types import I32


class ThreadTarget(ABC):
    """The operations on a subgroup are always reached by all of its 32 threads together."""

    stack_space: ClassVar[int] = GENERIC
    constant_space: ClassVar[int] = GLOBAL
    # How a parameter that is a block of bytes is passed: its address space, and its attribute.
    argument_space: ClassVar[int] = GENERIC
    argument_attribute: ClassVar[str] = "byval"
    # LLVM's name for each SPIR-V scope. One that is missing is the whole system.
    scopes: ClassVar[Mapping[int, str]] = {}
    # What follows an `atomicrmw` whose scope is not the whole system, as a template.
    device_atomic_metadata: ClassVar[str] = ""
    has_half_fma: ClassVar[bool] = True
    # In bytes, for a workgroup and for a thread.
    max_shared: ClassVar[int]
    max_stack: ClassVar[int]

    def __init__(self, name: str) -> None:
        self.name = name

    @abstractmethod
    def signature(self, abi: KernelABI, parameters: list[str]) -> str:
        """What stands between `define` and the body."""

    def begin(self, code: ThreadWriter) -> None:  # noqa: B027
        """Write what comes before the shader."""

    def end(self, code: ThreadWriter) -> None:
        code.do("ret void")

    def poll(self, code: ThreadWriter) -> None:  # noqa: B027
        """Write what begins each iteration of a loop."""

    @abstractmethod
    def thread_id(self, code: ThreadWriter) -> Ref: ...

    @abstractmethod
    def group_id(self, code: ThreadWriter, axis: int) -> Ref: ...

    def sync_scope(self, scope: int) -> str:
        return f' syncscope("{self.scopes[scope]}")' if scope in self.scopes else ""

    def fence(self, code: ThreadWriter, scope: int, order: str, shared_only: bool) -> None:
        code.do(f"fence{self.sync_scope(scope)} {order}")

    @abstractmethod
    def workgroup_barrier(self, code: ThreadWriter, shared_only: bool) -> None:
        """Wait for the workgroup, and order memory within it: all, or at least what is shared."""

    @abstractmethod
    def subgroup_barrier(self, code: ThreadWriter) -> None:
        """Wait for the subgroup, and order memory within it."""

    @abstractmethod
    def ballot(self, code: ThreadWriter, vote: Ref) -> Ref:
        """A word with the vote of each lane."""

    @abstractmethod
    def shuffle(self, code: ThreadWriter, word: Ref, source: Ref) -> Ref:
        """The word of the lane `source`, which is below 32."""

    def broadcast(self, code: ThreadWriter, word: Ref, source: Ref) -> Ref:
        """A shuffle in which all lanes have the same source."""
        return self.shuffle(code, word, source)

    def butterfly(self, code: ThreadWriter, word: Ref, lane: Ref, distance: int) -> Ref:
        """The word of the lane `lane ^ distance`."""
        return self.shuffle(code, word, code.binary("xor", lane, distance))

    @abstractmethod
    def approximate(self, code: ThreadWriter, name: str, *operands: Ref) -> Ref:
        """fdiv, sqrt, rsqrt, exp2, log2, sin or cos of 32-bit floats, as precise as Vulkan asks."""


def pure_call(code: ThreadWriter, name: str, *operands: Ref) -> Ref:
    """Of an intrinsic that gives what it takes, or else reads a register of 32 bits."""
    type = operands[0].type if operands else I32
    return code.read(type, code.callee(type, name, operands), *operands)
