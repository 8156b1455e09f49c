"""Folds memory barriers into control barriers, the only kind that WGSL has. Tint refuses them.

A memory barrier, or fence, orders nothing unless a control barrier or an atomic completes it. One
that stands beside a control barrier gives it the kinds of memory that it names. In a shader with no
atomics, any other gives them to every control barrier. Kinds that nothing writes are left out.

WGSL's atomics are relaxed and its barriers reach one workgroup. So a shader is refused if it could
be handing data over by a fence and an atomic, or from one workgroup to another.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis import alias
from shadir.formats.wgsl.refusal import NotExpressible
from shadir.formats.wgsl.shared_memory import is_written, shared_variables
from shadir.grammar import spv
from shadir.ir import flags, ops
from shadir.ir.derefs import uses_of
from shadir.ir.instructions import Instr
from shadir.ir.op import ATOMIC, Op
from shadir.ir.shader import Shader
from shadir.ir.types import U32
from shadir.ir.values import Constant, Value, Variable
from shadir.passes.manager.registry import PASSES

Semantics = spv.MemorySemantics

_ORDERS: Final = (
    Semantics.Acquire
    | Semantics.Release
    | Semantics.AcquireRelease
    | Semantics.SequentiallyConsistent
)
_MEMORY: Final = Semantics.WorkgroupMemory | Semantics.UniformMemory | Semantics.ImageMemory
_WIDE_SCOPES: Final = (spv.Scope.CrossDevice, spv.Scope.Device, spv.Scope.QueueFamily)


@PASSES.module_pass(
    "merge-barriers", "Fold memory barriers into control barriers, as WGSL needs", settles=True
)
def merge_barriers(shader: Shader) -> bool:
    variables = shared_variables(shader)
    fences, barriers = _all(shader, ops.MEMORY_BARRIER), _all(shader, ops.CONTROL_BARRIER)
    atomics = {v: [user for _, user in uses_of(v) if user.op.traits & ATOMIC] for v in variables}
    if not fences and not barriers and not any(atomics.values()):
        return False
    written = Semantics.ImageMemory if _all(shader, ops.IMAGE_WRITE) else 0
    for variable in filter(is_written, variables):
        written |= _memory_of(variable)
    _refuse_handovers(atomics, fences + barriers)
    kinds = {each: _ordered_by(each) for each in barriers}
    everywhere = 0
    for fence in fences:
        beside = _barrier_beside(fence)
        if beside is not None:
            kinds[beside] |= _ordered_by(fence)
        elif _ordered_by(fence) & written and any(atomics.values()):
            raise NotExpressible("memory barrier that orders atomics without waiting", fence)
        else:
            everywhere |= _ordered_by(fence)
    for fence in fences:
        fence.remove()
    changed = bool(fences)
    for barrier, memory in kinds.items():
        memory = (memory | everywhere) & written
        if memory != _ordered_by(barrier):
            number = shader.constants.scalar
            semantics = number(U32, memory and memory | Semantics.AcquireRelease)
            barrier.set_operands([barrier.operands[0], number(U32, spv.Scope.Workgroup), semantics])
            changed = True
    return changed


def _all(shader: Shader, op: Op) -> list[Instr]:
    return [each for function in shader.functions for each in function.instructions_of(op)]


def _memory_of(variable: Variable) -> int:
    is_workgroup = variable.mode == spv.StorageClass.Workgroup
    return Semantics.WorkgroupMemory if is_workgroup else Semantics.UniformMemory


def _ordered_by(instr: Value) -> int:
    """The kinds of memory that a barrier or an atomic orders."""
    semantics = instr.operands[2 if instr.op.traits & ATOMIC else -1]
    if not isinstance(semantics, Constant):
        return _MEMORY
    is_ordering = semantics.bits & _ORDERS or not instr.op.traits & ATOMIC
    return semantics.bits & _MEMORY if is_ordering else 0


def _barrier_beside(fence: Instr) -> Instr | None:
    for forwards in (True, False):
        instr: Instr | None = fence
        while instr is not None and (instr.op is ops.MEMORY_BARRIER or instr.op.pure):
            instr = instr.next if forwards else instr.prev
        if instr is not None and instr.op is ops.CONTROL_BARRIER:
            return instr
    return None


def _refuse_handovers(atomics: dict[Variable, list[Instr]], barriers: list[Instr]) -> None:
    if not any(atomics.values()):
        return
    messages = [each for each in atomics if _carries_data(each)]
    for atomic in [each for found in atomics.values() for each in found]:
        if any(_ordered_by(atomic) & _memory_of(each) for each in messages):
            raise NotExpressible("atomic operation that orders other memory", atomic)
    in_buffers = [each for each in atomics if _memory_of(each) == Semantics.UniformMemory]
    if not any(atomics[each] for each in in_buffers):
        return
    if any(_is_coherent(each) for each in messages if each in in_buffers):
        for barrier in barriers:
            scope = barrier.operands[-2]
            is_wide = not isinstance(scope, Constant) or scope.bits in _WIDE_SCOPES
            if is_wide and _ordered_by(barrier) & Semantics.UniformMemory:
                raise NotExpressible("memory barrier between workgroups", barrier)


def _carries_data(variable: Variable) -> bool:
    """Whether plain accesses both write and read it."""
    used = {user.op for _, user in uses_of(variable)}
    return ops.COPY in used or (ops.LOAD in used and ops.STORE in used)


def _is_coherent(variable: Variable) -> bool:
    accesses = [(at, user) for at, user in uses_of(variable) if not user.op.traits & ATOMIC]
    return any(user.flags & flags.PINNED or alias.qualifiers(at) for at, user in accesses)
