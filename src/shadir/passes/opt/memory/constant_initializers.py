"""Initialiser lowering: NIR's `nir_lower_variable_initializers`. Each leaf gets a store.

A local is stored at the top of its function, so on every call. A global is stored at the top of
each entry point that reaches it or, for an output, lists it. A value of more than 4,096 leaves is
stored whole.

Only storage of one invocation can be set this way, so workgroup memory and outputs that invocations
share keep their initialisers. So do arrays of specialised length, whose leaves are not known, and
globals that code can reach without passing the top of an entry point just once.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis import alias
from shadir.analysis.accesses import is_exposed
from shadir.analysis.call_graph import CallGraph, root_functions
from shadir.analysis.dominance import DOMINANCE
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.derefs import pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import TEMPORARY_MODES
from shadir.ir.edit.splitting import split_access
from shadir.ir.shader import Function, Shader
from shadir.ir.types import AGGREGATE_KINDS, ArrayType, StructType, Type
from shadir.ir.values import Value, Variable
from shadir.passes.manager.definition import Modes
from shadir.passes.manager.registry import PASSES

MAX_LEAVES: Final = 4096


@PASSES.module_pass(
    "lower-constant-initializers",
    "Turn initialisers into stores",
    options={"modes": TEMPORARY_MODES | {spv.StorageClass.Output}},
    keeps=[DOMINANCE],
)
def lower_constant_initializers(shader: Shader, modes: Modes) -> bool:
    to_store = {
        function: [local for local in function.locals if _may_lower(shader, local, modes)]
        for function in shader.functions
    }
    candidates = [each for each in shader.variables if _may_lower(shader, each, modes)]
    lowered = _assign_globals(shader, candidates, to_store) if candidates else []
    for function, variables in to_store.items():
        builder = Builder(function).at_start(function.body)
        for variable in variables:
            _store_initializer(builder, variable)
        lowered += variables
    for variable in lowered:
        variable.initializer = None
    return bool(lowered)


def _may_lower(shader: Shader, variable: Variable, modes: Modes) -> bool:
    initializer = variable.initializer
    if initializer is None or initializer.op is ops.VARIABLE or variable.mode not in modes:
        return False
    if alias.is_shared(shader, variable.mode) or is_exposed(variable):
        return False
    return _has_fixed_size(variable.data_type, set())


def _has_fixed_size(type: Type, seen: set[Type]) -> bool:
    if isinstance(type, ArrayType):
        return type.length > 0 and _has_fixed_size(type.element, seen)
    if not isinstance(type, StructType) or type in seen:
        return True
    seen.add(type)
    return all(_has_fixed_size(member.type, seen) for member in type.members)


def _assign_globals(
    shader: Shader, candidates: list[Variable], to_store: dict[Function, list[Variable]]
) -> list[Variable]:
    """Schedule each global's store in its entry points, and return the globals that allow it."""
    graph = CallGraph(shader)
    entries = {entry.function for entry in shader.entry_points}
    reached = {root: _variables_used(graph, root) for root in root_functions(shader)}
    outputs = {each for each in candidates if each.mode == spv.StorageClass.Output}
    for entry in shader.entry_points:
        reached[entry.function].update(outputs.intersection(entry.interface))
    assigned = []
    for variable in candidates:
        roots = [root for root, named in reached.items() if variable in named]
        if all(root in entries and not root.use_count for root in roots):
            assigned.append(variable)
            for root in roots:
                to_store[root].append(variable)
    return assigned


def _variables_used(graph: CallGraph, root: Function) -> set[Value]:
    return {
        instr.operands[0]
        for function in graph.reached_from([root])
        for instr in function.instructions_of(ops.DEREF_VAR)
    }


def _store_initializer(builder: Builder, variable: Variable) -> None:
    assert variable.initializer is not None
    store = builder.store(builder.deref(variable), variable.initializer)
    if variable.data_type.leaves <= MAX_LEAVES:
        split_access(store, _has_parts)


def _has_parts(deref: Value) -> bool:
    type = pointer_type(deref).pointee
    return type.kind & AGGREGATE_KINDS != 0 and type.leaves > 0
