"""A pass option whose value is a constant, or is supplied by the host at run time.

0.5               a constant
spec:3            the specialisation constant with id 3; `spec:3:0.5` also gives a default
push:16           the push constant at byte 16
uniform:1.2+16    byte 16 of the uniform buffer at set 1, binding 2; the offset is optional
uniform           the start of a new uniform buffer, after the last binding of set 0
"""

from __future__ import annotations

import math
import re
from typing import Final

from shadir.analysis.stages import label, stages_of
from shadir.errors import UsageError
from shadir.grammar import spv
from shadir.ir import decorations, ops, types
from shadir.ir.arithmetic import float_to_bits
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.declarations import decorations_from
from shadir.ir.layouts import Declared, Std140, Std430, round_up, stored_type
from shadir.ir.op import pass_through
from shadir.ir.shader import Function, Shader
from shadir.ir.types import Member, StructType, Type
from shadir.ir.values import Declaration, Value, Variable
from shadir.passes.stages.derefs import split_accesses
from shadir.passes.stages.interface import Mode, bind, free_binding, place_of, resources_of

_PLACE: Final = re.compile(
    r"""spec:(?P<id>\d{1,9})(?::(?P<default>.+))?
      | push:(?P<push>\d{1,9})
      | uniform(?::(?P<set>\d{1,9})\.(?P<binding>\d{1,9})(?:\+(?P<offset>\d{1,9}))?)?""",
    re.VERBOSE | re.ASCII,
)
_BYTES: Final = 4


class HostValue:
    """A 32-bit number. Making one checks its text; the shader changes only when it is read."""

    def __init__(self, name: str, text: str, type: Type) -> None:
        self._name, self._text, self._type = name, text, type
        place = _PLACE.fullmatch(text)
        self._fields = place.groupdict() if place else {}
        self.is_constant = place is None
        self._bits = self._parse_number((place["default"] or "0") if place else text)
        self._offset = int(self._fields.get("push") or self._fields.get("offset") or 0)
        if self._offset % _BYTES:
            raise self._error(f"an offset is a multiple of {_BYTES}")
        self._spec: Value | None = None
        self._uniform: tuple[Variable, int] | None = None
        self._pushed: dict[Function, tuple[Variable, int]] = {}

    def read(self, builder: Builder) -> Value:
        shader = builder.function.shader
        if self.is_constant:
            return shader.constants.scalar(self._type, self._bits)
        if self._fields["id"] is not None:
            self._spec = self._spec or self._spec_constant(shader, int(self._fields["id"]))
            return self._spec
        if self._fields["push"] is None:
            block, member = self._uniform = self._uniform or self._uniform_member(shader)
        else:
            if builder.function not in self._pushed:
                self._pushed[builder.function] = self._push_member(builder.function)
            block, member = self._pushed[builder.function]
        return builder.convert(ops.BITCAST, builder.load(builder.member(block, member)), self._type)

    def _parse_number(self, text: str) -> int:
        try:
            if self._type is not types.F32:
                return int.from_bytes(int(text).to_bytes(_BYTES, signed=True))
            if math.isfinite(float(text)):
                return float_to_bits(32, float(text))
        except (ValueError, OverflowError):
            pass
        number = "a number" if self._type is types.F32 else "a whole number"
        raise self._error(f"give {number}, spec:ID, push:OFFSET, uniform or uniform:SET.BINDING")

    def _spec_constant(self, shader: Shader, id: int) -> Value:
        for other in shader.declarations:
            if decorations.number(other.decorations, spv.Decoration.SpecId) == id:
                if other.type is not self._type:
                    raise self._error("the shader has a constant of another type with that id")
                return other
        constant = Declaration(pass_through(spv.Op.SpecConstant), self._type, [], (self._bits,))
        constant.name, constant.decorations = self._name, decorations_from(SpecId=id)
        shader.declarations.append(constant)
        return constant

    def _uniform_member(self, shader: Shader) -> tuple[Variable, int]:
        resources = resources_of(shader)
        place = 0, free_binding(list(resources), 0)
        if self._fields["set"] is not None:
            place = int(self._fields["set"]), int(self._fields["binding"])
        for other, declared in resources.items():
            if place_of(other) == place:
                if declared is not other:
                    raise self._error(f"{label(other)} is bound there, and is untyped")
                is_block = decorations.has(other.data_type.decorations, spv.Decoration.Block)
                if other.mode != Mode.Uniform or not is_block:
                    raise self._error(f"{label(other)} is bound there, and is no uniform buffer")
                return other, self._member_of(other)
        block = self._new_block(shader, Mode.Uniform)
        bind(block, *place)
        return block, 0

    def _push_member(self, function: Function) -> tuple[Variable, int]:
        """An entry point may use one block of push constants only."""
        shader = function.shader
        blocks = [each for each in shader.variables if each.mode == Mode.PushConstant]
        if len(shader.entry_points) > 1 or len(blocks) > 1:
            stages = [stage for stage in stages_of(shader) if stage.calls(function)]
            blocks = [b for b in blocks if any(stage.has(b) for stage in stages)]
        if len(blocks) > 1:
            raise self._error("entry points with different push constants share a function")
        if blocks:
            return blocks[0], self._member_of(blocks[0])
        return self._new_block(shader, Mode.PushConstant), 0

    def _new_block(self, shader: Shader, mode: int) -> Variable:
        type = StructType(f"{self._name}_block").define([self._new_member()])
        type.decorations = decorations_from(Block=True)
        return shader.add_variable(type, mode)

    def _new_member(self) -> Member:
        return Member(self._type, self._name, decorations_from(Offset=self._offset))

    def _member_of(self, block: Variable) -> int:
        """The member at the offset, added if the block has room there."""
        type = block.data_type
        assert isinstance(type, StructType)
        for index, start in enumerate(Declared().offsets(type)):
            member = type.members[index]
            is_alike = member.type.kind == self._type.kind and member.type.width == self._type.width
            if start == self._offset and is_alike:
                return index
            if start - _BYTES < self._offset < start + _extent(member, block.mode):
                raise self._error(f"that overlaps member {member.name or index} of {label(block)}")
        split_accesses(block, 1)
        longer = StructType(type.name).define([*type.members, self._new_member()])
        longer.decorations = type.decorations
        block.retype(longer, block.mode)
        for deref in block.users():
            deref.type = block.type
        return type.length

    def _error(self, message: str) -> UsageError:
        return UsageError(f"{self._name}: '{self._text}': {message}")


def _extent(member: Member, mode: int) -> int:
    """A member's size, with the padding after an aggregate that Vulkan lets nothing use."""
    type, rules = stored_type(member), Std140() if mode == Mode.Uniform else Std430()
    return round_up(Declared().size(type), 1 if type.components else rules.alignment(type))
