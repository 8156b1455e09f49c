"""Barrier uniformisation: predicate the code around barriers that WGSL cannot see are uniform.

Counterpart: the linearisation of control flow in a whole-function vectoriser. Tint and naga refuse.

Vulkan asks that all invocations reach a barrier. WGSL asks for a proof by its own analysis, which
fails on a condition that was loaded from writable memory, or after an early return. So every
invocation is made to walk through each construct that holds a barrier. One that would not be there
is *waiting* for a later point, and skips the code between the barriers until it gets to that point.

    if c { a; barrier; b }          if !c { waiting = merge }
                                    if !waiting { a }; barrier; if !waiting { b }
                                    if waiting == merge { waiting = none }

Such a loop repeats while any invocation wants to, which a vote in workgroup memory decides at the
cost of two more barriers for each trip. A shader that passes the analysis is left alone.
"""

from __future__ import annotations

from typing import Final

from shadir.formats.wgsl.uniformity import WORKGROUP_MEMORY, UniformityGraph, is_barrier
from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.control import Case, Construct, Exit, If, Join, Loop, Switch, collect, joins_of
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.returns import can_unify_returns, unify_returns
from shadir.ir.instructions import Block, Instr
from shadir.ir.shader import Function, Shader
from shadir.ir.values import Value, Variable
from shadir.passes.legalize.wgsl.demotion import demote_live_outs, demote_params
from shadir.passes.manager.registry import PASSES
from shadir.passes.manager.runner import Pipeline

_COMPUTE: Final = spv.ExecutionModel.GLCompute


@PASSES.module_pass(
    "make-barriers-uniform",
    "Bring all invocations to each barrier that fails WGSL's uniformity analysis",
    follow_up=["lower-vars-to-ssa", "clean-up"],
)
def make_barriers_uniform(shader: Shader) -> bool:
    kernels = [each.function for each in shader.entry_points if each.model == _COMPUTE]
    changed = bool(kernels) and _inline_barriers(shader, kernels)
    for function in kernels:
        barriers = _barriers(function)
        if not barriers or UniformityGraph(function).first_divergent(barriers) is None:
            continue
        returns = function.instructions_of(ops.RETURN)
        if can_unify_returns(function, returns):
            unify_returns(function, returns)
            _Linearizer(function).run()
            changed = True
    return changed


def _inline_barriers(shader: Shader, kernels: list[Function]) -> bool:
    if not any(_barriers(each) for each in shader.functions if each not in kernels):
        return False
    return Pipeline([PASSES["allow-inlining"], PASSES["inline-functions"]]).run(shader)


def _barriers(function: Function) -> list[Instr]:
    return [each for each in function.instructions() if is_barrier(each)]


class _Linearizer:
    def __init__(self, function: Function) -> None:
        self._function = function
        self._builder = Builder(function)
        self._waiting = function.add_local(types.U32, "waiting")
        self._holders: dict[Instr, Construct] = {}
        for barrier in _barriers(function):
            parent = barrier.block.parent
            while parent is not None and parent not in self._holders:
                self._holders[parent] = parent
                parent = parent.block.parent
        self._points: dict[object, int] = {}
        self._guards: list[If] = []
        self._ballot: tuple[Variable, Variable] | None = None

    def run(self) -> None:
        body, builder = self._function.body, self._builder
        for construct in self._holders.values():
            for join in joins_of(construct):
                demote_params(builder, join)
        code, end = body.instructions()[:-1], body.terminator
        builder.move_before(end).store(self._waiting, 0)
        self._sequence(code, end)
        for instr in code:
            if instr in self._holders:
                instr.remove()
        for guard in self._guards:
            demote_live_outs(builder, guard)

    def _point(self, place: object) -> Value:
        """The number that an invocation holds while it waits for a join or an arm."""
        number = self._points.setdefault(place, len(self._points) + 1)
        return self._builder.constants.scalar(types.U32, number)

    def _sequence(self, code: list[Instr], end: Instr) -> None:
        """Move a block's code ahead of `end`, where the flow is uniform."""
        run: list[Instr] = []
        for instr in code:
            holder = self._holders.get(instr)
            if holder is None and not is_barrier(instr):
                run.append(instr)
                continue
            self._guard(run, holder, end)
            run = []
            if holder is None:
                instr.unlink()
                end.block.insert(instr, end)
            else:
                self._dissolve(holder, end)
        self._guard(run, None, end)

    def _dissolve(self, construct: Construct, end: Instr) -> None:
        inner_end = self._open_loop(end) if isinstance(construct, Loop) else end
        for block in construct.blocks:
            self._resume(block.entry or block, inner_end)
            self._sequence(block.instructions(), inner_end)
        if isinstance(construct, Loop):
            self._vote(construct.header, inner_end)
        self._resume(construct.merge, end)

    def _resume(self, place: Join | Block, end: Instr) -> None:
        b = self._builder.move_before(end)
        waiting = b.load(self._waiting)
        has_arrived = b.alu(ops.IEQ, waiting, self._point(place))
        b.store(self._waiting, b.select(has_arrived, b.constants.null(types.U32), waiting))

    def _guard(self, run: list[Instr], entered: Construct | None, end: Instr) -> None:
        """Run code only where nothing is awaited. A loop of one trip gives its exits a target."""
        if not run and (entered is None or isinstance(entered, Loop)):
            return
        b = self._builder.move_before(end)
        guard = b.emit_if(b.alu(ops.IEQ, b.load(self._waiting), b.constants.null(types.U32)))
        self._guards.append(guard)
        once = b.at_end(guard.then).emit_loop()
        b.exit(guard.merge, [])
        b.at_end(guard.otherwise).exit(guard.merge, [])
        b.at_end(once.continuing).exit(once.header, [])
        if run:
            once.body.splice(run[0], run[-1], None)
        if not run or not run[-1].op.terminates:
            self._choose_arm(b.at_end(once.body), entered)
            b.exit(once.merge, [])
        for instr in collect(once.body, []):
            if isinstance(instr, Exit) and instr.target.owner in self._holders:
                self._wait_instead(instr, once)

    def _choose_arm(self, b: Builder, construct: Construct | None) -> None:
        if isinstance(construct, If):
            then, otherwise = self._point(construct.then), self._point(construct.otherwise)
            b.store(self._waiting, b.select(construct.condition, then, otherwise))
        elif isinstance(construct, Switch):
            b.store(self._waiting, self._chosen_case(b, construct.selector, construct.cases))

    def _chosen_case(self, b: Builder, selector: Value, cases: list[Case]) -> Value:
        chosen = next(self._point(case.join) for case in cases if case.is_default)
        for case in cases:
            for value in case.values:
                matches = b.alu(ops.IEQ, selector, b.constants.scalar(selector.type, value))
                chosen = b.select(matches, self._point(case.join), chosen)
        return chosen

    def _wait_instead(self, exit: Exit, once: Loop) -> None:
        b, point = self._builder.move_before(exit), self._point(exit.target)
        if exit.op is ops.EXIT_IF:
            none = b.constants.null(types.U32)
            point = b.select(exit.condition, *((point, none) if exit.when else (none, point)))
        b.store(self._waiting, point)
        exit.retarget(once.merge, [])

    def _open_loop(self, end: Instr) -> Instr:
        b = self._builder.move_before(end)
        loop = b.emit_loop()
        b.at_end(loop.continuing).exit(loop.header, [])
        return b.at_end(loop.body).exit(loop.continue_target, [])

    def _vote(self, header: Join, end: Instr) -> None:
        """Each vote has a number of its own, so the ballot need not be cleared for the next."""
        ballot, count = self._ballot = self._ballot or self._make_ballot()
        b, loop = self._builder.move_before(end), end.block.parent
        assert loop is not None
        number = b.alu(ops.IADD, b.load(count), b.constants.scalar(types.U32, 1))
        b.store(count, number)
        with b.if_(b.alu(ops.IEQ, b.load(self._waiting), self._point(header))):
            _atomic(b, b.deref(ballot), number)
        place = b.deref(ballot)
        _barrier(b)
        latest = _atomic(b, place, None)
        _barrier(b)
        b.exit(loop.merge, [], b.alu(ops.INE, latest, number))

    def _make_ballot(self) -> tuple[Variable, Variable]:
        b = self._builder.at_start(self._function.body)
        ballot = b.shader.add_variable(types.U32, spv.StorageClass.Workgroup, "ballot")
        count = self._function.add_local(types.U32, "votes")
        b.store(count, 0)
        _atomic(b, b.deref(ballot), b.constants.null(types.U32))
        _barrier(b)
        return ballot, count


def _atomic(b: Builder, place: Value, stored: Value | None) -> Value:
    operands = [
        place,
        b.constants.scalar(types.U32, spv.Scope.Workgroup),
        b.constants.null(types.U32),
    ]
    if stored is None:
        return b.emit(ops.ATOMIC_LOAD, types.U32, operands)
    return b.emit(ops.ATOMIC_STORE, types.VOID, [*operands, stored])


def _barrier(b: Builder) -> None:
    scope = b.constants.scalar(types.U32, spv.Scope.Workgroup)
    semantics = b.constants.scalar(types.U32, WORKGROUP_MEMORY)
    b.emit(ops.CONTROL_BARRIER, types.VOID, [scope, scope, semantics])
