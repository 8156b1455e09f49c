"""The cost of a whole shader: each instruction's cost, times a guess at how often it runs."""

from __future__ import annotations

from typing import Final

from shadir.analysis.call_graph import CallGraph, root_functions
from shadir.analysis.costs import weigh
from shadir.analysis.liveness import peak_live_values
from shadir.analysis.trip_count import find_counted_exit
from shadir.analysis.uniformity import CONSTANT, Uniformity
from shadir.analysis.work import NO_WORK, Work, instr_work, scalars
from shadir.ir import ops, types
from shadir.ir.control import Construct, Loop
from shadir.ir.instructions import Block, Instr
from shadir.ir.op import ROUNDS
from shadir.ir.shader import Function, Shader
from shadir.ir.values import Value

# How often a subgroup enters a given arm: it does if any of its invocations does.
_UNIFORM_ARM: Final = 0.5
_DIVERGENT_ARM: Final = 0.75
# The trip counts of loops that cannot be counted, from the outermost in.
_GUESSED_TRIP_COUNTS: Final = (8, 4, 2)
_MAX_TRIP_COUNT: Final = 32
# No GPU has more registers, so a larger value is in memory.
_MAX_REGISTERS: Final = 256


class CostEstimate:
    """`work` has what each instruction does once, and `frequency` its runs in one invocation."""

    def __init__(self, shader: Shader) -> None:
        self.work: dict[Instr, Work] = {}
        self.frequency: dict[Instr, float] = {}
        self._shader = shader
        self._functions = CallGraph(shader).bottom_up
        self._uniformity = {function: Uniformity(function) for function in self._functions}
        roots = root_functions(shader) or [f for f in self._functions if not f.use_count]
        self._calls: dict[Value, float] = dict.fromkeys(roots, 1.0)
        for function in reversed(self._functions):
            self._walk(function, function.body, self._calls.get(function, 0.0), 0)

    def cost(self, instr: Instr) -> float:
        """Of one run, without what a construct holds or a call runs."""
        return weigh(self.work[instr])

    def total(self) -> float:
        return sum(self.cost(instr) * runs for instr, runs in self.frequency.items())

    def registers(self) -> int:
        """The most 32-bit registers that one invocation's values fill at one point."""
        peaks: dict[Value, int] = {}
        for function in self._functions:
            peaks[function] = peak_registers(function, self._uniformity[function], peaks)
        return max(peaks.values(), default=0)

    def _walk(self, function: Function, block: Block, runs: float, loop_depth: int) -> None:
        uniformity = self._uniformity[function]
        for instr in block.instructions():
            folds = uniformity.level(instr) == CONSTANT and instr.op is not ops.LOOP
            self.work[instr] = NO_WORK if folds else instr_work(instr, uniformity.is_uniform(instr))
            self.frequency[instr] = runs
            if instr.op is ops.CALL:
                callee = instr.operands[0]
                self._calls[callee] = self._calls.get(callee, 0.0) + runs
            elif isinstance(instr, Loop):
                iterations = runs * self._trip_count(instr, loop_depth)
                for inner in instr.blocks:
                    self._walk(function, inner, iterations, loop_depth + 1)
            elif isinstance(instr, Construct):
                for inner in instr.blocks:
                    self._walk(function, inner, runs * arm_share(instr, uniformity), loop_depth)

    def _trip_count(self, loop: Loop, depth: int) -> int:
        if not loop.header.exits or not loop.continue_target.exits:
            return 1
        counted = find_counted_exit(loop)
        count = None if counted is None else counted.trip_count(self._shader, _MAX_TRIP_COUNT)
        if count is None:
            return _GUESSED_TRIP_COUNTS[min(depth, len(_GUESSED_TRIP_COUNTS) - 1)]
        return max(count, 1)


def arm_share(branch: Construct, uniformity: Uniformity) -> float:
    """How often a subgroup that reaches an `if` or a switch enters any one of its blocks."""
    if len(branch.blocks) == 1:
        return 1.0
    share = _UNIFORM_ARM if uniformity.is_uniform(branch) else _DIVERGENT_ARM
    return share * 2 / len(branch.blocks)


def peak_registers(function: Function, uniformity: Uniformity, callees: dict[Value, int]) -> int:
    """`callees` has the peak of each function that it calls."""

    def size(value: Value) -> int:
        type = value.type
        if type.scalar_kind == types.BOOL_KIND or not (type.plain or value.op.is_deref):
            return 0
        # Uniform values lie in registers that a subgroup shares, unless float arithmetic made them.
        is_computed = type.scalar_kind == types.FLOAT_KIND and value.op.traits & ROUNDS
        if uniformity.is_uniform(value) and not is_computed:
            return 0
        return min(scalars(type) * (2 if type.width == 64 else 1), _MAX_REGISTERS)

    return peak_live_values(function, callees, size)
