"""Memory: derefs, and the loads, stores and copies that use them.

Every variable is given a value before any of this reads it, every index is in range, and each
invocation keeps to its own record of a buffer, so nothing is undefined and nothing races.
"""

from __future__ import annotations

from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.derefs import pointer_type, variable_of
from shadir.ir.types import BOOL, U32, PointerType, Type
from shadir.ir.values import Value, Variable
from shadir.verify.programs import integers
from shadir.verify.programs.scope import FunctionScope

_ATOMICS = (ops.ATOMIC_IADD, ops.ATOMIC_EXCHANGE, ops.ATOMIC_UMAX, ops.ATOMIC_XOR)


def load(scope: FunctionScope, type: Type) -> Value | None:
    source = pick_deref(scope, type, writing=False)
    return None if source is None else _with_type(scope, scope.build.load(source), type)


def store(scope: FunctionScope) -> None:
    type = scope.rng.pick(scope.pool.plain)
    target = pick_deref(scope, type, writing=True)
    if target is None:
        return
    if type.components > 1 and scope.rng.chance(25):
        for index in range(scope.rng.below(2), type.length):
            scope.build.store(scope.build.child(target, index), scope.value(type.scalar))
    else:
        stored = scope.value(type)
        scope.build.store(target, _with_type(scope, stored, pointer_type(target).pointee))


def update(scope: FunctionScope) -> None:
    """`x += y`."""
    type, build = scope.rng.pick(scope.pool.integers), scope.build
    target = pick_deref(scope, type, writing=True)
    if target is not None:
        old = scope.keep(build.load(target))
        build.store(target, scope.keep(build.alu(ops.IADD, old, scope.value(type))))


def copy(scope: FunctionScope) -> None:
    build, rng = scope.build, scope.rng
    type = rng.pick(scope.pool.composites)
    target, source = pick_deref(scope, type, writing=True), pick_deref(scope, type, writing=False)
    if target is None or source is None:
        return
    if rng.chance(20):
        for index in range(type.length):
            _move(scope, build.child(target, index), build.child(source, index))
        return
    while type.kind & types.AGGREGATE_KINDS and rng.chance(40):
        index = rng.below(type.length)
        if type.kind == types.STRUCT_KIND:
            target, source = build.member(target, index), build.member(source, index)
        else:
            target, source = build.wildcard(target), build.wildcard(source)
        type = type.element_type(index)
    build.copy(target, source)


def _move(scope: FunctionScope, target: Value, source: Value) -> None:
    loaded = scope.build.load(source)
    scope.build.store(target, _with_type(scope, loaded, pointer_type(target).pointee))


def atomic(scope: FunctionScope) -> None:
    target = scope.rng.pick(scope.program.writable_buffers)
    word = scope.build.member(record(scope, target), 0)
    word = scope.build.element(word, integers.below(scope, pointer_type(word).pointee.length))
    operands = [word, scope.number(U32, spv.Scope.Device), scope.number(U32, 0), scope.value(U32)]
    scope.keep(scope.build.emit(scope.rng.pick(_ATOMICS), U32, operands))


def declare(scope: FunctionScope, type: Type) -> Value:
    """A new local, with an initialiser or a first store. Only a store runs in each iteration."""
    variable = scope.function.add_local(type)
    if scope.rng.chance(30):
        variable.initializer = scope.constant(type)
        return variable
    source = pick_deref(scope, type, writing=False) if scope.rng.chance(35) else None
    if source is not None:
        scope.build.copy(variable, source)
    else:
        scope.build.store(scope.build.deref(variable), scope.value(type))
    return variable


def pick_deref(scope: FunctionScope, type: Type, *, writing: bool) -> Value | None:
    """A deref of this type, with or without an explicit layout."""
    rng, program = scope.rng, scope.program
    if rng.chance(25):
        # Reusing a deref exercises store forwarding and dead store elimination.
        earlier = [each for each in scope.visible if _is_deref_of(scope, each, type, writing)]
        if earlier:
            return rng.pick(earlier)
    roots = [root for root in scope.roots if type in program.parts_of(pointer_type(root).pointee)]
    in_buffers = type in program.parts_of(program.record)
    if in_buffers and (not roots or rng.chance(35)):
        found = record(scope, rng.pick(program.writable_buffers if writing else program.buffers))
    elif roots:
        root = rng.pick(roots)
        found = scope.build.deref(root) if isinstance(root, Variable) else root
    else:
        return None
    for index in rng.pick(program.parts_of(pointer_type(found).pointee)[type]):
        whole = pointer_type(found).pointee
        if whole.kind == types.STRUCT_KIND or not rng.chance(program.dynamic_percent):
            found = scope.build.child(found, index)
        else:
            found = scope.build.element(found, integers.below(scope, whole.length))
    return scope.keep(found)


def _is_deref_of(scope: FunctionScope, value: Value, type: Type, writing: bool) -> bool:
    pointer = value.type
    if not isinstance(pointer, PointerType) or pointer.pointee is not type:
        return False
    return not writing or variable_of(value) is not scope.program.inputs


def record(scope: FunctionScope, buffer: Value) -> Value:
    """This invocation's part of a buffer."""
    return scope.build.element(scope.build.member(buffer, 0), scope.lane)


def _with_type(scope: FunctionScope, value: Value, type: Type) -> Value:
    return value if value.type is type else scope.build.emit(ops.RELAYOUT, type, [value])


def observe_unused(scope: FunctionScope, values: list[Value]) -> None:
    for value in values:
        unused = value.tracked and not value.use_count
        if unused and not isinstance(value.type, PointerType) and scope.rng.chance(85):
            observe(scope, value)


def observe(scope: FunctionScope, value: Value) -> None:
    """Make a value, or some part of it, show in the results."""
    build, rng, type = scope.build, scope.rng, value.type
    if type.length:
        for index in range(type.length):
            if rng.chance(65):
                observe(scope, build.extract(value, index))
        return
    if type is BOOL:
        value = build.select(value, scope.number(U32, 1), scope.number(U32, 2))
    elif type.width != 32:
        if type.width == 64:
            value = build.alu(ops.IXOR, value, build.alu(ops.USHR, value, scope.number(U32, 32)))
        value = build.emit(ops.U2U, U32, [value])
    slot = build.child(scope.results[value.type], scope.program.next_slot(value.type))
    may_repeat = scope.loops > 0 or scope.function is not scope.program.main
    if may_repeat and value.type.kind == types.INT_KIND:
        value = build.iadd(build.imul(build.load(slot), 31), value)
    build.store(slot, value)
