"""Break elimination, as in NIR's `nir_lower_returns`: a scope for breaks becomes plain ifs.

Inlining, and other compilers, wrap a function with early returns in a `switch` of one case. Where
each break ends an arm whose other arm simply carries on, the rest moves into that other arm:

    switch 0 { default:              a
      a                              if c {
      if c { b; break x }      ->      b; yield x
      d; break y                     } else { d; yield y }
    }
"""

from __future__ import annotations

from typing import Final

from shadir.ir import ops
from shadir.ir.control import Construct, Exit, If, Join, remove_from
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.control import (
    bind_params,
    clone_params,
    is_within,
    nesting_depth,
    nesting_height,
    replace_with_block,
)
from shadir.ir.instructions import Block, Instr
from shadir.ir.limits import MAX_NESTING

# A conditional break needs no merge of its own, so a few of them are shorter left as they are.
_MAX_CONDITIONAL_BREAKS: Final = 2
_MAX_BREAKS: Final = 16


def unwrap(builder: Builder, scope: Construct, body: Block, heights: dict[Instr, int]) -> bool:
    """Replace a construct by `body`, the only one of its blocks that runs, if ifs can express it.

    Calls that go from the inside out may share `heights`, so that nested scopes cost one look.
    """
    inside = [exit for exit in scope.merge.exits if is_within(exit, body)]
    if inside and inside != [body.terminator]:
        path = _branches_to_breaks(inside, body)
        if (
            path is None
            or nesting_depth(body) + nesting_height(body, heights) + len(inside) > MAX_NESTING
        ):
            return False
        for branch in path:
            heights.pop(branch, None)
        _gather_exits(builder, body, scope.merge, path)
    replace_with_block(scope, body)
    return True


def _branches_to_breaks(breaks: list[Exit], body: Block) -> set[Instr] | None:
    """The ifs and conditional exits that lead to breaks, unless the rest cannot move into one."""
    conditional = [exit for exit in breaks if exit.op is ops.EXIT_IF]
    if len(breaks) > _MAX_BREAKS or len(conditional) > _MAX_CONDITIONAL_BREAKS:
        return None
    path: set[Instr] = set(conditional)
    for exit in breaks:
        block = exit.block
        while block is not body:
            branch = block.parent
            if not isinstance(branch, If) or not _has_single_yield(branch):
                return None
            path.add(branch)
            block = branch.block
    # Code that moves into an arm can no longer fall into another case or leave its own if.
    end = body.terminator
    if isinstance(end, Exit) and end.target.owner is body.parent and end not in breaks:
        return None
    return path


def _has_single_yield(branch: If) -> bool:
    exits = branch.merge.exits
    return not exits or (len(exits) == 1 and exits[0].op is ops.EXIT)


def _gather_exits(builder: Builder, block: Block, target: Join, path: set[Instr]) -> None:
    """Leave a block with no exit to `target` but its terminator."""
    instr = block.first
    while instr is not None and instr not in path:
        instr = instr.next
    if instr is None:
        return
    branch = _as_if(builder, instr) if isinstance(instr, Exit) else instr
    assert isinstance(branch, If) and branch.next is not None
    if branch.merge.exits:
        only_yield = branch.merge.exits[0]
        bind_params(branch.merge, only_yield.args)
        only_yield.block.splice(branch.next, block.terminator, only_yield)
        only_yield.remove()
    else:
        remove_from(branch.next)
        branch.merge.remove_params(branch.merge.params.copy())
    results = clone_params(target, branch.merge)
    for arm in branch.blocks:
        _gather_exits(builder, arm, target, path)
        end = arm.terminator
        if isinstance(end, Exit) and end.target is target:
            end.retarget(branch.merge, end.args)
    builder.move_after(branch).exit(target, results)


def _as_if(builder: Builder, exit: Exit) -> If:
    branch = builder.move_before(exit).emit_if(exit.condition)
    taken, other = (branch.then, branch.otherwise) if exit.when else (branch.otherwise, branch.then)
    builder.at_end(taken).exit(exit.target, exit.args)
    builder.at_end(other).exit(branch.merge, [])
    exit.hand_notes_to(branch)
    exit.remove()
    return branch
