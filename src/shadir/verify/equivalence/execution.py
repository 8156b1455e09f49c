"""Symbolic execution of an entry point: both arms of each branch run, and merge by selects."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Final

from shadir.grammar import spv
from shadir.ir import flags, ops, types
from shadir.ir.control import MERGE, Exit, If, Join, Loop, Switch
from shadir.ir.instructions import Block, Instr
from shadir.ir.shader import EntryPoint, Function
from shadir.ir.values import Value, Variable
from shadir.verify.equivalence import integers, precision, varyings
from shadir.verify.equivalence.instructions import FloatModel, Instructions
from shadir.verify.equivalence.loop_shapes import LoopShape
from shadir.verify.equivalence.loops import Iteration, Loops, gap
from shadir.verify.equivalence.memory import is_local
from shadir.verify.equivalence.state import WORLD, PathState, SymbolicState
from shadir.verify.equivalence.terms import CONSTANT, FALSE, OPAQUE, TRUE, Expr, Unproved
from shadir.verify.equivalence.values import (
    Tree,
    is_modelled,
    risks_of,
    term_of,
    under,
    unwritten,
)

_END: Final = "end"  # Where an invocation goes that does not return.
_RESULT: Final = "result"


class Execution:
    """Runs an entry point, and leaves the state at its end. `marks` says what made each term."""

    def __init__(
        self, state: SymbolicState, entry: EntryPoint, loops: Loops, floats: FloatModel
    ) -> None:
        self.state = state
        self._graph = state.graph
        self.entry = entry
        self.loops = loops
        self.instructions = Instructions(state, entry, floats)
        self._values: dict[Value, Tree] = {}
        self._calls: list[Function] = []
        self._shapes: dict[Loop, LoopShape] = {}
        # The loops that are being unrolled, for as long as that may succeed.
        self._on_trial: set[Loop] = set()
        self.marks: list[tuple[int, Value]] = []
        # Where the entry point returns, and the outputs there.
        self.returns = FALSE
        self.outputs: dict[Expr, list[Tree]] = {}
        self.varyings: varyings.Varyings | None = None
        self._floats = floats

    def run(self, given: varyings.Varyings | None, *, feeds_next: bool) -> None:
        """In a pipeline, inputs are `given`, and outputs matter only through the next stage."""
        state, entry, outputs = self.state, self.entry, self.instructions.outputs
        if given is not None:
            varyings.feed(state, entry, given, self._floats.is_exact)
        for variable in entry.function.shader.variables:
            if variable.mode == spv.StorageClass.Private and variable.use_count:
                self._declare(variable)
        self._call(entry.function, [])
        self.returns = state.guard
        if feeds_next and state.guard is not TRUE:
            raise Unproved("a stage that feeds another does not always return")
        if state.guard is not FALSE:
            if feeds_next:
                self.varyings = varyings.written(state, entry)
                passed = varyings.varyings_of(entry, spv.StorageClass.Output)
                outputs.ignore([each for each in passed if not varyings.is_seen_by_host(each)])
            if entry.model != spv.ExecutionModel.Geometry:
                self.outputs = outputs.values()
            state.cells = {WORLD: state.world}
            state.leave_for(_END)
        if not state.arrive_at(_END):
            raise Unproved("the shader never ends")

    def _declare(self, variable: Variable) -> None:
        type, initializer = variable.data_type, variable.initializer
        if not is_local(variable, self.entry.model):
            self.instructions.memory.forget(variable)
        elif not is_modelled(type):
            self.state.cells[variable] = self._graph.apply("blank", OPAQUE)
        else:
            start = unwritten(self._graph, type) if initializer is None else self._get(initializer)
            self.state.cells[variable] = start

    def _call(self, function: Function, arguments: Sequence[Tree]) -> Tree:
        state = self.state
        if (
            function.is_imported
            or function in self._calls
            or len(arguments) != len(function.params)
        ):
            raise Unproved("a call of an imported or recursive function is not modelled")
        caller, self._values = self._values, {}
        self._calls.append(function)
        for param, argument in zip(function.params, arguments, strict=True):
            self._values[param] = self.instructions.finish(param, argument)
        for variable in function.locals:
            self._declare(variable)
        self._run_block(function.body)
        for path in state.arrivals.get(function, ()):
            for variable in function.locals:
                path.cells.pop(variable, None)
        state.arrive_at(function)
        self._calls.pop()
        self._values = caller
        result = state.cells.pop(_RESULT, ())
        if function.flags & flags.RELAXED:
            return precision.relaxed(self._graph, function.type, result)
        return result

    def _get(self, value: Value) -> Tree:
        tree = self._values.get(value)
        if tree is None:
            return self.instructions.constant(value)
        guard, type = self.state.guard, value.type
        # Floats stay whole, as the other shader may compute with them ahead of the branch.
        if guard is TRUE or not type.components or type.scalar_kind == types.FLOAT_KIND:
            return tree
        return under(self._graph, guard, tree)

    def _decisive(self, value: Value) -> Expr:
        scalar = self._get(value)
        self.state.rely_on(risks_of(scalar))
        return term_of(scalar)

    def _run_block(self, block: Block) -> None:
        state, graph, instr = self.state, self._graph, block.first
        while instr is not None and state.guard is not FALSE:
            op, size, state.place = instr.op, graph.size, instr
            graph.spend()
            if isinstance(instr, Exit):
                self._exit(instr)
            elif isinstance(instr, If):
                self._if(instr)
            elif isinstance(instr, Switch):
                self._switch(instr)
            elif isinstance(instr, Loop):
                self._loop(instr)
            elif op is ops.CALL:
                callee = instr.operands[0]
                assert isinstance(callee, Function)
                result = self._call(callee, [self._get(each) for each in instr.operands[1:]])
                self._values[instr] = self.instructions.finish(instr, result)
            elif op.terminates:
                self._terminate(instr)
            else:
                operands = [self._get(each) for each in instr.operands]
                self._values[instr] = self.instructions.evaluate(instr, operands)
                if graph.size > size:
                    self.marks.append((size, instr))
            instr = instr.next

    def _terminate(self, instr: Instr) -> None:
        state, operands = self.state, [self._get(each) for each in instr.operands]
        if instr.op is ops.UNREACHABLE:
            state.undefined_if("reaches an unreachable block", TRUE)
            state.guard = FALSE
        elif instr.op is ops.RETURN:
            state.cells[_RESULT] = self.instructions.finish(instr, operands[0]) if operands else ()
            state.leave_for(self._calls[-1])
        else:
            self.instructions.evaluate(instr, operands)
            state.cells = {WORLD: state.world}
            state.leave_for(_END)

    def _exit(self, exit: Exit) -> None:
        state, target = self.state, exit.target
        guard, cells, taken = state.guard, state.cells, TRUE
        if exit.op is ops.EXIT_IF:
            taken = self._decisive(exit.condition)
            taken = taken if exit.when else self._graph.negate(taken)
        state.guard = self._graph.both(guard, taken)
        rest = self._graph.unless(guard, taken)
        if state.guard is not FALSE:
            state.cells = cells if rest is FALSE else cells.copy()
            if target.kind == MERGE and isinstance(target.owner, Loop):
                for value in self._shapes[target.owner].escaping:
                    if value in self._values:
                        state.cells[value] = self._values[value]
                if rest is not FALSE and self._ends_trial(target.owner, exit):
                    self._on_trial.remove(target.owner)
                    rest = FALSE
            self._leave_for(target, exit.args)
        state.guard, state.cells = rest, cells

    def _ends_trial(self, loop: Loop, exit: Exit) -> bool:
        """Whether an exit that is undecided shows that a loop has no known count."""
        shape = self._shapes[loop]
        return loop in self._on_trial and exit is shape.only_exit and not self._gaps(shape)

    def _gaps(self, shape: LoopShape) -> list[float]:
        tested = [each.operands for each in shape.tests if each in self._values]
        compared = [[self._values.get(x) or self._get(x) for x in each] for each in tested]
        return [found for each in compared if (found := gap(*each)) is not None]

    def _leave_for(self, join: Join, arguments: Sequence[Value]) -> None:
        for param, argument in zip(join.params, arguments, strict=True):
            self.state.cells[param] = self._get(argument)
        self.state.leave_for(join)

    def _arrive_at(self, join: Join) -> bool:
        is_reached = self.state.arrive_at(join)
        if is_reached:
            for param in join.params:
                self._values[param] = self.instructions.finish(param, self.state.cells.pop(param))
        return is_reached

    def _if(self, branch: If) -> None:
        state, condition = self.state, self._decisive(branch.condition)
        guard, cells = state.guard, state.cells
        otherwise = self._graph.unless(guard, condition)
        state.guard = self._graph.both(guard, condition)
        state.cells = cells if otherwise is FALSE else cells.copy()
        self._run_block(branch.then)
        state.guard, state.cells = otherwise, cells
        self._run_block(branch.otherwise)
        self._arrive_at(branch.merge)

    def _switch(self, switch: Switch) -> None:
        state, graph, selector = self.state, self._graph, self._decisive(switch.selector)
        guard, cells, tangle = state.guard, state.cells, state.tangle
        entered: dict[Hashable, Expr] = {}
        for case in sorted(switch.cases, key=lambda each: each.is_default):
            labels = [graph.constant(selector.sort, each) for each in case.values]
            matches = graph.any_of(
                [integers.compare(graph, integers.EQUAL, selector, x) for x in labels]
            )
            entered[case] = guard if case.is_default else graph.both(guard, matches)
            guard = graph.unless(guard, matches)
        for case in switch.cases:
            state.guard = entered[case]
            if state.guard is not FALSE:
                state.cells = cells.copy()
                self._leave_for(case.join, [each.operands[0] for each in case.join.params])
            # Invocations that come to one case by different selectors need not be together.
            is_single = len(case.values) == 1 and not case.is_default and not case.join.exits
            if not is_single and selector.op != CONSTANT:
                state.tangle = graph.apply("by selector", OPAQUE, tangle, selector)
            if self._arrive_at(case.join):
                self._run_block(case)
            state.tangle = tangle
        self._arrive_at(switch.merge)

    def _loop(self, loop: Loop) -> None:
        state = self.state
        if loop not in self._shapes:
            self._shapes[loop] = LoopShape(loop)
        shape = self._shapes[loop]

        def iterate(start: PathState, is_trial: bool) -> Iteration:
            if is_trial:
                self._on_trial.add(loop)
            for comparison in shape.tests:
                self._values.pop(comparison, None)
            state.arrivals[loop.header] = [PathState(start.guard, start.cells.copy())]
            for block in loop.blocks:
                assert block.entry is not None
                if self._arrive_at(block.entry):
                    self._run_block(block)
            is_cut_short = is_trial and loop not in self._on_trial
            self._on_trial.discard(loop)
            gaps = self._gaps(shape)
            back = PathState(state.guard, state.cells) if state.arrive_at(loop.header) else None
            return Iteration(back, gaps, is_cut_short)

        for param in loop.header.params:
            state.cells[param] = self._get(param.operands[0])
        self.loops.run(loop, iterate)
        if self._arrive_at(loop.merge):
            for value in shape.escaping:
                if value in state.cells:
                    self._values[value] = state.cells.pop(value)
