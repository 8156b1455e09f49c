"""Vector array shrinking: NIR's `nir_shrink_vec_array_vars`. Unread trailing components go.

    vec4 a[8];  a[i] = v;  ... a[j].x ...   ->   float a[8];  a[i] = v.x;  ... a[j] ...

An array that is indexed at run time stays in registers or scratch memory at its full size, so this
helps the GPU. It costs an instruction at each store of a vector that must be cut, and so is done
only where the loads and stores that it removes make up for those.

Arrays that are loaded, stored or copied whole, or that have an initialiser, stay as they are.
"""

from __future__ import annotations

from shadir.analysis import alias
from shadir.analysis.accesses import Accesses
from shadir.analysis.dominance import DOMINANCE
from shadir.analysis.sizes import access_cost
from shadir.ir import ops, types
from shadir.ir.constants import is_known
from shadir.ir.derefs import constant_index, pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import (
    INTERNAL_MODES,
    TEMPORARY_MODES,
    part_of,
    remove_access,
    remove_unused_derefs,
)
from shadir.ir.instructions import Instr
from shadir.ir.shader import Shader
from shadir.ir.typecheck import UNDEFINED_COMPONENT
from shadir.ir.types import ARRAY_KIND, VECTOR_KIND, Type
from shadir.ir.values import Value, Variable
from shadir.passes.manager.definition import Modes
from shadir.passes.manager.registry import PASSES


@PASSES.module_pass(
    "shrink-vector-arrays",
    "Drop the components that nothing reads from arrays of vectors",
    options={"modes": TEMPORARY_MODES},
    keeps=[DOMINANCE],
)
def shrink_vector_arrays(shader: Shader, modes: Modes) -> bool:
    changed = False
    for function in shader.functions:
        for variable in function.locals:
            changed |= _shrink(variable, modes)
    for variable in shader.variables:
        changed |= _shrink(variable, modes)
    return changed


def _shrink(variable: Variable, modes: Modes) -> bool:
    if variable.mode not in modes or variable.mode not in INTERNAL_MODES:
        return False
    vector = _vector_in(variable.data_type)
    if vector is None or variable.initializer is not None or alias.is_overlaid(variable):
        return False
    accesses = Accesses(variable)
    if not accesses.are_ordinary() or not _go_by_vector(accesses, vector):
        return False
    length = max([_components_read(load) for load in accesses.reads], default=0)
    if length > 4:
        length = 8 if length <= 8 else 16  # Nothing between is a vector.
    if not 0 < length < vector.length or _growth(accesses, length) > 0:
        return False
    _rewrite(accesses, length)
    return True


def _vector_in(type: Type) -> Type | None:
    if type.kind != ARRAY_KIND:
        return None
    while type.kind == ARRAY_KIND and type.length:
        type = type.element_type(0)
    return type if type.kind == VECTOR_KIND else None


def _go_by_vector(accesses: Accesses, vector: Type) -> bool:
    """Whether each access is a load or store of one vector, or of a known component of one."""
    for access in accesses.reads + accesses.writes:
        deref = access.operands[0]
        type = pointer_type(deref).pointee
        if access.op is ops.COPY or access.literals or type.kind == ARRAY_KIND:
            return False
        if type is not vector:
            index = constant_index(deref)
            if index is None or not 0 <= index < vector.length:
                return False
    return True


def _component(access: Instr) -> int | None:
    """The component that an access names; None for a whole vector."""
    deref = access.operands[0]
    return None if pointer_type(deref).pointee.kind == VECTOR_KIND else constant_index(deref)


def _components_read(load: Instr) -> int:
    """One more than the highest component that a load's users need."""
    component = _component(load)
    if component is not None:
        return component + 1
    count = 0
    for user in load.users():
        is_swizzle = user.op is ops.SHUFFLE and user.operands[0] is user.operands[1]
        if user.op is not ops.EXTRACT and not is_swizzle:
            return load.type.length
        for index in user.literals:
            if index != UNDEFINED_COMPONENT:
                count = max(count, index % load.type.length + 1)
    return count


def _growth(accesses: Accesses, length: int) -> int:
    """How many instructions shrinking adds."""
    growth = 0
    for store in accesses.writes:
        component = _component(store)
        if component is None:
            growth += not is_known(store.operands[1])
        elif component >= length:
            growth -= access_cost(store)
    for load in accesses.reads:
        if _component(load) is None:
            growth -= sum(user.literals == tuple(range(length)) for user in load.users())
    return growth


def _rewrite(accesses: Accesses, length: int) -> None:
    for store in accesses.writes:
        _cut_store(store, length)
    for load in accesses.reads:
        if _component(load) is None:
            _cut_load(load, length)
    for deref in reversed(accesses.derefs):
        remove_unused_derefs(deref)
    variable = accesses.variable
    variable.retype(_shrunk(variable.data_type, length), variable.mode)
    for deref in accesses.derefs:
        if deref.op is ops.REMOVED:
            continue
        type = pointer_type(deref).pointee
        if length == 1 and type.components == 1:
            deref.replace_with(deref.operands[0])
        else:
            deref.type = types.pointer(_shrunk(type, length), variable.mode)


def _shrunk(type: Type, length: int) -> Type:
    if type.kind == ARRAY_KIND:
        return types.array(_shrunk(type.element_type(0), length), type.length)
    return types.vector(type.scalar, length) if type.kind == VECTOR_KIND else type


def _cut_store(store: Instr, length: int) -> None:
    component = _component(store)
    if component is None:
        store.set_operand(1, _leading(Builder.before(store), store.operands[1], length))
    elif component >= length:
        remove_access(store)


def _leading(builder: Builder, vector: Value, length: int) -> Value:
    if length == 1:
        return part_of(builder, vector, (0,))
    if not is_known(vector):
        return builder.shuffle(vector, vector, *range(length))
    parts = [builder.constants.element(vector, index) for index in range(length)]
    return builder.constants.composite(_shrunk(vector.type, length), parts)


def _cut_load(load: Instr, length: int) -> None:
    old_length = load.type.length
    load.type = _shrunk(load.type, length)
    for user in load.users():
        if user.type is load.type and user.literals == tuple(range(length)):
            user.replace_with(load)
        elif user.op is ops.SHUFFLE and length == 1:
            splat = [load] * user.type.length
            user.replace_with(Builder.replacing(user).construct(*splat, type=user.type))
        elif user.op is ops.SHUFFLE:
            picks = [
                index if index == UNDEFINED_COMPONENT else index % old_length
                for index in user.literals
            ]
            user.literals = tuple(picks)
