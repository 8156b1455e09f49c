"""The cost of a whole shader: each instruction's cost, times a guess at how often it runs."""

from __future__ import annotations

from math import prod
from typing import Final

from shadir.analysis.call_graph import CallGraph, root_functions
from shadir.analysis.costs import weigh
from shadir.analysis.frequency import Frequencies, estimate_trip_count
from shadir.analysis.interface import execution_modes, local_size_of
from shadir.analysis.pressure import Pressure
from shadir.analysis.spec_constants import SpecEvaluator
from shadir.analysis.uniformity import CONSTANT, Uniformity
from shadir.analysis.work import NO_WORK, Work, instr_work
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.control import Construct, Loop
from shadir.ir.instructions import Block, Instr
from shadir.ir.shader import Function, Shader
from shadir.ir.values import Value

# What a driver adds to a vertex shader, to assemble and cull primitives. It is fitted too.
VERTEX_COST: Final = 39.0
_SUBGROUP_SIZE: Final = 32
_MAX_TRIP_COUNT: Final = 255


class CostEstimate:
    """`work` has what each instruction does once, and `frequency` its runs in one invocation."""

    def __init__(self, shader: Shader, root: Function | None = None) -> None:
        """With a `root`, only that function is called from outside."""
        self.work: dict[Instr, Work] = {}
        self.frequency: dict[Instr, float] = {}
        self._shader = shader
        self._functions = CallGraph(shader).bottom_up
        self._uniformity = Uniformity()
        roots = root_functions(shader) or [f for f in self._functions if not f.use_count]
        self._calls: dict[Value, float] = dict.fromkeys([root] if root else roots, 1.0)
        for function in reversed(self._functions):
            self._add_function(function)

    def cost(self, instr: Instr) -> float:
        """Of one run, without what a construct holds or a call runs."""
        return weigh(self.work[instr])

    def total(self) -> float:
        """The sum over all instructions."""
        return sum(self.cost(instr) * runs for instr, runs in self.frequency.items())

    def overall(self) -> float:
        """The total, with the costs of an invocation that belong to no instruction."""
        return (self.total() + VERTEX_COST * self.vertex_stages()) * self.lanes_per_invocation()

    def vertex_stages(self) -> int:
        return sum(entry.model == spv.ExecutionModel.Vertex for entry in self._shader.entry_points)

    def lanes_per_invocation(self) -> float:
        """A workgroup takes whole subgroups, and pays for the lanes that it leaves idle."""
        shader, entries = self._shader, self._shader.entry_points
        if len(entries) != 1 or entries[0].model != spv.ExecutionModel.GLCompute:
            return 1.0
        constants = SpecEvaluator(shader)
        modes = execution_modes(entries[0], constants)
        size = max(prod(local_size_of(shader, entries[0].model, modes, constants)), 1)
        return (size + -size % _SUBGROUP_SIZE) / size

    def registers(self) -> int:
        """The most 32-bit registers that one invocation's values fill at one point."""
        peaks: dict[Value, int] = {}
        for function in self._functions:
            pressure = Pressure(function, self._uniformity)
            calls = function.instructions_of(ops.CALL)
            in_calls = [pressure.after(call) + peaks[call.operands[0]] for call in calls]
            peaks[function] = max([pressure.peak, *in_calls])
        return max(peaks.values(), default=0)

    def _add_function(self, function: Function) -> None:
        uniformity = self._uniformity
        frequencies = Frequencies(function, uniformity)

        def walk(block: Block, iterations: float, depth: int) -> None:
            for instr in block.instructions():
                folds = uniformity.level(instr) == CONSTANT and instr.op is not ops.LOOP
                uniform = uniformity.is_uniform(instr)
                self.work[instr] = NO_WORK if folds else instr_work(instr, uniform)
                runs = self.frequency[instr] = iterations * frequencies.of(instr)
                if instr.op is ops.CALL:
                    callee = instr.operands[0]
                    self._calls[callee] = self._calls.get(callee, 0.0) + runs
                elif isinstance(instr, Loop):
                    runs *= estimate_trip_count(function.shader, instr, depth, _MAX_TRIP_COUNT)
                    for inner in instr.blocks:
                        walk(inner, runs, depth + 1)
                elif isinstance(instr, Construct):
                    for inner in instr.blocks:
                        walk(inner, iterations, depth)

        walk(function.body, self._calls.get(function, 0.0), 0)
