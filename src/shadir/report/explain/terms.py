"""Puts the values that a reason speaks of into the terms of the source."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from shadir.analysis.naming import demangled, own_name
from shadir.ir import ops, types
from shadir.ir.control import HEADER, Param
from shadir.ir.derefs import pointer_type
from shadir.ir.instructions import Instr
from shadir.ir.shader import Shader
from shadir.ir.types import StructType
from shadir.ir.values import Constant, Declaration, Value, Variable
from shadir.report.explain.source_names import access_name, constant_name


@dataclass(frozen=True)
class Mention:
    """Words that stand for a value, and lead to it on the page."""

    text: str
    value: Value


Words = list[str | Mention]


class Terms:
    def __init__(self, shader: Shader, name_of: Callable[[Value], str]) -> None:
        self._shader = shader
        self._name_of = name_of

    def mention(self, value: Value, unnamed: str) -> Mention:
        return Mention(self._name_of(value) or unnamed, value)

    def function(self, function: Value) -> Mention:
        return Mention(demangled(function.name) or "a function", function)

    def variable(self, variable: Variable) -> Mention:
        name = own_name(variable) or constant_name(self._shader, variable.initializer)
        noun = "array" if variable.data_type.kind == types.ARRAY_KIND else "variable"
        kind = "an unnamed" if variable.initializer is None else "a constant"
        return Mention(name or f"{kind} {noun}", variable)

    def origin(self, value: Value) -> Words:
        """The end of a sentence about a value that is no constant."""
        chain = [value]
        while varying := self._varying_operands(chain[-1]):
            chain.append(varying[0])
        source = chain.pop()
        name = next(filter(None, map(self._name_of, chain)), "")
        words = self._source(source)
        if not name or name == self._name_of(source):
            return words
        named = next(each for each in chain if self._name_of(each))
        return [Mention(name, named), ", which comes from ", *words]

    def _varying_operands(self, value: Value) -> list[Value]:
        """Of a pure instruction, or of an expression of specialisation constants."""
        is_expression = isinstance(value, Declaration) and not value.name
        is_pure = isinstance(value, Instr) and value.op.pure and value.op is not ops.ARRAY_LENGTH
        if is_expression or (is_pure and not value.op.is_deref):
            return [each for each in value.operands if not isinstance(each, Constant)]
        return []

    def _source(self, value: Value) -> Words:
        if value.op is ops.UNDEF:
            return ["an undefined value."]
        if isinstance(value, Declaration):
            words = self._apposed(value, "a specialisation constant")
            return [*words, " --spec or --freeze-spec would fix it."]
        if isinstance(value, Param):
            if value.join is None:
                return self._apposed(value, "a parameter of the function")
            if value.join.kind == HEADER:
                return self._apposed(value, "a value that changes in each iteration of a loop")
            return self._apposed(value, "a value that depends on the branch that was taken")
        if value.op is ops.CALL:
            return self._apposed(value, f"the result of {self.function(value.operands[0]).text}")
        if value.op is ops.ARRAY_LENGTH:
            return self._apposed(value, f"the length of {self._runtime_array(value)}")
        if value.op is not ops.LOAD:
            return self._apposed(value, f"the result of {value.op.name}")
        name, place = self._name_of(value), access_name(value.operands[0], self._name_of)
        if name and place and name != place:
            return [Mention(name, value), f", which is loaded from {place}."]
        if place:
            return [Mention(place, value), ", which is not a constant."]
        return self._apposed(value, "a value that is loaded from memory")

    def _runtime_array(self, length: Value) -> str:
        block = pointer_type(length.operands[0]).pointee
        member = block.members[length.literals[0]].name if isinstance(block, StructType) else ""
        return member or access_name(length.operands[0], self._name_of) or "a buffer's array"

    def _apposed(self, value: Value, description: str) -> Words:
        name = self._name_of(value)
        return (
            [Mention(name, value), f", {description}."]
            if name
            else [Mention(description, value), "."]
        )
