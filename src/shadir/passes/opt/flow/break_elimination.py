"""Turns a construct that is only there to be broken out of into plain ifs.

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
    depth_of,
    height_of,
    hoist_block,
    is_within,
    mirror_params,
)
from shadir.ir.instructions import Block, Instr
from shadir.ir.limits import MAX_NESTING

# A conditional break needs no merge of its own, so a few of them are shorter left as they are.
_MOST_CONDITIONAL_BREAKS: Final = 2
_MOST_BREAKS: Final = 16


def dissolve(builder: Builder, scope: Construct, body: Block, heights: dict[Instr, int]) -> bool:
    """Replace a construct by `body`, the only one of its blocks that runs, if ifs can say it.

    Calls that go from the inside out may share `heights`, so that nested scopes cost one look.
    """
    inside = [exit for exit in scope.merge.exits if is_within(exit, body)]
    if inside and inside != [body.terminator]:
        forks = _forks_on_the_way(inside, body)
        if forks is None or depth_of(body) + height_of(body, heights) + len(inside) > MAX_NESTING:
            return False
        for fork in forks:
            heights.pop(fork, None)
        _gather_exits(builder, body, scope.merge, forks)
    hoist_block(scope, body)
    return True


def _forks_on_the_way(breaks: list[Exit], body: Block) -> set[Instr] | None:
    """The ifs and conditional exits that lead to breaks, unless the rest cannot move into one."""
    conditional = [exit for exit in breaks if exit.op is ops.EXIT_IF]
    if len(breaks) > _MOST_BREAKS or len(conditional) > _MOST_CONDITIONAL_BREAKS:
        return None
    forks: set[Instr] = set(conditional)
    for exit in breaks:
        block = exit.block
        while block is not body:
            fork = block.parent
            if not isinstance(fork, If) or not _has_one_way_on(fork):
                return None
            forks.add(fork)
            block = fork.block
    # Code that moves into an arm can no longer fall into another case or leave its own if.
    end = body.terminator
    if isinstance(end, Exit) and end.target.owner is body.parent and end not in breaks:
        return None
    return forks


def _has_one_way_on(fork: If) -> bool:
    exits = fork.merge.exits
    return not exits or (len(exits) == 1 and exits[0].op is ops.EXIT)


def _gather_exits(builder: Builder, block: Block, target: Join, forks: set[Instr]) -> None:
    """Leave a block with no exit to `target` but its terminator."""
    instr = block.first
    while instr is not None and instr not in forks:
        instr = instr.next
    if instr is None:
        return
    fork = _as_if(builder, instr) if isinstance(instr, Exit) else instr
    assert isinstance(fork, If) and fork.next is not None
    if fork.merge.exits:
        way_on = fork.merge.exits[0]
        bind_params(fork.merge, way_on.args)
        way_on.block.splice(fork.next, block.terminator, way_on)
        way_on.remove()
    else:
        remove_from(fork.next)
        fork.merge.remove_params(fork.merge.params.copy())
    results = mirror_params(target, fork.merge)
    for arm in fork.blocks:
        _gather_exits(builder, arm, target, forks)
        end = arm.terminator
        if isinstance(end, Exit) and end.target is target:
            end.retarget(fork.merge, end.args)
    builder.at_end(block).exit(target, results)


def _as_if(builder: Builder, exit: Exit) -> If:
    fork = builder.move_before(exit).emit_if(exit.condition)
    taken, other = (fork.then, fork.otherwise) if exit.when else (fork.otherwise, fork.then)
    builder.at_end(taken).exit(exit.target, exit.args)
    builder.at_end(other).exit(fork.merge, [])
    exit.hand_notes_to(fork)
    exit.remove()
    return fork
