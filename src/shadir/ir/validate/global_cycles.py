"""Finds cyclic and overly deep definitions among globals, which SPIR-V could not order.

Text may name things in any order, and so may a decoration in SPIR-V, so a definition can need
itself. One can also need a chain of others that is too long to follow by recursion.
"""

from __future__ import annotations

from collections.abc import Iterable

from shadir.ir import types
from shadir.ir.decorations import Decoration
from shadir.ir.limits import MAX_DEFINITION_DEPTH
from shadir.ir.shader import Function
from shadir.ir.types import Type
from shadir.ir.values import Declaration, Value, Variable


def undefinable(roots: Iterable[Value]) -> tuple[Value, str] | None:
    """The first of these whose definition loops or is too deep, and which of the two it is."""
    heights: dict[Value | Type, int] = {}
    for root in roots:
        entered: set[Value | Type] = set()
        stack: list[tuple[Value | Type, bool]] = [(root, False)]
        while stack:
            node, is_leaving = stack.pop()
            if is_leaving:
                below = [heights[part] + _edge_depth(node, part) for part in _dependencies(node)]
                heights[node] = max(below, default=0)
            elif node not in heights:
                if node in entered:
                    return root, "its definition goes round in a circle"
                entered.add(node)
                stack.append((node, True))
                stack += [(part, False) for part in _dependencies(node)]
        if heights[root] > MAX_DEFINITION_DEPTH:
            return root, f"its definition nests more than {MAX_DEFINITION_DEPTH} deep"
    return None


def _edge_depth(node: Value | Type, part: Value | Type) -> int:
    """Specialisation constants may form chains of any length."""
    is_chain = isinstance(node, Declaration) and isinstance(part, Declaration)
    return 0 if is_chain and not node.decorations else 1


def _dependencies(node: Value | Type) -> list[Value | Type]:
    """What must be defined ahead of something."""
    if isinstance(node, Type):
        return [*_ids(node.decorations), *_type_dependencies(node)]
    if isinstance(node, Function) or node.op.extended_set:
        return []  # These may be named before they are defined.
    parts: list[Value | Type] = [node.type, *node.operands, *_ids(node.decorations)]
    if isinstance(node, Variable):
        parts.append(node.data_type)
        if node.initializer is not None:
            parts.append(node.initializer)
    return parts


def _type_dependencies(type: Type) -> list[Value | Type]:
    if isinstance(type, types.ArrayType):
        return [type.element] if type.spec_length is None else [type.element, type.spec_length]
    if isinstance(type, types.StructType):
        ids = [id for member in type.members for id in _ids(member.decorations)]
        return [*ids, *(member.type for member in type.members)]
    if isinstance(type, types.PointerType) and type.pointee.kind != types.STRUCT_KIND:
        return [type.pointee]
    return list(type.operands) if isinstance(type, types.OpaqueType) else []


def _ids(decorations: tuple[Decoration, ...]) -> list[Value]:
    return [id for decoration in decorations for id in decoration.ids]
