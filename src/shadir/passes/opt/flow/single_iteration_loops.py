"""Removes loops that never take their back edge, and so are only a scope to break out of."""

from __future__ import annotations

from shadir.ir import types
from shadir.ir.control import Exit, Loop, Switch
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.control import bind_params, is_in_switch, move_contents, transfer_results
from shadir.ir.values import Constant, Value


def replace_single_iteration_loop(builder: Builder, loop: Loop) -> Switch | None:
    """Put a switch of one case in the place of such a loop, and return it."""
    continues = loop.continue_target.exits
    last_break = _unconditional_latch_break(loop)
    if continues and (last_break is None or not _can_absorb_continuing(loop, last_break)):
        return None
    if any(is_in_switch(exit, loop) for exit in [*continues, *loop.merge.exits]):
        return None
    bind_params(loop.header, [param.operands[0] for param in loop.header.params])
    if continues and last_break is not None:
        _absorb_continuing(loop, last_break)
    scope = builder.move_before(loop).emit_switch(builder.constants.scalar(types.U32, 0))
    transfer_results(loop, scope)
    move_contents(loop.body, scope.add_case([], is_default=True), None)
    for exit in loop.merge.exits.copy():
        exit.retarget(scope.merge, exit.args)
    loop.hand_notes_to(scope)
    loop.remove()
    return scope


def _unconditional_latch_break(loop: Loop) -> Exit | None:
    """The break at the end of the continuing block, if it is always taken."""
    last = loop.continuing.terminator.prev
    if isinstance(last, Exit) and isinstance(last.condition, Constant):
        return last if bool(last.condition.bits) == last.when else None
    return None


def _can_absorb_continuing(loop: Loop, last_break: Exit) -> bool:
    target = loop.continue_target
    if target.exits == [loop.body.last]:
        return True
    # With several predecessors, its arguments can only be handed on to the merge.
    empty = loop.continuing.first is last_break
    return empty and all(
        isinstance(user, Exit) and user.block is loop.continuing
        for param in target.params
        for user in param.users()
    )


def _absorb_continuing(loop: Loop, last_break: Exit) -> None:
    """Make every continue a break, after what the continuing block does."""
    target = loop.continue_target
    first, last = loop.continuing.first, last_break.prev
    if target.exits == [loop.body.last]:
        bind_params(target, target.exits[0].args)
    if first is not None and last is not None:
        loop.body.splice(first, last, loop.body.last)
    for exit in target.exits.copy():
        given: dict[Value, Value] = dict(zip(target.params, exit.args, strict=True))
        exit.retarget(loop.merge, [given.get(arg, arg) for arg in last_break.args])
