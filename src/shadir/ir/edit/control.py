"""Edits of the tree that several control-flow passes share."""

from __future__ import annotations

from shadir.grammar import spv
from shadir.ir import flags, ops
from shadir.ir.control import Construct, Exit, Join, Param, collect, joins_of, remove_from
from shadir.ir.derefs import pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.clone import Cloner
from shadir.ir.instructions import Block, Instr
from shadir.ir.op import PASS_THROUGH, STRUCTURE
from shadir.ir.types import HANDLE_KINDS
from shadir.ir.values import Value


def depth_of(block: Block) -> int:
    """How many constructs are around a block."""
    depth = 0
    while block.parent is not None:
        depth += 1
        block = block.parent.block
    return depth


def height_of(block: Block, known: dict[Instr, int] | None = None) -> int:
    """How deeply constructs nest inside a block. `known` spares a second look into each."""
    height = 0
    instr = block.first
    while instr is not None:
        if instr.op.traits & STRUCTURE and isinstance(instr, Construct):
            own = 0 if known is None else known.get(instr, 0)
            if not own:
                own = 1 + max([height_of(inner, known) for inner in instr.blocks])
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


def value_by_way_of(exit: Exit, value: Value) -> Value:
    """What a value is, after a join, for flow that came by one exit."""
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


def bind_params(join: Join, values: list[Value]) -> None:
    """Replace a join's parameters by the values that they take on its only way in."""
    for index, param in enumerate(join.params):
        param.replace_uses(values[index])
    join.remove_params(join.params.copy())


def mirror_params(source: Join, target: Join) -> list[Value]:
    """Give `target` a parameter like each of `source`'s, and return the new ones."""
    added: list[Value] = []
    for param in source.params:
        twin = target.add_param(param.type)
        twin.flags, twin.decorations = param.flags, param.decorations
        added.append(twin)
    return added


def hand_over_results(old: Construct, new: Construct) -> None:
    """Give `new` a result like each of `old`'s, and their users. The caller mends the exits."""
    for index, result in enumerate(mirror_params(old.merge, new.merge)):
        old.merge.params[index].replace_uses(result)


def cut_after(builder: Builder, instr: Instr) -> None:
    """Delete the rest of a block, which flow never reaches."""
    if instr.next is not None:
        remove_from(instr.next)
    builder.at_end(instr.block).unreachable()


def hoist_block(construct: Construct, block: Block) -> None:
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


def values_used_after(construct: Construct) -> list[Instr]:
    """What a construct defines, other than its results, that code outside it uses directly."""
    inside = _contents(construct)
    members = set(inside)
    return [value for value in inside if any(user not in members for user in value.users())]


def can_close(construct: Construct) -> bool:
    return all(_can_leave(value) for value in values_used_after(construct))


def close(builder: Builder, construct: Construct) -> None:
    """Make outside code use only a construct's results, so that it can be given more exits.

    Flow may leave the construct only through its merge. Derefs and handles cannot be results, so
    they are made again after it.
    """
    inside = _contents(construct)
    members = set(inside)
    for value in reversed(inside):
        users = [user for user in value.users() if user not in members]
        if not users:
            continue
        stand_in: Instr
        if _is_remade(value):
            stand_in = builder.move_after(construct).place(Cloner().instruction(value))
        else:
            stand_in = construct.merge.add_param(value.type)
            stand_in.flags = value.flags & (flags.RELAXED | flags.NON_UNIFORM)
            for exit in construct.merge.exits:
                exit.add_arg(value)
        for user in users:
            user.set_operands([stand_in if each is value else each for each in user.operands])


def _contents(construct: Construct) -> list[Instr]:
    """The instructions and parameters in a construct, each after what it depends on."""
    found: list[Instr] = []
    for block in construct.blocks:
        if block.entry is not None:
            found.extend(block.entry.params)
        for instr in collect(block, []):
            found.append(instr)
            if isinstance(instr, Construct):
                for join in joins_of(instr):
                    found.extend(join.params)
    return found


def _is_remade(value: Value) -> bool:
    if value.op.is_deref:
        return True
    if not value.type.kind & HANDLE_KINDS:
        return False
    if value.op is ops.LOAD:  # Any other memory may hold another handle by then.
        return pointer_type(value.operands[0]).mode == spv.StorageClass.UniformConstant
    return value.op.pure


def _can_leave(value: Value) -> bool:
    if _is_remade(value):
        return not any(_is_odd_source(operand) for operand in value.operands)
    # A pinned load or a pass-through op may give a type that a phi may not have.
    unmodelled = value.flags & flags.PINNED or (
        value.op.traits & PASS_THROUGH and value.type.width < 32
    )
    return value.type.plain and not unmodelled


def _is_odd_source(value: Value) -> bool:
    """Whether a chain of derefs or handles starts at something that cannot be made again."""
    while _is_remade(value):
        value = value.operands[0]
    if isinstance(value, Param) and value.join is None:
        return False
    return isinstance(value, Instr) and not value.type.plain
