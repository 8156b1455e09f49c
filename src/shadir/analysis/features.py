"""The features of SPIR-V that a shader uses: what the grammar lists requirements for."""

from __future__ import annotations

from typing import Final

from shadir.grammar import requirements, spv
from shadir.ir import flags, ops
from shadir.ir.debug import is_debug_set
from shadir.ir.decorations import Decoration
from shadir.ir.inventory import Inventory
from shadir.ir.op import GLSL_SET, LOWERED, PASS_THROUGH, Op
from shadir.ir.shader import Shader
from shadir.ir.types import ImageType, OpaqueType, PointerType, StructType, Type
from shadir.ir.values import HOLE, Constant, Declaration, Value

_KNOWN_SETS: Final = ("", GLSL_SET, "OpenCL.std")
_ANY_SCOPE: Final = (spv.Scope.Device, spv.Scope.Subgroup)


class Features:
    """`used` has the numbers of each kind of the grammar, with `Op` and `Glsl` for instructions.

    It is `complete` unless the shader has instructions whose needs the grammar does not state.
    """

    def __init__(self, shader: Shader) -> None:
        self.used: dict[str, set[int]] = {}
        self.complete = True
        self.types: list[Type] = []
        self.by_opcode: dict[int, list[Value]] = {}
        self._record("AddressingModel", shader.addressing_model)
        self._record("MemoryModel", shader.memory_model)
        for entry in shader.entry_points:
            self._record("ExecutionModel", entry.model)
        for function in shader.functions:
            for mode in function.execution_modes:
                self._record("ExecutionMode", mode.kind)
        inventory = Inventory(shader)
        by_op: dict[Op, list[Value]] = {}
        for node in [*inventory.nodes, *inventory.holders]:
            if isinstance(node, Type):
                self._record_type(node)
            else:
                by_op.setdefault(node.op, []).append(node)
                self._record_decorations(node.decorations)
                if node.flags & flags.NON_UNIFORM:
                    self._record("Decoration", spv.Decoration.NonUniform)
        for op, values in by_op.items():
            self._record_op(op, values)

    def uses(self, kind: str, number: int) -> bool:
        return kind in self.used and number in self.used[kind]

    def instances(self, opcodes: list[int]) -> list[Value]:
        return [value for opcode in opcodes for value in self.by_opcode.get(opcode, [])]

    def _record(self, kind: str, number: int) -> None:
        self.used.setdefault(kind, set()).add(number)

    def _record_decorations(self, decorations: tuple[Decoration, ...]) -> None:
        for decoration in decorations:
            self._record("Decoration", decoration.kind)
            if decoration.kind == spv.Decoration.BuiltIn and decoration.words:
                self._record("BuiltIn", decoration.words[0])

    def _record_type(self, type: Type) -> None:
        self.types.append(type)
        self._record_decorations(type.decorations)
        if isinstance(type, StructType):
            for member in type.members:
                self._record_decorations(member.decorations)
        elif isinstance(type, PointerType):
            self._record("StorageClass", type.mode)
        elif isinstance(type, ImageType):
            self._record("Dim", type.dim)
            self._record("ImageFormat", type.format)
        elif isinstance(type, OpaqueType):
            self._record("Op", type.opcode)
            if type.opcode == spv.Op.TypeUntypedPointerKHR:
                self._record("StorageClass", type.literals[0])

    def _record_op(self, op: Op, values: list[Value]) -> None:
        name = op.extended_set
        if op.traits & LOWERED:
            self.complete = False
        elif name == GLSL_SET:
            self._record("Glsl", op.opcode)
        elif name:
            self.complete &= name in _KNOWN_SETS or op.is_non_semantic or is_debug_set(name)
        elif op is ops.DEREF_PTR_AS_ARRAY:
            self._record("Op", spv.Op.PtrAccessChain)
        else:
            self._record("Op", op.opcode)
            self.by_opcode.setdefault(op.opcode, []).extend(values)
            kind = requirements.FIRST_LITERAL.get(op.opcode)
            scopes = requirements.SCOPES.get(op.opcode)
            for value in values:
                if scopes is not None or value.literals:
                    self._record_operands(value, kind, scopes or ())

    def _record_operands(self, value: Value, kind: str | None, scopes: tuple[int, ...]) -> None:
        literals, operands = value.literals, value.operands
        if kind == "ImageOperands" and literals:
            for bit in range(literals[0].bit_length()):
                if literals[0] >> bit & 1:
                    self._record(kind, 1 << bit)
        elif kind is not None and literals:
            self._record(kind, literals[0])
        elif value.op.opcode == spv.Op.SpecConstantOp and literals:
            self._record("Op", literals[0])
        for index, operand in enumerate(operands):
            if index in scopes or _may_be_memory_scope(value, index):
                self._record_scope(operand)

    def _record_scope(self, scope: Value) -> None:
        if isinstance(scope, Constant):
            self._record("Scope", scope.bits)
        elif isinstance(scope, Declaration):
            for each in _ANY_SCOPE:
                self._record("Scope", each)


def _may_be_memory_scope(value: Value, index: int) -> bool:
    """The scopes of memory and image operands follow their mask."""
    if not (value.flags & flags.PINNED or value.op.traits & PASS_THROUGH):
        return False
    trailing = len(value.operands) - value.literals.count(HOLE)
    return index >= trailing and not isinstance(value, Declaration)
