"""WGSL's uniformity analysis, on the IR as the writer will print it.

As in the specification, it is reachability in a graph whose nodes are values and stretches of
control flow. It errs towards "may diverge": local variables are not followed in order, and a call
is opaque. It is not a divergence analysis, since it asks only what a WGSL compiler will accept.
"""

from __future__ import annotations

from typing import Final

from shadir.formats.wgsl import memory, subgroups
from shadir.formats.wgsl.refusal import NotExpressible
from shadir.grammar import spv
from shadir.ir import decorations, ops
from shadir.ir.control import Construct, Exit, Loop, joins_of
from shadir.ir.derefs import constant_index, is_step, pointer_type, variable_of
from shadir.ir.instructions import Block, Instr
from shadir.ir.op import READS, READS_OTHER_LANES, UNKNOWN, Op
from shadir.ir.shader import Function
from shadir.ir.values import Constant, Value

Mode = spv.StorageClass

_UNIFORM_BUILT_INS: Final = (spv.BuiltIn.WorkgroupId, spv.BuiltIn.NumWorkgroups)
WORKGROUP_MEMORY: Final = spv.MemorySemantics.AcquireRelease | spv.MemorySemantics.WorkgroupMemory
_RELATIVE_SHUFFLES: Final = ops.named("group_shuffle_xor group_shuffle_up group_shuffle_down")
_VARYING: Final = object()
# The depth that a return leaves to.
_FUNCTION: Final = -1


def needs_other_lanes(op: Op) -> bool:
    """As WGSL has it. A call only might, and a gather takes no derivative there."""
    return op.traits & (READS_OTHER_LANES | UNKNOWN) == READS_OTHER_LANES and op is not ops.GATHER


def is_barrier(instr: Value | None) -> bool:
    return instr is not None and (instr.op is ops.CONTROL_BARRIER or instr.op is ops.MEMORY_BARRIER)


def rules_to_switch_off(function: Function, is_entry: bool) -> set[str]:
    """The diagnostics that its code would trigger. Vulkan does not check these rules either.

    The rule for barriers cannot be switched off, so a barrier that breaks it is refused.
    """
    rules: dict[str, list[Instr]] = {}
    for instr in function.instructions():
        if is_barrier(instr):
            rules.setdefault("", []).append(instr)
        elif needs_other_lanes(instr.op):
            is_group = instr.op in subgroups.PRINTERS
            rule = "subgroup_uniformity" if is_group else "derivative_uniformity"
            rules.setdefault(rule, []).append(instr)
    graph = UniformityGraph(function) if rules and is_entry else None
    triggered = set()
    for rule, instructions in rules.items():
        found = instructions[0] if graph is None else graph.first_divergent(instructions)
        if found is not None and not rule:
            raise NotExpressible("barrier in control flow that may not be uniform", found)
        if found is not None or any(_has_varying_distance(each) for each in instructions):
            triggered.add(rule)
    return triggered


def _has_varying_distance(instr: Instr) -> bool:
    """The relative shuffles also want a uniform operand."""
    return instr.op in _RELATIVE_SHUFFLES and instr.operands[-1].tracked


def is_uniform_load(instr: Value) -> bool:
    """A load of workgroup memory between two barriers is what `workgroupUniformLoad` does."""
    if not isinstance(instr, Instr) or instr.op is not ops.ATOMIC_LOAD:
        return False
    deref = instr.operands[0]
    if pointer_type(deref).mode != Mode.Workgroup:
        return False
    while is_step(deref) and constant_index(deref) is not None:
        deref = deref.operands[0]
    return deref.op is ops.DEREF_VAR and _is_for_workgroup(instr.prev, instr.next)


def _is_for_workgroup(*barriers: Instr | None) -> bool:
    wanted = [spv.Scope.Workgroup, spv.Scope.Workgroup, WORKGROUP_MEMORY]
    return all(
        each is not None
        and each.op is ops.CONTROL_BARRIER
        and [operand.bits for operand in each.operands if isinstance(operand, Constant)] == wanted
        for each in barriers
    )


class UniformityGraph:
    """Of an entry point's function."""

    def __init__(self, function: Function) -> None:
        # For each node, those that may vary if it does.
        self._dependents: dict[object, list[object]] = {}
        self._flows: dict[Instr, object] = {}
        self._depths: dict[Instr, int] = {}
        self._leaves_to = 0
        self._read_only = memory.read_only_buffers(function.shader)
        self._block(function.body, object(), 0)
        self._varying = {_VARYING}
        pending = [_VARYING]
        while pending:
            for node in self._dependents.get(pending.pop(), []):
                if node not in self._varying:
                    self._varying.add(node)
                    pending.append(node)

    def first_divergent(self, instructions: list[Instr]) -> Instr | None:
        """The first that does not stand in uniform control flow."""
        return next((each for each in instructions if self._flows[each] in self._varying), None)

    def _depend(self, node: object, source: object) -> None:
        self._dependents.setdefault(source, []).append(node)

    def _block(self, block: Block, flow: object, depth: int) -> object:
        """Gives the flow at its end. `_leaves_to` drops to the outermost depth that it exits to."""
        instr = block.first
        while instr is not None:
            self._flows[instr] = flow
            self._depend(instr, flow)
            for operand in instr.operands:
                if operand.tracked:
                    self._depend(instr, operand)
            if isinstance(instr, Construct):
                flow = self._construct(instr, flow, depth)
            elif isinstance(instr, Exit):
                flow = self._exit(instr, flow)
            elif instr.op.terminates and instr.op is not ops.UNREACHABLE:
                self._leaves_to = _FUNCTION
            else:
                self._effects(instr)
            instr = instr.next
        return flow

    def _construct(self, construct: Construct, flow: object, depth: int) -> object:
        """The construct is the node for the flow inside it."""
        outer, self._leaves_to = self._leaves_to, depth
        self._depths[construct] = depth
        for join in joins_of(construct):
            for param in join.params:
                for initial in param.operands:
                    self._depend(param, initial)
        after = object()
        if isinstance(construct, Loop):
            at_end = self._block(construct.body, construct, depth + 1)
            self._depend(construct, self._block(construct.continuing, at_end, depth + 1))
            self._depend(after, construct)
        else:
            for block in construct.blocks:
                self._depend(after, self._block(block, construct, depth + 1))
        reconverges = self._leaves_to >= depth
        self._leaves_to = min(outer, self._leaves_to)
        return flow if reconverges else after

    def _exit(self, exit: Exit, flow: object) -> object:
        self._leaves_to = min(self._leaves_to, self._depths[exit.target.owner])
        if exit.op is ops.EXIT_IF:
            flow = object()
            self._depend(flow, self._flows[exit])
            self._depend(flow, exit.condition)
        for param in exit.target.params:
            self._depend(param, flow)
            self._depend(param, exit.operands[param.index])
        return flow

    def _effects(self, instr: Instr) -> None:
        op = instr.op
        if op is ops.LOAD:
            if not _is_uniform_memory(instr.operands[0], self._read_only):
                self._depend(instr, _VARYING)
        elif op is ops.STORE:
            variable = variable_of(instr.operands[0])
            if variable is not None and variable.mode == Mode.Function:
                self._depend(variable, instr)
        elif op.traits & (READS | READS_OTHER_LANES) and not is_uniform_load(instr):
            self._depend(instr, _VARYING)
            for operand in instr.operands:
                variable = variable_of(operand)
                if variable is not None and variable.mode == Mode.Function:
                    self._depend(variable, _VARYING)


def _is_uniform_memory(deref: Value, read_only: set[Value]) -> bool:
    """A local is as uniform as what is stored in it, which the graph says."""
    variable = variable_of(deref)
    if variable is None:
        return False
    if variable.mode == Mode.Input:
        built_in = decorations.number(variable.decorations, spv.Decoration.BuiltIn)
        return built_in in _UNIFORM_BUILT_INS
    return variable.mode == Mode.Function or memory.never_changes(deref, read_only)
