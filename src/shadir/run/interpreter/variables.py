"""Handlers of access to what no other lane can change: a lane's own variables, and inputs.

They try what `forwarding` has noted before they go to memory.
"""

from __future__ import annotations

from collections.abc import Callable

from shadir.ir.values import Value, Variable
from shadir.run.interpreter.addresses import AddressSpace
from shadir.run.interpreter.lanes import DType, Handler, Lanes, undefined
from shadir.run.interpreter.machine import Machine
from shadir.run.layout import FlatLayout

Loader = Callable[[Machine, Lanes], Lanes]


def own_loader(instr: Value, layout: FlatLayout, dtype: DType) -> Loader:
    def handler(machine: Machine, address: Lanes) -> Lanes:
        memory, lanes = machine.memory, machine.mask
        line = memory.lines.get(number := address.number)
        if line is not None and line.layout is layout and line.readers is lanes:
            return line.value
        if number is None or (cache := memory.cache(machine, number, layout.size)) is None:
            return memory.load(machine, instr, address, layout, dtype)
        return cache.load(number, layout, dtype, lanes)

    return handler


def input_loader(instr: Value, layout: FlatLayout, dtype: DType) -> Loader:
    def handler(machine: Machine, address: Lanes) -> Lanes:
        memory = machine.memory
        value = memory.inputs_read.get(key := (address.number, layout))
        if value is None:
            value = memory.load(machine, instr, address, layout, dtype)
            value = memory.space.memo.intern(value.narrowed())
            if address.number is not None and value.undef is None:
                memory.inputs_read[key] = value
        return value

    return handler


def own_storer(instr: Value, layout: FlatLayout) -> Handler:
    def handler(machine: Machine, address: Lanes, value: Lanes, *scopes: Lanes) -> None:
        memory, lanes = machine.memory, machine.mask
        line = memory.lines.get(number := address.number)
        if line is not None and line.layout is layout and line.lanes is lanes:
            line.value, line.is_dirty = value, True
        elif number is None or (cache := memory.cache(machine, number, layout.size)) is None:
            memory.store(machine, instr, address, layout, value)
        else:
            cache.store(number, layout, value, lanes)

    return handler


def scope_handler(variables: list[Variable], space: AddressSpace) -> Handler:
    """Gives the active lanes fresh local variables."""
    blanks: list[tuple[Variable, int | None, FlatLayout | None, Lanes | None]] = []
    for variable in variables:
        type = variable.data_type
        if variable in space.tables:
            continue
        if type.components and variable.initializer is None:
            address, blank = space.pointer_to(variable).number, undefined(type, space.layouts)
            blanks.append((variable, address, space.layouts.of(type), blank))
        else:
            blanks.append((variable, None, None, None))

    def handler(machine: Machine) -> None:
        memory, lanes = machine.memory, machine.mask
        for variable, address, layout, blank in blanks:
            line = memory.lines.get(address)
            if line and blank and line.layout is layout and line.lanes is lanes:
                line.value, line.is_dirty = blank, True
            else:
                memory.enter_scope(machine, variable)

    return handler
