"""Multi-level break lowering: leave a loop from inside a switch in two steps.

Counterpart: the break variables of NIR's SPIR-V reader. WGSL's `break` has no label.

The exit sets a flag and leaves only the switch, and a test of the flag after the switch leaves the
loop. Switches are taken from the inside out, so that test may in its turn be such an exit.
"""

from __future__ import annotations

from shadir.ir import ops, types
from shadir.ir.control import Exit, Loop, Switch
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.control import is_in_switch
from shadir.ir.shader import Function
from shadir.passes.legalize.wgsl.demotion import demote_live_outs, demote_params
from shadir.passes.manager.registry import PASSES


@PASSES.function_pass(
    "lower-switch-breaks",
    "Break from a loop inside a switch by way of a flag",
    follow_up=["lower-vars-to-ssa"],
)
def lower_switch_breaks(function: Function) -> bool:
    constructs = function.constructs()
    pending: dict[Switch, list[Exit]] = {}
    for loop in constructs:
        if isinstance(loop, Loop) and any(is_in_switch(each, loop) for each in loop.merge.exits):
            demote_params(Builder(function), loop.merge)
            for exit in loop.merge.exits:
                _file_under_switch(exit, pending)
    for switch in constructs:
        if isinstance(switch, Switch) and switch in pending:
            _file_under_switch(_leave_by_flag(Builder(function), switch, pending[switch]), pending)
    return bool(pending)


def _file_under_switch(exit: Exit, pending: dict[Switch, list[Exit]]) -> None:
    parent = exit.block.parent
    while parent is not None and not isinstance(parent, Loop | Switch):
        parent = parent.block.parent
    if isinstance(parent, Switch):
        pending.setdefault(parent, []).append(exit)


def _leave_by_flag(builder: Builder, switch: Switch, exits: list[Exit]) -> Exit:
    target, flag = exits[0].target, builder.function.add_local(types.BOOL, "leaves")
    builder.move_before(switch).store(flag, False)
    for exit in exits:
        builder.move_before(exit)
        if exit.op is ops.EXIT:
            builder.store(flag, True)
        else:
            builder.store(
                flag, exit.condition if exit.when else builder.alu(ops.NOT, exit.condition)
            )
        exit.retarget(switch.merge, builder.undefined_args(switch.merge))
    demote_live_outs(builder, switch)
    builder.move_after(switch)
    return builder.exit(target, [], builder.load(flag))
