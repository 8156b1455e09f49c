"""SSA values with their def-use chains, and the kinds of value that live outside functions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, TypeVar

from shadir.ir import ops, types
from shadir.ir.arithmetic import bits_to_float, to_signed
from shadir.ir.decorations import NO_DECORATIONS
from shadir.ir.flags import NON_UNIFORM, PINNED
from shadir.ir.native_int import i64
from shadir.ir.op import Op
from shadir.ir.types import Type

if TYPE_CHECKING:
    from shadir.ir.debug import Location
    from shadir.ir.instructions import Instr

# Stands in `Value.literals` where SPIR-V puts an id after a literal.
HOLE: Final = -1
NO_LITERALS: Final[tuple[int, ...]] = ()
# Up to this length, searching a list is quicker than hashing.
_SHORT: Final = 12

Item = TypeVar("Item")


class Value:
    """Anything that an instruction can take as an operand.

    Every value has an op and operands, so a pass can match on them without a downcast. `literals`
    holds an instruction's literal words. Where ids follow a literal, as with image operands, each
    leaves a `HOLE` among the literals and stands at the end of `operands`.

    Constants and declarations are immutable and may be shared between shaders, so their uses are
    not `tracked`. Change the operands of an instruction only through its methods.
    """

    def __init__(
        self, op: Op, type: Type, operands: list[Value], literals: tuple[int, ...], tracked: bool
    ) -> None:
        # Compiled fields lie in this order. A walk over a large function waits on memory, so what
        # it reads comes first and together, and that is why `next` stands here and not in `Instr`.
        self.op = op
        self.next: Instr | None = None
        self.operands = operands
        # Scratch for the running pass (NIR's `pass_flags`), on tracked values. It starts stale.
        self.mark: i64 = 0
        self.type = type
        self.flags: i64 = 0
        self.use_count: i64 = 0
        self.literals = literals
        # Those that `flags` does not cover. An instruction that has any is not rewritten.
        self.decorations = NO_DECORATIONS
        self.tracked = tracked
        self.name = ""
        self.loc: Location | None = None
        # Set by `replace_uses`, for whoever holds the value without using it.
        self.replaced_by: Value | None = None
        # The def-use chain, with an entry for each use ever made: dropping one only counts
        # down, which keeps it O(1). Most values have one user, and so need no list.
        self._first_user: Instr | None = None
        self._more_users: list[Instr] | None = None

    def __repr__(self) -> str:
        return f"<{f'{self.op.name} {self.name}'.rstrip()}: {self.type!r}>"

    def add_use(self, user: Instr) -> None:
        if not self.tracked:
            return
        self.use_count += 1
        if self.use_count == 1:
            self._first_user = user
            self._more_users = None
        elif self._more_users is None:
            self._more_users = [user]
        else:
            self._more_users.append(user)

    def drop_use(self) -> None:
        if self.tracked:
            self.use_count -= 1

    def forget_users(self) -> None:
        self._first_user = self._more_users = None
        self.use_count = 0

    def users(self) -> list[Instr]:
        """The instructions that use this value, each once, as a new list."""
        first, more = self._first_user, self._more_users
        if first is None or self.use_count == 0:
            return []
        if more is None:
            return [first]
        logged = unique([first, *more])
        if len(more) + 1 == self.use_count:
            return logged
        users = [user for user in logged if user.uses(self)]
        if len(users) == self.use_count:
            # Each uses it once, so the chain is exact, and the next call need not filter it.
            self._first_user, self._more_users = users[0], users[1:] or None
        return users

    def replace_uses(self, new: Value) -> None:
        """Replace all uses with `new` (LLVM's RAUW)."""
        if new is self:
            return
        self.replaced_by = new
        if self.flags & NON_UNIFORM and new.tracked and new.op is not ops.DEREF_VAR:
            new.flags |= NON_UNIFORM
        first, more = self._first_user, self._more_users
        self.forget_users()
        if first is not None:
            self._redirect(first, new)
        if more is not None:
            for user in more:
                self._redirect(user, new)

    def _redirect(self, user: Instr, new: Value) -> None:
        operands = user.operands
        for index in range(len(operands)):
            if operands[index] is self:
                operands[index] = new
                new.add_use(user)

    def latest(self) -> Value:
        """This value, or what has since replaced it."""
        value = self
        while value.replaced_by is not None:
            value = value.replaced_by
        return value


class Constant(Value):
    """A value known at compile time. Get one from a `ConstantPool`, so that `is` compares them.

    A scalar has `bits`, unsigned. A composite has its elements as operands, except that a null
    aggregate has none: it may be too large to list. `ConstantPool.element` serves both.
    """

    def __init__(self, type: Type, bits: int, elements: list[Value], is_null: bool) -> None:
        super().__init__(ops.CONSTANT, type, elements, NO_LITERALS, False)
        self.bits = bits
        self.is_null = is_null

    @property
    def signed(self) -> int:
        return to_signed(self.type.width, self.bits)

    @property
    def real(self) -> float:
        return bits_to_float(self.type.width, self.bits)


class Declaration(Value):
    """A module-level instruction held as it came, with a pass-through op.

    Specialisation constants, strings and debug information are declarations.
    """

    def __init__(
        self, op: Op, type: Type, operands: list[Value], literals: tuple[int, ...]
    ) -> None:
        super().__init__(op, type, operands, literals, False)


class TypeOperand(Value):
    """A type where a pass-through instruction takes one as an operand."""

    def __init__(self, type: Type) -> None:
        super().__init__(ops.TYPE, type, [], NO_LITERALS, False)


def unique(values: list[Item]) -> list[Item]:
    """Each value once, in order, as a new list."""
    if len(values) > _SHORT:
        return list(dict.fromkeys(values))
    found: list[Item] = []
    for value in values:
        for earlier in found:
            if earlier is value:
                break
        else:
            found.append(value)
    return found


def pin(value: Value) -> Value:
    """Set `PINNED` on what a declaration or decoration refers to, where passes do not look."""
    if value.tracked:
        value.flags |= PINNED
    return value


def pin_functions(operands: list[Value]) -> None:
    """An op that we do not model calls a function that it names in ways that we cannot rewrite."""
    for operand in operands:
        if operand.op is ops.FUNCTION:
            operand.flags |= PINNED


def holds_data(value: Value) -> bool:
    """A function or a type as an operand has the type of data, and holds none."""
    return value.op is not ops.FUNCTION and value.op is not ops.TYPE


class Variable(Value):
    """Named memory. Code reaches it only through `deref_var`, so those are its users."""

    def __init__(self, data_type: Type, mode: int, name: str = "") -> None:
        super().__init__(ops.VARIABLE, types.pointer(data_type, mode), [], NO_LITERALS, True)
        self.data_type = data_type
        self.mode = mode
        self.name = name
        self.initializer: Value | None = None

    def retype(self, data_type: Type, mode: int) -> None:
        """Change the variable alone; its derefs are the caller's to update."""
        self.data_type = data_type
        self.mode = mode
        self.type = types.pointer(data_type, mode)
