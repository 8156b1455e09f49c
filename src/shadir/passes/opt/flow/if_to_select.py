"""If-conversion: NIR's `nir_opt_peephole_select`, part of LLVM's `simplifycfg`.

The arms of an `if` move ahead of it, and each result becomes a `select`:

      func @f(%c: bool, %x: f32) -> f32 {
    -   %r: f32 = if %c { %y = fneg %x; yield %y } else { yield %x }
    +   %y = fneg %x; %r = select %c, %y, %x
        return %r
      }

Both arms must be safe to speculate (see `analysis.speculation`), which derivatives and subgroup
operations are not, and cost no more than `limit` together. `Flatten` lifts the limit, and
`DontFlatten` keeps the branch. With `flatten=false`, a branch that has `Flatten` waits for a later
run, so that no pass in between takes its selects for ones that may become a branch.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.costs import speculation_cost
from shadir.analysis.dominance import DOMINANCE, Dominance
from shadir.analysis.speculation import may_replace_undef
from shadir.grammar import spv
from shadir.ir import flags, ops
from shadir.ir.control import Exit, If, Param
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.debug_values import forget_speculated
from shadir.ir.instructions import Instr
from shadir.ir.shader import VERSION_1_4, Function
from shadir.ir.values import Value
from shadir.passes.manager.registry import PASSES

# Free instructions count too, or a deep nest of them would be looked through again at each level.
_MAX_ARM_LENGTH: Final = 256
# About what drivers flatten by themselves.
_DEFAULT_LIMIT: Final = 8


class _IfConverter:
    def __init__(self, function: Function, limit: int, flatten: bool) -> None:
        self.builder = Builder(function)
        self.limit = limit
        self.keeping = spv.SelectionControl.DontFlatten
        if not flatten:
            self.keeping |= spv.SelectionControl.Flatten
        self.shader = function.shader
        self.selects_aggregates = function.shader.version >= VERSION_1_4
        self.changed = False

    def run(self, dominance: Dominance) -> bool:
        for exit in dominance.conditional_exits:
            if isinstance(exit.next, Exit):
                self._join_exits(exit, exit.next)
        for construct in dominance.constructs:
            if isinstance(construct, If) and self._is_profitable(construct):
                self._convert(construct)
        return self.changed

    def _is_profitable(self, branch: If) -> bool:
        if branch.control & self.keeping or len(branch.merge.exits) != 2:
            return False
        if not all(self._can_select(param) for param in branch.merge.params):
            return False
        cost = 0.0
        for arm in branch.blocks:
            end = arm.terminator
            if not isinstance(end, Exit) or end.target is not branch.merge:
                return False
            own = speculation_cost(self.shader, end, _MAX_ARM_LENGTH)
            if own is None:
                return False
            cost += own
        limit = min(self.limit, _DEFAULT_LIMIT) if _yields_undefined(branch) else self.limit
        return cost <= limit or bool(branch.control & spv.SelectionControl.Flatten)

    def _can_select(self, param: Param) -> bool:
        if param.decorations or not param.type.plain or param.flags & flags.INVARIANT:
            return False
        return param.type.components > 0 or (self.selects_aggregates and param.type.length > 0)

    def _convert(self, branch: If) -> None:
        for arm in branch.blocks:
            if self.shader.debug_set:
                forget_speculated(branch, arm.instructions())
            last = arm.terminator.prev
            if arm.first is not None and last is not None:
                branch.hand_notes_to(arm.first)
                branch.block.splice(arm.first, last, branch)
                arm.terminator.hand_notes_to(branch)
        yes, no = branch.then.terminator.operands, branch.otherwise.terminator.operands
        for param in branch.merge.params:
            at = param.index
            param.replace_uses(self._select(branch, param, branch.condition, yes[at], no[at]))
        branch.remove()
        self.changed = True

    def _join_exits(self, first: Exit, second: Exit) -> None:
        """Two edges to one join, with nothing between them, differ only in their arguments."""
        params = first.target.params
        if second.op is not ops.EXIT or second.target is not first.target:
            return
        if not all(self._can_select(param) for param in params):
            return
        yes, no = (first, second) if first.when else (second, first)
        args = [
            self._select(first, p, first.condition, yes.operands[p.index], no.operands[p.index])
            for p in params
        ]
        second.set_operands(args)
        first.remove()
        self.changed = True

    def _select(self, where: Instr, param: Param, condition: Value, yes: Value, no: Value) -> Value:
        if yes is no or (no.op is ops.UNDEF and may_replace_undef(yes)):
            return yes
        if yes.op is ops.UNDEF and may_replace_undef(no):
            return no
        select = self.builder.move_before(where).select(condition, yes, no)
        select.flags = param.flags & ~flags.EXACT
        return select


def _yields_undefined(branch: If) -> bool:
    """A select would put the other arm's value where a shader may rely on a driver's zero."""
    return any(arg.op is ops.UNDEF for exit in branch.merge.exits for arg in exit.operands)


@PASSES.function_pass(
    "if-to-select",
    "If-conversion: replace a cheap if by selects",
    options={"limit": _DEFAULT_LIMIT, "flatten": True},
    needs=[DOMINANCE],
    settles=True,
)
def if_to_select(function: Function, limit: int, flatten: bool) -> bool:
    dominance = DOMINANCE.of(function)
    return bool(dominance.constructs) and _IfConverter(function, limit, flatten).run(dominance)
