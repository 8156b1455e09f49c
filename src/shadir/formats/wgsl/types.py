"""The names of types, and the declarations of structs."""

from __future__ import annotations

from typing import Final

from shadir.formats.wgsl.layout import WgslLayout
from shadir.formats.wgsl.names import Namespace
from shadir.formats.wgsl.refusal import NotExpressible
from shadir.formats.wgsl.shared_memory import NO_PATHS, Paths, paths_under
from shadir.formats.wgsl.syntax import COMPONENTS
from shadir.grammar import name_of, spv
from shadir.ir import types
from shadir.ir.types import ArrayType, OpaqueType, PointerType, StructType, Type

_SCALARS: Final = {
    types.BOOL: "bool",
    types.I32: "i32",
    types.U32: "u32",
    types.F32: "f32",
    types.floating(16): "f16",
}
_SUFFIXES: Final = {"bool": "<bool>", "i32": "i", "u32": "u", "f32": "f", "f16": "h"}
_DEEPEST: Final = 15
_MOST_MEMBERS: Final = 1023


class TypeNames:
    """Declares each struct when it is first named, and again for each set of atomic members."""

    def __init__(self, names: Namespace, enabled: set[str], layout: WgslLayout) -> None:
        self._names = names
        self._enabled = enabled
        self._layout = layout
        self._known: dict[Type, str] = {}
        self._with_atomics: dict[tuple[Type, Paths], str] = {}
        self._structs: dict[tuple[str, str], str] = {}
        self._members: dict[Type, list[str]] = {}
        self.declarations: list[str] = []

    def name(self, type: Type) -> str:
        known = self._known.get(type)
        if known is None:
            known = self._known[type] = self._spell(type, NO_PATHS)
        return known

    def with_atomics(self, type: Type, paths: Paths) -> str:
        if not paths:
            return self.name(type)
        if (type, paths) not in self._with_atomics:
            self._with_atomics[type, paths] = self._spell(type, paths)
        return self._with_atomics[type, paths]

    def member(self, struct: Type, index: int) -> str:
        if struct not in self._members:
            assert isinstance(struct, StructType)
            scope = Namespace(of_members=True)
            self._members[struct] = [scope.claim(each.name, "m") for each in struct.members]
        return self._members[struct][index]

    def _spell(self, type: Type, atomics: Paths) -> str:
        if isinstance(type, PointerType) and type.mode == spv.StorageClass.Function:
            return f"ptr<function, {self.name(type.pointee)}>"
        if type.depth > _DEEPEST:
            raise NotExpressible(f"type nested more than {_DEEPEST} deep")
        if isinstance(type, StructType):
            return self._declare(type, atomics)
        if isinstance(type, ArrayType):
            if type.spec_length is not None:
                raise NotExpressible("array here whose length is a specialisation constant")
            length = f", {type.length}" if type.length else ""
            return f"array<{self.with_atomics(type.element, atomics)}{length}>"
        scalar = _SCALARS.get(type.scalar)
        if scalar is None or type.components > len(COMPONENTS):
            raise NotExpressible(_missing(type))
        if atomics:
            if type is not types.I32 and type is not types.U32:
                raise NotExpressible(f"atomic operation on {type!r}")
            return f"atomic<{scalar}>"
        if scalar == "f16":
            self._enabled.add("f16")
        if type.kind == types.MATRIX_KIND:
            return f"mat{type.length}x{type.element_type(0).length}{_SUFFIXES[scalar]}"
        return scalar if type.components == 1 else f"vec{type.components}{_SUFFIXES[scalar]}"

    def _declare(self, struct: StructType, atomics: Paths) -> str:
        if struct.length > _MOST_MEMBERS:
            raise NotExpressible(f"struct of more than {_MOST_MEMBERS:,} members")
        lines = []
        for index, size in enumerate(self._layout.member_sizes(struct)):
            type = self.with_atomics(struct.element_type(index), paths_under(atomics, index))
            attribute = f"@size({size}) " if size else ""
            lines.append(f"  {attribute}{self.member(struct, index)}: {type},\n")
        # WGSL has no empty struct.
        body = "".join(lines) or "  unused: u32,\n"
        # Compilers copy a struct for each layout, and in WGSL the copies often come out alike.
        if (struct.name, body) not in self._structs:
            name = self._structs[struct.name, body] = self._names.claim(struct.name, "Struct")
            self.declarations.append(f"struct {name} {{\n{body}}}")
        return self._structs[struct.name, body]


def _missing(type: Type) -> str:
    if isinstance(type, PointerType):
        return "buffer device address" if type.plain else "pointer that is chosen, kept or passed"
    if isinstance(type, OpaqueType):
        return f"type Op{name_of(spv.Op, type.opcode)}"
    if type.scalar in _SCALARS:
        return f"vector of {type.components} components"
    return f"type {type.scalar!r}"
