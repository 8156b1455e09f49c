"""What the code of each entry point refers to.

Whatever a function under it mentions counts, whether or not that code ever runs. Each function is
looked at once, however many entry points reach it: what it uses is a set of bits, which its
callers take in.
"""

from __future__ import annotations

from collections.abc import Iterator

from shadir.analysis.call_graph import CallGraph
from shadir.analysis.interface import WORKGROUP_MODELS
from shadir.grammar import spv
from shadir.ir import decorations, ops
from shadir.ir.derefs import pointer_type
from shadir.ir.instructions import Instr
from shadir.ir.inventory import Inventory, Node, defined_in, made_from
from shadir.ir.shader import EntryPoint, Function, Shader
from shadir.ir.types import PointerType, StructType, innermost
from shadir.ir.values import Value, Variable

# A global variable, one member of its block by index, or a specialisation constant.
Referent = Value | tuple[Value, int]


def referents_in(function: Function) -> set[Referent]:
    return _ReferenceFinder(function.shader).named_by(function)


def referents_of(shader: Shader) -> dict[EntryPoint, set[Referent]]:
    finder = _ReferenceFinder(shader)
    return {entry: finder.used_by(entry) for entry in shader.entry_points}


class _ReferenceFinder:
    def __init__(self, shader: Shader) -> None:
        self._numbers: dict[Referent, int] = {}
        self._globals = set(shader.variables)
        # The specialisation constants that each type or constant depends on.
        self._in_node: dict[Node, int] = {}
        self._in_workgroup_size = 0
        for node in Inventory(shader).nodes:
            self._add_node(node)
        self._in_function: dict[Function, int] = {}
        graph = CallGraph(shader)
        for function in graph.bottom_up:
            bits = 0
            for callee in graph.callees[function]:
                bits |= self._in_function[callee]
            for value in defined_in(function):
                bits |= self._in_value(value)
            self._in_function[function] = bits
        self._referents = list(self._numbers)

    def used_by(self, entry: EntryPoint) -> set[Referent]:
        bits = self._in_function[entry.function]
        bits |= self._in_workgroup_size if entry.model in WORKGROUP_MODELS else 0
        for mode in entry.function.execution_modes:
            for value in mode.ids:
                bits |= self._in_node[value]
        return self._listed(bits)

    def named_by(self, function: Function) -> set[Referent]:
        return self._listed(self._in_function[function])

    def _listed(self, bits: int) -> set[Referent]:
        found = set()
        while bits:
            found.add(self._referents[bits.bit_length() - 1])
            bits ^= 1 << bits.bit_length() - 1
        return found

    def _bit(self, referent: Referent) -> int:
        return 1 << self._numbers.setdefault(referent, len(self._numbers))

    def _add_node(self, node: Node) -> None:
        bits = 0
        if isinstance(node, Value) and decorations.has(node.decorations, spv.Decoration.SpecId):
            bits = self._bit(node)
        for part in made_from(node):
            bits |= self._in_node[part]
        self._in_node[node] = bits
        built_in = decorations.number(node.decorations, spv.Decoration.BuiltIn)
        if built_in == spv.BuiltIn.WorkgroupSize:
            self._in_workgroup_size |= bits

    def _in_value(self, value: Value) -> int:
        type = value.type.pointee if isinstance(value.type, PointerType) else value.type
        bits = self._in_node.get(type, 0)
        for operand in value.operands:
            if operand in self._globals:
                bits |= self._bit(operand) | self._in_value(operand)
            bits |= self._in_node.get(operand, 0)
        if isinstance(value, Variable) and (initializer := value.initializer) is not None:
            is_global = initializer in self._globals
            bits |= self._bit(initializer) if is_global else self._in_node.get(initializer, 0)
        if isinstance(value, Instr) and value.op is ops.DEREF_VAR:
            variable = value.operands[0]
            for index in set(_members_behind(value)) if variable in self._globals else ():
                bits |= self._bit((variable, index))
        return bits


def _members_behind(deref: Instr) -> Iterator[int]:
    """The members of a block, or of an array of blocks, that the users of a deref reach."""
    block = innermost(pointer_type(deref).pointee)
    for user in deref.users() if isinstance(block, StructType) else ():
        if user.op is ops.DEREF_ELEMENT:
            yield from _members_behind(user)
        elif user.op is ops.DEREF_MEMBER or user.op is ops.ARRAY_LENGTH:
            yield user.literals[0]
        else:
            yield from range(block.length)
