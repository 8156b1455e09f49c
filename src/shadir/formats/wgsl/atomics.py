"""Atomics and barriers. WGSL's atomics are all relaxed, and each of its barriers waits."""

from __future__ import annotations

from typing import Final

from shadir.formats.wgsl.context import Context, Printer
from shadir.formats.wgsl.memory import pointer, step_into
from shadir.formats.wgsl.names import Namespace
from shadir.formats.wgsl.refusal import NotExpressible
from shadir.formats.wgsl.shared_memory import BUILT_INS, has_built_in, is_shared, values_of
from shadir.formats.wgsl.syntax import Snippet, call
from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.derefs import Path, constant_index, pointer_type, variable_of
from shadir.ir.op import Op
from shadir.ir.values import Constant, Value

Semantics = spv.MemorySemantics

_BARRIERS: Final = {
    Semantics.WorkgroupMemory: "workgroupBarrier()",
    Semantics.UniformMemory: "storageBarrier()",
    Semantics.ImageMemory: "textureBarrier()",
}
# A helper invocation writes nothing, so its exchanges may fail for ever.
_MOST_TRIES_OF_A_FRAGMENT: Final = 1024


def _checked(atomic: Value) -> Value:
    deref = atomic.operands[0]
    variable, type = variable_of(deref), pointer_type(deref).pointee
    if pointer_type(deref).mode == spv.StorageClass.Image:
        raise NotExpressible("atomic operation on an image", atomic)
    if pointer_type(deref).plain:
        raise NotExpressible("buffer device address", atomic)
    if variable is None or not is_shared(variable) or not has_built_in(atomic.op, type):
        raise NotExpressible(f"{atomic.op.name} on this {type!r}", atomic)
    return deref


def _atomic(context: Context, atomic: Value) -> Snippet:
    place, values = pointer(context, _checked(atomic)), values_of(atomic)
    if atomic.op is ops.ATOMIC_INCREMENT or atomic.op is ops.ATOMIC_DECREMENT:
        values = [context.shader.constants.integer(atomic.type, 1)]
    return call(BUILT_INS[atomic.op], [place, *context.expressions(values)])


def _compare_exchange(context: Context, atomic: Value) -> Snippet:
    """A parameter cannot point to shared memory, so each place has a function of its indices."""
    path = Path(_checked(atomic))
    numbers = [constant_index(step) for step in path.steps]
    key = (path.variable, *numbers)
    if key not in context.helpers:
        name = context.names.claim("compare_exchange")
        context.helpers[key] = name, _strong_exchange(context, name, path)
    computed = [step for step, number in zip(path.steps, numbers, strict=True) if number is None]
    indices = [context.as_scalars(step.operands[1], types.U32) for step in computed]
    desired, expected = context.expressions(values_of(atomic))
    return call(context.helpers[key][0], [*indices, expected, desired])


def _strong_exchange(context: Context, name: str, path: Path) -> str:
    """WGSL's exchange is weak: it may fail although the values are equal, and is then repeated."""
    scope, params = Namespace(context.names), []
    place, type = (
        context.expression(path.root),
        context.types.name(pointer_type(path.deref).pointee),
    )
    for step in path.steps:
        index = scope.claim("index") if constant_index(step) is None else ""
        params += [f"{index}: u32"] if index else []
        place = step_into(context, place, step, Snippet(index))
    expected, desired, result, tries = map(scope.claim, ("expected", "desired", "result", "tries"))
    params += [f"{expected}: {type}", f"{desired}: {type}"]
    loop = "loop"
    if any(each.model == spv.ExecutionModel.Fragment for each in context.shader.entry_points):
        loop = f"for (var {tries} = 0; {tries} < {_MOST_TRIES_OF_A_FRAGMENT}; {tries}++)"
    return (
        f"fn {name}({', '.join(params)}) -> {type} {{\n"
        f"  {loop} {{\n"
        f"    let {result} = atomicCompareExchangeWeak(&{place.text}, {expected}, {desired});\n"
        f"    if {result}.old_value != {expected} {{\n"
        f"      return {result}.old_value;\n"
        f"    }}\n"
        f"    if {result}.exchanged {{\n"
        f"      break;\n"
        f"    }}\n"
        f"  }}\n"
        f"  return {expected};\n"
        f"}}"
    )


def _control_barrier(context: Context, barrier: Value) -> Snippet:
    scope, _, semantics = barrier.operands
    if not isinstance(scope, Constant) or scope.bits != spv.Scope.Workgroup:
        raise NotExpressible("barrier for less than a workgroup", barrier)
    if not isinstance(semantics, Constant):
        raise NotExpressible("barrier whose semantics are not constant", barrier)
    calls = [text for memory, text in _BARRIERS.items() if semantics.bits & memory]
    if semantics.bits & Semantics.ImageMemory:
        context.required.add("readonly_and_readwrite_storage_textures")
    return Snippet("\n".join(calls) or _BARRIERS[Semantics.WorkgroupMemory])


PRINTERS: Final[dict[Op, Printer]] = {
    **dict.fromkeys(BUILT_INS, _atomic),
    ops.ATOMIC_COMPARE_EXCHANGE: _compare_exchange,
    ops.CONTROL_BARRIER: _control_barrier,
}
