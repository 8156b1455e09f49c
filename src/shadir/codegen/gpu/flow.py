"""Control flow for one thread, with Vulkan's reconvergence wherever a shader can observe it.

Most code becomes plain branches. But LLVM does not promise that threads meet again where SPIR-V's
merges say, and NVIDIA's hardware does not either. So a construct that holds a subgroup operation
runs in *lockstep*: all threads of the subgroup take the same path, and each has a predicate,
`active`, which says whether its invocation is really there.

    if (c) {                        active = c
        x = subgroupAdd(y);   ->    if (ballot(active) != 0)          the same in every thread
    }                                   x = butterfly(active ? y : 0)

An exit then jumps nowhere. It leaves its arguments and a flag at its join, and clears `active`. An
inactive thread computes harmless garbage and touches no memory. Each `convergent` call is so in
uniform control flow, with the full mask, whatever LLVM makes of the branches.

Inner constructs without such operations are plain branches under `if (active)`, and so is all that
follows the last one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Final

from shadir.codegen.gpu import instructions, subgroups
from shadir.codegen.gpu.atomics import is_subgroup_barrier
from shadir.codegen.gpu.instructions import refusing_at
from shadir.codegen.gpu.values import ThreadEmitter
from shadir.codegen.gpu.writer import StackSlot, zero
from shadir.codegen.llvm.function import Ref
from shadir.codegen.llvm.operations import TRUE
from shadir.codegen.llvm.types import I1, scalar_types
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.control import HEADER, Construct, Exit, Join, Loop, Switch
from shadir.ir.instructions import Block, Instr
from shadir.ir.shader import Function
from shadir.ir.values import Value

_MOST_SPECULATED: Final = 12


def emit_body(v: ThreadEmitter, function: Function, end: str) -> None:
    """Every way through it ends in a jump to the label `end`."""
    instrs, body = function.instructions(), list(function.body.instructions())
    exchanges = _with_ancestors(
        each for each in instrs if subgroups.handles(each.op) or is_subgroup_barrier(each)
    )
    split = max([index + 1 for index, each in enumerate(body) if each in exchanges], default=0)
    joins = _Joins(v)
    if split:
        barriers = _with_ancestors(function.instructions_of(ops.CONTROL_BARRIER))
        _LockstepFlow(v, joins, exchanges | barriers, _left_early(instrs)).emit(body[:split])
        v.code.proceed_if(v.active, end)
        v.active = TRUE
    _BranchingFlow(v, joins, end).emit(body[split:])


def _ancestors(instr: Instr) -> Iterator[Construct]:
    construct = instr.block.parent
    while construct is not None:
        yield construct
        construct = construct.block.parent


def _with_ancestors(instrs: Iterable[Instr]) -> set[Instr]:
    return {each for instr in instrs for each in (instr, *_ancestors(instr))}


def _left_early(instrs: list[Instr]) -> set[Construct]:
    """The constructs that an invocation may leave by another way than their merge."""
    found = set()
    for instr in instrs:
        if isinstance(instr, Exit) or instr.op.terminates:
            for construct in _ancestors(instr):
                if isinstance(instr, Exit) and construct is instr.target.owner:
                    break
                found.add(construct)
    return found


def _repeats_rolled(instr: Instr) -> bool:
    if not isinstance(instr, Exit) or instr.target.kind != HEADER:
        return False
    return bool(instr.target.owner.control & spv.LoopControl.DontUnroll)


def _is_taken(v: ThreadEmitter, exit: Exit) -> Ref:
    if exit.op is not ops.EXIT_IF:
        return TRUE
    return v.code.binary("xor", v.one(exit.condition), int(not exit.when))


def _next_exit_can_serve(exit: Exit) -> bool:
    """Whether only a little arithmetic, which cannot trap, lies before another to the same join.

    A GPU keeps a mask of lanes for each way out of a loop, which costs more than that arithmetic.
    """
    instr = exit.next
    for _ in range(_MOST_SPECULATED):
        if instr is not None and instructions.is_arithmetic(instr.op):
            instr = instr.next
    return isinstance(instr, Exit) and instr.op is ops.EXIT_IF and instr.target is exit.target


@dataclass
class _ThreadJoin:
    """The slots of a join's arguments. Threads jump to `label`, or in lockstep set `arrived`."""

    slots: list[list[StackSlot]]
    label: str
    arrived: StackSlot | None


class _Joins:
    def __init__(self, v: ThreadEmitter) -> None:
        self._v, self._code = v, v.code
        self._joins: dict[Join, _ThreadJoin] = {}

    def open(self, join: Join, hint: str, lockstep: bool = False) -> str:
        code = self._code
        with refusing_at(join.owner):
            slots = [[StackSlot(code, t) for t in scalar_types(each.type)] for each in join.params]
        arrived = StackSlot(code, I1) if lockstep else None
        if arrived is not None:
            for slot in [arrived, *(slot for own in slots for slot in own)]:
                slot.put(zero(slot.type))
        self._joins[join] = _ThreadJoin(slots, code.new_label(hint), arrived)
        return self._joins[join].label

    def arrive(self, join: Join, args: list[Value], condition: Ref = TRUE) -> str | None:
        """Gives the label to jump to, unless the join is in lockstep."""
        code, held = self._code, self._joins[join]
        for arg, slots in zip(args, held.slots, strict=True):
            for slot, ref in zip(slots, self._v.parts(arg), strict=True):
                slot.put(code.select(condition, ref, slot.get()))
        if held.arrived is None:
            return held.label
        held.arrived.put(code.binary("or", held.arrived.get(), condition))
        return None

    def enter(self, join: Join, condition: Ref = TRUE) -> None:
        """Arrive at a header or a case from above."""
        self.arrive(join, [param.operands[0] for param in join.params], condition)

    def flag(self, join: Join) -> StackSlot:
        arrived = self._joins[join].arrived
        assert arrived is not None
        return arrived

    def meet(self, join: Join) -> None:
        for param, slots in zip(join.params, self._joins[join].slots, strict=True):
            self._v.held[param] = [slot.get() for slot in slots]


class _BranchingFlow:
    """A thread that returns, or exits to a join in lockstep, jumps to `onward`."""

    def __init__(self, v: ThreadEmitter, joins: _Joins, onward: str) -> None:
        self._v, self._code, self._joins, self._onward = v, v.code, joins, onward

    def emit(self, instrs: Iterable[Instr]) -> None:
        code = self._code
        deferred: list[Exit] = []
        for instr in instrs:
            if isinstance(instr, Construct):
                merge = self._joins.open(instr.merge, "merge")
                self.construct(instr)
                code.start(merge)
                self._joins.meet(instr.merge)
            elif isinstance(instr, Exit) and instr.op is ops.EXIT_IF:
                if _next_exit_can_serve(instr):
                    deferred.append(instr)
                else:
                    self._leave_if(instr, deferred)
                    deferred = []
            elif instr.op.terminates:
                self._leave(instr)
            else:
                instructions.emit(self._v, instr)

    def _leave_if(self, last: Exit, earlier: list[Exit]) -> None:
        """One branch for several exits to one join."""
        code = self._code
        conditions = [_is_taken(self._v, each) for each in (*earlier, last)]
        taken, kept = code.new_label("exit"), code.new_label("stay")
        code.branch(reduce(partial(code.binary, "or"), conditions), taken, kept)
        code.start(taken)
        with code.scope():
            self._leave(last, earlier)
        code.start(kept)

    def _leave(self, instr: Instr, earlier: Sequence[Exit] = ()) -> None:
        label = self._joins.arrive(instr.target, instr.args) if isinstance(instr, Exit) else None
        for each in reversed(earlier):
            self._joins.arrive(each.target, each.args, _is_taken(self._v, each))
        if label is not None and _repeats_rolled(instr):
            self._code.repeat_rolled(label)
        else:
            self._code.jump(label or self._onward)

    def _block(self, label: str, block: Block) -> None:
        self._code.start(label)
        with self._code.scope():
            if block.entry is not None:
                self._joins.meet(block.entry)
            self.emit(block.instructions())

    def construct(self, construct: Construct) -> None:
        """Its merge must be open."""
        if isinstance(construct, Loop):
            self._loop(construct)
            return
        code, selector = self._code, self._v.one(construct.operands[0])
        if isinstance(construct, Switch):
            labels = [self._joins.open(case.join, "case") for case in construct.cases]
            for case in construct.cases:
                self._joins.enter(case.join)
            pairs = list(zip(construct.cases, labels, strict=True))
            default = next(label for case, label in pairs if case.is_default)
            ways = [f"{selector.type} {n}, label %{to}" for case, to in pairs for n in case.values]
            code.do(f"switch {{0}}, label %{default} [{' '.join(ways)}]", selector)
        else:
            labels = [code.new_label("then"), code.new_label("else")]
            code.branch(selector, labels[0], labels[1])
        for label, block in zip(labels, construct.blocks, strict=True):
            self._block(label, block)

    def _loop(self, loop: Loop) -> None:
        code, joins = self._code, self._joins
        header, latch = joins.open(loop.header, "loop"), joins.open(loop.continue_target, "latch")
        joins.enter(loop.header)
        code.jump(header)
        code.start(header)
        with code.scope():
            self._v.target.poll(code)
            joins.meet(loop.header)
            self.emit(loop.body.instructions())
        self._block(latch, loop.continuing)


class _LockstepFlow:
    def __init__(
        self, v: ThreadEmitter, joins: _Joins, together: set[Instr], left_early: set[Construct]
    ) -> None:
        self._v, self._code, self._joins = v, v.code, joins
        self._together, self._left_early = together, left_early

    def emit(self, instrs: Iterable[Instr]) -> None:
        v, code = self._v, self._code
        for instr in instrs:
            if isinstance(instr, Construct):
                self._construct(instr)
            elif isinstance(instr, Exit):
                taken = _is_taken(v, instr)
                self._joins.arrive(instr.target, instr.args, code.both(v.active, taken))
                v.active = code.both(v.active, code.invert(taken))
            elif not instr.op.terminates:
                instructions.emit(v, instr)

    def _construct(self, construct: Construct) -> None:
        v, joins, entering = self._v, self._joins, self._v.active
        joins.open(construct.merge, "merge", lockstep=True)
        if construct not in self._together:
            self._apart(entering, lambda flow: flow.construct(construct))
        elif isinstance(construct, Loop):
            self._loop(construct)
        elif isinstance(construct, Switch):
            self._switch(construct)
        else:
            condition = v.one(construct.operands[0])
            for block, way in zip(
                construct.blocks, (condition, v.code.invert(condition)), strict=True
            ):
                self._arm(block, v.code.both(entering, way))
        joins.meet(construct.merge)
        v.active = joins.flag(construct.merge).get() if construct in self._left_early else entering

    def _apart(self, active: Ref, body: Callable[[_BranchingFlow], None]) -> None:
        """Plain branches for the active threads, while the others wait at the end."""
        code, after = self._code, self._code.new_label("rejoin")
        code.proceed_if(active, after)
        self._v.active = TRUE
        with code.scope():
            body(_BranchingFlow(self._v, self._joins, after))
        code.start(after)

    def _arm(self, block: Block, active: Ref) -> None:
        instrs = list(block.instructions())
        if block.entry is not None:
            self._joins.meet(block.entry)
        if self._together.isdisjoint(instrs):
            self._apart(active, lambda flow: flow.emit(instrs))
            return

        def run() -> list[Ref]:
            self._v.active = active
            self.emit(instrs)
            return []

        self._code.guarded(self._v.any(active), run)

    def _switch(self, switch: Switch) -> None:
        v, code, joins = self._v, self._code, self._joins
        selector, chosen, named = v.one(switch.selector), [], zero(I1)
        for case in switch.cases:
            chosen.append(zero(I1))
            for number in case.values:
                chosen[-1] = code.binary("or", chosen[-1], code.compare("eq", selector, number))
            named = code.binary("or", named, chosen[-1])
        for case, taken in zip(switch.cases, chosen, strict=True):
            taken = code.binary("or", taken, code.invert(named)) if case.is_default else taken
            joins.open(case.join, "case", lockstep=True)
            joins.enter(case.join, code.both(v.active, taken))
        for case in switch.cases:
            self._arm(case, joins.flag(case.join).get())

    def _loop(self, loop: Loop) -> None:
        v, code, joins = self._v, self._code, self._joins
        header, after = joins.open(loop.header, "loop", lockstep=True), code.new_label("after")
        joins.enter(loop.header, v.active)
        code.jump(header)
        code.start(header)
        with code.scope():
            v.target.poll(code)
            joins.open(loop.continue_target, "latch", lockstep=True)
            for block, join in ((loop.body, loop.header), (loop.continuing, loop.continue_target)):
                joins.meet(join)
                v.active = joins.flag(join).get()
                joins.flag(join).put(zero(I1))
                self.emit(block.instructions())
            code.branch(v.any(joins.flag(loop.header).get()), header, after)
        code.start(after)
