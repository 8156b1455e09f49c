"""Lowering of OpenGL's atomic counters to storage buffers: NIR's `nir_lower_atomics_to_ssbo`.

    layout(binding = 1, offset = 8) uniform atomic_uint hits[2];   hits[i]  ->  counters[2 + i]

The counters of binding `n` become one buffer at `first_binding + n` of `set`, with the same bytes
as the counter buffer had. Barriers on counter memory become barriers on buffer memory. A buffer
cannot be an argument, so if any function takes a counter, calls are inlined first.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.stages import label
from shadir.errors import UnsupportedError, UsageError
from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.derefs import Path, pointer_type, uses_of
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.declarations import decoration_of, decorations_from
from shadir.ir.edit.memory import remove_dead_derefs, replace_variable
from shadir.ir.instructions import Instr
from shadir.ir.op import ATOMIC
from shadir.ir.shader import VERSION_1_3, Shader
from shadir.ir.types import U32, ArrayType, Member, PointerType, StructType, Type
from shadir.ir.values import Constant, Value, Variable
from shadir.passes.manager.registry import PASSES
from shadir.passes.opt.flow.inline_functions import inline_functions
from shadir.passes.stages.derefs import untraceable
from shadir.passes.stages.interface import (
    Mode,
    bind,
    drop_capabilities,
    free_binding,
    place_of,
    resource_kind,
    resources_of,
)

Semantics = spv.MemorySemantics

_AFTER_THE_OTHERS: Final = -1
_WORD_BYTES: Final = 4
_ORDERS: Final = (
    Semantics.Acquire
    | Semantics.Release
    | Semantics.AcquireRelease
    | Semantics.SequentiallyConsistent
)
# Which operands hold memory semantics. Those of every other atomic have them third.
_SEMANTICS_AT: Final = {
    ops.ATOMIC_COMPARE_EXCHANGE: (2, 3),
    ops.CONTROL_BARRIER: (2,),
    ops.MEMORY_BARRIER: (1,),
}


@PASSES.module_pass(
    "lower-atomics",
    "Turn atomic counters into words of storage buffers",
    options={"set": 0, "first_binding": _AFTER_THE_OTHERS},
)
def lower_atomics(shader: Shader, set: int, first_binding: int) -> bool:
    counters = [each for each in shader.variables if each.mode == Mode.AtomicCounter]
    if not counters and spv.Capability.AtomicStorage not in shader.capabilities:
        return False
    others = [each for each in resources_of(shader) if each.mode != Mode.AtomicCounter]
    if first_binding == _AFTER_THE_OTHERS:
        first_binding = free_binding(others, set)
    if any(_is_counter(param) for function in shader.functions for param in function.params):
        inline_functions(shader, "all")
    buffers: dict[int, Variable] = {}
    for counter in counters:
        binding = first_binding + (decoration_of(counter, "Binding") or 0)
        if binding not in buffers:
            buffers[binding] = _add_buffer(shader, set, binding)
        _move(counter, buffers[binding])
        replace_variable(shader, counter, [buffers[binding]])
    for instr in shader.instructions():
        _retarget_semantics(shader, instr)
    drop_capabilities(shader, spv.Capability.AtomicStorage, spv.Capability.AtomicStorageOps)
    shader.extensions = [e for e in shader.extensions if e != "SPV_KHR_shader_atomic_counter_ops"]
    return True


def _is_counter(value: Value) -> bool:
    return isinstance(value.type, PointerType) and value.type.mode == Mode.AtomicCounter


def _add_buffer(shader: Shader, set: int, binding: int) -> Variable:
    for other in resources_of(shader):
        if resource_kind(other) == "storage" and place_of(other) == (set, binding):
            raise UsageError(f"counters cannot go to binding {binding}: {label(other)} is there")
    words = Member(types.array(U32, 0, _WORD_BYTES), "counters", decorations_from(Offset=0))
    type, is_recent = StructType("Counters").define([words]), shader.version >= VERSION_1_3
    type.decorations = decorations_from(Block=is_recent, BufferBlock=not is_recent)
    mode = Mode.StorageBuffer if is_recent else Mode.Uniform
    buffer = shader.add_variable(type, mode, f"counters{binding}")
    buffer.decorations = decorations_from(Coherent=True)
    bind(buffer, set, binding)
    return buffer


def _move(counter: Variable, buffer: Variable) -> None:
    first = (decoration_of(counter, "Offset") or 0) // _WORD_BYTES
    users = [user for _, user in uses_of(counter)]
    if not all(user.op.traits & ATOMIC for user in users):
        raise untraceable(counter)
    for atomic in users:
        builder = Builder.replacing(atomic)
        index = _word_index(builder, counter, first, Path(atomic.operands[0]).steps)
        atomic.set_operand(0, builder.element(builder.member(buffer, 0), index))
    remove_dead_derefs(counter)


def _word_index(builder: Builder, counter: Variable, first: int, steps: list[Value]) -> Value:
    terms = []
    for step in steps:
        index, stride = step.operands[1], _words(counter, pointer_type(step).pointee)
        if isinstance(index, Constant):
            first += index.signed * stride
            continue
        if index.type.width != U32.width:
            index = builder.s2s(index, type=types.I32)
        if stride > 1:
            index = builder.emit(ops.IMUL, U32, [index, builder.constants.integer(U32, stride)])
        terms.append(index)
    total: Value = builder.constants.integer(U32, first)
    for term in terms:
        total = builder.emit(ops.IADD, U32, [term, total])
    return total


def _words(counter: Variable, type: Type) -> int:
    if not isinstance(type, ArrayType):
        return 1
    if not type.length:
        raise UnsupportedError(f"an inner array of {label(counter)} has no fixed length")
    return type.length * _words(counter, type.element)


def _retarget_semantics(shader: Shader, instr: Instr) -> None:
    for at in _SEMANTICS_AT.get(instr.op, (2,) if instr.op.traits & ATOMIC else ()):
        mask = instr.operands[at]
        if isinstance(mask, Constant) and mask.bits & Semantics.AtomicCounterMemory:
            bits = mask.bits ^ Semantics.AtomicCounterMemory
            # Vulkan lets only an access that orders name a kind of memory.
            bits |= Semantics.UniformMemory if bits & _ORDERS else 0
            instr.set_operand(at, shader.constants.scalar(mask.type, bits))
