"""Lowering of termination to demotion: NIR's `nir_lower_terminate_to_demote`.

    if c { kill }   ->   if c { demote }

WGSL's `discard` demotes: the invocation runs on as a helper, whose stores and outputs are dropped.
That keeps the derivatives of its neighbours defined. Where a loop, a call or a subgroup operation
may follow, it returns at once, since the shader may count on a killed invocation not to get there.
Other code can do no harm in WGSL, which checks every access. In Vulkan it needs robust access.

Only an entry point's own function changes, so inline the others first.
"""

from __future__ import annotations

from typing import Final

from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.control import If
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.control import lone_exit, loops_around
from shadir.ir.instructions import Instr
from shadir.ir.op import PASS_THROUGH, READS, READS_OTHER_LANES, TEXTURE
from shadir.ir.shader import VERSION_1_6, Function, Shader
from shadir.passes.manager.registry import PASSES

_EXTENSION: Final = "SPV_EXT_demote_to_helper_invocation"
_GROUP_TRAITS: Final = READS | READS_OTHER_LANES


@PASSES.module_pass("lower-terminate-to-demote", "Demote an invocation instead of ending it")
def lower_terminate_to_demote(shader: Shader) -> bool:
    changed = False
    for entry in shader.entry_points:
        if entry.model == spv.ExecutionModel.Fragment:
            changed |= _lower(entry.function)
    if changed:
        shader.require(spv.Capability.DemoteToHelperInvocation)
        if shader.version < VERSION_1_6 and _EXTENSION not in shader.extensions:
            shader.extensions.append(_EXTENSION)
    return changed


def _lower(main: Function) -> bool:
    if not main.instructions_of(ops.KILL) and not main.instructions_of(ops.TERMINATE):
        return False
    is_harmless = True
    for instr in reversed(main.instructions()):
        if instr.op is ops.KILL or instr.op is ops.TERMINATE:
            _demote(instr, is_harmless and not loops_around(instr))
        elif _must_not_reach(instr):
            is_harmless = False
    return True


def _must_not_reach(instr: Instr) -> bool:
    traits = instr.op.traits
    is_subgroup = traits & _GROUP_TRAITS == _GROUP_TRAITS and not traits & TEXTURE
    is_unknown = instr.op is ops.CALL or traits & PASS_THROUGH != 0
    return instr.op is ops.LOOP or instr.op is ops.UNREACHABLE or is_subgroup or is_unknown


def _demote(kill: Instr, may_run_on: bool) -> None:
    builder, branch = Builder.before(kill), kill.block.parent
    builder.emit(ops.DEMOTE, kill.type, [])
    if may_run_on and isinstance(branch, If) and _other_arm_is_empty(branch):
        builder.exit(branch.merge, builder.undefined_args(branch.merge))
        kill.remove()
    else:
        builder.return_()


def _other_arm_is_empty(branch: If) -> bool:
    """If so, a new way to the merge bypasses no definition."""
    exits = [lone_exit(arm) for arm in branch.blocks]
    return any(exit is not None and exit.target is branch.merge for exit in exits)
