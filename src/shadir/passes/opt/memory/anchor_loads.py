"""Load anchoring: a workaround for SPIRV-Cross, with no counterpart in NIR or LLVM.

SPIRV-Cross rematerialises a load at each use, unless it has seen a store on the way. It ignores
back edges, so in a later loop that writes the memory, every iteration but the first would read the
wrong value. It always keeps the result of a `mov` in a variable:

      func @f(%p: ptr<Private, i32>, %done: bool) {
    -   %k = load %p
    +   %loaded = load %p; %k = mov %loaded
        loop { %next = iadd %k, 1; store %p, %next; break if %done }
      }

`copy-prop` takes the `mov` out again, as any driver does, so this pass runs last.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis import alias
from shadir.analysis.clobbers import Clobbers
from shadir.analysis.dominance import DOMINANCE
from shadir.ir import flags, ops
from shadir.ir.derefs import Path
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Instr
from shadir.ir.shader import Function
from shadir.passes.manager.registry import PASSES

_VIEWS: Final = (ops.EXTRACT, ops.SHUFFLE, ops.LOAD)


@PASSES.function_pass(
    "anchor-loads",
    "Copy a loaded value that a later loop overwrites, or SPIRV-Cross would load it again",
    needs=[DOMINANCE],
    keeps=[DOMINANCE],
    settles=True,
)
def anchor_loads(function: Function) -> bool:
    has_loop = any(each.op is ops.LOOP for each in DOMINANCE.of(function).constructs)
    if not has_loop or function.shader.is_kernel:
        return False
    clobbers, builder = Clobbers(function), Builder(function)
    anchored = [each for each in clobbers.accesses if _needs_anchor(clobbers, each)]
    for load in anchored:
        users, copy = load.users(), builder.move_after(load).emit(ops.MOV, load.type, [load])
        copy.flags = load.flags & (flags.RELAXED | flags.NON_UNIFORM)
        for user in users:
            user.replace_operand(load, copy)
    return bool(anchored)


def _needs_anchor(clobbers: Clobbers, load: Instr) -> bool:
    if load.op is not ops.LOAD or not load.type.plain or load.flags & flags.PINNED:
        return False
    # SPIRV-Cross also writes out, at each use, the parts of a value and the loads that it indexes.
    views, seen = [load], {load}
    for view in views:
        for user in view.users():
            if _is_in_later_loop(user, load):
                deref = load.operands[0]
                if not alias.is_read_only(deref) and clobbers.may_change(Path(deref), load, user):
                    return True
            elif user not in seen and (user.op in _VIEWS or user.op.is_deref):
                seen.add(user)
                views.append(user)
    return False


def _is_in_later_loop(user: Instr, load: Instr) -> bool:
    construct = user.block.parent
    while construct is not None and construct.mark > load.mark:
        if construct.op is ops.LOOP:
            return True
        construct = construct.block.parent
    return False
