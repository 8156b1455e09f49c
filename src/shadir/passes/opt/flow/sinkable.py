"""Which instructions may run later than they do, and on fewer paths."""

from __future__ import annotations

from shadir.analysis import alias
from shadir.analysis.accesses import is_ordinary
from shadir.analysis.clobbers import Clobbers
from shadir.analysis.uniformity import Uniformity
from shadir.ir import flags, ops, types
from shadir.ir.control import Param
from shadir.ir.derefs import Path
from shadir.ir.instructions import Instr
from shadir.ir.op import LOWERED, PASS_THROUGH, READS_OTHER_LANES, TEXTURE
from shadir.ir.shader import Function
from shadir.ir.values import Value


def is_sinkable(instr: Instr) -> bool:
    """Whether it may move at all. `SinkingLimits` says how far."""
    op = instr.op
    if not op.removable or op.traits & (PASS_THROUGH | LOWERED):
        return False
    if instr.flags & (flags.PINNED | flags.INVARIANT) or instr.decorations:
        return False
    if op is ops.LOAD:
        is_modelled = instr.type.plain or instr.type.kind & types.HANDLE_KINDS != 0
        return is_modelled and is_ordinary(instr)
    return op.pure or (op.traits & TEXTURE != 0 and op is not ops.IMAGE_READ)


class SinkingLimits:
    """A snapshot of a function. Each fact is found on first use, as most functions need none."""

    def __init__(self, function: Function) -> None:
        self._function = function
        self.uniformity = Uniformity()
        self._clobbers: Clobbers | None = None
        self._convergent: set[Value] | None = None

    def reads_the_same(self, instr: Instr, place: Instr) -> bool:
        """Whether it would find the same in memory at a place that it dominates."""
        is_texture = instr.op.traits & TEXTURE != 0
        if not is_texture and (instr.op is not ops.LOAD or alias.is_read_only(instr.operands[0])):
            return True
        if self._clobbers is None:
            self._clobbers = Clobbers(self._function)
        if is_texture:
            return not self._clobbers.may_change_images(instr, place)
        return not self._clobbers.may_change(Path(instr.operands[0]), instr, place)

    def is_convergent(self, instr: Instr) -> bool:
        """Whether it reads other invocations, or feeds something that does.

        A derivative under a divergent branch is undefined, but on most GPUs it works as long as
        its operand was computed outside the branch, and shaders rely on that.
        """
        if self._convergent is None:
            self._convergent = _convergent_slice(self._function)
        return instr in self._convergent


def _convergent_slice(function: Function) -> set[Value]:
    worklist: list[Value] = [
        instr for instr in function.instructions() if instr.op.traits & READS_OTHER_LANES
    ]
    found = set(worklist)
    for value in worklist:
        is_phi = isinstance(value, Param) and value.join is not None
        for operand in value.incoming() if isinstance(value, Param) and is_phi else value.operands:
            if operand.tracked and operand not in found:
                found.add(operand)
                worklist.append(operand)
    return found
