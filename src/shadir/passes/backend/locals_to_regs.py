"""Out of SSA: keep locals and block arguments (phis) in registers.

Its counterparts in NIR are `nir_lower_locals_to_regs` and `nir_convert_from_ssa`.

A register holds one scalar or vector, or an array of them, and only `load_reg` and `store_reg`
reach it. A local gives one register to each member of its structs; the arrays and matrices on the
way to that member flatten into the register's index.

Each block argument gets registers of its own, which every incoming edge stores and the join loads
at once. As their live ranges end there, a store ahead of a conditional exit harms nothing if the
exit is not taken, and the lost-copy and swap problems cannot arise. Other values keep their single
definition.

A local stays if a pointer into it reaches a call or an op that we do not model, or if its length
is specialised. A block argument stays if it is a handle or a logical pointer.
"""

from __future__ import annotations

from shadir.analysis.accesses import is_exposed
from shadir.grammar import spv
from shadir.ir import flags, intrinsics, ops, types
from shadir.ir.control import Join, joins_of
from shadir.ir.decorations import Decoration
from shadir.ir.derefs import Path, pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import component_of
from shadir.ir.instructions import Instr
from shadir.ir.shader import Function
from shadir.ir.types import VOID, Type
from shadir.ir.values import Constant, Value, Variable
from shadir.passes.backend import scalar_accesses
from shadir.passes.backend.offsets import flat_index
from shadir.passes.manager.registry import PASSES


@PASSES.function_pass("lower-locals-to-regs", "Keep locals and block arguments in registers")
def lower_locals_to_regs(function: Function) -> bool:
    changed = False
    for construct in function.constructs():
        for join in joins_of(construct):
            changed |= _params_to_locals(function, join)
    chosen = [variable for variable in function.locals if _can_lower(variable)]
    for variable in chosen:
        _Registers(function, variable).lower()
    scalar_accesses.remove_variables(function.shader, chosen, [function.locals])
    return changed or bool(chosen)


def _is_small_data(type: Type) -> bool:
    return scalar_accesses.is_fixed(type) and type.leaves <= scalar_accesses.MAX_LEAVES


def _params_to_locals(function: Function, join: Join) -> bool:
    builder = Builder(function)
    params = [param for param in join.params if _is_small_data(param.type)]
    for param in params:
        local = function.add_local(param.type, param.name)
        local.flags = param.flags & flags.RELAXED
        if param.operands:
            builder.move_before(join.owner).store(local, param.operands[0])
        for exit in join.exits:
            builder.move_before(exit).store(local, exit.operands[param.index])
        load = builder.move_to_join(join).load(local)
        load.name, load.flags = param.name, param.flags & (flags.RELAXED | flags.NON_UNIFORM)
        param.replace_uses(load)
    if params:
        join.remove_params(params)
    return bool(params)


def _can_lower(variable: Variable) -> bool:
    if is_exposed(variable) or not scalar_accesses.is_fixed(variable.data_type):
        return False
    if variable.initializer is not None and not _is_small_data(variable.data_type):
        return False
    return scalar_accesses.can_split(variable)


class _Registers:
    """Those that one local becomes, by the members that lead to each."""

    def __init__(self, function: Function, variable: Variable) -> None:
        self._function, self._variable = function, variable
        self._made: dict[tuple[int, ...], Variable] = {}

    def lower(self) -> None:
        variable = self._variable
        if variable.initializer is not None:
            builder = Builder(self._function).at_start(self._function.body)
            builder.store(variable, variable.initializer)
        for access in scalar_accesses.split(variable):
            scalar_accesses.replace(access, self._access(access))

    def _access(self, access: Instr) -> Value | None:
        builder, steps = Builder.before(access), Path(access.operands[0]).steps
        is_component = steps and pointer_type(steps[-1].operands[0]).pointee.components
        index = steps.pop().operands[1] if is_component else None
        type = pointer_type(steps[-1]).pointee if steps else self._variable.data_type
        offset, length = flat_index(steps)
        is_array = any(step.op is ops.DEREF_ELEMENT for step in steps)
        register = self._register(steps, types.array(type, length) if is_array else type)
        place = [builder.deref(register), offset.emit(builder)]
        value = access.operands[1] if access.op is ops.STORE else None
        if value is None:
            whole = builder.emit(intrinsics.LOAD_REG, type, place)
            whole.name, whole.flags = access.name, access.flags
            return whole if index is None else component_of(builder, whole, index)
        if index is not None:
            whole = builder.emit(intrinsics.LOAD_REG, type, place.copy())
            if isinstance(index, Constant) and index.bits < type.length:
                value = builder.insert(value, whole, index.bits)
            else:
                value = builder.insert_dynamic(whole, value, index)
        builder.emit(intrinsics.STORE_REG, VOID, [*place, value]).flags = access.flags
        return None

    def _register(self, steps: list[Value], type: Type) -> Variable:
        members = [step for step in steps if step.op is ops.DEREF_MEMBER]
        key = tuple(step.literals[0] for step in members)
        if key not in self._made:
            name = ".".join([self._variable.name, *map(str, key)]) if self._variable.name else ""
            register = self._made[key] = self._function.add_local(type, name)
            register.flags = self._variable.flags & flags.RELAXED
            if (type.element_type(0) if type.length else type).kind == types.POINTER_KIND:
                register.decorations = (Decoration(spv.Decoration.AliasedPointer),)
        return self._made[key]
