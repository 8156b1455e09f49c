"""Control flow for a vector of lanes, by predication with an execution mask, as in ISPC.

A uniform branch stays a branch. At a divergent one the blocks run in turn, each under a mask, and
are skipped if it is empty. So some lane is always running, and what is uniform needs no mask.

An exit that only some lanes take leaves its arguments and its mask at its join, where those lanes
wait. When no lane is left running, flow goes `onward`: to the next place where any may be waiting.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack

from shadir.codegen.cpu import instructions
from shadir.codegen.cpu.groups import find_groups
from shadir.codegen.cpu.phases import SpillSlot
from shadir.codegen.cpu.values import VectorEmitter
from shadir.codegen.llvm.function import Ref, constant
from shadir.codegen.llvm.types import I1, scalar_types
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.control import MERGE, Construct, Exit, If, Join, Loop, Switch, joins_of
from shadir.ir.instructions import Block, Instr
from shadir.ir.shader import Function
from shadir.ir.values import Constant, Value


def group_barriers(function: Function) -> list[Instr]:
    """Those that hold back more than one subgroup."""
    return [
        each
        for each in function.instructions_of(ops.CONTROL_BARRIER)
        if not (
            isinstance(scope := each.operands[0], Constant) and scope.bits == spv.Scope.Subgroup
        )
    ]


class _JoinSlots:
    """A join's label, and the slots in which lanes leave their arguments and their mask."""

    def __init__(
        self, label: str, slots: list[list[SpillSlot]], mask: SpillSlot | None, waits: bool
    ) -> None:
        self.label, self.slots, self.mask, self.waits = label, slots, mask, waits
        # Whether the slots may hold what other lanes left.
        self.is_taken = False


class FlowEmitter:
    """`suspend` lets the rest of the workgroup run, and `poll` ends a loop if the host asks."""

    def __init__(
        self,
        v: VectorEmitter,
        barriers: Sequence[Instr],
        suspend: Callable[[], None],
        poll: Callable[[], None],
    ) -> None:
        self._v, self._code, self._divergence = v, v.code, v.divergence
        self._barriers, self._suspend, self._poll = set(barriers), suspend, poll
        self._joins: dict[Join, _JoinSlots] = {}
        # The constructs that a barrier cuts.
        self._cut: set[Construct] = set()
        for barrier in barriers:
            construct = barrier.block.parent
            while construct is not None and construct not in self._cut:
                self._cut.add(construct)
                construct = construct.block.parent

    def block(self, block: Block, onward: str) -> None:
        for group in find_groups(block, self._divergence):
            self._v.groups |= dict.fromkeys(group.accesses, group)
        for instr in block.instructions():
            if isinstance(instr, Construct):
                if not self._construct(instr, onward):
                    return
            elif instr.op is ops.EXIT_IF:
                assert isinstance(instr, Exit)
                self._exit_if(instr, onward)
            elif instr.op.terminates:
                self._code.jump(self._depart(instr, self._v.mask) or onward)
            else:
                instructions.emit(self._v, instr)
                if instr in self._barriers:
                    self._suspend()

    def _start(self, label: str, construct: Construct) -> None:
        self._code.start(label)
        if construct in self._cut:
            self._code.next_phase()

    # Joins.

    def _open(self, join: Join, hint: str, masked: bool) -> _JoinSlots:
        code, cut, waits = (
            self._code,
            join.owner in self._cut,
            join in self._divergence.divergent_joins,
        )
        slots = []
        for param in join.params:
            lanes = 0 if self._v.shape(param).exact else code.lanes
            slots.append([code.slot(type.times(lanes), cut) for type in scalar_types(param.type)])
        mask = code.slot(I1.times(code.lanes), cut) if masked else None
        arrivals = self._joins[join] = _JoinSlots(code.new_label(hint), slots, mask, waits)
        arrivals.is_taken = isinstance(join.owner, Loop) and join.kind == MERGE
        if waits:
            for slot in [*(slot for own in slots for slot in own), *([mask] if mask else [])]:
                code.put(slot, constant(slot.type, 0))
        return arrivals

    def _arrive(self, join: Join, args: list[Value], mask: Ref) -> None:
        v, code, arrivals = self._v, self._code, self._joins[join]
        blends, arrivals.is_taken = arrivals.waits and arrivals.is_taken, True
        for param, arg, slots in zip(join.params, args, arrivals.slots, strict=True):
            if arrivals.waits and arg.op is ops.UNDEF:
                continue
            exact = v.shape(param).exact
            for slot, ref in zip(slots, v.first(arg) if exact else v.parts(arg), strict=True):
                if not exact:
                    ref = code.select(mask, ref, code.get(slot)) if blends else ref
                    ref = code.spread(ref)
                code.put(slot, ref)
        if arrivals.mask is not None:
            mask = code.binary("or", mask, code.get(arrivals.mask)) if blends else mask
            code.put(arrivals.mask, code.spread(mask))

    def _meet(self, join: Join, mask: Ref, onward: str) -> None:
        """Go on with the lanes that came to a join: `mask`, unless it has a slot for them."""
        code, arrivals = self._code, self._joins[join]
        self._v.mask = mask if arrivals.mask is None else code.get(arrivals.mask)
        if arrivals.waits and arrivals.mask is not None:
            code.proceed_if(code.any(self._v.mask), onward)
        for param, slots in zip(join.params, arrivals.slots, strict=True):
            self._v.held[param] = [code.get(slot) for slot in slots]

    # Exits.

    def _depart(self, instr: Instr, mask: Ref) -> str | None:
        """Send lanes on their way, and give the label to follow them to, unless they must wait."""
        if not isinstance(instr, Exit):
            return None
        self._arrive(instr.target, instr.args, mask)
        arrivals = self._joins[instr.target]
        return None if arrivals.waits else arrivals.label

    def _parted(self, condition: Ref) -> tuple[Ref, Ref]:
        """The running lanes for which a condition holds, and the others."""
        chosen = self._code.both(self._v.mask, condition)
        return chosen, self._code.binary("xor", self._v.mask, chosen)

    def _exit_if(self, exit: Exit, onward: str) -> None:
        v, code = self._v, self._code
        condition = v.one(exit.condition)
        if v.shape(exit.condition).uniform:
            taken, kept = code.new_label("exit"), code.new_label("stay")
            code.branch(condition, *((taken, kept) if exit.when else (kept, taken)))
            code.start(taken)
            with code.scope():
                code.jump(self._depart(exit, v.mask) or onward)
            code.start(kept)
            return
        ways = self._parted(condition)
        self._depart(exit, ways[not exit.when])
        v.mask = ways[exit.when]
        code.proceed_if(code.any(v.mask), onward)

    # Constructs.

    def _construct(self, construct: Construct, onward: str) -> bool:
        """False if nothing runs after it."""
        code, entering = self._code, self._v.mask
        merge = self._open(construct.merge, "merge", construct in self._divergence.losing_lanes)
        inner = merge.label if merge.waits else onward
        had_waiting_lanes, waits_at = self._v.has_waiting_lanes, self._divergence.divergent_joins
        self._v.has_waiting_lanes |= not waits_at.isdisjoint(joins_of(construct))
        if isinstance(construct, Loop):
            self._v.loops += 1
            self._loop(construct, inner)
            self._v.loops -= 1
        elif construct in self._divergence.divergent_branches:
            (self._divergent_if if isinstance(construct, If) else self._divergent_switch)(construct)
            code.jump(merge.label)
        else:
            self._uniform_branch(construct, inner)
        self._v.has_waiting_lanes = had_waiting_lanes
        self._start(merge.label, construct)
        if not construct.merge.exits:
            code.jump(onward)
            return False
        self._meet(construct.merge, entering, onward)
        return True

    def _changes_mask(self, construct: Construct) -> bool:
        return (
            construct in self._divergence.losing_lanes
            or construct.merge in self._divergence.divergent_joins
        )

    def _enter(self, join: Join, hint: str, masked: bool, mask: Ref) -> str:
        """Open a header or a case, which flow enters from above too."""
        arrivals = self._open(join, hint, masked)
        self._arrive(join, [param.operands[0] for param in join.params], mask)
        return arrivals.label

    def _uniform_branch(self, construct: Construct, onward: str) -> None:
        v, code, entering = self._v, self._code, self._v.mask
        selector = v.one(construct.operands[0])
        if isinstance(construct, Switch):
            masked, cases = self._changes_mask(construct), construct.cases
            labels = [self._enter(case.join, "case", masked, entering) for case in cases]
            pairs = list(zip(cases, labels, strict=True))
            default = next(label for case, label in pairs if case.is_default)
            ways = [f"{selector.type} {n}, label %{to}" for case, to in pairs for n in case.values]
            code.do(f"switch {{0}}, label %{default} [{' '.join(ways)}]", selector)
        else:
            labels = [code.new_label("then"), code.new_label("else")]
            code.branch(selector, labels[0], labels[1])
        for block, label in zip(construct.blocks, labels, strict=True):
            self._start(label, construct)
            with code.scope():
                v.mask = entering
                if block.entry is not None:
                    self._meet(block.entry, entering, onward)
                self.block(block, onward)

    def _divergent_if(self, construct: Construct) -> None:
        v, code = self._v, self._code
        condition = v.one(construct.operands[0])
        arms = list(zip(construct.blocks, self._parted(condition), strict=True))
        for block, mask in arms:
            if block.first is block.last:
                self._depart(block.terminator, mask)
        for block, mask in arms:
            if block.first is not block.last:
                after = code.new_label("after")
                code.proceed_if(code.any(mask), after)
                with code.scope():
                    v.mask = mask
                    self.block(block, after)
                self._start(after, construct)

    def _divergent_switch(self, construct: Construct) -> None:
        assert isinstance(construct, Switch)
        v, code = self._v, self._code
        selector, cases = v.one(construct.selector), construct.cases
        chosen, named = [], constant(I1, 0)
        for case in cases:
            chosen.append(constant(I1, 0))
            for number in case.values:
                chosen[-1] = code.binary("or", chosen[-1], code.compare("eq", selector, number))
            named = code.binary("or", named, chosen[-1])
        labels = []
        for case, lanes in zip(cases, chosen, strict=True):
            lanes = code.binary("or", lanes, code.invert(named)) if case.is_default else lanes
            labels.append(self._enter(case.join, "case", True, code.both(v.mask, lanes)))
        labels.append(code.new_label("after"))
        code.jump(labels[0])
        for case, label, following in zip(cases, labels, labels[1:], strict=False):
            self._start(label, construct)
            with code.scope():
                self._meet(case.join, v.mask, following)
                self.block(case, following)
        self._start(labels[-1], construct)

    def _loop(self, loop: Loop, onward: str) -> None:
        code, entering, masked = self._code, self._v.mask, self._changes_mask(loop)
        header = self._enter(loop.header, "loop", masked, entering)
        with ExitStack() as inside:
            if loop in self._cut:
                code.jump(header)
                self._start(header, loop)
                inside.enter_context(code.scope())
            else:
                inside.enter_context(code.loop(header))
            self._poll()
            self._v.loaded.clear()
            self._meet(loop.header, entering, onward)
            target = self._open(loop.continue_target, "continue", masked)
            with code.scope():
                self.block(loop.body, target.label if target.waits else onward)
            self._start(target.label, loop)
            if loop.continue_target.exits:
                self._meet(loop.continue_target, entering, onward)
                self.block(loop.continuing, onward)
            else:
                code.jump(onward)
