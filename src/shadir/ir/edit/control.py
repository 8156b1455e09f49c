"""Edits of the control-flow tree that several passes share."""

from __future__ import annotations

from shadir.ir import ops
from shadir.ir.control import Construct, Exit, Join, Loop, Param, remove_from
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Block, Instr
from shadir.ir.op import STRUCTURE
from shadir.ir.values import Value


def nesting_depth(block: Block) -> int:
    """How many constructs are around a block."""
    depth = 0
    while block.parent is not None:
        depth += 1
        block = block.parent.block
    return depth


def nesting_height(block: Block, known: dict[Instr, int] | None = None) -> int:
    """How deeply constructs nest inside a block. `known` spares a second look into each."""
    height = 0
    instr = block.first
    while instr is not None:
        if instr.op.traits & STRUCTURE and isinstance(instr, Construct):
            own = 0 if known is None else known.get(instr, 0)
            if not own:
                own = 1 + max([nesting_height(inner, known) for inner in instr.blocks])
                if known is not None:
                    known[instr] = own
            height = max(height, own)
        instr = instr.next
    return height


def is_within(instr: Instr, ancestor: Block) -> bool:
    block = instr.join.owner.block if isinstance(instr, Param) and instr.join else instr.block
    while block is not ancestor:
        if block.parent is None:
            return False
        block = block.parent.block
    return True


def loops_around(instr: Instr | None) -> list[Loop]:
    """From the innermost on. A loop counts as around itself."""
    loops = []
    while instr is not None:
        if isinstance(instr, Loop):
            loops.append(instr)
        instr = instr.block.parent
    return loops


def is_in_switch(exit: Exit, loop: Construct) -> bool:
    """Whether a switch stands between an exit and its loop."""
    parent = exit.block.parent
    while parent is not None and parent is not loop:
        if parent.op is ops.SWITCH:
            return True
        parent = parent.block.parent
    return False


def results_stay_in_block(construct: Construct) -> bool:
    """If so, exits from its block may be made to bypass a construct's merge."""
    params, block = construct.merge.params, construct.block
    return all(is_within(user, block) for param in params for user in param.users())


def phi_translate(exit: Exit, value: Value) -> Value:
    """What a value is after a join, for flow that came by one exit."""
    if isinstance(value, Param) and value.join is exit.target:
        return exit.operands[value.index]
    return value


def lone_exit(block: Block) -> Exit | None:
    """The block's exit, if it holds nothing else."""
    first = block.first
    return first if isinstance(first, Exit) and first.op is ops.EXIT else None


def move_contents(source: Block, target: Block, before: Instr | None) -> None:
    if source.first is not None:
        target.splice(source.first, source.terminator, before)


def hoist(instr: Instr, construct: Construct) -> None:
    """Move an instruction ahead of a construct. Its notes stay behind, and dominance holds."""
    instr.unlink()
    construct.block.insert(instr, construct)
    instr.position = construct.position


def bind_params(join: Join, values: list[Value]) -> None:
    """Replace a join's parameters by the values that they take on its only way in."""
    for index, param in enumerate(join.params):
        param.replace_uses(values[index])
    join.remove_params(join.params.copy())


def clone_params(source: Join, target: Join) -> list[Value]:
    """Give `target` a parameter like each of `source`'s, and return the new ones."""
    added: list[Value] = []
    for param in source.params:
        twin = target.add_param(param.type)
        twin.flags, twin.decorations = param.flags, param.decorations
        added.append(twin)
    return added


def transfer_results(old: Construct, new: Construct) -> None:
    """Give `new` a result like each of `old`'s, and their users. The caller mends the exits."""
    for index, result in enumerate(clone_params(old.merge, new.merge)):
        old.merge.params[index].replace_uses(result)


def make_unreachable_after(builder: Builder, instr: Instr) -> None:
    """Delete the rest of a block, which flow never reaches."""
    if instr.next is not None:
        remove_from(instr.next)
    builder.move_after(instr).unreachable()


def replace_with_block(construct: Construct, block: Block) -> None:
    """Replace a construct by one of its blocks, which exits to the merge at its end or never."""
    outer, end = construct.block, block.terminator
    returns = isinstance(end, Exit) and end.target is construct.merge
    if returns:
        for index, param in enumerate(construct.merge.params):
            param.replace_uses(end.operands[index])
    elif construct.next is not None:
        remove_from(construct.next)
    if block.first is not None:
        construct.hand_notes_to(block.first)
    move_contents(block, outer, construct)
    if returns:
        end.remove()
    construct.remove()
