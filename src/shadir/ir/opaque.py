"""What is known of the types that passes do not model, for whoever lays them out or runs them.

A *narrow float* is one with an encoding other than IEEE 754's, such as bfloat16.
"""

from __future__ import annotations

from shadir.grammar import spv
from shadir.ir import types
from shadir.ir.types import OpaqueType, Type
from shadir.ir.values import Value, Variable


def is_declared_by(type: Type, opcode: int) -> bool:
    return isinstance(type, OpaqueType) and type.opcode == opcode


def encoding_of(type: Type) -> int | None:
    """The `FPEncoding` of a narrow float."""
    if isinstance(type, OpaqueType) and type.opcode == spv.Op.TypeFloat and len(type.literals) == 2:
        return type.literals[1]
    return None


def component_of(type: Type) -> Type:
    """As `Type.scalar`, but also of a vector of narrow floats or a cooperative matrix."""
    if isinstance(type, OpaqueType) and type.operands:
        if type.opcode == spv.Op.TypeVector or type.opcode == spv.Op.TypeCooperativeMatrixKHR:
            return type.operands[0].type
        return type
    return type.scalar


def as_bits(type: Type) -> Type:
    """The integers that lie in memory as narrow floats do. Any other type is its own."""
    if not isinstance(type, OpaqueType):
        return type
    if encoding_of(type) is not None:
        return types.integer(16 if type.literals[0] == 16 else 8, False)
    if type.opcode == spv.Op.TypeVector and encoding_of(component_of(type)) is not None:
        return types.vector(as_bits(component_of(type)), type.literals[0])
    return type


def untyped_mode(type: Type) -> int | None:
    """The storage class of an untyped pointer."""
    if isinstance(type, OpaqueType) and type.opcode == spv.Op.TypeUntypedPointerKHR:
        return type.literals[0]
    return None


def is_untyped_variable(value: Value) -> bool:
    return value.op.opcode == spv.Op.UntypedVariableKHR and not value.op.extended_set


def stand_in(untyped: Value) -> Variable:
    """A variable like an untyped one, which belongs to no shader. It may hold `void`."""
    data_type = untyped.operands[0].type if untyped.operands else types.VOID
    variable = Variable(data_type, untyped.literals[0], untyped.name)
    variable.decorations = untyped.decorations
    variable.initializer = untyped.operands[1] if len(untyped.operands) > 1 else None
    return variable
