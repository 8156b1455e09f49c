"""What a barrier, an atomic or a coherent access promises, and when one can stand for another.

The sources are "Memory Semantics" and "Scope" in SPIR-V, and Vulkan's memory model. The optimiser
has its own answers; these belong to the code that judges it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, NamedTuple

from shadir.grammar import name_of, spv
from shadir.ir import decorations, ops
from shadir.ir.derefs import is_decorated
from shadir.ir.shader import Shader
from shadir.ir.values import HOLE, Value

Mode, Scope, Semantics = spv.StorageClass, spv.Scope, spv.MemorySemantics

# Each scope and the next larger one. A shader call is neither inside a workgroup nor around one.
_ENCLOSING: Final = {
    Scope.Subgroup: Scope.Workgroup,
    Scope.Workgroup: Scope.QueueFamily,
    Scope.ShaderCallKHR: Scope.QueueFamily,
    Scope.QueueFamily: Scope.Device,
    Scope.Device: Scope.CrossDevice,
}
_BOTH_WAYS: Final = Semantics.Acquire | Semantics.Release
_ORDERS: Final = _BOTH_WAYS | Semantics.AcquireRelease | Semantics.SequentiallyConsistent
_OUTSIDE_WORKGROUP: Final = (
    Semantics.UniformMemory
    | Semantics.CrossWorkgroupMemory
    | Semantics.AtomicCounterMemory
    | Semantics.ImageMemory
    | Semantics.OutputMemory
)
_PLAIN_ACCESSES: Final = (ops.LOAD, ops.STORE, ops.COPY)
_SEMANTICS_BITS: Final = [1 << bit for bit in range(16)]


def includes(outer: int, inner: int) -> bool:
    """Whether a scope holds all the invocations of another."""
    while inner != outer and inner in _ENCLOSING:
        inner = _ENCLOSING[inner]
    return inner == outer or inner == Scope.Invocation


class Ordering(NamedTuple):
    """The promise of a barrier or an atomic, in a normal form. Make one with `ordering`."""

    execution: int  # The invocations that wait for each other.
    memory: int
    semantics: int

    def covers(self, other: Ordering) -> bool:
        """Whether it is at least as strong."""
        return (
            includes(self.execution, other.execution)
            and includes(self.memory, other.memory)
            and not other.semantics & ~self.semantics
        )

    @property
    def orders_memory(self) -> bool:
        return bool(self.semantics & _BOTH_WAYS)

    def __str__(self) -> str:
        bits = [name_of(Semantics, bit) for bit in _SEMANTICS_BITS if self.semantics & bit]
        text = f"{name_of(Scope, self.memory)} scope, {'|'.join(bits) or 'relaxed'}"
        if self.execution == Scope.Invocation:
            return text
        return f"waits for the {name_of(Scope, self.execution)}; {text}"


NO_ORDERING: Final = Ordering(Scope.Invocation, Scope.Invocation, 0)


def ordering(
    shader: Shader, execution: int, memory: int, semantics: int, mode: int | None = None
) -> Ordering:
    """From an instruction's operands. `mode` is the storage class of an atomic's pointer."""
    if semantics & (Semantics.AcquireRelease | Semantics.SequentiallyConsistent):
        semantics = semantics & ~Semantics.AcquireRelease | _BOTH_WAYS
    if not shader.is_kernel:
        semantics &= ~(Semantics.SequentiallyConsistent | Semantics.SubgroupMemory)
    if not semantics & _ORDERS:
        semantics &= Semantics.Volatile
        if mode is None:
            return Ordering(execution, Scope.Invocation, 0)
    is_local = mode in (None, Mode.Workgroup) and not semantics & _OUTSIDE_WORKGROUP
    return Ordering(execution, _effective_scope(shader, memory, is_local), semantics)


def _effective_scope(shader: Shader, scope: int, is_local: bool) -> int:
    """No scope reaches further than the memory does. GLSL's device is Vulkan's queue family."""
    if is_local and includes(scope, Scope.Workgroup):
        return Scope.Workgroup
    is_glsl = shader.memory_model == spv.MemoryModel.GLSL450
    return Scope.QueueFamily if is_glsl and scope == Scope.Device else scope


class Visibility(NamedTuple):
    """The promise of a load or a store that is not atomic."""

    non_private: bool = False  # Barriers order it.
    scope: int = Scope.Invocation  # Those whose writes it sees, or who see its write.
    volatile: bool = False

    @property
    def is_coherent(self) -> bool:
        return self.scope != Scope.Invocation

    def covers(self, other: Visibility) -> bool:
        return (
            self.non_private >= other.non_private
            and self.volatile >= other.volatile
            and includes(self.scope, other.scope)
        )


PRIVATE: Final = Visibility()

# The value of a constant operand.
Evaluate = Callable[[Value], int]


def pointer_visibility(instr: Value, pointer: Value, evaluate: Evaluate) -> Visibility:
    """Of a load, a store or one side of a copy, by decorations and memory operands."""
    access = spv.MemoryAccess
    mask, scope = _memory_operands(instr, pointer)
    volatile = bool(mask & access.Volatile) or _is_qualified(pointer, spv.Decoration.Volatile)
    if _is_qualified(pointer, spv.Decoration.Coherent):
        return Visibility(True, Scope.QueueFamily, volatile)
    reach = Scope.Invocation if scope is None else evaluate(scope)
    return Visibility(bool(mask & access.NonPrivatePointer), reach, volatile)


def _is_qualified(pointer: Value, kind: int) -> bool:
    return decorations.has(pointer.decorations, kind) or is_decorated(pointer, kind)


def _memory_operands(instr: Value, pointer: Value) -> tuple[int, Value | None]:
    """A mask and its scope. A copy may have two: its target's, and then its source's."""
    access, found = spv.MemoryAccess, []
    words = iter(instr.literals if instr.op in _PLAIN_ACCESSES else ())
    ids = iter(instr.operands[len(instr.operands) - instr.literals.count(HOLE) :])
    for mask in words:
        if mask & access.Aligned:
            next(words)
        scopes = []
        for bit in (access.MakePointerAvailable, access.MakePointerVisible):
            if mask & bit:
                next(words)
                scopes.append(next(ids))
        found.append((mask, scopes[0] if scopes else None))
        if mask & (access.AliasScopeINTELMask | access.NoAliasINTELMask):
            break
    return found[0 if pointer is instr.operands[0] else -1] if found else (0, None)


def texel_visibility(instr: Value, image: Value, evaluate: Evaluate) -> Visibility:
    """Of a read or a write of a storage image, by its variable and its image operands."""
    mask = instr.literals[0] if instr.literals else 0
    volatile = bool(mask & spv.ImageOperands.VolatileTexel)
    volatile = volatile or decorations.has(image.decorations, spv.Decoration.Volatile)
    if decorations.has(image.decorations, spv.Decoration.Coherent):
        return Visibility(True, Scope.QueueFamily, volatile)
    is_scoped = mask & (spv.ImageOperands.MakeTexelAvailable | spv.ImageOperands.MakeTexelVisible)
    reach = evaluate(instr.operands[-1]) if is_scoped else Scope.Invocation
    return Visibility(bool(mask & spv.ImageOperands.NonPrivateTexel), reach, volatile)
