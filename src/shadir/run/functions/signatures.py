"""What a function takes and gives, and how its source spells that.

A value crosses to and from the host as its *fields*: the parts that have no struct in them, each of
which is one NumPy array. Only structs, and arrays of structs, have more than one.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Final, NamedTuple

from shadir.analysis.resources import member_name
from shadir.grammar import spv
from shadir.ir import types
from shadir.ir.shader import Function
from shadir.ir.textures import image_of
from shadir.ir.types import ArrayType, PointerType, SequenceType, StructType, Type, innermost

MAX_SCALARS: Final = 4096

# By kind and width: the name of a scalar, and the prefix of GLSL's vectors of it.
_SCALARS: Final = {
    (types.BOOL_KIND, 1): ("bool", "b"),
    (types.FLOAT_KIND, 32): ("float", ""),
    (types.FLOAT_KIND, 64): ("double", "d"),
    (types.INT_KIND, 32): ("int", "i"),
}
_DIMENSIONS: Final = {spv.Dim.Dim1D: "1D", spv.Dim.Dim2D: "2D", spv.Dim.Dim3D: "3D"}


class ValueField(NamedTuple):
    """`path` is as the source writes it, such as `light.colour`."""

    path: str
    type: Type

    @property
    def scalar(self) -> Type:
        return innermost(self.type).scalar

    @property
    def shape(self) -> tuple[int, ...]:
        """In the order of the shader's own indices."""
        lengths, type = [], self.type
        while isinstance(type, SequenceType):
            lengths.append(type.length)
            type = type.element
        return tuple(lengths)


def is_field(type: Type) -> bool:
    return not isinstance(innermost(type), StructType)


def parts_of(type: Type, path: str) -> list[tuple[str, Type]]:
    """The members of a struct or the elements of an array, each with its path."""
    if isinstance(type, StructType):
        return [(f"{path}.{member_name(type, n)}", m.type) for n, m in enumerate(type.members)]
    return [(f"{path}[{n}]", type.element_type(n)) for n in range(type.length)]


def fields_of(type: Type, path: str) -> Iterator[ValueField]:
    if is_field(type):
        yield ValueField(path, type)
        return
    for part_path, part in parts_of(type, path):
        yield from fields_of(part, part_path)


class FunctionParameter(NamedTuple):
    name: str
    type: Type
    direction: str

    @property
    def is_handle(self) -> bool:
        return bool(self.type.kind & types.HANDLE_KINDS)


@dataclass(eq=False)
class FunctionSignature:
    name: str
    function: Function
    parameters: list[FunctionParameter]
    is_hlsl: bool

    @staticmethod
    def of(
        name: str, function: Function, directions: Sequence[str], is_hlsl: bool
    ) -> FunctionSignature:
        parameters = []
        for param, direction in zip(function.params, directions, strict=True):
            is_reference = isinstance(param.type, PointerType) and not param.type.plain
            type = param.type.pointee if is_reference else param.type  # type: ignore[attr-defined]
            parameters.append(FunctionParameter(param.name or f"_{param.index}", type, direction))
        return FunctionSignature(name, function, parameters, is_hlsl)

    @cached_property
    def taken(self) -> list[FunctionParameter]:
        """Those for which a caller gives arguments."""
        return [each for each in self.parameters if each.direction != "out"]

    @cached_property
    def results(self) -> list[FunctionParameter]:
        """The returned value, if there is one, and then what is passed out."""
        returned = FunctionParameter("result", self.function.type, "out")
        passed_out = [each for each in self.parameters if each.direction != "in"]
        return passed_out if returned.type is types.VOID else [returned, *passed_out]

    @cached_property
    def key(self) -> str:
        """What tells it from its overloads, such as `mix3(vec3, float)`."""
        return f"{self.name}({', '.join(self.spell(each.type) for each in self.parameters)})"

    def __str__(self) -> str:
        parameters = ", ".join(
            f"{each.direction} {self.spell(each.type)} {each.name}".removeprefix("in ")
            for each in self.parameters
        )
        return f"{self.spell(self.function.type)} {self.name}({parameters})"

    @cached_property
    def obstacle(self) -> str:
        """Why it cannot be called from Python, if it cannot."""
        scalars = 0
        for each in dict.fromkeys([*self.taken, *self.results]):
            if each.is_handle and each.direction == "in":
                continue
            # Counted first, so that a vast array of structs is never listed.
            fields = list(fields_of(each.type, "")) if each.type.leaves <= MAX_SCALARS else []
            if not all(field.scalar.scalar_kind and all(field.shape) for field in fields):
                return f"'{each.name}' has a type that Python cannot pass"
            scalars += len(types.scalar_paths(each.type)) if fields else each.type.leaves
        return f"it takes and gives over {MAX_SCALARS:,} scalars" * (scalars > MAX_SCALARS)

    def spell(self, type: Type) -> str:
        if isinstance(type, ArrayType):
            inner, bracket, lengths = self.spell(type.element).partition("[")
            return f"{inner}[{type.length or ''}]{bracket}{lengths}"
        if type.scalar_kind:
            return self._spell_numbers(type)
        if (image := image_of(type)) is not None and not isinstance(type, PointerType):
            noun = "sampler" if image is not type else "image" if image.storage else "texture"
            if self.is_hlsl:
                noun = "RWTexture" if image.storage else "Texture"
            dimension = _DIMENSIONS.get(image.dim, "Cube" if image.dim == spv.Dim.Cube else "")
            return noun + dimension + "Array" * image.arrayed
        if type is types.SAMPLER and self.is_hlsl:
            return "SamplerState"
        return type.name or repr(type)

    def _spell_numbers(self, type: Type) -> str:
        letter = "f" if type.scalar_kind == types.FLOAT_KIND else "i"
        sized = f"{'float' if letter == 'f' else 'int'}{type.width}_t", f"{letter}{type.width}"
        scalar, prefix = _SCALARS.get((type.scalar_kind, type.width), sized)
        if type.scalar_kind == types.INT_KIND and not type.signed:
            scalar, prefix = f"u{scalar}", f"u{prefix[1:]}"
        lengths = ValueField("", type).shape
        if self.is_hlsl or not lengths:
            return scalar + "x".join(map(str, lengths))
        noun = "vec" if len(lengths) == 1 else "mat"
        return prefix + noun + "x".join(map(str, dict.fromkeys(lengths)))
