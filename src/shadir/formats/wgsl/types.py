"""The names of types, and the declarations of structs."""

from __future__ import annotations

from typing import Final

from shadir.formats.wgsl.names import Namespace
from shadir.formats.wgsl.refusal import NotExpressible
from shadir.ir import types
from shadir.ir.types import ArrayType, StructType, Type

_SCALARS: Final = {
    types.BOOL: "bool",
    types.I32: "i32",
    types.U32: "u32",
    types.F32: "f32",
    types.floating(16): "f16",
}
_SUFFIXES: Final = {"bool": "<bool>", "i32": "i", "u32": "u", "f32": "f", "f16": "h"}


class TypeNames:
    """Declares each struct when it is first named."""

    def __init__(self, names: Namespace, enabled: set[str]) -> None:
        self._names = names
        self._enabled = enabled
        self._known: dict[Type, str] = {}
        self._members: dict[Type, list[str]] = {}
        self.declarations: list[str] = []

    def name(self, type: Type) -> str:
        known = self._known.get(type)
        if known is None:
            known = self._known[type] = self._spell(type)
        return known

    def member(self, struct: Type, index: int) -> str:
        self.name(struct)
        return self._members[struct][index]

    def _spell(self, type: Type) -> str:
        if isinstance(type, StructType):
            return self._declare(type)
        if isinstance(type, ArrayType):
            length = f", {type.length}" if type.length else ""
            return f"array<{self.name(type.element)}{length}>"
        scalar = _SCALARS.get(type.scalar)
        if scalar is None:
            raise NotExpressible(f"type {type.scalar!r}")
        if scalar == "f16":
            self._enabled.add("f16")
        if type.kind == types.MATRIX_KIND:
            return f"mat{type.length}x{type.element_type(0).length}{_SUFFIXES[scalar]}"
        return scalar if type.components == 1 else f"vec{type.components}{_SUFFIXES[scalar]}"

    def _declare(self, struct: StructType) -> str:
        name, scope = self._names.claim(struct.name, "Struct"), Namespace(of_members=True)
        names = self._members[struct] = [scope.claim(each.name, "m") for each in struct.members]
        lines = [
            f"  {member}: {self.name(struct.element_type(index))},\n"
            for index, member in enumerate(names)
        ]
        self.declarations.append(f"struct {name} {{\n{''.join(lines)}}}")
        return name
