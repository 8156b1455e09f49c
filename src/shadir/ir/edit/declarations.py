"""Declares what a `Builder` is asked for, with decorations under SPIR-V's names."""

from __future__ import annotations

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

from shadir.errors import UsageError
from shadir.grammar import spv, tables
from shadir.ir import decorations, layouts, types
from shadir.ir.decorations import Decoration
from shadir.ir.edit.arguments import enumerant
from shadir.ir.shader import VERSION_1_3, EntryPoint, Function, Shader
from shadir.ir.types import Member, StructType, Type
from shadir.ir.values import Value, Variable

_Mode = spv.StorageClass


def compute_entry_point(local_size: Sequence[int]) -> Function:
    """The empty `main` of a new compute shader."""
    if len(local_size) != 3 or min(local_size) < 1:
        raise UsageError("a local size is three numbers from 1 up")
    shader = Shader()
    shader.capabilities.append(spv.Capability.Shader)
    main = shader.add_function("main")
    size = tuple(int(each) for each in local_size)
    main.execution_modes = (Decoration(spv.ExecutionMode.LocalSize, size),)
    shader.entry_points.append(EntryPoint(spv.ExecutionModel.GLCompute, main, "main", []))
    return main


def variable(function: Function, mode: int, type: Type, name: str, /, **given: Any) -> Variable:
    checked = decorations_from(**given)
    if mode == _Mode.Function:
        new = function.add_local(type, name)
    else:
        new = function.shader.add_variable(type, mode, name)
    new.decorations = checked
    return new


def buffer(
    function: Function, name: str, members: Mapping[str, Type], binding: int, set: int
) -> Variable:
    for other in function.shader.variables:
        place = (decoration_of(other, "DescriptorSet") or 0, decoration_of(other, "Binding"))
        if place == (set, binding):
            raise UsageError(f"set {set}, binding {binding} is taken")
    plain = StructType(name).define([Member(type, key) for key, type in members.items()])
    block = layouts.named("std430").decorate(plain)
    is_old = function.shader.version < VERSION_1_3
    block.decorations = decorations_from(Block=not is_old, BufferBlock=is_old)
    mode = _Mode.Uniform if is_old else _Mode.StorageBuffer
    return variable(function, mode, block, name, DescriptorSet=set, Binding=binding)


def built_in_input(function: Function, name: str, type: Type) -> Variable:
    number = enumerant(spv.BuiltIn, name)
    for each in function.shader.variables:
        if each.mode == _Mode.Input and decoration_of(each, "BuiltIn") == number:
            return each
    stages = {entry.model for entry in function.shader.entry_points}
    is_flat = type.scalar_kind == types.INT_KIND and stages == {spv.ExecutionModel.Fragment}
    return variable(function, _Mode.Input, type, name, BuiltIn=number, Flat=is_flat)


def decoration_of(subject: Value | Type | Member, name: str) -> int | None:
    """The number of a decoration such as `"Binding"`; True if it has none; None if it is absent."""
    found = decorations.find(subject.decorations, enumerant(spv.Decoration, name))
    return None if found is None else found.words[0] if found.words else True


def decorations_from(**given: int | bool) -> tuple[Decoration, ...]:
    """As in `Location=1, Flat=True`. Those that are False are left out."""
    return tuple(_decoration(name, word) for name, word in given.items() if word is not False)


def _decoration(name: str, word: int | bool) -> Decoration:
    if word is not True and not (isinstance(word, numbers.Integral) and 0 <= word < 1 << 32):
        raise UsageError(f"{name} is True or an unsigned 32-bit number, not {word!r}")
    kind = enumerant(spv.Decoration, name)
    shape = tables.PARAMETERS["D"][kind]
    if shape not in ("", "l"):
        raise UsageError(f"the builder cannot give {name}, which takes more than a number")
    if (word is True) != (not shape):
        raise UsageError(f"{name} takes {'a number' if shape else 'True'}, not {word!r}")
    return Decoration(kind, (int(word),) if shape else ())
