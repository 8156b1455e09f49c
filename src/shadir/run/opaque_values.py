"""How values of the types that passes do not model are held while a shader runs.

Each is held as an array. A cooperative matrix is dealt out like cards: with its elements counted
row by row, component `k` of invocation `i` of the `n` that share it is element `k * n + i`.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import prod
from typing import Final

from shadir.analysis.interface import WORKGROUP_MODELS, Interface, check_count
from shadir.analysis.spec_constants import SpecEvaluator, operation_of
from shadir.errors import InputError
from shadir.grammar import spv
from shadir.ir import types
from shadir.ir.opaque import component_of, is_declared_by, untyped_mode
from shadir.ir.types import ArrayType, Member, OpaqueType, StructType, Type
from shadir.ir.values import Value
from shadir.run.narrow_floats import narrow_float_of

# The words of a tensor layout and of a tensor view: so many for each dimension, and so many more.
_TENSOR_WORDS: Final = {spv.Op.TypeTensorLayoutNV: (5, 1), spv.Op.TypeTensorViewNV: (2, 4)}
_MAX_TENSOR_DIMENSIONS: Final = 5


@dataclass(frozen=True)
class MatrixShape:
    """A cooperative matrix, and how many invocations hold it together."""

    rows: int
    columns: int
    holders: int

    @property
    def size(self) -> int:
        return self.rows * self.columns

    @property
    def length(self) -> int:
        """The most components that any invocation holds."""
        return -(-self.size // self.holders)


def is_known(type: Type) -> bool:
    """Whether a value of this type can be held. An array or struct answers only for itself."""
    if not isinstance(type, OpaqueType) or type.opcode in _TENSOR_WORDS:
        return True
    component = component_of(type)
    is_number = component.scalar_kind != 0 or narrow_float_of(component) is not None
    return is_number or untyped_mode(type) is not None


class OpaqueValues(SpecEvaluator):
    """Their sizes depend on constants, and some constants on their sizes."""

    def __init__(self, interface: Interface, subgroup_size: int) -> None:
        super().__init__(interface.entry.function.shader, interface.constants.spec)
        self._group_size, self._subgroup_size = prod(interface.local_size), subgroup_size
        if interface.model in WORKGROUP_MODELS:
            self._subgroup_size = min(subgroup_size, self._group_size)
        self._expanded: dict[Type, Type] = {}

    def compute(self, declaration: Value, operands: list[Value]) -> Value:
        op = operation_of(declaration)[0]
        if op.opcode == spv.Op.CooperativeMatrixLengthKHR and not op.extended_set:
            return self.pool.integer(declaration.type, self.matrix(operands[0].type).length)
        return super().compute(declaration, operands)

    def parameters(self, type: Type) -> list[int]:
        """The constants in a type's declaration. A type among them counts as 0."""
        assert isinstance(type, OpaqueType)
        return [self.integer(each) for each in type.operands]

    def matrix(self, type: Type) -> MatrixShape:
        if not is_declared_by(type, spv.Op.TypeCooperativeMatrixKHR):
            raise InputError("an instruction on cooperative matrices is given another type")
        _, scope, rows, columns, _ = self.parameters(type)
        if rows < 1 or columns < 1:
            raise InputError(f"specialisation gives a cooperative matrix the size {rows}x{columns}")
        check_count(rows * columns)
        holders = self._subgroup_size if scope == spv.Scope.Subgroup else self._group_size
        return MatrixShape(rows, columns, max(holders, 1))

    def dimensions(self, tensor: Type) -> int:
        """Of a tensor layout or view."""
        count = self.parameters(tensor)[0]
        if not 1 <= count <= _MAX_TENSOR_DIMENSIONS:
            raise InputError(f"a tensor has 1 to {_MAX_TENSOR_DIMENSIONS} dimensions, not {count}")
        return count

    def expand(self, type: Type) -> Type:
        """The same type, with an array wherever it has one that is held as an array."""
        if type.plain:
            return type
        if type not in self._expanded:
            self._expanded[type] = self._expand(type)
        return self._expanded[type]

    def _expand(self, type: Type) -> Type:
        if isinstance(type, ArrayType):
            if (element := self.expand(type.element)) is not type.element:
                return ArrayType(element, type.length, type.stride, type.spec_length)
        elif isinstance(type, StructType):
            members = [Member(self.expand(m.type), m.name, m.decorations) for m in type.members]
            if any(a.type is not b.type for a, b in zip(members, type.members, strict=True)):
                return StructType(type.name).define(members)
        elif isinstance(type, OpaqueType) and is_known(type):
            if type.opcode == spv.Op.TypeVector:
                return types.array(component_of(type), type.literals[0])
            if type.opcode == spv.Op.TypeCooperativeMatrixKHR:
                return types.array(component_of(type), self.matrix(type).length)
            if type.opcode in _TENSOR_WORDS:
                each, more = _TENSOR_WORDS[type.opcode]
                return types.array(types.U32, each * self.dimensions(type) + more)
        return type
