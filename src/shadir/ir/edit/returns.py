"""Return merging: gives a function one return, at its end, so that it can be inlined.

The body goes into a switch of one case, and each return becomes a break from it. No exit crosses a
loop or a second switch, so a return inside one first breaks from that with a flag set.
"""

from __future__ import annotations

from typing import Final

from shadir.ir import ops, types
from shadir.ir.control import Construct, Join, Loop, Switch
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.control import make_unreachable_after, move_contents
from shadir.ir.edit.lcssa import can_form_lcssa, form_lcssa
from shadir.ir.instructions import Instr
from shadir.ir.limits import MAX_INSTRUCTION_WORDS
from shadir.ir.shader import Function
from shadir.ir.values import Value

# Each takes two words of one `OpPhi`, and half of those are left for the breaks already there.
_MOST_RETURNS: Final = MAX_INSTRUCTION_WORDS // 4


def can_unify_returns(function: Function, returns: list[Instr]) -> bool:
    if returns == [function.body.last]:
        return True
    if len(returns) > _MOST_RETURNS or not (function.type is types.VOID or function.type.plain):
        return False
    crossed: dict[Construct, None] = {}
    for instr in returns:
        construct = _breakable_around(instr)
        while construct is not None and construct not in crossed:
            crossed[construct] = None
            construct = _breakable_around(construct)
    return all(can_form_lcssa(construct) for construct in crossed)


def unify_returns(function: Function, returns: list[Instr]) -> None:
    if returns == [function.body.last]:
        return
    builder = Builder(function)
    waiting: dict[Construct | None, list[Instr]] = {None: []}
    for instr in returns:
        waiting.setdefault(_breakable_around(instr), []).append(instr)
    for construct in function.constructs():
        if construct in waiting and construct.op is not ops.REMOVED:
            later = _return_after(builder, construct, _remaining(waiting[construct]))
            waiting.setdefault(_breakable_around(later), []).append(later)
    scope = Switch(builder.constants.scalar(types.U32, 0))
    builder.loc = function.body.terminator.loc
    move_contents(function.body, scope.add_case([], is_default=True), None)
    builder.at_end(function.body).place(scope)
    result = None if function.type is types.VOID else scope.merge.add_param(function.type)
    builder.return_(result)
    for instr in _remaining(waiting[None]):
        _replace_by_exit(builder, instr, scope.merge, [])


def _remaining(returns: list[Instr]) -> list[Instr]:
    """Those after a loop that nothing breaks from are deleted along the way."""
    return [instr for instr in returns if instr.op is ops.RETURN]


def _breakable_around(instr: Instr) -> Construct | None:
    """The furthest construct that one exit from here can leave: a loop, or else a switch."""
    switch: Construct | None = None
    parent = instr.block.parent
    while parent is not None:
        if isinstance(parent, Loop):
            return parent
        if switch is None and isinstance(parent, Switch):
            switch = parent
        parent = parent.block.parent
    return switch


def _return_after(builder: Builder, construct: Construct, returns: list[Instr]) -> Instr:
    """Turn returns into breaks from a construct, and make the one return that follows it."""
    merge, constants, type = construct.merge, builder.constants, builder.function.type
    breaks = merge.exits.copy()
    if not breaks:
        make_unreachable_after(builder, construct)
    form_lcssa(builder, construct)
    given = builder.undefined_args(merge)
    if breaks:
        flag = merge.add_param(types.BOOL)
        given.append(constants.boolean(True))
        fork = builder.move_after(construct).emit_if(flag)
        builder.at_end(fork.otherwise).exit(fork.merge, [])
        builder.at_end(fork.then)
    else:
        construct.block.terminator.remove()
        builder.move_after(construct)
    later = builder.return_(None if type is types.VOID else merge.add_param(type))
    for exit in breaks:
        exit.add_arg(constants.boolean(False))
        if type is not types.VOID:
            exit.add_arg(constants.undef(type))
    for instr in returns:
        _replace_by_exit(builder, instr, merge, given)
    return later


def _replace_by_exit(builder: Builder, instr: Instr, target: Join, args: list[Value]) -> None:
    instr.hand_notes_to(builder.move_before(instr).exit(target, args + instr.operands))
    instr.remove()
