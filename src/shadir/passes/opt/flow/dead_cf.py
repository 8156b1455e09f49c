"""Dead control flow elimination: NIR's `nir_opt_dead_cf`, LLVM's `simplifycfg`.

- A branch on a constant becomes the arm that it chooses, and unreachable code goes.
- An arm that only exits becomes a conditional exit, and an arm that is the only predecessor of
  its merge moves out after the `if`.
- A loop that never repeats, or a switch of one case, becomes straight-line code or ifs.

Constructs are visited from the inside out:

      func @f(%c: bool) -> i32 {
    -   %r: i32 = loop { if %c { break 1 }; if true { break 2 } }
    +   %r: i32 = if %c { yield 1 } else { yield 2 }
        return %r
      }

The invocations that run each instruction together stay the same. Constructs whose contents are
merely unused are for `dce`.
"""

from __future__ import annotations

from shadir.analysis.dominance import DOMINANCE, Dominance
from shadir.ir import ops
from shadir.ir.control import (
    CASE,
    CONTINUE,
    Case,
    Construct,
    Exit,
    If,
    Loop,
    Switch,
    in_continuing,
    is_back_edge,
    release_block,
    remove_from,
)
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.control import bind_params, lone_exit, make_unreachable_after, move_contents
from shadir.ir.instructions import Block, Instr
from shadir.ir.shader import Function
from shadir.ir.values import Constant
from shadir.passes.manager.registry import PASSES
from shadir.passes.opt.flow.break_elimination import unwrap
from shadir.passes.opt.flow.single_iteration_loops import replace_single_iteration_loop


class _ControlFlowSimplifier:
    def __init__(self, function: Function) -> None:
        self.builder = Builder(function)
        self.heights: dict[Instr, int] = {}
        self.changed = False

    def run(self, dominance: Dominance) -> bool:
        for exit in dominance.conditional_exits:
            if exit.op is not ops.REMOVED:
                self._conditional_exit(exit)
        for construct in dominance.constructs:
            if construct.op is not ops.REMOVED:
                self._construct(construct)
        return self.changed

    def _zero_if_undefined(self, branch: Instr) -> None:
        """Shaders do test flags that they never set, and rely on the zero that drivers leave."""
        last = len(branch.operands) - 1
        if last >= 0 and branch.operands[last].op is ops.UNDEF:
            branch.set_operand(last, self.builder.constants.null(branch.operands[last].type))
            self.changed = True

    def _construct(self, construct: Construct) -> None:
        self._zero_if_undefined(construct)
        if isinstance(construct, Switch):
            self._drop_dead_cases(construct)
        if not construct.merge.exits and not _is_unreachable_stub(construct.next):
            make_unreachable_after(self.builder, construct)
            self.changed = True
        if isinstance(construct, If):
            self.changed |= self._if(construct)
        elif isinstance(construct, Switch):
            self.changed |= self._switch(construct)
        elif isinstance(construct, Loop):
            self.changed |= self._loop(construct)

    def _conditional_exit(self, exit: Exit) -> None:
        self._zero_if_undefined(exit)
        condition, following = exit.condition, exit.next
        if condition.op is ops.NOT:
            exit.set_operand(len(exit.operands) - 1, condition.operands[0])
            exit.when = not exit.when
        elif _is_same_exit(exit, following):
            exit.remove()
        elif isinstance(following, Exit) and _is_inverted_test(exit, following):
            target, args = exit.target, exit.args
            exit.retarget(following.target, following.args)
            following.retarget(target, args)
            exit.when = not exit.when
            following.notes = None  # They were about the other way out.
        elif not isinstance(condition, Constant):
            return
        elif bool(condition.bits) != exit.when:
            exit.remove()
        elif following is None or is_back_edge(following):
            return
        else:
            exit.hand_notes_to(self.builder.move_before(exit).exit(exit.target, exit.args))
            remove_from(exit)
        self.changed = True

    def _if(self, branch: If) -> bool:
        condition = branch.condition
        if isinstance(condition, Constant):
            taken, other = branch.blocks if condition.bits else branch.blocks[::-1]
            unwrapped = unwrap(self.builder, branch, taken, self.heights)
            return unwrapped or self._empty_out(other, branch)
        changed = condition.op is ops.NOT
        if changed:
            branch.set_operand(0, condition.operands[0])
            branch.blocks.reverse()
        return self._flatten(branch) or changed

    def _empty_out(self, arm: Block, branch: If) -> bool:
        exit = lone_exit(arm)
        if exit is not None and exit.target is branch.merge:
            return False
        release_block(arm)
        self.builder.loc = branch.loc
        self.builder.at_end(arm).exit(branch.merge, self.builder.undefined_args(branch.merge))
        return True

    def _flatten(self, branch: If) -> bool:
        """If at most one arm reaches the merge, move that arm out, and the other too if it can."""
        exits = branch.merge.exits
        if len(exits) > 1 or (exits and exits[0].op is not ops.EXIT):
            return False
        if exits:
            staying = branch.then if exits[0].block is branch.otherwise else branch.otherwise
        else:
            staying = branch.otherwise if lone_exit(branch.otherwise) else branch.then
        moving = branch.then if staying is branch.otherwise else branch.otherwise
        changed = not exits or bool(branch.merge.params) or lone_exit(moving) is None
        if changed:
            self._move_out(branch, moving)
        leaving = lone_exit(staying)
        if leaving is None or branch.control:
            return changed
        when = staying is branch.then
        builder = self.builder.move_before(branch)
        branch.hand_notes_to(builder.exit(leaving.target, leaving.args, branch.condition, when))
        branch.remove()
        return True

    def _move_out(self, branch: If, arm: Block) -> None:
        following, end = branch.next, arm.terminator
        assert following is not None
        if isinstance(end, Exit) and end.target is branch.merge:
            bind_params(branch.merge, end.args)
            move_contents(arm, branch.block, following)
            end.remove()
        else:
            remove_from(following)
            branch.merge.remove_params(branch.merge.params.copy())
            move_contents(arm, branch.block, None)
        self.builder.loc = branch.loc
        self.builder.at_end(arm).exit(branch.merge, [])

    def _drop_dead_cases(self, switch: Switch) -> None:
        selector, cases = switch.selector, switch.cases
        default = next(case for case in cases if case.is_default)
        if isinstance(selector, Constant):
            chosen = next((case for case in cases if selector.bits in case.values), default)
            kept = self._fallthrough_chain(chosen, cases)
            if default not in kept:
                kept[-1].is_default = True
        else:
            kept = [case for case in cases if case is default or not _equals_default(case, default)]
        if len(kept) < len(cases):
            self._keep_cases(switch, kept)

    def _fallthrough_chain(self, first: Case, cases: list[Case]) -> list[Case]:
        """A case and those that it falls into, joined into one where nothing else leads there."""
        run = [first]
        for case in cases[cases.index(first) + 1 :]:
            exits, last = case.join.exits, run[-1]
            if not exits:
                break
            if len(exits) == 1 and exits[0].op is ops.EXIT:
                fall = exits[0]
                bind_params(case.join, fall.args)
                move_contents(case, last, fall)
                fall.remove()
            else:
                run.append(case)
        return run

    def _keep_cases(self, switch: Switch, kept: list[Case]) -> None:
        staying = set(kept)
        for case in switch.cases:
            if case not in staying:
                release_block(case)
                case.join.release()
        switch.blocks = list(kept)
        self.changed = True

    def _switch(self, switch: Switch) -> bool:
        if len(switch.blocks) > 1:
            return False
        case = switch.cases[0]
        changed = bool(case.join.params)
        bind_params(case.join, [param.operands[0] for param in case.join.params])
        return unwrap(self.builder, switch, case, self.heights) or changed

    def _loop(self, loop: Loop) -> bool:
        changed = False
        target = loop.continue_target
        if not target.exits and (lone_exit(loop.continuing) is None or target.params):
            release_block(loop.continuing)
            target.params.clear()
            self.builder.loc = loop.loc
            self.builder.at_end(loop.continuing).unreachable()
            changed = True
        scope = replace_single_iteration_loop(self.builder, loop)
        if scope is None:
            return changed
        unwrap(self.builder, scope, scope.blocks[0], self.heights)
        return True


def _is_unreachable_stub(instr: Instr | None) -> bool:
    """Whether it is all that `Builder.unreachable` would leave of a block."""
    if isinstance(instr, Exit) and instr.op is ops.EXIT and in_continuing(instr.block):
        return all(arg.op is ops.UNDEF for arg in instr.operands)
    return instr is not None and instr.op is ops.UNREACHABLE


def _is_same_exit(exit: Exit, other: Instr | None) -> bool:
    if not isinstance(other, Exit) or other.op is not ops.EXIT:
        return False
    return other.target is exit.target and other.operands == exit.args


def _is_inverted_test(exit: Exit, following: Exit) -> bool:
    """Whether they are `continue if c; break`. Trip counts are found from `break unless c`."""
    if exit.target.kind != CONTINUE or following.op is not ops.EXIT:
        return False
    return following.target is exit.target.owner.merge and exit.block.parent is exit.target.owner


def _equals_default(case: Case, default: Case) -> bool:
    """Whether both only exit, in the same way, and nothing falls into `case`."""
    exit = lone_exit(case)
    if exit is None or case.join.exits or exit.target.kind == CASE:
        return False
    return _is_same_exit(exit, lone_exit(default))


@PASSES.function_pass(
    "dead-cf",
    "Dead control flow elimination: fold constant branches and delete unreachable code",
    needs=[DOMINANCE],
)
def remove_dead_control_flow(function: Function) -> bool:
    dominance = DOMINANCE.of(function)
    return bool(dominance.constructs) and _ControlFlowSimplifier(function).run(dominance)
