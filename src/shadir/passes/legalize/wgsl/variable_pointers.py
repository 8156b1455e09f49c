"""Lowering of variable pointers to indices, as clspv does for devices that lack them.

A WGSL pointer has one root, so it cannot come from a select or a block argument (phi), and it has
no arithmetic. Such a pointer becomes numbers: a *tag* that says which of its possible *routes* it
takes (a variable, and the members on the way), and the indices of the elements on that route. Each
access then builds its own chain, in a switch on the tag if there are several routes.

    %p = select %c, &a[%i], &a[%j]; load %p    ->    %k = select %c, %i, %j; load &a[%k]

A function stays as it is if such a pointer is kept, compared, passed or returned, or if its
arithmetic does not follow the elements of an array.
"""

from __future__ import annotations

from typing import Final, TypeAlias

from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.constants import is_known
from shadir.ir.control import Exit, Join, Param
from shadir.ir.derefs import Path, is_step, pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Instr
from shadir.ir.inventory import defined_in
from shadir.ir.op import ATOMIC
from shadir.ir.shader import Function
from shadir.ir.types import I32, VOID, ArrayType, PointerType, type_at
from shadir.ir.values import Constant, Value
from shadir.passes.manager.registry import PASSES

# A variable, and for each step a member's index, or None for an element.
Route: TypeAlias = tuple[Value, tuple[int | None, ...]]

_CAPABILITIES: Final = frozenset(
    [spv.Capability.VariablePointers, spv.Capability.VariablePointersStorageBuffer]
)
_ACCESSES: Final = ops.named("load store copy array_length modf_store frexp_store")


@PASSES.function_pass(
    "lower-variable-pointers",
    "Turn selects, phis and arithmetic of pointers into those of indices",
    follow_up=["clean-up"],
    settles=True,
)
def lower_variable_pointers(function: Function) -> bool:
    if _CAPABILITIES.isdisjoint(function.shader.capabilities):
        return False
    varying: dict[Value, Instr] = {}
    for value in defined_in(function):
        if isinstance(value, Instr) and _varies(value, varying):
            varying[value] = value
    routes = _routes(list(varying.values()))
    if not routes or not all(_is_only_accessed(each, routes) for each in varying):
        return False
    sums = [each for each in varying if each.op is ops.DEREF_PTR_AS_ARRAY]
    if not all(_stays_in_array(each, route) for each in sums for route in routes[each]):
        return False
    _Encoder(function, routes).run(list(varying.values()))
    return True


def _varies(value: Instr, varying: dict[Value, Instr]) -> bool:
    if not isinstance(value.type, PointerType) or value.type.plain:
        return False
    if isinstance(value, Param):
        return value.join is not None
    if is_step(value):
        return value.operands[0] in varying
    return value.op in (ops.SELECT, ops.MOV, ops.DEREF_PTR_AS_ARRAY)


def _sources(pointer: Value) -> list[Value]:
    if isinstance(pointer, Param):
        return pointer.incoming()
    return pointer.operands[1:] if pointer.op is ops.SELECT else pointer.operands[:1]


def _step_of(step: Value) -> int | None:
    return step.literals[0] if step.op is ops.DEREF_MEMBER else None


def _routes(varying: list[Instr]) -> dict[Value, list[Route]] | None:
    """Those of these pointers and of their sources, or None if one leads to no variable."""
    routes: dict[Value, list[Route]] = {each: [] for each in varying}
    for source in [each for pointer in varying for each in _sources(pointer)]:
        if source not in routes and is_known(source):
            routes[source] = []
        elif source not in routes:
            path = Path(source)
            if path.variable is None:
                return None
            routes[source] = [(path.variable, tuple(map(_step_of, path.steps)))]
    own, pending = set(varying), varying[::-1]
    while pending:
        pointer = pending.pop()
        found = [route for source in _sources(pointer) for route in routes[source]]
        if is_step(pointer):
            found = [(variable, (*steps, _step_of(pointer))) for variable, steps in found]
        if len(set(found)) > len(routes[pointer]):
            routes[pointer] = list(dict.fromkeys(routes[pointer] + found))
            pending += [each for each in _fed_by(pointer) if each in own]
    return routes


def _fed_by(pointer: Value) -> list[Instr]:
    users = pointer.users()
    return users + [
        param for each in users if isinstance(each, Exit) for param in each.target.params
    ]


def _is_only_accessed(pointer: Value, routes: dict[Value, list[Route]]) -> bool:
    return all(
        user in routes or isinstance(user, Exit) or (routes[pointer] and _accesses(user, pointer))
        for user in pointer.users()
    )


def _accesses(user: Instr, pointer: Value) -> bool:
    if user.op is ops.STORE:
        return user.operands[1] is not pointer
    return user.op in _ACCESSES or user.op.traits & ATOMIC != 0


def _stays_in_array(offset: Value, route: Route) -> bool:
    """Whether pointer arithmetic goes from element to element of the array that a route ends in."""
    (variable, steps), (base, count) = route, offset.operands
    if isinstance(count, Constant) and count.is_null:
        return True
    whole = type_at(pointer_type(variable).pointee, tuple([each or 0 for each in steps[:-1]]))
    if not steps or not isinstance(whole, ArrayType):
        return False
    return not whole.stride or pointer_type(base).stride in (0, whole.stride)


class _Encoder:
    """A code is a tag and then the indices, from the last step back."""

    def __init__(self, function: Function, routes: dict[Value, list[Route]]) -> None:
        self._builder = Builder(function)
        self._routes = routes
        self._codes: dict[Value, list[Value]] = {}
        self._zero = function.shader.constants.null(I32)

    def run(self, varying: list[Instr]) -> None:
        params = [each for each in varying if isinstance(each, Param)]
        for param in params:
            assert param.join is not None
            initial = self._zero if param.operands else None
            self._codes[param] = [param.join.add_param(I32, initial) for _ in self._fields(param)]
        for pointer in varying:
            if pointer not in self._codes:
                self._builder.move_before(pointer)
                self._codes[pointer] = self._computed(pointer)
        for param in params:
            self._pass_arguments(param)
        for pointer in varying:
            for user in pointer.users():
                if user not in self._routes and not isinstance(user, Exit):
                    self._branch(user, pointer)
        _remove(varying)

    def _fields(self, pointer: Value) -> range:
        return range(1 + max([steps.count(None) for _, steps in self._routes[pointer]], default=0))

    def _index(self, index: Value) -> Value:
        return self._builder.convert(ops.BITCAST if index.type.width == 32 else ops.S2S, index, I32)

    def _code(self, pointer: Value) -> list[Value]:
        if pointer in self._codes:
            return self._codes[pointer]
        steps = [] if is_known(pointer) else Path(pointer).steps[::-1]
        indices = [self._index(each.operands[1]) for each in steps if _step_of(each) is None]
        return [self._zero, *indices]

    def _code_as(self, source: Value, target: Value) -> list[Value]:
        """With the tag that the same route has in `target`, and as many indices."""
        builder, (old, *indices) = self._builder, self._code(source)
        tags = {route: tag for tag, route in enumerate(self._routes[target])}
        new: Value = self._zero
        for tag, route in enumerate(self._routes[source]):
            if is_step(target):
                route = route[0], (*route[1], _step_of(target))
            mapped = builder.constants.integer(I32, tags[route])
            is_it = builder.alu(ops.IEQ, old, builder.constants.integer(I32, tag))
            new = builder.select(is_it, mapped, new) if tag else mapped
        if target.op is ops.DEREF_ELEMENT:
            indices.insert(0, self._index(target.operands[1]))
        code = [new, *indices]
        return [code[n] if n < len(code) else self._zero for n in self._fields(target)]

    def _computed(self, pointer: Instr) -> list[Value]:
        builder, (code, *others) = (
            self._builder,
            [self._code_as(v, pointer) for v in _sources(pointer)],
        )
        if pointer.op is ops.SELECT:
            pairs = zip(code, others[0], strict=True)
            return [builder.select(pointer.operands[0], a, b) for a, b in pairs]
        if pointer.op is ops.DEREF_PTR_AS_ARRAY and len(code) > 1:
            code[1] = builder.alu(ops.IADD, code[1], self._index(pointer.operands[1]))
        return code

    def _pass_arguments(self, param: Param) -> None:
        assert param.join is not None
        if param.operands:
            self._builder.move_before(param.join.owner)
            initial = self._code_as(param.operands[0], param)
            for field, value in zip(self._codes[param], initial, strict=True):
                assert isinstance(field, Param)
                field.set_operand(0, value)
        for exit in param.join.exits:
            self._builder.move_before(exit)
            for value in self._code_as(exit.operands[param.index], param):
                exit.add_arg(value)

    def _branch(self, access: Instr, pointer: Value) -> None:
        builder, routes, (tag, *indices) = (
            self._builder,
            self._routes[pointer],
            self._codes[pointer],
        )
        builder.move_before(access)
        if len(routes) == 1:
            access.replace_operand(pointer, self._chain(routes[0], indices))
            return
        switch = builder.emit_switch(tag)
        result = None if access.type is VOID else switch.merge.add_param(access.type)
        for number, route in enumerate(routes):
            builder.at_end(switch.add_case([number] if number else [], is_default=not number))
            copy = Instr(access.op, access.type, access.operands.copy(), access.literals)
            copy.replace_operand(pointer, self._chain(route, indices))
            builder.place(copy).flags = access.flags
            builder.exit(switch.merge, [] if result is None else [copy])
        if result is not None:
            access.replace_uses(result)
        access.remove()

    def _chain(self, route: Route, indices: list[Value]) -> Value:
        builder, (variable, steps) = self._builder, route
        deref: Value = builder.emit(ops.DEREF_VAR, variable.type, [variable])
        left = indices[: steps.count(None)]
        for step in steps:
            deref = (
                builder.element(deref, left.pop()) if step is None else builder.member(deref, step)
            )
        return deref


def _remove(varying: list[Instr]) -> None:
    joins: dict[Join, list[Param]] = {}
    for pointer in varying:
        if isinstance(pointer, Param) and pointer.join is not None:
            joins.setdefault(pointer.join, []).append(pointer)
        else:
            pointer.remove()
    for join, params in joins.items():
        join.remove_params(params)
