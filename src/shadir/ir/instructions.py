"""Instructions, and the blocks that hold them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.debug import Note
from shadir.ir.flags import PINNED
from shadir.ir.native_int import i64
from shadir.ir.op import TEXTURE, Op
from shadir.ir.types import Type
from shadir.ir.values import NO_LITERALS, Value

if TYPE_CHECKING:
    from shadir.ir.control import Construct, Join
    from shadir.ir.shader import Function

# Memory operands that leave an access free to be optimised, and image operands that do not.
_HINTS: Final = spv.MemoryAccess.Aligned | spv.MemoryAccess.Nontemporal
_TEXEL_ORDERING: Final = (
    spv.ImageOperands.MakeTexelAvailable
    | spv.ImageOperands.MakeTexelVisible
    | spv.ImageOperands.NonPrivateTexel
    | spv.ImageOperands.VolatileTexel
)


def _is_ordered(op: Op, literals: tuple[int, ...]) -> bool:
    """Whether an access is volatile by its operands, or takes part in the memory model."""
    if op is ops.LOAD or op is ops.STORE:
        return literals[0] & ~_HINTS != 0
    if op is ops.COPY:
        # The source's mask, if there is one, follows the target's and its alignment.
        source = literals[2 if literals[0] & spv.MemoryAccess.Aligned else 1 :]
        return (literals[0] | (source[0] if source else 0)) & ~_HINTS != 0
    return op.traits & TEXTURE != 0 and literals[0] & _TEXEL_ORDERING != 0


class Instr(Value):
    """An operation and the value that it gives. It takes ownership of the list of operands.

    Once removed its op is `ops.REMOVED`, so a loop over an older list skips it.
    """

    def __init__(
        self, op: Op, type: Type, operands: list[Value], literals: tuple[int, ...] = NO_LITERALS
    ) -> None:
        super().__init__(op, type, operands, literals, True)
        self.block: Block = DETACHED
        self.prev: Instr | None = None
        self.notes: list[Note] | None = None
        # The number of its basic block, while the dominance analysis holds.
        self.position: i64 = 0
        for operand in operands:
            operand.add_use(self)
        if literals and _is_ordered(op, literals):
            self.flags = PINNED

    @property
    def removable(self) -> bool:
        """Whether its op and flags show no side effect; see also `accesses.may_drop`."""
        return self.op.removable and not self.flags & PINNED

    def uses(self, value: Value) -> bool:
        return any(operand is value for operand in self.operands)

    def set_operand(self, index: int, value: Value) -> None:
        self.operands[index].drop_use()
        self.operands[index] = value
        value.add_use(self)

    def set_operands(self, operands: list[Value]) -> None:
        for operand in self.operands:
            operand.drop_use()
        self.operands = operands
        for operand in operands:
            operand.add_use(self)

    def replace_operand(self, old: Value, new: Value) -> None:
        self.set_operands([new if each is old else each for each in self.operands])

    def replace_with(self, value: Value) -> None:
        """Replace all its uses with `value`, and remove it."""
        self.replace_uses(value)
        self.remove()

    def remove(self) -> None:
        """Delete it. Any users that it still has must be deleted too."""
        self.unlink()
        self.release()

    def release(self) -> None:
        """Drop its uses of operands and targets, without unlinking it from its block."""
        for operand in self.operands:
            operand.drop_use()
        self.operands.clear()
        self._first_user = self._more_users = None
        self.op = ops.REMOVED

    def unlink(self) -> None:
        """Take it out of its block, to be inserted elsewhere. Its notes stay behind."""
        before, after, block = self.prev, self.next, self.block
        if before is None:
            block.first = after
        else:
            before.next = after
        if after is None:
            block.last = before
        else:
            after.prev = before
            if self.notes is not None:
                self.hand_notes_to(after)
        self.prev = self.next = None
        self.block = DETACHED

    def hand_notes_to(self, other: Instr) -> None:
        """Put this instruction's notes ahead of another's."""
        notes = self.notes
        if notes is not None:
            if other.notes is not None:
                notes.extend(other.notes)
            other.notes = notes
            self.notes = None

    def add_note(self, note: Note) -> None:
        if self.notes is None:
            self.notes = [note]
        else:
            self.notes.append(note)


class Block:
    """Instructions that end in a terminator. It is no basic block: constructs nest in it."""

    def __init__(self) -> None:
        self.first: Instr | None = None
        self.last: Instr | None = None
        # A block belongs to a construct, or is the body of a function.
        self.parent: Construct | None = None
        self.body_of: Function | None = None
        # Where exits enter it: a loop's header or continue target, or a case.
        self.entry: Join | None = None

    @property
    def terminator(self) -> Instr:
        assert self.last is not None
        return self.last

    @property
    def function(self) -> Function:
        block = self
        while block.parent is not None:
            block = block.parent.block
        assert block.body_of is not None
        return block.body_of

    def insert(self, instr: Instr, before: Instr | None) -> None:
        """Link an instruction in ahead of `before`, or at the end."""
        previous = self.last if before is None else before.prev
        instr.block, instr.prev, instr.next = self, previous, before
        if previous is None:
            self.first = instr
        else:
            previous.next = instr
        if before is None:
            self.last = instr
        else:
            before.prev = instr

    def append(self, instr: Instr) -> None:
        self.insert(instr, None)

    def splice(self, first: Instr, last: Instr, before: Instr | None) -> None:
        """Move the run from `first` to `last`, notes and all, here ahead of `before`."""
        source, ahead, behind = first.block, first.prev, last.next
        if ahead is None:
            source.first = behind
        else:
            ahead.next = behind
        if behind is None:
            source.last = ahead
        else:
            behind.prev = ahead
        last.next = None
        instr: Instr | None = first
        while instr is not None:
            following = instr.next
            self.insert(instr, before)
            instr = following

    def instructions(self) -> list[Instr]:
        """Its own instructions, as a new list."""
        found = []
        instr = self.first
        while instr is not None:
            found.append(instr)
            instr = instr.next
        return found


DETACHED: Final = Block()
