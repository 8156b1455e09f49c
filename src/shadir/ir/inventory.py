"""The types, constants and declarations that a shader uses, which it does not list itself."""

from __future__ import annotations

from typing import TypeAlias

from shadir.ir.control import Construct, joins_of
from shadir.ir.debug import Location
from shadir.ir.decorations import Decoration
from shadir.ir.instructions import Instr
from shadir.ir.notes import live_notes
from shadir.ir.shader import Function, Shader
from shadir.ir.types import (
    ArrayType,
    ImageType,
    OpaqueType,
    PointerType,
    SampledImageType,
    SequenceType,
    StructType,
    Type,
)
from shadir.ir.values import Value

# A type, or a value whose uses are not tracked.
Node: TypeAlias = Type | Value


def made_from(node: Node) -> list[Node]:
    """What must exist before a node can be made. These edges form no cycle."""
    parts: list[Node] = []
    if isinstance(node, Value):
        parts.append(node.type)
        if not node.op.extended_set:
            _add_untracked(parts, node.operands)
    elif isinstance(node, SequenceType):
        parts.append(node.element)
        if isinstance(node, ArrayType) and node.spec_length is not None:
            parts.append(node.spec_length)
    elif isinstance(node, StructType):
        parts.extend([member.type for member in node.members])
    elif isinstance(node, PointerType):
        if not isinstance(node.pointee, StructType):
            parts.append(node.pointee)
    elif isinstance(node, ImageType):
        parts.append(node.texel)
    elif isinstance(node, SampledImageType):
        parts.append(node.image)
    elif isinstance(node, OpaqueType):
        _add_untracked(parts, node.operands)
    return parts


def also_names(node: Node) -> list[Node]:
    """The other nodes that a node refers to, which may lead back to it."""
    named: list[Node] = []
    _add_ids(named, node.decorations)
    if isinstance(node, Value):
        if node.op.extended_set:
            _add_untracked(named, node.operands)
    elif isinstance(node, StructType):
        for member in node.members:
            _add_ids(named, member.decorations)
    elif isinstance(node, PointerType) and isinstance(node.pointee, StructType):
        named.append(node.pointee)
    return named


def _add_untracked(nodes: list[Node], values: list[Value]) -> None:
    for value in values:
        if not value.tracked:
            nodes.append(value)


def _add_ids(nodes: list[Node], decorations: tuple[Decoration, ...]) -> None:
    for decoration in decorations:
        if decoration.ids:
            _add_untracked(nodes, list(decoration.ids))


def _location_operands(loc: Location) -> list[Value]:
    return [*([] if loc.file is None else [loc.file]), *loc.span, *loc.scope]


def defined_in(function: Function) -> list[Value]:
    """Its parameters, locals, instructions and block arguments."""
    defined: list[Value] = [*function.params, *function.locals]
    for instr in function.instructions():
        defined.append(instr)
        if isinstance(instr, Construct):
            for join in joins_of(instr):
                defined.extend(join.params)
    return defined


class Inventory:
    """`nodes` has each node after those that it is `made_from`. `holders`: the tracked values."""

    def __init__(self, shader: Shader) -> None:
        self.nodes: list[Node] = []
        self.holders: list[Value] = [*shader.variables, *shader.functions]
        self._constants = shader.constants
        self._seen: set[Node] = set()
        self._worklist: list[Node] = [*shader.declarations, *shader.debug]
        self._loc: Location | None = None
        for entry in shader.entry_points:
            _add_untracked(self._worklist, entry.interface)
        variables = shader.variables.copy()
        for function in shader.functions:
            self.holders.extend(defined_in(function))
            variables.extend(function.locals)
            _add_ids(self._worklist, function.execution_modes)
            if function.debug is not None:
                self._worklist.append(function.debug)
        for variable in variables:
            if variable.initializer is not None:
                self._add_if_untracked(variable.initializer)
        for holder in self.holders:
            self._visit(holder)
        index = 0
        while index < len(self._worklist):
            self._add(self._worklist[index])
            index += 1

    def holders_that_may_use(self, values: dict[Value, Value]) -> list[Value]:
        """All but the instructions that plainly refer to none of the keys."""
        found: list[Value] = []
        for holder in self.holders:
            if not isinstance(holder, Instr) or holder.notes is not None or holder.decorations:
                found.append(holder)
                continue
            for operand in holder.operands:
                if operand in values:
                    found.append(holder)
                    break
        return found

    def _add_if_untracked(self, value: Value) -> None:
        if not value.tracked and value not in self._seen:
            self._add(value)

    def _visit(self, holder: Value) -> None:
        if holder.type not in self._seen:
            self._add(holder.type)
        for operand in holder.operands:
            self._add_if_untracked(operand)
        if holder.decorations:
            _add_ids(self._worklist, holder.decorations)
        self._visit_location(holder.loc)
        if isinstance(holder, Instr) and holder.notes is not None:
            for note in live_notes(self._constants, holder.notes):
                self._visit_location(note.loc)
                for operand in note.operands:
                    self._add_if_untracked(operand.latest())

    def _visit_location(self, loc: Location | None) -> None:
        if loc is None or loc is self._loc:
            return
        self._loc = loc
        for value in _location_operands(loc):
            self._add_if_untracked(value)

    def _add(self, root: Node) -> None:
        # Specialisation constants form chains of any length, so this cannot recurse.
        stack = [root]
        while stack:
            node = stack[-1]
            if node in self._seen:
                stack.pop()
                continue
            missing = [part for part in made_from(node) if part not in self._seen]
            if missing:
                stack.extend(reversed(missing))
            else:
                self._seen.add(node)
                self.nodes.append(node)
                self._worklist.extend(also_names(node))
                if isinstance(node, Value) and node.loc is not None:
                    self._worklist.extend(_location_operands(node.loc))
