"""Dead member elimination in buffer blocks: spirv-opt's `--eliminate-dead-members`.

Unused members of uniform, storage and push-constant blocks go, and the rest keep their offsets. A
host that reflects on the module no longer finds them, so no pipeline runs this unless asked. A
block that is loaded, copied or passed whole stays as it is.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.dominance import DOMINANCE
from shadir.grammar import spv
from shadir.ir import decorations, flags, ops
from shadir.ir.instructions import Instr
from shadir.ir.shader import Shader
from shadir.ir.types import StructType
from shadir.ir.values import Variable
from shadir.passes.manager.definition import Modes
from shadir.passes.manager.registry import PASSES

_BLOCK_MODES: Final[Modes] = frozenset(
    [spv.StorageClass.Uniform, spv.StorageClass.StorageBuffer, spv.StorageClass.PushConstant]
)


@PASSES.module_pass(
    "remove-unused-members",
    "Drop the members of blocks that the code never names (a host can see this)",
    options={"modes": _BLOCK_MODES},
    keeps=[DOMINANCE],
)
def remove_unused_members(shader: Shader, modes: Modes) -> bool:
    changed = False
    for variable in shader.variables:
        block = variable.data_type
        mode = variable.mode
        if decorations.has(block.decorations, spv.Decoration.BufferBlock):
            mode = spv.StorageClass.StorageBuffer
        wanted = mode in modes and mode in _BLOCK_MODES
        if wanted and isinstance(block, StructType) and not variable.flags & flags.PINNED:
            changed |= _narrow(variable, block)
    return changed


def _narrow(variable: Variable, block: StructType) -> bool:
    users: list[Instr] = [user for deref in variable.users() for user in deref.users()]
    if any(user.op is not ops.DEREF_MEMBER and user.op is not ops.ARRAY_LENGTH for user in users):
        return False
    used = sorted({user.literals[0] for user in users})
    if not 0 < len(used) < block.length:
        return False
    narrow = StructType(block.name).define([block.members[index] for index in used])
    narrow.decorations = block.decorations
    variable.retype(narrow, variable.mode)
    for deref in variable.users():
        deref.type = variable.type
    renumbered = {old: new for new, old in enumerate(used)}
    for user in users:
        user.literals = (renumbered[user.literals[0]],)
    return True
