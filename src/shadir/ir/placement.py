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
# They set up the module, and define nothing either.
SETTINGS: Final = frozenset(
    [
        spv.Op.SamplerImageAddressingModeNV,
        spv.Op.ConditionalCapabilityINTEL,
        spv.Op.ConditionalExtensionINTEL,
    ]
)
# The core instructions of a data graph are declarations of this set, which no module imports. Like
# extended instructions, they keep their order and may name what is defined later.
GRAPH_SET: Final = "<graph>"
GRAPH_OPCODES: Final = frozenset(
    [
        spv.Op.GraphEntryPointARM,
        spv.Op.GraphARM,
        spv.Op.GraphInputARM,
        spv.Op.CompositeExtract,
        spv.Op.GraphSetOutputARM,
        spv.Op.GraphEndARM,
    ]
)
# What they declare, a decoration or a memory operand may name.
ALIAS_SCOPES: Final = frozenset(
    [spv.Op.AliasDomainDeclINTEL, spv.Op.AliasScopeDeclINTEL, spv.Op.AliasScopeListDeclINTEL]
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
        return op.extended_set != GRAPH_SET
    if tables.INSTRUCTIONS.get(opcode, "").startswith("R"):
        return False  # A result with no type.
    return opcode not in _MODELLED and opcode not in _DECLARATIONS and opcode not in REMARKS


def may_be_declared(op: Op) -> bool:
    """Whether it may stand outside all functions."""
    opcode = op.opcode
    if not op.traits & PASS_THROUGH:
        return False
    if op.extended_set:
        return op.extended_set != GRAPH_SET or opcode in GRAPH_OPCODES
    if opcode >= _FIRST_OF_EXTENSIONS:
        return opcode not in _MODELLED
    return opcode in _DECLARATIONS or opcode in REMARKS or opcode not in tables.INSTRUCTIONS


def is_commentary(op: Op) -> bool:
    """Whether an extended instruction computes nothing, and so needs no function or graph."""
    return op.is_non_semantic or is_debug_set(op.extended_set)


def misplaced_in_graphs(declarations: list[Declaration]) -> tuple[Declaration, str] | None:
    """The first declaration that is on the wrong side of a graph's bounds, and how."""
    graph: Declaration | None = None
    for each in declarations:
        opcode = each.op.opcode if each.op.extended_set == GRAPH_SET else spv.Op.Nop
        if opcode == spv.Op.GraphARM or opcode == spv.Op.GraphEntryPointARM:
            if graph is not None:
                return each, "it stands inside a graph"
            graph = each if opcode == spv.Op.GraphARM else None
        elif graph is None and each.op.extended_set and not is_commentary(each.op):
            return each, f"{each.op.name} cannot stand outside a function or graph"
        elif opcode == spv.Op.GraphEndARM:
            graph = None
    return None if graph is None else (graph, "the graph has no end")


def is_variable(value: Value) -> bool:
    """Whether an entry point may list it."""
    if isinstance(value, Declaration):
        return value.op.opcode == spv.Op.UntypedVariableKHR and not value.op.extended_set
    return isinstance(value, Variable)
