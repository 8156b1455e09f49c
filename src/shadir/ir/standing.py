"""Where an instruction that passes through may stand. An extension's op may stand anywhere."""

from __future__ import annotations

from typing import Final

from shadir.grammar import spv, tables
from shadir.ir import ops
from shadir.ir.debug import is_debug_set
from shadir.ir.op import PASS_THROUGH, Op
from shadir.ir.values import Declaration, Value, Variable

_FIRST_OF_EXTENSIONS: Final = 4096

# They tell of the source, and define nothing.
REMARKS: Final = frozenset(
    [spv.Op.Source, spv.Op.SourceContinued, spv.Op.SourceExtension, spv.Op.ModuleProcessed]
)
TERMINATORS: Final = frozenset(
    [spv.Op.Return, spv.Op.ReturnValue, *[op.opcode for op in ops.ALL if op.terminates]]
)
_DECLARATIONS: Final = frozenset(
    [
        *range(spv.Op.ConstantTrue, spv.Op.SpecConstantOp + 1),
        spv.Op.ConstantPipeStorage,
        spv.Op.String,
    ]
)
# The IR says these in ways of its own.
_MODELLED: Final = frozenset(
    [
        *range(spv.Op.Nop, spv.Op.TypeForwardPointer + 1),
        *range(spv.Op.Function, spv.Op.FunctionEnd + 1),
        *range(spv.Op.Decorate, spv.Op.GroupMemberDecorate + 1),
        *range(spv.Op.Phi, spv.Op.Switch + 1),
        spv.Op.Variable,
        spv.Op.NoLine,
        spv.Op.ExecutionModeId,
        spv.Op.DecorateId,
        spv.Op.DecorateString,
        spv.Op.MemberDecorateString,
        spv.Op.MemberDecorateIdEXT,
        spv.Op.ExtInstWithForwardRefsKHR,
    ]
)


def may_be_code(op: Op) -> bool:
    opcode = op.opcode
    if op.extended_set:
        return True
    if tables.INSTRUCTIONS.get(opcode, "").startswith("R"):
        return False  # A result with no type.
    return opcode not in _MODELLED and opcode not in _DECLARATIONS and opcode not in REMARKS


def may_be_declared(op: Op) -> bool:
    """Whether it may stand outside all functions."""
    opcode = op.opcode
    if not op.traits & PASS_THROUGH:
        return False
    if op.extended_set:
        return op.is_non_semantic or is_debug_set(op.extended_set)
    if opcode >= _FIRST_OF_EXTENSIONS:
        return opcode not in _MODELLED
    return opcode in _DECLARATIONS or opcode in REMARKS or opcode not in tables.INSTRUCTIONS


def is_variable(value: Value) -> bool:
    """Whether an entry point may list it."""
    if isinstance(value, Declaration):
        return value.op.opcode == spv.Op.UntypedVariableKHR and not value.op.extended_set
    return isinstance(value, Variable)
