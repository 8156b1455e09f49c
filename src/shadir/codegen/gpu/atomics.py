"""Atomics, fences and barriers, with the scopes and the semantics of SPIR-V.

An atomic is always relaxed, with a fence before it if it releases and one after it if it acquires.
Those mean the same on every target. A scope or semantics that is not constant is the strongest.
"""

from __future__ import annotations

from typing import Final

from shadir.codegen.gpu.memory import locate
from shadir.codegen.gpu.values import ThreadEmitter
from shadir.codegen.gpu.writer import SHARED, pointer_in
from shadir.codegen.llvm.combining import ATOMIC_UPDATES, RMW_NAMES, atomic_operands
from shadir.codegen.llvm.function import Ref
from shadir.codegen.llvm.types import LLVMType, scalar_type
from shadir.errors import UnsupportedError
from shadir.grammar import spv
from shadir.ir import intrinsics, ops
from shadir.ir.instructions import Instr
from shadir.ir.values import Constant, Value

Scope = spv.Scope
Semantics = spv.MemorySemantics

_BOTH_WAYS: Final = Semantics.AcquireRelease | Semantics.SequentiallyConsistent
_ACQUIRES: Final = Semantics.Acquire | _BOTH_WAYS
_RELEASES: Final = Semantics.Release | _BOTH_WAYS
_GLOBAL_MEMORY: Final = (
    Semantics.UniformMemory
    | Semantics.CrossWorkgroupMemory
    | Semantics.AtomicCounterMemory
    | Semantics.ImageMemory
)
_WITHIN_WORKGROUP: Final = (Scope.Invocation, Scope.Subgroup, Scope.Workgroup)


def _scope(value: Value) -> int:
    return value.bits if isinstance(value, Constant) else Scope.CrossDevice


def _semantics(value: Value) -> int:
    return value.bits if isinstance(value, Constant) else _BOTH_WAYS | _GLOBAL_MEMORY


def is_subgroup_barrier(instr: Instr) -> bool:
    return instr.op is ops.CONTROL_BARRIER and _scope(instr.operands[0]) == Scope.Subgroup


def _fence(v: ThreadEmitter, scope: int, semantics: int, order: str) -> None:
    shared_only = semantics & (Semantics.WorkgroupMemory | _GLOBAL_MEMORY) == (
        Semantics.WorkgroupMemory
    )
    if shared_only and scope not in _WITHIN_WORKGROUP:
        scope = Scope.Workgroup
    if scope != Scope.Invocation:
        order = "seq_cst" if semantics & Semantics.SequentiallyConsistent else order
        v.target.fence(v.code, scope, order, shared_only)


def atomic(v: ThreadEmitter, instr: Instr) -> list[Ref]:
    op, data = intrinsics.ATOMICS[intrinsics.literal(instr, "op")], intrinsics.data_type(instr)
    if data.components > 1:
        raise UnsupportedError("atomics on vectors")
    type, scope = scalar_type(data), _scope(instr.operands[2])
    semantics = _semantics(instr.operands[3])
    pointer, valid, align = locate(v, instr, type.size, type.size)
    if align < type.size:
        raise UnsupportedError("atomics on memory that is not aligned")
    if v.function.shader.is_kernel and pointer.type is not pointer_in(SHARED):
        # llvm-spirv gives the atomics of OpenCL 1.2 the scope of a workgroup, also in buffers.
        scope = Scope.Device if scope in _WITHIN_WORKGROUP else scope
    if op is not ops.ATOMIC_LOAD:
        v.storage.note_write(instr.operands[0])
    operands = atomic_operands(v.code, instr, v.one)
    name = "store" if op is ops.ATOMIC_STORE else ATOMIC_UPDATES[op]

    def update() -> list[Ref]:
        if semantics & _RELEASES:
            _fence(v, scope, semantics, "release")
        found = _update(v, name, type, scope, pointer, *operands)
        if semantics & _ACQUIRES:
            _fence(v, scope, semantics, "acquire")
        return found

    return v.code.guarded(valid, update)


def _update(v: ThreadEmitter, name: str, type: LLVMType, scope: int, *given: Ref) -> list[Ref]:
    code, align = v.code, f", align {type.size}"
    ordering = v.target.sync_scope(scope) + " monotonic"
    if name == "load":
        return [code.do(f"load atomic {type}, {{0}}{ordering}{align}", *given, type=type)]
    if name == "store":
        code.do(f"store atomic {{1}}, {{0}}{ordering}{align}", *given)
        return []
    if name == "cmpxchg":
        pair = LLVMType(f"{{ {type}, i1 }}", "", type.bits, None, 0)
        both = code.do(f"cmpxchg {{0}}, {{2}}, {{1}}{ordering} monotonic", *given, type=pair)
        return [code.read(type, "extractvalue {0}, 0", both)]
    template = f"atomicrmw {RMW_NAMES.get(name, name)} {{0}}, {{1}}{ordering}"
    template += v.target.device_atomic_metadata * (scope in v.target.scopes)
    return [code.do(template, *given, type=type)]


def memory_barrier(v: ThreadEmitter, instr: Instr) -> list[Ref]:
    if semantics := _semantics(instr.operands[1]):
        _fence(v, _scope(instr.operands[0]), semantics, "acq_rel")
    return []


def control_barrier(v: ThreadEmitter, instr: Instr) -> list[Ref]:
    """A target's barrier orders memory among those that it holds. A wider scope takes fences."""
    scope, semantics = _scope(instr.operands[1]), _semantics(instr.operands[2])
    in_subgroup = is_subgroup_barrier(instr)
    is_wider = scope not in _WITHIN_WORKGROUP or (in_subgroup and scope == Scope.Workgroup)

    def wait() -> list[Ref]:
        if is_wider and semantics:
            _fence(v, scope, semantics, "release")
        if in_subgroup:
            v.target.subgroup_barrier(v.code)
        else:
            shared_only = not semantics & _GLOBAL_MEMORY and not v.has_global_fences
            v.target.workgroup_barrier(v.code, shared_only)
        if is_wider and semantics:
            _fence(v, scope, semantics, "acquire")
        return []

    # In lockstep the inactive lanes come along, since a GPU would wait for their threads.
    return v.code.guarded(v.any(v.active), wait)


def is_global_fence(instr: Instr) -> bool:
    return instr.op is ops.MEMORY_BARRIER and bool(_semantics(instr.operands[1]) & _GLOBAL_MEMORY)
